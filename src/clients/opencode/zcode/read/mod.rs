//! zcode's messages and parts as a conversation.

pub mod legacy;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::{ABORTED, CHILD_PREFIX, EXIT_CODE, MARKERS, tools};
use crate::client::kit::children::Member;
use crate::clients::opencode::common::children::Stored;
use crate::clients::opencode::common::conversation::{self, Conversation, Dialect};
use crate::clients::opencode::common::records::{
    Failure, Info, Outcome, Part, PartKind, Record, Revert, Role, State, Summarized,
};
use crate::storage::files;
use crate::ucf::dialect::{Markers, Toolbox};
use crate::ucf::{
    Author, Call, Compaction, File, Note, Notes, Step, Text, Timestamp, ToolKind, ToolResult, Usage,
};

/// Ends a subagent's report, before its agent id.
const AGENT_LINE: &str = "agentId: agent_";

pub struct Reader<'a> {
    /// Has a folder for each session, with its long outputs and attachments.
    artifacts: &'a Path,
    /// The files in those folders, by the UUID that ends their names.
    listed: RefCell<FxHashMap<String, FxHashMap<String, PathBuf>>>,
}

impl Dialect for Reader<'_> {
    const MARKERS: &'static Markers = &MARKERS;
    const TOOLS: &'static Toolbox = &tools::TOOLS;

    fn file(&self, mut part: Part, notes: &mut Notes) -> Option<File> {
        let marks = part.metadata.0.take().unwrap_or_default();
        let url = part.url.0.as_ref().map(Text::escaped);
        let artifact = marks
            .artifact_uri
            .get()
            .map(String::as_str)
            .into_iter()
            .chain(url)
            .find_map(|u| self.artifact(u));
        let mut file = conversation::inline_file(part);
        if let Some(bytes) = artifact.filter(|_| file.data.is_none()) {
            file.data = match str::from_utf8(&bytes)
                .ok()
                .filter(|text| text.starts_with("data:"))
            {
                Some(url) => File::from_url(&url.trim_end().into()).data,
                None => File::from_bytes("", &bytes).data,
            };
        }
        file.content = marks.preview.0.and_then(|preview| preview.text.0);
        notes.add_if(
            Note::MissingAttachment,
            file.data.is_none() && file.content.is_none(),
        );
        Some(file)
    }

    fn children(state: &State) -> Vec<String> {
        let outcome = state.metadata.as_ref();
        let of_agent = |agent: &str| format!("{CHILD_PREFIX}{agent}");
        let recorded = outcome.and_then(|o| {
            o.child_session_id
                .0
                .clone()
                .or_else(|| Some(of_agent(o.agent_id.get()?)))
        });
        let first = recorded.or_else(|| {
            state
                .input
                .as_ref()
                .filter(|input| input.as_str().contains(r#""prompt":"#))?;
            Some(of_agent(acknowledged(state.output.0.as_ref()?)?.1))
        });
        first
            .into_iter()
            .chain(
                outcome
                    .and_then(|o| o.more_session_ids.0.clone())
                    .unwrap_or_default(),
            )
            .collect()
    }

    fn complete(&self, call: &Call, result: &mut ToolResult, outcome: Outcome, notes: &mut Notes) {
        if let Some(sent) = outcome.model_content.0.filter(|_| result.is_error) {
            result.text = sent;
        }
        (result.exit_code, result.is_error) = (
            outcome.exit.0,
            result.is_error || outcome.provider_is_error.0,
        );
        let bare = match call.kind() {
            _ if call.name == "Bash" && outcome.provider_is_error.0 => {
                exit(&result.text).map(|(code, output)| {
                    result.exit_code = Some(code);
                    output
                })
            }
            Some(ToolKind::Subagent) => acknowledged(&result.text).map(|(report, _)| report),
            _ => None,
        };
        if let Some(bare) = bare {
            result.text = Text::from_escaped(&[bare]);
        }
        if let Some(cut) = outcome
            .serialization
            .0
            .filter(|serialization| serialization.truncated.0)
        {
            let on_disk = |path: &String| {
                self.artifact(path)
                    .or_else(|| files::read_within(self.artifacts, path.as_ref()))
            };
            match cut.artifact_path.get().and_then(on_disk) {
                Some(whole) => result.text = String::from_utf8_lossy(&whole).as_ref().into(),
                None => notes.add(Note::PartialResult),
            }
        }
    }
}

/// A failed command's code, and its output.
fn exit(text: &Text) -> Option<(i64, &str)> {
    let rest = text.escaped().strip_prefix(EXIT_CODE)?;
    let (code, output) = rest.split_once(r"\n").unwrap_or((rest, ""));
    Some((code.parse().ok()?, output))
}

/// A subagent's report, and the agent id that zcode put behind it.
fn acknowledged(output: &Text) -> Option<(&str, &str)> {
    let (report, line) = output
        .escaped()
        .split_at(output.escaped().rfind(AGENT_LINE)?);
    let agent = line["agentId: ".len()..].split([' ', '\\']).next()?;
    Some((
        report
            .strip_suffix(r"\n")
            .or(report.is_empty().then_some(""))?,
        agent,
    ))
}

pub fn is_prompt(record: &Record) -> bool {
    record.info.role == Role::User
        && author(&record.info) == Some(Author::Human)
        && boundary(&record.parts).is_none()
}

/// Who wrote a message in the user's role. `None` for a reminder that only means something in zcode.
fn author(info: &Info) -> Option<Author> {
    let kind = info.semantics.get().map_or("", |semantics| &semantics.kind);
    let source = info.source.get().map_or("", String::as_str);
    let is_users = match info.semantics.get() {
        Some(semantics) if semantics.origin == "real_user" => true,
        Some(_) => kind == "user_prompt",
        None => !info.synthetic.0 && !info.visibility.is("model-only"),
    };
    match (kind, source) {
        _ if is_users => Some(Author::Human),
        ("todo_reminder" | "rewind_notice" | "fork_notice", _)
        | (_, "todo_reminder" | "rewind" | "fork") => None,
        ("subagent_notification", _) | (_, "subagent" | "subagent_message") => {
            Some(Author::Subagent)
        }
        _ => Some(Author::Harness),
    }
}

/// Whether a message is only for the screen, or is shared context that was never attached.
fn is_unsent(info: &Info) -> bool {
    let shared = info
        .metadata
        .get()
        .and_then(|marks| marks.shared_context_status.get());
    shared.is_some_and(|status| status != "attached")
        || info
            .semantics
            .get()
            .is_some_and(|s| s.kind == "timeline_event" || s.provider_visibility == "hidden")
}

/// The part that cuts the context here. Others of its type only report a compaction's progress.
fn boundary(parts: &[Part]) -> Option<&Part> {
    let cuts = |part: &&Part| part.compact_boundary.0.is_some() || part.timeline_status.0.is_none();
    parts
        .iter()
        .filter(|part| part.kind == PartKind::Compaction)
        .find(cuts)
}

/// Splits the messages into the live branch and the rest: a rewind deletes nothing.
fn rewind(records: Vec<Record>, revert: &Revert) -> (Vec<Record>, Vec<Record>) {
    let place = |id: &Option<String>| {
        records
            .iter()
            .position(|record| Some(&record.info.id) == id.as_ref())
    };
    let kept: Option<FxHashSet<&String>> = revert.kept.as_ref().map(|ids| ids.iter().collect());
    let target = place(&revert.target).unwrap_or(records.len());
    let resumed = place(&revert.cut_after)
        .map(|cut| cut + 1)
        .or(place(&revert.created))
        .unwrap_or(records.len());
    let mut live = Vec::new();
    let mut undone = Vec::new();
    for (at, record) in records.into_iter().enumerate() {
        let stays = at >= resumed
            || kept
                .as_ref()
                .map_or(at < target, |kept| kept.contains(&record.info.id));
        if stays { &mut live } else { &mut undone }.push(record);
    }
    (live, undone)
}

impl<'a> Reader<'a> {
    pub fn new(artifacts: &'a Path) -> Self {
        Self {
            artifacts,
            listed: RefCell::default(),
        }
    }

    /// The bytes of `zcode-artifact://<session>/<id>`: the file in that session's folder whose name has the id.
    fn artifact(&self, uri: &str) -> Option<Vec<u8>> {
        const UUID_LENGTH: usize = 36;
        let key = |name: &str| {
            name[name.floor_char_boundary(name.len().saturating_sub(UUID_LENGTH))..].to_owned()
        };
        let (session, id) = uri.strip_prefix("zcode-artifact://")?.split_once('/')?;
        let [session, id] =
            [session, id].map(|piece| percent_decode_str(piece).decode_utf8_lossy());
        if !files::is_plain_name(&session) || id.is_empty() {
            return None;
        }
        let mut listed = self.listed.borrow_mut();
        let named = listed.entry(session.to_string()).or_insert_with(|| {
            let found = files::children(&self.artifacts.join(&*session))
                .unwrap_or_default()
                .into_iter();
            found
                .map(|file| {
                    (
                        key(file
                            .name
                            .rsplit_once('.')
                            .map_or(&file.name, |(stem, _)| stem)),
                        file.path,
                    )
                })
                .collect()
        });
        let has_id = |path: &&PathBuf| {
            path.file_name()
                .is_some_and(|name| name.to_string_lossy().contains(&*id))
        };
        files::read_within(
            self.artifacts,
            named
                .get(&key(&id))
                .or_else(|| named.values().filter(has_id).min())?,
        )
    }

    pub fn member(
        &self,
        Stored {
            header,
            mut records,
            children,
        }: Stored,
        notes: &mut Notes,
    ) -> Member<String> {
        let mut conversation = Conversation::new(self, notes);
        if let Some(revert) = &header.revert {
            let undone;
            (records, undone) = rewind(records, revert);
            conversation.leave_out(&undone, is_prompt);
        }
        for Record { info, parts } in records {
            conversation.begin(&info.id);
            let time = info.created().noted(conversation.notes);
            match info.role {
                _ if boundary(&parts).is_some() => compaction(&mut conversation, time, info, parts),
                _ if is_unsent(&info) => {
                    conversation.notes.add_if(
                        Note::AbandonedMessage,
                        parts.iter().any(Part::says_something),
                    );
                }
                Role::User => match author(&info) {
                    Some(author) => conversation.input(time, author, parts),
                    None => conversation.notes.add(Note::InjectedText),
                },
                Role::Assistant => reply(&mut conversation, time, info, parts),
                Role::Other => conversation.notes.add(Note::UnknownRecord),
            }
        }
        conversation.finish(header, children)
    }
}

fn compaction(
    conversation: &mut Conversation<Reader>,
    time: Option<Timestamp>,
    info: Info,
    parts: Vec<Part>,
) {
    let segment =
        boundary(&parts).and_then(|part| part.compact_boundary.get()?.preserved_segment.get());
    let kept = segment.and_then(|segment| {
        Some(
            conversation.span(&segment.head_message_id)?.start
                ..conversation.span(&segment.tail_message_id)?.end,
        )
    });
    let messages = conversation.transcript.messages();
    let kept_after = kept
        .into_iter()
        .flatten()
        .filter(|&at| messages[at].compaction().is_none())
        .collect();
    // The last text is the summary in zcode's frame, and `body` the same without it.
    let last = parts
        .iter()
        .rposition(|part| part.kind == PartKind::Text)
        .unwrap_or(0);
    let body = if let Some(Summarized::Text { body: Some(body) }) = info.summary.0 {
        Some(body.into())
    } else {
        None
    };
    let summary = Some(
        body.or_else(|| conversation::joined(&parts[last..]))
            .unwrap_or_default(),
    );
    let preface = conversation::joined(&parts[..last]);
    conversation.transcript.compaction(Compaction {
        time,
        preface,
        summary,
        kept_before: Vec::new(),
        kept_after,
    });
}

fn reply(
    conversation: &mut Conversation<Reader>,
    time: Option<Timestamp>,
    info: Info,
    mut parts: Vec<Part>,
) {
    let is_block = |part: &Part| {
        matches!(
            part.kind,
            PartKind::Text | PartKind::Reasoning | PartKind::Tool
        )
    };
    let interrupted = info.error.get().is_some_and(is_cancellation);
    conversation
        .notes
        .add_if(Note::ClientNotice, info.error.0.is_some() && !interrupted);
    // Of an attempt that zcode threw away and made again, only the tools that it ran still count.
    let discarded = info
        .error
        .get()
        .is_some_and(|error| error.name == "StreamRecoveryDiscarded");
    let is_lost = |part: &Part| {
        part.kind == PartKind::Text && (discarded || part.ignored.0) && part.says_something()
    };
    conversation
        .notes
        .add_if(Note::AbandonedMessage, parts.iter().any(is_lost));
    parts.retain(|part| match part.kind {
        PartKind::Text | PartKind::Reasoning => !discarded && !part.ignored.0,
        kind => kind != PartKind::StepStart && !is_screenshot(part),
    });
    if parts
        .iter()
        .all(|part| !is_block(part) || part.block_index.0.is_some())
    {
        parts.sort_by_key(|part| part.block_index.0);
    }
    let usage = info
        .tokens
        .0
        .and_then(|tokens| tokens.stored())
        .map(|usage| {
            let uncached = usage
                .input
                .saturating_sub(usage.cache_read)
                .saturating_sub(usage.cache_write);
            Usage {
                input: uncached,
                ..usage
            }
        });
    conversation.reply(
        Step {
            time,
            model: info.model().cloned(),
            usage,
            interrupted,
            blocks: Vec::new(),
        },
        parts,
    );
}

fn is_cancellation(error: &Failure) -> bool {
    let mut results = error
        .data
        .get()
        .into_iter()
        .flat_map(|data| [&data.turn_result, &data.result_type])
        .flatten();
    error.name == ABORTED || results.any(|result| result == "cancelled")
}

/// The picture of the browser that zcode shows at the end of a turn is stored as a call that the model never made.
fn is_screenshot(part: &Part) -> bool {
    const SOURCE: &str = "browser_turn_end";
    #[derive(Deserialize)]
    struct Input {
        source: String,
    }
    let input = part
        .state
        .as_ref()
        .and_then(|state| state.input.as_ref())
        .filter(|json| json.as_str().contains(SOURCE));
    input
        .and_then(|json| json.parse())
        .is_some_and(|input: Input| input.source == SOURCE)
}
