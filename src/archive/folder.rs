//! An archive's folder: `archive.json`, and the snapshots in `<client>/<id>.<digest>/`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::manifest::{self, MANIFEST, MARKER, Versioned};
use super::snapshot::{self, Snapshot};
use crate::catalog::{Origin, Source};
use crate::client::Client;
use crate::clients::{self, CLIENTS};
use crate::error::At;
use crate::storage::files;
use crate::{Environment, Error, Result};

/// A folder of sessions, each in its client's own form.
#[derive(Clone)]
pub struct Archive {
    /// Where it is.
    pub folder: PathBuf,
    /// What is wrong with it as a whole.
    pub warnings: Vec<String>,
    /// The snapshots' folders, by their client and the stem of their name.
    snapshots: Arc<HashMap<&'static Client, HashMap<String, Vec<PathBuf>>>>,
}

/// What an archive has of one client.
#[derive(Default)]
pub(super) struct Inventory {
    /// The snapshot that stands for each session.
    pub sessions: BTreeMap<String, Snapshot>,
    /// The snapshots that cannot be used, unless a whole one is as new.
    pub damaged: Vec<PathBuf>,
}

impl Archive {
    /// The archive in a folder. One session's folder in an archive is an archive too.
    pub fn open(folder: &Path) -> Result<Self> {
        if !folder.exists() {
            return Err(Error::refused(
                format!("there is no archive at {}", folder.display()),
                "check the path; `chatport backup` makes one",
            ));
        }
        let archive = Self::list(folder)?;
        if !folder.join(MARKER).exists() && archive.is_empty() {
            return Err(Error::refused(
                format!("{} is no archive: it has no {MARKER}", folder.display()),
                "name a folder that `chatport backup` wrote",
            ));
        }
        Ok(archive)
    }

    /// The same, of a folder that may be missing or empty.
    pub(super) fn list(folder: &Path) -> Result<Self> {
        let mut snapshots: HashMap<_, HashMap<String, Vec<PathBuf>>> = HashMap::new();
        let mut warnings = Vec::new();
        let is_marked = folder.join(MARKER).exists();
        if !is_marked && Self::is_snapshot(folder) {
            let Snapshot {
                client, manifest, ..
            } = Snapshot::load(folder)?;
            snapshots
                .entry(client)
                .or_default()
                .insert(snapshot::stem(&manifest.id), vec![folder.into()]);
            return Ok(Self {
                folder: folder.into(),
                warnings,
                snapshots: snapshots.into(),
            });
        }
        for shelf in files::children(folder)?
            .into_iter()
            .filter(|child| child.is_folder)
        {
            let client = clients::named(&shelf.name).filter(|client| client.name == shelf.name);
            let found = match files::children(&shelf.path) {
                Ok(found) => found,
                Err(error) => {
                    warnings.extend(client.map(|_| error.to_string()));
                    continue;
                }
            };
            let mut found = Vec::from_iter(found.into_iter().filter(|child| child.is_folder));
            let has_snapshots = || found.iter().any(|child| Self::is_snapshot(&child.path));
            match client {
                // Without the marker, it may be anybody's folder of that name.
                Some(client) if is_marked || has_snapshots() => {
                    found.sort_unstable_by(|a, b| a.name.cmp(&b.name));
                    let by_stem = snapshots.entry(client).or_default();
                    for child in found {
                        let stem = child.name.split('.').next().unwrap_or_default();
                        by_stem.entry(stem.into()).or_default().push(child.path);
                    }
                }
                None if is_marked && has_snapshots() => warnings.push(format!(
                    "{} is of a client that this chatport does not know; look for a newer chatport",
                    shelf.path.display()
                )),
                _ => {}
            }
        }
        if let Err(error) = Self::check_marker(folder) {
            warnings.push(format!("{error}; the sessions that can be read are used"));
        }
        Ok(Self {
            folder: folder.into(),
            warnings,
            snapshots: snapshots.into(),
        })
    }

