use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use chatport::catalog::Source;
use chatport::clients::{CLIENTS, Client};
use chatport::{Environment, Error, Result, archive};

use super::select::FilterArgs;
use super::{exit_code, hints, names, outcome, restore, terminal};

const EXAMPLES: &str =
    "An archive has no logins or settings. It keeps each session exactly, with any secret in it.
Without a terminal, as under cron, only faults are printed.

Examples:
  chatport backup                        everything, into chatport's data folder
  chatport backup ~/Sync/chats           into a folder that other machines back up into too
  chatport backup handover --here --since 1d";

/// Copy the sessions that are new or have grown into an archive
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The archive [default: the one in chatport's data folder]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Only this client's sessions
    #[arg(short, long, value_name = "CLIENT", value_parser = names::client(), ignore_case = true)]
    from: Option<&'static Client>,
    /// The client's sessions folder or database, instead of its usual one
    #[arg(long, value_name = "PATH", requires = "from")]
    from_path: Option<PathBuf>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    let folder = restore::archive_folder(environment, args.folder.as_deref())?;
    let sources = match args.from {
        Some(client) => {
            let path = args
                .from_path
                .as_deref()
                .map(|path| environment.resolve(path));
            vec![Source::open(client, environment, path.as_deref())?]
        }
        // One that cannot even be looked at has to fail, not to count as missing.
        None => (CLIENTS
            .iter()
            .map(|client| Source::new(client, environment, None)))
        .filter(|source| source.store.exists() || is_out_of_reach(source))
        .collect(),
    };
    if sources.is_empty() {
        return Err(Error::refused(
            "no agent's store was found",
            "`chatport sources` shows where it looked",
        ));
    }
    let filter = args.filter.filter(environment);
    let outcome = terminal::spinning("Backing up", |bar| {
        let progress = |done, total| terminal::show_progress(bar, done, total);
        archive::backup(environment, &sources, &filter, &folder, &progress).map(hints::spelled_out)
    })?;

    if args.json {
        terminal::print_json(&outcome)?;
    }
    if !args.json && io::stderr().is_terminal() {
        outcome::print_counts(&outcome);
        terminal::status(format!(
            "The archive is {}",
            terminal::short_path(environment, &folder)
        ));
    }
    restore::print_failures_and_notices(&outcome);
    Ok(exit_code(outcome.has_failures()))
}

fn is_out_of_reach(source: &Source) -> bool {
    source
        .store
        .root()
        .try_exists()
        .is_err_and(|error| error.kind() != io::ErrorKind::NotADirectory)
}
