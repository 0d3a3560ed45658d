//! Grok's tools, and those that it offers under the agent name `cursor`.

use serde::Serialize;

use crate::ucf::dialect::{Arg, Tool, Toolbox};
use crate::ucf::{Action, ArgValue, Choice, Json, Param, Text, TodoStatus, ToolKind, title};

const SHELL: &str = "run_terminal_command";
const OLD_SHELL: &str = "run_terminal_cmd";
pub const LIST: &str = "list_dir";
const SUBAGENT: &str = "spawn_subagent";
pub const WEB_SEARCH: &str = "web_search";

const COMMAND: Arg = Arg::required("command", Param::Command);
const DESCRIPTION: Arg = Arg::optional("description", Param::Description);
const OFFSET: Arg = Arg::optional("offset", Param::Offset);
const LIMIT: Arg = Arg::optional("limit", Param::Limit);
const PATH: Arg = Arg::required("path", Param::Path);
const FILE_PATH: Arg = Arg::required("file_path", Param::Path);
const OLD: Arg = Arg::required("old_string", Param::Old);
const NEW: Arg = Arg::required("new_string", Param::New);
const REPLACE_ALL: Arg = Arg::optional("replace_all", Param::ReplaceAll);
const PROMPT: Arg = Arg::required("prompt", Param::Prompt);
const TIMEOUT: Arg = Arg::ignored("timeout");
const BACKGROUND: Arg = Arg::ignored("background");
const AGENT_TYPE: Arg = Arg::ignored("subagent_type");
const MODEL: Arg = Arg::ignored("model");
const GREP: &[Arg] = &[
    Arg::required("pattern", Param::Pattern),
    Arg::optional("path", Param::Path),
    Arg::optional("glob", Param::Include),
];
/// A call that merges, as it does by default, holds only the items that changed.
const TODOS: &[Arg] = &[
    Arg::fixed("merge", false),
    Arg::required("todos", Param::Todos).write_with(numbered_todos),
];

pub static TOOLS: Toolbox = Toolbox(&[
    Tool::new(
        ToolKind::Shell,
        SHELL,
        &[COMMAND, DESCRIPTION.or(describe), TIMEOUT, BACKGROUND],
    ),
    Tool::new(
        ToolKind::Read,
        "read_file",
        &[Arg::required("target_file", Param::Path), OFFSET, LIMIT],
    ),
    Tool::new(
        ToolKind::Write,
        "write",
        &[
            FILE_PATH.absolute(),
            Arg::required("content", Param::Content),
        ],
    ),
    Tool::new(
        ToolKind::Edit,
        "search_replace",
        &[FILE_PATH, OLD, NEW, REPLACE_ALL],
    ),
    Tool::new(ToolKind::Grep, "grep", GREP),
    Tool::new(
        ToolKind::WebSearch,
        WEB_SEARCH,
        &[Arg::required("query", Param::Query)],
    ),
    Tool::new(
        ToolKind::WebFetch,
        "web_fetch",
        &[Arg::required("url", Param::Url)],
    ),
    Tool::new(ToolKind::Todo, "todo_write", TODOS),
    Tool::new(
        ToolKind::Ask,
        "ask_user_question",
        &[Arg::required("questions", Param::Questions).write_with(questions)],
    ),
    Tool::new(
        ToolKind::Subagent,
        SUBAGENT,
        &[
            PROMPT,
            DESCRIPTION.or(describe),
            Arg::fixed("background", false),
        ],
    ),
    Tool::read_only(
        ToolKind::Subagent,
        SUBAGENT,
        &[PROMPT, DESCRIPTION, BACKGROUND, AGENT_TYPE, MODEL],
    ),
    Tool::read_only(
        ToolKind::Shell,
        OLD_SHELL,
        &[COMMAND, DESCRIPTION, TIMEOUT, Arg::ignored("is_background")],
    ),
    Tool::read_only(
        ToolKind::Shell,
        "Shell",
        &[
            COMMAND,
            DESCRIPTION,
            Arg::optional("working_directory", Param::Workdir),
            Arg::ignored("block_until_ms"),
        ],
    ),
    Tool::read_only(ToolKind::Read, "Read", &[PATH, OFFSET, LIMIT]),
    Tool::read_only(
        ToolKind::Write,
        "Write",
        &[PATH, Arg::required("contents", Param::Content)],
    ),
    Tool::read_only(ToolKind::Edit, "StrReplace", &[PATH, OLD, NEW, REPLACE_ALL]),
    Tool::read_only(ToolKind::Grep, "Grep", GREP),
    Tool::read_only(
        ToolKind::Glob,
        "Glob",
        &[
            Arg::required("glob_pattern", Param::Pattern),
            Arg::optional("target_directory", Param::Path),
        ],
    ),
    Tool::read_only(ToolKind::Todo, "TodoWrite", TODOS),
    Tool::read_only(
        ToolKind::Subagent,
        "Task",
        &[PROMPT, DESCRIPTION, AGENT_TYPE, MODEL],
    ),
]);

/// Whether this tool's output starts with an exit line.
pub fn is_shell(name: &str) -> bool {
    name == SHELL || name == OLD_SHELL
}

/// Whether this tool starts a child session.
pub fn is_subagent(name: &str) -> bool {
    name == SUBAGENT || name == "Task"
}

fn describe(action: &Action) -> Text {
    action
        .subject()
        .and_then(|subject| title::one_line(&subject.decode()))
        .unwrap_or_default()
        .into()
}

fn numbered_todos(value: &ArgValue) -> Option<Json> {
    #[derive(Serialize)]
    struct Item<'a> {
        id: String,
        content: &'a Text,
        status: TodoStatus,
    }
    let ArgValue::Todos(todos) = value else {
        return None;
    };
    let items = (1..).zip(todos).map(|(n, todo)| Item {
        id: format!("{n}"),
        content: &todo.content,
        status: todo.status,
    });
    Some(Json::of(&items.collect::<Vec<_>>()))
}

fn questions(value: &ArgValue) -> Option<Json> {
    #[derive(Serialize)]
    struct Asked<'a> {
        question: &'a Text,
        #[serde(skip_serializing_if = "Text::is_empty")]
        header: &'a Text,
        options: &'a [Choice],
        multi_select: bool,
    }
    let ArgValue::Questions(questions) = value else {
        return None;
    };
    let asked = questions.iter().map(|asked| Asked {
        question: &asked.question,
        header: &asked.header,
        options: &asked.options,
        multi_select: asked.multi_select,
    });
    Some(Json::of(&asked.collect::<Vec<_>>()))
}
