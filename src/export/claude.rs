//! Text in tags, for pasting a conversation into a chat.

use std::io::{self, Write};

use super::Reasoning;
use super::outline::Children;
use super::printable;
use crate::storage::files::Sink;
use crate::ucf::{Author, Block, Call, File, Message, Part, Session, Text};

const TAGS: [&str; 10] = [
    "user",
    "assistant",
    "context",
    "summary",
    "thinking",
    "tool_use",
    "tool_result",
    "attachment",
    "subagent",
    "system",
];

pub(super) fn write(out: &mut Sink, session: &Session, reasoning: Reasoning) -> io::Result<()> {
    out.write_all(b"# ")?;
    body(out, &session.title.as_deref().unwrap_or_default().into())?;
    conversation(out, session, reasoning)
}

fn conversation(out: &mut Sink, session: &Session, reasoning: Reasoning) -> io::Result<()> {
    let mut children = Children::of(session);
    for message in &session.messages {
        writeln!(out)?;
        match message {
            Message::Input(input) => {
                element(
                    out,
                    if input.author == Author::Human {
                        "user"
                    } else {
                        "context"
                    },
                    &[],
                    |out| {
                        input.parts.iter().try_for_each(|part| match part {
                            Part::Text(text) => body(out, text),
                            Part::File(file) => attachment(out, file),
                        })
                    },
                )?;
            }
            Message::Step(step) => {
                let state: &[_] = if step.interrupted {
                    &[("interrupted", "true")]
                } else {
                    &[]
                };
                element(out, "assistant", state, |out| {
                    step.blocks.iter().try_for_each(|block| match block {
                        Block::Text(text) => body(out, text),
                        Block::Reasoning(text) if reasoning == Reasoning::Shown => {
                            element(out, "thinking", &[], |out| body(out, text))
                        }
                        Block::Reasoning(_) => Ok(()),
                        Block::Call(call) => {
                            let names = [("name", call.name.as_str()), ("call_id", &call.id)];
                            element(out, "tool_use", &names, |out| {
                                body(out, &call.args.as_str().into())
                            })
                        }
                    })
                })?;
                for call in step.calls() {
                    for child in children.started_by(call) {
                        subagent(out, child, reasoning)?;
                    }
                    result(out, call)?;
                }
            }
            Message::Compaction(compaction) => {
                element(out, "summary", &[], |out| match compaction.summary {
                    Some(_) => body(out, &compaction.text()),
                    None => writeln!(out, "[Only the source's provider can read this summary.]"),
                })?
            }
        }
    }
    children
        .rest()
        .try_for_each(|child| subagent(out, child, reasoning))
}

fn result(out: &mut Sink, call: &Call) -> io::Result<()> {
    let Some(result) = &call.result else {
        return Ok(());
    };
    let code = result
        .exit_code
        .filter(|&code| code != 0)
        .map(|code| code.to_string());
    let mut attributes = vec![("call_id", call.id.as_str())];
    attributes.extend(result.is_error.then_some(("is_error", "true")));
    attributes.extend(code.as_deref().map(|code| ("exit_code", code)));
    element(out, "tool_result", &attributes, |out| {
        body(out, &result.text)?;
        result
            .files
            .iter()
            .try_for_each(|file| attachment(out, file))
    })
}

fn subagent(out: &mut Sink, child: &Session, reasoning: Reasoning) -> io::Result<()> {
    let task = [("task", child.title.as_deref().unwrap_or_default())];
    element(out, "subagent", &task, |out| {
        conversation(out, child, reasoning)
    })
}

fn attachment(out: &mut Sink, file: &File) -> io::Result<()> {
    element(out, "attachment", &[("name", file.label())], |out| {
        file.text().map_or(Ok(()), |text| body(out, &text))
    })
}

fn element(
    out: &mut Sink,
    tag: &str,
    attributes: &[(&str, &str)],
    content: impl FnOnce(&mut Sink) -> io::Result<()>,
) -> io::Result<()> {
    write!(out, "<{tag}")?;
    for (name, value) in attributes {
        write!(out, " {name}=\"{}\"", super::escape_html(value))?;
    }
    writeln!(out, ">")?;
    content(out)?;
    writeln!(out, "</{tag}>")
}

/// Only what could pass for one of our tags is escaped, so that code stays as the model wrote it.
fn body(out: &mut Sink, text: &Text) -> io::Result<()> {
    let text = printable(text);
    let mut pieces = text.split('<');
    out.write_all(pieces.next().unwrap_or_default().as_bytes())?;
    for piece in pieces {
        let name = piece.trim_start_matches(|c: char| c == '/' || c.is_whitespace());
        let name = &name[..name
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(name.len())];
        let is_ours = name.eq_ignore_ascii_case("tool")
            || TAGS.iter().any(|tag| tag.eq_ignore_ascii_case(name));
        write!(out, "{}{piece}", if is_ours { "&lt;" } else { "<" })?;
    }
    if text.ends_with('\n') {
        Ok(())
    } else {
        writeln!(out)
    }
}
