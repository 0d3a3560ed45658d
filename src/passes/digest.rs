//! A stand-in for a summary, built without a model.
//!
//! Room goes first to the user's words, then to the last real summary, the open tasks and the files, and then to the
//! work. Old output is shortened before any step is left out.

use std::collections::HashSet;

use super::checkpoints;
use crate::ucf::tokens::BYTES_PER_TOKEN;
use crate::ucf::{
    Action, Author, Block, Call, Message, Param, Session, Text, TodoStatus, ToolKind, ToolResult,
    moved,
};

const HEADING: &str = "[A digest of the earlier conversation. chatport made it without a model: it quotes excerpts and omits the rest.]";
const GAP: &str = "[…]";
/// The bytes that a line of work may take, and those of its output, from the least detail to the most.
const DETAIL: [(usize, usize); 4] = [(160, 0), (300, 160), (800, 500), (2000, 1500)];

/// Removes the digests that earlier ports made, so that the next is built from the turns themselves.
pub(super) fn remove_earlier(session: &mut Session) {
    let mut has_turns = false;
    if session.messages.iter().any(is_digest) {
        session.retain(|_, message| {
            has_turns |= is_turn(message);
            !(has_turns && is_digest(message))
        });
    }
}

fn is_turn(message: &Message) -> bool {
    message.step().is_some() || message.prompt().is_some()
}

pub(super) fn is_digest(message: &Message) -> bool {
    summary_of(message).is_some_and(|summary| summary.opening().starts_with(HEADING))
}

fn summary_of(message: &Message) -> Option<&Text> {
    message.compaction()?.summary.as_ref()
}

/// What `messages` of `session` came to, in at most `tokens`.
pub(super) fn digest(session: &Session, messages: &[&Message], tokens: usize) -> Text {
    // The frame that a target puts around a checkpoint counts too.
    let mut room = Room((tokens * BYTES_PER_TOKEN).saturating_sub(HEADING.len() + 128));
    let whole = room.0;
    // A cleared context stays cleared.
    let is_clear = |message: &&Message| summary_of(message).is_some_and(checkpoints::is_cleared);
    let messages = &messages[messages.iter().rposition(is_clear).unwrap_or_default()..];
    // What a summary covers is told by that summary. A digest counts as one only where its turns are gone.
    let before_turns = messages
        .iter()
        .take_while(|message| !is_turn(message))
        .count();
    let last_summary = (0..messages.len()).rfind(|&position| {
        let message = messages[position];
        summary_of(message).is_some() && (!is_digest(message) || position < before_turns)
    });
    let recent = &messages[last_summary.unwrap_or_default()..];

    let mut lines = lines(recent);
    quote_prompts(&mut lines, &mut room, whole / 2);
    let summary = last_summary.and_then(|position| {
        let found = messages[position].compaction()?;
        let prose = Text::join(found.summary.iter().chain(&found.preface), "\n\n");
        let prose = prose.decode();
        let prose = prose.trim_start_matches(HEADING).trim_start();
        room.take("Earlier summary: ", prose, room.0 * 2 / 3)
    });
    // A todo list outlives a summary, which may not mention it.
    let todos = room.take("Open todos:\n", &open_todos(actions(messages)), whole / 8);
    let files = files_changed(actions(recent));
    let files = room.take("Files changed, latest first:\n", &files, whole / 8);
    let branch = session.branch.as_deref().unwrap_or_default();
    let branch = room.take("Git branch: ", branch, whole / 16);
    let reading = session.id.as_deref().map(moved::how_to_read);
    let reading = reading.filter(|text| text.len() < whole / 8 && room.spend(text, None));
    quote_work(&mut lines, &mut room);

    let sections = [
        Some(HEADING.into()),
        reading,
        summary,
        Some(transcript(lines)),
        files,
        branch,
        todos,
    ];
    let sections = sections
        .into_iter()
        .flatten()
        .filter(|section| !section.is_empty());
    Vec::from_iter(sections).join("\n\n").into()
}

/// One thing that was said or done, and as much of it as the digest quotes.
struct Line<'a> {
    what: What<'a>,
    quoted: Option<String>,
}

