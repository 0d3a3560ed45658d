//! How a call and its result are shown on the screen.

use super::records::{Content, Meta, Named, Output, Piece, Update};
use crate::clients::grok::{frames, tools};
use crate::ucf::{Call, Kind, Param, ToolResult};

pub fn call<'a>(call: &'a Call, meta: Meta<'a>) -> Update<'a> {
    let kind = match call.native_action().map(|action| action.kind) {
        Some(Kind::Shell) => "execute",
        Some(Kind::Read) => "read",
        Some(Kind::Edit | Kind::Write) => "edit",
        _ => "other",
    };
    let meta = Meta { tool: Some(Named { name: &call.name }), ..meta };
    Update::ToolCall { tool_call_id: &call.id, title: &call.name, kind, raw_input: &call.args, meta }
}

pub fn result<'a>(call: &'a Call, result: &'a ToolResult) -> Update<'a> {
    let text = |param| call.native_action()?.text(param);
    let raw_output = text(Param::Command).map(|command| {
        let output = result.text.decode();
        Output::Bash {
            total_bytes: output.len(),
            output,
            output_for_prompt: frames::frame_output(result),
            exit_code: result.exit_status().try_into().unwrap_or(1),
            command,
            truncated: false,
            timed_out: false,
            current_dir: "",
            output_file: "",
        }
    });
    let change = text(Param::Path).zip(text(Param::New).or(text(Param::Content))).filter(|_| !result.is_error);
    let diff = change.map(|(path, new_text)| Content::Diff { path, old_text: text(Param::Old), new_text });
    let said = raw_output.is_none().then_some(Piece::Text { text: &result.text });
    let pieces = said.into_iter().chain(result.files.iter().filter_map(Piece::image));
    // To Grok, a command that ran to its end has completed, whatever its code.
    let exited = tools::is_shell(&call.name) && raw_output.is_some() && result.exit_code.is_some_and(|code| code != 0);
    Update::ToolCallUpdate {
        tool_call_id: &call.id,
        status: if result.is_error && !exited { "failed" } else { "completed" },
        content: diff.into_iter().chain(pieces.map(|content| Content::Content { content })).collect(),
        raw_output,
        meta: Meta { diffs: &result.diffs, ..Meta::default() },
    }
}
