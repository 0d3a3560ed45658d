//! The messages and parts of one session, while they are written.

use serde::Serialize;

use super::shapes::{self, Attachment, FilePart, PRIORITY};
use crate::storage::plan::{Row, Rows, Selection};
use crate::storage::sqlite::Shape;
use crate::ucf::dialect::Markers;
use crate::ucf::{
    Author, Call, File, Input, Note, Notes, Part, Ready, Text, Timestamp, ToolKind, derived_id,
};

/// The rows that [`Log::insert`] adds to that of the session.
pub const MESSAGE: Shape = Shape {
    table: "message",
    needed: &["id", "session_id", "data", "time_created"],
    optional: &["time_updated", "sequence"],
};
pub const PART: Shape = Shape {
    table: "part",
    needed: &["id", "message_id", "session_id", "data"],
    optional: &["time_created", "time_updated", "sequence"],
};
pub const TODO: Shape = Shape {
    table: "todo",
    needed: &["session_id", "content", "status"],
    optional: &["priority", "position", "time_created", "time_updated"],
};

/// A message or a part: its id, and its JSON without any ids.
pub struct Item {
    pub id: String,
    pub data: String,
}

pub struct Written {
    pub info: Item,
    pub time: i64,
    pub parts: Vec<Item>,
}

/// What the rows that are appended to a session have to know of it.
pub struct End {
    /// Ends the ids of the new rows.
    pub suffix: String,
    /// The highest number in the id of a message, and the time of the last.
    pub counter: u64,
    pub time: i64,
    /// Version 2's number for the session's last event.
    pub last_seq: i64,
}

/// What makes the ids that are derived from `seed` unique in the database.
pub fn suffix(seed: &str) -> String {
    derived_id(seed, "rows").simple().to_string().split_off(18)
}

pub struct Log<'a> {
    pub session: &'a str,
    pub messages: Vec<Written>,
    suffix: String,
    counter: u64,
    part_prefix: &'static str,
    clock: i64,
    /// The least time between two messages.
    tick: i64,
    now: Timestamp,
}

impl<'a> Log<'a> {
    pub fn new(session: &'a str, part_prefix: &'static str, tick: i64, now: Timestamp) -> Self {
        Self {
            session,
            messages: Vec::new(),
            suffix: suffix(session),
            counter: 0,
            part_prefix,
            clock: 0,
            tick,
            now,
        }
    }

    /// The same, for messages that go behind those of a stored session.
    pub fn after(self, end: &End) -> Self {
        Self {
            suffix: end.suffix.clone(),
            counter: end.counter,
            clock: end.time.saturating_add(1),
            ..self
        }
    }

    /// A counter stands where the clients put the time. OpenCode up to 1.18.3 compares ids, its time field wraps every
    /// 795 days, and it does not call the model if an old id sorts above the new prompt's.
    fn id(&mut self, prefix: &str) -> String {
        self.counter += 1;
        format!("{prefix}_{:012x}{}", self.counter, self.suffix)
    }

    /// The time for the next message. The clients order by it, and one in the future would hide every new prompt.
    pub fn time(&mut self, wanted: Option<Timestamp>, notes: &mut Notes) -> i64 {
        self.clock = wanted
            .unwrap_or_default()
            .min(self.now)
            .0
            .max(self.clock + self.tick);
        notes.add_if(
            Note::TimeAdjusted,
            wanted.is_some_and(|wanted| wanted.0 != self.clock),
        );
        self.clock
    }

    /// Starts a message at the last [`time`](Self::time), and gives its id.
    pub fn message(&mut self, info: &impl Serialize) -> String {
        let id = self.id("msg");
        self.messages.push(Written {
            info: item(id.clone(), info),
            time: self.clock,
            parts: Vec::new(),
        });
        id
    }

    /// The files of a result in the last message.
    pub fn attachments(&mut self, files: &'a [File]) -> Vec<Attachment<'a>> {
        let attachment = |file: &'a File| {
            let message = self
                .messages
                .last()
                .map(|message| message.info.id.clone())
                .unwrap_or_default();
            Attachment {
                id: self.id(self.part_prefix),
                session: self.session,
                message,
                file: file.into(),
            }
        };
        files.iter().map(attachment).collect()
    }

