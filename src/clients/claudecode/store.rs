//! The `projects` folder: a folder for each project, and in it a log for each session.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Deserialize;
use uuid::Uuid;

use super::paths;
use super::read::{self, summary};
use crate::client::archive::Archiving;
use crate::client::kit::cache::{Lookups, Memo};
use crate::client::kit::logs::{self, Listing};
use crate::client::{Entry, Resume, Store, StoreKind, Summary, Usage, Watch, WriteOptions};
use crate::storage::{files, process};
use crate::ucf::{Notes, Session};
use crate::{Environment, Result};

pub struct Projects {
    pub env: Environment,
    /// The `projects` folder, one project's folder, or one log.
    root: PathBuf,
    listing: Listing,
    lookups: Lookups,
    /// In each project's folder, the subagents' logs of release 2.0, by the id of their session.
    loose_subagents: Memo<PathBuf, HashMap<String, Vec<PathBuf>>>,
    running: OnceLock<Vec<Running>>,
}

/// The `sessions/<pid>.json` that each running client keeps.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Running {
    session_id: Option<String>,
}

impl Projects {
    pub fn open(env: &Environment, path: Option<&Path>) -> Self {
        let home = paths::home(env);
        let root = match path {
            None => home.join("projects"),
            Some(path) if path == home || is_home(path) => path.join("projects"),
            Some(path) => path.into(),
        };
        Self {
            env: env.clone(),
            root,
            listing: Listing::default(),
            lookups: Lookups::default(),
            loose_subagents: Memo::default(),
            running: OnceLock::new(),
        }
    }

    pub fn is_lone_file(&self) -> bool {
        logs::names_file(&self.root, "jsonl")
    }

    /// The `projects` folder that a plain `claude` uses.
    pub fn live_root(&self) -> PathBuf {
        paths::home(&self.env).join("projects")
    }

    pub fn is_live(&self) -> bool {
        self.root.starts_with(self.live_root())
    }

    fn every_log(&self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for folder in self.folders()? {
            let logs = files::children(&folder)?
                .into_iter()
                .filter(|child| !child.is_folder);
            entries.extend(logs.filter_map(|log| {
                Some(Entry {
                    id: log.name.strip_suffix(".jsonl")?.into(),
                    path: log.path,
                })
            }));
        }
        Ok(entries)
    }

    fn running(&self) -> &[Running] {
        self.running.get_or_init(|| {
            let folder = self
                .root
                .ancestors()
                .find(|folder| folder.ends_with("projects"))
                .unwrap_or(&self.root);
            let markers = files::children(&folder.with_file_name("sessions")).unwrap_or_default();
            let running = |marker: files::Child| {
                let pid = marker.name.strip_suffix(".json")?.parse().ok()?;
                let text = process::is_alive(pid)
                    .then(|| files::read_text(&marker.path).unwrap_or_default())?;
                Some(serde_json::from_str(&text).unwrap_or_default())
            };
            markers.into_iter().filter_map(running).collect()
        })
    }

    /// Release 2.0 kept subagents' logs beside the sessions.
    fn is_subagent(&self, entry: &Entry) -> bool {
        entry.id.starts_with("agent-") && entry.path != self.root
    }

    /// The folders that may hold logs.
    fn folders(&self) -> Result<Vec<PathBuf>> {
        let projects = files::children(&self.root)?
            .into_iter()
            .filter(|child| child.is_folder);
        Ok(projects
            .map(|child| child.path)
            .chain([self.root.clone()])
            .collect())
    }
}

/// Many people keep their code in a folder named `projects`, so that name alone does not make a home.
fn is_home(path: &Path) -> bool {
    let is_key =
        |child: &files::Child| child.name.starts_with('-') || child.name.get(1..3) == Some("--");
    path.is_dir()
        && (path.ends_with(".claude")
            || path.join("settings.json").exists() && path.join("projects").is_dir())
        || files::children(&path.join("projects")).is_ok_and(|children| children.iter().any(is_key))
}

