//! Whether events can be added to a database. Its columns decide, since forks and branches number migrations alike.

use rusqlite::Connection;
use serde::Deserialize;

use super::check;
use crate::clients::t3::App;
use crate::clients::t3::schema::{self, CURSORS, EVENTS, Schema, THREADS, text};
use crate::storage::sqlite::{self, Shape};

const SHAPES: [Shape; 2] = [
    Shape {
        table: EVENTS,
        needed: &[
            "event_id",
            "aggregate_kind",
            "stream_id",
            "stream_version",
            "event_type",
            "occurred_at",
            "actor_kind",
            "payload_json",
            "metadata_json",
        ],
        optional: &[],
    },
    Shape {
        table: CURSORS,
        needed: &[
            "thread_id",
            "provider_name",
            "adapter_key",
            "runtime_mode",
            "status",
            "last_seen_at",
            "resume_cursor_json",
            "runtime_payload_json",
        ],
        optional: &["provider_instance_id"],
    },
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    /// Synara's own mark for a change in its payloads.
    persisted_event_schema_version: u32,
}

/// The last migration that ports were run against.
pub fn tested_migration(app: App) -> i64 {
    match app {
        App::T3 => 52,
        App::Synara => 96,
    }
}

/// Why events cannot safely be appended for `app`, if they cannot.
pub fn mismatch(
    app: App,
    schema: &Schema,
    database: &Connection,
) -> rusqlite::Result<Option<String>> {
    const TRIGGERS: &str =
        "SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name IN (?1, ?2)";
    let is_whole =
        schema.has(THREADS, "model_selection_json") && schema.has_table("projection_state");
    if schema.maker != Some(app) || !is_whole || schema.is_v2() {
        return Ok(Some(format!(
            "its schema (migration {}) is too old, or a fork's",
            schema.migration
        )));
    }
    if let Some(why) = sqlite::mismatch(database, &SHAPES)? {
        return Ok(Some(why));
    }
    if database.prepare(TRIGGERS)?.exists([EVENTS, CURSORS])? {
        return Ok(Some("it has triggers on its events".into()));
    }
    unknown_payload(schema, database)
}

/// Columns cannot show a change inside the events, but the app's own newest events can.
fn unknown_payload(schema: &Schema, database: &Connection) -> rusqlite::Result<Option<String>> {
    let mut seen = Vec::new();
    let mut fault = None;
    let columns = ["event_type", "payload_json", "metadata_json"];
    schema.each(
        database,
        (EVENTS, &columns),
        ("ORDER BY sequence DESC LIMIT 2000", None),
        |row| {
            let kind = text(row, 0).unwrap_or_default().into_owned();
            if seen.contains(&kind) {
                return;
            }
            let version = schema::json(row, 2).map_or(0, |metadata: Metadata| {
                metadata.persisted_event_schema_version
            });
            if version > 1 || !check::has_known_shape(&kind, &text(row, 1).unwrap_or_default()) {
                fault = Some(format!(
                    "its `{kind}` events have a shape that chatport does not know"
                ));
            }
            seen.push(kind);
        },
    )?;
    Ok(fault)
}
