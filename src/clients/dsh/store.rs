//! A DSH home: finding its sessions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::children::{self, Headers};
use super::layout::{self, LogName, NEWEST};
use super::records::Header;
use super::summary;
use super::writer::DshWriter;
use crate::clients::{Entry, Store, Summary, WriteOptions, Writer};
use crate::storage::jsonl::Lines;
use crate::storage::sieve::Sieve;
use crate::ucf::{Notes, Session};
use crate::{Environment, Result};

const FEW_SEARCHES: usize = 8;

/// The folders of each session, by their name. A name has several only in a store that is broken or half cleaned.
type Folders = BTreeMap<String, Vec<PathBuf>>;

pub struct DshStore {
    pub environment: Environment,
    /// `None` for a sessions folder that stands alone, around which nothing may be written.
    pub home: Option<PathBuf>,
    pub headers: Headers,
    root: PathBuf,
    folders: OnceLock<Folders>,
    searches: AtomicUsize,
}

impl DshStore {
    pub fn open(environment: &Environment, path: Option<&Path>) -> Self {
        let own = (super::CLIENT.home)(environment);
        let path = path.unwrap_or(&own);
        let (root, home) = if path != own && is_sessions_folder(path) {
            let is_home =
                |home: &&Path| *home == own || ["storages", "attachments"].iter().any(|n| home.join(n).is_dir());
            (path.into(), path.parent().filter(is_home).filter(|_| path.ends_with("sessions")))
        } else {
            (path.join("sessions"), Some(path))
        };
        Self {
            environment: environment.clone(),
            home: home.map(PathBuf::from),
            headers: Headers::default(),
            root,
            folders: OnceLock::new(),
            searches: AtomicUsize::new(0),
        }
    }

    fn folders(&self) -> Result<&Folders> {
        if let Some(folders) = self.folders.get() {
            return Ok(folders);
        }
        let mut folders = Folders::new();
        for project in layout::folders(&self.root)? {
            layout::folders(&project.path)?.for_each(|found| folders.entry(found.name).or_default().push(found.path));
        }
        Ok(self.folders.get_or_init(|| folders))
    }

    /// The session with this id in each project that has one.
    pub fn copies(&self, id: &str) -> Result<Vec<Entry>> {
        let name = layout::escape(id);
        // One port asks each project for the name. A run that goes on searching lists them instead, once.
        let places = match self.searches.fetch_add(1, Ordering::Relaxed) >= FEW_SEARCHES {
            true => self.folders()?.get(&name).cloned().unwrap_or_default(),
            false => {
                layout::folders(&self.root)?.map(|project| project.path.join(&name)).filter(|p| p.is_dir()).collect()
            }
        };
        places.iter().filter_map(|folder| layout::entry_in(folder).transpose()).collect()
    }

    /// The name of the log in the highest format here, which tells the user's release and whether it compresses.
    pub fn newest_log(&self) -> Result<Option<LogName>> {
        let mut newest = None;
        for project in layout::folders(&self.root)? {
            for folder in layout::folders(&project.path)? {
                newest = newest.max(layout::entry_in(&folder.path)?.and_then(|entry| LogName::of(&entry.path)));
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
    let holds_projects = || layout::folders(path).is_ok_and(|mut found| found.any(|one| layout::is_project(&one.path)));
    !path.join("sessions").is_dir() && (path.ends_with("sessions") || holds_projects())
}

/// The home that a log lies in, if it lies in one.
pub fn home_of(log: &Path) -> Option<&Path> {
    log.ancestors().nth(3).filter(|root| root.ends_with("sessions"))?.parent()
}

impl Store for DshStore {
    fn root(&self) -> &Path {
        &self.root
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let first = |places: &Vec<PathBuf>| places.iter().find_map(|folder| layout::entry_in(folder).transpose());
        self.folders()?.par_iter().filter_map(|(_, places)| first(places)).collect()
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        Ok(self.copies(id)?.into_iter().next())
    }

    fn entry_at(&self, path: &Path) -> Result<Option<Entry>> {
        let log = if path.is_dir() { layout::entry_in(path)?.map(|entry| entry.path) } else { Some(path.into()) };
        let Some(path) = log else { return Ok(None) };
        let mut lines = Lines::open(&path)?;
        let first = lines.next(&mut Notes::default())?;
        if let Some(id) = first.and_then(|line| Some(Header::parse(line.as_str())?.id)) {
            return Ok(Some(Entry { id, path }));
        }
        // A log whose header is damaged is still known by its name and its turns.
        let beside = path.parent().filter(|_| LogName::of(&path).is_some()).map(layout::entry_in).transpose()?;
        Ok(beside.flatten().map(|entry| Entry { path, ..entry }).filter(|entry| summary::of(entry).is_ok()))
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        summary::of(entry)
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        children::family(self, entry, notes)
    }

    fn may_hold(&self, entry: &Entry, sieve: &Sieve) -> Result<bool> {
        sieve.passes_log(&entry.path, None)
    }

    fn parent(&self, entry: &Entry) -> Result<Option<String>> {
        let mut lines = Lines::open(&entry.path)?;
        let first = lines.next(&mut Notes::default())?;
        Ok(first.and_then(|line| Some(Header::parse(line.as_str())?.parent()?.into())))
    }

    fn format(&self) -> Result<Option<String>> {
        Ok(self.newest_log()?.map(|name| format!("log format v{}", name.version)))
    }

    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(DshWriter::new(self, options)?))
    }
}
