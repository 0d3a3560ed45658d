//! A log's records, as they are read. Fields that neither client writes are explained in [`crate::clients::pi::write::encode`].

use serde::{Deserialize, de};

use crate::client::kit::fields::{self, Field, Lenient};
use crate::clients::pi::{IMPORTED, NO_MODEL};
use crate::ucf::{self, Diff, Json, Raw, RawTime, Text, Todo};

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Title,
    Session,
    SessionInfo,
    Message,
    CustomMessage,
    Compaction,
    ResetBoundary,
    BranchSummary,
    ContextEdit,
    ModelChange,
    Leaf,
    #[serde(alias = "usage")]
    ModelUsage,
    TitleChange,
    /// State that no model is sent.
    #[serde(
        alias = "thinking_level_change",
        alias = "service_tier_change",
        alias = "mode_change"
    )]
    #[serde(alias = "sampling_change", alias = "model_preset")]
    #[serde(alias = "label", alias = "active_tools_change")]
    #[serde(
        alias = "ttsr_injection",
        alias = "credential_pin",
        alias = "session_init",
        alias = "mcp_tool_selection"
    )]
    Custom,
    #[serde(other)]
    Unknown,
}

/// Any line: omp's title slot, the header, or an entry of the tree.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, bound(deserialize = "'de: 'a"))]
pub struct Record<'a> {
    #[serde(rename = "type")]
    pub kind: Option<Type>,
    pub id: Lenient<String>,
    pub parent_id: Lenient<String>,
    /// On an entry that omp wrote off the branch: where the conversation stood.
    pub active_leaf_id: Lenient<String>,
    pub timestamp: Option<RawTime<'a>>,
    pub message: Option<Message<'a>>,

    pub title: Lenient<Text>,
    pub pad: Lenient<&'a str>,
    pub name: Lenient<Text>,
    pub version: Lenient<u32>,
    pub cwd: Lenient<String>,
    pub parent_call_id: Lenient<String>,
    /// Of a `model_change`: omp names a `model`, and pi a `modelId`.
    pub model: Lenient<String>,

    pub model_id: Field<'a>,
    pub provider: Field<'a>,
    pub parent_session: Field<'a>,
    pub summary: Lenient<Text>,
    pub first_kept_entry_id: Lenient<String>,
    pub first_kept_entry_index: Lenient<usize>,
    pub preserve_data: Lenient<Preserved>,
    /// Copies of the messages that a compaction keeps.
    pub retained_tail: Option<&'a Raw>,

    pub custom_type: Lenient<String>,
    pub content: Option<Content<'a>>,
    pub attribution: Lenient<Attribution>,
    pub details: Option<&'a Raw>,

    pub target_id: Lenient<String>,
    pub replacement: Option<Replacement<'a>>,
}

impl Record<'_> {
    /// Whether it says nothing of where the conversation stands. A background job, or a second process that has the
    /// session open, hangs such an entry on whichever was the last that it knew.
    pub fn is_aside(&self) -> bool {
        match self.kind {
            Some(Type::ModelUsage | Type::TitleChange | Type::SessionInfo) => true,
            Some(Type::Custom) => self.custom_type.0.as_deref() == Some("session_exit"),
            _ => false,
        }
    }
}

/// What stands in for a compaction's summary: the history drawn into images, or OpenAI's ciphertext.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Preserved {
    pub snapcompact: Option<de::IgnoredAny>,
    pub openai_remote_compaction: Option<de::IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Replacement<'a> {
    #[serde(borrow)]
    pub content: Content<'a>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    User,
    Assistant,
    ToolResult,
    System,
    #[serde(alias = "hookMessage", alias = "developer")]
    Custom,
    BashExecution,
    PythonExecution,
    FileMention,
    BranchSummary,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Attribution {
    User,
    Agent,
}

/// The stop reasons of an answer that its model is not sent again.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Failure {
    Aborted,
    Error,
    /// omp stopped it for reasons of its own, and went on.
    #[serde(skip)]
    Superseded,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, bound(deserialize = "'de: 'a"))]
pub struct Message<'a> {
    pub role: Role,
    pub timestamp: RawTime<'a>,
    pub content: Option<Content<'a>>,
    pub custom_type: Lenient<String>,
    pub attribution: Lenient<Attribution>,
    pub synthetic: Lenient<bool>,

    pub model: Lenient<String>,
    pub provider: Field<'a>,
    pub source_model: Lenient<String>,
    pub usage: Lenient<ucf::Usage>,
    pub source_usage: Lenient<ucf::Usage>,
    pub stop_reason: Lenient<Failure>,
    pub error_message: Field<'a>,
    pub error_id: Lenient<u64>,
    pub retry_recovery: Option<de::IgnoredAny>,

    pub tool_call_id: Lenient<String>,
    pub is_error: Lenient<bool>,
    pub pruned_at: Option<de::IgnoredAny>,
    pub details: Option<&'a Raw>,

    #[serde(alias = "code")]
    pub command: Lenient<Text>,
    pub output: Lenient<Text>,
    pub exit_code: Lenient<i64>,
    pub exclude_from_context: Lenient<bool>,
    pub images: Lenient<Vec<Block<'a>>>,
    pub files: Lenient<Vec<Mention<'a>>>,
    pub summary: Lenient<Text>,
}

