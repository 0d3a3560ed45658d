//! What a writer wants written. Only the committer acts on it, so dry runs, atomicity, permissions and undo exist once.

use std::borrow::Cow;
use std::fs::Permissions;
use std::io::{self, Write};
use std::path::PathBuf;

use rusqlite::types::Value;
use serde::{Deserialize, Serialize};

use super::files::Sink;

/// Everything that makes up one ported session, its children included.
#[derive(Default)]
pub struct Plan<'a> {
    /// Where the session will be: its log, its folder or its database.
    pub path: PathBuf,
    /// Files land in this order, so the one that makes the session visible comes last.
    pub files: Vec<NewFile<'a>>,
    /// Rows land after the files, one transaction for each database, in this order.
    pub databases: Vec<Rows>,
    /// Signs that the client has taken the session up, beyond a change to what was written.
    pub signs_of_use: Vec<SignOfUse>,
    /// Those of `files` that are there already, and are appended to or edited.
    pub changed: Vec<PathBuf>,
}

/// Streams a file's bytes. An error stops the port before anything is visible.
pub type Producer<'a> = Box<dyn FnOnce(&mut Sink) -> io::Result<()> + 'a>;

/// A file to write.
pub struct NewFile<'a> {
    /// Where.
    pub path: PathBuf,
    /// What it is to the session.
    pub role: Role,
    /// Whether its bytes are the whole file.
    pub placement: Placement,
    /// Its bytes.
    pub produce: Producer<'a>,
}

/// How a [`NewFile`]'s bytes get into their file.
pub enum Placement {
    /// They are the file, which has these permissions, else the owner's alone.
    Whole(Option<Permissions>),
    /// They go at the end of a file that is there.
    Appended,
}

/// What a file is to its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Part of the conversation. Once it changes, the session is the user's.
    Log,
    /// The session's own, but the client may rewrite or delete it without the user doing anything.
    Cache,
    /// Named by its content and shared between sessions: written if absent, and never removed.
    Blob,
}

impl<'a> Plan<'a> {
    /// Adds a file.
    pub fn file(
        &mut self,
        role: Role,
        path: PathBuf,
        produce: impl FnOnce(&mut Sink) -> io::Result<()> + 'a,
    ) {
        self.files.push(NewFile {
            path,
            role,
            placement: Placement::Whole(None),
            produce: Box::new(produce),
        });
    }

    /// Adds bytes to the end of a log.
    pub fn append(
        &mut self,
        path: PathBuf,
        produce: impl FnOnce(&mut Sink) -> io::Result<()> + 'a,
    ) {
        self.changed.push(path.clone());
        self.files.push(NewFile {
            path,
            role: Role::Log,
            placement: Placement::Appended,
            produce: Box::new(produce),
        });
    }

    /// Gives a file that is there other bytes.
    pub fn edit(&mut self, path: PathBuf, bytes: Vec<u8>) {
        let permissions = path.metadata().ok().map(|file| file.permissions());
        self.changed.push(path.clone());
        self.files.push(NewFile {
            path,
            role: Role::Log,
            placement: Placement::Whole(permissions),
            produce: Box::new(move |out| out.write_all(&bytes)),
        });
    }
}

/// What to insert into one database, which must exist.
#[derive(Default)]
pub struct Rows {
    /// The database file.
    pub database: PathBuf,
    /// Rows that several sessions may need, such as a project. They are inserted first, unless they conflict with a
    /// row that is there. Undo deletes what the selection finds, so its filter must spare a row that is still in use.
    pub shared: Vec<(Row, Selection)>,
    /// The session's own rows, in order.
    pub inserts: Vec<Row>,
    /// Finds the session's own rows again, parents before the rows that refer to them.
    pub owned: Vec<Selection>,
    /// Numbers to raise in rows that are there, such as a session's time.
    pub raises: Vec<Raise>,
    /// Whether a copy of the database is kept before a run first writes to it.
    pub back_up: bool,
    /// Whether the rows only point at the session's files, and so do not keep a deleted session alive.
    pub is_index: bool,
}

/// New values for columns of one row. A column that is missing, or is higher already, is left alone.
pub struct Raise {
    /// The row.
    pub row: Selection,
    /// Each column with its value.
    pub values: Vec<(&'static str, i64)>,
}

/// One row. A column that the table does not have is left out.
#[derive(Clone, Debug)]
pub struct Row {
    /// The table.
    pub table: &'static str,
    /// Each column with its value.
    pub values: Vec<(Cow<'static, str>, Value)>,
}

impl Row {
    /// A row with no values yet.
    pub fn new(table: &'static str) -> Self {
        Self {
            table,
            values: Vec::new(),
        }
    }

    /// The same row with one more value.
    pub fn set(mut self, column: &'static str, value: impl Into<Value>) -> Self {
        self.values.push((column.into(), value.into()));
        self
    }

    /// The same row with one more text.
    pub fn text(self, column: &'static str, text: impl Into<String>) -> Self {
        self.set(column, text.into())
    }

    /// The text in a column.
    pub fn text_of(&self, column: &str) -> Option<&str> {
        match self.values.iter().find(|(name, _)| name == column)? {
            (_, Value::Text(text)) => Some(text),
            _ => None,
        }
    }

    /// Gives a column this value, in place of any that it has.
    pub fn put(&mut self, column: &'static str, value: impl Into<Value>) {
        match self.values.iter_mut().find(|(name, _)| name == column) {
            Some((_, old)) => *old = value.into(),
            None => self.values.push((column.into(), value.into())),
        }
    }

    /// Gives a column what `change` makes of its text.
    pub fn change(&mut self, column: &'static str, change: impl FnOnce(&str) -> Option<String>) {
        if let Some(changed) = self.text_of(column).and_then(change) {
            self.put(column, changed);
        }
    }
}

/// Some rows of a table. A table that does not exist has none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// The table.
    pub table: String,
    /// An SQL condition, in which `?1` stands for `key`.
    pub filter: String,
    /// Usually the session's id.
    pub key: String,
    /// The columns whose change, like a row more or less, makes the session the user's. With none, nothing does.
    pub watched: Vec<String>,
}

impl Selection {
    /// The rows of `table` that meet `filter`.
    pub fn new(table: &str, filter: &str, key: &str, watched: &[&str]) -> Self {
        let watched = watched.iter().map(|&column| column.into()).collect();
        Self {
            table: table.into(),
            filter: filter.into(),
            key: key.into(),
            watched,
        }
    }

    /// Whether `other` finds the same rows.
    pub fn selects_as(&self, other: &Self) -> bool {
        self.table == other.table && self.filter == other.filter && self.key == other.key
    }
}

/// Something that only the client makes, once it has opened or migrated a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SignOfUse {
    /// This file or folder exists.
    File(PathBuf),
    /// This database exists, and has these rows.
    Rows(PathBuf, Selection),
}

/// A change to a file that lists many sessions.
#[derive(Debug, PartialEq, Eq)]
pub struct IndexEdit {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub mode: EditMode,
}

#[derive(Debug, PartialEq, Eq)]
pub enum EditMode {
    /// The bytes are whole lines to add, which is safe while the client appends too.
    Append,
    /// They replace the file; with none, it is removed.
    Replace,
}
