//! Takes a run back, except for what the user has worked on since.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::databases::Databases;
use super::journal::{Event, Intent, Journal, Record, Replaced, RunKey, Version};
use super::recover::{self, Finished};
use super::reversal::{self, Reversal};
use super::{Condition, Index, Ledger, Run, StoreLock, index, migrate};
use crate::Result;

/// What an undo did, or without a lock would do.
pub struct Undone<R> {
    pub removed: Vec<R>,
    /// Those in whose place something was put back.
    pub restored: Vec<R>,
    /// Those that stay, and why.
    pub kept: Vec<(R, String)>,
}

/// The caller's reason, if it has one, to keep a version that is untouched or gone.
pub type Objection<'a, R> = &'a dyn Fn(&Version<R>, Condition) -> Result<Option<String>>;

enum Verdict<'a> {
    /// All but the first so many versions go.
    Reverse(usize, Reversal<'a>),
    Keep(String),
}

/// Any record, for when only the runs matter.
#[derive(Clone, Serialize, Deserialize)]
struct AnyRecord {}

/// How many changes each run has that could be taken back, the unfinished ones too.
pub fn changes_by_run(runs: &[Run]) -> Result<Vec<usize>> {
    let mut by_journal: HashMap<_, HashMap<RunKey, usize>> = HashMap::new();
    let mut counts = Vec::with_capacity(runs.len());
    for Run { location, key, .. } in runs {
        let path = location.journal();
        if !by_journal.contains_key(&path) {
            let mut journal = Journal::<AnyRecord>::load(location)?;
            migrate::number_runs(&mut journal, location)?;
            let unfinished = journal
                .intents
                .into_values()
                .filter_map(|intent| match intent {
                    Intent::Write(version) => Some(*version),
                    Intent::Undo { .. } => None,
                });
            let by_run = by_journal.entry(path.clone()).or_default();
            for version in journal.histories.into_values().flatten().chain(unfinished) {
                *by_run.entry(version.run).or_default() += 1;
            }
        }
        counts.push(by_journal[&path].get(key).copied().unwrap_or_default());
    }
    Ok(counts)
}

/// Removes what `run` wrote, and brings back what it replaced. Without a lock, nothing is changed.
pub fn undo<R: Record>(
    run: &Run,
    lock: Option<&StoreLock>,
    index: Index<R>,
    objection: Objection<R>,
) -> Result<Undone<R>> {
    let mut undone = Undone {
        removed: Vec::new(),
        restored: Vec::new(),
        kept: Vec::new(),
    };
    let mut journal = match lock {
        Some(lock) => {
            let (journal, finished) = recover::recover_and_tell(lock, index)?;
            for Finished {
                record,
                has_restored,
                ..
            } in finished.into_iter().filter(|one| one.run == run.key)
            {
                if has_restored {
                    &mut undone.restored
                } else {
                    &mut undone.removed
                }
                .push(record);
            }
            journal
        }
        None => {
            let mut journal = Journal::as_found(&run.location)?;
            migrate::number_runs(&mut journal, &run.location)?;
            journal
        }
    };

    let mut databases = Databases::default();
    let mut reversals = Vec::new();
    let mut intents = Vec::new();
    // The records that the index must have again, and those that it must lose.
    let mut standing = Vec::new();
    let mut removed = Vec::new();
    for (id, versions) in &journal.histories {
        let Some(position) = versions.iter().rposition(|version| version.run == run.key) else {
            continue;
        };
        let Some(reversal) = Reversal::keeping(&run.location, id, versions, position) else {
            continue;
        };
        if lock.is_some() {
            recover::begin(&reversal, &mut databases)?;
        }
        let record = &versions[position].record;
        match judge(run, id, versions, position, objection, &databases)? {
            Verdict::Keep(reason) => undone.kept.push((record.clone(), reason)),
            Verdict::Reverse(keep, reversal) => {
                if reversal.old.is_some() {
                    undone.restored.push(record.clone());
                    let earlier = versions[..keep].last();
                    let earlier = earlier.filter(|_| !versions[position].is_extension());
                    standing.extend(earlier.map(|version| &version.record));
                } else {
                    undone.removed.push(record.clone());
                    removed.push(record);
                }
                intents.push((id.clone(), keep, reversal.old.is_some()));
                reversals.push(reversal);
            }
        }
    }
    let Some(lock) = lock else { return Ok(undone) };

    // Should this be cut short, the next run finds these intents and finishes them.
    let mut events = Vec::new();
    for (id, keep, restores) in &intents {
        let mut versions = journal.history(id).to_vec();
        if !restores && !matches!(versions[*keep].replaced, Replaced::Nothing) {
            versions[*keep].replaced = Replaced::Nothing;
            events.push(Event::History {
                id: id.clone(),
                versions,
            });
        }
        events.push(Event::Undo {
            id: id.clone(),
            keep: *keep,
        });
    }
    let begun = super::journal::append(lock, events)?;
    reversal::reverse_all(&reversals, databases, lock)?;
    index::update(lock, index, &standing, &removed)?;

    let saved: Vec<_> = reversals
        .into_iter()
        .map(|reversal| reversal.saved)
        .collect();
    for event in begun {
        journal.apply(event);
    }
    journal.record(
        lock,
        intents
            .into_iter()
            .map(|(id, ..)| Event::Landed(id))
            .collect(),
    )?;
    for copy in saved {
        copy.discard();
    }
    journal.compact(lock)?;
    if undone.kept.is_empty()
        && let Some(ledger) = Ledger::existing(&run.location.environment)?
    {
        ledger.remove(run.id)?;
    }
    Ok(undone)
}

