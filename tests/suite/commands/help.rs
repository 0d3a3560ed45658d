use std::path::Path;

use crate::sandbox::Sandbox;

const OPENING: &str = "# Commands

This page is the output of `--help`. `UPDATE=1 cargo test help::` rewrites it.

Data goes to stdout, and all else to stderr. The exit code is 0 for success, 1 if anything failed, 2 for bad usage, and
130 for a question that was left with Ctrl-C. Once `resume` or the picker has started an agent, the exit code is the agent's.
`NO_COLOR=1` turns colour off. On a terminal, tables drop and cut columns to fit; in a pipe they are whole.
";

fn commands(sandbox: &Sandbox) -> Vec<String> {
    let help = sandbox.ok(&["--help"]);
    let rows = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = rows.filter_map(|row| row.strip_prefix("  ")?.split(' ').next());
    names
        .filter(|name| !["", "help"].contains(name))
        .map(String::from)
        .collect()
}

#[test]
fn the_reference_is_the_real_help() {
    let sandbox = Sandbox::new();
    let block = |args: &[&str]| {
        let lines: Vec<String> = sandbox
            .ok(args)
            .lines()
            .map(|line| line.trim_end().into())
            .collect();
        format!("\n```text\n{}\n```\n", lines.join("\n"))
    };
    let mut page = OPENING.to_owned() + &block(&["--help"]);
    for name in commands(&sandbox) {
        page += &format!("\n## {name}\n{}", block(&[&name, "--help"]));
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/commands.md");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(
        stored == page,
        "docs/commands.md is stale: run `UPDATE=1 cargo test help::`"
    );
}

#[test]
fn every_command_has_examples() {
    let sandbox = Sandbox::new();
    let commands = commands(&sandbox);
    assert!(commands.len() >= 11);
    for name in commands {
        let help = sandbox.ok(&[&name, "--help"]);
        assert!(
            help.split_once("Examples:")
                .is_some_and(|(_, rest)| rest.contains(&format!("chatport {name}"))),
            "{name}"
        );
    }
}

#[test]
fn completions_know_the_commands_and_the_clients() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = sandbox.ok(&["completions", shell]);
        assert!(
            script.contains("resume") && script.contains("last-turns"),
            "{shell}"
        );
    }
    assert!(
        sandbox
            .ok(&["completions", "bash"])
            .contains("codex claudecode opencode")
    );
}
