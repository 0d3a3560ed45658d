//! The journal and the ledger, when they are moved or damaged.

use super::*;

const JOURNAL: &str = ".codex/sessions/.chatport/imports";

#[test]
fn undo_works_in_a_copied_or_moved_home_and_leaves_the_other_alone() {
    for target in ["codex", "opencode", "t3", "dsh", "markdown"] {
        let home = Home {
            out: (target == "markdown").then_some("~/notes"),
            ..Home::new(target, 2)
        };
        home.all(&[]);
        home.grow(0);
        home.all(&[]);
        let before = home.contents();
        let copy = home.copy();
        assert_eq!(
            copy.undo(&["--force"]),
            "0 removed, 1 restored, 0 refused",
            "{target}"
        );
        assert_eq!(home.contents(), before, "{target}");
        drop(home);
        assert_eq!(
            copy.undo(&["--force"]),
            "2 removed, 0 restored, 0 refused",
            "{target}"
        );
        assert!(target == "markdown" || copy.copies().is_empty(), "{target}");
    }
}

#[test]
fn a_run_whose_store_is_away_is_not_forgotten() {
    let home = Home::new("pi", 1);
    home.all(&[]);
    let [here, away] = [".pi", "away"].map(|name| home.home.join(name));
    fs::rename(&here, &away).unwrap();
    assert!(home.fails(&["undo", "--force"]).contains("not there now"));
    assert!(!here.exists());
    fs::rename(&away, &here).unwrap();
    assert_eq!(home.undo(&["--force"]), "1 removed, 0 restored, 0 refused");
}

#[test]
fn a_record_that_cannot_be_read_is_kept_and_reported() {
    let home = Home::new("codex", 2);
    home.one(0, &[]);
    let journal = home.home.join(JOURNAL);
    let edit = |from: &str, to: &str| {
        fs::write(
            &journal,
            fs::read_to_string(&journal).unwrap().replace(from, to),
        )
        .unwrap()
    };
    edit(r#""role":"log""#, r#""role":"ledge""#);
    assert!(
        home.ok(&home.porting(&["-s", &id(1)]))
            .contains("cannot be read")
    );
    home.undo(&["--force"]);
    assert!(
        home.ok(&["doctor", "codex"])
            .contains("lines that cannot be read (1)")
    );
    edit("ledge", "log");
    assert_eq!(home.undo(&["--force"]), "1 removed, 0 restored, 0 refused");
}

#[test]
fn a_journal_of_a_later_version_is_refused_by_name() {
    let home = Home::new("codex", 2);
    home.one(0, &[]);
    append(&home.home.join(JOURNAL), &[json!({"version": 2})]);
    let before = home.files(".codex/sessions");
    assert!(
        home.fails(&home.porting(&["-s", &id(1)]))
            .contains("version 2")
    );
    assert_eq!(home.files(".codex/sessions"), before);
}

#[test]
fn a_damaged_ledger_stops_no_port() {
    let home = Home::new("codex", 1);
    home.write(&format!("{LEDGER}/ledger.sqlite"), "garbage ".repeat(200));
    assert!(
        home.ok(&home.porting(&["--all"]))
            .contains("ledger was damaged")
    );
    assert_eq!(home.undo(&["--force"]), "1 removed, 0 restored, 0 refused");
}

#[test]
fn a_database_with_a_hot_rollback_journal_lists_what_was_committed() {
    let home = Home::new("opencode", 40);
    home.all(&[]);
    let client = home.connection();
    client
        .execute_batch("PRAGMA journal_mode = DELETE; PRAGMA cache_size = 1; BEGIN")
        .unwrap();
    client
        .execute_batch("DELETE FROM part; DELETE FROM message; DELETE FROM session")
        .unwrap();
    client.cache_flush().unwrap();
    let crashed = home.copy();
    assert!(crashed.home.join(format!("{OPENCODE_DB}-journal")).exists());
    assert_eq!(
        crashed
            .json(&["list", "opencode", "--json"])
            .as_array()
            .unwrap()
            .len(),
        40
    );
}
