//! The blocks of a message, as Anthropic's API has them.

use std::borrow::Cow;

use serde::Serialize;

use crate::ucf::{File, Json, Text};

/// Blocks, written as a plain string when they are one text.
#[derive(Default)]
pub struct Content<'a>(pub Vec<ApiBlock<'a>>);

impl Serialize for Content<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0[..] {
            [ApiBlock::Text { text }] => text.serialize(serializer),
            blocks => blocks.serialize(serializer),
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ApiBlock<'a> {
    Text {
        text: Cow<'a, Text>,
    },
    Thinking {
        thinking: &'a Text,
        signature: &'static str,
    },
    Image {
        source: Base64<'a>,
    },
    ToolUse {
        id: &'a str,
        name: Cow<'a, str>,
        input: &'a Json,
    },
    ToolResult(Outcome<'a>),
}

#[derive(Serialize)]
pub struct Outcome<'a> {
    pub tool_use_id: &'a str,
    pub content: Content<'a>,
    pub is_error: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
pub struct Base64<'a> {
    media_type: &'a str,
    data: Option<&'a Text>,
}

pub fn image(file: &File) -> ApiBlock<'_> {
    ApiBlock::Image {
        source: Base64 {
            media_type: file.media_type(),
            data: file.data.as_ref(),
        },
    }
}
