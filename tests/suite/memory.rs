//! `chatport memory`. What the real clients load is checked by tests/lab/memory_check.py.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use chatport::clients;
use chatport::setup::instructions;

use crate::sandbox::{Output, Sandbox};

fn with(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (path, text) in files {
        sandbox.write(path, text);
    }
    sandbox
}

fn run(sandbox: &Sandbox, from: &str, to: &str, flags: &[&str]) -> Output {
    let mut command = sandbox.command(&[&["memory", "-f", from, "-t", to], flags].concat());
    Output::of(command.env("PATH", std::env::var_os("PATH").unwrap()))
}

/// Carries, proves that a second run has nothing left to do, and gives the first one's stderr.
#[track_caller]
fn carry(sandbox: &Sandbox, from: &str, to: &str) -> String {
    let output = run(sandbox, from, to, &["--force"]);
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    let again = run(sandbox, from, to, &[]);
    assert!(
        again.stderr.contains("Nothing to change"),
        "{}{}",
        again.stdout,
        again.stderr
    );
    output.stderr
}

fn read(sandbox: &Sandbox, path: &str) -> String {
    fs::read_to_string(sandbox.home.join(path)).unwrap()
}

/// Every file but chatport's own state.
fn users_files(sandbox: &Sandbox) -> BTreeMap<PathBuf, Vec<u8>> {
    let state = sandbox.environment().state_folder();
    sandbox
        .files("")
        .into_iter()
        .filter(|(path, _)| !path.starts_with(&state))
        .collect()
}

pub fn git(sandbox: &Sandbox, args: &[&str]) -> String {
    let mut git = Command::new("git");
    git.env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", &sandbox.home);
    let output = Output::of(git.current_dir(&sandbox.project).args(args));
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    output.stdout
}

const THREE_SCOPES: &[(&str, &str)] = &[
    (".claude/CLAUDE.md", "Be brief.\n"),
    ("shop/CLAUDE.md", "Use tabs.\n"),
    ("shop/CLAUDE.local.md", "My port is 81.\n"),
];

#[test]
fn nothing_is_written_without_consent() {
    let sandbox = with(THREE_SCOPES);
    let before = users_files(&sandbox);
    let shown = run(&sandbox, "claude", "codex", &["--dry-run"]);
    let unasked = run(&sandbox, "claude", "codex", &[]);
    assert_eq!((shown.code, unasked.code), (Some(0), Some(1)));
    assert!(shown.stdout.contains("+Be brief.") && unasked.stderr.contains("--force"));
    assert_eq!(users_files(&sandbox), before);
}

#[test]
fn every_pair_settles_and_is_removed_without_a_trace() {
    let names = [
        "codex",
        "claudecode",
        "opencode",
        "grok",
        "zcode",
        "omp",
        "pi",
        "dsh",
    ];
    let more = [
        ("shop/AGENTS.md", "Run the tests.\n"),
        (".codex/AGENTS.md", "Say less.\n"),
    ];
    let sandbox = with(&[THREE_SCOPES, &more].concat());
    let before = users_files(&sandbox);
    for (from, to) in names
        .iter()
        .flat_map(|from| names.map(|to| (*from, to)))
        .filter(|(from, to)| from != to)
    {
        carry(&sandbox, from, to);
        assert!(
            !read(&sandbox, "shop/AGENTS.md").contains("port is"),
            "{from} to {to}"
        );
        assert_eq!(
            run(&sandbox, from, to, &["--remove", "--force"]).code,
            Some(0)
        );
        assert!(users_files(&sandbox) == before, "{from} to {to}");
    }
}

#[test]
fn only_what_the_target_does_not_read_is_carried() {
    let sandbox = with(&[
        ("shop/CLAUDE.md", "Use tabs.\n"),
        ("shop/CLAUDE.local.md", "Mine.\n"),
    ]);
    assert!(carry(&sandbox, "claudecode", "dsh").contains("Nothing to change"));
    sandbox.write("shop/CLAUDE.md", "Use tabs.\n@docs/style.md\n");
    sandbox.write("shop/docs/style.md", "Short lines.\n");
    carry(&sandbox, "claudecode", "dsh");
    let carried = read(&sandbox, "shop/AGENTS.md");
    assert!(
        carried.contains("Short lines.") && !carried.contains("tabs"),
        "{carried}"
    );

    for (claude, agents) in [
        ("@AGENTS.md\n", "Use tabs.\n"),
        ("Use tabs.\r\n", "# Rules\nUse tabs.\nMore.\n"),
    ] {
        let sandbox = with(&[("shop/CLAUDE.md", claude), ("shop/AGENTS.md", agents)]);
        assert!(carry(&sandbox, "claudecode", "codex").contains("Nothing to change"));
    }
}

