//! Tool calls as the apps store them: each agent's own shape, inside a common envelope.

use serde::Deserialize;

use crate::clients::{claudecode, codex};
use crate::storage::jsonl::parse;
use crate::ucf::dialect::{Arg, Tool, Toolbox};
use crate::ucf::patch::push_hunks;
use crate::ucf::{
    Call, Diff, File, Json, Param, Raw, Text, Timestamp, Todo, TodoStatus, ToolKind, ToolResult,
};

/// The kinds of item that the apps show. They record what a tool did rather than the call, so none is ever written.
pub const TOOLS: Toolbox = Toolbox(&[
    Tool::read_only(
        ToolKind::Shell,
        "command_execution",
        &[
            Arg::required("command", Param::Command),
            Arg::optional("cwd", Param::Workdir),
        ],
    ),
    Tool::read_only(
        ToolKind::Patch,
        "file_change",
        &[Arg::required("patch", Param::Patch)],
    ),
    Tool::read_only(
        ToolKind::Edit,
        "file_change",
        &[
            Arg::required("path", Param::Path),
            Arg::required("old", Param::Old),
            Arg::required("new", Param::New),
        ],
    ),
    Tool::read_only(
        ToolKind::ViewImage,
        "image_view",
        &[Arg::required("path", Param::Path)],
    ),
    Tool::read_only(
        ToolKind::WebSearch,
        "web_search",
        &[Arg::required("query", Param::Query)],
    ),
    Tool::read_only(
        ToolKind::Todo,
        "todo_list",
        &[Arg::required("todos", Param::Todos)],
    ),
    Tool::read_only(
        ToolKind::Subagent,
        "subagent",
        &[Arg::required("prompt", Param::Prompt)],
    ),
]);

/// A call under its agent's own name for the tool.
pub fn agents_call(id: String, name: String, args: Json) -> Call {
    let action = [claudecode::CLIENT.tools, codex::CLIENT.tools]
        .iter()
        .find_map(|tools| tools.action(&name, &args));
    Call {
        action,
        ..Call::new(id, name, args)
    }
}

/// A call of one of [`TOOLS`], with those arguments that are given.
pub fn apps_call(id: String, name: &str, args: &[(&str, Option<&Text>)]) -> Call {
    let given: Vec<_> = args
        .iter()
        .filter_map(|(key, text)| Some((key, (*text)?)))
        .collect();
    TOOLS.call(id, name, Json::object(&given))
}

#[derive(Deserialize)]
pub struct PlanStep {
    #[serde(alias = "task", alias = "text")]
    step: Text,
    #[serde(default)]
    status: String,
}

pub fn todo_list(id: String, steps: Vec<PlanStep>) -> Call {
    let todo = |PlanStep { step, status }| {
        let status = match &*status {
            "completed" => TodoStatus::Completed,
            "inProgress" | "in_progress" | "running" => TodoStatus::InProgress,
            _ => TodoStatus::Pending,
        };
        Todo {
            content: step,
            status,
        }
    };
    let args = Json::object(&[("todos", steps.into_iter().map(todo).collect::<Vec<_>>())]);
    Call {
        result: Some(ToolResult::new(None, "Plan updated", false)),
        ..TOOLS.call(id, "todo_list", args)
    }
}

/// The payload of a `tool.*` activity.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolRow<'a> {
    item_type: Option<String>,
    tool_call_id: Option<String>,
    status: Option<String>,
    #[serde(borrow)]
    detail: Option<&'a Raw>,
    #[serde(borrow)]
    data: Option<&'a Raw>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Data<'a> {
    #[serde(borrow)]
    item: Option<CodexItem<'a>>,
    tool_name: Option<String>,
    input: Option<Json>,
    #[serde(borrow)]
    result: Option<&'a Raw>,
    #[serde(borrow)]
    raw_output: Option<&'a Raw>,
    exit_code: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct CodexItem<'a> {
    #[serde(rename = "type")]
    kind: String,
    status: Option<String>,
    command: Option<Text>,
    cwd: Option<Text>,
    aggregated_output: Option<Text>,
    exit_code: Option<i64>,
    changes: Vec<FileChange>,
    path: Option<Text>,
    query: Option<Text>,
    prompt: Option<Text>,
    server: Option<String>,
    tool: Option<String>,
    arguments: Option<Json>,
    #[serde(borrow, alias = "contentItems")]
    result: Option<&'a Raw>,
    #[serde(borrow)]
    error: Option<&'a Raw>,
}

#[derive(Deserialize)]
struct FileChange {
    path: String,
    kind: ChangeKind,
    /// The hunks of an update; the whole content of an added or deleted file.
    diff: Text,
}

#[derive(Deserialize)]
struct ChangeKind {
    #[serde(rename = "type")]
    name: String,
    move_path: Option<String>,
}

