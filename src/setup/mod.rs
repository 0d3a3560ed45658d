//! Carries an agent's setup to another agent: instructions, MCP servers, skills, commands and subagents.
//!
//! [`plan`] works out the changes and writes nothing; [`Plan::apply`] makes them.

mod carry;
mod change;
mod convert;
mod draft;
mod extras;
pub mod instructions;
mod inventory;
mod project;
mod prompt;
mod record;
mod report;
mod secrets;
mod skill;

use std::path::{Path, PathBuf};

pub use change::{Change, Operation};
pub use report::{ByHand, Fate, Item};
use serde::Serialize;

use crate::client::Client;
pub use crate::client::setup::{Kind, Obstacle, Topic};
use crate::{Environment, Error, Result};
use inventory::Agent;
use project::Project;

/// What to carry.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The client whose setup is read.
    pub from: &'a Client,
    /// The client that is to get it.
    pub to: &'a Client,
    /// The folder in which the clients are started.
    pub folder: &'a Path,
    /// Only this level; `None` for both.
    pub scope: Option<Scope>,
    /// Whether to take out what was carried before instead.
    pub remove: bool,
}

/// Where a part of a setup applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    /// In every project.
    User,
    /// In this project, whether it is shared or private.
    Project,
}

impl Scope {
    fn of(folder: Option<&Path>) -> Self {
        folder.map_or(Self::User, |_| Self::Project)
    }
}

impl Request<'_> {
    fn covers(&self, folder: Option<&Path>) -> bool {
        self.scope.is_none_or(|scope| scope == Scope::of(folder))
    }
}

/// What carrying would do.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Plan {
    /// The instruction files.
    pub instructions: Vec<instructions::Instructions>,
    /// The servers, skills, commands and subagents.
    pub items: Vec<Item>,
    /// What is never carried.
    pub by_hand: Vec<ByHand>,
    /// The changes, in the order in which they are made.
    pub changes: Vec<Change>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// The changes to chatport's own records of what it wrote.
    #[serde(skip)]
    records: Vec<Change>,
    #[serde(skip)]
    title: String,
    #[serde(skip)]
    folder: PathBuf,
}

/// Works out what has to change for the target to have these kinds of the source's setup. With none named, it takes all.
pub fn plan(environment: &Environment, request: Request, kinds: &[Kind]) -> Result<Plan> {
    let wants = |kind: Kind| kinds.is_empty() || kinds.contains(&kind);
    if request.from == request.to {
        return Err(Error::Usage(
            "the source and the target are the same client".into(),
        ));
    }
    let mut plan = Plan {
        title: format!("setup from {} to {}", request.from.name, request.to.name),
        folder: request.folder.into(),
        ..Plan::default()
    };
    if wants(Kind::Instructions) {
        let carried = instructions::plan(environment, request)?;
        plan.instructions = carried.instructions;
        plan.changes = carried.changes;
        plan.warnings = carried.warnings;
    }
    let item_kinds = Vec::from_iter(
        [Kind::Server, Kind::Skill, Kind::Command, Kind::Subagent]
            .into_iter()
            .filter(|kind| wants(*kind)),
    );
    if item_kinds.is_empty() {
        return Ok(plan);
    }
    let project = Project::at(environment, request.folder)?;
    let (Some(source), Some(target)) = (
        Agent::of(request.from, &project),
        Agent::of(request.to, &project),
    ) else {
        let client = if request.from.setup.is_none() {
            request.from
        } else {
            request.to
        };
        let unknown = format!(
            "{}'s servers, skills, commands and subagents are not known",
            client.label
        );
        if !wants(Kind::Instructions) {
            return Err(Error::refused(
                unknown,
                "name the agent that it runs, or copy them by hand",
            ));
        }
        plan.warnings.push(unknown);
        return Ok(plan);
    };
    carry::plan(&project, request, &item_kinds, &source, &target, &mut plan)?;
    if kinds.is_empty() && !request.remove {
        plan.by_hand = extras::list(request, &source, &target);
    }
    Ok(plan)
}

impl Plan {
    /// Makes all the changes or none, unless one of the files has changed since they were worked out. Gives the number
    /// by which the run can be undone.
    pub fn apply(&self, environment: &Environment) -> Result<Option<i64>> {
        let changes = Vec::from_iter(self.records.iter().chain(&self.changes));
        let run = change::apply(environment, &changes, "setup", &self.title, &self.folder)?;
        self.changes.iter().for_each(Change::remove_empty_folders);
        Ok(run)
    }

    /// How many instruction files or items of this kind the changes bring or bring up to date.
    pub fn count_new(&self, kind: Kind) -> usize {
        if kind == Kind::Instructions {
            let is_new = |file: &&instructions::Instructions| matches!(&file.outcome, instructions::Outcome::CarriedTo(path) if self.changes.iter().any(|change| change.path == *path));
            return self.instructions.iter().filter(is_new).count();
        }
        self.items
            .iter()
            .filter(|item| item.kind == kind && matches!(item.fate, Fate::CarriedTo(_)))
            .count()
    }
}
