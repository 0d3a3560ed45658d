//! Copies a session into an unfinished snapshot.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use super::{Run, Shelf};
use crate::Result;
use crate::archive::contents::Contents;
use crate::archive::manifest::{self, MANIFEST, Manifest, Member, Port, ROWS, VERSION};
use crate::archive::rows;
use crate::archive::snapshot::{Snapshot, Summing};
use crate::client::archive::Growth;
use crate::client::{Entry, Summary};
use crate::error::At;
use crate::storage::files;
use crate::ucf::Timestamp;

/// A whole snapshot that no reader sees yet.
pub struct Staged {
    pub snapshot: Snapshot,
    _cleanup: Cleanup,
}

/// Removes a folder, unless it has been renamed.
struct Cleanup(PathBuf);

impl Drop for Cleanup {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

impl Run<'_> {
    pub(super) fn take(&self, shelf: &Shelf, entry: &Entry, summary: Summary) -> Result<Staged> {
        let (client, store) = (shelf.source.client, &*shelf.source.store);
        let contents = Contents::of(store, entry, &shelf.areas)?;
        let folder = self.unfinished_folder(client.name);
        let cleanup = Cleanup(folder.clone());

        let mut members = Vec::new();
        // The log goes first, so that all that it refers to is at least as new.
        for file in contents.files.iter().rev() {
            let name = file.name()?;
            let growth = store.archiving().growth(&name);
            match File::open(&file.path).at(&file.path) {
                Ok(opened) => members.push(copy(opened, &file.path, &folder, &name, growth)?),
                // A running client may have removed it since it was found.
                Err(_)
                    if file.path != entry.path
                        && file.path.try_exists().is_ok_and(|exists| !exists) => {}
                Err(error) => return Err(error),
            }
        }
        if let Some((database, tables)) = shelf.rows.as_ref().filter(|_| !contents.keys.is_empty())
        {
            let path = folder.join(ROWS);
            let mut out = BufWriter::with_capacity(64 * 1024, Summing::new(create(&path)?));
            rows::dump(database, tables, &contents.keys, &mut out)?
                .and_then(|()| out.flush())
                .at(&path)?;
            members.push(out.get_ref().member(ROWS));
        }

        let ports = shelf.source.imports().history(&entry.id).iter();
        // A manifest that could not be read back would cost the session.
        let sound = |time: Option<Timestamp>| Timestamp::parse(&time?.to_string());
        let manifest = Manifest {
            version: VERSION,
            client: client.name.into(),
            id: entry.id.clone(),
            saved_at: self.environment.now,
            title: summary.title,
            cwd: summary.cwd,
            model: summary.model,
            created_at: sound(summary.created_at),
            updated_at: sound(summary.updated_at),
            kin: summary.kin,
            stopped_at_limit: summary.stopped_at_limit,
            put_away: store.is_archived(entry)?,
            agent: shelf.agents.get(&entry.id).cloned(),
            ports: ports
                .map(|port| Port {
                    appended: port.is_extension(),
                    record: port.record.clone(),
                })
                .collect(),
            files: members,
        };
        let path = folder.join(MANIFEST);
        let mut json = serde_json::to_vec_pretty(&manifest).at(&path)?;
        json.push(b'\n');
        create(&path)?.write_all(&json).at(&path)?;
        Ok(Staged {
            snapshot: Snapshot {
                folder,
                client,
                manifest,
            },
            _cleanup: cleanup,
        })
    }
}

fn create(path: &Path) -> Result<File> {
    let open = || {
        files::private()
            .write(true)
            .truncate(true)
            .open(path)
            .at(path)
    };
    files::optional(open())?.map_or_else(
        || files::create_folder(path.parent().unwrap_or(path)).and_then(|()| open()),
        Ok,
    )
}

/// A log is copied as far as it went when it was opened. Any other file is copied again if it changed meanwhile.
fn copy(
    mut file: File,
    source: &Path,
    snapshot: &Path,
    name: &str,
    growth: Growth,
) -> Result<Member> {
    const RETRIES: usize = 3;
    let path = manifest::place(snapshot, name);
    let mut retries = if growth == Growth::Rewritten {
        RETRIES
    } else {
        0
    };
    loop {
        let before = file.metadata().at(source)?;
        let mut out = Summing::new(create(&path)?);
        if let Err(error) = out.take_in((&file).take(before.len())) {
            // Which side failed is told by reading once more.
            std::io::copy(&mut File::open(source).at(source)?, &mut std::io::sink()).at(source)?;
            return Err(error).at(&path);
        }
        let is_same = |after: fs::Metadata| {
            (after.len(), after.modified().ok()) == (before.len(), before.modified().ok())
        };
        if retries == 0 || file.metadata().is_ok_and(is_same) {
            return Ok(out.member(name));
        }
        retries -= 1;
        file = File::open(source).at(source)?;
    }
}