impl Message<'_> {
    pub fn failure(&self) -> Option<Failure> {
        const SILENT_ABORT: u64 = 0x0200_0000;
        let is_silent = self
            .error_id
            .0
            .is_some_and(|flags| flags & SILENT_ABORT != 0);
        if self.retry_recovery.is_some() {
            return Some(Failure::Error);
        }
        Some(match (self.stop_reason.0?, self.error_message.word()) {
            (Failure::Aborted, reason) if is_silent || reason == "__omp.silent_abort__" => {
                Failure::Superseded
            }
            // A request that is stopped before it goes out fails with its signal's reason.
            (
                Failure::Error,
                "This operation was aborted" | "The operation was aborted." | "Request was aborted",
            ) => Failure::Aborted,
            (failure, _) => failure,
        })
    }
}

#[derive(Deserialize)]
pub struct Mention<'a> {
    pub path: String,
    #[serde(default)]
    pub content: Text,
    #[serde(borrow)]
    pub image: Option<Block<'a>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum BlockType {
    Text,
    Thinking,
    RedactedThinking,
    ToolCall,
    Image,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, bound(deserialize = "'de: 'a"))]
pub struct Block<'a> {
    #[serde(rename = "type")]
    pub kind: BlockType,
    pub text: Option<&'a Raw>,
    pub thinking: Option<&'a Raw>,
    pub redacted: Lenient<bool>,
    pub id: Lenient<String>,
    pub name: Lenient<String>,
    pub arguments: Option<Json>,
    pub data: Option<&'a Raw>,
    pub mime_type: Lenient<String>,
    pub block: Field<'a>,
}

/// The call or the result of a tool that ran on the provider's side, as the provider sent it.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ServerBlock<'a> {
    #[serde(rename = "type")]
    pub kind: Field<'a>,
    pub id: Field<'a>,
    pub name: Field<'a>,
    pub input: Field<'a>,
    pub tool_use_id: Field<'a>,
    pub content: Field<'a>,
    pub is_error: Field<'a>,
}

pub type Content<'a> = fields::Content<Block<'a>>;

/// What a tool recorded for the screen.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, bound(deserialize = "'de: 'a"))]
pub struct Details<'a> {
    pub wall_time_ms: Option<de::IgnoredAny>,
    pub exit_code: Lenient<i64>,
    pub meta: Lenient<Meta>,
    pub full_output_path: Option<de::IgnoredAny>,

    pub path: Lenient<String>,
    pub diff: Option<&'a Raw>,
    pub op: Lenient<&'a str>,
    #[serde(rename = "move")]
    pub moved_to: Option<de::IgnoredAny>,
    pub per_file_results: Lenient<Vec<Details<'a>>>,
    pub recorded_diffs: Lenient<Vec<Diff>>,

    pub phases: Lenient<Vec<Phase>>,
    pub results: Lenient<Vec<Run<'a>>>,
    /// Subagents that were left running in the background.
    pub progress: Lenient<Vec<Run<'a>>>,
}

#[derive(Deserialize)]
pub struct Meta {
    pub truncation: Truncation,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Truncation {
    pub artifact_id: String,
}

#[derive(Deserialize)]
pub struct Phase {
    pub tasks: Vec<Lenient<Todo>>,
}

/// One run of a subagent: omp names its log, and pi's example extension keeps its messages here.
#[derive(Deserialize)]
pub struct Run<'a> {
    #[expect(
        dead_code,
        reason = "only required, to tell a run from the results of other tools"
    )]
    agent: de::IgnoredAny,
    pub id: Option<String>,
    #[serde(borrow)]
    pub messages: Option<&'a Raw>,
}

/// The details of a custom message: the skill that the user called, or the background jobs that have ended.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CustomDetails {
    pub name: String,
    pub args: Text,
    pub prompt: Option<Text>,
    pub jobs: Vec<Job>,
}

#[derive(Deserialize)]
pub struct Job {
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

impl Message<'_> {
    /// Whether it is a request that was refused for a rate limit.
    pub fn is_at_limit(&self) -> bool {
        let error = self.error_message.word();
        self.failure() == Some(Failure::Error)
            && (error.starts_with("429")
                || error.contains("usage limit")
                || error.contains("rate_limit"))
    }

    /// The model that wrote an answer, if it is known.
    pub fn author(&self) -> Option<String> {
        let model = self.source_model.get().or(self.model.get())?;
        (model != IMPORTED && model != NO_MODEL).then(|| model.clone())
    }
}
