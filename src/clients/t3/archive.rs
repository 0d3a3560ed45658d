//! Backup and restore of a thread's rows. Its agent's session is archived as that agent's own.
//!
//! Only the events and the cursor are restored: the app builds its other rows from those when it next starts.

use std::collections::HashSet;
use std::path::PathBuf;

use super::read::timeline::ACTIVITIES;
use super::read::v2::ITEMS;
use super::records::{PROJECT_CREATED, THREAD_CREATED};
use super::schema::{CURSORS, EVENTS, MESSAGES, PROJECTS, THREADS, V2_THREADS};
use super::store::AppStore;
use crate::Result;
use crate::client::archive::Ownership::{Context, Own};
use crate::client::archive::edit::{self, Keys};
use crate::client::archive::{Archiving, Area, Parcel, Table, Tables, words_after};
use crate::client::kit::children;
use crate::client::{Entry, Store};
use crate::storage::plan::{Role, Row, Selection, SignOfUse};
use crate::ucf::derived_id;

const OF_THREAD: &str = "thread_id = ?1";
const THREADS_EVENTS: &str = "aggregate_kind = 'thread' AND stream_id = ?1";

static TABLES: &[Table] = &[
    Table::new(Own, EVENTS, THREADS_EVENTS).known_by(&["event_id"]),
    Table::new(Own, CURSORS, OF_THREAD).watching(&["resume_cursor_json"]),
    Table::new(
        Context,
        EVENTS,
        "aggregate_kind = 'project' AND stream_id = ?1 AND NOT EXISTS (SELECT 1 FROM projection_projects WHERE project_id = ?1)",
    ),
    Table::new(Context, "effect_sql_migrations", "migration_id = 17"),
    Table::new(Context, "projection_state", "TRUE"),
    Table::new(Context, PROJECTS, "project_id = ?1").only(&[
        "project_id",
        "workspace_root",
        "deleted_at",
    ]),
    Table::new(Context, THREADS, OF_THREAD),
    Table::new(Context, MESSAGES, OF_THREAD).known_by(&["message_id"]),
    Table::new(Context, ACTIVITIES, OF_THREAD),
    Table::new(Context, "projection_thread_proposed_plans", OF_THREAD),
    Table::new(Context, "projection_turns", OF_THREAD),
    Table::new(Context, "message_text_chunks", OF_THREAD),
    Table::new(Context, V2_THREADS, OF_THREAD),
    Table::new(Context, ITEMS, OF_THREAD).known_by(&["turn_item_id"]),
    Table::new(
        Context,
        "orchestration_v2_projection_provider_threads",
        OF_THREAD,
    ),
    Table::new(Context, "orchestration_v2_projection_runs", OF_THREAD),
    Table::new(Context, "orchestration_v2_legacy_imports", OF_THREAD),
];

const FOLDERS: &[Keys] = &[&["worktreePath"], &["workingDirectory"], &["cwd"]];

impl Archiving for AppStore {
    fn areas(&self) -> Vec<Area> {
        vec![Area::new(
            "attachments",
            &self.attachments.folder,
            Role::Cache,
        )]
    }

    fn tables(&self) -> Option<Tables> {
        Some(Tables {
            database: self.root().into(),
            tables: TABLES,
            is_index: false,
        })
    }

    /// The threads, and then their projects.
    fn keys(&self, entry: &Entry, _: &[PathBuf]) -> Result<Vec<String>> {
        let catalog = self.catalog()?;
        let mut keys = children::family(&entry.id, |parent| {
            catalog.children.get(*parent).into_iter().flatten()
        });
        keys.extend(Vec::from_iter(
            keys.iter()
                .filter_map(|id| Some(&catalog.threads.get(*id)?.project)),
        ));
        Ok(keys.into_iter().cloned().collect())
    }

