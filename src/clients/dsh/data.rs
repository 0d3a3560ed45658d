//! What events hold under `data`. A field that is only written is skipped when reading.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::client::kit::fields::lenient;
use crate::ucf::{Raw, Text};

/// The provider that imported replies name, and the plugin that imported context comes from.
pub const IMPORTER: &str = "chatport";
/// The plugin that imported reports of subagents come from.
pub const REPORTER: &str = "chatport-subagent";
/// Stands for a model that the source did not record, since DSH needs a name.
pub const UNKNOWN_MODEL: &str = "unknown";
/// The blocks around the summary in an imported checkpoint. A preface is the block before them.
pub const CHECKPOINT_FRAME: [&str; 2] = [
    "\n\nThe conversation up to here was condensed into this summary.\n<compacted-summary>\n",
    "\n</compacted-summary>",
];

/// A stretch of the context, by the `seq` of its first and last message. `start` may be the greater number.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Place {
    #[serde(deserialize_with = "lenient")]
    pub turn: u64,
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    pub step: Option<u64>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct TurnEnd {
    #[serde(deserialize_with = "lenient")]
    pub turn: u64,
    #[serde(deserialize_with = "lenient")]
    pub reason: Reason,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Reason {
    pub kind: Cow<'static, str>,
    /// Who aborted the turn.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Box<Reason>>,
    #[serde(default, deserialize_with = "lenient", skip_serializing)]
    pub error: TurnError,
}

/// Why a turn ended in an error.
#[derive(Default, Deserialize)]
pub struct TurnError {
    code: String,
}

impl TurnError {
    pub fn is_limit(&self) -> bool {
        ["RATE_LIMIT", "QUOTA"].contains(&&*self.code)
    }
}

/// A message that belongs to a step: the system prompt, a reply or a result.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Stepped<'a> {
    #[serde(deserialize_with = "lenient")]
    pub turn: u64,
    #[serde(deserialize_with = "lenient")]
    pub step: u64,
    #[serde(borrow)]
    pub message: Message<'a>,
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    pub usage: Option<TokenUsage>,
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    pub interrupted: Option<bool>,
    /// A reply's deltas, which must be there from v2 on.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub stream: Option<[(); 0]>,
    /// Free-form data for a result's card.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub meta: Option<&'a Raw>,
    #[serde(deserialize_with = "lenient", skip_serializing)]
    pub error: Option<Failure>,
    /// The members that the first releases kept here, with no `message` around them.
    #[serde(borrow, skip_serializing)]
    pub content: Vec<Block<'a>>,
    #[serde(borrow, alias = "provenance", skip_serializing)]
    pub source: Option<Box<Source<'a>>>,
    #[serde(rename = "callId", deserialize_with = "lenient", skip_serializing)]
    pub call_id: Option<String>,
    #[serde(rename = "isError", deserialize_with = "lenient", skip_serializing)]
    pub is_error: Option<bool>,
}

impl<'a> Stepped<'a> {
    /// The message, in either shape.
    pub fn take_message(&mut self) -> Message<'a> {
        if self.content.is_empty() && self.call_id.is_none() {
            return std::mem::take(&mut self.message);
        }
        Message {
            content: std::mem::take(&mut self.content),
            source: *self.source.take().unwrap_or_default(),
            tool_call_id: self.call_id.take().map(Cow::Owned),
            is_error: self.is_error,
            ..Message::default()
        }
    }

    /// Whether it is a result that DSH made up to close a turn which it took for crashed.
    pub fn is_repair(&self) -> bool {
        self.error.as_ref().is_some_and(|error| {
            matches!(&*error.code, "TOOL_OUTCOME_UNKNOWN" | "TOOL_NOT_STARTED")
        })
    }
}

#[derive(Deserialize)]
pub struct Failure {
    code: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message<'a> {
    #[serde(skip_deserializing)]
    pub id: Uuid,
    #[serde(skip_deserializing)]
    pub role: &'static str,
    #[serde(borrow)]
    pub content: Vec<Block<'a>>,
    #[serde(borrow)]
    pub source: Source<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<Cow<'a, str>>,
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    pub is_error: Option<bool>,
}

