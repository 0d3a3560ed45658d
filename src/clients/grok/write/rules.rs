//! What Grok needs of a session's folder, beyond what reading it back shows.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Result;
use crate::clients::grok::frames;
use crate::clients::grok::layout::{CHAT, Project, SUMMARY, UPDATES};
use crate::clients::grok::read::Header;
use crate::storage::jsonl::Lines;
use crate::ucf::Notes;

#[derive(Deserialize)]
struct Row {
    #[serde(rename = "type")]
    kind: Kind,
    #[serde(default)]
    tool_calls: Vec<Call>,
    tool_call_id: Option<String>,
    #[serde(rename = "content")]
    _content: IgnoredAny,
}

#[derive(PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    User,
    Assistant,
    ToolResult,
}

#[derive(Deserialize)]
struct Call {
    id: String,
}

pub fn violations(folder: &Path) -> Result<Vec<String>> {
    let notes = &mut Notes::default();
    let Header { id, summary, .. } = Header::read(folder, notes)?.unwrap_or_default();
    let place = summary.cwd.zip(id).map(|(cwd, id)| Path::new(&Project::of(&cwd).name).join(id));
    let (mut lines, mut rows) = (Lines::open(&folder.join(CHAT))?, 0);
    let (mut names_cwd, mut all_sendable, mut all_paired, mut waiting) = (false, true, true, Vec::new());
    while let Some(line) = lines.next(notes)? {
        names_cwd |= rows == 0 && line.as_str().contains(frames::USER_INFO);
        rows += 1;
        match serde_json::from_str::<Row>(line.as_str()) {
            Ok(row) if row.kind == Kind::ToolResult => all_paired &= waiting.pop() == row.tool_call_id,
            Ok(row) => {
                all_paired &= waiting.is_empty();
                waiting = row.tool_calls.into_iter().rev().map(|call| call.id).collect();
            }
            Err(_) => all_sendable = false,
        }
    }
    let rules = [
        (place.is_some_and(|place| folder.ends_with(place)), SUMMARY, "does not name the id and cwd of its folder"),
        (summary.model.is_some(), SUMMARY, "names no model"),
        (summary.created_at.and(summary.updated_at).is_some(), SUMMARY, "lacks a time"),
        (folder.join(UPDATES).is_file(), UPDATES, "is missing, so the screen would be empty"),
        (names_cwd, CHAT, "does not start with the row that names the cwd"),
        (all_sendable, CHAT, "has a system, reasoning or damaged row"),
        (all_paired && waiting.is_empty(), CHAT, "has a call that its result does not follow"),
    ];
    Ok(rules.into_iter().filter(|(kept, ..)| !kept).map(|(_, file, fault)| format!("{file} {fault}")).collect())
}
