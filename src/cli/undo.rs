use std::process::ExitCode;

use chatport::port::{self, Run, Undone};
use chatport::{Environment, Error, Result};

use super::exit_code;
use super::table::{Fit, Table};
use super::terminal::{self, GOOD, WARN, counted, say};

/// Take back the last run, or a numbered one
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  chatport undo\n  chatport undo --list\n  chatport undo 12 --force"
)]
pub struct Args {
    /// The run's number [default: the last]
    run: Option<i64>,
    /// List the runs that can be taken back
    #[arg(long, conflicts_with_all = ["run", "force", "dry_run"])]
    list: bool,
    /// Do not ask. Sessions that you have continued stay all the same
    #[arg(long)]
    force: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    let runs = port::runs(environment)?;
    if args.list {
        return if args.json {
            terminal::print_json(&runs)
        } else {
            list(environment, &runs)
        }
        .map(|()| ExitCode::SUCCESS);
    }
    let run = runs
        .iter()
        .find(|run| args.run.is_none_or(|id| id == run.id))
        .ok_or_else(|| {
            let which = args.run.map(|id| format!(" {id}")).unwrap_or_default();
            Error::refused(
                format!("there is no run{which} to take back"),
                "`chatport undo --list` shows those that there are",
            )
        })?;
    let age = terminal::age(environment.now, Some(run.started_at));
    let written = if run.is_of_files() {
        format!(
            "{} in {}",
            run.target,
            terminal::short_path(environment, &run.path)
        )
    } else {
        format!("{} to {}", counted(run.sessions, "session"), run.target)
    };
    let what = format!("run {} ({written}, {age})", run.id);
    if !args.force && !args.dry_run {
        if !terminal::is_interactive() {
            return Err(Error::refused(
                format!("{what} was not taken back"),
                "add --force to go ahead, or see --dry-run",
            ));
        }
        terminal::confirm(&format!("Take back {what}?"))?;
    }
    let undone = terminal::spinning("Taking back", |_| {
        if args.dry_run {
            port::preview_undo(environment, run)
        } else {
            port::undo(environment, run)
        }
    })?;
    if args.json {
        terminal::print_json(&undone)?;
    }
    let Undone {
        removed,
        restored,
        refused,
        ..
    } = undone;
    let done = format!(
        "{what}: {} removed, {} put back as before, {} kept",
        removed.len(),
        restored.len(),
        refused.len()
    );
    say(
        GOOD,
        if args.dry_run {
            "Would take back"
        } else {
            "Took back"
        },
        done,
    );
    for kept in &refused {
        say(
            WARN,
            "kept:",
            format!(
                "{} \"{}\": {}",
                kept.session.id, kept.session.title, kept.reason
            ),
        );
    }
    Ok(exit_code(!refused.is_empty()))
}

fn list(environment: &Environment, runs: &[Run]) -> Result<()> {
    if runs.is_empty() {
        terminal::status("There is no run to take back.");
        return Ok(());
    }
    let columns = [
        ("RUN", Fit::Number),
        ("WHEN", Fit::Whole),
        ("TARGET", Fit::Whole),
        ("SESSIONS", Fit::Number),
    ];
    let mut table = Table::new(&[&columns[..], &[("STORE", Fit::Shrinks)]].concat());
    for run in runs {
        let when = terminal::age(environment.now, Some(run.started_at));
        let store = terminal::short_path(environment, &run.path);
        table.row([
            run.id.to_string(),
            when,
            run.target.clone(),
            run.sessions.to_string(),
            store,
        ]);
    }
    terminal::print(|out| table.write(out))
}
