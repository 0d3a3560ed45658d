//! Tool results, without the frames that the client puts around them.

use std::fmt::Write;
use std::path::Path;

use super::nodes::parts;
use super::records::{ApiBlock, Hunk, Imported, Record};
use crate::storage::field::Field;
use crate::storage::files;
use crate::ucf::{Call, Diff, Note, Notes, Part, Text, Timestamp, ToolResult, line_ends};

/// A result that has not met its call yet.
pub struct Answer {
    pub call: String,
    /// The subagent that the call started.
    pub agent: Option<String>,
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
        let agent = record.tool_use_result.find(r#""agentId""#).string();
        let (mut texts, mut files) = (Vec::new(), Vec::new());
        for part in parts(block.content.into(), notes) {
            match part {
                Part::Text(text) => texts.push(text),
                Part::File(file) => files.push(*file),
            }
        }
        if agent.is_some() && imported.is_none() && drop_agent_instructions(&mut texts) {
            notes.add(Note::InjectedText);
        }
        let text = if texts.len() == 1 { texts.remove(0) } else { Text::join(&texts, "\n").into_owned() };
        let (exit_code, diffs) = match imported {
            Some(imported) => (imported.exit_code, imported.diffs.to_vec()),
            None => (None, recorded_diff(record.tool_use_result).into_iter().collect()),
        };
        let result = ToolResult { time, text, is_error: block.is_error.is_true(), exit_code, files, diffs };
        Self { call: block.tool_use_id.string().unwrap_or_default(), agent, result, is_imported: imported.is_some() }
    }

    /// The result itself. `folder` is the session's own.
    pub fn finish(self, call: Option<&Call>, folder: &Path, notes: &mut Notes) -> ToolResult {
        let mut result = self.result;
        let tool = call.filter(|_| !self.is_imported).map_or("", |call| &call.name);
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
            && result.text.escaped().trim_end_matches("\\n").ends_with("</system-reminder>")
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
    let name = path.trim().rsplit(['/', '\\']).next().filter(|name| files::is_plain_name(name))?;
    let bytes = files::read_within(folder, &folder.join("tool-results").join(name))?;
    let whole = String::from_utf8_lossy(&bytes);
    let blocks = serde_json::from_str(&whole).ok().filter(|_| name.ends_with(".json")).map(|list| parts(list, notes));
    let texts: Vec<&Text> = blocks
        .iter()
        .flatten()
        .filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None })
        .collect();
    Some(if texts.is_empty() { whole.as_ref().into() } else { Text::join(texts, "\n").into_owned() })
}

fn recorded_diff(shown: Field) -> Option<Diff> {
    let mut hunks: Vec<Hunk> = shown.find(r#""structuredPatch""#).parse().filter(|hunks: &Vec<_>| !hunks.is_empty())?;
    if shown.source().contains("\\t") {
        restore_tabs(&mut hunks, shown)?;
    }
    let mut unified = String::new();
    for Hunk { old_start, old_lines, new_start, new_lines, lines } in &hunks {
        writeln!(unified, "@@ -{old_start},{old_lines} +{new_start},{new_lines} @@").ok()?;
        lines.iter().for_each(|line| unified.extend([line, "\n"]));
    }
    Some(Diff { path: shown.find(r#""filePath""#).string()?, unified: unified.into() })
}

/// The patch is made for the screen, with two spaces for each leading tab, so its lines are taken from the file
/// again. `None` if they cannot be.
fn restore_tabs(hunks: &mut [Hunk], shown: Field) -> Option<()> {
    let string = |key| Some(shown.find(key).text()?.decode().into_owned());
    // Files are long and changes short, so only the stretch that the hunks cover is decoded.
    let (first, last) = (hunks.first()?, hunks.last()?);
    let skipped = first.old_start.saturating_sub(1);
    let before = lines(shown.find(r#""originalFile""#), skipped, last.old_start.saturating_add(last.old_lines))?;
    let written = lines(shown.find(r#""content""#), skipped, last.new_start.saturating_add(last.new_lines));
    let after = written.or_else(|| {
        let most = if shown.find(r#""replaceAll""#).is_true() { usize::MAX } else { 1 };
        let (old, new) = (string(r#""oldString""#)?, string(r#""newString""#)?);
        // A long edit reaches beyond the lines that it changes, and their context.
        let whole = || {
            Some(string(r#""originalFile""#)?.replacen(&old, &new, most).split_inclusive('\n').skip(skipped).collect())
        };
        if before.contains(&old) { Some(before.replacen(&old, &new, most)) } else { whole() }
    })?;
    let (before, after): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    for hunk in hunks {
        let mut old = before.get(hunk.old_start.saturating_sub(1).checked_sub(skipped)?..)?.iter();
        let mut new = after.get(hunk.new_start.saturating_sub(1).checked_sub(skipped)?..)?.iter();
        for line in &mut hunk.lines {
            let (sign, drawn) = line.split_at_checked(1)?;
            let real = match sign {
                "-" => old.next(),
                "+" => new.next(),
                " " => old.next().and(new.next()),
                _ => continue,
            };
            *line = format!("{sign}{}", real.filter(|real| real.trim() == drawn.trim())?);
        }
    }
    Some(())
}

/// A string's lines after the first `skipped`, up to and with line `last`.
fn lines(string: Field, skipped: usize, last: usize) -> Option<String> {
    let escaped = string.source().starts_with('"').then(|| string.word())?;
    let mut starts = [0].into_iter().chain(line_ends(escaped).map(|end| end + 2));
    let start = starts.nth(skipped)?;
    let end = starts.nth(last.saturating_sub(skipped)).unwrap_or(escaped.len());
    Some(Text::from_escaped(&[&escaped[start..end]]).to_string())
}
