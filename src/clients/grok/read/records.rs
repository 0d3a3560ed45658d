//! The records of the summary and the two logs, as far as they are read.

use serde::Deserialize;

use crate::client::kit::fields::{Field, Objects};
use crate::ucf::{File, Part, Raw, RawTime};

/// `summary.json`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct SummaryFile<'a> {
    pub parent_session_id: Field<'a>,
    pub info: Objects<Info<'a>>,
    pub generated_title: Field<'a>,
    /// A title too, and not the summary of a compaction.
    pub session_summary: Field<'a>,
    pub created_at: RawTime<'a>,
    pub updated_at: RawTime<'a>,
    pub last_active_at: RawTime<'a>,
    pub current_model_id: Field<'a>,
    pub chat_format_version: Field<'a>,
    pub session_kind: Field<'a>,
    pub hidden: Field<'a>,
    pub head_branch: Field<'a>,
    pub grok_home: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Info<'a> {
    pub id: Field<'a>,
    pub cwd: Field<'a>,
}

/// A piece of content in either log.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Piece<'a> {
    pub text: Field<'a>,
    url: Field<'a>,
    #[serde(rename = "image_url")]
    image_url: Objects<Self>,
    data: Field<'a>,
    mime_type: Field<'a>,
    uri: Field<'a>,
    resource: Objects<Self>,
    /// A result wraps each of its pieces once more.
    pub content: Objects<Self>,
    /// Set in a diff.
    pub path: Field<'a>,
    #[serde(rename = "_meta")]
    pub meta: Objects<PieceMeta<'a>>,
}

impl Piece<'_> {
    pub fn file(&self) -> Option<File> {
        if let Some(resource) = self.resource.first() {
            return Some(File {
                name: resource.uri.string(),
                content: resource.text.text(),
                ..File::default()
            });
        }
        if let Some(data) = self.data.text() {
            return Some(File {
                media_type: self.mime_type.string(),
                data: Some(data),
                ..File::default()
            });
        }
        let url = [self.url, self.image_url.get(|image| image.url), self.uri]
            .into_iter()
            .find_map(Field::text)?;
        Some(File::from_url(&url))
    }

    pub fn part(&self) -> Option<Part> {
        self.text
            .text()
            .map(Part::Text)
            .or_else(|| self.file().map(Part::from))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct PieceMeta<'a> {
    /// What the user typed, where the text is a skill's expansion or a wrapped interjection.
    #[serde(rename = "displayText")]
    pub display_text: Field<'a>,
    /// Marks a prompt that a schedule sent.
    #[serde(rename = "displayAsCron")]
    pub display_as_cron: Field<'a>,
    pub bash_command: Field<'a>,
    pub details: Field<'a>,
}

/// A row of `chat_history.jsonl`, in today's form or an older one.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Row<'a> {
    #[serde(rename = "type")]
    kind: Option<RowKind>,
    /// Stands for `type` in format 0, whose rows are Chat Completions messages.
    role: Option<RowKind>,
    pub content: Field<'a>,
    pub prompt_index: Field<'a>,
    pub synthetic_reason: Field<'a>,
    pub prior_turn_interrupt: Field<'a>,
    pub summary: Field<'a>,
    pub tool_calls: Objects<ToolCall<'a>>,
    pub model_id: Field<'a>,
    pub tool_call_id: Field<'a>,
    pub images: Objects<Piece<'a>>,
    /// A call that the server ran, as an item of the Responses API.
    #[serde(rename = "kind")]
    pub backend_call: Objects<Self>,
    pub id: Field<'a>,
    pub tool_type: Field<'a>,
    pub action: Field<'a>,
    pub input: Field<'a>,
    pub code: Field<'a>,
    pub outputs: Field<'a>,
    /// The three older places for reasoning, all inside the assistant's row.
    pub raw_output: Objects<Self>,
    pub reasoning: Objects<Piece<'a>>,
    pub reasoning_content: Field<'a>,
}

