//! Backup and restore: a session's rows and artifacts, or its legacy snapshot.

use std::path::PathBuf;

use super::store::{CHILD_TYPES, SIDE_CHAT, Zcode, undeleted};
use super::write::project_id;
use crate::Result;
use crate::client::Entry;
use crate::client::archive::Ownership::{Context, Own};
use crate::client::archive::{Archiving, Area, Parcel, Table, Tables};
use crate::client::kit::children;
use crate::storage::files;
use crate::storage::plan::{Role, Selection, SignOfUse};

const OF_SESSION: &str = "session_id = ?1";

static TABLES: &[Table] = &[
    // The reader tells the database from OpenCode's by this table.
    Table::new(Context, "schema_migration", "FALSE"),
    Table::new(Own, "session", "id = ?1").watching(&[
        "title",
        "revert",
        "time_archived",
        "time_deleted",
    ]),
    Table::new(Own, "message", OF_SESSION).known_by(&["id"]),
    Table::new(Own, "part", OF_SESSION).known_by(&["id"]),
    Table::new(Own, "todo", OF_SESSION),
    Table::new(Own, "session_entry", OF_SESSION).known_by(&["id"]),
];

impl Archiving for Zcode {
    fn areas(&self) -> Vec<Area> {
        vec![
            Area::new("snapshots", &self.snapshots, Role::Log),
            Area::new("artifacts", &self.artifacts, Role::Cache),
        ]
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
            if !tables.schema.has("session", "task_type") {
                return Ok(vec![entry.id.clone()]);
            }
            let filter = format!(
                "task_type IN ('{}','{SIDE_CHAT}') AND {}",
                CHILD_TYPES.join("','"),
                undeleted(tables)
            );
            let mut failure = None;
            let family = children::family(entry.id.clone(), |parent| {
                tables
                    .children("session", parent, &filter)
                    .map_err(|error| failure = Some(error))
                    .unwrap_or_default()
            });
            failure.map_or(Ok(family), Err)
        })
    }

    fn attachments(&self, _: &[PathBuf], keys: &[String]) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for id in keys.iter().filter(|id| files::is_plain_name(id)) {
            found.extend(
                files::children(&self.artifacts.join(id))?
                    .into_iter()
                    .map(|file| file.path),
            );
        }
        Ok(found)
    }

    fn refile(&self, parcel: &mut Parcel) -> Result<()> {
        if parcel.rows.inserts.is_empty() {
            return parcel.refuse_if_moved();
        }
        let id = &parcel.entry.id;
        if self
            .database
            .read(|tables| tables.has_rows("session_purge", id))?
        {
            return Err(Parcel::refusal(
                "it was deleted in zcode, which never takes an id back",
            ));
        }
        for row in parcel
            .rows
            .inserts
            .iter_mut()
            .filter(|row| row.table == "session")
        {
            if let Some(cwd) = row
                .text_of("directory")
                .and_then(|old| parcel.moves.of(old))
            {
                row.put("project_id", project_id(&cwd));
                row.put("directory", cwd);
                row.change("path", |old| parcel.moves.of(old));
            }
        }
        parcel.rows.back_up = true;
        let listed = Selection::new("tasks", "task_id = ?1", id, &[]);
        parcel.signs_of_use.push(SignOfUse::Rows(
            self.desktop.join("tasks-index.sqlite"),
            listed,
        ));
        Ok(())
    }
}
