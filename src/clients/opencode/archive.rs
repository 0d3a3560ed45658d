//! Backup and restore: a session's rows in the tables of either version, or its files in the legacy tree.

use std::path::{Path, PathBuf};

use super::Generation;
use super::store::{OpenCode, session_tables};
use super::write::project::Project;
use crate::Result;
use crate::client::Entry;
use crate::client::archive::Ownership::{Own, Shared};
use crate::client::archive::{Archiving, Area, Parcel, Table, Tables, edit, words_after};
use crate::client::kit::children;
use crate::storage::plan::Role;

const OF_SESSION: &str = "session_id = ?1";
const USERS_CHANGES: &[&str] = &["title", "revert", "time_archived"];

/// `session_share` has a secret of the user's account, and `event` only repeats the messages.
static TABLES: &[Table] = &[
    Table::new(Own, "session", "id = ?1").watching(USERS_CHANGES),
    Table::new(Own, "session_v2", "id = ?1").watching(USERS_CHANGES),
    Table::new(Own, "event_sequence", "aggregate_id = ?1"),
    Table::new(Own, "message", OF_SESSION).known_by(&["id"]),
    Table::new(Own, "part", OF_SESSION).known_by(&["id"]),
    Table::new(Own, "todo", OF_SESSION),
    Table::new(Own, "session_message", OF_SESSION).known_by(&["id"]),
    Table::new(Own, "session_part", OF_SESSION).known_by(&["message_id", "ordinal"]),
    Table::new(
        Shared,
        "blob",
        "EXISTS (SELECT 1 FROM session_message AS message WHERE session_id = ?1 AND instr(message.data, 'media:' || hash))",
    ),
];

impl Archiving for OpenCode {
    fn areas(&self) -> Vec<Area> {
        let tree = ["session", "message", "part"]
            .map(|name| Area::new(name, self.tree.root().join(name), Role::Log));
        tree.into_iter()
            .chain([Area::new("output", &self.tool_output, Role::Cache)])
            .collect()
    }

    fn tables(&self) -> Option<Tables> {
        Some(Tables {
            database: self.database.path().into(),
            tables: TABLES,
            is_index: false,
        })
    }

    fn keys(&self, entry: &Entry, files: &[PathBuf]) -> Result<Vec<String>> {
        if !files.is_empty() {
            return Ok(Vec::new());
        }
        self.database.read(|tables| {
            let mut failure = None;
            let family = children::family(entry.id.clone(), |parent| {
                let found = session_tables(tables.schema)
                    .into_iter()
                    .map(|table| tables.children(table, parent, "TRUE"));
                found
                    .collect::<Result<Vec<_>, _>>()
                    .map_err(|error| failure = Some(error))
                    .unwrap_or_default()
                    .concat()
            });
            failure.map_or(Ok(family), Err)
        })
    }

    fn attachments(&self, _: &[PathBuf], keys: &[String]) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for (key, table) in keys
            .iter()
            .flat_map(|key| ["part", "session_message", "session_part"].map(|table| (key, table)))
        {
            let query = format!(
                "SELECT data FROM {table} WHERE session_id = ?1 AND instr(data, 'tool-output')"
            );
            self.database.read(|tables| {
                if !tables.schema.has_table(table) {
                    return Ok(());
                }
                tables.each(&query, key, |row| {
                    let data = row.get_ref(0)?.as_bytes().unwrap_or_default();
                    let names = ["tool-output/", r"tool-output\\"]
                        .into_iter()
                        .flat_map(|marker| words_after(data, marker));
                    found.extend(names.map(|name| self.tool_output.join(name)));
                    Ok(())
                })
            })?;
        }
        Ok(found)
    }

    fn refile(&self, parcel: &mut Parcel) -> Result<()> {
        if parcel.rows.inserts.is_empty() {
            return parcel.refuse_if_moved();
        }
        let present = session_tables(self.database.schema()?);
        self.drop_other_version(parcel, &present)?;

        let mut projects = Vec::new();
        for row in &mut parcel.rows.inserts {
            if row.table == "message" && parcel.is_moved {
                row.change("data", |data| {
                    let mut data = data.to_owned();
                    edit::strings(&mut data, &[&["path", "cwd"], &["path", "root"]], |old| {
                        parcel.moves.of(old)
                    });
                    Some(data)
                });
            }
            let Some(generation) = [Generation::V1, Generation::V2]
                .into_iter()
                .find(|one| one.sessions() == row.table)
            else {
                continue;
            };
            let old = row.text_of("directory").unwrap_or_default();
            let moved = parcel.moves.of(old);
            let mut project = Project::of(
                moved.as_deref().unwrap_or(old),
                generation,
                &self.environment,
            );
            // A checkout that is yet to be cloned will have the id that it had.
            if let Some(id) = row
                .text_of("project_id")
                .filter(|_| moved.is_none() && !Path::new(old).is_dir())
            {
                project.worktree.clone_from(&project.directory);
                project.id = id.into();
            } else {
                row.put("project_id", project.id.clone());
            }
            if moved.is_some() {
                row.put("directory", project.directory.clone());
                row.put("path", project.path.clone());
            }
            // A project's own row is a setting, which may name commands to run. So it is made anew.
            projects.push(project.row(self.environment.now.0, &present));
        }
        parcel.rows.shared.extend(projects);
        Ok(())
    }
}

impl OpenCode {
    /// After an upgrade a session has rows of both versions, and a fresh database has the tables of one.
    fn drop_other_version(&self, parcel: &mut Parcel, present: &[&str]) -> Result<()> {
        let rows = &mut parcel.rows.inserts;
        if !rows.iter().any(|row| present.contains(&row.table)) {
            return Err(Parcel::refusal(
                "it is of another major version of OpenCode than this database",
            ));
        }
        let lacks = |generation: Generation| !present.contains(&generation.sessions());
        let has_second = rows
            .iter()
            .any(|row| row.table == Generation::V2.sessions());
        if lacks(Generation::V2) && has_second {
            return Err(Parcel::refusal(
                "it has been taken over by OpenCode 2, and this database is of version 1",
            ));
        }
        if lacks(Generation::V1) {
            rows.retain(|row| !["session", "message", "part", "todo"].contains(&row.table));
        }
        Ok(())
    }
}
