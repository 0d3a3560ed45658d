//! What backup and restore have to know of a store, beyond [`Store::files`](super::Store::files).
//!
//! A client whose sessions are files under its root needs none of this, until they are to be filed under another folder.

pub mod edit;
mod mentions;
mod parcel;

use std::path::PathBuf;

use super::Entry;
use crate::Result;
use crate::storage::plan::{Role, Selection};

pub use mentions::{mentioned_in_logs, words_after};
pub use parcel::{Moves, Packed, Parcel};

/// The parts of backup and restore that differ between clients.
pub trait Archiving: Sync {
    /// The folders that hold its sessions' files, if its root is not the only one. A restore writes nowhere else.
    fn areas(&self) -> Vec<Area> {
        Vec::new()
    }

    /// The tables that hold its sessions' rows.
    fn tables(&self) -> Option<Tables> {
        None
    }

    /// What selects the rows of a session and of its descendants. With none, it has no rows.
    fn keys(&self, _entry: &Entry, _files: &[PathBuf]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The further files that belong to a session with these files and keys. Those that are missing are passed over.
    fn attachments(&self, _files: &[PathBuf], _keys: &[String]) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// How the client changes a file, which is named from its area on.
    fn growth(&self, _name: &str) -> Growth {
        Growth::Appended
    }

    /// Fits a session to this store and to its new folder, or refuses it.
    fn refile(&self, parcel: &mut Parcel) -> Result<()> {
        parcel.refuse_if_moved()
    }

    /// When the client deletes sessions by itself.
    fn retention(&self) -> Option<Retention> {
        None
    }
}

/// The [`Archiving`] of a store that says nothing.
pub struct PlainFiles;

impl Archiving for PlainFiles {}

/// A folder of a store.
#[derive(Clone, Debug)]
pub struct Area {
    /// Its name in archives, which never changes.
    pub name: &'static str,
    pub folder: PathBuf,
    /// What its files are to their session.
    pub role: Role,
}

impl Area {
    /// The name of the area that is a store's root.
    pub const SESSIONS: &'static str = "sessions";

    pub fn new(name: &'static str, folder: impl Into<PathBuf>, role: Role) -> Self {
        Self {
            name,
            folder: folder.into(),
            role,
        }
    }
}

/// How a later state of a file has to look, if it is to stand for an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    /// It starts with the earlier one.
    Appended,
    /// The same from the second line on.
    AppendedAfterFirstLine,
    /// It holds no history, so any state will do.
    Rewritten,
}

/// The session tables of a database. No other is ever copied or written.
pub struct Tables {
    /// Where it is, or would be.
    pub database: PathBuf,
    /// Parents before the tables that refer to them.
    pub tables: &'static [Table],
    /// Whether the rows only point at the sessions' files, so that a store without the database does without them.
    pub is_index: bool,
}

/// A session's rows in one table. A table that a release lacks has none.
pub struct Table {
    pub name: &'static str,
    /// An SQL condition, in which `?1` stands for each key in turn.
    pub filter: &'static str,
    pub ownership: Ownership,
    /// The columns that tell its rows apart, if they are history.
    pub identity: &'static [&'static str],
    /// As [`Selection::watched`].
    pub watched: &'static [&'static str],
    /// The columns that are kept, where the others are settings. With none, all are.
    pub columns: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ownership {
    Own,
    /// Named by their content: restored if absent, and never removed.
    Shared,
    /// Kept for the reader, and never restored.
    Context,
}

impl Table {
    pub const fn new(ownership: Ownership, name: &'static str, filter: &'static str) -> Self {
        Self {
            name,
            filter,
            ownership,
            identity: &[],
            watched: &[],
            columns: &[],
        }
    }

    pub const fn known_by(self, identity: &'static [&'static str]) -> Self {
        Self {
            identity,
            watched: identity,
            ..self
        }
    }

    pub const fn watching(self, watched: &'static [&'static str]) -> Self {
        Self { watched, ..self }
    }

    pub const fn only(self, columns: &'static [&'static str]) -> Self {
        Self { columns, ..self }
    }

    pub fn selection(&self, key: &str) -> Selection {
        Selection::new(self.name, self.filter, key, self.watched)
    }
}

/// A client's own clean-up, which goes by the times of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// How long it keeps a session that is not used.
    pub days: u32,
    /// The setting that says so.
    pub setting: &'static str,
}

impl Retention {
    /// What a port into the client has to say.
    pub fn notice(self, label: &str) -> String {
        let Self { days, setting } = self;
        format!(
            "{label} deletes a session left unused for {days} days (its {setting} setting); raise that, or keep them with `chatport backup`"
        )
    }
}
