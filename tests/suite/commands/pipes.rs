//! What standard input means to a port.

use std::io::Write;
use std::process::Stdio;

use crate::sandbox::Sandbox;

const EXAMPLE: &str = include_str!("../../../examples/codex-session.jsonl");
const DOCUMENT: &str = r#"{"version": 2, "sessionId": "piped", "messages": [{"role": "user", "text": "From the pipe"}]}"#;

/// A home whose project has a session of its own, and a UCF file of another.
fn home() -> Sandbox {
    let sandbox = Sandbox::new();
    let rollout = EXAMPLE.replace(
        "/home/dev/shop",
        &sandbox.project.to_str().unwrap().replace('\\', "/"),
    );
    sandbox.write(
        ".codex/sessions/2026/03/04/rollout-2026-03-04T10-00-00-example.jsonl",
        rollout,
    );
    sandbox.write("shop/x.json", DOCUMENT);
    sandbox
}

/// With `None`, the pipe stays open and nothing is written to it.
fn fed(sandbox: &Sandbox, args: &[&str], input: Option<&str>) -> (Option<i32>, String) {
    let mut child = sandbox
        .command(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take();
    if let Some(input) = input {
        stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    }
    let output = child.wait_with_output().unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

#[test]
fn an_empty_or_idle_input_neither_counts_nor_hangs() {
    for input in [None, Some(""), Some(" \r\n")] {
        let (code, output) = fed(&home(), &["port", "-t", "json"], input);
        assert!(
            code == Some(0) && output.contains(r#""codex""#),
            "{input:?}"
        );
    }
}

#[test]
#[cfg(unix)]
fn piped_ucf_is_the_source_however_late_it_comes() {
    let sandbox = home();
    for line in [
        "$0 port -s x.json -t json | $0 port -t markdown",
        "(/bin/sleep 1; /bin/cat x.json) | $0 port -t markdown",
        "$0 port -t markdown < x.json",
        "$0 port --all -t json -o - < x.json",
    ] {
        let mut shell = std::process::Command::new("/bin/sh");
        shell
            .args(["-c", line, env!("CARGO_BIN_EXE_chatport")])
            .current_dir(&sandbox.project);
        let output = crate::sandbox::Output::of(shell.env_clear().env("HOME", &sandbox.home));
        assert!(
            output.stdout.contains("From the pipe") && !output.stdout.contains("codex"),
            "{line}: {}",
            output.stderr
        );
    }
}

#[test]
fn other_input_is_an_error_unless_the_source_is_named() {
    let sandbox = home();
    assert_eq!(
        fed(&sandbox, &["port", "-t", "json"], Some("# Notes")).0,
        Some(1)
    );
    assert_eq!(
        fed(&sandbox, &["port", "-f", "codex", "-t", "json"], None).0,
        Some(0)
    );
}

#[test]
fn a_document_that_is_cut_short_anywhere_costs_no_other() {
    let sandbox = home();
    let indented = format!("{:#}", DOCUMENT.parse::<serde_json::Value>().unwrap());
    for next in [DOCUMENT, &indented] {
        for cut in [
            r#"{"version":2,"sessionId":"#,
            r#"{"version":2,"messages":["#,
            r#"{"version":2,"#,
            r#"{"version":2,"children":["#,
        ] {
            let last = DOCUMENT.replace("piped", "last");
            let (code, output) = fed(
                &sandbox,
                &["port", "--all", "-f", "json", "-t", "json", "-o", "-"],
                Some(&format!("{cut}\n{next}\n{last}\n")),
            );
            assert_eq!((code, output.lines().count()), (Some(1), 2), "{cut}");
        }
    }
}
