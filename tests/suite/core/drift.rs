//! Records from a client's later releases are named, and never pass in silence.

use std::fs;

use chatport::clients;
use chatport::port::Options;
use serde_json::json;

use super::{answer, prompt, session};
use crate::home::Home;

/// What `port` and `doctor` say of a session that has got one more line.
fn said_of(client: &str, release: (&str, &str), line: &str) -> [String; 2] {
    let home = Home::new();
    let original = home.original(&session([prompt("Hi"), answer("Hello")]));
    let report = home.port(
        original,
        clients::named(client).unwrap(),
        Options::default(),
    );
    let log = report.path.unwrap();
    let text = fs::read_to_string(&log)
        .unwrap()
        .replace(release.0, release.1);
    fs::write(log, format!("{text}{line}\n")).unwrap();
    let port = home.0.run(&[
        "port",
        "-f",
        client,
        "-s",
        &report.target_id.unwrap(),
        "-t",
        "dsh",
    ]);
    [port.stderr, home.0.run(&["doctor", client]).stdout]
}

#[test]
fn a_newer_release_with_unknown_records_is_named() {
    let claude = |version| json!({"type": "hologram", "version": version}).to_string();
    let codex = json!({"type": "response_item", "payload": {"type": "hologram"}}).to_string();
    let ours = format!(
        r#""originator":"chatport","cli_version":"{}""#,
        env!("CARGO_PKG_VERSION")
    );
    for (client, release, line, name) in [
        (
            "claudecode",
            ("", ""),
            claude("2.2.0"),
            "Claude Code 2.2.0 is newer",
        ),
        (
            "codex",
            (&*ours, r#""cli_version":"0.200.0""#),
            codex,
            "Codex 0.200.0 is newer",
        ),
    ] {
        for said in said_of(client, release, &line) {
            assert!(
                said.contains(name) && said.contains("does not know: hologram"),
                "{said}"
            );
        }
    }
    for (client, line) in [
        ("claudecode", claude("2.0.0")),
        ("pi", r#"{"type":"hologram"}"#.into()),
    ] {
        for said in said_of(client, ("", ""), &line) {
            assert!(
                said.contains("(hologram)") && !said.contains("is newer"),
                "{said}"
            );
        }
    }
}
