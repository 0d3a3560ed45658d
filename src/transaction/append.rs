//! Appends to a file so that it is whole at every moment, and is still the same file afterwards.
//!
//! A kill can tear a plain append. A rename cannot be torn, but it cuts off a program that has the file open. So a whole
//! copy stands in while the file itself grows under another name, and the file then takes its place again.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::Path;

use super::lock::{StagedFile, StoreLock};
use crate::error::At;
use crate::storage::files;
use crate::{Error, Result};

/// Adds `tail` to `destination`, which must still have `start` bytes.
pub(super) fn append(
    lock: &StoreLock,
    tail: &StagedFile,
    destination: &Path,
    start: u64,
) -> Result<()> {
    let mut file = File::options()
        .read(true)
        .append(true)
        .open(destination)
        .at(destination)?;
    let require_unchanged = |file: &File| match file.metadata().at(destination)? {
        metadata if metadata.len() == start => Ok(metadata.permissions()),
        _ => Err(changed_meanwhile(destination)),
    };
    let permissions = require_unchanged(&file)?;
    let real = files::follow_links(destination);
    // Where there are no hard links, recovery takes back what a kill has torn.
    let Some(second_name) = lock.link(&real) else {
        return add(tail, &mut file).at(destination);
    };

    let (mut copy, stand_in) = lock.stage()?;
    io::copy(&mut file, &mut copy)
        .and_then(|_| copy.set_permissions(permissions))
        .and_then(|()| add(tail, &mut copy))
        .at(destination)?;
    let whole = copy.stream_position().at(destination)?;
    let mut stood_in = File::open(stand_in.path()).at(destination)?;
    require_unchanged(&file)?;
    stand_in.land(&real)?;

    // Should this fail, the copy stays, and has everything.
    if add(tail, &mut file).is_ok() && second_name.land(&real).is_ok() {
        // A program that opens the file for each write may have reached the copy.
        stood_in
            .seek(SeekFrom::Start(whole))
            .and_then(|_| io::copy(&mut stood_in, &mut file))
            .at(destination)?;
    }
    Ok(())
}

fn add(tail: &StagedFile, file: &mut File) -> io::Result<()> {
    io::copy(&mut File::open(tail.path())?, file)?;
    file.sync_data()
}

pub(super) fn changed_meanwhile(path: &Path) -> Error {
    Error::refused(
        format!("{} has changed meanwhile", path.display()),
        "run this again",
    )
}
