//! The lines of a rollout, as they are written. Codex skips a line in silence if any member has another shape.

use std::borrow::Cow;

use serde::Serialize;

use crate::clients::codex::changes::Changes;
use crate::clients::codex::records::Tokens;
use crate::ucf::{Json, Text, Timestamp};

#[derive(Serialize)]
pub struct Line<'a> {
    pub timestamp: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ordinal: Option<u64>,
    #[serde(flatten)]
    pub body: Body<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "payload", rename_all = "snake_case")]
pub enum Body<'a> {
    SessionMeta(Meta<'a>),
    ResponseItem(Item<'a>),
    EventMsg(Event<'a>),
    Compacted {
        message: &'a Text,
        replacement_history: Vec<Item<'a>>,
    },
}

/// It has no `base_instructions`, and no `turn_context` follows it: Codex would use them instead of the user's own.
#[derive(Serialize)]
pub struct Meta<'a> {
    pub session_id: &'a str,
    pub id: &'a str,
    pub timestamp: Timestamp,
    pub cwd: &'a str,
    pub originator: &'a str,
    pub cli_version: &'a str,
    pub source: Source<'a>,
    pub model_provider: &'a str,
    #[serde(flatten)]
    pub child: Option<Child<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_mode: Option<&'a str>,
    /// Without it a resumed thread lacks the current subagent tools.
    pub multi_agent_version: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git: Option<Git<'a>>,
}

#[derive(Serialize)]
pub struct Git<'a> {
    pub branch: &'a str,
}

#[derive(Clone, Copy, Serialize)]
pub struct Child<'a> {
    pub parent_thread_id: &'a str,
    pub agent_path: &'a str,
    pub agent_nickname: &'a str,
    pub thread_source: &'a str,
}

/// The picker lists only the sources that a person types in.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source<'a> {
    Cli,
    Subagent(Spawned<'a>),
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Spawned<'a> {
    ThreadSpawn {
        parent_thread_id: &'a str,
        depth: usize,
        agent_path: &'a str,
        agent_nickname: &'a str,
    },
}

/// What the model sees. No item has an `id`, which the provider would look up.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Item<'a> {
    Message {
        role: &'a str,
        content: Vec<Content<'a>>,
        #[serde(
            rename = "internal_chat_message_metadata_passthrough",
            skip_serializing_if = "Option::is_none"
        )]
        labels: Option<Labels>,
    },
    FunctionCall {
        name: &'a str,
        arguments: &'a str,
        call_id: &'a str,
    },
    CustomToolCall {
        call_id: &'a str,
        name: &'a str,
        input: &'a Json,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Output<'a>,
    },
    CustomToolCallOutput {
        call_id: &'a str,
        output: Output<'a>,
    },
}

#[derive(Serialize)]
pub struct Labels {
    pub content_item_kinds: Vec<&'static str>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Output<'a> {
    Text(Cow<'a, Text>),
    Parts(Vec<Content<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Content<'a> {
    InputText { text: Cow<'a, Text> },
    OutputText { text: &'a Text },
    InputImage { image_url: Text },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event<'a> {
    TaskStarted {
        turn_id: &'a str,
        started_at: i64,
    },
    /// Without its duration the screen hides a turn's work, with no line to unfold it by.
    TaskComplete {
        turn_id: &'a str,
        completed_at: i64,
        duration_ms: i64,
    },
    TurnAborted {
        turn_id: &'a str,
        reason: &'a str,
        completed_at: i64,
        duration_ms: i64,
    },
    TokenCount {
        info: Option<TokenInfo>,
    },
    ItemCompleted {
        thread_id: &'a str,
        turn_id: &'a str,
        item: Shown<'a>,
        completed_at_ms: i64,
    },

    // What a legacy rollout has instead of `ItemCompleted`.
    UserMessage {
        message: &'a Text,
        images: Vec<Text>,
    },
    AgentMessage {
        message: &'a Text,
    },
    AgentReasoning {
        unsent: bool,
        text: &'a Text,
    },
    PatchApplyEnd {
        call_id: &'a str,
        turn_id: &'a str,
        success: bool,
        #[serde(flatten)]
        edit: Edit<'a>,
    },
    McpToolCallEnd {
        call_id: &'a str,
        invocation: Invocation<'a>,
        duration: Duration,
        result: McpResult<'a>,
    },
    SubAgentActivity {
        event_id: &'a str,
        occurred_at_ms: i64,
        #[serde(flatten)]
        activity: Activity<'a>,
    },
    ContextCompacted,
}

#[derive(Serialize)]
pub struct TokenInfo {
    pub total_token_usage: Tokens,
    pub last_token_usage: Tokens,
}

/// What the screen shows of a paginated rollout. Of two items with one `id`, it shows only one.
#[derive(Serialize)]
#[serde(tag = "type")]
pub enum Shown<'a> {
    UserMessage {
        id: &'a str,
        content: Vec<ShownPart<'a>>,
    },
    AgentMessage {
        id: &'a str,
        content: [ShownPart<'a>; 1],
    },
    Reasoning {
        unsent: bool,
        id: &'a str,
        summary_text: [&'a Text; 1],
    },
    CommandExecution {
        id: &'a str,
        command: (&'a str, &'a str, &'a Text),
        cwd: &'a str,
        parsed_cmd: [Parsed<'a>; 1],
        source: &'a str,
        status: Status,
        aggregated_output: &'a Text,
        exit_code: i32,
    },
    FileChange {
        id: &'a str,
        #[serde(flatten)]
        edit: Edit<'a>,
    },
    ImageView {
        id: &'a str,
        path: String,
    },
    WebSearch {
        id: &'a str,
        query: &'a Text,
        action: Search<'a>,
    },
    McpToolCall {
        id: &'a str,
        #[serde(flatten)]
        invocation: Invocation<'a>,
        status: Status,
        result: McpOutput<'a>,
    },
    SubAgentActivity {
        id: &'a str,
        #[serde(flatten)]
        activity: Activity<'a>,
    },
    ContextCompaction {
        id: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ShownPart<'a> {
    Text {
        text: &'a Text,
    },
    Image {
        image_url: Text,
    },
    #[serde(rename = "Text")]
    Answer {
        text: &'a Text,
    },
}

/// What a command does, by which the screen groups it.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Parsed<'a> {
    Unknown { cmd: &'a Text },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Search<'a> {
    Search { query: &'a Text },
    OpenPage { url: &'a Text },
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Completed,
    Failed,
}

#[derive(Serialize)]
pub struct Edit<'a> {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub derived: bool,
    pub changes: Changes,
    pub status: Status,
    pub stdout: &'a str,
    pub stderr: &'a str,
}

#[derive(Serialize)]
pub struct Activity<'a> {
    pub kind: &'a str,
    pub agent_thread_id: &'a str,
    pub agent_path: &'a str,
}

#[derive(Serialize)]
pub struct Invocation<'a> {
    pub server: &'a str,
    pub tool: &'a str,
    pub arguments: &'a Json,
}

#[derive(Default, Serialize)]
pub struct Duration {
    secs: u64,
    nanos: u32,
}

#[derive(Serialize)]
pub enum McpResult<'a> {
    Ok(McpOutput<'a>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct McpOutput<'a> {
    pub content: [ShownPart<'a>; 1],
    pub is_error: bool,
}
