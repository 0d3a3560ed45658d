//! Changes to files, which can be shown before they are made.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::catalog::FileRecord;
use crate::client::IndexEntry;
use crate::error::At;
use crate::storage::files::{self, Sink};
use crate::storage::plan::{NewFile, Placement, Plan, Role};
use crate::transaction::{self, Committer, Found, Location, Staged, StoreLock};
use crate::ucf::patch;
use crate::{Environment, Error, Result};

/// What happens to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// It is new.
    Create,
    /// Chatport's part of it is added, replaced or removed.
    Update,
    /// It held nothing but what was carried, and none is left.
    Delete,
}

/// A change to one file.
#[derive(Debug, Serialize)]
pub struct Change {
    /// The file, with its links resolved, so that they stay links.
    pub path: PathBuf,
    /// What happens to it.
    pub operation: Operation,
    /// The hunks of a unified diff. For settings, they show only chatport's entries, without secrets.
    pub diff: String,
    #[serde(skip)]
    before: Option<Vec<u8>>,
    #[serde(skip)]
    after: Vec<u8>,
    #[serde(skip)]
    permissions: Option<fs::Permissions>,
    /// Whether its permissions change too, so that appending will not do.
    #[serde(skip)]
    is_made_private: bool,
    /// How many of its folders go with it, if they are left empty.
    #[serde(skip)]
    own_folders: usize,
}

/// Who may do what with a file. By default, only its owner may read a new one.
#[derive(Clone, Copy, Default)]
pub(super) struct Access {
    pub is_shared: bool,
    pub is_executable: bool,
    /// Then only its owner may read it, even if it is not new.
    pub holds_secret: bool,
}

impl Change {
    /// `None` if the file is as it should be.
    pub(super) fn new(
        path: PathBuf,
        before: Option<String>,
        after: String,
        is_shared: bool,
    ) -> Result<Option<Self>> {
        let old = before.as_deref().unwrap_or_default();
        if old == after {
            return Ok(None);
        }
        let diff = patch::unified(old, &after);
        let access = Access {
            is_shared,
            ..Access::default()
        };
        Self::of_bytes(
            path,
            before.map(Vec::from),
            Some(after.into()),
            diff,
            access,
        )
    }

    /// The same for any bytes, or for none.
    pub(super) fn of_bytes(
        path: PathBuf,
        before: Option<Vec<u8>>,
        after: Option<Vec<u8>>,
        diff: String,
        access: Access,
    ) -> Result<Option<Self>> {
        if before == after {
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
        let operation = match (&before, &after) {
            (None, _) => Operation::Create,
            (_, None) => Operation::Delete,
            _ => Operation::Update,
        };
        let permissions = access.permissions(earlier.clone());
        Ok(Some(Self {
            path,
            operation,
            diff,
            before,
            after: after.unwrap_or_default(),
            is_made_private: earlier.is_some() && permissions != earlier,
            permissions,
            own_folders: 0,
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

    pub(super) fn with_own_folders(self, own_folders: usize) -> Self {
        Self {
            own_folders,
            ..self
        }
    }

    /// What the file will hold.
    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.after).into_owned()
    }

    pub(super) fn remove_empty_folders(&self) {
        files::remove_empty_folders(self.path.ancestors().skip(1).take(self.own_folders));
    }

    /// The file as it was read.
    fn found(&self) -> Option<Found> {
        self.before
            .as_ref()
            .map(|bytes| Found::holding(&self.path, bytes))
    }

    /// What to write, unless the file is deleted.
    fn new_file(&self) -> Option<NewFile<'_>> {
        if self.operation == Operation::Delete {
            return None;
        }
        let added = self
            .before
            .as_deref()
            .and_then(|before| self.after.strip_prefix(before));
        let (placement, bytes) = match added.filter(|_| !self.is_made_private) {
            Some(added) => (Placement::Appended, added),
            None => (Placement::Whole(self.permissions.clone()), &self.after[..]),
        };
        let produce = Box::new(|out: &mut Sink| out.write_all(bytes));
        Some(NewFile {
            path: self.path.clone(),
            role: Role::Log,
            placement,
            produce,
        })
    }
}

impl Access {
    #[cfg(unix)]
    fn permissions(self, earlier: Option<fs::Permissions>) -> Option<fs::Permissions> {
        use std::os::unix::fs::PermissionsExt;
        let usual = if self.is_executable { 0o755 } else { 0o644 };
        let mode = earlier.map_or(
            usual & if self.is_shared { 0o777 } else { 0o700 },
            |earlier| earlier.mode(),
        );
        Some(fs::Permissions::from_mode(if self.holds_secret {
            mode & !0o077
        } else {
            mode
        }))
    }

    #[cfg(not(unix))]
    fn permissions(self, earlier: Option<fs::Permissions>) -> Option<fs::Permissions> {
        let _ = (self.is_shared, self.is_executable, self.holds_secret);
        earlier
    }
}

/// Makes all the changes or none, as one run of this `kind`. Gives the number by which it can be undone.
pub(super) fn apply(
    environment: &Environment,
    changes: &[&Change],
    kind: &'static str,
    title: &str,
    folder: &Path,
) -> Result<Option<i64>> {
    let Some(last) = changes.last() else {
        return Ok(None);
    };
    let lock = StoreLock::take(&Location::loose_files(environment))?;
    transaction::recover::<FileRecord>(&lock, &transaction::no_index)?;
    let cwd = folder.to_string_lossy().into_owned();
    let id = format!("{title} in {cwd}");
    let entry = IndexEntry {
        id: id.clone(),
        title: title.into(),
        cwd,
        updated_at: environment.now,
    };
    let files = changes
        .iter()
        .filter_map(|change| change.new_file())
        .collect();
    let plan = Plan {
        path: last.path.clone(),
        files,
        ..Plan::default()
    };
    let mut staged = Staged::new(
        Some(&lock),
        &id,
        FileRecord {
            entry,
            origin: None,
        },
        plan,
    )?;
    staged.replace_found(changes.iter().filter_map(|change| change.found()).collect());
    Ok(
        Committer::new(&lock, &transaction::no_index, kind, &last.path)
            .commit_alone(staged)?
            .run,
    )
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
