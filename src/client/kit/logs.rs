//! Sessions that are kept as files.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::UNIX_EPOCH;

use xxhash_rust::xxh3::Xxh3Default;

use super::cache;
use crate::Result;
use crate::client::Entry;
use crate::error::At;
use crate::storage::files;

/// A store's sessions, listed once.
#[derive(Default)]
pub struct Listing(OnceLock<Vec<Entry>>);

impl Listing {
    /// One entry for each id, in the order of the ids. `list` gives every copy of every session.
    pub fn entries(&self, list: impl FnOnce() -> Result<Vec<Entry>>) -> Result<&[Entry]> {
        let entries = cache::get_or_load(&self.0, || {
            let mut copies = list()?;
            copies.sort_unstable_by(|a, b| a.id.cmp(&b.id));
            Ok(copies
                .chunk_by(|a, b| a.id == b.id)
                .filter_map(|copies| newest(copies.iter().cloned()))
                .collect())
        })?;
        Ok(entries)
    }

    pub fn find(
        &self,
        id: &str,
        list: impl FnOnce() -> Result<Vec<Entry>>,
    ) -> Result<Option<Entry>> {
        let entries = self.entries(list)?;
        Ok(entries
            .binary_search_by(|entry| entry.id.as_str().cmp(id))
            .ok()
            .map(|position| entries[position].clone()))
    }
}

/// A session that was copied to another project's folder lives on in the copy that was written last.
pub fn newest(copies: impl IntoIterator<Item = Entry>) -> Option<Entry> {
    let mut copies: Vec<Entry> = copies.into_iter().collect();
    if copies.len() > 1 {
        copies.sort_by_cached_key(|copy| (Reverse(last_written(&copy.path)), copy.path.clone()));
    }
    copies.into_iter().next()
}

/// A folder's own time does not move when a file in it grows.
fn last_written(path: &Path) -> Option<crate::ucf::Timestamp> {
    let inside = files::children(path)
        .unwrap_or_default()
        .into_iter()
        .filter(|child| !child.is_folder);
    inside
        .filter_map(|child| files::modified(&child.path))
        .max()
        .or_else(|| files::modified(path))
}

/// Stands for the sizes and times of files, which change whenever a client writes to them.
pub fn fingerprint(paths: &[PathBuf]) -> Result<String> {
    let mut hasher = Xxh3Default::new();
    for path in paths {
        // A running client may have removed it since it was found.
        let Some(metadata) = files::optional(path.metadata().at(path))? else {
            continue;
        };
        let modified = metadata
            .modified()
            .at(path)?
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        hasher.update(&metadata.len().to_le_bytes());
        hasher.update(&modified.as_nanos().to_le_bytes());
    }
    Ok(format!("{:016x}", hasher.digest()))
}

/// Whether a path that the user named means one file with this extension, rather than a folder.
pub fn names_file(path: &Path, extension: &str) -> bool {
    path.extension()
        .is_some_and(|found| found.eq_ignore_ascii_case(extension))
        && !path.is_dir()
}
