//! Hands the terminal over to the agent that has the session.

use std::io;
use std::path::Path;
use std::process::{Command, ExitCode};

use chatport::port::{Report, shell_line};
use chatport::{Environment, Error, Result};

/// The program and arguments that open a session. It is empty for an app that has no such command.
pub fn command(report: &Report) -> &[String] {
    report.launch.as_ref().map_or(&[], |launch| &launch.command)
}

/// The folder in which a session is resumed, which must exist.
pub fn folder<'a>(environment: &'a Environment, report: &'a Report) -> Result<&'a Path> {
    let folder = report.cwd.as_deref().map_or(&*environment.cwd, Path::new);
    if folder.is_dir() {
        return Ok(folder);
    }
    let reason = format!(
        "the session's project folder {} does not exist here",
        folder.display()
    );
    Err(Error::refused(
        reason,
        "name the project's folder with --cwd, such as `--cwd .`",
    ))
}

/// Runs the session's command, if it has one, in the session's folder.
pub fn start(environment: &Environment, report: &Report) -> Result<ExitCode> {
    let [name, arguments @ ..] = command(report) else {
        return Ok(ExitCode::SUCCESS);
    };
    let folder = folder(environment, report)?;
    let program = environment
        .program(name)
        .map(|found| environment.resolve(&found))
        .ok_or_else(|| {
            let line = shell_line(report.cwd.as_deref(), command(report));
            Error::refused(
                format!("the session is ready, but `{name}` is not on the PATH"),
                format!("install it, and run: {line}"),
            )
        })?;
    // Some agents take their folder from PWD.
    hand_over(
        Command::new(&program)
            .args(arguments)
            .current_dir(folder)
            .env("PWD", folder),
    )
    .map_err(|source| Error::Io {
        path: program,
        source,
    })
}

/// The agent takes this process's place, so signals and the exit code are its own.
#[cfg(unix)]
fn hand_over(command: &mut Command) -> io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

#[cfg(not(unix))]
fn hand_over(command: &mut Command) -> io::Result<ExitCode> {
    let code = command
        .status()?
        .code()
        .and_then(|code| u8::try_from(code).ok());
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}
