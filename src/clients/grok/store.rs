//! Finds sessions in a `sessions` folder.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Deserialize;

use super::layout::{CHAT, SUMMARY, UPDATES};
use super::read::{self, Family, Header, LogKind};
use super::write::SessionWriter;
use crate::clients::{Entry, Store, Summary, WriteOptions, Writer};
use crate::storage::{files, process};
use crate::ucf::{Notes, Session};
use crate::{Environment, Result};

pub struct Sessions {
    root: PathBuf,
    /// The folder with Grok's settings: the one that holds `root`, else the user's own.
    pub(super) home: PathBuf,
    pub(super) environment: Environment,
    projects: OnceLock<Vec<PathBuf>>,
}

impl Sessions {
    pub fn open(environment: &Environment, path: Option<&Path>) -> Self {
        let own_home = (super::CLIENT.home)(environment);
        let has_settings = |folder: &&Path| folder.join("config.toml").is_file();
        let root = match path {
            None => own_home.join("sessions"),
            Some(path) if has_settings(&path) || path.join("sessions").is_dir() => path.join("sessions"),
            Some(path) => path.into(),
        };
        let home = root.parent().filter(has_settings).map_or(own_home, Path::to_owned);
        Self { root, home, environment: environment.clone(), projects: OnceLock::new() }
    }

    fn projects(&self) -> Result<&[PathBuf]> {
        if let Some(projects) = self.projects.get() {
            return Ok(projects);
        }
        let folders = files::children(&self.root)?.into_iter().filter(|child| child.is_folder);
        let mut projects: Vec<_> = folders.map(|folder| folder.path).collect();
        projects.sort();
        Ok(self.projects.get_or_init(|| projects))
    }
}

/// Of two folders with one id, as after a project was copied, the session is the one that was written last.
fn recency(folder: &Path) -> impl Ord + use<> {
    files::modified(&folder.join(SUMMARY))
}

impl Store for Sessions {
    fn root(&self) -> &Path {
        &self.root
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for project in self.projects()? {
            let folders = files::children(project)?.into_iter().filter(|child| child.is_folder);
            entries.extend(folders.map(|folder| Entry { id: folder.name, path: folder.path }));
        }
        entries.sort_by(|a, b| a.id.cmp(&b.id).then_with(|| recency(&a.path).cmp(&recency(&b.path))));
        entries.reverse();
        entries.dedup_by(|a, b| a.id == b.id);
        Ok(entries)
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        if !files::is_plain_name(id) {
            return Ok(None);
        }
        let folders = self.projects()?.iter().map(|project| project.join(id));
        let found = folders.filter(|folder| [SUMMARY, UPDATES, CHAT].iter().any(|name| folder.join(name).is_file()));
        Ok(found.max_by_key(|folder| recency(folder)).map(|path| Entry { id: id.into(), path }))
    }

    fn entry_at(&self, path: &Path) -> Result<Option<Entry>> {
        let is_member = [SUMMARY, CHAT, UPDATES].iter().any(|name| path.ends_with(name));
        let path = path.parent().filter(|_| is_member).unwrap_or(path);
        let logs = if path.is_dir() { vec![path.join(UPDATES), path.join(CHAT)] } else { vec![path.into()] };
        for log in logs {
            if files::optional(LogKind::of(&log))?.flatten().is_some() {
                let recorded = Header::read(path, &mut Notes::default())?.and_then(|header| header.id);
                let id = recorded.or_else(|| Some(path.file_stem()?.to_string_lossy().into_owned()));
                return Ok(id.map(|id| Entry { id, path: path.into() }));
            }
        }
        Ok(None)
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        read::summary(&entry.path)
    }

    fn fingerprint(&self, entry: &Entry) -> Result<String> {
        if entry.path.is_file() {
            return files::fingerprint(&entry.path);
        }
        let each = [SUMMARY, CHAT, UPDATES].map(|name| files::optional(files::fingerprint(&entry.path.join(name))));
        each.into_iter().map(|print| Ok(print?.unwrap_or_default() + ";")).collect()
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        Family::new(self).read(&entry.path, 0, notes)
    }

    fn is_running(&self) -> Option<bool> {
        #[derive(Deserialize)]
        struct Open {
            pid: u32,
        }
        let list = files::read_text(&self.root.with_file_name("active_sessions.json")).ok()?;
        Some(serde_json::from_str::<Vec<Open>>(&list).ok()?.iter().any(|open| process::is_alive(open.pid)))
    }

    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(SessionWriter::new(self, options)?))
    }
}
