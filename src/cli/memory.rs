use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstyle::AnsiColor;
use chatport::clients::Client;
use chatport::setup::instructions::{self, Operation, Outcome, Plan, Request, Scope};
use chatport::{Environment, Error, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::names;
use super::terminal::{self, BOLD, DIM, GOOD, PLAIN, WARN, clean, counted, say};

/// Carry instruction files (CLAUDE.md, AGENTS.md and their kin) to where another agent reads them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  chatport memory -f claudecode -t codex
  chatport memory -f claudecode -t dsh --scope project --dry-run
  chatport memory -f claudecode -t codex --remove")]
pub struct Args {
    /// The client whose instructions are read
    #[arg(short, long, value_name = "CLIENT", value_parser = names::client(), ignore_case = true)]
    from: &'static Client,
    /// The client that is to get them
    #[arg(short, long, value_name = "CLIENT", value_parser = names::client(), ignore_case = true)]
    to: &'static Client,
    /// The project's folder [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Only your instructions for every project, or only this project's
    #[arg(long, value_parser = scope())]
    scope: Option<Scope>,
    /// Take out what was carried before
    #[arg(long)]
    remove: bool,
    /// Do not ask. Your own text is never overwritten
    #[arg(long)]
    force: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn scope() -> impl TypedValueParser<Value = Scope> {
    PossibleValuesParser::new(["user", "project"]).map(|name| {
        if name == "user" {
            Scope::User
        } else {
            Scope::Project
        }
    })
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    let &Args {
        from,
        to,
        scope,
        remove,
        ..
    } = args;
    let folder = environment.resolve(args.cwd.as_deref().unwrap_or(Path::new(".")));
    let plan = instructions::plan(
        environment,
        Request {
            from,
            to,
            folder: &folder,
            scope,
            remove,
        },
    )?;
    if args.json {
        terminal::print_json(&plan)?;
    } else {
        terminal::print(|out| write_diffs(out, environment, &plan))?;
        report_outcomes(environment, &plan);
    }
    plan.warnings.iter().for_each(terminal::warn);
    let files = counted(plan.changes.len(), "file");
    if plan.changes.is_empty() {
        let is_empty = plan.instructions.is_empty() && !remove;
        let reason = if is_empty {
            format!(": {} has no instructions here", from.label)
        } else {
            String::new()
        };
        terminal::status(format!("Nothing to change{reason}."));
    } else if args.dry_run {
        say(GOOD, "Would change", files);
    } else if args.force || terminal::is_interactive() {
        if !args.force {
            terminal::confirm(&format!("Change {files}?"))?;
        }
        let run = plan.apply(environment)?;
        say(
            GOOD,
            "Changed",
            format!("{files}; this holds for new sessions of {}", to.label),
        );
        if let Some(run) = run {
            terminal::status(format!("`chatport undo {run}` takes this back."));
        }
    } else {
        return Err(Error::refused(
            "nothing was changed",
            "add --force to go ahead",
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn write_diffs(out: &mut dyn Write, environment: &Environment, plan: &Plan) -> io::Result<()> {
    for change in &plan.changes {
        let verb = match change.operation {
            Operation::Create => "create",
            Operation::Update => "update",
            Operation::Delete => "delete",
        };
        writeln!(
            out,
            "{BOLD}{verb} {}{BOLD:#}",
            terminal::short_path(environment, &change.path)
        )?;
        for line in change.diff.lines() {
            let style = match line.chars().next() {
                Some('+') => AnsiColor::Green.on_default(),
                Some('-') => AnsiColor::Red.on_default(),
                Some('@') => DIM,
                _ => PLAIN,
            };
            writeln!(out, "{style}{}{style:#}", clean(line))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn report_outcomes(environment: &Environment, plan: &Plan) {
    let short = |path: &Path| terminal::short_path(environment, path);
    for file in &plan.instructions {
        let path = short(&file.path);
        match &file.outcome {
            Outcome::AlreadyRead => say(DIM, "read already:", path),
            Outcome::CarriedTo(target) => {
                say(BOLD, "carried:", format!("{path} → {}", short(target)))
            }
            Outcome::LeftBehind(reason) => say(WARN, "left behind:", format!("{path}: {reason}")),
        }
    }
}
