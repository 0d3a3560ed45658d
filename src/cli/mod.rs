//! A file for each command. This is the only code that prints, prompts or reads the process's environment.

mod info;
mod list;
mod names;
mod outcome;
mod port;
mod select;
mod shape;
mod sources;
mod table;
mod terminal;
mod undo;

use std::io::ErrorKind;
use std::process::ExitCode;

use chatport::ucf::Timestamp;
use chatport::{Environment, Error, Result};
use clap::{Parser, Subcommand};

/// Move a conversation from one coding agent to another, and carry on
#[derive(Parser)]
#[command(name = "chatport", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Sources(sources::Args),
    List(list::Args),
    Info(info::Args),
    Port(Box<port::Args>),
    Undo(undo::Args),
}

pub fn main() -> ExitCode {
    let Cli { command } = Cli::parse();
    let result = environment().and_then(|environment| match command {
        Command::Sources(args) => sources::run(&environment, &args),
        Command::List(args) => list::run(&environment, &args),
        Command::Info(args) => info::run(&environment, &args),
        Command::Port(args) => port::run(&environment, &args),
        Command::Undo(args) => undo::run(&environment, &args),
    });
    match result {
        Ok(code) => code,
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(&error);
            ExitCode::from(if matches!(error, Error::Usage(_)) { 2 } else { 1 })
        }
    }
}

fn environment() -> Result<Environment> {
    let home = std::env::home_dir().ok_or_else(|| Error::refused("there is no home folder", "set HOME"))?;
    let cwd = std::env::current_dir().and_then(dunce::canonicalize);
    let cwd = cwd.map_err(|source| Error::Io { path: "the current folder".into(), source })?;
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        let name = name.into_string().ok()?;
        // Windows ignores the case of variables, and spells PATH as Path.
        Some((if cfg!(windows) { name.to_uppercase() } else { name }, value.into_string().ok()?))
    };
    let variables = std::env::vars_os().filter_map(text).collect();
    Ok(Environment { home: cwd.join(home), cwd, variables, now: Timestamp::now() })
}

/// The exit code of a command that did all that it could.
fn exit_code(anything_failed: bool) -> ExitCode {
    ExitCode::from(u8::from(anything_failed))
}
