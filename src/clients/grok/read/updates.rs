//! Reads the records that the screen is drawn from: the whole history, with its times.

use std::collections::HashSet;

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::records::{Notification, Piece, Status, StopReason, TurnUsage, Update, UpdateKind};
use super::{Log, Spawn, output};
use crate::Result;
use crate::clients::grok::frames;
use crate::clients::grok::tools::TOOLS;
use crate::storage::jsonl::Lines;
use crate::ucf::dialect::{Authorship, Markers};
use crate::ucf::{
    Action, ArgValue, Author, Block, Compaction, Input, Json, Message, Note, Notes, Param, Part,
    Step, Text, Timestamp, ToolKind, Transcript, Usage,
};

/// Starts the id of the call that stands for a command run with `!`.
const USER_CALL: &str = "bash-mode-";

#[derive(Default)]
struct Updates {
    transcript: Transcript,
    /// Everything but the messages.
    log: Log,
    /// The input whose chunks are still arriving, with its prompt index.
    input: Option<(Option<u64>, Input)>,
    /// What the model got in place of that input, if it is a command.
    expansion: Option<Text>,
    response: Option<Response>,
    /// The steps that the next `turn_completed` accounts for.
    steps: Vec<usize>,
    /// Whether that turn has a prompt.
    is_prompted: bool,
    model: Option<String>,
    calls: HashSet<String>,
    /// A digest of each record that has an id, to know one that is written again.
    seen: FxHashSet<u64>,
    /// A checkpoint has been read, and the notice that follows it has not.
    compacting: bool,
}

/// The step whose records are still arriving.
struct Response {
    position: usize,
    stream: Option<i64>,
    answered: bool,
}

pub fn read(mut lines: Lines, notes: &mut Notes) -> Result<Log> {
    let mut updates = Updates::default();
    while let Some(line) = lines.next(notes)? {
        for record in line.records(notes) {
            updates.add(&record, line.as_str(), notes);
        }
    }
    updates.end_input();
    let mut messages = updates.transcript.finish();
    for message in &mut messages {
        if let Message::Step(step) = message {
            join_chunks(&mut step.blocks);
        }
    }
    Ok(Log {
        messages,
        ..updates.log
    })
}

impl Updates {
    fn add(&mut self, record: &Notification, line: &str, notes: &mut Notes) {
        let params = record.params.as_deref().unwrap_or(record);
        let Some(update) = &params.update else {
            return notes.add(Note::UnknownRecord);
        };
        self.log.recognized = true;
        if update.kind == UpdateKind::Display || update.meta.get(|meta| meta.host_turn).is_true() {
            return;
        }
        let event = params.meta.get(|meta| meta.event_id).word();
        let written = params.meta.get(|meta| meta.agent_timestamp_ms).source();
        if !event.is_empty()
            && !self
                .seen
                .insert(xxh3_64(event.as_bytes()) ^ xxh3_64(written.as_bytes()))
        {
            return;
        }
        let millis = params
            .meta
            .get(|meta| meta.agent_timestamp_ms)
            .parse()
            .map(Timestamp);
        let time = millis.or_else(|| record.timestamp.noted(notes));
        let stream = params.meta.get(|meta| meta.stream_start_ms).parse();
        if update.kind != UpdateKind::UserMessageChunk {
            self.end_input();
        }
        match update.kind {
            UpdateKind::UserMessageChunk => {
                for piece in update.content.iter() {
                    self.user(update, piece, time, notes);
                }
            }
            UpdateKind::AgentMessageChunk | UpdateKind::AgentThoughtChunk => {
                let block = if update.kind == UpdateKind::AgentMessageChunk {
                    Block::Text
                } else {
                    Block::Reasoning
                };
                for text in update.content.iter().filter_map(|piece| piece.text.text()) {
                    self.block(block(text), update, time, stream);
                }
            }
            UpdateKind::ToolCall => {
                self.call(update, time, stream);
                self.result(update, line, time, notes);
            }
            UpdateKind::ToolCallUpdate => self.result(update, line, time, notes),
            UpdateKind::TurnCompleted => self.end_turn(update, notes),
            UpdateKind::CompactionCheckpoint | UpdateKind::AutoCompactCompleted => {
                self.compaction(update, time)
            }
            UpdateKind::RewindMarker => {
                if let Some(n) = update.target_prompt_index.parse() {
                    self.rewind(n, notes);
                }
            }
            UpdateKind::SubagentSpawned => {
                self.log
                    .spawns
                    .extend(update.child_session_id.string().map(|id| Spawn {
                        id,
                        description: update.description.string(),
                        call: update.call_id.parse(),
                        position: self.transcript.messages().len(),
                    }))
            }
            UpdateKind::Display => {}
        }
    }

