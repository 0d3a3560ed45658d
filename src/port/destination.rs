//! A store or a folder of exports, as something that keeps many copies.

use std::collections::HashSet;
use std::path::Path;

use uuid::Uuid;

use super::Options;
use crate::clients::{Store, Writer};
use crate::storage::files;
use crate::storage::plan::{Plan, Role};
use crate::ucf::{Notes, Session};
use crate::{Result, export};

/// An export's name ends in this much of a UUID, which is the export's id.
const EXPORT_ID: usize = 12;

#[derive(Clone, Copy)]
pub(super) enum Destination<'a> {
    Store(&'a dyn Store, &'a dyn Writer),
    Folder(&'a Path, export::Format),
}

impl<'a> Destination<'a> {
    pub fn root(self) -> &'a Path {
        match self {
            Self::Store(store, _) => store.root(),
            Self::Folder(folder, _) => folder,
        }
    }

    pub fn writer(self) -> Option<&'a dyn Writer> {
        if let Self::Store(_, writer) = self { Some(writer) } else { None }
    }

    /// The id that a copy goes by here.
    pub fn id(self, uuid: Uuid, chosen: Option<&str>) -> Result<String> {
        match (self, chosen) {
            (Self::Store(_, writer), Some(chosen)) => writer.chosen_id(chosen),
            (Self::Store(_, writer), None) => Ok(writer.id(uuid)),
            (Self::Folder(..), _) => Ok(uuid.simple().to_string()[..EXPORT_ID].into()),
        }
    }

    /// The id of every session that is here, whoever wrote it.
    pub fn ids(self) -> Result<HashSet<String>> {
        Ok(match self {
            Self::Store(store, _) if !store.exists() => HashSet::new(),
            Self::Store(store, _) => store.entries()?.into_iter().map(|entry| entry.id).collect(),
            Self::Folder(folder, format) => {
                let ending = format!(".{}", format.extension());
                let id = |file: files::Child| Some(file.name.strip_suffix(&ending)?.rsplit_once('-')?.1.to_owned());
                files::children(folder)?.into_iter().filter_map(id).collect()
            }
        })
    }

    pub fn holds(self, id: &str) -> Result<bool> {
        match self {
            Self::Store(store, _) => Ok(store.exists() && store.find(id)?.is_some()),
            Self::Folder(..) => Ok(self.ids()?.contains(id)),
        }
    }

    pub fn plan(self, session: &'a Session, id: &str, options: &Options, notes: &mut Notes) -> Result<Plan<'a>> {
        match self {
            Self::Store(_, writer) => writer.plan(session, id, notes),
            Self::Folder(folder, format) => {
                let path = folder.join(format!("{}-{id}.{}", export::slug(session), format.extension()));
                let (mut plan, reasoning) = (Plan { path: path.clone(), ..Plan::default() }, options.reasoning);
                plan.file(Role::Log, path, move |out| format.write(out, session, reasoning));
                Ok(plan)
            }
        }
    }
}
