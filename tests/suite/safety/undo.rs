//! Taking runs back.

use super::*;
use crate::sandbox::fixture;

impl Home {
    /// Such as `1 removed, 0 restored, 0 refused`.
    #[track_caller]
    pub(super) fn undo(&self, more: &[&str]) -> String {
        let output = self.run(&[&["undo", "--json"], more].concat());
        let undone: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
        let count = |what: &str| undone[what].as_array().unwrap().len();
        assert_eq!(output.code, Some((count("refused") > 0).into()));
        ["removed", "restored", "refused"]
            .map(|what| format!("{} {what}", count(what)))
            .join(", ")
    }
}

#[test]
fn every_target_is_as_it_was_after_an_undo_of_an_update_and_of_a_first_port() {
    let with_subagent = fixture("claudecode/projects");
    for target in [
        "claudecode",
        "codex",
        "opencode",
        "grok",
        "t3",
        "synara",
        "zcode",
        "omp",
        "pi",
        "dsh",
        "json",
    ] {
        let home = Home::new(target, 2);
        let out: &[&str] = if matches!(target, "claudecode" | "json") {
            &["-o", "~/out"]
        } else {
            &[]
        };
        let targets = || {
            Vec::from_iter(
                home.contents()
                    .into_iter()
                    .filter(|(path, _)| *path != home.log(0)),
            )
        };
        let empty = targets();
        home.all(out);
        let ported = targets();
        home.grow(0);
        assert_eq!(home.all(out), "1 unchanged, 1 updated", "{target}");
        assert_eq!(
            home.all(
                &[
                    out,
                    &["--from-path", with_subagent.to_str().unwrap(), "--cwd", "."]
                ]
                .concat()
            ),
            "2 written"
        );

        assert_eq!(
            home.undo(&["--force"]),
            "2 removed, 0 restored, 0 refused",
            "{target}"
        );
        assert_eq!(
            home.undo(&["--force"]),
            "0 removed, 1 restored, 0 refused",
            "{target}"
        );
        assert_eq!(targets(), ported, "{target}");
        assert_eq!(
            home.undo(&["--force"]),
            "2 removed, 0 restored, 0 refused",
            "{target}"
        );
        assert_eq!(targets(), empty, "{target}");
        assert!(
            home.files("")
                .keys()
                .all(|path| !path.to_string_lossy().contains("imports")),
            "{target}"
        );
    }
}

#[test]
fn undo_asks_first_and_a_dry_run_changes_nothing() {
    let home = Home::new("dsh", 1);
    assert!(home.fails(&["undo", "--force"]).contains("no run"));
    home.all(&[]);
    let before = home.files("");
    assert!(home.fails(&["undo"]).contains("--force"));
    assert_eq!(
        home.undo(&["--dry-run"]),
        "1 removed, 0 restored, 0 refused"
    );
    assert_eq!(home.files(""), before);
    home.undo(&["--force"]);
    assert_eq!(home.all(&[]), "1 written");
}

#[test]
fn a_continued_session_stays_with_its_project_and_its_provenance() {
    for target in ["codex", "opencode"] {
        let home = Home::new(target, 3);
        home.all(&[]);
        home.carry_on(&home.one(1, &[]));
        assert_eq!(home.undo(&["--force"]), "2 removed, 0 restored, 1 refused");
        assert_eq!((home.copies(), home.runs()), (vec![3], vec![1]));
        assert_eq!(home.all(&[]), "1 unchanged, 2 written");
    }
}

#[test]
fn an_earlier_run_waits_for_the_update_that_came_after_it() {
    let home = Home::new("opencode", 2);
    home.all(&[]);
    home.grow(0);
    home.all(&[]);
    assert_eq!(
        home.undo(&["1", "--force"]),
        "1 removed, 0 restored, 1 refused"
    );
    assert_eq!(
        home.undo(&["2", "--force"]),
        "0 removed, 1 restored, 0 refused"
    );
    assert_eq!(home.one(0, &["--dry-run"])["status"], "updated");
    assert_eq!(
        home.undo(&["1", "--force"]),
        "1 removed, 0 restored, 0 refused"
    );
}

#[test]
fn undoing_an_update_does_not_revive_a_session_that_was_deleted() {
    let home = Home::new("pi", 1);
    home.one(0, &[]);
    home.grow(0);
    fs::remove_file(path_of(&home.one(0, &[]))).unwrap();
    home.undo(&["--force"]);
    assert!(home.copies().is_empty());
}

#[test]
fn undo_needs_no_model() {
    let home = Home::new("grok", 1);
    fs::remove_file(home.home.join(".grok/config.toml")).unwrap();
    home.one(0, &["--model", "grok-4.6"]);
    assert_eq!(home.undo(&["--force"]), "1 removed, 0 restored, 0 refused");
}

#[test]
fn an_undo_that_was_cut_short_is_finished_by_the_next() {
    let home = Home::new("codex", 2);
    let before = home.contents();
    home.all(&[]);
    let index = home.home.join(".codex/session_index.jsonl");
    let aside = index.with_extension("aside");
    fs::rename(&index, &aside)
        .and_then(|()| fs::create_dir(&index))
        .unwrap();
    home.fails(&["undo", "--force"]);
    fs::remove_dir(&index)
        .and_then(|()| fs::rename(&aside, &index))
        .unwrap();
    home.undo(&["--force"]);
    assert_eq!((home.contents(), home.runs()), (before, vec![]));
}
