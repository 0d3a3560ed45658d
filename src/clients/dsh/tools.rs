//! DSH's tools, the frame around a command's output, and the data behind its cards.

use serde::{Deserialize, Serialize};

use crate::storage::jsonl;
use crate::ucf::dialect::{Arg, Tool, Toolbox};
use crate::ucf::{
    Action, ArgValue, Call, Choice, Diff, Json, Param, Raw, Text, ToolKind, ToolResult, diff,
    patch, title,
};

const PATH: Arg = Arg::required("file_path", Param::Path);
const PATTERN: Arg = Arg::required("pattern", Param::Pattern);
const UNDER: Arg = Arg::optional("path", Param::Path);
const DESCRIPTION: Arg = Arg::optional("description", Param::Description)
    .or(describe)
    .write_with(never_blank);
const PERMISSIONS: Arg = Arg::ignored("sandbox_permissions");
const JUSTIFICATION: Arg = Arg::ignored("justification");
const BACKGROUND: Arg = Arg::ignored("run_in_background");
const COMMAND: Arg = Arg::required("command", Param::Command);
const SUBAGENT: &[Arg] = &[
    DESCRIPTION,
    Arg::required("prompt", Param::Prompt),
    BACKGROUND,
];

const fn shell(command: Arg) -> [Arg; 7] {
    let workdir = Arg::optional("workdir", Param::Workdir);
    [
        command,
        DESCRIPTION,
        workdir,
        Arg::ignored("timeoutMs"),
        BACKGROUND,
        PERMISSIONS,
        JUSTIFICATION,
    ]
}

pub static TOOLS: Toolbox = Toolbox(&[
    Tool::new(ToolKind::Shell, "bash", &shell(COMMAND)),
    Tool::read_only(ToolKind::Shell, "pwsh", &shell(COMMAND.in_powershell())),
    Tool::new(
        ToolKind::Read,
        "read",
        &[
            PATH,
            Arg::optional("offset", Param::Offset),
            Arg::optional("limit", Param::Limit),
        ],
    ),
    Tool::new(ToolKind::ViewImage, "read_image", &[PATH]),
    Tool::new(
        ToolKind::Write,
        "write",
        &[
            PATH,
            Arg::required("content", Param::Content),
            PERMISSIONS,
            JUSTIFICATION,
        ],
    ),
    Tool::new(
        ToolKind::Edit,
        "edit",
        &[
            PATH,
            Arg::required("old_string", Param::Old),
            Arg::required("new_string", Param::New),
            Arg::optional("replace_all", Param::ReplaceAll),
            PERMISSIONS,
            JUSTIFICATION,
        ],
    ),
    Tool::new(
        ToolKind::Grep,
        "grep",
        &[PATTERN, UNDER, Arg::optional("include", Param::Include)],
    ),
    Tool::new(ToolKind::Glob, "glob", &[PATTERN, UNDER]),
    Tool::new(
        ToolKind::WebSearch,
        "web_search",
        &[Arg::required("queries", Param::Query)
            .read_with(only_query)
            .write_with(|query| Some(Json::of(&[query])))],
    ),
    Tool::read_only(
        ToolKind::WebSearch,
        "web_search",
        &[Arg::required("query", Param::Query)],
    ),
    Tool::new(
        ToolKind::WebFetch,
        "web_fetch",
        &[Arg::required("url", Param::Url)],
    ),
    Tool::new(
        ToolKind::Todo,
        "todo_write",
        &[Arg::required("todos", Param::Todos)],
    ),
    Tool::new(
        ToolKind::Ask,
        "ask_user_question",
        &[Arg::required("questions", Param::Questions).write_with(numbered)],
    ),
    Tool::new(ToolKind::Subagent, "subagent", SUBAGENT),
    Tool::read_only(ToolKind::Subagent, "subagent_fork", SUBAGENT),
]);

const NO_DESCRIPTION: &str = "No description";

