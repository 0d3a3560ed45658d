use std::process::ExitCode;

use chatport::Result;
use clap_complete::Shell;

use super::terminal;

const EXAMPLES: &str = "Examples:
  chatport completions bash > ~/.local/share/bash-completion/completions/chatport
  chatport completions zsh > ~/.zfunc/_chatport
  chatport completions fish > ~/.config/fish/completions/chatport.fish";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(command: &mut clap::Command, args: &Args) -> Result<ExitCode> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, command, "chatport", &mut script);
    terminal::print(|out| out.write_all(&script)).map(|()| ExitCode::SUCCESS)
}
