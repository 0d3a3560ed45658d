//! A client's sessions in an archive, as a store like any other.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::folder::Inventory;
use super::manifest::{MANIFEST, damaged};
use super::snapshot::{self, Snapshot};
use super::unpack::Unpacked;
use super::{Archive, Kept};
use crate::catalog::{Imports, Source};
use crate::client::{Binding, Client, Entry, Store, StoreKind, Summary, Writable};
use crate::storage::plan::SignOfUse;
use crate::storage::prefilter::Prefilter;
use crate::transaction::Journal;
use crate::ucf::{Notes, Session};
use crate::{Environment, Error, Result, clients};

struct Snapshots {
    archive: Archive,
    inventory: Inventory,
    environment: Environment,
}

/// All that an archive has of a client.
pub fn whole(archive: &Archive, client: &'static Client, environment: &Environment) -> Source {
    source(
        archive,
        client,
        archive.inventory(client, |_| true),
        environment,
        Kept::InArchive,
    )
}

/// The sessions of an archive that the `live` stores do not have.
pub fn missing_from(
    live: &[Source],
    archive: &Archive,
    environment: &Environment,
    only: Option<&'static Client>,
) -> Vec<Source> {
    let missing = |client: &'static Client| {
        let own = live.iter().find(|source| source.client == client);
        // Of a store that cannot be read, nothing is known to be missing.
        let entries = own
            .map_or(Ok(Vec::new()), |source| source.store.entries())
            .ok()?;
        let present =
            HashSet::<_>::from_iter(entries.iter().map(|entry| snapshot::stem(&entry.id)));
        let mut sessions = archive
            .inventory(client, |stem| !present.contains(stem))
            .sessions;
        sessions.retain(|id, _| !present.contains(&snapshot::stem(id)));
        // A thread stands for its agent's session in a list, and must not hide one that is still there.
        for Snapshot { manifest, .. } in sessions.values_mut() {
            manifest.agent.take_if(|agent| {
                let mut stores = live
                    .iter()
                    .filter(|source| source.client.name == agent.source);
                stores.any(|source| {
                    source
                        .store
                        .find(&agent.id)
                        .is_ok_and(|found| found.is_some())
                })
            });
        }
        let inventory = Inventory {
            sessions,
            damaged: Vec::new(),
        };
        (!inventory.sessions.is_empty())
            .then(|| source(archive, client, inventory, environment, Kept::OnlyInBackup))
    };
    let clients = Vec::from_iter(
        archive
            .clients()
            .filter(|client| only.is_none_or(|only| only == *client)),
    );
    clients.into_par_iter().filter_map(missing).collect()
}

fn source(
    archive: &Archive,
    client: &'static Client,
    inventory: Inventory,
    environment: &Environment,
    kept: Kept,
) -> Source {
    let histories = inventory.sessions.iter().map(|(id, snapshot)| {
        (
            id.clone(),
            snapshot.history(&SignOfUse::File(snapshot.folder.clone())),
        )
    });
    let imports = Imports::new(Journal::of(histories));
    let store = Snapshots {
        archive: archive.clone(),
        inventory,
        environment: environment.clone(),
    };
    Source::kept(client, environment, Box::new(store), imports, kept)
}

impl Snapshots {
    fn snapshot(&self, entry: &Entry) -> Result<&Snapshot> {
        let found = self
            .inventory
            .sessions
            .get(&entry.id)
            .filter(|snapshot| snapshot.folder == entry.path);
        found.ok_or_else(|| fault_of(&entry.path))
    }

    fn with_unpacked<T>(
        &self,
        entry: &Entry,
        job: impl FnOnce(&dyn Store, &Entry) -> Result<T>,
    ) -> Result<T> {
        let snapshot = self.snapshot(entry)?;
        let agent = Snapshot::load(&snapshot.folder)?
            .manifest
            .agent
            .and_then(|agent| self.archive.find(&agent));
        let unpacked = Unpacked::new(&self.environment, snapshot, agent.as_ref())?;
        job(&*unpacked.store, &unpacked.entry).map_err(|error| unpacked.blame(error))
    }
}

/// Why a snapshot cannot be used.
fn fault_of(folder: &Path) -> Error {
    let fault = Snapshot::load(folder)
        .and_then(|snapshot| snapshot.check_sizes())
        .err();
    fault.unwrap_or_else(|| {
        damaged(
            &folder.join(MANIFEST),
            "is of another client than the folder that it lies in",
        )
    })
}

impl Writable for Snapshots {}

impl Store for Snapshots {
    fn root(&self) -> &Path {
        &self.archive.folder
    }

    fn kind(&self) -> StoreKind {
        StoreKind::Folder
    }

    /// A damaged snapshot is among them under its folder's name, so that its error is seen.
    fn entries(&self) -> Result<Vec<Entry>> {
        let Inventory { sessions, damaged } = &self.inventory;
        let named = |folder: &PathBuf| Entry {
            id: folder
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            path: folder.clone(),
        };
        Ok(sessions
            .values()
            .map(Snapshot::entry)
            .chain(damaged.iter().map(named))
            .collect())
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        Ok(self.inventory.sessions.get(id).map(Snapshot::entry))
    }

    fn entry_at(&self, _: &Path) -> Result<Option<Entry>> {
        Ok(None)
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        Ok(Some(self.snapshot(entry)?.manifest.summary()))
    }

    fn kin(&self, entry: &Entry) -> Result<Option<String>> {
        Ok(self.snapshot(entry)?.manifest.kin.clone())
    }

    fn is_archived(&self, entry: &Entry) -> Result<bool> {
        Ok(self.snapshot(entry)?.manifest.put_away)
    }

    fn files(&self, entry: &Entry) -> Result<Vec<PathBuf>> {
        let snapshot = self.snapshot(entry)?;
        Ok(snapshot
            .manifest
            .files
            .iter()
            .map(|file| snapshot.path(file))
            .collect())
    }

    fn fingerprint(&self, entry: &Entry) -> Result<String> {
        let snapshot = self.snapshot(entry)?;
        let agent = snapshot
            .manifest
            .agent
            .as_ref()
            .and_then(|agent| self.archive.find(agent));
        let names = [snapshot]
            .into_iter()
            .chain(&agent)
            .filter_map(|snapshot| snapshot.folder.file_name()?.to_str());
        Ok(Vec::from_iter(names).join(" "))
    }

    fn may_match(&self, entry: &Entry, prefilter: &Prefilter) -> Result<bool> {
        self.with_unpacked(entry, |store, entry| store.may_match(entry, prefilter))
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        let session = self.with_unpacked(entry, |store, entry| store.read(entry, notes))?;
        // A client may keep titles in a file that lists all of its sessions.
        let title = self
            .snapshot(entry)?
            .manifest
            .title
            .clone()
            .or(session.title);
        Ok(Session { title, ..session })
    }

    fn bindings(&self) -> Result<Vec<Binding>> {
        let binding = |Snapshot { manifest, .. }: &Snapshot| {
            let agent = manifest.agent.as_ref()?;
            Some(Binding {
                thread: manifest.id.clone(),
                client: clients::named(&agent.source)?.name,
                session: agent.id.clone(),
            })
        };
        Ok(self
            .inventory
            .sessions
            .values()
            .filter_map(binding)
            .collect())
    }

    fn format(&self) -> Result<Option<String>> {
        Ok(Some("archive".into()))
    }
}
