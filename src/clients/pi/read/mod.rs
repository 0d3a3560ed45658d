//! Reads the live branch of a log, with the images, output and subagents that lie beside it.

pub mod end;
mod items;
pub mod records;
mod results;
pub mod summary;
mod tree;

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Flavor, VERSION, paths};
use crate::Result;
use crate::client::kit::children::{self, Child, Member};
use crate::storage::files;
use crate::storage::jsonl::{self, Lines};
use crate::ucf::{
    Block, Compaction, File, Message, Note, Notes, Part, Raw, Session, Step, Transcript,
};
use items::{Checkpoint, Item, Mapper};
use records::{Failure, Record};
use results::Outcome;
use summary::{Head, not_a_session};
use tree::{Branches, Tree};

/// Reads one session and its children.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    flavor: Flavor,
    blobs: &'a [PathBuf],
    depth: usize,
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
        let mut side = Self {
            folder,
            ..Self::default()
        };
        for files::Child { name, path, .. } in files::children(&side.folder)? {
            if let Some((number, _)) = name
                .strip_suffix(".log")
                .and_then(|stem| stem.split_once('.'))
            {
                side.artifacts.insert(number.into(), path);
            // omp's advisor, which only watches, keeps `__advisor.jsonl` here.
            } else if let Some(stem) =
                paths::stem(&name).filter(|_| !name.starts_with("__") && !path.is_symlink())
            {
                side.logs.insert(stem.into(), path);
            }
        }
        Ok(side)
    }
}

impl<'a> Reader<'a> {
    pub fn new(flavor: Flavor, blobs: &'a [PathBuf]) -> Self {
        Self {
            flavor,
            blobs,
            depth: 0,
        }
    }

    /// A log, with those of its descendants.
    pub fn log(self, path: &Path, notes: &mut Notes) -> Result<Session> {
        let root = self.member(path, notes)?;
        let mut load = |log: &PathBuf, notes: &mut Notes| {
            let mut child = Self { depth: 1, ..self }.member(log, notes)?;
            let name = log.file_name().and_then(|name| paths::stem(name.to_str()?));
            child.session.title = child.session.title.or(name.map(String::from));
            Ok(Some(child))
        };
        Ok(children::gather(path.to_owned(), root, &mut load, notes))
    }

    fn member(self, path: &Path, notes: &mut Notes) -> Result<Member<PathBuf>> {
        let (head, tree) = self.tree(path, notes)?;
        if head.id.is_none() && !tree.has_messages() {
            return Err(not_a_session(path));
        }
        notes.add_if(Note::NewerFormat, head.version > Some(VERSION));
        let mut builder = Builder::new(self, Side::of(path)?, notes);
        let branch = builder.live_branch(tree);
        let Member { session, children } = builder.build(branch);
        let title = head.title();
        let Head {
            id,
            cwd,
            created_at,
            parent_call,
            ..
        } = head;
        let parent_call = parent_call.filter(|_| self.depth > 0);
        Ok(Member {
            session: Session {
                id,
                title,
                cwd,
                created_at,
                parent_call,
                ..session
            },
            children,
        })
    }

