//! Finding rollouts, and reading a thread with its earlier files and its children.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use memchr::memmem;
use rayon::prelude::*;

use super::catalog::Catalog;
use super::index::{self, Thread};
use super::paths::{self, ARCHIVE, Home, SESSIONS};
use super::read::{Extent, Reader};
use super::rollout::{self, Earlier, Name, Rollout};
use crate::client::Usage;
use crate::client::archive::Archiving;
use crate::client::kit::cache::{self, Lookups};
use crate::client::kit::children::{self, Child, Member};
use crate::client::kit::logs;
use crate::client::{Entry, IndexEntry, Resume, Store, StoreKind, Summary, Watch, WriteOptions};
use crate::storage::jsonl::Lines;
use crate::storage::plan::IndexEdit;
use crate::storage::prefilter::Prefilter;
use crate::storage::process;
use crate::storage::{files, sqlite};
use crate::ucf::{Notes, Session, title};
use crate::{Error, Result};

pub struct Rollouts {
    pub home: Home,
    state: OnceLock<Option<sqlite::Reader>>,
    catalog: OnceLock<Catalog>,
    names: OnceLock<HashMap<String, String>>,
    relations: OnceLock<Relations>,
    lookups: Lookups,
    rows: OnceLock<HashMap<String, Thread>>,
    /// The sessions whose own logs a search has read in vain.
    misses: AtomicUsize,
}

/// What the rollouts' headers say of each other. Only a child knows whose it is.
#[derive(Default)]
struct Relations {
    /// The subagents that each thread started.
    children: HashMap<String, Vec<Entry>>,
    subagents: HashSet<String>,
    /// The threads whose history begins in another file.
    continued: HashSet<String>,
    /// The thread that each fork began as.
    forks: HashMap<String, String>,
}

/// A file's name without `.zst`.
fn log_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
        .trim_end_matches(".zst")
}

impl Rollouts {
    pub fn new(home: Home) -> Self {
        Self {
            home,
            state: OnceLock::new(),
            catalog: OnceLock::new(),
            names: OnceLock::new(),
            relations: OnceLock::new(),
            lookups: Lookups::default(),
            rows: OnceLock::new(),
            misses: AtomicUsize::new(0),
        }
    }

    /// The state database, if Codex has made one.
    pub fn state(&self) -> Option<&sqlite::Reader> {
        let find =
            || paths::newest_database(&self.home.databases()?, "state").map(sqlite::Reader::new);
        self.state.get_or_init(find).as_ref()
    }

