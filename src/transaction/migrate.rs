//! Reads what chatport 0.1 stored: a journal with no version and absolute paths, and ledger 1.
//!
//! That release kept a copy of each record in the ledger, with the run's number and the record that it replaced. Here
//! those move into the store's journal, when a run first locks it.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, params};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::journal::{Event, Intent, Journal, Record, Replaced, RunKey, Version};
use super::location::{self, Kind};
use super::{Footprint, Ledger, Location};
use crate::storage::{files, sqlite};
use crate::ucf::Timestamp;
use crate::{Environment, Result};

/// A line that the journal no longer writes. `landed` and `abandoned` are still the same.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<'a> {
    Intent(#[serde(borrow)] &'a RawValue),
    Import(#[serde(borrow)] &'a RawValue),
    Forgotten(String),
}

/// The members of an old record that are now the journal's own. The rest is the caller's record.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    card: Card,
    written_at: Timestamp,
    footprint: RootedFootprint,
}

#[derive(Deserialize)]
struct Card {
    id: String,
}

#[derive(Deserialize)]
struct RootedFootprint {
    root: PathBuf,
    #[serde(flatten)]
    footprint: Footprint,
}

impl RootedFootprint {
    fn kind(&self) -> Kind {
        let is_database = self
            .footprint
            .databases
            .iter()
            .any(|rows| rows.database == self.root)
            || self.root.is_file();
        if is_database {
            Kind::Database
        } else {
            Kind::Folder
        }
    }

    /// The footprint in a store that is now at `location`, so that nothing is ever done to the old place.
    fn at(self, location: &Location) -> Footprint {
        let Self {
            root,
            mut footprint,
        } = self;
        footprint.map_paths(|path| {
            let mut pairs = root.ancestors().zip(location.root.ancestors());
            let moved = pairs.find_map(|(from, to)| Some(to.join(path.strip_prefix(from).ok()?)));
            moved.map_or_else(|| path.into(), |moved| moved.components().collect())
        });
        for rows in &mut footprint.databases {
            rows.is_index = rows.database != location.root;
        }
        footprint
    }
}

/// An old record's id and version. Its time stands for its run, until the ledger names that.
fn version<R: Record>(json: &str, location: &Location) -> Option<(String, Version<R>)> {
    let Envelope {
        card,
        written_at,
        footprint,
    } = serde_json::from_str(json).ok()?;
    let version = Version {
        record: serde_json::from_str(json).ok()?,
        footprint: footprint.at(location),
        is_partial: false,
        run: RunKey(format!("{:020}-unnumbered", written_at.0)),
        replaced: Replaced::Nothing,
    };
    Some((card.id, version))
}

/// Applies a line of the unversioned journal, and says whether it was one.
pub fn apply_line<R: Record>(journal: &mut Journal<R>, location: &Location, line: &str) -> bool {
    let (json, holds) = match serde_json::from_str(line) {
        Ok(Line::Intent(json)) => (json, false),
        Ok(Line::Import(json)) => (json, true),
        Ok(Line::Forgotten(id)) => {
            journal.apply(Event::History {
                id,
                versions: Vec::new(),
            });
            return true;
        }
        Err(_) => return false,
    };
    let Some((id, mut named)) = version::<R>(json.get(), location) else {
        return false;
    };
    let mut versions = journal.history(&id).to_vec();
    let earlier = versions
        .iter()
        .take_while(|version| version.run.0 < named.run.0)
        .count();
    if earlier > 0 {
        named.replaced = Replaced::Previous;
    }
    if holds {
        versions.truncate(earlier);
        versions.push(named);
        journal.apply(Event::History { id, versions });
    } else if earlier == versions.len() {
        journal.apply(Event::Write {
            id,
            version: named.into(),
        });
    } else if versions
        .last()
        .is_some_and(|newest| newest.run == named.run)
    {
        // An undo announced a removal by naming the record that held.
        journal.apply(Event::Undo { id, keep: 0 });
    } else {
        // It announced a restoration by naming the earlier record.
        let newest = versions.pop().map(|newest| Version {
            replaced: Replaced::Previous,
            ..newest
        });
        versions.truncate(earlier);
        versions.extend([named].into_iter().chain(newest));
        journal.apply(Event::History {
            id: id.clone(),
            versions,
        });
        journal.apply(Event::Undo {
            id,
            keep: earlier + 1,
        });
    }
    true
}

