//! The project's folders, and which of its files other people get to see.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::change::{Change, exact_text};
use super::instructions::line_end;
use crate::clients::CLIENTS;
use crate::error::At;
use crate::{Environment, Error, Result};

pub struct Project<'a> {
    pub environment: &'a Environment,
    /// The working folder, with links resolved.
    pub folder: PathBuf,
    /// The repository's root, else the working folder. `None` in the home folder and above it, which are no project.
    pub root: Option<PathBuf>,
    pub is_repository: bool,
}

impl<'a> Project<'a> {
    pub fn at(environment: &'a Environment, folder: &Path) -> Result<Self> {
        let folder = dunce::canonicalize(folder).at(folder)?;
        if !folder.is_dir() {
            return Err(Error::Usage(format!(
                "{} is not a folder",
                folder.display()
            )));
        }
        let home = real(&environment.home);
        let mut candidates = folder
            .ancestors()
            .take_while(|folder| !home.starts_with(folder))
            .peekable();
        let nearest = candidates.peek().copied();
        let repository = candidates.find(|folder| folder.join(".git").exists());
        let root = repository.or(nearest).map(Path::to_owned);
        let is_repository = repository.is_some();
        Ok(Self {
            environment,
            folder,
            root,
            is_repository,
        })
    }

    /// From the root down to the working folder.
    pub fn folders(&self) -> Vec<PathBuf> {
        let is_inside = |folder: &&Path| {
            self.root
                .as_ref()
                .is_some_and(|root| folder.starts_with(root))
        };
        let mut folders = Vec::from_iter(
            self.folder
                .ancestors()
                .take_while(is_inside)
                .map(Path::to_owned),
        );
        folders.reverse();
        folders
    }

    /// Whether a path with its links resolved is among the project's files.
    pub fn holds(&self, path: &Path) -> bool {
        let inside = self
            .root
            .as_ref()
            .and_then(|root| path.strip_prefix(root).ok());
        inside.is_some_and(|inside| !inside.iter().any(|name| name.eq_ignore_ascii_case(".git")))
    }

    /// Whether a path with its links resolved is meant for everyone who works on the project.
    pub fn shares(&self, path: &Path) -> Result<bool> {
        Ok(self.holds(path) && !has_private_name(path) && !self.ignores(path)?)
    }

    pub fn ignores(&self, path: &Path) -> Result<bool> {
        self.asks(&["check-ignore", "--quiet"], path)
    }

    pub fn tracks(&self, path: &Path) -> Result<bool> {
        self.asks(
            &["--literal-pathspecs", "ls-files", "--error-unmatch"],
            path,
        )
    }

    /// Whether a link that came with the repository leads this path out of it.
    pub fn leads_away(&self, path: &Path) -> Result<bool> {
        let link = path
            .ancestors()
            .filter(|link| self.holds(link) && link.is_symlink())
            .last();
        link.filter(|_| !self.holds(&real(path)))
            .map_or(Ok(false), |link| self.tracks(link))
    }

    /// Whether git ignores the file, or would once it is named in the [exclude file](Self::exclude_file).
    pub fn can_hide(&self, path: &Path) -> Result<bool> {
        // With `--verbose`, a rule that starts with `!` counts as a match. Such a rule outranks the exclude file.
        Ok(self.ignores(path)?
            || !self.tracks(path)? && !self.asks(&["check-ignore", "--verbose"], path)?)
    }

    /// Has git ignore these files and folders of the project.
    pub fn hide(&self, paths: &BTreeSet<PathBuf>, changes: &mut Vec<Change>) -> Result<()> {
        let pattern = |path: &PathBuf| {
            let escape = |c: char| {
                if "*?[ ".contains(c) {
                    format!("\\{c}")
                } else {
                    c.into()
                }
            };
            format!(
                "/{}",
                String::from_iter(self.label(path).chars().map(escape))
            )
        };
        self.exclude(paths.iter().map(pattern).collect(), changes)
    }

