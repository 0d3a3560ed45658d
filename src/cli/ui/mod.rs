//! The picker: sessions, a target, a review, and the launch. Esc goes back one question.

mod ask;
mod sessions;
mod targets;

use std::path::Path;
use std::process::ExitCode;

use chatport::catalog::{Catalog, Filter, Listing, Source};
use chatport::port::{Batch, CwdRule, Options, Outcome, Target};
use chatport::{Environment, Error, Result};

use self::sessions::{Selection, Sessions};
use super::copy::CopyArgs;
use super::select::{self, FilterArgs};
use super::terminal::{self, BOLD, counted, say};
use super::{exit_code, launch, outcome, port};

const EXAMPLES: &str = "Examples:
  chatport                          the same as `chatport ui`
  chatport ui --here --since 7d     offer fewer sessions
  chatport ui --last-turns 5        shape what is ported";

/// Pick sessions and a target from lists, and carry on there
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
    let sources = select::lasting(Source::all(environment));
    let catalog = terminal::spinning("Looking for sessions", |_| {
        Catalog::of(sources, &filter).joined().once()
    });
    select::warn_of_problems(&catalog.problems);
    if catalog.listings.is_empty() {
        return Err(select::no_session());
    }
    let sessions = Sessions::new(environment, catalog.listings);
    while let Some(selection) = sessions.pick()? {
        while let Some(target) = targets::pick(environment, &selection)? {
            let job = Job {
                environment,
                selection: &selection,
                target,
                filter: &filter,
            };
            match job.review(args.copy_args.options(environment)) {
                Ok(Some(outcome)) => return job.offer_launch(&outcome),
                Ok(None) => {}
                Err(error) if terminal::is_interruption(&error) => return Err(error),
                // Another target may well do.
                Err(error) => terminal::error(&error),
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Asks for one of `listings`, for a command that was not told which.
pub fn pick_session(
    environment: &Environment,
    listings: Vec<Listing<'static>>,
) -> Result<Listing<'static>> {
    Sessions::new(environment, listings)
        .pick_one()?
        .ok_or_else(terminal::interrupted)
}

struct Job<'a> {
    environment: &'a Environment,
    selection: &'a Selection,
    target: Target,
    filter: &'a Filter,
}

enum Step {
    Port,
    DryRun,
}

impl Job<'_> {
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
        let count = match self.selection {
            Selection::One(_) => return self.port(dry.clone()).map(Some),
            _ if dry.id.is_some() || dry.title.is_some() => {
                return Err(Error::Usage("--id and --title are for one session".into()));
            }
            Selection::Several(listings) => listings.len(),
            Selection::Sources(sources) => sources
                .iter()
                .filter(|(client, _)| client.name != self.target.name())
                .map(|(_, count)| count)
                .sum(),
        };
        say(
            BOLD,
            "Chosen:",
            format!("{} to {}", counted(count, "session"), self.target.name()),
        );
        Ok(None)
    }

    /// An agent cannot open a session whose folder is gone, so this one is offered in its place.
    fn with_folder(&self, options: Options) -> Result<Option<Options>> {
        let (Selection::One(listing), Target::Client { .. }) = (self.selection, &self.target)
        else {
            return Ok(Some(options));
        };
        if !options.cwd.is_empty()
            || listing
                .summary
                .cwd
                .as_ref()
                .is_some_and(|cwd| Path::new(cwd).is_dir())
        {
            return Ok(Some(options));
        }
        let here = CwdRule {
            old: None,
            new: self.environment.cwd.to_string_lossy().into_owned(),
        };
        let line = format!(
            "Carry on in {}",
            terminal::short_path(self.environment, &self.environment.cwd)
        );
        let rule = ask::menu("The session's folder does not exist here.", [(here, line)])?;
        Ok(rule.map(|rule| Options {
            cwd: vec![rule],
            ..options
        }))
    }

    /// Ports, and shows how it went.
    fn port(&self, options: Options) -> Result<Outcome> {
        let Self {
            environment,
            target,
            filter,
            ..
        } = self;
        let many = |batch: Batch<'_>| {
            port::many(environment, batch, filter, target, options.clone())
                .inspect(outcome::print_table)
        };
        match self.selection {
            Selection::One(listing) => {
                port::one(environment, listing.original(), target, options.clone())
                    .inspect(|outcome| outcome::print_one(environment, outcome))
            }
            Selection::Several(listings) => many(Batch::Chosen(listings)),
            Selection::Sources(sources) => {
                let others = sources
                    .iter()
                    .filter(|(client, _)| client.name != target.name());
                let sources: Vec<Source> = others
                    .map(|(client, _)| Source::new(client, environment, None))
                    .collect();
                many(Batch::Sources(&sources))
            }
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
