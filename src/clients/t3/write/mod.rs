//! A thread that can be continued: a native session, the events that show it, and the cursor that binds the two.

mod check;
mod display;
mod encode;
mod shape;

use std::collections::HashMap;
use std::path::Path;

use super::agents::{Instance, native_id};
use super::read::catalog::Catalog;
use super::records::{Cursor, ModelSelection, RUNTIME_MODE, Runtime};
use super::schema::{CURSORS, EVENTS, MESSAGES, PROJECTS, THREADS, text};
use super::store::AppStore;
use super::{Agent, App, paths};
use crate::client::Window;
use crate::client::kit::rules::Rules;
use crate::client::kit::settings::Warnings;
use crate::client::{Append, Existing, Usage};
use crate::client::{Entry, Store, Writable, WriteOptions, Writer};
use crate::storage::plan::{Plan, Row, Rows, Selection, SignOfUse};
use crate::ucf::dialect::Limits;
use crate::ucf::{Json, Notes, Ready, derived_id};
use crate::{Error, Result};
use encode::Stream;

const OWN_EVENTS: &str = "aggregate_kind = 'thread' AND stream_id = ?1";

pub struct ThreadWriter<'a> {
    pub store: &'a AppStore,
    pub instance: &'a Instance,
    pub selection: ModelSelection,
    catalog: &'a Catalog,
    native: Box<dyn Writer + 'a>,
    /// The projects that are not deleted, by their folder with links resolved.
    projects: HashMap<String, &'a str>,
    /// The second generation's events are not known, so the app's own importer has to make the thread.
    native_only: bool,
}

impl Writable for AppStore {
    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        let label = self.app.label();
        let path = self.root().display();
        if !self.exists() {
            let hint = format!("start {label} once, quit it and run this again");
            return Err(Error::refused(
                format!("{label} has no database at {path}"),
                hint,
            ));
        }
        if self.app == App::Synara || !self.is_v2()? {
            self.refuse_if_running("would pass over a thread that is added now")?;
            let schema = &self.catalog()?.schema;
            if let Some(reason) = self
                .database
                .read(|database| shape::mismatch(self.app, schema, database))?
            {
                let hint = format!(
                    "port to codex or claudecode instead, and import that session in {label}"
                );
                return Err(Error::refused(
                    format!("{path} cannot be written safely: {reason}"),
                    hint,
                ));
            }
        }
        Ok(Box::new(ThreadWriter::new(self, options)?))
    }
}

impl<'a> ThreadWriter<'a> {
    pub fn new(store: &'a AppStore, options: &WriteOptions) -> Result<Self> {
        let catalog = store.catalog()?;
        let (instance, usual) = store.choose_agent(options)?;
        let native_with = |model| {
            instance.store.writer(&WriteOptions {
                model,
                ..WriteOptions::default()
            })
        };
        let (model, model_options) = match (&options.model, usual) {
            (Some(model), _) => (model.trim().to_owned(), None),
            (None, Some(usual)) => (usual.model.clone(), usual.options.clone()),
            (None, None) => {
                let configured = native_with(None)?.configured_model().map(String::from);
                (
                    configured.unwrap_or_else(|| instance.default_model(store.app).into()),
                    None,
                )
            }
        };
        // The app names the model to its agent, whatever that has configured.
        let native = native_with(Some(model.clone()))?;
        for warning in native.warnings().into_iter().flat_map(Warnings::all) {
            store.agents().warnings.add(warning);
        }
        let has_instances =
            store.app == App::T3 && catalog.schema.has(CURSORS, "provider_instance_id");
        let selection = ModelSelection {
            instance_id: has_instances.then(|| instance.id.clone()),
            provider: (!has_instances).then(|| instance.driver.into()),
            model,
            options: model_options,
        };
        let live = catalog
            .projects
            .iter()
            .filter(|(_, project)| !project.deleted);
        let projects = live
            .map(|(id, project)| (resolved(&project.root), id.as_str()))
            .collect();
        Ok(Self {
            store,
            instance,
            selection,
            catalog,
            native,
            projects,
            native_only: store.is_v2()?,
        })
    }

