//! A session in the terminal. The picker shows the same pages.

mod markdown;
pub mod page;
mod pager;
pub mod transcript;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use chatport::ucf::Notes;
use chatport::{Environment, Result, passes};

use self::transcript::{Detail, Look, Transcript};
use super::names::{self, From};
use super::select::Choice;
use super::terminal;
use super::turns::Turns;

const EXAMPLES: &str = "Examples:
  chatport show                                this folder's last conversation
  chatport show 019dabc6 --no-tools            only what was said
  chatport show 019dabc6 --turns 4..6 --full   three turns, with every call's arguments and output";

/// Read a session in the terminal
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An id, a unique prefix of one, or a path [default: the session that this is run from, else the last one here]
    session: Option<String>,
    /// The source [default: any]
    #[arg(short, long, value_name = "CLIENT", value_parser = names::source(), ignore_case = true)]
    from: Option<From>,
    /// The client's sessions folder or database, instead of its usual one
    #[arg(short, long, visible_alias = "from-path", overrides_with = "path")]
    path: Option<PathBuf>,
    /// Only these turns, counted from 1; either end may be left out
    #[arg(long, value_name = "A..B")]
    turns: Option<Turns>,
    /// Only what was said
    #[arg(long, conflicts_with = "full")]
    no_tools: bool,
    /// Unfold calls, with their arguments and output, and summaries and subagents too
    #[arg(long)]
    full: bool,
    /// Include the model's reasoning
    #[arg(long)]
    reasoning: bool,
    /// Leave credentials in, even in a pipe or a file
    #[arg(long)]
    keep_secrets: bool,
    /// Print it all at once
    #[arg(long)]
    no_pager: bool,
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    let choice = Choice::new(
        environment,
        args.from,
        args.path.as_deref(),
        args.session.as_deref(),
    )?;
    let notes = &mut Notes::default();
    let mut session = choice.original(environment)?.read(notes)?;
    let is_on_screen = io::stdout().is_terminal();
    // An agent may give its commands a terminal, and what it reads goes to its provider.
    let is_for_user = is_on_screen && !super::select::is_inside_agent(environment);
    if !is_for_user && !args.keep_secrets {
        passes::redact(&mut session, notes);
    }
    let look = Look {
        width: is_on_screen.then(terminal::width),
        detail: match (args.full, args.no_tools) {
            (true, _) => Detail::Full,
            (_, true) => Detail::Said,
            _ => Detail::Folded,
        },
        reasoning: args.reasoning,
        query: None,
    };
    let mut transcript = Transcript::new(&session, &look);
    let turns = args.turns.unwrap_or_default().among(transcript.turns())?;
    let write = |out: &mut dyn Write| {
        transcript.heading();
        for turn in turns {
            transcript.turn(turn);
            transcript.page.flush(out)?;
        }
        transcript.page.flush(out)
    };
    if is_for_user && !args.no_pager {
        pager::page(environment, write)?;
    } else {
        terminal::print(write)?;
    }
    Ok(ExitCode::SUCCESS)
}
