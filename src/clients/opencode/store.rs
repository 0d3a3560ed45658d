//! Where OpenCode's sessions are: a database, the legacy tree beside it, or one export file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::common::children::Stored;
use super::common::conversation::first_title;
use super::common::database::{Database, Schema, Tables};
use super::common::records::Header;
use super::paths::folder;
use super::read::legacy::Tree;
use super::read::{self, Reader, export, v2};
use super::{FORMAT, Generation, IMPORTED, UNKNOWN_MODEL, settings};
use crate::client::archive::Archiving;
use crate::client::kit::{cache, children, logs};
use crate::client::{Entry, Resume, Store, StoreKind, Summary, Usage, Watch, WriteOptions};
use crate::storage::prefilter::Prefilter;
use crate::storage::process::Running;
use crate::storage::{files, process};
use crate::ucf::{Notes, Session};
use crate::{Environment, Error, Result};

const DATABASE: &str = "opencode.db";
/// OpenCode 2 lists sessions in a table of its own, and leaves the first as it was.
const SESSION_TABLES: [&str; 2] = [Generation::V1.sessions(), Generation::V2.sessions()];
/// How many messages are searched for a title.
const OPENING: i8 = 8;

pub struct OpenCode {
    pub environment: Environment,
    pub database: Database,
    pub tree: Tree,
    pub tool_output: PathBuf,
    running: OnceLock<Vec<Running>>,
    generation: OnceLock<Generation>,
}

/// Which layout an entry is in.
enum Place<'a> {
    Database,
    Tree(&'a Path),
    Export,
}

impl OpenCode {
    pub fn new(environment: &Environment, path: Option<&Path>) -> Self {
        let beside = |file: &Path| file.parent().unwrap_or(file).to_owned();
        let (data, database) = match path {
            None => {
                let data = folder(environment, "XDG_DATA_HOME", ".local/share");
                let chosen = environment
                    .variable("OPENCODE_DB")
                    .map(|name| data.join(name));
                let database = chosen.unwrap_or_else(|| database_in(&data));
                (data, database)
            }
            Some(tree) if tree.join("session").is_dir() => (beside(tree), tree.join(DATABASE)),
            Some(file) if file.is_file() || !file.is_dir() && file.extension().is_some() => {
                (beside(file), file.into())
            }
            Some(data) => (data.into(), database_in(data)),
        };
        let tree = path
            .filter(|tree| tree.join("session").is_dir())
            .map_or_else(|| data.join("storage"), Into::into);
        let database = Database::new(database, "OpenCode", is_known);
        Self {
            environment: environment.clone(),
            database,
            tree: Tree::new(tree),
            tool_output: data.join("tool-output"),
            running: OnceLock::new(),
            generation: OnceLock::new(),
        }
    }

    /// Whether the store is one export file.
    pub fn is_export(&self) -> bool {
        logs::names_file(self.database.path(), "json")
    }

    fn has_only_tree(&self) -> bool {
        !self.database.exists() && !self.is_export() && self.tree.root().join("session").is_dir()
    }

    /// Whether this is the database that a plain `opencode` uses.
    fn is_live(&self) -> bool {
        self.database.path() == Self::new(&self.environment, None).database.path()
    }

    /// The clients that are running on this database.
    pub fn running(&self) -> &[Running] {
        self.running.get_or_init(|| {
            let running = || process::running(&["opencode"], &self.environment.home);
            self.is_live().then(running).unwrap_or_default()
        })
    }

    /// The version to write for.
    pub fn generation(&self, options: &WriteOptions) -> Result<Generation> {
        match options.chosen(&FORMAT) {
            Some("v1") => Ok(Generation::V1),
            Some(_) => Ok(Generation::V2),
            None => cache::get_or_load(&self.generation, || self.generation_in_use()).copied(),
        }
    }

    /// After an upgrade both versions still run, and neither sees the other's later sessions.
    fn generation_in_use(&self) -> Result<Generation> {
        let installed = || settings::installed_generation(&self.environment);
        if self.is_export() {
            let own = || Self::new(&self.environment, None).query(last_used).ok()?;
            return Ok(installed().or_else(own).unwrap_or(Generation::V1));
        }
        let is_upgraded =
            self.query(|tables| Ok(session_tables(tables.schema) == SESSION_TABLES))?;
        match (is_upgraded && self.is_live()).then(installed).flatten() {
            Some(generation) => Ok(generation),
            None => Ok(self.query(last_used)?.unwrap_or(Generation::V1)),
        }
    }

