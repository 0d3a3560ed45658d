//! Tool results, without the frames that the client puts around them.

use std::path::Path;

use super::content::parts;
use super::diff;
use super::records::{ApiBlock, Imported, Record};
use crate::client::kit::fields::Field;
use crate::storage::files;
use crate::ucf::{Call, Note, Notes, Part, Text, Timestamp, ToolResult};

/// A result that has not met its call yet.
pub struct Answer {
    pub call: String,
    /// The subagent that the call started.
    pub agent: Option<String>,
    /// Whether the client made it up for a call that was cut off. The real one may still come.
    pub is_placeholder: bool,
    result: ToolResult,
    is_imported: bool,
}

impl Answer {
    pub fn new(
        block: &ApiBlock,
        record: &Record,
        imported: Option<&Imported>,
        time: Option<Timestamp>,
        notes: &mut Notes,
    ) -> Self {
        // The copies of a command's output and of a file are the longest, and have nothing more to tell.
        let is_copy = [r#"{"stdout":"#, r#"{"type":"text","file":"#]
            .map(|start| record.tool_use_result.source().starts_with(start));
        let shown = if is_copy.contains(&true) {
            Field::default()
        } else {
            record.tool_use_result
        };
        let diff = imported.is_none().then(|| diff::recorded(shown)).flatten();
        let agent = diff
            .is_none()
            .then(|| shown.find(r#""agentId""#).string())
            .flatten();
        let mut texts = Vec::new();
        let mut files = Vec::new();
        for part in parts(block.content.into(), notes) {
            match part {
                Part::Text(text) => texts.push(text),
                Part::File(file) => files.push(*file),
            }
        }
        if agent.is_some() && imported.is_none() && drop_agent_instructions(&mut texts) {
            notes.add(Note::InjectedText);
        }
        let text = if texts.len() == 1 {
            texts.remove(0)
        } else {
            Text::join(&texts, "\n").into_owned()
        };
        let (exit_code, diffs) = match imported {
            Some(imported) => (imported.exit_code, imported.diffs.to_vec()),
            None => (None, diff.into_iter().collect()),
        };
        let result = ToolResult {
            time,
            text,
            is_error: block.is_error.is_true(),
            exit_code,
            files,
            diffs,
        };
        let is_placeholder = record.interrupted_by_shutdown.is_true()
            || record.tool_denial_kind.word() == "cancelled";
        let call = block.tool_use_id.string().unwrap_or_default();
        Self {
            call,
            agent,
            is_placeholder,
            result,
            is_imported: imported.is_some(),
        }
    }

    /// The result itself. `folder` is the session's own.
    pub fn finish(self, call: Option<&Call>, folder: &Path, notes: &mut Notes) -> ToolResult {
        let mut result = self.result;
        let tool = call
            .filter(|_| !self.is_imported)
            .map_or("", |call| &call.name);
        let is_command = ["Bash", "PowerShell"].contains(&tool);
        if result.is_error && (is_command || result.exit_code.is_some()) {
            if let Some((code, output)) = split_exit_code(&result.text) {
                (result.exit_code, result.text) = (Some(code), output);
            }
        } else if is_command {
            result.exit_code = Some(0);
        }
        // Every line of a file is numbered, so what starts a line with a tag is the client's.
        if tool == "Read"
            && result
                .text
                .escaped()
                .trim_end_matches("\\n")
                .ends_with("</system-reminder>")
            && let Some((file, _)) = result.text.escaped().rsplit_once("\\n\\n<system-reminder>")
        {
            result.text = Text::from_escaped(&[file]);
            notes.add(Note::InjectedText);
        }
        if !self.is_imported && result.text.escaped().starts_with("<persisted-output>") {
            match spilled(&result.text, folder, notes) {
                Some(whole) => result.text = whole,
                None => notes.add(Note::PartialResult),
            }
        }
        result
    }
}

/// A failed command's output, as the client frames it.
pub fn with_exit_code(result: &ToolResult) -> Option<Text> {
    let code = result.exit_code.filter(|_| result.is_error)?;
    Some(result.text.wrapped(&format!("Exit code {code}\n"), ""))
}

fn split_exit_code(text: &Text) -> Option<(i64, Text)> {
    let rest = text.escaped().strip_prefix("Exit code ")?;
    let (code, output) = rest.split_once("\\n").unwrap_or((rest, ""));
    Some((code.parse().ok()?, Text::from_escaped(&[output])))
}

/// A subagent's result tells the model how to reach the agent again, by an id and tools that no target has.
fn drop_agent_instructions(texts: &mut Vec<Text>) -> bool {
    const LAUNCHED: &str = "Async agent launched successfully.";
    match &mut texts[..] {
        [receipt] if receipt.escaped().starts_with(LAUNCHED) => *receipt = LAUNCHED.into(),
        [_, .., trailer] if trailer.escaped().starts_with("agentId: ") => drop(texts.pop()),
        _ => return false,
    }
    true
}

/// The whole of an oversized output. Only its file's name is trusted, since the store may have moved.
fn spilled(preview: &Text, folder: &Path, notes: &mut Notes) -> Option<Text> {
    let preview = preview.decode();
    let (_, path) = preview.lines().nth(1)?.split_once("saved to: ")?;
    let name = path
        .trim()
        .rsplit(['/', '\\'])
        .next()
        .filter(|name| files::is_plain_name(name))?;
    let bytes = files::read_within(folder, &folder.join("tool-results").join(name))?;
    let whole = String::from_utf8_lossy(&bytes);
    let blocks = serde_json::from_str(&whole)
        .ok()
        .filter(|_| name.ends_with(".json"))
        .map(|list| parts(list, notes));
    let texts: Vec<&Text> = blocks
        .iter()
        .flatten()
        .filter_map(|part| {
            if let Part::Text(text) = part {
                Some(text)
            } else {
                None
            }
        })
        .collect();
    Some(if texts.is_empty() {
        whole.as_ref().into()
    } else {
        Text::join(texts, "\n").into_owned()
    })
}
