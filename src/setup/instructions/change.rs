//! A change to one file, which can be shown before it is made.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::At;
use crate::storage::files::{self, Sink};
use crate::storage::plan::{NewFile, Placement, Role};
use crate::transaction::Found;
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
    permissions: Option<fs::Permissions>,
}

/// Who may read a new file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Readers {
    Owner,
    Everyone,
}

impl Change {
    /// `None` if the file is as it should be.
    pub(super) fn new(
        path: PathBuf,
        before: Option<String>,
        after: String,
        readers: Readers,
    ) -> Result<Option<Self>> {
        let old = before.as_deref().unwrap_or_default();
        if old == after {
            return Ok(None);
        }
        let earlier =
            files::optional(fs::metadata(&path).at(&path))?.map(|metadata| metadata.permissions());
        if earlier.as_ref().is_some_and(fs::Permissions::readonly) {
            return Err(Error::refused(
                format!("{} is read-only", path.display()),
                "check its permissions",
            ));
        }
        let operation = if before.is_some() {
            Operation::Update
        } else {
            Operation::Create
        };
        let permissions =
            earlier.or_else(|| readable_by_all().filter(|_| readers == Readers::Everyone));
        Ok(Some(Self {
            path,
            operation,
            diff: patch::unified(old, &after),
            before,
            after,
            permissions,
        }))
    }

    pub(super) fn deleting_if_empty(self) -> Self {
        if self.after.is_empty() {
            Self {
                operation: Operation::Delete,
                ..self
            }
        } else {
            self
        }
    }

    /// The file as it was read.
    pub(super) fn found(&self) -> Option<Found> {
        self.before
            .as_ref()
            .map(|text| Found::holding(&self.path, text.as_bytes()))
    }

    /// What to write, unless the file is deleted.
    pub(super) fn new_file(&self) -> Option<NewFile<'_>> {
        if self.operation == Operation::Delete {
            return None;
        }
        let (placement, text) = match self
            .before
            .as_ref()
            .and_then(|before| self.after.strip_prefix(before))
        {
            Some(added) => (Placement::Appended, added),
            None => (
                Placement::Whole(self.permissions.clone()),
                self.after.as_str(),
            ),
        };
        let produce = Box::new(|out: &mut Sink| out.write_all(text.as_bytes()));
        Some(NewFile {
            path: self.path.clone(),
            role: Role::Log,
            placement,
            produce,
        })
    }
}

/// A file's text with its byte order mark and line ends, to be written back as it was.
pub(super) fn exact_text(path: &Path) -> Result<Option<String>> {
    if path.symlink_metadata().is_ok() && !path.is_file() {
        return Err(Error::refused(
            format!("{} is not a file, nor a link to one", path.display()),
            "move it away",
        ));
    }
    let not_utf8 = |_| {
        Error::refused(
            format!("{} is not UTF-8", path.display()),
            "save it as UTF-8",
        )
    };
    files::optional(fs::read(path).at(path))?
        .map(|bytes| String::from_utf8(bytes).map_err(not_utf8))
        .transpose()
}

fn readable_by_all() -> Option<fs::Permissions> {
    #[cfg(unix)]
    return Some(std::os::unix::fs::PermissionsExt::from_mode(0o644));
    #[cfg(not(unix))]
    None
}
