//! Keeps what is slow to work out of each session: its summary, its trail, and which words it cannot hold.
//!
//! Each fact is kept with a stamp of the files or rows that it came from, and counts only while that is unchanged. So
//! results are the same with the cache as without it.

mod shelf;
mod stamp;
mod table;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::shelf::{Listed, Shelf, store_key};
use self::table::{Change, Fact, Key, Kind, Table};
use super::grams::Grams;
use super::{Listing, Source, Trail};
use crate::client::Entry;
use crate::ucf::Notes;
use crate::{Environment, Result};

/// What makes lists and searches quick the next time. The default keeps nothing, and touches no file.
///
/// Nothing about it can fail: where it is damaged it is begun anew, and where it cannot be written it is done without.
#[derive(Default)]
pub struct Cache {
    table: Option<Mutex<Table>>,
    shelves: RwLock<FxHashMap<i64, Arc<Shelf>>>,
}

impl Cache {
    /// The user's cache. `build` tells one build of a release from another, whose readers may differ.
    pub fn open(environment: &Environment, build: &str) -> Self {
        let path = environment.cache_folder().join("sessions.sqlite");
        // SQLite keeps 32 bits of it, and has 0 in a new file.
        let build = stamp::digest((super::CONVERTER, build)) as i32 | 1;
        Self {
            table: Table::open(&path, build).map(Mutex::new),
            shelves: RwLock::default(),
        }
    }

    /// Writes what has been learnt, and lets other processes write. Dropping the cache does so too.
    pub fn save(&self) {
        self.with_table(Table::save);
    }

    fn with_table<T>(&self, work: impl FnOnce(&mut Table) -> T) -> Option<T> {
        Some(work(
            &mut self
                .table
                .as_ref()?
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        ))
    }

    fn put(&self, key: Key, fact: Fact) {
        self.with_table(|table| table.change(Change::Put(key, fact)));
    }

    /// The summaries of `entries`, which are all that `sources` have, in their order. Whatever else is kept of those
    /// stores is dropped.
    ///
    /// Of a store that the cache has never seen, only the sessions that are wanted are summarized.
    pub(super) fn summaries(
        &self,
        sources: &[&Source],
        entries: &[(&Source, Entry)],
        is_wanted: impl Fn(&Source, &Entry) -> bool + Sync,
    ) -> Vec<Listed> {
        let known = self
            .with_table(|table| take_stock(table, sources))
            .unwrap_or_default();
        let fill = |source: &&Source| {
            let own = entries
                .iter()
                .filter(|(other, _)| std::ptr::eq(*other, *source));
            let own = Vec::from_iter(own.map(|(_, entry)| entry));
            let store = store_key(source);
            let (shelf, listed) =
                Shelf::fill(self, source, &own, !known.contains(&store), |entry| {
                    is_wanted(source, entry)
                });
            let mut shelves = self.shelves.write().unwrap_or_else(PoisonError::into_inner);
            shelves.insert(store, Arc::new(shelf));
            listed
        };
        sources.par_iter().flat_map_iter(fill).collect()
    }

    /// What is kept of a session that was listed through this cache. `None` if nothing can be.
    pub(super) fn facts<'a>(&'a self, listing: &'a Listing) -> Option<Facts<'a>> {
        self.table.as_ref()?;
        let shelves = self.shelves.read().unwrap_or_else(PoisonError::into_inner);
        let shelf = Arc::clone(shelves.get(&store_key(listing.source))?);
        drop(shelves);
        let version = shelf.version(self, listing)?;
        Some(Facts {
            cache: self,
            listing,
            shelf,
            version,
        })
    }

    /// A session's trail, for which it is read only if it has changed.
    pub(super) fn trail(&self, listing: &Listing) -> Result<Trail> {
        let facts = self.facts(listing);
        let kept = facts.as_ref().and_then(|facts| facts.get(Kind::Trail));
        if let Some(trail) = kept.and_then(|kept| serde_json::from_slice(&kept).ok()) {
            return Ok(trail);
        }
        let trail = Trail::of(&listing.source.read(&listing.entry, &mut Notes::default())?);
        if let (Some(facts), Ok(value)) = (facts, serde_json::to_vec(&trail)) {
            facts.put(Kind::Trail, value);
        }
        Ok(trail)
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.save();
    }
}

/// Adds the stores that are new, drops those that are gone, and says which were known.
fn take_stock(table: &mut Table, sources: &[&Source]) -> Vec<i64> {
    let known = table.stores();
    let in_use = Vec::from_iter(sources.iter().map(|source| store_key(source)));
    for (store, root) in &known {
        if !in_use.contains(store) && !Path::new(root).exists() {
            table.change(Change::RemoveStore(*store));
        }
    }
    let known = Vec::from_iter(known.into_iter().map(|(store, _)| store));
    for (source, store) in sources.iter().zip(in_use) {
        if !known.contains(&store) {
            table.change(Change::AddStore(
                store,
                source.store.root().to_string_lossy().into(),
            ));
        }
    }
    known
}

/// What is kept of one session as it is now.
pub(super) struct Facts<'a> {
    cache: &'a Cache,
    listing: &'a Listing<'a>,
    shelf: Arc<Shelf>,
    version: i64,
}

impl Facts<'_> {
    pub fn grams(&self) -> Option<Grams> {
        Grams::from_bytes(self.get(Kind::Grams)?)
    }

    pub fn keep_grams(&self, grams: Grams) {
        self.put(Kind::Grams, grams.into_bytes());
    }

    /// Whether to read the session only for the sake of later searches. A store's first search does not.
    pub fn is_worth_reading(&self) -> bool {
        !self.shelf.is_new && self.cache.with_table(|table| table.is_writable()) == Some(true)
    }

    fn get(&self, kind: Kind) -> Option<Vec<u8>> {
        let key = self.shelf.key(kind, self.listing);
        self.cache
            .with_table(|table| table.get(key, self.version))?
    }

    fn put(&self, kind: Kind, value: Vec<u8>) {
        self.cache.put(
            self.shelf.key(kind, self.listing),
            Fact {
                stamp: self.version,
                value,
            },
        );
    }
}
