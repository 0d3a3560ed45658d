//! What a backup adds, keeps and refuses.

use std::fs;

use super::{DEFAULT, log, run, saved_log, say, snapshots, text, with_sessions};
use crate::sandbox::Sandbox;

#[test]
fn a_grown_session_replaces_its_snapshot_and_no_other_state_does() {
    let home = with_sessions(1);
    let archive = home.home.join(DEFAULT);
    let saved = || {
        Vec::from_iter(
            snapshots(&archive, "claudecode")
                .iter()
                .map(|one| fs::read(saved_log(one, 0)).unwrap()),
        )
    };
    let short = fs::read(log(&home, 0)).unwrap();
    assert_eq!(run(&home, &["backup"]), "written");
    say(&home, 0, "More.");
    let long = fs::read(log(&home, 0)).unwrap();
    assert_eq!(run(&home, &["backup"]), "updated");

    fs::write(log(&home, 0), &short).unwrap();
    assert_eq!(run(&home, &["backup"]), "unchanged");
    assert_eq!(saved(), [&long[..]]);

    say(&home, 0, "Something else.");
    assert_eq!(run(&home, &["backup"]), "written");
    fs::remove_file(log(&home, 0)).unwrap();
    assert_eq!(run(&home, &["backup"]), "");
    assert!(saved().len() == 2 && saved().contains(&long));
}

#[test]
fn half_a_line_is_made_up_for_by_the_next_backup() {
    let home = with_sessions(1);
    say(&home, 0, "More.");
    let whole = fs::read(log(&home, 0)).unwrap();
    fs::write(log(&home, 0), &whole[..whole.len() - 30]).unwrap();
    assert_eq!(run(&home, &["backup"]), "written");
    fs::write(log(&home, 0), &whole).unwrap();
    assert_eq!(run(&home, &["backup"]), "updated");
}

#[test]
fn rows_that_were_deleted_stay_and_logins_never_come() {
    let home = Sandbox::new();
    let database = home.database(".local/share/opencode/opencode.db", "opencode/recorded.sql");
    let share = "CREATE TABLE IF NOT EXISTS account (token); CREATE TABLE IF NOT EXISTS session_share (session_id, secret);";
    database.execute_batch(share).unwrap();
    database
        .execute_batch(
            "INSERT INTO session_share (session_id, secret) SELECT id, 'hunter2' FROM session",
        )
        .unwrap();
    home.write(".local/share/opencode/auth.json", "hunter2");
    home.write(".claude/.credentials.json", "hunter2");
    home.write(".claude/projects/shop/memory/MEMORY.md", "hunter2");
    say(&home, 0, "Done.");
    assert_eq!(run(&home, &["backup"]), "written written written written");
    let before = home.files(DEFAULT);
    assert!(
        before
            .values()
            .all(|bytes| !String::from_utf8_lossy(bytes).contains("hunter2"))
    );

    database
        .execute_batch("DELETE FROM part WHERE data ->> 'type' = 'tool'")
        .unwrap();
    assert_eq!(
        run(&home, &["backup"]),
        "unchanged unchanged unchanged unchanged"
    );
    assert_eq!(home.files(DEFAULT), before);
}

#[test]
fn two_machines_share_one_folder() {
    let (one, other) = (with_sessions(1), Sandbox::new());
    let archive = one.home.join("synced");
    let backup = ["backup", text(&archive)];
    say(&other, 1, "Mine.");
    assert_eq!(
        [run(&one, &backup), run(&other, &backup)],
        ["written", "written"]
    );
    assert_eq!(
        run(&other, &["restore", text(&archive)]),
        "written unchanged"
    );
    assert_eq!(run(&other, &backup), "unchanged unchanged");

    say(&one, 0, "More.");
    assert_eq!(
        [run(&one, &backup), run(&other, &backup)],
        ["updated", "unchanged unchanged"]
    );
    assert_eq!(snapshots(&archive, "claudecode").len(), 2);
}

#[test]
fn it_is_quiet_after_it_has_spoken_of_secrets() {
    let home = with_sessions(1);
    let [first, second] = [(); 2].map(|()| home.run(&["backup"]));
    assert!(first.stderr.contains("with any secret"), "{}", first.stderr);
    assert_eq!(
        (second.code, second.stdout + &second.stderr),
        (Some(0), String::new())
    );
}

