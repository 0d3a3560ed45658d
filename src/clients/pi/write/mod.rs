//! Plans a session's logs: its own, and one for each subagent in the folder beside it.

mod check;
mod display;
mod encode;
mod records;
mod window;

use std::path::{Path, PathBuf};

use super::paths::{self, BaseDirs};
use super::read::end::End;
use super::store::Sessions;
use super::{Flavor, settings};
use crate::Result;
use crate::client::Window;
use crate::client::kit::cache::Memo;
use crate::client::kit::rules::Rules;
use crate::client::kit::settings::Warnings;
use crate::client::{Append, Existing, Store};
use crate::client::{Entry, Writable, WriteOptions, Writer};
use crate::storage::jsonl;
use crate::storage::plan::{Plan, Role, SignOfUse};
use crate::storage::process::Running;
use crate::ucf::dialect::Limits;
use crate::ucf::{Notes, Ready, derived_id};
use encode::{Child, Log};
use std::io::Write;

pub struct LogWriter<'a> {
    store: &'a Sessions,
    base_dirs: BaseDirs,
    /// The chosen model, else the user's. It may be any name or pattern that the client's own flag takes.
    usual_model: Option<String>,
    is_chosen: bool,
    /// The same by project, whose own settings may name another.
    models: Memo<String, Option<String>>,
    windows: Memo<Option<String>, Window>,
    warnings: Warnings,
}

impl Writable for Sessions {
    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        let warnings = Warnings::default();
        let configured =
            || settings::default_model(self.flavor, &self.layout.agent, None, &warnings);
        let writer = LogWriter {
            store: self,
            base_dirs: BaseDirs::of(&self.environment),
            usual_model: options.model.clone().or_else(configured),
            is_chosen: options.model.is_some(),
            models: Memo::default(),
            windows: Memo::default(),
            warnings,
        };
        // So that a fault in the user's list of models is known before any session is.
        writer.window_of(writer.usual_model.clone());
        Ok(Box::new(writer))
    }
}

impl LogWriter<'_> {
    fn model(&self, cwd: &str) -> Option<String> {
        if self.is_chosen {
            return self.usual_model.clone();
        }
        let configured = || {
            settings::default_model(
                self.store.flavor,
                &self.store.layout.agent,
                Some(Path::new(cwd)),
                &self.warnings,
            )
        };
        Option::clone(&self.models.get(cwd.into(), configured))
    }

    /// The model for a log to name. Whether a project's own choice holds is left to the client.
    fn model_to_name(&self, cwd: &str) -> Option<String> {
        self.model(cwd).filter(|model| {
            self.usual_model.as_ref() == Some(model) && model.contains('/') && !model.contains(',')
        })
    }

    fn window_of(&self, model: Option<String>) -> Window {
        // Of a list, omp takes the first that it can use.
        let first = model
            .as_deref()
            .and_then(|models| models.split(',').next())
            .map(str::trim);
        let find = || {
            window::of(
                self.store.flavor,
                &self.store.layout.agent,
                first,
                &self.store.environment,
                &self.warnings,
            )
        };
        Window::clone(&self.windows.get(model.clone(), find))
    }

    /// A log's place below the sessions folder.
    fn place(&self, session: &Ready, id: &str) -> PathBuf {
        let name = paths::log_name(session.created_at, id);
        let project = || {
            self.base_dirs
                .project_folder(self.store.flavor, session.cwd)
        };
        if self.store.layout.flat {
            name.into()
        } else {
            Path::new(&project()).join(name)
        }
    }
}

/// Adds a log after those of its children.
fn add<'a>(plan: &mut Plan<'a>, mut log: Log<'a>, path: PathBuf, count: &mut usize) {
    add_children(plan, &mut log, &path, count);
    plan.file(Role::Log, path, move |sink| log.write(sink));
}

