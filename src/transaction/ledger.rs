//! Numbers the runs, and says where the journal of each is. Only an undo needs it.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, params};

use super::journal::RunKey;
use super::location::{self, Kind};
use super::{Location, migrate};
use crate::error::At;
use crate::storage::{files, sqlite};
use crate::ucf::Timestamp;
use crate::{Environment, Error, Result};

const VERSION: i64 = 2;
/// Ends the kind of a run that is in a journal of restores.
const RESTORES: &str = " restores";

const SCHEMA: &str = "
    CREATE TABLE run (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        started_at INTEGER NOT NULL,
        target TEXT NOT NULL,
        path TEXT NOT NULL,
        key TEXT NOT NULL,
        kind TEXT NOT NULL,
        root TEXT NOT NULL
    )";

/// A run that wrote to one place.
#[derive(Clone, Debug)]
pub struct Run {
    pub id: i64,
    pub started_at: Timestamp,
    /// What it wrote, in the caller's word.
    pub target: String,
    /// The place as the caller named it.
    pub path: PathBuf,
    pub location: Location,
    pub(super) key: RunKey,
}

pub struct Ledger {
    path: PathBuf,
    connection: Connection,
    environment: Environment,
}

impl Ledger {
    fn path(environment: &Environment) -> PathBuf {
        environment.state_folder().join("ledger.sqlite")
    }

    pub fn existing(environment: &Environment) -> Result<Option<Self>> {
        Self::path(environment)
            .exists()
            .then(|| Self::open(environment))
            .transpose()
    }

    /// A damaged ledger is moved aside, since it must not stop a run. The notice says so.
    pub(super) fn open_or_replace(environment: &Environment) -> Result<(Self, Option<String>)> {
        match Self::open(environment) {
            Err(error) if error.is_damaged_database() => {
                let path = Self::path(environment);
                let aside = path.with_added_extension("damaged");
                fs::rename(&path, &aside).at(&path)?;
                let notice = format!(
                    "the ledger was damaged, and is now {}; earlier runs cannot be undone",
                    aside.display()
                );
                Ok((Self::open(environment)?, Some(notice)))
            }
            opened => Ok((opened?, None)),
        }
    }

    fn open(environment: &Environment) -> Result<Self> {
        let path = Self::path(environment);
        files::create_folder(&environment.state_folder())?;
        files::private().append(true).open(&path).at(&path)?;
        let connection = sqlite::open_to_write(&path)?;
        let version = upgrade(&connection, environment).at(&path)?;
        if version != VERSION {
            let reason = format!(
                "the ledger {} is of version {version}, and this chatport knows {VERSION}",
                path.display()
            );
            return Err(Error::refused(reason, "upgrade chatport"));
        }
        Ok(Self {
            path,
            connection,
            environment: environment.clone(),
        })
    }

    pub(super) fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        query(&self.connection).at(&self.path)
    }

    /// Newest first.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let query =
            "SELECT id, started_at, target, path, key, kind, root FROM run ORDER BY id DESC";
        let path = |text: String| location::in_home(&self.environment.home, Path::new(&text));
        let run = |row: &rusqlite::Row| {
            let kind: String = row.get("kind")?;
            Ok(Run {
                id: row.get("id")?,
                started_at: Timestamp(row.get("started_at")?),
                target: row.get("target")?,
                path: path(row.get("path")?),
                key: RunKey(row.get("key")?),
                location: Location::new(
                    &self.environment,
                    Kind::named(kind.trim_end_matches(RESTORES)),
                    &path(row.get("root")?),
                )
                .of_restores(kind.ends_with(RESTORES)),
            })
        };
        self.read(|connection| connection.prepare(query)?.query_map([], run)?.collect())
    }

    /// Enters a run, and gives its number.
    pub(super) fn add(
        &self,
        key: &RunKey,
        target: &str,
        path: &Path,
        location: &Location,
    ) -> Result<i64> {
        let [path, root] =
            [path, &location.root].map(|path| location::from_home(&self.environment.home, path));
        let statement =
            "INSERT INTO run (started_at, target, path, key, kind, root) VALUES (?, ?, ?, ?, ?, ?)";
        let started_at = self.environment.now.0;
        let values = params![
            started_at,
            target,
            path.to_string_lossy(),
            key.0,
            location.kind.name().to_owned()
                + if location.is_of_restores() {
                    RESTORES
                } else {
                    ""
                },
            root.to_string_lossy()
        ];
        self.connection.execute(statement, values).at(&self.path)?;
        Ok(self.connection.last_insert_rowid())
    }

    /// Forgets a run of which nothing is left.
    pub(super) fn remove(&self, run: i64) -> Result<()> {
        migrate::remove_sessions(&self.connection, run).at(&self.path)?;
        self.connection
            .execute("DELETE FROM run WHERE id = ?1", [run])
            .map(drop)
            .at(&self.path)
    }
}

/// Creates or migrates the schema if need be, and gives its version.
fn upgrade(connection: &Connection, environment: &Environment) -> rusqlite::Result<i64> {
    let version =
        || connection.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0));
    if version()? < VERSION {
        connection.execute_batch("BEGIN IMMEDIATE")?;
        // Another chatport may have done it meanwhile.
        match version()? {
            0 => connection.execute_batch(SCHEMA)?,
            1 => migrate::upgrade_ledger(connection, environment)?,
            _ => {}
        }
        connection.pragma_update(None, "user_version", version()?.max(VERSION))?;
        connection.execute_batch("COMMIT")?;
    }
    version()
}

impl Kind {
    /// Its name in the ledger.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Folder => "folder",
            Self::Database => "database",
            Self::LooseFiles => "files",
        }
    }

    fn named(name: &str) -> Self {
        [Self::Database, Self::LooseFiles]
            .into_iter()
            .find(|kind| kind.name() == name)
            .unwrap_or(Self::Folder)
    }
}
