//! Takes a run back, except for what the user has taken up since.

use std::collections::HashSet;

use serde::Serialize;

use super::commit::{self, Claim, Condition, Databases, Footprint, Reversal};
use super::ledger::{Ledger, Run, Written};
use super::provenance::{Event, Import, Imports};
use crate::clients::{self, Card, Store, WriteOptions, Writer};
use crate::{Environment, Error, Result};

/// What an undo did, or in a dry run would do.
#[derive(Debug, Default, Serialize)]
pub struct Undone {
    /// The sessions that were removed.
    pub removed: Vec<Card>,
    /// The sessions whose earlier copy was put back.
    pub restored: Vec<Card>,
    /// The sessions that stay, and why.
    pub refused: Vec<Kept>,
}

/// A session that an undo leaves alone.
#[derive(Debug, Serialize)]
pub struct Kept {
    /// The session.
    #[serde(flatten)]
    pub session: Card,
    /// Why it stays.
    pub reason: &'static str,
}

enum Verdict<'a> {
    Reverse(Reversal<'a>),
    Keep(&'static str),
    /// Nothing of it is left to take back.
    Void,
}

/// The runs that can be taken back, newest first.
pub fn runs(environment: &Environment) -> Result<Vec<Run>> {
    Ledger::existing(environment)?.map_or(Ok(Vec::new()), |ledger| ledger.runs())
}

/// Removes what `run` wrote, and brings back what it replaced.
pub fn undo(environment: &Environment, run: &Run, dry_run: bool) -> Result<Undone> {
    let mut ledger = Ledger::existing(environment)?.ok_or_else(|| Error::Usage("there is no run to undo".into()))?;
    let sessions = ledger.sessions(run.id)?;
    let Some(root) = sessions.first().map(|written| &written.import.footprint.root) else {
        return Ok(Undone::default());
    };
    let store = clients::named(&run.target).filter(|client| client.name == run.target);
    let store = store.map(|client| (client.open)(environment, Some(&run.path))).filter(|store| store.exists());
    let writer = store.as_deref().map_or(Ok(None), |store| index_keeper(store, &sessions))?;
    let claim = (!dry_run).then(|| Claim::take(root)).transpose()?;
    let recovered = |claim| commit::recover(environment, claim, writer.as_deref());
    let imports = claim.as_ref().map_or_else(|| Imports::as_found(root), recovered)?;
    let entries = store.as_ref().map_or(Ok(Vec::new()), |store| store.entries())?;
    let listed: HashSet<String> = entries.into_iter().map(|entry| entry.id).collect();

    // The transactions begin before the checks, so that no client adds a row between a check and its deletion.
    let mut databases = Databases::default();
    let written_rows = sessions.iter().flat_map(|written| &written.import.footprint.databases);
    written_rows.filter(|rows| !dry_run && rows.database.exists()).try_for_each(|r| databases.begin(&r.database))?;
    let (mut undone, mut reversals, mut struck) = (Undone::default(), Vec::new(), Vec::new());
    for written in &sessions {
        let card = written.import.card.clone();
        match judge(written, imports.get(&card.id), listed.contains(&card.id), &databases)? {
            Verdict::Keep(reason) => undone.refused.push(Kept { session: card, reason }),
            Verdict::Void => struck.push(written),
            Verdict::Reverse(reversal) => {
                if reversal.previous.is_some() { &mut undone.restored } else { &mut undone.removed }.push(card);
                reversals.push(reversal);
                struck.push(written);
            }
        }
    }
    if let Some(claim) = &claim {
        reverse(claim, writer.as_deref(), &reversals, databases)?;
        ledger.strike(&struck)?;
    }
    Ok(undone)
}

/// The writer that keeps the store's indexes. Its refusal binds an undo only where rows would go from under an app:
/// to remove files takes nothing that a new session would need, such as a model.
fn index_keeper<'a>(store: &'a dyn Store, sessions: &[Written]) -> Result<Option<Box<dyn Writer + 'a>>> {
    let has_rows = sessions.iter().any(|written| !written.import.footprint.databases.is_empty());
    match store.writer(&WriteOptions::default()) {
        Err(Error::Refused { .. }) if !has_rows => Ok(None),
        writer => writer.map(Some),
    }
}

/// `current` is what the store's journal has under the session's id.
fn judge<'a>(
    Written { import, previous, saved, .. }: &'a Written,
    current: Option<&'a Import>,
    is_listed: bool,
    databases: &Databases,
) -> Result<Verdict<'a>> {
    let import = match current {
        Some(later) if later.written_at > import.written_at => {
            return Ok(Verdict::Keep("a later run has updated it; undo that run first"));
        }
        Some(earlier) if earlier.written_at < import.written_at => return Ok(Verdict::Void),
        // After a crash, only the journal knows how much of it is there.
        Some(same) => same,
        None => import,
    };
    Ok(match import.footprint.condition(databases)? {
        Condition::Touched => Verdict::Keep("it has been opened or continued since"),
        Condition::Gone if is_listed => Verdict::Keep("its client has archived or moved it"),
        Condition::Gone if current.is_none() => Verdict::Void,
        // The user has deleted it, and would not want its earlier copy back.
        Condition::Gone => Verdict::Reverse(Reversal { import, previous: None }),
        _ if previous.is_some() && !Footprint::is_saved_in(saved) => {
            Verdict::Keep("its earlier copy is no longer kept")
        }
        _ => Verdict::Reverse(Reversal { import, previous: previous.as_ref().map(|copy| (copy, saved.clone())) }),
    })
}

fn reverse(claim: &Claim, writer: Option<&dyn Writer>, reversals: &[Reversal], databases: Databases) -> Result<()> {
    let restored = || reversals.iter().filter_map(|reversal| Some(reversal.previous.as_ref()?.0));
    let removed = || reversals.iter().filter(|reversal| reversal.previous.is_none()).map(|reversal| reversal.import);
    // Should this be cut short, the next run finds these intents and goes by what is there.
    claim.record(restored().chain(removed()).map(Event::Intent))?;
    Reversal::commit_rows(reversals, databases)?;
    reversals.iter().try_for_each(|reversal| reversal.files(claim))?;
    commit::update_index(claim, writer, restored(), removed())?;
    let forgotten = removed().map(|import| Event::Forgotten(import.card.id.clone()));
    claim.record(forgotten.chain(restored().map(Event::Import)))?;
    claim.compact()
}
