//! The lines of a rollout, as they are read.

use serde::Deserialize;

use crate::client::kit::fields::Field;
use crate::ucf::{RawTime, Text, Usage};

/// The parts of a message or an output. A string is one part.
pub fn parts(field: Field) -> Vec<Content> {
    let lone = |text| Content {
        text,
        ..Content::default()
    };
    if field.source().starts_with('"') {
        return vec![lone(field)];
    }
    field.parse().unwrap_or_else(|| {
        let parts: Vec<Field> = field.parse().unwrap_or_default();
        parts
            .into_iter()
            .map(|part| part.parse().unwrap_or_else(|| lone(part)))
            .collect()
    })
}

/// The text in a field's parts.
pub fn texts(field: Field) -> Vec<Text> {
    parts(field)
        .iter()
        .filter_map(|part| part.text.text())
        .collect()
}

#[derive(Deserialize)]
pub struct Record<'a> {
    #[serde(default, borrow)]
    pub timestamp: RawTime<'a>,
    #[serde(default, borrow)]
    pub ordinal: Field<'a>,
    #[serde(rename = "type")]
    pub channel: Channel,
    #[serde(borrow)]
    pub payload: Payload<'a>,
}

/// The `type` of a line.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    SessionMeta,
    TurnContext,
    /// What the model sees.
    ResponseItem,
    /// What the screen shows.
    EventMsg,
    Compacted,
    TokenUsageRecord,
    /// Mail between agents, before that was a response item.
    InterAgentCommunication,
    #[serde(
        rename = "world_state",
        alias = "inter_agent_communication_metadata",
        alias = "retained_context"
    )]
    #[serde(
        alias = "security_risk_score",
        alias = "dynamic_tools_updated",
        alias = "id_allocation"
    )]
    Bookkeeping,
    #[serde(other)]
    Unknown,
}

/// The `type` of a response item, an event or a display item. The two generations of display records share variants.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Message,
    Reasoning,
    FunctionCall,
    CustomToolCall,
    LocalShellCall,
    #[serde(
        rename = "function_call_output",
        alias = "custom_tool_call_output",
        alias = "local_shell_call_output"
    )]
    Output,
    WebSearchCall,
    ImageGenerationCall,
    /// As a response item, mail between agents.
    AgentMessage,
    #[serde(alias = "compaction_summary", alias = "context_compaction")]
    Compaction,
    #[serde(
        rename = "additional_tools",
        alias = "configuration_update",
        alias = "tool_search_call",
        alias = "tool_search_output",
        alias = "ghost_snapshot",
        alias = "compaction_trigger"
    )]
    Bookkeeping,
    #[serde(alias = "turn_started")]
    TaskStarted,
    #[serde(alias = "turn_complete")]
    TaskComplete,
    TurnAborted,
    ThreadRolledBack,
    ThreadGoalUpdated,
    #[serde(rename = "EnteredReviewMode", alias = "entered_review_mode")]
    Review,
    TokenCount,
    ItemCompleted,
    #[serde(rename = "Reasoning", alias = "agent_reasoning")]
    ShownReasoning,
    #[serde(rename = "CommandExecution", alias = "exec_command_end")]
    Command,
    #[serde(rename = "FileChange", alias = "patch_apply_end")]
    FileChange,
    #[serde(rename = "ImageView", alias = "view_image_tool_call")]
    ImageView,
    #[serde(
        rename = "McpToolCall",
        alias = "mcp_tool_call_end",
        alias = "DynamicToolCall"
    )]
    OtherTool,
    #[serde(rename = "SubAgentActivity", alias = "sub_agent_activity")]
    SubagentActivity,
    #[default]
    #[serde(other)]
    Unknown,
}

