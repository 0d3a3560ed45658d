use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use chatport::catalog::{Filter, Listing, Original};
use chatport::clients::Client;
use chatport::export::Format;
use chatport::port::{self, Batch, Options, Outcome, Output, Target};
use chatport::{Environment, Error, Result};

use super::copy::CopyArgs;
use super::names::{self, From, To};
use super::select::{self, Choice, FilterArgs};
use super::{exit_code, hints, outcome, stdin, terminal};

const EXAMPLES: &str = "Examples:
  chatport port -f codex -t dsh                      this folder's newest Codex session
  chatport port -s 019dabc6 -t markdown -o chat.md   one session, by the start of its id
  chatport port -s 019dabc6 -s 35ea950f -t pi        several
  chatport port --all -t claudecode --dry-run        what moving everything would do
  chatport port --all -t json -o - | ssh box chatport port -f json --all -t codex --cwd /Users/me=/home/me";

/// Port a session to another agent, or export it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The source; may be left out when -s settles it
    #[arg(short, long, value_name = "CLIENT", value_parser = names::source(), ignore_case = true)]
    from: Option<From>,
    /// The target: a client or a format
    #[arg(short, long, value_name = "TARGET", value_parser = names::target(), ignore_case = true)]
    to: To,
    /// An id, a unique prefix of one, a path, or - for UCF on stdin; several are ported as a set [default: what is piped in, else this folder's newest]
    #[arg(short, long, num_args = 1..)]
    session: Vec<String>,
    /// Every session of the source, or of every source
    #[arg(long, conflicts_with_all = ["id", "title"])]
    all: bool,
    /// The source's sessions folder or database, instead of its usual one
    #[arg(long, value_name = "PATH")]
    from_path: Option<PathBuf>,
    /// Where to write instead of the target's own store; - is stdout
    #[arg(short, long, visible_alias = "to-path", value_name = "PATH")]
    out: Option<PathBuf>,
    #[arg(long, help = names::force_help())]
    force: bool,
    /// Never overwrite an output file
    #[arg(long)]
    copy: bool,
    /// Make a fresh copy even if there is one
    #[arg(long)]
    again: bool,
    /// Show what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Read the result back, and check it against the plan and the target's rules
    #[arg(long)]
    validate: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    copy_args: CopyArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

impl Args {
    fn is_many(&self) -> bool {
        self.all || self.session.len() > 1
    }
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    let target = target(environment, args)?;
    let Args {
        force,
        again,
        dry_run,
        validate,
        copy: keep_existing,
        ..
    } = *args;
    let options = Options {
        force,
        again,
        dry_run,
        validate,
        keep_existing,
        ..args.copy_args.options(environment)
    };
    let outcome = if args.all {
        all(environment, args, &target, options)?
    } else if args.filter.is_set() {
        return Err(Error::Usage(
            "--project, --here and --since go with --all".into(),
        ));
    } else if args.is_many() {
        several(environment, args, &target, options)?
    } else {
        let choice = Choice::new(
            environment,
            args.from,
            args.from_path.as_deref(),
            args.session.first().map(String::as_str),
        )?;
        let original = choice.original(environment)?;
        // The conversation may be furthest in the target itself, and nobody asked for a copy of that.
        let is_any_source = choice.is_unnamed() && args.from.is_none();
        let wants_copy = args.again || args.copy_args != CopyArgs::default();
        match &target {
            Target::Client { client, path: None } if is_any_source && !wants_copy => {
                to_client(environment, original, client, options)?
            }
            _ => one(environment, original, &target, options)?,
        }
    };
    match (args.json, args.is_many()) {
        (true, _) => {
            terminal::print_json(&outcome)?;
            outcome::print_failures_and_notices(&outcome);
        }
        (false, true) => outcome::print_table(&outcome),
        (false, false) => outcome::print_one(environment, &outcome),
    }
    Ok(exit_code(outcome.has_failures()))
}

