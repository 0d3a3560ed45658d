//! One store's sessions as a run has found them, with their summaries from the cache where those still hold.

use std::sync::OnceLock;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::Cache;
use super::stamp::{self, digest};
use super::table::{Change, Fact, Key, Kind};
use crate::Result;
use crate::catalog::{Listing, Source};
use crate::client::{Entry, Summary, Watch};
use crate::ucf::Timestamp;

/// What a list shows of a session, unless it is hidden or was passed over.
pub type Listed = Result<Option<Summary>>;

pub struct Shelf {
    store: i64,
    /// Whether the cache had never seen the store.
    pub is_new: bool,
    signs: FxHashMap<i64, Signs>,
    /// Changes with any session that is not listed, as children are not.
    hidden: Option<i64>,
    versions: OnceLock<FxHashMap<i64, Fact>>,
}

/// What a look at a session's files has shown.
#[derive(Clone, Copy)]
struct Signs {
    reach: Reach,
    /// `None` if nothing is watched, or a file has just been written.
    stamp: Option<i64>,
    /// Whether the session that it was forked from is there. Its history may begin in that one's log.
    has_kin: bool,
}

/// Which [`Watch`] a stamp is of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Nothing,
    Summary,
    Logs,
    Database,
}

/// A summary as it is kept: its texts, its times, `stopped_at_limit`, and [`Signs::has_kin`].
#[derive(Serialize, Deserialize)]
struct Kept([Option<String>; 4], [Option<i64>; 2], bool, bool);

impl Kept {
    fn of(summary: Summary, has_kin: bool) -> Self {
        let Summary {
            title,
            cwd,
            model,
            created_at,
            updated_at,
            stopped_at_limit,
            kin,
        } = summary;
        let times = [created_at, updated_at].map(|time| time.map(|time| time.0));
        Self([title, cwd, model, kin], times, stopped_at_limit, has_kin)
    }

    fn summary(self) -> (Summary, bool) {
        let Self([title, cwd, model, kin], times, stopped_at_limit, has_kin) = self;
        let [created_at, updated_at] = times.map(|time| time.map(Timestamp));
        (
            Summary {
                title,
                cwd,
                model,
                created_at,
                updated_at,
                stopped_at_limit,
                kin,
            },
            has_kin,
        )
    }
}

/// Stands for a client's store in one place.
pub fn store_key(source: &Source) -> i64 {
    digest((source.client.name, source.store.root().as_os_str()))
}

