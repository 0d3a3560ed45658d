//! The tree of JSON files that OpenCode kept up to 1.1, with a file for each session, message and part.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::export::SessionInfo;
use crate::client::kit::{cache, children};
use crate::clients::opencode::common::children::Stored;
use crate::clients::opencode::common::records::{Header, Info, Part, Record};
use crate::clients::opencode::common::whole_text;
use crate::error::{At, Result};
use crate::storage::files::{self, Child};
use crate::ucf::{Note, Notes};

/// One `storage` folder.
pub struct Tree {
    root: PathBuf,
    sessions: OnceLock<BTreeMap<String, PathBuf>>,
    children: OnceLock<FxHashMap<String, Vec<String>>>,
}

impl Tree {
    pub fn new(root: PathBuf) -> Self {
        Self {
            root,
            sessions: OnceLock::new(),
            children: OnceLock::new(),
        }
    }

    /// The folder of the tree that holds this file, if it lies where a session's does: `session/<project>/<id>.json`.
    pub fn root_of(file: &Path) -> Option<&Path> {
        let sessions = file
            .parent()?
            .parent()
            .filter(|folder| folder.ends_with("session"))?;
        sessions.parent().filter(|_| {
            file.file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with("ses"))
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Each session's file, by id.
    pub fn sessions(&self) -> Result<&BTreeMap<String, PathBuf>> {
        cache::get_or_load(&self.sessions, || {
            let mut sessions = BTreeMap::new();
            for project in files::children(&self.root.join("session"))?
                .iter()
                .filter(|child| child.is_folder)
            {
                sessions.extend(
                    json_files(&project.path)?
                        .into_iter()
                        .filter(|(id, _)| id.starts_with("ses")),
                );
            }
            Ok(sessions)
        })
    }

    pub fn header(file: &Path, notes: &mut Notes) -> Result<Header> {
        let info: SessionInfo = serde_json::from_str(&whole_text(file, notes)?).at(file)?;
        let id = file
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Ok(Header {
            id,
            ..info.header(notes)
        })
    }

    pub fn load(&self, id: &str, notes: &mut Notes) -> Result<Option<Stored>> {
        let Some(file) = self.sessions()?.get(id) else {
            return Ok(None);
        };
        let header = Self::header(file, notes)?;
        Ok(Some(Stored {
            header,
            records: self.records(id, notes)?,
            children: self.children(id).into(),
        }))
    }

    fn children(&self, id: &str) -> &[String] {
        let children = self.children.get_or_init(|| {
            let mut children = FxHashMap::<_, Vec<_>>::default();
            // The ids of sessions descend with time.
            for file in self.sessions().into_iter().flat_map(BTreeMap::values).rev() {
                if let Ok(Header {
                    id,
                    parent: Some(parent),
                    ..
                }) = Self::header(file, &mut Notes::default())
                {
                    children.entry(parent).or_default().push(id);
                }
            }
            children
        });
        children.get(id).map_or(&[], Vec::as_slice)
    }

    /// The files of a session and of its descendants.
    pub fn files(&self, id: &str) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for member in children::family(id, |parent| {
            self.children(parent).iter().map(String::as_str)
        }) {
            paths.extend(self.sessions()?.get(member).cloned());
            for (message, file) in json_files(&self.messages(member))? {
                paths.push(file);
                paths.extend(json_files(&self.root.join("part").join(message))?.into_values());
            }
        }
        Ok(paths)
    }

    /// A session's messages, with their parts.
    pub fn records(&self, session: &str, notes: &mut Notes) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for (id, file) in json_files(&self.messages(session))? {
            let mut parts = Vec::new();
            for (_, file) in json_files(&self.root.join("part").join(&id))? {
                parts.extend(text(&file, notes).and_then(|json| Part::parse(&json, notes)));
            }
            records.push(Record::salvaged(
                id,
                text(&file, notes).and_then(|json| Info::parse(&json, notes)),
                parts,
            ));
        }
        Record::sort(&mut records);
        Ok(records)
    }

    /// The folder of a session's messages.
    pub fn messages(&self, session: &str) -> PathBuf {
        self.root.join("message").join(session)
    }
}

fn text(file: &Path, notes: &mut Notes) -> Option<String> {
    whole_text(file, notes)
        .inspect_err(|_| notes.add(Note::DamagedRecord))
        .ok()
}

/// The JSON files in a folder, by their names without the extension.
fn json_files(folder: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let named = |child: Child| Some((child.name.strip_suffix(".json")?.to_owned(), child.path));
    Ok(files::children(folder)?
        .into_iter()
        .filter_map(named)
        .collect())
}
