//! Plans a session as rows of zcode's database.

mod encode;

use rustc_hash::{FxHashMap, FxHashSet};
use uuid::Uuid;

use super::store::Zcode;
use super::{CHILD_PREFIX, tools};
use crate::client::Window;
use crate::client::kit::rules::Rules;
use crate::client::kit::settings::Warnings;
use crate::client::{Entry, Writable, WriteOptions, Writer};
use crate::clients::opencode::common::database::Tables;
use crate::clients::opencode::common::encode::{Links, Log, MESSAGE, PART, TODO};
use crate::clients::opencode::common::{self, check};
use crate::storage::plan::{Plan, Row, Rows, Selection, SignOfUse};
use crate::storage::sqlite::Shape;
use crate::ucf::dialect::Limits;
use crate::ucf::{Notes, Ready, Timestamp, derived_id};
use crate::{Error, Remedy, Result};

const SESSION: Shape = Shape {
    table: "session",
    needed: &[
        "id",
        "project_id",
        "directory",
        "title",
        "time_created",
        "time_updated",
    ],
    optional: &[
        "parent_id",
        "slug",
        "path",
        "version",
        "title_source",
        "task_type",
    ],
};

pub struct ZcodeWriter<'a> {
    store: &'a Zcode,
    known: Known,
}

/// What the user's own sessions say.
struct Known {
    version: String,
    /// The model that answered last, which the app offers next.
    model: Option<String>,
    /// The project of each folder. Releases differ in how they name that of a long path.
    projects: FxHashMap<String, String>,
    /// The ids of sessions that were deleted for good, which zcode's triggers never take back.
    purged: FxHashSet<String>,
}

impl Known {
    fn read(tables: Tables) -> rusqlite::Result<Self> {
        let version = tables.first(
            "SELECT version FROM session ORDER BY time_updated DESC LIMIT 1",
            [],
        )?;
        let mut projects = tables
            .sql
            .prepare("SELECT directory, project_id FROM session ORDER BY time_updated")?;
        let projects = projects
            .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect::<Result<_, _>>()?;
        let mut purged = FxHashSet::default();
        if tables.schema.has_table("session_purge") {
            purged.extend(tables.texts("SELECT session_id FROM session_purge", [])?);
        }
        let mut model = None;
        for session in tables.texts(
            "SELECT id FROM session ORDER BY time_updated DESC LIMIT 20",
            [],
        )? {
            let reply = tables.last_reply(&session)?.unwrap_or_default();
            // A ported reply names its model only in its metadata.
            model = model.or(reply.model_id.0).or(reply.model_name.0);
        }
        Ok(Self {
            model,
            version: version.unwrap_or_else(|| "0.0.0".into()),
            projects,
            purged,
        })
    }
}

impl Writable for Zcode {
    fn writer(&self, _: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(ZcodeWriter::new(self)?))
    }
}

impl<'a> ZcodeWriter<'a> {
    pub fn new(store: &'a Zcode) -> Result<Self> {
        store.database.check_writable(
            &[SESSION, MESSAGE, PART, TODO],
            "start zcode once, quit it, and run this again",
        )?;
        if store.is_in_use()? {
            return Err(Error::refused(
                "zcode is running, and its database is in use",
                "quit zcode and run this again",
            ));
        }
        Ok(Self {
            store,
            known: store.database.read(Known::read)?,
        })
    }

