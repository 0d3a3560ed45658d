//! A conversation as version 1's messages and parts.

use serde::Serialize;

use crate::clients::opencode::common::encode::{Links, Log};
use crate::clients::opencode::common::records::Model;
use crate::clients::opencode::common::shapes::{
    self, Created, Part, Paths, Reply, Span, State, Tokens,
};
use crate::clients::opencode::frames;
use crate::clients::opencode::read::ABORTED;
use crate::clients::opencode::write::display::Metadata;
use crate::clients::opencode::{AFTER_REASONING, IMPORTED, UNKNOWN_MODEL, tools};
use crate::ucf::dialect::Toolbox;
use crate::ucf::tokens::{self, BYTES_PER_TOKEN};
use crate::ucf::{Author, Block, Call, Compaction, Message, Note, Notes, Ready, Step, Text, title};

#[derive(Serialize)]
#[serde(tag = "role", rename = "user")]
struct User<'a> {
    time: Created,
    agent: &'a str,
    model: ModelName<'a>,
}

#[derive(Serialize)]
struct Assistant<'a> {
    #[serde(flatten)]
    reply: Reply<'a>,
    #[serde(flatten)]
    model: ModelName<'a>,
    #[serde(skip_serializing_if = "shapes::is_false")]
    summary: bool,
}

#[derive(Serialize)]
struct ModelName<'a> {
    #[serde(rename = "providerID")]
    provider: &'a str,
    #[serde(rename = "modelID")]
    id: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "compaction")]
struct Marker {
    auto: bool,
}

#[derive(Serialize)]
struct Nudge {
    compaction_continue: bool,
}

/// What the messages of one session have in common.
pub struct Setting<'a> {
    /// The model that the session resumes on.
    pub model: Option<&'a Model>,
    pub agent: &'a str,
    pub tools: &'a Toolbox,
    pub paths: Paths<'a>,
    pub links: Links<'a>,
}

struct Composer<'a, 'b> {
    setting: &'b Setting<'b>,
    log: &'b mut Log<'a>,
    notes: &'b mut Notes,
    /// The last message in the user's role, which replies refer to.
    parent: String,
    /// The size of what the model sees so far.
    context_bytes: usize,
}

pub fn compose<'a>(
    session: &'a Ready<'a>,
    setting: &Setting,
    log: &mut Log<'a>,
    notes: &mut Notes,
) {
    let mut composer = Composer {
        setting,
        log,
        notes,
        parent: String::new(),
        context_bytes: 0,
    };
    let mut follows_summary = false;
    for message in session.messages {
        let time = composer.log.time(message.time(), composer.notes);
        match message {
            Message::Input(input) => {
                composer.context_bytes += input.texts().map(Text::len).sum::<usize>();
                composer.user(time);
                composer.log.input(input);
            }
            Message::Step(step) => {
                if follows_summary {
                    composer.nudge(time);
                }
                composer.step(step, time);
            }
            Message::Compaction(compaction) => {
                composer.compaction(compaction, session.model.map(str::to_owned), time)
            }
        }
        follows_summary = message.compaction().is_some();
    }
}

impl<'a> Composer<'a, '_> {
    fn user(&mut self, created: i64) {
        let (provider, id) = self
            .setting
            .model
            .map_or((IMPORTED, UNKNOWN_MODEL), |model| {
                (&model.provider, &model.id)
            });
        let user = User {
            time: Created { created },
            agent: self.setting.agent,
            model: ModelName { provider, id },
        };
        self.parent = self.log.message(&user);
    }

    /// The summary is a reply, and some providers refuse two in a row.
    fn nudge(&mut self, time: i64) {
        self.user(time);
        let text = &"Continue.".into();
        let metadata = Some(Nudge {
            compaction_continue: true,
        });
        self.log.part(&Part::Text {
            text,
            synthetic: true,
            time: Span::at(time),
            metadata,
        });
    }

    fn assistant(&mut self, step: &Step, created: i64, summary: bool) {
        let agent = if summary {
            "compaction"
        } else {
            self.setting.agent
        };
        // OpenCode compacts by the last reply's total, which in the source may have been of a far larger context.
        let mut tokens = Tokens::from(step.usage.unwrap_or_default());
        tokens.total = Some(self.context_bytes.div_ceil(BYTES_PER_TOKEN));
        let reply = Reply {
            tokens,
            ..Reply::new(
                step,
                created,
                &self.parent,
                agent,
                self.setting.paths,
                ABORTED,
            )
        };
        let model = ModelName {
            provider: IMPORTED,
            id: step.model.as_deref().unwrap_or(UNKNOWN_MODEL),
        };
        self.log.message(&Assistant {
            reply,
            model,
            summary,
        });
        self.log.part(&Part::<()>::StepStart);
    }

    fn step(&mut self, step: &'a Step, time: i64) {
        self.context_bytes += step.blocks.iter().map(tokens::bytes_in).sum::<usize>();
        self.assistant(step, time, false);
        for block in &step.blocks {
            match block {
                Block::Text(text) => self.log.part(&Part::text(text, Author::Human, time)),
                Block::Reasoning(text) => self
                    .log
                    .part(&Part::reasoning(&text.wrapped("", AFTER_REASONING), time)),
                Block::Call(call) => self.call(call, time),
            }
        }
    }

    fn call(&mut self, call: &'a Call, start: i64) {
        let result = call.answer();
        let name = tools::stored_name(call, self.setting.tools);
        let (child, more) = self.setting.links.of(call);
        self.notes.add_if(Note::ToolRenamed, name != call.name);
        let metadata = Metadata::new(call, result, (child, &more), self.setting.paths.cwd);
        let input = &tools::stored_args(call, self.setting.tools, self.setting.paths.cwd);
        let time = Span::of(call, start);
        if shapes::is_error_state(result) {
            return self.log.part(&Part::tool(
                &name,
                call,
                State::Error {
                    input,
                    error: &result.text,
                    metadata,
                    time,
                },
            ));
        }
        let subject = call
            .action
            .as_ref()
            .and_then(|action| title::one_line(&action.subject()?.decode()));
        let output = &frames::framed(call, result, child);
        let title = subject.as_deref().unwrap_or(&call.name);
        let attachments = self.log.attachments(&result.files);
        self.log.part(&Part::tool(
            &name,
            call,
            State::Completed {
                input,
                output,
                title,
                metadata,
                time,
                attachments,
            },
        ));
    }

    fn compaction(&mut self, compaction: &Compaction, model: Option<String>, time: i64) {
        self.context_bytes = compaction
            .preface
            .iter()
            .chain(&compaction.summary)
            .map(Text::len)
            .sum();
        self.user(time);
        if let Some(preface) = &compaction.preface {
            self.log.part(&Part::text(preface, Author::Harness, time));
        }
        self.log.part(&Marker { auto: false });
        self.assistant(
            &Step {
                model,
                ..Step::default()
            },
            time,
            true,
        );
        if let Some(summary) = &compaction.summary {
            self.log.part(&Part::text(summary, Author::Human, time));
        }
    }
}
