//! `port --all`.

use std::process::Stdio;

use super::*;
use crate::sandbox::Output;

#[test]
fn a_dry_run_shows_the_same_table_and_writes_nothing() {
    for target in ["dsh", "codex", "opencode", "t3"] {
        let home = Home::new(target, 2);
        let bytes = || {
            home.files("")
                .into_iter()
                .filter(|(path, _)| !path.to_string_lossy().ends_with("-shm"))
        };
        let table = |flag| {
            let lines = home
                .run(&["port", "--all", "-f", "claudecode", "-t", target, flag])
                .stderr;
            lines
                .lines()
                .take(2)
                .flat_map(str::split_whitespace)
                .collect::<Vec<_>>()
                .join(" ")
        };
        for counts in ["2 0 0 0 0", "0 1 1 0 0"] {
            let before: Vec<_> = bytes().filter(|(_, bytes)| !bytes.is_empty()).collect();
            let planned = table("--dry-run");
            assert_eq!(
                planned,
                format!("SOURCE WRITTEN UNCHANGED UPDATED SKIPPED FAILED claudecode {counts}")
            );
            assert!(
                bytes().filter(|(_, bytes)| !bytes.is_empty()).eq(before),
                "{target}"
            );
            assert_eq!(table("--force"), planned);
            home.grow(0);
        }
    }
}

#[test]
#[cfg(unix)]
fn whatever_is_written_is_for_the_owner_only() {
    use std::os::unix::fs::PermissionsExt;
    for target in ["dsh", "t3", "grok", "markdown"] {
        let home = Home::new(target, 1);
        let paths = || {
            walkdir::WalkDir::new(&home.home)
                .into_iter()
                .map(|entry| entry.unwrap().into_path())
        };
        let before: Vec<_> = paths().collect();
        let out: &[&str] = if target == "markdown" {
            &["-o", "out"]
        } else {
            &[]
        };
        home.all(out);
        home.grow(0);
        home.all(out);
        // SQLite gives its side files the mode of their database.
        let is_side_file = |path: &Path| {
            ["-wal", "-shm"]
                .iter()
                .any(|end| path.to_string_lossy().ends_with(end))
        };
        for path in paths().filter(|path| !before.contains(path) && !is_side_file(path)) {
            assert_eq!(
                path.metadata().unwrap().permissions().mode() & 0o077,
                0,
                "{}",
                path.display()
            );
        }
    }
}

#[test]
fn one_bad_store_does_not_stop_the_rest() {
    let home = Home::new("pi", 2);
    home.write(OPENCODE_DB, "This is no database.");
    let output = home.run(&["port", "--all", "--json", "-t", "pi"]);
    assert_eq!(
        tally(&serde_json::from_str(&output.stdout).unwrap()),
        "1 failed, 2 written"
    );
    assert!(
        output.code == Some(1) && output.stderr.contains("opencode.db"),
        "{}",
        output.stderr
    );
    assert_eq!(home.copies(), [2, 2]);
}

#[test]
fn a_session_that_the_database_rejects_leaves_no_file_and_spares_its_batch() {
    let home = Home::new("codex", 3);
    home.sql("CREATE TRIGGER picky BEFORE INSERT ON threads WHEN new.title LIKE '% of 1' BEGIN SELECT raise(ABORT, 'no'); END");
    assert_eq!(tally(&home.all_failing()), "1 failed, 2 written");
    assert_eq!((home.copies(), home.runs()), (vec![2, 2], vec![2]));
}

#[test]
fn a_history_moves_to_another_machine_through_a_pipe() {
    let old = Home::new("json", 2);
    let new = Home::new("pi", 0);
    old.say(2, &old.project.join("api"), "Done.");
    let rule = format!("{}={}", old.home.display(), new.home.display());
    let send = || {
        let mut sender = old.command(&["port", "--all", "-t", "json", "-o", "-"]);
        let mut sender = sender
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut receiver = new.command(&[
            "port", "-f", "json", "--all", "-t", "pi", "--json", "--cwd", &rule,
        ]);
        let output = Output::of(receiver.stdin(sender.stdout.take().unwrap()));
        assert!(
            sender.wait().unwrap().success() && output.code == Some(0),
            "{}",
            output.stderr
        );
        serde_json::from_str::<Value>(&output.stdout).unwrap()
    };
    let outcome = send();
    let folders: Vec<_> = (0..3)
        .map(|at| outcome["sessions"][at]["cwd"].as_str().unwrap())
        .map(Path::new)
        .collect();
    assert_eq!(
        folders,
        [&new.project, &new.project, &new.project.join("api")]
    );
    old.grow(0);
    assert_eq!(tally(&send()), "2 unchanged, 1 updated");
    assert_eq!(new.copies(), [2, 2, 4]);
}