/// Gives the versions of an unversioned journal their runs, and what they replaced, from the ledger.
pub fn number_runs<R: Record>(journal: &mut Journal<R>, location: &Location) -> Result<()> {
    if !journal.has_unversioned_lines {
        return Ok(());
    }
    let ledger = match Ledger::existing(&location.environment) {
        Err(error) if error.is_damaged_database() => None,
        ledger => ledger?,
    };
    let Some(ledger) = ledger else { return Ok(()) };
    for (run, import, previous) in ledger.read(|connection| session_rows(connection, location))? {
        let Some((id, named)) = version::<R>(&import, location) else {
            continue;
        };
        let previous = previous
            .and_then(|json| version::<R>(&json, location))
            .map(|(_, version)| version);
        let replaced = if previous.is_some() {
            Replaced::Previous
        } else {
            Replaced::Nothing
        };
        if let Some(Intent::Write(open)) = journal.intents.get_mut(&id)
            && open.run == named.run
        {
            open.run = run;
            open.replaced = replaced;
        } else if let Some(versions) = journal.histories.get_mut(&id)
            && let Some(position) = versions.iter().position(|version| version.run == named.run)
        {
            versions[position].run = run;
            versions[position].replaced = replaced;
            if let Some(previous) = previous.filter(|_| position == 0) {
                versions.insert(0, previous);
                if let Some(Intent::Undo { keep: keep @ 1.. }) = journal.intents.get_mut(&id) {
                    *keep += 1;
                }
            }
        }
    }
    Ok(())
}

/// Each run's key, record and replaced record for one store, the newest first.
fn session_rows(
    connection: &Connection,
    location: &Location,
) -> rusqlite::Result<Vec<(RunKey, String, Option<String>)>> {
    if sqlite::columns(connection, "session")?.is_empty() {
        return Ok(Vec::new());
    }
    let query = "SELECT key, import, previous FROM session JOIN run ON run.id = session.run
                 WHERE root = ?1 ORDER BY run.id DESC";
    let root = location::from_home(&location.environment.home, &location.root);
    let mut statement = connection.prepare(query)?;
    statement
        .query_map([root.to_string_lossy()], |row| {
            Ok((RunKey(row.get(0)?), row.get(1)?, row.get(2)?))
        })?
        .collect()
}

/// Takes ledger 1 to version 2. A run's number becomes its key, which names its folder of saved copies already.
pub fn upgrade_ledger(connection: &Connection, environment: &Environment) -> rusqlite::Result<()> {
    connection.execute_batch(
        "DELETE FROM run WHERE id NOT IN (SELECT run FROM session);
         ALTER TABLE run ADD COLUMN key TEXT NOT NULL DEFAULT '';
         ALTER TABLE run ADD COLUMN kind TEXT NOT NULL DEFAULT '';
         ALTER TABLE run ADD COLUMN root TEXT NOT NULL DEFAULT '';",
    )?;
    let mut statement = connection.prepare("SELECT id, path FROM run")?;
    let runs: Vec<(i64, String)> = statement
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    for (id, path) in runs {
        let first = "SELECT import FROM session WHERE run = ?1";
        let import: Option<String> = connection
            .query_row(first, [id], |row| row.get(0))
            .optional()?;
        let Some(Envelope {
            card, footprint, ..
        }) = import.and_then(|json| serde_json::from_str(&json).ok())
        else {
            continue;
        };
        let kind = footprint.kind();
        let home = home_of(environment, &footprint.root, kind, &card.id);
        let [root, path] =
            [&footprint.root, Path::new(&path)].map(|path| location::from_home(home, path));
        connection.execute(
            "UPDATE run SET key = id, kind = ?2, root = ?3, path = ?4 WHERE id = ?1",
            params![
                id,
                kind.name(),
                root.to_string_lossy(),
                path.to_string_lossy()
            ],
        )?;
    }
    Ok(())
}

/// The home that a store was in. If this home was moved or copied since, it has that store's journal too.
fn home_of<'a>(environment: &'a Environment, root: &'a Path, kind: Kind, id: &str) -> &'a Path {
    let is_here_too = |home: &&Path| {
        let Ok(inside) = root.strip_prefix(home) else {
            return false;
        };
        let here = Location::new(environment, kind, &environment.home.join(inside));
        files::read_text(&here.journal()).is_ok_and(|journal| journal.contains(id))
    };
    let former = root
        .ancestors()
        .filter(|_| !root.starts_with(&environment.home))
        .find(is_here_too);
    former.unwrap_or(&environment.home)
}

/// Removes what ledger 1 kept of a run.
pub fn remove_sessions(connection: &Connection, run: i64) -> rusqlite::Result<()> {
    if !sqlite::columns(connection, "session")?.is_empty() {
        connection.execute("DELETE FROM session WHERE run = ?1", [run])?;
    }
    Ok(())
}
