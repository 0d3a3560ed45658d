//! An app's state folder: its database, its attachments, and the agents' stores that its threads point into.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Deserialize;

use super::App;
use super::agents::{Agents, Instance, native_id};
use super::paths::{FIRST_GENERATION, SECOND_GENERATION, locate};
use super::read::catalog::{Catalog, Thread};
use super::read::timeline::{ACTIVITIES, Timeline};
use super::read::{self, Attachments, merge, v2};
use super::records::ModelSelection;
use super::schema::{EVENTS, MESSAGES, Schema};
use crate::client::archive::Archiving;
use crate::client::kit::cache;
use crate::client::kit::children::{self, Child, Member};
use crate::client::{
    Binding, Entry, IndexEntry, Resume, Store, StoreKind, Summary, Usage, WriteOptions,
};
use crate::storage::plan::IndexEdit;
use crate::storage::sqlite::Reader;
use crate::storage::{files, process};
use crate::ucf::{Message, Note, Notes, Session, Timestamp, title};
use crate::{Environment, Error, Result};

/// The title of a thread that has not been given one.
const UNTITLED: &str = "New thread";

pub struct AppStore {
    pub app: App,
    pub folder: PathBuf,
    pub database: Reader,
    pub attachments: Attachments,
    pub now: Timestamp,
    pub environment: Environment,
    catalog: OnceLock<Catalog>,
    agents: OnceLock<Agents>,
}

impl AppStore {
    pub fn open(app: App, environment: &Environment, path: Option<&Path>) -> Self {
        let home = (app.client().home)(environment);
        let database = locate(path.unwrap_or(&home.join("userdata")));
        let folder = database.parent().unwrap_or(&home).to_owned();
        Self {
            app,
            attachments: Attachments::new(&folder),
            folder,
            database: Reader::new(database),
            now: environment.now,
            environment: environment.clone(),
            catalog: OnceLock::new(),
            agents: OnceLock::new(),
        }
    }

    /// The file that names the app's living process. SQLite's own side files outlive the app, and tell nothing.
    fn sign_of_life(&self) -> Option<PathBuf> {
        #[derive(Deserialize)]
        struct Owner {
            pid: u32,
        }
        let signs = [
            "server-runtime.json",
            "state.sqlite.lifecycle-lock/owner.json",
        ]
        .map(|name| self.folder.join(name));
        signs.into_iter().find(|sign| {
            let owner = |text: String| serde_json::from_str::<Owner>(&text);
            files::read_text(sign)
                .is_ok_and(|text| owner(text).is_ok_and(|owner| process::is_alive(owner.pid)))
        })
    }

    pub fn refuse_if_running(&self, consequence: &str) -> Result<()> {
        let (Some(sign), label) = (self.sign_of_life(), self.app.label()) else {
            return Ok(());
        };
        let hint = format!(
            "quit {label} and run this again; if it is not running, delete {}",
            sign.display()
        );
        Err(Error::refused(
            format!("{label} is running, and {consequence}"),
            hint,
        ))
    }

    pub fn catalog(&self) -> Result<&Catalog> {
        cache::get_or_load(&self.catalog, || {
            // A copy beside the live database is not locked.
            if self.app == App::Synara && self.root().ends_with(FIRST_GENERATION) {
                self.refuse_if_running("locks its database even against readers")?;
            }
            let catalog = self.database.read(Catalog::load)?;
            catalog
                .schema
                .unreadable(self.app)
                .map_or(Ok(catalog), |reason| {
                    Err(Error::unreadable(self.root(), reason))
                })
        })
    }

    pub fn agents(&self) -> &Agents {
        self.agents
            .get_or_init(|| Agents::of(&self.folder, &self.environment))
    }

