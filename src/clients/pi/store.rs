//! Finds the sessions of one client.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::head::{self, Head};
use super::paths::{self, Landmarks, Layout};
use super::read::Reader;
use super::write::LogWriter;
use super::{Flavor, VERSION};
use crate::clients::{Entry, Store, Summary, WriteOptions, Writer};
use crate::storage::files;
use crate::storage::sieve::Sieve;
use crate::ucf::{Notes, Session};
use crate::{Environment, Result};

pub struct Sessions {
    flavor: Flavor,
    environment: Environment,
    layout: Layout,
    /// Both clients obey the same variables. Where those give them one folder, each takes the logs that it wrote.
    shared: bool,
    /// An id does not say in which project's folder it is, so the store is listed once for all lookups.
    by_id: OnceLock<FxHashMap<String, PathBuf>>,
}

impl Sessions {
    pub fn open(flavor: Flavor, environment: &Environment, path: Option<&Path>) -> Self {
        let own = Layout::of_user(flavor, environment);
        let other = if flavor == Flavor::Omp { Flavor::Pi } else { Flavor::Omp };
        let shared = path.is_none() && own.sessions == Layout::of_user(other, environment).sessions;
        let layout = if let Some(path) = path { own.at(path) } else { own };
        Self { flavor, environment: environment.clone(), layout, shared, by_id: OnceLock::new() }
    }

    fn archive(&self) -> Option<PathBuf> {
        self.layout.archive().filter(|_| self.flavor == Flavor::Omp)
    }

    fn entry(&self, file: files::Child) -> Option<Entry> {
        let stem = paths::stem(&file.name).filter(|_| !file.is_folder)?;
        let named = paths::id_in(&file.name);
        // A log that cannot be read stays in the list, so that its error is seen.
        let head = (self.shared || named.is_none()).then(|| Head::of_file(&file.path).ok().flatten()).flatten();
        if self.shared && head.as_ref().map_or(Flavor::Pi, Head::flavor) != self.flavor {
            return None;
        }
        let id = named.map(String::from).or_else(|| head?.id).unwrap_or_else(|| stem.into());
        Some(Entry { id, path: file.path })
    }
}

impl Store for Sessions {
    fn root(&self) -> &Path {
        &self.layout.sessions
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        if self.root().is_file() {
            return Ok(vec![self.entry_at(self.root())?.ok_or_else(|| head::not_a_session(self.root()))?]);
        }
        let mut entries = Vec::new();
        for root in [self.layout.sessions.clone()].into_iter().chain(self.archive()) {
            let children = files::children(&root)?;
            let stems: FxHashSet<String> = children.iter().filter_map(|c| Some(paths::stem(&c.name)?.into())).collect();
            for child in children {
                if !child.is_folder {
                    entries.extend(self.entry(child));
                } else if paths::id_in(&child.name).is_none() && !stems.contains(&child.name) {
                    entries.extend(files::children(&child.path)?.into_iter().filter_map(|file| self.entry(file)));
                }
            }
        }
        let mut seen = FxHashSet::default();
        entries.retain(|entry| seen.insert(entry.id.clone()));
        Ok(entries)
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        let by_id = match self.by_id.get() {
            Some(by_id) => by_id,
            None => {
                let entries = self.entries()?;
                self.by_id.get_or_init(|| entries.into_iter().map(|entry| (entry.id, entry.path)).collect())
            }
        };
        Ok(by_id.get(id).map(|path| Entry { id: id.into(), path: path.clone() }))
    }

    fn entry_at(&self, path: &Path) -> Result<Option<Entry>> {
        let head = if path.is_file() { Head::of_file(path)? } else { None };
        // omp opens pi's logs, and kept the same ones before it had a title slot.
        let is_own = |head: &Head| head.flavor() == self.flavor || !self.shared && path.starts_with(self.root());
        Ok(head.filter(is_own).and_then(|head| Some(Entry { id: head.id?, path: path.into() })))
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        head::summary(&entry.path)
    }

    /// A subagent in the background writes to its own log alone.
    fn fingerprint(&self, entry: &Entry) -> Result<String> {
        let mut fingerprint = files::fingerprint(&entry.path)?;
        let beside = paths::side_folder(&entry.path).map(|folder| walkdir::WalkDir::new(folder).sort_by_file_name());
        for file in beside.into_iter().flatten().flatten() {
            if file.file_type().is_file() && file.file_name().to_str().and_then(paths::stem).is_some() {
                fingerprint.extend(["+", &files::fingerprint(file.path())?]);
            }
        }
        Ok(fingerprint)
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        Reader::new(self.flavor, &self.layout.blobs(&entry.path)).log(&entry.path, notes)
    }

    fn may_hold(&self, entry: &Entry, sieve: &Sieve) -> Result<bool> {
        sieve.passes_log(&entry.path, paths::side_folder(&entry.path))
    }

    fn format(&self) -> Result<Option<String>> {
        Ok(Some(format!("JSON Lines, version {VERSION}")))
    }

    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(LogWriter::new(self.flavor, &self.layout, Landmarks::of(&self.environment), options)))
    }
}
