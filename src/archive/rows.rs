//! A session's rows as JSON lines: for each table an object with its columns, and then a list for each row.
//!
//! A database file could bring views and triggers with it. This brings only values, and names that are checked.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, params_from_iter};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::manifest::damaged;
use crate::Result;
use crate::client::archive::{Ownership, Table};
use crate::error::At;
use crate::storage::plan::Row;
use crate::storage::{files, jsonl, sqlite};
use crate::transaction::quoted;

#[derive(Serialize, Deserialize)]
struct Heading {
    table: String,
    columns: Vec<String>,
    /// Those of the columns that SQLite compares as numbers.
    #[serde(default)]
    integers: Vec<String>,
}

/// A value that JSON has no form for, in Base64.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Bytes {
    Blob(String),
    /// Text that is not UTF-8.
    Text(String),
}

impl Heading {
    /// None if the database has no such table.
    fn of(database: &Connection, table: &Table) -> rusqlite::Result<Option<Self>> {
        let mut heading = Self {
            table: table.name.into(),
            columns: Vec::new(),
            integers: Vec::new(),
        };
        let mut statement =
            database.prepare_cached("SELECT name, type LIKE '%INT%' FROM pragma_table_info(?1)")?;
        for column in statement.query_map([table.name], |row| {
            Ok((row.get::<_, String>(0)?, row.get::<_, bool>(1)?))
        })? {
            let (name, is_integer) = column?;
            if table.columns.is_empty() || table.columns.contains(&&*name) {
                heading.integers.extend(is_integer.then(|| name.clone()));
                heading.columns.push(name);
            }
        }
        Ok((!heading.columns.is_empty()).then_some(heading))
    }

    fn list(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|column| quoted(column))).join(",")
    }

    /// Visits the rows that `key` selects, in the order in which they were inserted.
    fn select(
        &self,
        database: &Connection,
        table: &Table,
        key: &str,
        mut visit: impl FnMut(&rusqlite::Row) -> rusqlite::Result<()>,
    ) -> rusqlite::Result<()> {
        let from = format!("FROM {} WHERE", quoted(table.name));
        // Sorting the rows themselves would hold all of their data at once.
        let in_order = format!(
            "SELECT {} {from} rowid IN (SELECT rowid {from} {}) ORDER BY rowid",
            self.list(),
            table.filter
        );
        let without_rowid =
            || database.prepare_cached(&format!("SELECT {} {from} {}", self.list(), table.filter));
        let mut statement = database
            .prepare_cached(&in_order)
            .or_else(|_| without_rowid())?;
        let key = (statement.parameter_count() > 0).then_some(key);
        let mut rows = statement.query(params_from_iter(key))?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }
}

fn write_row(line: &mut Vec<u8>, row: &rusqlite::Row) -> rusqlite::Result<()> {
    line.clear();
    for column in 0..row.as_ref().column_count() {
        line.push(if column == 0 { b'[' } else { b',' });
        let out = &mut *line;
        let written = match row.get_ref(column)? {
            ValueRef::Null => serde_json::to_writer(out, &()),
            ValueRef::Integer(number) => serde_json::to_writer(out, &number),
            ValueRef::Real(number) => serde_json::to_writer(out, &number),
            ValueRef::Text(bytes) => match simdutf8::basic::from_utf8(bytes) {
                Ok(text) => serde_json::to_writer(out, text),
                Err(_) => serde_json::to_writer(out, &Bytes::Text(BASE64.encode(bytes))),
            },
            ValueRef::Blob(bytes) => serde_json::to_writer(out, &Bytes::Blob(BASE64.encode(bytes))),
        };
        written.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
    }
    line.extend(b"]\n");
    Ok(())
}

/// Writes the rows that `keys` select, from one snapshot of the database. The inner result is that of writing.
pub fn dump(
    database: &sqlite::Reader,
    tables: &[Table],
    keys: &[String],
    out: &mut impl Write,
) -> Result<io::Result<()>> {
    database.read(|database| {
        let mut written = Ok(());
        let mut line = Vec::new();
        for table in tables {
            let Some(heading) = Heading::of(database, table)? else {
                continue;
            };
            written = written.and_then(|()| jsonl::write(out, &heading));
            // Only a session's own rows are sure to be selected by one key.
            let mut seen = HashSet::new();
            let is_keyed = table.ownership != Ownership::Shared && table.filter.contains("?1");
            for key in keys {
                heading.select(database, table, key, |row| {
                    write_row(&mut line, row)?;
                    if written.is_ok() && (is_keyed || seen.insert(xxh3_64(&line))) {
                        written = out.write_all(&line);
                    }
                    Ok(())
                })?;
            }
        }
        Ok(written)
    })
}

