//! OpenCode's messages and parts as a conversation.

pub mod export;
pub mod legacy;
pub mod v2;

use std::path::Path;

use rustc_hash::FxHashMap;

use super::common::children::Stored;
use super::common::conversation::{self, Conversation, Dialect};
use super::common::records::{Header, Info, Outcome, Part, PartKind, Record, Revert, Role, State};
use super::{AFTER_REASONING, IMPORTED, MARKERS, UNKNOWN_MODEL, frames, tools};
use crate::client::kit::children::Member;
use crate::storage::files;
use crate::ucf::dialect::{Markers, Toolbox};
use crate::ucf::{
    Author, Call, Compaction, File, Message, Note, Notes, Step, Text, Timestamp, ToolResult, Usage,
};

/// The error of a reply that the user stopped.
pub const ABORTED: &str = "MessageAbortedError";

pub struct Reader<'a> {
    /// Where the whole text of long outputs is kept, for a week. An export has no such folder.
    pub tool_output: Option<&'a Path>,
}

impl Dialect for Reader<'_> {
    const MARKERS: &'static Markers = &MARKERS;
    const TOOLS: &'static Toolbox = &tools::TOOLS;

    fn file(&self, part: Part, notes: &mut Notes) -> Option<File> {
        if part.mime.is("text/plain") || part.mime.is("application/x-directory") {
            return None;
        }
        let file = conversation::inline_file(part);
        notes.add_if(Note::MissingAttachment, file.data.is_none());
        Some(file)
    }

    fn children(state: &State) -> Vec<String> {
        let Some(outcome) = &state.metadata else {
            return Vec::new();
        };
        let named = outcome
            .session_id
            .get()
            .into_iter()
            .chain(outcome.more_session_ids.get().into_iter().flatten());
        named.filter(|id| id.starts_with("ses_")).cloned().collect()
    }

    fn complete(&self, call: &Call, result: &mut ToolResult, outcome: Outcome, notes: &mut Notes) {
        if let Some(path) = outcome.output_path.get() {
            let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
            match self
                .tool_output
                .and_then(|folder| files::read_within(folder, &folder.join(name)))
            {
                Some(whole) => result.text = String::from_utf8_lossy(&whole).as_ref().into(),
                None => notes.add(Note::PartialResult),
            }
        }
        frames::unframe(call, result, outcome);
    }
}

pub fn is_prompt(record: &Record) -> bool {
    let typed =
        |part: &Part| matches!(part.kind, PartKind::Text | PartKind::Subtask) && !part.synthetic.0;
    record.info.role == Role::User && record.parts.iter().any(typed)
}

/// The header with no placeholder for a title, and a child's title without the name of its agent.
pub fn titled(mut header: Header) -> Header {
    let is_placeholder = |title: &String| {
        let time = title
            .strip_prefix("New session - ")
            .or(title.strip_prefix("Child session - "));
        time.is_some_and(|time| time.ends_with('Z') && Timestamp::parse(time).is_some())
    };
    header.title = header.title.filter(|title| !is_placeholder(title));
    if let (Some(title), Some(_)) = (&mut header.title, &header.parent)
        && let Some(suffix) = title.rfind(" (@").filter(|_| title.ends_with(" subagent)"))
    {
        title.truncate(suffix);
    }
    header
}

/// The user message that asks for a summary.
struct Marker {
    preface: Option<Text>,
    tail_start: Option<String>,
}

impl Reader<'_> {
    pub fn member(&self, stored: Stored, notes: &mut Notes) -> Member<String> {
        let Stored {
            header,
            mut records,
            children,
        } = stored;
        let mut header = titled(header);
        let in_replies = || {
            records
                .iter()
                .find_map(|record| Some(record.info.path.get()?.cwd.clone()))
        };
        header.directory = header.directory.take().or_else(in_replies);
        let mut conversation = Conversation::new(self, notes);
        if let Some(revert) = &header.revert {
            conversation.leave_out(&undo(&mut records, revert), is_prompt);
        }
        let mut markers = FxHashMap::default();
        let mut keeps_all = false;
        let mut has_overflowed = false;
        for Record { info, parts } in records {
            conversation.begin(&info.id);
            let time = info.created().noted(conversation.notes);
            match (
                info.role,
                parts.iter().find(|part| part.kind == PartKind::Compaction),
            ) {
                (Role::User, Some(marker)) => {
                    has_overflowed = marker.overflow.0;
                    let tail_start = marker.tail_start.0.clone();
                    markers.insert(
                        info.id,
                        Marker {
                            preface: conversation::joined(&parts),
                            tail_start,
                        },
                    );
                }
                (Role::User, None) => {
                    let is_copy = std::mem::take(&mut has_overflowed)
                        && repeats_prompt(&parts, conversation.transcript.messages());
                    conversation.input(
                        time,
                        if is_copy {
                            Author::Harness
                        } else {
                            Author::Human
                        },
                        parts,
                    );
                }
                (Role::Assistant, _) if is_whole_summary(&info, &markers) => {
                    let asked = info.parent.0.and_then(|id| markers.remove_entry(&id));
                    let (preface, first) = asked
                        .map(|(id, m)| (m.preface, m.tail_start.unwrap_or(id)))
                        .unzip();
                    let tail = first.as_ref().and_then(|id| conversation.span(id));
                    keeps_all = first.is_some() && tail.is_none();
                    let kept_after = tail
                        .map(|tail| (tail.start..conversation.len()).collect())
                        .unwrap_or_default();
                    let preface = preface.flatten();
                    let summary = Some(conversation::joined(&parts).unwrap_or_default());
                    conversation.transcript.compaction(Compaction {
                        time,
                        preface,
                        summary,
                        kept_after,
                        kept_before: vec![],
                    });
                }
                (Role::Assistant, _) => reply(&mut conversation, time, info, parts),
                (Role::Other, _) => conversation.notes.add(Note::UnknownRecord),
            }
        }
        let mut member = conversation.finish(header, children);
        if keeps_all {
            keep_everything(&mut member.session.messages);
        }
        member
    }
}

