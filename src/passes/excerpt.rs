//! A stand-in for a summary, built without a model.

use std::collections::HashSet;

use super::checkpoints;
use crate::ucf::tokens::BYTES_PER_TOKEN;
use crate::ucf::{Action, Message, Param, Text, TodoStatus, ToolKind, ToolResult};

const HEADING: &str = "[A digest of the earlier conversation. chatport made it without a model: it quotes excerpts and omits the rest.]";
const GAP: &str = "[…]";

/// The prompts, closing answers, files and open todos of `messages`, in at most `tokens`.
/// The first prompt and the newest items win.
pub(super) fn digest(messages: &[Message], tokens: usize) -> Text {
    // The frame that a target puts around a checkpoint counts too.
    let mut room = Room((tokens * BYTES_PER_TOKEN).saturating_sub(HEADING.len() + 128));
    let whole = room.0;
    // A cleared context stays cleared; what a summary covers is told by that summary.
    let last_summary = messages
        .iter()
        .enumerate()
        .rev()
        .find_map(|(position, message)| {
            message
                .compaction()
                .filter(|compaction| compaction.summary.is_some())
                .map(|found| (position, found))
        });
    let recent = &messages[last_summary.map_or(0, |(position, _)| position)..];
    // A todo list outlives a summary, which may not mention it.
    let is_clear = |message: &Message| {
        message
            .compaction()
            .is_some_and(|found| found.summary.as_ref().is_some_and(checkpoints::is_cleared))
    };
    let since_clear = &messages[messages.iter().rposition(is_clear).unwrap_or_default()..];

    let said = dialogue(recent);
    let first = said
        .first()
        .and_then(|(label, text)| room.take(label, &text.decode(), whole / 4));
    let summary = last_summary.and_then(|(_, found)| {
        let prose = Text::join(found.summary.iter().chain(&found.preface), "\n\n");
        room.take(
            "Earlier summary: ",
            prose.decode().trim_start_matches(HEADING).trim_start(),
            whole / 2,
        )
    });
    let todos = room.take(
        "Open todos:\n",
        &open_todos(actions(since_clear)),
        whole / 8,
    );
    let files = room.take(
        "Files changed, latest first:\n",
        &files_changed(actions(recent)),
        whole / 8,
    );
    let max_each = (whole / 8).max(400);
    let mut newest: Vec<String> = said
        .iter()
        .skip(1)
        .rev()
        .map_while(|(label, text)| room.take(label, &text.decode(), max_each))
        .collect();
    if newest.len() + 1 < said.len() {
        newest.push(GAP.into());
    }

    let sections = [Some(HEADING.into()), summary, first].into_iter().flatten();
    sections
        .chain(newest.into_iter().rev())
        .chain(files)
        .chain(todos)
        .collect::<Vec<_>>()
        .join("\n\n")
        .into()
}

/// The bytes that are left, counted as escaped.
struct Room(usize);

impl Room {
    fn take(&mut self, label: &str, text: &str, most: usize) -> Option<String> {
        const TOO_SHORT_TO_HELP: usize = 24;
        let mut left = most.min(self.0).checked_sub(label.len() + GAP.len() + 8)?;
        let overflows = |&(_, character): &(usize, char)| {
            let size = match character {
                '\n' | '\t' | '\r' | '"' | '\\' => 2,
                ..' ' => 6,
                _ => character.len_utf8(),
            };
            left.checked_sub(size).map(|rest| left = rest).is_none()
        };
        let item = match text.char_indices().find(overflows) {
            None if text.is_empty() => return None,
            None => format!("{label}{text}"),
            Some((..TOO_SHORT_TO_HELP, _)) => return None,
            Some((end, _)) => format!("{label}{}{GAP}", &text[..end]),
        };
        self.0 = self.0.saturating_sub(Text::from(item.as_str()).len() + 4);
        Some(item)
    }
}

/// Each prompt, and the last thing that the model said before the next one.
fn dialogue(messages: &[Message]) -> Vec<(&'static str, std::borrow::Cow<'_, Text>)> {
    const ANSWER: &str = "Assistant: ";
    let mut said = Vec::new();
    for message in messages {
        if let Some(prompt) = message
            .prompt()
            .filter(|prompt| prompt.texts().next().is_some())
        {
            said.push(("User: ", prompt.text()));
        } else if let Some(step) = message.step().filter(|step| step.texts().next().is_some()) {
            said.pop_if(|(label, _)| *label == ANSWER);
            said.push((ANSWER, step.text()));
        }
    }
    said
}

/// What the calls did. One that failed did nothing, while one with no result may have run.
fn actions(messages: &[Message]) -> impl Iterator<Item = &Action> {
    let has_failed = |result: &ToolResult| {
        result.is_error && result.text.escaped() != crate::ucf::Call::NO_RESULT
    };
    let calls = messages
        .iter()
        .filter_map(Message::step)
        .flat_map(|step| step.calls());
    calls
        .filter(move |call| !call.result.as_ref().is_some_and(has_failed))
        .flat_map(|call| &call.action)
}

fn open_todos<'a>(actions: impl Iterator<Item = &'a Action>) -> String {
    let todos = actions
        .filter(|action| action.kind == ToolKind::Todo)
        .last()
        .map(Action::todos)
        .unwrap_or_default();
    let open = todos
        .iter()
        .filter(|todo| todo.status != TodoStatus::Completed);
    open.map(|todo| format!("- {}", todo.content))
        .collect::<Vec<_>>()
        .join("\n")
}

fn files_changed<'a>(actions: impl Iterator<Item = &'a Action>) -> String {
    let mut paths: Vec<&str> = Vec::new();
    for action in actions {
        match (action.kind, action.text(Param::Patch)) {
            (ToolKind::Write | ToolKind::Edit, _) => {
                paths.extend(action.text(Param::Path).map(Text::escaped))
            }
            (_, Some(patch)) => paths.extend(crate::ucf::patch::escaped_paths(patch)),
            // What a patch's deletion has become.
            _ => paths.extend(
                action
                    .text(Param::Command)
                    .and_then(|command| command.escaped().strip_prefix("rm -- ")),
            ),
        }
    }
    let mut seen = HashSet::new();
    let latest = paths.into_iter().rev().filter(|path| seen.insert(*path));
    latest
        .map(|path| format!("- {}", Text::from_escaped(&[path])))
        .collect::<Vec<_>>()
        .join("\n")
}
