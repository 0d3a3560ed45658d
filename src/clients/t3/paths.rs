//! Where an app keeps its database, and the folders that its import leaves out.

use std::path::{Path, PathBuf};

use super::App;
use crate::Environment;

pub const FIRST_GENERATION: &str = "state.sqlite";
pub const SECOND_GENERATION: &str = "statev2.sqlite";

/// The database that `path` means: itself, or the newest generation in a state folder or in an app's home.
pub fn locate(path: &Path) -> PathBuf {
    if path.is_file()
        || !path.exists()
            && path
                .extension()
                .is_some_and(|name| name == "sqlite" || name == "db")
    {
        return path.into();
    }
    let folders = [path.join("userdata"), path.into()];
    let candidates = folders
        .iter()
        .flat_map(|folder| [SECOND_GENERATION, FIRST_GENERATION].map(|name| folder.join(name)));
    let expected = &folders[usize::from(path.ends_with("userdata"))];
    candidates
        .into_iter()
        .find(|file| file.is_file())
        .unwrap_or_else(|| expected.join(FIRST_GENERATION))
}

/// Whether the app's own import passes over the sessions of this folder.
pub fn import_skips(app: App, environment: &Environment, cwd: &Path) -> bool {
    let Environment { home, .. } = environment;
    let temporary = environment.path("TMPDIR").unwrap_or_else(|| "/tmp".into());
    let skipped_trees = [
        home.join("Downloads"),
        home.join("Documents/Codex"),
        (app.client().home)(environment),
    ];
    cwd == home || cwd == temporary || skipped_trees.iter().any(|folder| cwd.starts_with(folder))
}
