//! Plans a session's logs: its own, and one for each subagent in the folder beside it.

mod check;
mod display;
mod encode;

use std::path::{Path, PathBuf};

use super::paths::{self, BaseDirs, Layout};
use super::store::Sessions;
use super::{Flavor, settings};
use crate::Result;
use crate::client::kit::rules::Rules;
use crate::client::kit::settings::Warnings;
use crate::client::{Entry, Writable, WriteOptions, Writer};
use crate::storage::plan::{Plan, Role, SignOfUse};
use crate::ucf::dialect::Limits;
use crate::ucf::{Notes, Ready, derived_id};
use encode::{Child, Log};

pub struct LogWriter<'a> {
    flavor: Flavor,
    layout: &'a Layout,
    landmarks: BaseDirs,
    /// The chosen model, which may be any name or pattern that the client's own flag takes.
    chosen_model: Option<String>,
    /// The chosen model, else the user's default, if it is known as `provider/id`.
    model: Option<String>,
    window: Option<usize>,
    warnings: Warnings,
}

impl Writable for Sessions {
    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(LogWriter::new(
            self.flavor,
            &self.layout,
            BaseDirs::of(&self.environment),
            options,
        )))
    }
}

impl<'a> LogWriter<'a> {
    pub fn new(
        flavor: Flavor,
        layout: &'a Layout,
        landmarks: BaseDirs,
        options: &WriteOptions,
    ) -> Self {
        let warnings = Warnings::default();
        let chosen_model = options.model.clone();
        let model = chosen_model
            .clone()
            .or_else(|| settings::default_model(flavor, &layout.agent, &warnings));
        let model = model.filter(|model| model.contains('/'));
        let window = model
            .as_ref()
            .and_then(|model| settings::window(flavor, &layout.agent, model, &warnings));
        Self {
            flavor,
            layout,
            landmarks,
            chosen_model,
            model,
            window,
            warnings,
        }
    }

    /// A log's place below the sessions folder.
    fn place(&self, session: &Ready, id: &str) -> PathBuf {
        let name = paths::log_name(session.created_at, id);
        let project = || self.landmarks.project_folder(self.flavor, session.cwd);
        if self.layout.flat {
            name.into()
        } else {
            Path::new(&project()).join(name)
        }
    }
}

/// Adds a log after those of its children. `count` numbers them, since omp wants their names distinct at all depths.
fn add<'a>(plan: &mut Plan<'a>, mut log: Log<'a>, path: PathBuf, count: &mut usize) {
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
    plan.file(Role::Log, path, move |sink| log.write(sink));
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
    fn limits(&self) -> Limits {
        let common = Limits::new(self.flavor.tools());
        Limits {
            window: self.window.unwrap_or(common.window),
            ..common
        }
    }

    fn plan<'a>(&'a self, session: &'a Ready<'a>, id: &str, _: &mut Notes) -> Result<Plan<'a>> {
        let mut plan = Plan {
            path: self.layout.sessions.clone(),
            ..Plan::default()
        };
        if !self.layout.is_lone_file() {
            let place = self.place(session, id);
            plan.path.push(&place);
            let archive = self.layout.archive().filter(|_| self.flavor == Flavor::Omp);
            plan.signs_of_use.extend(
                archive
                    .map(|folder| SignOfUse::File(folder.join(place.with_extension("jsonl.gz")))),
            );
        }
        let project = Path::new(session.cwd);
        let applies = self.chosen_model.is_some() || !settings::overridden_in(self.flavor, project);
        let model = self.model.as_deref().filter(|_| applies);
        let log = Log {
            flavor: self.flavor,
            session,
            id: id.into(),
            parent: None,
            model,
            children: Vec::new(),
        };
        let path = plan.path.clone();
        add(&mut plan, log, path, &mut 0);
        Ok(plan)
    }

    fn warnings(&self) -> Option<&Warnings> {
        Some(&self.warnings)
    }

    fn check(&self, written: &Entry, rules: &mut Rules) -> Result<()> {
        check::violations(self.flavor, &written.path, rules)
    }
}
