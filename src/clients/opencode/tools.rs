//! OpenCode's tools. Version 2 has renamed some of them, and the argument that names a file.

use std::borrow::Cow;

use serde::Serialize;

use super::Generation;
use super::common::shapes;
use crate::ucf::dialect::{Arg, Tool, Toolbox};
use crate::ucf::{ArgValue, Call, Choice, Json, Param, Text, ToolKind};

/// The subagent that can do any task.
pub const SUBAGENT: &str = "general";
/// Opens the name of another client's tool that is called like one of OpenCode's.
const NAMESAKE: &str = "imported_";

const FILE: Arg = Arg::required("filePath", Param::Path).absolute();
const PATH: Arg = Arg::required("path", Param::Path).absolute();
const OFFSET: Arg = Arg::optional("offset", Param::Offset);
const LIMIT: Arg = Arg::optional("limit", Param::Limit);
const CONTENT: Arg = Arg::required("content", Param::Content);
const OLD: Arg = Arg::required("oldString", Param::Old);
const NEW: Arg = Arg::required("newString", Param::New);
const ALL: Arg = Arg::optional("replaceAll", Param::ReplaceAll);
const PATTERN: Arg = Arg::required("pattern", Param::Pattern);
const UNDER: Arg = Arg::optional("path", Param::Path);
const COMMAND: Arg = Arg::required("command", Param::Command);
const WORKDIR: Arg = Arg::optional("workdir", Param::Workdir);
const TIMEOUT: Arg = Arg::ignored("timeout");
const TASK_NAME: Arg = Arg::optional("description", Param::Description).or(shapes::task_name);
const PROMPT: Arg = Arg::required("prompt", Param::Prompt);
const PATCH: &[Arg] = &[Arg::required("patchText", Param::Patch)];

const BOTH: [Tool; 6] = [
    Tool::new(
        ToolKind::Grep,
        "grep",
        &[PATTERN, UNDER, Arg::optional("include", Param::Include)],
    ),
    Tool::new(ToolKind::Glob, "glob", &[PATTERN, UNDER]),
    Tool::new(
        ToolKind::WebFetch,
        "webfetch",
        &[
            Arg::required("url", Param::Url),
            Arg::ignored("format"),
            TIMEOUT,
        ],
    ),
    Tool::new(
        ToolKind::WebSearch,
        "websearch",
        &[
            Arg::required("query", Param::Query),
            Arg::ignored("numResults"),
            Arg::ignored("livecrawl"),
            Arg::ignored("type"),
            Arg::ignored("contextMaxCharacters"),
        ],
    ),
    Tool::new(
        ToolKind::Todo,
        "todowrite",
        &[Arg::required("todos", Param::Todos).write_with(shapes::todos)],
    ),
    Tool::new(
        ToolKind::Ask,
        "question",
        &[Arg::required("questions", Param::Questions).write_with(questions)],
    ),
];

const V1: [Tool; 5] = [
    Tool::new(
        ToolKind::Shell,
        "bash",
        &[
            COMMAND,
            WORKDIR,
            Arg::optional("description", Param::Description),
            TIMEOUT,
        ],
    ),
    Tool::new(ToolKind::Read, "read", &[FILE, OFFSET, LIMIT]),
    Tool::new(ToolKind::Write, "write", &[FILE, CONTENT]),
    Tool::new(ToolKind::Edit, "edit", &[FILE, OLD, NEW, ALL]),
    Tool::new(
        ToolKind::Subagent,
        "task",
        &[
            TASK_NAME,
            PROMPT,
            Arg::ignored("subagent_type").or(|_| SUBAGENT.into()),
            Arg::ignored("task_id"),
            Arg::ignored("command"),
            Arg::ignored("background"),
        ],
    ),
];

const V2: [Tool; 5] = [
    Tool::new(
        ToolKind::Shell,
        "shell",
        &[
            COMMAND,
            WORKDIR,
            TIMEOUT,
            Arg::ignored("background"),
            Arg::ignored("description"),
        ],
    ),
    Tool::new(ToolKind::Read, "read", &[PATH, OFFSET, LIMIT]),
    Tool::new(ToolKind::Write, "write", &[PATH, CONTENT]),
    Tool::new(ToolKind::Edit, "edit", &[PATH, OLD, NEW, ALL]),
    Tool::new(
        ToolKind::Subagent,
        "subagent",
        &[
            Arg::ignored("agent").or(|_| SUBAGENT.into()),
            TASK_NAME,
            PROMPT,
            Arg::ignored("sessionID"),
            Arg::ignored("model"),
            Arg::ignored("background"),
        ],
    ),
];

const V1_PATCH: [Tool; 1] = [Tool::new(ToolKind::Patch, "apply_patch", PATCH)];
const V2_PATCH: [Tool; 1] = [Tool::new(ToolKind::Patch, "patch", PATCH)];
const V1_NO_PATCH: [Tool; 1] = [Tool::read_only(ToolKind::Patch, "apply_patch", PATCH)];
const V2_NO_PATCH: [Tool; 1] = [Tool::read_only(ToolKind::Patch, "patch", PATCH)];

/// Every tool that is read.
pub const TOOLS: Toolbox = Toolbox(&joined::<18>(&[&V1, &V1_PATCH, &V2, &V2_PATCH, &BOTH]));

const fn joined<const TOTAL: usize>(lists: &[&[Tool]]) -> [Tool; TOTAL] {
    let mut tools = [lists[0][0]; TOTAL];
    let mut rest = tools.as_mut_slice();
    let mut position = 0;
    while position < lists.len() {
        let next;
        (next, rest) = rest.split_at_mut(lists[position].len());
        next.copy_from_slice(lists[position]);
        position += 1;
    }
    assert!(rest.is_empty());
    tools
}

/// The tools to write a history with. OpenCode offers patches only to GPT models; for any other they become edits.
pub fn for_model(generation: Generation, model: Option<&str>) -> &'static Toolbox {
    let patches = model.is_none_or(|model| {
        model.contains("gpt-") && !model.contains("gpt-4") && !model.contains("oss")
    });
    match (generation, patches) {
        (Generation::V1, true) => const { &Toolbox(&joined::<12>(&[&V1, &V1_PATCH, &BOTH])) },
        (Generation::V1, false) => const { &Toolbox(&joined::<12>(&[&V1, &V1_NO_PATCH, &BOTH])) },
        (Generation::V2, true) => const { &Toolbox(&joined::<12>(&[&V2, &V2_PATCH, &BOTH])) },
        (Generation::V2, false) => const { &Toolbox(&joined::<12>(&[&V2, &V2_NO_PATCH, &BOTH])) },
    }
}

/// The name to store a call under. The TUI shows another client's `edit` or `read` as running for ever, since it looks
/// for its own arguments.
pub fn stored_name<'a>(call: &'a Call, tools: &Toolbox) -> Cow<'a, str> {
    if call.foreign && tools.knows(&call.name) {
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

/// The arguments to store. A call of OpenCode's own may name its file as the other generation does.
pub fn stored_args<'a>(call: &'a Call, tools: &Toolbox, cwd: &str) -> Cow<'a, Json> {
    let names_file = matches!(
        call.native_action().map(|action| action.kind),
        Some(ToolKind::Read | ToolKind::Write | ToolKind::Edit)
    );
    if !names_file || tools.action(&call.name, &call.args).is_some() {
        return Cow::Borrowed(&call.args);
    }
    let mut own = Call {
        action: call.action.clone(),
        ..Call::new("", &call.name, call.args.clone())
    };
    tools.adopt(&mut own, cwd);
    Cow::Owned(own.args)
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
