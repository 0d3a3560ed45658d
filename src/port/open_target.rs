//! A store or a folder of exports, as something that keeps many copies.

use std::path::Path;

use uuid::Uuid;

use super::{Options, Source};
use crate::catalog::{self, Import};
use crate::client::{Entry, Store, Writer};
use crate::storage::files;
use crate::storage::plan::{IndexEdit, Plan, Role};
use crate::transaction::{Location, StoreLock};
use crate::ucf::{Notes, Ready};
use crate::{Environment, Result, export};

/// An export's name ends in this much of a UUID, which is the export's id.
const EXPORT_ID: usize = 12;

#[derive(Clone, Copy)]
pub(super) enum OpenTarget<'a> {
    Store(&'a Source, &'a dyn Writer),
    Folder(&'a Path, export::Format),
}

/// The lock on a store, and on those of the agents that it drives.
pub(super) struct Locks {
    pub own: StoreLock,
    _agents: Vec<StoreLock>,
}

impl Locks {
    pub fn take(
        environment: &Environment,
        location: &Location,
        store: Option<&dyn Store>,
    ) -> Result<Self> {
        let own = StoreLock::take(location)?;
        let agents = store
            .into_iter()
            .flat_map(Store::agent_stores)
            .filter(|agent| agent.exists());
        let mut agents: Vec<Location> = agents
            .map(|agent| catalog::location(environment, agent))
            .collect();
        // Two apps must take them in one order, and a second lock on one store would wait for the first.
        let real = |location: &Location| dunce::canonicalize(location.root()).ok();
        agents.sort_by_cached_key(real);
        agents.dedup_by_key(|location| real(location));
        Ok(Self {
            own,
            _agents: agents.iter().map(StoreLock::take).collect::<Result<_>>()?,
        })
    }
}

/// The edits that bring a store's index up to date with these copies.
pub(super) fn index(
    store: Option<&dyn Store>,
    added: &[&Import],
    removed: &[&Import],
) -> Result<Vec<IndexEdit>> {
    let Some(store) = store else {
        return Ok(Vec::new());
    };
    let [added, removed] =
        [added, removed].map(|imports| Vec::from_iter(imports.iter().map(|import| &import.entry)));
    store.index(&added, &removed)
}

impl<'a> OpenTarget<'a> {
    pub fn root(self) -> &'a Path {
        match self {
            Self::Store(source, _) => source.store.root(),
            Self::Folder(folder, _) => folder,
        }
    }

    pub fn location(self, environment: &Environment) -> Location {
        match self {
            Self::Store(source, _) => source.location(),
            Self::Folder(folder, _) => Location::folder(environment, folder),
        }
    }

    pub fn store(self) -> Option<&'a dyn Store> {
        if let Self::Store(source, _) = self {
            Some(&*source.store)
        } else {
            None
        }
    }

    pub fn writer(self) -> Option<&'a dyn Writer> {
        if let Self::Store(_, writer) = self {
            Some(writer)
        } else {
            None
        }
    }

    /// The id that a copy goes by here.
    pub fn id(self, uuid: Uuid, chosen: Option<&str>) -> Result<String> {
        match (self, chosen) {
            (Self::Store(_, writer), Some(chosen)) => writer.chosen_id(chosen),
            (Self::Store(_, writer), None) => Ok(writer.id(uuid)),
            (Self::Folder(..), _) => Ok(uuid.simple().to_string()[..EXPORT_ID].into()),
        }
    }

    /// Every session that is here, whoever wrote it.
    pub fn entries(self) -> Result<Vec<Entry>> {
        match self {
            Self::Store(source, _) if !source.store.exists() => Ok(Vec::new()),
            Self::Store(source, _) => source.store.entries(),
            Self::Folder(folder, format) => {
                let ending = format!(".{}", format.extension());
                let entry = |file: files::Child| {
                    let (_, id) = file.name.strip_suffix(&ending)?.rsplit_once('-')?;
                    Some(Entry {
                        id: id.into(),
                        path: file.path,
                    })
                };
                Ok(files::children(folder)?
                    .into_iter()
                    .filter_map(entry)
                    .collect())
            }
        }
    }

    pub fn find(self, id: &str) -> Result<Option<Entry>> {
        match self.store().filter(|store| store.exists()) {
            Some(store) => store.find(id),
            None => Ok(self.entries()?.into_iter().find(|entry| entry.id == id)),
        }
    }

    pub fn can_resume(self, entry: &Entry) -> Result<bool> {
        self.store()
            .map_or(Ok(true), |store| store.can_resume(entry))
    }

    pub fn plan(
        self,
        ready: &'a Ready,
        id: &str,
        options: &Options,
        notes: &mut Notes,
    ) -> Result<Plan<'a>> {
        match self {
            Self::Store(_, writer) => writer.plan(ready, id, notes),
            Self::Folder(folder, format) => {
                let session = ready.session();
                let path = folder.join(format!(
                    "{}-{id}.{}",
                    export::slug(session),
                    format.extension()
                ));
                let mut plan = Plan {
                    path: path.clone(),
                    ..Plan::default()
                };
                let reasoning = options.shown_reasoning();
                plan.file(Role::Log, path, move |out| {
                    format.write(out, session, reasoning)
                });
                Ok(plan)
            }
        }
    }
}
