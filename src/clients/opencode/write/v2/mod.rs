//! A session for version 2: rows of `session_v2` and `session_message`, or a file for `opencode session import`.

pub mod check;
mod encode;

use std::io::Write;

use serde::Serialize;

use super::{Lifetime, Member, SessionModel};
use crate::clients::opencode::Generation;
use crate::clients::opencode::common::encode::Log;
use crate::clients::opencode::common::shapes::Tokens;
use crate::storage::plan::Raise;
use crate::storage::plan::{Producer, Row, Rows, Selection};
use crate::storage::sqlite::Shape;
use crate::ucf::{Json, Notes};

const MESSAGES: &str = "session_message";
const SEQUENCES: &str = "event_sequence";

pub const SHAPES: &[Shape] = &[
    super::PROJECT,
    Shape {
        table: Generation::V2.sessions(),
        needed: &[
            "id",
            "project_id",
            "parent_id",
            "directory",
            "title",
            "time_created",
            "time_updated",
        ],
        optional: &["slug", "path", "version", "agent", "model"],
    },
    Shape {
        table: MESSAGES,
        needed: &["id", "session_id", "type", "seq", "data"],
        optional: &["time_created", "time_updated"],
    },
    Shape {
        table: SEQUENCES,
        needed: &["aggregate_id", "seq"],
        optional: &[],
    },
];

#[derive(Serialize)]
struct Info<'a> {
    id: &'a str,
    #[serde(rename = "projectID")]
    project: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<SessionModel<'a>>,
    cost: u8,
    tokens: Tokens,
    time: Lifetime,
    title: &'a str,
    location: Location<'a>,
}

#[derive(Serialize)]
struct Location<'a> {
    directory: &'a str,
}

/// A session that names no model resumes on the user's default, so only a chosen one is written.
pub fn insert(member: &Member, rows: &mut Rows, notes: &mut Notes) {
    let id = member.id;
    let (log, kinds) = encode::compose(member, notes);
    let (created, updated) = log.lifetime(member.session);
    let session = member.row(Generation::V2, member.session.title.into(), member.chosen);
    rows.inserts.push(
        session
            .text("id", id)
            .set("time_created", created)
            .set("time_updated", updated),
    );
    // Without this row, resuming hangs.
    rows.inserts.push(
        Row::new(SEQUENCES)
            .text("aggregate_id", id)
            .set("seq", kinds.len() as i64),
    );
    insert_messages(log, kinds, 0, rows);
    rows.owned.extend([
        Selection::new(
            Generation::V2.sessions(),
            "id = ?1",
            id,
            &["title", "revert", "time_archived"],
        ),
        Selection::new(SEQUENCES, "aggregate_id = ?1", id, &[]),
        Selection::new(MESSAGES, "session_id = ?1", id, &["id", "data"]),
        // A prompt waits here until its turn starts.
        Selection::new("session_inbox", "session_id = ?1", id, &["id"]),
    ]);
}

/// Adds messages behind the session's event `last_seq`.
pub fn append(member: &Member, last_seq: i64, rows: &mut Rows, notes: &mut Notes) {
    let (log, kinds) = encode::compose(member, notes);
    let count = last_seq + kinds.len() as i64;
    let own = Selection::new(SEQUENCES, "aggregate_id = ?1", member.id, &[]);
    let first = Row::new(SEQUENCES)
        .text("aggregate_id", member.id)
        .set("seq", count);
    rows.shared.push((first, own.clone()));
    rows.raises.push(Raise {
        row: own,
        values: vec![("seq", count)],
    });
    insert_messages(log, kinds, last_seq, rows);
}

fn insert_messages(log: Log, kinds: Vec<&str>, last_seq: i64, rows: &mut Rows) {
    for ((seq, kind), message) in (last_seq + 1..).zip(kinds).zip(log.messages) {
        let row = Row::new(MESSAGES)
            .text("id", message.info.id)
            .text("session_id", log.session)
            .text("type", kind)
            .set("seq", seq)
            .set("time_created", message.time)
            .set("time_updated", message.time);
        rows.inserts.push(row.text("data", message.info.data));
    }
}

pub fn export(member: &Member, notes: &mut Notes) -> Producer<'static> {
    let (log, kinds) = encode::compose(member, notes);
    let (created, updated) = log.lifetime(member.session);
    let project = &member.folder.project;
    let info = Json::of(&Info {
        id: member.id,
        project: &project.id,
        model: member.chosen.map(SessionModel::from),
        cost: 0,
        tokens: Tokens::default(),
        time: Lifetime { created, updated },
        title: member.session.title,
        location: Location {
            directory: &project.directory,
        },
    });
    let messages = log.messages;
    Box::new(move |out| {
        write!(out, r#"{{"info":{},"messages":["#, info.as_str())?;
        for (position, (kind, message)) in kinds.iter().zip(&messages).enumerate() {
            let separator = if position == 0 { "" } else { "," };
            // Ids hold nothing that JSON escapes, and no record is empty.
            let members = &message.info.data[1..];
            write!(
                out,
                "{separator}\n{{\"id\":\"{}\",\"type\":\"{kind}\",{members}",
                message.info.id
            )?;
        }
        out.write_all(b"\n]}\n")
    })
}
