//! The snapshots of older desktop releases: one JSON file for each task.

use std::io::Read;
use std::path::Path;

use serde::Deserialize;

use crate::client::kit::fields::{Flag, Lenient, When, Words};
use crate::clients::opencode::common::records::Role;
use crate::clients::opencode::common::whole_text;
use crate::clients::opencode::zcode::tools::TOOLS;
use crate::error::{At, Result};
use crate::storage::{files, jsonl};
use crate::ucf::{
    Author, Block, Call, File, Input, Json, Message, Note, Notes, Part, Raw, Session, Step,
    ToolResult,
};

#[derive(Deserialize)]
struct Snapshot<'a> {
    meta: Meta,
    #[serde(borrow)]
    messages: Vec<&'a Raw>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    task_id: Lenient<String>,
    title: Lenient<String>,
    workspace_path: Lenient<String>,
    model: Lenient<String>,
    created_at: When,
    updated_at: When,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    role: Role,
    content: Words,
    thought: Words,
    timestamp: When,
    model: Lenient<String>,
    interrupted: Flag,
    tools: Option<Vec<Tool>>,
    parts: Option<Vec<Piece>>,
    attachments: Option<Vec<Attachment>>,
    body_refs: Option<Json>,
    tool_slice: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tool {
    tool_name: Lenient<String>,
    kind: Lenient<String>,
    title: Lenient<String>,
    status: Lenient<String>,
    input: Option<Json>,
    output: Words,
    error: Words,
    snapshot_refs: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Piece {
    #[serde(rename = "type")]
    kind: String,
    content: Words,
    tool_index: Lenient<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Attachment {
    filename: Lenient<String>,
    mime_type: Lenient<String>,
    data_base64: Words,
    text_content: Words,
}

/// Whether a file starts as a snapshot does.
pub fn is_snapshot(path: &Path) -> Result<bool> {
    let mut head = Vec::new();
    files::open(path)?
        .take(16 * 1024)
        .read_to_end(&mut head)
        .at(path)?;
    let has = |key: &str| memchr::memmem::find(&head, key.as_bytes()).is_some();
    Ok([r#""meta""#, r#""taskId""#, r#""workspacePath""#]
        .into_iter()
        .all(has))
}

pub fn read(path: &Path, notes: &mut Notes) -> Result<Session> {
    let text = whole_text(path, notes)?;
    let Snapshot {
        meta,
        messages: records,
    } = serde_json::from_str(&text).at(path)?;
    let mut messages = Vec::new();
    for (position, raw) in records.into_iter().enumerate() {
        match jsonl::parse::<Record>(raw) {
            Some(record) if record.role == Role::User => {
                messages.push(Message::Input(input(record, notes)))
            }
            Some(record) if record.role == Role::Assistant => {
                messages.extend(steps(record, position, notes))
            }
            Some(_) => notes.add(Note::UnknownRecord),
            None => notes.add(Note::DamagedRecord),
        }
    }
    let [id, title, cwd, model] = [meta.task_id, meta.title, meta.workspace_path, meta.model]
        .map(|text| text.0.filter(|text| !text.trim().is_empty()));
    let created_at = meta.created_at.noted(notes);
    let updated_at = meta.updated_at.noted(notes);
    Ok(Session {
        id,
        title,
        cwd,
        model,
        created_at,
        updated_at,
        messages,
        ..Session::default()
    })
}

fn input(record: Record, notes: &mut Notes) -> Input {
    let time = record.timestamp.noted(notes);
    let files = record.attachments.into_iter().flatten().map(|attached| {
        let data = attached.data_base64.0;
        let content = attached.text_content.0;
        notes.add_if(Note::MissingAttachment, data.is_none() && content.is_none());
        Part::from(File {
            name: attached.filename.0,
            media_type: attached.mime_type.0,
            data,
            content,
            pixels: None,
        })
    });
    Input {
        author: Author::Human,
        time,
        parts: record
            .content
            .0
            .map(Part::Text)
            .into_iter()
            .chain(files)
            .collect(),
    }
}

/// One record holds a whole turn. Whatever the model says after a call is its next step.
fn steps(
    record: Record,
    position: usize,
    notes: &mut Notes,
) -> impl Iterator<Item = Message> + use<> {
    notes.add_if(
        Note::PartialResult,
        is_filled(&record.body_refs) || is_filled(&record.tool_slice),
    );
    let tools = record.tools.into_iter().flatten().enumerate();
    let mut calls: Vec<_> = tools
        .map(|(n, tool)| Some(call(format!("call_{position}_{n}"), tool, notes).into()))
        .collect();
    let mut blocks = Vec::new();
    let mut closing = None;
    match record.parts.filter(|parts| !parts.is_empty()) {
        Some(parts) => blocks.extend(parts.into_iter().filter_map(
            |piece| match piece.kind.as_str() {
                "content" => piece.content.0.map(Block::Text),
                "thought" => piece.content.0.map(Block::Reasoning),
                "tool-call" => calls.get_mut(piece.tool_index.0?)?.take(),
                unknown => {
                    notes.add_unknown(unknown);
                    None
                }
            },
        )),
        None => {
            blocks.extend(
                record
                    .thought
                    .0
                    .filter(|text| !text.is_empty())
                    .map(Block::Reasoning),
            );
            closing = record
                .content
                .0
                .filter(|text| !text.is_empty())
                .map(Block::Text);
        }
    }
    let empty = Step {
        time: record.timestamp.noted(notes),
        model: record.model.0,
        ..Step::default()
    };
    let mut steps: Vec<Step> = Vec::new();
    let is_call = |block: &Block| matches!(block, Block::Call(_));
    for block in blocks
        .into_iter()
        .chain(calls.into_iter().flatten())
        .chain(closing)
    {
        match steps
            .last_mut()
            .filter(|step| is_call(&block) || !step.blocks.last().is_some_and(is_call))
        {
            Some(step) => step.blocks.push(block),
            None => steps.push(Step {
                blocks: vec![block],
                ..empty.clone()
            }),
        }
    }
    if record.interrupted.0 {
        let last = steps.pop().unwrap_or(empty);
        steps.push(Step {
            interrupted: true,
            ..last
        });
    }
    steps.into_iter().map(Message::Step)
}

fn call(id: String, tool: Tool, notes: &mut Notes) -> Call {
    notes.add_if(Note::PartialResult, is_filled(&tool.snapshot_refs));
    let name = tool
        .tool_name
        .0
        .or(tool.kind.0)
        .or(tool.title.0)
        .unwrap_or_else(|| "tool".into());
    let failed = ["failed", "denied", "stopped"]
        .iter()
        .any(|status| tool.status.is(status))
        || tool.error.0.is_some();
    let text = tool
        .error
        .0
        .or(tool.output.0)
        .or_else(|| (failed || tool.status.is("completed")).then(Default::default));
    let result = text.map(|text| ToolResult::new(None, text, failed));
    Call {
        result,
        ..TOOLS.call(id, name, tool.input.unwrap_or_default())
    }
}

/// Whether there are references to values that the snapshot leaves out.
fn is_filled(references: &Option<Json>) -> bool {
    references
        .as_ref()
        .is_some_and(|json| !["[]", "{}"].contains(&json.as_str()))
}