    /// The agent of the thread that the user ran last, with its model; else the app's default; else one that is installed.
    pub fn choose_agent<'a>(
        &'a self,
        options: &WriteOptions,
    ) -> Result<(&'a Instance, Option<&'a ModelSelection>)> {
        let agents = self.agents();
        let catalog = self.catalog()?;
        let chosen = options.chosen(&super::AGENT);
        let fits = |instance: &&Instance| {
            instance.enabled
                && instance.agent().is_some()
                && chosen.is_none_or(|chosen| chosen == instance.client.name)
        };
        let usable = |selection: &'a ModelSelection| {
            Some((
                agents.named(selection.instance()?).filter(fits)?,
                Some(selection),
            ))
        };
        let run = catalog
            .threads
            .values()
            .filter(|thread| thread.has_run && thread.parent.is_none());
        let used =
            run.filter_map(|thread| Some((thread.updated_at, usable(thread.selection.as_ref()?)?)));
        let latest = used.max_by_key(|(time, _)| *time).map(|(_, choice)| choice);
        let installed = || {
            agents
                .instances
                .iter()
                .filter(fits)
                .min_by_key(|instance| !instance.store.exists())
        };
        let choice = latest
            .or_else(|| usable(agents.preferred.as_ref()?))
            .or_else(|| Some((installed()?, None)));
        choice.ok_or_else(|| {
            let label = self.app.label();
            let reason =
                format!("a thread needs Codex or Claude Code behind it, and {label} has that agent turned off");
            Error::refused(reason, format!("turn it on in the settings of {label}"))
        })
    }

    /// Whether the app has moved on to its second generation, which leaves the first one's file behind.
    pub fn is_v2(&self) -> Result<bool> {
        let superseded =
            self.root().ends_with(FIRST_GENERATION) && self.folder.join(SECOND_GENERATION).exists();
        Ok(self.catalog()?.schema.is_v2() || superseded)
    }

    /// The native session of a thread, or the one that waits to be imported under that id.
    pub fn native(&self, id: &str) -> Result<Option<(&Instance, Entry)>> {
        let (instances, session): (Vec<&Instance>, _) = match self.catalog()?.threads.get(id) {
            Some(Thread {
                bound: Some(bound), ..
            }) => (
                Vec::from_iter(self.agents().named(&bound.instance)),
                bound.session.clone(),
            ),
            None if self.is_v2()? => (self.agents().writable().collect(), native_id(id)),
            _ => return Ok(None),
        };
        for instance in instances
            .into_iter()
            .filter(|instance| files::is_plain_name(&session) && instance.store.exists())
        {
            if let Some(entry) = instance.store.find(&session)? {
                return Ok(Some((instance, entry)));
            }
        }
        Ok(None)
    }

    fn entry(&self, id: &str) -> Entry {
        Entry {
            id: id.into(),
            path: self.root().into(),
        }
    }

    fn shown(&self, id: &str, notes: &mut Notes) -> Result<v2::Shown> {
        let schema = &self.catalog()?.schema;
        if !schema.is_v2() {
            let items = self
                .database
                .read(|database| Timeline::new(database, schema, id, notes).whole())?;
            return Ok(v2::Shown {
                items,
                ..v2::Shown::default()
            });
        }
        let mut shown = self
            .database
            .read(|database| v2::shown(database, schema, id, notes))?;
        let left_behind = Reader::new(self.folder.join(FIRST_GENERATION));
        if shown.migrated && schema.has_table(ACTIVITIES) {
            shown.add_work(
                self.database
                    .read(|database| Timeline::new(database, schema, id, notes).work())?,
            );
        } else if shown.migrated && left_behind.path().exists() {
            shown.add_work(left_behind.read(|database| {
                Timeline::new(database, &Schema::of(database)?, id, notes).work()
            })?);
        }
        Ok(shown)
    }

    fn member(&self, id: &str, notes: &mut Notes) -> Result<Member<String>> {
        let catalog = self.catalog()?;
        let mut native_notes = Notes::default();
        let native = self.native(id).and_then(|found| {
            found
                .map(|(instance, entry)| instance.store.read(&entry, &mut native_notes))
                .transpose()
        });
        let Some(thread) = catalog.threads.get(id) else {
            notes.merge(&native_notes);
            let session = native?.ok_or_else(|| {
                Error::unreadable(self.root(), format!("there is no thread {id}"))
            })?;
            return Ok(Member {
                session,
                children: Vec::new(),
            });
        };
        // The app's own rows are still the conversation when the agent's log cannot be read.
        notes.add_if(Note::DamagedRecord, native.is_err());
        let native = native.ok().flatten().unwrap_or_default();

        let mut shown_notes = Notes::default();
        let mut shown = self.shown(id, &mut shown_notes)?;
        notes.merge(&native_notes);
        for (note, count) in shown_notes.iter() {
            // The agent undoes a turn when the app does.
            let repeated = if note == Note::UndoneTurn {
                native_notes.count(note)
            } else {
                0
            };
            notes.add_many(note, count.saturating_sub(repeated));
        }
        let messages = merge::merge(
            read::messages(shown.items, &self.attachments),
            native.messages,
            notes,
        );
        let threads = catalog
            .children
            .get(id)
            .filter(|_| native.children.is_empty())
            .into_iter()
            .flatten();
        let children = threads
            .map(|child| Child::of_call(child.clone(), shown.parent_calls.remove(child)))
            .collect();
        // Synara's own dates of an imported thread are those of the import.
        let began = [
            thread.created_at,
            native.created_at,
            messages.first().and_then(Message::time),
        ];
        let session = Session {
            title: thread.title.clone().filter(|title| title != UNTITLED),
            model: native
                .model
                .or_else(|| Some(thread.selection.as_ref()?.model.clone())),
            cwd: catalog.cwd(thread).or(native.cwd),
            branch: thread.branch.clone().or(native.branch),
            created_at: began.into_iter().flatten().min(),
            updated_at: messages
                .iter()
                .filter_map(Message::time)
                .chain(native.updated_at)
                .max()
                .or(thread.updated_at),
            messages,
            children: native.children,
            ..Session::default()
        };
        Ok(Member { session, children })
    }
}

