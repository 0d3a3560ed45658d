//! What the library knows of the machine. The caller fills it in, so nothing here reads global state.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::ucf::Timestamp;

/// The home folder, working folder, variables and clock that stores are found by.
#[derive(Clone, Debug)]
pub struct Environment {
    /// The user's home folder.
    pub home: PathBuf,
    /// The folder that relative paths start from.
    pub cwd: PathBuf,
    /// Environment variables, such as `CODEX_HOME`.
    pub variables: HashMap<String, String>,
    /// The time of this run.
    pub now: Timestamp,
    /// The archive, or the folder of UCF files, in which sessions are looked for instead of the clients' stores.
    pub archive: Option<PathBuf>,
}

impl Environment {
    /// An environment with no variables, in which every store is at its default place under `home`.
    pub fn with_home(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        Self {
            cwd: home.clone(),
            home,
            variables: HashMap::new(),
            now: Timestamp::now(),
            archive: None,
        }
    }

    /// A variable's value; a blank one counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.trim().is_empty())
    }

    /// A variable that names a path.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.variable(name)
            .map(|value| self.resolve(Path::new(value)))
    }

    /// The folder that a variable names, else `default` in the home folder.
    pub fn folder(&self, variable: &str, default: &str) -> PathBuf {
        self.path(variable)
            .unwrap_or_else(|| self.home.join(default))
    }

    /// A path as typed, made absolute: `~` expanded, `.` and trailing slashes gone.
    pub fn resolve(&self, typed: &Path) -> PathBuf {
        let path = typed
            .strip_prefix("~")
            .map_or_else(|_| self.cwd.join(typed), |rest| self.home.join(rest));
        path.components().collect()
    }

    /// Where a program is on the `PATH`.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let suffixes: &[&str] = if cfg!(windows) {
            &[".exe", ".cmd", ".bat"]
        } else {
            &[""]
        };
        std::env::split_paths(self.variable("PATH")?)
            .flat_map(|folder| {
                suffixes
                    .iter()
                    .map(move |suffix| folder.join(format!("{name}{suffix}")))
            })
            .find(|candidate| candidate.is_file())
    }

    /// Where chatport keeps what it can work out again.
    pub fn cache_folder(&self) -> PathBuf {
        let platform = || match std::env::consts::OS {
            "macos" => self.home.join("Library/Caches"),
            "windows" => self.folder("LOCALAPPDATA", "AppData/Local").join("cache"),
            _ => self.home.join(".cache"),
        };
        self.path("XDG_CACHE_HOME")
            .unwrap_or_else(platform)
            .join("chatport")
    }

    /// Where chatport keeps its ledger.
    pub fn state_folder(&self) -> PathBuf {
        self.own_folder("XDG_STATE_HOME", ".local/state")
    }

    /// Where backups go unless the user names a folder.
    pub fn default_archive(&self) -> PathBuf {
        self.own_folder("XDG_DATA_HOME", ".local/share")
            .join("archive")
    }

    fn own_folder(&self, variable: &str, on_unix: &str) -> PathBuf {
        let platform = || match std::env::consts::OS {
            "macos" => self.home.join("Library/Application Support"),
            "windows" => self
                .path("LOCALAPPDATA")
                .unwrap_or_else(|| self.home.join("AppData/Local")),
            _ => self.home.join(on_unix),
        };
        self.path(variable)
            .unwrap_or_else(platform)
            .join("chatport")
    }
}
