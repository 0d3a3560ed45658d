//! What an archive and each of its snapshots say of themselves.
//!
//! Every later release has to read these. A field may be added if it has a default; any other change is a new version.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::catalog::{Import, Origin};
use crate::client::Summary;
use crate::error::At;
use crate::storage::files;
use crate::ucf::Timestamp;
use crate::{Error, Result};

pub const VERSION: u32 = 1;

/// The file that makes a folder an archive.
pub const MARKER: &str = "archive.json";
pub const MANIFEST: &str = "manifest.json";
/// The one file of a snapshot that lies in no area.
pub const ROWS: &str = "rows.jsonl";

#[derive(Serialize, Deserialize)]
pub struct Versioned {
    pub version: u32,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub version: u32,
    pub client: String,
    pub id: String,
    pub saved_at: Timestamp,
    pub title: Option<String>,
    pub cwd: Option<String>,
    pub model: Option<String>,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kin: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped_at_limit: bool,
    /// Whether the user had put it away in its client.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub put_away: bool,
    /// For an app's thread, the session of the agent behind it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<Origin>,
    /// The ports that wrote to it, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<Port>,
    pub files: Vec<Member>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Port {
    /// Whether it only added turns.
    pub appended: bool,
    pub record: Import,
}

/// A file of a snapshot.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// Its area and its path in that, with slashes.
    pub name: String,
    pub bytes: u64,
    /// Its XXH3, in hexadecimal.
    pub xxh3: String,
}

impl Manifest {
    pub fn summary(&self) -> Summary {
        Summary {
            title: self.title.clone(),
            cwd: self.cwd.clone(),
            model: self.model.clone(),
            created_at: self.created_at,
            updated_at: self.updated_at,
            stopped_at_limit: self.stopped_at_limit,
            kin: self.kin.clone(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.files
            .iter()
            .fold(0, |sum, file| sum.saturating_add(file.bytes))
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.files.iter().find(|file| file.name == name)
    }
}

/// Whether a name stays inside the folder that it is joined to.
pub fn is_safe(name: &str) -> bool {
    name.split('/')
        .all(|part| !matches!(part, "" | "." | "..") && !part.contains('\0'))
}

/// Where a snapshot keeps the file of a [safe](is_safe) name. Every system and syncing tool takes this spelling.
pub fn place(snapshot: &Path, name: &str) -> PathBuf {
    const ODD: &AsciiSet = &CONTROLS
        .add(b'<')
        .add(b'>')
        .add(b':')
        .add(b'"')
        .add(b'\\')
        .add(b'|')
        .add(b'?')
        .add(b'*');
    let mut path = snapshot.to_owned();
    path.extend(
        name.split('/')
            .map(|part| utf8_percent_encode(part, ODD).to_string()),
    );
    path
}

/// Reads a file that has a version, unless that is a later one.
pub fn read<T: DeserializeOwned>(path: &Path, version: fn(&T) -> u32) -> Result<T> {
    if !path.symlink_metadata().at(path)?.is_file() {
        return Err(damaged(path, "is not a plain file"));
    }
    let text = std::fs::read(path)
        .and_then(|bytes| std::io::read_to_string(files::decoded(&bytes[..])))
        .at(path)?;
    let parsed =
        serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(&text));
    let stated = parsed
        .as_ref()
        .map(version)
        .or_else(|_| serde_json::from_str(&text).map(|file: Versioned| file.version));
    if let Ok(later) = stated
        && later > VERSION
    {
        let reason = format!(
            "{} is of version {later}, and this chatport knows {VERSION}",
            path.display()
        );
        return Err(Error::refused(reason, "upgrade chatport"));
    }
    parsed.map_err(|error| {
        if error.inner().is_eof() {
            damaged(path, "is cut short")
        } else {
            damaged(path, format!("cannot be read ({error})"))
        }
    })
}

/// A file of an archive is not as it was written. `fault` follows its path.
pub fn damaged(path: &Path, fault: impl std::fmt::Display) -> Error {
    Error::refused(
        format!("{} {fault}", path.display()),
        "if the archive is still being synced, wait; else put back a whole copy, or move that folder away and back up again",
    )
}
