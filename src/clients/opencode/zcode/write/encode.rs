//! A conversation as zcode's messages and parts. Its app checks records strictly, so extra keys go only in `metadata`.

use serde::Serialize;

use crate::clients::opencode::common::encode::{Links, Log};
use crate::clients::opencode::common::shapes::{self, Created, Part, Paths, Reply, Span, State};
use crate::clients::opencode::zcode::{ABORTED, CHILD_PREFIX, EXIT_CODE};
use crate::ucf::{
    Author, Block, Call, Compaction, Json, Message, Notes, Ready, Step, Text, Timestamp, ToolKind,
};

const AGENT: &str = "zcode-agent";

#[derive(Serialize)]
#[serde(tag = "role", rename = "user")]
struct User<'a> {
    time: Created,
    agent: &'a str,
    /// Older releases cannot open a session without it, even empty.
    model: Json,
    #[serde(flatten)]
    voice: Authorship<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Authorship<'a> {
    Prompt {
        semantics: Semantics,
    },
    Context {
        synthetic: bool,
        visibility: &'a str,
    },
    Summary {
        semantics: Semantics,
        summary: Summary<'a>,
    },
}

#[derive(Serialize)]
struct Summary<'a> {
    title: &'a str,
    body: &'a Text,
    diffs: [u8; 0],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Semantics {
    origin: &'static str,
    kind: &'static str,
    ui_visibility: &'static str,
    provider_visibility: &'static str,
    transcript_visibility: &'static str,
}

impl Semantics {
    const PROMPT: Self = Self::new("real_user", "user_prompt", "visible", "visible");
    const SUMMARY: Self = Self::new("agent_runtime", "compact_summary", "hidden", "visible");
    const SEPARATOR: Self = Self::new("system", "timeline_event", "visible", "hidden");

    const fn new(
        origin: &'static str,
        kind: &'static str,
        screen: &'static str,
        model: &'static str,
    ) -> Self {
        Self {
            origin,
            kind,
            ui_visibility: screen,
            provider_visibility: model,
            transcript_visibility: screen,
        }
    }
}

#[derive(Serialize)]
struct Assistant<'a> {
    #[serde(flatten)]
    reply: Reply<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    semantics: Option<Semantics>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Source<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Source<'a> {
    source_model: &'a str,
}

/// With a status it only draws a line on the screen; without one it cuts the context.
#[derive(Serialize)]
#[serde(tag = "type", rename = "compaction", rename_all = "camelCase")]
struct Boundary<'a> {
    auto: bool,
    trigger: &'a str,
    operation_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeline_status: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    schema_version: u8,
    #[serde(skip_serializing_if = "shapes::is_false")]
    provider_is_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_id: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    more_session_ids: &'a [&'a str],
    /// Without it the model is sent a result's text but not its images.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    model_content_layout: Vec<Layout<'a>>,
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
enum Layout<'a> {
    Text { text: &'a Text },
    Attachment { attachment_index: usize },
}

struct Composer<'a, 'b> {
    log: &'b mut Log<'a>,
    links: &'b Links<'b>,
    notes: &'b mut Notes,
    cwd: &'a str,
    /// The last message in the user's role, which replies refer to.
    parent: String,
}

pub fn compose<'a>(session: &'a Ready<'a>, links: &Links, log: &mut Log<'a>, notes: &mut Notes) {
    let cwd = session.cwd;
    let mut composer = Composer {
        log,
        links,
        notes,
        cwd,
        parent: String::new(),
    };
    for message in session.messages {
        match message {
            Message::Input(input) => {
                let voice = match input.author {
                    Author::Human => Authorship::Prompt {
                        semantics: Semantics::PROMPT,
                    },
                    _ => Authorship::Context {
                        synthetic: true,
                        visibility: "model-only",
                    },
                };
                composer.user(input.time, voice);
                composer.log.input(input);
            }
            Message::Step(step) => composer.step(step),
            Message::Compaction(compaction) => composer.compaction(compaction),
        }
    }
}

