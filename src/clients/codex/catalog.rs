//! Every rollout in a store, by the ids in its name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::rollout::Name;
use crate::Result;
use crate::storage::files;

#[derive(Default)]
pub struct Catalog {
    /// Each thread's files, the newest last.
    pub threads: HashMap<String, Vec<PathBuf>>,
    /// The files that a revert started.
    reverts: HashMap<String, PathBuf>,
}

impl Catalog {
    pub fn add(&mut self, folder: &Path, depth: usize) -> Result<()> {
        for child in files::children(folder)? {
            if child.is_folder && depth > 0 {
                self.add(&child.path, depth - 1)?;
            } else if let Some(Name { thread, rollout }) = Name::parse(&child.name) {
                if rollout != thread {
                    self.reverts.insert(rollout.into(), child.path.clone());
                }
                self.threads
                    .entry(thread.into())
                    .or_default()
                    .push(child.path);
            }
        }
        Ok(())
    }

    pub fn rollout(&self, id: &str) -> Option<&PathBuf> {
        let is_first = |path: &&PathBuf| Name::of(path).is_some_and(|name| name.rollout == id);
        self.reverts
            .get(id)
            .or_else(|| self.threads.get(id)?.iter().rfind(is_first))
    }
}
