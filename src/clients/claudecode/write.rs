//! Plans the files of a session. There is no index to keep up.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use uuid::Uuid;

use super::chain::{self, Chain, Origin};
use super::records::{AgentMeta, Content, Record};
use super::settings::{self, Settings};
use super::store::Projects;
use super::tools::TOOLS;
use crate::Result;
use crate::client::kit::settings::Warnings;
use crate::client::{Entry, Store, WriteOptions, Writer};
use crate::storage::jsonl::{self, Lines};
use crate::storage::plan::{Plan, Role, SignOfUse};
use crate::ucf::dialect::Limits;
use crate::ucf::{Notes, Session};

pub struct LogWriter<'a> {
    store: &'a Projects,
    configured_model: Option<String>,
    window: Option<usize>,
    retention_days: u32,
    warnings: Warnings,
}

/// A subagent, at any depth.
struct Child<'a> {
    id: String,
    meta: AgentMeta,
    session: &'a Session,
}

fn descendants<'a>(session: &'a Session, id: &str, agent: Option<&str>, found: &mut Vec<Child<'a>>) {
    for (position, child) in session.children.iter().enumerate() {
        let child_id = chain::agent_id(agent.unwrap_or(id), position);
        descendants(child, id, Some(&child_id), found);
        let meta = AgentMeta {
            agent_type: Some("general-purpose".into()),
            description: child.title.clone(),
            tool_use_id: child.parent_call.clone(),
            parent_agent_id: agent.map(Into::into),
            imported_position: Some(position),
        };
        found.push(Child { id: child_id, meta, session: child });
    }
}

impl<'a> LogWriter<'a> {
    pub fn new(store: &'a Projects, options: &WriteOptions) -> Self {
        let warnings = Warnings::default();
        let settings = Settings::load(&store.env, &warnings);
        let configured_model = settings.model(&store.env);
        let model = options.model.as_ref().or(configured_model.as_ref());
        let window = model.filter(|model| model.to_lowercase().ends_with("[1m]")).map(|_| 1_000_000);
        Self { store, configured_model, window, retention_days: settings.retention_days(), warnings }
    }

    fn project_folder(&self, cwd: &str) -> PathBuf {
        let fixed = settings::fixed_project_key(&self.store.env).filter(|_| self.store.is_live());
        let (root, key) = (self.store.root(), fixed.map_or_else(|| settings::project_key(cwd), Into::into));
        // The user may have named one project's folder, and the client looks no deeper than that.
        let is_project = root.ends_with(&key) || root.parent() == Some(&self.store.live_root());
        if is_project { root.into() } else { root.join(key) }
    }
}

impl Writer for LogWriter<'_> {
    fn limits(&self) -> Limits {
        let common = Limits::new(&TOOLS);
        Limits { window: self.window.unwrap_or(common.window), ..common }
    }

    fn plan<'a>(&'a self, session: &'a Session, id: &str, _: &mut Notes) -> Result<Plan<'a>> {
        let origin = Origin::new(session, id);
        let mut children = Vec::new();
        descendants(session, id, None, &mut children);
        let mut plan = Plan { path: self.store.root().into(), ..Plan::default() };
        if !self.store.is_lone_file() {
            let folder = self.project_folder(origin.cwd).join(id);
            plan.path = folder.with_added_extension("jsonl");
            plan.signs_of_use =
                ["custom-title.json", "archived.json"].map(|name| SignOfUse::File(folder.join(name))).into();
            for Child { id, meta, session } in children.drain(..) {
                let (log, origin) = (folder.join("subagents").join(format!("agent-{id}.jsonl")), origin.clone());
                plan.file(Role::Cache, log.with_extension("meta.json"), move |out| jsonl::write(out, &meta));
                plan.file(Role::Log, log, move |out| Chain::new(out, &origin, Some(&id)).write(session));
            }
        }
        plan.file(Role::Log, plan.path.clone(), move |out| -> io::Result<()> {
            // A lone file holds its subagents too. They come first, since the client loads a large file from its last
            // boundary on, whoever's that is.
            for child in &children {
                chain::write_meta(out, &child.id, &child.meta)?;
                Chain::new(out, &origin, Some(&child.id)).write(child.session)?;
            }
            Chain::new(out, &origin, None).write(session)?;
            chain::write_title(out, &origin, session.title.as_deref().unwrap_or_default())
        });
        Ok(plan)
    }

    fn configured_model(&self) -> Option<&str> {
        self.configured_model.as_deref()
    }

    fn warnings(&self) -> Option<&Warnings> {
        Some(&self.warnings)
    }

    fn violations(&self, written: &Entry) -> Result<Vec<String>> {
        let (mut lines, mut notes) = (Lines::open(&written.path)?, Notes::default());
        let mut check = Check::default();
        check.require(Uuid::parse_str(&written.id).is_ok(), "the id is not a UUID");
        while let Some(line) = lines.next(&mut notes)? {
            line.records(&mut notes).for_each(|record| check.line(&record));
        }
        check.require(check.unanswered.is_empty(), UNANSWERED);
        check.require(check.ends_with_title, "the title is not the last line");
        Ok(check.broken.into_iter().map(Into::into).collect())
    }

    fn notices(&self) -> Vec<String> {
        let days = self.retention_days;
        let notice =
            format!("Claude Code deletes a session left unused for {days} days (its cleanupPeriodDays setting)");
        self.store.is_live().then_some(notice).into_iter().collect()
    }
}

const UNANSWERED: &str = "a call is not followed by its result";

/// The rules whose breach the client answers by losing history in silence, or by changing the user's model.
#[derive(Default)]
struct Check {
    broken: Vec<&'static str>,
    previous: String,
    ids: HashSet<String>,
    unanswered: HashSet<String>,
    ends_with_title: bool,
}

impl Check {
    fn require(&mut self, holds: bool, breach: &'static str) {
        if !holds && !self.broken.contains(&breach) {
            self.broken.push(breach);
        }
    }

    fn distinct(&mut self, id: &str) {
        let is_new = id.is_empty() || self.ids.insert(id.into());
        self.require(is_new, "the id of a line, a response or a call is used twice");
    }

    fn line(&mut self, record: &Record) {
        self.ends_with_title = record.kind.word() == "custom-title";
        if !record.is_node() || record.is_sidechain.is_true() {
            return;
        }
        self.require(record.parent_uuid.word() == self.previous, "the lines are not one unbroken chain");
        self.require(record.timestamp.time().is_some(), "a line has no time");
        self.previous = record.uuid.word().into();
        self.distinct(record.uuid.word());
        let Some(message) = &record.message else { return };
        self.require(!message.model.exists(), "a reply names a model, which would replace the user's");
        self.distinct(message.id.word());
        let blocks = if let Some(Content::Blocks(blocks)) = &message.content { &blocks[..] } else { &[] };
        let is_result = blocks.iter().any(|block| block.tool_use_id.exists());
        self.require(is_result || self.unanswered.is_empty(), UNANSWERED);
        for block in blocks {
            if block.kind.word() == "tool_use" {
                self.require(block.input.source().starts_with('{'), "a call's input is not an object");
                self.distinct(block.id.word());
                self.unanswered.insert(block.id.word().into());
            } else if block.tool_use_id.exists() {
                let has_call = self.unanswered.remove(block.tool_use_id.word());
                self.require(has_call, "a result has no call");
            }
        }
    }
}