impl<'a> Composer<'a, '_> {
    fn user(&mut self, time: Option<Timestamp>, voice: Authorship) -> i64 {
        let created = self.log.time(time, self.notes);
        self.parent = self.log.message(&User {
            time: Created { created },
            agent: AGENT,
            model: Json::default(),
            voice,
        });
        created
    }

    /// Token counts stay zero: zcode would take the source's as the size of the context, and compact by them.
    fn assistant(&mut self, step: &Step, semantics: Option<Semantics>) -> i64 {
        let time = self.log.time(step.time, self.notes);
        let paths = Paths {
            cwd: self.cwd,
            root: self.cwd,
        };
        let reply = Reply {
            mode: "build",
            ..Reply::new(step, time, &self.parent, AGENT, paths, ABORTED)
        };
        let metadata = step
            .model
            .as_deref()
            .map(|source_model| Source { source_model });
        self.log.message(&Assistant {
            reply,
            semantics,
            metadata,
        });
        time
    }

    fn step(&mut self, step: &'a Step) {
        let time = self.assistant(step, None);
        for block in &step.blocks {
            match block {
                Block::Text(text) => self.log.part(&Part::text(text, Author::Human, time)),
                Block::Reasoning(text) => self.log.part(&Part::reasoning(text, time)),
                Block::Call(call) => self.call(call, time),
            }
        }
    }

    fn call(&mut self, call: &'a Call, start: i64) {
        let result = call.answer();
        let (child, more_session_ids) = self.links.of(call);
        let mut metadata = Metadata {
            schema_version: 1,
            provider_is_error: false,
            exit: result.exit_code,
            agent_id: child.and_then(|id| id.strip_prefix(CHILD_PREFIX)),
            more_session_ids: &more_session_ids,
            model_content_layout: Vec::new(),
        };
        let input = &call.args;
        let time = Span::of(call, start);
        if shapes::is_error_state(result) {
            return self.log.part(&Part::tool(
                &call.name,
                call,
                State::Error {
                    input,
                    error: &result.text,
                    metadata,
                    time,
                },
            ));
        }
        let has_failed = result.is_error
            && call
                .native_action()
                .is_some_and(|action| action.kind == ToolKind::Shell);
        let framed = has_failed.then(|| {
            result
                .text
                .wrapped(&format!("{EXIT_CODE}{}\n", result.exit_status()), "")
        });
        let output = framed.as_ref().unwrap_or(&result.text);
        metadata.provider_is_error = result.is_error;
        if !result.files.is_empty() {
            let text = (!output.is_blank()).then_some(Layout::Text { text: output });
            let images = (0..result.files.len())
                .map(|attachment_index| Layout::Attachment { attachment_index });
            metadata.model_content_layout = text.into_iter().chain(images).collect();
        }
        let title = &call.name;
        let attachments = self.log.attachments(&result.files);
        self.log.part(&Part::tool(
            &call.name,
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

    fn compaction(&mut self, compaction: &Compaction) {
        let operation_id = &format!("cmp_{}", self.log.messages.len());
        let boundary = |timeline_status| Boundary {
            auto: false,
            trigger: "manual",
            operation_id,
            timeline_status,
        };
        self.assistant(&Step::default(), Some(Semantics::SEPARATOR));
        self.log.part(&boundary(Some("completed")));
        let body = &compaction.summary.clone().unwrap_or_default();
        let summary = Summary {
            title: "Compact summary",
            body,
            diffs: [],
        };
        let time = self.user(
            compaction.time,
            Authorship::Summary {
                semantics: Semantics::SUMMARY,
                summary,
            },
        );
        for text in compaction.preface.iter().chain([body]) {
            self.log.part(&Part::text(text, Author::Harness, time));
        }
        self.log.part(&boundary(None));
    }
}
