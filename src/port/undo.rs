//! Takes a run back, except for what the user has taken up since.

use std::fs;

use serde::Serialize;

use super::commit::{self, Claim, Condition, Databases, Footprint};
use super::ledger::{Ledger, Run, Written};
use super::provenance::{Event, Import};
use crate::clients::{self, Card, WriteOptions};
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

/// The runs that can be taken back, newest first.
pub fn runs(environment: &Environment) -> Result<Vec<Run>> {
    Ledger::existing(environment)?.map_or(Ok(Vec::new()), |ledger| ledger.runs())
}

/// Removes what `run` wrote, and brings back what it replaced.
pub fn undo(environment: &Environment, run: &Run, dry_run: bool) -> Result<Undone> {
    let mut ledger = Ledger::existing(environment)?.ok_or_else(|| Error::Usage("there is no run to undo".into()))?;
    let sessions = ledger.sessions(run.id)?;
    let Some(root) = sessions.first().map(|written| written.import.footprint.root.clone()) else {
        return Ok(Undone::default());
    };
    let store = clients::named(&run.target).filter(|client| client.name == run.target);
    let store = store.map(|client| (client.open)(environment, Some(&run.path)));
    // The writer refuses while its app runs. No model is needed to remove a session, so any name will do.
    let options = WriteOptions { model: Some("any/any".into()), ..WriteOptions::default() };
    let writer = store.as_ref().filter(|store| store.exists()).map(|store| store.writer(&options)).transpose()?;
    let claim = (!dry_run).then(|| Claim::take(&root)).transpose()?;
    let imports = match &claim {
        Some(claim) => commit::recover(claim, writer.as_deref())?,
        None => super::provenance::Imports::load(&root)?,
    };
    let held: Vec<String> = match store.as_ref().filter(|store| store.exists()) {
        Some(store) => store.entries()?.into_iter().map(|entry| entry.id).collect(),
        None => Vec::new(),
    };
    let held: std::collections::HashSet<&str> = held.iter().map(String::as_str).collect();

    let (mut undone, mut databases) = (Undone::default(), Databases::default());
    let (mut taken, mut struck) = (Vec::new(), Vec::new());
    for written @ Written { row, import, previous } in &sessions {
        let (card, saved) = (import.card.clone(), ledger.saved_copy(run.id, &import.card.id));
        let current = imports.get(&card.id);
        if current.is_some_and(|current| previous.as_ref().is_some_and(|old| old.written_at == current.written_at)) {
            // The run died before it got this far.
            struck.push(*row);
            continue;
        }
        let condition = import.footprint.condition(&databases)?;
        let refusal = match condition {
            _ if current.is_some_and(|current| current.written_at > import.written_at) => {
                Some("a later run has updated it; undo that run first")
            }
            Condition::Touched => Some("it has been opened or continued since"),
            Condition::Gone if held.contains(&*card.id) => Some("its client has archived or moved it"),
            _ if previous.is_some() && !Footprint::is_saved_in(&saved) => Some("its earlier copy is no longer kept"),
            _ => None,
        };
        match refusal {
            Some(reason) => undone.refused.push(Kept { session: card, reason }),
            None if condition == Condition::Gone && current.is_none() => struck.push(*row),
            None => {
                if previous.is_some() { &mut undone.restored } else { &mut undone.removed }.push(card);
                taken.push((written, saved));
            }
        }
    }
    let Some(claim) = claim else { return Ok(undone) };

    // Should this be cut short, the next run finds these intents and finishes by what is there.
    claim.record(taken.iter().map(|(written, _)| Event::Intent(&written.import)))?;
    // Rows first: a busy database then stops the undo before any file is gone.
    taken.iter().try_for_each(|(written, _)| written.import.footprint.remove_rows(&mut databases, true))?;
    for (Written { import, previous, .. }, saved) in &taken {
        commit::take_back(import, previous.as_ref().map(|previous| (previous, &**saved)), &mut databases)?;
    }
    databases.commit()?;
    let restored: Vec<&Import> = taken.iter().flat_map(|(written, _)| &written.previous).collect();
    let forgotten = undone.removed.iter().map(|card| Event::Forgotten(card.id.clone()));
    claim.record(forgotten.chain(restored.iter().copied().map(Event::Import)))?;
    claim.compact()?;
    let earlier: Vec<&Card> = restored.iter().map(|import| &import.card).collect();
    commit::update_index(writer.as_deref(), &earlier, &undone.removed.iter().collect::<Vec<_>>())?;

    struck.extend(taken.iter().map(|(written, _)| written.row));
    ledger.strike(&struck)?;
    taken.iter().for_each(|(_, saved)| drop(fs::remove_dir_all(saved)));
    Ok(undone)
}
