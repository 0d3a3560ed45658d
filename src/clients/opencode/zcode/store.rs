//! Where zcode's sessions are: the agent's database, and the desktop's legacy snapshots.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Deserialize;

use super::read::{self, Reader, legacy};
use crate::client::archive::Archiving;
use crate::client::kit::settings::{self, Syntax, Warnings};
use crate::client::kit::{cache, children, logs};
use crate::client::{Entry, Resume, Store, StoreKind, Summary, Usage, Watch, WriteOptions};
use crate::clients::opencode::common::children::Stored;
use crate::clients::opencode::common::conversation::first_title;
use crate::clients::opencode::common::database::{Database, Tables};
use crate::storage::{files, process};
use crate::ucf::{Notes, Session, title};
use crate::{Environment, Error, Result};

const DATABASE: &str = "cli/db/db.sqlite";
/// Sessions that belong to another. A fork has a parent too, but is the user's own.
pub const CHILD_TYPES: [&str; 3] = ["subagent_child", "workflow_child", "nested_workflow_child"];
pub const SIDE_CHAT: &str = "selection_side_chat";

pub struct Zcode {
    pub environment: Environment,
    pub database: Database,
    /// The desktop's own folder, with its sidebar index.
    pub desktop: PathBuf,
    pub artifacts: PathBuf,
    pub snapshots: PathBuf,
    snapshot_files: OnceLock<BTreeMap<String, PathBuf>>,
    /// The database that zcode itself uses.
    live_database: PathBuf,
    is_in_use: OnceLock<bool>,
    pub warnings: Warnings,
}

impl Zcode {
    pub fn new(environment: &Environment, path: Option<&Path>) -> Self {
        let warnings = Warnings::default();
        let live_database = live_database(environment, &warnings);
        let (home, desktop, database, snapshots);
        match path {
            None => {
                home = (super::ZCODE.home)(environment);
                desktop = environment
                    .path("ZCODE_DATA_BASE_DIR")
                    .unwrap_or(environment.home.clone())
                    .join(".zcode/v2");
                database = live_database.clone();
                snapshots = desktop.join("sessions");
            }
            Some(path) => {
                let is_file = path.is_file() || !path.is_dir() && path.extension().is_some();
                let folder = path.parent().filter(|_| is_file).unwrap_or(path);
                let is_inside = ["cli/db", "v2/sessions"]
                    .iter()
                    .any(|inner| folder.ends_with(inner));
                home = folder
                    .ancestors()
                    .nth(if is_inside { 2 } else { 0 })
                    .unwrap_or(folder)
                    .to_owned();
                desktop = home.join("v2");
                let is_home = is_inside || home.join("cli").is_dir() || desktop.is_dir();
                database = if is_file {
                    path.into()
                } else {
                    home.join(if is_home { DATABASE } else { "db.sqlite" })
                };
                snapshots = if is_home || is_file {
                    desktop.join("sessions")
                } else {
                    path.into()
                };
            }
        }
        let database = Database::new(database, "zcode", |s| {
            s.has_parts() && s.has_table("schema_migration")
        });
        Self {
            environment: environment.clone(),
            database,
            desktop,
            artifacts: home.join("cli/artifacts"),
            snapshots,
            snapshot_files: OnceLock::new(),
            live_database,
            is_in_use: OnceLock::new(),
            warnings,
        }
    }

    /// Each snapshot by its task's id, from `<workspace>/<task>.json`.
    fn snapshots(&self) -> Result<&BTreeMap<String, PathBuf>> {
        cache::get_or_load(&self.snapshot_files, || {
            let mut found = BTreeMap::new();
            for workspace in files::children(&self.snapshots)?
                .iter()
                .filter(|child| child.is_folder)
            {
                for file in files::children(&workspace.path)? {
                    let id = file
                        .name
                        .strip_suffix(".json")
                        .filter(|id| !id.ends_with(".deleted"));
                    found.extend(id.map(|id| (id.to_owned(), file.path)));
                }
            }
            Ok(found)
        })
    }

    fn has_only_snapshots(&self) -> bool {
        !self.database.exists() && self.snapshots.is_dir()
    }

    /// Each session of the database that meets `filter`, and whether the user has deleted it.
    fn rows(&self, filter: &str, keys: &[&str]) -> Result<BTreeMap<String, bool>> {
        if !self.database.exists() {
            return Ok(BTreeMap::new());
        }
        self.database.read(|tables| {
            let query = format!(
                "SELECT id, NOT ({}) FROM session WHERE {filter}",
                undeleted(tables)
            );
            let mut rows = tables.sql.prepare_cached(&query)?;
            rows.query_map(rusqlite::params_from_iter(keys), |row| {
                Ok((row.get(0)?, row.get(1)?))
            })?
            .collect()
        })
    }

