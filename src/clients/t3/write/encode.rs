//! A session as the events from which an app builds a thread.
//!
//! Only facts are written. An event that requests something would make the app act on it.

use std::io::Write;

use serde::Serialize;
use uuid::Uuid;

use super::display::ToolPayload;
use super::{ThreadWriter, check};
use crate::client::Existing;
use crate::clients::t3::App;
use crate::clients::t3::read::activity::INTERRUPTION;
use crate::clients::t3::records::{
    ACTIVITY_APPENDED, Activity, ActivityAppended, Attachment, COMPACTION, CONTEXT, MESSAGE_SENT,
    MessageSent, PROJECT_CREATED, ProjectCreated, REASONING, RUNTIME_MODE, SESSION_SET, SessionSet,
    SessionState, THREAD_CREATED, TOOL_COMPLETED, ThreadCreated,
};
use crate::clients::t3::schema::EVENTS;
use crate::storage::plan::{Plan, Role, Row};
use crate::ucf::moved;
use crate::ucf::{
    Author, Block, File, Input, Message, Note, Notes, Ready, Text, Timestamp, derived_id,
};
use crate::{Error, Result};

struct Event<'a> {
    aggregate: &'static str,
    stream: &'a str,
    version: usize,
    id: Uuid,
    time: Timestamp,
}

impl Event<'_> {
    fn row(
        self,
        writer: &ThreadWriter,
        kind: &'static str,
        payload: &impl Serialize,
    ) -> Result<Row> {
        let app = writer.store.app;
        let payload = serde_json::to_string(payload).unwrap_or_default();
        check::payload(app, kind, &payload).map_err(|fault| {
            Error::refused(
                format!("{} would not start with this thread: {fault}", app.label()),
                "check the title and the model",
            )
        })?;
        let metadata = match app {
            App::T3 => r#"{"historyImport":true}"#,
            App::Synara => r#"{"persistedEventSchemaVersion":1}"#,
        };
        Ok(Row::new(EVENTS)
            .text("event_id", self.id)
            .text("aggregate_kind", self.aggregate)
            .text("stream_id", self.stream)
            .set("stream_version", self.version as i64)
            .text("event_type", kind)
            .text("occurred_at", writer.dated(self.time).to_string())
            .text("actor_kind", "server")
            .text("payload_json", payload)
            .text("metadata_json", metadata))
    }
}

impl ThreadWriter<'_> {
    /// The date to give a thread and its events. Synara archives a thread that seems idle for a week.
    fn dated(&self, time: Timestamp) -> Timestamp {
        if self.store.app == App::Synara {
            self.store.now
        } else {
            time
        }
    }

    fn began(&self, session: &Ready) -> Timestamp {
        let times = [session.created_at]
            .into_iter()
            .chain(session.messages.first().and_then(Message::time));
        times.fold(self.store.now, Ord::min)
    }
}

pub fn project_created(writer: &ThreadWriter, id: &str, cwd: &str, session: &Ready) -> Result<Row> {
    let time = writer.dated(writer.began(session));
    let payload = ProjectCreated {
        project_id: id.into(),
        title: cwd
            .rsplit(['/', '\\'])
            .find(|name| !check::is_blank(name))
            .unwrap_or(cwd)
            .into(),
        workspace_root: cwd.into(),
        default_model_selection: None,
        scripts: Vec::new(),
        created_at: time.to_string(),
        updated_at: time.to_string(),
    };
    let event = Event {
        aggregate: "project",
        stream: id,
        version: 0,
        id: derived_id(id, "created"),
        time,
    };
    event.row(writer, PROJECT_CREATED, &payload)
}

/// One thread's events.
pub struct Stream<'a> {
    writer: &'a ThreadWriter<'a>,
    thread: &'a str,
    seed: u128,
    first_version: usize,
    rows: Vec<Row>,
    ids: u128,
    /// The time of the last event. The apps order a thread by time, so each is later than the one before.
    clock: Timestamp,
    /// The latest time that the session itself has given.
    latest: Timestamp,
    turn: String,
}