impl Store for AppStore {
    fn archiving(&self) -> &dyn Archiving {
        self
    }

    fn root(&self) -> &Path {
        self.database.path()
    }

    fn kind(&self) -> StoreKind {
        StoreKind::Database
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        Ok(self
            .catalog()?
            .threads
            .keys()
            .map(|id| self.entry(id))
            .collect())
    }

    fn find(&self, id: &str) -> Result<Option<Entry>> {
        Ok(
            (self.catalog()?.threads.contains_key(id) || self.native(id)?.is_some())
                .then(|| self.entry(id)),
        )
    }

    fn entry_at(&self, _: &Path) -> Result<Option<Entry>> {
        Ok(None)
    }

    fn summary(&self, entry: &Entry) -> Result<Option<Summary>> {
        let catalog = self.catalog()?;
        // A subagent's thread whose parent was deleted is all that is left of it.
        let is_child = |thread: &Thread| {
            thread
                .parent
                .as_ref()
                .is_some_and(|id| catalog.threads.contains_key(id))
        };
        let listed = catalog
            .threads
            .get(&entry.id)
            .filter(|thread| thread.has_messages && !is_child(thread));
        let Some(thread) = listed else {
            return Ok(None);
        };
        let summary = Summary {
            title: thread
                .title
                .as_deref()
                .filter(|title| *title != UNTITLED)
                .and_then(title::one_line),
            cwd: catalog.cwd(thread),
            model: thread
                .selection
                .as_ref()
                .map(|selection| selection.model.clone()),
            created_at: thread.created_at,
            updated_at: thread.updated_at,
            ..Summary::default()
        };
        summary
            .completed(|| self.read(entry, &mut Notes::default()))
            .map(Some)
    }

    fn is_archived(&self, entry: &Entry) -> Result<bool> {
        Ok(self
            .catalog()?
            .threads
            .get(&entry.id)
            .is_some_and(|thread| thread.is_archived))
    }