fn target(environment: &Environment, args: &Args) -> Result<Target> {
    let is_stdout = args.out.as_deref() == Some(Path::new("-"));
    let path = args
        .out
        .as_deref()
        .filter(|_| !is_stdout)
        .map(|path| environment.resolve(path));
    let format = match args.to {
        To::Client(client) if is_stdout => {
            return Err(Error::Usage(format!("{} cannot go to stdout", client.name)));
        }
        To::Client(client) => return Ok(Target::Client { client, path }),
        To::Format(format) => format,
    };
    if format == Format::Claude {
        terminal::status(
            "-t claude is tagged text to paste into a chat; the agent is -t claudecode.",
        );
    }
    let names_folder = args
        .out
        .as_ref()
        .is_some_and(|typed| typed.to_string_lossy().ends_with(std::path::is_separator));
    let output = match path {
        Some(folder) if names_folder && !args.is_many() => Output::NewFileIn(folder),
        Some(path) => Output::Path(path),
        None if is_stdout && args.json => {
            return Err(Error::Usage("--json and -o - both need stdout".into()));
        }
        None if is_stdout || !args.json && !io::stdout().is_terminal() => Output::Stream,
        None => Output::NewFileIn(environment.cwd.clone()),
    };
    Ok(Target::Export { format, output })
}

/// On a terminal, a yes stands for `--force`, and a no ends the command.
fn with_consent(environment: &Environment, target: &Target, options: Options) -> Result<Options> {
    let must_ask = !options.force && !options.dry_run && terminal::is_interactive();
    let Some(store) = must_ask
        .then(|| target.needs_consent(environment))
        .flatten()
    else {
        return Ok(options);
    };
    let store = terminal::short_path(environment, &store);
    terminal::confirm(&format!(
        "Write into {}'s own store, {store}?",
        target.name()
    ))?;
    Ok(Options {
        force: true,
        ..options
    })
}

/// Ports one session behind a spinner.
pub fn one(
    environment: &Environment,
    original: Original,
    target: &Target,
    options: Options,
) -> Result<Outcome> {
    let options = with_consent(environment, target, options)?;
    let work = || {
        port::port(
            environment,
            original,
            target,
            &options,
            &mut io::stdout().lock(),
        )
        .map(hints::spelled_out)
    };
    let is_on_screen = matches!(
        target,
        Target::Export {
            output: Output::Stream,
            ..
        }
    ) && io::stdout().is_terminal();
    if is_on_screen {
        work()
    } else {
        terminal::spinning(&format!("Porting to {}", target.name()), |_| work())
    }
}

/// As [`one`], but a session that the client itself lists needs no copy.
pub fn to_client(
    environment: &Environment,
    original: Original,
    client: &'static Client,
    options: Options,
) -> Result<Outcome> {
    if let Original::Stored(source, entry) = &original
        && let Some(archive) = source.archive().filter(|_| source.client == client)
    {
        return super::restore::one(environment, archive, source, entry.clone(), options);
    }
    match port::already_in(environment, &original, client)? {
        Some(report) => Ok(Outcome {
            sessions: vec![report],
            dry_run: options.dry_run,
            ..Outcome::default()
        }),
        None => one(
            environment,
            original,
            &Target::Client { client, path: None },
            options,
        ),
    }
}

/// Ports many sessions behind a progress bar.
pub fn many(
    environment: &Environment,
    batch: Batch,
    filter: &Filter,
    target: &Target,
    options: Options,
) -> Result<Outcome> {
    let options = with_consent(environment, target, options)?;
    terminal::spinning(&format!("Porting to {}", target.name()), |bar| {
        let progress = |done, total| terminal::show_progress(bar, done, total);
        port::port_all(
            environment,
            batch,
            filter,
            target,
            &options,
            &mut io::stdout(),
            &progress,
        )
        .map(hints::spelled_out)
    })
}

