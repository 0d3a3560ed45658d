//! The databases that a commit or a check touches, and rows in them by [`Selection`].

use std::hash::Hasher;
use std::path::{Path, PathBuf};

use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, params_from_iter};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::Result;
use crate::error::At;
use crate::storage::plan::{Row, Selection};
use crate::storage::sqlite;

/// Open transactions, in the order in which they commit. Dropping them rolls back.
#[derive(Default)]
pub struct Databases {
    writing: Vec<(PathBuf, Connection)>,
}

impl Databases {
    /// Runs statements in the database's transaction, which begins if it has not.
    pub fn write<T>(
        &mut self,
        path: &Path,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let position = match self.writing.iter().position(|(open, _)| open == path) {
            Some(position) => position,
            None => {
                let connection = sqlite::open_to_write(path)?;
                connection.execute_batch("BEGIN IMMEDIATE").at(path)?;
                self.writing.push((path.into(), connection));
                self.writing.len() - 1
            }
        };
        change(&self.writing[position].1).at(path)
    }

    /// Begins the database's transaction, if it has not begun.
    pub fn begin(&mut self, path: &Path) -> Result<()> {
        self.write(path, |_| Ok(()))
    }

    /// Runs queries: inside the database's transaction if it has one. A missing database gives the default.
    pub fn read<T: Default>(
        &self,
        path: &Path,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        match self.writing.iter().find(|(open, _)| open == path) {
            Some((_, connection)) => query(connection).at(path),
            None if path.exists() => sqlite::Reader::new(path.into()).read(query),
            None => Ok(T::default()),
        }
    }

    /// Keeps all of `change` or none of it, in the transactions that are open.
    pub fn all_or_none<T>(&mut self, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.each("SAVEPOINT one")?;
        let result = change(self);
        // A full disk has rolled the whole transaction back already; its commit will then fail too.
        let closed = self.each(if result.is_ok() {
            "RELEASE one"
        } else {
            "ROLLBACK TO one; RELEASE one"
        });
        result.and_then(|value| closed.map(|()| value))
    }

    /// Whether a failure has ended a transaction, so that further statements would commit one by one.
    pub fn has_lost_a_transaction(&self) -> bool {
        self.writing
            .iter()
            .any(|(_, connection)| connection.is_autocommit())
    }

    pub fn commit(self) -> Result<()> {
        self.each("COMMIT")
    }

