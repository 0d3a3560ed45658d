//! Whether the session that a copy was made of still exists. Clients delete old sessions, and then the copy is all.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::{Import, Origin, Source, Whence};
use crate::client::Entry;
use crate::client::kit::cache::Memo;
use crate::{Environment, clients};

/// Each store is listed once.
pub struct Originals<'a> {
    environment: &'a Environment,
    /// By client and path. `None` for a store that cannot be read.
    stores: Memo<(String, Option<String>), Option<Listed>>,
}

struct Listed {
    source: Option<Source>,
    entries: HashMap<String, Entry>,
}

impl<'a> Originals<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self {
            environment,
            stores: Memo::default(),
        }
    }

    fn store(&self, client: &str, path: Option<&String>) -> Arc<Option<Listed>> {
        self.stores.get((client.into(), path.cloned()), || {
            let source = clients::named(client)
                .map(|client| Source::new(client, self.environment, path.map(Path::new)));
            let existing = source.as_ref().filter(|source| source.store.exists());
            let entries = existing
                .map_or(Ok(Vec::new()), |source| source.store.entries())
                .ok()?;
            Some(Listed {
                source,
                entries: entries
                    .into_iter()
                    .map(|entry| (entry.id.clone(), entry))
                    .collect(),
            })
        })
    }

    /// Whether its client's own store has all that the copy has. A store that cannot be read is taken to.
    pub fn stands_for(&self, import: &Import) -> bool {
        let store = self.store(&import.origin.source, None);
        let Some(Listed { source, entries }) = &*store else {
            return true;
        };
        let Some((source, entry)) = source.as_ref().zip(entries.get(&import.origin.id)) else {
            return false;
        };
        // The same session may have gone further on the machine that the copy came from.
        let is_as_far = || match source.store.summary(entry) {
            Ok(Some(summary)) => summary
                .updated_at
                .is_none_or(|time| time >= import.entry.updated_at),
            _ => false,
        };
        *import.whence() == Whence::OwnStore || is_as_far()
    }

    /// Whether it was read in a store that no longer has it, or cannot be read.
    pub fn has_left_its_store(&self, origin: &Origin, whence: &Whence) -> bool {
        let path = match whence {
            Whence::OwnStore => None,
            Whence::Store(path) => Some(path),
            Whence::File(_) | Whence::Stream => return false,
        };
        let has_it = |path| matches!(&*self.store(&origin.source, path), Some(listed) if listed.entries.contains_key(&origin.id));
        !has_it(path) && !has_it(None)
    }
}
