//! What `setup` and `memory` share: their flags, and showing, asking and changing.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstyle::AnsiColor;
use chatport::clients::Client;
use chatport::setup::instructions::{Instructions, Outcome};
use chatport::setup::{Change, Operation, Request, Scope};
use chatport::{Environment, Error, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::cli::names;
use crate::cli::terminal::{self, BOLD, DIM, GOOD, PLAIN, WARN, clean, counted, say};

#[derive(clap::Args)]
pub struct Flags {
    /// The client whose setup is read
    #[arg(short, long, value_name = "CLIENT", value_parser = names::client(), ignore_case = true)]
    pub from: &'static Client,
    /// The client that is to get it
    #[arg(short, long, value_name = "CLIENT", value_parser = names::client(), ignore_case = true)]
    pub to: &'static Client,
    /// The project's folder [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Only what you have for every project, or only this project's
    #[arg(long, value_parser = scope())]
    scope: Option<Scope>,
    /// Take out what was carried before
    #[arg(long)]
    pub remove: bool,
    /// Do not ask. What you wrote yourself is never overwritten
    #[arg(long)]
    force: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

fn scope() -> impl TypedValueParser<Value = Scope> {
    PossibleValuesParser::new(["user", "project"]).map(|name| {
        if name == "user" {
            Scope::User
        } else {
            Scope::Project
        }
    })
}

impl Flags {
    pub fn folder(&self, environment: &Environment) -> PathBuf {
        environment.resolve(self.cwd.as_deref().unwrap_or(Path::new(".")))
    }

    pub fn request<'a>(&self, folder: &'a Path) -> Request<'a> {
        Request {
            from: self.from,
            to: self.to,
            folder,
            scope: self.scope,
            remove: self.remove,
        }
    }

    /// Asks, and makes the changes. `lacking` names what the source has none of, if that is why there are none.
    pub fn conclude(
        &self,
        changes: &[Change],
        lacking: Option<&str>,
        apply: impl FnOnce() -> Result<Option<i64>>,
    ) -> Result<ExitCode> {
        let files = counted(changes.len(), "file");
        if changes.is_empty() {
            let reason = lacking
                .filter(|_| !self.remove)
                .map_or_default(|what| format!(": {} has no {what} here", self.from.label));
            terminal::status(format!("Nothing to change{reason}."));
        } else if self.dry_run {
            say(GOOD, "Would change", files);
        } else if self.force || terminal::is_interactive() {
            if !self.force {
                terminal::confirm(&format!("Change {files}?"))?;
            }
            let run = apply()?;
            say(
                GOOD,
                "Changed",
                format!("{files}; this holds for new sessions of {}", self.to.label),
            );
            if let Some(run) = run {
                terminal::status(format!("`chatport undo {run}` takes this back."));
            }
        } else {
            return Err(Error::refused(
                "nothing was changed",
                "add --force to go ahead",
            ));
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub fn write_diffs(
    out: &mut dyn Write,
    environment: &Environment,
    changes: &[Change],
) -> io::Result<()> {
    for change in changes {
        let verb = match change.operation {
            Operation::Create => "create",
            Operation::Update => "update",
            Operation::Delete => "delete",
        };
        writeln!(
            out,
            "{BOLD}{verb} {}{BOLD:#}",
            terminal::short_path(environment, &change.path)
        )?;
        for line in change.diff.lines() {
            let style = match line.chars().next() {
                Some('+') => AnsiColor::Green.on_default(),
                Some('-') => AnsiColor::Red.on_default(),
                Some('@') => DIM,
                _ => PLAIN,
            };
            writeln!(out, "{style}{}{style:#}", clean(line))?;
        }
        if !change.diff.is_empty() {
            writeln!(out)?;
        }
    }
    Ok(())
}

pub fn report_instructions(environment: &Environment, files: &[Instructions]) {
    let short = |path: &Path| terminal::short_path(environment, path);
    for file in files {
        let path = short(&file.path);
        match &file.outcome {
            Outcome::AlreadyRead => say(DIM, "read already:", path),
            Outcome::CarriedTo(target) => {
                say(BOLD, "carried:", format!("{path} → {}", short(target)))
            }
            Outcome::LeftBehind(reason) => say(WARN, "left behind:", format!("{path}: {reason}")),
        }
    }
}
