//! The lines of a log, as far as they are read.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::client::kit::fields::{self, Field};
use crate::ucf::{Author, Diff, RawTime, Text, Usage};

/// Any line. Those of the tree have a `uuid`; the others are state.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, bound(deserialize = "'de: 'a"))]
pub struct Record<'a> {
    #[serde(rename = "type")]
    pub kind: Field<'a>,
    pub subtype: Field<'a>,
    pub uuid: Field<'a>,
    pub parent_uuid: Field<'a>,
    pub logical_parent_uuid: Field<'a>,
    pub timestamp: RawTime<'a>,
    pub session_id: Field<'a>,
    pub version: Field<'a>,
    pub cwd: Field<'a>,
    pub git_branch: Field<'a>,
    pub is_sidechain: Field<'a>,
    pub agent_id: Field<'a>,
    pub is_meta: Field<'a>,
    pub is_compact_summary: Field<'a>,
    pub is_api_error_message: Field<'a>,
    pub error: Field<'a>,
    pub interrupted_by_shutdown: Field<'a>,
    pub tool_denial_kind: Field<'a>,
    pub row_source: Field<'a>,
    pub origin: Field<'a>,
    pub message: Option<ApiMessage<'a>>,
    /// A copy of a result for the screen, often with a whole file in it.
    pub tool_use_result: Field<'a>,
    pub attachment: Option<Attachment<'a>>,
    pub compact_metadata: Field<'a>,
    pub content: Field<'a>,
    pub operation: Field<'a>,
    pub reason: Field<'a>,
    pub custom_title: Field<'a>,
    pub ai_title: Field<'a>,
    pub summary: Field<'a>,
    pub leaf_uuid: Field<'a>,
    pub explicit: Field<'a>,
    pub rewound: Field<'a>,
    pub relocated_cwd: Field<'a>,
    pub imported: Field<'a>,
}

impl Record<'_> {
    /// Whether it is a line of the tree. Other clients use these types too, but not beside these members.
    pub fn is_node(&self) -> bool {
        match self.kind.word() {
            "user" | "assistant" => {
                self.uuid.exists() || self.session_id.exists() && self.message.is_some()
            }
            "system" | "attachment" | "progress" => self.uuid.exists(),
            _ => self.uuid.exists() && (self.parent_uuid.exists() || self.is_sidechain.exists()),
        }
    }

    /// The last text of a line in the user's role.
    pub fn user_text(&self) -> Option<Text> {
        last_text(
            self.message
                .as_ref()
                .filter(|_| self.kind.word() == "user")?
                .content
                .as_ref()?,
        )
    }

    /// The model that wrote it. `<synthetic>` is the client itself.
    pub fn model(&self) -> Option<String> {
        let native = self
            .message
            .as_ref()?
            .model
            .string()
            .filter(|model| model != SYNTHETIC);
        native.or_else(|| {
            self.imported
                .parse::<Imported>()?
                .model
                .map(Cow::into_owned)
        })
    }
}

pub const SYNTHETIC: &str = "<synthetic>";

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ApiMessage<'a> {
    pub id: Field<'a>,
    pub model: Field<'a>,
    pub content: Option<Content<'a>>,
    pub usage: Field<'a>,
}

#[derive(Deserialize)]
pub struct Tokens {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl Tokens {
    pub fn usage(self) -> Option<Usage> {
        let usage = Usage {
            input: self.input_tokens.unwrap_or_default(),
            cache_read: self.cache_read_input_tokens.unwrap_or_default(),
            cache_write: self.cache_creation_input_tokens.unwrap_or_default(),
            output: self.output_tokens.unwrap_or_default(),
            reasoning: 0,
        };
        (usage != Usage::default()).then_some(usage)
    }
}

pub type Content<'a> = fields::Content<ApiBlock<'a>>;

/// The text that the user typed comes after any that an editor adds.
pub fn last_text(content: &Content) -> Option<Text> {
    match content {
        Content::Text(text) => Some(text.clone()),
        Content::Blocks(blocks) => blocks.iter().rev().find_map(|block| block.text.text()),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ApiBlock<'a> {
    #[serde(rename = "type")]
    pub kind: Field<'a>,
    pub text: Field<'a>,
    pub thinking: Field<'a>,
    pub id: Field<'a>,
    pub name: Field<'a>,
    pub input: Field<'a>,
    pub tool_use_id: Field<'a>,
    pub content: Field<'a>,
    pub is_error: Field<'a>,
    pub source: Field<'a>,
    pub title: Field<'a>,
    pub tool_name: Field<'a>,
}

/// Something that the harness put before the model.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, bound(deserialize = "'de: 'a"))]
pub struct Attachment<'a> {
    #[serde(rename = "type")]
    pub kind: Field<'a>,
    pub prompt: Field<'a>,
    pub command_mode: Field<'a>,
    pub is_meta: Field<'a>,
    pub origin: Field<'a>,
    pub filename: Field<'a>,
    pub path: Field<'a>,
    pub content: Field<'a>,
    pub snippet: Field<'a>,
    pub plan_file_path: Field<'a>,
    pub plan_content: Field<'a>,
}

/// What chatport adds to the lines that it writes, for all that has no safe native place. The client ignores it.
/// The text of such a line is taken as it stands, whatever marks it seems to have.
#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Imported<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<Author>,
    /// As `message.model`, it would replace the user's own model on resume.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Cow<'a, str>>,
    /// As `message.usage`, it would make the client compact by another model's count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The positions of the blocks whose tool was given an MCP name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub renamed: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// The source's own diffs. The one on the screen may have been made up from the call's arguments.
    #[serde(skip_serializing_if = "<[Diff]>::is_empty")]
    pub diffs: Cow<'a, [Diff]>,
}

/// A subagent's `.meta.json`.
#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentMeta {
    pub agent_type: Option<String>,
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_agent_id: Option<String>,
    /// Its place among its parent's children, if chatport wrote it.
    pub imported_position: Option<usize>,
}

/// The type of the line that holds an [`AgentMeta`] in a lone file.
pub const IMPORTED_AGENT: &str = "imported-agent";

/// A hunk of a `structuredPatch`.
#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hunk {
    pub old_start: usize,
    pub old_lines: usize,
    pub new_start: usize,
    pub new_lines: usize,
    pub lines: Vec<String>,
}

/// Whether a line outside the tree is of a type that is known to hold nothing of the conversation.
pub fn is_bookkeeping(kind: &str) -> bool {
    const FAMILIES: [&str; 5] = [
        "api-request",
        "agent-",
        "file-history-",
        "data-flow-",
        "marble-origami-",
    ];
    const TYPES: [&str; 22] = [
        "atis-latch",
        "attribution-snapshot",
        "bridge-session",
        "call-started",
        "content-replacement",
        "continued-in",
        "cost-state",
        "curious-sprout",
        "derived-from",
        "ended-by-model",
        "history-suppression",
        "hybrid-organization",
        "isolation-latch",
        "memory-mode",
        "mode",
        "permission-mode",
        "pr-link",
        "session-owner",
        "tag",
        "task-summary",
        "tools-used",
        "worktree-state",
    ];
    FAMILIES.iter().any(|family| kind.starts_with(family)) || TYPES.contains(&kind)
}