    fn entry(&self, id: &str, path: &Path) -> Entry {
        Entry {
            id: id.into(),
            path: path.into(),
        }
    }

    /// One session of the database without its children, as it is stored.
    pub fn stored(&self, id: &str, notes: &mut Notes) -> Result<Option<Stored>> {
        self.database.read(|tables| {
            let Some(header) = tables.header("session", id)? else {
                return Ok(None);
            };
            let filter = if tables.schema.has("session", "task_type") {
                format!(
                    "task_type IN ('{}') AND {}",
                    CHILD_TYPES.join("','"),
                    undeleted(tables)
                )
            } else {
                "FALSE".into()
            };
            let records = tables.records(id, notes)?;
            let children = tables.children("session", id, &filter)?;
            Ok(Some(Stored {
                header,
                records,
                children,
            }))
        })
    }

    /// Whether zcode has a session of this database open, or runs at all if this is the database that it uses.
    pub fn is_in_use(&self) -> Result<bool> {
        let holders = |tables: Tables| {
            if !tables.schema.has_table("session_runtime_presence") {
                return Ok(Vec::new());
            }
            tables.texts(
                "SELECT DISTINCT CAST(process_id AS TEXT) FROM session_runtime_presence",
                [],
            )
        };
        let is_in_use = cache::get_or_load(&self.is_in_use, || {
            let is_held = self
                .database
                .read(holders)?
                .iter()
                .filter_map(|pid| pid.parse().ok())
                .any(process::is_alive);
            Ok(is_held
                || self.is_live()
                    && !process::running(&["zcode", "zcode-cli"], &self.environment.home)
                        .is_empty())
        });
        is_in_use.copied()
    }

    fn is_live(&self) -> bool {
        self.database.path().canonicalize().ok() == self.live_database.canonicalize().ok()
    }
}