    fn attachments(&self, _: &[PathBuf], keys: &[String]) -> Result<Vec<PathBuf>> {
        let schema = &self.catalog()?.schema;
        let mut ids = HashSet::new();
        for (table, filter) in [(EVENTS, THREADS_EVENTS), (ITEMS, OF_THREAD)] {
            let filter = format!(r#"WHERE {filter} AND instr(payload_json, '"attachments":[{{')"#);
            for key in keys {
                self.database.read(|database| {
                    schema.each(
                        database,
                        (table, &["payload_json"]),
                        (&filter, Some(key)),
                        |row| {
                            let payload = super::schema::text(row, 0).unwrap_or_default();
                            ids.extend(words_after(payload.as_bytes(), r#""id":""#));
                        },
                    )
                })?;
            }
        }
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let stored = walkdir::WalkDir::new(&self.attachments.folder)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        let is_named = |path: &PathBuf| {
            path.file_stem()
                .and_then(|stem| stem.to_str())
                .is_some_and(|id| ids.contains(id))
        };
        Ok(stored
            .map(walkdir::DirEntry::into_path)
            .filter(is_named)
            .collect())
    }

    fn refile(&self, parcel: &mut Parcel) -> Result<()> {
        let label = self.app.label();
        let is_creation = |row: &Row| row.text_of("event_type") == Some(THREAD_CREATED);
        let created = parcel
            .rows
            .inserts
            .iter()
            .find(|row| is_creation(row))
            .cloned();
        let (false, Some(created), Some(root)) = (self.is_v2()?, created, self.root_of(parcel)?)
        else {
            return Err(crate::Error::refused(
                format!("a thread cannot be restored from or into this generation of {label}"),
                format!("import its agent's session in {label}, which is restored all the same"),
            ));
        };
        let project = self.project_at(&root, &created, parcel)?;

        for row in &mut parcel.rows.inserts {
            // Events are numbered by the database that they are in.
            row.values.retain(|(column, _)| column != "sequence");
            let is_about_thread =
                is_creation(row) || row.text_of("event_type") == Some("thread.meta-updated");
            let column = if is_about_thread {
                "payload_json"
            } else {
                "runtime_payload_json"
            };
            row.change(column, |payload| {
                let mut payload = payload.to_owned();
                edit::strings(&mut payload, FOLDERS, |old| parcel.moves.of(old));
                edit::strings(&mut payload, &[&["projectId"]], |_| Some(project.clone()));
                Some(payload)
            });
            if row.table == CURSORS {
                row.put("status", "stopped".to_owned());
            }
        }
        parcel.rows.back_up = true;
        // Once the app has built its own rows from the events, taking the events away would leave those behind.
        let built = [THREADS, MESSAGES]
            .map(|table| Selection::new(table, OF_THREAD, &parcel.entry.id, &[]));
        parcel
            .signs_of_use
            .extend(built.map(|rows| SignOfUse::Rows(self.root().into(), rows)));
        Ok(())
    }
}

impl AppStore {
    /// The folder of a thread's project from now on; none for a thread of the second generation.
    fn root_of(&self, parcel: &Parcel) -> Result<Option<String>> {
        let unpacked = Self::open(self.app, &self.environment, Some(&parcel.entry.path));
        let catalog = unpacked.catalog()?;
        let thread = catalog
            .threads
            .get(&parcel.entry.id)
            .filter(|_| !catalog.schema.is_v2());
        let project = thread.and_then(|thread| catalog.projects.get(&thread.project));
        Ok(project.map(|project| parcel.moves.place(&project.root)))
    }

    /// The id of the project in `root`. One that is missing is made anew, since a project may name scripts to run.
    fn project_at(&self, root: &str, thread_created: &Row, parcel: &mut Parcel) -> Result<String> {
        let projects = &self.catalog()?.projects;
        if let Some((id, _)) = projects
            .iter()
            .find(|(_, project)| !project.deleted && project.root == root)
        {
            return Ok(id.clone());
        }
        let mut id = derived_id(root, "project").to_string();
        while projects.contains_key(&id) {
            id = derived_id(&id, "successor").to_string();
        }
        let time = thread_created.text_of("occurred_at");
        let payload = serde_json::json!({
            "projectId": id,
            "title": root.rsplit(['/', '\\']).find(|name| !name.trim().is_empty()).unwrap_or(root),
            "workspaceRoot": root,
            "defaultModelSelection": null,
            "scripts": [],
            "createdAt": time,
            "updatedAt": time,
        });
        let created = Row::new(EVENTS)
            .text("event_id", derived_id(&id, "created").to_string())
            .text("aggregate_kind", "project")
            .text("stream_id", &id)
            .set("stream_version", 0)
            .text("event_type", PROJECT_CREATED)
            .set("occurred_at", time.map(String::from))
            .text("actor_kind", "client")
            .text("payload_json", payload.to_string())
            .text("metadata_json", "{}");
        parcel
            .rows
            .shared
            .push((created, super::write::unused_project(&id)));
        Ok(id)
    }
}
