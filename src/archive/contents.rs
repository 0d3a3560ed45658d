//! What a session in a store consists of.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::client::archive::Area;
use crate::client::{Entry, Store, StoreKind};
use crate::storage::plan::Role;
use crate::{Error, Result};

pub struct Contents {
    /// The one that makes the session visible comes last.
    pub files: Vec<Placed>,
    /// What selects its rows.
    pub keys: Vec<String>,
}

/// A file in an area.
pub struct Placed {
    pub path: PathBuf,
    pub area: &'static str,
    /// Its path in that.
    pub within: PathBuf,
}

pub fn areas(store: &dyn Store) -> Vec<Area> {
    let mut areas = store.archiving().areas();
    if areas.is_empty() && store.kind() == StoreKind::Folder {
        areas.push(Area::new(Area::SESSIONS, store.root(), Role::Log));
    }
    areas
}

impl Contents {
    pub fn of(store: &dyn Store, entry: &Entry, areas: &[Area]) -> Result<Self> {
        let archiving = store.archiving();
        let mut own = store.files(entry)?;
        let mut keys = archiving.keys(entry, &own)?;
        let mut paths = archiving.attachments(&own, &keys)?;
        paths.retain(|path| path.is_file());
        own.reverse();
        own.sort_by_key(|path| *path == entry.path);
        paths.append(&mut own);
        let files = distinct(paths)
            .into_iter()
            .map(|path| Placed::among(areas, path))
            .collect::<Result<_>>()?;
        keys = distinct(keys);
        if keys.is_empty() && Vec::is_empty(&files) {
            return Err(Error::refused(
                "chatport cannot yet archive sessions of this kind",
                "export it as UCF instead",
            ));
        }
        Ok(Self { files, keys })
    }
}

fn distinct<T: Clone + Eq + std::hash::Hash>(mut items: Vec<T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(item.clone()));
    items
}

impl Placed {
    fn among(areas: &[Area], path: PathBuf) -> Result<Self> {
        let is_below = |rest: &&Path| {
            rest.components()
                .all(|part| matches!(part, std::path::Component::Normal(_)))
        };
        let place = |area: &Area| {
            Some((
                area.name,
                path.strip_prefix(&area.folder)
                    .ok()
                    .filter(is_below)?
                    .to_owned(),
            ))
        };
        let (area, within) = areas.iter().find_map(place).ok_or_else(|| {
            Error::refused(
                format!("{} lies outside its client's store", path.display()),
                "move it there",
            )
        })?;
        Ok(Self { path, area, within })
    }

    /// Its name in a manifest.
    pub fn name(&self) -> Result<String> {
        let parts: Option<Vec<&str>> = self.within.iter().map(|part| part.to_str()).collect();
        let parts = parts.ok_or_else(|| {
            Error::refused(
                format!("the name of {} is not Unicode", self.path.display()),
                "rename it",
            )
        })?;
        Ok(format!("{}/{}", self.area, parts.join("/")))
    }
}
