//! Carries instruction files, such as `CLAUDE.md` and `AGENTS.md`, to where another client reads them.
//!
//! [`plan`] works out the changes and writes nothing; [`Plan::apply`] makes them.

mod block;
mod discover;
mod gather;
mod route;
mod sections;

use std::path::PathBuf;

pub(super) use block::line_end;
pub(super) use gather::read;
use serde::Serialize;

pub use super::{Change, Operation, Request, Scope};
use super::{change, project};
use crate::client::{Client, InstructionFiles};
use crate::{Environment, Error, Result};

/// What carrying would do.
#[derive(Debug, Default, Serialize)]
pub struct Plan {
    /// Every file that the source loads, and those that a new file would hide from the target.
    pub instructions: Vec<Instructions>,
    /// The changes, in the order in which they are made.
    pub changes: Vec<Change>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// Its source and target, and its folder.
    #[serde(skip)]
    title: String,
    #[serde(skip)]
    folder: PathBuf,
}

/// One instruction file, and what becomes of it.
#[derive(Debug, Serialize)]
pub struct Instructions {
    /// The file, with its links resolved.
    pub path: PathBuf,
    /// What becomes of it.
    #[serde(rename = "fate")]
    pub outcome: Outcome,
}

/// What becomes of an instruction file.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// The target loads it, or the same text, without help.
    AlreadyRead,
    /// The target gets it through this file.
    CarriedTo(PathBuf),
    /// The target does not get it.
    LeftBehind(SkipReason),
}

/// Why instructions are left behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum SkipReason {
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
    #[error("it is imported or linked, but there is no such file")]
    Missing,
    #[error("the source does not follow imports, so it does not load it either")]
    NotImported,
}

/// Works out what has to change for the target to follow the source's instructions.
pub fn plan(environment: &Environment, request: Request) -> Result<Plan> {
    let source = Agent::of(request.from)?;
    let target = Agent::of(request.to)?;
    if request.from == request.to {
        return Err(Error::Usage(
            "the source and the target are the same client".into(),
        ));
    }
    let plan = route::plan(
        &project::Project::at(environment, request.folder)?,
        request,
        source,
        target,
    )?;
    let title = format!(
        "instructions from {} to {}",
        request.from.name, request.to.name
    );
    Ok(Plan {
        title,
        folder: request.folder.into(),
        ..plan
    })
}

/// A client that loads instruction files.
#[derive(Clone, Copy)]
struct Agent<'a> {
    client: &'a Client,
    files: &'static InstructionFiles,
}

impl<'a> Agent<'a> {
    fn of(client: &'a Client) -> Result<Self> {
        let label = client.label;
        match client.instructions {
            Some(files) => Ok(Self { client, files }),
            None if client.drives_agents => Err(Error::refused(
                format!("{label} uses the instruction files of the agent that it runs"),
                "name that agent instead",
            )),
            None => Err(Error::refused(
                format!("{label}'s instruction files are not known"),
                "copy them by hand",
            )),
        }
    }

    /// Its folder of settings.
    fn home(self, environment: &Environment) -> PathBuf {
        (self.client.home)(environment)
    }
}

impl Plan {
    /// Makes all the changes or none, unless one of the files has changed since they were worked out. Gives the number
    /// by which the run can be undone.
    pub fn apply(&self, environment: &Environment) -> Result<Option<i64>> {
        change::apply(
            environment,
            &Vec::from_iter(&self.changes),
            "instructions",
            &self.title,
            &self.folder,
        )
    }
}