    pub fn thread(&self, id: &str) -> Result<Option<Thread>> {
        self.state()
            .map_or(Ok(None), |state| index::thread(state, id))
    }

    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        [self.home.sessions.clone()]
            .into_iter()
            .chain(self.home.path(ARCHIVE))
    }

    pub fn catalog(&self) -> Result<&Catalog> {
        cache::get_or_load(&self.catalog, || {
            let mut catalog = Catalog::default();
            // One level more than year, month and day: the Node chatport wrote under `imported/`.
            for folder in self.folders() {
                catalog.add(&folder, 4)?;
            }
            for paths in catalog.threads.values_mut() {
                // While Codex packs or unpacks a file both exist, and the plain one is whole.
                let is_plain = |path: &Path| path.extension().is_some_and(|kind| kind == "jsonl");
                paths.sort_by(|a, b| {
                    let by_name = (log_name(a), is_plain(a)).cmp(&(log_name(b), is_plain(b)));
                    by_name.then_with(|| files::modified(a).cmp(&files::modified(b)))
                });
            }
            Ok(catalog)
        })
    }

    /// Of a thread's files, the one that its row names, else the newest.
    fn current(&self, id: &str, paths: &[PathBuf]) -> Result<Option<Entry>> {
        let row = if paths.len() > 1 {
            self.thread(id)?
        } else {
            None
        };
        let named = row.and_then(|row| {
            paths
                .iter()
                .rfind(|path| log_name(path) == log_name(&row.rollout))
        });
        Ok(named.or(paths.last()).map(|path| Entry {
            id: id.into(),
            path: path.clone(),
        }))
    }

    fn names(&self) -> Result<&HashMap<String, String>> {
        cache::get_or_load(&self.names, || {
            self.home
                .path(index::NAMES)
                .map_or_else(|| Ok(HashMap::new()), |path| index::names(&path))
        })
    }

    /// The title that the user or Codex gave.
    fn name(&self, id: &str, row: &Thread) -> Result<Option<String>> {
        let names = [row.name.as_ref(), self.names()?.get(id), row.title.as_ref()];
        Ok(names
            .into_iter()
            .flatten()
            .find_map(|name| title::one_line(name)))
    }

    /// The store of a rollout that the user named, if that is another one than this.
    fn around(&self, path: &Path) -> Option<Self> {
        if self.folders().any(|folder| path.starts_with(folder)) {
            return None;
        }
        let archive = path
            .parent()
            .filter(|folder| folder.ends_with(ARCHIVE))
            .and_then(Path::parent);
        let folder = archive.or_else(|| {
            path.ancestors()
                .nth(4)
                .filter(|folder| folder.ends_with(SESSIONS))
        })?;
        Some(Self::new(Home::locate(&self.home.env, Some(folder))))
    }

    fn earlier(
        &self,
        path: &Path,
        rollout: &mut Rollout,
        notes: &mut Notes,
    ) -> Result<Vec<Earlier>> {
        rollout.earlier(path, |id| Ok(self.catalog()?.rollout(id).cloned()), notes)
    }

    fn relations(&self) -> Result<&Relations> {
        cache::get_or_load(&self.relations, || {
            let header = |entry: Entry| {
                Some((
                    Rollout::open(&entry.path, &mut Notes::default())
                        .ok()?
                        .header,
                    entry,
                ))
            };
            let headers: Vec<_> = self.entries()?.into_par_iter().filter_map(header).collect();
            let mut relations = Relations::default();
            for (header, entry) in headers {
                if header.is_continued() {
                    relations.continued.insert(entry.id.clone());
                }
                if let Some(original) = header.forked_from.filter(|_| !header.subagent) {
                    relations.forks.insert(entry.id.clone(), original);
                }
                if header.subagent {
                    relations.subagents.insert(entry.id.clone());
                }
                if let Some(parent) = header.parent {
                    relations.children.entry(parent).or_default().push(entry);
                }
            }
            Ok(relations)
        })
    }

    /// A rollout, after the files that hold its earlier history.
    fn history_files(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let notes = &mut Notes::default();
        let earlier = self.earlier(path, &mut Rollout::open(path, notes)?, notes)?;
        Ok(earlier
            .into_iter()
            .map(|file| file.path)
            .chain([path.into()])
            .collect())
    }

    /// Reads one thread, from the oldest file of its history on.
    fn replay(
        &self,
        path: &Path,
        mut rollout: Rollout,
        extent: Extent,
        notes: &mut Notes,
    ) -> Result<Reader> {
        let earlier = self.earlier(path, &mut rollout, notes)?;
        let mut reader = Reader::new(rollout.header, extent);
        for file in earlier {
            reader.read(Rollout::open(&file.path, notes)?.lines, file.end, notes)?;
            if file.is_reverted && extent != Extent::Opening {
                Reader::count_reverted(
                    Rollout::open(&file.path, &mut Notes::default())?.lines,
                    file.end,
                    notes,
                )?;
            }
        }
        reader.read(rollout.lines, u64::MAX, notes)?;
        Ok(reader)
    }

    fn member(&self, entry: &Entry, extent: Extent, notes: &mut Notes) -> Result<Member<String>> {
        let reader = self.replay(
            &entry.path,
            Rollout::open(&entry.path, notes)?,
            extent,
            notes,
        )?;
        let (mut session, spawns) = reader
            .finish()
            .ok_or_else(|| Error::unreadable(&entry.path, "it holds no record of Codex"))?;
        let row = self.thread(&entry.id)?.unwrap_or_default();
        session.id = Some(entry.id.clone());
        session.title = self.name(&entry.id, &row)?.or(session.title);
        session.cwd = row.cwd.or(session.cwd);
        Ok(Member {
            session,
            children: spawns
                .into_iter()
                .map(|spawn| Child::of_call(spawn.thread, spawn.call))
                .collect(),
        })
    }
}

