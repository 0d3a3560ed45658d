//! The frames that Codex puts around a tool's output. They are also its only record of failure.

use std::borrow::Cow;

use serde::Deserialize;

use crate::ucf::{Text, ToolResult};

const BODY: &str = "Output:\\n";
const EXITED: &str = "Process exited with code ";
const RUNNING: &str = "Process running with session ID ";
pub const SCRIPT_RUNNING: &str = "Script running with cell ID ";
/// Our own header lines, for a result that has no exit code to say how it went.
const FAILED: &str = "Status: failed";
const COMPLETED: &str = "Status: completed";
const MEASURES: [&str; 5] = [
    "Chunk ID: ",
    "Wall time",
    "Original token count: ",
    "Total output lines: ",
    "Script completed",
];

/// How Codex's own complaints start. They come with no frame.
const COMPLAINTS: [&str; 15] = [
    "apply_patch verification failed",
    "patch rejected",
    "exec command rejected",
    "exec_command failed",
    "write_stdin failed",
    "execution error",
    "failed in sandbox",
    "failed to parse function arguments",
    "unsupported call",
    "unsupported custom tool call",
    "collab spawn failed",
    "unable to locate image",
    "tool call error",
    "Script error:",
    "aborted by user",
];

/// What the lines above `Output:` say.
#[derive(Default)]
struct Frame<'a> {
    exit_code: Option<i64>,
    failed: bool,
    /// The line that names a process or script that is still running, which later calls refer to.
    running: Option<&'a str>,
    body: &'a str,
}

impl<'a> Frame<'a> {
    fn of(escaped: &'a str) -> Option<Self> {
        let mut frame = Self::default();
        let mut rest = escaped;
        // 0.118 repeats the command first, over any number of lines.
        if rest.starts_with("Command: ") {
            rest = &rest[rest.find("\\nChunk ID: ")? + 2..];
        }
        loop {
            let (line, after) =
                memchr::memchr(b'\\', rest.as_bytes()).map(|end| rest.split_at(end))?;
            if let Some(code) = line
                .strip_prefix(EXITED)
                .or_else(|| line.strip_prefix("Exit code: "))
            {
                frame.exit_code = Some(code.parse().ok()?);
            } else if line.starts_with(RUNNING) || line.starts_with(SCRIPT_RUNNING) {
                frame.running = Some(line);
            } else if [FAILED, "Script failed", "Script terminated"].contains(&line) {
                frame.failed = true;
            } else if line != COMPLETED && !MEASURES.iter().any(|measure| line.starts_with(measure))
            {
                return None;
            }
            rest = after.strip_prefix("\\n")?;
            if let Some(body) = rest
                .strip_prefix(BODY)
                .or((rest == "Output:").then_some(""))
            {
                return Some(Self { body, ..frame });
            }
        }
    }
}

/// The JSON form of a command's result: the whole output of old releases, and what `exec_command` gives a script.
#[derive(Deserialize)]
struct Wrapper {
    output: Text,
    metadata: Option<Metadata>,
    wall_time_seconds: Option<f64>,
    exit_code: Option<i64>,
    session_id: Option<u64>,
}

#[derive(Deserialize)]
struct Metadata {
    exit_code: i64,
}

fn unwrapped(text: &Text) -> Option<ToolResult> {
    let openings = [
        r#"{\"output\":"#,
        r#"{\"metadata\":"#,
        r#"{\"chunk_id\":"#,
        r#"{\"wall_time_seconds\":"#,
    ];
    openings
        .iter()
        .any(|opening| text.escaped().starts_with(opening))
        .then_some(())?;
    let wrapper: Wrapper = serde_json::from_str(&text.decode()).ok()?;
    let exit_code = match wrapper.metadata {
        Some(metadata) => Some(metadata.exit_code),
        None => wrapper.wall_time_seconds.map(|_| wrapper.exit_code)?,
    };
    let text = match wrapper.session_id.filter(|_| exit_code.is_none()) {
        Some(session) => wrapper.output.wrapped(&format!("{RUNNING}{session}\n"), ""),
        None => wrapper.output,
    };
    Some(exited(text, exit_code, false))
}

