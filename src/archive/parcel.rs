//! Turns a snapshot that has been unpacked into a plan for its client's store.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Component, PathBuf};

use super::contents::{self, Contents};
use super::rows;
use super::unpack::Unpacked;
use crate::client::archive::{Moves, Ownership, Packed, Parcel, Tables};
use crate::client::{Entry, Store};
use crate::port::CwdRule;
use crate::storage::plan::{Plan, Role, Rows, Selection};
use crate::storage::sqlite;
use crate::transaction::has_rows;
use crate::{Error, Result};

/// Where the rules put each folder of a session that ran in `cwd`.
pub fn moves(rules: &[CwdRule], cwd: Option<&str>) -> Moves {
    // A rule for the whole path is about the session's own folder; those below it keep their places.
    let anchored = |rule: &CwdRule| {
        Some(CwdRule {
            old: Some(rule.old.as_deref().or(cwd)?.into()),
            new: rule.new.clone(),
        })
    };
    // Clients differ in which slash they store a Windows path with.
    let level = |path: &str| {
        if path.starts_with('/') {
            path.into()
        } else {
            path.replace('\\', "/")
        }
    };
    let levelled = |rule: CwdRule| CwdRule {
        old: rule.old.as_deref().map(level),
        ..rule
    };
    let rules = Vec::from_iter(rules.iter().filter_map(anchored).map(levelled));
    Moves::new(move |folder| {
        rules
            .iter()
            .find_map(|rule| rule.apply(Some(&level(folder))))
    })
}

/// A plan, and the ids of the sessions that it brings: the one that was asked for, and its relatives.
pub struct Planned {
    pub plan: Plan<'static>,
    pub ids: Vec<String>,
    /// The project folder from now on.
    pub cwd: Option<String>,
}

/// `coming` are the sessions that this run has planned already.
pub fn plan(
    unpacked: &Unpacked,
    target: &dyn Store,
    rules: &[CwdRule],
    coming: &HashSet<String>,
) -> Result<Planned> {
    let Unpacked { store, entry, .. } = unpacked;
    let mut contents = Contents::of(&**store, entry, &contents::areas(&**store))?;
    let (mut ids, mut relatives) = (Vec::new(), Vec::new());
    // A child, or the base of a fork, may be there without it.
    for relative in store.entries()? {
        let is_part = contents.keys.contains(&relative.id)
            || contents
                .files
                .iter()
                .any(|file| file.path.starts_with(&relative.path));
        if relative.id != entry.id
            && (coming.contains(&relative.id)
                || target.exists() && target.find(&relative.id)?.is_some())
        {
            let theirs = contents
                .files
                .extract_if(.., |file| file.path.starts_with(&relative.path));
            relatives.extend(theirs.map(|file| file.path));
            contents.keys.retain(|key| *key != relative.id);
        } else if is_part {
            ids.push(relative.id);
        }
    }

    let areas = contents::areas(target);
    let mut files = Vec::new();
    for file in contents.files {
        match areas.iter().find(|area| area.name == file.area) {
            Some(area) => files.push(Packed {
                source: file.path,
                area: area.clone(),
                path: file.within,
                edit: None,
            }),
            None => {
                return Err(Parcel::refusal(format!(
                    "this store has no folder for its {} files",
                    file.area
                )));
            }
        }
    }
    let rows = match store.archiving().tables().zip(target.archiving().tables()) {
        Some((from, to)) if from.database.exists() => select(&from, &to, &contents.keys)?,
        _ => Rows::default(),
    };
    let old = store.summary(entry)?.and_then(|summary| summary.cwd);
    let moves = moves(rules, old.as_deref());
    let new = old.as_deref().and_then(|old| moves.of(old));
    let mut parcel = Parcel {
        entry: entry.clone(),
        is_moved: new.is_some(),
        cwd: new.or(old),
        moves,
        files,
        relatives,
        rows,
        signs_of_use: Vec::new(),
    };
    target.archiving().refile(&mut parcel)?;
    Ok(Planned {
        cwd: parcel.cwd.clone(),
        plan: into_plan(parcel, target)?,
        ids,
    })
}

