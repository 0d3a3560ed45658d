//! Builds a conversation from messages and parts, as far as the two clients agree on their meaning.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::children;
use super::records::{Header, Outcome, Part as Stored, PartKind, Record, State, Status};
use crate::client::kit::children::Member;
use crate::ucf::dialect::{Authorship, Markers, Toolbox};
use crate::ucf::{
    Author, Block, Call, File, Input, Note, Notes, Part, Step, Text, Timestamp, ToolResult,
    Transcript, title,
};

/// What differs between the clients in the parts of a message.
pub trait Dialect {
    const MARKERS: &'static Markers;
    const TOOLS: &'static Toolbox;

    /// The attachment of a `file` part, unless its content is in another part.
    fn file(&self, part: Stored, notes: &mut Notes) -> Option<File>;

    /// The ids of the sessions that a call started.
    fn children(state: &State) -> Vec<String>;

    /// Takes the client's frame off a result, and adds what the tool recorded beside it.
    fn complete(&self, call: &Call, result: &mut ToolResult, outcome: Outcome, notes: &mut Notes);
}

/// One session, while it is read.
pub struct Conversation<'a, D> {
    pub transcript: Transcript,
    pub notes: &'a mut Notes,
    dialect: &'a D,
    /// The position at which each stored message's own messages start, and its own place among the stored ones.
    places: FxHashMap<String, usize>,
    starts: Vec<usize>,
    links: Vec<(String, String)>,
    undone: FxHashSet<String>,
}

impl<'a, D: Dialect> Conversation<'a, D> {
    pub fn new(dialect: &'a D, notes: &'a mut Notes) -> Self {
        let (transcript, places, starts, links, undone) = Default::default();
        Self {
            transcript,
            notes,
            dialect,
            places,
            starts,
            links,
            undone,
        }
    }

    /// Accounts for messages that the user took back.
    pub fn leave_out(&mut self, undone: &[Record], is_prompt: impl Fn(&Record) -> bool) {
        let loose = undone.iter().take_while(|record| !is_prompt(record));
        self.notes.add_many(Note::AbandonedMessage, loose.count());
        self.notes.add_many(
            Note::UndoneTurn,
            undone.iter().filter(|record| is_prompt(record)).count(),
        );
        let states = undone
            .iter()
            .flat_map(|record| &record.parts)
            .filter_map(|part| part.state.as_deref());
        self.undone.extend(states.flat_map(D::children));
    }

    /// Starts on a stored message, so that a compaction can refer to it.
    pub fn begin(&mut self, id: &str) {
        self.places.insert(id.into(), self.starts.len());
        self.starts.push(self.len());
    }

    /// How many messages have been read.
    pub fn len(&self) -> usize {
        self.transcript.messages().len()
    }

    /// The positions of the messages that came from a stored one.
    pub fn span(&self, id: &str) -> Option<Range<usize>> {
        let place = *self.places.get(id)?;
        Some(self.starts[place]..self.starts.get(place + 1).copied().unwrap_or(self.len()))
    }

    /// Adds a message in the user's role, as an input for each author in it. Text that is not flagged as the
    /// client's is by `author`, whatever it starts with.
    pub fn input(&mut self, time: Option<Timestamp>, author: Author, parts: Vec<Stored>) {
        let is_text = |part: &&Stored| part.kind == PartKind::Text;
        let mut texts = parts.iter().filter(is_text).peekable();
        let attaches = author == Author::Human
            && (texts.peek().is_none() || texts.any(|part| !part.synthetic.0));
        let mut inputs: Vec<Input> = Vec::new();
        for part in parts {
            let said = match part.kind {
                PartKind::Text => self
                    .said(author, part)
                    .map(|(author, text)| (author, Part::Text(text))),
                PartKind::Subtask => part.prompt.0.map(|prompt| (author, Part::Text(prompt))),
                PartKind::File => {
                    let author = inputs
                        .last()
                        .filter(|_| !attaches)
                        .map_or(author, |input| input.author);
                    self.dialect
                        .file(part, self.notes)
                        .map(|file| (author, file.into()))
                }
                kind => self.skip(kind),
            };
            let Some((author, part)) = said else { continue };
            match inputs.iter_mut().find(|input| input.author == author) {
                Some(input) => input.parts.push(part),
                None => inputs.push(Input {
                    author,
                    time,
                    parts: vec![part],
                }),
            }
        }
        for mut input in inputs {
            input
                .parts
                .retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
            if !input.parts.is_empty() {
                self.transcript.input(input);
            }
        }
    }