#[test]
fn a_repeat_changes_only_its_own_block() {
    let sandbox = with(&[
        ("shop/CLAUDE.md", "Use tabs.\n"),
        ("shop/AGENTS.md", "\u{FEFF}Above.\r\n"),
    ]);
    carry(&sandbox, "claudecode", "codex");
    sandbox.write(
        "shop/AGENTS.md",
        read(&sandbox, "shop/AGENTS.md") + "Below.\r\n",
    );
    sandbox.write("shop/CLAUDE.md", "Use spaces.\n<!-- chatport end: 0 -->\n");
    carry(&sandbox, "claudecode", "codex");
    carry(&sandbox, "claudecode", "dsh");
    let text = read(&sandbox, "shop/AGENTS.md");
    assert!(
        text.starts_with("\u{FEFF}Above.\r\n") && text.ends_with("-->\r\nBelow.\r\n"),
        "{text}"
    );
    assert!(
        text.contains("Use spaces.")
            && !text.contains("tabs")
            && !text.replace("\r\n", "").contains('\n')
    );
}

#[test]
fn an_edited_or_damaged_block_is_not_overwritten() {
    for (old, new) in [("Use tabs.", "Use tabs, mostly."), ("chatport end", "")] {
        let sandbox = with(&[("shop/CLAUDE.md", "Use tabs.\n")]);
        carry(&sandbox, "claudecode", "codex");
        sandbox.write(
            "shop/AGENTS.md",
            read(&sandbox, "shop/AGENTS.md").replace(old, new),
        );
        sandbox.write("shop/CLAUDE.md", "Use spaces.\n");
        let before = users_files(&sandbox);
        assert!(
            run(&sandbox, "claudecode", "codex", &["--force"])
                .stderr
                .contains("has been edited")
        );
        assert_eq!(users_files(&sandbox), before);
    }
}

#[test]
fn carried_text_does_not_come_back() {
    let sandbox = with(&[
        (".claude/CLAUDE.md", "Be brief.\n"),
        (".codex/AGENTS.md", "Say why.\n"),
    ]);
    for (from, to) in [
        ("claudecode", "codex"),
        ("codex", "claudecode"),
        ("claudecode", "codex"),
    ] {
        carry(&sandbox, from, to);
    }
    for text in [".claude/CLAUDE.md", ".codex/AGENTS.md"].map(|path| read(&sandbox, path)) {
        assert_eq!(
            (
                text.matches("Be brief.").count(),
                text.matches("Say why.").count()
            ),
            (1, 1),
            "{text}"
        );
    }
}

#[test]
fn imports_are_bounded_and_cycles_end() {
    let root = "See @1.md, not `x @no.md` or me@no.md.\n```\n@no.md\n```\n@my\\ notes.md\n@logo.png\n@missing.md\n";
    let sandbox = with(&[
        ("shop/CLAUDE.md", root),
        ("shop/no.md", "NEVER"),
        ("shop/logo.png", "\0"),
    ]);
    sandbox.write("shop/my notes.md", "Spaced.");
    for hop in 1..9 {
        sandbox.write(
            &format!("shop/{hop}.md"),
            format!("Hop {hop}.\n@{}.md\n@CLAUDE.md\n", hop + 1),
        );
    }
    let said = carry(&sandbox, "claudecode", "codex");
    assert!(
        said.contains("6.md: the imports are too deep")
            && said.contains("logo.png: it cannot be read"),
        "{said}"
    );
    let text = read(&sandbox, "shop/AGENTS.md");
    let counts = [
        "See @1.md",
        "Hop 1.",
        "Hop 5.",
        "Spaced.",
        "Hop 6.",
        "NEVER",
    ]
    .map(|part| text.matches(part).count());
    assert_eq!(counts, [1, 1, 1, 1, 0, 0], "{text}");
}

