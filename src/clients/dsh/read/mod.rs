//! Folds one log's events into a session.

pub mod children;
pub mod summary;

use std::hash::{Hash, Hasher};
use std::path::Path;

use rustc_hash::{FxHashSet, FxHasher};
use xxhash_rust::xxh3::xxh3_64;

use super::data::{
    Block, BlockType, CHECKPOINT_FRAME, Message, REPORTER, Source, Span, Stepped, UNKNOWN_MODEL,
};
use super::paths::{self, NEWEST};
use super::records::{Body, Event, Header, SurfaceOp};
use super::surface::Surface;
use super::tools::{self, Meta, TOOLS};
use crate::storage::files;
use crate::storage::jsonl::{self, Lines};
use crate::ucf::dialect::Goal;
use crate::ucf::{
    self, Author, Compaction, File, Input, Json, Note, Notes, Part, Session, Step, Text, Timestamp,
    ToolKind, ToolResult, Transcript, Usage, title,
};
use crate::{Error, Result};

/// One log, without its children.
pub struct Log {
    pub session: Session,
    pub version: u32,
    /// The children that it names, from v3 on.
    pub catalog: Vec<String>,
    /// A child's id with that of the call that started it, where a result tells.
    pub started: Vec<(String, String)>,
}

/// What to do with the events that a fork copied from its parent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inherited {
    Keep,
    /// For a child, whose parent is read too.
    Skip,
}

/// Reads a log. `home` holds its attachments.
pub fn log(
    path: &Path,
    home: Option<&Path>,
    inherited: Inherited,
    notes: &mut Notes,
) -> Result<Log> {
    let mut lines = Lines::open(path)?;
    let mut reader = Reader {
        home,
        ..Reader::default()
    };
    let mut session = Session::default();
    let mut version = None;
    let mut seed_length = None;
    let mut is_first = true;
    let mut is_dsh = false;
    while let Some(line) = lines.next(notes)? {
        if std::mem::take(&mut is_first)
            && let Some(header) = Header::parse(line.as_str())
        {
            (version, seed_length, is_dsh) = (Some(header.version), header.seed_length, true);
            reader.is_child = header.parent().is_some();
            (session.created_at, session.cwd) = (header.created_at.noted(notes), header.cwd);
            continue;
        }
        for event in line.records::<Event>(notes) {
            if matches!(event.body, Body::Unknown) {
                line.name_unknown("/type", notes);
            }
            is_dsh |= !matches!(event.body, Body::Unknown | Body::Bookkeeping);
            let ends_seed = matches!(&event.body, Body::EndSeed(seed) if seed.inherited)
                || seed_length
                    .take_if(|length| event.seq >= Some(*length))
                    .is_some();
            if ends_seed && inherited == Inherited::Skip {
                reader = Reader {
                    home,
                    is_child: reader.is_child,
                    label: reader.label,
                    ..Reader::default()
                };
            }
            reader.take(event);
        }
    }
    if !is_dsh {
        return Err(not_a_log(path));
    }
    let version = version.unwrap_or_default();
    notes.add_if(Note::NewerFormat, version > NEWEST);
    notes.merge(&reader.notes);
    session.title = reader.label.filter(|_| reader.is_child).or(reader.title);
    session.messages = reader.transcript.finish();
    Ok(Log {
        session,
        version,
        catalog: reader.catalog,
        started: reader.started,
    })
}

pub fn not_a_log(path: &Path) -> Error {
    Error::unreadable(path, "this is not a DSH session log")
}

/// Who wrote a message in the user's role. `None` for standing instructions, of which the target has its own.
fn author(source: &Source) -> Option<Author> {
    match source.producer() {
        "user" | "" => Some(Author::Human),
        "subagent-settled" | "subagent-report" | "agent-message" | "team-message"
        | "coordinator" | REPORTER => Some(Author::Subagent),
        // The user asked for this one, though it has the form of instructions.
        "skill-invocation" => Some(Author::Harness),
        "@deepseek-ai/dsh-system-prompt"
        | "runtime-context"
        | "time-context"
        | "tmux-context"
        | "agent-instructions"
        | "skill-catalog"
        | "plan-mode"
        | "model-selection"
        | "user-approval"
        | "repeat-tool-reminder" => None,
        _ if matches!(
            source.form.as_deref(),
            Some("instructions" | "catalog" | "snapshot")
        ) =>
        {
            None
        }
        _ => Some(Author::Harness),
    }
}