    fn place<'a>(&self, entry: &'a Entry) -> Place<'a> {
        match Tree::root_of(&entry.path) {
            _ if entry.path == self.database.path() && !self.is_export() => Place::Database,
            Some(root) => Place::Tree(root),
            None => Place::Export,
        }
    }

    fn with_tree<T>(&self, root: &Path, job: impl FnOnce(&Tree) -> T) -> T {
        if root == self.tree.root() {
            job(&self.tree)
        } else {
            job(&Tree::new(root.into()))
        }
    }

    fn query<T: Default>(&self, queries: impl FnOnce(Tables) -> rusqlite::Result<T>) -> Result<T> {
        if self.database.exists() {
            self.database.read(queries)
        } else {
            Ok(T::default())
        }
    }

    /// One session without its children, as it is stored.
    pub fn stored(&self, entry: &Entry, notes: &mut Notes) -> Result<Stored> {
        let stored = match self.place(entry) {
            Place::Database => self
                .database
                .read(|tables| load(tables, &entry.id, notes))?,
            Place::Tree(root) => self.with_tree(root, |tree| tree.load(&entry.id, notes))?,
            Place::Export => Some(export::read(&entry.path, notes)?),
        };
        stored.ok_or_else(|| {
            Error::unreadable(&entry.path, format!("there is no session {}", entry.id))
        })
    }
}

/// The database of released builds, else the one that a build of another channel wrote last.
fn database_in(data: &Path) -> PathBuf {
    let released = data.join(DATABASE);
    if released.exists() {
        return released;
    }
    let others = files::children(data).unwrap_or_default().into_iter();
    let channels =
        others.filter(|file| file.name.starts_with("opencode-") && file.name.ends_with(".db"));
    channels
        .map(|file| file.path)
        .max_by_key(|path| files::modified(path))
        .unwrap_or(released)
}

fn is_known(schema: &Schema) -> bool {
    let second = schema.has("session_v2", "directory") && schema.has("session_message", "data");
    (schema.has_parts() || second) && !schema.has_table("schema_migration")
}

/// The tables of sessions that a database has.
pub fn session_tables(schema: &Schema) -> Vec<&'static str> {
    SESSION_TABLES
        .into_iter()
        .filter(|table| schema.has_table(table))
        .collect()
}

/// The version with the newest session of the user's own. Right after an upgrade both have it.
fn last_used(tables: Tables) -> rusqlite::Result<Option<Generation>> {
    let mut times = Vec::new();
    for generation in [Generation::V1, Generation::V2] {
        let table = generation.sessions();
        if tables.schema.has_table(table) {
            let query = format!("SELECT max(time_updated) FROM {table} WHERE slug != ?1");
            times.push((
                tables
                    .sql
                    .query_row(&query, [IMPORTED], |row| row.get::<_, Option<i64>>(0))?,
                generation,
            ));
        }
    }
    Ok(times
        .into_iter()
        .max_by_key(|(time, _)| *time)
        .map(|(_, generation)| generation))
}

/// A session's newest row, and the version that holds its messages, if it has any.
fn locate(tables: Tables, id: &str) -> rusqlite::Result<Option<(Header, Option<Generation>)>> {
    let first = tables.header("session", id)?;
    let second = tables.header("session_v2", id)?;
    let updated = |header: &Option<Header>| header.as_ref().map(|header| header.updated_at);
    let (header, generations) = if updated(&second) >= updated(&first) {
        (second, [Generation::V2, Generation::V1])
    } else {
        (first, [Generation::V1, Generation::V2])
    };
    let Some(header) = header else {
        return Ok(None);
    };
    for generation in generations {
        if tables.has_rows(
            if generation == Generation::V1 {
                "message"
            } else {
                "session_message"
            },
            id,
        )? {
            return Ok(Some((header, Some(generation))));
        }
    }
    Ok(Some((header, None)))
}

/// The version in whose tables a session's messages are.
pub fn generation_of(tables: Tables, id: &str) -> rusqlite::Result<Option<Generation>> {
    Ok(locate(tables, id)?.and_then(|(_, generation)| generation))
}

fn load(tables: Tables, id: &str, notes: &mut Notes) -> rusqlite::Result<Option<Stored>> {
    let Some((header, generation)) = locate(tables, id)? else {
        return Ok(None);
    };
    let records = match generation {
        Some(Generation::V1) => tables.records(id, notes)?,
        Some(Generation::V2) => v2::records(tables, id, -1, notes)?,
        None => Vec::new(),
    };
    let children = SESSION_TABLES
        .iter()
        .map(|table| tables.children(table, id, "TRUE"));
    Ok(Some(Stored {
        header,
        records,
        children: children.collect::<rusqlite::Result<Vec<_>>>()?.concat(),
    }))
}