/// The rows that the client's own filters find, so that none of another session comes along.
fn select(from: &Tables, to: &Tables, keys: &[String]) -> Result<Rows> {
    if to.is_index && !to.database.exists() {
        return Ok(Rows::default());
    }
    let [source, target] = [from, to].map(|tables| sqlite::Reader::new(tables.database.clone()));
    let own = || {
        to.tables
            .iter()
            .filter(|table| table.ownership == Ownership::Own)
    };
    let mut planned = Rows {
        database: to.database.clone(),
        is_index: to.is_index,
        ..Rows::default()
    };
    for key in keys {
        let mut inserts = Vec::new();
        for table in own() {
            inserts.extend(source.read(|database| rows::selected(database, table, key))?);
        }
        if inserts.is_empty() {
            continue;
        }
        let owned = Vec::from_iter(own().map(|table| table.selection(key)));
        let has_traces = target.read(|database| {
            owned
                .iter()
                .try_fold(false, |found, rows| Ok(found || has_rows(database, rows)?))
        })?;
        match (has_traces, to.is_index) {
            (false, _) => {
                planned.inserts.append(&mut inserts);
                planned.owned.extend(owned);
            }
            // The index has outlived the files, and has it again once they are back.
            (true, true) => {}
            (true, false) => {
                return Err(Parcel::refusal(
                    "it was deleted in its client, which still has rows under its id",
                ));
            }
        }
        for table in to
            .tables
            .iter()
            .filter(|table| table.ownership == Ownership::Shared)
        {
            let shared = source.read(|database| rows::selected(database, table, key))?;
            let never = Selection::new(table.name, "?1 IS NULL", key, &[]);
            planned
                .shared
                .extend(shared.into_iter().map(|row| (row, never.clone())));
        }
    }
    Ok(planned)
}

fn into_plan(
    Parcel {
        entry,
        files,
        mut rows,
        signs_of_use,
        ..
    }: Parcel,
    target: &dyn Store,
) -> Result<Plan<'static>> {
    let mut plan = Plan {
        path: place_of(&entry, &files).unwrap_or_else(|| rows.database.clone()),
        signs_of_use,
        ..Plan::default()
    };
    let last = files.len().saturating_sub(1);
    let mut planned = HashSet::new();
    for (position, file) in files.into_iter().enumerate() {
        if !file
            .path
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(Parcel::refusal(format!(
                "{:?} would lie outside the store",
                file.path
            )));
        }
        let path = file.destination();
        // A clean-up may leave some files behind, and those stay. In the place of the log, one is an obstacle.
        let is_log = position == last && file.area.role == Role::Log;
        if !is_log && path.symlink_metadata().is_ok() || !planned.insert(path.clone()) {
            continue;
        }
        plan.file(file.area.role, path, move |out| match file.edit {
            Some(edit) => edit(&file.source, out),
            None => io::copy(&mut File::open(&file.source)?, out).map(drop),
        });
    }
    if !rows.inserts.is_empty() {
        refuse_unknown_tables(&mut rows, target)?;
        plan.databases.push(rows);
    }
    Ok(plan)
}

/// Where the session's log or folder will be.
fn place_of(entry: &Entry, files: &[Packed]) -> Option<PathBuf> {
    let file = files
        .iter()
        .rfind(|file| file.source.starts_with(&entry.path))?;
    let depth = file
        .source
        .strip_prefix(&entry.path)
        .ok()?
        .components()
        .count();
    file.destination().ancestors().nth(depth).map(Into::into)
}

/// A column that this release lacks is left out, and so is a table of an index. Other tables hold history.
fn refuse_unknown_tables(rows: &mut Rows, target: &dyn Store) -> Result<()> {
    let tables = HashSet::<_>::from_iter(rows.inserts.iter().map(|row| row.table));
    let database = sqlite::Reader::new(rows.database.clone());
    for table in tables {
        if !database
            .read(|database| sqlite::columns(database, table))?
            .is_empty()
        {
            continue;
        }
        if !rows.is_index {
            let reason = format!("{} has no table `{table}`", target.root().display());
            return Err(Error::refused(
                reason,
                "update its client, or port the session from the archive instead",
            ));
        }
        rows.inserts.retain(|row| row.table != table);
    }
    Ok(())
}
