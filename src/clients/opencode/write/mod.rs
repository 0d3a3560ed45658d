//! Plans a session as rows of OpenCode's database, or as a file for `opencode import`.

mod encode;
mod project;

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use uuid::Uuid;

use super::common::check;
use super::common::database::Tables;
use super::common::encode::{Links, Log, MESSAGE_COLUMNS, PART_COLUMNS, TODO_COLUMNS};
use super::common::records::Model;
use super::common::shapes::Paths;
use super::settings::{self, Settings};
use super::store::OpenCode;
use super::{IMPORTED, RELEASE, export, tools};
use crate::client::kit::cache::Memo;
use crate::client::kit::rules::Rules;
use crate::client::kit::settings::Warnings;
use crate::client::{Entry, Writable, WriteOptions, Writer};
use crate::storage::plan::{Plan, Role, Row, Rows, Selection};
use crate::ucf::dialect::Limits;
use crate::ucf::{Json, Notes, Ready, derived_id};
use crate::{Error, Remedy, Result};
use encode::Setting;
use project::{GLOBAL, Project};

const AGENT: &str = "build";
const SLUG: &str = "imported";
const PROJECT_COLUMNS: &[&str] = &[
    "id",
    "worktree",
    "vcs",
    "sandboxes",
    "time_created",
    "time_updated",
];
const SESSION_COLUMNS: &[&str] = &[
    "id",
    "project_id",
    "slug",
    "directory",
    "path",
    "title",
    "version",
    "time_created",
    "time_updated",
];

pub struct OpenCodeWriter<'a> {
    store: &'a OpenCode,
    chosen: Option<Model>,
    /// The user's model wherever a project does not configure its own.
    usual: Option<Model>,
    limits: Limits,
    folders: Memo<String, Folder>,
    warnings: Warnings,
}

/// What depends on a session's folder.
struct Folder {
    project: Project,
    model: Option<Model>,
}

#[derive(Serialize)]
struct SessionModel<'a> {
    id: &'a str,
    #[serde(rename = "providerID")]
    provider: &'a str,
}

impl Folder {
    fn session_model(&self) -> Option<SessionModel<'_>> {
        self.model.as_ref().map(|model| SessionModel {
            id: &model.id,
            provider: &model.provider,
        })
    }
}

impl Writable for OpenCode {
    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(OpenCodeWriter::new(self, options)?))
    }
}

impl<'a> OpenCodeWriter<'a> {
    pub fn new(store: &'a OpenCode, options: &WriteOptions) -> Result<Self> {
        let warnings = Warnings::default();
        let settings = Settings::new(&store.environment, &[], &warnings);
        let mut usual = settings
            .configured_model()
            .or_else(|| settings.recent_model());
        if !store.is_export() {
            check(store)?;
            if usual.is_none() {
                usual = store.database.read(last_model)?;
            }
        }
        let chosen = options.model.as_deref().map(|name| {
            let of_usual_provider = || {
                Some(Model {
                    provider: usual.as_ref()?.provider.clone(),
                    id: name.into(),
                })
            };
            let refusal = || {
                Error::Usage(format!(
                    "the model must be PROVIDER/MODEL for OpenCode, and {name:?} is not"
                ))
            };
            settings::parse(name)
                .or_else(of_usual_provider)
                .ok_or_else(refusal)
        });
        let chosen = chosen.transpose()?;
        let model = chosen.as_ref().or(usual.as_ref());
        let mut limits =
            Limits::new(model.map_or(&tools::TOOLS, |model| tools::for_model(&model.id)));
        limits.window = model
            .and_then(|model| settings.window(model))
            .unwrap_or(limits.window);
        Ok(Self {
            store,
            chosen,
            usual,
            limits,
            folders: Memo::default(),
            warnings,
        })
    }

    fn folder(&self, cwd: &str) -> Arc<Folder> {
        self.folders.get(cwd.into(), || {
            let project = Project::of(cwd, &self.store.environment);
            let mut above: Vec<_> = Path::new(cwd)
                .ancestors()
                .take_while(|f| f.starts_with(project.worktree()))
                .collect();
            above.reverse();
            let configured = || {
                Settings::new(&self.store.environment, &above, &self.warnings).configured_model()
            };
            let model = self
                .chosen
                .clone()
                .or_else(configured)
                .or_else(|| self.usual.clone());
            Folder { project, model }
        })
    }

