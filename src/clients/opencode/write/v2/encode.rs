//! A conversation as version 2's messages. It refuses a whole history for one missing key or one `null`.

use std::borrow::Cow;

use serde::Serialize;

use crate::clients::opencode::common::encode::{Links, Log};
use crate::clients::opencode::common::shapes::{self, Created, Finished, Tokens};
use crate::clients::opencode::write::display::MetadataV2;
use crate::clients::opencode::write::{Member, SessionModel};
use crate::clients::opencode::{EXITED, IMPORTED, STOPPED, UNKNOWN_MODEL, frames, tools};
use crate::ucf::dialect::Markers;
use crate::ucf::{
    Author, Block, Call, File, Input, Json, Message, Note, Notes, Step, Text, ToolKind,
};

/// A prompt or, with no files, a `synthetic` message, which the model is sent and the screen hides.
#[derive(Serialize)]
struct User<'a> {
    time: Created,
    text: Cow<'a, Text>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<Attached<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Metadata>,
}

/// Our own members, which OpenCode keeps and ignores.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Metadata {
    Synthetic(bool),
    /// As `tokens`, a count from a larger context would set off a compaction.
    SourceTokens(Tokens),
}

#[derive(Serialize)]
struct Attached<'a> {
    data: &'a Text,
    mime: &'a str,
    source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Source {
    Inline,
}

#[derive(Serialize)]
struct Assistant<'a> {
    time: Finished,
    agent: &'a str,
    model: SessionModel<'a>,
    content: Vec<Content<'a>>,
    finish: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Fault<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Metadata>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Content<'a> {
    Text {
        text: Cow<'a, Text>,
    },
    Reasoning {
        text: &'a Text,
    },
    File {
        uri: Text,
        mime: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<&'a str>,
    },
    Tool {
        id: &'a str,
        name: Cow<'a, str>,
        time: Finished,
        state: Box<State<'a>>,
    },
}

#[derive(Serialize)]
struct State<'a> {
    status: &'static str,
    input: Cow<'a, Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    content: Vec<Content<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Fault<'a>>,
    metadata: MetadataV2<'a>,
}

#[derive(Serialize)]
struct Fault<'a> {
    r#type: &'static str,
    message: Cow<'a, Text>,
}

#[derive(Serialize)]
struct Compaction<'a> {
    time: Created,
    status: &'static str,
    reason: &'static str,
    summary: &'a Text,
}

/// The messages, and the type of each.
pub fn compose<'a>(member: &Member<'a>, notes: &mut Notes) -> (Log<'a>, Vec<&'static str>) {
    let mut log = member.log();
    let mut kinds = Vec::new();
    for message in member.session.messages {
        let created = log.time(message.time(), notes);
        match message {
            Message::Input(input) => {
                let (kind, user) = user(input, created);
                kinds.push(kind);
                log.message(&user);
            }
            Message::Step(step) => {
                kinds.push("assistant");
                log.message(&assistant(member, step, created, notes));
            }
            Message::Compaction(compaction) => {
                kinds.push("compaction");
                log.message(&Compaction {
                    time: Created { created },
                    status: "completed",
                    reason: "manual",
                    summary: &compaction.text(),
                });
            }
        }
    }
    (log, kinds)
}

fn user<'a>(input: &'a Input, created: i64) -> (&'static str, User<'a>) {
    let attached = |file: &'a File| {
        Some(Attached {
            data: file.data.as_ref()?,
            mime: file.media_type(),
            source: Source::Inline,
            name: file.name.as_deref(),
        })
    };
    let mut user = User {
        time: Created { created },
        text: Text::join(input.texts(), "\n\n"),
        files: input.files().filter_map(attached).collect(),
        metadata: None,
    };
    if input.author == Author::Human {
        return ("user", user);
    }
    user.text = Cow::Owned(Markers::mark(input.author, &user.text));
    if user.files.is_empty() {
        return ("synthetic", user);
    }
    user.metadata = Some(Metadata::Synthetic(true));
    ("user", user)
}

fn assistant<'a>(
    member: &Member<'a>,
    step: &'a Step,
    created: i64,
    notes: &mut Notes,
) -> Assistant<'a> {
    let content = step.blocks.iter().map(|block| match block {
        Block::Text(text) => Content::Text {
            text: Cow::Borrowed(text),
        },
        Block::Reasoning(text) => Content::Reasoning { text },
        Block::Call(call) => tool(member, call, created, notes),
    });
    Assistant {
        time: Finished {
            created,
            completed: created,
        },
        agent: member.agent(),
        model: SessionModel {
            id: step.model.as_deref().unwrap_or(UNKNOWN_MODEL),
            provider: IMPORTED,
        },
        content: content.collect(),
        finish: if step.calls().next().is_some() {
            "tool-calls"
        } else {
            "stop"
        },
        error: step.interrupted.then(|| Fault {
            r#type: STOPPED,
            message: Cow::Owned("Step interrupted".into()),
        }),
        metadata: step.usage.map(|usage| Metadata::SourceTokens(usage.into())),
    }
}

fn tool<'a>(member: &Member<'a>, call: &'a Call, created: i64, notes: &mut Notes) -> Content<'a> {
    let result = call.answer();
    let cwd = member.session.cwd;
    let name = tools::stored_name(call, member.folder.tools);
    notes.add_if(Note::ToolRenamed, name != call.name);
    let children = Links::new(member.session, member.children).of(call);
    let is_error = shapes::is_error_state(result);
    let text = match children.0.filter(|_| {
        call.native_action()
            .is_some_and(|action| action.kind == ToolKind::Subagent)
    }) {
        Some(child) if !is_error => Cow::Owned(frames::framed_report(&result.text, child)),
        _ => Cow::Borrowed(&result.text),
    };
    let mut content = Vec::new();
    let mut error = None;
    if is_error {
        error = Some(Fault {
            r#type: "tool.execution",
            message: text,
        });
    } else if !text.is_empty() {
        content.push(Content::Text { text });
    }
    if let Some(code) = result.exit_code.filter(|&code| code != 0) {
        content.push(Content::Text {
            text: Cow::Owned(format!("{EXITED}{code}").into()),
        });
    }
    for file in &result.files {
        content.extend(file.url().map(|uri| Content::File {
            uri,
            mime: file.media_type(),
            name: file.name.as_deref(),
        }));
    }
    let state = State {
        status: if is_error { "error" } else { "completed" },
        input: tools::stored_args(call, member.folder.tools, cwd),
        content,
        error,
        metadata: MetadataV2::new(call, children, cwd),
    };
    let completed = result.time.map_or(created, |time| time.0.max(created));
    Content::Tool {
        id: &call.id,
        name,
        time: Finished { created, completed },
        state: Box::new(state),
    }
}
