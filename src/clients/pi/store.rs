//! Finds the sessions of one client.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use super::paths::{self, Layout};
use super::read::Reader;
use super::read::summary::{self, Head};
use super::{Flavor, VERSION};
use crate::client::archive::Archiving;
use crate::client::kit::logs::Listing;
use crate::client::{Entry, Resume, Store, StoreKind, Summary, Usage, Watch, WriteOptions};
use crate::storage::process::Running;
use crate::storage::{files, process};
use crate::ucf::{Notes, Session};
use crate::{Environment, Result};

pub struct Sessions {
    pub flavor: Flavor,
    pub environment: Environment,
    pub layout: Layout,
    /// Both clients obey the same variables. Where those give them one folder, each takes the logs that it wrote.
    shared: bool,
    /// An id does not say in which project's folder it is, so the store is listed once for all lookups.
    listing: Listing,
    running: OnceLock<Vec<Running>>,
}

impl Sessions {
    pub fn open(flavor: Flavor, environment: &Environment, path: Option<&Path>) -> Self {
        let own = Layout::of_user(flavor, environment);
        let other = if flavor == Flavor::Omp {
            Flavor::Pi
        } else {
            Flavor::Omp
        };
        let shared = path.is_none() && own.sessions == Layout::of_user(other, environment).sessions;
        let layout = if let Some(path) = path {
            own.at(path)
        } else {
            own
        };
        Self {
            flavor,
            environment: environment.clone(),
            layout,
            shared,
            listing: Listing::default(),
            running: OnceLock::new(),
        }
    }

    pub fn archive(&self) -> Option<PathBuf> {
        self.layout.archive().filter(|_| self.flavor == Flavor::Omp)
    }

    fn every_log(&self) -> Result<Vec<Entry>> {
        if self.root().is_file() {
            return Ok(vec![
                self.entry_at(self.root())?
                    .ok_or_else(|| summary::not_a_session(self.root()))?,
            ]);
        }
        let mut entries = self.logs_under(&self.layout.sessions)?;
        if let Some(archive) = self.archive() {
            let live: FxHashSet<String> = entries.iter().map(|entry| entry.id.clone()).collect();
            entries.extend(
                self.logs_under(&archive)?
                    .into_iter()
                    .filter(|entry| !live.contains(&entry.id)),
            );
        }
        Ok(entries)
    }

    fn logs_under(&self, root: &Path) -> Result<Vec<Entry>> {
        let children = files::children(root)?;
        let stems: FxHashSet<String> = children
            .iter()
            .filter_map(|child| Some(paths::stem(&child.name)?.into()))
            .collect();
        let mut entries = Vec::new();
        for child in children {
            if !child.is_folder {
                entries.extend(self.entry(child));
            } else if paths::id_in(&child.name).is_none() && !stems.contains(&child.name) {
                entries.extend(
                    files::children(&child.path)?
                        .into_iter()
                        .filter_map(|file| self.entry(file)),
                );
            }
        }
        Ok(entries)
    }

    pub fn running(&self) -> &[Running] {
        self.running
            .get_or_init(|| process::running(&[self.flavor.program()], &self.environment.home))
    }

    /// Whether omp's note for some terminal names the log. The note outlasts the program.
    fn was_last_in_a_terminal(&self, entry: &Entry) -> bool {
        let notes =
            files::children(&self.layout.agent.join("terminal-sessions")).unwrap_or_default();
        notes
            .iter()
            .any(|note| files::read_text(&note.path).is_ok_and(|text| text.contains(&entry.id)))
    }

    fn entry(&self, file: files::Child) -> Option<Entry> {
        let stem = paths::stem(&file.name).filter(|_| !file.is_folder)?;
        let named = paths::id_in(&file.name);
        // A log that cannot be read stays in the list, so that its error is seen.
        let head = (self.shared || named.is_none())
            .then(|| Head::of_file(&file.path).ok().flatten())
            .flatten();
        if self.shared && head.as_ref().map_or(Flavor::Pi, Head::flavor) != self.flavor {
            return None;
        }
        let id = named
            .map(String::from)
            .or_else(|| head?.id)
            .unwrap_or_else(|| stem.into());
        Some(Entry {
            id,
            path: file.path,
        })
    }
}

