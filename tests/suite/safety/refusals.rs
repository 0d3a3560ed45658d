//! What cannot be done is an error that changes nothing.

use super::*;

impl Home {
    #[track_caller]
    fn refuses(&self, args: &[&str], cause: &str) {
        let folders = || {
            walkdir::WalkDir::new(&self.home)
                .sort_by_file_name()
                .into_iter()
                .flatten()
        };
        let state = || {
            (
                self.contents(),
                Vec::from_iter(
                    folders()
                        .map(|e| e.into_path())
                        .filter(|path| path.is_dir()),
                ),
            )
        };
        let before = state();
        let error = self.fails(args);
        assert!(error.contains(cause), "{args:?}: {error}");
        assert_eq!(state(), before, "{args:?}");
    }
}

#[test]
fn a_session_that_cannot_be_found_or_read_writes_nothing() {
    let home = Home::new("pi", 2);
    home.write("shop/broken.json", "{\"version\": 2, \"mess");
    home.refuses(&home.porting(&["-s", "cccccccc"]), "no session");
    home.refuses(&home.porting(&["-s", "aaaa"]), "fits 2 sessions");
    home.refuses(
        &["port", "--all", "-f", "codex", "-t", "pi"],
        "no Codex store",
    );
    home.refuses(&["port", "-s", "broken.json", "-t", "pi"], "broken.json");
    home.refuses(&["port", "-s", "missing.json", "-t", "pi"], "missing.json");
}

#[test]
fn a_database_is_never_created() {
    let home = Home::new("pi", 1);
    for target in ["opencode", "zcode", "t3", "synara"] {
        home.refuses(&["port", "--all", "--force", "-t", target], "start");
    }
}

#[test]
fn an_output_that_names_the_source_is_refused() {
    let home = Home::new("json", 1);
    home.all(&["-o", "out"]);
    let log = home.log(0);
    let session = id(0);
    for target in ["markdown", "pi"] {
        home.refuses(
            &[
                "port",
                "-s",
                &session,
                "-t",
                target,
                "-o",
                log.to_str().unwrap(),
            ],
            "is the source",
        );
        home.refuses(
            &["port", "--all", "-t", target, "-o", "~/.claude/projects"],
            "is the source",
        );
    }
    home.refuses(
        &[
            "port",
            "-s",
            &session,
            "-t",
            "pi",
            "-o",
            "~/.claude/projects",
        ],
        "is the source",
    );
    home.refuses(
        &[
            "port", "--all", "-f", "json", "-s", "out", "-t", "json", "-o", "out",
        ],
        "is the source",
    );
}

#[test]
fn a_missing_project_folder_stops_one_port_to_a_live_store_and_is_a_note_elsewhere() {
    let home = Home::new("pi", 0);
    home.say(0, &home.home.join("gone"), "Done.");
    home.refuses(&home.porting(&["-s", &id(0)]), "--cwd");
    assert!(
        home.ok(&home.porting(&["-s", &id(0), "--dry-run"]))
            .contains("the real run needs a project folder")
    );
    let bulk = home.json(&home.porting(&["--all"]))["sessions"][0].take();
    for report in [home.one(0, &["-o", "elsewhere"]), bulk] {
        assert_eq!(
            report["notes"],
            json!([{"kind": "missing_cwd", "count": 1}])
        );
    }
}

#[test]
fn a_guarded_store_takes_force() {
    for target in ["opencode", "zcode", "t3", "synara"] {
        let home = Home::new(target, 1);
        home.refuses(
            &["port", "-f", "claudecode", "-s", &id(0), "-t", target],
            "--force",
        );
        home.refuses(
            &["port", "-f", "claudecode", "--all", "-t", target],
            "--force",
        );
    }
}

#[test]
fn a_destination_that_cannot_be_written_fails_only_the_sessions_that_go_there() {
    let home = Home::new("codex", 3);
    // A file in a folder's place stops root too, which a mode would not.
    let obstacle = home.write(".codex/sessions/2025", "");
    home.refuses(
        &home.porting(&["--all", "-o", "~/.codex/sessions/2025/sessions"]),
        "2025",
    );
    assert_eq!(tally(&home.all_failing()), "1 failed, 2 written");
    assert_eq!((home.copies(), home.runs()), (vec![2, 2], vec![2]));
    assert!(!rows(&home.connection()).contains("Question 0 of 0"));
    assert_eq!(home.all_failing()["run"], Value::Null);
    assert_eq!(home.runs(), [2]);
    fs::remove_file(obstacle).unwrap();
    assert_eq!(home.all(&[]), "2 unchanged, 1 written");
}

#[test]
fn a_busy_database_gets_nothing_until_it_is_free() {
    let home = Home::new("codex", 2);
    let before = home.contents();
    let client = home.connection();
    client.execute_batch("BEGIN IMMEDIATE").unwrap();
    let outcome = home.all_failing();
    drop(client);
    assert!(
        tally(&outcome) == "2 failed" && outcome.to_string().contains("locked by another program"),
        "{outcome}"
    );
    assert_eq!((home.contents(), home.runs()), (before, vec![]));
    assert_eq!(home.all(&[]), "2 written");
}

#[test]
fn a_commit_that_fails_at_its_last_step_puts_everything_back() {
    let home = Home::new("codex", 1);
    home.all(&[]);
    for number in 0..2 {
        home.grow(number);
    }
    home.sql(
        "CREATE TABLE broken (thread TEXT REFERENCES threads DEFERRABLE INITIALLY DEFERRED);
         CREATE TRIGGER late AFTER INSERT ON threads WHEN new.title LIKE '% of 1'
         BEGIN INSERT INTO broken VALUES ('none'); END",
    );
    let before = home.contents();
    assert_eq!(tally(&home.all_failing()), "2 failed");
    assert_eq!((home.contents(), home.runs()), (before, vec![1]));
    home.sql("DROP TRIGGER late");
    assert_eq!(home.all(&[]), "1 updated, 1 written");
}

#[test]
fn a_ledger_of_a_later_version_is_refused_by_name() {
    let home = Home::new("codex", 2);
    home.one(0, &[]);
    let ledger = Connection::open(home.home.join(LEDGER).join("ledger.sqlite")).unwrap();
    ledger.pragma_update(None, "user_version", 3).unwrap();
    home.refuses(&["undo", "--force"], "version 3");
    home.refuses(&home.porting(&["-s", &id(1)]), "version 3");
}
