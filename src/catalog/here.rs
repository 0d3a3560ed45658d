//! The session that a command means when it names none.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Catalog, Listing, Source};
use crate::Environment;
use crate::storage::files;

/// How near to the working folder a session ran, from the nearest on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nearness {
    /// In that very folder.
    Folder,
    /// In its repository, or in another worktree of it.
    Repository,
    /// So many folders above it, where there is no repository.
    Above(usize),
}

impl<'a> Catalog<'a> {
    /// The conversation that was last active in the working folder, else near it, by its furthest session.
    pub fn last_active(&self, environment: &Environment) -> Option<(Listing<'a>, Nearness)> {
        let home =
            dunce::canonicalize(&environment.home).unwrap_or_else(|_| environment.home.clone());
        let own_repository = repository(&environment.cwd, &home);
        let judge = |cwd: &str| {
            let folder = dunce::canonicalize(cwd).ok()?;
            let above = environment
                .cwd
                .ancestors()
                .position(|above| above == folder);
            match (above, &own_repository) {
                (Some(0), _) => Some(Nearness::Folder),
                (_, Some(own)) => {
                    (repository(&folder, &home)? == *own).then_some(Nearness::Repository)
                }
                (_, None) => above
                    .filter(|_| !home.starts_with(&folder))
                    .map(Nearness::Above),
            }
        };
        let mut known = HashMap::new();
        let nearness = Vec::from_iter(self.listings.iter().map(|listing| {
            let cwd = listing.summary.cwd.as_deref()?;
            *known.entry(cwd).or_insert_with(|| judge(cwd))
        }));
        let nearest = *nearness.iter().flatten().min()?;
        let near = self
            .listings
            .iter()
            .zip(nearness)
            .filter(|(_, found)| *found == Some(nearest));
        let near = Catalog {
            listings: near.map(|(listing, _)| listing.clone()).collect(),
            problems: Vec::new(),
        };
        Some((near.joined().once().listings.into_iter().next()?, nearest))
    }
}

/// The session whose agent has run this program. Where agents run each other, it is the one that was active last.
pub fn calling_session<'a>(
    sources: &'a [Source],
    environment: &Environment,
) -> Option<Listing<'a>> {
    let session = |source: &'a Source| {
        let id = environment.variable(source.client.session_variable?)?;
        Listing::of(source, &source.store.find(id.trim()).ok()??).ok()?
    };
    sources
        .iter()
        .filter_map(session)
        .max_by_key(|listing| listing.summary.updated_at)
}

/// The git folder that all worktrees of a folder's repository share. A home that is kept in git is no project.
fn repository(folder: &Path, home: &Path) -> Option<PathBuf> {
    let mut roots = folder
        .ancestors()
        .take_while(|root| !home.starts_with(root));
    let root = roots.find(|root| root.join(".git").exists())?;
    let mut git = root.join(".git");
    if git.is_file() {
        git = root.join(files::read_text(&git).ok()?.strip_prefix("gitdir:")?.trim());
    }
    let common = fs::read_to_string(git.join("commondir")).unwrap_or_default();
    dunce::canonicalize(git.join(common.trim())).ok()
}