impl Store for Sessions {
    fn archiving(&self) -> &dyn Archiving {
        self
    }

    fn root(&self) -> &Path {
        &self.layout.sessions
    }

    fn kind(&self) -> StoreKind {
        if self.layout.is_lone_file() {
            StoreKind::LoneFile
        } else {
            StoreKind::Folder
        }
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        Ok(self.listing.entries(|| self.every_log())?.into())
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        self.listing.find(id, || self.every_log())
    }

    fn entry_at(&self, path: &Path) -> Result<Option<Entry>> {
        let head = if path.is_file() {
            Head::of_file(path)?
        } else {
            None
        };
        // omp opens pi's logs, and kept the same ones before it had a title slot.
        let is_own = |head: &Head| {
            head.flavor() == self.flavor || !self.shared && path.starts_with(self.root())
        };
        Ok(head.filter(is_own).and_then(|head| {
            Some(Entry {
                id: head.id?,
                path: path.into(),
            })
        }))
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        summary::summary(&entry.path)
    }

    fn is_archived(&self, entry: &Entry) -> Result<bool> {
        Ok(self
            .archive()
            .is_some_and(|archive| entry.path.starts_with(archive)))
    }

    fn files(&self, entry: &Entry) -> Result<Vec<PathBuf>> {
        let beside = paths::side_folder(&entry.path);
        Ok(beside.map_or_else(
            || vec![entry.path.clone()],
            |folder| files::with_folder(&entry.path, &folder),
        ))
    }

    fn watch(&self, entry: &Entry) -> Watch {
        Watch::Summary(vec![entry.path.clone()])
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        Reader::new(self.flavor, &self.layout.blobs(&entry.path)).log(&entry.path, notes)
    }

    fn is_running(&self) -> Option<bool> {
        Some(!self.running().is_empty())
    }

    /// omp writes nothing to a log until the next prompt. Under an editor it has no terminal, and may have any open.
    fn usage(&self, entry: &Entry) -> Usage {
        let has_it = |client: &Running| {
            let is_served = |argument: &OsString| {
                argument == "acp" || argument.as_encoded_bytes().starts_with(b"--mode")
            };
            client.mentions(&entry.id) || client.arguments.iter().any(is_served)
        };
        let running = self.running();
        Usage::held_if(
            running.iter().any(has_it) || !running.is_empty() && self.was_last_in_a_terminal(entry),
        )
    }

    fn kin(&self, entry: &Entry) -> Result<Option<String>> {
        Ok(Head::of_file(&entry.path)?.and_then(|head| head.original))
    }

    fn resume(&self, id: &str, options: &WriteOptions) -> Resume {
        let root = self.root().to_string_lossy();
        let is_own =
            self.layout.sessions == Layout::of_user(self.flavor, &self.environment).sessions;
        let flag = if self.flavor == Flavor::Omp {
            "--resume"
        } else {
            "--session"
        };
        let session = if self.layout.is_lone_file() {
            &root
        } else {
            id
        };
        let steps = (!is_own && !self.layout.is_lone_file()).then(|| match self.root().parent() {
            _ if self.layout.flat => format!("first set PI_CODING_AGENT_SESSION_DIR to {root}"),
            Some(agent) if self.root().ends_with("sessions") => {
                format!("first set PI_CODING_AGENT_DIR to {}", agent.display())
            }
            _ => format!("in place of the id, give the path of its log in {root}"),
        });
        Resume {
            steps,
            ..Resume::with_model_flag(&[self.flavor.program(), flag, session], options)
        }
    }

    fn format(&self) -> Result<Option<String>> {
        Ok(Some(format!("JSON Lines, version {VERSION}")))
    }
}
