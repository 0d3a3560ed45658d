//! One pass over a log, which sorts its lines into trees and state.

use std::collections::VecDeque;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::nodes::{Body, Key};
use super::records::{self, AgentMeta, Content, Record};
use super::tree::{Node, Tree};
use crate::storage::field::Field;
use crate::storage::jsonl::Lines;
use crate::ucf::{Note, Notes, Text, Timestamp, title};
use crate::{Error, Result};

#[derive(Default)]
pub struct Log {
    pub main: Tree,
    /// The subagents whose lines are in this file.
    pub sidechains: Vec<Sidechain>,
    pub state: State,
    /// Which sidechain an agent's id or a line's id belongs to.
    owners: FxHashMap<Key, usize>,
    queue: Queue,
}

#[derive(Default)]
pub struct Sidechain {
    /// Releases before 2.0 gave subagents no id.
    pub agent: Option<String>,
    pub meta: AgentMeta,
    pub tree: Tree,
}

/// What a log says of its session as a whole.
#[derive(Default)]
pub struct State {
    pub cwd: Option<String>,
    pub branch: Option<String>,
    pub custom_title: Option<String>,
    pub ai_title: Option<String>,
    /// Titles of the old kind, each with the leaf that it describes. That may be in another file.
    pub summaries: Vec<(String, String)>,
}

impl State {
    /// Takes in a line outside the tree, and says whether it was one of these.
    pub fn update(&mut self, record: &Record) -> bool {
        let title = |field: Field| title::one_line(&field.string()?);
        match record.kind.word() {
            "custom-title" => self.custom_title = title(record.custom_title),
            "ai-title" => self.ai_title = title(record.ai_title),
            "summary" => self.summaries.extend(title(record.summary).zip(record.leaf_uuid.string())),
            "relocated" => self.cwd = record.relocated_cwd.string().or(self.cwd.take()),
            _ => return false,
        }
        true
    }

    pub fn title(&self, has_line: impl Fn(&str) -> bool) -> Option<String> {
        let summary = || self.summaries.iter().rfind(|(_, leaf)| has_line(leaf)).map(|(title, _)| title);
        self.custom_title.as_ref().or(self.ai_title.as_ref()).or_else(summary).cloned()
    }

    /// Takes in a line of the tree. Its `cwd` follows the shell, so only the first is the project's.
    pub fn locate(&mut self, record: &Record) {
        if self.cwd.is_none() {
            self.cwd = record.cwd.string();
        }
        if !["", "HEAD", self.branch.as_deref().unwrap_or_default()].contains(&record.git_branch.word()) {
            self.branch = record.git_branch.string();
        }
    }
}

/// Prompts typed while a turn ran. Releases that log no attachments have no other copy of them.
#[derive(Default)]
struct Queue {
    waiting: VecDeque<Option<Text>>,
    /// Each with the node that it followed.
    delivered: Vec<(usize, Option<Timestamp>, Text)>,
    is_logged_in_tree: bool,
}

impl Queue {
    fn update(&mut self, record: &Record, last: Option<usize>) {
        match record.operation.word() {
            "enqueue" => self.waiting.push_back(record.content.text()),
            "dequeue" => drop(self.waiting.pop_front()),
            "remove" => {
                let oldest = self.waiting.pop_front().flatten();
                if let Some((last, prompt)) = last.zip(record.content.text().or(oldest))
                    && ["", "absorbed_mid_turn"].contains(&record.reason.word())
                {
                    self.delivered.push((last, record.timestamp.time(), prompt));
                }
            }
            _ => self.waiting.clear(),
        }
    }
}

impl Log {
    pub fn read(path: &Path, notes: &mut Notes) -> Result<Self> {
        let (mut log, mut lines, mut is_ours) = (Self::default(), Lines::open(path)?, false);
        while let Some(line) = lines.next(notes)? {
            for record in line.records(notes) {
                is_ours |= log.add(record, notes);
            }
        }
        if !is_ours {
            return Err(Error::unreadable(path, "it holds no record of Claude Code"));
        }
        let Queue { delivered, is_logged_in_tree, .. } = std::mem::take(&mut log.queue);
        for (after, time, prompt) in delivered.into_iter().filter(|_| !is_logged_in_tree) {
            let body = Body::said(time, Content::Text(prompt), false, notes);
            log.main.push_aside(after, Node { parent: None, time, body, notes: Notes::default() });
        }
        // In a subagent's own log, every line is a sidechain.
        if log.main.nodes.is_empty() && !log.sidechains.is_empty() {
            log.main = log.sidechains.remove(0).tree;
        }
        Ok(log)
    }

    /// Says whether the record was of a known type.
    fn add(&mut self, record: Record, notes: &mut Notes) -> bool {
        match record.kind.word() {
            _ if record.is_node() => self.add_node(record),
            "queue-operation" => self.queue.update(&record, self.main.last()),
            "last-prompt" => {
                Key::of(record.leaf_uuid).inspect(|leaf| self.main.point_at(*leaf, record.explicit.is_true()));
            }
            records::IMPORTED_AGENT => self.sidechain(&record, None).meta = record.imported.parse().unwrap_or_default(),
            kind if records::is_bookkeeping(kind) || self.state.update(&record) => {}
            _ => {
                notes.add(Note::UnknownRecord);
                return false;
            }
        }
        true
    }

    fn add_node(&mut self, record: Record) {
        self.state.locate(&record);
        self.queue.is_logged_in_tree |= record.attachment.as_ref().is_some_and(|it| it.kind.word() == "queued_command");
        let (id, can_be_leaf) = (Key::of(record.uuid), record.kind.word() != "progress");
        let parent = Key::of(record.parent_uuid).or_else(|| Key::of(record.logical_parent_uuid));
        let tree =
            if record.is_sidechain.is_true() { &mut self.sidechain(&record, parent).tree } else { &mut self.main };
        let mut notes = Notes::default();
        let time = record.timestamp.noted(&mut notes);
        let body = Body::of(record, time, &mut notes);
        tree.push(id, Node { parent, time, body, notes }, can_be_leaf);
    }

    fn sidechain(&mut self, record: &Record, parent: Option<Key>) -> &mut Sidechain {
        let agent = Key::of(record.agent_id);
        let number = agent.or(parent).and_then(|key| self.owners.get(&key).copied()).unwrap_or_else(|| {
            self.sidechains.push(Sidechain { agent: record.agent_id.string(), ..Sidechain::default() });
            self.sidechains.len() - 1
        });
        self.owners.extend(agent.or_else(|| Key::of(record.uuid)).map(|key| (key, number)));
        &mut self.sidechains[number]
    }
}
