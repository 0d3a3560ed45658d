//! Keeps up the files that list many changes, such as a client's index of titles.

use std::fs;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::StoreLock;
use crate::Result;
use crate::error::At;
use crate::storage::files;
use crate::storage::plan::{EditMode, IndexEdit};

/// Gives the edits for records that were added, and for those that were removed. Either may come twice.
pub type Index<'a, R> = &'a (dyn Fn(&[&R], &[&R]) -> Result<Vec<IndexEdit>> + Sync);

/// The [`Index`] of a place that has none.
pub fn no_index<R>(_added: &[&R], _removed: &[&R]) -> Result<Vec<IndexEdit>> {
    Ok(Vec::new())
}

pub(super) fn update<R>(
    lock: &StoreLock,
    index: Index<R>,
    added: &[&R],
    removed: &[&R],
) -> Result<()> {
    if added.is_empty() && removed.is_empty() {
        return Ok(());
    }
    for IndexEdit { path, bytes, mode } in index(added, removed)? {
        match mode {
            EditMode::Append => append_lines(&path, &bytes).at(&path)?,
            EditMode::Replace if bytes.is_empty() && !path.is_symlink() => {
                files::optional(fs::remove_file(&path).at(&path))?;
            }
            EditMode::Replace => {
                let permissions = path.metadata().ok().map(|metadata| metadata.permissions());
                lock.replace(&files::follow_links(&path), permissions, |out| {
                    out.write_all(&bytes)
                })?;
            }
        }
    }
    Ok(())
}

fn append_lines(path: &Path, lines: &[u8]) -> std::io::Result<()> {
    let mut file = files::private().read(true).append(true).open(path)?;
    let mut last = *b"\n";
    if file.seek(SeekFrom::End(-1)).is_ok() {
        file.read_exact(&mut last)?;
    }
    let line_end: &[u8] = if last == *b"\n" { b"" } else { b"\n" };
    file.write_all(&[line_end, lines].concat())?;
    file.sync_data()
}