/// The payload of any line, or an item inside one.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Payload<'a> {
    #[serde(rename = "type")]
    pub kind: Type,
    pub id: Field<'a>,
    pub status: Field<'a>,
    /// Marks the state lines of a bare rollout.
    pub record_type: Field<'a>,

    pub role: Field<'a>,
    pub content: Field<'a>,
    pub summary: Field<'a>,
    #[serde(rename = "internal_chat_message_metadata_passthrough")]
    pub labels: Field<'a>,
    pub author: Field<'a>,
    pub recipient: Field<'a>,
    pub trigger_turn: Field<'a>,
    pub encrypted_content: Field<'a>,

    pub call_id: Field<'a>,
    pub name: Field<'a>,
    pub namespace: Field<'a>,
    pub arguments: Field<'a>,
    pub input: Field<'a>,
    pub action: Field<'a>,
    pub output: Field<'a>,
    pub result: Field<'a>,
    pub revised_prompt: Field<'a>,

    pub message: Field<'a>,
    pub replacement_history: Option<Vec<Payload<'a>>>,

    pub model: Field<'a>,
    pub cwd: Field<'a>,
    pub turn_id: Field<'a>,
    pub reason: Field<'a>,
    pub num_turns: Field<'a>,
    pub goal: Field<'a>,
    pub target: Field<'a>,
    pub user_facing_hint: Field<'a>,
    pub usage: Option<Tokens>,
    pub info: Option<TokenInfo>,

    pub item: Option<Box<Payload<'a>>>,
    pub command: Field<'a>,
    pub aggregated_output: Field<'a>,
    pub exit_code: Field<'a>,
    pub changes: Field<'a>,
    pub stdout: Field<'a>,
    pub stderr: Field<'a>,
    pub success: Field<'a>,
    pub path: Field<'a>,
    pub event_id: Field<'a>,
    pub agent_thread_id: Field<'a>,
    #[serde(rename = "kind")]
    pub activity: Field<'a>,
    pub text: Field<'a>,
    pub summary_text: Field<'a>,
    /// Ours: reasoning that is shown, with no response item that sends it.
    pub unsent: Field<'a>,
    /// Ours: a diff made from a call's arguments, not recorded against the file.
    pub derived: Field<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Assistant,
    #[serde(alias = "system")]
    Developer,
}

impl Payload<'_> {
    /// The call that a response item or a display record is about.
    pub fn call_id(&self) -> String {
        self.call_id
            .string()
            .or_else(|| self.event_id.string())
            .or_else(|| self.id.string())
            .unwrap_or_default()
    }

    /// Whether a display record shows a call that failed.
    pub fn failed(&self) -> bool {
        let result = self.result.source();
        matches!(self.status.parse(), Some("failed" | "declined"))
            || self.success.parse() == Some(false)
            || result.starts_with(r#"{"Err""#)
            || result.contains(r#""isError":true"#)
    }
}

/// A part of a message or an output.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Content<'a> {
    #[serde(alias = "refusal")]
    pub text: Field<'a>,
    #[serde(alias = "audio_url")]
    pub image_url: Field<'a>,
    pub encrypted_content: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TokenInfo {
    pub total_token_usage: Tokens,
    pub last_token_usage: Tokens,
}

/// Token counts as OpenAI gives them: the input includes what was cached.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(default)]
pub struct Tokens {
    input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
    output_tokens: u64,
    reasoning_output_tokens: u64,
    total_tokens: u64,
}

impl Tokens {
    /// A total alone, as Codex reports the size of a context that no request has measured.
    pub fn estimate(total_tokens: u64) -> Self {
        Self {
            total_tokens,
            ..Self::default()
        }
    }

    /// These counts and those of one more request. Codex reads them as signed numbers.
    pub fn plus(self, usage: Usage) -> Self {
        let sum = |counts: &[u64]| {
            counts
                .iter()
                .copied()
                .fold(0, u64::saturating_add)
                .min(i64::MAX as u64)
        };
        let input = sum(&[usage.input, usage.cache_read, usage.cache_write]);
        Self {
            input_tokens: sum(&[self.input_tokens, input]),
            cached_input_tokens: sum(&[self.cached_input_tokens, usage.cache_read]),
            cache_write_input_tokens: sum(&[self.cache_write_input_tokens, usage.cache_write]),
            output_tokens: sum(&[self.output_tokens, usage.output]),
            reasoning_output_tokens: sum(&[self.reasoning_output_tokens, usage.reasoning]),
            total_tokens: sum(&[self.total_tokens, input, usage.output]),
        }
    }

    pub fn usage(self) -> Usage {
        let cache_read = self.cached_input_tokens;
        let cache_write = self.cache_write_input_tokens;
        let input = self
            .input_tokens
            .saturating_sub(cache_read)
            .saturating_sub(cache_write);
        Usage {
            input,
            cache_read,
            cache_write,
            output: self.output_tokens,
            reasoning: self.reasoning_output_tokens,
        }
    }
}
