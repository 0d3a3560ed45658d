//! Calls, their outputs, and what the display records add to them.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::Reader;
use super::script::{self, Printed, Yielded};
use crate::clients::codex::authors::{self, Bytes};
use crate::clients::codex::changes::Changes;
use crate::clients::codex::frames::unframe;
use crate::clients::codex::records::{self, Payload, Type};
use crate::clients::codex::tools::{APPLY_PATCH, LOCAL_SHELL, SPAWN_AGENT, TOOLS, WEB_SEARCH};
use crate::ucf::{
    Block, Call, Diff, File, Json, Message, Note, Notes, RawTime, Text, ToolKind, ToolResult,
};

/// A subagent that a thread started.
pub struct Spawn {
    pub thread: String,
    pub call: Option<String>,
    /// How many messages there were then, for a rollback to go by.
    after: usize,
}

/// What is known of calls beyond the transcript.
#[derive(Default)]
pub struct PendingCalls {
    pub spawns: Vec<Spawn>,
    /// What display records said of calls whose output is still to come.
    outcomes: HashMap<String, Outcome>,
    /// The scripts that have no output yet, with the positions of their steps.
    scripts: HashMap<String, usize>,
    /// The newest of them.
    script: Option<String>,
    /// The calls that ended while a script ran. Their records do not name it.
    shown: Vec<Call>,
    yielded: Yielded,
    /// By step and script, the calls that are to stand behind the one that took the script's place.
    followers: BTreeMap<usize, HashMap<String, Vec<Call>>>,
}

#[derive(Default)]
struct Outcome {
    failed: bool,
    diffs: Vec<Diff>,
}

impl PendingCalls {
    pub fn in_script(&self) -> bool {
        !self.scripts.is_empty()
    }

    pub fn new_turn(&mut self) {
        self.scripts.clear();
        self.outcomes.clear();
        self.shown.clear();
        self.yielded = Yielded::default();
    }

    pub fn truncate(&mut self, position: usize) {
        self.new_turn();
        self.followers.split_off(&position);
        self.spawns
            .truncate(self.spawns.partition_point(|spawn| spawn.after <= position));
    }

    pub fn finish(self, messages: &mut [Message]) -> Vec<Spawn> {
        for (position, mut followers) in self.followers {
            let Some(Message::Step(step)) = messages.get_mut(position) else {
                continue;
            };
            for block in std::mem::take(&mut step.blocks) {
                let behind = if let Block::Call(call) = &block {
                    followers.remove(&call.id)
                } else {
                    None
                };
                step.blocks.extend(
                    [block]
                        .into_iter()
                        .chain(behind.into_iter().flatten().map(Block::from)),
                );
            }
        }
        self.spawns
    }
}

impl Reader {
    pub(super) fn call(&mut self, item: &Payload, stamp: RawTime, notes: &mut Notes) {
        let mut name = item.name.string().unwrap_or_else(|| LOCAL_SHELL.into());
        if let Some(server) = item
            .namespace
            .string()
            .filter(|namespace| namespace.starts_with("mcp__"))
        {
            name = format!(
                "{}__{}",
                server.trim_end_matches('_'),
                name.trim_start_matches('_')
            );
        }
        let given = item.arguments.0.or(item.input.0).or(item.action.0);
        let mut args = match item.arguments.text() {
            Some(arguments) if arguments.is_blank() => Json::default(),
            Some(arguments) => Json::from_arguments(&arguments),
            None => given.map(Json::from_raw).unwrap_or_default(),
        };
        if [SPAWN_AGENT, "send_message", "followup_task"].contains(&&*name)
            && args.as_str().contains(authors::SEALED)
        {
            args = args.map_strings(|text| authors::readable(text, notes));
        }
        let call = TOOLS.call(item.call_id(), name, args);
        let position = self.open_step(stamp, notes);
        if script::runs_scripts(&call) {
            self.traffic.scripts.insert(call.id.clone(), position);
            self.traffic.script = Some(call.id.clone());
        }
        self.transcript.extend_step(position, call.into());
    }

    /// A tool that the provider ran. It has no output record, and what the model says next is a step of its own.
    pub(super) fn hosted_call(&mut self, item: &Payload, stamp: RawTime, notes: &mut Notes) {
        let id = item
            .id
            .string()
            .unwrap_or_else(|| format!("hosted_{}", self.transcript.messages().len()));
        let mut result = ToolResult::new(stamp.time(), "", item.status.parse() == Some("failed"));
        let call = if item.kind == Type::WebSearchCall {
            notes.add(Note::PartialResult);
            result.text =
                "[The provider ran this search, and its results were not recorded]".into();
            TOOLS.call(
                id,
                WEB_SEARCH,
                item.action.0.map(Json::from_raw).unwrap_or_default(),
            )
        } else {
            result.files.extend(
                item.result
                    .text()
                    .map(|image| File::from_base64("image/png", image)),
            );
            let args = Json::object(&[("prompt", item.revised_prompt.text().unwrap_or_default())]);
            Call::new(id, "image_generation", args)
        };
        self.block(
            Call {
                result: Some(result),
                ..call
            }
            .into(),
            stamp,
            notes,
        );
        self.end_response(None);
    }

