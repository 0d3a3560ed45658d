//! Settles what a run that died was in the middle of.

use super::footprint::{self, Condition, Footprint, WrittenFile};
use super::{Claim, Databases, update_index};
use crate::clients::Writer;
use crate::port::ledger::Ledger;
use crate::port::provenance::{Event, Import, Imports};
use crate::storage::plan::Role;
use crate::{Environment, Result};

/// How much of an intent came about.
enum Finding {
    /// All of it, or the user has taken up what did.
    Stands,
    /// What is there, all of it ours.
    Partial(Footprint),
}

/// The store's imports, with no intent left open.
pub fn recover(environment: &Environment, claim: &Claim, writer: Option<&dyn Writer>) -> Result<Imports> {
    let imports = Imports::load(claim.root())?;
    if imports.unfinished.is_empty() && !imports.is_mostly_history() {
        return Ok(imports);
    }
    let (mut databases, mut standing) = (Databases::default(), Vec::new());
    let (mut removed, mut failed) = (Vec::new(), Vec::new());
    for intent in &imports.unfinished {
        // An undo announces a removal by naming the import that holds.
        let other = imports.get(&intent.card.id).filter(|holding| holding.written_at != intent.written_at);
        match (inspect(intent, other.map(|other| &other.footprint), &databases)?, other) {
            (Finding::Stands, _) => standing.push(intent.clone()),
            (Finding::Partial(found), None) => {
                found.remove_rows(&mut databases, true)?;
                intent.footprint.remove_files(None)?;
                removed.push(intent);
            }
            (Finding::Partial(_), Some(other)) if other.footprint.condition(&databases)? == Condition::Untouched => {
                intent.footprint.remove_files(Some(&other.footprint))?;
                failed.extend((intent.written_at > other.written_at).then_some(intent));
                standing.push(other.clone());
            }
            // Part old and part new. With no content on record, the next port of its source replaces it.
            (Finding::Partial(footprint), Some(other)) => {
                let written_at = intent.written_at.max(other.written_at);
                standing.push(Import { fingerprint: None, content: None, written_at, footprint, ..intent.clone() });
            }
        }
    }
    databases.commit()?;
    // The sessions are whole without these, and an index or a ledger that cannot be written must not block the store.
    let _ = update_index(claim, writer, &standing, removed.iter().copied());
    if let Ok(Some(ledger)) = Ledger::existing(environment) {
        let _ = ledger.withdraw(removed.iter().chain(&failed).copied());
    }
    let forgotten = removed.iter().map(|intent| Event::Forgotten(intent.card.id.clone()));
    claim.record(standing.iter().map(Event::Import).chain(forgotten))?;
    claim.compact()?;
    Imports::load(claim.root())
}

fn inspect(intent: &Import, other: Option<&Footprint>, databases: &Databases) -> Result<Finding> {
    let mut found = intent.footprint.clone();
    let left_over = |old: &&WrittenFile| intent.footprint.files.iter().all(|new| new.path != old.path);
    found.files.extend(other.iter().flat_map(|other| &other.files).filter(left_over).cloned());
    let (mut is_whole, mut is_ours) = (true, !found.is_witnessed(databases)?);

    let mut present = Vec::new();
    for (position, file) in std::mem::take(&mut found.files).into_iter().enumerate() {
        let now = footprint::file_digest(&file.path)?;
        let is_intended = position < intent.footprint.files.len();
        if file.role == Role::Log {
            is_whole &= now == is_intended.then_some(file.digest);
            let earlier = other.iter().flat_map(|other| other.logs()).find(|old| old.path == file.path);
            is_ours &= [None, Some(file.digest), earlier.map(|old| old.digest)].contains(&now);
        }
        present.extend(now.map(|digest| WrittenFile { digest, ..file }));
    }
    found.files = present;
    for rows in &mut found.databases {
        let now = rows.current_digest(databases)?;
        let earlier = other.iter().flat_map(|other| &other.databases).find(|old| old.database == rows.database);
        is_whole &= now == rows.digest && databases.read(&rows.database, |c| rows.is_present(c))?;
        is_ours &= [None, rows.digest, earlier.and_then(|old| old.digest)].contains(&now);
        rows.digest = now;
    }
    Ok(if is_whole || !is_ours { Finding::Stands } else { Finding::Partial(found) })
}