impl<'a> Stream<'a> {
    /// The rows of a thread. Its images are added to `plan`.
    pub fn write(
        writer: &'a ThreadWriter<'a>,
        (thread, project): (&'a str, &str),
        session: &Ready,
        plan: &mut Plan,
        notes: &mut Notes,
    ) -> Result<Vec<Row>> {
        let began = writer.began(session);
        let mut stream = Self::new(writer, thread, thread, 0, began);
        let created = ThreadCreated {
            thread_id: thread,
            project_id: project.into(),
            title: session.title.into(),
            model_selection: writer.selection.clone(),
            runtime_mode: RUNTIME_MODE,
            interaction_mode: "default",
            branch: None,
            worktree_path: None,
            created_at: writer.dated(began).to_string(),
            updated_at: writer.dated(began).to_string(),
        };
        stream.push(THREAD_CREATED, &created)?;
        stream.turns(session, plan, notes)
    }

    /// The same for the end of a thread that has `version` events.
    pub fn write_tail(
        writer: &'a ThreadWriter<'a>,
        (existing, version): (&'a Existing, usize),
        tail: &Ready,
        plan: &mut Plan,
        notes: &mut Notes,
    ) -> Result<Vec<Row>> {
        let ended = existing
            .last_time()
            .unwrap_or_default()
            .min(writer.store.now);
        Self::new(
            writer,
            &existing.entry.id,
            &existing.seed(),
            version,
            Timestamp(ended.0 + 1),
        )
        .turns(tail, plan, notes)
    }

    fn new(
        writer: &'a ThreadWriter<'a>,
        thread: &'a str,
        seed: &str,
        first_version: usize,
        start: Timestamp,
    ) -> Self {
        Self {
            writer,
            thread,
            seed: derived_id(seed, "events").as_u128(),
            first_version,
            rows: Vec::new(),
            ids: 0,
            clock: Timestamp(start.0 - 1),
            latest: start,
            turn: String::new(),
        }
    }

    fn version(&self) -> usize {
        self.first_version + self.rows.len()
    }

    fn turns(mut self, session: &Ready, plan: &mut Plan, notes: &mut Notes) -> Result<Vec<Row>> {
        for turn in session.messages.chunk_by(|_, next| next.prompt().is_none()) {
            self.turn = self.id().to_string();
            let is_answered = turn
                .iter()
                .filter_map(Message::step)
                .any(|step| step.texts().next().is_some());
            for message in turn {
                // A compaction stands before the messages that it kept, and is later than they are.
                self.reach(
                    message.time().filter(|_| message.compaction().is_none()),
                    notes,
                );
                self.add(message, is_answered, plan)?;
            }
            self.set_session("ready")?;
        }
        self.set_session("stopped")?;
        Ok(self.rows)
    }

    fn is_synara(&self) -> bool {
        self.writer.store.app == App::Synara
    }

    fn id(&mut self) -> Uuid {
        self.ids += 1;
        Uuid::from_u128(self.seed ^ self.ids)
    }

    /// Moves the clock up to a message's time, but not past now, or the user's next prompt would sort before it.
    fn reach(&mut self, time: Option<Timestamp>, notes: &mut Notes) {
        let Some(time) = time else { return };
        self.latest = self.latest.max(time.min(self.writer.store.now));
        notes.add_if(Note::TimeAdjusted, time != self.latest);
        self.clock = self.clock.max(Timestamp(self.latest.0 - 1));
    }

    fn tick(&mut self) -> String {
        self.clock.0 += 1;
        self.clock.to_string()
    }

    fn push(&mut self, kind: &'static str, payload: &impl Serialize) -> Result<()> {
        let id = self.id();
        let time = self.clock.max(self.latest);
        let event = Event {
            aggregate: "thread",
            stream: self.thread,
            version: self.version(),
            id,
            time,
        };
        self.rows.push(event.row(self.writer, kind, payload)?);
        Ok(())
    }

    fn add(&mut self, message: &Message, is_answered: bool, plan: &mut Plan) -> Result<()> {
        match message {
            Message::Input(input) if input.author == Author::Human => {
                let attachments = input
                    .files()
                    .filter_map(|file| self.attach(file, plan))
                    .collect();
                // Synara shows a turn's activities only if one of the messages has the turn's id.
                self.say(
                    "user",
                    &input.text(),
                    attachments,
                    self.is_synara() && !is_answered,
                )
            }
            Message::Input(input) if moved::is_notice(input) => Ok(()),
            Message::Input(input @ Input { author, .. }) => {
                let summary = if *author == Author::Subagent {
                    "Subagent report"
                } else {
                    "Context"
                };
                let payload = Aside {
                    author: Some(*author),
                    detail: Some(&input.text()),
                    ..Aside::default()
                };
                self.act("info", (CONTEXT, summary), &payload)
            }
            Message::Compaction(compaction) => {
                let payload = Aside {
                    state: Some("compacted"),
                    summary: Some(&compaction.text()),
                    ..Aside::default()
                };
                self.act("info", (COMPACTION, "Context compacted"), &payload)
            }
            Message::Step(step) => {
                for block in &step.blocks {
                    self.block(block)?;
                }
                if step.interrupted {
                    self.act("info", INTERRUPTION, &Aside::default())
                } else {
                    Ok(())
                }
            }
        }
    }

    fn block(&mut self, block: &Block) -> Result<()> {
        match block {
            Block::Text(text) => self.say("assistant", text, Vec::new(), true),
            Block::Call(call) => {
                let payload = ToolPayload::new(call, self.writer.instance.agent());
                self.act("tool", (TOOL_COMPLETED, payload.title), &payload)
            }
            Block::Reasoning(text) if self.is_synara() => self.act(
                "tool",
                REASONING,
                &Aside {
                    status: Some("completed"),
                    detail: Some(text),
                    ..Aside::default()
                },
            ),
            // T3 Code 0.0.42 shows no reasoning; the native session keeps it.
            Block::Reasoning(_) => Ok(()),
        }
    }

    fn say(
        &mut self,
        role: &str,
        text: &Text,
        attachments: Vec<Attachment>,
        in_turn: bool,
    ) -> Result<()> {
        // When the user reverts a turn, T3 Code keeps the messages that have this prefix.
        let prefix = if self.is_synara() { "" } else { "import:" };
        let time = self.tick();
        let payload = MessageSent {
            thread_id: self.thread,
            message_id: format!("{prefix}{}:{:06}", self.thread, self.version()),
            role,
            text: text.raw(),
            attachments,
            turn_id: in_turn.then(|| self.turn.clone()),
            streaming: false,
            source: self.is_synara().then_some("native"),
            created_at: time.clone(),
            updated_at: time,
        };
        self.push(MESSAGE_SENT, &payload)
    }

    fn act(
        &mut self,
        tone: &str,
        (kind, summary): (&str, &str),
        payload: &impl Serialize,
    ) -> Result<()> {
        // T3 Code would fold these away with the rest of their turn's work.
        let turn_id = (![COMPACTION, INTERRUPTION.0].contains(&kind) || self.is_synara())
            .then(|| self.turn.clone());
        let id = self.id().to_string();
        let created_at = self.tick();
        let activity = Activity {
            id,
            tone,
            kind,
            summary: summary.into(),
            turn_id,
            created_at,
            payload,
        };
        self.push(
            ACTIVITY_APPENDED,
            &ActivityAppended {
                thread_id: self.thread,
                activity,
            },
        )
    }

    /// In Synara an answer opens a running turn, which counts as interrupted unless the session is then set.
    fn set_session(&mut self, status: &str) -> Result<()> {
        if !self.is_synara() {
            return Ok(());
        }
        let session = SessionState {
            thread_id: self.thread,
            status,
            provider_name: self.writer.instance.driver,
            runtime_mode: RUNTIME_MODE,
            active_turn_id: None,
            last_error: None,
            updated_at: self.clock.to_string(),
        };
        self.push(
            SESSION_SET,
            &SessionSet {
                thread_id: self.thread,
                session,
            },
        )
    }

    fn attach(&mut self, image: &File, plan: &mut Plan) -> Option<Attachment> {
        let bytes = image.bytes()?;
        let extension = image
            .media_type()
            .strip_prefix("image/")?
            .replace("jpeg", "jpg");
        let id = format!("{thread}-{}", self.id(), thread = self.thread);
        let name = image
            .name
            .as_deref()
            .and_then(|name| name.rsplit(['/', '\\']).next());
        let name = name.filter(|name| !check::is_blank(name) && name.len() <= check::LONGEST_NAME);
        let attachment = Attachment {
            kind: "image".into(),
            name: name.map_or_else(|| format!("image.{extension}"), Into::into),
            mime_type: image.media_type().into(),
            size_bytes: bytes.len() as u64,
            text: None,
            id,
        };
        let path = self
            .writer
            .store
            .attachments
            .folder
            .join(format!("{}.{extension}", attachment.id));
        plan.file(Role::Cache, path, move |sink| sink.write_all(&bytes));
        Some(attachment)
    }
}

/// The payload of an activity that is not a tool call.
#[derive(Default, Serialize)]
struct Aside<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    author: Option<Author>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'a Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'a Text>,
}