    /// Adds an input's parts to the last message. Text that is not the user's is flagged, and marked with its author.
    pub fn input(&mut self, input: &Input) {
        let author = input.author;
        let time = self.clock;
        // A file is read as belonging to the author of the text before it.
        let lead = (author != Author::Human && !matches!(input.parts.first(), Some(Part::Text(_))))
            .then(|| Part::Text(Text::default()));
        for part in lead.iter().chain(&input.parts) {
            match part {
                Part::Text(text) if author == Author::Human => {
                    self.part(&shapes::Part::text(text, author, time))
                }
                Part::Text(text) => self.part(&shapes::Part::text(
                    &Markers::mark(author, text),
                    author,
                    time,
                )),
                Part::File(file) => self.part(&FilePart::from(&**file)),
            }
        }
    }

    /// Adds a part to the last message.
    pub fn part(&mut self, part: &impl Serialize) {
        let part = item(self.id(self.part_prefix), part);
        if let Some(message) = self.messages.last_mut() {
            message.parts.push(part);
        }
    }

    /// When the session began and when it was last active.
    pub fn lifetime(&self, session: &Ready) -> (i64, i64) {
        let past = |time: Timestamp| time.min(self.now).0;
        (past(session.created_at), past(session.updated_at))
    }

    /// Adds the messages and their parts.
    pub fn insert_messages(self, rows: &mut Rows) {
        let of = |table, time, item: Item, sequence: i64| {
            row_of(self.session, table, time)
                .text("id", item.id)
                .text("data", item.data)
                .set("sequence", sequence)
        };
        for (sequence, Written { info, time, parts }) in (0..).zip(self.messages) {
            let message = info.id.clone();
            rows.inserts.push(of("message", time, info, sequence));
            let parts = (0..)
                .zip(parts)
                .map(|(sequence, part)| of("part", time, part, sequence));
            rows.inserts
                .extend(parts.map(|part| part.text("message_id", &message)));
        }
    }

    /// Adds the session's `row` with its id, title and times, then its messages, its parts and its last todo list.
    pub fn insert(self, session: &Ready, row: Row, rows: &mut Rows) {
        let id = self.session;
        let (created, updated) = self.lifetime(session);
        rows.inserts.push(
            row.text("id", id)
                .set("time_created", created)
                .set("time_updated", updated),
        );
        self.insert_messages(rows);
        let lists = session
            .calls()
            .filter_map(|call| call.native_action())
            .filter(|action| action.kind == ToolKind::Todo);
        for (position, todo) in (0i64..).zip(
            lists
                .last()
                .map(|action| action.todos())
                .unwrap_or_default(),
        ) {
            let status = item(String::new(), &todo.status).data;
            let row = row_of(id, "todo", updated)
                .text("content", todo.content.decode())
                .set("position", position);
            rows.inserts.push(
                row.text("status", status.trim_matches('"'))
                    .text("priority", PRIORITY),
            );
        }
        rows.owned.extend([
            Selection::new(
                "session",
                "id = ?1",
                id,
                &["title", "revert", "time_archived"],
            ),
            Selection::new("message", "session_id = ?1", id, &["id", "data"]),
            Selection::new("part", "session_id = ?1", id, &["id", "data"]),
            Selection::new("todo", "session_id = ?1", id, &[]),
        ]);
    }
}

fn row_of(session: &str, table: &'static str, time: i64) -> Row {
    Row::new(table)
        .text("session_id", session)
        .set("time_created", time)
        .set("time_updated", time)
}

fn item(id: String, record: &impl Serialize) -> Item {
    Item {
        id,
        data: serde_json::to_string(record).expect("records have only text for keys"),
    }
}

/// The ids of a session's children, by the call that started them.
pub struct Links<'a> {
    session: &'a Ready<'a>,
    ids: &'a [String],
}

impl<'a> Links<'a> {
    /// `ids` has one for each child.
    pub fn new(session: &'a Ready<'a>, ids: &'a [String]) -> Self {
        Self { session, ids }
    }

    /// A call's first child, and any others.
    pub fn of(&self, call: &Call) -> (Option<&'a str>, Vec<&'a str>) {
        let mut ids = self
            .session
            .children_of(call)
            .iter()
            .map(|&position| self.ids[position].as_str());
        (ids.next(), ids.collect())
    }
}