fn all(
    environment: &Environment,
    args: &Args,
    target: &Target,
    options: Options,
) -> Result<Outcome> {
    if args.session.len() > 1 {
        return Err(Error::Usage("--all takes one -s at most".into()));
    }
    let filter = args.filter.filter(environment);
    let client = match args.from {
        Some(From::Json) => {
            return many(
                environment,
                documents(environment, args)?,
                &filter,
                target,
                options,
            );
        }
        _ if !args.session.is_empty() => {
            return Err(Error::Usage("--all takes -s only with -f json".into()));
        }
        Some(From::Client(client)) => Some(client),
        None if args.from_path.is_none() && stdin::has_input() => {
            return many(
                environment,
                documents(environment, args)?,
                &filter,
                target,
                options,
            );
        }
        None => None,
    };
    let mut sources = select::sources(environment, client, args.from_path.as_deref())?;
    sources.retain(|source| client.is_some() || source.client.name != target.name());
    // What the user or their client has deleted does not come back in bulk unless the archive is named.
    sources.retain(|source| !source.is_only_in_backup());
    if sources.is_empty() {
        return Err(Error::refused(
            "no other agent's store was found",
            "`chatport sources` shows where it looked",
        ));
    }
    many(
        environment,
        Batch::Sources(&sources),
        &filter,
        target,
        options,
    )
}

/// The sessions that `-s` names, each once. If one cannot be found, none is ported.
fn several(
    environment: &Environment,
    args: &Args,
    target: &Target,
    options: Options,
) -> Result<Outcome> {
    if options.id.is_some() || options.title.is_some() {
        return Err(Error::Usage("--id and --title are for one session".into()));
    }
    let mut listings: Vec<Listing> = Vec::new();
    let mut files = Vec::new();
    for typed in &args.session {
        if typed == "-" {
            return Err(Error::Usage(
                "standard input cannot be one of several sessions".into(),
            ));
        }
        let choice = Choice::new(
            environment,
            args.from,
            args.from_path.as_deref(),
            Some(typed),
        )?;
        match choice.original(environment)? {
            Original::Stored(source, entry) => {
                let summary = source.store.summary(&entry)?.unwrap_or_default();
                let listing = Listing::with(source, entry, summary);
                if !listings
                    .iter()
                    .any(|other| other.origin() == listing.origin())
                {
                    listings.push(listing);
                }
            }
            Original::Read(_, path, _) if files.contains(&path) => {}
            Original::Read(_, path, _) => files.push(path),
        }
    }
    let batch = match (&listings[..], &files[..]) {
        (_, []) => {
            leave_out_own(&mut listings, target, args.from_path.is_none());
            Batch::Chosen(&listings)
        }
        ([], _) => Batch::Files(files),
        _ => {
            return Err(Error::Usage(
                "port UCF files and agents' sessions in separate runs".into(),
            ));
        }
    };
    many(environment, batch, &Filter::default(), target, options)
}

/// A set may hold sessions of the agent that it goes to, as a search's results do. Those need no port.
pub fn leave_out_own(listings: &mut Vec<Listing>, target: &Target, is_own_store: bool) {
    let Target::Client { client, path: None } = target else {
        return;
    };
    let before = listings.len();
    listings.retain(|Listing { source, entry, .. }| {
        !(is_own_store && source.client == *client && entry.path.starts_with(source.store.root()))
    });
    if let own @ 1.. = before - listings.len() {
        terminal::status(format!("{} has {own} of these already.", client.label));
    }
}

/// UCF from standard input, a file or a folder of files.
fn documents(environment: &Environment, args: &Args) -> Result<Batch<'static>> {
    let typed = args
        .session
        .first()
        .map(Path::new)
        .or(args.from_path.as_deref());
    match typed.filter(|typed| *typed != Path::new("-")) {
        Some(typed) => Batch::documents(&environment.resolve(typed)),
        None => Ok(Batch::Stream(
            Box::new(io::stdin()),
            "standard input".into(),
        )),
    }
}
