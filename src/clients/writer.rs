//! The writing side of a client.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Entry;
use crate::storage::plan::{IndexEdit, Plan};
use crate::ucf::dialect::Limits;
use crate::ucf::{Notes, Session, Timestamp};
use crate::{Error, Result};

/// What the user chose about the target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WriteOptions {
    /// The model to resume on, instead of the user's configured one.
    pub model: Option<String>,
    /// DSH's log format, instead of the one that its store has.
    pub dsh_format: Option<DshFormat>,
    /// The agent behind a T3 Code or Synara thread, instead of the one that the user's threads use.
    pub agent: Option<Agent>,
}

/// A log format of DSH that can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum DshFormat {
    /// DSH up to 0.1.2
    #[value(alias = "0")]
    V0,
    /// DSH 0.1.5
    #[value(alias = "3")]
    V3,
    /// DSH 0.2
    #[value(alias = "4")]
    V4,
}

/// An agent that a desktop app can drive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    /// Codex
    Codex,
    /// Claude Code
    #[value(name = "claudecode", aliases = ["claude-code", "claude", "claudeAgent"])]
    ClaudeCode,
}

/// What a client's index needs to know of a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Card {
    /// Its id.
    pub id: String,
    /// Its title.
    pub title: String,
    /// Its project folder.
    pub cwd: String,
    /// When it was last active.
    pub updated_at: Timestamp,
}

/// How the user carries on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resume {
    /// The program and its arguments, to run in the session's folder. Empty if the app has no such command.
    pub command: Vec<String>,
    /// What to click, where the command is not all.
    pub steps: Option<String>,
}

/// Plans sessions for one store.
pub trait Writer: Send + Sync {
    /// What the passes must bring a session within.
    fn limits(&self) -> Limits;

    /// The client's form of id for a UUID.
    fn id(&self, uuid: Uuid) -> String {
        uuid.to_string()
    }

    /// The client's form of an id that the user chose, or why it would not do.
    fn chosen_id(&self, chosen: &str) -> Result<String> {
        let refusal = |_| Error::Usage(format!("--id must be a UUID for this target, and {chosen:?} is not"));
        Uuid::parse_str(chosen).map(|uuid| self.id(uuid)).map_err(refusal)
    }

    /// Says what to write. It writes nothing itself, and may be called from several threads at once.
    ///
    /// The session, and each of its children, has been through the passes:
    /// - `title`, `cwd` (absolute, with links resolved) and every time are set; times may step backwards.
    /// - It starts with an input, or with a compaction that has something before it. No text is blank, and every
    ///   step has a text or a call.
    /// - Every call has a distinct legal id, a legal name, and a result with some text or an image. Its arguments
    ///   are an object, unless it is a free-form tool of the target's own. It is one of the target's tools or `foreign`.
    /// - Every file is a checked image, with `data`, `media_type` and `pixels`.
    /// - A compaction has a summary and keeps nothing: the model sees the last one's text and all that follows.
    fn plan<'a>(&'a self, session: &'a Session, id: &str, notes: &mut Notes) -> Result<Plan<'a>>;

    /// Whether the destination is a lone file that the user named, rather than a store.
    fn is_lone_file(&self) -> bool {
        false
    }

    /// Brings the files that list many sessions up to date. Adding what is there, or removing what is not, is harmless.
    fn index(&self, _added: &[&Card], _removed: &[&Card]) -> Result<Vec<IndexEdit>> {
        Ok(Vec::new())
    }

    /// The client's own rules that a written session breaks, beyond reading back wrong.
    fn violations(&self, _written: &Entry) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// How to carry on with a written session.
    fn resume(&self, id: &str) -> Resume;

    /// What the user should be told, once in a run.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }
}

/// An id for a part of a session, such as a child or a message, that is the same on every run.
pub fn derived_id(session: &str, part: impl std::fmt::Display) -> Uuid {
    const NAMESPACE: Uuid = uuid::uuid!("6f1c8a52-3d0e-4b7a-9c41-2e5d7b9a0c63");
    Uuid::new_v5(&NAMESPACE, format!("{session}\n{part}").as_bytes())
}
