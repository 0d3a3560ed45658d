//! The sessions that a client's own clean-up is about to delete.

use serde::Serialize;

use super::Archive;
use crate::Result;
use crate::catalog::Source;
use crate::client::archive::Retention;
use crate::storage::files;

const DAY: i64 = 24 * 60 * 60 * 1000;

/// What a client will delete within a week.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Expiry {
    /// How many sessions.
    pub sessions: usize,
    /// How many of those the default archive lacks, or has an earlier state of.
    pub not_backed_up: usize,
    /// How long the client keeps a session that is not used.
    pub after_days: u32,
    /// The client's setting for that.
    pub setting: &'static str,
}

/// None for a client that deletes nothing by itself.
pub fn expiring(source: &Source) -> Result<Option<Expiry>> {
    let Some(Retention { days, setting }) = source.store.archiving().retention() else {
        return Ok(None);
    };
    let environment = source.environment();
    let archive = Archive::open(&environment.default_archive()).ok();
    let oldest_safe = environment.now.0 - (i64::from(days) - 7) * DAY;
    let mut expiry = Expiry {
        sessions: 0,
        not_backed_up: 0,
        after_days: days,
        setting,
    };
    for entry in source.store.entries()? {
        let paths = if entry.path.is_dir() {
            source.store.files(&entry)?
        } else {
            vec![entry.path.clone()]
        };
        let written = paths.iter().filter_map(|path| files::modified(path)).max();
        if written.is_some_and(|time| time.0 < oldest_safe)
            && let Ok(Some(summary)) = source.store.summary(&entry)
        {
            let saved = archive
                .as_ref()
                .and_then(|archive| archive.find(&source.origin_for(&entry.id)));
            expiry.sessions += 1;
            expiry.not_backed_up += usize::from(
                saved.is_none_or(|saved| saved.manifest.updated_at < summary.updated_at),
            );
        }
    }
    Ok(Some(expiry))
}
