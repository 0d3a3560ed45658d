//! One state of one session, in a folder of its own.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::manifest::{self, MANIFEST, Manifest, Member, damaged};
use crate::catalog::{Copy, Whence};
use crate::client::{Client, Entry};
use crate::error::At;
use crate::storage::files;
use crate::storage::plan::SignOfUse;
use crate::{Error, Result, clients};

#[derive(Clone)]
pub struct Snapshot {
    pub folder: PathBuf,
    pub client: &'static Client,
    pub manifest: Manifest,
}

/// What the names of a session's snapshots start with.
pub fn stem(id: &str) -> String {
    let is_plain = (1..=80).contains(&id.len())
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_plain {
        id.into()
    } else {
        format!("{:016x}", xxh3_64(id.as_bytes()))
    }
}

impl Snapshot {
    /// Reads the manifest, and looks at no other file.
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let manifest = files::optional(manifest::read(&path, |manifest: &Manifest| {
            manifest.version
        }))?;
        let manifest = manifest.ok_or_else(|| damaged(&path, "is missing"))?;
        if let Some(file) = manifest
            .files
            .iter()
            .find(|file| !manifest::is_safe(&file.name))
        {
            return Err(damaged(
                &path,
                format!("names a file outside its folder, {:?}", file.name),
            ));
        }
        let client = clients::named(&manifest.client).ok_or_else(|| {
            let reason = format!(
                "{} is of {:?}, a client that this chatport does not know",
                path.display(),
                manifest.client
            );
            Error::refused(reason, "upgrade chatport")
        })?;
        Ok(Self {
            folder: folder.into(),
            client,
            manifest,
        })
    }

    pub fn entry(&self) -> Entry {
        Entry {
            id: self.manifest.id.clone(),
            path: self.folder.clone(),
        }
    }

    pub fn path(&self, file: &Member) -> PathBuf {
        manifest::place(&self.folder, &file.name)
    }

    /// Whether each file is there, and has its length.
    pub fn check_sizes(&self) -> Result<()> {
        for file in &self.manifest.files {
            let path = self.path(file);
            match files::optional(path.symlink_metadata().at(&path))? {
                None => return Err(damaged(&path, "is missing")),
                Some(found) if !found.is_file() => {
                    return Err(damaged(&path, "is not a plain file"));
                }
                Some(found) if found.len() != file.bytes => {
                    let fault = if found.len() < file.bytes {
                        "is cut short"
                    } else {
                        "has been changed"
                    };
                    return Err(damaged(
                        &path,
                        format!(
                            "{fault}: it has {} bytes, and had {}",
                            found.len(),
                            file.bytes
                        ),
                    ));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// Whether each file lies in the snapshot, and has its bytes.
    pub fn verify(&self) -> Result<()> {
        self.check_sizes()?;
        let real = self.folder.canonicalize().at(&self.folder)?;
        for file in &self.manifest.files {
            let path = self.path(file);
            if !path.canonicalize().at(&path)?.starts_with(&real) {
                return Err(damaged(
                    &path,
                    "lies behind a link that leads out of the archive",
                ));
            }
            let mut sink = Summing::new(io::sink());
            File::open(&path)
                .and_then(|found| sink.take_in(found))
                .at(&path)?;
            if sink.member(&file.name) != *file {
                return Err(damaged(&path, "has been changed: its checksum differs"));
            }
        }
        Ok(())
    }

    /// The ports that wrote to it, as a journal here takes them. `sign` is there for as long as the session is.
    pub fn history(&self, sign: &SignOfUse) -> Vec<Copy> {
        let own = self
            .manifest
            .ports
            .iter()
            .filter(|port| port.record.entry.id == self.manifest.id);
        own.map(|port| {
            let mut record = port.record.clone();
            // A path from another machine means nothing here.
            if *record.whence() != Whence::OwnStore {
                record.whence = Some(Whence::Stream);
            }
            Copy::adopted(record, port.appended, sign.clone())
        })
        .collect()
    }
}

/// Counts and hashes what passes through it.
pub struct Summing<W> {
    pub out: W,
    hasher: Xxh3Default,
    bytes: u64,
}

impl<W: Write> Summing<W> {
    pub fn new(out: W) -> Self {
        Self {
            out,
            hasher: Xxh3Default::new(),
            bytes: 0,
        }
    }

    pub fn take_in(&mut self, input: impl io::Read) -> io::Result<()> {
        let mut input = BufReader::with_capacity(128 * 1024, input);
        while let block @ [_, ..] = input.fill_buf()? {
            let length = block.len();
            self.write_all(block)?;
            input.consume(length);
        }
        Ok(())
    }

    pub fn member(&self, name: &str) -> Member {
        Member {
            name: name.into(),
            bytes: self.bytes,
            xxh3: format!("{:016x}", self.hasher.digest()),
        }
    }
}

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.out.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        self.bytes += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