    fn mapper(self, notes: &mut Notes) -> Mapper<'_> {
        Mapper {
            flavor: self.flavor,
            is_child: self.depth > 0,
            notes,
        }
    }

    fn deeper(self) -> Option<Self> {
        (self.depth < Session::MAX_DEPTH).then_some(Self {
            depth: self.depth + 1,
            ..self
        })
    }

    fn tree(self, path: &Path, notes: &mut Notes) -> Result<(Head, Tree)> {
        let mut head = Head::default();
        let mut tree = Tree::default();
        let mut lines = Lines::open(path)?;
        while let Some(line) = lines.next(notes)? {
            for record in line
                .records::<Record>(notes)
                .filter_map(|record| head.absorb(record))
            {
                if record.kind == Some(records::Type::Unknown) {
                    line.name_unknown("/type", notes);
                } else if record
                    .message
                    .as_ref()
                    .is_some_and(|message| message.role == records::Role::Unknown)
                {
                    line.name_unknown("/message/role", notes);
                }
                tree.push(record, &mut self.mapper(notes));
            }
        }
        Ok((head, tree))
    }

    /// The session of a subagent that has only its messages, in its parent's log.
    fn inline(self, messages: &Raw, notes: &mut Notes) -> Option<Session> {
        let messages: Vec<records::Message> = jsonl::parse(messages)?;
        let items = messages
            .into_iter()
            .map(|message| self.mapper(notes).message(message, None))
            .enumerate()
            .collect();
        Some(
            Builder::new(self, Side::default(), notes)
                .build(items)
                .session,
        )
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
        Self {
            reader,
            side,
            notes,
            transcript: Transcript::default(),
            void_calls: Default::default(),
            links: Default::default(),
            children: Vec::new(),
        }
    }

    /// The items from the root to the leaf as the model sees them, each with its position in the file.
    fn live_branch(&mut self, tree: Tree) -> Vec<(usize, Item)> {
        let Branches {
            mut live,
            abandoned,
        } = tree.into_branches(self.notes);
        for item in &abandoned {
            let Item::Result(outcome) = item else {
                continue;
            };
            for name in &outcome.child_names {
                self.side.logs.remove(name);
            }
        }
        let mut edits = FxHashMap::default();
        for (position, item) in live.iter_mut().rev() {
            if let Item::Edit(target, content) = item {
                edits.entry(*target).or_insert(content.take());
            } else if let Some(content) = edits.remove(position) {
                *item = self.edited(std::mem::replace(item, Item::Nothing), content);
            }
        }
        live
    }

    fn edited(&mut self, mut item: Item, content: Option<Vec<Part>>) -> Item {
        let loss = if item.prompt().is_some() {
            Note::UndoneTurn
        } else {
            Note::AbandonedMessage
        };
        if content.is_some() && item.is_message() {
            self.notes.add(Note::AbandonedMessage);
        }
        match (&mut item, content) {
            (Item::Step(_, failure), None) => *failure = Some(Failure::Error),
            (Item::Inputs(_) | Item::Result(_), None) => return Item::Dropped(loss),
            (Item::Inputs(inputs), Some(parts)) => {
                inputs.truncate(1);
                if let Some(input) = inputs.first_mut() {
                    input.parts = parts;
                }
            }
            (Item::Step(step, _), Some(parts)) => {
                let texts = parts.into_iter().filter_map(|p| {
                    if let Part::Text(text) = p {
                        Some(text)
                    } else {
                        None
                    }
                });
                let calls = step
                    .blocks
                    .drain(..)
                    .filter(|block| matches!(block, Block::Call(_)));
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

    fn build(mut self, branch: Vec<(usize, Item)>) -> Member<PathBuf> {
        // For each entry so far, by its position in the file: how many messages came before it.
        let mut marks = FxHashMap::default();
        for (position, item) in branch {
            marks.insert(position, self.transcript.messages().len());
            match item {
                Item::Compaction(checkpoint) => {
                    let first_kept = checkpoint
                        .first_kept
                        .and_then(|first| marks.get(&first).copied());
                    self.compaction(*checkpoint, first_kept);
                }
                item => self.add(item),
            }
        }
        let children = self.child_logs();
        let session = Session {
            messages: self.transcript.finish(),
            children: self.children,
            ..Session::default()
        };
        Member { session, children }
    }

    fn add(&mut self, item: Item) {
        match item {
            Item::Nothing | Item::Edit(..) | Item::Compaction(_) => {}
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
        }
    }

    /// `first_kept` is the first message that it keeps, if it names one that is on the branch.
    fn compaction(
        &mut self,
        Checkpoint {
            time,
            summary,
            tail,
            ..
        }: Checkpoint,
        first_kept: Option<usize>,
    ) {
        let first_kept = first_kept.unwrap_or_else(|| self.restore(tail));
        let messages = self.transcript.messages();
        let kept_after = (first_kept..messages.len())
            .filter(|&at| messages[at].compaction().is_none())
            .collect();
        self.transcript.compaction(Compaction {
            time,
            summary,
            kept_after,
            ..Compaction::default()
        });
    }

    /// Gives the position of the messages that `tail` copies, and adds them if the log no longer has them.
    fn restore(&mut self, tail: Vec<Item>) -> usize {
        let end = self.transcript.messages().len();
        for item in tail {
            self.add(item);
        }
        let (earlier, copies) = self.transcript.messages().split_at(end);
        let mut originals = earlier
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, message)| message.compaction().is_none());
        let first = copies.iter().rev().try_fold(end, |_, copy| {
            originals
                .next()
                .filter(|(_, original)| is_copy(original, copy))
                .map(|(at, _)| at)
        });
        if first.is_some() {
            self.transcript.truncate(end);
        }
        first.unwrap_or(end)
    }

    fn step(&mut self, mut step: Step, failure: Option<Failure>) {
        if let Some(failure) = failure {
            let is_error = failure == Failure::Error;
            if is_error && step.texts().any(|text| !text.is_blank()) {
                self.notes.add(Note::AbandonedMessage);
            }
            self.void_calls = step
                .calls()
                .filter(|call| call.result.is_none())
                .map(|call| call.id.clone())
                .collect();
            step.blocks.retain(|block| {
                !is_error && !matches!(block, Block::Call(call) if call.result.is_none())
            });
            self.notes
                .add_if(Note::ClientNotice, is_error || !self.void_calls.is_empty());
        }
        // What the model says after a result from its provider is a step of its own.
        let is_served = |block: &Block| matches!(block, Block::Call(call) if call.result.is_some());
        let mut blocks = std::mem::take(&mut step.blocks).into_iter().peekable();
        while let Some(block) = blocks.next() {
            let ends_step = is_served(&block) && blocks.peek().is_some_and(|next| !is_served(next));
            step.blocks.push(block);
            if ends_step {
                let blocks = std::mem::take(&mut step.blocks);
                self.transcript.step(Step {
                    blocks,
                    usage: None,
                    ..step.clone()
                });
            }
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
        let Outcome {
            call_id,
            mut result,
            artifact,
            mut is_partial,
            child_names,
            inline_children,
            ..
        } = outcome;
        if let Some(number) = artifact.filter(|_| !is_partial) {
            match self
                .side
                .artifacts
                .get(&number)
                .and_then(|path| files::read_within(&self.side.folder, path))
            {
                Some(whole) => result.text = String::from_utf8_lossy(&whole).as_ref().into(),
                None => is_partial = true,
            }
        }
        self.notes.add_if(Note::PartialResult, is_partial);
        for file in &mut result.files {
            self.load(file);
        }
        for name in child_names {
            let order = self.links.len();
            self.links
                .entry(name)
                .or_insert_with(|| (order, call_id.clone()));
        }
        for messages in inline_children {
            match self
                .reader
                .deeper()
                .and_then(|reader| reader.inline(&messages, self.notes))
            {
                Some(child) if child.messages.is_empty() => {}
                Some(child) => self.children.push(Session {
                    parent_call: Some(call_id.clone()),
                    ..child
                }),
                None => self.notes.add(Note::MissingChild),
            }
        }
        self.transcript.result(&call_id, result, self.notes);
    }

    /// Replaces a reference to one of omp's blobs by its bytes.
    fn load(&mut self, file: &mut File) {
        if let Some(hash) = file
            .data
            .as_ref()
            .and_then(|data| data.escaped().strip_prefix("blob:sha256:"))
        {
            let folders = self
                .reader
                .blobs
                .iter()
                .filter(|_| files::is_plain_name(hash));
            let bytes = folders
                .into_iter()
                .find_map(|folder| files::read_within(folder, &folder.join(hash)));
            file.data = bytes.and_then(|bytes| File::from_bytes("", &bytes).data);
        }
        self.notes
            .add_if(Note::MissingAttachment, file.data.is_none());
    }

    fn child_logs(&mut self) -> Vec<Child<PathBuf>> {
        let missing = self
            .links
            .keys()
            .filter(|name| !self.side.logs.contains_key(*name))
            .count();
        self.notes.add_many(Note::MissingChild, missing);
        let mut logs: Vec<_> = self
            .side
            .logs
            .drain()
            .map(|(name, log)| (self.links.remove(&name), name, log))
            .collect();
        // Ported children, like those of older releases, have their number in front of their name.
        logs.sort_by_cached_key(|(link, name, _)| {
            let number = name
                .split_once('-')
                .and_then(|(number, _)| number.parse::<u64>().ok());
            (
                number,
                link.as_ref().map_or(usize::MAX, |link| link.0),
                name.clone(),
            )
        });
        logs.into_iter()
            .map(|(link, _, log)| Child::of_call(log, link.map(|(_, call)| call)))
            .collect()
    }
}

/// A copy has its message's time, and the original that of its entry.
fn is_copy(original: &Message, copy: &Message) -> bool {
    match (original, copy) {
        (Message::Input(original), Message::Input(copy)) => original.parts == copy.parts,
        (Message::Step(original), Message::Step(copy)) => {
            original.texts().eq(copy.texts())
                && original
                    .calls()
                    .map(|it| &it.id)
                    .eq(copy.calls().map(|it| &it.id))
        }
        _ => false,
    }
}
