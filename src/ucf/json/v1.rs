//! Version 1, as the Node chatport wrote it: brought into the shape of version 2, and then read as that.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::read::{Block, BlockType, Compaction, Document, Message, Role};
use crate::ucf::{Delegations, File, Note, Notes, Raw, Session, Text};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata {
    kind: Option<String>,
    message: Option<Text>,
    replacement_history: Option<Vec<Replacement>>,
    subagent: Option<bool>,
    agent_id: Option<String>,
    #[serde(rename = "parentToolUseID")]
    parent_call: Option<String>,
}

#[derive(Deserialize)]
struct Replacement {
    content: Option<Vec<Piece>>,
}

/// A text or an image, in the words of Anthropic's or OpenAI's API.
#[derive(Deserialize)]
struct Piece {
    text: Option<Text>,
    source: Option<Bytes>,
    image_url: Option<Text>,
}

#[derive(Deserialize)]
struct Bytes {
    media_type: String,
    data: Text,
}

#[derive(Deserialize)]
struct Model {
    model: Option<String>,
}

#[derive(Deserialize)]
struct Output<'a> {
    #[serde(borrow)]
    output: Option<&'a Raw>,
}

fn typed<'a, T: Deserialize<'a>>(raw: Option<&'a Raw>) -> Option<T> {
    serde_json::from_str(raw?.get()).ok()
}

pub(super) fn session(mut document: Document, notes: &mut Notes) -> Result<Session, String> {
    // Subagents' messages are mixed into the main list.
    let mut main = Vec::new();
    let mut children: Vec<(Metadata, Vec<Message>)> = Vec::new();
    let mut places = HashMap::new();
    for message in std::mem::take(&mut document.messages) {
        let metadata: Metadata = typed(message.metadata).unwrap_or_default();
        if metadata.subagent != Some(true) {
            main.push(message);
        } else if let Some((_, messages)) = places
            .get(&metadata.agent_id)
            .and_then(|&at: &usize| children.get_mut(at))
        {
            messages.push(message);
        } else {
            places.insert(metadata.agent_id.clone(), children.len());
            children.push((metadata, vec![message]));
        }
    }
    // For Codex, `model` holds the provider.
    let by_source: Option<HashMap<String, Model>> = typed(document.metadata);
    document.messages = upgrade(main, notes);
    let mut session = document.session(notes)?;
    let selection = session
        .model
        .as_ref()
        .and_then(|model| serde_json::from_str::<Model>(model).ok());
    let named = by_source
        .into_iter()
        .flat_map(HashMap::into_values)
        .chain(selection)
        .find_map(|found| found.model);
    session.model = named.or(session.model);
    session
        .title
        .take_if(|title| Some(&*title) == session.cwd.as_ref());

    // Where no link was recorded, a child belongs to the next call whose arguments hold its first prompt.
    let mut starters = Delegations::default();
    for call in session.calls().filter(|_| !children.is_empty()) {
        for argument in call.args.strings().collect::<HashSet<_>>() {
            starters.add(argument, call.id.clone());
        }
    }
    for (metadata, messages) in children {
        let mut document = Document::default();
        document.messages = upgrade(messages, notes);
        let child = document.session(notes)?;
        let parent_call = metadata.parent_call.or(starters.claim(&child));
        session.children.push(Session {
            id: metadata.agent_id,
            parent_call,
            ..child
        });
    }
    Ok(session)
}