fn summarize(tables: Tables, id: &str) -> rusqlite::Result<Option<Summary>> {
    let Some((header, Some(generation))) =
        locate(tables, id)?.filter(|(header, _)| header.parent.is_none())
    else {
        return Ok(None);
    };
    let is_rewound = header.revert.is_some();
    let mut summary = read::titled(header).summary();
    summary.stopped_at_limit = is_at_limit(tables, generation, id)?;
    if summary.title.is_none() && !is_rewound {
        let opening = match generation {
            Generation::V1 => tables.opening(id)?,
            Generation::V2 => v2::records(tables, id, OPENING, &mut Notes::default())?,
        };
        summary.title = first_title(&opening, read::is_prompt);
    }
    if summary.model.is_none() && generation == Generation::V1 {
        summary.model = tables
            .last_reply(id)?
            .and_then(|info| info.model().cloned());
    }
    if summary.model.is_none() && generation == Generation::V2 {
        summary.model = v2::last_model(tables, id)?
            .map(|model| model.id)
            .filter(|model| model != UNKNOWN_MODEL);
    }
    Ok(Some(summary))
}

/// Whether the last reply of a session is a refusal for a rate limit.
fn is_at_limit(tables: Tables, generation: Generation, id: &str) -> rusqlite::Result<bool> {
    let last = match generation {
        Generation::V1 => "message WHERE session_id = ?1 ORDER BY time_created DESC, id DESC",
        Generation::V2 => {
            "session_message WHERE session_id = ?1 AND type = 'assistant' ORDER BY seq DESC"
        }
    };
    let query = format!(
        "SELECT 1 FROM (SELECT data FROM {last} LIMIT 1) WHERE instr(data, '\"error\"') AND json_valid(data) \
         AND 429 IN (data ->> '$.error.data.statusCode', data ->> '$.error.status')"
    );
    tables.sql.prepare_cached(&query)?.exists([id])
}

impl Store for OpenCode {
    fn archiving(&self) -> &dyn Archiving {
        self
    }

    fn root(&self) -> &Path {
        if self.has_only_tree() {
            self.tree.root()
        } else {
            self.database.path()
        }
    }

    fn kind(&self) -> StoreKind {
        if self.is_export() {
            StoreKind::LoneFile
        } else if self.has_only_tree() {
            StoreKind::Folder
        } else {
            StoreKind::Database
        }
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        if self.is_export() {
            let id = |stored: Stored| Entry {
                id: stored.header.id,
                path: self.root().into(),
            };
            return Ok(
                files::optional(export::read(self.root(), &mut Notes::default()))?
                    .map(id)
                    .into_iter()
                    .collect(),
            );
        }
        let ids = self.query(|tables| {
            let mut ids = BTreeSet::new();
            for table in session_tables(tables.schema) {
                ids.extend(tables.texts(&format!("SELECT id FROM {table}"), [])?);
            }
            Ok(ids)
        })?;
        let older = self
            .tree
            .sessions()?
            .iter()
            .filter(|(id, _)| !ids.contains(*id));
        let older: Vec<_> = older
            .map(|(id, file)| Entry {
                id: id.clone(),
                path: file.clone(),
            })
            .collect();
        Ok(ids
            .into_iter()
            .map(|id| Entry {
                id,
                path: self.database.path().into(),
            })
            .chain(older)
            .collect())
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        if self.is_export() {
            return Ok(self.entries()?.into_iter().find(|entry| entry.id == id));
        }
        let path = match self.query(|tables| locate(tables, id))? {
            Some(_) => Some(self.database.path().to_owned()),
            None => self.tree.sessions()?.get(id).cloned(),
        };
        Ok(path.map(|path| Entry {
            id: id.into(),
            path,
        }))
    }

