//! The rules that a log must keep beyond reading back right. Most of them show only on the client's screen.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Result;
use crate::client::kit::fields::Field;
use crate::client::kit::rules::Rules;
use crate::clients::pi::read::records::{BlockType, Role, Type};
use crate::clients::pi::{Flavor, SLOT_BYTES};
use crate::error::At;
use crate::ucf::Json;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(rename = "type")]
    kind: Type,
    id: Option<String>,
    parent_id: Option<String>,
    pad: Option<IgnoredAny>,
    #[serde(default, borrow)]
    message: Field<'a>,
}

#[derive(Deserialize)]
struct Message {
    role: Role,
}

#[derive(Deserialize)]
struct Answer {
    content: Vec<Block>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    total_tokens: Option<u64>,
    cost: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block {
    #[serde(rename = "type")]
    kind: BlockType,
    arguments: Option<Json>,
    thinking_signature: Option<IgnoredAny>,
}

pub fn violations(flavor: Flavor, path: &Path, rules: &mut Rules) -> Result<()> {
    let header_line = usize::from(flavor == Flavor::Omp);
    let mut leaf = None;
    for (number, line) in BufReader::new(File::open(path).at(path)?)
        .split(b'\n')
        .enumerate()
    {
        let line = line.at(path)?;
        let Ok(entry) = serde_json::from_slice::<Entry>(&line) else {
            rules.require(false, "a line is no entry");
            continue;
        };
        if number < header_line {
            let is_slot =
                entry.kind == Type::Title && entry.pad.is_some() && line.len() + 1 == SLOT_BYTES;
            rules.require(is_slot, "the first line is not a title slot of 256 bytes");
        } else if number == header_line {
            rules.require(
                entry.kind == Type::Session && entry.id.is_some(),
                "the header is missing",
            );
        } else {
            rules.require(
                entry.id.is_some() && entry.parent_id == leaf,
                "an entry does not follow the one before it",
            );
            leaf = entry.id;
        }
        if !matches!(
            entry.message.parse(),
            Some(Message {
                role: Role::Assistant
            })
        ) {
            continue;
        }
        let Some(Answer { content, usage }) = entry.message.parse() else {
            rules.require(false, "an answer has another shape");
            continue;
        };
        let is_zero =
            usage.is_some_and(|usage| usage.total_tokens == Some(0) && usage.cost.is_some());
        rules.require(is_zero, "an answer's usage is incomplete or not zero");
        for Block {
            kind,
            arguments,
            thinking_signature,
        } in content
        {
            let fits = kind != BlockType::ToolCall
                || arguments.is_some_and(|arguments| arguments.is_object());
            rules.require(fits, "a call's arguments are not an object");
            rules.require(thinking_signature.is_none(), "reasoning has a signature");
        }
    }
    Ok(())
}