/// A command gets the terminal card only with a description that is not blank.
fn describe(action: &Action) -> Text {
    action
        .subject()
        .and_then(|subject| title::one_line(&subject.decode()))
        .as_deref()
        .unwrap_or(NO_DESCRIPTION)
        .into()
}

fn never_blank(description: &ArgValue) -> Option<Json> {
    let is_blank = matches!(description, ArgValue::Text(text) if text.is_blank());
    Some(if is_blank {
        Json::of(&NO_DESCRIPTION)
    } else {
        Json::of(description)
    })
}

fn only_query(queries: &Raw) -> Option<ArgValue> {
    jsonl::parse(queries).map(|[query]: [Text; 1]| ArgValue::Text(query))
}

fn numbered(questions: &ArgValue) -> Option<Json> {
    #[derive(Serialize)]
    struct Numbered<'a> {
        id: String,
        question: &'a Text,
        header: &'a Text,
        options: &'a [Choice],
        multi_select: bool,
    }
    let ArgValue::Questions(questions) = questions else {
        return None;
    };
    let numbered = questions.iter().zip(1..).map(|(asked, number)| Numbered {
        id: format!("q{number}"),
        question: &asked.question,
        header: &asked.header,
        options: &asked.options,
        multi_select: asked.multi_select,
    });
    Some(Json::of(&numbered.collect::<Vec<_>>()))
}

fn is_shell(call: &Call) -> bool {
    matches!(&*call.name, "bash" | "pwsh")
}

/// How the last line of a command's output says that it ended.
enum Ending<'a> {
    /// The output before that line, still escaped, and the code.
    Exit(&'a str, i64),
    Killed,
}

fn ending(output: &Text) -> Option<Ending<'_>> {
    let (before, marker) = output.escaped().strip_suffix(']')?.rsplit_once('[')?;
    // After an odd number of backslashes, `\n` is an escaped backslash and a letter.
    let body = before
        .strip_suffix("\\n")
        .filter(|body| (body.len() - body.trim_end_matches('\\').len()) % 2 == 0)?;
    match marker.split_once(": ")? {
        ("exit code", code) => Some(Ending::Exit(body, code.parse().ok()?)),
        ("killed by signal", _) => Some(Ending::Killed),
        _ => None,
    }
}

/// Moves a command's exit code from its output to its own field. DSH does not flag such a failure as an error.
pub fn unframe(call: &Call, result: &mut ToolResult) {
    match is_shell(call).then(|| ending(&result.text)) {
        Some(Some(Ending::Exit(body, code))) => {
            (result.text, result.exit_code) = (Text::from_escaped(&[body]), Some(code));
            result.is_error |= code != 0;
        }
        Some(Some(Ending::Killed)) => result.is_error = true,
        Some(None) if !result.is_error && call.action.is_some() => result.exit_code = Some(0),
        _ => {}
    }
}

/// A result's text where it needs a frame, and whether DSH would call it an error, which gets no terminal card.
pub fn frame(call: &Call, result: &ToolResult) -> (Option<Text>, bool) {
    let looks_framed = || match ending(&result.text) {
        Some(Ending::Killed) => !result.is_error,
        other => other.is_some(),
    };
    if !is_shell(call) || result.exit_code.unwrap_or(0) == 0 && !looks_framed() {
        return (None, result.is_error);
    }
    let code = result.exit_status();
    (
        Some(result.text.wrapped("", &format!("\n[exit code: {code}]"))),
        result.is_error && code <= 0,
    )
}

fn viewed_image(call: &Call) -> Option<&Text> {
    call.native_action()
        .filter(|action| action.kind == ToolKind::ViewImage)?
        .text(Param::Path)
}

/// The text block without which the card of `read_image` shows JSON instead of the picture.
pub fn image_envelope(call: &Call) -> Option<Text> {
    Some(viewed_image(call)?.wrapped(
        "<path>",
        "</path>\n<type>image</type>\n<content>\nattached\n</content>",
    ))
}

