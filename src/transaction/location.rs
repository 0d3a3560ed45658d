//! Where a journal lies, and how it spells paths so that they move with the files.

use std::path::{Component, Path, PathBuf};

use crate::Environment;

const OWN_FOLDER: &str = ".chatport";
const HOME: &str = "~";

/// A place that has one journal and one lock.
#[derive(Clone, Debug)]
pub struct Location {
    pub(super) kind: Kind,
    /// The folder or the database.
    pub(super) root: PathBuf,
    pub(super) environment: Environment,
    /// Whether the journal is that of restores, whose records are of another type. The lock is the same.
    is_of_restores: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Folder,
    Database,
    LooseFiles,
}

impl Location {
    pub(super) fn new(environment: &Environment, kind: Kind, root: &Path) -> Self {
        let root = if kind == Kind::LooseFiles {
            environment.state_folder()
        } else {
            root.into()
        };
        Self {
            kind,
            root,
            environment: environment.clone(),
            is_of_restores: false,
        }
    }

    /// The files under a folder.
    pub fn folder(environment: &Environment, folder: &Path) -> Self {
        Self::new(environment, Kind::Folder, folder)
    }

    /// A database, and the files that belong to its rows.
    pub fn database(environment: &Environment, database: &Path) -> Self {
        Self::new(environment, Kind::Database, database)
    }

    /// Single files anywhere. Their journal is in the state folder, so that nothing of ours is left beside them.
    pub fn loose_files(environment: &Environment) -> Self {
        Self::new(environment, Kind::LooseFiles, Path::new(""))
    }

    /// The same place, with its journal of restores or with its usual one.
    pub fn of_restores(self, is_of_restores: bool) -> Self {
        Self {
            is_of_restores,
            ..self
        }
    }

    pub fn is_of_restores(&self) -> bool {
        self.is_of_restores
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn is_loose_files(&self) -> bool {
        self.kind == Kind::LooseFiles
    }

    fn base(&self) -> &Path {
        match self.kind {
            Kind::Database => self.root.parent().unwrap_or(&self.root),
            Kind::Folder | Kind::LooseFiles => &self.root,
        }
    }

    /// Where the journal, the lock and the staged files are.
    pub(super) fn own_folder(&self) -> PathBuf {
        self.base().join(OWN_FOLDER)
    }

    pub fn journal(&self) -> PathBuf {
        let journal = if self.is_of_restores {
            "restores"
        } else {
            "imports"
        };
        // Several databases may share a folder.
        match self
            .root
            .file_name()
            .filter(|_| self.kind == Kind::Database)
        {
            Some(name) => self
                .own_folder()
                .join(format!("{journal}-{}-log", name.display())),
            None => self.own_folder().join(journal),
        }
    }

    /// A path as the journal keeps it: from this place if it is in the same client's folder, else from the home.
    pub(super) fn portable(&self, path: &Path) -> PathBuf {
        let folders = self.base().ancestors().enumerate();
        let nearby = folders.take_while(|(steps, folder)| {
            *steps == 0 || !self.environment.home.starts_with(folder)
        });
        for (steps, folder) in nearby.filter(|_| !self.is_loose_files()) {
            if let Ok(rest) = path.strip_prefix(folder) {
                let start = if steps == 0 {
                    "./".into()
                } else {
                    "../".repeat(steps)
                };
                return with_slashes(&start, rest);
            }
        }
        from_home(&self.environment.home, path)
    }

    /// The reverse of [`portable`](Self::portable).
    pub(super) fn resolve(&self, portable: &Path) -> PathBuf {
        if portable.starts_with(HOME) {
            return in_home(&self.environment.home, portable);
        }
        let mut path = self.base().to_owned();
        for component in portable.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(path.pop()),
                other => path.push(other),
            }
        }
        path
    }
}

/// `path` as `~/…` if it is in the home.
pub(super) fn from_home(home: &Path, path: &Path) -> PathBuf {
    let inside = path
        .strip_prefix(home)
        .ok()
        .or_else(|| path.strip_prefix(dunce::canonicalize(home).ok()?).ok());
    inside.map_or_else(|| path.into(), |rest| with_slashes("~/", rest))
}

/// The reverse of [`from_home`].
pub(super) fn in_home(home: &Path, path: &Path) -> PathBuf {
    path.strip_prefix(HOME).map_or_else(
        |_| path.into(),
        |rest| home.components().chain(rest.components()).collect(),
    )
}

/// Every system reads a slash.
fn with_slashes(start: &str, rest: &Path) -> PathBuf {
    let names: Vec<_> = rest.iter().collect();
    let mut path = std::ffi::OsString::from(start);
    path.push(names.join("/".as_ref()));
    path.into()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_spelled_from_its_store_or_from_the_home() {
        let environment = Environment::with_home("/h");
        let folder = Location::folder(&environment, Path::new("/h/.a/sessions"));
        let database = Location::database(&environment, Path::new("/data/app/state.db"));
        let loose = Location::loose_files(&environment);
        for (location, path, portable) in [
            (&folder, "/h/.a/sessions/~/1.jsonl", "./~/1.jsonl"),
            (&folder, "/h/.a/index.db", "../index.db"),
            (&folder, "/h/.b/2.jsonl", "~/.b/2.jsonl"),
            (&folder, "/srv/3", "/srv/3"),
            (&database, "/data/app/state.db", "./state.db"),
            (&database, "/h/.a/sessions/1.jsonl", "~/.a/sessions/1.jsonl"),
            (&loose, "/h/.local/notes.md", "~/.local/notes.md"),
        ] {
            assert_eq!(location.portable(Path::new(path)).to_str(), Some(portable));
            assert_eq!(location.resolve(Path::new(portable)), Path::new(path));
        }
    }
}
