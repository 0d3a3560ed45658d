//! The two indexes beside the rollouts: the `threads` table, and `session_index.jsonl`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};

use crate::client::IndexEntry;
use crate::error::At;
use crate::storage::jsonl::{self, Lines};
use crate::storage::plan::{EditMode, IndexEdit};
use crate::storage::{files, sqlite};
use crate::ucf::{Notes, Timestamp};
use crate::{Error, Result};

pub const NAMES: &str = "session_index.jsonl";

/// What the state database knows of a thread.
#[derive(Default)]
pub struct Thread {
    pub rollout: PathBuf,
    pub name: Option<String>,
    /// Releases without a `name` column rename a thread here; otherwise it only repeats the first prompt.
    pub title: Option<String>,
    pub model: Option<String>,
    /// The folder that it is listed under, which is that of its last turn.
    pub cwd: Option<String>,
}

impl Thread {
    fn of_row(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        let text = |column| {
            row.get::<_, String>(column)
                .ok()
                .filter(|text| !text.trim().is_empty())
        };
        Ok(Self {
            rollout: row.get::<_, String>("rollout_path")?.into(),
            name: text("name"),
            title: text("title")
                .filter(|title| text("first_user_message").is_some_and(|first| first != *title)),
            model: text("model"),
            cwd: text("cwd").map(|cwd| super::paths::plain_path(&cwd)),
        })
    }
}

pub fn thread(state: &sqlite::Reader, id: &str) -> Result<Option<Thread>> {
    state.read(|database| {
        database
            .prepare_cached("SELECT * FROM threads WHERE id = ?1")?
            .query_row([id], Thread::of_row)
            .optional()
    })
}

/// Every thread, by its id.
pub fn threads(state: &sqlite::Reader) -> Result<HashMap<String, Thread>> {
    state.read(|database| {
        database
            .prepare("SELECT * FROM threads")?
            .query_map([], |row| Ok((row.get("id")?, Thread::of_row(row)?)))?
            .collect()
    })
}

#[derive(Deserialize)]
struct Named {
    id: String,
    thread_name: String,
}

/// Each thread's last name in `session_index.jsonl`.
pub fn names(path: &Path) -> Result<HashMap<String, String>> {
    let mut names = HashMap::new();
    let mut notes = Notes::default();
    let Some(mut lines) = files::optional(Lines::open(path))? else {
        return Ok(names);
    };
    while let Some(line) = lines.next(&mut notes)? {
        names.extend(
            line.records(&mut notes)
                .map(|named: Named| (named.id, named.thread_name)),
        );
    }
    Ok(names)
}

/// The change to `session_index.jsonl`. It only appends unless it must remove, since Codex may be appending too.
pub fn edit(
    path: PathBuf,
    added: &[&IndexEntry],
    removed: &[&IndexEntry],
) -> Result<Option<IndexEdit>> {
    #[derive(Serialize)]
    struct NewName<'a> {
        id: &'a str,
        thread_name: &'a str,
        updated_at: Timestamp,
    }
    let mut names = names(&path)?;
    let removed: HashSet<&str> = removed
        .iter()
        .filter_map(|card| names.remove(&card.id).map(|_| &*card.id))
        .collect();
    let mut bytes = Vec::new();
    if !removed.is_empty() {
        let old = std::fs::read(&path).at(&path)?;
        let stays = |line: &&[u8]| {
            !serde_json::from_slice(line).is_ok_and(|named: Named| removed.contains(&*named.id))
        };
        bytes.extend(
            old.split_inclusive(|byte| *byte == b'\n')
                .filter(stays)
                .flatten(),
        );
        bytes.extend(
            bytes
                .last()
                .is_some_and(|byte| *byte != b'\n')
                .then_some(b'\n'),
        );
    }
    for card in added
        .iter()
        .filter(|card| names.get(&card.id) != Some(&card.title))
    {
        let name = NewName {
            id: &card.id,
            thread_name: &card.title,
            updated_at: card.updated_at,
        };
        jsonl::write(&mut bytes, &name).at(&path)?;
    }
    let mode = if removed.is_empty() {
        EditMode::Append
    } else {
        EditMode::Replace
    };
    Ok((mode == EditMode::Replace || !bytes.is_empty()).then_some(IndexEdit { path, bytes, mode }))
}

const THREADS: sqlite::Shape = sqlite::Shape {
    table: "threads",
    needed: &["id", "rollout_path", "cwd", "model_provider"],
    optional: &[
        "created_at",
        "updated_at",
        "created_at_ms",
        "updated_at_ms",
        "source",
        "title",
        "name",
        "first_user_message",
        "preview",
        "sandbox_policy",
        "approval_mode",
        "has_user_event",
        "history_mode",
        "originator",
    ],
};

/// The columns of `threads`, if it takes our rows.
pub fn columns(state: &sqlite::Reader) -> Result<Vec<String>> {
    if let Some(why) = state.read(|database| sqlite::mismatch(database, &[THREADS]))? {
        let reason = format!(
            "{}: the database has a schema that chatport does not know: {why}",
            state.path().display()
        );
        return Err(Error::refused(
            reason,
            "start Codex once, or update chatport",
        ));
    }
    state.read(|database| sqlite::columns(database, THREADS.table))
}

/// The provider of the last thread that the user began in Codex itself.
pub fn last_provider(state: &sqlite::Reader) -> Result<Option<String>> {
    let columns = columns(state)?;
    let has = |name: &str| columns.iter().any(|column| column == name);
    if !has("tokens_used") {
        return Ok(None);
    }
    let originator = if has("originator") {
        "originator"
    } else {
        "NULL"
    };
    let last = format!(
        "SELECT model_provider FROM threads WHERE tokens_used > 0 AND {originator} IS NOT ?1 ORDER BY updated_at DESC"
    );
    state.read(|database| {
        database
            .query_row(&last, [super::ORIGINATOR], |row| row.get(0))
            .optional()
    })
}
