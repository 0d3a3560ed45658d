//! Settles what a run that died was in the middle of.

use super::footprint::{self, Footprint, WrittenFile};
use super::{Claim, Databases, update_index};
use crate::Result;
use crate::clients::Writer;
use crate::port::provenance::{Event, Import, Imports};
use crate::storage::plan::Role;

/// The store's imports, with no intent left open.
pub fn recover(claim: &Claim, writer: Option<&dyn Writer>) -> Result<Imports> {
    let imports = Imports::load(claim.root())?;
    if imports.unfinished.is_empty() {
        return Ok(imports);
    }
    let (mut databases, mut standing, mut abandoned) = (Databases::default(), Vec::new(), Vec::new());
    for intent in &imports.unfinished {
        let previous = imports.get(&intent.card.id);
        match settle(intent, previous.map(|previous| &previous.footprint), &mut databases)? {
            Some(import) => standing.push(import),
            None => abandoned.push(Event::Abandoned(intent.card.id.clone())),
        }
    }
    databases.commit()?;
    // The sessions are whole without their index, and an index that cannot be written must not block the store.
    let _ = update_index(writer, &standing.iter().map(|import| &import.card).collect::<Vec<_>>(), &[]);
    claim.record(standing.iter().map(Event::Import).chain(abandoned))?;
    claim.compact()?;
    Imports::load(claim.root())
}

/// The import that stands for what is there now, if the intent changed anything that stays.
fn settle(intent: &Import, previous: Option<&Footprint>, databases: &mut Databases) -> Result<Option<Import>> {
    let mut found = intent.footprint.clone();
    let left_over = |old: &&WrittenFile| intent.footprint.files.iter().all(|new| new.path != old.path);
    found.files.extend(previous.iter().flat_map(|previous| &previous.files).filter(left_over).cloned());
    let (mut is_whole, mut is_ours) = (true, !found.is_witnessed(databases)?);

    let mut present = Vec::new();
    for (position, mut file) in std::mem::take(&mut found.files).into_iter().enumerate() {
        let now = footprint::file_digest(&file.path)?;
        if file.role == Role::Log {
            is_whole &= now == (position < intent.footprint.files.len()).then_some(file.digest);
            let earlier = previous.iter().flat_map(|previous| previous.logs()).find(|old| old.path == file.path);
            is_ours &= [None, Some(file.digest), earlier.map(|old| old.digest)].contains(&now);
        }
        present.extend(now.map(|digest| {
            file.digest = digest;
            file
        }));
    }
    found.files = present;
    for rows in &mut found.databases {
        let now = rows.current_digest(databases)?;
        let earlier =
            previous.iter().flat_map(|previous| &previous.databases).find(|old| old.database == rows.database);
        is_whole &= now == rows.digest && databases.read(&rows.database, |c| rows.is_present(c))?;
        is_ours &= [None, rows.digest, earlier.and_then(|old| old.digest)].contains(&now);
        rows.digest = now;
    }

    if is_whole || !is_ours {
        // It landed, or the user has taken up what did. Either way it stays as it is.
        Ok(Some(intent.clone()))
    } else if previous.is_some() {
        // Part old and part new, and all ours: the next port of its source replaces it.
        Ok(Some(Import { fingerprint: None, content: None, footprint: found, ..intent.clone() }))
    } else {
        found.remove_rows(databases, true)?;
        intent.footprint.remove_files(None)?;
        Ok(None)
    }
}
