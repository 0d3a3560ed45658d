//! Streams one agent's messages as one straight chain of lines.

use std::borrow::Cow;
use std::io;

use serde::Serialize;
use uuid::Uuid;

use super::blocks::{ApiBlock, Content, Outcome, image};
use super::display::{self, Shown};
use crate::clients::claudecode::read::records::{AgentMeta, IMPORTED_AGENT, Imported};
use crate::clients::claudecode::read::results;
use crate::clients::claudecode::tools;
use crate::clients::claudecode::{CLIENT, authors};
use crate::storage::files::Sink;
use crate::storage::jsonl;
use crate::ucf::dialect::Markers;
use crate::ucf::{
    Author, Block, Call, Compaction, Input, Json, Message, Part, Ready, Step, Text, Timestamp,
    derived_id,
};

/// The client shows thinking that has a signature, and sends only the current model's. These lines name no model, so
/// it never reaches the API. With no signature it would be sent, and refused.
const SIGNATURE: &str = "imported";

/// What all the lines of a session and its subagents have in common.
#[derive(Clone)]
pub struct Origin<'a> {
    id: String,
    /// What the ids of its lines and subagents are derived from.
    pub seed: String,
    pub cwd: &'a str,
    branch: Option<&'a str>,
    /// The MCP server that the source's own tools are put under.
    server: String,
}

impl<'a> Origin<'a> {
    pub fn new(session: &'a Ready<'a>, id: &str) -> Self {
        let source = session.source.iter().flat_map(|source| source.chars());
        let server: String = source
            .filter(char::is_ascii_alphanumeric)
            .take(16)
            .collect();
        let server = if server.is_empty() {
            "imported".into()
        } else {
            server
        };
        Self {
            id: id.into(),
            seed: id.into(),
            cwd: session.cwd,
            branch: session.branch,
            server,
        }
    }

    /// The screen hides a call of a tool that the client does not know, but shows one of any MCP server.
    fn mcp_name(&self, call: &Call) -> Option<String> {
        let is_built_in = call.native_action().is_some()
            || tools::is_built_in(&call.name) && call.action.is_none()
            || self.server == CLIENT.name
                && call
                    .name
                    .starts_with(|first: char| first.is_ascii_uppercase());
        (!is_built_in && !call.name.starts_with("mcp__"))
            .then(|| format!("mcp__{}__{}", self.server, call.name))
    }
}

/// The id of a child of the session or agent `parent`.
pub fn agent_id(parent: &str, position: usize) -> String {
    format!("a{:016x}", derived_id(parent, position).as_u64_pair().1)
}

/// Who gave a title.
#[derive(Clone, Copy, Serialize)]
#[serde(
    tag = "type",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
pub enum Title<'a> {
    CustomTitle { custom_title: &'a str },
    AiTitle { ai_title: &'a str },
}

pub fn write_title(out: &mut Sink, origin: &Origin, title: Title) -> io::Result<()> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Line<'a> {
        #[serde(flatten)]
        title: Title<'a>,
        session_id: &'a str,
    }
    let session_id = &origin.id;
    jsonl::write(out, &Line { title, session_id })
}

pub fn write_meta(out: &mut Sink, agent_id: &str, meta: &AgentMeta) -> io::Result<()> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Meta<'a> {
        r#type: &'a str,
        agent_id: &'a str,
        imported: &'a AgentMeta,
    }
    jsonl::write(
        out,
        &Meta {
            r#type: IMPORTED_AGENT,
            agent_id,
            imported: meta,
        },
    )
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    parent_uuid: Option<Parent<'a>>,
    is_sidechain: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_id: Option<&'a str>,
    #[serde(flatten)]
    entry: Entry<'a>,
    uuid: Uuid,
    timestamp: Timestamp,
    /// Without this, one headless resume would hide a short session from the picker.
    entrypoint: &'static str,
    cwd: &'a str,
    session_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    git_branch: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
