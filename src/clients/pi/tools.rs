//! The tools of omp and of pi. Most of omp's calls also carry `i`, a few words on their intent.

use serde::{Deserialize, Serialize};

use crate::ucf::dialect::{Arg, Tool, Toolbox};
use crate::ucf::{
    Action, ArgValue, Choice, Json, Param, Raw, Text, Todo, TodoStatus, ToolKind, patch,
};

const INTENT: Arg = Arg::optional("i", Param::Description);
const COMMAND: Arg = Arg::required("command", Param::Command);
const TIMEOUT: Arg = Arg::ignored("timeout");
const PATH: Arg = Arg::required("path", Param::Path);
const UNDER: Arg = Arg::optional("path", Param::Path);
const PATTERN: Arg = Arg::required("pattern", Param::Pattern);
const CONTENT: Arg = Arg::required("content", Param::Content);
const TASK: Arg = Arg::required("task", Param::Prompt);
const READ: &[Arg] = &[
    PATH,
    Arg::optional("offset", Param::Offset),
    Arg::optional("limit", Param::Limit),
];
const GREP: &[Arg] = &[PATTERN, UNDER, Arg::optional("glob", Param::Include)];
const OLD_EDIT: Tool = Tool::read_only(
    ToolKind::Edit,
    "edit",
    &[
        PATH,
        Arg::required("oldText", Param::Old),
        Arg::required("newText", Param::New),
    ],
);

pub static PI: Toolbox = Toolbox(&[
    Tool::new(ToolKind::Shell, "bash", &[COMMAND, TIMEOUT]),
    Tool::new(ToolKind::Read, "read", READ),
    Tool::new(ToolKind::Write, "write", &[PATH, CONTENT]),
    Tool::shaped(ToolKind::Edit, "edit", read_edits, write_edits),
    Tool::shaped(ToolKind::Patch, "edit", read_hunks, write_hunks),
    OLD_EDIT,
    Tool::new(ToolKind::Grep, "grep", GREP),
    Tool::new(ToolKind::Glob, "find", &[PATTERN, UNDER]),
    // The example extension that comes with pi.
    Tool::new(
        ToolKind::Subagent,
        "subagent",
        &[Arg::ignored("agent").or(|_| "worker".into()), TASK],
    ),
]);

pub static OMP: Toolbox = Toolbox(&[
    Tool::new(
        ToolKind::Shell,
        "bash",
        &[
            INTENT,
            COMMAND,
            Arg::optional("cwd", Param::Workdir),
            TIMEOUT,
            Arg::ignored("pty"),
        ],
    ),
    Tool::shaped(ToolKind::Read, "read", read_selection, write_selection),
    Tool::new(
        ToolKind::WebFetch,
        "read",
        &[
            INTENT,
            Arg::required("path", Param::Url)
                .read_with(read_url)
                .write_with(write_url),
        ],
    ),
    Tool::new(ToolKind::Write, "write", &[INTENT, PATH, CONTENT]),
    Tool::new(
        ToolKind::Edit,
        "edit",
        &[
            INTENT,
            PATH,
            Arg::required("old_string", Param::Old),
            Arg::required("new_string", Param::New),
            Arg::optional("replace_all", Param::ReplaceAll),
        ],
    ),
    Tool::new(
        ToolKind::Patch,
        "edit",
        &[
            INTENT,
            Arg::required("input", Param::Patch)
                .read_with(read_patch)
                .write_with(write_patch),
        ],
    ),
    Tool::new(ToolKind::Grep, "grep", &[INTENT, PATTERN, UNDER]),
    Tool::new(
        ToolKind::Glob,
        "glob",
        &[INTENT, Arg::required("path", Param::Pattern)],
    ),
    Tool::new(
        ToolKind::WebSearch,
        "web_search",
        &[
            INTENT,
            Arg::required("query", Param::Query),
            Arg::ignored("limit"),
        ],
    ),
    Tool::shaped(ToolKind::Todo, "todo", read_todos, write_todos),
    Tool::new(
        ToolKind::Ask,
        "ask",
        &[
            INTENT,
            Arg::required("questions", Param::Questions).write_with(write_questions),
        ],
    ),
    Tool::shaped(ToolKind::Subagent, "task", read_tasks, write_tasks),
    Tool::read_only(
        ToolKind::Subagent,
        "task",
        &[INTENT, TASK, Arg::ignored("name"), Arg::ignored("agent")],
    ),
    // omp opens pi's logs too.
    Tool::read_only(
        ToolKind::Read,
        "read",
        &[
            PATH,
            Arg::required("offset", Param::Offset),
            Arg::optional("limit", Param::Limit),
        ],
    ),
    Tool::read_only(
        ToolKind::Read,
        "read",
        &[PATH, Arg::required("limit", Param::Limit)],
    ),
    Tool::paraphrased(ToolKind::Edit, "edit", read_edits),
    OLD_EDIT,
    Tool::read_only(ToolKind::Grep, "grep", GREP),
    Tool::read_only(ToolKind::Glob, "find", &[PATTERN, UNDER]),
]);

