//! The files that a client loads in a project, in its order.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::Agent;
use super::project::{Project, real};
use crate::Result;
use crate::client::Slot;

/// An instruction file.
#[derive(Clone)]
pub struct Found {
    /// Where the client looks for it; it may be a link.
    pub path: PathBuf,
    /// The project folder that it applies to; `None` if it applies everywhere.
    pub folder: Option<PathBuf>,
}

/// What the client would load if the files were those for which `is_present` holds, and the `planned` ones.
pub fn discover(
    agent: Agent,
    project: &Project,
    is_present: &dyn Fn(&Path) -> bool,
    planned: &HashSet<PathBuf>,
) -> Result<Vec<Found>> {
    let environment = project.environment;
    let is_on = |name: &&str| {
        environment
            .variable(name)
            .is_some_and(|value| matches!(value, "1" | "true"))
    };
    let switches = agent
        .files
        .switches
        .iter()
        .filter(|switch| switch.variables.iter().any(is_on));
    let turned_off: Vec<&str> = switches
        .flat_map(|switch| switch.turns_off)
        .copied()
        .collect();
    let matches = |base: &Path, pattern: &str| {
        let path = pattern
            .strip_prefix("~/")
            .map_or_else(|| base.join(pattern), |rest| environment.home.join(rest));
        let mut paths = if turned_off.contains(&pattern) {
            Vec::new()
        } else {
            expand(path, planned)
        };
        paths.retain(|path| planned.contains(path) || is_present(path));
        paths
    };
    let home = agent.home(environment);
    let user = agent
        .files
        .user
        .iter()
        .flat_map(|slot| winners(slot, &[&home], &matches));
    let mut found: Vec<Found> = user.map(|(_, path)| Found { path, folder: None }).collect();
    let Some(root) = &project.root else {
        return Ok(found);
    };

    // Seen from a project under the home folder, the user's own files also look like those of a parent folder.
    let users: HashSet<PathBuf> = found.iter().map(|file| file.path.clone()).collect();
    let user_home = real(&environment.home);
    let is_users = |path: &Path| {
        path.strip_prefix(&user_home)
            .is_ok_and(|rest| users.contains(&environment.home.join(rest)))
    };
    let matches = |base: &Path, pattern: &str| {
        matches(base, pattern)
            .into_iter()
            .filter(|p| !is_users(p))
            .collect()
    };
    let mut folders: Vec<&Path> = project
        .folder
        .ancestors()
        .take_while(|folder| agent.files.looks_above || folder.starts_with(root))
        .collect();
    folders.reverse();
    for group in folders.chunks(if agent.files.hides_across_folders {
        folders.len()
    } else {
        1
    }) {
        for (folder, path) in agent
            .files
            .project
            .iter()
            .flat_map(|slot| winners(slot, group, &matches))
        {
            if !(agent.files.skips_ignored && project.ignores(&real(&path))?) {
                found.push(Found {
                    path,
                    folder: Some(
                        if folder.starts_with(root) {
                            folder
                        } else {
                            root
                        }
                        .into(),
                    ),
                });
            }
        }
    }
    Ok(found)
}

/// The files that are carried from a client although it does not load them by default.
pub fn also_carried(agent: Agent, project: &Project) -> Vec<Found> {
    let user = (agent.home(project.environment), None);
    let folders = project
        .folders()
        .into_iter()
        .map(|folder| (folder.clone(), Some(folder)));
    let mut found = Vec::new();
    for (base, folder) in [user].into_iter().chain(folders) {
        let paths = agent
            .files
            .also_carried
            .iter()
            .map(|name| base.join(name))
            .filter(|path| path.is_file());
        found.extend(paths.map(|path| Found {
            path,
            folder: folder.clone(),
        }));
    }
    found
}

fn winners<'a>(
    slot: Slot,
    folders: &[&'a Path],
    matches: &dyn Fn(&Path, &str) -> Vec<PathBuf>,
) -> Vec<(&'a Path, PathBuf)> {
    let files_of = |patterns: &&[&str]| {
        let mut files = Vec::new();
        for &folder in folders {
            files.extend(
                patterns
                    .iter()
                    .flat_map(|pattern| matches(folder, pattern))
                    .map(|path| (folder, path)),
            );
        }
        files
    };
    slot.iter()
        .map(files_of)
        .find(|files| !files.is_empty())
        .unwrap_or_default()
}

fn expand(pattern: PathBuf, planned: &HashSet<PathBuf>) -> Vec<PathBuf> {
    const MAX_DEPTH: usize = 8;
    let (folder, depth) = match pattern.parent() {
        Some(folder) if pattern.ends_with("*") => (folder, 1),
        Some(folder) if pattern.ends_with("**") => (folder, MAX_DEPTH),
        _ => return vec![pattern],
    };
    let existing = WalkDir::new(folder)
        .max_depth(depth)
        .follow_links(true)
        .into_iter()
        .flatten();
    let planned = planned
        .iter()
        .filter(|path| path.parent() == Some(folder))
        .cloned();
    let mut paths: Vec<PathBuf> = existing
        .map(walkdir::DirEntry::into_path)
        .chain(planned)
        .collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.sort();
    paths.dedup();
    paths
}