enum Entry<'a> {
    User(User<'a>),
    Assistant {
        message: Reply<'a>,
        imported: Imported<'a>,
    },
    System {
        subtype: &'static str,
        content: &'static str,
        level: &'static str,
        logical_parent_uuid: Option<Parent<'a>>,
        compact_metadata: CompactMetadata,
    },
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct User<'a> {
    message: Said<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_meta: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_compact_summary: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_visible_in_transcript_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_use_result: Option<Shown<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    imported: Option<Imported<'a>>,
}

#[derive(Default, Serialize)]
#[serde(tag = "role", rename = "user")]
struct Said<'a> {
    content: Content<'a>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename = "assistant")]
struct Reply<'a> {
    id: String,
    r#type: &'static str,
    content: Vec<ApiBlock<'a>>,
    stop_reason: &'static str,
    usage: &'static Json,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CompactMetadata {
    trigger: &'static str,
    pre_tokens: u64,
}

fn said(blocks: Vec<ApiBlock>) -> User {
    User {
        message: Said {
            content: Content(blocks),
        },
        ..User::default()
    }
}

/// The id of the line that another hangs on.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
enum Parent<'a> {
    Own(Uuid),
    Stored(&'a str),
}

pub struct Chain<'a, 'out> {
    out: &'a mut Sink<'out>,
    origin: &'a Origin<'a>,
    agent: Option<&'a str>,
    previous: Option<Parent<'a>>,
    next: Uuid,
    time: Timestamp,
}

impl<'a, 'out> Chain<'a, 'out> {
    pub fn new(out: &'a mut Sink<'out>, origin: &'a Origin, agent: Option<&'a str>) -> Self {
        let next = derived_id(agent.unwrap_or(&origin.seed), "lines");
        Self {
            out,
            origin,
            agent,
            previous: None,
            next,
            time: Timestamp::default(),
        }
    }

    /// The same, going on from a line that is there.
    pub fn after(self, leaf: &'a str) -> Self {
        Self {
            previous: Some(Parent::Stored(leaf)),
            ..self
        }
    }

    pub fn write(mut self, session: &Ready) -> io::Result<()> {
        session
            .messages
            .iter()
            .try_for_each(|message| match message {
                Message::Input(input) => self.input(input),
                Message::Step(step) => self.step(step, session),
                Message::Compaction(compaction) => self.compaction(compaction),
            })
    }

    fn line(&mut self, time: Option<Timestamp>, entry: Entry) -> io::Result<()> {
        self.time = time.unwrap_or(self.time);
        let line = Line {
            parent_uuid: self.previous.replace(Parent::Own(self.next)),
            is_sidechain: self.agent.is_some(),
            agent_id: self.agent,
            entry,
            uuid: self.next,
            timestamp: self.time,
            entrypoint: "cli",
            cwd: self.origin.cwd,
            session_id: &self.origin.id,
            git_branch: self.origin.branch,
        };
        // The screen tells messages apart by the first 24 characters of their ids, so the counter is at the front.
        self.next = Uuid::from_u128(self.next.as_u128().wrapping_add(1 << 96));
        jsonl::write(self.out, &line)
    }

    fn input(&mut self, input: &Input) -> io::Result<()> {
        let is_meta = input.author != Author::Human;
        let blocks = input.parts.iter().map(|part| match part {
            Part::Text(text) if is_meta => ApiBlock::Text {
                text: Cow::Owned(Markers::mark(input.author, text)),
            },
            Part::Text(text) => ApiBlock::Text {
                text: Cow::Borrowed(text),
            },
            Part::File(file) => image(file),
        });
        let imported = Some(Imported {
            author: Some(input.author),
            ..Imported::default()
        });
        self.line(
            input.time,
            Entry::User(User {
                is_meta,
                imported,
                ..said(blocks.collect())
            }),
        )
    }

