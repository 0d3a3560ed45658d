//! Queries on the `session`, `message` and `part` tables. Every query on one session goes through an index.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rusqlite::{Connection, OptionalExtension, Params, Row};
use rustc_hash::{FxHashMap, FxHashSet};

use super::records::{Header, Info, Model, Part, Record, Role};
use crate::storage::sqlite::{self, Reader, Shape};
use crate::ucf::{Note, Notes, Timestamp};
use crate::{Error, Result};

/// The tables that are looked at. Those with logins are not among them.
const TABLES: [&str; 15] = [
    "session_part",
    "blob",
    "kv",
    "session",
    "session_v2",
    "message",
    "part",
    "session_message",
    "project",
    "todo",
    "migration",
    "__drizzle_migrations",
    "schema_migration",
    "session_purge",
    "session_runtime_presence",
];
const HEADER: [&str; 9] = [
    "parent_id",
    "title",
    "directory",
    "model",
    "revert",
    "task_type",
    "time_created",
    "time_updated",
    "version",
];

/// Which of the known tables and columns a database has.
pub struct Schema {
    columns: FxHashMap<&'static str, Vec<String>>,
}

impl Schema {
    pub fn has_table(&self, table: &str) -> bool {
        self.columns
            .get(table)
            .is_some_and(|columns| !columns.is_empty())
    }

    pub fn has(&self, table: &str, column: &str) -> bool {
        self.columns
            .get(table)
            .is_some_and(|columns| columns.iter().any(|name| name == column))
    }

    /// Whether it has the tables that hold a conversation as messages and parts.
    pub fn has_parts(&self) -> bool {
        self.has("session", "directory") && self.has("message", "data") && self.has("part", "data")
    }

    /// A column to select, which older releases may lack.
    fn or_null<'a>(&self, table: &str, column: &'a str) -> &'a str {
        if self.has(table, column) {
            column
        } else {
            "NULL"
        }
    }
}

/// The database of one of the two clients.
pub struct Database {
    reader: Reader,
    label: &'static str,
    is_known: fn(&Schema) -> bool,
    schema: OnceLock<Schema>,
}

impl Database {
    pub fn new(path: PathBuf, label: &'static str, is_known: fn(&Schema) -> bool) -> Self {
        Self {
            reader: Reader::new(path),
            label,
            is_known,
            schema: OnceLock::new(),
        }
    }

    pub fn path(&self) -> &Path {
        self.reader.path()
    }

    pub fn exists(&self) -> bool {
        self.schema.get().is_some() || self.path().exists()
    }

    /// The schema, if it is this client's.
    pub fn schema(&self) -> Result<&Schema> {
        if let Some(schema) = self.schema.get() {
            return Ok(schema);
        }
        let columns = |sql: &Connection| {
            TABLES
                .iter()
                .map(|&name| Ok((name, sqlite::columns(sql, name)?)))
                .collect()
        };
        let schema = Schema {
            columns: self.reader.read(columns)?,
        };
        if !(self.is_known)(&schema) {
            return Err(self.unknown(format_args!("its tables are not those of {}", self.label)));
        }
        Ok(self.schema.get_or_init(|| schema))
    }

    fn unknown(&self, why: std::fmt::Arguments) -> Error {
        let reason = format!("{} has an unknown schema: {why}", self.path().display());
        Error::refused(reason, "check the path, or look for a newer chatport")
    }

    /// Runs queries against one snapshot.
    pub fn read<T>(&self, queries: impl FnOnce(Tables) -> rusqlite::Result<T>) -> Result<T> {
        let schema = self.schema()?;
        self.reader.read(|sql| queries(Tables { sql, schema }))
    }

    /// Refuses a database that is missing, or that does not take rows of these shapes.
    pub fn check_writable(&self, shapes: &[Shape], how_to_create: &str) -> Result<()> {
        if !self.exists() {
            let reason = format!(
                "{} has no database at {}",
                self.label,
                self.path().display()
            );
            return Err(Error::refused(reason, how_to_create));
        }
        match self.read(|tables| sqlite::mismatch(tables.sql, shapes))? {
            Some(why) => Err(self.unknown(format_args!("{why}"))),
            None => Ok(()),
        }
    }
}