/// What `/goal` was given, if the message opens a round of work on it.
fn objective(message: &Message) -> Option<Text> {
    let round = (message.source.producer() == "goal").then(|| joined(&message.content))?;
    serde_json::from_str(
        round
            .decode()
            .strip_prefix("<goal_round>\nObjective: ")?
            .lines()
            .next()?,
    )
    .ok()
}

/// The title that a message gives, if it is a prompt.
pub fn title_from(message: &Message) -> Option<String> {
    let texts = message
        .content
        .iter()
        .filter(|_| author(&message.source) == Some(Author::Human));
    texts
        .filter_map(Block::text)
        .chain(objective(message))
        .find_map(|text| title::from_prompt(&text))
}

/// Tells a message from any other that has the same `seq`.
fn digest(seq: u64, message: &Message) -> u64 {
    let (call, content, _) = message.result();
    let mut hasher = FxHasher::default();
    (seq, call).hash(&mut hasher);
    for block in content {
        (
            block.text.map(|text| xxh3_64(text.get().as_bytes())),
            &block.id,
        )
            .hash(&mut hasher);
    }
    hasher.finish()
}

#[derive(Default)]
struct Reader<'h> {
    home: Option<&'h Path>,
    is_child: bool,
    transcript: Transcript,
    /// For each event that the model sees, the position of its message if it has one.
    surface: Surface<Option<usize>>,
    /// The newest step of the open turn.
    step: Option<usize>,
    /// Whether the open turn has a prompt.
    is_prompted: bool,
    /// The summary that the next checkpoint frames.
    summary: Option<Text>,
    title: Option<String>,
    label: Option<String>,
    goal: Goal,
    /// A digest of each message so far. Two processes that share a log can both append the same event.
    seen: FxHashSet<u64>,
    catalog: Vec<String>,
    started: Vec<(String, String)>,
    notes: Notes,
}

