//! Every project and thread of a database, as the app will have them once it has caught up with its event log.

use std::collections::{BTreeMap, HashMap};

use rusqlite::Connection;
use serde::{Deserialize, Deserializer};

pub use super::threads::{Bound, Thread};
use super::threads::{mark_spoken, thread_of};
use super::v2;
use crate::clients::t3::records::{
    Cursor, MESSAGE_SENT, ModelSelection, PROJECT_CREATED, Runtime, THREAD_CREATED,
};
use crate::clients::t3::schema::{
    CURSORS, EVENTS, MESSAGES, PROJECTS, Schema, THREADS, json, string, text, time,
};

pub struct Catalog {
    pub schema: Schema,
    /// Deleted ones too, since their ids stay taken.
    pub projects: BTreeMap<String, Project>,
    /// Those that are not deleted.
    pub threads: BTreeMap<String, Thread>,
    /// Each thread's subagent threads.
    pub children: HashMap<String, Vec<String>>,
}

#[derive(Default)]
pub struct Project {
    pub root: String,
    pub deleted: bool,
    /// Whether the app has seen it, rather than only its event being there.
    pub projected: bool,
}

/// What an event says of a project or thread. The outer `None` of a field leaves it as it was.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Change {
    project_id: Option<String>,
    workspace_root: Option<String>,
    title: Option<String>,
    model_selection: Option<ModelSelection>,
    parent_thread_id: Option<String>,
    #[serde(deserialize_with = "given")]
    branch: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    worktree_path: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    working_directory: Option<Option<String>>,
}

fn given<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(field).map(Some)
}

impl Catalog {
    pub fn load(database: &Connection) -> rusqlite::Result<Self> {
        let schema = Schema::of(database)?;
        let mut projects = BTreeMap::new();
        schema.each(
            database,
            (PROJECTS, &["project_id", "workspace_root", "deleted_at"]),
            ("", None),
            |row| {
                let root = string(row, 1).unwrap_or_default();
                let deleted = text(row, 2).is_some();
                projects.extend(string(row, 0).map(|id| {
                    (
                        id,
                        Project {
                            root,
                            deleted,
                            projected: true,
                        },
                    )
                }));
            },
        )?;
        let mut threads = if schema.is_v2() {
            v2::threads(database, &schema)?
        } else {
            threads(database, &schema)?
        };
        fold_pending(database, &schema, &mut projects, &mut threads)?;
        bind(database, &schema, &mut threads)?;
        let mut children: HashMap<String, Vec<String>> = HashMap::new();
        let mut by_age: Vec<_> = threads
            .iter()
            .filter_map(|(id, t)| Some((t.created_at, id, t.parent.as_ref()?)))
            .collect();
        by_age.sort();
        for (_, id, parent) in by_age {
            children.entry(parent.clone()).or_default().push(id.clone());
        }
        Ok(Self {
            schema,
            projects,
            threads,
            children,
        })
    }

    /// The folder that a thread works in.
    pub fn cwd(&self, thread: &Thread) -> Option<String> {
        let root = || {
            self.projects
                .get(&thread.project)
                .map(|project| project.root.clone())
        };
        thread
            .worktree
            .clone()
            .or_else(|| thread.working_directory.clone())
            .or_else(root)
            .filter(|cwd| !cwd.is_empty())
    }
}

