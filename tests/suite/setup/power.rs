//! Nothing gains power on the way, and no secret gets out.

use super::*;

#[test]
fn a_server_that_is_switched_off_stays_off() {
    for (target, file, _) in CLIENTS.into_iter().filter(|(name, ..)| *name != "omp") {
        let sandbox = with(&[(
            ".omp/agent/mcp.json",
            &servers(json!({"db": {"command": "the-server"}})),
        )]);
        carry(&sandbox, "omp", target);
        sandbox.write(
            ".omp/agent/mcp.json",
            json!({"mcpServers": {"db": {"command": "the-server"}}, "disabledServers": ["db"]})
                .to_string(),
        );
        carry(&sandbox, "omp", target);
        let text = fs::read_to_string(sandbox.home.join(file)).unwrap_or_default();
        let is_off = ["enabled = false", "\"enabled\": false", "disabled: true"]
            .iter()
            .any(|off| text.contains(off));
        assert!(
            is_off || target == "claudecode" && text.is_empty(),
            "{target}: {text}"
        );
    }
}

#[test]
fn a_projects_server_stays_in_the_project_and_is_not_approved_on_the_way() {
    let sandbox = with(&[
        ("shop/.mcp.json", &servers(json!({"db": {"command": "db"}}))),
        (
            "shop/.claude/settings.json",
            r#"{"enableAllProjectMcpServers": true}"#,
        ),
    ]);
    assert_eq!(fate(&carry(&sandbox, "claude", "dsh"), "db"), "unsupported");
    carry(&sandbox, "claude", "codex");
    carry(&sandbox, "claude", "opencode");
    assert!(
        users_files(&sandbox)
            .keys()
            .all(|path| path.starts_with(&sandbox.project))
    );
    assert_eq!(
        read_json(&sandbox, "shop/opencode.json")["mcp"]["db"]["enabled"],
        false
    );

    sandbox.write(
        ".claude/settings.json",
        r#"{"enabledMcpjsonServers": ["db"]}"#,
    );
    carry(&sandbox, "claude", "opencode");
    assert_eq!(
        read_json(&sandbox, "shop/opencode.json")["mcp"]["db"],
        json!({"type": "local", "command": ["db"]})
    );
}

#[test]
fn a_value_never_becomes_a_command_or_a_variable() {
    let config = "[mcp_servers.bang]\ncommand = 'a'\nenv = { A = '!touch $B' }\n[mcp_servers.braces]\ncommand = 'a'\nenv = { A = '${B} {file:c}' }\n";
    let sandbox = with(&[(".codex/config.toml", config)]);
    carry(&sandbox, "codex", "pi");
    assert_eq!(
        read_json(&sandbox, ".pi/agent/mcp.json")["mcpServers"]["bang"]["env"]["A"],
        "$!touch $$B"
    );
    for (target, name) in [
        ("omp", "bang"),
        ("grok", "bang"),
        ("omp", "braces"),
        ("opencode", "braces"),
        ("claudecode", "braces"),
    ] {
        assert_eq!(
            fate(&carry(&sandbox, "codex", target), name),
            "misread",
            "{target}"
        );
    }
    sandbox.write(
        ".claude.json",
        servers(json!({"late": {"command": "a", "env": {"A": "${UNSET:-!touch b}"}}})),
    );
    assert_eq!(fate(&carry(&sandbox, "claude", "omp"), "late"), "misread");
    sandbox.write(
        ".omp/agent/mcp.json",
        servers(json!({"vault": {"command": "a", "env": {"A": "!pass show a"}}})),
    );
    assert_eq!(fate(&carry(&sandbox, "omp", "codex"), "vault"), "computed");
}

#[test]
fn limits_on_tools_are_kept_or_the_item_is_left_out() {
    let agent = "---\nname: reader\ndescription: Use when: reading\ntools: Read, Bash(git log:*), mcp__db__drop\n---\nRead.\n";
    let sandbox = with(&[
        (".claude/agents/reader.md", agent),
        (".claude.json", &servers(json!({"db": {"command": "db"}}))),
        (
            ".claude/settings.json",
            r#"{"permissions": {"deny": ["mcp__db__drop"]}}"#,
        ),
    ]);
    let carried = carry(&sandbox, "claude", "codex");
    assert_eq!(
        [fate(&carried, "reader"), fate(&carried, "db")],
        ["limits"; 2]
    );
    carry(&sandbox, "claude", "omp");
    assert!(read(&sandbox, ".omp/agent/agents/reader.md").contains("tools:\n- read\nmcp: false\n"));
    carry(&sandbox, "claude", "opencode");
    let copy = read(&sandbox, ".config/opencode/agents/reader.md");
    assert!(
        copy.contains("'*': deny") && !copy.contains("bash") && !copy.contains("tools"),
        "{copy}"
    );

    sandbox.write(
        ".config/opencode/opencode.json",
        r#"{"permission": {"read": "ask"}}"#,
    );
    assert_eq!(
        fate(&carry(&sandbox, "claude", "opencode"), "reader"),
        "limits"
    );
    assert!(
        !sandbox
            .home
            .join(".config/opencode/agents/reader.md")
            .exists()
    );
}

