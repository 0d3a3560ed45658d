//! The copy of a result that the screen draws from. Unless it has its tool's exact shape, the call is shown alone.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Serialize;

use super::blocks::ApiBlock;
use crate::clients::claudecode::read::records::Hunk;
use crate::ucf::{ArgValue, Call, Json, Param, Ready, Text, ToolKind, ToolResult, diff};

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Shown<'a> {
    Mcp(&'a Text),
    Bash {
        stdout: &'a Text,
        stderr: &'static str,
        interrupted: bool,
    },
    Read {
        r#type: &'static str,
        file: Excerpt<'a>,
    },
    Write {
        r#type: &'static str,
        file_path: &'a Text,
        content: &'a Text,
        structured_patch: [Hunk; 0],
        original_file: (),
    },
    Edit {
        file_path: &'a Text,
        old_string: &'a Text,
        new_string: &'a Text,
        original_file: &'static str,
        structured_patch: Vec<Hunk>,
        user_modified: bool,
        replace_all: bool,
    },
    WebFetch {
        url: &'a Text,
        result: &'a Text,
        bytes: usize,
        code: u16,
        code_text: &'static str,
        duration_ms: u8,
    },
    Ask {
        questions: &'a ArgValue,
        answers: BTreeMap<Cow<'a, str>, &'a Text>,
    },
    Agent {
        status: &'static str,
        agent_id: &'a str,
        prompt: &'a Text,
        content: [ApiBlock<'a>; 1],
        total_duration_ms: i64,
        total_tokens: u64,
        total_tool_use_count: usize,
        usage: &'static Json,
    },
}

/// The screen shows only how many lines were read.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Excerpt<'a> {
    file_path: &'a Text,
    content: &'static str,
    num_lines: usize,
    start_line: u64,
    total_lines: usize,
}

/// With a count of zero, the client estimates the context's size from its text.
pub static NO_TOKENS: LazyLock<Json> = LazyLock::new(|| {
    Json::of(&serde_json::json!({
        "input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": null, "cache_read_input_tokens": null,
        "server_tool_use": null, "service_tier": null, "cache_creation": null,
    }))
});

/// `child` is the subagent that the call started, with its id. A failure is drawn from the result itself.
pub fn shown<'a>(
    call: &'a Call,
    result: &'a ToolResult,
    child: Option<(&'a str, &Ready)>,
) -> Option<Shown<'a>> {
    let text = &result.text;
    if result.is_error {
        return None;
    }
    let Some(action) = call.native_action() else {
        return Some(Shown::Mcp(text));
    };
    Some(match action.kind {
        ToolKind::Shell if call.name == "Grep" => return None,
        ToolKind::Shell => Shown::Bash {
            stdout: text,
            stderr: "",
            interrupted: false,
        },
        ToolKind::Read if result.files.is_empty() => {
            let file_path = action.text(Param::Path)?;
            let lines = text.escaped().split_terminator("\\n").count();
            let start_line = if let Some(ArgValue::Number(offset)) = action.get(Param::Offset) {
                *offset
            } else {
                1
            };
            let file = Excerpt {
                file_path,
                content: "",
                num_lines: lines,
                start_line,
                total_lines: lines,
            };
            Shown::Read {
                r#type: "text",
                file,
            }
        }
        ToolKind::Write => Shown::Write {
            r#type: "create",
            file_path: action.text(Param::Path)?,
            content: action.text(Param::Content)?,
            structured_patch: [],
            original_file: (),
        },
        ToolKind::Edit => Shown::Edit {
            file_path: action.text(Param::Path)?,
            old_string: action.text(Param::Old)?,
            new_string: action.text(Param::New)?,
            original_file: "",
            structured_patch: call
                .diffs()
                .iter()
                .flat_map(|diff| hunks(&diff.unified.decode()))
                .collect(),
            user_modified: false,
            replace_all: action.get(Param::ReplaceAll).is_some(),
        },
        ToolKind::WebFetch => Shown::WebFetch {
            url: action.text(Param::Url)?,
            result: text,
            bytes: text.len(),
            code: 200,
            code_text: "OK",
            duration_ms: 0,
        },
        ToolKind::Ask => {
            let questions @ ArgValue::Questions(asked) = action.get(Param::Questions)? else {
                return None;
            };
            // The answers are one text, so they all go under the first question.
            Shown::Ask {
                questions,
                answers: [(asked.first()?.question.decode(), text)].into(),
            }
        }
        ToolKind::Subagent => {
            let (agent_id, child) = child.unzip();
            let mut usages = child
                .iter()
                .flat_map(|child| child.messages)
                .filter_map(|message| message.step()?.usage);
            let last = usages.next_back().unwrap_or_default();
            let times = child.map(|child| (child.created_at, child.updated_at));
            Shown::Agent {
                status: "completed",
                agent_id: agent_id.unwrap_or_default(),
                prompt: action.text(Param::Prompt)?,
                content: [ApiBlock::Text {
                    text: Cow::Borrowed(text),
                }],
                total_duration_ms: times
                    .map_or(0, |(start, end)| end.0.saturating_sub(start.0).max(0)),
                total_tokens: [last.input, last.cache_read, last.cache_write]
                    .into_iter()
                    .fold(last.output, u64::saturating_add),
                total_tool_use_count: child.map_or(0, |child| child.calls().count()),
                usage: &NO_TOKENS,
            }
        }
        _ => return None,
    })
}

fn hunks(unified: &str) -> Vec<Hunk> {
    let line = |line: &diff::Line| {
        format!(
            "{}{}",
            line.sign,
            line.text.trim_end_matches('\r').replace('\t', "  ")
        )
    };
    let shown = |hunk: diff::Hunk| Hunk {
        old_start: hunk.old_start,
        old_lines: hunk.old_side().count(),
        new_start: hunk.new_start,
        new_lines: hunk.new_side().count(),
        lines: hunk.lines.iter().map(line).collect(),
    };
    diff::hunks(unified).into_iter().map(shown).collect()
}
