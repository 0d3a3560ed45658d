//! A change to one file, which can be shown before it is made.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::At;
use crate::storage::files::{self, Existing};
use crate::ucf::patch;
use crate::{Error, Result};

/// What happens to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// It is new.
    Create,
    /// Chatport's part of it is added, replaced or removed.
    Update,
    /// It held nothing but carried text, and none is left.
    Delete,
}

/// A change to one file.
#[derive(Debug, Serialize)]
pub struct Change {
    /// The file, with its links resolved, so that they stay links.
    pub path: PathBuf,
    /// What happens to it.
    pub operation: Operation,
    /// The hunks of a unified diff.
    pub diff: String,
    #[serde(skip)]
    before: Option<String>,
    #[serde(skip)]
    after: String,
    #[serde(skip)]
    is_shared: bool,
}

impl Change {
    /// `None` if the file is as it should be.
    pub(super) fn new(path: PathBuf, before: Option<String>, after: String, is_shared: bool) -> Result<Option<Self>> {
        let old = before.as_deref().unwrap_or_default();
        if old == after {
            return Ok(None);
        }
        if before.is_some() && fs::metadata(&path).at(&path)?.permissions().readonly() {
            return Err(Error::refused(format!("{} is read-only", path.display()), "check its permissions"));
        }
        let operation = if before.is_some() { Operation::Update } else { Operation::Create };
        Ok(Some(Self { path, operation, diff: patch::unified(old, &after), before, after, is_shared }))
    }

    pub(super) fn deleting_if_empty(self) -> Self {
        if self.after.is_empty() { Self { operation: Operation::Delete, ..self } } else { self }
    }

    pub(super) fn check(&self) -> Result<()> {
        if exact_text(&self.path)? == self.before {
            return Ok(());
        }
        Err(Error::refused(format!("{} has changed meanwhile", self.path.display()), "run this again"))
    }

    pub(super) fn apply(&self) -> Result<()> {
        let path = &self.path;
        if self.operation == Operation::Delete {
            return fs::remove_file(path).at(path);
        }
        let earlier = files::optional(fs::metadata(path).at(path))?.map(|metadata| metadata.permissions());
        let existing = if self.before.is_some() { Existing::Replace } else { Existing::Keep };
        files::write_atomically(path, existing, |out| out.write_all(self.after.as_bytes()))?;
        let permissions = earlier.or_else(|| readable_by_all().filter(|_| self.is_shared));
        permissions.map_or(Ok(()), |permissions| fs::set_permissions(path, permissions).at(path))
    }
}

/// A file's text with its byte order mark and line ends, to be written back as it was.
pub(super) fn exact_text(path: &Path) -> Result<Option<String>> {
    if path.symlink_metadata().is_ok() && !path.is_file() {
        return Err(Error::refused(format!("{} is not a file, nor a link to one", path.display()), "move it away"));
    }
    let not_utf8 = |_| Error::refused(format!("{} is not UTF-8", path.display()), "save it as UTF-8");
    files::optional(fs::read(path).at(path))?.map(|bytes| String::from_utf8(bytes).map_err(not_utf8)).transpose()
}

fn readable_by_all() -> Option<fs::Permissions> {
    #[cfg(unix)]
    return Some(std::os::unix::fs::PermissionsExt::from_mode(0o644));
    #[cfg(not(unix))]
    None
}