    fn entry_at(&self, path: &Path) -> Result<Option<Entry>> {
        let notes = &mut Notes::default();
        let id = match Tree::root_of(path) {
            _ if !path.is_file() => None,
            Some(_) => Tree::header(path, notes).ok().map(|header| header.id),
            None if export::is_export(path)? => Some(export::read(path, notes)?.header.id),
            None => None,
        };
        Ok(id.map(|id| Entry {
            id,
            path: path.into(),
        }))
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        let notes = &mut Notes::default();
        let summary = match self.place(entry) {
            Place::Database => self.database.read(|tables| summarize(tables, &entry.id))?,
            Place::Export => Some(read::titled(export::read(&entry.path, notes)?.header).summary()),
            Place::Tree(root) => {
                let header = read::titled(Tree::header(&entry.path, notes)?);
                let has_messages = self.with_tree(root, |tree| tree.messages(&entry.id).is_dir());
                (header.parent.is_none() && has_messages).then(|| header.summary())
            }
        };
        summary
            .map(|summary| summary.completed(|| self.read(entry, notes)))
            .transpose()
    }

    fn files(&self, entry: &Entry) -> Result<Vec<PathBuf>> {
        match self.place(entry) {
            Place::Database => Ok(Vec::new()),
            Place::Export => Ok(vec![entry.path.clone()]),
            Place::Tree(root) => self.with_tree(root, |tree| tree.files(&entry.id)),
        }
    }

    fn watch(&self, entry: &Entry) -> Watch {
        match self.place(entry) {
            Place::Database => Watch::Database,
            Place::Export | Place::Tree(_) => Watch::Nothing,
        }
    }

    fn fingerprint(&self, entry: &Entry) -> Result<String> {
        match self.place(entry) {
            Place::Database => self.database.read(|tables| tables.fingerprint(&entry.id)),
            Place::Export | Place::Tree(_) => logs::fingerprint(&self.files(entry)?),
        }
    }

    /// Its files are indented, and its long output is kept apart.
    fn may_match(&self, _: &Entry, _: &Prefilter) -> Result<bool> {
        Ok(true)
    }

    fn is_running(&self) -> Option<bool> {
        Some(!self.running().is_empty())
    }

    /// Nothing says which session it has open.
    fn usage(&self, _: &Entry) -> Usage {
        if self.is_running() == Some(true) {
            Usage::Watched
        } else {
            Usage::Closed
        }
    }

    /// Not one that only the other version has: version 2 would start an empty session in its place.
    fn can_resume(&self, entry: &Entry) -> Result<bool> {
        if !matches!(self.place(entry), Place::Database) {
            return Ok(true);
        }
        let table = self.generation(&WriteOptions::default())?.sessions();
        Ok(self
            .database
            .read(|tables| tables.header(table, &entry.id))?
            .is_some())
    }

    fn resume(&self, id: &str, options: &WriteOptions) -> Resume {
        let file = self.database.path().to_string_lossy();
        if self.is_export() {
            let command = match self.generation(options) {
                Ok(Generation::V2) => vec!["opencode", "session", "import", &file],
                _ => vec!["opencode", "import", &file],
            };
            let steps = Some(format!("Once it is imported, run: opencode -s {id}"));
            return Resume {
                command: command.into_iter().map(Into::into).collect(),
                steps,
            };
        }
        let steps = (!self.is_live()).then(|| format!("first set OPENCODE_DB to {file}"));
        Resume {
            command: ["opencode", "-s", id].map(Into::into).into(),
            steps,
        }
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        let place = self.place(entry);
        let reader = Reader {
            tool_output: (!matches!(place, Place::Export)).then_some(&self.tool_output),
        };
        let root = reader.member(self.stored(entry, notes)?, notes);
        let gather = |load: &dyn Fn(&str, &mut Notes) -> Result<Option<Stored>>,
                      notes: &mut Notes| {
            children::gather(
                entry.id.clone(),
                root,
                &mut |id, notes| Ok(load(id, notes)?.map(|child| reader.member(child, notes))),
                notes,
            )
        };
        Ok(match place {
            Place::Database => gather(
                &|id, notes| self.database.read(|tables| load(tables, id, notes)),
                notes,
            ),
            Place::Tree(folder) => self.with_tree(folder, |tree| {
                gather(&|id, notes| tree.load(id, notes), notes)
            }),
            Place::Export => gather(&|_, _| Ok(None), notes),
        })
    }

    fn format(&self) -> Result<Option<String>> {
        if self.is_export() || !self.database.exists() {
            return Ok(Some(
                if self.is_export() {
                    "export file"
                } else {
                    "JSON tree"
                }
                .into(),
            ));
        }
        let last = self.database.read(|tables| {
            if tables.schema.has_table("migration") {
                tables.first("SELECT id FROM migration ORDER BY id DESC", [])
            } else {
                Ok(None)
            }
        })?;
        Ok(Some(last.map_or("SQLite".into(), |migration| {
            format!("SQLite, migration {migration}")
        })))
    }
}