    /// The project for a folder. A new one has the same id in every plan, so that the plans of one run share it.
    fn project(&self, cwd: &str) -> String {
        if let Some(id) = self.projects.get(cwd) {
            return (*id).into();
        }
        let mut id = derived_id(cwd, "project").to_string();
        while self.catalog.projects.contains_key(&id) {
            id = derived_id(&id, "successor").to_string();
        }
        id
    }

    fn cursor(&self, id: &str, cwd: &str) -> Row {
        let cursor = Cursor::new(self.instance.agent(), id, &native_id(id));
        Row::new(CURSORS)
            .text("thread_id", id)
            .text("provider_name", self.instance.driver)
            .text("adapter_key", self.instance.driver)
            .text("provider_instance_id", &*self.instance.id)
            .text("runtime_mode", RUNTIME_MODE)
            .text("status", "stopped")
            .text("last_seen_at", self.store.now.to_string())
            .text("resume_cursor_json", Json::of(&cursor).as_str())
            .text(
                "runtime_payload_json",
                Json::of(&Runtime {
                    cwd: Some(cwd.into()),
                    model: None,
                })
                .as_str(),
            )
    }
}

/// The event that made a project, for as long as nothing uses that.
pub fn unused_project(id: &str) -> Selection {
    let unused = format!(
        "aggregate_kind = 'project' AND stream_id = ?1 \
                 AND NOT EXISTS (SELECT 1 FROM {PROJECTS} WHERE project_id = ?1) \
                 AND NOT EXISTS (SELECT 1 FROM {EVENTS} AS thread \
                     WHERE thread.event_type = 'thread.created' AND instr(thread.payload_json, ?1))"
    );
    Selection::new(EVENTS, &unused, id, &[])
}

fn resolved(root: &str) -> String {
    dunce::canonicalize(root)
        .map_or_else(|_| root.into(), |path| path.to_string_lossy().into_owned())
}

