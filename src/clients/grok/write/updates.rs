//! Writes the records that the screen is drawn from: the whole history.

use std::io::{self, Write};

use serde::Serialize;

use super::display;
use super::records::{
    ByteLists, Checkpoint, Chunk, Meta, Notification, Params, Piece, Timing, TurnUsage, Update,
};
use crate::storage::files::Sink;
use crate::ucf::dialect::Markers;
use crate::ucf::tokens::{BYTES_PER_TOKEN, Size};
use crate::ucf::{
    Author, Block, Call, Compaction, Input, Message, Ready, Step, Text, Timestamp, ToolKind,
    derived_id,
};

struct Updates<'a, 'b> {
    out: &'a mut Sink<'b>,
    id: &'a str,
    session: &'a Ready<'a>,
    /// The time of the record being written.
    time: Timestamp,
    /// Tells one response from the next, even where they have the same time.
    stream: i64,
    prompts: usize,
    turn: Option<Turn>,
    turns: usize,
    first_child: usize,
}

/// Where the numbers start, in a log that has records already.
#[derive(Clone, Copy, Default)]
pub struct Start {
    pub prompt: usize,
    pub child: usize,
}

/// The steps since the last `turn_completed`.
struct Turn {
    start: Timestamp,
    usage: TurnUsage,
}

/// `checkpoints` has one for each compaction, in order.
pub fn write(
    session: &Ready,
    id: &str,
    checkpoints: &[Checkpoint],
    start: Start,
    out: &mut Sink,
) -> io::Result<()> {
    let time = session.created_at;
    let mut updates = Updates {
        out,
        id,
        session,
        time,
        stream: 0,
        prompts: start.prompt,
        turn: None,
        turns: start.prompt,
        first_child: start.child,
    };
    let mut checkpoints = checkpoints.iter();
    let mut context_start = 0;
    for (position, message) in session.messages.iter().enumerate() {
        match message {
            Message::Input(input) => updates.input(input)?,
            Message::Step(step) => updates.step(step)?,
            Message::Compaction(compaction) => {
                let replaced =
                    &session.messages[std::mem::replace(&mut context_start, position)..position];
                checkpoints.next().map_or(Ok(()), |checkpoint| {
                    updates.compaction(compaction, checkpoint, replaced)
                })?;
            }
        }
    }
    let unplaced = session.unlinked_children();
    for position in unplaced {
        updates.child(position, None)?;
    }
    updates.end_turn("end_turn")
}

impl Updates<'_, '_> {
    fn write(&mut self, update: Update) -> io::Result<()> {
        let is_response = matches!(
            update,
            Update::AgentMessageChunk(_) | Update::AgentThoughtChunk(_) | Update::ToolCall { .. }
        );
        let meta = Timing {
            agent_timestamp_ms: self.time.0,
            stream_start_ms: is_response.then_some(self.stream),
        };
        let timestamp = self.time.seconds().max(0);
        let method = update.method();
        let record = Notification {
            timestamp,
            method,
            params: Params {
                session_id: self.id,
                update,
                meta,
            },
        };
        record.serialize(&mut serde_json::Serializer::with_formatter(
            &mut *self.out,
            ByteLists,
        ))?;
        self.out.write_all(b"\n")
    }

    /// Context gets a prompt index too and is hidden, like the turns that Grok starts by itself.
    fn input(&mut self, input: &Input) -> io::Result<()> {
        self.end_turn("end_turn")?;
        self.time = input.time.unwrap_or(self.time);
        let hidden = input.author != Author::Human;
        let meta = Meta {
            prompt_index: Some(self.prompts),
            hide_from_scrollback: hidden,
            ..Meta::default()
        };
        self.prompts += 1;
        let text = Markers::mark(input.author, &input.text());
        // The screen draws no images, and so nothing at all for a prompt without text.
        let is_placeholder = text.is_empty();
        let content = Piece::Text {
            text: &if is_placeholder {
                "[Image]".into()
            } else {
                text
            },
        };
        self.write(Update::UserMessageChunk(Chunk {
            content,
            meta: Meta {
                is_placeholder,
                ..meta
            },
        }))?;
        let mut images = input.files().filter_map(Piece::image);
        images.try_for_each(|content| self.write(Update::UserMessageChunk(Chunk { content, meta })))
    }