#[derive(Clone, Copy)]
enum What<'a> {
    Prompt(&'a Text),
    /// The last thing that the model said in a turn.
    Answer(&'a Text),
    Remark(&'a Text),
    Report(&'a Text),
    Call(&'a Call),
}

fn lines<'a>(messages: &[&'a Message]) -> Vec<Line<'a>> {
    let mut all = Vec::new();
    let mut answer = None;
    for message in messages {
        match message {
            Message::Input(input) if input.author == Author::Human => {
                answer = None;
                all.extend(input.texts().map(What::Prompt));
            }
            Message::Input(input) if input.author == Author::Subagent => {
                all.extend(input.texts().map(What::Report));
            }
            Message::Step(step) => {
                for block in &step.blocks {
                    match block {
                        Block::Text(text) => {
                            if let Some(earlier) = answer.replace(all.len())
                                && let What::Answer(text) = all[earlier]
                            {
                                all[earlier] = What::Remark(text);
                            }
                            all.push(What::Answer(text));
                        }
                        // The open todos have a section of their own.
                        Block::Call(call) if call.kind() != Some(ToolKind::Todo) => {
                            all.push(What::Call(call))
                        }
                        Block::Call(_) | Block::Reasoning(_) => {}
                    }
                }
            }
            Message::Input(_) | Message::Compaction(_) => {}
        }
    }
    all.into_iter()
        .map(|what| Line { what, quoted: None })
        .collect()
}

/// The first prompt and the newest win, and each is quoted in short before any is at length.
fn quote_prompts(lines: &mut [Line], room: &mut Room, share: usize) {
    let mut prompts = Vec::from_iter(
        lines
            .iter_mut()
            .filter(|line| matches!(line.what, What::Prompt(_))),
    );
    if let Some(later) = prompts.get_mut(1..) {
        later.reverse();
    }
    room.within(share, |room| {
        for length in [share.min(300), 1500, (share / 2).max(1500)] {
            room.quote(prompts.iter_mut().map(|line| &mut **line), (length, 0));
        }
    });
}

/// The newest win: answers first, then every step in short, and then more and more of each.
fn quote_work(lines: &mut [Line], room: &mut Room) {
    let mut work = Vec::from_iter(
        lines
            .iter_mut()
            .rev()
            .filter(|line| !matches!(line.what, What::Prompt(_))),
    );
    room.within(room.0 / 2, |room| {
        for length in [300, 900, 3000] {
            let answers = work
                .iter_mut()
                .filter(|line| matches!(line.what, What::Answer(_)));
            room.quote(answers.map(|line| &mut **line), (length, 0));
        }
    });
    for detail in DETAIL {
        room.quote(work.iter_mut().map(|line| &mut **line), detail);
    }
}

fn transcript(lines: Vec<Line>) -> String {
    let mut text = String::new();
    for Line { what, quoted } in lines {
        if quoted.is_some() || !text.ends_with(GAP) {
            let starts_turn = matches!(what, What::Prompt(_));
            text += if starts_turn { "\n\n" } else { "\n" };
            text += quoted.as_deref().unwrap_or(GAP);
        }
    }
    text.trim_start().into()
}

impl What<'_> {
    fn quote(self, (length, output): (usize, usize)) -> Option<String> {
        let (label, text) = match self {
            Self::Prompt(text) => ("User: ", text),
            Self::Answer(text) | Self::Remark(text) => ("Assistant: ", text),
            Self::Report(text) => ("Subagent: ", text),
            Self::Call(call) => return quote_call(call, length, output),
        };
        Some(label.to_owned() + &shortened(&text.decode(), length)?)
    }
}

