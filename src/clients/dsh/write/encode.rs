//! Streams one session as a log, through the checker.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use uuid::Uuid;

use super::check::Checker;
use super::end::End;
use super::tokens;
use crate::clients::dsh::compression::Frames;
use crate::clients::dsh::data::{
    Attachment, Block, BlockType, Bracket, CHECKPOINT_FRAME, CompactionSummary, IMPORTER, Message,
    Place, REPORTER, Reason, Route, Source, Span, Stepped, Subagent, Title, TokenUsage, ToolCall,
    TurnEnd, UNKNOWN_MODEL,
};
use crate::clients::dsh::paths::LogName;
use crate::clients::dsh::records::{Body, Event, Header, Replace, SurfaceOp, millis};
use crate::clients::dsh::tools::{self, Meta};
use crate::storage::files::Sink;
use crate::ucf::moved;
use crate::ucf::{
    self, Author, Call, Compaction, File, Input, Part, Ready, Step, Text, ToolResult, derived_id,
};

/// A log that is about to be written.
pub struct Draft<'a> {
    pub session: &'a Ready<'a>,
    pub header: Header<i64>,
    pub name: LogName,
    pub path: PathBuf,
    /// The ids of the session's children, in order.
    pub children: Vec<String>,
    /// The session's images, by their base64.
    pub images: HashMap<&'a Text, Attachment>,
    pub model: Option<&'a Route>,
}

impl Draft<'_> {
    /// Writes the log, and gives the `seq` of its last event.
    pub fn write(&self, sink: &mut Sink) -> io::Result<u64> {
        let checker = Checker::new(&self.header, &self.path).map_err(broken)?;
        let mut log = self.log(checker, &End::default(), &self.header.id, sink)?;
        log.opening()?;
        log.turns()?;
        log.closing()?;
        log.finish()
    }

    /// Writes the session as the end of a log. `seed` makes its ids new to that.
    pub fn write_tail(&self, end: &End, seed: &str, sink: &mut Sink) -> io::Result<()> {
        let mut log = self.log(Checker::after(end, self.name.version), end, seed, sink)?;
        log.turns()?;
        log.finish().map(drop)
    }

    fn log<'s, 'w>(
        &self,
        checker: Checker,
        end: &End,
        seed: &str,
        sink: &'s mut Sink<'w>,
    ) -> io::Result<Log<'_, 's, 'w>> {
        Ok(Log {
            draft: self,
            frames: Frames::new(sink, self.name.compressed)?,
            checker,
            version: self.name.version,
            ids: derived_id(seed, "messages").as_u128(),
            seq: end.next_seq,
            time: self.header.created_at,
            turn: end.last_turn,
            step: 0,
            stage: Stage::BetweenTurns,
            context: end.context.clone(),
            tokens: end.tokens,
            compactions_ahead: self.session.counts().compactions,
        })
    }
}

fn subagent(session: &Ready) -> Subagent {
    Subagent {
        mode: "one-shot",
        label: Some(session.title.into()),
        ..Subagent::default()
    }
}

fn broken(fault: String) -> io::Error {
    io::Error::other(format!(
        "DSH would refuse this log, which is a bug in chatport: {fault}"
    ))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    BetweenTurns,
    /// A step is open, with context but no prompt yet.
    Briefed,
    /// A step is open, with a prompt.
    Prompted,
    /// Between steps, after results that the model has yet to see.
    Working,
    /// Between steps, after an answer.
    Answered,
}

struct Log<'a, 's, 'w> {
    draft: &'a Draft<'a>,
    frames: Frames<'s, 'w>,
    checker: Checker,
    version: u32,
    /// Message ids count up from here.
    ids: u128,
    seq: u64,
    time: i64,
    turn: u64,
    step: u64,
    stage: Stage,
    /// The events that the next compaction covers, and their price.
    context: Vec<u64>,
    tokens: usize,
    compactions_ahead: usize,
}

