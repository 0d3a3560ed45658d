//! Writes one log as an unbranched chain of entries.

use std::io;

use super::display::Card;
pub use super::display::Child;
use super::records::{Block, Body, Entry, Header, Id, Message, NoUsage, Parent, Slot};
use crate::clients::pi::NO_MODEL;
use crate::clients::pi::read::end::End;
use crate::clients::pi::{EXIT_FRAME, Flavor, IMPORTED, REPORT, SLOT_BYTES, TODO_FRAME, VERSION};
use crate::storage::files::Sink;
use crate::storage::jsonl;
use crate::ucf::moved;
use crate::ucf::tokens::BYTES_PER_TOKEN;
use crate::ucf::{
    self, Author, Call, Compaction, Input, Json, Ready, Step, Text, Timestamp, ToolKind,
};

pub struct Log<'a> {
    pub flavor: Flavor,
    pub session: &'a Ready<'a>,
    pub id: String,
    /// The path of a subagent's parent.
    pub parent: Option<String>,
    /// The model to resume on, as `provider/id`.
    pub model: Option<String>,
    /// The subagents that each call started.
    pub children: Vec<Child<'a>>,
}

impl Log<'_> {
    pub fn write(&self, out: &mut Sink) -> io::Result<()> {
        let session = self.session;
        let title = session.title;
        let started = session.created_at;
        let updated = session.updated_at;
        let slot_title = if self.flavor == Flavor::Omp {
            write_slot(out, title, updated)?
        } else {
            title
        };
        let header = Header {
            version: VERSION,
            id: &self.id,
            timestamp: started,
            cwd: Some(session.cwd),
            title: (slot_title != title).then_some(title),
            parent_session: self.parent.as_deref(),
            parent_call_id: session.parent_call.filter(|_| self.parent.is_some()),
        };
        jsonl::write(out, &header)?;
        let mut chain = Chain {
            log: self,
            out,
            count: 0,
            previous: None,
            context_bytes: 0,
        };
        if self.flavor == Flavor::Pi {
            chain.push(started, Body::SessionInfo { name: title })?;
        } else if self.parent.is_some() {
            // The Agent Hub shows a subagent by reviving it, which takes this entry. What the source allowed it is
            // unknown, so it may only look.
            let system_prompt =
                "You are a subagent whose conversation was imported. Report with the yield tool.";
            let tools = &["read", "grep", "glob", "yield"];
            chain.push(
                started,
                Body::SessionInit {
                    system_prompt,
                    task: title,
                    tools,
                    restrict_tool_names: true,
                },
            )?;
        }
        self.messages(chain)
    }

    /// Writes the session as the end of a log.
    pub fn write_tail(&self, end: &End, out: &mut Sink) -> io::Result<()> {
        let counts = self.session.counts();
        // An interruption is an entry of its own, and so is the model at the end.
        let entries = 2 * self.session.messages.len() + counts.calls + 2;
        self.messages(Chain {
            log: self,
            out,
            count: end.free_ids(entries as u32),
            previous: Some(Parent::Stored(&end.leaf)),
            context_bytes: 0,
        })
    }

    fn messages(&self, mut chain: Chain) -> io::Result<()> {
        let session = self.session;
        let updated = session.updated_at;
        for message in session.messages {
            let time = message.time().unwrap_or(session.created_at);
            match message {
                ucf::Message::Input(input) => chain.input(time, input)?,
                ucf::Message::Step(step) => chain.step(time, step)?,
                ucf::Message::Compaction(compaction) => chain.compaction(time, compaction)?,
            }
        }
        // Last, since pi goes by whichever entry named a model last. Without it, both warn that `imported` is gone.
        match (
            self.flavor,
            self.model
                .as_deref()
                .and_then(|model| Some((model, model.split_once('/')?))),
        ) {
            (Flavor::Omp, Some((model, _))) => chain.push(updated, Body::OmpModel { model }),
            (Flavor::Pi, Some((_, (provider, model_id)))) => {
                chain.push(updated, Body::PiModel { provider, model_id })
            }
            (_, None) => Ok(()),
        }
    }
}

/// Writes omp's title slot, and gives as much of the title as went into it.
fn write_slot<'a>(
    out: &mut Sink,
    mut title: &'a str,
    updated_at: Timestamp,
) -> io::Result<&'a str> {
    loop {
        let slot = Slot {
            v: 1,
            title,
            source: "user",
            updated_at,
            pad: "",
        };
        if let Some(room) = SLOT_BYTES.checked_sub(serde_json::to_vec(&slot)?.len() + 1) {
            return jsonl::write(
                out,
                &Slot {
                    pad: &" ".repeat(room),
                    ..slot
                },
            )
            .map(|()| title);
        }
        title = &title[..title.floor_char_boundary(title.len().min(SLOT_BYTES) - 1)];
    }
}

struct Chain<'a, 'b> {
    log: &'a Log<'a>,
    out: &'a mut Sink<'b>,
    /// The number of the last id that is taken.
    count: u32,
    previous: Option<Parent<'a>>,
    /// The size of the text since the last compaction.
    context_bytes: usize,
}