    fn log<'s>(
        &self,
        session: &'s Ready<'s>,
        family: Family<'s, '_>,
        folder: &Folder,
        notes: &mut Notes,
    ) -> Log<'s> {
        let mut log = Log::new(family.id, "prt", 0, self.store.environment.now);
        let setting = Setting {
            model: folder.model.as_ref(),
            agent: family.agent(),
            paths: Paths {
                cwd: session.cwd,
                root: folder.project.worktree(),
            },
            links: Links::new(session, family.children),
        };
        encode::compose(session, &setting, &mut log, notes);
        log
    }

    fn insert(
        &self,
        session: &Ready,
        id: &str,
        parent: Option<&str>,
        to: &Folder,
        rows: &mut Rows,
        notes: &mut Notes,
    ) {
        let children: Vec<_> = (0..session.children.len())
            .map(|position| self.id(derived_id(id, position)))
            .collect();
        let family = Family {
            id,
            parent,
            children: &children,
        };
        let project = &to.project;
        let title = session.title;
        // The TUI takes a child's agent from its title.
        let title = if parent.is_some() {
            format!("{title} (@{} subagent)", tools::SUBAGENT)
        } else {
            title.into()
        };
        let row = Row::new("session")
            .text("project_id", &project.id)
            .set("parent_id", parent.map(str::to_owned))
            .text("slug", SLUG)
            .text("directory", &project.directory)
            .text("path", &project.path)
            .text("title", title)
            .text("version", RELEASE)
            .text("agent", family.agent())
            .set(
                "model",
                to.session_model()
                    .map(|model| Json::of(&model).as_str().to_owned()),
            );
        self.log(session, family, to, notes)
            .insert(session, row, rows);
        rows.owned.push(Selection::new(
            "session_message",
            "session_id = ?1",
            id,
            &["id"],
        ));
        for (child, child_id) in session.children.iter().zip(&children) {
            self.insert(child, child_id, Some(id), to, rows, notes);
        }
    }

    fn project_row(&self, project: &Project) -> (Row, Selection) {
        let now = self.store.environment.now.0;
        let row = Row::new("project")
            .text("id", &project.id)
            .text(
                "worktree",
                if project.id == GLOBAL {
                    "/"
                } else {
                    project.worktree()
                },
            )
            .set("vcs", (project.id != GLOBAL).then(|| "git".to_owned()))
            .text("sandboxes", "[]")
            .set("time_created", now)
            .set("time_updated", now);
        // OpenCode stamps a project whenever it starts there, so these times mean that the row is still ours alone.
        let ours = format!("id = ?1 AND time_created = {now} AND time_updated = {now}");
        let unused = format!("{ours} AND NOT EXISTS (SELECT 1 FROM session WHERE project_id = ?1)");
        (row, Selection::new("project", &unused, &project.id, &[]))
    }
}

/// A session's id, with those of its relatives.
#[derive(Clone, Copy)]
struct Family<'a, 'b> {
    id: &'a str,
    parent: Option<&'b str>,
    children: &'b [String],
}

impl Family<'_, '_> {
    fn agent(self) -> &'static str {
        if self.parent.is_some() {
            tools::SUBAGENT
        } else {
            AGENT
        }
    }
}

fn check(store: &OpenCode) -> Result<()> {
    let written = [
        ("project", PROJECT_COLUMNS),
        ("session", SESSION_COLUMNS),
        ("message", MESSAGE_COLUMNS),
        ("part", PART_COLUMNS),
        ("todo", TODO_COLUMNS),
    ];
    const FILE_INSTEAD: &str = "name a .json file as the output, for `opencode import`";
    store
        .database
        .check_writable(&written, &format!("start OpenCode once, or {FILE_INSTEAD}"))?;
    const SECOND_IS_NEWER: &str = "SELECT '' FROM session_v2 WHERE time_updated >= (SELECT coalesce(max(time_updated), 0) FROM session)";
    let second_is_newer = |tables: Tables| Ok(tables.first(SECOND_IS_NEWER, [])?.is_some());
    if store.database.schema()?.has_table("session_v2") && store.database.read(second_is_newer)? {
        let reason = format!(
            "{} is in use by OpenCode 2, whose tables are only read",
            store.database.path().display()
        );
        return Err(Error::refused_unless(
            reason,
            FILE_INSTEAD,
            Remedy::NameOutput,
        ));
    }
    Ok(())
}