fn with_intent(action: Action, intent: Option<Text>) -> Action {
    intent.into_iter().fold(action, |action, intent| {
        action.with(Param::Description, intent)
    })
}

fn intent(action: &Action) -> Option<Text> {
    action.text(Param::Description).cloned()
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Edits<T> {
    path: T,
    edits: Vec<Replacement<T>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Replacement<T> {
    old_text: T,
    new_text: T,
}

fn read_edits(args: &Json) -> Option<Action> {
    let Edits::<Text> { path, edits } = args.parse()?;
    let [Replacement { old_text, new_text }] = edits.try_into().ok()?;
    Some(
        Action::new(ToolKind::Edit)
            .with(Param::Path, path)
            .with(Param::Old, old_text)
            .with(Param::New, new_text),
    )
}

fn write_edits(action: &Action) -> Option<Json> {
    let edits = vec![Replacement {
        old_text: action.text(Param::Old)?,
        new_text: action.text(Param::New)?,
    }];
    let edits = Edits {
        path: action.text(Param::Path)?,
        edits,
    };
    action
        .get(Param::ReplaceAll)
        .is_none()
        .then(|| Json::of(&edits))
}

/// Several replacements of whole lines are a patch of one file.
fn read_hunks(args: &Json) -> Option<Action> {
    let Edits::<String> { path, edits } = args.parse()?;
    let hunks = edits.iter().map(
        |Replacement {
             old_text: old,
             new_text: new,
         }| {
            (old.ends_with('\n') && (new.is_empty() || new.ends_with('\n')))
                .then(|| patch::unified(old, new))
        },
    );
    let unified = hunks
        .collect::<Option<String>>()
        .filter(|_| edits.len() > 1)?;
    patch::from_diffs([(&*path, &unified.into())])
}

fn write_hunks(action: &Action) -> Option<Json> {
    let text = action.text(Param::Patch)?.decode();
    let changes = patch::parse(&text)?;
    let [
        patch::Change {
            path,
            operation: patch::Operation::Update,
            moved_to: None,
            hunks,
        },
    ] = &changes[..]
    else {
        return None;
    };
    let side = |hunk: &[&str], without: char| -> String {
        hunk.iter()
            .filter(|line| !line.starts_with(without))
            .flat_map(|line| [&line[1..], "\n"])
            .collect()
    };
    let edits = hunks.iter().map(|hunk| Replacement {
        old_text: side(hunk, '+'),
        new_text: side(hunk, '-'),
    });
    let edits = Edits {
        path: (*path).to_owned(),
        edits: edits.collect(),
    };
    let fits = hunks.len() > 1
        && edits
            .edits
            .iter()
            .all(|edit| !edit.old_text.trim().is_empty());
    fits.then(|| Json::of(&edits))
}

/// omp's `read`, whose path may end in lines to select: `:50-`, `:50-200` or `:50+150`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Selection {
    #[serde(skip_serializing_if = "Option::is_none")]
    i: Option<Text>,
    path: Text,
}

/// Whether omp takes this for a file. A colon, other than a drive's, starts a selector or belongs to an address.
fn is_plain_path(path: &str) -> bool {
    path.rfind(':')
        .is_none_or(|colon| colon == 1 && path[2..].starts_with(['/', '\\']))
}

fn line_range(selector: &str) -> Option<(Option<u64>, Option<u64>)> {
    if let Some((first, count)) = selector.split_once('+') {
        return Some((
            Some(first.parse().ok()?).filter(|&first| first != 1),
            Some(count.parse().ok()?),
        ));
    }
    let (first, last) = selector.split_once('-').unwrap_or((selector, ""));
    let first = first.parse().ok()?;
    let count = if last.is_empty() {
        None
    } else {
        Some(
            last.parse::<u64>()
                .ok()?
                .checked_sub(first)?
                .checked_add(1)?,
        )
    };
    Some((Some(first), count))
}

fn read_selection(args: &Json) -> Option<Action> {
    let Selection { i, path } = args.parse()?;
    let path = path.decode();
    let selected = path
        .rsplit_once(':')
        .and_then(|(file, selector)| Some((file, line_range(selector)?)));
    let (file, (offset, limit)) = selected.unwrap_or((&path, (None, None)));
    let mut action = Action::new(ToolKind::Read).with(Param::Path, file);
    for (param, number) in [(Param::Offset, offset), (Param::Limit, limit)] {
        if let Some(number) = number {
            action.set(param, ArgValue::Number(number));
        }
    }
    is_plain_path(file).then(|| with_intent(action, i))
}

fn write_selection(action: &Action) -> Option<Json> {
    let number = |param| {
        if let Some(ArgValue::Number(number)) = action.get(param) {
            Some(*number)
        } else {
            None
        }
    };
    let selector = match (number(Param::Offset), number(Param::Limit)) {
        (Some(0), _) | (_, Some(0)) => return None,
        (Some(first), Some(count)) => format!(":{first}-{}", first.checked_add(count - 1)?),
        (Some(first), None) => format!(":{first}-"),
        (None, Some(count)) => format!(":1+{count}"),
        (None, None) => String::new(),
    };
    let path = action
        .text(Param::Path)
        .filter(|path| is_plain_path(path.escaped()))?;
    Some(Json::of(&Selection {
        i: intent(action),
        path: path.wrapped("", &selector),
    }))
}

fn is_url(text: &Text) -> bool {
    ["http://", "https://"]
        .iter()
        .any(|scheme| text.escaped().starts_with(scheme))
}

/// omp's own line patches, which go under the same key, have none of these headers.
fn is_patch(text: &Text) -> bool {
    text.opening().starts_with("*** Begin Patch")
        && ["Update", "Add", "Delete"]
            .iter()
            .any(|verb| text.escaped().contains(&format!("\\n*** {verb} File: ")))
}

fn read_url(raw: &Raw) -> Option<ArgValue> {
    Text::from_raw(raw).filter(is_url).map(ArgValue::Text)
}

fn write_url(value: &ArgValue) -> Option<Json> {
    matches!(value, ArgValue::Text(text) if is_url(text)).then(|| Json::of(value))
}

fn read_patch(raw: &Raw) -> Option<ArgValue> {
    Text::from_raw(raw).filter(is_patch).map(ArgValue::Text)
}

fn write_patch(value: &ArgValue) -> Option<Json> {
    matches!(value, ArgValue::Text(text) if is_patch(text)).then(|| Json::of(value))
}

/// The one operation of omp's `todo` that sets the whole list. The statuses are in its result.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct NewList {
    #[serde(skip_serializing_if = "Option::is_none")]
    i: Option<Text>,
    op: Operation,
    items: Vec<Text>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Init,
}

