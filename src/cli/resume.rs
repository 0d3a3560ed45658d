use std::path::PathBuf;
use std::process::ExitCode;

use chatport::catalog::Original;
use chatport::clients::Client;
use chatport::port::{Options, Report, Target, shell_line};
use chatport::{Environment, Result};

use super::copy::CopyArgs;
use super::names::{self, From};
use super::select::Choice;
use super::{launch, outcome, port, terminal};

const EXAMPLES: &str = "Examples:
  chatport resume -t codex                         this folder's newest session from any other agent
  chatport resume 019dabc6 -t claudecode --force   one session, by the start of its id
  chatport resume -t opencode --tail --print       port it, and only show the command";

/// Port a session if needed, and start the target on it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An id, a unique prefix of one, or a path [default: this folder's newest from another agent]
    session: Option<String>,
    /// The agent to carry on in
    #[arg(short, long, value_name = "CLIENT", value_parser = names::client(), ignore_case = true)]
    to: &'static Client,
    /// The source [default: any]
    #[arg(short, long, value_name = "CLIENT", value_parser = names::source(), ignore_case = true)]
    from: Option<From>,
    /// The source's sessions folder or database, instead of its usual one
    #[arg(long, value_name = "PATH")]
    from_path: Option<PathBuf>,
    /// Port, and print the command instead of running it
    #[arg(long)]
    print: bool,
    #[arg(long, help = names::force_help())]
    force: bool,
    /// Make a fresh copy even if there is one
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    copy_args: CopyArgs,
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    let choice = Choice::new(
        environment,
        args.from,
        args.from_path.as_deref(),
        args.session.as_deref(),
    )?;
    let original = choice.bound_for(args.to).original(environment)?;
    let report = match already_there(&original, args)? {
        Some(report) => report,
        None => {
            let options = Options {
                force: args.force,
                again: args.again,
                ..args.copy_args.options(environment)
            };
            let outcome = port::one(
                environment,
                original,
                &Target::Client {
                    client: args.to,
                    path: None,
                },
                options,
            )?;
            outcome::print_one(environment, &outcome);
            let Some(report) = outcome
                .sessions
                .into_iter()
                .find(|report| report.launch.is_some())
            else {
                return Ok(ExitCode::FAILURE);
            };
            report
        }
    };
    match launch::command(&report) {
        command @ [_, ..] if args.print => {
            let line = shell_line(report.cwd.as_deref(), command);
            terminal::print(|out| writeln!(out, "{line}")).map(|()| ExitCode::SUCCESS)
        }
        _ => launch::start(environment, &report),
    }
}

/// A session that the target itself lists needs no copy, unless a flag asks for a different one.
fn already_there(original: &Original, args: &Args) -> Result<Option<Report>> {
    let Original::Stored(source, entry) = original else {
        return Ok(None);
    };
    let wants_copy =
        args.again || args.from_path.is_some() || args.copy_args != CopyArgs::default();
    if wants_copy || source.client.name != args.to.name || !source.store.exists() {
        return Ok(None);
    }
    if source.store.find(&entry.id)?.as_ref() != Some(entry) {
        return Ok(None);
    }
    let launch = source.resume(&entry.id);
    terminal::status(format!("{} has this session already.", args.to.label));
    if let Some(steps) = &launch.steps {
        terminal::status(steps);
    }
    let cwd = source.store.summary(entry)?.and_then(|summary| summary.cwd);
    Ok(Some(Report {
        cwd,
        launch: Some(launch),
        ..Report::default()
    }))
}
