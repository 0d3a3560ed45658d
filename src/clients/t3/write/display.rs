//! A tool call as the apps show it.

use serde::Serialize;

use crate::clients::t3::Agent;
use crate::ucf::{Call, Json, Param, Text, ToolKind, patch};

/// The apps keep about this much of a call's label.
const LONGEST_DETAIL: usize = 400;

/// A finished call, in the shape that the apps store for Claude Code, whatever the agent.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolPayload<'a> {
    item_type: &'static str,
    status: &'static str,
    pub title: &'static str,
    /// All that the apps show of a call other than a command.
    detail: String,
    tool_call_id: &'a str,
    data: ToolData<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolData<'a> {
    tool_call_id: &'a str,
    tool_name: &'a str,
    input: &'a Json,
    /// The apps look for a command here and in `input.command`, which Codex calls otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<&'a Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<ChangedFile>,
    result: ToolOutput<'a>,
}

#[derive(Serialize)]
struct ChangedFile {
    path: String,
}

#[derive(Serialize)]
struct ToolOutput<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    tool_use_id: &'a str,
    content: Option<&'a Text>,
    is_error: bool,
}

impl<'a> ToolPayload<'a> {
    pub fn new(call: &'a Call, agent: Option<Agent>) -> Self {
        let (item_type, title) = match call.kind() {
            Some(ToolKind::Shell) => ("command_execution", "Ran command"),
            Some(ToolKind::Write | ToolKind::Edit | ToolKind::Patch) => {
                ("file_change", "File change")
            }
            Some(ToolKind::ViewImage) => ("image_view", "Image view"),
            Some(ToolKind::WebSearch) => ("web_search", "Web search"),
            Some(ToolKind::Subagent) => ("collab_agent_tool_call", "Subagent task"),
            _ => ("dynamic_tool_call", "Tool call"),
        };
        let argument = |param| call.action.as_ref()?.text(param);
        let paths: Vec<String> = match (call.kind(), argument(Param::Patch)) {
            (_, Some(patch)) => {
                let patch = patch.decode();
                patch::parse(&patch)
                    .iter()
                    .flatten()
                    .map(|change| change.path.into())
                    .collect()
            }
            (Some(ToolKind::Write | ToolKind::Edit), _) => argument(Param::Path)
                .iter()
                .map(ToString::to_string)
                .collect(),
            _ => Vec::new(),
        };
        let subject = call
            .action
            .as_ref()
            .and_then(|action| action.subject())
            .map(Text::decode);
        let shortened = |text: &str| text[..text.floor_char_boundary(LONGEST_DETAIL)].to_owned();
        let detail = match subject.as_deref() {
            _ if !paths.is_empty() => shortened(&paths.join(", ")),
            Some(subject) if item_type != "dynamic_tool_call" => shortened(subject),
            subject => format!(
                "{}: {}",
                call.name,
                shortened(subject.unwrap_or(call.args.as_str()))
            ),
        };
        let result = call.result.as_ref();
        let is_error = result.is_some_and(|result| result.is_error);
        let data = ToolData {
            tool_call_id: &call.id,
            tool_name: &call.name,
            input: &call.args,
            command: argument(Param::Command)
                .filter(|_| agent == Some(Agent::Codex) || call.foreign),
            exit_code: result
                .and_then(|result| result.exit_code)
                .filter(|code| *code != 0),
            files: paths.into_iter().map(|path| ChangedFile { path }).collect(),
            result: ToolOutput {
                kind: "tool_result",
                tool_use_id: &call.id,
                content: result.map(|r| &r.text),
                is_error,
            },
        };
        let status = if is_error { "failed" } else { "completed" };
        Self {
            item_type,
            status,
            title,
            detail,
            tool_call_id: &call.id,
            data,
        }
    }
}