/// Visits each line of a dump with the heading that it is under: first with no cells, and then with each row's.
fn each(
    path: &Path,
    mut visit: impl FnMut(&Heading, Option<Vec<&RawValue>>) -> Result<(), String>,
) -> Result<()> {
    let mut heading = None;
    for (number, line) in BufReader::new(File::open(path).at(path)?)
        .lines()
        .enumerate()
    {
        let line = line.at(path)?;
        let mut take = || match &heading {
            Some(heading @ Heading { columns, .. }) if line.starts_with('[') => {
                let cells: Vec<_> =
                    serde_json::from_str(&line).map_err(|error| error.to_string())?;
                if cells.len() != columns.len() {
                    return Err(format!(
                        "it has {} values for {} columns",
                        cells.len(),
                        columns.len()
                    ));
                }
                visit(heading, Some(cells))
            }
            _ => visit(
                heading.insert(serde_json::from_str(&line).map_err(|error| error.to_string())?),
                None,
            ),
        };
        take().map_err(|fault| {
            damaged(
                path,
                format!("cannot be read at line {}: {fault}", number + 1),
            )
        })?;
    }
    Ok(())
}

/// A value, and whether its bytes are text.
fn parse(cell: &RawValue) -> Option<(Value, bool)> {
    let json = cell.get();
    Some(match json.as_bytes().first()? {
        b'n' => (Value::Null, false),
        b'"' => (Value::Text(serde_json::from_str(json).ok()?), false),
        b'{' => match serde_json::from_str(json).ok()? {
            Bytes::Blob(encoded) => (Value::Blob(BASE64.decode(encoded).ok()?), false),
            Bytes::Text(encoded) => (Value::Blob(BASE64.decode(encoded).ok()?), true),
        },
        _ => (
            json.parse()
                .map(Value::Integer)
                .or_else(|_| json.parse().map(Value::Real))
                .ok()?,
            false,
        ),
    })
}

/// Makes a new database of a dump. Tables that are not among `tables` are passed over.
pub fn load(dump: &Path, tables: &[Table], path: &Path) -> Result<()> {
    files::create_folder(path.parent().unwrap_or(path))?;
    let database = Connection::open(path).at(path)?;
    database
        .execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")
        .at(path)?;
    let mut insert = None;
    each(dump, |heading, cells| {
        let failure = |error: rusqlite::Error| error.to_string();
        let Some(cells) = cells else {
            insert = None;
            let Some(table) = tables.iter().find(|table| table.name == heading.table) else {
                return Ok(());
            };
            if let Some(odd) = heading.columns.iter().find(|name| {
                !name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            }) {
                return Err(format!("{odd:?} is no name of a column"));
            }
            let declared = |name: &String| {
                quoted(name)
                    + if heading.integers.contains(name) {
                        " INTEGER"
                    } else {
                        ""
                    }
            };
            let (name, columns) = (
                quoted(table.name),
                Vec::from_iter(heading.columns.iter().map(declared)),
            );
            database
                .execute(
                    &format!("CREATE TABLE IF NOT EXISTS {name} ({})", columns.join(",")),
                    [],
                )
                .map_err(failure)?;
            let marks = vec!["?"; columns.len()].join(",");
            insert = Some(
                database
                    .prepare(&format!(
                        "INSERT INTO {name} ({}) VALUES ({marks})",
                        heading.list()
                    ))
                    .map_err(failure)?,
            );
            return Ok(());
        };
        let Some(insert) = &mut insert else {
            return Ok(());
        };
        let values: Vec<_> = cells
            .into_iter()
            .map(parse)
            .collect::<Option<_>>()
            .ok_or("it has a value that SQLite has not")?;
        let values = values.iter().map(|value| match value {
            (Value::Blob(bytes), true) => ValueRef::Text(bytes),
            (value, _) => value.into(),
        });
        insert
            .execute(params_from_iter(values))
            .map(drop)
            .map_err(failure)
    })?;
    drop(insert);
    database.execute_batch("COMMIT").at(path)
}

/// Stands for each row of a dump that is history.
pub fn identities(dump: &Path, tables: &[Table]) -> Result<HashSet<u64>> {
    let mut found = HashSet::new();
    each(dump, |heading, cells| {
        let table = tables
            .iter()
            .find(|table| table.name == heading.table && !table.identity.is_empty());
        if let Some((table, cells)) = table.zip(cells) {
            // Where a release names its columns otherwise, the whole row has to be the same.
            let is_known = table
                .identity
                .iter()
                .all(|name| heading.columns.iter().any(|column| column == name));
            let mut hasher = Xxh3Default::new();
            hasher.update(table.name.as_bytes());
            for (column, cell) in heading.columns.iter().zip(cells) {
                if !is_known || table.identity.contains(&&**column) {
                    hasher.update(b"\n");
                    hasher.update(cell.get().as_bytes());
                }
            }
            found.insert(hasher.digest());
        }
        Ok(())
    })?;
    Ok(found)
}

/// The rows that `key` selects, to insert elsewhere.
pub fn selected(database: &Connection, table: &Table, key: &str) -> rusqlite::Result<Vec<Row>> {
    let mut rows = Vec::new();
    let Some(heading) = Heading::of(database, table)? else {
        return Ok(rows);
    };
    heading.select(database, table, key, |row| {
        let mut values = Vec::with_capacity(heading.columns.len());
        for (position, column) in heading.columns.iter().enumerate() {
            let value = match row.get_ref(position)? {
                ValueRef::Text(bytes) => Value::Text(String::from_utf8_lossy(bytes).into_owned()),
                _ => row.get(position)?,
            };
            values.push((Cow::Owned(column.clone()), value));
        }
        rows.push(Row {
            table: table.name,
            values,
        });
        Ok(())
    })?;
    Ok(rows)
}