#[test]
fn a_store_that_cannot_be_read_fails_and_stops_no_other() {
    let home = with_sessions(1);
    home.write(
        ".local/share/opencode/opencode.db",
        "not a database, though long enough to be taken for the start of one",
    );
    assert!(
        home.fails(&["backup"])
            .contains("opencode.db: the database is damaged")
    );
    assert_eq!(snapshots(&home.home.join(DEFAULT), "claudecode").len(), 1);
}

#[test]
fn a_folder_that_is_something_else_is_refused() {
    let home = with_sessions(1);
    home.write("notes/todo.txt", "");
    home.write("later/archive.json", r#"{"version":2}"#);
    let before = home.files("notes");
    assert!(
        home.fails(&["backup", "~/notes"])
            .contains("holds other files")
    );
    assert!(
        home.fails(&["backup", "~/later"])
            .contains("is of version 2")
    );
    assert!(
        home.fails(&["backup", "~/.claude/projects/saved"])
            .contains("inside the store")
    );
    assert_eq!(home.run(&["backup", "codex"]).code, Some(2));
    assert_eq!(home.files("notes"), before);
}

#[test]
fn a_snapshot_that_was_cut_short_is_made_again() {
    let home = with_sessions(1);
    run(&home, &["backup"]);
    fs::write(
        saved_log(&snapshots(&home.home.join(DEFAULT), "claudecode")[0], 0),
        "",
    )
    .unwrap();
    assert_eq!(run(&home, &["backup"]), "written");
    let whole = fs::read(log(&home, 0)).unwrap();
    fs::remove_file(log(&home, 0)).unwrap();
    assert_eq!(run(&home, &["restore"]), "written");
    assert_eq!(fs::read(log(&home, 0)).unwrap(), whole);
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::PermissionsExt;
    use std::process::{Command, Stdio};
    use std::time::Instant;

    use super::*;
    use crate::archive::listed;
    use crate::sandbox::Output;

    #[test]
    fn only_the_owner_can_read_it() {
        let home = with_sessions(1);
        run(&home, &["backup"]);
        for found in walkdir::WalkDir::new(home.home.join(DEFAULT)) {
            assert_eq!(
                found
                    .unwrap()
                    .path()
                    .metadata()
                    .unwrap()
                    .permissions()
                    .mode()
                    & 0o077,
                0
            );
        }
    }

    #[test]
    fn a_kill_at_any_time_costs_no_session() {
        const SESSIONS: usize = 60;
        let home = with_sessions(SESSIONS);
        let archive = home.home.join(DEFAULT);
        let start = Instant::now();
        run(&home, &["backup"]);
        let usual = start.elapsed();
        for round in 1..=8 {
            for number in 0..SESSIONS {
                say(&home, number, "More.");
            }
            let mut child = home
                .command(&["backup"])
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            std::thread::sleep(usual * round / 4);
            child.kill().unwrap();
            child.wait().unwrap();
            assert_eq!(
                listed(&home, &["--archive", text(&archive)]).len(),
                SESSIONS
            );
        }
        run(&home, &["backup"]);
        assert_eq!(snapshots(&archive, "claudecode").len(), SESSIONS);
        home.ok(&["doctor", "--archive", text(&archive)]);
    }

    #[test]
    fn a_write_that_fails_leaves_the_earlier_snapshot() {
        let home = with_sessions(1);
        run(&home, &["backup"]);
        let before = home.files(DEFAULT);
        say(&home, 0, &"long ".repeat(100_000));
        let mut shell = Command::new("/bin/sh");
        shell.args([
            "-c",
            r#"trap '' XFSZ; ulimit -f 100; exec "$0" backup"#,
            env!("CARGO_BIN_EXE_chatport"),
        ]);
        let output = Output::of(shell.env_clear().env("HOME", &home.home));
        assert_eq!(output.code, Some(1), "{}", output.stderr);
        assert_eq!(home.files(DEFAULT), before);
        assert_eq!(run(&home, &["backup"]), "updated");
    }
}