    /// Adds patterns to the exclude file, ahead of the other changes, so that no private file is ever in git's sight.
    pub fn exclude(&self, patterns: BTreeSet<String>, changes: &mut Vec<Change>) -> Result<()> {
        if patterns.is_empty() {
            return Ok(());
        }
        let Some(path) = self.exclude_file()? else {
            return Ok(());
        };
        let before = exact_text(&path)?;
        let planned = changes.extract_if(.., |change| change.path == path).next();
        let mut after = planned
            .map(|change| change.text())
            .or(before.clone())
            .unwrap_or_default();
        let newline = line_end(&after);
        if !after.is_empty() && !after.ends_with('\n') {
            after += newline;
        }
        for pattern in &patterns {
            after.extend([pattern, newline]);
        }
        changes.splice(..0, Change::new(path, before, after, true)?);
        Ok(())
    }

    /// This clone's own list of files to ignore.
    fn exclude_file(&self) -> Result<Option<PathBuf>> {
        let answer = self.git(["rev-parse", "--git-path", "info/exclude"].map(OsStr::new))?;
        Ok(answer.map(|path| real(&self.folder.join(path.trim_end_matches(['\r', '\n'])))))
    }

    /// How a file is named in carried text: never by more of its path than its reader needs.
    pub fn label(&self, path: &Path) -> String {
        let inside = self
            .root
            .as_ref()
            .and_then(|root| path.strip_prefix(root).ok());
        inside.map_or_else(|| self.label_for_every_project(path), plain)
    }

    pub fn label_for_every_project(&self, path: &Path) -> String {
        let at_home = path.strip_prefix(real(&self.environment.home));
        at_home.map_or_else(|_| plain(path), |rest| plain(&Path::new("~").join(rest)))
    }

    fn asks(&self, question: &[&str], path: &Path) -> Result<bool> {
        let arguments = question
            .iter()
            .chain(&["--"])
            .map(OsStr::new)
            .chain([path.as_os_str()]);
        // A repository within the repository, such as a submodule, answers for its own files.
        let nearest = path
            .ancestors()
            .skip(1)
            .find(|folder| folder.is_dir())
            .unwrap_or(&self.folder);
        Ok(self.holds(path)
            && self
                .git(
                    [OsStr::new("-C"), nearest.as_os_str()]
                        .into_iter()
                        .chain(arguments),
                )?
                .is_some())
    }

    /// What git prints for a yes; `None` for a no, and outside a repository.
    fn git<'s>(&self, arguments: impl IntoIterator<Item = &'s OsStr>) -> Result<Option<String>> {
        if !self.is_repository {
            return Ok(None);
        }
        let unsure = |why: &str| {
            let reason = format!("cannot tell which of this repository's files are private: {why}");
            Error::refused(reason, "check that `git status` works in the project")
        };
        let program = self
            .environment
            .program("git")
            .ok_or_else(|| unsure("git is not on the PATH"))?;
        let mut git = Command::new(&program);
        git.env_clear()
            .envs(&self.environment.variables)
            .current_dir(&self.folder)
            .stdin(Stdio::null());
        // A repository's settings can name any program as its monitor.
        let output = git
            .args(["-c", "core.fsmonitor=false"])
            .args(arguments)
            .output()
            .at(&program)?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).into_owned())),
            Some(1) => Ok(None),
            _ => Err(unsure(String::from_utf8_lossy(&output.stderr).trim())),
        }
    }
}

fn plain(path: &Path) -> String {
    path.to_string_lossy()
        .replace('\\', "/")
        .replace(|c: char| c.is_control() || c == '`', " ")
}

/// Whether its name marks a file in a project as one person's own, to any client.
pub fn has_private_name(path: &Path) -> bool {
    let clients = CLIENTS.iter().filter_map(|client| client.instructions);
    let mut names = clients.flat_map(|files| {
        let others = files
            .also_carried
            .iter()
            .copied()
            .filter(|name| name.ends_with(".local.md"));
        files.private_file.into_iter().chain(others)
    });
    names.any(|name| path.ends_with(name))
}

/// A path with the links resolved in as much of it as exists.
pub fn real(path: &Path) -> PathBuf {
    let resolve = |known: &Path| {
        Some(
            dunce::canonicalize(known)
                .ok()?
                .join(path.strip_prefix(known).ok()?),
        )
    };
    path.ancestors()
        .find_map(resolve)
        .map_or_else(|| path.into(), |real| real.components().collect())
}
