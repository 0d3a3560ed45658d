//! A folder of UCF files, as a store for each client that they come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::manifest::MARKER;
use super::{Archive, Kept};
use crate::catalog::{Imports, Original, Source};
use crate::client::{Client, Entry, Store, StoreKind, Summary, Writable};
use crate::storage::files;
use crate::storage::prefilter::Prefilter;
use crate::ucf::{Notes, Session, title};
use crate::{Environment, Error, Result, clients};

/// Stands in where a file names no client that is known.
static UNKNOWN: Client = Client::new(
    "json",
    "UCF",
    |environment| environment.home.clone(),
    |_, _| Box::new(Documents::default()),
);

#[derive(Default)]
struct Documents {
    folder: PathBuf,
    /// Each session's newest file, by its id.
    sessions: BTreeMap<String, (PathBuf, Summary)>,
    unreadable: Vec<PathBuf>,
}

fn paths(folder: &Path) -> Vec<PathBuf> {
    let found = files::children(folder).unwrap_or_default().into_iter();
    let mut paths = Vec::from_iter(
        found
            .filter(|file| file.name.to_lowercase().ends_with(".json") && file.path.is_file())
            .map(|file| file.path),
    );
    paths.sort();
    paths
}

/// Whether a folder is one of UCF files, rather than an archive.
pub fn are_in(folder: &Path) -> bool {
    !folder.join(MARKER).exists()
        && !Archive::is_snapshot(folder)
        && !paths(folder).is_empty()
        && Archive::open(folder).is_err()
}

pub fn sources(environment: &Environment, folder: &Path) -> Vec<Source> {
    let summarized: Vec<_> = paths(folder)
        .into_par_iter()
        .map(|path| (summarize(&path).ok(), path))
        .collect();
    let mut stores: BTreeMap<&str, (&'static Client, Documents)> = BTreeMap::new();
    for (found, path) in summarized {
        let client = found.as_ref().map_or(&UNKNOWN, |(client, ..)| client);
        let (_, store) = stores.entry(client.name).or_insert_with(|| {
            (
                client,
                Documents {
                    folder: folder.into(),
                    ..Documents::default()
                },
            )
        });
        match found {
            Some((_, id, summary)) => {
                if store
                    .sessions
                    .get(&id)
                    .is_none_or(|(_, other)| other.updated_at < summary.updated_at)
                {
                    store.sessions.insert(id, (path, summary));
                }
            }
            None => store.unreadable.push(path),
        }
    }
    let source = |(client, store)| {
        Source::kept(
            client,
            environment,
            Box::new(store),
            Imports::default(),
            Kept::AsDocuments,
        )
    };
    stores.into_values().map(source).collect()
}

fn summarize(path: &Path) -> Result<(&'static Client, String, Summary)> {
    let original = Original::from_file(path)?;
    let origin = original.origin();
    let session = original.read(&mut Notes::default())?;
    let summary = Summary {
        title: session
            .title
            .or_else(|| title::from_messages(&session.messages)),
        cwd: session.cwd,
        model: session.model,
        created_at: session.created_at,
        updated_at: session.updated_at,
        ..Summary::default()
    };
    Ok((
        clients::named(&origin.source).unwrap_or(&UNKNOWN),
        origin.id,
        summary,
    ))
}

impl Writable for Documents {}

impl Store for Documents {
    fn root(&self) -> &Path {
        &self.folder
    }

    fn kind(&self) -> StoreKind {
        StoreKind::Folder
    }

    /// A file that cannot be read is among them under its name, so that its error is seen.
    fn entries(&self) -> Result<Vec<Entry>> {
        let sessions = self.sessions.iter().map(|(id, (path, _))| Entry {
            id: id.clone(),
            path: path.clone(),
        });
        let named = |path: &PathBuf| Entry {
            id: path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            path: path.clone(),
        };
        Ok(sessions.chain(self.unreadable.iter().map(named)).collect())
    }

    fn entry_at(&self, _: &Path) -> Result<Option<Entry>> {
        Ok(None)
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        match self
            .sessions
            .get(&entry.id)
            .filter(|(path, _)| *path == entry.path)
        {
            Some((_, summary)) => Ok(Some(summary.clone())),
            None => summarize(&entry.path)
                .and_then(|_| Err(Error::unreadable(&entry.path, "it has changed meanwhile"))),
        }
    }

    fn files(&self, entry: &Entry) -> Result<Vec<PathBuf>> {
        Ok(vec![entry.path.clone()])
    }

    /// Its files are indented.
    fn may_match(&self, _: &Entry, _: &Prefilter) -> Result<bool> {
        Ok(true)
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        Original::from_file(&entry.path)?.read(notes)
    }

    fn format(&self) -> Result<Option<String>> {
        Ok(Some("UCF files".into()))
    }
}