#[test]
#[ignore = "needs git"]
fn private_text_never_reaches_a_file_that_git_would_share() {
    for target in ["codex", "opencode", "grok", "omp", "pi", "dsh"] {
        let sandbox = with(&[
            ("shop/CLAUDE.md", "Use tabs.\n@notes.md\n@~/diary.md\n"),
            ("shop/CLAUDE.local.md", "PRIVATE local\n@~/mine.md\n"),
            ("shop/.gitignore", "notes.md\nCLAUDE.local.md\n"),
            ("shop/notes.md", "PRIVATE notes\n"),
            ("mine.md", "PRIVATE import\n"),
            ("diary.md", "NEVER\n"),
        ]);
        git(&sandbox, &["init", "--quiet"]);
        let said = carry(&sandbox, "claudecode", target);
        for file in git(&sandbox, &["ls-files", "--others", "--exclude-standard"]).lines() {
            assert!(
                !read(&sandbox, &format!("shop/{file}")).contains("PRIVATE"),
                "{target}: {file}"
            );
        }
        let holds = |part| {
            sandbox
                .files("shop")
                .values()
                .any(|text| String::from_utf8_lossy(text).contains(part))
        };
        assert!(
            !holds("NEVER") && said.contains("diary.md: a shared file imports"),
            "{target}: {said}"
        );
        let is_reached = ["codex", "pi", "dsh", "omp"].contains(&target);
        assert_eq!(
            said.contains("notes.md: it is private"),
            !is_reached,
            "{target}: {said}"
        );
        assert_eq!(
            holds("PRIVATE import"),
            is_reached && target != "omp",
            "{target}"
        );
    }
}

#[test]
#[ignore = "needs git"]
fn a_private_name_that_git_would_still_share_gets_no_private_text() {
    for (ignore, add) in [
        ("", "AGENTS.override.md"),
        ("!AGENTS.override.md\n", ".gitignore"),
    ] {
        let sandbox = with(&[
            ("shop/CLAUDE.local.md", "Mine.\n"),
            ("shop/AGENTS.override.md", "Ours.\n"),
            ("shop/.gitignore", ignore),
        ]);
        git(&sandbox, &["init", "--quiet"]);
        git(&sandbox, &["add", add]);
        assert!(carry(&sandbox, "claudecode", "codex").contains("it is private"));
        assert_eq!(read(&sandbox, "shop/AGENTS.override.md"), "Ours.\n");
    }
}

#[test]
fn a_new_file_costs_the_target_nothing_that_it_had() {
    let sandbox = with(&[
        (".codex/AGENTS.md", "Say why.\n"),
        (".claude/CLAUDE.md", "Be brief.\n"),
    ]);
    assert!(carry(&sandbox, "codex", "opencode").contains("is hidden from the target"));
    let text = read(&sandbox, ".config/opencode/AGENTS.md");
    assert!(text.contains("Say why.") && text.contains("Be brief."));

    let sandbox = with(&[
        ("shop/AGENTS.md", "Ours.\n"),
        ("shop/CLAUDE.local.md", "Mine.\n"),
    ]);
    carry(&sandbox, "claudecode", "codex");
    let text = read(&sandbox, "shop/AGENTS.override.md");
    assert!(text.find("Ours.").unwrap() < text.find("Mine.").unwrap());

    let sandbox = with(&[
        ("shop/AGENTS.md", "Ours.\n"),
        ("shop/AGENTS.local.md", "Mine.\n"),
    ]);
    carry(&sandbox, "dsh", "claudecode");
    assert!(read(&sandbox, "shop/CLAUDE.local.md").contains("Mine."));
    assert!(read(&sandbox, "shop/CLAUDE.md").contains("\n@AGENTS.md\n"));
}

#[test]
#[ignore = "needs git"]
fn each_folder_keeps_its_own_instructions() {
    let sandbox = with(&[
        THREE_SCOPES[0],
        THREE_SCOPES[1],
        ("shop/web/CLAUDE.md", "Use React.\n"),
    ]);
    git(&sandbox, &["init", "--quiet"]);
    assert_eq!(
        run(
            &sandbox,
            "claudecode",
            "codex",
            &["--cwd", "web", "--scope", "project", "--force"]
        )
        .code,
        Some(0)
    );
    assert!(
        read(&sandbox, "shop/web/AGENTS.md").contains("React")
            && !read(&sandbox, "shop/AGENTS.md").contains("React")
    );
    assert!(sandbox.files(".codex").is_empty());
}

#[test]
fn secrets_are_left_out() {
    let key = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let sandbox = with(&[(".claude/CLAUDE.md", &format!("The token is {key}\n"))]);
    assert!(carry(&sandbox, "claudecode", "pi").contains("secrets in"));
    assert!(!read(&sandbox, ".pi/agent/AGENTS.md").contains(&key));
}

