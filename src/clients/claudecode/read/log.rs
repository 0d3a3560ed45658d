//! One pass over a log, which sorts its lines into trees and state.

use std::ops::ControlFlow;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::nodes::{Key, Role};
use super::queue::Queue;
use super::records::{self, AgentMeta, Record};
use super::tree::{Node, Tree};
use crate::client::kit::fields::Field;
use crate::clients::claudecode::paths;
use crate::storage::jsonl::Lines;
use crate::storage::jsonl::{Fold, Line};
use crate::ucf::{Notes, title};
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
    /// Whether it has a record of a known type.
    is_recognised: bool,
    /// The session id on the last line of the main tree.
    session: Option<Key>,
    /// Whether the conversation has been emptied since that line.
    pub is_emptied: bool,
    /// The id of the last line that another can hang on.
    pub last_line: String,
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
    /// The name of the folder that the log is in, until a `cwd` is found that it is the key of.
    unmatched_key: Option<String>,
    /// The `cwd` that was last compared with it.
    compared: String,
}

impl State {
    pub fn of(log: &Path) -> Self {
        let key = log.parent().and_then(Path::file_name).unwrap_or_default();
        Self {
            unmatched_key: Some(key.to_string_lossy().into()),
            ..Self::default()
        }
    }

    /// Whether `cwd` is the folder that the log is filed under.
    pub fn is_filed(&self) -> bool {
        self.unmatched_key.is_none()
    }

    /// A session that enters a worktree is filed under that. The shell may be in a folder within it.
    pub fn consider(&mut self, cwd: &str) {
        /// No system has longer paths in use, and each one's parents are tried too.
        const LONGEST: usize = 4096;
        let Some(key) = self
            .unmatched_key
            .as_ref()
            .filter(|_| cwd != self.compared && cwd.len() < LONGEST)
        else {
            return;
        };
        let parents = cwd
            .rmatch_indices(['/', '\\'])
            .map(|(at, _)| &cwd[..at])
            .filter(|parent| !parent.is_empty());
        if let Some(folder) = [cwd]
            .into_iter()
            .chain(parents)
            .find(|it| paths::project_key(it) == *key)
        {
            self.cwd = Some(folder.into());
            self.unmatched_key = None;
        }
        cwd.clone_into(&mut self.compared);
    }

    fn relocate(&mut self, cwd: String) {
        self.consider(&cwd);
        // A key stands for many folders, and the session may have moved between two of them.
        if !self.is_filed()
            || self.cwd.as_deref().map(paths::project_key) == Some(paths::project_key(&cwd))
        {
            self.cwd = Some(cwd);
        }
    }

    /// Takes in a line outside the tree, and says whether it was one of these.
    pub fn update(&mut self, record: &Record) -> bool {
        let title = |field: Field| title::one_line(&field.string()?);
        match record.kind.word() {
            "custom-title" => self.custom_title = title(record.custom_title),
            "ai-title" => self.ai_title = title(record.ai_title),
            "summary" => self
                .summaries
                .extend(title(record.summary).zip(record.leaf_uuid.string())),
            "relocated" => {
                if let Some(cwd) = record.relocated_cwd.string() {
                    self.relocate(cwd);
                }
            }
            _ => return false,
        }
        true
    }

    pub fn title(&self, has_line: impl Fn(&str) -> bool) -> Option<String> {
        let summary = || {
            self.summaries
                .iter()
                .rfind(|(_, leaf)| has_line(leaf))
                .map(|(title, _)| title)
        };
        self.custom_title
            .as_ref()
            .or(self.ai_title.as_ref())
            .or_else(summary)
            .cloned()
    }

    /// Takes in a line of the tree. Its `cwd` follows the shell, so the first is the project's unless the log is filed
    /// under another.
    pub fn locate(&mut self, record: &Record) {
        if !self.is_filed()
            && let Some(cwd) = record.cwd.string()
        {
            self.consider(&cwd);
            self.cwd.get_or_insert(cwd);
        }
        if !["", "HEAD", self.branch.as_deref().unwrap_or_default()]
            .contains(&record.git_branch.word())
        {
            self.branch = record.git_branch.string();
        }
    }
}

impl Fold for Log {
    type Record<'a> = Record<'a>;

    fn add<'a>(
        &mut self,
        line: &'a Line,
        record: Option<Record<'a>>,
        notes: &mut Notes,
    ) -> ControlFlow<()> {
        for record in line.records_or(record, notes) {
            notes.set_release(Some(record.version.word()));
            self.is_recognised |= self.add_record(record, notes);
        }
        ControlFlow::Continue(())
    }
}

impl Log {
    pub fn read(path: &Path, notes: &mut Notes) -> Result<Self> {
        let mut log = Self {
            state: State::of(path),
            ..Self::default()
        };
        Lines::open(path)?.fold(&mut log, notes)?;
        if !log.is_recognised {
            return Err(Error::unreadable(path, "it holds no record of Claude Code"));
        }
        for (after, node) in std::mem::take(&mut log.queue).finish() {
            log.main.push_aside(after, node);
        }
        // In a subagent's own log, every line is a sidechain.
        if log.main.nodes.is_empty() && !log.sidechains.is_empty() {
            log.main = log.sidechains.remove(0).tree;
        }
        Ok(log)
    }

    /// Says whether the record was of a known type.
    fn add_record(&mut self, record: Record, notes: &mut Notes) -> bool {
        match record.kind.word() {
            _ if record.is_node() => self.add_node(record),
            "queue-operation" => self.queue.update(&record, self.main.tip()),
            "last-prompt" => match Key::of(record.leaf_uuid) {
                Some(leaf) if record.explicit.is_true() => self.main.rewind(leaf),
                Some(leaf) => self.main.point_at(leaf),
                None => self.is_emptied |= record.explicit.is_true() && !record.rewound.is_true(),
            },
            records::IMPORTED_AGENT => {
                self.sidechain(&record, None).meta = record.imported.parse().unwrap_or_default()
            }
            kind if records::is_bookkeeping(kind) || self.state.update(&record) => {}
            unknown => {
                notes.add_unknown(unknown);
                return false;
            }
        }
        true
    }

    fn add_node(&mut self, record: Record) {
        self.state.locate(&record);
        let id = Key::of(record.uuid);
        let parent = Key::of(record.parent_uuid).or_else(|| Key::of(record.logical_parent_uuid));
        if record.is_sidechain.is_true() {
            return self
                .sidechain(&record, parent)
                .tree
                .push(id, Node::of(record, parent));
        }
        let session = Key::of(record.session_id).or(self.session);
        let is_new_session = std::mem::take(&mut self.is_emptied) || session != self.session;
        self.session = session;
        if record.kind.word() != "progress" {
            record.uuid.word().clone_into(&mut self.last_line);
        }
        let text = self.queue.watch(&record);
        let mut node = Node::of(record, parent);
        if is_new_session && parent.is_none() {
            node.role = Role::NewSession;
        }
        self.queue.reconcile(text, &node.body);
        self.main.push(id, node);
    }

    fn sidechain(&mut self, record: &Record, parent: Option<Key>) -> &mut Sidechain {
        let agent = Key::of(record.agent_id);
        let number = agent
            .or(parent)
            .and_then(|key| self.owners.get(&key).copied())
            .unwrap_or_else(|| {
                self.sidechains.push(Sidechain {
                    agent: record.agent_id.string(),
                    ..Sidechain::default()
                });
                self.sidechains.len() - 1
            });
        self.owners.extend(
            agent
                .or_else(|| Key::of(record.uuid))
                .map(|key| (key, number)),
        );
        &mut self.sidechains[number]
    }
}
