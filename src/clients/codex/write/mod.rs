//! Plans a port: a rollout for the session and each child, and their rows in the state database.

mod check;
mod encode;
mod records;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::index;
use super::paths::{self, ARCHIVE};
use super::rollout::{Ending, Rollout};
use super::settings::{OPENAI, Settings};
use super::store::Rollouts;
use super::tools;
use crate::client::Window;
use crate::client::kit::cache::Memo;
use crate::client::kit::rules::Rules;
use crate::client::kit::settings::Warnings;
use crate::client::{Append, Existing};
use crate::client::{Entry, Writable, WriteOptions, Writer};
use crate::error::At;
use crate::storage::jsonl;
use crate::storage::plan::Raise;
use crate::storage::plan::{Plan, Role, Row, Rows, Selection, SignOfUse};
use crate::storage::sqlite;
use crate::ucf::dialect::Limits;
use crate::ucf::{Json, Notes, Ready, derived_id};
use crate::{Error, Remedy, Result};
use records::{Child, Source, Spawned};
use std::io::Write;

const PROJECTION: &str = "thread_history_projection_state";
const EDGES: &str = "thread_spawn_edges";

pub struct RolloutWriter<'a> {
    pub store: &'a Rollouts,
    /// The user's own: the picker hides threads of any other, and one that is not configured cannot resume.
    pub provider: String,
    settings: Settings,
    chosen_model: Option<String>,
    /// By project.
    windows: Memo<String, Window>,
    warnings: Warnings,
    paginated: bool,
    /// The columns of `threads` that only the user changes.
    watched: Vec<&'static str>,
    has_edges: bool,
    /// The cache of what paginated rollouts show, which goes by byte offsets.
    history: Option<PathBuf>,
}

/// One rollout to write.
pub struct Thread<'a> {
    pub session: &'a Ready<'a>,
    pub id: String,
    /// What the ids of its turns and children are derived from.
    pub seed: String,
    pub root: String,
    pub provider: &'a str,
    pub paginated: bool,
    pub children: Vec<Link>,
    parent: Option<String>,
    agent_path: String,
}

/// How a parent refers to a child.
pub struct Link {
    pub id: String,
    pub agent_path: String,
}

impl Thread<'_> {
    /// How it refers to the children at these positions.
    pub fn links(&self, positions: &[usize]) -> Vec<&Link> {
        positions
            .iter()
            .map(|&position| &self.children[position])
            .collect()
    }

    pub fn child(&self) -> Option<Child<'_>> {
        let parent_thread_id = self.parent.as_deref()?;
        let agent_path = &self.agent_path;
        Some(Child {
            parent_thread_id,
            agent_path,
            agent_nickname: self.session.title,
            thread_source: "subagent",
        })
    }

    pub fn source(&self) -> Source<'_> {
        self.child().map_or(
            Source::Cli,
            |Child {
                 parent_thread_id,
                 agent_path,
                 agent_nickname,
                 ..
             }| {
                let depth = agent_path.matches('/').count() - 1;
                Source::Subagent(Spawned::ThreadSpawn {
                    parent_thread_id,
                    depth,
                    agent_path,
                    agent_nickname,
                })
            },
        )
    }

    /// The start of the first prompt. The picker leaves out a thread whose preview is empty.
    fn preview(&self) -> String {
        let prompt = self
            .session
            .messages
            .iter()
            .find_map(|message| message.prompt()?.texts().next());
        prompt.map_or_else(
            || self.session.title.into(),
            |text| text.decode().trim().chars().take(1000).collect(),
        )
    }

    fn row(&self, path: &Path) -> Row {
        let Ready {
            created_at: created,
            updated_at: updated,
            ..
        } = *self.session;
        let child = self.child();
        let preview = self.preview();
        let source = child.map_or_else(
            || "cli".into(),
            |_| Json::of(&self.source()).as_str().to_owned(),
        );
        Row::new("threads")
            .text("id", &self.id)
            .text("rollout_path", path.to_string_lossy())
            .set("created_at", created.seconds())
            .set("updated_at", updated.seconds())
            .set("created_at_ms", created.0)
            .set("updated_at_ms", updated.0)
            .text("source", source)
            .text("model_provider", self.provider)
            .text("cwd", self.session.cwd)
            .text("title", self.session.title)
            .text("name", self.session.title)
            .text("first_user_message", &preview)
            .text("preview", preview)
            // Both are required, but a resumed thread takes the user's settings.
            .text("sandbox_policy", r#"{"type":"read-only"}"#)
            .text("approval_mode", "on-request")
            .set("has_user_event", true)
            .text(
                "history_mode",
                if self.paginated {
                    "paginated"
                } else {
                    "legacy"
                },
            )
            .text("originator", super::ORIGINATOR)
            .set("git_branch", self.session.branch.map(String::from))
            .set(
                "thread_source",
                child.map(|child| child.thread_source.to_owned()),
            )
            .set("agent_path", child.map(|child| child.agent_path.to_owned()))
            .set(
                "agent_nickname",
                child.map(|child| child.agent_nickname.to_owned()),
            )
    }
}

