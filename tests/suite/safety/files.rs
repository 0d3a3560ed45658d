//! A file that the user names with `-o`.

use super::*;

impl Home {
    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.project.join(name)).unwrap()
    }
}

/// Adds a prompt to a log, as pi or omp or Claude Code would.
fn carry_on(target: &str, log: &Path) {
    let key = if target == "claudecode" { "uuid" } else { "id" };
    let text = fs::read_to_string(log).unwrap();
    let last = text
        .lines()
        .rev()
        .find_map(|line| line.parse::<Value>().unwrap().get(key).cloned())
        .unwrap();
    let message = json!({"role": "user", "content": "Mine"});
    let line = if target == "claudecode" {
        json!({"type": "user", "uuid": "mine", "parentUuid": last, "message": message})
    } else {
        json!({"type": "message", "id": "mine", "parentId": last, "message": message})
    };
    append(log, &[line]);
}

#[test]
fn a_continued_log_is_never_replaced() {
    for target in ["pi", "omp", "claudecode"] {
        let home = Home::new(target, 2);
        let out = ["-o", "chat.jsonl"];
        home.one(1, &out);
        home.one(0, &out);
        carry_on(target, &home.project.join("chat.jsonl"));
        let continued = home.text("chat.jsonl");
        assert_eq!(home.one(0, &out)["status"], "unchanged", "{target}");
        home.grow(0);
        for (session, format) in [(id(0), target), (id(1), target), (id(0), "markdown")] {
            let refusal = home.fails(&["port", "-s", &session, "-t", format, "-o", "chat.jsonl"]);
            assert!(
                refusal.contains("conversation that would be lost"),
                "{target}: {refusal}"
            );
        }
        assert_eq!(home.undo(&["--force"]), "0 removed, 0 restored, 1 refused");
        assert_eq!(home.text("chat.jsonl"), continued, "{target}");
    }
}

#[test]
fn a_log_that_has_nothing_of_its_own_is_brought_up_to_date_without_a_record() {
    let home = Home::new("pi", 1);
    home.one(0, &["-o", "chat.jsonl"]);
    fs::remove_dir_all(home.home.join(LEDGER)).unwrap();
    home.grow(0);
    home.one(0, &["-o", "chat.jsonl"]);
    assert!(home.text("chat.jsonl").contains("Question 1 of 0"));
}

#[test]
fn undo_brings_back_each_file_that_was_replaced() {
    for (target, name) in [
        ("markdown", "notes.md"),
        ("pi", "notes.jsonl"),
        ("opencode", "notes.json"),
    ] {
        let home = Home::new(target, 1);
        home.write(&format!("shop/{name}"), "My own notes");
        home.one(0, &["-o", name]);
        let first = home.text(name);
        home.grow(0);
        home.one(0, &["-o", name]);
        assert_eq!(home.files("shop").len(), 1, "{target}");
        assert_eq!(home.undo(&["--force"]), "0 removed, 1 restored, 0 refused");
        assert_eq!(home.text(name), first);
        fs::remove_file(home.project.join(name)).unwrap();
        assert_eq!(home.undo(&["--force"]), "0 removed, 1 restored, 0 refused");
        assert_eq!(home.text(name), "My own notes");
    }
}

#[test]
fn the_users_own_file_is_kept_however_often_it_is_replaced() {
    let home = Home::new("markdown", 1);
    home.write("shop/notes.md", "My own notes");
    for _ in 0..25 {
        home.one(0, &["-o", "notes.md"]);
    }
    while !home.runs().is_empty() {
        home.ok(&["undo", "--force"]);
    }
    assert_eq!(home.text("notes.md"), "My own notes");
}

#[test]
fn an_export_that_was_edited_stays_and_undo_says_where_the_earlier_file_is() {
    let home = Home::new("markdown", 1);
    home.write("shop/notes.md", "My own notes");
    home.one(0, &["-o", "notes.md"]);
    home.write("shop/notes.md", "Edited");
    let told = home.fails(&["undo", "--force"]);
    let folder = told.trim_end().rsplit_once("is kept in ").unwrap().1;
    assert!(
        home.files(folder)
            .values()
            .any(|bytes| bytes == b"My own notes")
    );
    assert_eq!(home.text("notes.md"), "Edited");
}

#[test]
fn a_new_export_is_no_run() {
    let home = Home::new("markdown", 1);
    home.one(0, &["-o", "new.md"]);
    assert!(!home.home.join(LEDGER).exists());
}

#[test]
#[cfg(unix)]
fn a_link_stays_a_link_and_a_file_keeps_its_mode_through_an_undo() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    for (target, name) in [("markdown", "link.md"), ("pi", "link.jsonl")] {
        let home = Home::new(target, 1);
        symlink("../real", home.project.join(name)).unwrap();
        home.one(0, &["-o", name]);
        assert!(home.text("../real").contains("Question"));
        let real = home.write("real", "Mine");
        fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
        home.one(0, &["-o", name]);
        assert!(home.project.join(name).is_symlink() && home.text("../real").contains("Question"));
        home.undo(&["--force"]);
        assert_eq!(
            (
                home.text(name),
                real.metadata().unwrap().permissions().mode() & 0o777
            ),
            ("Mine".into(), 0o640)
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_link_to_standard_output_is_written_through() {
    let home = Home::new("markdown", 1);
    let link = home.project.join("stdout");
    std::os::unix::fs::symlink("/proc/self/fd/1", &link).unwrap();
    let redirected = fs::File::options()
        .append(true)
        .open(home.write("shop/log", "Earlier\n"))
        .unwrap();
    let mut command = home.command(&["port", "-s", &id(0), "-t", "markdown", "-o", "stdout"]);
    assert!(
        command
            .stdout(redirected)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(
        link.is_symlink()
            && home.text("log").starts_with("Earlier\n")
            && home.text("log").contains("Question")
    );
}
