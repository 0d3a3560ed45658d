//! `resume` picks the right conversation.

use super::*;
use crate::sandbox::Output;

fn printed(home: &Home, folder: &str, args: &[&str]) -> String {
    let mut command = home.0.command(&[&["resume", "--print"], args].concat());
    let output = Output::of(command.current_dir(home.0.home.join(folder)));
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    output.stdout
}

#[test]
fn a_copy_that_was_never_continued_leads_back_to_its_original() {
    let home = Home::new();
    home.begin(client("pi"));
    let newest = home.begin(client("claudecode"));
    printed(&home, "shop", &["-t", "codex"]);
    assert!(
        printed(&home, "shop", &["-t", "claudecode"])
            .ends_with(&format!("claude --resume {}\n", newest.1))
    );
    assert_eq!(
        home.0
            .json(&["list", "claudecode", "--json"])
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn with_no_target_it_opens_the_conversation_where_it_is_furthest() {
    let home = Home::new();
    let (first, second) = home.away(client("claudecode"), client("codex"));
    let command = format!("codex resume {}", second.1);
    assert!(printed(&home, "shop", &[]).ends_with(&format!("{command}\n")));
    assert!(
        printed(&home, "", &[&first.1, "--", "--search", "a b"])
            .ends_with(&format!("{command} --search 'a b'\n"))
    );

    let before = home.0.files("");
    assert!(
        home.0
            .ok(&["resume", "-t", "claudecode", "--dry-run"])
            .contains(&first.1)
    );
    assert!(home.0.files("") == before);
    assert!(printed(&home, "shop", &["-t", "claudecode"]).contains(&first.1));
    assert_eq!(home.turns(&first), [1, 2, 3]);
}

#[test]
fn it_works_from_a_subfolder_and_from_a_worktree() {
    let home = Home::new();
    let first = home.begin(client("codex"));
    home.0.write("shop/src/cart.py", "");
    assert!(printed(&home, "shop/src", &[]).contains(&first.1));

    home.0.write("shop/.git/worktrees/fix/commondir", "../..\n");
    home.0
        .write("fix/.git", "gitdir: ../shop/.git/worktrees/fix\n");
    home.0.write("blog/.git/HEAD", "");
    assert!(printed(&home, "fix", &[]).contains(&first.1));
    let elsewhere = Output::of(
        home.0
            .command(&["resume", "--print"])
            .current_dir(home.0.home.join("blog")),
    );
    assert!(elsewhere.stderr.contains("none belongs to this folder"));
}

#[test]
fn inside_an_agent_it_ports_that_very_session_and_prints_the_command() {
    for own in crate::home::writable() {
        let Some(variable) = own.session_variable else {
            continue;
        };
        let home = Home::new();
        let first = home.begin(own);
        home.begin_with(own, numbered(2));
        let output = Output::of(
            home.0
                .command(&["resume", "-t", "omp"])
                .env(variable, &first.1),
        );
        let copy = output
            .stdout
            .trim_end()
            .rsplit_once("omp --resume ")
            .unwrap()
            .1;
        assert_eq!(
            home.turns(&Place(client("omp"), copy.into())),
            [1],
            "{own:?}"
        );
    }
}

#[test]
fn no_command_changes_to_a_folder_that_is_gone() {
    let home = Home::new();
    let first = home.begin(client("codex"));
    home.hop(&first, client("pi"));
    fs::remove_dir(&home.0.project).unwrap();
    for target in ["codex", "pi"] {
        let output = Output::of(
            home.0
                .command(&["resume", &first.1, "-t", target, "--print"])
                .current_dir(&home.0.home),
        );
        assert_eq!((output.code, &*output.stdout), (Some(1), ""));
        assert!(
            output.stderr.contains("--cwd") && !output.stderr.contains("cd "),
            "{}",
            output.stderr
        );
    }
}
