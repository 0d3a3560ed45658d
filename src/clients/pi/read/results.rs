//! A tool's result, and what its details add: exit codes, diffs, todo lists and subagents.

use super::records::{Details, Message};
use crate::clients::pi::{EXIT_FRAME, TODO_FRAME, diff};
use crate::storage::jsonl;
use crate::ucf::{
    Action, ArgValue, Call, Diff, Json, Param, Part, Raw, Text, Timestamp, Todo, ToolKind,
    ToolResult, patch,
};

/// A result that has not met its call yet.
pub struct Outcome {
    pub call_id: String,
    pub result: ToolResult,
    /// The number of the side file that has the whole output.
    pub artifact: Option<String>,
    /// Whether the log holds less than the tool said.
    pub is_partial: bool,
    /// The names of the logs of the subagents that it ran.
    pub child_names: Vec<String>,
    /// The messages of those that have no log.
    pub inline_children: Vec<Box<Raw>>,
    /// Whether the diffs are all that happened: no file was made, moved or deleted.
    only_updates: bool,
    todos: Option<Vec<Todo>>,
}

impl Outcome {
    pub fn new(message: Message, time: Option<Timestamp>, parts: Vec<Part>) -> Self {
        let mut details: Details = message.details.and_then(jsonl::parse).unwrap_or_default();
        let runs = || {
            details
                .results
                .0
                .iter()
                .chain(&details.progress.0)
                .flatten()
        };
        let mut outcome = Self {
            call_id: message.tool_call_id.0.unwrap_or_default(),
            result: ToolResult::new(time, "", message.is_error.0 == Some(true)),
            is_partial: message.pruned_at.is_some() || details.full_output_path.is_some(),
            child_names: runs().filter_map(|run| run.id.clone()).collect(),
            inline_children: runs()
                .filter_map(|run| Some(run.messages?.to_owned()))
                .collect(),
            artifact: details
                .meta
                .0
                .take()
                .map(|meta| meta.truncation.artifact_id),
            only_updates: false,
            // A task that is blocked or abandoned has no place in other clients' lists.
            todos: (details.phases.0.take()).map(|phases| {
                phases
                    .into_iter()
                    .flat_map(|phase| phase.tasks)
                    .filter_map(|task| task.0)
                    .collect()
            }),
        };
        outcome.set_content(parts);
        unframe(&mut outcome.result, &details);
        match details.recorded_diffs.0.take() {
            Some(diffs) => outcome.result.diffs = diffs,
            None if outcome.result.is_error => {}
            None => outcome.read_diffs(details),
        }
        outcome
    }

    pub fn set_content(&mut self, parts: Vec<Part>) {
        let mut texts = Vec::new();
        self.result.files.clear();
        for part in parts {
            match part {
                Part::File(file) => self.result.files.push(*file),
                Part::Text(text)
                    if self.todos.is_some() && text.escaped().starts_with(TODO_FRAME) => {}
                Part::Text(text) => texts.push(text),
            }
        }
        self.result.text = match <[Text; 1]>::try_from(texts) {
            Ok([only]) => only,
            Err(texts) => Text::join(&texts, "\n").into_owned(),
        };
    }

    fn read_diffs(&mut self, mut details: Details) {
        let several = details.per_file_results.0.take();
        let files = several.as_deref().unwrap_or(std::slice::from_ref(&details));
        let diff = |file: &Details| {
            let unified = diff::to_unified(&Text::from_raw(file.diff?)?.decode())?;
            Some(Diff {
                path: file.path.0.clone().unwrap_or_default(),
                unified: unified.into(),
            })
        };
        self.result.diffs = files.iter().filter_map(diff).collect();
        let is_update =
            |file: &Details| file.moved_to.is_none() && file.op.0.is_none_or(|op| op == "update");
        self.only_updates = !files.is_empty()
            && self.result.diffs.len() == files.len()
            && files.iter().all(is_update);
    }

    /// Fills in what neither the call nor the result can say alone.
    pub fn meet(&mut self, call: &mut Call) {
        let result = &mut self.result;
        if call.kind() == Some(ToolKind::Shell) && !result.is_error {
            result.exit_code = Some(0);
        }
        if let [diff] = &mut result.diffs[..]
            && diff.path.is_empty()
        {
            diff.path = path_in(&call.args).unwrap_or_default();
        }
        result.diffs.retain(|diff| !diff.path.is_empty());
        match (call.name.as_str(), self.todos.take()) {
            // omp's edits name lines rather than quote them, and pi's may be several at once.
            ("edit", _)
                if call.kind() != Some(ToolKind::Edit)
                    && self.only_updates
                    && !result.diffs.is_empty() =>
            {
                call.action =
                    patch::from_diffs(result.diffs.iter().map(|diff| (&*diff.path, &diff.unified)));
            }
            // The arguments are one operation; the details have the list that came of it.
            ("todo", Some(todos)) => {
                let action = call
                    .action
                    .get_or_insert_with(|| Action::new(ToolKind::Todo));
                action.set(Param::Todos, ArgValue::Todos(todos));
            }
            _ => {}
        }
    }
}

fn path_in(args: &Json) -> Option<String> {
    jsonl::parse(args.members()?.iter().find(|(key, _)| key == "path")?.1)
}

/// Takes the exit code, and omp's wall time before it, off the end of a command's output.
fn unframe(result: &mut ToolResult, details: &Details) {
    let mut output = result.text.escaped();
    result.exit_code = details
        .exit_code
        .0
        .filter(|&code| code != 0 && result.is_error);
    if result.is_error
        && let Some((before, code)) = output.rsplit_once(Text::from(EXIT_FRAME).escaped())
        && let Ok(code) = code.parse()
        && !ends_in_half_an_escape(before)
    {
        (output, result.exit_code) = (before, Some(code));
    }
    if details.wall_time_ms.is_some()
        && let Some((before, time)) = output.rsplit_once(r"\n\nWall time: ")
        && time
            .strip_suffix(" seconds")
            .is_some_and(|seconds| seconds.parse::<f64>().is_ok())
    {
        output = before;
    }
    if output.len() < result.text.len() {
        result.text = Text::from_escaped(&[output]);
    }
}

fn ends_in_half_an_escape(escaped: &str) -> bool {
    escaped
        .bytes()
        .rev()
        .take_while(|&byte| byte == b'\\')
        .count()
        % 2
        == 1
}