/// `count` numbers them, since omp wants their names distinct at all depths.
fn add_children<'a>(plan: &mut Plan<'a>, log: &mut Log<'a>, path: &Path, count: &mut usize) {
    for (position, session) in log.session.children.iter().enumerate() {
        let name = child_name(*count, session.title);
        *count += 1;
        let id = derived_id(&log.id, position).to_string();
        let parent = Some(path.to_string_lossy().into_owned());
        let child = Log {
            flavor: log.flavor,
            session,
            id,
            parent,
            model: None,
            children: Vec::new(),
        };
        add(
            plan,
            child,
            path.with_extension("").join(format!("{name}.jsonl")),
            count,
        );
        log.children.push(Child { name, session });
    }
}

/// Such as `0-CountTheLines`.
fn child_name(number: usize, title: &str) -> String {
    let words = title
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(3);
    let mut name: String = words
        .map(|word| word[..1].to_uppercase() + &word[1..])
        .collect();
    name.truncate(24);
    format!("{number}-{}", if name.is_empty() { "Task" } else { &name })
}

impl Writer for LogWriter<'_> {
    fn limits(&self, _: &str) -> Limits {
        Limits::new(self.store.flavor.tools())
    }

    /// The client may not trust a project's settings, so of two models the smaller counts.
    fn window(&self, cwd: &str) -> Window {
        let window = self.window_of(self.model(cwd));
        match &self.usual_model {
            Some(usual) => {
                std::cmp::min_by_key(window, self.window_of(Some(usual.clone())), Window::room)
            }
            None => window,
        }
    }

    fn plan<'a>(&'a self, session: &'a Ready<'a>, id: &str, _: &mut Notes) -> Result<Plan<'a>> {
        let mut plan = Plan {
            path: self.store.layout.sessions.clone(),
            ..Plan::default()
        };
        if !self.store.layout.is_lone_file() {
            let place = self.place(session, id);
            plan.path.push(&place);
            let archive = self
                .store
                .layout
                .archive()
                .filter(|_| self.store.flavor == Flavor::Omp);
            plan.signs_of_use.extend(
                archive
                    .map(|folder| SignOfUse::File(folder.join(place.with_extension("jsonl.gz")))),
            );
        }
        let log = Log {
            flavor: self.store.flavor,
            session,
            id: id.into(),
            parent: None,
            model: self.model_to_name(session.cwd),
            children: Vec::new(),
        };
        let path = plan.path.clone();
        add(&mut plan, log, path, &mut 0);
        Ok(plan)
    }

    fn plan_append<'a>(
        &'a self,
        existing: &Existing,
        tail: &'a Ready<'a>,
        _: &mut Notes,
    ) -> Result<Append<'a>> {
        let flavor = self.store.flavor;
        let path = &existing.entry.path;
        // Only omp notes which session a terminal has.
        let may_have_it =
            |client: &Running| flavor == Flavor::Pi && client.may_work_in(Path::new(tail.cwd));
        if self.store.running().iter().any(may_have_it) {
            return Ok(Append::Refused(Append::OPEN));
        }
        let Some((separator, end)) = jsonl::separator(path)?.zip(End::of(flavor, path)?) else {
            return Ok(Append::Refused(Append::ODD_LOG));
        };
        let mut log = Log {
            flavor,
            session: tail,
            id: existing.seed(),
            parent: None,
            // omp passes over our answers, and so keeps the model that it had.
            model: end
                .model
                .clone()
                .or_else(|| self.model_to_name(tail.cwd))
                .filter(|_| flavor == Flavor::Pi),
            children: Vec::new(),
        };
        let mut plan = Plan {
            path: path.clone(),
            ..Plan::default()
        };
        let mut count = self.store.files(&existing.entry)?.len();
        add_children(&mut plan, &mut log, path, &mut count);
        plan.append(path.clone(), move |out| {
            out.write_all(separator)?;
            log.write_tail(&end, out)
        });
        Ok(Append::Planned(plan))
    }

    fn warnings(&self) -> Option<&Warnings> {
        Some(&self.warnings)
    }

    fn check(&self, written: &Entry, rules: &mut Rules) -> Result<()> {
        check::violations(self.store.flavor, &written.path, rules)
    }
}
