//! The content of a prompt or a result.

use serde::Deserialize;

use super::records::{ApiBlock, Content};
use crate::ucf::{File, Note, Notes, Part, Text};

/// The texts and files of a prompt or a result.
pub fn parts(content: Content, notes: &mut Notes) -> Vec<Part> {
    let blocks = match content {
        Content::Text(text) => return vec![Part::Text(text)],
        Content::Blocks(blocks) => blocks,
    };
    let part = |block: &ApiBlock| match block.kind.word() {
        "text" => block.text.text().map(Part::Text),
        "image" | "document" => file(block).map(Part::from),
        "tool_reference" => block.tool_name.text().map(Part::Text),
        unknown => {
            notes.remember_type(unknown);
            None
        }
    };
    let parts: Vec<Part> = blocks.iter().filter_map(part).collect();
    notes.add_many(Note::UnknownRecord, blocks.len() - parts.len());
    parts
}

fn file(block: &ApiBlock) -> Option<File> {
    #[derive(Deserialize)]
    struct Source {
        #[serde(rename = "type")]
        kind: String,
        media_type: Option<String>,
        data: Option<Text>,
        url: Option<Text>,
    }
    let Source {
        kind,
        media_type,
        data,
        url,
    } = block.source.parse()?;
    let (data, content) = if kind == "text" {
        (None, data)
    } else {
        (data, None)
    };
    let inline = || File {
        name: block.title.string(),
        media_type,
        data,
        content,
        pixels: None,
    };
    Some(url.as_ref().map_or_else(inline, File::from_url))
}
