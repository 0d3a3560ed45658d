//! The frames around a tool's output and its diffs, in both directions.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::common::records::Outcome;
use crate::ucf::{Call, Diff, Param, Text, ToolKind, ToolResult};

/// OpenCode tells its model no exit code, but the source's model knew it.
const EXIT_FRAME: (&str, &str) = (r"\n\n<shell_metadata>\nexit code ", r"\n</shell_metadata>");
const TASK_FRAME: (&str, &str) = (r"<task_result>\n", r"\n</task_result>");
/// Opens a diff that was recorded against the real file.
pub const INDEX: &str = "Index: ";

/// Takes the frame off a stored result, and adds its exit code and diffs.
pub fn unframe(call: &Call, result: &mut ToolResult, outcome: Outcome) {
    if let Some(partial) = outcome.output.0.filter(|_| result.is_error) {
        result.text = partial;
    }
    result.exit_code = outcome.exit.0;
    result.is_error |= result.exit_code.is_some_and(|code| code != 0);
    let text = result.text.escaped();
    let bare = match call.name.as_str() {
        "bash" if text.ends_with(EXIT_FRAME.1) => {
            // With no exit code, the frame is OpenCode's own and says why the command was killed.
            result.is_error |= result.exit_code.is_none();
            result
                .exit_code
                .and_then(|code| text.strip_suffix(&exit_frame(code)))
        }
        "task" => task_result(text),
        "subagent" => subagent_result(text),
        _ => None,
    };
    if let Some(bare) = bare {
        result.text = Text::from_escaped(&[bare]);
    }
    let files = outcome.files.0.map(|files| {
        files
            .into_iter()
            .filter_map(|file| file.patch.0.or(file.diff.0))
            .collect()
    });
    let stored: Vec<Text> = files.unwrap_or_else(|| outcome.diff.0.into_iter().collect());
    let diffs: Option<Vec<Diff>> = stored.iter().map(recorded_diff).collect();
    result.diffs = diffs
        .filter(|diffs| !is_dedented(call, diffs))
        .unwrap_or_default();
}

fn exit_frame(code: i64) -> String {
    format!("{}{code}{}", EXIT_FRAME.0, EXIT_FRAME.1)
}

fn task_result(output: &str) -> Option<&str> {
    let body = match output.strip_prefix("<task id=") {
        Some(rest) => rest.strip_suffix(r"\n</task>")?,
        None => output.strip_prefix("task_id: ")?,
    };
    body.split_once(TASK_FRAME.0)?.1.strip_suffix(TASK_FRAME.1)
}

fn subagent_result(output: &str) -> Option<&str> {
    let (_, body) = output
        .strip_prefix("<subagent sessionID=")?
        .split_once(r">\n")?;
    body.strip_suffix(r"\n</subagent>")
}

/// A subagent's report as version 2 gives it to the model.
pub fn framed_report(report: &Text, child: &str) -> Text {
    report.wrapped(
        &format!("<subagent sessionID=\"{child}\" state=\"completed\">\n"),
        "\n</subagent>",
    )
}

fn recorded_diff(stored: &Text) -> Option<Diff> {
    let stored = stored.decode();
    let (path, rest) = stored.strip_prefix(INDEX)?.split_once('\n')?;
    let hunks = &rest[rest.find("\n@@")? + 1..];
    Some(Diff {
        path: path.into(),
        unified: hunks.into(),
    })
}

/// OpenCode takes the common indentation out of a diff. Where the arguments show that it did, the lines are not the file's.
fn is_dedented(call: &Call, diffs: &[Diff]) -> bool {
    let Some(action) = call.action.as_ref().filter(|_| !diffs.is_empty()) else {
        return false;
    };
    let asked = action
        .text(Param::New)
        .or(action.text(Param::Patch))
        .map(Text::decode)
        .unwrap_or_default();
    let mark = if action.kind == ToolKind::Patch {
        "+"
    } else {
        ""
    };
    let whole: FxHashSet<&str> = asked
        .lines()
        .filter_map(|line| line.strip_prefix(mark))
        .collect();
    let shortest: FxHashMap<&str, usize> =
        whole
            .iter()
            .fold(FxHashMap::default(), |mut shortest, line| {
                let length = shortest.entry(line.trim_start()).or_insert(line.len());
                *length = line.len().min(*length);
                shortest
            });
    let lost_indent = |line: &str| {
        shortest
            .get(line.trim_start())
            .is_some_and(|length| *length > line.len())
    };
    diffs.iter().any(|diff| {
        let unified = diff.unified.decode();
        unified
            .lines()
            .filter_map(|line| line.strip_prefix('+'))
            .any(|line| !line.trim().is_empty() && lost_indent(line))
    })
}

/// A result's text in the frame of its tool.
pub fn framed<'a>(call: &Call, result: &'a ToolResult, child: Option<&str>) -> Cow<'a, Text> {
    let text = result.text.escaped();
    match (
        call.native_action().map(|action| action.kind),
        result.exit_code,
        child,
    ) {
        (Some(ToolKind::Shell), Some(code), _) if code != 0 => {
            Cow::Owned(Text::from_escaped(&[text, &exit_frame(code)]))
        }
        (Some(ToolKind::Subagent), _, Some(child)) => {
            let open = format!(r#"<task id=\"{child}\" state=\"completed\">\n"#);
            Cow::Owned(Text::from_escaped(&[
                &open,
                TASK_FRAME.0,
                text,
                TASK_FRAME.1,
                r"\n</task>",
            ]))
        }
        _ => Cow::Borrowed(&result.text),
    }
}
