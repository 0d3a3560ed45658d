//! Plans the files of a session. There is no index to keep up.

mod blocks;
mod check;
mod display;
mod encode;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use self::encode::Title;
use super::paths;
use super::read::End;
use super::read::records::AgentMeta;
use super::settings::Settings;
use super::store::Projects;
use super::tools::TOOLS;
use crate::Result;
use crate::client::Window;
use crate::client::kit::cache::Memo;
use crate::client::kit::rules::Rules;
use crate::client::kit::settings::Warnings;
use crate::client::{Append, Existing};
use crate::client::{Entry, Store, Writable, WriteOptions, Writer};
use crate::storage::jsonl;
use crate::storage::plan::{Plan, Role, SignOfUse};
use crate::ucf::dialect::Limits;
use crate::ucf::{Notes, Ready};
use encode::{Chain, Origin};

pub struct LogWriter<'a> {
    store: &'a Projects,
    configured_model: Option<String>,
    chosen_model: Option<String>,
    /// By project.
    windows: Memo<String, Window>,
    retention_days: u32,
    warnings: Warnings,
}

/// A subagent, at any depth.
struct Child<'a> {
    id: String,
    meta: AgentMeta,
    session: &'a Ready<'a>,
}

fn descendants<'a>(
    session: &'a Ready<'a>,
    id: &str,
    agent: Option<&str>,
    found: &mut Vec<Child<'a>>,
) {
    for (position, child) in session.children.iter().enumerate() {
        let child_id = encode::agent_id(agent.unwrap_or(id), position);
        descendants(child, id, Some(&child_id), found);
        let meta = AgentMeta {
            agent_type: Some("general-purpose".into()),
            description: Some(child.title.into()),
            tool_use_id: child.parent_call.map(Into::into),
            parent_agent_id: agent.map(Into::into),
            imported_position: Some(position),
        };
        found.push(Child {
            id: child_id,
            meta,
            session: child,
        });
    }
}

fn add_children<'a>(
    plan: &mut Plan<'a>,
    children: impl IntoIterator<Item = Child<'a>>,
    folder: &Path,
    origin: &Origin<'a>,
) {
    for Child { id, meta, session } in children {
        let log = folder.join("subagents").join(format!("agent-{id}.jsonl"));
        let origin = origin.clone();
        plan.file(Role::Cache, log.with_extension("meta.json"), move |out| {
            jsonl::write(out, &meta)
        });
        plan.file(Role::Log, log, move |out| {
            Chain::new(out, &origin, Some(&id)).write(session)
        });
    }
}

impl Writable for Projects {
    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(LogWriter::new(self, options)))
    }
}

impl<'a> LogWriter<'a> {
    pub fn new(store: &'a Projects, options: &WriteOptions) -> Self {
        let warnings = Warnings::default();
        let settings = Settings::load(&store.env, None, &warnings);
        Self {
            store,
            configured_model: settings.model(),
            chosen_model: options.model.clone(),
            windows: Memo::default(),
            retention_days: settings.retention_days(),
            warnings,
        }
    }

    fn project_folder(&self, cwd: &str) -> PathBuf {
        let fixed = paths::fixed_project_key(&self.store.env).filter(|_| self.store.is_live());
        let root = self.store.root();
        let key = fixed.map_or_else(|| paths::project_key(cwd), Into::into);
        // The user may have named one project's folder, and the client looks no deeper than that.
        let is_project = root.ends_with(&key) || root.parent() == Some(&self.store.live_root());
        if is_project {
            root.into()
        } else {
            root.join(key)
        }
    }
}

impl Writer for LogWriter<'_> {
    fn limits(&self, _: &str) -> Limits {
        Limits::new(&TOOLS)
    }

    fn window(&self, cwd: &str) -> Window {
        let settings = || Settings::load(&self.store.env, Some(Path::new(cwd)), &self.warnings);
        let window = self.windows.get(cwd.into(), || {
            settings().window(self.chosen_model.as_deref())
        });
        Window::clone(&window)
    }

    fn plan<'a>(&'a self, session: &'a Ready<'a>, id: &str, _: &mut Notes) -> Result<Plan<'a>> {
        let origin = Origin::new(session, id);
        let mut children = Vec::new();
        descendants(session, id, None, &mut children);
        let mut plan = Plan {
            path: self.store.root().into(),
            ..Plan::default()
        };
        if !self.store.is_lone_file() {
            let folder = self.project_folder(origin.cwd).join(id);
            plan.path = folder.with_added_extension("jsonl");
            plan.signs_of_use = ["custom-title.json", "archived.json"]
                .map(|name| SignOfUse::File(folder.join(name)))
                .into();
            add_children(&mut plan, children.drain(..), &folder, &origin);
        }
        plan.file(Role::Log, plan.path.clone(), move |out| -> io::Result<()> {
            // A lone file holds its subagents too. They come first, since the client loads a large file from its last
            // boundary on, whoever's that is.
            for child in &children {
                encode::write_meta(out, &child.id, &child.meta)?;
                Chain::new(out, &origin, Some(&child.id)).write(child.session)?;
            }
            Chain::new(out, &origin, None).write(session)?;
            encode::write_title(
                out,
                &origin,
                Title::CustomTitle {
                    custom_title: session.title,
                },
            )
        });
        Ok(plan)
    }

    fn plan_append<'a>(
        &'a self,
        existing: &Existing,
        tail: &'a Ready<'a>,
        _: &mut Notes,
    ) -> Result<Append<'a>> {
        let Entry { id, path } = &existing.entry;
        let Some(separator) = jsonl::separator(path)? else {
            return Ok(Append::Refused(Append::ODD_LOG));
        };
        let Some(end) = End::of(path)? else {
            return Ok(Append::Refused(Append::REWOUND));
        };
        let mut origin = Origin::new(tail, id);
        origin.seed = existing.seed();
        let mut children = Vec::new();
        descendants(tail, &origin.seed, None, &mut children);
        for child in children
            .iter_mut()
            .filter(|child| child.meta.parent_agent_id.is_none())
        {
            let earlier = existing.session.children.len();
            child.meta.imported_position = child
                .meta
                .imported_position
                .map(|position| earlier + position);
        }
        let mut plan = Plan {
            path: path.clone(),
            ..Plan::default()
        };
        add_children(&mut plan, children, &path.with_extension(""), &origin);
        plan.append(path.clone(), move |out| {
            out.write_all(separator)?;
            Chain::new(out, &origin, None)
                .after(&end.leaf)
                .write(tail)?;
            // The picker looks for titles only near the end.
            let ai = end
                .ai_title
                .as_deref()
                .map(|ai_title| Title::AiTitle { ai_title });
            let custom = end
                .custom_title
                .as_deref()
                .map(|custom_title| Title::CustomTitle { custom_title });
            ai.into_iter()
                .chain(custom)
                .try_for_each(|title| encode::write_title(out, &origin, title))
        });
        Ok(Append::Planned(plan))
    }

    fn configured_model(&self) -> Option<&str> {
        self.configured_model.as_deref()
    }

    fn warnings(&self) -> Option<&Warnings> {
        Some(&self.warnings)
    }

    fn check(&self, written: &Entry, rules: &mut Rules) -> Result<()> {
        check::violations(written, rules)
    }

    fn notices(&self) -> Vec<String> {
        let notice = super::archive::retention(self.retention_days).notice(super::CLIENT.label);
        self.store.is_live().then_some(notice).into_iter().collect()
    }
}
