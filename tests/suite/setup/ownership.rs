//! Only what chatport wrote, and nobody has changed, is ever replaced or removed.

use super::*;

fn source(command: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    change_source(&sandbox, command);
    sandbox
}

fn change_source(sandbox: &Sandbox, command: &str) {
    sandbox.write(
        ".omp/agent/mcp.json",
        servers(json!({"db": {"command": command}})),
    );
    sandbox.write(
        ".omp/agent/skills/tidy/SKILL.md",
        format!("{SKILL}{command}\n"),
    );
}

#[test]
fn a_copy_follows_its_source_until_the_user_changes_it() {
    for (target, file, folder) in CLIENTS.into_iter().filter(|(name, ..)| *name != "omp") {
        let sandbox = source("first");
        let paths = [file.to_owned(), format!("{folder}/skills/tidy/SKILL.md")];
        carry(&sandbox, "omp", target);
        change_source(&sandbox, "second");
        carry(&sandbox, "omp", target);
        for path in &paths {
            let text = read(&sandbox, path);
            assert!(text.contains("second") && !text.contains("first"), "{text}");
            sandbox.write(path, text.replace("second", "mine"));
        }
        change_source(&sandbox, "third");
        let before = users_files(&sandbox);
        for flags in [&[][..], &["--remove"]] {
            let report = report(&sandbox, "omp", target, flags);
            assert_eq!(
                [fate(&report, "db"), fate(&report, "tidy")],
                ["edited"; 2],
                "{target}"
            );
        }
        assert_eq!(users_files(&sandbox), before, "{target}");
    }
}

#[test]
fn the_users_own_namesakes_stay_and_are_not_hidden() {
    let sandbox = source("theirs");
    sandbox.write(
        "shop/.omp/mcp.json",
        servers(json!({"wide": {"command": "theirs"}, "same": {"command": "a"}})),
    );
    sandbox.write(".pi/agent/mcp.json", servers(json!({"db": {"command": "mine"}, "wide": {"command": "mine"}, "same": {"command": "a"}})));
    sandbox.write(".agents/skills/other/SKILL.md", SKILL);
    sandbox.write(".pi/agent/skills/tidy/SKILL.md", SKILL);
    let before = users_files(&sandbox);
    let carried = carry(&sandbox, "omp", "pi");
    assert_eq!(
        ["db", "wide", "tidy"].map(|name| fate(&carried, name)),
        ["nameTaken"; 3]
    );
    assert_eq!(
        ["same", "other"].map(|name| fate(&carried, name)),
        ["alreadyRead"; 2]
    );
    report(&sandbox, "omp", "pi", &["--remove"]);
    assert_eq!(users_files(&sandbox), before);
}

#[test]
fn a_copy_outlives_its_original_until_it_is_removed() {
    let sandbox = source("first");
    carry(&sandbox, "omp", "pi");
    fs::remove_dir_all(sandbox.home.join(".omp")).unwrap();
    assert_eq!(carry(&sandbox, "omp", "pi")["changes"], json!([]));
    let before = users_files(&sandbox);
    report(&sandbox, "omp", "pi", &["--remove"]);
    assert!(
        users_files(&sandbox).is_empty() && !sandbox.home.join(".pi/agent/skills/tidy").exists()
    );
    sandbox.ok(&["undo", "--force"]);
    assert_eq!(users_files(&sandbox), before);
}

#[test]
fn two_levels_are_never_merged_into_a_server_that_does_not_load() {
    let sandbox = source("first");
    sandbox.write(
        "shop/.omp/mcp.json",
        servers(json!({"db": {"url": "https://db.test"}})),
    );
    carry(&sandbox, "omp", "codex");
    assert!(!sandbox.project.join(".codex").exists());
}

/// This record is as the first release wrote it. It must never need another form.
#[test]
fn the_first_form_of_the_record_is_still_read() {
    let sandbox = with(&[
        (
            ".pi/agent/mcp.json",
            r#"{"mcpServers": {"db": {"command": "db", "args": ["a"]}}}"#,
        ),
        (".pi/agent/prompts/fix.md", "Fix.\r\n"),
    ]);
    let digest = |text: &str| blake3::hash(text.as_bytes()).to_hex()[..32].to_owned();
    let record = json!({"version": 1, "copies": [
        {"kind": "server", "name": "db", "parts": [{"path": ".pi/agent/mcp.json", "entry": "db", "digest": digest(r#"{"args":["a"],"command":"db"}"#), "madeFile": true}]},
        {"kind": "command", "name": "fix", "parts": [{"path": ".pi/agent/prompts/fix.md", "digest": digest("Fix.\n")}]},
    ]});
    let folder = sandbox.environment().state_folder().join("setup");
    fs::create_dir_all(&folder).unwrap();
    fs::write(
        folder.join(format!("omp-to-pi-{}.json", digest("~/.pi/agent"))),
        record.to_string(),
    )
    .unwrap();
    report(&sandbox, "omp", "pi", &["--remove"]);
    assert!(users_files(&sandbox).is_empty());
}