/// A thread is tied to its provider for good. So where only profiles name one, OpenAI is taken only if the user's last
/// thread went there too.
fn refuse_if_provider_is_unclear(
    store: &Rollouts,
    settings: &Settings,
    warnings: &Warnings,
) -> Result<()> {
    let profiles = settings.profiles_with_providers(warnings)?;
    if profiles.is_empty()
        || store
            .state()
            .map_or(Ok(None), index::last_provider)?
            .as_deref()
            == Some(OPENAI)
    {
        return Ok(());
    }
    Err(Error::refused_unless(
        format!(
            "a Codex thread is tied to one provider, and yours is named only in a profile: {}",
            profiles.join(", ")
        ),
        r#"set model_provider = "openai" in config.toml, or choose the profile"#,
        Remedy::ChooseOption(super::PROFILE.name),
    ))
}

impl Writable for Rollouts {
    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(RolloutWriter::new(self, options)?))
    }
}

impl<'a> RolloutWriter<'a> {
    pub fn new(store: &'a Rollouts, options: &WriteOptions) -> Result<Self> {
        let warnings = Warnings::default();
        let profile = options.chosen(&super::PROFILE);
        let settings = Settings::load(&store.home, profile, &warnings)?;
        let columns = store.state().map_or(Ok(Vec::new()), index::columns)?;
        let has = |name: &str| columns.iter().any(|column| column == name);
        let edges = store
            .state()
            .map(|state| state.read(|database| sqlite::columns(database, EDGES)))
            .transpose()?;
        if settings.provider().is_none() && profile.is_none() {
            refuse_if_provider_is_unclear(store, &settings, &warnings)?;
        }
        let provider = settings.provider().unwrap_or(OPENAI).into();
        let history = |folder: PathBuf| {
            paths::newest_database(&folder, "thread_history")
                .unwrap_or_else(|| folder.join("thread_history_1.sqlite"))
        };
        Ok(Self {
            store,
            provider,
            settings,
            chosen_model: options.model.clone(),
            windows: Memo::default(),
            warnings,
            paginated: has("history_mode"),
            watched: ["rollout_path", "name", "archived", "is_pinned"]
                .into_iter()
                .filter(|name| has(name))
                .collect(),
            has_edges: edges.is_some_and(|columns| !columns.is_empty()),
            history: store.home.databases().map(history),
        })
    }

    /// Adds rows for the state database, if there is one.
    fn index(&self, plan: &mut Plan, rows: Rows) {
        plan.databases.extend(self.store.state().map(|state| Rows {
            database: state.path().into(),
            is_index: true,
            ..rows
        }));
    }

    fn root<'p>(&'p self, session: &'p Ready<'p>, id: &str) -> Thread<'p> {
        Thread {
            session,
            id: id.into(),
            seed: id.into(),
            root: id.into(),
            provider: &self.provider,
            paginated: self.paginated,
            children: Vec::new(),
            parent: None,
            agent_path: "/root".into(),
        }
    }

    /// `names` are those that the thread's earlier children have.
    fn add_children<'p>(
        &'p self,
        thread: &mut Thread<'p>,
        mut names: HashSet<String>,
        plan: &mut Plan<'p>,
        rows: &mut Rows,
    ) {
        for (position, session) in thread.session.children.iter().enumerate() {
            let mut name = tools::task_name(session.title);
            while !names.insert(name.clone()) {
                name = format!("{name}_{}", position + 1);
            }
            let id = derived_id(&thread.seed, position).to_string();
            let agent_path = format!("{}/{name}", thread.agent_path);
            thread.children.push(Link {
                id: id.clone(),
                agent_path: agent_path.clone(),
            });
            let child = Thread {
                root: thread.root.clone(),
                parent: Some(thread.id.clone()),
                agent_path,
                ..self.root(session, &id)
            };
            self.add(child, plan, rows);
        }
    }

    /// Adds a thread, after its children so that it never refers to one that is not there yet. Gives its path.
    fn add<'p>(&'p self, mut thread: Thread<'p>, plan: &mut Plan<'p>, rows: &mut Rows) -> PathBuf {
        self.add_children(&mut thread, HashSet::new(), plan, rows);

        // Codex names files in local time, but finds them by the id, and UTC gives one path on every machine.
        let id = &thread.id;
        let created = thread.session.created_at.utc();
        let name = format!("rollout-{}-{id}.jsonl", created.format("%Y-%m-%dT%H-%M-%S"));
        let day: PathBuf = ["%Y", "%m", "%d"]
            .iter()
            .map(|part| created.format(part).to_string())
            .collect();
        let path = self.store.home.sessions.join(day).join(&name);

        rows.inserts.push(thread.row(&path));
        rows.owned
            .push(Selection::new("threads", "id = ?1", id, &self.watched));
        if let Some(parent) = thread.parent.as_ref().filter(|_| self.has_edges) {
            let edge = Row::new(EDGES)
                .text("parent_thread_id", parent)
                .text("child_thread_id", id);
            rows.inserts.push(edge.text("status", "open"));
            rows.owned
                .push(Selection::new(EDGES, "child_thread_id = ?1", id, &[]));
        }
        let elsewhere = [format!("{ARCHIVE}/{name}"), paths::lock_name(id)];
        let signs = elsewhere
            .iter()
            .filter_map(|name| self.store.home.path(name));
        plan.signs_of_use.extend(
            signs
                .chain([path.with_extension("jsonl.zst")])
                .map(SignOfUse::File),
        );
        let cached = Selection::new(PROJECTION, "thread_id = ?1", id, &[]);
        plan.signs_of_use.extend(
            self.history
                .clone()
                .map(|database| SignOfUse::Rows(database, cached)),
        );
        plan.file(Role::Log, path.clone(), move |out| {
            encode::render(&thread, out)
        });
        path
    }
}

