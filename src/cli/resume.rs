use std::path::PathBuf;
use std::process::ExitCode;

use chatport::catalog::{Catalog, Listing, Origin, Original, Source};
use chatport::clients::{Client, Entry};
use chatport::port::{Options, Target, shell_line};
use chatport::{Environment, Error, Result};

use super::copy::CopyArgs;
use super::names::{self, From};
use super::select::{self, Choice};
use super::{launch, outcome, port, terminal};

const EXAMPLES: &str = "Examples:
  chatport resume -t codex                    carry on with this folder's last conversation in Codex
  chatport resume                             open it in the agent where it is furthest
  chatport resume 019dabc6 -t claudecode      one session, by the start of its id
  chatport resume -t codex -- --search        give the agent further arguments
  chatport resume -t opencode --tail --print  port it, and only show the command";

/// Port a session if needed, and start the target on it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An id, a unique prefix of one, or a path [default: the session that this is run from, else the last one here]
    session: Option<String>,
    /// The agent to carry on in [default: the one where the conversation is furthest]
    #[arg(short, long, value_name = "CLIENT", value_parser = names::client(), ignore_case = true)]
    to: Option<&'static Client>,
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
    /// Show what would be done, and neither write nor start anything
    #[arg(long)]
    dry_run: bool,
    /// Further arguments for the agent
    #[arg(last = true, value_name = "ARGUMENTS")]
    agent_args: Vec<String>,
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
    let original = choice.for_resuming().original(environment)?;
    let (original, client) = match (args.to, original) {
        (Some(client), original) => (original, client),
        (None, Original::Stored(source, entry)) if args.from_path.is_some() => {
            (Original::Stored(source, entry), source.client)
        }
        (None, Original::Stored(source, entry)) => furthest(environment, source, entry),
        (None, Original::Read(..)) => {
            return Err(Error::Usage("name the agent to carry on in with -t".into()));
        }
    };
    let options = Options {
        force: args.force,
        again: args.again,
        dry_run: args.dry_run,
        ..args.copy_args.options(environment)
    };
    let mut outcome = if args.again || args.copy_args != CopyArgs::default() {
        port::one(
            environment,
            original,
            &Target::Client { client, path: None },
            options,
        )?
    } else {
        port::to_client(environment, original, client, options)?
    };
    for report in &mut outcome.sessions {
        report.add_arguments(&args.agent_args);
    }
    outcome::print_one(environment, &outcome);
    super::setup::mention_what_is_lacking(environment, &outcome);
    let Some(report) = outcome
        .sessions
        .iter()
        .find(|report| report.launch.is_some())
    else {
        return Ok(ExitCode::FAILURE);
    };
    // An agent's shell has no terminal to hand over.
    let only_prints = args.print || args.dry_run || select::is_inside_agent(environment);
    match launch::command(report) {
        command @ [_, ..] if only_prints => {
            launch::folder(environment, report)?;
            let line = shell_line(report.cwd.as_deref(), command);
            terminal::print(|out| writeln!(out, "{line}")).map(|()| ExitCode::SUCCESS)
        }
        _ => launch::start(environment, report),
    }
}

/// The session that has the most of this one's conversation, and its client.
fn furthest(
    environment: &Environment,
    source: &'static Source,
    entry: Entry,
) -> (Original<'static>, &'static Client) {
    let named = Original::Stored(source, entry);
    let origin = named.origin();
    let sources = select::lasting(Source::all(environment));
    let listings = Catalog::of_conversation(sources, &origin).joined().listings;
    let find = |wanted: &Origin| listings.iter().find(|listing| listing.origin() == *wanted);
    // Whoever names a copy that nobody has gone on from means that copy.
    let is_later = |later: &&Listing| {
        find(&origin).is_some_and(|own| own.summary.updated_at < later.summary.updated_at)
    };
    match find(&origin)
        .and_then(|own| find(own.standing.superseded_by.as_ref()?))
        .filter(is_later)
    {
        Some(later) => {
            terminal::status(format!("It went on in {}", select::describe(later)));
            (later.original(), later.source.client)
        }
        None => (named, source.client),
    }
}