    fn each(&self, statements: &str) -> Result<()> {
        self.writing
            .iter()
            .try_for_each(|(path, connection)| connection.execute_batch(statements).at(path))
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn insert_statement<'a>(
    table: &str,
    columns: impl Iterator<Item = &'a str>,
    conflict: &str,
) -> String {
    let names: Vec<String> = columns.map(quoted).collect();
    let marks = vec!["?"; names.len()].join(",");
    format!(
        "INSERT INTO {} ({}) VALUES ({marks}) {conflict}",
        quoted(table),
        names.join(",")
    )
}

/// Inserts rows with the columns that their tables have.
pub fn insert(connection: &Connection, rows: &[Row]) -> rusqlite::Result<()> {
    insert_or(connection, rows, "").map(drop)
}

/// Inserts a row unless it conflicts with one that is there, and says whether it did.
pub fn insert_if_absent(connection: &Connection, row: Row) -> rusqlite::Result<bool> {
    insert_or(connection, &[row], "ON CONFLICT DO NOTHING").map(|inserted| inserted > 0)
}

fn names(row: &Row) -> impl Iterator<Item = &str> {
    row.values.iter().map(|(column, _)| &**column)
}

fn insert_or(connection: &Connection, rows: &[Row], conflict: &str) -> rusqlite::Result<usize> {
    let mut forms: Vec<(&Row, Vec<bool>, rusqlite::CachedStatement)> = Vec::new();
    let mut inserted = 0;
    for row in rows {
        let known = forms
            .iter()
            .position(|(model, ..)| model.table == row.table && names(model).eq(names(row)));
        if known.is_none() {
            let columns = sqlite::columns(connection, row.table)?;
            // With no such table, every column stays, and SQLite names the cause.
            let has =
                |name: &str| columns.is_empty() || columns.iter().any(|column| column == name);
            let statement =
                insert_statement(row.table, names(row).filter(|name| has(name)), conflict);
            forms.push((
                row,
                names(row).map(has).collect(),
                connection.prepare_cached(&statement)?,
            ));
        }
        let position = known.unwrap_or(forms.len() - 1);
        let (_, present, statement) = &mut forms[position];
        let values = row
            .values
            .iter()
            .zip(present.iter())
            .filter(|(_, present)| **present);
        inserted += statement.execute(params_from_iter(values.map(|((_, value), _)| value)))?;
    }
    Ok(inserted)
}

pub fn delete(connection: &Connection, selection: &Selection) -> rusqlite::Result<()> {
    if !sqlite::columns(connection, &selection.table)?.is_empty() {
        let statement = format!(
            "DELETE FROM {} WHERE {}",
            quoted(&selection.table),
            selection.filter
        );
        connection
            .prepare_cached(&statement)?
            .execute([&selection.key])?;
    }
    Ok(())
}

/// The same, unless that would take other rows with it. A table that came after the selection may refer to these.
pub fn delete_alone(connection: &Connection, selection: &Selection) -> rusqlite::Result<()> {
    connection.execute_batch("SAVEPOINT alone")?;
    let before = connection.total_changes();
    delete(connection, selection)?;
    if connection.total_changes() - before > connection.changes() {
        connection.execute_batch("ROLLBACK TO alone")?;
    }
    connection.execute_batch("RELEASE alone")
}

/// Visits the selected rows' values in those of `wanted` that the table has.
fn scan(
    connection: &Connection,
    selection: &Selection,
    wanted: impl Fn(&String) -> bool,
    mut visit: impl FnMut(&[String], &rusqlite::Row) -> rusqlite::Result<()>,
) -> rusqlite::Result<()> {
    let mut columns = sqlite::columns(connection, &selection.table)?;
    if columns.is_empty() {
        return Ok(());
    }
    columns.retain(wanted);
    let list: String = columns.iter().map(|column| quoted(column) + ",").collect();
    let query = format!(
        "SELECT {list} NULL FROM {} WHERE {}",
        quoted(&selection.table),
        selection.filter
    );
    let mut statement = connection.prepare_cached(&query)?;
    let mut rows = statement.query([&selection.key])?;
    while let Some(row) = rows.next()? {
        visit(&columns, row)?;
    }
    Ok(())
}

pub fn has_rows(connection: &Connection, selection: &Selection) -> rusqlite::Result<bool> {
    let query = format!(
        "SELECT 1 FROM {} WHERE {}",
        quoted(&selection.table),
        selection.filter
    );
    Ok(!sqlite::columns(connection, &selection.table)?.is_empty()
        && connection
            .prepare_cached(&query)?
            .exists([&selection.key])?)
}

/// A digest of the watched columns that does not depend on the order of rows; none if there are no such rows.
pub fn digest(connection: &Connection, selections: &[Selection]) -> rusqlite::Result<Option<u64>> {
    let mut sum: Option<u64> = None;
    for selection in selections
        .iter()
        .filter(|selection| !selection.watched.is_empty())
    {
        scan(
            connection,
            selection,
            |column| selection.watched.contains(column),
            |columns, row| {
                let mut hasher = Xxh3Default::new();
                for position in 0..columns.len() {
                    match row.get_ref(position)? {
                        ValueRef::Null => continue,
                        ValueRef::Integer(number) => hasher.write(&number.to_le_bytes()),
                        ValueRef::Real(number) => hasher.write(&number.to_le_bytes()),
                        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => hasher.write(bytes),
                    }
                    hasher.write_u8(0xFF);
                }
                sum = Some(sum.unwrap_or_default().wrapping_add(hasher.finish()));
                Ok(())
            },
        )?;
    }
    Ok(sum)
}

/// Rows of one table, saved so that they can be put back.
#[derive(Default, Serialize, Deserialize)]
pub struct Dump {
    table: String,
    columns: Vec<String>,
    rows: Vec<Vec<Cell>>,
}

#[derive(Serialize, Deserialize)]
struct Cell(#[serde(with = "SavedValue")] Value);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Value", untagged)]
enum SavedValue {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
}

impl Dump {
    pub fn of(connection: &Connection, selection: &Selection) -> rusqlite::Result<Self> {
        let mut dump = Self {
            table: selection.table.clone(),
            ..Self::default()
        };
        scan(
            connection,
            selection,
            |_| true,
            |columns, row| {
                columns.clone_into(&mut dump.columns);
                dump.rows.push(
                    (0..columns.len())
                        .map(|position| row.get(position).map(Cell))
                        .collect::<Result<_, _>>()?,
                );
                Ok(())
            },
        )?;
        Ok(dump)
    }

    pub fn restore(&self, connection: &Connection) -> rusqlite::Result<()> {
        let statement = insert_statement(&self.table, self.columns.iter().map(String::as_str), "");
        for row in &self.rows {
            connection
                .prepare_cached(&statement)?
                .execute(params_from_iter(row.iter().map(|cell| &cell.0)))?;
        }
        Ok(())
    }
}