impl Writer for RolloutWriter<'_> {
    fn limits(&self, _: &str) -> Limits {
        Limits::new(&tools::TOOLS)
    }

    fn window(&self, cwd: &str) -> Window {
        let find = || {
            self.settings
                .window(self.chosen_model.as_deref(), Path::new(cwd), &self.warnings)
        };
        Window::clone(&self.windows.get(cwd.into(), find))
    }

    fn plan<'a>(&'a self, session: &'a Ready<'a>, id: &str, _: &mut Notes) -> Result<Plan<'a>> {
        let mut plan = Plan::default();
        let mut rows = Rows::default();
        plan.path = self.add(self.root(session, id), &mut plan, &mut rows);
        self.index(&mut plan, rows);
        Ok(plan)
    }

    fn plan_append<'a>(
        &'a self,
        existing: &Existing,
        tail: &'a Ready<'a>,
        _: &mut Notes,
    ) -> Result<Append<'a>> {
        let Entry { id, path } = &existing.entry;
        let header = Rollout::open(path, &mut Notes::default())?.header;
        let last_ordinal = Ending::of(path).ordinal;
        let is_usual = header.id.as_ref() == Some(id)
            && !header.bare
            && !header.subagent
            && header.paginated == last_ordinal.is_some();
        let Some(separator) = jsonl::separator(path)?.filter(|_| is_usual) else {
            return Ok(Append::Refused(Append::ODD_LOG));
        };

        let mut plan = Plan {
            path: path.clone(),
            ..Plan::default()
        };
        let mut rows = Rows::default();
        let mut thread = Thread {
            seed: existing.seed(),
            paginated: header.paginated,
            ..self.root(tail, id)
        };
        let earlier = existing
            .session
            .children
            .iter()
            .filter_map(|child| child.title.as_deref());
        self.add_children(
            &mut thread,
            earlier.map(tools::task_name).collect(),
            &mut plan,
            &mut rows,
        );

        let time = tail.updated_at.min(self.store.home.env.now);
        rows.raises.push(Raise {
            row: Selection::new("threads", "id = ?1", id, &[]),
            values: vec![
                ("updated_at", time.seconds()),
                ("updated_at_ms", time.0),
                ("recency_at", time.seconds()),
                ("recency_at_ms", time.0),
            ],
        });
        // Once the cache has taken the new lines in, cutting them off would leave it pointing past the end.
        let length = path.metadata().at(path)?.len();
        let filter = format!("thread_id = ?1 AND next_rollout_byte_offset > {length}");
        let cached = Selection::new(PROJECTION, &filter, id, &[]);
        plan.signs_of_use.extend(
            self.history
                .clone()
                .map(|database| SignOfUse::Rows(database, cached)),
        );

        let next_ordinal = last_ordinal.map_or(0, |last| last + 1);
        let size_before = existing.size_before(tail);
        plan.append(path.clone(), move |out| {
            out.write_all(separator)?;
            encode::render_tail(&thread, next_ordinal, size_before, out)
        });
        self.index(&mut plan, rows);
        Ok(Append::Planned(plan))
    }

    fn configured_model(&self) -> Option<&str> {
        self.settings.model()
    }

    fn warnings(&self) -> Option<&Warnings> {
        Some(&self.warnings)
    }

    fn check(&self, written: &Entry, rules: &mut Rules) -> Result<()> {
        check::violations(self, written, rules)
    }
}
