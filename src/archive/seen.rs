//! What this machine remembers of an archive: which snapshot stands for a session as it last was.
//!
//! It goes by the times of files, which mean nothing elsewhere, so it is kept in the state folder. Without it, a backup
//! only has to read every session once more.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use crate::error::At;
use crate::storage::files::{self, Existing};
use crate::ucf::Timestamp;
use crate::{Environment, Result};

/// While this lives, no other backup of this user adds to the archive.
pub struct Seen {
    /// Tells this machine's unfinished snapshots from those of another.
    pub tag: String,
    /// By session.
    pub states: HashMap<String, State>,
    path: PathBuf,
    _lock: File,
}

/// A digest of the session's fingerprint, and the name of its snapshot: none if its client does not list it.
pub type State = (u64, Option<String>);

impl Seen {
    pub fn lock(environment: &Environment, archive: &Path) -> Result<Self> {
        let real = dunce::canonicalize(archive).at(archive)?;
        let folder = environment.state_folder().join("backups");
        files::create_folder(&folder)?;
        let path = folder.join(format!(
            "{:016x}.json",
            xxh3_64(real.as_os_str().as_encoded_bytes())
        ));
        let lock_path = path.with_extension("lock");
        let mut lock = files::private()
            .read(true)
            .append(true)
            .open(&lock_path)
            .at(&lock_path)?;
        let mut tag = Vec::new();
        lock.lock()
            .and_then(|()| lock.read_to_end(&mut tag))
            .at(&lock_path)?;
        if tag.is_empty() {
            tag = format!("{} {}", Timestamp::now(), std::process::id()).into();
            lock.write_all(&tag).at(&lock_path)?;
        }
        let states = std::fs::read(&path)
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok());
        Ok(Self {
            tag: format!("{:016x}", xxh3_64(&tag)),
            states: states.unwrap_or_default(),
            path,
            _lock: lock,
        })
    }

    pub fn save(&self) -> Result<()> {
        files::write_atomically(&self.path, Existing::Replace, |out| {
            Ok(serde_json::to_writer(out, &self.states)?)
        })
    }
}