/// One snapshot of a [`Database`].
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub sql: &'a Connection,
    pub schema: &'a Schema,
}

impl Tables<'_> {
    /// The first column of every row of a query.
    pub fn texts(self, query: &str, params: impl Params) -> rusqlite::Result<Vec<String>> {
        self.sql
            .prepare_cached(query)?
            .query_map(params, |row| Ok(text(row, 0)?.into_owned()))?
            .collect()
    }

    /// The first column of the first row of a query.
    pub fn first(self, query: &str, params: impl Params) -> rusqlite::Result<Option<String>> {
        self.sql
            .prepare_cached(query)?
            .query_row(params, |row| Ok(text(row, 0)?.into_owned()))
            .optional()
    }

    /// Whether `table` exists and has a row of this session.
    pub fn has_rows(self, table: &str, session: &str) -> rusqlite::Result<bool> {
        let query = format!("SELECT 1 FROM {table} WHERE session_id = ?1");
        Ok(self.schema.has_table(table) && self.sql.prepare_cached(&query)?.exists([session])?)
    }

    /// A session's row in `table`.
    pub fn header(self, table: &str, id: &str) -> rusqlite::Result<Option<Header>> {
        if !self.schema.has_table(table) {
            return Ok(None);
        }
        let columns = HEADER
            .map(|column| self.schema.or_null(table, column))
            .join(",");
        let header = |row: &Row| {
            let filled = |column| {
                text(row, column).map(|text| (!text.trim().is_empty()).then(|| text.into_owned()))
            };
            Ok(Header {
                id: id.into(),
                parent: filled(0)?,
                title: filled(1)?,
                directory: filled(2)?,
                model: serde_json::from_str(&text(row, 3)?)
                    .ok()
                    .map(|model: Model| model.id),
                revert: serde_json::from_str(&text(row, 4)?).ok(),
                task_type: filled(5)?,
                release: filled(8)?,
                created_at: row.get(6).ok().map(Timestamp),
                updated_at: row.get(7).ok().map(Timestamp),
            })
        };
        let query = format!("SELECT {columns} FROM {table} WHERE id = ?1");
        self.sql
            .prepare_cached(&query)?
            .query_row([id], header)
            .optional()
    }

    /// A session's messages with their parts, in order.
    pub fn records(self, session: &str, notes: &mut Notes) -> rusqlite::Result<Vec<Record>> {
        // Sorted here, since SQLite would copy all the data to sort by `sequence`.
        let [messages, parts] =
            [("message", "time_created"), ("part", "message_id")].map(|(table, key)| {
                let sequence = self.schema.or_null(table, "sequence");
                format!("SELECT id, data, {sequence}, {key} FROM {table} WHERE session_id = ?1")
            });
        let sequence = |row: &Row| row.get(2).unwrap_or(i64::MAX);

        let mut parts_of: FxHashMap<String, Vec<(i64, Part)>> = FxHashMap::default();
        self.each(&parts, session, |row| {
            if let Some(part) = Part::parse(&data(row, 1, notes)?, notes) {
                let part = Part {
                    id: text(row, 0)?.into_owned(),
                    ..part
                };
                parts_of
                    .entry(text(row, 3)?.into_owned())
                    .or_default()
                    .push((sequence(row), part));
            }
            Ok(())
        })?;

        let mut records = Vec::new();
        self.each(&messages, session, |row| {
            let id = text(row, 0)?.into_owned();
            let mut parts = parts_of.remove(&id).unwrap_or_default();
            parts.sort_by(|(a, first), (b, second)| (a, &first.id).cmp(&(b, &second.id)));
            let parts = parts.into_iter().map(|(_, part)| part).collect();
            let record = Record::salvaged(id, Info::parse(&data(row, 1, notes)?, notes), parts);
            records.push(((sequence(row), row.get(3).unwrap_or(0i64)), record));
            Ok(())
        })?;
        notes.add_many(Note::DamagedRecord, parts_of.len());
        records.sort_by(|(a, first), (b, second)| (a, &first.info.id).cmp(&(b, &second.info.id)));
        Ok(records.into_iter().map(|(_, record)| record).collect())
    }

    /// The first few messages in the user's role, which is where a title comes from.
    pub fn opening(self, session: &str) -> rusqlite::Result<Vec<Record>> {
        const MESSAGES: &str =
            "SELECT id, data FROM message WHERE session_id = ?1 ORDER BY time_created, id LIMIT 8";
        let mut records = Vec::new();
        let notes = &mut Notes::default();
        self.each(MESSAGES, session, |row| {
            if let Some(info) =
                Info::parse(&text(row, 1)?, notes).filter(|info| info.role == Role::User)
            {
                let parts = self.texts(
                    "SELECT data FROM part WHERE message_id = ?1 ORDER BY id",
                    [text(row, 0)?],
                )?;
                records.push(Record {
                    info,
                    parts: parts
                        .iter()
                        .filter_map(|part| Part::parse(part, notes))
                        .collect(),
                });
            }
            Ok(())
        })?;
        Ok(records)
    }

    /// The newest of a session's last few messages that names a model.
    pub fn last_reply(self, session: &str) -> rusqlite::Result<Option<Info>> {
        const LAST: &str = "SELECT data FROM message WHERE session_id = ?1 ORDER BY time_created DESC, id DESC LIMIT 3";
        let mut infos = self
            .texts(LAST, [session])?
            .into_iter()
            .filter_map(|data| serde_json::from_str(&data).ok());
        Ok(infos.find(|info: &Info| info.model().is_some()))
    }

    /// The sessions that name this one as their parent and meet `filter`, oldest first.
    pub fn children(
        self,
        table: &str,
        parent: &str,
        filter: &str,
    ) -> rusqlite::Result<Vec<String>> {
        if !self.schema.has(table, "parent_id") {
            return Ok(Vec::new());
        }
        self.texts(
            &format!("SELECT id FROM {table} WHERE parent_id = ?1 AND {filter} ORDER BY rowid"),
            [parent],
        )
    }

    /// Changes with any row of a session or of its descendants, and reads no row's data.
    pub fn fingerprint(self, session: &str) -> rusqlite::Result<String> {
        let mut hash = blake3::Hasher::new();
        let mut pending = vec![session.to_owned()];
        let mut seen = FxHashSet::default();
        while let Some(id) = pending.pop() {
            if !seen.insert(id.clone()) {
                continue;
            }
            for table in ["session", "session_v2"]
                .into_iter()
                .filter(|table| self.schema.has_table(table))
            {
                // Not the row's own time, which moves when the client only files the session under another project.
                let [title, directory, revert] =
                    ["title", "directory", "revert"].map(|c| self.schema.or_null(table, c));
                let query = format!(
                    "SELECT json_array({title}, {directory}, {revert}) FROM {table} WHERE id = ?1"
                );
                hash.update(self.first(&query, [&id])?.unwrap_or_default().as_bytes());
                pending.extend(self.children(table, &id, "TRUE")?);
            }
            for table in ["message", "part", "session_message"]
                .into_iter()
                .filter(|t| self.schema.has_table(t))
            {
                let totals = "json_array(count(*), max(time_updated), total(octet_length(data)))";
                let query = format!("SELECT {totals} FROM {table} WHERE session_id = ?1");
                hash.update(self.first(&query, [&id])?.unwrap_or_default().as_bytes());
            }
        }
        Ok(hash.finalize().to_hex()[..32].to_owned())
    }

    /// Visits the rows of a query on one key.
    pub fn each(
        self,
        query: &str,
        key: &str,
        mut visit: impl FnMut(&Row) -> rusqlite::Result<()>,
    ) -> rusqlite::Result<()> {
        self.sql
            .prepare_cached(query)?
            .query_map([key], |row| visit(row))?
            .collect()
    }
}

/// A column's text. Anything that is not text is empty.
pub fn text<'a>(row: &'a Row, column: usize) -> rusqlite::Result<Cow<'a, str>> {
    row.get_ref(column)?;
    Ok(sqlite::text(row, column).unwrap_or_default())
}

/// The same, counting bytes that are not UTF-8.
pub fn data<'a>(row: &'a Row, column: usize, notes: &mut Notes) -> rusqlite::Result<Cow<'a, str>> {
    text(row, column)
        .inspect(|text| notes.add_if(Note::DamagedRecord, matches!(text, Cow::Owned(_))))
}