/// The model that answered in the newest session that the user held in OpenCode itself.
fn last_model(tables: Tables) -> rusqlite::Result<Option<Model>> {
    const NEWEST: &str = "SELECT id FROM session WHERE parent_id IS NULL ORDER BY slug = ?1, time_updated DESC LIMIT 20";
    for session in tables.texts(NEWEST, [SLUG])? {
        if let Some(reply) = tables
            .last_reply(&session)?
            .filter(|reply| !reply.provider.is(IMPORTED))
            && let (Some(provider), Some(id)) = (reply.provider.0, reply.model_name.0)
        {
            return Ok(Some(Model { provider, id }));
        }
    }
    Ok(None)
}

#[derive(Serialize)]
struct ExportedSession<'a> {
    id: &'a str,
    slug: &'a str,
    #[serde(rename = "projectID")]
    project: &'a str,
    directory: &'a str,
    title: &'a str,
    version: &'a str,
    agent: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<SessionModel<'a>>,
    time: Lifetime,
}

#[derive(Serialize)]
struct Lifetime {
    created: i64,
    updated: i64,
}

impl Writer for OpenCodeWriter<'_> {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn id(&self, uuid: Uuid) -> String {
        format!("ses_{}", uuid.simple())
    }

    fn chosen_id(&self, chosen: &str) -> Result<String> {
        super::common::chosen_id(chosen, "ses_", |uuid| self.id(uuid))
    }

    fn plan<'a>(&'a self, session: &'a Ready<'a>, id: &str, notes: &mut Notes) -> Result<Plan<'a>> {
        let folder = self.folder(session.cwd);
        let mut plan = Plan {
            path: self.store.database.path().into(),
            ..Plan::default()
        };
        if !self.store.is_export() {
            let shared = vec![self.project_row(&folder.project)];
            let mut rows = Rows {
                database: plan.path.clone(),
                shared,
                ..Rows::default()
            };
            self.insert(session, id, None, &folder, &mut rows, notes);
            plan.databases.push(rows);
            return Ok(plan);
        }
        let log = self.log(
            session,
            Family {
                id,
                parent: None,
                children: &[],
            },
            &folder,
            notes,
        );
        let (created, updated) = log.lifetime(session);
        let info = Json::of(&ExportedSession {
            id,
            slug: SLUG,
            project: &folder.project.id,
            directory: &folder.project.directory,
            title: session.title,
            version: RELEASE,
            agent: AGENT,
            model: folder.session_model(),
            time: Lifetime { created, updated },
        });
        let id = id.to_owned();
        let messages = log.messages;
        plan.file(Role::Log, plan.path.clone(), move |out| {
            export::write(out, &id, &info, &messages)
        });
        Ok(plan)
    }

    fn keeps_children(&self) -> bool {
        !self.store.is_export()
    }

    fn warnings(&self) -> Option<&Warnings> {
        Some(&self.warnings)
    }

    fn check(&self, written: &Entry, rules: &mut Rules) -> Result<()> {
        let stored = self.store.stored(written, &mut Notes::default())?;
        check::violations(&stored.records, self.store.environment.now, rules);
        Ok(())
    }

    fn notices(&self) -> Vec<String> {
        let folders = self.folders.values();
        let mut notices = Vec::new();
        if self.chosen.is_none()
            && self.usual.is_none()
            && folders.iter().all(|folder| folder.model.is_none())
        {
            notices.push(
                "OpenCode has no model set yet: pick one in it, or give `opencode run` its -m flag"
                    .into(),
            );
        }
        let unidentified =
            |folder: &Arc<Folder>| folder.project.id == GLOBAL && folder.project.checkout.is_some();
        if self.store.environment.program("git").is_none() && folders.iter().any(unidentified) {
            notices.push(
                "git was not found, so OpenCode may list a session only from its repository's root"
                    .into(),
            );
        }
        notices
    }
}
