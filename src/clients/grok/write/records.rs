//! The records of `updates.jsonl`, as they are written.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::LazyLock;

use serde::{Serialize, Serializer};

use crate::ucf::{Diff, File, Json, Text, Timestamp, Todo, TodoStatus, Usage};

#[derive(Serialize)]
pub struct Notification<'a> {
    pub timestamp: i64,
    pub method: &'static str,
    pub params: Params<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Params<'a> {
    pub session_id: &'a str,
    pub update: Update<'a>,
    #[serde(rename = "_meta")]
    pub meta: Timing,
}

/// There is no `totalTokens`: Grok would trust it over the real size of the context.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    pub agent_timestamp_ms: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream_start_ms: Option<i64>,
}

#[derive(Serialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case")]
pub enum Update<'a> {
    UserMessageChunk(Chunk<'a>),
    AgentMessageChunk(Chunk<'a>),
    AgentThoughtChunk(Chunk<'a>),
    #[serde(rename_all = "camelCase")]
    ToolCall {
        tool_call_id: &'a str,
        title: Cow<'a, str>,
        kind: &'static str,
        raw_input: &'a Json,
        #[serde(rename = "_meta")]
        meta: Meta<'a>,
    },
    #[serde(rename = "tool_call_update", rename_all = "camelCase")]
    ToolResult {
        tool_call_id: &'a str,
        status: &'static str,
        content: Vec<Content<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        raw_output: Option<Output<'a>>,
        #[serde(rename = "_meta")]
        meta: Meta<'a>,
    },
    Plan {
        entries: Vec<PlanEntry<'a>>,
    },
    TurnCompleted {
        prompt_id: String,
        stop_reason: &'static str,
        elapsed_ms: u64,
        #[serde(skip_serializing_if = "TurnUsage::is_empty")]
        usage: TurnUsage,
    },
    CompactionCheckpoint {
        #[serde(flatten)]
        checkpoint: &'a Checkpoint,
        checkpoint_file: String,
    },
    AutoCompactCompleted {
        tokens_before: usize,
        tokens_after: usize,
    },
    SubagentSpawned {
        subagent_id: &'a str,
        parent_session_id: &'a str,
        child_session_id: &'a str,
        subagent_type: &'static str,
        description: &'a str,
        /// Our own addition, which Grok ignores.
        #[serde(rename = "toolCallId")]
        call: &'a str,
    },
    SubagentFinished {
        subagent_id: &'a str,
        child_session_id: &'a str,
        status: &'static str,
        tool_calls: usize,
        turns: usize,
        duration_ms: u64,
    },
}

impl Update<'_> {
    /// The kinds that the Agent Client Protocol does not have go under Grok's own method.
    pub fn method(&self) -> &'static str {
        match self {
            Self::TurnCompleted { .. }
            | Self::CompactionCheckpoint { .. }
            | Self::AutoCompactCompleted { .. }
            | Self::SubagentSpawned { .. }
            | Self::SubagentFinished { .. } => "_x.ai/session/update",
            _ => "session/update",
        }
    }
}

#[derive(Serialize)]
pub struct Chunk<'a> {
    pub content: Piece<'a>,
    #[serde(rename = "_meta")]
    pub meta: Meta<'a>,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_index: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hide_from_scrollback: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_id: Option<&'a str>,
    #[serde(rename = "x.ai/tool", skip_serializing_if = "Option::is_none")]
    pub tool: Option<Named<'a>>,
    /// Our own addition, which marks a text that is only for the screen.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_placeholder: bool,
    /// Our own addition, which Grok ignores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diffs: Option<&'a [Diff]>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Named<'a> {
    pub name: &'a str,
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum Piece<'a> {
    Text { text: &'a Text },
    Image { data: &'a Text, mime_type: &'a str },
}

impl<'a> Piece<'a> {
    pub fn image(file: &'a File) -> Option<Self> {
        Some(Self::Image {
            data: file.data.as_ref()?,
            mime_type: file.media_type(),
        })
    }
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum Content<'a> {
    Content {
        content: Piece<'a>,
    },
    Diff {
        path: Text,
        old_text: Option<&'a Text>,
        new_text: Cow<'a, Text>,
        #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
        meta: Option<Hunks>,
    },
}

