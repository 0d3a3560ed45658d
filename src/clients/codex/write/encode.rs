//! Streams one session as a rollout. This file writes what the model sees; `display` repeats it for the screen.

mod display;

use std::borrow::Cow;
use std::io;

use uuid::Uuid;

use super::Thread;
use super::records::{Body, Content, Event, Git, Item, Labels, Line, Meta, Output, TokenInfo};
use crate::clients::codex::authors::{ABORTED, MARKERS, TYPED};
use crate::clients::codex::read::compaction::OWN_PREAMBLE;
use crate::clients::codex::records::Tokens;
use crate::clients::codex::{frames, paths};
use crate::storage::files::Sink;
use crate::storage::jsonl;
use crate::ucf::dialect::{Authorship, Markers};
use crate::ucf::tokens::Size;
use crate::ucf::{
    Author, Block, Call, Compaction, Input, Message, Part, Step, Text, Timestamp, derived_id,
};

pub struct Log<'a, 'sink> {
    out: &'a mut Sink<'sink>,
    pub thread: &'a Thread<'a>,
    /// The project folder as a URL.
    pub folder: String,
    pub time: Timestamp,
    stamp: String,
    pub lines: u64,
    /// The id of the open turn; empty between turns.
    pub turn: String,
    turn_began: Timestamp,
    /// Turn ids are this number plus that of their first line.
    turns: u128,
    spent: Tokens,
}

pub fn render(thread: &Thread, out: &mut Sink) -> io::Result<()> {
    let session = thread.session;
    let mut log = Log::new(thread, out);
    log.header()?;
    log.open_turn()?;
    // Without a database Codex lists only files with a prompt near the top.
    let mut opening = session
        .messages
        .iter()
        .take_while(|message| message.step().is_none());
    if !opening.any(|message| message.prompt().is_some()) {
        log.show_prompt(&Input::new(Author::Human, None, thread.session.title))?;
    }
    turns(log, Size::default())
}

/// The same for the end of a rollout, whose model has seen `size_before` already.
pub fn render_tail(
    thread: &Thread,
    next_ordinal: u64,
    size_before: Size,
    out: &mut Sink,
) -> io::Result<()> {
    let log = Log {
        lines: next_ordinal,
        ..Log::new(thread, out)
    };
    turns(log, size_before)
}

fn turns(mut log: Log, size_before: Size) -> io::Result<()> {
    let session = log.thread.session;
    // Context in front of the first prompt shares its turn.
    let mut begun = false;
    for (at, message) in session.messages.iter().enumerate() {
        if begun && message.prompt().is_some() {
            log.close_turn(false)?;
        }
        begun |= message.prompt().is_some() || message.step().is_some();
        log.set_time(message.time());
        log.open_turn()?;
        let next = session.messages.get(at + 1);
        match message {
            Message::Input(input) => log.input(input)?,
            Message::Step(step) => {
                log.step(step, next.is_some_and(|next| next.step().is_some()))?
            }
            Message::Compaction(compaction) => log.compaction(compaction)?,
        }
        if next.is_none() {
            log.show_unlinked_children()?;
            log.tokens(Some(Tokens::estimate(context_size(
                size_before + session.context_size(),
            ))))?;
        }
        if message.step().is_some_and(|step| step.interrupted) {
            log.close_turn(true)?;
        }
    }
    log.set_time(Some(session.updated_at));
    log.close_turn(false)
}

impl<'a, 'sink> Log<'a, 'sink> {
    fn new(thread: &'a Thread<'a>, out: &'a mut Sink<'sink>) -> Self {
        let time = thread.session.created_at;
        Self {
            out,
            thread,
            folder: paths::url_of_path(thread.session.cwd, ""),
            time,
            stamp: time.to_string(),
            lines: 0,
            turn: String::new(),
            turn_began: time,
            turns: derived_id(&thread.seed, "turns").as_u128(),
            spent: Tokens::default(),
        }
    }

    pub fn line(&mut self, body: Body) -> io::Result<()> {
        let ordinal = self.thread.paginated.then_some(self.lines);
        self.lines += 1;
        jsonl::write(
            self.out,
            &Line {
                timestamp: &self.stamp,
                ordinal,
                body,
            },
        )
    }

    pub fn event(&mut self, event: Event) -> io::Result<()> {
        self.line(Body::EventMsg(event))
    }

    fn item(&mut self, item: Item) -> io::Result<()> {
        self.line(Body::ResponseItem(item))
    }

    fn set_time(&mut self, time: Option<Timestamp>) {
        if let Some(time) = time.filter(|time| *time != self.time) {
            (self.time, self.stamp) = (time, time.to_string());
        }
    }

    fn header(&mut self) -> io::Result<()> {
        let thread = self.thread;
        self.line(Body::SessionMeta(Meta {
            session_id: &thread.root,
            id: &thread.id,
            timestamp: self.time,
            cwd: thread.session.cwd,
            originator: crate::clients::codex::ORIGINATOR,
            cli_version: env!("CARGO_PKG_VERSION"),
            source: thread.source(),
            model_provider: thread.provider,
            child: thread.child(),
            history_mode: thread.paginated.then_some("paginated"),
            multi_agent_version: "v2",
            git: thread.session.branch.map(|branch| Git { branch }),
        }))
    }

    fn open_turn(&mut self) -> io::Result<()> {
        if !self.turn.is_empty() {
            return Ok(());
        }
        let turn_id = Uuid::from_u128(self.turns.wrapping_add(self.lines.into())).to_string();
        self.event(Event::TaskStarted {
            turn_id: &turn_id,
            started_at: self.time.seconds(),
        })?;
        self.turn = turn_id;
        self.turn_began = self.time;
        Ok(())
    }

