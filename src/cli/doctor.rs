use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use chatport::archive::{self, Archive, Expiry};
use chatport::catalog::{Catalog, Filter, Source};
use chatport::clients::{Client, Entry};
use chatport::port::{self};
use chatport::ucf::{Note, Notes};
use chatport::{Environment, Error, Result};
use rayon::prelude::*;
use serde::Serialize;

use super::select::{self, FilterArgs};
use super::terminal::{self, BAD, BOLD, DIM, GOOD, WARN, clean, counted};
use super::{exit_code, hints, names};

/// Check each agent's store, read every session in it, and say what to do about any fault
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  chatport doctor\n  chatport doctor codex --since 30d --json")]
pub struct Args {
    /// The client; all of them if left out
    #[arg(value_parser = names::client(), ignore_case = true)]
    client: Option<&'static Client>,
    /// The client's sessions folder or database, instead of its usual one
    #[arg(short, long, visible_alias = "from-path", requires = "client")]
    path: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Checkup<'a> {
    source: &'static str,
    label: &'static str,
    found: bool,
    path: &'a Path,
    format: Option<String>,
    /// The client's releases that chatport was run against.
    tested: Option<String>,
    /// None where there is no telling.
    running: Option<bool>,
    /// How many could be read.
    sessions: usize,
    /// None for a client that deletes nothing by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    expiring: Option<Expiry>,
    problems: Vec<Problem>,
}

#[derive(Serialize)]
struct Problem {
    severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    message: String,
    hint: String,
}

#[derive(Clone, Copy, Serialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Severity {
    /// Something cannot be read at all.
    Error,
    /// Sessions can be read, though not whole, or none can be written just now.
    Warning,
}

impl Problem {
    fn unreadable(client: &Client, session: Option<&str>, error: &Error) -> Self {
        // The usual hints for bad content speak of `-f`, or lead back to this command.
        let is_bad_content = match error {
            Error::Database { source, .. } => !source.is_locked(),
            other => matches!(other, Error::Unreadable { .. }),
        };
        let hint = hints::of(error).filter(|_| !is_bad_content);
        let otherwise = || {
            let label = client.label;
            format!(
                "if {label} can open it, update chatport; if not, restore it from a backup or move it away"
            )
        };
        Self {
            severity: Severity::Error,
            session: session.map(String::from),
            message: error.to_string(),
            hint: hint.unwrap_or_else(otherwise),
        }
    }

    fn warning(message: String, hint: String) -> Self {
        Self {
            severity: Severity::Warning,
            session: None,
            message,
            hint,
        }
    }
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    let mut sources = match args.client {
        Some(_) => select::sources(environment, args.client, args.path.as_deref())?,
        None => select::every_store(environment),
    };
    sources.retain(|source| !source.is_only_in_backup());
    let filter = args.filter.filter(environment);
    let checkups: Vec<Checkup> = terminal::spinning("Reading every session", |_| {
        sources
            .iter()
            .map(|source| check(environment, source, &filter))
            .collect()
    });
    if args.json {
        terminal::print_json(&checkups)?;
    } else {
        terminal::print(|out| {
            checkups
                .iter()
                .try_for_each(|checkup| write(out, environment, checkup))
        })?;
    }
    if let Err(error) = port::runs(environment) {
        terminal::warn(format!("past runs cannot be undone: {error}"));
    }
    warn_of_default_archive(environment);
    let mut problems = checkups.iter().flat_map(|checkup| &checkup.problems);
    Ok(exit_code(
        problems.any(|problem| problem.severity == Severity::Error),
    ))
}

fn check<'a>(environment: &Environment, source: &'a Source, filter: &Filter) -> Checkup<'a> {
    let Source { client, store, .. } = source;
    let mut checkup = Checkup {
        source: client.name,
        label: client.label,
        found: store.exists(),
        path: store.root(),
        format: None,
        tested: Some(client.tested.join(", ")).filter(|tested| !tested.is_empty()),
        running: None,
        sessions: 0,
        expiring: None,
        problems: Vec::new(),
    };
    if !checkup.found {
        return checkup;
    }
    checkup.running = store.is_running();
    let opened = store
        .format()
        .and_then(|format| Ok((format, store.entries()?)));
    let entries;
    (checkup.format, entries) = match opened {
        Ok(opened) => opened,
        Err(error) => {
            return Checkup {
                problems: vec![Problem::unreadable(client, None, &error)],
                ..checkup
            };
        }
    };
    let results: Vec<_> = entries
        .par_iter()
        .with_max_len(4)
        .map(|entry| (&*entry.id, examine(source, entry, filter)))
        .collect();
    let mut readable = Vec::new();
    for (id, result) in results {
        match result {
            Ok(notes) => readable.extend(notes.map(|notes| (id, notes))),
            Err(error) => checkup
                .problems
                .push(Problem::unreadable(client, Some(id), &error)),
        }
    }
    checkup.sessions = readable.len();
    let drift: BTreeSet<String> = readable
        .iter()
        .filter_map(|(_, notes)| client.drift(notes))
        .collect();
    checkup.problems.extend(
        drift
            .into_iter()
            .map(|drift| Problem::warning(drift, "look for a newer chatport".into())),
    );
    checkup.problems.extend(losses(client, &readable));
    if environment.archive.is_some() {
        return checkup;
    }
    // Whatever stops this has been reported above.
    checkup.expiring = archive::expiring(source).ok().flatten();
    checkup.problems.extend(
        checkup
            .expiring
            .as_ref()
            .and_then(|expiry| about_to_go(client, expiry)),
    );
    for error in source.write_problems() {
        checkup.problems.push(Problem::warning(
            error.to_string(),
            hints::of(&error).unwrap_or_default(),
        ));
    }
    checkup
}

