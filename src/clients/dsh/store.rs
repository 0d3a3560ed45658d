//! A DSH home: finding its sessions.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rayon::prelude::*;

use super::paths::{self, LogName, NEWEST};
use super::read::children::{self, Headers};
use super::read::summary;
use super::records::Header;
use super::sidebar;
use crate::client::Usage;
use crate::client::archive::Archiving;
use crate::client::kit::cache::{self, Lookups};
use crate::client::kit::{children as family, logs};
use crate::client::{Entry, IndexEntry, Resume, Store, StoreKind, Summary, Watch, WriteOptions};
use crate::storage::plan::IndexEdit;
use crate::storage::process;
use crate::ucf::{Notes, Session};
use crate::{Environment, Result};

/// The folders of each session, by their name. A name has several only in a store that is broken or half cleaned.
type Folders = BTreeMap<String, Vec<PathBuf>>;

pub struct DshStore {
    pub environment: Environment,
    /// `None` for a sessions folder that stands alone, around which nothing may be written.
    pub home: Option<PathBuf>,
    pub headers: Headers,
    root: PathBuf,
    folders: OnceLock<Folders>,
    lookups: Lookups,
    archived: OnceLock<HashSet<String>>,
}

impl DshStore {
    pub fn open(environment: &Environment, path: Option<&Path>) -> Self {
        let own = (super::CLIENT.home)(environment);
        let path = path.unwrap_or(&own);
        let (root, home) = if path != own && is_sessions_folder(path) {
            let is_home = |home: &&Path| {
                *home == own
                    || ["storages", "attachments"]
                        .iter()
                        .any(|n| home.join(n).is_dir())
            };
            (
                path.into(),
                path.parent()
                    .filter(is_home)
                    .filter(|_| path.ends_with("sessions")),
            )
        } else {
            (path.join("sessions"), Some(path))
        };
        Self {
            environment: environment.clone(),
            home: home.map(PathBuf::from),
            headers: Headers::default(),
            root,
            folders: OnceLock::new(),
            lookups: Lookups::default(),
            archived: OnceLock::new(),
        }
    }

    fn folders(&self) -> Result<&Folders> {
        cache::get_or_load(&self.folders, || {
            let mut folders = Folders::new();
            for project in paths::folders(&self.root)? {
                for found in paths::folders(&project.path)? {
                    folders.entry(found.name).or_default().push(found.path);
                }
            }
            Ok(folders)
        })
    }

    /// The session with this id in each project that has one.
    pub fn copies(&self, id: &str) -> Result<Vec<Entry>> {
        let name = paths::escape(id);
        let places = if self.lookups.are_many() {
            self.folders()?.get(&name).cloned().unwrap_or_default()
        } else {
            paths::folders(&self.root)?
                .map(|project| project.path.join(&name))
                .filter(|p| p.is_dir())
                .collect()
        };
        sessions_in(&places)
    }

    /// The name of the log in the highest format here, which tells the user's release and whether it compresses.
    pub fn newest_log(&self) -> Result<Option<LogName>> {
        let mut newest = None;
        for project in paths::folders(&self.root)? {
            for folder in paths::folders(&project.path)? {
                newest = newest
                    .max(paths::entry_in(&folder.path)?.and_then(|entry| LogName::of(&entry.path)));
                if newest.is_some_and(|name| name.version >= NEWEST) {
                    return Ok(newest);
                }
            }
        }
        Ok(newest)
    }
}

/// Any other folder that the user names, a new or empty one above all, is a home.
fn is_sessions_folder(path: &Path) -> bool {
    let holds_projects = || {
        paths::folders(path).is_ok_and(|mut found| found.any(|one| paths::is_project(&one.path)))
    };
    !path.join("sessions").is_dir() && (path.ends_with("sessions") || holds_projects())
}

fn sessions_in(folders: &[PathBuf]) -> Result<Vec<Entry>> {
    folders
        .iter()
        .filter_map(|folder| paths::entry_in(folder).transpose())
        .collect()
}

impl Store for DshStore {
    fn archiving(&self) -> &dyn Archiving {
        self
    }

    fn root(&self) -> &Path {
        &self.root
    }

    fn kind(&self) -> StoreKind {
        StoreKind::Folder
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        self.folders()?
            .par_iter()
            .filter_map(|(_, places)| sessions_in(places).map(logs::newest).transpose())
            .collect()
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        self.copies(id).map(logs::newest)
    }

    fn entry_at(&self, path: &Path) -> Result<Option<Entry>> {
        let log = if path.is_dir() {
            paths::entry_in(path)?.map(|entry| entry.path)
        } else {
            Some(path.into())
        };
        let Some(path) = log else { return Ok(None) };
        if let Some(Header { id, .. }) = Header::read(&path)? {
            return Ok(Some(Entry { id, path }));
        }
        // A log whose header is damaged is still known by its name and its turns.
        let beside = path
            .parent()
            .filter(|_| LogName::of(&path).is_some())
            .map(paths::entry_in)
            .transpose()?;
        Ok(beside
            .flatten()
            .map(|entry| Entry { path, ..entry })
            .filter(|entry| summary::of(entry).is_ok()))
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        summary::of(entry)
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        children::read(self, &self.headers, entry, notes)
    }

    fn files(&self, entry: &Entry) -> Result<Vec<PathBuf>> {
        let members = family::family(entry.clone(), |parent| self.headers.children(parent));
        Ok(members.into_iter().map(|member| member.path).collect())
    }

    fn watch(&self, entry: &Entry) -> Watch {
        let title =
            paths::home_of(&entry.path).and_then(|home| sidebar::cache_path(home, &entry.id));
        Watch::Logs {
            files: [entry.path.clone()].into_iter().chain(title).collect(),
            label: String::new(),
        }
    }

    fn kin(&self, entry: &Entry) -> Result<Option<String>> {
        let header = Header::read(&entry.path)?.filter(|header| header.parent().is_none());
        Ok(header.and_then(|header| header.parent_session))
    }

    fn usage(&self, entry: &Entry) -> Usage {
        Usage::held_if(process::holds_lock(&entry.path.with_file_name(paths::LOCK)))
    }

    fn is_archived(&self, entry: &Entry) -> Result<bool> {
        let load = || {
            self.home
                .as_deref()
                .map_or_else(|| Ok(HashSet::new()), sidebar::archived)
        };
        Ok(cache::get_or_load(&self.archived, load)?.contains(&entry.id))
    }

    fn resume(&self, _id: &str, _: &WriteOptions) -> Resume {
        let own = (super::CLIENT.home)(&self.environment);
        let pick = "pick the session in the sidebar (restart DSH first if it is running)";
        let steps = match &self.home {
            Some(home) if *home == own => pick.into(),
            Some(home) => format!("with DSH_HOME set to {}, {pick}", home.display()),
            None => format!(
                "with the project folder in {} moved into the `sessions` of a DSH home, {pick}",
                self.root.display()
            ),
        };
        Resume {
            command: vec!["dsh".into(), "web".into()],
            steps: Some(steps),
        }
    }

    fn index(&self, added: &[&IndexEntry], removed: &[&IndexEntry]) -> Result<Vec<IndexEdit>> {
        let regrouped = self
            .home
            .as_deref()
            .map(|home| sidebar::regroup(home, added, removed))
            .transpose()?;
        Ok(regrouped.flatten().into_iter().collect())
    }

    fn format(&self) -> Result<Option<String>> {
        Ok(self
            .newest_log()?
            .map(|name| format!("log format v{}", name.version)))
    }
}
