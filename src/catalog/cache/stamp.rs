//! Tells from what the file system knows of some files whether they have changed.

use std::fs::Metadata;
use std::hash::{Hash, Hasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::Xxh3Default;

/// A file that was written this recently may be written again without its time moving. FAT's clock is the coarsest.
const TICK: Duration = Duration::from_secs(2);

/// Stands for a value, as a number that SQLite can hold.
pub fn digest(value: impl Hash) -> i64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish().cast_signed()
}

/// Changes whenever one of the files does, or comes or goes. `None` if that cannot be promised now.
pub fn of_files(paths: &[PathBuf]) -> Option<i64> {
    paths.iter().try_fold(0, |others, path| {
        let state = settled(path)?.map(|file| (file.len(), file.modified().ok(), identity(&file)));
        Some(digest((others, path.as_os_str(), state)))
    })
}

/// The same for a database. Merely reading one may create or touch its log.
pub fn of_database(path: &Path) -> Option<i64> {
    let mut log = dunce::canonicalize(path).ok()?.into_os_string();
    log.push("-wal");
    let log = Path::new(&log);
    let logged = if log.metadata().is_ok_and(|file| file.len() > 0) {
        settled(log)?.map(|file| (file.len(), file.modified().ok()))
    } else {
        None
    };
    Some(digest((of_files(&[path.into()])?, logged)))
}

/// What is known of a file, if there is one. `None` if it has just been written, or cannot be looked at.
fn settled(path: &Path) -> Option<Option<Metadata>> {
    let file = match path.metadata() {
        Ok(file) => file,
        Err(error) => return (error.kind() == ErrorKind::NotFound).then_some(None),
    };
    let age = SystemTime::now().duration_since(file.modified().ok()?);
    (age.unwrap_or_else(|ahead| ahead.duration()) > TICK).then_some(Some(file))
}

/// What gives away a file that was replaced, and given its old time back.
#[cfg(unix)]
fn identity(file: &Metadata) -> impl Hash + use<> {
    use std::os::unix::fs::MetadataExt;
    (file.ino(), file.ctime(), file.ctime_nsec())
}

#[cfg(not(unix))]
fn identity(file: &Metadata) -> impl Hash + use<> {
    file.created().ok()
}
