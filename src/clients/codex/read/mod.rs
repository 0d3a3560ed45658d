//! Builds a session from a thread's records. The conversation comes from the response items alone; the display
//! records, which repeat it, add only diffs, failures, usage, interruptions, children and the commands that start work.

mod calls;
mod commands;
pub mod compaction;
mod line_prefix;
mod script;
mod stretch;

use std::ops::Range;

use rustc_hash::FxHashSet;

use self::stretch::Stretch;
use super::authors::{self, Bytes, Said};
use super::records::{self, Channel, Payload, Record, Role, Tokens, Type};
use super::rollout::Header;
use crate::Result;
use crate::storage::jsonl::Lines;
use crate::ucf::{
    Author, Block, Compaction, Input, Note, Notes, RawTime, Session, Step, Text, Transcript, Usage,
    title,
};
use calls::PendingCalls;
pub use calls::Spawn;
use commands::Objective;
use compaction::Positions;
use line_prefix::LinePrefix;

/// How much of a thread is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// Of a subagent, only what was not copied from its parent.
    Own,
    /// Up to the first prompt that gives a title.
    Opening,
    /// The first few lines, to tell whether the file is a rollout at all.
    Probe,
}

pub struct Reader {
    header: Header,
    extent: Extent,
    transcript: Transcript,
    traffic: PendingCalls,
    positions: Positions,
    /// Where the human's prompts are.
    prompts: Vec<usize>,
    /// Where the turns start that a rollback counts.
    turns: Vec<usize>,
    /// That of the first prompt which gives one. As in Codex's own list, it outlasts a rollback.
    title: Option<String>,
    objective: Objective,
    /// Whether the last turn has ended, and nothing has been asked or answered since.
    is_idle: bool,
    /// The newest step since the last input, and whether the model's response is still going on.
    step: Option<(usize, Response)>,
    model: Option<String>,
    meter: UsageTracker,
    /// Whether the records so far may be a copy of the parent's.
    inherited: bool,
    recognised: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Response {
    Open,
    Ended,
}

/// Usage is logged up to twice a request, repeated, and by 0.46 before the response that it belongs to.
#[derive(Default)]
struct UsageTracker {
    has_records: bool,
    total: Tokens,
    early: Option<Usage>,
}

impl Reader {
    pub fn new(header: Header, extent: Extent) -> Self {
        Self {
            inherited: header.subagent && (header.forked || header.own_from.is_some()),
            recognised: header.id.is_some(),
            header,
            extent,
            transcript: Transcript::default(),
            traffic: PendingCalls::default(),
            positions: Positions::default(),
            prompts: Vec::new(),
            turns: Vec::new(),
            title: None,
            objective: Objective::default(),
            is_idle: false,
            step: None,
            model: None,
            meter: UsageTracker::default(),
        }
    }

    /// Reads the records of one file that come before the ordinal `end`.
    pub fn read(&mut self, lines: Lines, end: u64, notes: &mut Notes) -> Result<()> {
        self.read_range(lines, 0..end, notes)
    }

    /// Counts what a file holds from the ordinal `start` on, where a revert of this thread has cut it.
    pub fn count_reverted(lines: Lines, start: u64, notes: &mut Notes) -> Result<()> {
        let mut reverted = Self::new(Header::default(), Extent::Whole);
        reverted.read_range(lines, start..u64::MAX, &mut Notes::default())?;
        reverted.transcript.undo(0, notes);
        Ok(())
    }

    fn read_range(&mut self, lines: Lines, ordinals: Range<u64>, notes: &mut Notes) -> Result<()> {
        if self.has_opening() {
            return Ok(());
        }
        let mut stretch = Stretch {
            left: if self.extent == Extent::Probe {
                16
            } else {
                usize::MAX
            },
            reader: self,
            ordinals,
            seen: FxHashSet::default(),
        };
        lines.fold(&mut stretch, notes)
    }

    /// The session and the subagents that it started. `None` if no line was one of Codex's.
    pub fn finish(self) -> Option<(Session, Vec<Spawn>)> {
        let mut messages = self.transcript.finish();
        let spawns = self.traffic.finish(&mut messages);
        let Header {
            time,
            cwd,
            branch,
            task,
            ..
        } = self.header;
        let answered = messages
            .iter()
            .rev()
            .find_map(|message| message.step()?.model.clone());
        let model = answered.or(self.model);
        let title = task.or(self.title);
        let session = Session {
            title,
            model,
            cwd,
            branch,
            created_at: time,
            messages,
            ..Session::default()
        };
        self.recognised.then_some((session, spawns))
    }

    fn has_opening(&self) -> bool {
        self.extent == Extent::Opening && self.title.is_some()
    }

