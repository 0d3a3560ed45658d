//! What a database is, and which tables and columns it has. Forks reuse migration numbers, so names decide.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use rusqlite::{Connection, OptionalExtension, Row};

use super::App;
use crate::storage::sqlite;
pub use crate::storage::sqlite::text;
use crate::ucf::Timestamp;

pub const EVENTS: &str = "orchestration_events";
pub const PROJECTS: &str = "projection_projects";
pub const THREADS: &str = "projection_threads";
pub const MESSAGES: &str = "projection_thread_messages";
pub const CURSORS: &str = "provider_session_runtime";
pub const V2_THREADS: &str = "orchestration_v2_projection_threads";
const MIGRATIONS: &str = "effect_sql_migrations";

pub struct Schema {
    tables: HashMap<String, HashSet<String>>,
    /// The app that made it. The first 16 migrations are common to both.
    pub maker: Option<App>,
    /// The last migration that was applied.
    pub migration: i64,
}

impl Schema {
    pub fn of(database: &Connection) -> rusqlite::Result<Self> {
        let mut schema = Self {
            tables: HashMap::new(),
            maker: None,
            migration: 0,
        };
        let mut names = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
        for name in names.query_map([], |row| row.get::<_, String>(0))? {
            let name = name?;
            let columns = sqlite::columns(database, &name)?;
            schema.tables.insert(name, columns.into_iter().collect());
        }
        if schema.has_table(MIGRATIONS) {
            let last = format!("SELECT coalesce(max(migration_id), 0) FROM {MIGRATIONS}");
            schema.migration = database.query_row(&last, [], |row| row.get(0))?;
            let parting = format!("SELECT name FROM {MIGRATIONS} WHERE migration_id = 17");
            schema.maker = match database
                .query_row(&parting, [], |row| Ok(string(row, 0)))
                .optional()?
                .flatten()
            {
                Some(name) if name == "ProjectionThreadsArchivedAt" => Some(App::T3),
                Some(name) if name == "ThreadHandoffMetadata" => Some(App::Synara),
                _ => None,
            };
        }
        Ok(schema)
    }

    pub fn has_table(&self, table: &str) -> bool {
        self.tables.contains_key(table)
    }

    pub fn has(&self, table: &str, column: &str) -> bool {
        self.tables
            .get(table)
            .is_some_and(|columns| columns.contains(column))
    }

    /// Whether it is of T3 Code's second generation.
    pub fn is_v2(&self) -> bool {
        self.has_table(V2_THREADS)
    }

    /// Why this is not a database of `app` that can be read, if it is not.
    pub fn unreadable(&self, app: App) -> Option<String> {
        if let Some(maker) = self.maker.filter(|maker| *maker != app) {
            return Some(format!(
                "this is a database of {}, not of {}",
                maker.label(),
                app.label()
            ));
        }
        let threads = self.is_v2() || self.has_table(THREADS) && self.has_table(MESSAGES);
        (!threads || !self.has_table(PROJECTS))
            .then(|| format!("this database has no tables of {}", app.label()))
    }

    /// Visits the rows of `table`, with NULL for each of the `columns` that it lacks. A missing table has no rows.
    /// `rest` follows the table's name, and has `?1` for `key` if that is given.
    pub fn each(
        &self,
        database: &Connection,
        (table, columns): (&str, &[&str]),
        (rest, key): (&str, Option<&str>),
        mut visit: impl FnMut(&Row),
    ) -> rusqlite::Result<()> {
        let Some(present) = self.tables.get(table) else {
            return Ok(());
        };
        let columns: Vec<&str> = columns
            .iter()
            .map(|&name| if present.contains(name) { name } else { "NULL" })
            .collect();
        let mut query = database.prepare_cached(&format!(
            "SELECT {} FROM {table} {rest}",
            columns.join(", ")
        ))?;
        let mut rows = query.query(rusqlite::params_from_iter(key))?;
        while let Some(row) = rows.next()? {
            visit(row);
        }
        Ok(())
    }

    /// The last event that a projector has applied. The app applies the later ones when it next starts.
    pub fn applied(&self, database: &Connection, projector: &str) -> rusqlite::Result<i64> {
        if !self.has_table("projection_state") || !self.has_table(EVENTS) || self.is_v2() {
            return Ok(i64::MAX);
        }
        // Synara's projectors record their progress late; its `hot` cursor is the true one.
        let query = "SELECT coalesce(max(last_applied_sequence), 0) FROM projection_state \
                     WHERE projector IN ('projection.' || ?1, 'projection.hot')";
        database
            .prepare_cached(query)?
            .query_row([projector], |row| row.get(0))
    }
}

/// A column's text, unless it is empty.
pub fn string(row: &Row, column: usize) -> Option<String> {
    text(row, column)
        .filter(|text| !text.is_empty())
        .map(Cow::into_owned)
}

/// A column's time.
pub fn time(row: &Row, column: usize) -> Option<Timestamp> {
    Timestamp::parse(&text(row, column)?)
}

/// A column's JSON, if it has the shape of a `T`.
pub fn json<T: serde::de::DeserializeOwned>(row: &Row, column: usize) -> Option<T> {
    serde_json::from_str(&text(row, column)?).ok()
}