fn is_whole_summary(info: &Info, markers: &FxHashMap<String, Marker>) -> bool {
    // Releases before 1.0 wrote no marker, and no reason for a reply's end.
    let is_unasked = info
        .parent
        .get()
        .is_none_or(|parent| !markers.contains_key(parent));
    let has_ended = info.finish.0.is_some()
        || is_unasked
            && info
                .time
                .get()
                .is_some_and(|times| times.end.time.is_some());
    info.is_summary() && has_ended && info.error.0.is_none()
}

/// When a request is refused as too large, OpenCode compacts, and then stores the last prompt a second time.
fn repeats_prompt(parts: &[Part], messages: &[Message]) -> bool {
    let typed = messages
        .iter()
        .rev()
        .find_map(Message::prompt)
        .and_then(|prompt| prompt.texts().next());
    messages
        .last()
        .is_some_and(|last| last.compaction().is_some())
        && typed.is_some_and(|typed| parts.iter().any(|part| part.text.0.as_ref() == Some(typed)))
}

/// Takes out the undone messages, which stay in the store until the next prompt.
fn undo(records: &mut Vec<Record>, revert: &Revert) -> Vec<Record> {
    let Some(at) = records
        .iter()
        .position(|record| Some(&record.info.id) == revert.message.as_ref())
    else {
        return Vec::new();
    };
    let Some(part) = records[at]
        .parts
        .iter()
        .position(|part| Some(&part.id) == revert.part.as_ref())
    else {
        return records.split_off(at);
    };
    let rest = Record {
        parts: records[at].parts.split_off(part),
        ..Record::default()
    };
    [rest]
        .into_iter()
        .chain(records.split_off(at + 1))
        .collect()
}

/// When the last compaction's tail starts at a message that is gone, OpenCode sends the whole history.
fn keep_everything(messages: &mut [Message]) {
    if let Some(at) = messages
        .iter()
        .rposition(|message| message.compaction().is_some())
        && let Message::Compaction(last) = &mut messages[at]
    {
        last.kept_before = (0..at).collect();
    }
}

fn reply(
    conversation: &mut Conversation<Reader>,
    time: Option<Timestamp>,
    info: Info,
    mut parts: Vec<Part>,
) {
    let interrupted = info.error.get().is_some_and(|error| error.name == ABORTED);
    // OpenCode never sends a reply that failed.
    if info.is_summary() || info.error.0.is_some() && !interrupted {
        let has_work = !info.is_summary() && parts.iter().any(Part::says_something);
        conversation.notes.add_if(Note::AbandonedMessage, has_work);
        return conversation.notes.add(Note::ClientNotice);
    }
    if interrupted
        && !parts
            .iter()
            .any(|part| matches!(part.kind, PartKind::Text | PartKind::Tool))
    {
        conversation.notes.add_many(
            Note::ReasoningDropped,
            parts.iter().filter(|p| p.text.0.is_some()).count(),
        );
        return conversation.transcript.interrupt();
    }
    let is_imported = info.provider.is(IMPORTED);
    for part in parts
        .iter_mut()
        .filter(|part| is_imported && part.kind == PartKind::Reasoning)
    {
        let bare = part
            .text
            .0
            .as_ref()
            .and_then(|text| Some(text.decode().strip_suffix(AFTER_REASONING)?.into()));
        part.text.0 = bare.or(part.text.0.take());
    }
    for name in parts.iter_mut().filter_map(|part| part.tool.0.as_mut()) {
        if let Some(original) = tools::original_name(name) {
            *name = original.into();
        }
    }
    let model = info
        .model()
        .filter(|model| !is_imported || *model != UNKNOWN_MODEL)
        .cloned();
    let usage = info.tokens.0.and_then(|tokens| tokens.stored());
    let usage = usage.map(|usage| Usage {
        output: usage.output.saturating_add(usage.reasoning),
        ..usage
    });
    conversation.reply(
        Step {
            time,
            model,
            usage,
            interrupted,
            blocks: Vec::new(),
        },
        parts,
    );
}