/// A result's `meta`. DSH draws from `path` and `diffs`; the other fields are chatport's own.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    path: Option<Text>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    diffs: Vec<Hunk>,
    /// The diffs only repeat the call's arguments, so they may not be whole lines of the file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    from_arguments: bool,
    /// The sessions that the call started.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub child_ids: Vec<String>,
}

/// One hunk's lines before and after, without the last line end.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Hunk {
    path: String,
    old_text: Option<Text>,
    new_text: Text,
}

impl Meta {
    /// The `meta` of a call's result, if it needs any. An edit shows no diff without it; a write does.
    pub fn of(call: &Call, result: &ToolResult, child_ids: Vec<String>) -> Option<Json> {
        let edit = call
            .native_action()
            .filter(|action| action.kind == ToolKind::Edit && !result.is_error);
        let asked = edit.filter(|_| result.diffs.is_empty()).and_then(|edit| {
            let path = edit.text(Param::Path)?;
            let old = edit.text(Param::Old)?;
            let new = edit.text(Param::New)?;
            Some(Hunk {
                path: path.to_string(),
                old_text: Some(old.clone()),
                new_text: new.clone(),
            })
        });
        let from_arguments = asked.is_some();
        let diffs: Vec<Hunk> = result.diffs.iter().flat_map(hunks).chain(asked).collect();
        let path = viewed_image(call).cloned();
        let is_needed = path.is_some() || !diffs.is_empty() || !child_ids.is_empty();
        is_needed.then(|| {
            Json::of(&Self {
                path,
                diffs,
                from_arguments,
                child_ids,
            })
        })
    }

    /// The recorded changes, one for each file.
    pub fn diffs(&self) -> Vec<Diff> {
        let lines = |text: Option<&Text>| {
            text.filter(|text| !text.is_empty())
                .map(|text| format!("{text}\n"))
        };
        let unified = |hunk: &Hunk| {
            let [old, new] = [hunk.old_text.as_ref(), Some(&hunk.new_text)]
                .map(|side| lines(side).unwrap_or_default());
            patch::unified(&old, &new)
        };
        let files = self
            .diffs
            .chunk_by(|one, next| one.path == next.path)
            .filter(|_| !self.from_arguments);
        let diff = |file: &[Hunk]| Diff {
            path: file[0].path.clone(),
            unified: file.iter().map(unified).collect::<String>().into(),
        };
        files.map(diff).collect()
    }
}

fn hunks(change: &Diff) -> Vec<Hunk> {
    let text = |lines: Vec<&str>| (!lines.is_empty()).then(|| Text::from(lines.join("\n")));
    let shown = |hunk: diff::Hunk| Hunk {
        path: change.path.clone(),
        old_text: text(hunk.old_side().collect()),
        new_text: text(hunk.new_side().collect()).unwrap_or_default(),
    };
    diff::hunks(&change.unified.decode())
        .into_iter()
        .filter(|hunk| !hunk.lines.is_empty())
        .map(shown)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_output_and_ending_of_a_command_comes_back() {
        let call = TOOLS.call("1", "bash", Json::object(&[("command", "make")]));
        let outputs = [
            "ok",
            "ok\n",
            "C:\\",
            "a\n[exit code: 3]",
            "a\\n[exit code: 3]",
            "a\n[killed by signal: SIGHUP]",
        ];
        for (output, code) in outputs
            .into_iter()
            .flat_map(|output| [0, 2, -1].map(|code| (output, code)))
        {
            let result = ToolResult {
                exit_code: Some(code),
                ..ToolResult::new(None, output, code != 0)
            };
            let (text, is_error) = frame(&call, &result);
            let mut read = ToolResult::new(None, text.unwrap_or(output.into()), is_error);
            unframe(&call, &mut read);
            assert_eq!(read, result);
        }
    }
}