/// Drawn instead of a diff's two texts, with the real line numbers.
#[derive(Serialize)]
pub struct Hunks {
    pub details: Vec<Hunk>,
}

#[derive(Default, Serialize)]
pub struct Hunk {
    pub old_string: String,
    pub new_string: String,
    pub old_line: usize,
    pub new_line: usize,
    pub context_before: &'static str,
    pub context_after: &'static str,
    pub line_prefix: &'static str,
}

/// A tool's own record, for the tools whose output the screen takes from nowhere else.
#[derive(Serialize)]
#[serde(tag = "type")]
pub enum Output<'a> {
    Bash {
        #[serde(serialize_with = "as_bytes")]
        output: Cow<'a, str>,
        output_for_prompt: Text,
        exit_code: i32,
        command: &'a Text,
        truncated: bool,
        timed_out: bool,
        current_dir: &'a str,
        output_file: &'a str,
        total_bytes: usize,
    },
    ListDir {
        #[serde(rename = "Content")]
        listing: Listing<'a>,
    },
}

#[derive(Serialize)]
pub struct Listing<'a> {
    pub content: &'a Text,
    pub absolute_root_path: &'a str,
}

#[derive(Serialize)]
pub struct PlanEntry<'a> {
    content: &'a Text,
    priority: &'static str,
    status: TodoStatus,
}

impl<'a> From<&'a Todo> for PlanEntry<'a> {
    fn from(todo: &'a Todo) -> Self {
        Self {
            content: &todo.content,
            priority: "medium",
            status: todo.status,
        }
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnUsage {
    input_tokens: u64,
    output_tokens: u64,
    total_tokens: u64,
    cached_read_tokens: u64,
    cache_creation_tokens: u64,
    reasoning_tokens: u64,
    model_calls: u64,
}

impl TurnUsage {
    pub fn add(&mut self, usage: Usage) {
        let input = usage
            .input
            .saturating_add(usage.cache_read)
            .saturating_add(usage.cache_write);
        for (sum, count) in [
            (&mut self.input_tokens, input),
            (&mut self.output_tokens, usage.output),
            (&mut self.total_tokens, input.saturating_add(usage.output)),
            (&mut self.cached_read_tokens, usage.cache_read),
            (&mut self.cache_creation_tokens, usage.cache_write),
            (&mut self.reasoning_tokens, usage.reasoning),
            (&mut self.model_calls, 1),
        ] {
            *sum = sum.saturating_add(count);
        }
    }

    fn is_empty(&self) -> bool {
        self.model_calls == 0
    }
}

/// What a checkpoint's file and its marker in the updates have in common.
#[derive(Serialize)]
pub struct Checkpoint {
    pub checkpoint_id: String,
    /// The index of the next prompt.
    pub prompt_index_at_compaction: usize,
    pub schema_version: u8,
    pub created_at: Timestamp,
}

impl Checkpoint {
    pub fn file(&self) -> String {
        format!("compaction_checkpoints/{}.json", self.checkpoint_id)
    }
}

fn as_bytes<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(text.as_bytes())
}

/// Command output is stored as a list of numbers, which makes up most of the log. This spells them from a table.
pub struct ByteLists;

impl serde_json::ser::Formatter for ByteLists {
    fn write_byte_array<W: ?Sized + Write>(&mut self, out: &mut W, bytes: &[u8]) -> io::Result<()> {
        static SPELLINGS: LazyLock<[([u8; 4], usize); 256]> = LazyLock::new(|| {
            std::array::from_fn(|byte| {
                let spelled = format!(",{byte}");
                (
                    std::array::from_fn(|place| {
                        spelled.as_bytes().get(place).copied().unwrap_or(0)
                    }),
                    spelled.len(),
                )
            })
        });
        let spellings = &*SPELLINGS;
        let mut list = vec![0; 4 * bytes.len() + 1];
        let mut end = 0;
        for &byte in bytes {
            let (spelled, length) = &spellings[usize::from(byte)];
            list[end..end + 4].copy_from_slice(spelled);
            end += length;
        }
        list[0] = b'[';
        out.write_all(&list[..end.max(1)])?;
        out.write_all(b"]")
    }
}