/// Whether a thread may have started another. For one port of a short log, this is quicker than reading every header.
fn may_have_children(paths: &[PathBuf]) -> Result<bool> {
    const SHORT: u64 = 16 << 20;
    let names = ["agent_id", "agent_thread_id"].map(memmem::Finder::new);
    for path in paths {
        if path.metadata().is_ok_and(|file| file.len() > SHORT) {
            return Ok(true);
        }
        let mut lines = Lines::open(path)?;
        while let Some(block) = lines.next_block()? {
            if names.iter().any(|name| name.find(block).is_some()) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

impl Store for Rollouts {
    fn archiving(&self) -> &dyn Archiving {
        self
    }

    fn root(&self) -> &Path {
        &self.home.sessions
    }

    fn kind(&self) -> StoreKind {
        StoreKind::Folder
    }

    fn exists(&self) -> bool {
        self.folders().any(|folder| folder.exists())
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let threads = self.catalog()?.threads.iter();
        let mut entries: Vec<Entry> = threads
            .filter_map(|(id, paths)| self.current(id, paths).transpose())
            .collect::<Result<_>>()?;
        entries.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        Ok(entries)
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        let is_ours = |path: &PathBuf| {
            Name::of(path).is_some_and(|name| name.thread == id)
                && !path
                    .components()
                    .any(|part| part == std::path::Component::ParentDir)
                && self.folders().any(|folder| path.starts_with(folder))
                && path.is_file()
        };
        if self.catalog.get().is_none()
            && let Some(path) = self.thread(id)?.map(|row| row.rollout).filter(is_ours)
        {
            return Ok(Some(Entry {
                id: id.into(),
                path,
            }));
        }
        self.catalog()?
            .threads
            .get(id)
            .map_or(Ok(None), |paths| self.current(id, paths))
    }

    fn entry_at(&self, path: &Path) -> Result<Option<Entry>> {
        if path.is_dir() {
            return Ok(None);
        }
        let notes = &mut Notes::default();
        let Rollout { header, lines } = Rollout::open(path, notes)?;
        let id = header.id.clone().or_else(|| {
            // The header is lost, but the records may be there.
            let mut reader = Reader::new(header, Extent::Probe);
            reader.read(lines, u64::MAX, notes).ok()?;
            reader.finish()?;
            Some(
                Name::of(path)
                    .map_or(path.file_stem()?.to_str()?, |name| name.thread)
                    .to_owned(),
            )
        });
        Ok(id.map(|id| Entry {
            id,
            path: path.into(),
        }))
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        let notes = &mut Notes::default();
        let rollout = Rollout::open(&entry.path, notes)?;
        if rollout.header.subagent {
            return Ok(None);
        }
        let kin = rollout.header.forked_from.clone();
        let ending = rollout::Ending::of(&entry.path);
        let opening = self
            .replay(&entry.path, rollout, Extent::Opening, notes)?
            .finish();
        let Some((session, _)) = opening.filter(|(session, _)| !session.messages.is_empty()) else {
            return Ok(None);
        };
        let row = self.thread(&entry.id)?.unwrap_or_default();
        Ok(Some(Summary {
            title: self.name(&entry.id, &row)?.or(session.title),
            cwd: row.cwd.or(session.cwd),
            model: row.model.or(session.model),
            created_at: session.created_at,
            // A copied file has a time of its own, so that is only the fallback.
            updated_at: ending.time.or_else(|| files::modified(&entry.path)),
            stopped_at_limit: ending.is_at_limit,
            kin,
        }))
    }

    fn is_hidden(&self, entry: &Entry) -> Result<bool> {
        Ok(self.relations()?.subagents.contains(&entry.id))
    }

    fn kin(&self, entry: &Entry) -> Result<Option<String>> {
        Ok(self.relations()?.forks.get(&entry.id).cloned())
    }

    fn usage(&self, entry: &Entry) -> Usage {
        let lock = self.home.path(&paths::lock_name(&entry.id));
        Usage::held_if(lock.is_some_and(|lock| process::holds_lock(&lock)))
    }

    fn is_archived(&self, entry: &Entry) -> Result<bool> {
        Ok(self
            .home
            .path(ARCHIVE)
            .is_some_and(|archive| entry.path.starts_with(archive)))
    }

    fn files(&self, entry: &Entry) -> Result<Vec<PathBuf>> {
        if let Some(other) = self.around(&entry.path) {
            return other.files(entry);
        }
        if self.relations.get().is_none() && !self.lookups.are_many() {
            let own = self.history_files(&entry.path)?;
            if !may_have_children(&own)? {
                return Ok(own);
            }
        }
        let Relations {
            children,
            continued,
            ..
        } = self.relations()?;
        let mut paths = Vec::new();
        for member in children::family(entry, |parent| {
            children.get(&parent.id).into_iter().flatten()
        }) {
            if continued.contains(&member.id) {
                paths.extend(self.history_files(&member.path)?);
            } else {
                paths.push(member.path.clone());
            }
        }
        Ok(paths)
    }

    fn watch(&self, entry: &Entry) -> Watch {
        let watch = || {
            let rows = cache::get_or_load(&self.rows, || {
                self.state().map_or(Ok(HashMap::new()), index::threads)
            })
            .ok()?;
            let unknown = Thread::default();
            let row = rows.get(&entry.id).unwrap_or(&unknown);
            let label = [&row.name, &row.title, &row.model, &row.cwd]
                .map(Option::as_ref)
                .into_iter()
                .chain([self.names().ok()?.get(&entry.id)]);
            let mut files = self.catalog().ok()?.threads.get(&entry.id)?.clone();
            // Which of them is in use counts too.
            files.sort_by_key(|path| *path != entry.path);
            Some(Watch::Logs {
                files,
                label: label
                    .flat_map(|text| [text.map_or("", String::as_str), "\0"])
                    .collect(),
            })
        };
        watch().unwrap_or(Watch::Nothing)
    }

    fn may_match(&self, entry: &Entry, prefilter: &Prefilter) -> Result<bool> {
        /// For the few sessions that a cache leaves in doubt, their own logs are quicker to read than every header.
        const FEW_MISSES: usize = 128;
        if self.relations.get().is_none()
            && self.misses.load(Ordering::Relaxed) < FEW_MISSES
            && self.around(&entry.path).is_none()
        {
            let own = self.history_files(&entry.path)?;
            if prefilter.may_match_files(&own)? {
                return Ok(true);
            }
            self.misses.fetch_add(1, Ordering::Relaxed);
            if !may_have_children(&own)? {
                return Ok(false);
            }
        }
        prefilter.may_match_files(self.files(entry)?)
    }

    fn fingerprint(&self, entry: &Entry) -> Result<String> {
        // Renaming a thread leaves its rollout alone.
        let name = self
            .name(&entry.id, &self.thread(&entry.id)?.unwrap_or_default())?
            .unwrap_or_default();
        Ok(format!(
            "{}#{:x}",
            logs::fingerprint(&self.files(entry)?)?,
            xxhash_rust::xxh3::xxh3_64(name.as_bytes())
        ))
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        let other = self.around(&entry.path);
        let store = other.as_ref().unwrap_or(self);
        let root = store.member(entry, Extent::Whole, notes)?;
        let mut load = |id: &String, notes: &mut Notes| {
            store
                .find(id)?
                .map(|child| store.member(&child, Extent::Own, notes))
                .transpose()
        };
        Ok(children::gather(entry.id.clone(), root, &mut load, notes))
    }

    fn format(&self) -> Result<Option<String>> {
        let paginated = self
            .state()
            .map_or(Ok(Vec::new()), index::columns)?
            .iter()
            .any(|column| column == "history_mode");
        Ok(Some(format!(
            "{} rollouts",
            if paginated { "paginated" } else { "legacy" }
        )))
    }

    fn resume(&self, id: &str, options: &WriteOptions) -> Resume {
        let steps = (!self.home.is_own()).then(|| match &self.home.folder {
            Some(folder) => format!("set CODEX_HOME to {} first", folder.display()),
            None => format!(
                "copy the rollout from {} into Codex's sessions folder first",
                self.root().display()
            ),
        });
        // A model named in the log would also replace the user's permissions.
        let mut command = vec!["codex", "resume", id];
        if let Some(profile) = options.chosen(&super::PROFILE) {
            command.extend(["--profile", profile]);
        }
        Resume {
            steps,
            ..Resume::with_model_flag(&command, options)
        }
    }

    fn index(&self, added: &[&IndexEntry], removed: &[&IndexEntry]) -> Result<Vec<IndexEdit>> {
        let edit = self
            .home
            .path(index::NAMES)
            .map(|path| index::edit(path, added, removed));
        Ok(edit.transpose()?.into_iter().flatten().collect())
    }
}