#[cfg(unix)]
#[test]
fn links_and_modes_are_kept_and_no_link_leads_a_write_out_of_the_project() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = with(&[
        THREE_SCOPES[0],
        THREE_SCOPES[1],
        ("dotfiles/agents.md", "Mine.\n"),
        ("other.txt", "Other.\n"),
    ]);
    let real = sandbox.home.join("dotfiles/agents.md");
    let link = sandbox.home.join(".codex/AGENTS.md");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(sandbox.home.join(".codex")).unwrap();
    symlink(&real, &link).unwrap();
    symlink("../other.txt", sandbox.project.join("AGENTS.md")).unwrap();
    assert!(carry(&sandbox, "claudecode", "codex").contains("is a link"));
    assert!(link.is_symlink() && read(&sandbox, "dotfiles/agents.md").contains("Be brief."));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(read(&sandbox, "other.txt"), "Other.\n");
}

#[cfg(unix)]
#[test]
#[ignore = "needs git"]
fn a_link_out_of_the_project_is_private_and_is_not_followed_if_it_came_with_the_repository() {
    let sandbox = with(&[("notes.md", "Mine.\n")]);
    std::os::unix::fs::symlink("../notes.md", sandbox.project.join("CLAUDE.md")).unwrap();
    git(&sandbox, &["init", "--quiet"]);
    assert!(
        run(&sandbox, "claudecode", "codex", &["--dry-run"])
            .stderr
            .contains("AGENTS.override.md")
    );
    git(&sandbox, &["add", "CLAUDE.md"]);
    let said = carry(&sandbox, "claudecode", "codex");
    assert!(
        said.contains("from outside the project") && said.contains("Nothing to change"),
        "{said}"
    );
}

#[test]
fn a_file_that_changes_after_the_plan_was_shown_is_left_alone() {
    let sandbox = with(&[
        ("shop/CLAUDE.md", "Use tabs.\n"),
        ("shop/AGENTS.md", "Old.\n"),
    ]);
    let [from, to] = ["claudecode", "codex"].map(|name| clients::named(name).unwrap());
    let request = instructions::Request {
        from,
        to,
        folder: &sandbox.project,
        scope: None,
        remove: false,
    };
    let plan = instructions::plan(&sandbox.environment(), request).unwrap();
    sandbox.write("shop/AGENTS.md", "New.\n");
    assert!(plan.apply(&sandbox.environment()).is_err());
    assert_eq!(read(&sandbox, "shop/AGENTS.md"), "New.\n");
}

#[test]
fn an_app_that_runs_other_agents_points_to_them() {
    assert!(
        Sandbox::new()
            .fails(&["memory", "-f", "codex", "-t", "t3"])
            .contains("name that agent")
    );
}

#[test]
#[cfg(unix)]
fn a_copy_outlives_whatever_becomes_of_its_source() {
    type Fate = fn(&std::path::Path) -> std::io::Result<()>;
    let fates: [Fate; 6] = [
        |source| fs::write(source, "@AGENTS.md\n"),
        |source| fs::write(source, "@AGENTS.md\n\nOnly for Claude.\n"),
        |source| {
            fs::remove_file(source).and_then(|()| std::os::unix::fs::symlink("AGENTS.md", source))
        },
        |source| fs::write(source, b"\xff\0"),
        |source| fs::write(source, ""),
        |source| fs::remove_file(source),
    ];
    for (number, fate) in fates.into_iter().enumerate() {
        for other in [&[][..], &[("shop/.claude/CLAUDE.md", "Be kind.\n")]] {
            let sandbox = with(&[&[("shop/CLAUDE.md", "Use tabs.\n")], other].concat());
            carry(&sandbox, "claude", "codex");
            fate(&sandbox.project.join("CLAUDE.md")).unwrap();
            assert!(
                carry(&sandbox, "claude", "codex").contains("keeps its copy of CLAUDE.md"),
                "{number}"
            );
            assert_eq!(
                read(&sandbox, "shop/AGENTS.md")
                    .matches("Use tabs.")
                    .count(),
                1,
                "{number}"
            );
            run(&sandbox, "claude", "codex", &["--remove", "--force"]);
            assert!(
                !fs::read_to_string(sandbox.project.join("AGENTS.md"))
                    .is_ok_and(|text| text.contains("tabs"))
            );
        }
    }
}

