//! Backup and restore.
//!
//! An [`Archive`] is a folder with a *snapshot* of each session: a folder that holds its files and rows in its client's
//! own form, and a manifest. A snapshot has a name of its own, appears in one step and never changes. So several
//! machines can add to one archive, and damage to one snapshot costs no other.
//!
//! A snapshot is read by unpacking it into a scratch home, where the client's usual reader finds it. A restore asks that
//! reader what belongs to the session, so a manifest is never taken at its word.

mod backup;
mod compare;
mod contents;
mod documents;
mod expiry;
mod folder;
mod manifest;
mod parcel;
mod restore;
mod rows;
mod seen;
mod snapshot;
mod store;
mod unpack;

use crate::Environment;
use crate::catalog::Source;
use crate::client::Client;

pub use backup::backup;
pub use expiry::{Expiry, expiring};
pub use folder::Archive;
pub(crate) use restore::Restoration;
pub use restore::{Restored, restore};

/// Where a [`Source`]'s sessions are, if not in a store of their client.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kept {
    InArchive,
    /// In the default archive, and no longer in their client.
    OnlyInBackup,
    AsDocuments,
}

/// What is wrong with the archive or the folder of UCF files that [was named](Environment::archive), beyond single
/// sessions. It is an error if it is neither.
pub fn check(environment: &Environment) -> crate::Result<Vec<String>> {
    match &environment.archive {
        Some(folder) if !documents::are_in(folder) => Ok(Archive::open(folder)?.warnings),
        _ => Ok(Vec::new()),
    }
}

/// [`Source::all`], or those of one client.
pub fn sources(environment: &Environment, client: Option<&'static Client>) -> Vec<Source> {
    let is_wanted = |source: &Source| client.is_none_or(|client| client == source.client);
    let mut sources = match (&environment.archive, client) {
        (Some(folder), _) if documents::are_in(folder) => documents::sources(environment, folder),
        (Some(folder), _) => Archive::open(folder)
            .map(|archive| archive.sources(environment))
            .unwrap_or_default(),
        (None, None) => Source::live(environment),
        (None, Some(client)) => Vec::from_iter(
            Some(Source::new(client, environment, None)).filter(|own| own.store.exists()),
        ),
    };
    // A fault in the default archive must not get in the way of the live stores. `doctor` reports it.
    if environment.archive.is_none()
        && let Ok(archive) = Archive::open(&environment.default_archive())
    {
        sources.extend(store::missing_from(&sources, &archive, environment, client));
    }
    sources.retain(is_wanted);
    sources
}