impl ToolRow<'_> {
    pub fn id(&self) -> Option<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Ids {
            tool_call_id: Option<String>,
            id: Option<String>,
            item: Option<Box<Ids>>,
        }
        self.tool_call_id
            .clone()
            .or_else(|| parse(self.data?).and_then(|ids: Ids| ids.tool_call_id.or(ids.item?.id)))
    }

    /// The call, and its result as far as this row has it.
    pub fn call(&self, id: String, time: Option<Timestamp>) -> (Call, ToolResult) {
        let data: Data = self.data.and_then(parse).unwrap_or_default();
        let mut result = data
            .result
            .or(data.raw_output)
            .map(output)
            .unwrap_or_default();
        result.exit_code = data.exit_code;
        let known = match (data.item, data.tool_name) {
            (Some(item), _) => item.call(&id, &mut result),
            (None, Some(name)) => Some(agents_call(
                id.clone(),
                name,
                data.input.unwrap_or_default(),
            )),
            (None, None) => None,
        };
        let call = known.unwrap_or_else(|| {
            let detail = || {
                Json::object(&Vec::from_iter(
                    self.detail.map(|detail| ("detail", detail)),
                ))
            };
            Call::new(
                id,
                self.item_type.as_deref().unwrap_or("tool"),
                self.data.map_or_else(detail, Json::from_raw),
            )
        });
        result.is_error |=
            has_failed(self.status.as_deref()) || result.exit_code.is_some_and(|code| code != 0);
        (call, ToolResult { time, ..result })
    }
}

pub fn has_failed(status: Option<&str>) -> bool {
    matches!(status, Some("failed" | "declined"))
}

impl CodexItem<'_> {
    fn call(self, id: &str, result: &mut ToolResult) -> Option<Call> {
        let id = id.to_owned();
        *result = self.result.or(self.error).map(output).unwrap_or_default();
        result.is_error |= has_failed(self.status.as_deref());
        Some(match &*self.kind {
            "commandExecution" => {
                (result.text, result.exit_code) =
                    (self.aggregated_output.unwrap_or_default(), self.exit_code);
                let command = self.command.map(without_shell);
                apps_call(
                    id,
                    "command_execution",
                    &[("command", command.as_ref()), ("cwd", self.cwd.as_ref())],
                )
            }
            "fileChange" => {
                if self
                    .changes
                    .iter()
                    .all(|change| change.kind.name == "update")
                {
                    let diff = |change: &FileChange| Diff {
                        path: change.path.clone(),
                        unified: change.diff.clone(),
                    };
                    result.diffs = self.changes.iter().map(diff).collect();
                }
                apps_call(id, "file_change", &[("patch", Some(&patch(&self.changes)))])
            }
            "imageView" => apps_call(id, "image_view", &[("path", self.path.as_ref())]),
            "webSearch" => apps_call(id, "web_search", &[("query", self.query.as_ref())]),
            "collabAgentToolCall" if self.prompt.is_some() => {
                apps_call(id, "subagent", &[("prompt", self.prompt.as_ref())])
            }
            _ => {
                let name = match (self.server, self.tool?) {
                    (Some(server), tool) => format!("mcp__{server}__{tool}"),
                    (None, tool) => tool,
                };
                Call::new(id, name, self.arguments.unwrap_or_default())
            }
        })
    }
}

/// The command that the model wrote, out of the `/bin/bash -lc '…'` that Codex ran.
pub fn without_shell(command: Text) -> Text {
    match shlex::split(&command.decode()).as_deref() {
        Some([shell, flag, inner]) if shell.ends_with("sh") && ["-c", "-lc"].contains(&&**flag) => {
            inner.as_str().into()
        }
        _ => command,
    }
}

fn patch(changes: &[FileChange]) -> Text {
    let mut patch = String::from("*** Begin Patch\n");
    for FileChange { path, kind, diff } in changes {
        match &*kind.name {
            "delete" => patch.extend(["*** Delete File: ", path, "\n"]),
            "add" => {
                patch.extend(["*** Add File: ", path, "\n"]);
                for line in diff.decode().split_terminator('\n') {
                    patch.extend(["+", line, "\n"]);
                }
            }
            _ => {
                patch.extend(["*** Update File: ", path, "\n"]);
                if let Some(moved) = &kind.move_path {
                    patch.extend(["*** Move to: ", moved, "\n"]);
                }
                // Codex names the new path of a moved file below the hunks too.
                let hunks = diff.decode();
                push_hunks(
                    &mut patch,
                    hunks.split("\n\nMoved to: ").next().unwrap_or_default(),
                );
            }
        }
    }
    (patch + "*** End Patch\n").into()
}

/// A tool's output: a string, a list of blocks, or either inside an object. Any other shape stays JSON.
pub fn output(raw: &Raw) -> ToolResult {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        #[serde(borrow, alias = "output", alias = "message")]
        content: &'a Raw,
        #[serde(alias = "isError")]
        is_error: Option<bool>,
    }
    #[derive(Deserialize)]
    struct Piece {
        #[serde(rename = "type")]
        _kind: String,
        text: Option<Text>,
        source: Option<Bytes>,
        data: Option<Text>,
        #[serde(rename = "mimeType")]
        mime_type: Option<String>,
    }
    #[derive(Deserialize)]
    struct Bytes {
        media_type: Option<String>,
        data: Option<Text>,
    }
    let (content, is_error) =
        parse(raw).map_or((raw, None), |it: Envelope| (it.content, it.is_error));
    let mut result = ToolResult {
        is_error: is_error.unwrap_or_default(),
        ..ToolResult::default()
    };
    if let Some(pieces) = parse::<Vec<Piece>>(content) {
        result.text =
            Text::join(pieces.iter().filter_map(|piece| piece.text.as_ref()), "\n").into_owned();
        let bytes = pieces.into_iter().map(|p| {
            p.source.unwrap_or(Bytes {
                media_type: p.mime_type,
                data: p.data,
            })
        });
        result.files = bytes
            .filter_map(|bytes| Some(File::from_base64(bytes.media_type?, bytes.data?)))
            .collect();
    } else {
        result.text = Text::from_raw(content).unwrap_or_else(|| content.get().into());
    }
    result
}
