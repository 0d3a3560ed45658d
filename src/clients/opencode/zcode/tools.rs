//! zcode's tools.

use crate::clients::opencode::common::shapes;
use crate::ucf::dialect::{Arg, Tool, Toolbox};
use crate::ucf::{Param, ToolKind};

const FILE: Arg = Arg::required("file_path", Param::Path).absolute();
const PATTERN: Arg = Arg::required("pattern", Param::Pattern);
const UNDER: Arg = Arg::optional("path", Param::Path);
const BASH: &[Arg] = &[
    Arg::required("command", Param::Command),
    Arg::optional("description", Param::Description),
    Arg::ignored("timeout"),
];
const READ: &[Arg] = &[
    FILE,
    Arg::optional("offset", Param::Offset),
    Arg::optional("limit", Param::Limit),
];
const EDIT: &[Arg] = &[
    FILE,
    Arg::required("old_string", Param::Old),
    Arg::required("new_string", Param::New),
    Arg::optional("replace_all", Param::ReplaceAll),
];
const AGENT: &[Arg] = &[
    Arg::optional("description", Param::Description).or(shapes::task_name),
    Arg::required("prompt", Param::Prompt),
    Arg::ignored("subagent_type"),
    Arg::ignored("run_in_background"),
];

pub const TOOLS: Toolbox = Toolbox(&[
    Tool::new(ToolKind::Shell, "Bash", BASH),
    Tool::new(ToolKind::Read, "Read", READ),
    Tool::new(
        ToolKind::Write,
        "Write",
        &[FILE, Arg::required("content", Param::Content)],
    ),
    Tool::new(ToolKind::Edit, "Edit", EDIT),
    Tool::new(
        ToolKind::Grep,
        "Grep",
        &[PATTERN, UNDER, Arg::optional("glob", Param::Include)],
    ),
    Tool::new(ToolKind::Glob, "Glob", &[PATTERN, UNDER]),
    Tool::new(
        ToolKind::WebFetch,
        "WebFetch",
        &[Arg::required("url", Param::Url), Arg::ignored("prompt")],
    ),
    Tool::new(
        ToolKind::WebSearch,
        "WebSearch",
        &[Arg::required("query", Param::Query)],
    ),
    Tool::new(
        ToolKind::Todo,
        "TodoWrite",
        &[Arg::required("todos", Param::Todos).write_with(shapes::todos)],
    ),
    Tool::new(
        ToolKind::Ask,
        "AskUserQuestion",
        &[Arg::required("questions", Param::Questions)],
    ),
    Tool::new(ToolKind::Subagent, "Agent", AGENT),
    Tool::read_only(ToolKind::Subagent, "Task", AGENT),
]);