    fn user(&mut self, update: &Update, piece: &Piece, time: Option<Timestamp>, notes: &mut Notes) {
        if piece.meta.get(|meta| meta.bash_command).0.is_some()
            || update.meta.get(|meta| meta.is_placeholder).is_true()
        {
            return;
        }
        let index = update.meta.get(|meta| meta.prompt_index).parse();
        let is_interjection = update.meta.get(|meta| meta.interjection).is_true();
        let mut expansion = None;
        let (author, part) = match piece.part() {
            Some(Part::Text(mut text)) => {
                let command = piece
                    .meta
                    .get(|meta| meta.display_text)
                    .text()
                    .filter(|typed| *typed != text);
                if let Some(typed) =
                    command.filter(|typed| !is_interjection && typed.opening().starts_with('/'))
                {
                    expansion = Some(std::mem::replace(&mut text, typed));
                }
                let (author, text) = said(update, piece, text, is_interjection || index.is_none());
                (
                    Some(author),
                    Some(text).filter(|text| !text.is_empty()).map(Part::Text),
                )
            }
            file => (None, file),
        };
        // The chunks of one prompt are written at once. A later one with the same index replaces a cancelled prompt.
        let continues = self.input.as_ref().is_some_and(|(open, input)| {
            let at_once = input
                .time
                .zip(time)
                .is_none_or(|(first, this)| first.0.abs_diff(this.0) <= 1000);
            *open == index && at_once && !(is_interjection && author.is_some())
        });
        if !continues {
            self.end_input();
            if let Some(index) = index {
                self.rewind(index, notes);
            }
            self.model = update.meta.get(|meta| meta.model_id).string();
        }
        let author = author.unwrap_or_default();
        let (_, input) = self.input.get_or_insert_with(|| {
            (
                index,
                Input {
                    author,
                    time,
                    parts: Vec::new(),
                },
            )
        });
        input.parts.extend(part);
        self.expansion = expansion.or(self.expansion.take());
    }

    fn end_input(&mut self) {
        if let Some((index, input)) = self.input.take() {
            let time = input.time;
            self.is_prompted |= input.author == Author::Human;
            let position = self.transcript.input(input);
            if let Some(index) = index {
                self.log.turns.open(index, position);
            }
            if let Some(expansion) = self.expansion.take() {
                self.transcript
                    .input(Input::new(Author::Harness, time, expansion));
            }
            self.response = None;
        }
    }

    fn block(
        &mut self,
        block: Block,
        update: &Update,
        time: Option<Timestamp>,
        stream: Option<i64>,
    ) {
        let open = self
            .response
            .as_ref()
            .filter(|open| match (open.stream, stream) {
                (Some(open), Some(this)) => open == this,
                _ => !open.answered,
            });
        let position = open.map(|open| open.position).unwrap_or_else(|| {
            let model = update
                .meta
                .get(|meta| meta.model_id)
                .string()
                .or_else(|| self.model.clone());
            let position = self.transcript.step(Step {
                time,
                model,
                ..Step::default()
            });
            self.response = Some(Response {
                position,
                stream,
                answered: false,
            });
            self.steps.push(position);
            position
        });
        self.transcript.extend_step(position, block);
    }

    fn call(&mut self, update: &Update, time: Option<Timestamp>, stream: Option<i64>) {
        let Some(id) = update
            .call_id
            .string()
            .filter(|id| !id.starts_with(USER_CALL))
        else {
            return;
        };
        let name = update
            .meta
            .get(|meta| meta.tool.get(|tool| tool.name))
            .string()
            .or_else(|| update.title.string());
        let call = TOOLS.call(
            &id,
            name.unwrap_or_default(),
            update.raw_input.0.map(Json::from_raw).unwrap_or_default(),
        );
        self.calls.insert(id);
        self.block(call.into(), update, time, stream);
    }

    fn result(&mut self, update: &Update, line: &str, time: Option<Timestamp>, notes: &mut Notes) {
        let (Some(status), Some(id)) = (update.status.parse::<Status>(), update.call_id.string())
        else {
            return;
        };
        if id.starts_with(USER_CALL) {
            self.transcript.input(Input::new(
                Author::Harness,
                time,
                output::user_command(update),
            ));
            return self.response = None;
        }
        match self.transcript.unanswered(&id) {
            // A background task reports on its call again when it ends.
            None if self.calls.contains(&id) => return,
            Some(call) => {
                if let Some(todos) = update
                    .raw_output
                    .get(|output| output.success.get(|list| list.todos))
                    .parse()
                {
                    call.action
                        .insert(Action::new(ToolKind::Todo))
                        .set(Param::Todos, ArgValue::Todos(todos));
                }
            }
            None => {}
        }
        self.transcript
            .result(&id, output::result(update, status, line, time), notes);
        if let Some(open) = &mut self.response {
            open.answered = true;
        }
    }

