//! `chatport setup`. What the real clients make of the copies is checked by tests/lab/setup_check.py.

mod files;
mod ownership;
mod power;
mod prompts;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::sandbox::{Output, Sandbox};

/// Each client, with the user's file of servers and folder of settings.
const CLIENTS: [(&str, &str, &str); 7] = [
    ("claudecode", ".claude.json", ".claude"),
    ("codex", ".codex/config.toml", ".codex"),
    ("dsh", ".dsh/cordis.patch.yml", ".dsh"),
    ("grok", ".grok/config.toml", ".grok"),
    ("omp", ".omp/agent/mcp.json", ".omp/agent"),
    (
        "opencode",
        ".config/opencode/opencode.json",
        ".config/opencode",
    ),
    ("pi", ".pi/agent/mcp.json", ".pi/agent"),
];

const SKILL: &str = "---\nname: tidy\ndescription: Tidies\n---\n\nTidy up.\n";

fn with(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (path, text) in files {
        sandbox.write(path, text);
    }
    sandbox
}

fn servers(servers: Value) -> String {
    json!({ "mcpServers": servers }).to_string()
}

fn run(sandbox: &Sandbox, from: &str, to: &str, flags: &[&str]) -> Output {
    let mut command = sandbox.command(&[&["setup", "-f", from, "-t", to], flags].concat());
    Output::of(command.env("PATH", std::env::var_os("PATH").unwrap()))
}

#[track_caller]
fn report(sandbox: &Sandbox, from: &str, to: &str, flags: &[&str]) -> Value {
    let output = run(sandbox, from, to, &[flags, &["--force", "--json"]].concat());
    assert_eq!(output.code, Some(0), "{from} to {to}: {}", output.stderr);
    serde_json::from_str(&output.stdout).unwrap()
}

/// Carries, proves that a second run has nothing left to do, and gives the first one's report.
#[track_caller]
fn carry(sandbox: &Sandbox, from: &str, to: &str) -> Value {
    let first = report(sandbox, from, to, &[]);
    assert_eq!(
        report(sandbox, from, to, &[])["changes"],
        json!([]),
        "{from} to {to}"
    );
    first
}

/// An item's fate, or the code of what left it behind.
#[track_caller]
fn fate<'a>(report: &'a Value, name: &str) -> &'a str {
    let items = report["items"].as_array().unwrap();
    let fate = &items
        .iter()
        .find(|item| item["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {report}"))["fate"];
    let code = fate.as_str().or(fate["leftBehind"]["code"].as_str());
    code.unwrap_or_else(|| fate.as_object().unwrap().keys().next().unwrap())
}

#[track_caller]
fn read(sandbox: &Sandbox, path: &str) -> String {
    fs::read_to_string(sandbox.home.join(path)).unwrap()
}

#[track_caller]
fn read_json(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&read(sandbox, path)).unwrap()
}

/// Every file but chatport's own state.
fn users_files(sandbox: &Sandbox) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = sandbox.files("");
    files.retain(|path, _| !path.starts_with(sandbox.environment().state_folder()));
    files
}

fn usual_servers() -> Value {
    json!({
        "local": {"type": "stdio", "command": "npx", "args": ["two words", "\"é\""], "env": {"MY_TOKEN": "${MY_TOKEN}", "MODE": "plain"}, "timeout": 9000},
        "remote": {"type": "http", "url": "https://docs.test/mcp", "headers": {"Authorization": "Bearer ${DOCS_TOKEN}", "X-Team": "${MY_TEAM}"}},
    })
}

#[test]
fn servers_and_skills_come_through_every_client_as_they_were() {
    for (client, ..) in &CLIENTS[1..] {
        let sandbox = with(&[
            (".claude.json", &servers(usual_servers())),
            (".claude/skills/tidy/SKILL.md", SKILL),
        ]);
        // Some clients read the originals, so those are hidden from them by another folder.
        fs::rename(
            sandbox.home.join(".claude.json"),
            sandbox.home.join(".claude/.claude.json"),
        )
        .unwrap();
        fs::rename(sandbox.home.join(".claude"), sandbox.home.join("first")).unwrap();
        for (from, to, folder) in [
            ("claudecode", *client, "first"),
            (client, "claudecode", "second"),
        ] {
            let mut command = sandbox.command(&["setup", "-f", from, "-t", to, "--force"]);
            let output = Output::of(command.env("CLAUDE_CONFIG_DIR", sandbox.home.join(folder)));
            assert_eq!(output.code, Some(0), "{client}: {}", output.stderr);
        }
        assert_eq!(
            read_json(&sandbox, "second/.claude.json")["mcpServers"],
            usual_servers(),
            "{client}"
        );
        assert_eq!(
            read(&sandbox, "second/skills/tidy/SKILL.md"),
            SKILL,
            "{client}"
        );
    }
}

