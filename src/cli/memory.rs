use std::process::ExitCode;

use chatport::setup::instructions;
use chatport::{Environment, Result};

use super::setup::carry::{self, Flags};
use super::{setup, terminal};

/// Carry instruction files (CLAUDE.md, AGENTS.md and their kin) to where another agent reads them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  chatport memory -f claudecode -t codex
  chatport memory -f claudecode -t dsh --scope project --dry-run
  chatport memory -f claudecode -t codex --remove")]
pub struct Args {
    #[command(flatten)]
    flags: Flags,
}

pub fn run(environment: &Environment, Args { flags }: &Args) -> Result<ExitCode> {
    let folder = flags.folder(environment);
    let plan = instructions::plan(environment, flags.request(&folder))?;
    if flags.json {
        terminal::print_json(&plan)?;
    } else {
        terminal::print(|out| carry::write_diffs(out, environment, &plan.changes))?;
        carry::report_instructions(environment, &plan.instructions);
    }
    plan.warnings.iter().for_each(terminal::warn);
    let lacking = plan.instructions.is_empty().then_some("instructions");
    let code = flags.conclude(&plan.changes, lacking, || plan.apply(environment))?;
    if !flags.json && !flags.remove {
        setup::mention_the_rest(environment, flags.request(&folder));
    }
    Ok(code)
}
