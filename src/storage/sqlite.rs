//! Other programs' SQLite databases: never created, never migrated.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row};

use crate::error::{At, Result};

const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// A database that is only read, from any number of threads.
pub struct Reader {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Reader {
    /// Nothing is opened until the first read.
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            idle: Mutex::default(),
        }
    }

    /// The database file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs queries against one snapshot, so that a client that is writing cannot show half a change.
    pub fn read<T>(&self, queries: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        let mut connection = reused
            .map_or_else(|| open_to_read(&self.path), Ok)
            .at(&self.path)?;
        let answer = connection
            .transaction()
            .and_then(|snapshot| queries(&snapshot))
            .at(&self.path);
        idle().push(connection);
        answer
    }
}

fn open(name: impl AsRef<Path>, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(name, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
    Ok(connection)
}

fn open_to_read(path: &Path) -> rusqlite::Result<Connection> {
    open(path, OpenFlags::SQLITE_OPEN_READ_ONLY).or_else(|error| {
        use rusqlite::ErrorCode::{CannotOpen, ReadOnly};
        // A writer died, and the file holds half of its transaction. Whoever opens it next has to roll that back.
        if error.sqlite_error().is_some_and(|error| {
            error.extended_code.get() == rusqlite::ffi::SQLITE_READONLY_ROLLBACK
        }) {
            open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            return open(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
        }
        // An idle WAL database in a read-only folder cannot get its side files. With none, the main file has it all.
        let has_side_file = |suffix: &str| {
            let name: std::ffi::OsString =
                [path.as_os_str(), suffix.as_ref()].into_iter().collect();
            Path::new(&name)
                .metadata()
                .is_ok_and(|file| suffix == "-wal" || file.len() > 0)
        };
        let is_whole = !has_side_file("-wal") && !has_side_file("-journal");
        if !matches!(error.sqlite_error_code(), Some(CannotOpen | ReadOnly)) || !is_whole {
            return Err(error);
        }
        let name = path.as_os_str().as_encoded_bytes();
        let name = percent_encoding::percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
        open(
            format!("file:{name}?immutable=1"),
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
        )
    })
}

/// Opens a database that exists, to write to it.
pub fn open_to_write(path: &Path) -> Result<Connection> {
    let connection = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE).at(path)?;
    connection
        .execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")
        .at(path)?;
    // Each session's savepoint would spill to a file. A larger page cache would be faster still, but the C allocator
    // keeps one for every thread that has committed.
    connection
        .execute_batch("PRAGMA temp_store = MEMORY")
        .at(path)?;
    Ok(connection)
}

/// A table's columns; none if there is no such table.
pub fn columns(connection: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    connection
        .prepare_cached("SELECT name FROM pragma_table_info(?1)")?
        .query_map([table], |row| row.get(0))?
        .collect()
}

/// The columns of a table that a writer fills. A schema is judged by these, so a harmless migration locks nobody out.
pub struct Shape {
    pub table: &'static str,
    /// Those without which a row would mean nothing.
    pub needed: &'static [&'static str],
    /// Those that only some releases have.
    pub optional: &'static [&'static str],
}

/// Why rows of these shapes cannot be added to a database, if they cannot.
pub fn mismatch(connection: &Connection, shapes: &[Shape]) -> rusqlite::Result<Option<String>> {
    // SQLite fills in an integer key by itself.
    const REQUIRED: &str = r#"SELECT name FROM pragma_table_info(?1) WHERE "notnull" AND dflt_value IS NULL
                              AND NOT (pk AND upper(type) = 'INTEGER' AND (SELECT max(pk) FROM pragma_table_info(?1)) = 1)"#;
    for Shape {
        table,
        needed,
        optional,
    } in shapes
    {
        let present = columns(connection, table)?;
        if present.is_empty() {
            return Ok(Some(format!("it has no table `{table}` to write to")));
        }
        if let Some(column) = needed
            .iter()
            .find(|column| !present.iter().any(|name| name == *column))
        {
            return Ok(Some(format!("it lacks `{table}.{column}`")));
        }
        for column in connection
            .prepare_cached(REQUIRED)?
            .query_map([table], |row| row.get::<_, String>(0))?
        {
            let column = column?;
            if !needed.contains(&column.as_str()) && !optional.contains(&column.as_str()) {
                return Ok(Some(format!("it requires `{table}.{column}`")));
            }
        }
    }
    Ok(None)
}

/// A column's text, borrowed from SQLite. Clients store JavaScript strings, which need not be valid Unicode.
pub fn text<'a>(row: &'a Row, column: usize) -> Option<Cow<'a, str>> {
    let (ValueRef::Text(bytes) | ValueRef::Blob(bytes)) = row.get_ref(column).ok()? else {
        return None;
    };
    Some(
        simdutf8::basic::from_utf8(bytes)
            .map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed),
    )
}
