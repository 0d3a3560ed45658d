//! Plans a session as rows of OpenCode's database, or as a file for it to import, for either version.

mod append;
mod display;
pub mod project;
mod v1;
mod v2;

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use uuid::Uuid;

use super::common::check;
use super::common::database::Tables;
use super::common::encode::{End, Log};
use super::common::records::Model;
use super::read;
use super::settings::{self, Settings};
use super::store::{self, OpenCode};
use super::{Generation, IMPORTED, tools};
use crate::client::kit::cache::Memo;
use crate::client::kit::rules::Rules;
use crate::client::kit::settings::Warnings;
use crate::client::{Append, Existing};
use crate::client::{Basis, Entry, Window, Writable, WriteOptions, Writer};
use crate::storage::plan::{Plan, Role, Row, Rows, Selection};
use crate::storage::sqlite::Shape;
use crate::ucf::dialect::{Limits, Toolbox};
use crate::ucf::{Json, Notes, Ready, Timestamp, derived_id};
use crate::{Error, Result};
use project::{GLOBAL, Project};

const PROJECT: Shape = Shape {
    table: "project",
    needed: &["id", "worktree", "time_created", "time_updated"],
    optional: &["vcs", "sandboxes"],
};

pub struct OpenCodeWriter<'a> {
    store: &'a OpenCode,
    generation: Generation,
    chosen: Option<Model>,
    /// The user's model wherever a project does not configure its own.
    usual: Option<Model>,
    folders: Memo<String, Folder>,
    listed_windows: Memo<Model, Option<usize>>,
    /// The tables of sessions that the database has.
    session_tables: Vec<&'static str>,
    warnings: Warnings,
}

/// What depends on a session's folder.
struct Folder {
    project: Project,
    model: Option<Model>,
    tools: &'static Toolbox,
    window: Window,
}

/// One session of a family, and where it goes.
#[derive(Clone, Copy)]
struct Member<'a> {
    session: &'a Ready<'a>,
    id: &'a str,
    parent: Option<&'a str>,
    children: &'a [String],
    folder: &'a Folder,
    chosen: Option<&'a Model>,
    now: Timestamp,
    /// Set if it is only the tail of a session that is there.
    end: Option<&'a End>,
}

#[derive(Serialize)]
struct SessionModel<'a> {
    id: &'a str,
    #[serde(rename = "providerID")]
    provider: &'a str,
}

#[derive(Serialize)]
struct Lifetime {
    created: i64,
    updated: i64,
}

impl<'a> From<&'a Model> for SessionModel<'a> {
    fn from(model: &'a Model) -> Self {
        Self {
            id: &model.id,
            provider: &model.provider,
        }
    }
}

impl<'a> Member<'a> {
    fn log(&self) -> Log<'a> {
        let log = Log::new(self.id, "prt", 0, self.now);
        match self.end {
            Some(end) => log.after(end),
            None => log,
        }
    }

    fn agent(&self) -> &'static str {
        if self.parent.is_some() {
            tools::SUBAGENT
        } else {
            "build"
        }
    }

    /// The session's row, but for its id and times.
    fn row(&self, generation: Generation, title: String, model: Option<&Model>) -> Row {
        let project = &self.folder.project;
        Row::new(generation.sessions())
            .text("project_id", &project.id)
            .set("parent_id", self.parent.map(str::to_owned))
            .text("slug", IMPORTED)
            .text("directory", &project.directory)
            .text("path", &project.path)
            .text("title", title)
            .text("version", generation.release())
            .text("agent", self.agent())
            .set(
                "model",
                model.map(|model| Json::of(&SessionModel::from(model)).as_str().to_owned()),
            )
    }
}

impl Writable for OpenCode {
    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(OpenCodeWriter::new(self, options)?))
    }
}