impl Writer for ThreadWriter<'_> {
    fn limits(&self, cwd: &str) -> Limits {
        self.native.limits(cwd)
    }

    fn window(&self, cwd: &str) -> Window {
        self.native.window(cwd)
    }

    fn plan<'a>(&'a self, session: &'a Ready<'a>, id: &str, notes: &mut Notes) -> Result<Plan<'a>> {
        let mut plan = self.native.plan(session, &native_id(id), notes)?;
        if self.native_only {
            if paths::import_skips(
                self.store.app,
                &self.store.environment,
                Path::new(session.cwd),
            ) {
                self.store.agents().warnings.add(format!(
                    "{} imports no session of {}; choose another project folder",
                    self.store.app.label(),
                    session.cwd
                ));
            }
            return Ok(plan);
        }
        let database = self.store.root().to_owned();
        let cwd = session.cwd;
        let project = self.project(cwd);
        let mut rows = Rows {
            database: database.clone(),
            back_up: true,
            ..Rows::default()
        };
        if !self
            .catalog
            .projects
            .get(&project)
            .is_some_and(|known| known.projected)
        {
            let created = encode::project_created(self, &project, cwd, session)?;
            rows.shared.push((created, unused_project(&project)));
        }
        rows.inserts = Stream::write(self, (id, &project), session, &mut plan, notes)?;
        rows.inserts.push(self.cursor(id, cwd));
        rows.owned = vec![
            Selection::new(EVENTS, OWN_EVENTS, id, &["event_id"]),
            Selection::new(CURSORS, "thread_id = ?1", id, &["resume_cursor_json"]),
        ];
        // Once the app has built its own rows from the events, taking the events away would leave those behind.
        for table in [THREADS, MESSAGES] {
            plan.signs_of_use.push(SignOfUse::Rows(
                database.clone(),
                Selection::new(table, "thread_id = ?1", id, &[]),
            ));
        }
        plan.databases.push(rows);
        plan.path = database;
        Ok(plan)
    }

    fn plan_append<'a>(
        &'a self,
        existing: &Existing,
        tail: &'a Ready<'a>,
        notes: &mut Notes,
    ) -> Result<Append<'a>> {
        let id = &existing.entry.id;
        // Only T3 Code's first generation could be tried.
        if self.native_only || self.store.app == App::Synara {
            return Ok(Append::Refused("cannot be added to in this app"));
        }
        let native = self
            .store
            .native(id)?
            .filter(|(instance, _)| instance.id == self.instance.id);
        let Some((instance, entry)) = native else {
            return Ok(Append::Refused(
                "runs on another agent than your latest thread",
            ));
        };
        if instance.store.usage(&entry) == Usage::Held {
            return Ok(Append::Refused(Append::OPEN));
        }
        let session = instance.store.read(&entry, &mut Notes::default())?;
        let mut plan = match self
            .native
            .plan_append(&Existing { entry, session }, tail, notes)?
        {
            Append::Planned(plan) => plan,
            refused => return Ok(refused),
        };

        let next =
            format!("SELECT coalesce(max(stream_version) + 1, 0) FROM {EVENTS} WHERE {OWN_EVENTS}");
        let next: i64 = self
            .store
            .database
            .read(|database| database.query_row(&next, [id], |row| row.get(0)))?;
        let inserts = Stream::write_tail(self, (existing, next as usize), tail, &mut plan, notes)?;
        let end = next + inserts.len() as i64;
        let own = format!("{OWN_EVENTS} AND stream_version >= {next} AND stream_version < {end}");
        let later = format!("{OWN_EVENTS} AND stream_version >= {end}");
        let projected = format!(
            "thread_id = ?1 AND message_id GLOB 'import:*' AND substr(message_id, -6) >= '{next:06}'"
        );
        let database = self.store.root().to_owned();
        for (table, filter) in [(EVENTS, later), (MESSAGES, projected)] {
            let rows = Selection::new(table, &filter, id, &[]);
            plan.signs_of_use
                .push(SignOfUse::Rows(database.clone(), rows));
        }
        plan.databases.push(Rows {
            database: database.clone(),
            back_up: true,
            inserts,
            owned: vec![Selection::new(EVENTS, &own, id, &["event_id"])],
            ..Rows::default()
        });
        plan.path = database;
        Ok(Append::Planned(plan))
    }

    fn warnings(&self) -> Option<&Warnings> {
        Some(&self.store.agents().warnings)
    }

    fn check(&self, written: &Entry, rules: &mut Rules) -> Result<()> {
        self.store.database.read(|database| {
            let own = (&*format!("WHERE {OWN_EVENTS}"), Some(&*written.id));
            self.catalog.schema.each(
                database,
                (EVENTS, &["event_type", "payload_json"]),
                own,
                |row| {
                    let [kind, payload] =
                        [0, 1].map(|column| text(row, column).unwrap_or_default());
                    rules.note(check::payload(self.store.app, &kind, &payload));
                },
            )
        })?;
        // This writer's store of the agent may have been listed before the session was written.
        let native = self.instance.reopened().find(&native_id(&written.id))?;
        rules.require(
            native.is_some(),
            format_args!(
                "the thread's session is not in {}",
                self.instance.client.label
            ),
        );
        native.map_or(Ok(()), |native| self.native.check(&native, rules))
    }

    fn notices(&self) -> Vec<String> {
        let label = self.store.app.label();
        let agent = self.instance.client.label;
        let place = self.instance.store.root().display();
        let mut notices = Vec::new();
        if self.native_only {
            notices.extend([
                format!("this {label} makes threads itself, by importing: chatport wrote the {agent} session, in {place}"),
                "its import takes all of the folder's agent sessions that changed in the last 30 days, each once. It shows the text of 200 messages at most; the model gets the whole session".into(),
                "an imported thread has full access: change that before you send a prompt, if it should ask first".into(),
            ]);
            if self.instance.agent() == Some(Agent::ClaudeCode) {
                notices.push("users report that an imported Claude Code thread can fail with \"Session ID is already in use\"; if it does, port again with Codex as the agent".into());
            }
        } else {
            let model = &self.selection.model;
            notices.extend([
                format!("{label} will continue with {agent} on {model}, from a session in {place}; another agent or model can be chosen"),
                format!("{label} reads new threads in when it next starts; many or long ones can take minutes"),
            ]);
            let migration = self.catalog.schema.migration;
            let tested = shape::tested_migration(self.store.app);
            if migration > tested {
                notices.push(format!("this {label} (migration {migration}) is newer than any that chatport was run against ({tested}). Its tables fit; should it not start, put back {}.chatport-backup", self.store.root().display()));
            }
        }
        notices.extend(self.native.notices());
        notices
    }
}