    /// Many other programs have a `manifest.json`.
    pub(super) fn is_snapshot(folder: &Path) -> bool {
        let path = folder.join(MANIFEST);
        path.is_file() && files::read_text(&path).is_ok_and(|text| text.contains(r#""savedAt""#))
    }

    pub(super) fn check_marker(folder: &Path) -> Result<()> {
        let path = folder.join(MARKER);
        if !path.try_exists().at(&path)? {
            return Err(manifest::damaged(&path, "is missing"));
        }
        manifest::read(&path, |marker: &Versioned| marker.version).map(drop)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.snapshots.values().all(HashMap::is_empty)
    }

    /// The clients that it has sessions of.
    pub(super) fn clients(&self) -> impl Iterator<Item = &'static Client> {
        CLIENTS
            .iter()
            .copied()
            .filter(|client| self.snapshots.contains_key(client))
    }

    /// The folders that are named after a session.
    pub(super) fn folders(&self, client: &'static Client, id: &str) -> &[PathBuf] {
        let found = self
            .snapshots
            .get(client)
            .and_then(|by_stem| by_stem.get(&snapshot::stem(id)));
        found.map_or(&[], Vec::as_slice)
    }

    /// The snapshots of a session whose manifests can be read.
    pub(super) fn versions(&self, client: &'static Client, id: &str) -> Vec<Snapshot> {
        let loaded = self
            .folders(client, id)
            .iter()
            .filter_map(|folder| Snapshot::load(folder).ok());
        loaded
            .filter(|found| found.client == client && found.manifest.id == id)
            .collect()
    }

    /// The snapshot that stands for a session.
    pub(super) fn find(&self, session: &Origin) -> Option<Snapshot> {
        let versions = self.versions(clients::named(&session.source)?, &session.id);
        versions
            .into_iter()
            .filter(|version| version.check_sizes().is_ok())
            .max_by(preference)
    }

    /// Reads the manifests of a client's snapshots, those with a stem that is not wanted aside.
    pub(super) fn inventory(
        &self,
        client: &'static Client,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Inventory {
        let by_stem = self.snapshots.get(client).into_iter().flatten();
        let folders = Vec::from_iter(
            by_stem
                .filter(|(stem, _)| is_wanted(stem))
                .flat_map(|(_, folders)| folders),
        );
        let load = |folder: &&PathBuf| {
            let snapshot = Snapshot::load(folder)
                .ok()
                .filter(|snapshot| snapshot.client == client);
            let is_whole = snapshot
                .as_ref()
                .is_some_and(|snapshot| snapshot.check_sizes().is_ok());
            (snapshot, is_whole)
        };
        let loaded: Vec<_> = folders.par_iter().map(load).collect();
        let mut inventory = Inventory::default();
        let mut faulty = Vec::new();
        for (folder, (snapshot, is_whole)) in folders.into_iter().zip(loaded) {
            match snapshot {
                Some(snapshot) if is_whole => {
                    let id = &snapshot.manifest.id;
                    if inventory
                        .sessions
                        .get(id)
                        .is_none_or(|other| preference(&snapshot, other).is_gt())
                    {
                        inventory.sessions.insert(id.clone(), snapshot);
                    }
                }
                other => faulty.push((folder, other)),
            }
        }
        let is_made_up_for = |Snapshot { manifest, .. }: &Snapshot| {
            inventory
                .sessions
                .get(&manifest.id)
                .is_some_and(|whole| whole.manifest.updated_at >= manifest.updated_at)
        };
        let damaged = faulty
            .into_iter()
            .filter(|(_, snapshot)| !snapshot.as_ref().is_some_and(is_made_up_for));
        inventory.damaged = damaged.map(|(folder, _)| folder.clone()).collect();
        inventory.damaged.sort();
        inventory
    }

    /// Its sessions, as a source for each client that has any.
    pub fn sources(&self, environment: &Environment) -> Vec<Source> {
        self.clients()
            .map(|client| super::store::whole(self, client, environment))
            .collect()
    }
}

/// Of a session's snapshots, the one that was active last; then one whose folder is on this machine; then the newest.
fn preference(one: &Snapshot, other: &Snapshot) -> std::cmp::Ordering {
    let rank = |Snapshot { manifest, .. }: &Snapshot| {
        let is_here = manifest
            .cwd
            .as_deref()
            .is_some_and(|cwd| Path::new(cwd).is_dir());
        (
            manifest.updated_at,
            is_here,
            manifest.saved_at,
            manifest.bytes(),
        )
    };
    rank(one)
        .cmp(&rank(other))
        .then_with(|| one.folder.cmp(&other.folder))
}
