//! The cache's database. Whatever goes wrong with it only makes a fact unknown.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, Row, params};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::stamp::digest;
use crate::storage::files;

/// Working a fact out again is quicker than waiting any longer for another chatport.
const BUSY_TIMEOUT: Duration = Duration::from_millis(100);
const MAX_UNSAVED_BYTES: usize = 4 << 20;

const SCHEMA: &str = "
    CREATE TABLE stores (store INTEGER PRIMARY KEY, root TEXT);
    CREATE TABLE facts (
        store INTEGER, kind INTEGER, session INTEGER, stamp INTEGER, sum INTEGER, value BLOB,
        PRIMARY KEY (store, kind, session)
    )";

/// What is kept of a session.
#[derive(Clone, Copy, Hash)]
pub enum Kind {
    Summary,
    Version,
    Grams,
    Trail,
}

/// Names a fact, by digests of its store's place and of its session's id.
#[derive(Clone, Copy, Hash)]
pub struct Key {
    pub store: i64,
    pub kind: Kind,
    pub session: i64,
}

/// A value, and the state of its session that it was worked out from.
pub struct Fact {
    pub stamp: i64,
    pub value: Vec<u8>,
}

impl Fact {
    /// SQLite would not notice a changed byte within a value.
    fn sum(&self, key: Key) -> i64 {
        xxh3_64_with_seed(&self.value, digest((key, self.stamp)).cast_unsigned()).cast_signed()
    }

    fn of_row(row: &Row, key: Key) -> Option<Self> {
        let fact = Self {
            stamp: row.get(0).ok()?,
            value: row.get(2).ok()?,
        };
        (fact.sum(key) == row.get::<_, i64>(1).ok()?).then_some(fact)
    }
}

pub enum Change {
    AddStore(i64, String),
    RemoveStore(i64),
    RemoveSession { store: i64, session: i64 },
    Put(Key, Fact),
}

pub struct Table {
    path: PathBuf,
    connection: Connection,
    unsaved: Vec<Change>,
    unsaved_bytes: usize,
    is_writable: bool,
}

impl Table {
    /// Opens the database, or begins it anew if it is damaged or another build has filled it.
    pub fn open(path: &Path, build: i32) -> Option<Self> {
        let connection = match connect(path, build) {
            Ok(Some(connection)) => connection,
            Err(error) if !is_damage(&error) => return None,
            Ok(None) | Err(_) => {
                fs::remove_file(path).ok()?;
                connect(path, build).ok()??
            }
        };
        Some(Self {
            path: path.into(),
            is_writable: !connection.is_readonly(rusqlite::MAIN_DB).ok()?,
            connection,
            unsaved: Vec::new(),
            unsaved_bytes: 0,
        })
    }

    /// False on a disk that is read-only, or has turned out to be full.
    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// Each store, with its root.
    pub fn stores(&mut self) -> Vec<(i64, String)> {
        self.read(|sql| {
            sql.prepare("SELECT store, root FROM stores")?
                .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
                .collect()
        })
    }

    /// The sessions of which anything is kept. One may come several times.
    pub fn sessions(&mut self, store: i64) -> Vec<i64> {
        self.read(|sql| {
            sql.prepare_cached("SELECT session FROM facts WHERE store = ?1")?
                .query_map([store], |row| row.get(0))?
                .collect()
        })
    }

    /// A store's facts of one kind, by session.
    pub fn all(&mut self, store: i64, kind: Kind) -> FxHashMap<i64, Fact> {
        const QUERY: &str =
            "SELECT stamp, sum, value, session FROM facts WHERE store = ?1 AND kind = ?2";
        let fact = |row: &Row| {
            let session = row.get(3)?;
            Ok(Fact::of_row(
                row,
                Key {
                    store,
                    kind,
                    session,
                },
            )
            .map(|fact| (session, fact)))
        };
        self.read(|sql| {
            sql.prepare_cached(QUERY)?
                .query_map([store, kind as i64], fact)?
                .filter_map(Result::transpose)
                .collect()
        })
    }

