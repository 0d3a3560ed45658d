//! Version 2, which keeps a message whole in one row of `session_message`, as late releases of version 1 can too.
//! Its messages are turned into version 1's messages and parts, so that one reader serves both.

use std::collections::HashSet;

use serde::Deserialize;

use super::ABORTED;
use crate::client::kit::fields::{Flag, Lenient, Words};
use crate::clients::opencode::common::database::{self, Tables};
use crate::clients::opencode::common::records::{
    Failure, Info, Model, Outcome, Part, PartKind, Record, Role, State, Status, Summarized, Times,
    Tokens,
};
use crate::clients::opencode::{EXITED, IMPORTED, STOPPED, UNKNOWN_MODEL};
use crate::ucf::{File, Json, Note, Notes, Text};

/// The line that OpenCode puts in front of a subagent's task.
const SPAWNED: &str = r"You are a subagent spawned by another session.\n";

/// A message of any type.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Data {
    time: Lenient<Times>,
    metadata: Lenient<Metadata>,
    text: Words,
    files: Lenient<Vec<Content>>,
    skills: Lenient<Vec<Content>>,
    model: Lenient<Model>,
    content: Vec<Content>,
    tokens: Lenient<Tokens>,
    error: Lenient<Fault>,
    outcome: Lenient<String>,
    status: Lenient<String>,
    command: Words,
    output: Option<Json>,
    summary: Words,
    /// The tail of a compaction as prose, in sessions that are older than `keepID`.
    recent: Words,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    /// The first message of the tail that a compaction keeps.
    #[serde(rename = "keepID")]
    keep: Lenient<String>,
    recent: Words,
    /// Of a command that the model is not told of.
    background: Flag,
    /// Not the client's own: a message in the user's role that the user did not write.
    synthetic: Flag,
    /// Not the client's own: what a ported reply cost in its source.
    source_tokens: Lenient<Tokens>,
}

/// A piece of a reply or of a tool's output, or an attached file.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    #[serde(rename = "type")]
    kind: Lenient<String>,
    id: Lenient<String>,
    name: Lenient<String>,
    text: Words,
    uri: Words,
    data: Words,
    mime: Lenient<String>,
    time: Lenient<Times>,
    state: Option<ToolState>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolState {
    status: Status,
    input: Option<Json>,
    content: Vec<Content>,
    attachments: Vec<Content>,
    #[serde(alias = "metadata")]
    structured: Lenient<Outcome>,
    error: Lenient<Fault>,
}

#[derive(Deserialize)]
struct Fault {
    #[serde(rename = "type", default)]
    kind: String,
    message: Text,
}

#[derive(Deserialize)]
struct ShellOutput {
    output: Text,
}

/// A session's first `limit` messages; all of them for a negative limit.
pub fn records(
    tables: Tables,
    session: &str,
    limit: i8,
    notes: &mut Notes,
) -> rusqlite::Result<Vec<Record>> {
    const PARTS: &str = "SELECT data FROM session_part WHERE message_id = ?1 ORDER BY ordinal";
    let query = format!(
        "SELECT id, type, data FROM session_message WHERE session_id = ?1 ORDER BY seq LIMIT {limit}"
    );
    let has_parts = tables.has_rows("session_part", session)?;
    let mut converter = Converter::new(Some(tables));
    tables.each(&query, session, |row| {
        let id = database::text(row, 0)?;
        let Ok(mut data) = serde_json::from_str::<Data>(&database::data(row, 2, notes)?) else {
            notes.add(Note::DamagedRecord);
            return Ok(());
        };
        let apart = if has_parts {
            tables.texts(PARTS, [&id])?
        } else {
            Vec::new()
        };
        if !apart.is_empty() {
            data.content = apart
                .iter()
                .filter_map(|part| serde_json::from_str(part).ok())
                .collect();
            notes.add_many(Note::DamagedRecord, apart.len() - data.content.len());
        }
        converter.add(&id, &database::text(row, 1)?, data, notes);
        Ok(())
    })?;
    Ok(converter.records)
}

/// The model of a session's last reply.
pub fn last_model(tables: Tables, session: &str) -> rusqlite::Result<Option<Model>> {
    const LAST: &str = "SELECT CASE WHEN json_valid(data) THEN data -> 'model' END FROM session_message \
                        WHERE session_id = ?1 AND type = 'assistant' ORDER BY seq DESC LIMIT 1";
    Ok(tables
        .first(LAST, [session])?
        .and_then(|model| serde_json::from_str(&model).ok()))
}

