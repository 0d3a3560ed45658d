//! The shape of a version 2 document. The JSON Schema is generated from these types.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::VERSION;
use crate::ucf::{
    self, ArgValue, Author, Diff, Json, Param, Part, Session, Text, Timestamp, ToolKind, Usage,
};

/// How a document is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Indented, for people.
    Indented,
    /// On one line, so that many sessions stream as JSON Lines.
    OneLine,
}

/// Writes a session, and a line end.
pub fn write(out: &mut impl Write, session: &Session, layout: Layout) -> io::Result<()> {
    match layout {
        Layout::Indented => serde_json::to_writer_pretty(&mut *out, &Document::of(session))?,
        Layout::OneLine => serde_json::to_writer(&mut *out, &Document::of(session))?,
    }
    out.write_all(b"\n")
}

/// The JSON Schema of what [`write`] writes. It requires only what a reader needs.
pub fn schema() -> String {
    let generator = schemars::generate::SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator();
    format!(
        "{:#}\n",
        generator.into_root_schema_for::<Document>().as_value()
    )
}

/// A conversation in the Unified Chat Format, version 2.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Session", extend("required" = ["version", "messages"]))]
struct Document<'a> {
    #[schemars(range(min = 2, max = 2))]
    version: u32,
    /// The client that it was read from.
    source: Option<&'a str>,
    /// Its id in that client.
    session_id: Option<&'a str>,
    title: Option<&'a str>,
    /// The model that answered last.
    model: Option<&'a str>,
    /// The project folder.
    cwd: Option<&'a str>,
    /// The git branch that was checked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<&'a str>,
    /// In RFC 3339.
    #[schemars(with = "Option<String>")]
    created_at: Option<Timestamp>,
    /// In RFC 3339.
    #[schemars(with = "Option<String>")]
    updated_at: Option<Timestamp>,
    /// For a child: the `callId` of the parent's call that started it.
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_call_id: Option<&'a str>,
    /// Everything that was said, compacted or not.
    #[serde(serialize_with = "messages")]
    #[schemars(with = "Vec<Message>")]
    messages: &'a [ucf::Message],
    /// The sessions of its subagents.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Document<'a>>,
}

impl<'a> Document<'a> {
    fn of(session: &'a Session) -> Self {
        Self {
            version: VERSION,
            source: session.source.as_deref(),
            session_id: session.id.as_deref(),
            title: session.title.as_deref(),
            model: session.model.as_deref(),
            cwd: session.cwd.as_deref(),
            branch: session.branch.as_deref(),
            created_at: session.created_at,
            updated_at: session.updated_at,
            parent_call_id: session.parent_call.as_deref(),
            messages: &session.messages,
            children: session.children.iter().map(Self::of).collect(),
        }
    }
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Role {
    /// Something said to the model; see `author`.
    #[default]
    User,
    /// One call of the model.
    Assistant,
    /// The result of one call of the assistant message before it.
    Tool,
    /// A compaction.
    System,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("required" = ["role"]))]
struct Message<'a> {
    /// What compactions call it. A `tool` message has none: it stays or goes with its call.
    id: Option<String>,
    role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    author: Option<Author>,
    /// The `text` blocks, joined. It is derived, and read only when there are no `blocks`.
    text: Cow<'a, Text>,
    /// Milliseconds since 1970.
    timestamp: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    /// The user stopped the turn here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    interrupted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    compaction: Option<Compaction<'a>>,
    blocks: Vec<Block<'a>>,
}

