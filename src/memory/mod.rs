//! Carries instruction files, such as `CLAUDE.md` and `AGENTS.md`, to where another client reads them.
//!
//! [`plan`] works out the changes and writes nothing; [`Plan::apply`] makes them.

mod block;
mod change;
mod discover;
mod gather;
mod project;
mod route;
mod table;

use std::path::{Path, PathBuf};

pub use change::{Change, Operation};
use serde::Serialize;

use crate::clients::Client;
use crate::{Environment, Error, Result};

/// What to carry.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The client whose instructions are read.
    pub from: &'a Client,
    /// The client that is to get them.
    pub to: &'a Client,
    /// The folder in which the clients are started.
    pub folder: &'a Path,
    /// Only these instructions; `None` for all.
    pub scope: Option<Scope>,
    /// Whether to take out what was carried before instead.
    pub remove: bool,
}

/// Where instructions apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// In every project.
    User,
    /// In this project, whether they are shared or private.
    Project,
}

impl Request<'_> {
    fn covers(&self, folder: Option<&Path>) -> bool {
        self.scope.is_none_or(|scope| (scope == Scope::Project) == folder.is_some())
    }
}

/// What carrying would do.
#[derive(Debug, Default, Serialize)]
pub struct Plan {
    /// Every file that the source loads, and those that a new file would hide from the target.
    pub instructions: Vec<Instructions>,
    /// The changes, in the order in which they are made.
    pub changes: Vec<Change>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// One instruction file, and what becomes of it.
#[derive(Debug, Serialize)]
pub struct Instructions {
    /// The file, with its links resolved.
    pub path: PathBuf,
    /// What becomes of it.
    pub fate: Fate,
}

/// What becomes of an instruction file.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    /// The target loads it, or the same text, without help.
    AlreadyRead,
    /// The target gets it through this file.
    CarriedTo(PathBuf),
    /// The target does not get it.
    LeftBehind(Obstacle),
}

/// Why instructions are left behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Obstacle {
    #[error("it is private, and the target reads no file here that git keeps private")]
    NoPrivateFile,
    #[error("a shared file imports or links it from outside the project")]
    OutsideProject,
    #[error("the target's file is a link that leads across the project's border")]
    LinkLeadsAway,
    #[error("the target would not load its own file, which git ignores")]
    Ignored,
    #[error("the imports are too deep or too many")]
    TooManyImports,
    #[error("it cannot be read as text of at most 1 MiB")]
    NotText,
}

/// Works out what has to change for the target to follow the source's instructions.
pub fn plan(environment: &Environment, request: Request) -> Result<Plan> {
    let habits = |client: &Client| {
        table::habits(client).ok_or_else(|| {
            let reason = format!("{} uses the instruction files of the agent that it runs", client.label);
            Error::refused(reason, "name that agent instead, such as codex or claudecode")
        })
    };
    let (source, target) = (habits(request.from)?, habits(request.to)?);
    if source.client == target.client {
        return Err(Error::Usage("the source and the target are the same client".into()));
    }
    route::plan(&project::Project::at(environment, request.folder)?, request, source, target)
}

impl Plan {
    /// Makes the changes, unless one of the files has changed since they were worked out.
    pub fn apply(&self) -> Result<()> {
        self.changes.iter().try_for_each(Change::check)?;
        self.changes.iter().try_for_each(Change::apply)
    }
}