#[test]
fn a_renamed_source_is_not_copied_twice() {
    let sandbox = with(&[("shop/CLAUDE.md", "Use tabs.\n")]);
    carry(&sandbox, "claude", "codex");
    fs::remove_file(sandbox.project.join("CLAUDE.md")).unwrap();
    sandbox.write("shop/.claude/CLAUDE.md", "Use tabs.\nBe kind.\n");
    carry(&sandbox, "claude", "codex");
    assert_eq!(
        read(&sandbox, "shop/AGENTS.md")
            .matches("Use tabs.")
            .count(),
        1
    );
}

#[test]
fn undo_takes_back_a_carry_an_update_and_a_removal() {
    let sandbox = with(&[THREE_SCOPES, &[(".codex/AGENTS.md", "Say less.\r\n")]].concat());
    let written = || {
        Vec::from_iter(
            users_files(&sandbox)
                .into_iter()
                .filter(|(path, _)| !path.ends_with("CLAUDE.md")),
        )
    };
    let mut states = vec![written()];
    carry(&sandbox, "claude", "codex");
    states.push(written());
    sandbox.write(".claude/CLAUDE.md", "Be very brief.\n");
    carry(&sandbox, "claude", "codex");
    states.push(written());
    run(&sandbox, "claude", "codex", &["--remove", "--force"]);
    for state in states.into_iter().rev() {
        sandbox.ok(&["undo", "--force"]);
        assert_eq!(written(), state);
    }
}

#[test]
fn dshs_own_files_are_carried_with_their_imports_but_never_counted_on() {
    let sandbox = with(&[
        ("shop/DSH.local.md", "My port is 81.\n"),
        ("shop/docs/style.md", "Use tabs.\n"),
    ]);
    let import = sandbox.project.join("docs/style.md");
    sandbox.write(
        "shop/DSH.md",
        format!("Run the tests.\n@{}\n", import.display()),
    );
    carry(&sandbox, "dsh", "codex");
    let shared = read(&sandbox, "shop/AGENTS.override.md");
    assert!(
        ["Run the tests.", "Use tabs.", "port is 81"]
            .iter()
            .all(|rule| shared.contains(rule)),
        "{shared}"
    );
    assert!(
        !fs::read_to_string(sandbox.project.join("AGENTS.md"))
            .unwrap_or_default()
            .contains("port is")
    );

    let sandbox = with(&[
        ("shop/DSH.md", "Be brief.\n"),
        (".codex/AGENTS.md", "Be brief.\n"),
    ]);
    sandbox.write(".dsh/DSH.md", "Be brief.\n");
    carry(&sandbox, "codex", "dsh");
    assert!(read(&sandbox, ".dsh/AGENTS.md").contains("Be brief."));
}

#[test]
fn an_import_that_is_left_out_is_named() {
    let sandbox = with(&[
        ("shop/AGENTS.md", "Ask @sam.\n@gone.md\n@style.md\n"),
        ("shop/style.md", "Use tabs.\n"),
    ]);
    let report = carry(&sandbox, "codex", "pi");
    assert!(
        report.contains("gone.md: it is imported or linked, but there is no such file"),
        "{report}"
    );
    assert!(
        report.contains("style.md: the source does not follow imports") && !report.contains("sam"),
        "{report}"
    );
}

#[test]
fn an_import_from_outside_is_followed_once_the_user_has_approved_it() {
    let sandbox = Sandbox::new();
    let import = sandbox.write("notes/rules.md", "Use tabs.\n");
    sandbox.write(
        "shop/CLAUDE.md",
        format!("Be brief.\n@{}\n", import.display()),
    );
    assert!(carry(&sandbox, "claude", "dsh").contains("outside the project"));
    let folder = sandbox.project.to_str().unwrap();
    sandbox.write(
        ".claude.json",
        serde_json::json!({"projects": {folder: {"hasClaudeMdExternalIncludesApproved": true}}})
            .to_string(),
    );
    carry(&sandbox, "claude", "dsh");
    assert!(read(&sandbox, "shop/AGENTS.local.md").contains("Use tabs."));
}

#[test]
fn the_rest_of_the_setup_is_mentioned() {
    let sandbox = with(&[(".claude/commands/fix.md", "Fix it.\n")]);
    assert!(
        carry(&sandbox, "claude", "codex").contains("Codex lacks 1 command; see `chatport setup")
    );
}