    fn end_turn(&mut self, update: &Update, notes: &mut Notes) {
        let steps = std::mem::take(&mut self.steps);
        let is_prompted = std::mem::take(&mut self.is_prompted);
        match update.stop_reason.parse() {
            Some(StopReason::Cancelled) if is_prompted || !steps.is_empty() => {
                self.transcript.interrupt()
            }
            Some(StopReason::Error) => notes.add(Note::ClientNotice),
            _ => {}
        }
        let usage = update.usage.parse().map(|sums| average(&sums, steps.len()));
        for position in steps {
            if let Some(step) = self.transcript.step_mut(position) {
                step.usage = usage;
            }
        }
        if let Some(open) = &mut self.response {
            open.answered = true;
        }
    }

    fn compaction(&mut self, update: &Update, time: Option<Timestamp>) {
        let is_checkpoint = update.kind == UpdateKind::CompactionCheckpoint;
        if !std::mem::replace(&mut self.compacting, is_checkpoint) || is_checkpoint {
            let position = self.transcript.compaction(Compaction {
                time,
                ..Compaction::default()
            });
            self.log
                .checkpoints
                .extend(update.checkpoint_file.string().map(|file| (position, file)));
            self.response = None;
        }
    }

    /// Undoes the turns from `index` on. A prompt that reuses an index does so too, without any marker.
    fn rewind(&mut self, index: u64, notes: &mut Notes) {
        let Some(position) = self.log.turns.undo(index) else {
            return;
        };
        self.transcript.undo(position, notes);
        self.is_prompted = false;
        self.log.checkpoints.split_off(&position);
        self.log.spawns.truncate(
            self.log
                .spawns
                .partition_point(|spawn| spawn.position <= position),
        );
        self.steps.clear();
        self.response = None;
    }
}

/// The author and the words of a text chunk. Only an interjection is wrapped here; a prompt is as it was typed.
fn said(update: &Update, piece: &Piece, text: Text, may_be_wrapped: bool) -> (Author, Text) {
    let is_scheduled = piece.meta.get(|meta| meta.display_as_cron).is_true();
    if is_scheduled || update.meta.get(|meta| meta.hide_from_scrollback).is_true() {
        return match Markers::NONE.classify(text.clone()) {
            Authorship::Said(author, text) if author != Author::Human => (author, text),
            _ if text.escaped().contains("<subagent_result>") => (Author::Subagent, text),
            _ => (Author::Harness, text),
        };
    }
    let typed = || {
        piece
            .meta
            .get(|meta| meta.display_text)
            .text()
            .or_else(|| Some(frames::unframe_prompt(&text)?.0))
    };
    (
        Author::Human,
        may_be_wrapped.then(typed).flatten().unwrap_or(text),
    )
}

/// Grok records only a turn's sums. Given to one step, they would pass for a context many times its real size.
fn average(sums: &TurnUsage, steps: usize) -> Usage {
    let calls = sums.model_calls.max(steps as u64).max(1);
    let cached = sums
        .cached_read_tokens
        .saturating_add(sums.cache_creation_tokens);
    Usage {
        input: sums.input_tokens.saturating_sub(cached) / calls,
        cache_read: sums.cached_read_tokens / calls,
        cache_write: sums.cache_creation_tokens / calls,
        output: sums.output_tokens / calls,
        reasoning: sums.reasoning_tokens / calls,
    }
}

/// Joins each run of chunks, as the screen does. A chunk that is only a paragraph break parts two blocks.
fn join_chunks(blocks: &mut Vec<Block>) {
    fn text(block: &Block) -> Option<&Text> {
        if let Block::Text(text) | Block::Reasoning(text) = block {
            Some(text)
        } else {
            None
        }
    }
    let is_break = |block: &Block| text(block).is_some_and(|text| text.escaped() == "\\n\\n");
    let alike = |a: &Block, b: &Block| {
        text(a).is_some() && std::mem::discriminant(a) == std::mem::discriminant(b)
    };
    if !blocks.windows(2).any(|pair| alike(&pair[0], &pair[1])) {
        return;
    }
    let runs = blocks
        .chunk_by(|a, b| alike(a, b) && !is_break(a) && !is_break(b))
        .filter(|run| !is_break(&run[0]));
    let joined = |run: &[Block]| Text::join(run.iter().filter_map(text), "").into_owned();
    *blocks = runs
        .map(|run| match &run[0] {
            Block::Text(_) => Block::Text(joined(run)),
            Block::Reasoning(_) => Block::Reasoning(joined(run)),
            call => call.clone(),
        })
        .collect();
}
