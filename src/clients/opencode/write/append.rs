//! Plans further messages for a session that is in the database.

use std::path::Path;

use super::{Member, OpenCodeWriter};
use crate::Result;
use crate::client::{Append, Existing};
use crate::clients::opencode::common::database::Tables;
use crate::clients::opencode::common::encode::{self, End};
use crate::clients::opencode::{Generation, store};
use crate::storage::plan::{Plan, Raise, Rows, Selection, SignOfUse};
use crate::storage::process::Running;
use crate::storage::sqlite;
use crate::ucf::{Notes, Ready};

/// The tables whose rows show that a session has gone on, in either version.
const SIGNS: [&str; 3] = ["message", "session_message", "session_inbox"];

/// A session as it stands.
struct Stored {
    end: End,
    /// An SQL condition on its row that holds once anything but our messages has changed.
    has_changed: String,
    is_rewound: bool,
    /// Whether its last reply has not ended.
    is_answering: bool,
}

pub fn plan<'a>(
    writer: &OpenCodeWriter,
    existing: &Existing,
    tail: &Ready,
    notes: &mut Notes,
) -> Result<Append<'a>> {
    let OpenCodeWriter {
        store, generation, ..
    } = *writer;
    let id = &existing.entry.id;
    let suffix = encode::suffix(&existing.seed());
    let is_in_database = existing.entry.path == store.database.path();
    let read = || {
        store
            .database
            .read(|tables| Stored::of(tables, generation, id, suffix.clone()))
    };
    let Some(stored) = is_in_database.then(read).transpose()?.flatten() else {
        return Ok(Append::Refused("is kept by another version of OpenCode"));
    };
    // The next prompt would delete our messages with those that were taken back.
    if stored.is_rewound {
        return Ok(Append::Refused(Append::REWOUND));
    }
    // A server reads the session anew for each prompt, but a screen would not show what is added.
    let may_have_it = |client: &Running| {
        let is_server = client
            .arguments
            .iter()
            .any(|word| ["serve", "service", "web"].iter().any(|it| word == *it));
        stored.is_answering
            || client.mentions(id)
            || !is_server && client.may_work_in(Path::new(tail.cwd))
    };
    if store.running().iter().any(may_have_it) {
        return Ok(Append::Refused(Append::OPEN));
    }

    let path = store.database.path().to_owned();
    let folder = writer.folder(tail.cwd);
    let mut rows = Rows {
        database: path.clone(),
        ..Rows::default()
    };
    if !tail.children.is_empty() {
        rows.shared.push(writer.project_row(&folder.project));
    }
    let tables: &[&str] = match generation {
        Generation::V1 => &["message", "part"],
        Generation::V2 => &["session_message"],
    };
    let own = format!("session_id = ?1 AND id GLOB '*{suffix}'");
    rows.owned.extend(
        tables
            .iter()
            .map(|table| Selection::new(table, &own, id, &["id", "data"])),
    );
    let member = Member {
        end: Some(&stored.end),
        ..writer.root(tail, id, &folder)
    };
    writer.insert(member, &mut rows, notes);
    let sessions = generation.sessions();
    rows.raises.push(Raise {
        row: Selection::new(sessions, "id = ?1", id, &[]),
        values: vec![("time_updated", tail.updated_at.min(member.now).0)],
    });
    let changed = Selection::new(sessions, &stored.has_changed, id, &[]);
    Ok(Append::Planned(Plan {
        signs_of_use: vec![SignOfUse::Rows(path.clone(), changed)],
        databases: vec![rows],
        path,
        ..Plan::default()
    }))
}

impl Stored {
    /// `None` unless its messages are in the tables of `generation`.
    fn of(
        tables: Tables,
        generation: Generation,
        id: &str,
        suffix: String,
    ) -> rusqlite::Result<Option<Self>> {
        let header = tables.header(generation.sessions(), id)?;
        let Some(header) =
            header.filter(|_| store::generation_of(tables, id).ok().flatten() == Some(generation))
        else {
            return Ok(None);
        };
        let number = |query: &str| {
            let value = tables
                .sql
                .query_row(query, [id], |row| row.get::<_, Option<i64>>(0));
            value.map(Option::unwrap_or_default)
        };
        let mut changes = Vec::from_iter(
            tables
                .schema
                .has(generation.sessions(), "revert")
                .then(|| "revert IS NOT NULL".into()),
        );
        for table in SIGNS {
            if !sqlite::columns(tables.sql, table)?.is_empty() {
                let count = format!(
                    "SELECT count(*) FROM {table} WHERE session_id = ?1 AND id NOT GLOB '*{suffix}'"
                );
                changes.push(format!("({count}) != {}", number(&count)?));
            }
        }

        let (table, replies) = match generation {
            Generation::V1 => ("message", "data ->> 'role'"),
            Generation::V2 => ("session_message", "type"),
        };
        let own = format!("FROM {table} WHERE session_id = ?1");
        let highest = tables
            .first(&format!("SELECT max(id) {own}"), [id])?
            .unwrap_or_default();
        let is_answering = format!(
            "SELECT (SELECT data ->> '$.time.completed' IS NULL {own} AND json_valid(data) AND {replies} = 'assistant' \
             ORDER BY time_created DESC, id DESC LIMIT 1)"
        );
        let last_seq = match generation {
            Generation::V1 => 0,
            Generation::V2 => number(&format!("SELECT max(seq) {own}"))?.max(number(
                "SELECT max(seq) FROM event_sequence WHERE aggregate_id = ?1",
            )?),
        };
        Ok(Some(Self {
            end: End {
                suffix,
                // The screen sorts by id. OpenCode's own next id comes from the clock, and so is higher still.
                counter: highest
                    .get(4..16)
                    .and_then(|digits| u64::from_str_radix(digits, 16).ok())
                    .unwrap_or_default(),
                time: number(&format!("SELECT max(time_created) {own}"))?,
                last_seq,
            },
            has_changed: format!("id = ?1 AND ({})", changes.join(" OR ")),
            is_rewound: header.revert.is_some(),
            is_answering: number(&is_answering)? != 0,
        }))
    }
}