fn upgrade<'a>(mut messages: Vec<Message<'a>>, notes: &mut Notes) -> Vec<Message<'a>> {
    let blocks = messages
        .iter_mut()
        .flat_map(|message| message.blocks().iter());
    let answered: HashSet<String> = blocks
        .filter(|block| block.r#type == BlockType::ToolResult)
        .filter_map(|block| block.call_id.clone())
        .collect();
    let mut prompts: HashMap<Text, String> = HashMap::new();
    let mut upgraded: Vec<Message> = Vec::new();
    for (number, mut message) in messages.into_iter().enumerate() {
        message.id = Some(number.to_string());
        *message.blocks() = mended(std::mem::take(message.blocks()), number, &answered);
        // T3 Code's and Synara's calls are in system messages, as activities.
        if message.role == Role::System && has_results(&message) {
            message.role = Role::Assistant;
            message
                .blocks()
                .retain(|block| block.r#type != BlockType::Text);
        }
        match (message.role, upgraded.last_mut()) {
            (Role::System, _) => match typed::<Metadata>(message.metadata) {
                Some(metadata) if metadata.kind.as_deref() == Some("compaction") => {
                    compact(&mut message, metadata, &prompts);
                }
                _ => {
                    notes.add(Note::InjectedText);
                    continue;
                }
            },
            // Codex's responses are stored an item at a time.
            (Role::Assistant, Some(last)) if last.role == Role::Assistant && !has_results(last) => {
                last.blocks().append(message.blocks());
                continue;
            }
            (Role::User, _) => {
                let texts = message
                    .blocks()
                    .iter()
                    .filter(|block| block.r#type == BlockType::Text);
                prompts.extend(
                    texts.filter_map(|block| Some((block.text.clone()?, number.to_string()))),
                );
            }
            _ => {}
        }
        upgraded.push(message);
    }
    upgraded
}

fn has_results(message: &Message) -> bool {
    message
        .blocks
        .iter()
        .flatten()
        .last()
        .is_some_and(|block| block.r#type == BlockType::ToolResult)
}

/// Undoes version 1's encodings in the blocks of message `number`.
fn mended<'a>(blocks: Vec<Block<'a>>, number: usize, answered: &HashSet<String>) -> Vec<Block<'a>> {
    let mut mended = Vec::new();
    let mut results = Vec::new();
    for mut block in blocks {
        block
            .content
            .take_if(|content| content.escaped() == "[image]");
        if block.r#type == BlockType::ToolCall
            && block
                .call_id
                .as_ref()
                .is_none_or(|id| !answered.contains(id))
        {
            results.extend(inner_result(&mut block, || {
                format!("call_{number}_{}", mended.len())
            }));
        }
        let images = if block.r#type == BlockType::ToolResult {
            unpack(&mut block)
        } else {
            None
        };
        mended.push(block);
        mended.extend(images.into_iter().flatten());
    }
    mended.append(&mut results);
    mended
}

/// A result that was a list is stored as its JSON. This leaves the text in the block, and gives the images.
fn unpack<'a>(result: &mut Block) -> Option<Vec<Block<'a>>> {
    let encoded = result
        .text
        .as_ref()
        .filter(|text| text.escaped().starts_with(r#"[{\""#))?;
    let mut texts = Vec::new();
    let mut images = Vec::new();
    let is_list = ["text", "image", "input_text", "input_image"]
        .map(|kind| format!(r#"\"type\":\"{kind}\""#));
    is_list
        .iter()
        .find(|mark| encoded.escaped().contains(*mark))?;
    for Piece {
        text,
        source,
        image_url,
    } in serde_json::from_str::<Vec<Piece>>(&encoded.decode()).ok()?
    {
        let inline = source.map(|bytes| File::from_base64(bytes.media_type, bytes.data));
        let Some(file) = inline.or_else(|| image_url.as_ref().map(File::from_url)) else {
            texts.push(text?);
            continue;
        };
        let mut image = Block::default();
        (image.r#type, image.media_type, image.data) =
            (BlockType::File, file.media_type, file.data);
        images.push(image);
    }
    result.text = Some(Text::join(&texts, "\n").into_owned());
    Some(images)
}

/// The result that a call holds inside itself.
fn inner_result<'a>(block: &mut Block<'a>, fresh_id: impl FnOnce() -> String) -> Option<Block<'a>> {
    let output = block
        .output
        .or_else(|| typed::<Output>(block.metadata)?.output)?;
    let mut result = Block::default();
    result.r#type = BlockType::ToolResult;
    result.call_id = Some(block.call_id.get_or_insert_with(fresh_id).clone());
    result.text = Some(Text::from_raw(output).unwrap_or_else(|| output.get().into()));
    result.is_error =
        typed::<&str>(block.status).map(|status| matches!(status, "error" | "failed"));
    Some(result)
}

fn compact(message: &mut Message, metadata: Metadata, prompts: &HashMap<Text, String>) {
    let parts = metadata
        .replacement_history
        .into_iter()
        .flatten()
        .flat_map(|item| item.content)
        .flatten();
    let kept_before = parts
        .filter_map(|part| prompts.get(&part.text?).cloned())
        .collect();
    message.compaction = Some(Box::new(Compaction {
        kept_before: Some(kept_before),
        ..Compaction::default()
    }));
    // The text is only a placeholder when the summary was encrypted.
    if metadata.message.is_none_or(|summary| summary.is_blank()) {
        message.blocks().clear();
    }
}