pub struct Converter<'a> {
    pub records: Vec<Record>,
    ids: HashSet<String>,
    /// Where images may be kept apart. An export has no such place.
    tables: Option<Tables<'a>>,
}

impl<'a> Converter<'a> {
    pub fn new(tables: Option<Tables<'a>>) -> Self {
        Self {
            records: Vec::new(),
            ids: HashSet::new(),
            tables,
        }
    }

    pub fn add(&mut self, id: &str, kind: &str, mut data: Data, notes: &mut Notes) {
        self.ids.insert(id.into());
        let metadata = data.metadata.0.take().unwrap_or_default();
        let mut info = Info {
            id: id.into(),
            role: Role::User,
            time: Lenient(data.time.0),
            ..Info::default()
        };
        let parts = match kind {
            "user" => self.prompt(data, &metadata, notes),
            "synthetic" | "skill" => vec![context(data.text.0)],
            "shell" if !metadata.background.0 => vec![context(Some(command_and_output(data)))],
            "assistant" => {
                let is_stop = |error: &Fault| {
                    error.kind == STOPPED || error.message.escaped().contains("interrupted")
                };
                // Unlike version 1, it sends what a failed reply had said.
                info.error.0 = data.error.0.filter(is_stop).map(|_| stop());
                info.role = Role::Assistant;
                info.tokens.0 = data.tokens.0.or(metadata.source_tokens.0);
                let is_named =
                    |model: &Model| model.provider != IMPORTED || model.id != UNKNOWN_MODEL;
                info.model_name.0 = data.model.0.filter(is_named).map(|model| model.id);
                data.content
                    .into_iter()
                    .filter_map(|content| self.part(content, notes))
                    .collect()
            }
            "idle" if data.outcome.is("interrupted") => {
                info.role = Role::Assistant;
                info.error.0 = Some(stop());
                Vec::new()
            }
            "compaction" => return self.compaction(info, data, metadata),
            "system" => return notes.add(Note::InjectedText),
            "shell" | "agent-switched" | "model-switched" | "location-switched" | "idle" => {
                Vec::new()
            }
            unknown => return notes.add_unknown(unknown),
        };
        // One with no parts is kept too, since a revert or a tail can start at it.
        self.records.push(Record { info, parts });
    }

    fn prompt(&self, data: Data, metadata: &Metadata, notes: &mut Notes) -> Vec<Part> {
        let task = data
            .text
            .0
            .as_ref()
            .and_then(|text| text.escaped().strip_prefix(SPAWNED));
        let typed = task.map(|task| Text::from_escaped(&[task])).or(data.text.0);
        let mut parts = vec![if metadata.synthetic.0 {
            context(typed)
        } else {
            text(typed)
        }];
        parts.extend(
            data.skills
                .0
                .into_iter()
                .flatten()
                .map(|skill| context(skill.text.0)),
        );
        for attached in data.files.0.into_iter().flatten() {
            if !attached.mime.is("text/plain") && !attached.mime.is("application/x-directory") {
                parts.push(self.file(attached));
                continue;
            }
            let file = match (attached.data.0, &attached.uri.0) {
                (Some(data), _) => File::from_base64("text/plain", data),
                (None, uri) => uri.as_ref().map(File::from_url).unwrap_or_default(),
            };
            let name = attached.name.0.unwrap_or_default();
            let content = file
                .text()
                .map(|text| text.wrapped(&format!("Attached file: {name}\n"), ""));
            notes.add_if(Note::MissingAttachment, content.is_none());
            parts.push(context(content));
        }
        parts
    }

