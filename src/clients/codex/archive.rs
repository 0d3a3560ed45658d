//! Backup and restore: a thread's rollouts, and its rows in the state database.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rusqlite::types::Value;

use super::paths::{self, ARCHIVE};
use super::rollout::Name;
use super::store::Rollouts;
use crate::Result;
use crate::client::Entry;
use crate::client::archive::Ownership::Own;
use crate::client::archive::edit::{self, Keys};
use crate::client::archive::{Archiving, Area, Moves, Parcel, Table, Tables};
use crate::error::At;
use crate::storage::files;
use crate::storage::plan::{Role, SignOfUse};

static TABLES: &[Table] = &[
    Table::new(Own, "threads", "id = ?1").watching(&[
        "rollout_path",
        "name",
        "archived",
        "is_pinned",
    ]),
    Table::new(Own, "thread_spawn_edges", "child_thread_id = ?1"),
    Table::new(Own, "thread_dynamic_tools", "thread_id = ?1"),
];

/// Where a line names the folder that the thread goes on in.
const FOLDERS: &[Keys] = &[
    &["payload", "cwd"],
    &["payload", "runtime_workspace_roots"],
    &["payload", "thread_settings", "cwd"],
    &["payload", "thread_settings", "runtime_workspace_roots"],
];

/// The columns of `threads` that point at a sidebar which was not archived.
const SIDEBAR: [&str; 4] = [
    "project_id",
    "thread_section_id",
    "section_position",
    "section_entered_at_ms",
];

impl Archiving for Rollouts {
    fn areas(&self) -> Vec<Area> {
        let archived = self
            .home
            .path(ARCHIVE)
            .map(|folder| Area::new("archived", folder, Role::Log));
        [Area::new(Area::SESSIONS, &self.home.sessions, Role::Log)]
            .into_iter()
            .chain(archived)
            .collect()
    }

    fn tables(&self) -> Option<Tables> {
        let unmade = || Some(self.home.databases()?.join("state_5.sqlite"));
        let database = self
            .state()
            .map(|state| state.path().into())
            .or_else(unmade)?;
        Some(Tables {
            database,
            tables: TABLES,
            is_index: true,
        })
    }

    fn keys(&self, _: &Entry, files: &[PathBuf]) -> Result<Vec<String>> {
        Ok(files
            .iter()
            .filter_map(|file| Some(Name::of(file)?.thread.into()))
            .collect())
    }

    fn refile(&self, parcel: &mut Parcel) -> Result<()> {
        let moves = parcel.moves.clone();
        let moves = Moves::new(move |folder| moves.of(&paths::plain_path(folder)));
        if parcel.is_moved {
            let mover = Rc::new(Mover::new(self, parcel, moves.clone())?);
            for rollout in &mut parcel.files {
                let mover = mover.clone();
                rollout.edit(move |source, out| {
                    edit::lines(source, out, |line| mover.change(line, 0))
                });
            }
        }

        let Parcel {
            files, rows, entry, ..
        } = parcel;
        let rollout_of = |id: &str| {
            let mut own = files
                .iter()
                .rev()
                .filter(|file| Name::of(&file.path).is_some_and(|name| name.thread == id));
            let newest = own.clone().max_by_key(|file| file.name());
            own.find(|file| file.source == entry.path).or(newest)
        };
        for row in rows.inserts.iter_mut().filter(|row| row.table == "threads") {
            // The archive never says which file Codex opens.
            let rollout = row.text_of("id").and_then(rollout_of);
            let rollout = rollout.ok_or_else(|| {
                Parcel::refusal("it has a row for a thread that it has no log of")
            })?;
            row.put(
                "rollout_path",
                rollout.destination().to_string_lossy().into_owned(),
            );
            row.change("cwd", |cwd| moves.of(cwd));
            for column in SIDEBAR {
                row.put(column, Value::Null);
            }
        }
        let lock = self.home.path(&paths::lock_name(&entry.id));
        parcel.signs_of_use.extend(lock.map(SignOfUse::File));
        Ok(())
    }
}

/// Gives rollouts their new folder. A fork names the byte at which it left its base, and that byte moves.
struct Mover {
    moves: Moves,
    /// By the id of each rollout: its file, and whether that is yet to be moved.
    rollouts: HashMap<String, (PathBuf, bool)>,
}

impl Mover {
    /// Deeper chains of forks are loops.
    const DEEPEST: usize = 64;

    fn new(store: &Rollouts, parcel: &Parcel, moves: Moves) -> Result<Self> {
        let catalog = store.catalog()?;
        let mut rollouts = HashMap::new();
        for path in parcel
            .files
            .iter()
            .map(|file| &file.source)
            .chain(&parcel.relatives)
        {
            if let Some(Name { rollout, .. }) = Name::of(path) {
                // One that the store had before this run stays as it is.
                let present = catalog.rollout(rollout);
                rollouts.insert(
                    rollout.to_owned(),
                    (present.unwrap_or(path).clone(), present.is_none()),
                );
            }
        }
        Ok(Self { moves, rollouts })
    }

    fn change(&self, line: &mut String, depth: usize) {
        edit::strings(line, FOLDERS, |old| self.moves.of(old));
        let offset = base(line)
            .filter(|_| depth < Self::DEEPEST)
            .and_then(|(id, end)| {
                let (path, is_moving) = self.rollouts.get(&id)?;
                self.bytes_before(path, end, is_moving.then_some(depth + 1))
                    .ok()
            });
        if let Some(offset) = offset {
            edit::values(
                line,
                &["payload", "history_base", "end_byte_offset"],
                |_| Some(offset.to_string()),
            );
        }
    }

    /// The length of a rollout's lines before the ordinal `end`; with a depth, as they will be once they are moved.
    fn bytes_before(&self, path: &Path, end: u64, depth: Option<usize>) -> Result<usize> {
        let mut bytes = 0;
        for line in BufReader::new(files::open(path)?).lines() {
            let mut line = line.at(path)?;
            let ordinal =
                edit::get(&line, &["ordinal"]).and_then(|ordinal| ordinal.parse::<u64>().ok());
            if ordinal.is_some_and(|ordinal| ordinal >= end) {
                break;
            }
            if let Some(depth) = depth.filter(|_| bytes == 0) {
                self.change(&mut line, depth);
            } else if depth.is_some() {
                edit::strings(&mut line, FOLDERS, |old| self.moves.of(old));
            }
            bytes += line.len() + 1;
        }
        Ok(bytes)
    }
}

/// The rollout in which a header says that its history begins, and the ordinal at which it leaves that.
fn base(header: &str) -> Option<(String, u64)> {
    let base = edit::get(header, &["payload", "history_base"])?;
    Some((
        edit::string(base, &["thread_id"])?,
        edit::get(base, &["end_ordinal_exclusive"])?.parse().ok()?,
    ))
}
