//! Writes the rows that the model is sent.

use std::borrow::Cow;
use std::io;

use serde::Serialize;

use crate::clients::grok::{frames, tools};
use crate::storage::files::Sink;
use crate::storage::jsonl;
use crate::ucf::dialect::Markers;
use crate::ucf::{Author, Compaction, File, Input, Message, Ready, Step, Text};

/// There is no system row, which would displace Grok's own prompt, and no reasoning, which is sent as it is.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Row<'a> {
    User(User),
    Assistant {
        content: Cow<'a, Text>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        model_id: Option<&'a str>,
    },
    ToolResult {
        tool_call_id: &'a str,
        content: Cow<'a, Text>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        images: Vec<Piece>,
    },
}

#[derive(Default, Serialize)]
pub struct User {
    content: Vec<Piece>,
    #[serde(skip_serializing_if = "Option::is_none")]
    synthetic_reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prior_turn_interrupt: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_index: Option<usize>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Piece {
    Text { text: Text },
    Image { url: Text },
}

#[derive(Serialize)]
pub struct ToolCall<'a> {
    id: &'a str,
    name: &'a str,
    arguments: &'a str,
}

/// Writes the last summary and all that follows it.
pub fn write(session: &Ready, out: &mut Sink) -> io::Result<()> {
    // Grok adds no such row on resume, and nothing else tells the model its folder.
    let place = format!(
        "{}\nWorkspace Path: {}\n</user_info>",
        frames::USER_INFO,
        session.cwd
    );
    jsonl::write(
        out,
        &Row::User(User {
            content: vec![Piece::Text { text: place.into() }],
            ..User::default()
        }),
    )?;
    write_from(0, session, out)
}

/// The rows alone. The first input gets the prompt index `index`.
pub fn write_from(mut index: usize, session: &Ready, out: &mut Sink) -> io::Result<()> {
    let start = session
        .messages
        .iter()
        .rposition(|message| message.compaction().is_some())
        .unwrap_or(0);
    let mut interrupted = false;
    for (position, message) in session.messages.iter().enumerate() {
        match message {
            _ if position < start => {}
            Message::Compaction(compaction) => jsonl::write(out, &summary(compaction))?,
            Message::Input(input) => jsonl::write(out, &user(input, index, interrupted))?,
            // xAI refuses an empty message. The next prompt says that this turn was aborted.
            Message::Step(step) if step.blocks.is_empty() => {}
            Message::Step(step) => response(step, out)?,
        }
        index += usize::from(matches!(message, Message::Input(_)));
        interrupted = position >= start && message.step().is_some_and(|step| step.interrupted);
    }
    Ok(())
}

pub fn summary(compaction: &Compaction) -> Row<'static> {
    let content = vec![Piece::Text {
        text: frames::frame_summary(&compaction.text()),
    }];
    Row::User(User {
        content,
        synthetic_reason: Some("compaction_meta"),
        ..User::default()
    })
}

fn user(input: &Input, index: usize, interrupted: bool) -> Row<'static> {
    let (text, synthetic_reason) = match input.author {
        Author::Human => (frames::frame_prompt(&input.text()), None),
        author => (
            Markers::mark(author, &input.text()),
            Some("system_reminder"),
        ),
    };
    Row::User(User {
        content: [Piece::Text { text }]
            .into_iter()
            .chain(input.files().filter_map(image))
            .collect(),
        synthetic_reason,
        prior_turn_interrupt: interrupted.then_some("mid_turn_abort"),
        prompt_index: Some(index),
    })
}

fn response(step: &Step, out: &mut Sink) -> io::Result<()> {
    let calls = step.calls().map(|call| ToolCall {
        id: &call.id,
        name: &call.name,
        arguments: call.args.as_str(),
    });
    jsonl::write(
        out,
        &Row::Assistant {
            content: step.text(),
            tool_calls: calls.collect(),
            model_id: step.model.as_deref(),
        },
    )?;
    for call in step.calls() {
        let result = call.answer();
        let content = if tools::is_shell(&call.name) {
            Cow::Owned(frames::frame_output(result))
        } else {
            Cow::Borrowed(&result.text)
        };
        let images = result.files.iter().filter_map(image).collect();
        jsonl::write(
            out,
            &Row::ToolResult {
                tool_call_id: &call.id,
                content,
                images,
            },
        )?;
    }
    Ok(())
}

fn image(file: &File) -> Option<Piece> {
    file.url().map(|url| Piece::Image { url })
}
