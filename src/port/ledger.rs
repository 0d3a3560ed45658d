//! What each run wrote, so that it can be taken back. Nothing else depends on it.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::commit::{Reversal, Staged};
use super::provenance::Import;
use crate::clients::derived_id;
use crate::error::At;
use crate::storage::{files, sqlite};
use crate::ucf::Timestamp;
use crate::{Environment, Error, Result};

const VERSION: i64 = 1;
const SCHEMA: &str = "
    CREATE TABLE run (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        started_at INTEGER NOT NULL,
        target TEXT NOT NULL,
        path TEXT NOT NULL
    );
    CREATE TABLE session (
        run INTEGER NOT NULL REFERENCES run (id),
        import TEXT NOT NULL,
        previous TEXT
    );
    CREATE INDEX session_by_run ON session (run);
    PRAGMA user_version = 1;";
const SAVED_COPIES: &str = "replaced";
/// The copies that updates replaced are kept for this many runs that made any.
const RUNS_WITH_SAVED_COPIES: usize = 20;

/// A run that wrote into a store, and has not been taken back.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// Its number.
    pub id: i64,
    /// When it ran.
    pub started_at: Timestamp,
    /// The client or format that it wrote.
    pub target: String,
    /// The place that opens its store again.
    pub path: PathBuf,
    /// How many sessions it wrote.
    pub sessions: u32,
}

/// One session that a run wrote.
pub(super) struct Written {
    row: i64,
    pub import: Import,
    pub previous: Option<Import>,
    /// Where `previous` is kept.
    pub saved: PathBuf,
}

pub(super) struct Ledger {
    path: PathBuf,
    connection: Connection,
}

impl Ledger {
    fn path(state: &Path) -> PathBuf {
        state.join("ledger.sqlite")
    }

    pub fn existing(environment: &Environment) -> Result<Option<Self>> {
        let state = environment.state_folder();
        Self::path(&state).exists().then(|| Self::open(&state)).transpose()
    }

    fn open(state: &Path) -> Result<Self> {
        let path = Self::path(state);
        files::create_folder(state)?;
        files::private().append(true).open(&path).at(&path)?;
        let damaged = |error| Error::refused(error, "move the ledger away: only `undo` of past runs needs it");
        let connection = sqlite::open_to_write(&path).map_err(damaged)?;
        let version = || connection.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0)).at(&path);
        if version()? == 0 {
            connection.execute_batch("BEGIN IMMEDIATE").at(&path)?;
            if version()? == 0 {
                // Runs count from 1 again, so what a lost ledger had saved would be taken for theirs.
                remove_folder(&state.join(SAVED_COPIES))?;
                connection.execute_batch(SCHEMA).at(&path)?;
            }
            connection.execute_batch("COMMIT").at(&path)?;
        }
        match version()? {
            VERSION => Ok(Self { path, connection }),
            later => Err(Error::refused(
                format!("the ledger {} is of version {later}, and this chatport knows {VERSION}", path.display()),
                "upgrade chatport",
            )),
        }
    }

    /// Newest first.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let query = "SELECT id, started_at, target, path, count(*) FROM run JOIN session ON session.run = run.id
                     GROUP BY id ORDER BY id DESC";
        let run = |row: &rusqlite::Row| {
            let (started_at, path) = (Timestamp(row.get(1)?), row.get::<_, String>(3)?.into());
            Ok(Run { id: row.get(0)?, started_at, target: row.get(2)?, path, sessions: row.get(4)? })
        };
        self.connection.prepare(query).and_then(|mut rows| rows.query_map([], run)?.collect()).at(&self.path)
    }

    /// Last written first.
    pub fn sessions(&self, run: i64) -> Result<Vec<Written>> {
        fn parsed<T: DeserializeOwned>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T> {
            let json = row.get_ref(column)?.as_str_or_null()?.unwrap_or("null");
            let failure =
                |e| rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, Box::new(e));
            serde_json::from_str(json).map_err(failure)
        }
        let query = "SELECT rowid, import, previous FROM session WHERE run = ?1 ORDER BY rowid DESC";
        let written = |row: &rusqlite::Row| {
            let import: Import = parsed(row, 1)?;
            let saved = self.saved_copy(run, &import.card.id);
            Ok(Written { row: row.get(0)?, import, previous: parsed(row, 2)?, saved })
        };
        self.connection.prepare(query).and_then(|mut rows| rows.query_map([run], written)?.collect()).at(&self.path)
    }

    /// Forgets sessions that have been taken back, and what was saved for them.
    pub fn strike(&mut self, sessions: &[&Written]) -> Result<()> {
        let transaction = self.connection.transaction().at(&self.path)?;
        for Written { row, .. } in sessions {
            transaction.execute("DELETE FROM session WHERE rowid = ?1", [row]).at(&self.path)?;
        }
        transaction.commit().at(&self.path)?;
        sessions.iter().try_for_each(|written| remove_folder(&written.saved))?;
        // The run's own folder goes once it is empty.
        let _ = sessions.first().and_then(|written| written.saved.parent()).map(fs::remove_dir);
        Ok(())
    }

    /// Forgets imports that were recorded and then did not land.
    pub fn withdraw<'a>(&self, imports: impl Iterator<Item = &'a Import>) -> Result<()> {
        let texts: Vec<String> = imports.map(serde_json::to_string).collect::<Result<_, _>>().at(&self.path)?;
        let statement = "DELETE FROM session WHERE import IN (SELECT value FROM json_each(?1))";
        self.connection.execute(statement, [serde_json::to_string(&texts).at(&self.path)?]).map(drop).at(&self.path)
    }

    fn saved_copies(&self) -> PathBuf {
        self.path.with_file_name(SAVED_COPIES)
    }

    /// Where the copy that a run replaced is kept.
    fn saved_copy(&self, run: i64, session: &str) -> PathBuf {
        self.saved_copies().join(run.to_string()).join(derived_id(session, "saved").to_string())
    }

    fn prune_saved_copies(&self) -> Result<()> {
        let mut runs = files::children(&self.saved_copies())?;
        runs.sort_by_key(|folder| std::cmp::Reverse(folder.name.parse::<i64>().ok()));
        runs.iter().skip(RUNS_WITH_SAVED_COPIES).try_for_each(|old| remove_folder(&old.path))
    }
}