impl Chain<'_, '_> {
    fn push(&mut self, timestamp: Timestamp, body: Body) -> io::Result<()> {
        let (kind, content) = match &body {
            Body::Message {
                message: Message::User { content, .. },
            }
            | Body::Message {
                message: Message::Assistant { content, .. },
            }
            | Body::Message {
                message: Message::ToolResult { content, .. },
            } => ("message", &content[..]),
            Body::CustomMessage { content, .. } => ("custom_message", &content[..]),
            Body::Compaction { .. } => ("compaction", &[][..]),
            Body::ResetBoundary {} => ("reset_boundary", &[][..]),
            Body::SessionInfo { .. } => ("session_info", &[][..]),
            Body::SessionInit { .. } => ("session_init", &[][..]),
            Body::OmpModel { .. } | Body::PiModel { .. } => ("model_change", &[][..]),
        };
        self.context_bytes += content.iter().map(Block::text_bytes).sum::<usize>();
        self.count += 1;
        let parent_id = self.previous.replace(Parent::Own(Id(self.count)));
        jsonl::write(
            self.out,
            &Entry {
                kind,
                id: Id(self.count),
                parent_id,
                timestamp,
                body,
            },
        )
    }

    fn input(&mut self, time: Timestamp, input: &Input) -> io::Result<()> {
        let content = input.parts.iter().map(Block::of_part).collect();
        let synthetic = input.author != Author::Human;
        let custom_type = if input.author == Author::Subagent {
            REPORT
        } else {
            "imported-context"
        };
        let is_notice = moved::is_notice(input);
        // omp sends a custom message in the developer's role, which ported text has no claim to.
        if is_notice || synthetic && self.log.flavor == Flavor::Pi {
            return self.push(
                time,
                Body::CustomMessage {
                    custom_type,
                    content,
                    display: !is_notice,
                },
            );
        }
        let (attribution, custom_type) = if synthetic {
            ("agent", Some(custom_type))
        } else {
            ("user", None)
        };
        let message = Message::User {
            content,
            attribution,
            synthetic,
            custom_type,
            timestamp: time.0,
        };
        self.push(time, Body::Message { message })
    }

    fn step(&mut self, time: Timestamp, step: &Step) -> io::Result<()> {
        // Without a `model_change`, omp would insist on the model of the last answer.
        let (model, source_model) = if self.log.flavor == Flavor::Omp
            && self.log.model.is_none()
            && self.log.parent.is_none()
        {
            (NO_MODEL, step.model.as_deref())
        } else {
            (step.model.as_deref().unwrap_or(IMPORTED), None)
        };
        let answer = |content, source_usage, stop_reason, time: Timestamp| Body::Message {
            message: Message::Assistant {
                content,
                api: IMPORTED,
                provider: IMPORTED,
                model,
                source_model,
                usage: NoUsage::default(),
                source_usage,
                stop_reason,
                timestamp: time.0,
            },
        };
        let stop_reason = if step.calls().next().is_some() {
            "toolUse"
        } else {
            "stop"
        };
        if !step.blocks.is_empty() {
            self.push(
                time,
                answer(
                    step.blocks.iter().map(Block::of_step).collect(),
                    step.usage,
                    stop_reason,
                    time,
                ),
            )?;
        }
        let mut ended = time;
        for call in step.calls() {
            let result = call.answer();
            ended = result.time.unwrap_or(time);
            self.result(ended, call, result)?;
        }
        // The model is not sent an aborted answer, so the mark goes on an empty one of its own.
        if step.interrupted {
            self.push(ended, answer(Vec::new(), None, "aborted", ended))
        } else {
            Ok(())
        }
    }

    fn result(&mut self, time: Timestamp, call: &Call, result: &ucf::ToolResult) -> io::Result<()> {
        let code = result.exit_code.filter(|_| result.is_error);
        let framed = code.map(|code| result.text.wrapped("", &format!("{EXIT_FRAME}{code}")));
        let statuses = call
            .native_action()
            .filter(|action| action.kind == ToolKind::Todo)
            .map(|action| {
                let lines = action.todos().iter().map(|todo| {
                    format!("\n- {} {}", Json::of(&todo.status).as_str(), todo.content)
                });
                Text::from(lines.fold(TODO_FRAME.to_owned(), |text, line| text + &line))
            });
        let texts = [framed.as_ref().unwrap_or(&result.text)]
            .into_iter()
            .chain(&statuses);
        let texts = texts
            .filter(|text| !text.is_blank())
            .map(|text| Block::Text { text });
        let children: Vec<&Child> = self
            .log
            .session
            .children_of(call)
            .iter()
            .map(|&at| &self.log.children[at])
            .collect();
        let message = Message::ToolResult {
            tool_call_id: &call.id,
            tool_name: &call.name,
            content: texts
                .chain(result.files.iter().map(Block::of_image))
                .collect(),
            details: Card::of(self.log.flavor, call, result, &children),
            is_error: result.is_error,
            timestamp: time.0,
        };
        self.push(time, Body::Message { message })
    }

    fn compaction(&mut self, time: Timestamp, compaction: &Compaction) -> io::Result<()> {
        let summary = &*compaction.text();
        let tokens_before =
            std::mem::replace(&mut self.context_bytes, summary.len()) / BYTES_PER_TOKEN;
        if summary.is_blank() && self.log.flavor == Flavor::Omp {
            return self.push(time, Body::ResetBoundary {});
        }
        // A compaction that names itself keeps nothing.
        self.push(
            time,
            Body::Compaction {
                summary,
                first_kept_entry_id: Id(self.count + 1),
                tokens_before,
            },
        )
    }
}