impl Reader<'_> {
    fn take(&mut self, event: Event) {
        let Event {
            seq,
            mut body,
            time,
            ..
        } = event;
        let message = match &mut body {
            Body::Input(message) => Some(&*message),
            Body::Reply(record) | Body::Result(record) => {
                record.message = record.take_message();
                Some(&record.message)
            }
            _ => None,
        };
        if seq
            .zip(message)
            .is_some_and(|(seq, message)| !self.seen.insert(digest(seq, message)))
        {
            return;
        }
        let time = message.and_then(|_| time.noted(&mut self.notes));
        match (body, event.surface_op.and_then(SurfaceOp::span)) {
            (Body::Input(checkpoint), Some(span)) => self.checkpoint(&checkpoint, span, seq, time),
            // A new system prompt, or a pruned copy of a result. The UI goes on showing the whole result, as we do.
            (_, Some(span)) => self.surface.alias(span, seq),
            (Body::Input(message), _) => {
                let position = self.input(&message, time);
                self.surface.append(seq, position);
            }
            (Body::Reply(reply), _) => {
                self.reply(reply, time);
                self.surface.append(seq, self.step);
            }
            (Body::Result(result), _) => {
                let position = self.result(&result, time);
                self.surface.append(seq, position);
            }
            (Body::System(_) | Body::Developer(_), _) => self.surface.append(seq, None),
            (Body::TurnStart(_), _) => self.step = None,
            (Body::TurnEnd(end), _) => self.end_turn(&end.reason.kind),
            (Body::Summary(record), _) => self.summary = Some(joined(&record.summary)),
            (Body::CompactionEnd(_), _) => self.summary = None,
            (Body::Title(record), _) => self.title = title::one_line(&record.title.decode()),
            (Body::Descriptor(child), _) => {
                self.label = child
                    .label
                    .and_then(|label| title::one_line(&label.decode()))
            }
            (Body::Catalog(child), _) => self.catalog.extend(child.child_id),
            (Body::Unknown, _) => self.notes.add(Note::UnknownRecord),
            _ => {}
        }
    }

    fn end_turn(&mut self, reason: &str) {
        match reason {
            "aborted" | "disposed" if self.is_prompted || self.step.is_some() => {
                self.transcript.interrupt()
            }
            "error" => self.notes.add(Note::ClientNotice),
            _ => {}
        }
        self.is_prompted = false;
    }

    fn input(&mut self, message: &Message, time: Option<Timestamp>) -> Option<usize> {
        if let Some(objective) = objective(message)
            && self
                .goal
                .is_new_prompt(&objective, self.transcript.messages())
        {
            self.is_prompted = true;
            self.notes.add(Note::InjectedText);
            return Some(
                self.transcript
                    .input(Input::new(Author::Human, time, objective)),
            );
        }
        let Some(author) = author(&message.source) else {
            self.notes.add(Note::InjectedText);
            return None;
        };
        let mut parts: Vec<Part> = message
            .content
            .iter()
            .filter_map(|block| self.part(block))
            .collect();
        // DSH appends directions for reporting back to a subagent's task.
        let is_directions = |part: &mut Part| matches!(part, Part::Text(text) if text.escaped().starts_with("Your parent agent id is "));
        if self.is_child && parts.len() > 1 && parts.pop_if(is_directions).is_some() {
            self.notes.add(Note::InjectedText);
        }
        self.is_prompted |= author == Author::Human;
        Some(self.transcript.input(Input {
            author,
            time,
            parts,
        }))
    }

    fn part(&mut self, block: &Block) -> Option<Part> {
        let part = match (block.r#type, &block.attachment) {
            (BlockType::Text, _) => block.text().map(Part::Text),
            (BlockType::Image | BlockType::File, Some(attachment)) => {
                let id = &attachment.attachment_id;
                let name = attachment.name.as_deref().unwrap_or_default();
                let bytes = self.home.and_then(|home| {
                    let mut places = paths::attachment(home, id)
                        .into_iter()
                        .chain(paths::attached_file(home, id, name));
                    places.find_map(|path| files::read_within(&home.join("attachments"), &path))
                });
                self.notes.add_if(Note::MissingAttachment, bytes.is_none());
                let file = bytes
                    .map(|bytes| File::from_bytes("", &bytes))
                    .unwrap_or_default();
                Some(
                    File {
                        name: attachment.name.clone(),
                        media_type: attachment.media_type.clone(),
                        ..file
                    }
                    .into(),
                )
            }
            _ => None,
        };
        self.notes.add_if(Note::UnknownRecord, part.is_none());
        part
    }

    fn reply(&mut self, reply: Stepped, time: Option<Timestamp>) {
        let mut blocks = Vec::with_capacity(reply.message.content.len());
        for block in reply.message.content {
            match (block.r#type, block.text()) {
                (BlockType::Text, Some(text)) => blocks.push(ucf::Block::Text(text)),
                (BlockType::Reasoning, Some(text)) if !text.is_blank() => {
                    blocks.push(ucf::Block::Reasoning(text))
                }
                (BlockType::Reasoning, _) => self.notes.add(Note::UnreadableReasoning),
                (BlockType::ToolCall, _) => {
                    let args =
                        block.arguments.map_or_else(Json::default, |raw| {
                            match Text::from_raw(raw) {
                                Some(arguments) if arguments.is_blank() => Json::default(),
                                Some(arguments) => Json::from_arguments(&arguments),
                                None => Json::from_raw(raw),
                            }
                        });
                    blocks.push(
                        TOOLS
                            .call(
                                block.id.unwrap_or_default(),
                                block.name.unwrap_or_default(),
                                args,
                            )
                            .into(),
                    );
                }
                _ => self.notes.add(Note::UnknownRecord),
            }
        }
        let usage = reply.usage.map(|usage| Usage {
            input: usage.input_tokens,
            cache_read: usage.cache_read_tokens,
            cache_write: usage.cache_write_tokens,
            output: usage.output_tokens,
            reasoning: usage.reasoning_tokens,
        });
        let model = reply
            .message
            .source
            .model
            .filter(|model| model != UNKNOWN_MODEL)
            .map(String::from);
        let interrupted = reply.interrupted == Some(true);
        self.step = Some(self.transcript.step(Step {
            time,
            model,
            usage,
            interrupted,
            blocks,
        }));
    }

    /// Returns the position of the message that it makes, which it does only if it answers no call.
    fn result(&mut self, record: &Stepped, time: Option<Timestamp>) -> Option<usize> {
        let (id, mut content, is_error) = record.message.result();
        if let [first, rest @ ..] = content
            && !rest.is_empty()
            && let Some(envelope) = self
                .transcript
                .unanswered(id)
                .and_then(|call| tools::image_envelope(call))
            && first.text() == Some(envelope)
        {
            content = rest;
        }
        let mut result = ToolResult::new(time, joined(content), is_error);
        for block in content
            .iter()
            .filter(|block| block.r#type != BlockType::Text)
        {
            if let Some(Part::File(file)) = self.part(block) {
                result.files.push(*file);
            }
        }
        self.notes
            .add_if(Note::PartialResult, is_spilled(&result.text));
        if let Some(call) = self.transcript.unanswered(id) {
            tools::unframe(call, &mut result);
            // That of a read repeats the whole file, line by line.
            let meta = record.meta.filter(|_| call.kind() != Some(ToolKind::Read));
            let meta: Meta = meta.and_then(jsonl::parse).unwrap_or_default();
            result.diffs = meta.diffs();
            let announced = result
                .text
                .escaped()
                .strip_prefix("started subagent ")
                .filter(|_| call.name.starts_with("subagent"));
            let announced = announced
                .filter(|child| meta.child_ids.is_empty() && !child.contains(' '))
                .map(String::from);
            self.started.extend(
                meta.child_ids
                    .into_iter()
                    .chain(announced)
                    .map(|child| (child, id.to_owned())),
            );
        }
        if record.is_repair() {
            self.transcript.presume(id, result);
            return None;
        }
        let next = self.transcript.messages().len();
        self.transcript.result(id, result, &mut self.notes);
        (self.transcript.messages().len() > next).then_some(next)
    }

    fn checkpoint(
        &mut self,
        message: &Message,
        span: Span,
        seq: Option<u64>,
        time: Option<Timestamp>,
    ) {
        let own = Some(self.transcript.messages().len());
        if self.surface.replace(span, seq, own).is_none() {
            // One end of the span was on a damaged line. Too much context is better than too little.
            self.notes.add(Note::MissingHistory);
            self.surface.append(seq, own);
        }
        let mut context = self.surface.iter();
        let kept_before = context
            .by_ref()
            .take_while(|&&node| node != own)
            .flatten()
            .copied()
            .collect();
        let kept_after = context.flatten().copied().collect();
        let preface = match &message.content[..] {
            [preface, opening, ..] if opening.text() == Some(CHECKPOINT_FRAME[0].into()) => {
                preface.text()
            }
            _ => None,
        };
        let summary = self
            .summary
            .take()
            .unwrap_or_else(|| unframed(joined(&message.content)));
        self.transcript.compaction(Compaction {
            time,
            preface,
            summary: Some(summary),
            kept_before,
            kept_after,
        });
    }
}

/// The text blocks as one text.
fn joined(blocks: &[Block]) -> Text {
    let mut texts: Vec<Text> = blocks
        .iter()
        .filter(|block| block.r#type == BlockType::Text)
        .filter_map(Block::text)
        .collect();
    if texts.len() > 1 {
        Text::join(&texts, "\n").into_owned()
    } else {
        texts.pop().unwrap_or_default()
    }
}

/// A checkpoint's summary, for when the record that holds it alone is lost.
fn unframed(checkpoint: Text) -> Text {
    let text = checkpoint.decode();
    let inner = text
        .split_once("<compacted-summary>")
        .and_then(|(_, rest)| rest.rsplit_once("</compacted-summary>"));
    inner.map_or(&*text, |(summary, _)| summary.trim()).into()
}

/// Whether DSH cut the result. The rest went to the system's temporary folder, which is outside the store.
fn is_spilled(text: &Text) -> bool {
    const NOTICE_WITHIN: usize = 1024;
    let text = text.escaped();
    let tail = &text[text.floor_char_boundary(text.len().saturating_sub(NOTICE_WITHIN))..];
    text.ends_with(')') && tail.contains(" Full formatted result stored at: ")
}
