//! OpenCode's tools.

use std::borrow::Cow;

use serde::Serialize;

use super::common::shapes;
use crate::ucf::dialect::{Arg, Tool, Toolbox};
use crate::ucf::{ArgValue, Call, Choice, Json, Param, Text, ToolKind};

/// The subagent that can do any task.
pub const SUBAGENT: &str = "general";

/// Opens the name of another client's tool that is called like one of OpenCode's.
const NAMESAKE: &str = "imported_";
const PATCH: &[Arg] = &[Arg::required("patchText", Param::Patch)];

pub const TOOLS: Toolbox = Toolbox(&table(Tool::new(ToolKind::Patch, "apply_patch", PATCH)));

/// OpenCode offers `apply_patch` only to GPT models. For any other, a patch becomes edits and writes.
const WITHOUT_PATCH: Toolbox = Toolbox(&table(Tool::read_only(
    ToolKind::Patch,
    "apply_patch",
    PATCH,
)));

/// The tools to write a history with, for the model that will continue it.
pub fn for_model(model: &str) -> &'static Toolbox {
    let patches = model.contains("gpt-") && !model.contains("gpt-4") && !model.contains("oss");
    if patches { &TOOLS } else { &WITHOUT_PATCH }
}

/// The name to store a call under. The TUI shows another client's `edit` or `read` as running for ever, since it looks
/// for its own arguments.
pub fn stored_name(call: &Call) -> Cow<'_, str> {
    if call.foreign && TOOLS.knows(&call.name) {
        format!("{NAMESAKE}{}", call.name).into()
    } else {
        (&call.name).into()
    }
}

/// Undoes [`stored_name`].
pub fn original_name(stored: &str) -> Option<&str> {
    stored
        .strip_prefix(NAMESAKE)
        .filter(|name| TOOLS.knows(name))
}

const fn table(patch: Tool) -> [Tool; 15] {
    const FILE: Arg = Arg::required("filePath", Param::Path).absolute();
    /// The second engine's name for the same argument.
    const PATH: Arg = Arg::required("path", Param::Path);
    const OFFSET: Arg = Arg::optional("offset", Param::Offset);
    const LIMIT: Arg = Arg::optional("limit", Param::Limit);
    const CONTENT: Arg = Arg::required("content", Param::Content);
    const OLD: Arg = Arg::required("oldString", Param::Old);
    const NEW: Arg = Arg::required("newString", Param::New);
    const ALL: Arg = Arg::optional("replaceAll", Param::ReplaceAll);
    const PATTERN: Arg = Arg::required("pattern", Param::Pattern);
    const UNDER: Arg = Arg::optional("path", Param::Path);
    const BASH: &[Arg] = &[
        Arg::required("command", Param::Command),
        Arg::optional("workdir", Param::Workdir),
        Arg::optional("description", Param::Description),
        Arg::ignored("timeout"),
    ];
    const GREP: &[Arg] = &[PATTERN, UNDER, Arg::optional("include", Param::Include)];
    const FETCH: &[Arg] = &[
        Arg::required("url", Param::Url),
        Arg::ignored("format"),
        Arg::ignored("timeout"),
    ];
    const SEARCH: &[Arg] = &[
        Arg::required("query", Param::Query),
        Arg::ignored("numResults"),
        Arg::ignored("livecrawl"),
        Arg::ignored("type"),
        Arg::ignored("contextMaxCharacters"),
    ];
    const TODO: &[Arg] = &[Arg::required("todos", Param::Todos).write_with(shapes::todos)];
    const ASK: &[Arg] = &[Arg::required("questions", Param::Questions).write_with(questions)];
    const TASK: &[Arg] = &[
        Arg::optional("description", Param::Description).or(shapes::task_name),
        Arg::required("prompt", Param::Prompt),
        Arg::ignored("subagent_type").or(|_| SUBAGENT.into()),
        Arg::ignored("task_id"),
        Arg::ignored("command"),
        Arg::ignored("background"),
    ];
    [
        Tool::new(ToolKind::Shell, "bash", BASH),
        Tool::new(ToolKind::Read, "read", &[FILE, OFFSET, LIMIT]),
        Tool::read_only(ToolKind::Read, "read", &[PATH, OFFSET, LIMIT]),
        Tool::new(ToolKind::Write, "write", &[FILE, CONTENT]),
        Tool::read_only(ToolKind::Write, "write", &[PATH, CONTENT]),
        Tool::new(ToolKind::Edit, "edit", &[FILE, OLD, NEW, ALL]),
        Tool::read_only(ToolKind::Edit, "edit", &[PATH, OLD, NEW, ALL]),
        patch,
        Tool::new(ToolKind::Grep, "grep", GREP),
        Tool::new(ToolKind::Glob, "glob", &[PATTERN, UNDER]),
        Tool::new(ToolKind::WebFetch, "webfetch", FETCH),
        Tool::new(ToolKind::WebSearch, "websearch", SEARCH),
        Tool::new(ToolKind::Todo, "todowrite", TODO),
        Tool::new(ToolKind::Ask, "question", ASK),
        Tool::new(ToolKind::Subagent, "task", TASK),
    ]
}

fn questions(value: &ArgValue) -> Option<Json> {
    #[derive(Serialize)]
    struct Question<'a> {
        question: &'a Text,
        header: &'a Text,
        options: &'a [Choice],
        #[serde(skip_serializing_if = "shapes::is_false")]
        multiple: bool,
    }
    let ArgValue::Questions(questions) = value else {
        return None;
    };
    let questions = questions.iter().map(|asked| Question {
        question: &asked.question,
        header: &asked.header,
        options: &asked.options,
        multiple: asked.multi_select,
    });
    Some(Json::of(&questions.collect::<Vec<_>>()))
}