impl Shelf {
    /// Summarizes all of a store's entries, in their order. Of a new store, only those that are wanted.
    pub fn fill(
        cache: &Cache,
        source: &Source,
        entries: &[&Entry],
        is_new: bool,
        is_wanted: impl Fn(&Entry) -> bool + Sync,
    ) -> (Self, Vec<Listed>) {
        let store = store_key(source);
        let sessions = Vec::from_iter(entries.iter().map(|entry| digest(&*entry.id)));
        let present = FxHashSet::from_iter(sessions.iter().copied());
        let kept = cache.with_table(|table| {
            for session in table.sessions(store) {
                if !present.contains(&session) {
                    table.change(Change::RemoveSession { store, session });
                }
            }
            table.all(store, Kind::Summary)
        });
        let database = OnceLock::new();
        let has_kin = |summary: &Summary| {
            summary
                .kin
                .as_deref()
                .is_some_and(|kin| present.contains(&digest(kin)))
        };
        let look = |(entry, &session): (&&Entry, &i64)| {
            let unwatched = Signs {
                reach: Reach::Nothing,
                stamp: None,
                has_kin: false,
            };
            if is_new && !is_wanted(entry) {
                return (unwatched, Ok(None));
            }
            let Some(kept) = &kept else {
                return (unwatched, source.store.summary(entry));
            };
            // The stamp comes first, so that what changes during the read is read again next time.
            let (reach, stamp) = stamp_of(source, entry, &database);
            let known = kept.get(&session).filter(|fact| Some(fact.stamp) == stamp);
            let known = known.and_then(|fact| {
                match serde_json::from_slice::<Option<Kept>>(&fact.value).ok()? {
                    Some(kept) => {
                        let (summary, had_kin) = kept.summary();
                        (had_kin == has_kin(&summary)).then_some(Some(summary))
                    }
                    None => Some(None),
                }
            });
            let is_known = known.is_some();
            let listed = known.map_or_else(|| source.store.summary(entry), Ok);
            let has_kin = matches!(&listed, Ok(Some(summary)) if has_kin(summary));
            if !is_known
                && let (Ok(summary), Some(stamp)) = (&listed, stamp)
                && let Ok(value) =
                    serde_json::to_vec(&summary.clone().map(|it| Kept::of(it, has_kin)))
            {
                cache.put(
                    Key {
                        store,
                        kind: Kind::Summary,
                        session,
                    },
                    Fact { stamp, value },
                );
            }
            (
                Signs {
                    reach,
                    stamp,
                    has_kin,
                },
                listed,
            )
        };
        let (signs, listed): (Vec<Signs>, Vec<Listed>) = entries
            .par_iter()
            .zip(&sessions)
            .with_max_len(32)
            .map(look)
            .unzip();
        let mut hidden = signs
            .iter()
            .zip(&listed)
            .filter(|(_, listed)| !matches!(listed, Ok(Some(_))));
        let shelf = Self {
            store,
            is_new,
            hidden: hidden.try_fold(0i64, |sum, (signs, _)| Some(sum.wrapping_add(signs.stamp?))),
            signs: sessions.into_iter().zip(signs).collect(),
            versions: OnceLock::new(),
        };
        (shelf, listed)
    }

    /// Stands for all that a session holds, with its children. `None` while it may change unnoticed.
    ///
    /// A store's fingerprint may cost a look at every log's header, or at each of a session's rows. So it is kept for
    /// as long as no file that could alter it has changed.
    pub fn version(&self, cache: &Cache, listing: &Listing) -> Option<i64> {
        let key = self.key(Kind::Version, listing);
        let Signs {
            reach,
            stamp,
            has_kin,
        } = *self.signs.get(&key.session)?;
        let (own, calm) = match reach {
            Reach::Nothing => (None, None),
            Reach::Summary => (Some(stamp?), None),
            Reach::Logs => (
                Some(stamp?),
                self.hidden.map(|hidden| digest((stamp, hidden, has_kin))),
            ),
            Reach::Database => (None, stamp),
        };
        let load = || {
            cache
                .with_table(|table| table.all(self.store, Kind::Version))
                .unwrap_or_default()
        };
        if let Some(calm) = calm
            && let Some(fact) = self.versions.get_or_init(load).get(&key.session)
            && fact.stamp == calm
        {
            return Some(i64::from_le_bytes(*fact.value.first_chunk()?));
        }
        let version = digest((listing.source.fingerprint(&listing.entry).ok()?, own));
        if let Some(stamp) = calm {
            cache.put(
                key,
                Fact {
                    stamp,
                    value: version.to_le_bytes().into(),
                },
            );
        }
        Some(version)
    }

    pub fn key(&self, kind: Kind, listing: &Listing) -> Key {
        Key {
            store: self.store,
            kind,
            session: digest(&*listing.entry.id),
        }
    }
}

fn stamp_of(
    source: &Source,
    entry: &Entry,
    database: &OnceLock<Option<i64>>,
) -> (Reach, Option<i64>) {
    match source.store.watch(entry) {
        Watch::Nothing => (Reach::Nothing, None),
        Watch::Summary(files) => (Reach::Summary, stamp::of_files(&files)),
        Watch::Logs { files, label } => (
            Reach::Logs,
            stamp::of_files(&files).map(|stamp| digest((stamp, label))),
        ),
        Watch::Database => (
            Reach::Database,
            *database.get_or_init(|| stamp::of_database(&entry.path)),
        ),
    }
}