#[test]
fn a_literal_secret_is_never_printed_nor_written_into_a_project() {
    let secret = json!({
        "env": {"command": "a", "env": {"API_KEY": "SECRET-one"}},
        "default": {"command": "a", "env": {"DB_PASSWORD": "${DB_PASSWORD:-SECRET-two}"}},
        "header": {"url": "https://a.test", "headers": {"Authorization": "Bearer SECRET-three"}},
        "flag": {"command": "a", "args": ["--token", "SECRET-four"]},
        "query": {"url": "https://a.test/?api_key=SECRET-five"},
        "login": {"command": "a", "args": ["postgres://me:SECRET-six6@db/shop"]},
    });
    for (target, file, _) in CLIENTS.into_iter().filter(|(name, ..)| *name != "omp") {
        for level in [".omp/agent", "shop/.omp"] {
            let sandbox = with(&[(&format!("{level}/mcp.json"), &servers(secret.clone()))]);
            for flags in [
                &["--dry-run"][..],
                &["--force", "--json"],
                &["--remove", "--dry-run"],
            ] {
                let output = run(&sandbox, "omp", target, flags);
                assert_eq!(output.code, Some(0), "{}", output.stderr);
                assert!(
                    !(output.stdout.clone() + &output.stderr).contains("SECRET"),
                    "{target}: {}",
                    output.stdout
                );
            }
            let mut holders = sandbox.files("");
            holders.retain(|path, bytes| {
                !path.starts_with(sandbox.home.join(level))
                    && String::from_utf8_lossy(bytes).contains("SECRET")
            });
            let expected = (level == ".omp/agent").then(|| sandbox.home.join(file));
            assert_eq!(
                Vec::from_iter(holders.into_keys()),
                Vec::from_iter(expected),
                "{target}"
            );
        }
    }
}

#[test]
fn the_rest_of_a_file_of_settings_is_never_printed() {
    let sandbox = with(&[
        (".omp/agent/mcp.json", &servers(usual_servers())),
        (".claude.json", r#"{"login": "UNSEEN"}"#),
    ]);
    let shown = run(&sandbox, "omp", "claude", &["--dry-run"]).stdout;
    assert!(
        shown.contains("npx") && !shown.contains("UNSEEN"),
        "{shown}"
    );
}

#[cfg(unix)]
#[test]
fn a_projects_links_neither_read_nor_write_outside_it() {
    use std::os::unix::fs::symlink;
    let sandbox = with(&[
        ("shop/.claude/skills/tidy/SKILL.md", SKILL),
        ("shop/.claude/commands/fix.md", "Fix.\n"),
        ("away/diary", "Dear diary"),
    ]);
    symlink(
        sandbox.home.join("away/diary"),
        sandbox.project.join(".claude/skills/tidy/notes"),
    )
    .unwrap();
    symlink(sandbox.home.join("away"), sandbox.project.join(".pi")).unwrap();
    assert_eq!(
        fate(&carry(&sandbox, "claude", "codex"), "tidy"),
        "linkLeadsAway"
    );
    assert_eq!(
        fate(&carry(&sandbox, "claude", "pi"), "fix"),
        "linkLeadsAway"
    );
}

#[test]
#[ignore = "needs git"]
fn what_is_private_stays_out_of_gits_sight() {
    let sandbox = with(&[
        ("shop/.gitignore", ".claude/\n"),
        ("shop/.claude/skills/tidy/SKILL.md", SKILL),
        ("shop/opencode.json", "{}\n"),
    ]);
    let folder = sandbox.project.to_str().unwrap().replace('\\', "/");
    sandbox.write(
        ".claude.json",
        json!({"projects": {folder: {"mcpServers": {"db": {"command": "db"}}}}}).to_string(),
    );
    crate::memory::git(&sandbox, &["init", "--quiet"]);
    let carried = carry(&sandbox, "claude", "codex");
    assert_eq!(
        [fate(&carried, "db"), fate(&carried, "tidy")],
        ["carriedTo"; 2]
    );
    assert_eq!(
        fate(&carry(&sandbox, "claude", "opencode"), "db"),
        "private"
    );
    assert_eq!(
        crate::memory::git(&sandbox, &["ls-files", "--others", "--exclude-standard"]),
        ".gitignore\nopencode.json\n"
    );
}

#[test]
fn a_variables_name_never_becomes_code() {
    let config =
        "[mcp_servers.odd]\nurl = 'https://a.test'\nenv_http_headers = { A = '!touch b' }\n";
    let sandbox = with(&[(".codex/config.toml", config)]);
    for (target, ..) in CLIENTS.into_iter().filter(|(name, ..)| *name != "codex") {
        assert_eq!(
            fate(&carry(&sandbox, "codex", target), "odd"),
            "malformed",
            "{target}"
        );
    }
}

#[test]
fn a_skill_that_is_off_under_the_name_in_its_header_stays_behind() {
    let config = "[[skills.config]]\nname = 'tidy'\nenabled = false\n";
    let sandbox = with(&[
        (".codex/config.toml", config),
        (".codex/skills/other/SKILL.md", SKILL),
    ]);
    assert_eq!(fate(&carry(&sandbox, "codex", "pi"), "other"), "off");
}
