//! OpenCode's second engine, which keeps a message whole in one row of `session_message`.
//! Its rows are turned into the first engine's messages and parts, so that one reader serves both.

use serde::Deserialize;

use super::ABORTED;
use crate::client::kit::fields::{Flag, Lenient, Words};
use crate::clients::opencode::common::database::{self, Tables};
use crate::clients::opencode::common::records::{
    Failure, Info, Model, Outcome, Part, PartKind, Record, Role, State, Status, Summarized, Times,
    Tokens,
};
use crate::ucf::{Json, Note, Notes, Text};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Data {
    time: Lenient<Times>,
    text: Words,
    files: Lenient<Vec<Content>>,
    model: Lenient<Model>,
    content: Vec<Content>,
    tokens: Lenient<Tokens>,
    error: Lenient<Fault>,
    command: Words,
    output: Words,
    summary: Words,
    recent: Words,
}

/// A piece of a reply or of a tool's output, or an attached file.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    #[serde(rename = "type")]
    kind: PartKind,
    id: Lenient<String>,
    name: Lenient<String>,
    text: Words,
    uri: Words,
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
    message: Text,
}

/// A session's first `limit` messages; all of them for a negative limit.
pub fn records(
    tables: Tables,
    session: &str,
    limit: i8,
    notes: &mut Notes,
) -> rusqlite::Result<Vec<Record>> {
    let query = format!(
        "SELECT id, type, data FROM session_message WHERE session_id = ?1 ORDER BY seq LIMIT {limit}"
    );
    let mut records = Vec::new();
    tables.each(&query, session, |row| {
        match serde_json::from_str(&database::data(row, 2, notes)?) {
            Ok(data) => records.extend(record(
                &database::text(row, 0)?,
                &database::text(row, 1)?,
                data,
                notes,
            )),
            Err(_) => notes.add(Note::DamagedRecord),
        }
        Ok(())
    })?;
    Ok(records)
}

fn record(id: &str, kind: &str, data: Data, notes: &mut Notes) -> Option<Record> {
    let mut info = Info {
        id: id.into(),
        role: Role::User,
        time: data.time,
        ..Info::default()
    };
    let text = |text, synthetic| Part {
        kind: PartKind::Text,
        text,
        synthetic: Flag(synthetic),
        ..Part::default()
    };
    let parts = match kind {
        "user" => [text(data.text, false)]
            .into_iter()
            .chain(data.files.0.into_iter().flatten().map(file))
            .collect(),
        "synthetic" => vec![text(data.text, true)],
        "shell" => {
            let ran = Text::join(data.command.0.iter().chain(&data.output.0), "\n\n")
                .wrapped("Shell command: ", "");
            vec![text(Words(Some(ran)), true)]
        }
        "assistant" => {
            let stopped = data
                .error
                .0
                .is_some_and(|error| error.message.escaped().contains("interrupted"));
            info.error.0 = stopped.then(|| Failure {
                name: ABORTED.into(),
                ..Failure::default()
            });
            (info.role, info.tokens, info.model_name.0) =
                (Role::Assistant, data.tokens, data.model.0.map(|m| m.id));
            data.content.into_iter().map(part).collect()
        }
        "compaction"
            if data
                .summary
                .0
                .as_ref()
                .is_some_and(|summary| !summary.is_blank()) =>
        {
            (info.role, info.summary.0) = (Role::Assistant, Some(Summarized::Is(true)));
            info.finish.0 = Some("stop".into());
            // This engine keeps the last turns as prose behind the summary, not as messages.
            vec![
                text(data.summary, false),
                text(
                    Words(data.recent.0.filter(|recent| !recent.is_blank())),
                    false,
                ),
            ]
        }
        "compaction" | "agent-switched" | "model-switched" | "location-switched" | "idle" => {
            return None;
        }
        other => {
            notes.add(if other == "system" {
                Note::InjectedText
            } else {
                Note::UnknownRecord
            });
            return None;
        }
    };
    Some(Record { info, parts })
}

fn part(content: Content) -> Part {
    let state = content.state.map(|state| {
        let (texts, files): (Vec<_>, Vec<_>) = state
            .content
            .into_iter()
            .partition(|c| c.kind == PartKind::Text);
        let output = Text::join(
            texts.iter().filter_map(|content| content.text.0.as_ref()),
            "\n",
        )
        .into_owned();
        Box::new(State {
            status: state.status,
            input: state.input,
            output: Words(Some(output)),
            error: Words(state.error.0.map(|error| error.message)),
            metadata: state.structured.0,
            time: content.time,
            attachments: Some(
                files
                    .into_iter()
                    .chain(state.attachments)
                    .map(file)
                    .collect(),
            ),
        })
    });
    Part {
        kind: content.kind,
        text: content.text,
        call_id: content.id,
        tool: content.name,
        state,
        ..Part::default()
    }
}

fn file(content: Content) -> Part {
    // Here no other part repeats a text file, so the reader must not take it for a mention.
    let mime = Lenient(content.mime.0.filter(|mime| mime != "text/plain"));
    Part {
        kind: PartKind::File,
        mime,
        url: content.uri,
        filename: content.name,
        ..Part::default()
    }
}