fn about_to_go(client: &Client, expiry: &Expiry) -> Option<Problem> {
    let Expiry {
        sessions,
        not_backed_up,
        after_days,
        setting,
    } = *expiry;
    (not_backed_up > 0).then(|| Problem::warning(
        format!(
            "{} will delete {} within a week, after {after_days} days unused; {not_backed_up} not in the default archive",
            client.label,
            counted(sessions, "session")
        ),
        format!("run `chatport backup` now and then daily, or raise its {setting} setting"),
    ))
}

/// Lists pass over the faults of the default archive, so they are told here.
fn warn_of_default_archive(environment: &Environment) {
    let folder = environment.default_archive();
    if environment.archive.is_some() || !folder.exists() {
        return;
    }
    let faults = match Archive::open(&folder) {
        Ok(archive) => {
            let sources = archive.sources(environment);
            let problems = Catalog::of(&sources, &Filter::default()).problems;
            archive
                .warnings
                .into_iter()
                .chain(problems.iter().map(|(_, error)| error.to_string()))
                .collect()
        }
        Err(error) => vec![error.to_string()],
    };
    for fault in faults {
        terminal::warn(format!("the default archive: {fault}"));
    }
}

/// What reading a session loses. `None` for one that is filtered out, or that its client does not list.
fn examine(source: &Source, entry: &Entry, filter: &Filter) -> Result<Option<Notes>> {
    let mut notes = Notes::default();
    match source.store.summary(entry)? {
        Some(summary)
            if !filter.takes(
                summary.cwd.as_deref(),
                summary.updated_at.or(summary.created_at),
            ) =>
        {
            Ok(None)
        }
        Some(_) => source.read(entry, &mut notes).map(|_| Some(notes)),
        // A log that is damaged throughout looks blank to a list.
        None => match source.read(entry, &mut notes) {
            Err(error) if notes.count(Note::DamagedRecord) > 0 => Err(error),
            _ => Ok(None),
        },
    }
}

/// What reading had to leave out, one warning for each kind.
fn losses(client: &Client, sessions: &[(&str, Notes)]) -> impl Iterator<Item = Problem> {
    const UPDATE: &str = "update chatport, and port with --validate";
    const REST: &str = "the rest ports as usual";
    let kinds = [
        (Note::NewerFormat, UPDATE),
        (Note::UnknownRecord, UPDATE),
        (Note::DamagedRecord, REST),
        (Note::MissingHistory, REST),
        (Note::MissingChild, REST),
    ];
    let mut all = Notes::default();
    for (_, notes) in sessions {
        all.merge(notes);
    }
    kinds.into_iter().filter_map(move |(note, advice)| {
        let mut affected = sessions.iter().filter(|(_, notes)| notes.count(note) > 0);
        let (example, _) = affected.next()?;
        Some(Problem::warning(
            format!(
                "{}: in {}",
                hints::describe(note, &all),
                counted(1 + affected.count(), "session")
            ),
            format!(
                "{advice}; `chatport info {} {example}` shows one",
                client.name
            ),
        ))
    })
}

fn write(out: &mut dyn Write, environment: &Environment, checkup: &Checkup) -> io::Result<()> {
    let has = |severity| {
        checkup
            .problems
            .iter()
            .any(|problem| problem.severity == severity)
    };
    let (style, state) = match checkup.found {
        false => (DIM, "not found"),
        true if has(Severity::Error) => (BAD, "errors"),
        true if has(Severity::Warning) => (WARN, "warnings"),
        true => (GOOD, "ok"),
    };
    let path = terminal::short_path(environment, checkup.path);
    writeln!(
        out,
        "{BOLD}{:<12}{BOLD:#}{style}{state:<11}{style:#}{path}",
        checkup.source
    )?;
    if !checkup.found {
        return Ok(());
    }
    let facts = [
        ("Sessions", Some(format!("{} readable", checkup.sessions))),
        (
            "Expiring",
            checkup
                .expiring
                .as_ref()
                .filter(|expiry| expiry.sessions > 0)
                .map(|expiry| {
                    format!(
                        "{} within a week, {} of them backed up",
                        expiry.sessions,
                        expiry.sessions - expiry.not_backed_up
                    )
                }),
        ),
        ("Format", checkup.format.clone()),
        (
            "Tested",
            Some(
                checkup
                    .tested
                    .as_ref()
                    .map_or("with no real release".into(), |tested| {
                        format!("with {tested}")
                    }),
            ),
        ),
        (
            "Running",
            checkup
                .running
                .map(|running| if running { "yes" } else { "no" }.into()),
        ),
    ];
    for (name, value) in facts
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    {
        writeln!(out, "  {DIM}{name:<10}{DIM:#}{}", clean(value))?;
    }
    checkup.problems.iter().try_for_each(
        |Problem {
             severity,
             session,
             message,
             hint,
         }| {
            let (style, label) = if *severity == Severity::Error {
                (BAD, "error:")
            } else {
                (WARN, "warning:")
            };
            let session = session
                .as_ref()
                .map(|id| format!("{id}: "))
                .unwrap_or_default();
            writeln!(
                out,
                "  {style}{label:<10}{style:#}{}",
                clean(session + message)
            )?;
            writeln!(out, "  {BOLD}{:<10}{BOLD:#}{}", "hint:", clean(hint))
        },
    )
}
