//! A file for each command. This is the only code that prints, prompts or reads the process's environment.

mod backup;
mod completions;
mod copy;
mod doctor;
mod hints;
mod info;
mod launch;
mod list;
mod mcp;
mod memory;
mod names;
mod outcome;
mod port;
mod restore;
mod resume;
mod search;
mod select;
mod setup;
mod show;
mod sources;
mod stdin;
mod table;
mod terminal;
mod turns;
mod ui;
mod undo;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use chatport::ucf::Timestamp;
use chatport::{Environment, Error, Result};
use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "Examples:
  chatport                            find a session, read it, and carry on
  chatport resume -t codex            carry on with this folder's newest session in Codex
  chatport search 'tax rounding'      find a session in any agent
  chatport port -s 019dabc6 -t md     export one as Markdown";

/// The shell's exit code for Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Move a conversation from one coding agent to another, and carry on
#[derive(Parser)]
#[command(name = "chatport", bin_name = "chatport", version, max_term_width = 120, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Read this archive, or this folder of UCF files, instead of the clients' stores
    #[arg(long, global = true, value_name = "DIR", display_order = 900)]
    archive: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    Ui(Box<ui::Args>),
    Resume(Box<resume::Args>),
    Port(Box<port::Args>),
    List(list::Args),
    Search(search::Args),
    Show(show::Args),
    Info(info::Args),
    Backup(backup::Args),
    Restore(restore::Args),
    Undo(undo::Args),
    Setup(setup::Args),
    Memory(memory::Args),
    Mcp(mcp::Args),
    Sources(sources::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
}

pub fn main() -> ExitCode {
    let picker = || terminal::is_interactive().then(|| Command::Ui(Box::default()));
    let Cli { command, archive } = Cli::parse();
    let Some(command) = command.or_else(picker) else {
        terminal::status(Cli::command().render_help());
        return ExitCode::from(2);
    };
    let result = environment()
        .and_then(|environment| with_archive(environment, archive, &command))
        .and_then(|environment| match command {
            Command::Ui(args) => ui::run(&environment, &args),
            Command::Resume(args) => resume::run(&environment, &args),
            Command::Search(args) => search::run(&environment, &args),
            Command::Setup(args) => setup::run(&environment, &args),
            Command::Memory(args) => memory::run(&environment, &args),
            Command::Mcp(mcp::Args {}) => mcp::run(&environment),
            Command::Doctor(args) => doctor::run(&environment, &args),
            Command::Completions(args) => completions::run(&mut Cli::command(), &args),
            Command::Sources(args) => sources::run(&environment, &args),
            Command::List(args) => list::run(&environment, &args),
            Command::Show(args) => show::run(&environment, &args),
            Command::Info(args) => info::run(&environment, &args),
            Command::Port(args) => port::run(&environment, &args),
            Command::Backup(args) => backup::run(&environment, &args),
            Command::Restore(args) => restore::run(&environment, &args),
            Command::Undo(args) => undo::run(&environment, &args),
        });
    match result {
        Ok(code) => code,
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(Error::Declined) => {
            terminal::status("Nothing was changed.");
            ExitCode::SUCCESS
        }
        Err(error) if terminal::is_interruption(&error) => ExitCode::from(INTERRUPTED),
        Err(error) => {
            terminal::error(&error);
            ExitCode::from(if matches!(error, Error::Usage(_)) {
                2
            } else {
                1
            })
        }
    }
}

fn environment() -> Result<Environment> {
    let home = std::env::home_dir()
        .ok_or_else(|| Error::refused("there is no home folder", "set HOME"))?;
    let cwd = std::env::current_dir().and_then(dunce::canonicalize);
    let cwd = cwd.map_err(|source| Error::Io {
        path: "the current folder".into(),
        source,
    })?;
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        let name = name.into_string().ok()?;
        // Windows ignores the case of variables, and spells PATH as Path.
        Some((
            if cfg!(windows) {
                name.to_uppercase()
            } else {
                name
            },
            value.into_string().ok()?,
        ))
    };
    let variables = std::env::vars_os().filter_map(text).collect();
    Ok(Environment {
        home: cwd.join(home),
        cwd,
        variables,
        now: Timestamp::now(),
        archive: None,
    })
}

fn with_archive(
    mut environment: Environment,
    typed: Option<PathBuf>,
    command: &Command,
) -> Result<Environment> {
    let reads_no_sessions = matches!(
        command,
        Command::Backup(_)
            | Command::Undo(_)
            | Command::Setup(_)
            | Command::Memory(_)
            | Command::Completions(_)
    );
    if typed.is_some() && reads_no_sessions {
        return Err(Error::Usage(
            "--archive goes with the commands that read sessions".into(),
        ));
    }
    environment.archive = typed.map(|folder| environment.resolve(&folder));
    chatport::archive::check(&environment)?
        .iter()
        .for_each(terminal::warn);
    Ok(environment)
}

/// The exit code of a command that did all that it could.
fn exit_code(anything_failed: bool) -> ExitCode {
    ExitCode::from(u8::from(anything_failed))
}