#[test]
fn every_target_settles_adds_nothing_on_the_way_back_and_is_cleared_without_a_trace() {
    for (target, ..) in CLIENTS.into_iter().filter(|(name, ..)| *name != "omp") {
        let sandbox = with(&[
            (".omp/agent/mcp.json", &servers(usual_servers())),
            (".omp/agent/skills/tidy/SKILL.md", SKILL),
            (".omp/agent/skills/tidy/scripts/run.sh", "true\n"),
            (".omp/agent/commands/fix.md", "Fix $1.\n"),
            (
                ".omp/agent/agents/help.md",
                "---\nname: help\ndescription: Helps\n---\nHelp.\n",
            ),
            (
                "shop/.omp/mcp.json",
                &servers(json!({"near": {"command": "near"}})),
            ),
            (
                "shop/.omp/skills/near/SKILL.md",
                "---\nname: near\ndescription: Near\n---\nNear.\n",
            ),
        ]);
        let before = users_files(&sandbox);
        for take_back in [
            &["undo", "--force"][..],
            &["setup", "-f", "omp", "-t", target, "--remove", "--force"],
        ] {
            let carried = carry(&sandbox, "omp", target);
            for name in ["local", "remote", "tidy", "fix"] {
                assert_eq!(fate(&carried, name), "carriedTo", "{name} to {target}");
            }
            assert_eq!(
                report(&sandbox, target, "omp", &[])["changes"],
                json!([]),
                "{target}"
            );
            sandbox.ok(take_back);
            assert_eq!(users_files(&sandbox), before, "{target}: {take_back:?}");
        }
    }
}

#[test]
fn nothing_is_written_without_consent_or_beyond_what_was_asked_for() {
    let sandbox = with(&[
        (".claude.json", &servers(usual_servers())),
        (".claude/skills/tidy/SKILL.md", SKILL),
        ("shop/.claude/skills/near/SKILL.md", SKILL),
        ("shop/CLAUDE.md", "Use tabs.\n"),
    ]);
    let before = users_files(&sandbox);
    let shown = run(&sandbox, "claude", "codex", &["--dry-run"]);
    assert!(shown.stdout.contains("+[mcp_servers.local]") && shown.stdout.contains("+Use tabs."));
    assert_eq!(run(&sandbox, "claude", "codex", &[]).code, Some(1));
    assert_eq!(users_files(&sandbox), before);

    report(
        &sandbox,
        "claude",
        "codex",
        &["--only", "skills,commands", "--scope", "user"],
    );
    let new = Vec::from_iter(
        users_files(&sandbox)
            .into_keys()
            .filter(|path| !before.contains_key(path)),
    );
    assert_eq!(new, [sandbox.home.join(".codex/skills/tidy/SKILL.md")]);
}

#[test]
fn what_the_target_reads_is_not_copied_unless_it_would_pass_it_over() {
    let sandbox = with(&[
        (".claude.json", &servers(usual_servers())),
        (".claude/skills/tidy/SKILL.md", SKILL),
        (
            ".claude/skills/loose/SKILL.md",
            "---\ndescription: Use when: loose\n---\nText.\n",
        ),
    ]);
    assert_eq!(carry(&sandbox, "claude", "grok")["changes"], json!([]));
    let carried = carry(&sandbox, "claude", "opencode");
    assert_eq!(
        [fate(&carried, "tidy"), fate(&carried, "loose")],
        ["alreadyRead", "carriedTo"]
    );
    assert_eq!(
        read(&sandbox, ".config/opencode/skills/loose/SKILL.md"),
        "---\nname: loose\ndescription: 'Use when: loose'\n---\n\nText.\n"
    );
    sandbox.write(".claude/commands/git/sync.md", "Sync.\n");
    assert_eq!(
        fate(&carry(&sandbox, "claude", "grok"), "git:sync"),
        "carriedTo"
    );
    sandbox.write(".grok/config.toml", "[compat.claude]\nmcps = false\n");
    assert_eq!(
        fate(&carry(&sandbox, "claude", "grok"), "local"),
        "carriedTo"
    );
}

#[test]
fn hooks_and_permissions_are_listed_with_advice() {
    let sandbox = with(&[(
        ".claude/settings.json",
        r#"{"hooks": {"Stop": [{}]}, "permissions": {"deny": ["Bash"]}, "enabledPlugins": {}}"#,
    )]);
    let listed = |target| {
        let report = carry(&sandbox, "claude", target);
        let extras = report["byHand"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|extra| extra["advice"].is_string());
        Vec::from_iter(extras.map(|extra| extra["topic"].clone()))
    };
    assert_eq!(listed("codex"), ["hooks", "permissions"]);
    assert_eq!(listed("grok"), ["permissions"]);
}

#[test]
fn a_first_resume_names_what_the_target_lacks() {
    let sandbox = with(&[
        ("shop/CLAUDE.md", "Use tabs.\n"),
        ("shop/.mcp.json", &servers(usual_servers())),
    ]);
    let id = "aaaaaaaa-0000-4000-8000-000000000000";
    let line = json!({"type": "user", "uuid": "u1", "sessionId": id, "cwd": sandbox.project, "timestamp": "2026-01-01T10:00:00Z",
        "message": {"role": "user", "content": "Hello"}});
    sandbox.write(
        &format!(".claude/projects/shop/{id}.jsonl"),
        format!("{line}\n"),
    );
    let resume = |more: &[&str]| {
        sandbox
            .run(&[&["resume", id, "-f", "claude", "-t", "pi", "--print"], more].concat())
            .stderr
    };
    let first = resume(&[]);
    assert!(
        first.contains(
            "pi lacks this project's 2 MCP servers; see `chatport setup -f claudecode -t pi`"
        ),
        "{first}"
    );
    assert!(!resume(&[]).contains("lacks"));
    carry(&sandbox, "claude", "pi");
    assert!(!resume(&["--again"]).contains("lacks"));
}
