//! The metadata from which the TUI draws a call.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::clients::opencode::common::shapes;
use crate::clients::opencode::frames::INDEX;
use crate::ucf::patch::{self, Operation};
use crate::ucf::{Call, Diff, Json, Param, Text, ToolKind, ToolResult};

/// Without these the TUI shows a command but not its output, an edit but not its diff, and a patch or a todo list as
/// still running.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Cow<'a, Text>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diagnostics: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<Text>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<ChangedFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    todos: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    more_session_ids: &'a [&'a str],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChangedFile {
    #[serde(rename = "type")]
    change: &'static str,
    file_path: String,
    relative_path: String,
    patch: Text,
    additions: usize,
    deletions: usize,
}

#[derive(Deserialize)]
struct TodoList {
    todos: Json,
}

impl<'a> Metadata<'a> {
    pub fn new(
        call: &Call,
        result: &'a ToolResult,
        children: (Option<&'a str>, &'a [&'a str]),
        cwd: &str,
    ) -> Self {
        let (session_id, more_session_ids) = children;
        let mut metadata = Self {
            exit: result.exit_code,
            session_id,
            more_session_ids,
            ..Self::default()
        };
        let kind = call.native_action().map(|action| action.kind);
        // By name, since a session of OpenCode's own can hold calls that fit no action, such as a cancelled todo.
        match if call.foreign { "" } else { &call.name } {
            // The TUI prints an error below the output, so it must not be both.
            "bash" if shapes::is_error_state(result) => {
                metadata.output = Some(Cow::Owned(Text::default()))
            }
            "bash" => metadata.output = Some(Cow::Borrowed(&result.text)),
            "write" => metadata.diagnostics = Some(Json::default()),
            "todowrite" => metadata.todos = todos(call),
            _ => {}
        }
        if shows_diffs(call) {
            match &call.diffs()[..] {
                [only] if kind != Some(ToolKind::Patch) => {
                    metadata.diff = Some(with_header(call, only))
                }
                diffs => metadata.files = changed_files(call, diffs, cwd),
            }
        }
        metadata
    }
}

fn with_header(call: &Call, Diff { path, unified }: &Diff) -> Text {
    let is_recorded = !call.answer().diffs.is_empty();
    let index = if is_recorded {
        format!("{INDEX}{path}\n{}\n", "=".repeat(67))
    } else {
        String::new()
    };
    unified.wrapped(&format!("{index}--- {path}\n+++ {path}\n"), "")
}

fn changed_files(call: &Call, diffs: &[Diff], cwd: &str) -> Vec<ChangedFile> {
    let relative = |path: &str| {
        let inside = path
            .strip_prefix(cwd)
            .and_then(|rest| rest.strip_prefix(['/', '\\']));
        inside.unwrap_or(path).to_owned()
    };
    let patch = call
        .action
        .as_ref()
        .and_then(|action| action.text(Param::Patch))
        .map(Text::decode)
        .unwrap_or_default();
    let operations: FxHashMap<String, Operation> = patch::parse(&patch)
        .into_iter()
        .flatten()
        .map(|change| (relative(change.path), change.operation))
        .collect();
    let file = |diff: &Diff| {
        let unified = diff.unified.decode();
        let relative_path = relative(&diff.path);
        let [additions, deletions] =
            ['+', '-'].map(|mark| unified.lines().filter(|l| l.starts_with(mark)).count());
        let change = match operations.get(&relative_path) {
            Some(Operation::Add) => "add",
            Some(Operation::Delete) => "delete",
            _ => "update",
        };
        let patch = with_header(call, diff);
        ChangedFile {
            change,
            file_path: diff.path.clone(),
            relative_path,
            patch,
            additions,
            deletions,
        }
    };
    diffs.iter().map(file).collect()
}

/// The same for version 2, which draws a command's output from its result.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MetadataV2<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    exit: Option<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<FileDiff>,
    #[serde(skip_serializing_if = "Option::is_none")]
    todos: Option<Json>,
    #[serde(rename = "sessionID", skip_serializing_if = "Option::is_none")]
    session_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    more_session_ids: Vec<&'a str>,
}

#[derive(Serialize)]
struct FileDiff {
    file: String,
    patch: Text,
    status: &'static str,
    additions: usize,
    deletions: usize,
}

impl<'a> MetadataV2<'a> {
    pub fn new(call: &Call, children: (Option<&'a str>, Vec<&'a str>), cwd: &str) -> Self {
        let (session_id, more_session_ids) = children;
        let file = |changed: ChangedFile| FileDiff {
            file: changed.relative_path,
            patch: changed.patch,
            status: match changed.change {
                "add" => "added",
                "delete" => "deleted",
                _ => "modified",
            },
            additions: changed.additions,
            deletions: changed.deletions,
        };
        let files = if shows_diffs(call) {
            changed_files(call, &call.diffs(), cwd)
        } else {
            Vec::new()
        };
        Self {
            exit: call.answer().exit_code,
            files: files.into_iter().map(file).collect(),
            todos: todos(call),
            session_id,
            status: session_id.map(|_| "completed"),
            more_session_ids,
        }
    }
}

fn todos(call: &Call) -> Option<Json> {
    let is_list = !call.foreign && call.name == "todowrite";
    is_list
        .then(|| call.args.parse())?
        .map(|args: TodoList| args.todos)
}

fn shows_diffs(call: &Call) -> bool {
    let kind = call.native_action().map(|action| action.kind);
    let result = call.answer();
    !result.diffs.is_empty()
        || !result.is_error && matches!(kind, Some(ToolKind::Edit | ToolKind::Patch))
}