    fn said(&mut self, author: Author, part: Stored) -> Option<(Author, Text)> {
        let text = part.text.0?;
        if part.ignored.0 {
            self.notes.add(Note::ClientNotice);
            return None;
        }
        if author == Author::Human && !part.synthetic.0 {
            return Some((author, text));
        }
        let is_nudge = part
            .metadata
            .get()
            .is_some_and(|marks| marks.compaction_continue.0);
        match D::MARKERS.classify(text) {
            Authorship::Said(..) if is_nudge => None,
            Authorship::Said(Author::Human, text) if author == Author::Human => {
                Some((Author::Harness, text))
            }
            Authorship::Said(Author::Human, text) => Some((author, text)),
            Authorship::Said(marked, text) => Some((marked, text)),
            Authorship::Boilerplate => {
                self.notes.add(Note::InjectedText);
                None
            }
        }
    }

    /// Adds a reply as a step for each model call in it: early releases kept a whole turn in one message.
    pub fn reply(&mut self, mut step: Step, parts: Vec<Stored>) {
        for part in parts {
            let block = match part.kind {
                PartKind::Text => part.text.0.map(Block::Text),
                PartKind::Reasoning => {
                    let readable = part.text.0.filter(|text| !text.is_blank());
                    self.notes
                        .add_if(Note::UnreadableReasoning, readable.is_none());
                    readable.map(Block::Reasoning)
                }
                PartKind::Tool => self.call(part).map(Block::from),
                PartKind::StepStart if !step.blocks.is_empty() => {
                    let blocks = std::mem::take(&mut step.blocks);
                    self.transcript.step(Step {
                        blocks,
                        time: step.time,
                        model: step.model.clone(),
                        ..Step::default()
                    });
                    None
                }
                kind => self.skip(kind),
            };
            step.blocks.extend(block);
        }
        if !step.blocks.is_empty() {
            self.transcript.step(step);
        } else if step.interrupted {
            self.transcript.interrupt();
        }
    }

    fn call(&mut self, part: Stored) -> Option<Call> {
        let (Some(name), Some(state)) = (part.tool.0, part.state) else {
            self.notes.add(Note::DamagedRecord);
            return None;
        };
        let id = part.call_id.0.unwrap_or(part.id);
        self.links.extend(
            D::children(&state)
                .into_iter()
                .map(|child| (child, id.clone())),
        );
        let State {
            status,
            input,
            output,
            error,
            metadata,
            time,
            attachments,
        } = *state;
        let mut call = D::TOOLS.call(id, name, input.unwrap_or_default());
        let text = match status {
            Status::Completed => output.0,
            Status::Error => error.0,
            Status::Unfinished => return Some(call),
        };
        let time = time.0.and_then(|times| times.end.noted(self.notes));
        let mut result = ToolResult::new(time, text.unwrap_or_default(), status == Status::Error);
        result.files = attachments
            .into_iter()
            .flatten()
            .filter_map(|f| self.dialect.file(f, self.notes))
            .collect();
        self.dialect
            .complete(&call, &mut result, metadata.unwrap_or_default(), self.notes);
        call.result = Some(result);
        Some(call)
    }

    fn skip<T>(&mut self, kind: PartKind) -> Option<T> {
        let is_bookkeeping = matches!(
            kind,
            PartKind::Bookkeeping | PartKind::StepStart | PartKind::Compaction
        );
        self.notes.add_if(Note::UnknownRecord, !is_bookkeeping);
        None
    }

    pub fn finish(self, header: Header, children: Vec<String>) -> Member<String> {
        self.notes.set_release(header.release.as_deref());
        let mut session = header.session();
        session.messages = self.transcript.finish();
        Member {
            session,
            children: children::children(children, self.links, &self.undone),
        }
    }
}

/// The texts among some parts, as one. `None` if there are none.
pub fn joined(parts: &[Stored]) -> Option<Text> {
    let texts = parts
        .iter()
        .filter(|part| part.kind == PartKind::Text && !part.ignored.0);
    Some(Text::join(texts.filter_map(|part| part.text.0.as_ref()), "\n\n").into_owned())
        .filter(|text| !text.is_empty())
}

/// A title from the first prompt that gives one.
pub fn first_title(records: &[Record], is_prompt: impl Fn(&Record) -> bool) -> Option<String> {
    let parts = records
        .iter()
        .filter(|record| is_prompt(record))
        .flat_map(|record| &record.parts);
    let mut typed = parts.filter(|part| !part.synthetic.0 && !part.ignored.0);
    typed.find_map(|part| title::from_prompt(part.text.0.as_ref().or(part.prompt.0.as_ref())?))
}

/// The attachment of a `file` part, with the bytes that its URL holds.
pub fn inline_file(part: Stored) -> File {
    let file = part.url.0.as_ref().map(File::from_url).unwrap_or_default();
    File {
        name: part.filename.0.or(file.name),
        media_type: part.mime.0.or(file.media_type),
        ..file
    }
}
