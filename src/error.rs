//! Errors name their cause and, where there is one, the next step.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a session could not be found, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system refused to read or write a file.
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    /// A database is locked, damaged, or not of the expected schema.
    #[error("{}: {source}", path.display())]
    Database {
        path: PathBuf,
        source: DatabaseError,
    },
    /// A file opened, but does not hold what it should.
    #[error("{}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: String },
    /// Nothing was said in the session.
    #[error("the session has no messages")]
    Blank,
    /// The user was asked, and said no.
    #[error("nothing was changed")]
    Declined,
    /// The job cannot be done, or not safely.
    #[error("{reason}")]
    Refused {
        reason: String,
        hint: String,
        remedy: Option<Remedy>,
    },
    /// The request itself is malformed.
    #[error("{0}")]
    Usage(String),
}

/// The choice or the job that a hint refers to. Each interface has its own name for it, such as a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Naming the source's client or format.
    NameSource,
    /// Naming the place of the source's store.
    NameStore,
    /// Naming the output.
    NameOutput,
    /// Naming the project's folder.
    NameProjectFolder,
    /// Choosing the copy's id.
    ChooseId,
    /// Choosing the model.
    ChooseModel,
    /// Choosing a value for the target's own option of this name.
    ChooseOption(&'static str),
    /// Choosing the first turn.
    ChooseFirstTurn,
    /// Consenting to a write into a live store.
    Consent,
    /// Asking for a fresh copy.
    CopyAgain,
    /// Porting every session.
    PortAll,
    /// Listing the sessions.
    ListSessions,
    /// Listing the stores.
    ListStores,
    /// Checking the stores.
    CheckStores,
    /// Taking the run back.
    Undo,
}

/// What SQLite reported.
#[derive(Debug)]
pub struct DatabaseError(rusqlite::Error);

impl Display for DatabaseError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.is_locked() {
            write!(formatter, "the database is locked by another program")
        } else if self.is_damaged() {
            write!(formatter, "the database is damaged ({})", self.0)
        } else {
            self.0.fmt(formatter)
        }
    }
}

impl std::error::Error for DatabaseError {}

impl DatabaseError {
    /// Whether another program holds the database.
    pub fn is_locked(&self) -> bool {
        matches!(
            self.0.sqlite_error_code(),
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked)
        )
    }

    fn is_damaged(&self) -> bool {
        matches!(
            self.0.sqlite_error_code(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
        )
    }
}

impl Error {
    /// The file at `path` does not hold what it should.
    pub fn unreadable(path: &Path, reason: impl Display) -> Self {
        Self::Unreadable {
            path: path.into(),
            reason: reason.to_string(),
        }
    }

    /// The job cannot be done for `reason`; `hint` is the next step.
    pub fn refused(reason: impl Display, hint: impl Display) -> Self {
        Self::Refused {
            reason: reason.to_string(),
            hint: hint.to_string(),
            remedy: None,
        }
    }

    /// The same, where the next step is one of the caller's own choices or jobs.
    pub fn refused_unless(reason: impl Display, hint: impl Display, remedy: Remedy) -> Self {
        Self::Refused {
            reason: reason.to_string(),
            hint: hint.to_string(),
            remedy: Some(remedy),
        }
    }

    /// Whether the input is past one of chatport's limits.
    pub fn is_past_limit(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::FileTooLarge)
    }

    pub(crate) fn is_locked_database(&self) -> bool {
        matches!(self, Self::Database { source, .. } if source.is_locked())
    }

    pub(crate) fn is_damaged_database(&self) -> bool {
        matches!(self, Self::Database { source, .. } if source.is_damaged())
    }

    /// What the user can do about it.
    pub fn hint(&self) -> Option<&str> {
        match self {
            Self::Io { source, .. } => match source.kind() {
                io::ErrorKind::NotFound => Some("check the path"),
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                    Some("check its permissions")
                }
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    Some("free some space and run this again")
                }
                io::ErrorKind::FileTooLarge => {
                    Some("check that the file is not damaged; if it is UCF, say so")
                }
                _ => None,
            },
            Self::Database { source, .. } if source.is_locked() => {
                Some("quit the app that uses it and run this again")
            }
            Self::Database { .. } => {
                Some("check that its own app can open it, and test every store")
            }
            Self::Unreadable { .. } => Some("check the file, and which client wrote it"),
            Self::Blank => Some("choose another"),
            Self::Refused { hint, .. } => Some(hint),
            Self::Declined | Self::Usage(_) => None,
        }
    }

    /// What the hint refers to.
    pub fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::Io { .. } => self.is_past_limit().then_some(Remedy::NameSource),
            Self::Database { source, .. } => (!source.is_locked()).then_some(Remedy::CheckStores),
            Self::Unreadable { .. } => Some(Remedy::NameSource),
            Self::Blank => Some(Remedy::ListSessions),
            Self::Refused { remedy, .. } => *remedy,
            Self::Declined | Self::Usage(_) => None,
        }
    }
}

/// Attaches the path that an operation failed on.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io {
            path: path.into(),
            source,
        })
    }
}

impl<T> At<T> for rusqlite::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Database {
            path: path.into(),
            source: DatabaseError(source),
        })
    }
}

impl<T> At<T> for serde_json::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::unreadable(path, error))
    }
}
