//! Version 1, as the Node chatport wrote it: brought into the shape of version 2, and then read as that.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::read::{Block, BlockType, Compaction, Document, Message, Role};
use crate::ucf::{Note, Notes, Raw, Session, Text};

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
    content: Option<Vec<TextPart>>,
}

#[derive(Deserialize)]
struct TextPart {
    text: Option<Text>,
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
    for message in std::mem::take(&mut document.messages) {
        let metadata: Metadata = typed(message.metadata).unwrap_or_default();
        if metadata.subagent != Some(true) {
            main.push(message);
        } else if let Some((_, messages)) = children.iter_mut().find(|(first, _)| first.agent_id == metadata.agent_id) {
            messages.push(message);
        } else {
            children.push((metadata, vec![message]));
        }
    }
    // For Codex, `model` holds the provider.
    let by_source: Option<HashMap<String, Model>> = typed(document.metadata);
    document.messages = upgrade(main, notes);
    let mut session = document.session(notes)?;
    let selection = session.model.as_ref().and_then(|model| serde_json::from_str::<Model>(model).ok());
    let named = by_source.into_iter().flat_map(HashMap::into_values).chain(selection).find_map(|found| found.model);
    session.model = named.or(session.model);
    session.title.take_if(|title| Some(&*title) == session.cwd.as_ref());

    for (metadata, messages) in children {
        let mut document = Document::default();
        document.messages = upgrade(messages, notes);
        let child = document.session(notes)?;
        let task = child.messages.iter().find_map(|message| message.prompt()?.texts().next());
        let starter = task.and_then(|task| session.calls().find(|call| call.args.as_str().contains(task.raw().get())));
        let parent_call = metadata.parent_call.or_else(|| Some(starter?.id.clone()));
        session.children.push(Session { id: metadata.agent_id, parent_call, ..child });
    }
    Ok(session)
}

fn upgrade<'a>(mut messages: Vec<Message<'a>>, notes: &mut Notes) -> Vec<Message<'a>> {
    let blocks = messages.iter_mut().flat_map(|message| message.blocks().iter());
    let answered: HashSet<String> = blocks
        .filter(|block| block.r#type == BlockType::ToolResult)
        .filter_map(|block| block.call_id.clone())
        .collect();
    let mut prompts: HashMap<Text, String> = HashMap::new();
    let mut upgraded: Vec<Message> = Vec::new();
    for (number, mut message) in messages.into_iter().enumerate() {
        message.id = Some(number.to_string());
        let results: Vec<Block> = message.blocks().iter_mut().filter_map(|block| mend(block, &answered)).collect();
        message.blocks().extend(results);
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
                let texts = message.blocks().iter().filter(|block| block.r#type == BlockType::Text);
                prompts.extend(texts.filter_map(|block| Some((block.text.clone()?, number.to_string()))));
            }
            _ => {}
        }
        upgraded.push(message);
    }
    upgraded
}

fn has_results(message: &Message) -> bool {
    message.blocks.iter().flatten().last().is_some_and(|block| block.r#type == BlockType::ToolResult)
}

/// Undoes version 1's encodings in a block, and gives the result that a call holds inside itself.
fn mend<'a>(block: &mut Block<'a>, answered: &HashSet<String>) -> Option<Block<'a>> {
    block.content.take_if(|content| content.escaped() == "[image]");
    if block.r#type == BlockType::ToolResult
        && let Some(encoded) = block.text.as_ref().filter(|text| text.escaped().starts_with(r#"[{\"type\":"#))
        && let Ok(parts) = serde_json::from_str::<Vec<TextPart>>(&encoded.decode())
        && let Some(texts) = parts.iter().map(|part| part.text.as_ref()).collect::<Option<Vec<_>>>()
    {
        block.text = Some(Text::join(texts, "\n").into_owned());
    }
    if block.r#type != BlockType::ToolCall || block.call_id.as_ref().is_some_and(|id| answered.contains(id)) {
        return None;
    }
    let output = block.output.or_else(|| typed::<Output>(block.metadata)?.output)?;
    let mut result = Block::default();
    result.r#type = BlockType::ToolResult;
    result.call_id.clone_from(&block.call_id);
    result.text = Some(Text::from_raw(output).unwrap_or_else(|| output.get().into()));
    result.is_error = typed::<&str>(block.status).map(|status| matches!(status, "error" | "failed"));
    Some(result)
}

fn compact(message: &mut Message, metadata: Metadata, prompts: &HashMap<Text, String>) {
    let parts = metadata.replacement_history.into_iter().flatten().flat_map(|item| item.content).flatten();
    let mut kept_before: Vec<String> = parts.filter_map(|part| prompts.get(&part.text?).cloned()).collect();
    kept_before.dedup();
    message.compaction = Some(Box::new(Compaction { kept_before, ..Compaction::default() }));
    // The text is only a placeholder when the summary was encrypted.
    if metadata.message.is_none_or(|summary| summary.is_blank()) {
        message.blocks().clear();
    }
}
