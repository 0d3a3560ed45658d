//! Reads the live branch of a log, with the images, output and subagents that lie beside it.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::head::{Head, not_a_session};
use super::items::{Item, Mapper};
use super::records::{self, Failure, Record};
use super::results::Outcome;
use super::{Flavor, VERSION, paths};
use crate::Result;
use crate::storage::files;
use crate::storage::jsonl::{self, Lines};
use crate::ucf::{Author, Block, Compaction, File, Note, Notes, Part, Raw, Session, Step, Transcript};

/// Reads one session and its children.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    flavor: Flavor,
    blobs: &'a [PathBuf],
    depth: usize,
}

/// An entry of the tree. Its parent is an earlier one, so every walk towards the root ends.
struct Node {
    parent: Option<usize>,
    /// Whether its own parent is missing, so that the entry before it stands in.
    bridged: bool,
    item: Item,
}

/// The files beside a log.
#[derive(Default)]
struct Side {
    folder: PathBuf,
    /// Subagents' logs, by name.
    logs: FxHashMap<String, PathBuf>,
    /// Spilled output, by number.
    artifacts: FxHashMap<String, PathBuf>,
}

impl Side {
    fn of(log: &Path) -> Result<Self> {
        let Some(folder) = paths::side_folder(log).filter(|folder| !folder.is_symlink()) else {
            return Ok(Self::default());
        };
        let mut side = Self { folder, ..Self::default() };
        for files::Child { name, path, .. } in files::children(&side.folder)? {
            if let Some((number, _)) = name.strip_suffix(".log").and_then(|stem| stem.split_once('.')) {
                side.artifacts.insert(number.into(), path);
            // omp's advisor, which only watches, keeps `__advisor.jsonl` here.
            } else if let Some(stem) = paths::stem(&name).filter(|_| !name.starts_with("__") && !path.is_symlink()) {
                side.logs.insert(stem.into(), path);
            }
        }
        Ok(side)
    }
}

impl<'a> Reader<'a> {
    pub fn new(flavor: Flavor, blobs: &'a [PathBuf]) -> Self {
        Self { flavor, blobs, depth: 0 }
    }

    pub fn log(self, path: &Path, notes: &mut Notes) -> Result<Session> {
        let (head, nodes) = self.tree(path, notes)?;
        if head.id.is_none() && nodes.iter().all(|node| !matches!(node.item, Item::Inputs(_) | Item::Step(..))) {
            return Err(not_a_session(path));
        }
        notes.add_many(Note::NewerFormat, (head.version > Some(VERSION)).into());
        let mut builder = Builder::new(self, Side::of(path)?, notes);
        let branch = builder.live_branch(nodes);
        let conversation = builder.build(branch);
        let title = head.title();
        let Head { id, cwd, created_at, parent_call, .. } = head;
        Ok(Session { id, title, cwd, created_at, parent_call: parent_call.filter(|_| self.depth > 0), ..conversation })
    }

    fn mapper(self, notes: &mut Notes) -> Mapper<'_> {
        Mapper { flavor: self.flavor, is_child: self.depth > 0, notes }
    }

    fn deeper(self) -> Option<Self> {
        (self.depth < Session::DEEPEST).then_some(Self { depth: self.depth + 1, ..self })
    }

    fn tree(self, path: &Path, notes: &mut Notes) -> Result<(Head, Vec<Node>)> {
        let (mut head, mut nodes, mut lines) = (Head::default(), Vec::new(), Lines::open(path)?);
        let mut positions: FxHashMap<String, usize> = FxHashMap::default();
        while let Some(line) = lines.next(notes)? {
            for mut record in line.records::<Record>(notes).filter_map(|record| head.absorb(record)) {
                let (id, previous) = (record.id.0.take(), nodes.len().checked_sub(1));
                let (parent, bridged) = match record.parent_id.0.as_ref().map(|parent| positions.get(parent)) {
                    Some(Some(&parent)) => (Some(parent), false),
                    Some(None) => (previous, true),
                    // Version 1 has no ids: the file's order is the chain.
                    None => (previous.filter(|_| id.is_none()), false),
                };
                let item = self.mapper(notes).entry(record, |id| positions.get(id).copied());
                positions.extend(id.map(|id| (id, nodes.len())));
                nodes.push(Node { parent, bridged, item });
            }
        }
        Ok((head, nodes))
    }

    /// The session of a subagent that has only its messages, in its parent's log.
    fn inline(self, messages: &Raw, notes: &mut Notes) -> Option<Session> {
        let messages: Vec<records::Message> = jsonl::parse(messages)?;
        let items = messages.into_iter().map(|message| self.mapper(notes).message(message, None)).enumerate().collect();
        Some(Builder::new(self, Side::default(), notes).build(items))
    }
}

