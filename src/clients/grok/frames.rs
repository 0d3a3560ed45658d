//! What Grok puts around prompts, summaries and results, in both directions.

use crate::ucf::{Text, ToolResult};

/// Opens the row that tells the model where it works.
pub const USER_INFO: &str = "<user_info>";
/// Opens what the harness says in the user's role.
pub const REMINDER: &str = "<system-reminder>";
/// Opens the record of a command that the user ran with `!`.
pub const USER_COMMAND: &str = "I executed a terminal command: `";
/// Surrounds the user's own words.
pub const QUERY: (&str, &str) = ("<user_query>", "</user_query>");
/// Opens a compaction's summary.
pub const CONTINUED: &str = "This session is being continued";
/// Replaces a result in the chat once it is ten turns old.
pub const ERASED: &str = "[Tool result omitted — too old]";
/// The exit status of a command that failed without a code.
const FAILED: &str = "failed";

const LINE_END: &str = "\\n";

pub fn frame_prompt(words: &Text) -> Text {
    Text::from_escaped(&[QUERY.0, LINE_END, words.escaped(), LINE_END, QUERY.1])
}

/// The user's words in a wrapped prompt, and what the harness attached behind them, such as mentioned files.
pub fn unframe_prompt(text: &Text) -> Option<(Text, Option<Text>)> {
    let (before, rest) = text.opening().split_once(QUERY.0)?;
    if !(before.is_empty() || before.starts_with('<') || before.starts_with("The user ")) {
        return None;
    }
    let (words, after) = rest.rsplit_once(QUERY.1)?;
    let words = words
        .strip_prefix(LINE_END)
        .and_then(|words| words.strip_suffix(LINE_END))
        .unwrap_or(words);
    // Untagged text behind the words only tells the model how to treat an interruption.
    let attached = after
        .find('<')
        .map(|start| Text::from_escaped(&[&after[start..]]));
    Some((Text::from_escaped(&[words]), attached))
}

/// What `/goal` was given, in the instructions that stand for the command.
pub fn unframe_goal(text: &Text) -> Option<Text> {
    let rest = text
        .opening()
        .strip_prefix(REMINDER)?
        .strip_prefix("\\nA goal has been set: ")?;
    Some(Text::from_escaped(&[rest
        .rsplit_once("\\n\\nYou are working directly on this goal")?
        .0]))
}

pub fn frame_summary(summary: &Text) -> Text {
    summary.wrapped(
        &format!("{CONTINUED} from the conversation that is summarized here.\n\nSummary:\n"),
        "",
    )
}

pub fn unframe_summary(text: &Text) -> Text {
    const POINTER: (&str, &str) = (
        "\\n\\nFull verbatim rollouts of previous segments",
        "these files.",
    );
    let whole = text.escaped();
    let body = whole
        .strip_prefix(CONTINUED)
        .and_then(|rest| rest.split_once("\\n\\n"))
        .map_or(whole, |(_, body)| body);
    let body = body.strip_prefix("Summary:\\n").unwrap_or(body);
    let pointer = body
        .strip_suffix(POINTER.1)
        .and_then(|body| body.rfind(POINTER.0));
    Text::from_escaped(&[&body[..pointer.unwrap_or(body.len())]])
}

pub fn frame_output(result: &ToolResult) -> Text {
    let status = match result.exit_code {
        None if result.is_error => FAILED.into(),
        _ => result.exit_status().to_string(),
    };
    Text::from_escaped(&["exit: ", &status, LINE_END, result.text.escaped()])
}

/// Moves the exit status out of a command's output. A remark beside it, on a signal or a cut, stays as the first line.
pub fn unframe_output(result: &mut ToolResult) {
    let Some(rest) = result.text.escaped().strip_prefix("exit: ") else {
        return;
    };
    let (status, after) = rest.split_at(rest.find([' ', '\\']).unwrap_or(rest.len()));
    let code = status.parse().ok();
    let output = if code.is_some() || status == FAILED {
        after.strip_prefix(LINE_END).unwrap_or(after.trim_start())
    } else {
        rest
    };
    result.text = Text::from_escaped(&[output]);
    result.exit_code = code;
    result.is_error |= code != Some(0);
}

/// The child that the result of a subagent call names.
pub fn subagent_id(result: &Text) -> Option<&str> {
    result
        .escaped()
        .rsplit_once("\\nsubagent_id: ")?
        .1
        .split('\\')
        .next()
}

/// A subagent's report without the closing blocks that say how to resume it.
pub fn unframe_report(result: &Text) -> Option<Text> {
    let (report, _) = result
        .escaped()
        .strip_suffix("</subagent_result>")?
        .rsplit_once("\\n\\n<subagent_result>")?;
    let counts = report
        .strip_suffix("</subagent_meta>")
        .and_then(|report| report.rsplit_once("\\n\\n<subagent_meta>"));
    Some(Text::from_escaped(&[
        counts.map_or(report, |(report, _)| report)
    ]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_that_holds_the_wrapper_comes_back_whole() {
        let words = Text::from("\n<user_query>x</user_query> C:\\n\\");
        assert_eq!(unframe_prompt(&frame_prompt(&words)), Some((words, None)));
        assert_eq!(
            unframe_prompt(&"What is <user_query>x</user_query>?".into()),
            None
        );
    }

    #[test]
    fn every_exit_line_is_understood() {
        for (framed, text, code, is_error) in [
            ("exit: 0\nexit: 1\n", "exit: 1\n", Some(0), false),
            ("exit: -2", "", Some(-2), true),
            (
                "exit: 0 [truncated: a.log]\n1\n",
                "[truncated: a.log]\n1\n",
                Some(0),
                false,
            ),
            (
                "exit: killed (signal 9)\n",
                "killed (signal 9)\n",
                None,
                true,
            ),
            ("exit: failed\nno result", "no result", None, true),
            ("hello\n", "hello\n", None, false),
        ] {
            let mut result = ToolResult::new(None, framed, false);
            unframe_output(&mut result);
            assert_eq!(
                (&*result.text.decode(), result.exit_code, result.is_error),
                (text, code, is_error)
            );
        }
    }
}