    /// Whether a line has nothing for us.
    fn skips(&self, glance: &LinePrefix, notes: &mut Notes) -> bool {
        let loss = glance.loss();
        let needed = match (glance.channel, glance.kind) {
            (Channel::SessionMeta | Channel::Bookkeeping, _)
            | (Channel::ResponseItem, Type::Bookkeeping) => false,
            (Channel::ResponseItem, _) => loss.is_none(),
            (Channel::EventMsg, Type::FileChange) if !self.traffic.in_script() => {
                !glance.only_adds_files()
            }
            (Channel::EventMsg, Type::TaskStarted) => self.inherited,
            (Channel::EventMsg, Type::TokenCount) => !self.meter.has_records,
            (Channel::EventMsg, Type::Command | Type::ImageView) => self.traffic.in_script(),
            (Channel::EventMsg, Type::ShownReasoning) => glance.opens_with(r#""unsent":true"#),
            (Channel::EventMsg, kind) => !matches!(
                kind,
                Type::Unknown | Type::AgentMessage | Type::TaskComplete
            ),
            _ => true,
        };
        let skips = !needed && glance.is_whole();
        if let Some(note) = loss.filter(|_| skips) {
            notes.add(note);
        }
        skips
    }

    /// A legacy rollout does not say where its copy ends, but ids sort by time: its own turns are younger than it.
    fn is_own(&self, payload: &Payload, ordinal: Option<u64>) -> bool {
        match self.header.own_from {
            Some(start) => ordinal.is_some_and(|ordinal| ordinal >= start),
            None => payload.kind == Type::TaskStarted && payload.turn_id.string() > self.header.id,
        }
    }

    fn end_inherited(&mut self) {
        self.inherited = false;
        // The agents started so far are this one's siblings.
        self.traffic.spawns.clear();
        if self.extent == Extent::Own {
            self.truncate(0);
            self.title = None;
        }
    }

    fn record(&mut self, record: &Record, notes: &mut Notes) {
        let Record {
            payload, timestamp, ..
        } = record;
        self.recognised |= record.channel != Channel::Unknown;
        match record.channel {
            Channel::ResponseItem => self.item(payload, *timestamp, notes),
            Channel::EventMsg => self.event(
                payload.item.as_deref().unwrap_or(payload),
                *timestamp,
                notes,
            ),
            Channel::InterAgentCommunication => {
                self.mail(authors::mail(payload, notes), *timestamp, notes)
            }
            Channel::Compacted => self.compact(payload, *timestamp, notes),
            Channel::TurnContext => {
                self.model = payload.model.string().or(self.model.take());
                self.header.cwd = self.header.cwd.take().or_else(|| payload.cwd.string());
            }
            Channel::TokenUsageRecord => {
                self.meter.has_records = true;
                self.end_response(payload.usage.map(Tokens::usage));
            }
            Channel::SessionMeta | Channel::Bookkeeping => {}
            Channel::Unknown => notes.add(Note::UnknownRecord),
        }
    }

    fn item(&mut self, item: &Payload, stamp: RawTime, notes: &mut Notes) {
        match item.kind {
            Type::Message => match item.role.parse() {
                Some(Role::User) => self.user_message(item, stamp, notes),
                Some(Role::Assistant) => self.answer_texts(item, stamp, notes),
                Some(Role::Developer) => notes.add(Note::InjectedText),
                None => notes.add(Note::UnknownRecord),
            },
            Type::AgentMessage => self.mail(authors::mail(item, notes), stamp, notes),
            Type::Reasoning => {
                let joined = |texts: Vec<Text>| {
                    Some(Text::join(&texts, "\n\n").into_owned()).filter(|t| !t.is_blank())
                };
                match joined(records::texts(item.summary))
                    .or_else(|| joined(records::texts(item.content)))
                {
                    Some(text) => self.block(Block::Reasoning(text), stamp, notes),
                    None => notes.add(Note::UnreadableReasoning),
                }
            }
            Type::FunctionCall | Type::CustomToolCall | Type::LocalShellCall => {
                self.call(item, stamp, notes)
            }
            Type::WebSearchCall | Type::ImageGenerationCall => self.hosted_call(item, stamp, notes),
            Type::Output if !item.call_id.exists() && item.name.exists() => {
                self.delivery(item, stamp, notes)
            }
            Type::Output => self.output(item, stamp, notes),
            Type::Compaction | Type::Bookkeeping => {}
            _ => notes.add(Note::UnknownRecord),
        }
    }

    fn event(&mut self, event: &Payload, stamp: RawTime, notes: &mut Notes) {
        match event.kind {
            Type::TokenCount if !self.meter.has_records => {
                let fresh = event
                    .info
                    .as_ref()
                    .filter(|info| info.total_token_usage != self.meter.total);
                self.meter.total = fresh.map_or(self.meter.total, |info| info.total_token_usage);
                self.end_response(fresh.map(|info| info.last_token_usage.usage()));
            }
            Type::TurnAborted if matches!(event.reason.parse(), None | Some("interrupted")) => {
                self.interrupt()
            }
            Type::TaskComplete => self.is_idle = true,
            Type::ThreadRolledBack => {
                let kept = self
                    .turns
                    .len()
                    .saturating_sub(event.num_turns.parse().unwrap_or(0));
                if let Some(&first) = self.turns.get(kept) {
                    self.transcript.undo(first, notes);
                    self.truncate(first);
                }
            }
            Type::ThreadGoalUpdated => self.goal_updated(event),
            Type::Review => self.review(event, stamp, notes),
            Type::ShownReasoning if event.unsent.0.is_some() => {
                for text in event
                    .text
                    .text()
                    .into_iter()
                    .chain(event.summary_text.parse::<Vec<_>>().unwrap_or_default())
                {
                    self.block(Block::Reasoning(text), stamp, notes);
                }
            }
            _ => self.shown(event),
        }
    }

    fn user_message(&mut self, message: &Payload, stamp: RawTime, notes: &mut Notes) {
        let bytes = if self.extent == Extent::Opening {
            Bytes::Skip
        } else {
            Bytes::Keep
        };
        self.said(Said::of(message, bytes, notes), stamp, notes);
    }

    fn said(&mut self, said: Said, stamp: RawTime, notes: &mut Notes) {
        if said.aborted {
            self.interrupt();
        }
        self.header.cwd = self.header.cwd.take().or(said.cwd);
        if let Some(reminder) = said.reminder {
            self.pursue(reminder.objective, stamp, notes);
        }
        self.turns
            .extend(said.opens_turn.then_some(self.transcript.messages().len()));
        for mut input in said.inputs {
            // Another thread's message is the task of a thread that it starts.
            if said.opens_turn && input.author == Author::Subagent && self.prompts.is_empty() {
                input.author = Author::Human;
            }
            self.input(input, stamp, notes);
        }
    }

    fn answer_texts(&mut self, message: &Payload, stamp: RawTime, notes: &mut Notes) {
        for text in records::texts(message.content) {
            match authors::mail_in_answer(&text, notes) {
                Some(mail) => self.mail(mail, stamp, notes),
                None => self.block(Block::Text(text), stamp, notes),
            }
        }
    }

    fn mail(&mut self, mail: Input, stamp: RawTime, notes: &mut Notes) {
        self.turns.push(self.transcript.messages().len());
        self.input(mail, stamp, notes);
    }

    fn input(&mut self, input: Input, stamp: RawTime, notes: &mut Notes) {
        (self.step, self.meter.early) = (None, None);
        if input.author == Author::Human {
            self.prompts.push(self.transcript.messages().len());
            self.traffic.new_turn();
            self.is_idle = false;
            self.title = self.title.take().or_else(|| title::from_input(&input));
        }
        self.transcript.input(Input {
            time: stamp.noted(notes),
            ..input
        });
    }

    /// The position of the step that the model's next item belongs to.
    fn open_step(&mut self, stamp: RawTime, notes: &mut Notes) -> usize {
        if let Some((position, Response::Open)) = self.step {
            return position;
        }
        let time = stamp.noted(notes);
        let model = self.model.clone();
        let usage = self.meter.early.take();
        let position = self.transcript.step(Step {
            time,
            model,
            usage,
            ..Step::default()
        });
        self.step = Some((position, Response::Open));
        self.is_idle = false;
        position
    }

    fn block(&mut self, block: Block, stamp: RawTime, notes: &mut Notes) {
        let position = self.open_step(stamp, notes);
        self.transcript.extend_step(position, block);
    }

    fn end_response(&mut self, usage: Option<Usage>) {
        self.step = self.step.map(|(position, _)| (position, Response::Ended));
        let step = self
            .step
            .and_then(|(position, _)| self.transcript.step_mut(position));
        match step.filter(|step| step.usage.is_none()) {
            Some(step) => step.usage = usage,
            None if !self.meter.has_records => self.meter.early = usage.or(self.meter.early),
            None => {}
        }
    }

    fn interrupt(&mut self) {
        // A stopped `/compact`, for one, is a turn of its own with nothing in it.
        if !self.is_idle {
            self.end_response(None);
            self.transcript.interrupt();
        }
    }

    fn compact(&mut self, record: &Payload, stamp: RawTime, notes: &mut Notes) {
        if let Some((position, _)) = self.step
            && let Some(step) = self
                .transcript
                .step_mut(position)
                .filter(|step| step.calls().next().is_none())
            && step
                .texts()
                .last()
                .is_some_and(|last| Some(last) == compaction::echoed_summary(record).as_ref())
        {
            self.truncate(position);
        }
        (self.step, self.meter.early) = (None, None);
        let mut compaction =
            self.positions
                .compaction(record, self.transcript.messages(), &self.prompts, notes);
        self.objective.keep_in(&mut compaction);
        self.transcript.compaction(Compaction {
            time: stamp.noted(notes),
            ..compaction
        });
    }

    fn truncate(&mut self, position: usize) {
        self.step = None;
        self.transcript.truncate(position);
        self.positions.truncate(position);
        self.traffic.truncate(position);
        self.prompts
            .truncate(self.prompts.partition_point(|prompt| *prompt < position));
        self.turns
            .truncate(self.turns.partition_point(|turn| *turn < position));
        self.objective.truncate(position);
    }
}
