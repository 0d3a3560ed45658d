//! `show`, and the flags that it shares with ports and exports.

use super::{codex_session, column, id, three_sessions};
use crate::sandbox::Sandbox;

const TOKEN: &str = "Zq8Lm3Vx7Rt2Kp9Wn4Hs6Jd1Fb5Gc0YaEuIo";

#[test]
fn a_pipe_gets_calls_folded_in_full_or_left_out() {
    let sandbox = Sandbox::new();
    codex_session(&sandbox, 1, "/home/dev/shop".as_ref(), "Find the cent");
    let shown = [
        &[][..],
        &["--full", "--turns", "..2"],
        &["--no-tools", "--reasoning", "--turns", "1"],
    ]
    .map(|flags| sandbox.ok(&[&["show", "019cb801"], flags].concat()));
    insta::assert_snapshot!("show", shown.join("========\n"));
}

#[test]
fn turns_count_from_one_and_include_both_ends() {
    let sandbox = three_sessions();
    let prompts = [
        "Add a Coupon field\n\n",
        "Round it instead.",
        "Does anything else",
    ];
    for (turns, expected) in [
        ("1..2", [true, true, false]),
        ("2..", [false, true, true]),
        ("..1", [true, false, false]),
        ("2", [false, true, false]),
        ("3..9", [false, false, true]),
    ] {
        let copy = sandbox.port(&["-s", &id(2), "-t", "pi", "--turns", turns]);
        for args in [
            &["show", &id(2), "--turns", turns][..],
            &[
                "port",
                "-s",
                &id(2),
                "-t",
                "md",
                "--turns",
                turns,
                "--title",
                "Cut",
            ],
            &["show", copy["targetId"].as_str().unwrap()],
        ] {
            let text = sandbox.ok(args);
            assert_eq!(
                prompts.map(|prompt| text.contains(prompt)),
                expected,
                "{args:?}: {text}"
            );
        }
    }
    let copies = sandbox.json(&["list", "pi", "--json"]);
    assert!(
        column(&copies, "title").contains(&"Add a Coupon field (turns 1 to 2)"),
        "{copies}"
    );
    assert_eq!(
        sandbox.port(&["-s", &id(2), "-t", "pi", "--from-turn", "1"])["status"],
        "unchanged"
    );
}

#[test]
fn turns_that_are_not_there_are_refused() {
    let sandbox = three_sessions();
    for turns in ["0..2", "3..2", "x", "1...2", "", "1..2..3"] {
        assert_eq!(
            sandbox.run(&["show", "--turns", turns]).code,
            Some(2),
            "{turns}"
        );
    }
    assert!(
        sandbox
            .fails(&["show", "--turns", "4.."])
            .contains("the session has 3 turns")
    );
    assert!(
        sandbox
            .fails(&["port", "-t", "md", "--turns", "4..5"])
            .contains("the session has 3")
    );
}

#[test]
fn no_tools_is_for_exports_and_keeps_what_was_said() {
    let sandbox = three_sessions();
    for format in ["md", "html", "claude", "json"] {
        let text = sandbox.ok(&["port", "-t", format, "--no-tools"]);
        assert!(
            text.contains("both tests pass") && !text.contains("exec_command"),
            "{text}"
        );
    }
    assert_eq!(
        sandbox.run(&["port", "-t", "pi", "--no-tools"]).code,
        Some(2)
    );
}

#[test]
fn a_pipe_gets_no_secret_and_no_escape_sequence() {
    let sandbox = Sandbox::new();
    codex_session(
        &sandbox,
        1,
        &sandbox.project,
        &format!("Use ghp_{TOKEN} \u{1b}[31mnow\u{9b}2J\u{202E}"),
    );
    let text = sandbox.ok(&["show", "--full"]);
    assert!(
        text.contains(" now")
            && !text.contains(TOKEN)
            && !text.contains(['\u{1b}', '\u{9b}', '\u{202E}']),
        "{text}"
    );
    assert!(sandbox.ok(&["show", "--keep-secrets"]).contains(TOKEN));
}

#[cfg(unix)]
mod on_a_terminal {
    use std::os::unix::fs::PermissionsExt;

    use super::super::screen::Screen;
    use super::*;

    #[test]
    fn markdown_is_drawn_within_the_width() {
        let sandbox = Sandbox::new();
        let answer = "# Done\n\nThe *tax* is **rounded** in `cart.py`, as [the rule](https://example.com/tax) says it must be.\n\n\
            1. One\n   - 价格要四舍五入价格要四舍五入价格要四舍五入价格要四舍五入\n2. Two &#27;]0;x&#7;\n\n> Quoted\n\n\
            ```py\nif a:\n\tround(a)\n```\n\n| File | 行 |\n|---|---|\n| cart.py | 2 |\n";
        let log = codex_session(&sandbox, 1, "/home/dev/shop".as_ref(), "Find the cent");
        let text = std::fs::read_to_string(&log).unwrap();
        let answer = serde_json::Value::from(answer).to_string();
        std::fs::write(
            &log,
            text.replace("\"The tax is rounded now, and both tests pass.\"", &answer),
        )
        .unwrap();
        let mut screen = Screen::with(&sandbox, &["show", &id(1), "--turns", "2"], 50, &[]);
        assert_eq!(screen.exit_code(), 0);
        insta::assert_snapshot!("show-on-a-terminal", screen.text());
    }

    #[test]
    fn it_goes_through_the_pager_unless_told_otherwise() {
        let sandbox = three_sessions();
        let pager = sandbox.write(
            "bin/less",
            "#!/bin/sh\nread -r title\necho \"paged $LESS $title\"\n",
        );
        std::fs::set_permissions(pager, std::fs::Permissions::from_mode(0o755)).unwrap();
        for (args, variables, is_paged) in [
            (&["show"][..], &[][..], true),
            (&["show", "--no-pager"], &[], false),
            (&["show"], &[("PAGER", "")], false),
            (&["show"], &[("PAGER", "missing")], false),
        ] {
            let mut screen = Screen::with(&sandbox, args, 80, variables);
            assert_eq!(screen.exit_code(), 0);
            let text = screen.text();
            assert_eq!(
                [
                    text.contains("paged -FRX Add a Coupon"),
                    !text.contains("Turn 3")
                ],
                [is_paged; 2],
                "{text}"
            );
        }
    }
}