/// The result of a command.
pub fn exited(text: Text, exit_code: Option<i64>, failed: bool) -> ToolResult {
    ToolResult {
        exit_code,
        ..ToolResult::new(
            None,
            text,
            failed || exit_code.is_some_and(|code| code != 0),
        )
    }
}

fn is_complaint(escaped: &str) -> bool {
    COMPLAINTS
        .iter()
        .any(|complaint| escaped.starts_with(complaint))
        || escaped == "aborted"
        || escaped.starts_with("Wall time: ") && escaped.ends_with("aborted by user")
}

/// An output without its frame.
pub fn unframe(text: Text) -> ToolResult {
    if let Some(Frame {
        exit_code,
        failed,
        running,
        body,
    }) = Frame::of(text.escaped())
    {
        let pieces = running.map_or(["", "", body], |line| [line, "\\n", body]);
        return exited(Text::from_escaped(&pieces), exit_code, failed);
    }
    unwrapped(&text).unwrap_or_else(|| {
        let failed = is_complaint(text.escaped());
        ToolResult::new(None, text, failed)
    })
}

/// A result's text in the frame from which the model, and [`unframe`], learn how the call went.
pub fn frame(result: &ToolResult) -> Cow<'_, Text> {
    let text = &result.text;
    let escaped = result.text.escaped();
    let header = match result.exit_code {
        Some(0) if result.is_error => format!("{EXITED}0\\n{FAILED}"),
        Some(code) => format!("{EXITED}{code}"),
        None if result.is_error => FAILED.into(),
        None if Frame::of(escaped).is_some()
            || is_complaint(escaped)
            || unwrapped(text).is_some() =>
        {
            COMPLETED.into()
        }
        None => return Cow::Borrowed(text),
    };
    Cow::Owned(Text::from_escaped(&[&header, "\\n", BODY, escaped]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wrapper_gives_the_output_and_its_exit_code() {
        for wrapper in [
            r#"{"output":"no\n","metadata":{"exit_code":2,"duration_seconds":0.1}}"#,
            r#"{"chunk_id":"a1","wall_time_seconds":0.1,"exit_code":2,"output":"no\n"}"#,
            "Exit code: 2\nWall time: 0 seconds\nTotal output lines: 1\nOutput:\nno\n",
            "Chunk ID: a1\nWall time: 0.1 seconds\nProcess exited with code 2\nOriginal token count: 1\nOutput:\nno\n",
            "Command: sh -c 'a\nOutput:\n\\n'\nChunk ID: a1\nProcess exited with code 2\nOutput:\nno\n",
        ] {
            assert_eq!(
                unframe(wrapper.into()),
                exited("no\n".into(), Some(2), true),
                "{wrapper}"
            );
        }
    }

    #[test]
    fn a_running_process_keeps_its_number_and_has_no_exit_code() {
        let result = unframe("Chunk ID: a1\nProcess running with session ID 7\nOutput:\nup".into());
        assert_eq!(
            result,
            ToolResult::new(None, "Process running with session ID 7\nup", false)
        );
    }

    #[test]
    fn an_output_that_only_resembles_a_frame_is_kept_whole() {
        for text in [
            "Output:\nx",
            "Exit code: many\nOutput:\nx",
            r#"{"output":"x"}"#,
            "Command: ls\nOutput:\nx",
        ] {
            assert_eq!(unframe(text.into()), ToolResult::new(None, text, false));
        }
    }

    #[test]
    fn every_result_comes_back_from_its_frame() {
        let wrapper = r#"{"output":"x","metadata":{"exit_code":1}}"#;
        for text in ["fine", "", "aborted", "Exit code: 3\nOutput:\nx", wrapper] {
            for (code, failed) in [
                (None, false),
                (None, true),
                (Some(0), false),
                (Some(0), true),
                (Some(-9), true),
            ] {
                let result = exited(text.into(), code, failed);
                assert_eq!(unframe(frame(&result).into_owned()), result);
            }
        }
    }
}