fn loose_subagents(folder: &Path) -> HashMap<String, Vec<PathBuf>> {
    let mut by_session: HashMap<String, Vec<PathBuf>> = HashMap::new();
    let mut logs = files::children(folder).unwrap_or_default();
    logs.retain(|log| log.name.starts_with("agent-") && log.name.ends_with(".jsonl"));
    logs.sort_by(|a, b| a.name.cmp(&b.name));
    for log in logs {
        if let Ok(Some(session)) = summary::recorded_id(&log.path) {
            by_session.entry(session).or_default().push(log.path);
        }
    }
    by_session
}

impl Store for Projects {
    fn archiving(&self) -> &dyn Archiving {
        self
    }

    fn root(&self) -> &Path {
        &self.root
    }

    fn kind(&self) -> StoreKind {
        if self.is_lone_file() {
            StoreKind::LoneFile
        } else {
            StoreKind::Folder
        }
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        if self.is_lone_file() {
            return Ok(self.entry_at(&self.root)?.into_iter().collect());
        }
        Ok(self.listing.entries(|| self.every_log())?.into())
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        if self.is_lone_file() {
            return Ok(self.entries()?.into_iter().find(|entry| entry.id == id));
        }
        if !files::is_plain_name(id) {
            return Ok(None);
        }
        if self.lookups.are_many() {
            return self.listing.find(id, || self.every_log());
        }
        let paths = self
            .folders()?
            .into_iter()
            .map(|folder| folder.join(format!("{id}.jsonl")));
        Ok(logs::newest(paths.filter(|path| path.is_file()).map(
            |path| Entry {
                id: id.into(),
                path,
            },
        )))
    }

    fn entry_at(&self, path: &Path) -> Result<Option<Entry>> {
        // A session's folder stands for the log beside it.
        let path = if path.is_dir() {
            path.with_added_extension("jsonl")
        } else {
            path.into()
        };
        let Some(recorded) = files::optional(summary::recorded_id(&path))?.flatten() else {
            return Ok(None);
        };
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        // The client goes by the file's name. A subagent's lines have the id of its parent.
        let is_named =
            Uuid::parse_str(&stem).is_ok() || stem.starts_with("agent-") && !self.is_lone_file();
        Ok(Some(Entry {
            id: if is_named || recorded.is_empty() {
                stem.into()
            } else {
                recorded
            },
            path,
        }))
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        if self.is_subagent(entry) {
            Ok(None)
        } else {
            summary::summary(&entry.path)
        }
    }

    fn kin(&self, entry: &Entry) -> Result<Option<String>> {
        summary::kin(&entry.path)
    }

    fn is_hidden(&self, entry: &Entry) -> Result<bool> {
        Ok(self.is_subagent(entry))
    }

    fn files(&self, entry: &Entry) -> Result<Vec<PathBuf>> {
        let mut paths = files::with_folder(&entry.path, &entry.path.with_extension(""));
        if let Some(folder) = entry.path.parent() {
            let loose = self
                .loose_subagents
                .get(folder.into(), || loose_subagents(folder));
            paths.extend(loose.get(&entry.id).into_iter().flatten().cloned());
        }
        Ok(paths)
    }

    fn watch(&self, entry: &Entry) -> Watch {
        Watch::Summary(vec![entry.path.clone()])
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        read::session(&entry.path, notes)
    }

    fn is_running(&self) -> Option<bool> {
        Some(!self.running().is_empty())
    }

    fn usage(&self, entry: &Entry) -> Usage {
        let is_open = self
            .running()
            .iter()
            .any(|client| client.session_id.as_ref() == Some(&entry.id));
        Usage::held_if(is_open)
    }

    /// A chosen model goes into the command, since the log has no safe place for one.
    fn resume(&self, id: &str, options: &WriteOptions) -> Resume {
        let root = &self.root;
        let session = if self.is_lone_file() {
            root.to_string_lossy()
        } else {
            id.into()
        };
        let steps = (!self.is_lone_file() && !self.is_live()).then(|| match root.parent() {
            Some(home) if root.ends_with("projects") => {
                format!("first set CLAUDE_CONFIG_DIR to {}", home.display())
            }
            _ => format!(
                "first copy what is in {} into {}",
                root.display(),
                self.live_root().display()
            ),
        });
        Resume {
            steps,
            ..Resume::with_model_flag(&["claude", "--resume", &session], options)
        }
    }
}