/// From here on the model sees `keptBefore`, the preface, the summary, `keptAfter`, and then what follows.
/// The summary is the message's text block. With no block, only the source's provider can read it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Compaction<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    preface: Option<&'a Text>,
    /// Ids of earlier messages.
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    kept_before: Vec<String>,
    /// Ids of earlier messages.
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    kept_after: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum Block<'a> {
    Text {
        text: &'a Text,
    },
    Reasoning {
        text: &'a Text,
    },
    ToolCall {
        tool: &'a str,
        call_id: &'a str,
        /// As the model wrote them; a string for a free-form tool.
        args: &'a Json,
        /// What the call does, if its arguments fit a known kind exactly.
        #[serde(skip_serializing_if = "Option::is_none")]
        kind: Option<ToolKind>,
        /// The arguments under the names of their `kind`. A target's own tool is made from these.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(with = "Option<BTreeMap<Param, Json>>")]
        input: Option<BTreeMap<Param, &'a ArgValue>>,
    },
    ToolResult {
        tool_call_id: &'a str,
        text: &'a Text,
        #[schemars(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        exit_code: Option<i64>,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        diffs: &'a [Diff],
    },
    /// An attachment of a prompt, or of the result before it.
    File {
        #[schemars(skip_serializing_if = "Option::is_none")]
        path: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        media_type: Option<&'a str>,
        /// Its bytes in base64.
        #[serde(skip_serializing_if = "Option::is_none")]
        data: Option<&'a Text>,
        /// Its content, if it is text.
        #[serde(skip_serializing_if = "Option::is_none")]
        content: Option<&'a Text>,
    },
}

fn id(position: usize) -> String {
    format!("m{}", position + 1)
}

fn messages<S: Serializer>(messages: &[ucf::Message], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(messages.iter().enumerate().flat_map(|(position, own)| {
        let head = Message {
            id: Some(id(position)),
            timestamp: own.time().map(|time| time.0),
            ..message(own)
        };
        [head].into_iter().chain(
            own.step()
                .into_iter()
                .flat_map(ucf::Step::calls)
                .filter_map(result),
        )
    }))
}

fn message(message: &ucf::Message) -> Message<'_> {
    match message {
        ucf::Message::Input(input) => Message {
            author: Some(input.author),
            text: input.text(),
            blocks: input.parts.iter().map(part).collect(),
            ..Message::default()
        },
        ucf::Message::Step(step) => Message {
            role: Role::Assistant,
            text: step.text(),
            model_id: step.model.as_deref(),
            usage: step.usage,
            interrupted: step.interrupted,
            blocks: step.blocks.iter().map(block).collect(),
            ..Message::default()
        },
        ucf::Message::Compaction(compaction) => Message {
            role: Role::System,
            text: Text::join(&compaction.summary, ""),
            compaction: Some(Compaction {
                preface: compaction.preface.as_ref(),
                kept_before: compaction.kept_before.iter().copied().map(id).collect(),
                kept_after: compaction.kept_after.iter().copied().map(id).collect(),
            }),
            blocks: compaction
                .summary
                .iter()
                .map(|text| Block::Text { text })
                .collect(),
            ..Message::default()
        },
    }
}

fn result(call: &ucf::Call) -> Option<Message<'_>> {
    let ucf::ToolResult {
        time,
        text,
        is_error,
        exit_code,
        files,
        diffs,
    } = call.result.as_ref()?;
    let result = Block::ToolResult {
        tool_call_id: &call.id,
        text,
        is_error: *is_error,
        exit_code: *exit_code,
        diffs,
    };
    Some(Message {
        role: Role::Tool,
        timestamp: time.map(|time| time.0),
        blocks: [result].into_iter().chain(files.iter().map(file)).collect(),
        ..Message::default()
    })
}

fn part(part: &Part) -> Block<'_> {
    match part {
        Part::Text(text) => Block::Text { text },
        Part::File(attached) => file(attached),
    }
}

fn block(block: &ucf::Block) -> Block<'_> {
    match block {
        ucf::Block::Text(text) => Block::Text { text },
        ucf::Block::Reasoning(text) => Block::Reasoning { text },
        ucf::Block::Call(call) => Block::ToolCall {
            tool: &call.name,
            call_id: &call.id,
            args: &call.args,
            kind: call.kind(),
            input: call.action.as_ref().map(|action| {
                action
                    .args()
                    .iter()
                    .map(|(key, value)| (*key, value))
                    .collect()
            }),
        },
    }
}

fn file(file: &ucf::File) -> Block<'_> {
    Block::File {
        path: file.name.as_deref(),
        media_type: file.media_type.as_deref(),
        data: file.data.as_ref(),
        content: file.content.as_ref(),
    }
}