    /// As in version 1, a marker that says where the tail starts, and a reply with the summary. One with no summary
    /// has failed, or serves only the model that made it.
    fn compaction(&mut self, asked: Info, data: Data, metadata: Metadata) {
        let is_complete = data.status.get().is_none_or(|status| status == "completed");
        let Some(summary) = data
            .summary
            .0
            .filter(|summary| is_complete && !summary.is_blank())
        else {
            return;
        };
        let tail_start = metadata.keep.0.filter(|id| self.ids.contains(id));
        let recent = metadata
            .recent
            .0
            .or(data.recent.0)
            .filter(|recent| tail_start.is_none() && !recent.is_blank());
        let info = Info {
            id: format!("{} summary", asked.id),
            role: Role::Assistant,
            time: data.time,
            parent: Lenient(Some(asked.id.clone())),
            summary: Lenient(Some(Summarized::Is(true))),
            finish: Lenient(Some("stop".into())),
            ..Info::default()
        };
        let marker = Part {
            kind: PartKind::Compaction,
            tail_start: Lenient(tail_start),
            ..Part::default()
        };
        self.records.push(Record {
            info: asked,
            parts: vec![marker],
        });
        self.records.push(Record {
            info,
            parts: vec![text(Some(summary)), text(recent)],
        });
    }

    fn part(&self, content: Content, notes: &mut Notes) -> Option<Part> {
        let kind = match content.kind.get().map_or("", String::as_str) {
            "text" => PartKind::Text,
            "reasoning" => PartKind::Reasoning,
            "tool" => PartKind::Tool,
            unknown => {
                notes.add_unknown(unknown);
                return None;
            }
        };
        let state = content.state.map(|state| {
            Box::new(State {
                time: content.time,
                ..self.state(state)
            })
        });
        Some(Part {
            kind,
            text: content.text,
            call_id: content.id,
            tool: content.name,
            state,
            ..Part::default()
        })
    }

    fn state(&self, state: ToolState) -> State {
        let (texts, files): (Vec<_>, Vec<_>) = state
            .content
            .into_iter()
            .partition(|content| content.kind.is("text"));
        let mut texts: Vec<Text> = texts
            .into_iter()
            .filter_map(|content| content.text.0)
            .collect();
        if let Some(code) = state.structured.get().and_then(|outcome| outcome.exit.0) {
            texts.pop_if(|last| last.escaped() == format!("{EXITED}{code}"));
        }
        texts.extend(state.error.0.map(|error| error.message));
        let output = if texts.len() == 1 {
            texts.pop()
        } else {
            Some(Text::join(&texts, "\n").into_owned())
        };
        let (output, error) = if state.status == Status::Error {
            (None, output)
        } else {
            (output, None)
        };
        State {
            status: state.status,
            input: state.input,
            output: Words(output),
            error: Words(error),
            metadata: state.structured.0,
            attachments: Some(
                files
                    .into_iter()
                    .chain(state.attachments)
                    .map(|file| self.file(file))
                    .collect(),
            ),
            ..State::default()
        }
    }

    fn file(&self, content: Content) -> Part {
        let mime = content.mime.get().map_or("", String::as_str);
        let inline = content
            .data
            .0
            .filter(|data| !data.is_empty())
            .map(|data| File::from_base64(mime, data));
        let apart = || Some(File::from_bytes(mime, &self.blob(content.uri.0.as_ref()?)?));
        let url = inline.or_else(apart).and_then(|file| file.url());
        Part {
            kind: PartKind::File,
            // Here no other part repeats a text file, so the reader must not take it for a mention.
            mime: Lenient(content.mime.0.filter(|mime| mime != "text/plain")),
            url: Words(url.or(content.uri.0)),
            filename: content.name,
            ..Part::default()
        }
    }

    fn blob(&self, uri: &Text) -> Option<Vec<u8>> {
        let hash = uri.escaped().strip_prefix("media:")?;
        self.tables?
            .sql
            .query_row("SELECT data FROM blob WHERE hash = ?1", [hash], |row| {
                row.get(0)
            })
            .ok()
    }
}

fn text(text: Option<Text>) -> Part {
    Part {
        kind: PartKind::Text,
        text: Words(text),
        ..Part::default()
    }
}

fn context(content: Option<Text>) -> Part {
    Part {
        synthetic: Flag(true),
        ..text(content)
    }
}

fn stop() -> Failure {
    Failure {
        name: ABORTED.into(),
        ..Failure::default()
    }
}

fn command_and_output(data: Data) -> Text {
    let output = data.output.and_then(|output| {
        Text::from_raw(output.raw()).or_else(|| Some(output.parse::<ShellOutput>()?.output))
    });
    Text::join(data.command.0.iter().chain(&output), "\n\n").wrapped("Shell command: ", "")
}