#[test]
fn a_bad_line_in_a_stream_costs_only_its_own_session() {
    let home = Home::new("pi", 2);
    let lines = home.ok(&["port", "--all", "-t", "json", "-o", "-"]);
    home.write(
        "shop/all.jsonl",
        lines.replacen('\n', "\n{\"version\": 2, \"mess\n", 1),
    );
    let output = home.run(&[
        "port",
        "-f",
        "json",
        "--all",
        "-s",
        "all.jsonl",
        "-t",
        "pi",
        "--json",
    ]);
    assert_eq!(
        tally(&serde_json::from_str(&output.stdout).unwrap()),
        "1 failed, 2 written"
    );
    assert!(
        output.code == Some(1) && output.stderr.contains("document 2"),
        "{}",
        output.stderr
    );
    assert_eq!(home.all(&[]), "2 unchanged");
}

#[test]
fn exports_go_to_a_folder_and_an_edited_one_is_kept() {
    for format in ["markdown", "html", "claude", "json"] {
        let home = Home::new(format, 2);
        let outcome = home.json(&home.porting(&["--all", "-o", "out"]));
        let [edited, plain] = [0, 1].map(|at| path_of(&outcome["sessions"][at]));
        fs::write(&edited, "mine").unwrap();
        for number in 0..2 {
            home.grow(number);
        }
        assert_eq!(home.all(&["-o", "out"]), "1 updated, 1 written");
        assert_eq!(fs::read_to_string(&edited).unwrap(), "mine");
        home.grow(1);
        assert_eq!(home.all(&["-o", "out", "--copy"]), "1 unchanged, 1 written");
        let text = fs::read_to_string(&plain).unwrap();
        assert!(
            text.contains("Question 1 of 1") && !text.contains("Question 2"),
            "{text}"
        );
    }
}

#[test]
fn filters_narrow_a_run() {
    let home = Home::new("pi", 2);
    home.say(2, &home.home.join("Blog"), "Done.");
    let taken = |filter: &[&str]| home.all(&[filter, &["--dry-run"]].concat());
    assert_eq!(
        [taken(&["--here"]), taken(&["--project", "/nowhere"])],
        ["2 written", ""]
    );
    assert_eq!(taken(&["--here", "--since", "2026-01-01"]), "1 written");
    home.all(&[]);
    assert_eq!(taken(&["--project", "~/Blog"]), "1 unchanged");
}

#[test]
fn two_runs_at_once_write_each_session_once() {
    for target in ["dsh", "codex", "opencode", "t3"] {
        let home = Home::new(target, 20);
        let mut tallies = std::thread::scope(|scope| {
            [(); 2]
                .map(|()| scope.spawn(|| home.all(&[])))
                .map(|run| run.join().unwrap())
        });
        tallies.sort();
        assert_eq!(tallies, ["20 unchanged", "20 written"], "{target}");
        assert_eq!(
            (home.copies(), home.runs()),
            (vec![2; 20], vec![20]),
            "{target}"
        );
    }
}

#[test]
fn a_session_in_which_nothing_was_said_is_passed_over_and_is_no_failure() {
    let home = Home::new("dsh", 1);
    let remark = json!({"type": "user", "uuid": "u", "message": {"content": "<local-command-stdout>Bye</local-command-stdout>"}});
    append(&home.log(1), &[]);
    append(&home.log(2), &[remark]);
    assert_eq!(
        tally(&home.json(&["port", "--all", "-t", "dsh", "--json"])),
        "1 written"
    );
    assert_eq!(
        home.ok(&["port", "--all", "-f", "claudecode", "-t", "json", "-o", "-"])
            .lines()
            .count(),
        1
    );
}
