//! Reads the rows that the model is sent.

use std::path::Path;

use serde::Deserialize;

use super::records::{Checkpoint, Piece, Reason, Row, RowKind, ToolCall};
use super::{Log, Turns};
use crate::Result;
use crate::client::kit::fields::{Field, Objects};
use crate::clients::grok::tools::{TOOLS, WEB_SEARCH};
use crate::clients::grok::{MARKERS, frames};
use crate::storage::files;
use crate::storage::jsonl::{self, Lines};
use crate::ucf::dialect::{Authorship, Markers};
use crate::ucf::{
    Author, Block, Call, Compaction, Input, Json, Message, Note, Notes, Part, Step, Text,
    ToolResult, Transcript,
};

/// Opens the result of a call that was cancelled or cut short.
const UNFINISHED: &str = "Tool execution was ";

#[derive(Default)]
struct Chat {
    transcript: Transcript,
    turns: Turns,
    /// Reasoning and the server's calls, which belong to the next assistant row.
    leading: Vec<Block>,
    has_summary: bool,
    recognized: bool,
}

pub fn read(mut lines: Lines, notes: &mut Notes) -> Result<Log> {
    let mut chat = Chat::default();
    while let Some(line) = lines.next(notes)? {
        for row in line.records::<Row>(notes) {
            if matches!(row.kind(), RowKind::Unknown) {
                line.name_unknown("/type", notes);
            }
            chat.add(&row, notes);
        }
    }
    Ok(chat.finish())
}

/// The chat as it was right after a compaction. `file` is relative to the session's folder.
pub fn read_checkpoint(folder: &Path, file: &str) -> Option<Vec<Message>> {
    let bytes = files::read_within(folder, &folder.join(file.replace('\\', "/")))?;
    let text = std::io::read_to_string(files::decoded(&bytes[..])).ok()?;
    let checkpoint: Checkpoint = serde_json::from_str(&text).ok()?;
    let mut chat = Chat::default();
    let rows = checkpoint
        .compacted_history
        .into_iter()
        .filter_map(jsonl::parse);
    for row in rows {
        chat.add(&row, &mut Notes::default());
    }
    Some(chat.finish().messages)
}

impl Chat {
    fn add(&mut self, row: &Row, notes: &mut Notes) {
        match row.kind() {
            RowKind::System => {}
            RowKind::User => self.user(row, notes),
            RowKind::Reasoning => self.leading.extend(reasoning(row, notes)),
            RowKind::BackendToolCall => self
                .leading
                .extend(row.backend_call.iter().map(backend_call)),
            RowKind::Assistant => self.assistant(row, notes),
            RowKind::ToolResult => {
                let id = row.tool_call_id.string().unwrap_or_default();
                let result = result(row);
                // Grok closes a call in this way when it finds no result, which may yet arrive.
                if result.text.escaped().starts_with(UNFINISHED) {
                    self.transcript.presume(&id, result);
                } else {
                    self.transcript.result(&id, result, notes);
                }
            }
            RowKind::WebSearchCall | RowKind::Unknown => return notes.add(Note::UnknownRecord),
        }
        self.recognized |= row.content.0.is_some();
    }

    fn user(&mut self, row: &Row, notes: &mut Notes) {
        self.end_response();
        if row.prior_turn_interrupt.0.is_some() {
            self.transcript.interrupt();
        }
        let reason = row.synthetic_reason.parse();
        let index = row.prompt_index.parse();
        let parts = parts(row.content);
        if let [Part::Text(text)] = &parts[..]
            && !self.has_summary
            && is_summary(text, reason, index)
        {
            self.has_summary = true;
            let summary = Some(frames::unframe_summary(text));
            self.transcript.compaction(Compaction {
                summary,
                ..Compaction::default()
            });
            return;
        }
        let mut input = Input::default();
        let mut attached = Vec::new();
        for part in parts {
            let Part::Text(text) = part else {
                input.parts.push(part);
                continue;
            };
            match voice(text, reason, index.is_some(), &mut attached) {
                Authorship::Boilerplate => notes.add(Note::InjectedText),
                Authorship::Said(author, text) => {
                    input.author = author;
                    input.parts.push(Part::Text(text));
                }
            }
        }
        if !input.parts.is_empty() {
            let position = self.transcript.input(input);
            if let Some(index) = index {
                self.turns.open(index, position);
            }
        }
        if !attached.is_empty() {
            self.transcript.input(Input {
                author: Author::Harness,
                time: None,
                parts: attached,
            });
        }
    }

    fn assistant(&mut self, row: &Row, notes: &mut Notes) {
        let mut blocks = std::mem::take(&mut self.leading);
        for item in row.raw_output.iter() {
            let is_item = |block: &Block| matches!(block, Block::Call(call) if item.id.string().as_ref() == Some(&call.id));
            match item.kind() {
                RowKind::Reasoning => blocks.extend(reasoning(item, notes)),
                RowKind::WebSearchCall if !blocks.iter().any(is_item) => {
                    blocks.push(backend_call(item))
                }
                _ => {}
            }
        }
        if row.raw_output.first().is_none() {
            match row
                .reasoning
                .get(|inline| inline.text)
                .text()
                .or_else(|| row.reasoning_content.text())
            {
                Some(text) => blocks.push(Block::Reasoning(text)),
                None => notes.add_many(Note::UnreadableReasoning, row.reasoning.0.len()),
            }
        }
        blocks.extend(
            Some(text(row.content))
                .filter(|text| !text.is_empty())
                .map(Block::Text),
        );
        blocks.extend(row.tool_calls.iter().map(call));
        if !blocks.is_empty() {
            self.transcript.step(Step {
                model: row.model_id.string(),
                blocks,
                ..Step::default()
            });
        }
    }

