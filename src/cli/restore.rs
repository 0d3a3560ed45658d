use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use chatport::archive::{self, Archive, Restored};
use chatport::catalog::{Catalog, Source};
use chatport::clients::{self, Client, Entry};
use chatport::port::{Options, Outcome, Report, Status};
use chatport::{Environment, Error, Result};
use clap::builder::NonEmptyStringValueParser;

use super::select::FilterArgs;
use super::terminal::{self, BAD, BOLD, WARN, counted, say};
use super::{copy, exit_code, hints, names, outcome};

const EXAMPLES: &str = "Examples:
  chatport restore --dry-run                   what the clients have lost since it was backed up
  chatport restore -s 019dabc6                 one session, by the start of its id
  chatport restore ~/Sync/chats --cwd /Users/me=/home/me";

/// Put missing sessions back from an archive, each in its own client and under its own id
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The archive [default: the one in chatport's data folder]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Only this client's sessions
    #[arg(short, long, value_name = "CLIENT", value_parser = names::client(), ignore_case = true)]
    from: Option<&'static Client>,
    /// Only this session: an id, or a unique prefix of one
    #[arg(short, long, conflicts_with_all = ["project", "here", "since"])]
    session: Option<String>,
    /// The project's folder here; OLD=NEW replaces a leading part, and may be repeated
    #[arg(long, value_name = "PATH", value_parser = NonEmptyStringValueParser::new())]
    cwd: Vec<String>,
    #[arg(long, help = names::force_help())]
    force: bool,
    /// Show what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    let archive = Archive::open(&archive_folder(environment, args.folder.as_deref())?)?;
    if environment.archive.is_none() {
        archive.warnings.iter().for_each(terminal::warn);
    }
    let mut sources = archive.sources(environment);
    sources.retain(|source| args.from.is_none_or(|client| client == source.client));
    let sessions = match &args.session {
        Some(_) if sources.is_empty() => {
            return Err(Error::refused(
                "the archive has no such session",
                "`chatport list --archive DIR` shows those that it has",
            ));
        }
        Some(id) => vec![Source::locate(&sources, id.trim())?],
        None => {
            let listings = Catalog::of(&sources, &args.filter.filter(environment)).listings;
            let mut sessions = Vec::from_iter(
                listings
                    .into_iter()
                    .map(|listing| (listing.source, listing.entry)),
            );
            // A filter cannot tell whether a damaged session was wanted.
            for source in &sources {
                let damaged = source
                    .store
                    .entries()?
                    .into_iter()
                    .filter(|entry| source.store.summary(entry).is_err());
                sessions.extend(damaged.map(|entry| (source, entry)));
            }
            sessions
        }
    };
    let cwd = args
        .cwd
        .iter()
        .map(|typed| copy::cwd_rule(environment, typed))
        .collect();
    let options = Options {
        cwd,
        force: args.force,
        dry_run: args.dry_run,
        ..Options::default()
    };
    let restored = with_consent(environment, &archive, &sessions, options)?;

    let outcome = &restored.outcome;
    if args.json {
        terminal::print_json(&restored)?;
    } else {
        outcome::print_counts(outcome);
    }
    print_failures_and_notices(outcome);
    if !args.json {
        print_next_steps(&restored, args.session.is_some());
    }
    Ok(exit_code(outcome.has_failures()))
}

/// The archive that a command means.
pub fn archive_folder(environment: &Environment, typed: Option<&Path>) -> Result<PathBuf> {
    match (typed, &environment.archive) {
        (Some(_), Some(_)) => Err(Error::Usage("name the archive once, as DIR".into())),
        // A folder of that name is more likely a slip for `-f`.
        (Some(typed), _)
            if !environment.resolve(typed).exists()
                && typed.to_str().and_then(clients::named).is_some() =>
        {
            Err(Error::Usage(format!(
                "{0} is a client: write `-f {0}`, or ./{0} for a folder",
                typed.display()
            )))
        }
        (Some(typed), _) => Ok(environment.resolve(typed)),
        (None, named) => Ok(named
            .clone()
            .unwrap_or_else(|| environment.default_archive())),
    }
}

