//! Claude Code's tools.

use serde::Serialize;

use crate::ucf::dialect::{Arg, Tool, Toolbox};
use crate::ucf::{Action, Json, Kind, Param, Text, TodoStatus, Value, title};

const FILE: Arg = Arg::required("file_path", Param::Path).absolute();
const PATTERN: Arg = Arg::required("pattern", Param::Pattern);
const FOLDER: Arg = Arg::optional("path", Param::Path).absolute();
const AGENT: &[Arg] = &[
    Arg::optional("description", Param::Description).or(task_name),
    Arg::required("prompt", Param::Prompt),
    Arg::ignored("subagent_type"),
    Arg::ignored("run_in_background"),
    Arg::ignored("model"),
    Arg::ignored("effort"),
    Arg::ignored("name"),
];

pub static TOOLS: Toolbox = Toolbox(&[
    Tool::new(
        Kind::Shell,
        "Bash",
        &[
            Arg::required("command", Param::Command),
            Arg::optional("description", Param::Description),
            Arg::ignored("timeout"),
            Arg::ignored("run_in_background"),
            Arg::ignored("dangerouslyDisableSandbox"),
        ],
    ),
    Tool::new(
        Kind::Read,
        "Read",
        &[FILE, Arg::optional("offset", Param::Offset), Arg::optional("limit", Param::Limit)],
    ),
    Tool::new(Kind::Write, "Write", &[FILE, Arg::required("content", Param::Content)]),
    Tool::new(
        Kind::Edit,
        "Edit",
        &[
            FILE,
            Arg::required("old_string", Param::Old),
            Arg::required("new_string", Param::New),
            Arg::optional("replace_all", Param::ReplaceAll),
        ],
    ),
    Tool::new(
        Kind::Grep,
        "Grep",
        &[
            PATTERN,
            FOLDER,
            Arg::optional("glob", Param::Include),
            // Other agents' searches give lines, and this one gives file names unless it is told otherwise.
            Arg::ignored("output_mode").or(|_| "content".into()),
            Arg::ignored("-n"),
            Arg::ignored("head_limit"),
        ],
    ),
    Tool::new(Kind::Glob, "Glob", &[PATTERN, FOLDER]),
    Tool::new(Kind::WebSearch, "WebSearch", &[Arg::required("query", Param::Query)]),
    Tool::new(
        Kind::WebFetch,
        "WebFetch",
        &[Arg::required("url", Param::Url), Arg::optional("prompt", Param::Description).or(|_| "Read the page".into())],
    ),
    Tool::new(Kind::Todo, "TodoWrite", &[Arg::required("todos", Param::Todos).write_with(todos)]),
    Tool::new(Kind::Ask, "AskUserQuestion", &[Arg::required("questions", Param::Questions)]),
    Tool::new(Kind::Subagent, "Agent", AGENT),
    Tool::old(Kind::Subagent, "Task", AGENT),
]);

fn task_name(action: &Action) -> Text {
    action.text(Param::Prompt).and_then(title::from_prompt).as_deref().unwrap_or("Subagent").into()
}

fn todos(value: &Value) -> Option<Json> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Item<'a> {
        content: &'a Text,
        status: TodoStatus,
        active_form: &'a Text,
    }
    let Value::Todos(todos) = value else { return None };
    let items =
        todos.iter().map(|todo| Item { content: &todo.content, status: todo.status, active_form: &todo.content });
    Some(Json::of(&items.collect::<Vec<_>>()))
}
