//! What version 2 needs of a session to list it, show it and resume it.

use serde_json::Value;

use crate::Result;
use crate::client::kit::rules::Rules;
use crate::client::{Entry, Store};
use crate::clients::opencode::common::database::{self, Tables};
use crate::clients::opencode::store::OpenCode;
use crate::storage::files;

pub fn violations(store: &OpenCode, written: &Entry, rules: &mut Rules) -> Result<()> {
    if !store.is_export() {
        return store
            .database
            .read(|tables| rows(tables, &written.id, rules));
    }
    let export: Value = serde_json::from_str(&files::read_text(store.root())?).unwrap_or_default();
    for message in export["messages"].as_array().into_iter().flatten() {
        check_message(message["type"].as_str().unwrap_or_default(), message, rules);
    }
    Ok(())
}

fn rows(tables: Tables, id: &str, rules: &mut Rules) -> rusqlite::Result<()> {
    const IS_LISTED: &str = "SELECT '' FROM session_v2 WHERE id = ?1 AND path IS NOT NULL";
    const IS_COUNTED: &str = "SELECT '' FROM event_sequence WHERE aggregate_id = ?1 \
                              AND seq >= (SELECT max(seq) FROM session_message WHERE session_id = ?1)";
    rules.require(
        tables.first(IS_LISTED, [id])?.is_some(),
        "it has no path in its project",
    );
    rules.require(
        tables.first(IS_COUNTED, [id])?.is_some(),
        "its count of events is missing or too low",
    );
    tables.each(
        "SELECT type, data FROM session_message WHERE session_id = ?1",
        id,
        |row| {
            // Arguments may nest deeper than a tree can, and such a message goes unchecked.
            if let Ok(data) = serde_json::from_str(&database::text(row, 1)?) {
                check_message(&database::text(row, 0)?, &data, rules);
            }
            Ok(())
        },
    )?;
    for child in tables.children("session_v2", id, "TRUE")? {
        rows(tables, &child, rules)?;
    }
    Ok(())
}

fn check_message(kind: &str, data: &Value, rules: &mut Rules) {
    let keys: &[&str] = match kind {
        "assistant" => &[
            "/agent",
            "/model/id",
            "/model/providerID",
            "/content",
            "/time/completed",
        ],
        "compaction" => &["/status", "/reason", "/summary"],
        _ => &["/text"],
    };
    require_keys(kind, data, &["/time/created"], rules);
    require_keys(kind, data, keys, rules);
    let content = data["content"].as_array().into_iter().flatten();
    for tool in content.filter(|content| content["type"] == "tool") {
        let result = if tool["state"]["status"] == "error" {
            "/state/error/message"
        } else {
            "/state/content/0"
        };
        require_keys(
            "tool",
            tool,
            &["/id", "/name", "/time/created", result],
            rules,
        );
        rules.require(
            tool["state"]["input"].is_object(),
            "a call's input is not an object",
        );
    }
}

fn require_keys(kind: &str, record: &Value, pointers: &[&str], rules: &mut Rules) {
    for pointer in pointers {
        let is_there = record
            .pointer(pointer)
            .is_some_and(|value| !value.is_null());
        rules.require(
            is_there,
            format_args!("a record of the type `{kind}` lacks {pointer}"),
        );
    }
}