    fn close_turn(&mut self, interrupted: bool) -> io::Result<()> {
        let turn_id = &std::mem::take(&mut self.turn);
        let completed_at = self.time.seconds();
        let duration_ms = self.time.0.saturating_sub(self.turn_began.0).max(0);
        if interrupted {
            let notice = Text::from(format!(
                "{ABORTED}\nThe user stopped this turn.\n</turn_aborted>"
            ));
            self.item(user(
                vec![Content::InputText {
                    text: Cow::Owned(notice),
                }],
                None,
            ))?;
            self.event(Event::TurnAborted {
                turn_id,
                reason: "interrupted",
                completed_at,
                duration_ms,
            })
        } else if turn_id.is_empty() {
            Ok(())
        } else {
            self.event(Event::TaskComplete {
                turn_id,
                completed_at,
                duration_ms,
            })
        }
    }

    fn input(&mut self, input: &Input) -> io::Result<()> {
        let mark = |text| Content::InputText {
            text: Cow::Owned(Markers::mark(input.author, text)),
        };
        let is_prompt = input.author == Author::Human;
        let nothing = Text::default();
        let mut content = Vec::with_capacity(input.parts.len());
        // An attachment goes with the text before it.
        if !is_prompt && !matches!(input.parts.first(), Some(Part::Text(_))) {
            content.push(mark(&nothing));
        }
        content.extend(input.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(mark(text)),
            Part::File(file) => Some(Content::InputImage {
                image_url: file.url()?,
            }),
        }));
        let passes_for_typed = |text: &Text| matches!(MARKERS.classify(text.clone()), Authorship::Said(Author::Human, same) if same == *text);
        let labels = (is_prompt && !input.texts().all(passes_for_typed)).then(|| {
            let label = |part: &Content| {
                if matches!(part, Content::InputImage { .. }) {
                    "user.image"
                } else {
                    TYPED
                }
            };
            Labels {
                content_item_kinds: content.iter().map(label).collect(),
            }
        });
        self.item(user(content, labels))?;
        if is_prompt {
            self.show_prompt(input)
        } else {
            Ok(())
        }
    }

    fn step(&mut self, step: &Step, runs_on: bool) -> io::Result<()> {
        for block in &step.blocks {
            match block {
                // The provider takes back only reasoning that it has sealed itself.
                Block::Reasoning(text) => self.show_reasoning(text)?,
                Block::Text(text) => {
                    let content = vec![Content::OutputText { text }];
                    self.item(Item::Message {
                        role: "assistant",
                        content,
                        labels: None,
                    })?;
                    self.show_answer(text)?;
                }
                Block::Call(call) => {
                    let call_id = &call.id;
                    let name = &call.name;
                    self.item(if call.args.is_object() {
                        Item::FunctionCall {
                            name,
                            arguments: call.args.as_str(),
                            call_id,
                        }
                    } else {
                        Item::CustomToolCall {
                            call_id,
                            name,
                            input: &call.args,
                        }
                    })?;
                    self.show_call(call)?;
                }
            }
        }
        for call in step.calls() {
            self.output(call)?;
        }
        match step.usage {
            Some(usage) => {
                self.spent = self.spent.plus(usage);
                self.tokens(Some(Tokens::default().plus(usage)))
            }
            // Nothing else would mark where one response ends and the next starts.
            None if runs_on && step.calls().next().is_none() => self.tokens(None),
            None => Ok(()),
        }
    }

    fn output(&mut self, call: &Call) -> io::Result<()> {
        let result = call.answer();
        self.set_time(result.time);
        let call_id = &call.id;
        let text = frames::frame(result);
        let output = if result.files.is_empty() {
            Output::Text(text)
        } else {
            let images = result.files.iter().filter_map(|file| {
                Some(Content::InputImage {
                    image_url: file.url()?,
                })
            });
            Output::Parts(
                (!text.is_empty())
                    .then_some(Content::InputText { text })
                    .into_iter()
                    .chain(images)
                    .collect(),
            )
        };
        self.item(if call.args.is_object() {
            Item::FunctionCallOutput { call_id, output }
        } else {
            Item::CustomToolCallOutput { call_id, output }
        })
    }

    fn compaction(&mut self, compaction: &Compaction) -> io::Result<()> {
        let message = &compaction
            .summary
            .clone()
            .unwrap_or_default()
            .wrapped(&format!("{OWN_PREAMBLE}\n"), "");
        let preface = compaction
            .preface
            .as_ref()
            .map(|text| Cow::Owned(Markers::mark(Author::Harness, text)));
        let texts = preface.into_iter().chain([Cow::Borrowed(message)]);
        let replacement_history = texts
            .map(|text| user(vec![Content::InputText { text }], None))
            .collect();
        self.line(Body::Compacted {
            message,
            replacement_history,
        })?;
        self.show_compaction()
    }

    fn tokens(&mut self, last: Option<Tokens>) -> io::Result<()> {
        let info = last.map(|last_token_usage| TokenInfo {
            total_token_usage: self.spent,
            last_token_usage,
        });
        self.event(Event::TokenCount { info })
    }
}

fn user(content: Vec<Content>, labels: Option<Labels>) -> Item {
    Item::Message {
        role: "user",
        content,
        labels,
    }
}

/// An estimate of what the model is sent. Codex does not measure the history that
/// it loads: it decides by the last count in the log whether to compact.
fn context_size(size: Size) -> u64 {
    const TOKENS_PER_IMAGE: usize = 1850;
    (size.tokens() + size.images * TOKENS_PER_IMAGE) as u64
}
