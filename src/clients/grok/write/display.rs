//! How a call and its result are shown on the screen, as seen in 1.0.41.

use std::borrow::Cow;

use super::records::{Content, Hunk, Hunks, Listing, Meta, Named, Output, Piece, Update};
use crate::clients::grok::{frames, tools};
use crate::ucf::{Action, Call, Diff, Param, Text, ToolKind, ToolResult, diff, title};

/// A call titled with the bare name of the todo or the subagent tool is hidden: the list or the child stands for it.
pub fn call<'a>(call: &'a Call, has_child: bool, meta: Meta<'a>) -> Update<'a> {
    let named = |kind| (kind, Cow::Borrowed(&*call.name));
    let (kind, title) = match call.native_action().map(|action| action.kind) {
        Some(ToolKind::Shell) => named("execute"),
        Some(ToolKind::Read) => named("read"),
        Some(ToolKind::Edit | ToolKind::Write) => named("edit"),
        Some(ToolKind::WebFetch) => named("fetch"),
        Some(ToolKind::WebSearch) => ("search", described("Web search", call)),
        Some(ToolKind::Todo) => named("other"),
        Some(ToolKind::Subagent) if has_child => named("other"),
        _ => match &*changes(call) {
            [] => ("other", described(&call.name, call)),
            diffs => (
                "edit",
                diffs
                    .iter()
                    .map(|diff| &*diff.path)
                    .collect::<Vec<_>>()
                    .join(", ")
                    .into(),
            ),
        },
    };
    let meta = Meta {
        tool: Some(Named { name: &call.name }),
        ..meta
    };
    Update::ToolCall {
        tool_call_id: &call.id,
        title,
        kind,
        raw_input: &call.args,
        meta,
    }
}

/// The card of an unknown tool does not show its arguments, so its title does.
fn described(name: &str, call: &Call) -> Cow<'static, str> {
    let subject = call
        .action
        .as_ref()
        .and_then(Action::subject)
        .map_or(call.args.as_str().into(), Text::decode);
    format!("{name}: {}", title::one_line(&subject).unwrap_or_default()).into()
}

/// The changes that say more than an edit's own arguments: those that were recorded, and those of a patch.
fn changes(call: &Call) -> Cow<'_, [Diff]> {
    match &call.result {
        Some(result)
            if !result.is_error
                && (!result.diffs.is_empty() || call.kind() == Some(ToolKind::Patch)) =>
        {
            call.diffs()
        }
        _ => Cow::Borrowed(&[]),
    }
}

pub fn result<'a>(call: &'a Call, result: &'a ToolResult) -> Update<'a> {
    let argument = |param| call.native_action()?.text(param);
    let raw_output = match argument(Param::Command) {
        Some(command) => Some(terminal(command, result)),
        None if call.name == tools::LIST && !result.is_error => Some(Output::ListDir {
            listing: Listing {
                content: &result.text,
                absolute_root_path: "",
            },
        }),
        None => None,
    };
    let changes = changes(call);
    let diff = match changes.first() {
        Some(first) => Some(Content::Diff {
            path: first.path.as_str().into(),
            old_text: None,
            new_text: Cow::default(),
            meta: Some(Hunks {
                details: changes.iter().flat_map(hunks).collect(),
            }),
        }),
        None if result.is_error => None,
        None => argument(Param::Path)
            .zip(argument(Param::New).or(argument(Param::Content)))
            .map(|(path, new)| Content::Diff {
                path: path.clone(),
                old_text: argument(Param::Old),
                new_text: Cow::Borrowed(new),
                meta: None,
            }),
    };
    let said = raw_output
        .is_none()
        .then_some(Piece::Text { text: &result.text });
    let pieces = said
        .into_iter()
        .chain(result.files.iter().filter_map(Piece::image));
    // To Grok, a command that ran to its end has completed, whatever its code.
    let exited = raw_output.is_some() && result.exit_code.is_some_and(|code| code != 0);
    let diffs = (!changes.is_empty() || !result.diffs.is_empty()).then_some(&*result.diffs);
    Update::ToolResult {
        tool_call_id: &call.id,
        status: if result.is_error && !exited {
            "failed"
        } else {
            "completed"
        },
        content: diff
            .into_iter()
            .chain(pieces.map(|content| Content::Content { content }))
            .collect(),
        raw_output,
        meta: Meta {
            diffs,
            ..Meta::default()
        },
    }
}

fn terminal<'a>(command: &'a Text, result: &'a ToolResult) -> Output<'a> {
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
}

fn hunks(change: &Diff) -> Vec<Hunk> {
    let shown = |hunk: diff::Hunk| Hunk {
        old_line: hunk.old_start.max(1),
        new_line: hunk.new_start.max(1),
        old_string: hunk.old_side().flat_map(|line| [line, "\n"]).collect(),
        new_string: hunk.new_side().flat_map(|line| [line, "\n"]).collect(),
        ..Hunk::default()
    };
    diff::hunks(&change.unified.decode())
        .into_iter()
        .map(shown)
        .collect()
}