impl<'a> OpenCodeWriter<'a> {
    fn new(store: &'a OpenCode, options: &WriteOptions) -> Result<Self> {
        let generation = store.generation(options)?;
        let warnings = Warnings::default();
        let settings = Settings::new(&store.environment, &[], &warnings);
        let mut usual = settings
            .configured_model()
            .or_else(|| settings.recent_model());
        let mut session_tables = Vec::new();
        if !store.is_export() {
            let shapes = match generation {
                Generation::V1 => v1::SHAPES,
                Generation::V2 => v2::SHAPES,
            };
            let how_to_create =
                "start OpenCode once, or name a .json file as the output, for it to import";
            store.database.check_writable(shapes, how_to_create)?;
            if usual.is_none() {
                usual = store
                    .database
                    .read(|tables| last_model(tables, generation))?;
            }
            session_tables = store::session_tables(store.database.schema()?);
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
        Ok(Self {
            store,
            generation,
            chosen: chosen.transpose()?,
            usual,
            folders: Memo::default(),
            listed_windows: Memo::default(),
            session_tables,
            warnings,
        })
    }

    fn folder(&self, cwd: &str) -> Arc<Folder> {
        let environment = &self.store.environment;
        self.folders.get(cwd.into(), || {
            let project = Project::of(cwd, self.generation, environment);
            let is_inside =
                |folder: &&Path| !project.is_in_git || folder.starts_with(&project.worktree);
            let mut above: Vec<_> = Path::new(cwd).ancestors().take_while(is_inside).collect();
            above.reverse();
            let settings = Settings::new(environment, &above, &self.warnings);
            let model = self
                .chosen
                .clone()
                .or_else(|| settings.configured_model())
                .or_else(|| self.usual.clone());
            Folder {
                project,
                tools: tools::for_model(
                    self.generation,
                    model.as_ref().map(|model| model.id.as_str()),
                ),
                window: model.as_ref().map_or_else(
                    || Window::of(None),
                    |model| self.window_of(model, &settings),
                ),
                model,
            }
        })
    }

    fn window_of(&self, model: &Model, settings: &Settings) -> Window {
        let window = Window::of(Some(&format!("{}/{}", model.provider, model.id)));
        if let Some(tokens) = settings.window(model) {
            return window.sized(Some(tokens), Basis::Settings);
        }
        let listed =
            || settings::listed_window(&self.store.environment, &self.store.database, model);
        window.sized(
            *self.listed_windows.get(model.clone(), listed),
            Basis::Catalog,
        )
    }

    fn root<'m>(&'m self, session: &'m Ready<'m>, id: &'m str, folder: &'m Folder) -> Member<'m> {
        Member {
            session,
            id,
            parent: None,
            children: &[],
            folder,
            chosen: self.chosen.as_ref(),
            now: self.store.environment.now,
            end: None,
        }
    }

    /// Adds a session and, after it, its descendants.
    fn insert(&self, member: Member, rows: &mut Rows, notes: &mut Notes) {
        let sessions = &member.session.children;
        let ids: Vec<_> = (0..sessions.len())
            .map(|position| {
                self.id(derived_id(
                    member.end.map_or(member.id, |end| &end.suffix),
                    position,
                ))
            })
            .collect();
        let member = Member {
            children: &ids,
            ..member
        };
        match (self.generation, member.end) {
            (Generation::V1, None) => v1::insert(&member, rows, notes),
            (Generation::V2, None) => v2::insert(&member, rows, notes),
            (Generation::V1, Some(_)) => v1::compose(&member, notes).insert_messages(rows),
            (Generation::V2, Some(end)) => v2::append(&member, end.last_seq, rows, notes),
        }
        for (session, id) in sessions.iter().zip(&ids) {
            self.insert(
                Member {
                    session,
                    id,
                    parent: Some(member.id),
                    end: None,
                    ..member
                },
                rows,
                notes,
            );
        }
    }

    fn project_row(&self, project: &Project) -> (Row, Selection) {
        project.row(self.store.environment.now.0, &self.session_tables)
    }
}

/// The model that answered in the newest session that the user held in OpenCode itself.
fn last_model(tables: Tables, generation: Generation) -> rusqlite::Result<Option<Model>> {
    let table = generation.sessions();
    let newest = format!(
        "SELECT id FROM {table} WHERE parent_id IS NULL ORDER BY slug = ?1, time_updated DESC LIMIT 20"
    );
    for session in tables.texts(&newest, [IMPORTED])? {
        let model = match generation {
            Generation::V1 => tables.last_reply(&session)?.and_then(|reply| {
                Some(Model {
                    provider: reply.provider.0?,
                    id: reply.model_name.0?,
                })
            }),
            Generation::V2 => read::v2::last_model(tables, &session)?,
        };
        if let Some(model) = model.filter(|model| model.provider != IMPORTED) {
            return Ok(Some(model));
        }
    }
    Ok(None)
}

impl Writer for OpenCodeWriter<'_> {
    fn limits(&self, cwd: &str) -> Limits {
        Limits::new(self.folder(cwd).tools)
    }

    fn window(&self, cwd: &str) -> Window {
        self.folder(cwd).window.clone()
    }

    fn id(&self, uuid: Uuid) -> String {
        format!("ses_{}", uuid.simple())
    }

    fn chosen_id(&self, chosen: &str) -> Result<String> {
        super::common::chosen_id(chosen, "ses_", |uuid| self.id(uuid))
    }

    fn plan<'a>(&'a self, session: &'a Ready<'a>, id: &str, notes: &mut Notes) -> Result<Plan<'a>> {
        let folder = self.folder(session.cwd);
        let member = self.root(session, id, &folder);
        let mut plan = Plan {
            path: self.store.database.path().into(),
            ..Plan::default()
        };
        if self.store.is_export() {
            let file = match self.generation {
                Generation::V1 => v1::export(&member, notes),
                Generation::V2 => v2::export(&member, notes),
            };
            plan.file(Role::Log, plan.path.clone(), file);
        } else {
            let mut rows = Rows {
                database: plan.path.clone(),
                shared: vec![self.project_row(&folder.project)],
                ..Rows::default()
            };
            self.insert(member, &mut rows, notes);
            plan.databases.push(rows);
        }
        Ok(plan)
    }

    fn plan_append<'a>(
        &'a self,
        existing: &Existing,
        tail: &'a Ready<'a>,
        notes: &mut Notes,
    ) -> Result<Append<'a>> {
        append::plan(self, existing, tail, notes)
    }

    fn keeps_children(&self) -> bool {
        !self.store.is_export()
    }

    fn warnings(&self) -> Option<&Warnings> {
        Some(&self.warnings)
    }

    fn check(&self, written: &Entry, rules: &mut Rules) -> Result<()> {
        if self.generation == Generation::V2 {
            return v2::check::violations(self.store, written, rules);
        }
        let stored = self.store.stored(written, &mut Notes::default())?;
        check::violations(&stored.records, self.store.environment.now, rules);
        Ok(())
    }

    fn notices(&self) -> Vec<String> {
        let folders = self.folders.values();
        let mut notices = Vec::new();
        if folders.iter().all(|folder| folder.model.is_none()) {
            notices.push(
                "OpenCode has no model set yet: pick one in it, or give `opencode run` its -m flag"
                    .into(),
            );
        }
        let unidentified =
            |folder: &Arc<Folder>| folder.project.id == GLOBAL && folder.project.is_in_git;
        if self.store.environment.program("git").is_none() && folders.iter().any(unidentified) {
            notices.push(
                "git was not found, so OpenCode may list a session only from its repository's root"
                    .into(),
            );
        }
        notices
    }
}