/// Restores a session of an archive, so that it can be resumed. Its own report comes first.
pub fn one(
    environment: &Environment,
    folder: &Path,
    source: &Source,
    entry: Entry,
    options: Options,
) -> Result<Outcome> {
    let id = entry.id.clone();
    let mut outcome = with_consent(
        environment,
        &Archive::open(folder)?,
        &[(source, entry)],
        options,
    )?
    .outcome;
    outcome
        .sessions
        .retain(|report| report.source_id == id || report.status == Status::Failed);
    outcome
        .sessions
        .sort_by_key(|report| report.source_id != id);
    for report in outcome
        .sessions
        .iter_mut()
        .filter(|report| report.status == Status::Written)
    {
        report.reason = Some(format!(
            "it is restored from {}, under its own id",
            terminal::short_path(environment, folder)
        ));
    }
    Ok(outcome)
}

/// On a terminal, a yes stands for `--force`, and a no ends the command.
fn with_consent(
    environment: &Environment,
    archive: &Archive,
    sessions: &[(&Source, Entry)],
    mut options: Options,
) -> Result<Restored> {
    let restore = |sessions: &[(&Source, Entry)], options: &Options| {
        terminal::spinning("Restoring", |bar| {
            archive::restore(environment, archive, sessions, options, &|done, total| {
                terminal::show_progress(bar, done, total)
            })
        })
    };
    if !options.force && !options.dry_run && terminal::is_interactive() {
        let guarded = Vec::from_iter(
            sessions
                .iter()
                .filter(|(source, _)| source.client.needs_consent())
                .cloned(),
        );
        let trial = restore(
            &guarded,
            &Options {
                dry_run: true,
                ..options.clone()
            },
        )
        .outcome
        .sessions;
        let written = trial
            .iter()
            .filter(|report| report.status == Status::Written);
        let mut labels = Vec::from_iter(
            written
                .filter_map(|report| clients::named(report.target))
                .filter(|client| client.needs_consent())
                .map(|client| client.label),
        );
        labels.dedup();
        if !labels.is_empty() {
            terminal::confirm(&format!(
                "Write into the own store of {}?",
                labels.join(", ")
            ))?;
            options.force = true;
        }
    }
    let restored = restore(sessions, &options);
    Ok(Restored {
        outcome: hints::spelled_out(restored.outcome),
        ..restored
    })
}

/// Sessions that fail for one reason, such as their store's, share a line.
pub fn print_failures_and_notices(outcome: &Outcome) {
    const MAX_SHOWN: usize = 20;
    let mut failures = BTreeMap::<_, Vec<&Report>>::new();
    for report in outcome
        .sessions
        .iter()
        .filter(|report| report.status == Status::Failed)
    {
        failures
            .entry((&report.source, report.reason.as_deref().unwrap_or_default()))
            .or_default()
            .push(report);
    }
    for ((client, reason), reports) in failures.iter().take(MAX_SHOWN) {
        let which = match reports[..] {
            [only] => format!("{client} {}", only.source_id),
            _ => format!("{client}, {}", counted(reports.len(), "session")),
        };
        say(BAD, "error:", format!("{}: {reason}", which.trim()));
    }
    if let more @ 1.. = failures.len().saturating_sub(MAX_SHOWN) {
        say(BAD, "error:", format!("{more} more; --json lists them all"));
    }
    for notice in &outcome.notices {
        say(WARN, "note:", notice);
    }
}

fn print_next_steps(Restored { outcome, runs }: &Restored, is_one_session: bool) {
    if outcome.dry_run {
        return terminal::status("This was a dry run: nothing was written.");
    }
    for resume in outcome
        .sessions
        .iter()
        .filter_map(|report| report.resume.as_ref())
        .filter(|_| is_one_session)
    {
        say(BOLD, "Resume:", resume);
    }
    match &runs[..] {
        [] => {}
        [run] => terminal::status(format!("`chatport undo {run}` takes this run back.")),
        [first, .., last] => terminal::status(format!(
            "Each client's part is a run, {first} to {last}: `chatport undo N` takes one back."
        )),
    }
}
