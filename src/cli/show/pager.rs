//! Sends long output through the user's pager.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anstream::{AutoStream, ColorChoice, StripStream};
use chatport::{Environment, Error, Result};

use crate::cli::terminal;

/// Writes to `CHATPORT_PAGER`, `PAGER` or `less`, and waits for it. Without a pager, it prints.
pub fn page(
    environment: &Environment,
    produce: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let Some(mut command) = pager(environment) else {
        return terminal::print(produce);
    };
    let failure = |source| Error::Io {
        path: "the pager".into(),
        source,
    };
    // Ctrl-C is the pager's. If it ended this process, the shell and the pager would both read the keyboard.
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default()).map_err(failure)?;
    let mut pager = command.stdin(Stdio::piped()).spawn().map_err(failure)?;
    let written = pager.stdin.take().map_or(Ok(()), |pipe| {
        let mut out: Box<dyn Write> = Box::new(BufWriter::new(pipe));
        if AutoStream::choice(&io::stdout()) == ColorChoice::Never {
            out = Box::new(StripStream::new(out));
        }
        produce(&mut out).and_then(|()| out.flush())
    });
    let status = pager.wait().map_err(failure)?;
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(failure(error)),
        _ if status.code().is_some_and(|code| code != 0) => Err(Error::refused(
            format!("the pager failed ({status})"),
            "check PAGER, or add --no-pager",
        )),
        _ => Ok(()),
    }
}

fn pager(environment: &Environment) -> Option<Command> {
    let chosen = ["CHATPORT_PAGER", "PAGER"]
        .into_iter()
        .find_map(|name| environment.variables.get(name));
    let words = shlex::split(chosen.map_or("less", String::as_str))?;
    let (name, arguments) = words.split_first()?;
    let Some(program) = environment.program(name) else {
        if chosen.is_some() {
            terminal::warn(format!("the pager `{name}` is not on the PATH"));
        }
        return None;
    };
    let mut command = Command::new(program);
    // As git does: pass colours, and end at once if one screen holds it all.
    let options = environment
        .variable("LESS")
        .map_or("-FRX".into(), |own| format!("{own} -R"));
    command.args(arguments).env("LESS", options);
    Some(command)
}