/// Such as ``- Ran `cargo test`: exit 101``, with its output below.
fn quote_call(call: &Call, length: usize, output: usize) -> Option<String> {
    let subject = match &call.action {
        Some(action) if action.kind == ToolKind::Patch => files_changed([action].into_iter())
            .replace("\n- ", ", ")
            .replacen("- ", "", 1),
        Some(action) => action.subject().map(Text::to_string).unwrap_or_default(),
        None => call.args.as_str().into(),
    };
    let subject = shortened(&subject, length).map_or_else(String::new, |text| format!(" `{text}`"));
    let verb = match call.kind() {
        Some(ToolKind::Shell) => "Ran",
        Some(ToolKind::Read | ToolKind::ViewImage) => "Read",
        Some(ToolKind::Write) => "Wrote",
        Some(ToolKind::Edit | ToolKind::Patch) => "Edited",
        _ => &call.name,
    };
    let result = call.answer();
    let ending = match result.exit_code {
        Some(code) if code != 0 => format!(": exit {code}"),
        _ if result.text.escaped() == Call::NO_RESULT => {
            return Some(format!("- {verb}{subject}: no result"));
        }
        _ if result.is_error => ": failed".into(),
        _ if call.kind() == Some(ToolKind::Shell) => ": ok".into(),
        _ => String::new(),
    };
    // A file can be read again, and what a change says when it works says nothing.
    use ToolKind::{Edit, Patch, Read, ViewImage, Write};
    let tells =
        result.is_error || !matches!(call.kind(), Some(Read | ViewImage | Write | Edit | Patch));
    let output = (tells && output > 0)
        .then(|| shortened(result.text.decode().trim(), output))
        .flatten();
    let output = output.map_or_else(String::new, |text| {
        format!("\n  {}", text.replace('\n', "\n  "))
    });
    Some(format!("- {verb}{subject}{ending}{output}"))
}

/// A text in at most `most` bytes as escaped. Both ends stay: a request or an output says most there.
fn shortened(text: &str, most: usize) -> Option<String> {
    const TOO_SHORT_TO_HELP: usize = 24;
    let mut kept = most;
    loop {
        let short = if text.len() <= kept {
            text.into()
        } else if kept < TOO_SHORT_TO_HELP {
            return None;
        } else {
            let half = (kept - GAP.len()) / 2;
            let (head, tail) = (
                text.floor_char_boundary(half),
                text.ceil_char_boundary(text.len() - half),
            );
            [&text[..head], GAP, &text[tail..]].concat()
        };
        if size(&short) <= most {
            return Some(short).filter(|short| !short.is_empty());
        }
        kept = kept.min(text.len()) * 7 / 8;
    }
}

fn size(text: &str) -> usize {
    Text::from(text).len()
}

/// The bytes that are left, counted as escaped.
struct Room(usize);

impl Room {
    /// For the line breaks before a piece, and the gap that may follow it.
    const AROUND: usize = 16;

    /// Pays for a text, in place of an earlier one, if there is room.
    fn spend(&mut self, text: &str, earlier: Option<&str>) -> bool {
        let back = earlier.map_or(0, |earlier| size(earlier) + Self::AROUND);
        let left = (self.0 + back).checked_sub(size(text) + Self::AROUND);
        left.map(|left| self.0 = left).is_some()
    }

    /// A section of at most `most` bytes.
    fn take(&mut self, label: &str, text: &str, most: usize) -> Option<String> {
        let most = most.min(self.0).checked_sub(size(label) + Self::AROUND)?;
        let section = label.to_owned() + &shortened(text, most)?;
        self.spend(&section, None).then_some(section)
    }

    /// Lets `job` spend no more than `share`.
    fn within(&mut self, share: usize, job: impl FnOnce(&mut Self)) {
        let mut part = Self(share.min(self.0));
        self.0 -= part.0;
        job(&mut part);
        self.0 += part.0;
    }

    /// Quotes lines in at least this detail, until one has no room.
    fn quote<'a, 'b: 'a>(
        &mut self,
        lines: impl Iterator<Item = &'a mut Line<'b>>,
        (length, output): (usize, usize),
    ) {
        for line in lines {
            let earlier = line.quoted.as_deref();
            // The last line that there is room for gets what is left.
            let left = (self.0 + earlier.map_or(0, size)).saturating_sub(2 * Self::AROUND);
            let Some(quoted) = line.what.quote((length.min(left), output)) else {
                return;
            };
            if earlier.is_some_and(|earlier| earlier.len() >= quoted.len()) {
                continue;
            }
            if !self.spend(&quoted, earlier) {
                return;
            }
            line.quoted = Some(quoted);
        }
    }
}

/// What the calls did. One that failed did nothing, while one with no result may have run.
fn actions<'a>(messages: &[&'a Message]) -> impl Iterator<Item = &'a Action> {
    let has_failed =
        |result: &ToolResult| result.is_error && result.text.escaped() != Call::NO_RESULT;
    let steps = messages.iter().filter_map(|message| message.step());
    steps
        .flat_map(|step| step.calls())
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
