//! Finds sessions in a `sessions` folder.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Deserialize;

use super::paths::{CHAT, SUMMARY, UPDATES};
use super::read::{self, Header, LogKind};
use crate::client::Usage;
use crate::client::archive::Archiving;
use crate::client::kit::{cache, children, logs};
use crate::client::{Entry, Resume, Store, StoreKind, Summary, Watch, WriteOptions};
use crate::storage::prefilter::Prefilter;
use crate::storage::{files, process};
use crate::ucf::{Notes, Session, derived_id};
use crate::{Environment, Result};

pub struct Sessions {
    root: PathBuf,
    /// The folder with Grok's settings: the one that holds `root`, else the user's own.
    pub(super) home: PathBuf,
    pub(super) environment: Environment,
    projects: OnceLock<Vec<PathBuf>>,
    listing: logs::Listing,
}

/// A row of `active_sessions.json`.
#[derive(Deserialize)]
struct Open {
    pid: u32,
    session_id: Option<String>,
}

impl Sessions {
    pub fn open(environment: &Environment, path: Option<&Path>) -> Self {
        let own_home = (super::CLIENT.home)(environment);
        let has_settings = |folder: &&Path| folder.join("config.toml").is_file();
        let root = match path {
            None => own_home.join("sessions"),
            Some(path) if has_settings(&path) || path.join("sessions").is_dir() => {
                path.join("sessions")
            }
            Some(path) => path.into(),
        };
        let home = root
            .parent()
            .filter(has_settings)
            .map_or(own_home, Path::to_owned);
        Self {
            root,
            home,
            environment: environment.clone(),
            projects: OnceLock::new(),
            listing: logs::Listing::default(),
        }
    }

    fn projects(&self) -> Result<&Vec<PathBuf>> {
        cache::get_or_load(&self.projects, || {
            let folders = files::children(&self.root)?
                .into_iter()
                .filter(|child| child.is_folder);
            Ok(folders.map(|folder| folder.path).collect())
        })
    }

    fn open_sessions(&self) -> Option<Vec<Open>> {
        let list = files::read_text(&self.root.with_file_name("active_sessions.json")).ok()?;
        let mut open: Vec<Open> = serde_json::from_str(&list).ok()?;
        open.retain(|open| process::is_alive(open.pid));
        Some(open)
    }

    /// A child lies beside its parent, unless it worked in another folder.
    fn child(&self, parent: &Path, id: &str) -> Option<PathBuf> {
        let beside = files::is_plain_name(id).then(|| parent.with_file_name(id))?;
        if beside.is_dir() {
            Some(beside)
        } else {
            Some(self.find(id).ok()??.path)
        }
    }

    /// The children that Grok has noted in a session's folder, and those that were ported with it.
    fn children(&self, parent: &Path) -> Vec<PathBuf> {
        let mut noted = files::children(&parent.join("subagents")).unwrap_or_default();
        noted.sort_by(|a, b| a.name.cmp(&b.name));
        let noted = noted
            .iter()
            .filter_map(|child| self.child(parent, &child.name));
        noted.chain(ported_children(parent)).collect()
    }
}

/// The folders of the children that ports have given a session.
pub fn ported_children(parent: &Path) -> impl Iterator<Item = PathBuf> {
    let id = parent.file_name().unwrap_or_default().to_string_lossy();
    let folder =
        move |position: usize| parent.with_file_name(derived_id(&id, position).to_string());
    (0..).map(folder).take_while(|folder| folder.is_dir())
}

impl Store for Sessions {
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
        let every_folder = || {
            let mut entries = Vec::new();
            for project in self.projects()? {
                let folders = files::children(project)?
                    .into_iter()
                    .filter(|child| child.is_folder);
                entries.extend(folders.map(|folder| Entry {
                    id: folder.name,
                    path: folder.path,
                }));
            }
            Ok(entries)
        };
        Ok(self.listing.entries(every_folder)?.into())
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        if !files::is_plain_name(id) {
            return Ok(None);
        }
        let folders = self.projects()?.iter().map(|project| project.join(id));
        let found = folders.filter(|folder| {
            [SUMMARY, UPDATES, CHAT]
                .iter()
                .any(|name| folder.join(name).is_file())
        });
        Ok(logs::newest(found.map(|path| Entry {
            id: id.into(),
            path,
        })))
    }

    fn entry_at(&self, path: &Path) -> Result<Option<Entry>> {
        let is_member = [SUMMARY, CHAT, UPDATES]
            .iter()
            .any(|name| path.ends_with(name));
        let path = path.parent().filter(|_| is_member).unwrap_or(path);
        let logs = if path.is_dir() {
            vec![path.join(UPDATES), path.join(CHAT)]
        } else {
            vec![path.into()]
        };
        for log in logs {
            if files::optional(LogKind::of(&log))?.flatten().is_some() {
                let recorded =
                    Header::read(path, &mut Notes::default())?.and_then(|header| header.id);
                let id =
                    recorded.or_else(|| Some(path.file_stem()?.to_string_lossy().into_owned()));
                return Ok(id.map(|id| Entry {
                    id,
                    path: path.into(),
                }));
            }
        }
        Ok(None)
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        read::summary(&entry.path)
    }

    fn files(&self, entry: &Entry) -> Result<Vec<PathBuf>> {
        if entry.path.is_file() {
            return Ok(vec![entry.path.clone()]);
        }
        let mut paths = Vec::new();
        for folder in children::family(entry.path.clone(), |parent| self.children(parent)) {
            paths.extend(
                files::with_folder(&folder.join(SUMMARY), &folder)
                    .into_iter()
                    .filter(|path| path.exists()),
            );
        }
        Ok(paths)
    }

    fn watch(&self, entry: &Entry) -> Watch {
        if entry.path.extension().is_some() {
            return Watch::Nothing;
        }
        Watch::Summary(
            [SUMMARY, UPDATES, CHAT]
                .map(|name| entry.path.join(name))
                .into(),
        )
    }

    /// Its logs keep some output as lists of numbers, in which no text can be seen.
    fn may_match(&self, _: &Entry, _: &Prefilter) -> Result<bool> {
        Ok(true)
    }

    fn resume(&self, id: &str, _: &WriteOptions) -> Resume {
        let own = (super::CLIENT.home)(&self.environment).join("sessions");
        let steps = (self.root != own).then(|| match self.root.parent() {
            Some(home) if self.root.ends_with("sessions") => {
                format!("first set GROK_HOME to {}", home.display())
            }
            _ => format!(
                "first copy what is in {} into {}",
                self.root.display(),
                own.display()
            ),
        });
        Resume {
            command: ["grok", "--resume", id].map(Into::into).into(),
            steps,
        }
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        let root = read::member(&entry.path, &entry.id, notes)?;
        let mut load = |id: &String, notes: &mut Notes| {
            self.child(&entry.path, id)
                .map(|path| read::member(&path, id, notes))
                .transpose()
        };
        Ok(children::gather(entry.id.clone(), root, &mut load, notes))
    }

    fn kin(&self, entry: &Entry) -> Result<Option<String>> {
        let header = Header::read(&entry.path, &mut Notes::default())?;
        Ok(header
            .filter(|header| !header.is_unlisted)
            .and_then(|header| header.summary.kin))
    }

    fn is_running(&self) -> Option<bool> {
        Some(!self.open_sessions()?.is_empty())
    }

    fn usage(&self, entry: &Entry) -> Usage {
        let mut open = self.open_sessions().into_iter().flatten();
        Usage::held_if(open.any(|open| open.session_id.as_ref() == Some(&entry.id)))
    }
}