    fn step(&mut self, step: &Step) -> io::Result<()> {
        let turn = self.turn.get_or_insert(Turn {
            start: self.time,
            usage: TurnUsage::default(),
        });
        if let Some(usage) = step.usage {
            turn.usage.add(usage);
        }
        self.time = step.time.unwrap_or(self.time);
        self.stream = if self.time.0 == self.stream {
            self.stream.wrapping_add(1)
        } else {
            self.time.0
        };
        let meta = Meta {
            model_id: step.model.as_deref(),
            ..Meta::default()
        };
        let mut previous = None;
        for block in &step.blocks {
            // The screen runs neighbouring chunks together.
            let repeats = previous.replace(std::mem::discriminant(block))
                == Some(std::mem::discriminant(block));
            let chunk = |text| Chunk {
                content: Piece::Text { text },
                meta,
            };
            let gap = repeats.then(|| Text::from("\n\n"));
            match block {
                Block::Text(text) => {
                    for text in gap.iter().chain([text]) {
                        self.write(Update::AgentMessageChunk(chunk(text)))?;
                    }
                }
                Block::Reasoning(text) => {
                    for text in gap.iter().chain([text]) {
                        self.write(Update::AgentThoughtChunk(chunk(text)))?;
                    }
                }
                Block::Call(call) => self.write(display::call(
                    call,
                    !self.session.children_of(call).is_empty(),
                    meta,
                ))?,
            }
        }
        for call in step.calls() {
            self.result(call)?;
        }
        if step.interrupted {
            self.end_turn("cancelled")
        } else {
            Ok(())
        }
    }

    fn result(&mut self, call: &Call) -> io::Result<()> {
        for &position in self.session.children_of(call) {
            self.child(position, Some(call))?;
        }
        let result = call.answer();
        self.time = result.time.unwrap_or(self.time);
        self.write(display::result(call, result))?;
        match call
            .native_action()
            .filter(|action| action.kind == ToolKind::Todo && !result.is_error)
        {
            Some(action) => self.write(Update::Plan {
                entries: action.todos().iter().map(Into::into).collect(),
            }),
            None => Ok(()),
        }
    }

    fn child(&mut self, position: usize, call: Option<&Call>) -> io::Result<()> {
        let child = &self.session.children[position];
        let id = &derived_id(self.id, self.first_child + position).to_string();
        self.write(Update::SubagentSpawned {
            subagent_id: id,
            parent_session_id: self.id,
            child_session_id: id,
            subagent_type: "general-purpose",
            description: child.title,
            call: call.map_or("", |call| &call.id),
        })?;
        let counts = child.counts();
        let failed = call.is_some_and(|call| call.answer().is_error);
        self.write(Update::SubagentFinished {
            subagent_id: id,
            child_session_id: id,
            status: if failed { "failed" } else { "completed" },
            tool_calls: counts.calls,
            turns: counts.turns,
            duration_ms: elapsed(child.created_at, child.updated_at),
        })
    }

    fn compaction(
        &mut self,
        compaction: &Compaction,
        checkpoint: &Checkpoint,
        replaced: &[Message],
    ) -> io::Result<()> {
        self.time = checkpoint.created_at;
        self.write(Update::CompactionCheckpoint {
            checkpoint,
            checkpoint_file: checkpoint.file(),
        })?;
        self.write(Update::AutoCompactCompleted {
            tokens_before: Size::from_iter(replaced).tokens(),
            tokens_after: compaction.text().len() / BYTES_PER_TOKEN,
        })
    }

    fn end_turn(&mut self, stop_reason: &'static str) -> io::Result<()> {
        let Some(Turn { start, usage }) = self.turn.take() else {
            return Ok(());
        };
        self.turns += 1;
        let prompt_id = format!("{}-{}", self.id, self.turns);
        self.write(Update::TurnCompleted {
            prompt_id,
            stop_reason,
            elapsed_ms: elapsed(start, self.time),
            usage,
        })
    }
}

fn elapsed(start: Timestamp, end: Timestamp) -> u64 {
    end.0.saturating_sub(start.0).try_into().unwrap_or(0)
}