fn threads(database: &Connection, schema: &Schema) -> rusqlite::Result<BTreeMap<String, Thread>> {
    const COLUMNS: [&str; 12] = [
        "thread_id",
        "project_id",
        "title",
        "model_selection_json",
        "model",
        "branch",
        "worktree_path",
        "working_directory",
        "parent_thread_id",
        "created_at",
        "updated_at",
        "archived_at",
    ];
    let mut threads = BTreeMap::new();
    schema.each(
        database,
        (THREADS, &COLUMNS),
        ("WHERE deleted_at IS NULL", None),
        |row| {
            let bare_model = || {
                string(row, 4).map(|model| ModelSelection {
                    model,
                    ..ModelSelection::default()
                })
            };
            let thread = Thread {
                project: string(row, 1).unwrap_or_default(),
                title: string(row, 2),
                selection: json(row, 3).or_else(bare_model),
                branch: string(row, 5),
                worktree: string(row, 6),
                working_directory: string(row, 7),
                parent: string(row, 8),
                created_at: time(row, 9),
                updated_at: time(row, 10),
                is_archived: text(row, 11).is_some(),
                ..Thread::default()
            };
            threads.extend(string(row, 0).map(|id| (id, thread)));
        },
    )?;
    mark_spoken(database, schema, MESSAGES, &mut threads)?;
    Ok(threads)
}

fn fold_pending(
    database: &Connection,
    schema: &Schema,
    projects: &mut BTreeMap<String, Project>,
    threads: &mut BTreeMap<String, Thread>,
) -> rusqlite::Result<()> {
    // Applying an event of these kinds a second time changes nothing, so the earlier cursor serves both.
    let applied = schema
        .applied(database, "projects")?
        .min(schema.applied(database, "threads")?);
    let events = (
        EVENTS,
        &["stream_id", "event_type", "occurred_at", "payload_json"][..],
    );
    schema.each(
        database,
        events,
        (
            "WHERE sequence > ?1 ORDER BY sequence",
            Some(&applied.to_string()),
        ),
        |row| {
            let (Some(id), Some(kind)) = (text(row, 0), text(row, 1)) else {
                return;
            };
            let change = || json::<Change>(row, 3).unwrap_or_default();
            match &*kind {
                PROJECT_CREATED | "project.meta-updated" => {
                    if let Some(root) = change().workspace_root {
                        projects.entry(id.to_string()).or_default().root = root;
                    }
                }
                "project.deleted" => projects.entry(id.to_string()).or_default().deleted = true,
                "thread.deleted" => drop(threads.remove(&*id)),
                THREAD_CREATED => {
                    threads.entry(id.to_string()).or_default().created_at = time(row, 2)
                }
                _ => {}
            }
            let Some(thread) = threads.get_mut(&*id) else {
                return;
            };
            thread.updated_at = thread.updated_at.max(time(row, 2));
            match &*kind {
                THREAD_CREATED | "thread.meta-updated" => thread.apply(change()),
                MESSAGE_SENT => thread.has_messages = true,
                _ => {}
            }
        },
    )
}

impl Thread {
    fn apply(&mut self, change: Change) {
        fn set<T>(field: &mut T, value: Option<T>) {
            if let Some(value) = value {
                *field = value;
            }
        }
        set(&mut self.project, change.project_id);
        set(&mut self.title, change.title.map(Some));
        set(&mut self.selection, change.model_selection.map(Some));
        set(&mut self.parent, change.parent_thread_id.map(Some));
        set(&mut self.branch, change.branch);
        set(&mut self.worktree, change.worktree_path);
        set(&mut self.working_directory, change.working_directory);
    }
}

fn bind(
    database: &Connection,
    schema: &Schema,
    threads: &mut BTreeMap<String, Thread>,
) -> rusqlite::Result<()> {
    let columns = [
        "thread_id",
        "provider_name",
        "provider_instance_id",
        "resume_cursor_json",
        "runtime_payload_json",
    ];
    schema.each(database, (CURSORS, &columns), ("", None), |row| {
        let (Some(thread), Some(driver)) = (thread_of(row, threads), string(row, 1)) else {
            return;
        };
        thread.has_run |= json::<Runtime>(row, 4).is_some_and(|runtime| runtime.model.is_some());
        // In the second generation this table is a leftover, and speaks only for threads that have not run since.
        if let (None, Some(session)) = (
            &thread.bound,
            json::<Cursor>(row, 3).and_then(|c| c.session(&driver)),
        ) {
            thread.bound = Some(Bound {
                instance: string(row, 2).unwrap_or(driver),
                session,
            });
        }
    })
}