    /// Keeps what a response held that was stopped before its assistant row.
    fn end_response(&mut self) {
        if !self.leading.is_empty() {
            self.transcript.step(Step {
                blocks: std::mem::take(&mut self.leading),
                ..Step::default()
            });
        }
    }

    fn finish(mut self) -> Log {
        self.end_response();
        Log {
            messages: self.transcript.finish(),
            turns: self.turns,
            recognized: self.recognized,
            ..Log::default()
        }
    }
}

fn is_summary(text: &Text, reason: Option<Reason>, index: Option<u64>) -> bool {
    match reason {
        Some(Reason::CompactionMeta) => !text.opening().starts_with('<'),
        None => index.is_none() && text.opening().starts_with(frames::CONTINUED),
        Some(_) => false,
    }
}

/// Whose a text in a user row is. What the harness attached to a prompt goes to `attached`.
fn voice(
    text: Text,
    reason: Option<Reason>,
    is_turn: bool,
    attached: &mut Vec<Part>,
) -> Authorship {
    let text = match Markers::NONE.classify(text) {
        Authorship::Said(Author::Human, text) => text,
        marked => return marked,
    };
    match reason {
        Some(Reason::Instructions | Reason::CompactionMeta) => Authorship::Boilerplate,
        Some(Reason::Report) => Authorship::Said(Author::Subagent, text),
        Some(Reason::Event) => Authorship::Said(Author::Harness, text),
        // The user's rules, which this row quotes, may mention the wrapper.
        None if !is_turn
            && text.opening().starts_with(frames::USER_INFO)
            && !text.escaped().ends_with(frames::QUERY.1) =>
        {
            Authorship::Boilerplate
        }
        None | Some(Reason::Interjection) => match frames::unframe_prompt(&text) {
            Some((words, context)) => {
                attached.extend(context.map(Part::Text));
                Authorship::Said(Author::Human, words)
            }
            None if is_turn || reason.is_some() => Authorship::Said(Author::Human, text),
            None => Markers {
                wrappers: &[],
                ..MARKERS
            }
            .classify(text),
        },
    }
}

/// The pieces of content that is a string or a list.
fn parts(content: Field) -> Vec<Part> {
    match content.text() {
        Some(text) => vec![Part::Text(text)],
        None => content
            .parse::<Objects<Piece>>()
            .unwrap_or_default()
            .iter()
            .filter_map(Piece::part)
            .collect(),
    }
}

fn text(content: Field) -> Text {
    content.text().unwrap_or_else(|| {
        Input {
            parts: parts(content),
            ..Input::default()
        }
        .text()
        .into_owned()
    })
}

fn reasoning(row: &Row, notes: &mut Notes) -> Option<Block> {
    let readable = [row.content, row.summary]
        .into_iter()
        .map(text)
        .find(|text| !text.is_blank());
    notes.add_if(Note::UnreadableReasoning, readable.is_none());
    readable.map(Block::Reasoning)
}

fn call(call: &ToolCall) -> Block {
    let ToolCall {
        name, arguments, ..
    } = call.function.first().unwrap_or(call);
    let args = arguments
        .text()
        .map(|text| Json::from_arguments(&text))
        .or_else(|| arguments.parse());
    TOOLS
        .call(
            call.id.string().unwrap_or_default(),
            name.string().unwrap_or_default(),
            args.unwrap_or_default(),
        )
        .into()
}

/// A call that the server ran. No row answers it, so its result is what the item itself records.
fn backend_call(item: &Row) -> Block {
    #[derive(Default, Deserialize)]
    #[serde(default, bound(deserialize = "'de: 'a"))]
    struct Search<'a> {
        query: Field<'a>,
        url: Field<'a>,
        sources: Objects<Self>,
    }
    let search: Search = item.action.parse().unwrap_or_default();
    let inputs = [
        ("query", search.query),
        ("url", search.url),
        ("input", item.input),
        ("code", item.code),
    ];
    let inputs: Vec<_> = inputs
        .into_iter()
        .filter_map(|(key, value)| Some((key, value.text()?)))
        .collect();
    let sources: Vec<_> = search
        .sources
        .iter()
        .filter_map(|source| source.url.text())
        .collect();
    let output = item.outputs.0.map_or_else(
        || Text::join(&sources, "\n").into_owned(),
        |raw| raw.get().into(),
    );
    let name = item.tool_type.string().unwrap_or_else(|| WEB_SEARCH.into());
    let call = TOOLS.call(
        item.id.string().unwrap_or_default(),
        name,
        Json::object(&inputs),
    );
    Call {
        result: Some(ToolResult::new(None, output, false)),
        ..call
    }
    .into()
}

/// A row has no error flag, so this goes by Grok's own wording. The updates overrule it.
fn result(row: &Row) -> ToolResult {
    const FAILURES: [&str; 4] = [
        "Error: ",
        UNFINISHED,
        "Failed to parse arguments",
        "User rejected the ",
    ];
    let text = text(row.content);
    let is_error = FAILURES
        .iter()
        .any(|opening| text.escaped().starts_with(opening));
    ToolResult {
        files: row.images.iter().filter_map(Piece::file).collect(),
        ..ToolResult::new(None, text, is_error)
    }
}