fn remove_folder(folder: &Path) -> Result<()> {
    files::optional(fs::remove_dir_all(folder).at(folder)).map(drop)
}

/// Enters one run in the ledger. A run that writes nothing does not even open it.
pub struct Recorder {
    state: PathBuf,
    started_at: Timestamp,
    target: &'static str,
    path: PathBuf,
    open: Option<(Ledger, i64)>,
}

impl Recorder {
    pub fn new(environment: &Environment, target: &'static str, path: &Path) -> Self {
        Self { state: environment.state_folder(), started_at: environment.now, target, path: path.into(), open: None }
    }

    /// The run's number, if it has recorded anything.
    pub fn run(&self) -> Option<i64> {
        self.open.as_ref().map(|(_, run)| *run)
    }

    fn begin(&mut self) -> Result<&mut (Ledger, i64)> {
        if let Some(open) = self.open.take() {
            return Ok(self.open.insert(open));
        }
        let ledger = Ledger::open(&self.state)?;
        let values = params![self.started_at.0, self.target, self.path.to_string_lossy()];
        ledger
            .connection
            .execute("INSERT INTO run (started_at, target, path) VALUES (?, ?, ?)", values)
            .at(&ledger.path)?;
        let run = ledger.connection.last_insert_rowid();
        ledger.prune_saved_copies()?;
        Ok(self.open.insert((ledger, run)))
    }

    pub fn saved_copy(&mut self, session: &str) -> Result<PathBuf> {
        self.begin().map(|(ledger, run)| ledger.saved_copy(*run, session))
    }

    pub fn withdraw<'a>(&self, imports: impl Iterator<Item = &'a Import>) -> Result<()> {
        self.open.as_ref().map_or(Ok(()), |(ledger, _)| ledger.withdraw(imports))
    }

    pub fn record<'a>(&mut self, batch: impl Iterator<Item = &'a Staged>) -> Result<()> {
        let mut batch = batch.peekable();
        if batch.peek().is_none() {
            return Ok(());
        }
        let (Ledger { path, connection }, run) = self.begin()?;
        let transaction = connection.transaction().at(path)?;
        for staged in batch {
            let Reversal { import, previous } = staged.reversal();
            let previous = previous.map(|(previous, _)| previous).map(serde_json::to_string).transpose().at(path)?;
            let values = params![*run, serde_json::to_string(import).at(path)?, previous];
            let insert = transaction.prepare_cached("INSERT INTO session (run, import, previous) VALUES (?, ?, ?)");
            insert.and_then(|mut insert| insert.execute(values)).at(path)?;
        }
        transaction.commit().at(path)
    }
}