    /// A value, if it was worked out from this state.
    pub fn get(&mut self, key: Key, stamp: i64) -> Option<Vec<u8>> {
        const QUERY: &str = "SELECT stamp, sum, value FROM facts WHERE store = ?1 AND kind = ?2 AND session = ?3 AND stamp = ?4";
        self.read(|sql| {
            let mut statement = sql.prepare_cached(QUERY)?;
            let mut rows = statement.query([key.store, key.kind as i64, key.session, stamp])?;
            Ok(rows
                .next()?
                .and_then(|row| Some(Fact::of_row(row, key)?.value)))
        })
    }

    /// All reads until the next save share a transaction, since beginning one costs more than a lookup.
    fn read<T: Default>(&mut self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> T {
        let sql = &self.connection;
        let begun = if sql.is_autocommit() {
            sql.execute_batch("BEGIN")
        } else {
            Ok(())
        };
        begun.and_then(|()| query(sql)).unwrap_or_else(|error| {
            self.note(&error);
            T::default()
        })
    }

    pub fn change(&mut self, change: Change) {
        if let Change::Put(_, fact) = &change {
            self.unsaved_bytes += fact.value.len();
        }
        self.unsaved.push(change);
        if self.unsaved_bytes > MAX_UNSAVED_BYTES {
            self.save();
        }
    }

    /// Writes the changes, and lets go of the database's lock.
    pub fn save(&mut self) {
        let changes = std::mem::take(&mut self.unsaved);
        self.unsaved_bytes = 0;
        if let Err(error) = self.write(changes) {
            self.note(&error);
        }
    }

    fn write(&mut self, changes: Vec<Change>) -> rusqlite::Result<()> {
        if !self.connection.is_autocommit() {
            self.connection.execute_batch("ROLLBACK")?;
        }
        if changes.is_empty() || !self.is_writable {
            return Ok(());
        }
        let sql = self.connection.transaction()?;
        for change in changes {
            match change {
                Change::AddStore(store, root) => sql.execute("REPLACE INTO stores VALUES (?1, ?2)", params![store, root])?,
                Change::RemoveStore(store) => {
                    sql.execute("DELETE FROM facts WHERE store = ?1", [store])?;
                    sql.execute("DELETE FROM stores WHERE store = ?1", [store])?
                }
                // Naming the kinds lets SQLite use the key.
                Change::RemoveSession { store, session } => sql
                    .prepare_cached("DELETE FROM facts WHERE store = ?1 AND kind IN (0, 1, 2, 3) AND session = ?2")?
                    .execute([store, session])?,
                Change::Put(key, fact) => sql
                    .prepare_cached("REPLACE INTO facts VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?
                    .execute(params![key.store, key.kind as i64, key.session, fact.stamp, fact.sum(key), fact.value])?,
            };
        }
        sql.commit()
    }

    fn note(&mut self, error: &rusqlite::Error) {
        if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) {
            return;
        }
        // The next run begins a new one.
        if std::mem::take(&mut self.is_writable) && is_damage(error) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// `None` if another build has filled it.
fn connect(path: &Path, build: i32) -> rusqlite::Result<Option<Connection>> {
    // SQLite would create it for all to read. Its journal takes the file's permissions.
    if !path.exists() {
        let created = path
            .parent()
            .is_some_and(|folder| files::create_folder(folder).is_ok())
            && files::private().write(true).open(path).is_ok();
        if !created {
            return Err(rusqlite::Error::InvalidPath(path.into()));
        }
    }
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON")?;
    let filled_by: i32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if filled_by == 0 {
        connection.execute_batch(&format!(
            "PRAGMA page_size = 8192; PRAGMA auto_vacuum = FULL; BEGIN; {SCHEMA}; PRAGMA user_version = {build}; COMMIT"
        ))?;
    }
    Ok([0, build].contains(&filled_by).then_some(connection))
}

/// Whether the fault lies in the file, rather than with the disk or another process.
fn is_damage(error: &rusqlite::Error) -> bool {
    use ErrorCode::{
        CannotOpen, DatabaseBusy, DiskFull, PermissionDenied, ReadOnly, SystemIoFailure,
    };
    !matches!(error, rusqlite::Error::InvalidPath(_))
        && !matches!(
            error.sqlite_error_code(),
            Some(
                CannotOpen
                    | DatabaseBusy
                    | DiskFull
                    | PermissionDenied
                    | ReadOnly
                    | SystemIoFailure
            )
        )
}