/// `position` is that of the run's version among those under `id`.
fn judge<'a, R>(
    run: &Run,
    id: &str,
    versions: &'a [Version<R>],
    position: usize,
    objection: Objection<R>,
    databases: &Databases,
) -> Result<Verdict<'a>> {
    let version = &versions[position];
    if position + 1 < versions.len() {
        return Ok(Verdict::Keep(
            "a later run has updated it; undo that run first".into(),
        ));
    }
    // Once chatport's own earlier copies are pruned, what the first of them replaced can still be brought back.
    let is_update = |version: &Version<R>| matches!(version.replaced, Replaced::Previous);
    let first = versions.iter().rposition(|version| !is_update(version));
    let candidates = [position]
        .into_iter()
        .chain(first.filter(|&first| versions[first].has_replaced_the_users()));
    let mut reversals = candidates
        .filter_map(|keep| Some((keep, Reversal::keeping(&run.location, id, versions, keep)?)));
    let possible = reversals.find(|(_, reversal)| reversal.is_possible());

    let condition = version.footprint.condition_in(databases)?;
    let is_safe = |(_, reversal): &(usize, Reversal)| {
        reversal
            .old
            .map_or(Ok(true), |_| reversal.is_safe(databases))
    };
    if condition == Condition::Touched || !possible.as_ref().map_or(Ok(true), is_safe)? {
        return Ok(Verdict::Keep(
            match possible.filter(|_| version.has_replaced_the_users()) {
                Some((_, reversal)) => {
                    format!(
                        "it has been changed since; what it replaced is kept in {}",
                        reversal.saved.path().display()
                    )
                }
                None => "it has been opened or continued since".into(),
            },
        ));
    }
    if let Some(reason) = objection(version, condition)? {
        return Ok(Verdict::Keep(reason));
    }
    Ok(match possible {
        // The user has deleted it, and would not want our earlier copy back.
        _ if condition == Condition::Gone && is_update(version) => {
            let reversal = Reversal::new(&run.location, id, version, version, None);
            Verdict::Reverse(position, reversal)
        }
        Some((keep, reversal)) => Verdict::Reverse(keep, reversal),
        None => Verdict::Keep("its earlier copy is no longer kept".into()),
    })
}