impl Log<'_, '_, '_> {
    fn opening(&mut self) -> io::Result<()> {
        let Draft {
            session, header, ..
        } = self.draft;
        self.frames.line(header)?;
        self.frames.end_frame()?;
        if header.origin.is_some() {
            self.event(Body::Descriptor(Subagent {
                version: 3,
                provider: Some("spawn"),
                ..subagent(session)
            }))?;
        }
        Ok(())
    }

    fn turns(&mut self) -> io::Result<()> {
        let Draft {
            session,
            header,
            children,
            ..
        } = self.draft;
        let mut messages = Vec::from_iter(session.messages);
        // The UI folds all of a turn but its last step, so the notice of the move goes in front of that.
        if let [.., last @ ucf::Message::Step(_), notice] = &mut messages[..]
            && matches!(notice, ucf::Message::Input(input) if moved::is_notice(input))
        {
            std::mem::swap(last, notice);
        }
        for (position, message) in messages.iter().enumerate() {
            match message {
                ucf::Message::Input(input) => self.input(input)?,
                ucf::Message::Step(step) => self.reply(step)?,
                ucf::Message::Compaction(compaction) => {
                    let goes_on = session
                        .messages
                        .get(position + 1)
                        .is_some_and(|next| next.step().is_some());
                    self.compaction(compaction, goes_on)?;
                }
            }
        }
        self.end_turn(false)?;

        // A frame of their own lets a list find the title and the time without unpacking the rest.
        self.frames.end_frame()?;
        self.time = millis(session.updated_at);
        // For a v0 parent, DSH makes the catalog when it migrates the log.
        for (session, id) in session
            .children
            .iter()
            .zip(children)
            .filter(|_| header.version >= 3)
        {
            let child_id = Some(id.clone());
            let child_created_at = Some(millis(session.created_at));
            self.event(Body::Catalog(Subagent {
                child_id,
                child_created_at,
                ..subagent(session)
            }))?;
        }
        Ok(())
    }

    fn closing(&mut self) -> io::Result<()> {
        let Draft { session, model, .. } = self.draft;
        if let Some(route) = *model {
            self.event(Body::Model(route.clone()))?;
        }
        // Only a title of the user's may cite no message.
        self.event(Body::Title(Title {
            title: session.title.into(),
            message_seqs: [],
            source: Source::of("user"),
        }))
    }

    /// Gives the `seq` of the last event.
    fn finish(mut self) -> io::Result<u64> {
        self.checker.finish().map_err(broken)?;
        self.frames.end_frame()?;
        Ok(self.seq - 1)
    }

    fn input(&mut self, input: &Input) -> io::Result<()> {
        let is_prompt = input.author == Author::Human;
        // The UI folds all of a turn but its last answer, so whatever follows an answer starts a turn, as in DSH.
        if self.stage == Stage::Answered && !moved::is_notice(input)
            || is_prompt && self.stage != Stage::Briefed
        {
            self.end_turn(false)?;
        }
        self.time = millis(input.time);
        self.start_step()?;
        if is_prompt {
            self.stage = Stage::Prompted;
        }
        let source = match input.author {
            Author::Human => Source::of("user"),
            Author::Harness => self.plugin(IMPORTER),
            Author::Subagent => self.plugin(REPORTER),
        };
        let content = input.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(Block::of_text(text)),
            Part::File(file) => self.image(file),
        });
        let message = self.message("user", source, content.collect());
        self.append(Body::Input(message))
    }

    fn reply(&mut self, step: &Step) -> io::Result<()> {
        self.time = millis(step.time);
        self.start_step()?;
        if step.blocks.is_empty() {
            return self.end_turn(true);
        }
        let arguments: Vec<Text> = step.calls().map(|call| call.args.as_str().into()).collect();
        let mut remaining = arguments.iter();
        let content = step.blocks.iter().map(|block| match block {
            ucf::Block::Text(text) => Block::of_text(text),
            ucf::Block::Reasoning(text) => Block {
                r#type: BlockType::Reasoning,
                ..Block::of_text(text)
            },
            ucf::Block::Call(call) => Block {
                r#type: BlockType::ToolCall,
                id: Some(call.id.as_str().into()),
                name: Some(call.name.as_str().into()),
                arguments: remaining.next().map(Text::raw),
                ..Block::default()
            },
        });
        let model = step
            .model
            .as_deref()
            .filter(|model| !model.is_empty())
            .unwrap_or(UNKNOWN_MODEL);
        let source = Source {
            provider: Some(IMPORTER),
            model: Some(model.into()),
            ..Source::of("model")
        };
        let usage = step.usage.map(|usage| TokenUsage {
            input_tokens: usage.input,
            output_tokens: usage.output,
            cache_read_tokens: usage.cache_read,
            cache_write_tokens: usage.cache_write,
            reasoning_tokens: usage.reasoning,
        });
        self.append(Body::Reply(Stepped {
            usage,
            // The flag is for a reply that was cut off; a stop among its tools shows in the turn's end.
            interrupted: (step.interrupted && arguments.is_empty()).then_some(true),
            stream: (self.version >= 2).then_some([]),
            ..self.stepped("assistant", source, content.collect())
        }))?;
        for (call, arguments) in step.calls().zip(&arguments) {
            let call_id = call.id.as_str().into();
            let name = call.name.as_str().into();
            let arguments = Some(arguments.raw());
            self.event(Body::Call(ToolCall {
                turn: self.turn,
                step: self.step,
                call_id,
                name,
                arguments,
            }))?;
        }
        for call in step.calls() {
            self.result(call, call.answer())?;
        }
        self.end_step(if arguments.is_empty() {
            Stage::Answered
        } else {
            Stage::Working
        })?;
        if step.interrupted {
            self.end_turn(true)
        } else {
            Ok(())
        }
    }

    fn result(&mut self, call: &Call, result: &ToolResult) -> io::Result<()> {
        self.time = result.time.map_or(self.time, |time| millis(Some(time)));
        let (framed, is_error) = tools::frame(call, result);
        let text = Some(framed.as_ref().unwrap_or(&result.text))
            .filter(|text| !text.is_empty())
            .map(Block::of_text);
        let lacks_envelope =
            !result.files.is_empty() && !result.text.escaped().starts_with("<path>");
        let envelope = tools::image_envelope(call).filter(|_| lacks_envelope);
        let images = result.files.iter().filter_map(|file| self.image(file));
        let content = envelope
            .iter()
            .map(Block::of_text)
            .chain(text)
            .chain(images)
            .collect();
        let source = Source {
            call_id: Some(&call.id),
            ..Source::of("tool")
        };
        let tool_call_id = Some(call.id.as_str().into());
        let is_error = Some(is_error);
        let record = if self.version >= 4 {
            let record = self.stepped("tool", source, content);
            Stepped {
                message: Message {
                    tool_call_id,
                    is_error,
                    ..record.message
                },
                ..record
            }
        } else {
            let content = Some(content);
            let wrapper = Block {
                r#type: BlockType::ToolResult,
                tool_call_id,
                content,
                is_error,
                ..Block::default()
            };
            self.stepped("user", source, vec![wrapper])
        };
        let started = self
            .draft
            .session
            .children_of(call)
            .iter()
            .map(|&position| self.draft.children[position].clone());
        let meta = Meta::of(call, result, started.collect());
        self.append(Body::Result(Stepped {
            meta: meta.as_ref().map(|meta| meta.raw()),
            ..record
        }))
    }

    /// `goes_on` says that the turn has more steps.
    fn compaction(&mut self, compaction: &Compaction, goes_on: bool) -> io::Result<()> {
        if goes_on {
            self.end_step(Stage::Working)
        } else {
            self.end_turn(false)
        }?;
        self.time = millis(compaction.time);
        let compaction_id = self.id();
        let turn = (self.stage != Stage::BetweenTurns).then_some(self.turn);
        let covered = std::mem::take(&mut self.context);
        let [start, end] =
            [covered.first(), covered.last()].map(|seq| seq.copied().unwrap_or(self.seq));
        let sources = [self.seq, self.seq + 1]
            .into_iter()
            .chain(covered.iter().copied())
            .collect();
        let summary = compaction
            .summary
            .as_ref()
            .filter(|summary| !summary.is_empty());
        self.compactions_ahead -= 1;

        self.event(Body::CompactionStart(Bracket {
            compaction_id,
            turn,
        }))?;
        let record = CompactionSummary {
            compaction_id,
            summary: summary.map(Block::of_text).into_iter().collect(),
            shadowed_range: Span { start, end },
            shadowed_seqs: covered,
            shadowed_token_count: std::mem::take(&mut self.tokens),
            provider: IMPORTER,
            model: UNKNOWN_MODEL,
        };
        self.event(Body::Summary(record))?;
        let [opening, closing] = CHECKPOINT_FRAME.map(Text::from);
        let texts = compaction
            .preface
            .iter()
            .chain([&opening])
            .chain(summary)
            .chain([&closing]);
        let source = if self.version >= 4 {
            Source::of("compact-checkpoint")
        } else {
            self.plugin("compact")
        };
        let source = Source {
            compaction_id: Some(compaction_id),
            ..source
        };
        let checkpoint = self.message("user", source, texts.map(Block::of_text).collect());
        let replace = if self.version >= 3 {
            Replace::FromV3 {
                start_seq: start,
                end_seq: end,
            }
        } else {
            Replace::UpToV2 { start, end }
        };
        self.emit(
            Body::Input(checkpoint),
            Some(SurfaceOp::Replace(replace)),
            sources,
        )?;
        self.event(Body::CompactionEnd(Bracket {
            compaction_id,
            turn,
        }))
    }

    fn start_step(&mut self) -> io::Result<()> {
        match self.stage {
            Stage::Briefed | Stage::Prompted => return Ok(()),
            Stage::BetweenTurns => {
                (self.turn, self.step) = (self.turn + 1, 0);
                self.event(Body::TurnStart(Place {
                    turn: self.turn,
                    step: None,
                }))?;
            }
            Stage::Working | Stage::Answered => {}
        }
        (self.step, self.stage) = (self.step + 1, Stage::Briefed);
        self.event(Body::StepStart(Place {
            turn: self.turn,
            step: Some(self.step),
        }))?;
        if self.version < 3 || (self.turn, self.step) != (1, 1) {
            return Ok(());
        }
        // An empty place for the system prompt, which DSH expects first in the context.
        let source = if self.version >= 4 {
            Source::of("system-prompt")
        } else {
            self.plugin("@deepseek-ai/dsh-system-prompt")
        };
        self.append(Body::System(self.stepped("system", source, Vec::new())))
    }

    fn end_step(&mut self, next: Stage) -> io::Result<()> {
        if !matches!(self.stage, Stage::Briefed | Stage::Prompted) {
            return Ok(());
        }
        self.stage = next;
        self.event(Body::StepEnd(Place {
            turn: self.turn,
            step: Some(self.step),
        }))
    }

    fn end_turn(&mut self, by_user: bool) -> io::Result<()> {
        self.end_step(Stage::Answered)?;
        if std::mem::replace(&mut self.stage, Stage::BetweenTurns) == Stage::BetweenTurns {
            return Ok(());
        }
        let plain = |kind: &'static str| Reason {
            kind: kind.into(),
            ..Reason::default()
        };
        let reason = if by_user {
            Reason {
                reason: Some(plain("user").into()),
                ..plain("aborted")
            }
        } else {
            plain("completed")
        };
        self.event(Body::TurnEnd(TurnEnd {
            turn: self.turn,
            reason,
        }))
    }

    fn id(&self) -> Uuid {
        Uuid::from_u128(self.ids ^ u128::from(self.seq))
    }

    fn plugin(&self, name: &'static str) -> Source<'static> {
        match self.version {
            4.. => Source::of(format!("plugin:{name}")),
            _ => Source {
                plugin: Some(name.into()),
                ..Source::of("plugin")
            },
        }
    }

    fn image<'b>(&self, file: &File) -> Option<Block<'b>> {
        let name = file.name.clone().filter(|name| !name.is_empty());
        let attachment = Attachment {
            name,
            ..self.draft.images.get(file.data.as_ref()?)?.clone()
        };
        Some(Block {
            r#type: BlockType::Image,
            attachment: Some(attachment.into()),
            ..Block::default()
        })
    }

    fn message<'b>(
        &self,
        role: &'static str,
        source: Source<'b>,
        content: Vec<Block<'b>>,
    ) -> Message<'b> {
        Message {
            id: self.id(),
            role,
            content,
            source,
            tool_call_id: None,
            is_error: None,
        }
    }

    fn stepped<'b>(
        &self,
        role: &'static str,
        source: Source<'b>,
        content: Vec<Block<'b>>,
    ) -> Stepped<'b> {
        Stepped {
            turn: self.turn,
            step: self.step,
            message: self.message(role, source, content),
            ..Stepped::default()
        }
    }

    fn event(&mut self, body: Body) -> io::Result<()> {
        self.emit(body, None, Vec::new())
    }

    fn append(&mut self, body: Body) -> io::Result<()> {
        self.emit(body, Some(SurfaceOp::Append), Vec::new())
    }

    fn emit(
        &mut self,
        body: Body,
        surface_op: Option<SurfaceOp>,
        sources: Vec<u64>,
    ) -> io::Result<()> {
        if self.compactions_ahead > 0
            && let Body::Input(message)
            | Body::Reply(Stepped { message, .. })
            | Body::Result(Stepped { message, .. }) = &body
        {
            self.context.push(self.seq);
            self.tokens += tokens::of(&message.content);
        }
        let event = Event {
            seq: Some(self.seq),
            time: self.time,
            body,
            surface_op,
            sources,
        };
        self.checker.event(&event).map_err(broken)?;
        self.seq += 1;
        self.frames.line(&event)
    }
}
