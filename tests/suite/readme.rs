//! The README's commands do what it says.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::sandbox::{Output, Sandbox};

const README: &str = include_str!("../../README.md");
const EXAMPLE: &str = include_str!("../../examples/codex-session.jsonl");

#[test]
fn the_first_command_leaves_something_to_read() {
    let sandbox = Sandbox::new();
    sandbox.write("shop/examples/codex-session.jsonl", EXAMPLE);
    let arguments = README
        .lines()
        .find_map(|line| line.strip_prefix("cargo run -- "))
        .unwrap();
    for _ in 0..2 {
        sandbox.ok(&arguments.split(' ').collect::<Vec<_>>());
        assert!(
            std::fs::read_to_string(sandbox.project.join("target/demo.md"))
                .unwrap()
                .starts_with("# ")
        );
    }
}

#[test]
fn every_everyday_example_runs() {
    let sandbox = Sandbox::new();
    let rollout = EXAMPLE.replace("/home/dev/shop", sandbox.project.to_str().unwrap());
    sandbox.write(
        ".codex/sessions/2026/03/04/rollout-2026-03-04T10-00-00-example.jsonl",
        rollout,
    );
    let pi = sandbox.write("bin/pi", "#!/bin/sh\necho \"$@\" >> \"$HOME/started\"\n");
    std::fs::set_permissions(&pi, PermissionsExt::from_mode(0o755)).unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_chatport")).parent().unwrap();
    let path = std::env::join_paths([binaries, pi.parent().unwrap()]).unwrap();

    let examples: Vec<&str> = README
        .split("```sh\n")
        .skip(1)
        .flat_map(|block| block.lines().take_while(|l| *l != "```"))
        .collect();
    assert!(examples.len() >= 10);
    // The picker needs a terminal, and has tests of its own.
    for example in examples
        .into_iter()
        .filter(|example| !example.starts_with("chatport ui"))
    {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", example])
            .current_dir(&sandbox.project)
            .env_clear()
            .env("HOME", &sandbox.home)
            .env("PATH", &path);
        let output = Output::of(&mut shell);
        assert_eq!(output.code, Some(0), "{example}: {}", output.stderr);
    }
    assert!(
        std::fs::read_to_string(sandbox.home.join("started"))
            .unwrap()
            .contains("--session")
    );
    let sessions = |client| {
        sandbox
            .json(&["list", client, "--json"])
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        ["dsh", "pi", "omp", "claudecode"].map(sessions),
        [3, 1, 1, 0]
    );
}
