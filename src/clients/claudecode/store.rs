//! The `projects` folder: a folder for each project, and in it a log for each session.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use uuid::Uuid;

use super::write::LogWriter;
use super::{listing, read, settings, subagents};
use crate::clients::{Entry, Store, Summary, WriteOptions, Writer};
use crate::storage::sieve::Sieve;
use crate::storage::{files, process};
use crate::ucf::{Notes, Session};
use crate::{Environment, Result};

pub struct Projects {
    pub env: Environment,
    /// The `projects` folder, one project's folder, or one log.
    root: PathBuf,
}

impl Projects {
    pub fn open(env: &Environment, path: Option<&Path>) -> Self {
        let home = settings::home(env);
        let root = match path {
            None => home.join("projects"),
            Some(path) if path == home || is_home(path) => path.join("projects"),
            Some(path) => path.into(),
        };
        Self { env: env.clone(), root }
    }

    pub fn is_lone_file(&self) -> bool {
        self.root.extension().is_some_and(|extension| extension == "jsonl") && !self.root.is_dir()
    }

    /// Release 2.0 kept subagents' logs beside the sessions.
    fn is_subagent(&self, entry: &Entry) -> bool {
        entry.id.starts_with("agent-") && entry.path != self.root
    }

    /// The folders that may hold logs.
    fn folders(&self) -> Result<Vec<PathBuf>> {
        let projects = files::children(&self.root)?.into_iter().filter(|child| child.is_folder);
        Ok(projects.map(|child| child.path).chain([self.root.clone()]).collect())
    }
}

/// Many people keep their code in a folder named `projects`, so that name alone does not make a home.
fn is_home(path: &Path) -> bool {
    let is_key = |child: &files::Child| child.name.starts_with('-') || child.name.get(1..3) == Some("--");
    path.is_dir()
        && (path.ends_with(".claude") || path.join("settings.json").exists() && path.join("projects").is_dir())
        || files::children(&path.join("projects")).is_ok_and(|children| children.iter().any(is_key))
}

/// A session that was copied to another project's folder lives on in the copy that was written last.
fn newest(copies: impl IntoIterator<Item = Entry>) -> Option<Entry> {
    let mut copies: Vec<Entry> = copies.into_iter().collect();
    if copies.len() > 1 {
        copies.sort_by_cached_key(|copy| (Reverse(files::modified(&copy.path)), copy.path.clone()));
    }
    copies.into_iter().next()
}

impl Store for Projects {
    fn root(&self) -> &Path {
        &self.root
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        if self.is_lone_file() {
            return Ok(self.entry_at(&self.root)?.into_iter().collect());
        }
        let mut entries = Vec::new();
        for folder in self.folders()? {
            let logs = files::children(&folder)?.into_iter().filter(|child| !child.is_folder);
            entries.extend(
                logs.filter_map(|log| Some(Entry { id: log.name.strip_suffix(".jsonl")?.into(), path: log.path })),
            );
        }
        entries.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(entries.chunk_by(|a, b| a.id == b.id).filter_map(|copies| newest(copies.iter().cloned())).collect())
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        if self.is_lone_file() {
            return Ok(self.entries()?.into_iter().find(|entry| entry.id == id));
        }
        if !files::is_plain_name(id) {
            return Ok(None);
        }
        let paths = self.folders()?.into_iter().map(|folder| folder.join(format!("{id}.jsonl")));
        Ok(newest(paths.filter(|path| path.is_file()).map(|path| Entry { id: id.into(), path })))
    }

    fn entry_at(&self, path: &Path) -> Result<Option<Entry>> {
        // A session's folder stands for the log beside it.
        let path = if path.is_dir() { path.with_added_extension("jsonl") } else { path.into() };
        let Some(recorded) = files::optional(listing::recorded_id(&path))?.flatten() else { return Ok(None) };
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        // The client goes by the file's name. A subagent's lines have the id of its parent.
        let is_named = Uuid::parse_str(&stem).is_ok() || stem.starts_with("agent-") && !self.is_lone_file();
        Ok(Some(Entry { id: if is_named || recorded.is_empty() { stem.into() } else { recorded }, path }))
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        if self.is_subagent(entry) { Ok(None) } else { listing::summary(&entry.path) }
    }

    fn is_hidden(&self, entry: &Entry) -> Result<bool> {
        Ok(self.is_subagent(entry))
    }

    fn may_hold(&self, entry: &Entry, sieve: &Sieve) -> Result<bool> {
        sieve.passes_log(&entry.path, Some(entry.path.with_extension("")))
    }

    fn parent(&self, entry: &Entry) -> Result<Option<String>> {
        if self.is_subagent(entry) { listing::recorded_id(&entry.path) } else { Ok(None) }
    }

    /// A subagent in the background writes to its own log only.
    fn fingerprint(&self, entry: &Entry) -> Result<String> {
        let logs = subagents::logs(&entry.path.with_extension(""));
        let written = logs.filter_map(|log| log.metadata().ok()).map(|metadata| metadata.len()).sum::<u64>();
        Ok(format!("{}+{written}", files::fingerprint(&entry.path)?))
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        read::session(&entry.path, notes)
    }

    /// Each running client keeps a `sessions/<pid>.json`.
    fn is_running(&self) -> Option<bool> {
        let markers = files::children(&self.root.with_file_name("sessions")).ok()?;
        Some(markers.iter().filter_map(|it| it.name.strip_suffix(".json")?.parse().ok()).any(process::is_alive))
    }

    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(LogWriter::new(self, options)))
    }
}