impl<'a> Message<'a> {
    /// A result's call id, content and failure. Up to v3 they are wrapped in one block.
    pub fn result(&self) -> (&str, &[Block<'a>], bool) {
        let (id, content, is_error) = match self
            .content
            .first()
            .filter(|block| block.r#type == BlockType::ToolResult)
        {
            Some(block) => (
                &block.tool_call_id,
                block.content.as_deref().unwrap_or_default(),
                block.is_error,
            ),
            None => (&self.tool_call_id, &self.content[..], self.is_error),
        };
        (
            id.as_deref().unwrap_or_default(),
            content,
            is_error == Some(true),
        )
    }
}

/// Who produced a message or a title.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Source<'a> {
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    pub plugin: Option<Cow<'a, str>>,
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    pub form: Option<Cow<'a, str>>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub provider: Option<&'a str>,
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    pub model: Option<Cow<'a, str>>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<&'a str>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub compaction_id: Option<Uuid>,
}

impl<'a> Source<'a> {
    pub fn of(kind: impl Into<Cow<'a, str>>) -> Self {
        Self {
            kind: kind.into(),
            ..Self::default()
        }
    }

    /// The plugin's name however the format spells it, else the built-in kind.
    pub fn producer(&self) -> &str {
        self.plugin
            .as_deref()
            .unwrap_or_else(|| self.kind.trim_start_matches("plugin:"))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum BlockType {
    Text,
    Reasoning,
    ToolCall,
    ToolResult,
    Image,
    File,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Block<'a> {
    pub r#type: BlockType,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub text: Option<&'a Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Cow<'a, str>>,
    /// A string that holds JSON.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<&'a Raw>,
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    pub attachment: Option<Box<Attachment>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<Cow<'a, str>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub content: Option<Vec<Block<'a>>>,
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    pub is_error: Option<bool>,
}

impl<'a> Block<'a> {
    pub fn of_text(text: &'a Text) -> Self {
        Self {
            r#type: BlockType::Text,
            text: Some(text.raw()),
            ..Self::default()
        }
    }

    pub fn text(&self) -> Option<Text> {
        Text::from_raw(self.text?)
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attachment {
    pub attachment_id: String,
    pub media_type: Option<String>,
    #[serde(skip_deserializing)]
    pub bytes: usize,
    #[serde(skip_deserializing)]
    pub width: u32,
    #[serde(skip_deserializing)]
    pub height: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TokenUsage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub reasoning_tokens: u64,
}

/// Repeats a reply's block, for the UI.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolCall<'a> {
    #[serde(deserialize_with = "lenient")]
    pub turn: u64,
    #[serde(deserialize_with = "lenient")]
    pub step: u64,
    #[serde(borrow)]
    pub call_id: Cow<'a, str>,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub arguments: Option<&'a Raw>,
}

/// The start or end of a compaction. `turn` is null between turns.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bracket {
    #[serde(skip_deserializing)]
    pub compaction_id: Uuid,
    #[serde(deserialize_with = "lenient")]
    pub turn: Option<u64>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CompactionSummary<'a> {
    #[serde(skip_deserializing)]
    pub compaction_id: Uuid,
    #[serde(borrow)]
    pub summary: Vec<Block<'a>>,
    #[serde(deserialize_with = "lenient")]
    pub shadowed_range: Span,
    #[serde(deserialize_with = "lenient")]
    pub shadowed_seqs: Vec<u64>,
    #[serde(skip_deserializing)]
    pub shadowed_token_count: usize,
    #[serde(skip_deserializing)]
    pub provider: &'a str,
    #[serde(skip_deserializing)]
    pub model: &'a str,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Title<'a> {
    pub title: Text,
    #[serde(skip_deserializing)]
    pub message_seqs: [(); 0],
    #[serde(borrow, default)]
    pub source: Source<'a>,
}

/// Written at each resume; `inherited` ends the part that a fork copied.
#[derive(Deserialize, Serialize)]
pub struct EndSeed {
    #[serde(default, deserialize_with = "lenient")]
    pub inherited: bool,
}

/// A child, as its own log (with `provider`) or its parent's (with `child_id`) describes it.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subagent {
    #[serde(skip_deserializing)]
    pub version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child_id: Option<String>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub child_created_at: Option<i64>,
    #[serde(skip_deserializing)]
    pub mode: &'static str,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub provider: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Text>,
}

/// A model, and the provider that serves it.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Route {
    pub provider: String,
    pub model: String,
}