impl Row<'_> {
    pub fn kind(&self) -> RowKind {
        self.kind.or(self.role).unwrap_or(RowKind::Unknown)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowKind {
    System,
    User,
    Reasoning,
    Assistant,
    #[serde(alias = "tool")]
    ToolResult,
    BackendToolCall,
    WebSearchCall,
    #[serde(other)]
    Unknown,
}

/// Why a row in the user's role is not an ordinary prompt.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The user's own message, sent while the model worked.
    #[serde(alias = "human", alias = "primary", alias = "parent_human_message")]
    Interjection,
    CompactionMeta,
    #[serde(
        rename = "system_reminder",
        alias = "project_instructions",
        alias = "environment_context"
    )]
    #[serde(
        alias = "auto_continue",
        alias = "auto_recovery",
        alias = "goal_classifier_nudge"
    )]
    #[serde(alias = "length_continue", alias = "session_prefix")]
    Instructions,
    #[serde(rename = "subagent_completed", alias = "agent_message")]
    Report,
    /// A finished task, a hook's feedback, a scheduled prompt and the like.
    #[serde(other)]
    Event,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ToolCall<'a> {
    pub id: Field<'a>,
    pub name: Field<'a>,
    pub arguments: Field<'a>,
    /// Holds the name and the arguments in format 0.
    pub function: Objects<Self>,
}

/// A file in `compaction_checkpoints/`.
#[derive(Deserialize)]
pub struct Checkpoint<'a> {
    #[serde(borrow)]
    pub compacted_history: Vec<&'a Raw>,
}

/// A line of `updates.jsonl`. An old line is what a new one has under `params`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Notification<'a> {
    pub timestamp: RawTime<'a>,
    pub params: Option<Box<Self>>,
    pub update: Option<Update<'a>>,
    #[serde(rename = "_meta")]
    pub meta: Objects<Timing<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Timing<'a> {
    pub agent_timestamp_ms: Field<'a>,
    /// The same in all the records of one response.
    pub stream_start_ms: Field<'a>,
    /// A count that may start again with each process.
    pub event_id: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Update<'a> {
    #[serde(rename = "sessionUpdate")]
    pub kind: UpdateKind,
    #[serde(rename = "_meta")]
    pub meta: Objects<UpdateMeta<'a>>,
    pub content: Objects<Piece<'a>>,
    #[serde(rename = "toolCallId")]
    pub call_id: Field<'a>,
    pub title: Field<'a>,
    pub status: Field<'a>,
    #[serde(rename = "rawInput")]
    pub raw_input: Field<'a>,
    #[serde(rename = "rawOutput")]
    pub raw_output: Objects<Output<'a>>,
    pub stop_reason: Field<'a>,
    pub usage: Field<'a>,
    pub target_prompt_index: Field<'a>,
    pub checkpoint_file: Field<'a>,
    pub child_session_id: Field<'a>,
    pub description: Field<'a>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpdateKind {
    UserMessageChunk,
    AgentMessageChunk,
    AgentThoughtChunk,
    ToolCall,
    ToolCallUpdate,
    TurnCompleted,
    CompactionCheckpoint,
    AutoCompactCompleted,
    RewindMarker,
    SubagentSpawned,
    /// Dozens of kinds only update the screen, and each release adds some.
    #[default]
    #[serde(other)]
    Display,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct UpdateMeta<'a> {
    pub prompt_index: Field<'a>,
    pub model_id: Field<'a>,
    pub hide_from_scrollback: Field<'a>,
    /// Marks a slash command and its answer, which no model sees.
    pub host_turn: Field<'a>,
    pub interjection: Field<'a>,
    #[serde(rename = "x.ai/tool")]
    pub tool: Objects<ToolCall<'a>>,
    /// Written by chatport alone: the diffs that the source recorded.
    pub diffs: Field<'a>,
    /// Written by chatport alone: the text stands for a prompt that has only images.
    pub is_placeholder: Field<'a>,
}

/// A tool's own record of what it did. Each tool has another shape.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Output<'a> {
    pub output_for_prompt: Field<'a>,
    pub tool_output_for_prompt: Field<'a>,
    pub summary_for_prompt: Field<'a>,
    pub content: Field<'a>,
    pub message: Field<'a>,
    pub output: Field<'a>,
    pub stdout: Field<'a>,
    pub command: Field<'a>,
    pub exit_code: Field<'a>,
    pub todos: Field<'a>,
    #[serde(
        rename = "EditsApplied",
        alias = "TodosUpdated",
        alias = "Content",
        alias = "Result"
    )]
    pub success: Objects<Self>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Completed,
    Failed,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Cancelled,
    Error,
}

/// The sums over one turn. The input includes what was cached.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TurnUsage {
    pub input_tokens: u64,
    pub cached_read_tokens: u64,
    pub cache_creation_tokens: u64,
    pub output_tokens: u64,
    pub reasoning_tokens: u64,
    pub model_calls: u64,
}
