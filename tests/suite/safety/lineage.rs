//! A copy that may be the only one, or the furthest, is never passed over, replaced or removed.

use super::*;

impl Home {
    /// Ports a UCF file of one session with these prompts, each at the minute of its number.
    fn document(&self, name: &str, prompts: &[i64], is_timed: bool) -> Value {
        let message = |number: &i64| json!({"role": "user", "text": format!("Step {number}"), "timestamp": is_timed.then_some(FIRST_DAY + number * 60_000)});
        let messages: Vec<Value> = prompts.iter().map(message).collect();
        let document = json!({"version": 2, "source": "codex", "sessionId": "one", "cwd": self.project, "messages": messages});
        self.write(&format!("shop/{name}"), document.to_string());
        self.port(&["-s", name, "-t", self.target])
    }

    fn exported(&self) -> usize {
        self.ok(&["port", "--all", "-t", "json", "-o", "-"])
            .lines()
            .count()
    }
}

#[test]
fn an_older_document_never_replaces_a_newer_copy() {
    for is_timed in [true, false] {
        let home = Home::new("pi", 0);
        let first = home.document("a.json", &[1, 2, 3], is_timed);
        for name in ["a.json", "b.json"] {
            let older = home.document(name, &[1], is_timed);
            assert_eq!(
                (&older["status"], &older["targetId"]),
                (&json!("unchanged"), &first["targetId"])
            );
            assert!(older["reason"].to_string().contains("--again"), "{older}");
        }
        assert_eq!(
            home.document("b.json", &[1, 2, 3, 4], is_timed)["status"],
            "updated"
        );
        assert_eq!(home.copies(), [4]);
    }
}

#[test]
fn a_document_that_went_another_way_elsewhere_gets_a_session_of_its_own() {
    let home = Home::new("pi", 0);
    home.document("laptop.json", &[1, 2], true);
    for status in ["written", "unchanged"] {
        assert_eq!(
            home.document("desktop.json", &[1, 3, 4], true)["status"],
            status
        );
    }
    assert_eq!(
        home.document("laptop.json", &[1, 2], true)["status"],
        "unchanged"
    );
    assert_eq!(home.copies(), [2, 3]);
}

#[test]
fn an_older_log_from_a_backup_never_replaces_a_newer_copy() {
    let home = Home::new("codex", 1);
    let backup = home.write(
        &format!("backup/{}.jsonl", id(0)),
        fs::read(home.log(0)).unwrap(),
    );
    home.grow(0);
    home.one(0, &[]);
    assert_eq!(
        home.port(&["-s", backup.to_str().unwrap(), "-t", "codex"])["status"],
        "unchanged"
    );
    assert_eq!(home.copies(), [4]);
}

#[test]
fn a_copy_stands_in_for_an_original_that_is_gone() {
    for target in ["codex", "opencode", "t3"] {
        let home = Home::new(target, 2);
        home.all(&[]);
        assert_eq!(home.exported(), 2, "{target}");
        fs::remove_file(home.log(0)).unwrap();
        assert_eq!(home.exported(), 2, "{target}");
        assert_eq!(
            home.undo(&["--force"]),
            "1 removed, 0 restored, 1 refused",
            "{target}"
        );
        assert_eq!(home.copies(), [2], "{target}");
        let back =
            || tally(&home.json(&["port", "--all", "--force", "--json", "-t", "claudecode"]));
        assert_eq!([back(), back()], ["1 written", "1 unchanged"], "{target}");
        assert_eq!(home.exported(), 2, "{target}");
    }
}

#[test]
fn two_copies_of_an_original_that_is_gone_do_not_breed() {
    let home = Home::new("codex", 1);
    let to = |target| tally(&home.json(&["port", "--all", "--json", "-t", target]));
    to("codex");
    to("pi");
    fs::remove_file(home.log(0)).unwrap();
    assert_eq!([to("codex"), to("pi")], ["1 skipped", "1 skipped"]);
}

#[test]
fn a_copy_of_a_document_is_exported_and_can_be_undone() {
    let home = Home::new("pi", 0);
    home.document("a.json", &[1, 2], true);
    assert_eq!(home.exported(), 1);
    assert!(home.ok(&["port", "-t", "markdown"]).contains("Step 2"));
    assert_eq!(home.undo(&["--force"]), "1 removed, 0 restored, 0 refused");
}

#[test]
fn a_change_in_a_subagent_alone_is_ported() {
    let home = Home::new("codex", 1);
    home.delegate(0);
    let copy = home.one(0, &[]);
    let onwards =
        || home.port(&["-s", copy["targetId"].as_str().unwrap(), "-t", "pi"])["status"].take();
    assert_eq!([onwards(), onwards()], ["written", "unchanged"]);
    let child = home
        .source()
        .store
        .entries()
        .unwrap()
        .into_iter()
        .find(|entry| entry.path != path_of(&copy))
        .unwrap();
    home.carry_on(&json!({"targetId": child.id, "path": child.path}));
    assert_eq!(onwards(), "updated");
}