/// Builds a conversation from the items of one branch.
struct Builder<'a> {
    reader: Reader<'a>,
    side: Side,
    notes: &'a mut Notes,
    transcript: Transcript,
    /// The calls of failed answers. They never ran, and their results only say so.
    void_calls: FxHashSet<String>,
    /// The names of subagents' logs, each with the call that started it, in the order of the calls.
    links: FxHashMap<String, (usize, String)>,
    children: Vec<Session>,
}

impl<'a> Builder<'a> {
    fn new(reader: Reader<'a>, side: Side, notes: &'a mut Notes) -> Self {
        let (transcript, void_calls, links, children) = Default::default();
        Self { reader, side, notes, transcript, void_calls, links, children }
    }

    /// The items from the root to the last entry, each with its position in the file.
    fn live_branch(&mut self, nodes: Vec<Node>) -> Vec<(usize, Item)> {
        let mut wanted = nodes.len().checked_sub(1);
        let mut branch = Vec::with_capacity(nodes.len());
        let mut edits = FxHashMap::default();
        for (position, Node { parent, bridged, item }) in nodes.into_iter().enumerate().rev() {
            if wanted != Some(position) {
                self.abandon(&item);
                continue;
            }
            wanted = parent;
            self.notes.add_many(Note::MissingHistory, bridged.into());
            let item = match (item, edits.remove(&position)) {
                (Item::Edit(target, content), _) => {
                    edits.entry(target).or_insert(content);
                    Item::Nothing
                }
                (item, Some(content)) => self.edited(item, content),
                (item, None) => item,
            };
            branch.push((position, item));
        }
        branch.reverse();
        branch
    }

    fn abandon(&mut self, item: &Item) {
        match item {
            Item::Inputs(inputs) if inputs.iter().any(|input| input.author == Author::Human) => {
                self.notes.add(Note::UndoneTurn);
            }
            Item::Result(outcome) => outcome.child_names.iter().for_each(|name| drop(self.side.logs.remove(name))),
            _ => {}
        }
    }

    fn edited(&mut self, mut item: Item, content: Option<Vec<Part>>) -> Item {
        match (&mut item, content) {
            (Item::Step(_, failure), None) => *failure = Some(Failure::Error),
            (Item::Inputs(_) | Item::Result(_), None) => return Item::Dropped(Note::UndoneTurn),
            (Item::Inputs(inputs), Some(parts)) => {
                inputs.truncate(1);
                if let Some(input) = inputs.first_mut() {
                    input.parts = parts;
                }
            }
            (Item::Step(step, _), Some(parts)) => {
                let texts = parts.into_iter().filter_map(|p| if let Part::Text(text) = p { Some(text) } else { None });
                let calls = step.blocks.drain(..).filter(|block| matches!(block, Block::Call(_)));
                step.blocks = texts.map(Block::Text).chain(calls).collect();
            }
            (Item::Result(outcome), Some(parts)) => {
                outcome.set_content(parts);
                outcome.is_partial = true;
            }
            _ => {}
        }
        item
    }

    fn build(mut self, branch: Vec<(usize, Item)>) -> Session {
        // For each entry so far: its position in the file, and how many messages came before it.
        let mut marks: Vec<(usize, usize)> = Vec::with_capacity(branch.len());
        for (position, item) in branch {
            marks.push((position, self.transcript.messages().len()));
            match item {
                Item::Nothing | Item::Edit(..) => {}
                Item::Dropped(note) => self.notes.add(note),
                Item::Inputs(inputs) => {
                    for mut input in inputs {
                        for part in &mut input.parts {
                            if let Part::File(file) = part {
                                self.load(file);
                            }
                        }
                        self.transcript.input(input);
                    }
                }
                Item::Step(step, failure) => self.step(step, failure),
                Item::Result(outcome) => self.result(*outcome),
                Item::Compaction(time, summary, first_kept) => {
                    let messages = self.transcript.messages();
                    let mark = first_kept.and_then(|first| marks.binary_search_by_key(&first, |mark| mark.0).ok());
                    let tail = mark.map_or(messages.len(), |mark| marks[mark].1)..messages.len();
                    let kept_after = tail.filter(|&at| messages[at].compaction().is_none()).collect();
                    self.transcript.compaction(Compaction { time, summary, kept_after, ..Compaction::default() });
                }
            }
        }
        self.read_child_logs();
        Session { messages: self.transcript.finish(), children: self.children, ..Session::default() }
    }