fn read_todos(args: &Json) -> Option<Action> {
    let NewList { i, items, .. } = args.parse()?;
    let todos = items.into_iter().map(|content| Todo {
        content,
        status: TodoStatus::Pending,
    });
    let mut action = Action::new(ToolKind::Todo);
    action.set(Param::Todos, ArgValue::Todos(todos.collect()));
    Some(with_intent(action, i))
}

fn write_todos(action: &Action) -> Option<Json> {
    let items = action
        .todos()
        .iter()
        .map(|todo| todo.content.clone())
        .collect();
    Some(Json::of(&NewList {
        i: intent(action),
        op: Operation::Init,
        items,
    }))
}

fn write_questions(value: &ArgValue) -> Option<Json> {
    #[derive(Serialize)]
    struct Question<'a> {
        id: String,
        question: &'a Text,
        header: &'a Text,
        options: &'a [Choice],
        multi: bool,
    }
    let ArgValue::Questions(questions) = value else {
        return None;
    };
    let numbered = questions.iter().zip(1..).map(|(asked, number)| Question {
        id: format!("q{number}"),
        question: &asked.question,
        header: &asked.header,
        options: &asked.options,
        multi: asked.multi_select,
    });
    Some(Json::of(&numbered.collect::<Vec<_>>()))
}