fn live_database(environment: &Environment, warnings: &Warnings) -> PathBuf {
    #[derive(Default, Deserialize)]
    struct Config {
        storage: Option<Storage>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Storage {
        session_db_path: Option<PathBuf>,
    }
    let home = (super::ZCODE.home)(environment);
    let configured = || {
        let config: Config = settings::load(&home.join("cli/config.json"), Syntax::Json, warnings);
        Some(environment.resolve(&config.storage?.session_db_path?))
    };
    let chosen = environment
        .path("ZCODE_SESSION_DB_PATH")
        .or_else(|| environment.path("ZCODE_SESSION_DB"));
    chosen
        .or_else(configured)
        .unwrap_or_else(|| home.join(DATABASE))
}

/// The condition that a row of `session` is neither in the bin nor being purged.
pub fn undeleted(tables: Tables) -> String {
    let binned = tables
        .schema
        .has("session", "time_deleted")
        .then_some("time_deleted IS NULL");
    let purged = tables
        .schema
        .has_table("session_purge")
        .then_some("id NOT IN (SELECT session_id FROM session_purge)");
    [binned, purged]
        .map(|condition| condition.unwrap_or("TRUE"))
        .join(" AND ")
}

fn summarize(tables: Tables, id: &str) -> rusqlite::Result<Option<Summary>> {
    let is_hidden = |kind: &str| CHILD_TYPES.contains(&kind) || kind == SIDE_CHAT;
    let header = tables
        .header("session", id)?
        .filter(|header| !header.task_type.as_deref().is_some_and(is_hidden));
    let (Some(header), true) = (header, tables.has_rows("message", id)?) else {
        return Ok(None);
    };
    let is_rewound = header.revert.is_some();
    let mut summary = header.summary();
    if summary.title.is_none() && !is_rewound {
        summary.title = first_title(&tables.opening(id)?, read::is_prompt);
    }
    summary.model = tables
        .last_reply(id)?
        .and_then(|info| info.model().cloned());
    Ok(Some(summary))
}

impl Store for Zcode {
    fn archiving(&self) -> &dyn Archiving {
        self
    }

    fn root(&self) -> &Path {
        if self.has_only_snapshots() {
            &self.snapshots
        } else {
            self.database.path()
        }
    }

    fn kind(&self) -> StoreKind {
        if self.has_only_snapshots() {
            StoreKind::Folder
        } else {
            StoreKind::Database
        }
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let rows = self.rows("TRUE", &[])?;
        let live = rows
            .iter()
            .filter(|(_, deleted)| !**deleted)
            .map(|(id, _)| self.entry(id, self.database.path()));
        let older = self
            .snapshots()?
            .iter()
            .filter(|(id, _)| !rows.contains_key(*id));
        Ok(live
            .chain(older.map(|(id, file)| self.entry(id, file)))
            .collect())
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        Ok(match self.rows("id = ?1", &[id])?.get(id) {
            Some(deleted) => (!deleted).then(|| self.entry(id, self.database.path())),
            None => self.snapshots()?.get(id).map(|file| self.entry(id, file)),
        })
    }

    fn entry_at(&self, path: &Path) -> Result<Option<Entry>> {
        if !path.is_file() || !legacy::is_snapshot(path)? {
            return Ok(None);
        }
        Ok(legacy::read(path, &mut Notes::default())?
            .id
            .map(|id| self.entry(&id, path)))
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        if entry.path == self.database.path() {
            let summary = self.database.read(|tables| summarize(tables, &entry.id))?;
            let read = || self.read(entry, &mut Notes::default());
            return summary.map(|summary| summary.completed(read)).transpose();
        }
        let Session {
            title,
            cwd,
            model,
            created_at,
            updated_at,
            messages,
            ..
        } = legacy::read(&entry.path, &mut Notes::default())?;
        let title = title.or_else(|| title::from_messages(&messages));
        Ok((!messages.is_empty()).then_some(Summary {
            title,
            cwd,
            model,
            created_at,
            updated_at,
            ..Summary::default()
        }))
    }

    fn is_archived(&self, entry: &Entry) -> Result<bool> {
        let can_archive = entry.path == self.database.path()
            && self.database.schema()?.has("session", "time_archived");
        Ok(can_archive
            && !self
                .rows("id = ?1 AND time_archived IS NOT NULL", &[&entry.id])?
                .is_empty())
    }

    fn files(&self, entry: &Entry) -> Result<Vec<PathBuf>> {
        Ok(if entry.path == self.database.path() {
            Vec::new()
        } else {
            vec![entry.path.clone()]
        })
    }

    fn watch(&self, entry: &Entry) -> Watch {
        if entry.path == self.database.path() {
            Watch::Database
        } else {
            Watch::Summary(vec![entry.path.clone()])
        }
    }

    fn fingerprint(&self, entry: &Entry) -> Result<String> {
        if entry.path == self.database.path() {
            self.database.read(|tables| tables.fingerprint(&entry.id))
        } else {
            logs::fingerprint(&self.files(entry)?)
        }
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        if entry.path != self.database.path() {
            return legacy::read(&entry.path, notes);
        }
        let reader = Reader::new(&self.artifacts);
        let mut load = |id: &String, notes: &mut Notes| {
            Ok(self
                .stored(id, notes)?
                .map(|found| reader.member(found, notes)))
        };
        let missing =
            || Error::unreadable(&entry.path, format!("there is no session {}", entry.id));
        let root: Result<_> = load(&entry.id, notes);
        Ok(children::gather(
            entry.id.clone(),
            root?.ok_or_else(missing)?,
            &mut load,
            notes,
        ))
    }

    fn is_running(&self) -> Option<bool> {
        self.is_in_use().ok()
    }

    fn usage(&self, _: &Entry) -> Usage {
        if self.is_running() == Some(false) {
            Usage::Closed
        } else {
            Usage::Held
        }
    }

    fn resume(&self, _: &str, options: &WriteOptions) -> Resume {
        let model = options
            .model
            .as_ref()
            .map(|model| format!(", and pick the model {model}"))
            .unwrap_or_default();
        let mut steps = format!(
            "Open the session's folder in zcode and choose it in the sidebar (in the CLI, /resume){model}"
        );
        if !self.is_live() {
            steps += &format!(
                "; first set ZCODE_SESSION_DB_PATH to {}",
                self.database.path().display()
            );
        }
        Resume {
            command: Vec::new(),
            steps: Some(steps),
        }
    }

    fn format(&self) -> Result<Option<String>> {
        if !self.database.exists() {
            return Ok(Some("JSON snapshots".into()));
        }
        let last = self
            .database
            .read(|tables| tables.first("SELECT id FROM schema_migration ORDER BY id DESC", []))?;
        Ok(Some(last.map_or("SQLite".into(), |migration| {
            format!("SQLite, migration {migration}")
        })))
    }
}
