//! Files as people really have them.

use super::*;

#[test]
fn settings_keep_their_comments_marks_and_line_ends() {
    for (target, path, text) in [
        (
            "codex",
            ".codex/config.toml",
            "# mine\nmodel = 'x' # why\n\n[mcp_servers.own]\ncommand = 'a'\n\n[tui]\nb = 1\n# the end\n",
        ),
        (
            "codex",
            ".codex/config.toml",
            "mcp_servers.own.command = 'a'\n",
        ),
        ("grok", ".grok/config.toml", "# only a comment\n"),
        (
            "opencode",
            ".config/opencode/opencode.jsonc",
            "// mine\n{\n\t\"model\": \"a/b\", // why\n\t\"mcp\": {\n\t\t/* own */\n\t\t\"own\": {\"enabled\": false},\n\t},\n}\n",
        ),
        (
            "claudecode",
            ".claude.json",
            "{\n  \"z\": 1.50,\n  \"a\": 12345678901234567890\n}",
        ),
        (
            "dsh",
            ".dsh/cordis.patch.yml",
            "# mine\n- id: title # why\n  disabled: !!js \"1 > 2\"\n\n# the end\n",
        ),
        ("dsh", ".dsh/cordis.patch.yml", "# none yet\n[]\n"),
        (
            "dsh",
            ".dsh/cordis.patch.yml",
            "[\n  {\"id\": \"title\", \"disabled\": true}\n]\n",
        ),
    ] {
        for text in [
            text.to_owned(),
            format!("\u{FEFF}{}", text.replace('\n', "\r\n")),
        ] {
            let sandbox = with(&[
                (".omp/agent/mcp.json", &servers(usual_servers())),
                (path, &text),
            ]);
            assert_eq!(
                fate(&carry(&sandbox, "omp", target), "remote"),
                "carriedTo",
                "{text}"
            );
            let edited = read(&sandbox, path);
            assert_eq!(
                edited.matches('\r').count(),
                if text.contains('\r') {
                    edited.matches('\n').count()
                } else {
                    0
                },
                "{edited}"
            );
            report(&sandbox, "omp", target, &["--remove"]);
            assert_eq!(read(&sandbox, path), text, "{edited}");
        }
    }
}

#[test]
fn a_broken_file_of_settings_is_named_and_nothing_is_written() {
    for (target, path, _) in CLIENTS.into_iter().filter(|(name, ..)| *name != "omp") {
        let sandbox = with(&[
            (".omp/agent/mcp.json", &servers(usual_servers())),
            (".omp/agent/skills/tidy/SKILL.md", SKILL),
            (path, "{\"key\": [\"sk-hidden"),
        ]);
        let before = users_files(&sandbox);
        let output = run(&sandbox, "omp", target, &["--force"]);
        assert_eq!(output.code, Some(1), "{target}");
        assert!(
            output.stderr.contains(path.rsplit('/').next().unwrap())
                && !output.stderr.contains("sk-hidden"),
            "{}",
            output.stderr
        );
        assert_eq!(users_files(&sandbox), before);
    }
}

#[test]
fn one_bad_item_costs_only_itself() {
    let odd = json!({"good": {"command": "a", "env": {"PORT": 80}}, "empty": {}, "number": 1, "nested": {"command": "a", "args": [[]]},
        "mixed": {"type": "http", "url": "https://a.test", "env": {"A": "b"}}});
    let sandbox = with(&[
        (".claude.json", &servers(odd)),
        (".claude/skills/binary/SKILL.md", "\0"),
    ]);
    let carried = carry(&sandbox, "claude", "codex");
    assert_eq!(
        ["empty", "number", "nested", "binary"].map(|name| fate(&carried, name)),
        ["malformed"; 4]
    );
    assert_eq!(
        read(&sandbox, ".codex/config.toml"),
        "[mcp_servers.good]\ncommand = \"a\"\nenv = { PORT = \"80\" }\n\n[mcp_servers.mixed]\nurl = \"https://a.test\"\n"
    );
}

#[test]
fn a_skill_from_windows_gives_the_same_copy() {
    let sandbox = with(&[(
        ".claude/skills/tidy/SKILL.md",
        &format!("\u{FEFF}\r\n{}\r\n", SKILL.replace('\n', "\r\n")),
    )]);
    carry(&sandbox, "claude", "dsh");
    assert_eq!(read(&sandbox, ".dsh/skills/tidy/SKILL.md"), SKILL);
}

#[cfg(unix)]
#[test]
fn links_stay_links_and_scripts_stay_programs() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = with(&[
        (".claude.json", &servers(usual_servers())),
        ("kept/tidy/SKILL.md", SKILL),
        ("kept/config.toml", "a = 1\n"),
    ]);
    fs::set_permissions(
        sandbox.write("kept/tidy/run.sh", "true\n"),
        fs::Permissions::from_mode(0o555),
    )
    .unwrap();
    for (original, link) in [
        ("kept/tidy", ".claude/skills/tidy"),
        ("kept/config.toml", ".codex/config.toml"),
    ] {
        fs::create_dir_all(sandbox.home.join(link).parent().unwrap()).unwrap();
        symlink(sandbox.home.join(original), sandbox.home.join(link)).unwrap();
    }
    carry(&sandbox, "claude", "codex");
    assert!(
        sandbox.home.join(".codex/config.toml").is_symlink()
            && read(&sandbox, "kept/config.toml").contains("npx")
    );
    let copy = sandbox.home.join(".codex/skills/tidy");
    assert_eq!(
        copy.join("run.sh").metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );

    // The original now stands where the copy was, with the same bytes.
    fs::remove_dir_all(&copy).unwrap();
    symlink(sandbox.home.join("kept/tidy"), &copy).unwrap();
    report(&sandbox, "claude", "codex", &["--remove"]);
    assert_eq!(read(&sandbox, "kept/tidy/SKILL.md"), SKILL);
}
