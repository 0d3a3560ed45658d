//! Data goes to stdout, and all else to stderr. Session text is never let through as an escape sequence.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use chatport::ucf::Timestamp;
use chatport::{Environment, Error, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Text on one line, with nothing in it that a terminal would act on.
pub fn clean(text: impl Display) -> String {
    let acts =
        |c: char| c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    text.to_string().replace(acts, " ")
}

/// Writes data for people, in colour if stdout takes it.
pub fn print(produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    buffered(anstream::stdout().lock(), |out| produce(out))
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    buffered(io::stdout().lock(), |out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

fn buffered<W: Write>(
    stdout: W,
    produce: impl FnOnce(&mut BufWriter<W>) -> io::Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(128 * 1024, stdout);
    let written = produce(&mut out).and_then(|()| out.flush());
    written.map_err(|source| Error::Io {
        path: "standard output".into(),
        source,
    })
}

/// A line on stderr: a label in `style`, and a text that may come from a session.
pub fn say(style: Style, label: &str, text: impl Display) {
    let lines: Vec<String> = text.to_string().lines().map(clean).collect();
    let gap = if label.is_empty() { "" } else { " " };
    // There is nowhere to report that stderr is closed.
    let _ = writeln!(
        anstream::stderr(),
        "{style}{label}{style:#}{gap}{}",
        lines.join("\n")
    );
}

pub fn status(text: impl Display) {
    say(PLAIN, "", text);
}

pub fn warn(text: impl Display) {
    say(WARN, "warning:", text);
}

pub fn error(error: &Error) {
    say(BAD, "error:", error);
    if let Some(hint) = super::hints::of(error) {
        say(BOLD, "hint:", hint);
    }
}

/// Whether there is someone to ask.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Whether the user left a question with Ctrl-C.
pub fn is_interruption(error: &Error) -> bool {
    matches!(error, Error::Io { source, .. } if source.kind() == io::ErrorKind::Interrupted)
}

/// The cells in a line of stdout. A pipe or a file has no end of them.
pub fn width() -> usize {
    terminal_size::terminal_size_of(io::stdout()).map_or(usize::MAX, |(width, _)| width.0.into())
}

/// The columns and rows of the terminal that questions are asked on.
pub fn size() -> (usize, usize) {
    terminal_size::terminal_size_of(io::stderr()).map_or((80, 24), |(width, height)| {
        (width.0.into(), height.0.into())
    })
}

/// Asks. Anything but a yes ends the command, though not as a failure.
pub fn confirm(question: &str) -> Result<()> {
    match inquire::Confirm::new(&clean(question))
        .with_default(false)
        .prompt()
    {
        Ok(true) => Ok(()),
        Err(inquire::InquireError::OperationInterrupted) => Err(interrupted()),
        _ => Err(Error::Declined),
    }
}

/// The error for Ctrl-C at a question.
pub fn interrupted() -> Error {
    Error::Io {
        path: "the terminal".into(),
        source: io::ErrorKind::Interrupted.into(),
    }
}

/// Does `work` behind a spinner on a terminal. Elsewhere the closing lines say it all.
pub fn spinning<T>(message: &str, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let spinner = ProgressBar::new_spinner().with_message(clean(message));
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    let result = work(&spinner);
    spinner.finish_and_clear();
    result
}

/// Turns a spinner into a bar, once the total is known.
pub fn show_progress(bar: &ProgressBar, done: usize, total: Option<usize>) {
    if done == 1 {
        let template = if total.is_some() {
            "{msg} {wide_bar} {pos}/{len}"
        } else {
            "{spinner} {msg} {pos}"
        };
        bar.set_style(
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
        );
        bar.set_length(total.unwrap_or_default() as u64);
    }
    bar.set_position(done as u64);
}

/// A path, with the home folder as `~`.
pub fn short_path(environment: &Environment, path: &Path) -> String {
    let short = path
        .strip_prefix(&environment.home)
        .map(|rest| Path::new("~").join(rest).components().collect());
    clean(short.unwrap_or_else(|_| path.to_owned()).display())
}

/// Such as `1 turn` or `3 turns`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as `5 min ago`.
pub fn age(now: Timestamp, time: Option<Timestamp>) -> String {
    let Some(time) = time else { return "-".into() };
    match (now.seconds() - time.seconds()) / 60 {
        ..1 => "just now".into(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes @ ..86_400 => format!("{} days ago", minutes / 1440),
        _ => time.utc().date_naive().to_string(),
    }
}
