//! A thread as a list has it, in either generation.

use std::collections::BTreeMap;

use rusqlite::{Connection, Row};

use crate::clients::t3::records::ModelSelection;
use crate::clients::t3::schema::{Schema, text};
use crate::ucf::Timestamp;

#[derive(Default)]
pub struct Thread {
    pub project: String,
    pub title: Option<String>,
    pub selection: Option<ModelSelection>,
    pub branch: Option<String>,
    pub worktree: Option<String>,
    pub working_directory: Option<String>,
    pub parent: Option<String>,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub has_messages: bool,
    pub is_archived: bool,
    /// Whether the user has run a turn in it.
    pub has_run: bool,
    pub bound: Option<Bound>,
}

/// A thread's native session.
pub struct Bound {
    pub instance: String,
    pub session: String,
}

/// Sets `has_messages` for the threads that have a row in `table`.
pub fn mark_spoken(
    database: &Connection,
    schema: &Schema,
    table: &str,
    threads: &mut BTreeMap<String, Thread>,
) -> rusqlite::Result<()> {
    schema.each(
        database,
        (table, &["thread_id"]),
        ("GROUP BY thread_id", None),
        |row| {
            if let Some(thread) = thread_of(row, threads) {
                thread.has_messages = true;
            }
        },
    )
}

/// The thread whose id is in a row's first column.
pub fn thread_of<'a>(
    row: &Row,
    threads: &'a mut BTreeMap<String, Thread>,
) -> Option<&'a mut Thread> {
    threads.get_mut(&*text(row, 0)?)
}