    fn insert(
        &self,
        session: &Ready,
        id: &str,
        parent: Option<&str>,
        cwd: &str,
        rows: &mut Rows,
        notes: &mut Notes,
    ) {
        let child_id = |position| format!("{CHILD_PREFIX}agent_{}", derived_id(id, position));
        let children: Vec<_> = (0..session.children.len()).map(child_id).collect();
        let row = Row::new("session")
            .text(
                "project_id",
                self.known
                    .projects
                    .get(cwd)
                    .cloned()
                    .unwrap_or_else(|| project_id(cwd)),
            )
            .set("parent_id", parent.map(str::to_owned))
            .text("slug", id)
            .text("directory", cwd)
            .text("path", cwd)
            .text("title", session.title)
            .text("title_source", "custom")
            .text(
                "task_type",
                if parent.is_some() {
                    "subagent_child"
                } else {
                    "interactive"
                },
            )
            .text("version", &self.known.version)
            .text("permission", r#"{"mode":"build"}"#);
        let mut log = Log::new(id, "part", 1, self.store.environment.now);
        encode::compose(session, &Links::new(session, &children), &mut log, notes);
        log.insert(session, row, rows);
        rows.owned.push(Selection::new(
            "session_entry",
            "session_id = ?1",
            id,
            &["id"],
        ));
        for (child, child_id) in session.children.iter().zip(&children) {
            self.insert(child, child_id, Some(id), cwd, rows, notes);
        }
    }
}

pub fn project_id(cwd: &str) -> String {
    const LONGEST: usize = 80;
    let lower = cwd.to_lowercase();
    let words = lower
        .split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
        .filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("-");
    format!("proj_{:.LONGEST$}", name.trim_matches('-'))
}

impl Writer for ZcodeWriter<'_> {
    fn limits(&self, _: &str) -> Limits {
        Limits::new(&tools::TOOLS)
    }

    fn window(&self, _: &str) -> Window {
        Window::of(self.known.model.as_deref())
    }

    fn id(&self, uuid: Uuid) -> String {
        format!("sess_{uuid}")
    }

    fn chosen_id(&self, chosen: &str) -> Result<String> {
        common::chosen_id(chosen, "sess_", |uuid| self.id(uuid))
    }

    fn plan<'a>(&'a self, session: &'a Ready<'a>, id: &str, notes: &mut Notes) -> Result<Plan<'a>> {
        if self.known.purged.contains(id) {
            let reason = format!("session {id} was deleted in zcode, which never takes an id back");
            return Err(Error::refused_unless(
                reason,
                "give the copy a new id",
                Remedy::ChooseId,
            ));
        }
        let path = self.store.database.path().to_owned();
        let mut rows = Rows {
            database: path.clone(),
            back_up: true,
            ..Rows::default()
        };
        self.insert(session, id, None, session.cwd, &mut rows, notes);
        // Once the sidebar lists a session, removing it from the database leaves an entry that fails to open.
        let listed = Selection::new("tasks", "task_id = ?1", id, &[]);
        let signs_of_use = vec![SignOfUse::Rows(
            self.store.desktop.join("tasks-index.sqlite"),
            listed,
        )];
        Ok(Plan {
            path,
            databases: vec![rows],
            signs_of_use,
            ..Plan::default()
        })
    }

    fn warnings(&self) -> Option<&Warnings> {
        Some(&self.store.warnings)
    }

    fn check(&self, written: &Entry, rules: &mut Rules) -> Result<()> {
        let stored = self.store.stored(&written.id, &mut Notes::default())?;
        // zcode orders by `sequence`, so no time is too late for it.
        check::violations(
            &stored.map(|stored| stored.records).unwrap_or_default(),
            Timestamp(i64::MAX),
            rules,
        );
        Ok(())
    }

    fn notices(&self) -> Vec<String> {
        vec!["Writing to zcode is experimental: it follows zcode's source, and was never tested in the app".into()]
    }
}

#[cfg(test)]
mod tests {
    use super::project_id;

    #[test]
    fn a_project_is_named_after_its_folder_on_every_system() {
        assert_eq!(
            project_id("/Users/Dev/my 价 app_v1.2/"),
            "proj_users-dev-my-app_v1.2"
        );
        assert_eq!(project_id(r"C:\Users\dev\shop"), "proj_c-users-dev-shop");
        assert_eq!(project_id(&"/a".repeat(90)).len(), "proj_".len() + 80);
    }
}
