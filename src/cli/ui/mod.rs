//! The picker: a browser of sessions, and then a target, a review and the launch. Esc goes back one question.

mod ask;
mod browser;
mod targets;

use std::path::Path;
use std::process::ExitCode;

use chatport::catalog::{Catalog, Filter, Listing};
use chatport::port::{Batch, CwdRule, Options, Outcome, Target};
use chatport::{Environment, Error, Result};

use self::browser::{Browser, Choice, Purpose};
use super::copy::CopyArgs;
use super::select::{self, FilterArgs};
use super::terminal::{self, BOLD, counted, say};
use super::{exit_code, launch, outcome, port};

const EXAMPLES: &str = "Examples:
  chatport                          the same as `chatport ui`
  chatport ui --here --since 7d     offer fewer sessions
  chatport ui --last-turns 5        shape what is ported";

/// Find a session, read it, and resume or port it
#[derive(clap::Args, Default)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    copy_args: CopyArgs,
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    if !terminal::is_interactive() {
        return Err(Error::Usage(
            "the picker needs a terminal; `chatport list` and `chatport port` need none".into(),
        ));
    }
    let filter = args.filter.filter(environment);
    let sources = select::lasting(select::sources(environment, None, None)?);
    let is_shaped = args.copy_args != CopyArgs::default();
    let purpose = if is_shaped {
        Purpose::Port
    } else {
        Purpose::Any
    };
    let mut browser = Browser::new(environment, purpose, move |cache| {
        cache.catalog(sources, &filter).once()
    });
    let options = args.copy_args.options(environment);
    while let Some(choice) = browser.browse()? {
        let done = match choice {
            Choice::Resume(listing) => resume(environment, *listing, &options)?,
            Choice::Port(selection) => port_to_any(environment, &selection, &options)?,
        };
        if let Some(code) = done {
            return Ok(code);
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Asks for one of `listings`, for a command that was not told which.
pub fn pick_session(
    environment: &Environment,
    listings: Vec<Listing<'static>>,
) -> Result<Listing<'static>> {
    let list = |_: &_| Catalog {
        listings,
        problems: Vec::new(),
    };
    let chosen = match Browser::new(environment, Purpose::One, list).browse()? {
        Some(Choice::Resume(listing)) => Some(*listing),
        Some(Choice::Port(mut listings)) => listings.pop(),
        None => None,
    };
    chosen.ok_or_else(terminal::interrupted)
}

/// Opens a session in its own agent. `None` if the user goes back.
fn resume(
    environment: &Environment,
    listing: Listing<'static>,
    options: &Options,
) -> Result<Option<ExitCode>> {
    let client = listing.source.client;
    if !has_folder(&listing) {
        // It takes a copy to move it to another.
        let job = Job {
            environment,
            selection: vec![listing],
            target: Target::Client { client, path: None },
        };
        return job.run(options);
    }
    let outcome = port::to_client(environment, listing.original(), client, options.clone())?;
    outcome::print_one(environment, &outcome);
    match outcome
        .sessions
        .iter()
        .find(|report| report.launch.is_some())
    {
        Some(report) => launch::start(environment, report).map(Some),
        None => Ok(Some(ExitCode::FAILURE)),
    }
}

/// Asks for a target, and ports there. `None` if the user goes back.
fn port_to_any(
    environment: &Environment,
    selection: &[Listing<'static>],
    options: &Options,
) -> Result<Option<ExitCode>> {
    while let Some(target) = targets::pick(environment, selection)? {
        let mut selection = selection.to_vec();
        if selection.len() > 1 {
            port::leave_out_own(&mut selection, &target, true);
        }
        if !selection.is_empty()
            && let Some(code) = (Job {
                environment,
                selection,
                target,
            })
            .run(options)?
        {
            return Ok(Some(code));
        }
    }
    Ok(None)
}

fn has_folder(listing: &Listing) -> bool {
    listing
        .summary
        .cwd
        .as_ref()
        .is_some_and(|cwd| Path::new(cwd).is_dir())
}

struct Job<'a> {
    environment: &'a Environment,
    selection: Vec<Listing<'static>>,
    target: Target,
}

enum Step {
    Port,
    DryRun,
}

impl Job<'_> {
    /// `None` if the user goes back, or it cannot be done.
    fn run(&self, options: &Options) -> Result<Option<ExitCode>> {
        match self.review(options.clone()) {
            Ok(outcome) => outcome
                .map(|outcome| self.offer_launch(&outcome))
                .transpose(),
            Err(error) if terminal::is_interruption(&error) => Err(error),
            // Another target may well do.
            Err(error) => {
                terminal::error(&error);
                ask::menu("It cannot be ported there.", [((), "Go back".into())]).map(|_| None)
            }
        }
    }

    /// Shows what will be carried, and ports it if the user agrees. `None` if they go back.
    fn review(&self, options: Options) -> Result<Option<Outcome>> {
        let Some(options) = self.with_folder(options)? else {
            return Ok(None);
        };
        let dry = Options {
            dry_run: true,
            ..options.clone()
        };
        let preview = self.preview(&dry)?;
        let port = match self.target.needs_consent(self.environment) {
            Some(store) => format!(
                "Port, into the live store {}",
                terminal::short_path(self.environment, &store)
            ),
            None => "Port".into(),
        };
        loop {
            let dry_run = if preview.is_some() {
                "Stop at this dry run"
            } else {
                "Dry run: show what would be done"
            };
            match ask::menu(
                "Go ahead?",
                [(Step::Port, port.clone()), (Step::DryRun, dry_run.into())],
            )? {
                None => return Ok(None),
                Some(Step::Port) => {
                    return self
                        .port(Options {
                            force: true,
                            ..options
                        })
                        .map(Some);
                }
                Some(Step::DryRun) if preview.is_some() => return Ok(preview),
                Some(Step::DryRun) => drop(self.port(dry.clone())?),
            }
        }
    }

    /// One session gets its dry run at once. Many take too long to read unasked, and are only counted.
    fn preview(&self, dry: &Options) -> Result<Option<Outcome>> {
        let count = match self.selection.len() {
            1 => return self.port(dry.clone()).map(Some),
            _ if dry.id.is_some() || dry.title.is_some() => {
                return Err(Error::Usage("--id and --title are for one session".into()));
            }
            count => count,
        };
        say(
            BOLD,
            "Chosen:",
            format!("{} to {}", counted(count, "session"), self.target.name()),
        );
        Ok(None)
    }

    /// An agent cannot open a session whose folder is gone, so the user names another.
    fn with_folder(&self, options: Options) -> Result<Option<Options>> {
        let Self {
            environment,
            selection,
            target,
        } = self;
        let is_missing =
            matches!((&selection[..], target), ([one], Target::Client { .. }) if !has_folder(one));
        if !is_missing || !options.cwd.is_empty() {
            return Ok(Some(options));
        }
        let here = format!(
            "Carry on in {}",
            terminal::short_path(environment, &environment.cwd)
        );
        let folder = loop {
            let choices = [
                (Some(&environment.cwd), here.clone()),
                (None, "Name another folder".into()),
            ];
            match ask::menu("The session's folder does not exist here.", choices)? {
                None => return Ok(None),
                Some(Some(here)) => break here.clone(),
                Some(None) => {
                    if let Some(typed) = ask::folder(environment, "Which folder?")? {
                        break typed;
                    }
                }
            }
        };
        let rule = CwdRule {
            old: None,
            new: folder.to_string_lossy().into_owned(),
        };
        Ok(Some(Options {
            cwd: vec![rule],
            ..options
        }))
    }

    /// Ports, and shows how it went.
    fn port(&self, options: Options) -> Result<Outcome> {
        let Self {
            environment,
            selection,
            target,
        } = self;
        match &selection[..] {
            [listing] => port::one(environment, listing.original(), target, options)
                .inspect(|outcome| outcome::print_one(environment, outcome)),
            several => port::many(
                environment,
                Batch::Chosen(several),
                &Filter::default(),
                target,
                options,
            )
            .inspect(outcome::print_table),
        }
    }

    fn offer_launch(&self, outcome: &Outcome) -> Result<ExitCode> {
        if let (Target::Client { client, .. }, [report]) = (&self.target, &outcome.sessions[..])
            && !outcome.dry_run
            && launch::command(report)
                .first()
                .is_some_and(|name| self.environment.program(name).is_some())
            && ask::menu(
                "Carry on now?",
                [
                    (true, format!("Start {}", client.label)),
                    (false, "Not now".into()),
                ],
            )? == Some(true)
        {
            return launch::start(self.environment, report);
        }
        Ok(exit_code(outcome.has_failures()))
    }
}