    pub(super) fn output(&mut self, item: &Payload, stamp: RawTime, notes: &mut Notes) {
        self.end_response(None);
        let id = item.call_id();
        let time = stamp.noted(notes);
        let (texts, files) = contents(item, notes);
        if let Some(position) = self.traffic.scripts.remove(&id)
            && let Some(script) = self.transcript.unanswered(&id)
        {
            let shown = std::mem::take(&mut self.traffic.shown);
            let mut calls = script::resolve(
                script.clone(),
                Printed::new(texts, files),
                shown,
                &mut self.traffic.yielded,
            );
            for result in calls.iter_mut().filter_map(|call| call.result.as_mut()) {
                result.time = time;
            }
            *script = calls.remove(0);
            let result = script.result.take().unwrap_or_default();
            if !calls.is_empty() {
                self.traffic
                    .followers
                    .entry(position)
                    .or_default()
                    .insert(id.clone(), calls);
            }
            return self.answer(id, result, notes);
        }
        let text = match <[Text; 1]>::try_from(texts) {
            Ok([text]) => text,
            Err(texts) => Text::join(&texts, "\n").into_owned(),
        };
        let result = unframe(text);
        let Outcome { failed, diffs } = self.traffic.outcomes.remove(&id).unwrap_or_default();
        self.answer(
            id,
            ToolResult {
                time,
                files,
                diffs,
                is_error: result.is_error || failed,
                ..result
            },
            notes,
        );
    }

    fn answer(&mut self, id: String, mut result: ToolResult, notes: &mut Notes) {
        #[derive(Deserialize)]
        struct Spawned {
            agent_id: String,
        }
        match self.transcript.unanswered(&id) {
            // A patch is framed as a command is, but is none.
            Some(call) if call.name == APPLY_PATCH || call.kind() == Some(ToolKind::Patch) => {
                result.exit_code = None
            }
            Some(call) if call.name == SPAWN_AGENT => {
                // In a port, the output still names the source's child, and a display record has named the copy's.
                let is_named = self
                    .traffic
                    .spawns
                    .iter()
                    .any(|spawn| spawn.call.as_ref() == Some(&id));
                if !is_named
                    && let Ok(Spawned { agent_id }) = serde_json::from_str(&result.text.decode())
                {
                    self.spawned(agent_id, Some(id.clone()));
                }
            }
            _ => {}
        }
        self.transcript.result(&id, result, notes);
    }

    /// Takes what a display record says of a call.
    pub(super) fn shown(&mut self, event: &Payload) {
        if !matches!(
            event.kind,
            Type::Command
                | Type::FileChange
                | Type::ImageView
                | Type::OtherTool
                | Type::SubagentActivity
        ) {
            return;
        }
        let id = event.call_id();
        // We number the children of one call after a `#`.
        let id = id.split('#').next().unwrap_or_default().to_owned();
        let is_direct = self.transcript.unanswered(&id).is_some();
        let in_script = !is_direct && self.traffic.in_script();
        match event.kind {
            Type::SubagentActivity if event.activity.parse() == Some("started") => {
                let call = if in_script {
                    self.traffic.script.clone()
                } else {
                    is_direct.then_some(id)
                };
                if let Some(thread) = event.agent_thread_id.string() {
                    self.spawned(thread, call.clone());
                }
            }
            _ if in_script => self.traffic.shown.extend(script::shown_call(event)),
            Type::FileChange | Type::OtherTool if event.failed() => {
                self.traffic.outcomes.insert(
                    id,
                    Outcome {
                        failed: true,
                        diffs: Vec::new(),
                    },
                );
            }
            Type::FileChange
                if event.derived.0.is_none() && Changes::may_have_diffs(event.changes.source()) =>
            {
                let diffs = event.changes.parse::<Changes>().unwrap_or_default().diffs();
                self.traffic.outcomes.insert(
                    id,
                    Outcome {
                        failed: false,
                        diffs,
                    },
                );
            }
            _ => {}
        }
    }

    fn spawned(&mut self, thread: String, call: Option<String>) {
        self.traffic.spawns.push(Spawn {
            thread,
            call,
            after: self.transcript.messages().len(),
        });
    }
}

/// The texts and attachments of an output.
fn contents(item: &Payload, notes: &mut Notes) -> (Vec<Text>, Vec<File>) {
    let mut texts = Vec::new();
    let mut files = Vec::new();
    // Some early releases logged `{"content","success"}`.
    let output = if item.output.source().starts_with('{') {
        item.output.parse().map(|old: Payload| old.content)
    } else {
        None
    };
    for part in records::parts(
        output
            .filter(|content| content.exists())
            .unwrap_or(item.output),
    ) {
        match (part.text.text(), authors::attachment(&part, Bytes::Keep)) {
            (None, None) => notes.add(Note::PartialResult),
            (text, file) => {
                texts.extend(text);
                files.extend(file);
            }
        }
    }
    if texts.is_empty() && files.is_empty() && !item.output.source().starts_with('[') {
        texts.push(item.output.source().into());
    }
    (texts, files)
}