/// omp's `task`, when it starts one subagent.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Batch {
    #[serde(skip_serializing_if = "Option::is_none")]
    i: Option<Text>,
    #[serde(default)]
    context: Text,
    tasks: [Task; 1],
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<Text>,
    task: Text,
}

fn read_tasks(args: &Json) -> Option<Action> {
    let Batch {
        i,
        context,
        tasks: [Task { task, .. }],
    } = args.parse()?;
    let prompt = if context.is_blank() {
        task
    } else {
        Text::join([&context, &task], "\n\n").into_owned()
    };
    Some(with_intent(
        Action::new(ToolKind::Subagent).with(Param::Prompt, prompt),
        i,
    ))
}

fn write_tasks(action: &Action) -> Option<Json> {
    let tasks = [Task {
        task: action.text(Param::Prompt)?.clone(),
        ..Task::default()
    }];
    Some(Json::of(&Batch {
        i: intent(action),
        context: Text::default(),
        tasks,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn carried(from: &Toolbox, to: &Toolbox, name: &str, args: &str) -> Option<String> {
        let mut call = from.call("1", name, serde_json::from_str(args).unwrap());
        to.adopt(&mut call, "/shop")
            .then(|| call.args.as_str().into())
    }

    #[test]
    fn a_range_of_lines_goes_into_omps_path_and_back() {
        for (pi, omp) in [
            (
                r#"{"path":"a.py","offset":5,"limit":2}"#,
                r#"{"path":"a.py:5-6"}"#,
            ),
            (
                r#"{"path":"C:\\a.py","offset":5}"#,
                r#"{"path":"C:\\a.py:5-"}"#,
            ),
            (r#"{"path":"a.py","limit":2}"#, r#"{"path":"a.py:1+2"}"#),
        ] {
            assert_eq!(carried(&PI, &OMP, "read", pi).unwrap(), omp);
            assert_eq!(carried(&OMP, &PI, "read", omp).unwrap(), pi);
        }
    }

    #[test]
    fn what_only_omp_can_read_is_not_taken_for_a_file() {
        for path in [
            "a.py:raw",
            "a.py:1-2,8-9",
            "a.py:-60",
            "artifact://3",
            "https://example.com:80",
        ] {
            assert_eq!(
                carried(&OMP, &PI, "read", &format!(r#"{{"path":"{path}"}}"#)),
                None,
                "{path}"
            );
        }
    }

    #[test]
    fn a_patch_of_one_file_goes_to_pis_edits_and_back() {
        let patch = r#"{"input":"*** Begin Patch\n*** Update File: a\n@@\n k\n-x\n+y\n@@\n-z\n*** End Patch\n"}"#;
        let edits = r#"{"path":"a","edits":[{"oldText":"k\nx\n","newText":"k\ny\n"},{"oldText":"z\n","newText":""}]}"#;
        assert_eq!(carried(&OMP, &PI, "edit", patch).unwrap(), edits);
        assert_eq!(carried(&PI, &OMP, "edit", edits).unwrap(), patch);
    }

    #[test]
    fn an_edit_is_pis_own_only_if_it_replaces_once() {
        let edit =
            |rest: &str| format!(r#"{{"path":"a","old_string":"x","new_string":"y"{rest}}}"#);
        let once = carried(&OMP, &PI, "edit", &edit("")).unwrap();
        assert_eq!(
            once,
            r#"{"path":"a","edits":[{"oldText":"x","newText":"y"}]}"#
        );
        assert_eq!(
            carried(&OMP, &PI, "edit", &edit(r#","replace_all":true"#)),
            None
        );
    }
}