    /// The files behind a thread are those of its agent's store.
    fn files(&self, _: &Entry) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    fn fingerprint(&self, entry: &Entry) -> Result<String> {
        let catalog = self.catalog()?;
        // Starting and stopping the app adds events too, but none of these.
        let query = if catalog.schema.is_v2() {
            format!(
                "SELECT count(*) || '@' || coalesce(max(updated_at), '') FROM {} WHERE thread_id = ?1",
                v2::ITEMS
            )
        } else {
            format!(
                "SELECT coalesce((SELECT sequence FROM {EVENTS} WHERE aggregate_kind = 'thread' AND stream_id = ?1 \
                 AND event_type IN ('thread.message-sent', 'thread.activity-appended', 'thread.reverted', \
                 'thread.proposed-plan-upserted', 'thread.conversation-rolled-back') ORDER BY sequence DESC LIMIT 1), \
                 (SELECT count(*) FROM {MESSAGES} WHERE thread_id = ?1)) || ''"
            )
        };
        let rows: String = self.database.read(|database| {
            database
                .prepare_cached(&query)?
                .query_row([&entry.id], |row| row.get(0))
        })?;
        let native = self.native(&entry.id).ok().flatten();
        let native = native
            .and_then(|(instance, entry)| instance.store.fingerprint(&entry).ok())
            .unwrap_or_default();
        let title = catalog
            .threads
            .get(&entry.id)
            .and_then(|thread| thread.title.as_deref())
            .unwrap_or_default();
        Ok(format!(
            "{rows} {native} {:x}",
            xxhash_rust::xxh3::xxh3_64(title.as_bytes())
        ))
    }

    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        let root = self.member(&entry.id, notes)?;
        Ok(children::gather(
            entry.id.clone(),
            root,
            &mut |id, notes| self.member(id, notes).map(Some),
            notes,
        ))
    }

    fn bindings(&self) -> Result<Vec<Binding>> {
        let binding = |(id, thread): (&String, &Thread)| {
            let bound = thread.bound.as_ref()?;
            let client = self.agents().named(&bound.instance)?.client.name;
            Some(Binding {
                thread: id.clone(),
                client,
                session: bound.session.clone(),
            })
        };
        Ok(self.catalog()?.threads.iter().filter_map(binding).collect())
    }

    fn pending_binding(&self, thread: &str) -> Option<Binding> {
        let is_pending = self.is_v2().ok()? && !self.catalog().ok()?.threads.contains_key(thread);
        let (instance, entry) = is_pending.then(|| self.native(thread).ok()?)??;
        Some(Binding {
            thread: thread.into(),
            client: instance.client.name,
            session: entry.id,
        })
    }

    fn is_running(&self) -> Option<bool> {
        Some(self.sign_of_life().is_some())
    }

    fn usage(&self, _: &Entry) -> Usage {
        Usage::held_if(self.sign_of_life().is_some())
    }

    fn agent_stores(&self) -> Vec<&dyn Store> {
        self.agents()
            .writable()
            .map(|instance| &*instance.store)
            .collect()
    }

    fn resume(&self, id: &str, options: &WriteOptions) -> Resume {
        let label = self.app.label();
        let awaits_import = self.is_v2().unwrap_or(false)
            && self
                .catalog()
                .is_ok_and(|all| !all.threads.contains_key(id));
        let mut steps = match self.app {
            App::T3 if awaits_import => {
                let clicks = format!(
                    "In {label}: Settings > About > Welcome page > Open; under Projects choose Review all, tick the folder, and Start. The thread is then under Settled"
                );
                // Builds up to 0.1.5 have no way back to that page.
                let own = self.choose_agent(options).map(|(instance, _)| {
                    instance
                        .store
                        .resume(&native_id(id), options)
                        .command
                        .join(" ")
                });
                own.map_or(clicks.clone(), |own| format!("{clicks}. If your build has no such page, run `{own}` in the project's folder"))
            }
            App::T3 => format!(
                "Start {label} and open the thread; one over three days old is under Settled"
            ),
            App::Synara => format!("Start {label} and open the thread under its project"),
        };
        if !self
            .folder
            .starts_with((self.app.client().home)(&self.environment))
        {
            steps += &format!("; it must be started on {}", self.folder.display());
        }
        Resume {
            command: Vec::new(),
            steps: Some(steps),
        }
    }

    /// An entry does not say which agent its thread was given, so each is told of the sessions that it has.
    fn index(&self, added: &[&IndexEntry], removed: &[&IndexEntry]) -> Result<Vec<IndexEdit>> {
        let native = |entry: &&IndexEntry| IndexEntry {
            id: native_id(&entry.id),
            ..(*entry).clone()
        };
        let [added, removed] =
            [added, removed].map(|entries| Vec::from_iter(entries.iter().map(native)));
        let mut edits = Vec::new();
        let mut seen = HashSet::new();
        for store in self.agents().writable().map(Instance::reopened) {
            if store.exists() && seen.insert(store.root().to_owned()) {
                let its_own = added
                    .iter()
                    .filter(|entry| store.find(&entry.id).is_ok_and(|found| found.is_some()));
                edits.extend(store.index(&Vec::from_iter(its_own), &Vec::from_iter(&removed))?);
            }
        }
        Ok(edits)
    }

    fn format(&self) -> Result<Option<String>> {
        let schema = &self.catalog()?.schema;
        let generation = if schema.is_v2() {
            "second generation, "
        } else {
            ""
        };
        Ok(Some(format!("{generation}migration {}", schema.migration)))
    }
}
