//! The records of a log, as they are written.
//!
//! Three fields are chatport's own, and both clients pass over them: `parentCallId` in a child's header, and
//! `sourceUsage` and `recordedDiffs` in messages.

use serde::{Serialize, Serializer};

use super::display::Card;
use crate::ucf::{self, File, Json, Part, Text, Timestamp};

#[derive(Serialize)]
#[serde(tag = "type", rename = "title", rename_all = "camelCase")]
pub struct Slot<'a> {
    pub v: u32,
    pub title: &'a str,
    pub source: &'a str,
    pub updated_at: Timestamp,
    pub pad: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "session", rename_all = "camelCase")]
pub struct Header<'a> {
    pub version: u32,
    pub id: &'a str,
    pub timestamp: Timestamp,
    pub cwd: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_session: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_call_id: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub struct Id(pub u32);

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:08x}", self.0))
    }
}

/// The id of the entry that another hangs on.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Parent<'a> {
    Own(Id),
    Stored(&'a str),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<'a> {
    #[serde(rename = "type")]
    pub kind: &'a str,
    pub id: Id,
    pub parent_id: Option<Parent<'a>>,
    pub timestamp: Timestamp,
    #[serde(flatten)]
    pub body: Body<'a>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Body<'a> {
    Message {
        message: Message<'a>,
    },
    CustomMessage {
        custom_type: &'a str,
        content: Vec<Block<'a>>,
        display: bool,
    },
    Compaction {
        summary: &'a Text,
        first_kept_entry_id: Id,
        tokens_before: usize,
    },
    ResetBoundary {},
    SessionInfo {
        name: &'a str,
    },
    SessionInit {
        system_prompt: &'a str,
        task: &'a str,
        tools: &'a [&'a str],
        restrict_tool_names: bool,
    },
    OmpModel {
        model: &'a str,
    },
    PiModel {
        provider: &'a str,
        model_id: &'a str,
    },
}

#[derive(Serialize)]
#[serde(
    tag = "role",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Message<'a> {
    User {
        content: Vec<Block<'a>>,
        attribution: &'a str,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        synthetic: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        custom_type: Option<&'a str>,
        timestamp: i64,
    },
    Assistant {
        content: Vec<Block<'a>>,
        api: &'a str,
        provider: &'a str,
        model: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        source_model: Option<&'a str>,
        usage: NoUsage,
        #[serde(skip_serializing_if = "Option::is_none")]
        source_usage: Option<ucf::Usage>,
        stop_reason: &'a str,
        timestamp: i64,
    },
    ToolResult {
        tool_call_id: &'a str,
        tool_name: &'a str,
        content: Vec<Block<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        details: Option<Card<'a>>,
        is_error: bool,
        timestamp: i64,
    },
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Block<'a> {
    Text {
        text: &'a Text,
    },
    Thinking {
        thinking: &'a Text,
    },
    ToolCall {
        id: &'a str,
        name: &'a str,
        arguments: &'a Json,
    },
    Image {
        data: Option<&'a Text>,
        mime_type: &'a str,
    },
}

/// omp's screen crashes unless every count is there, and a count from another model can set off a compaction.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NoUsage {
    input: u8,
    output: u8,
    cache_read: u8,
    cache_write: u8,
    total_tokens: u8,
    cost: NoCost,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct NoCost {
    input: u8,
    output: u8,
    cache_read: u8,
    cache_write: u8,
    total: u8,
}

impl<'a> Block<'a> {
    pub fn of_part(part: &'a Part) -> Self {
        match part {
            Part::Text(text) => Self::Text { text },
            Part::File(file) => Self::of_image(file),
        }
    }

    pub fn of_image(file: &'a File) -> Self {
        Self::Image {
            data: file.data.as_ref(),
            mime_type: file.media_type(),
        }
    }

    pub fn of_step(block: &'a ucf::Block) -> Self {
        match block {
            ucf::Block::Text(text) => Self::Text { text },
            ucf::Block::Reasoning(thinking) => Self::Thinking { thinking },
            ucf::Block::Call(call) => Self::ToolCall {
                id: &call.id,
                name: &call.name,
                arguments: &call.args,
            },
        }
    }

    pub fn text_bytes(&self) -> usize {
        match self {
            Self::Text { text } | Self::Thinking { thinking: text } => text.len(),
            Self::ToolCall { arguments, .. } => arguments.as_str().len(),
            Self::Image { .. } => 0,
        }
    }
}