    fn step(&mut self, mut step: Step, failure: Option<Failure>) {
        if let Some(failure) = failure {
            self.void_calls = step.calls().map(|call| call.id.clone()).collect();
            step.blocks.retain(|block| failure == Failure::Aborted && !matches!(block, Block::Call(_)));
            self.notes.add_many(Note::ClientNotice, (failure == Failure::Error || !self.void_calls.is_empty()).into());
        }
        if !step.blocks.is_empty() {
            self.transcript.step(step);
        }
        if failure == Some(Failure::Aborted) {
            self.transcript.interrupt();
        }
    }

    fn result(&mut self, mut outcome: Outcome) {
        match self.transcript.unanswered(&outcome.call_id) {
            Some(call) => outcome.meet(call),
            None if self.void_calls.contains(&outcome.call_id) => return,
            None => {}
        }
        let Outcome { call_id, mut result, artifact, mut is_partial, child_names, inline_children, .. } = outcome;
        if let Some(number) = artifact.filter(|_| !is_partial) {
            match self.side.artifacts.get(&number).and_then(|path| files::read_within(&self.side.folder, path)) {
                Some(whole) => result.text = String::from_utf8_lossy(&whole).as_ref().into(),
                None => is_partial = true,
            }
        }
        self.notes.add_many(Note::PartialResult, is_partial.into());
        result.files.iter_mut().for_each(|file| self.load(file));
        for name in child_names {
            let order = self.links.len();
            self.links.entry(name).or_insert_with(|| (order, call_id.clone()));
        }
        for messages in inline_children {
            match self.reader.deeper().and_then(|reader| reader.inline(&messages, self.notes)) {
                Some(child) if child.messages.is_empty() => {}
                Some(child) => self.children.push(Session { parent_call: Some(call_id.clone()), ..child }),
                None => self.notes.add(Note::MissingChild),
            }
        }
        self.transcript.result(&call_id, result, self.notes);
    }

    /// Replaces a reference to one of omp's blobs by its bytes.
    fn load(&mut self, file: &mut File) {
        if let Some(hash) = file.data.as_ref().and_then(|data| data.escaped().strip_prefix("blob:sha256:")) {
            let folders = self.reader.blobs.iter().filter(|_| files::is_plain_name(hash));
            let bytes = folders.into_iter().find_map(|folder| files::read_within(folder, &folder.join(hash)));
            file.data = bytes.and_then(|bytes| File::from_bytes("", &bytes).data);
        }
        self.notes.add_many(Note::MissingAttachment, file.data.is_none().into());
    }

    fn read_child_logs(&mut self) {
        let missing = self.links.keys().filter(|name| !self.side.logs.contains_key(*name)).count();
        self.notes.add_many(Note::MissingChild, missing);
        let mut logs: Vec<_> =
            self.side.logs.drain().map(|(name, log)| (self.links.remove(&name), name, log)).collect();
        // Ported children, like those of older releases, have their number in front of their name.
        logs.sort_by_cached_key(|(link, name, _)| {
            let number = name.split_once('-').and_then(|(number, _)| number.parse::<u64>().ok());
            (number, link.as_ref().map_or(usize::MAX, |link| link.0), name.clone())
        });
        for (link, name, log) in logs {
            match self.reader.deeper().and_then(|reader| reader.log(&log, self.notes).ok()) {
                Some(child) if child.messages.is_empty() => {}
                Some(child) => {
                    let parent_call = link.map(|link| link.1).or(child.parent_call);
                    self.children.push(Session { parent_call, title: child.title.or(Some(name)), ..child });
                }
                None => self.notes.add(Note::MissingChild),
            }
        }
    }
}
