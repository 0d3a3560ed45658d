//! What Grok needs of a session's folder, beyond what reading it back shows.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Result;
use crate::client::kit::rules::Rules;
use crate::clients::grok::frames;
use crate::clients::grok::paths::{CHAT, Project, SUMMARY, UPDATES};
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

pub fn violations(folder: &Path, rules: &mut Rules) -> Result<()> {
    let notes = &mut Notes::default();
    let Header { id, summary, .. } = Header::read(folder, notes)?.unwrap_or_default();
    let place = summary
        .cwd
        .zip(id)
        .map(|(cwd, id)| Path::new(&Project::of(&cwd).name).join(id));
    rules.require(
        place.is_some_and(|place| folder.ends_with(place)),
        format_args!("{SUMMARY} does not name the id and cwd of its folder"),
    );
    rules.require(
        summary.model.is_some(),
        format_args!("{SUMMARY} names no model"),
    );
    rules.require(
        summary.created_at.and(summary.updated_at).is_some(),
        format_args!("{SUMMARY} lacks a time"),
    );
    rules.require(
        folder.join(UPDATES).is_file(),
        format_args!("{UPDATES} is missing, so the screen would be empty"),
    );

    let mut lines = Lines::open(&folder.join(CHAT))?;
    let mut names_cwd = None;
    // Results must come in the order of their calls.
    let mut waiting = Vec::new();
    while let Some(line) = lines.next(notes)? {
        names_cwd.get_or_insert_with(|| line.as_str().contains(frames::USER_INFO));
        match serde_json::from_str::<Row>(line.as_str()) {
            Ok(Row {
                kind: Kind::ToolResult,
                tool_call_id,
                ..
            }) => {
                rules.result(tool_call_id.as_deref().unwrap_or_default());
                rules.require(
                    waiting.pop() == tool_call_id,
                    "results are not in the order of their calls",
                );
            }
            Ok(row) => {
                rules.require_answers();
                waiting = row
                    .tool_calls
                    .into_iter()
                    .rev()
                    .map(|call| call.id)
                    .collect();
                for id in &waiting {
                    rules.call(id);
                }
            }
            Err(_) => rules.require(
                false,
                format_args!("{CHAT} has a system, reasoning or damaged row"),
            ),
        }
    }
    rules.require_answers();
    rules.require(
        names_cwd == Some(true),
        format_args!("{CHAT} does not start with the row that names the cwd"),
    );
    Ok(())
}
