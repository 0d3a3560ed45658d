//! A session for version 1: rows of `session`, `message` and `part`, or a file for `opencode import`.

mod encode;

use std::io::{self, Write};

use serde::Serialize;

use super::{Lifetime, Member, SessionModel};
use crate::clients::opencode::common::encode::{Item, Links, Log, MESSAGE, PART, TODO, Written};
use crate::clients::opencode::common::shapes::Paths;
use crate::clients::opencode::{Generation, IMPORTED, tools};
use crate::storage::files::Sink;
use crate::storage::plan::{Producer, Rows, Selection};
use crate::storage::sqlite::Shape;
use crate::ucf::{Json, Notes};
use encode::Setting;

pub const SHAPES: &[Shape] = &[
    super::PROJECT,
    Shape {
        table: "session",
        needed: &[
            "id",
            "project_id",
            "directory",
            "title",
            "time_created",
            "time_updated",
        ],
        optional: &["parent_id", "slug", "path", "version", "agent", "model"],
    },
    MESSAGE,
    PART,
    TODO,
];

#[derive(Serialize)]
struct Info<'a> {
    id: &'a str,
    slug: &'a str,
    #[serde(rename = "projectID")]
    project: &'a str,
    directory: &'a str,
    title: &'a str,
    version: &'a str,
    agent: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<SessionModel<'a>>,
    time: Lifetime,
}

pub fn compose<'a>(member: &Member<'a>, notes: &mut Notes) -> Log<'a> {
    let Member {
        session, folder, ..
    } = *member;
    let mut log = member.log();
    let setting = Setting {
        model: folder.model.as_ref(),
        agent: member.agent(),
        tools: folder.tools,
        paths: Paths {
            cwd: session.cwd,
            root: &folder.project.worktree,
        },
        links: Links::new(session, member.children),
    };
    encode::compose(session, &setting, &mut log, notes);
    log
}

pub fn insert(member: &Member, rows: &mut Rows, notes: &mut Notes) {
    let mut title = member.session.title.to_owned();
    // The TUI takes a child's agent from its title.
    if member.parent.is_some() {
        title += &format!(" (@{} subagent)", tools::SUBAGENT);
    }
    let row = member.row(Generation::V1, title, member.folder.model.as_ref());
    compose(member, notes).insert(member.session, row, rows);
    // An upgrade copies the session there.
    rows.owned.push(Selection::new(
        "session_message",
        "session_id = ?1",
        member.id,
        &["id"],
    ));
}

pub fn export(member: &Member, notes: &mut Notes) -> Producer<'static> {
    let Member {
        session, folder, ..
    } = *member;
    let log = compose(member, notes);
    let (created, updated) = log.lifetime(session);
    let info = Json::of(&Info {
        id: member.id,
        slug: IMPORTED,
        project: &folder.project.id,
        directory: &folder.project.directory,
        title: session.title,
        version: Generation::V1.release(),
        agent: member.agent(),
        model: folder.model.as_ref().map(SessionModel::from),
        time: Lifetime { created, updated },
    });
    let id = member.id.to_owned();
    let messages = log.messages;
    Box::new(move |out| write(out, &id, &info, &messages))
}

/// Writes a session's record and its messages, with their ids put back.
fn write(out: &mut Sink, id: &str, info: &Json, messages: &[Written]) -> io::Result<()> {
    // Ids hold nothing that JSON escapes, and no record is empty.
    let record = |out: &mut Sink, item: &Item, owners: &str| {
        write!(
            out,
            r#"{{"id":"{}",{owners}{}"#,
            item.id,
            item.data.strip_prefix('{').unwrap_or_default()
        )
    };
    let separator = |position| if position == 0 { "" } else { "," };
    let in_session = format!(r#""sessionID":"{id}","#);
    write!(out, r#"{{"info":{},"messages":["#, info.as_str())?;
    for (position, message) in messages.iter().enumerate() {
        write!(out, "{}\n{{\"info\":", separator(position))?;
        record(out, &message.info, &in_session)?;
        out.write_all(br#","parts":["#)?;
        let in_message = format!(r#"{in_session}"messageID":"{}","#, message.info.id);
        for (position, part) in message.parts.iter().enumerate() {
            out.write_all(separator(position).as_bytes())?;
            record(out, part, &in_message)?;
        }
        out.write_all(b"]}")?;
    }
    out.write_all(b"\n]}\n")
}