    fn step(&mut self, step: &Step, session: &Ready) -> io::Result<()> {
        if step.blocks.is_empty() {
            return self.interruption(step.time);
        }
        let mut imported = Imported {
            model: step.model.as_deref().map(Into::into),
            usage: step.usage,
            ..Imported::default()
        };
        let blocks = step
            .blocks
            .iter()
            .enumerate()
            .map(|(position, block)| match block {
                Block::Text(text) => ApiBlock::Text {
                    text: Cow::Borrowed(text),
                },
                Block::Reasoning(thinking) => ApiBlock::Thinking {
                    thinking,
                    signature: SIGNATURE,
                },
                Block::Call(call) => {
                    let renamed = self
                        .origin
                        .mcp_name(call)
                        .inspect(|_| imported.renamed.push(position));
                    let name = renamed.map_or(Cow::Borrowed(&*call.name), Cow::Owned);
                    ApiBlock::ToolUse {
                        id: &call.id,
                        name,
                        input: &call.args,
                    }
                }
            });
        let message = Reply {
            id: format!("msg_{}", self.next.simple()),
            r#type: "message",
            content: blocks.collect(),
            stop_reason: if step.calls().next().is_some() {
                "tool_use"
            } else {
                "end_turn"
            },
            usage: &display::NO_TOKENS,
        };
        self.line(step.time, Entry::Assistant { message, imported })?;
        for call in step.calls() {
            let child = session.children_of(call).first().map(|&position| {
                (
                    agent_id(self.agent.unwrap_or(&self.origin.seed), position),
                    &session.children[position],
                )
            });
            self.result(
                call,
                child.as_ref().map(|(id, child)| (id.as_str(), *child)),
            )?;
        }
        if step.interrupted {
            self.interruption(None)
        } else {
            Ok(())
        }
    }

    fn interruption(&mut self, time: Option<Timestamp>) -> io::Result<()> {
        self.line(
            time,
            Entry::User(said(vec![ApiBlock::Text {
                text: Cow::Owned(authors::INTERRUPTION.into()),
            }])),
        )
    }

    fn result(&mut self, call: &Call, child: Option<(&str, &Ready)>) -> io::Result<()> {
        let result = call.answer();
        let text = results::with_exit_code(result).map_or(Cow::Borrowed(&result.text), Cow::Owned);
        let text = (!text.is_blank()).then_some(ApiBlock::Text { text });
        let content = Content(
            text.into_iter()
                .chain(result.files.iter().map(image))
                .collect(),
        );
        let outcome = Outcome {
            tool_use_id: &call.id,
            content,
            is_error: result.is_error,
        };
        let user = User {
            tool_use_result: display::shown(call, result, child),
            imported: Some(Imported {
                exit_code: result.exit_code,
                diffs: (&result.diffs).into(),
                ..Imported::default()
            }),
            ..said(vec![ApiBlock::ToolResult(outcome)])
        };
        self.line(result.time, Entry::User(user))
    }

    /// The client's own boundary has no parent, which hides all earlier history from the screen. With one, the model
    /// is sent the same and the screen shows everything.
    fn compaction(&mut self, compaction: &Compaction) -> io::Result<()> {
        let boundary = Entry::System {
            subtype: "compact_boundary",
            content: "Conversation compacted",
            level: "info",
            logical_parent_uuid: self.previous,
            compact_metadata: CompactMetadata {
                trigger: "manual",
                pre_tokens: 0,
            },
        };
        self.line(compaction.time, boundary)?;
        let summary = compaction
            .summary
            .as_ref()
            .unwrap_or(&Text::default())
            .wrapped(authors::SUMMARY_FRAME, "");
        let texts = compaction
            .preface
            .iter()
            .map(Cow::Borrowed)
            .chain([Cow::Owned(summary)]);
        let user = User {
            is_compact_summary: true,
            is_visible_in_transcript_only: true,
            imported: Some(Imported::default()),
            ..said(texts.map(|text| ApiBlock::Text { text }).collect())
        };
        self.line(None, Entry::User(user))
    }
}
