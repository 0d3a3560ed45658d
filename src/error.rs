//! Errors name their cause and, where there is one, the next step.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a session could not be found, read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused to read or write a file.
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    /// A database is locked, damaged, or not of the expected schema.
    #[error("{}: {}", path.display(), describe(source))]
    Database { path: PathBuf, source: rusqlite::Error },
    /// A file opened, but does not hold what it should.
    #[error("{}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: String },
    /// Nothing was said in the session.
    #[error("the session has no messages")]
    Blank,
    /// The job cannot be done, or not safely.
    #[error("{reason}")]
    Refused { reason: String, hint: String },
    /// The request itself is malformed.
    #[error("{0}")]
    Usage(String),
}

impl Error {
    /// The file at `path` does not hold what it should.
    pub fn unreadable(path: &Path, reason: impl Display) -> Self {
        Self::Unreadable { path: path.into(), reason: reason.to_string() }
    }

    /// The job cannot be done for `reason`; `hint` is the next step.
    pub fn refused(reason: impl Display, hint: impl Display) -> Self {
        Self::Refused { reason: reason.to_string(), hint: hint.to_string() }
    }

    /// Whether the input is past one of chatport's limits.
    pub fn is_past_limit(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::FileTooLarge)
    }

    /// What the user can do about it.
    pub fn hint(&self) -> Option<&str> {
        match self {
            Self::Io { source, .. } => match source.kind() {
                io::ErrorKind::NotFound => Some("check the path"),
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => Some("check its permissions"),
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Some("free some space and run this again"),
                io::ErrorKind::FileTooLarge => Some("check that the file is not damaged; name UCF with -f json"),
                _ => None,
            },
            Self::Database { source, .. } if is_locked(source) => Some("quit the app that uses it and run this again"),
            Self::Database { .. } => Some("check that its own app can open it; `chatport doctor` tests every store"),
            Self::Unreadable { .. } => Some("check the file, and that -f names the client that wrote it"),
            Self::Blank => Some("`chatport list` shows the others"),
            Self::Refused { hint, .. } => Some(hint),
            Self::Usage(_) => None,
        }
    }
}

fn is_locked(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
}

fn describe(error: &rusqlite::Error) -> String {
    match error.sqlite_error_code() {
        _ if is_locked(error) => "the database is locked by another program".into(),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => format!("the database is damaged ({error})"),
        _ => error.to_string(),
    }
}

/// Attaches the path that an operation failed on.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.into(), source })
    }
}

impl<T> At<T> for rusqlite::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Database { path: path.into(), source })
    }
}

impl<T> At<T> for serde_json::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::unreadable(path, error))
    }
}
