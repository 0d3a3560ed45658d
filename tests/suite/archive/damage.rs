//! Archives that are damaged, newer, edited or forged.

use std::fs;
use std::path::Path;

use super::example::{self, SEEDS, vouch_for};
use super::{DEFAULT, id, listed, log, run, saved_log, snapshots, text, with_sessions};
use crate::damage::mutate::mutated;
use crate::sandbox::{Sandbox, rows};

fn replace(path: &Path, old: &str, new: &str) {
    let before = fs::read_to_string(path).unwrap();
    assert!(before.contains(old), "{before}");
    fs::write(path, before.replace(old, new)).unwrap();
}

#[test]
fn each_fault_is_named_and_costs_only_its_session() {
    type Fault = (fn(&Path), &'static str);
    let faults: [Fault; 10] = [
        (
            |one| fs::write(one.join("manifest.json"), r#"{"version": 1, "cli"#).unwrap(),
            "manifest.json is cut short",
        ),
        (
            |one| fs::remove_file(one.join("manifest.json")).unwrap(),
            "manifest.json is missing",
        ),
        (
            |one| {
                replace(
                    &one.join("manifest.json"),
                    r#""version": 1"#,
                    r#""version": 7"#,
                )
            },
            "is of version 7",
        ),
        (
            |one| {
                replace(
                    &one.join("manifest.json"),
                    r#""files": ["#,
                    r#""files": [3,"#,
                )
            },
            "files[0]",
        ),
        (
            |one| replace(&one.join("manifest.json"), r#""claudecode""#, r#""acme""#),
            r#""acme", a client that"#,
        ),
        (
            |one| {
                replace(
                    &one.join("manifest.json"),
                    "sessions/shop",
                    "sessions/../..",
                )
            },
            "outside its folder",
        ),
        (
            |one| replace(&one.join("manifest.json"), r#""id": "a"#, r#""id": "b"#),
            "which its files do not hold",
        ),
        (
            |one| fs::write(saved_log(one, 0), "{").unwrap(),
            "jsonl is cut short",
        ),
        (
            |one| fs::remove_file(saved_log(one, 0)).unwrap(),
            "jsonl is missing",
        ),
        (
            |one| replace(&saved_log(one, 0), "Done.", "Gone."),
            "its checksum differs",
        ),
    ];
    for (spoil, cause) in faults {
        let (old, new) = (with_sessions(2), Sandbox::new());
        run(&old, &["backup"]);
        let archive = old.home.join(DEFAULT);
        spoil(&snapshots(&archive, "claudecode")[0]);
        let told = new.fails(&["restore", text(&archive)]);
        assert!(told.contains(cause), "{cause}: {told}");
        assert_eq!(
            [0, 1].map(|number| log(&new, number).exists()),
            [false, true],
            "{cause}"
        );
        assert!(
            new.run(&["doctor", "--archive", text(&archive)])
                .stdout
                .contains(cause),
            "{cause}"
        );
        assert_eq!(listed(&old, &["claudecode"]).len(), 2, "{cause}");
    }
}

#[test]
fn an_archive_whose_marker_is_lost_or_newer_is_still_read() {
    let (old, new) = (with_sessions(1), Sandbox::new());
    run(&old, &["backup"]);
    let archive = old.home.join(DEFAULT);
    for (marker, cause) in [
        (Some(r#"{"version":2}"#), "is of version 2"),
        (Some("{"), "is cut short"),
        (None, "is missing"),
    ] {
        let path = archive.join("archive.json");
        marker
            .map_or_else(|| fs::remove_file(&path), |marker| fs::write(&path, marker))
            .unwrap();
        let output = new.run(&["list", "--json", "--archive", text(&archive)]);
        assert!(
            output.stderr.contains(cause) && output.stdout.contains(&id(0)),
            "{}",
            output.stderr
        );
    }
    assert!(old.run(&["backup"]).stderr.contains("written anew"));
}

#[test]
fn only_what_belongs_to_the_session_is_restored() {
    let (old, new) = (with_sessions(1), Sandbox::new());
    run(&old, &["backup"]);
    let snapshot = &snapshots(&old.home.join(DEFAULT), "claudecode")[0];
    for name in [
        "sessions/shop/memory/MEMORY.md",
        "sessions/.chatport/imports",
        "sessions/other/another.jsonl",
    ] {
        fs::create_dir_all(snapshot.join(name).parent().unwrap()).unwrap();
        fs::write(snapshot.join(name), "planted").unwrap();
        vouch_for(snapshot, name);
    }
    assert_eq!(run(&new, &["restore", text(snapshot)]), "written");
    assert!(new.files("").values().all(|bytes| bytes != b"planted"));
}

#[cfg(unix)]
#[test]
fn a_link_in_an_archive_is_not_followed() {
    let (old, new) = (with_sessions(1), Sandbox::new());
    run(&old, &["backup"]);
    let snapshot = &snapshots(&old.home.join(DEFAULT), "claudecode")[0];
    fs::remove_dir_all(snapshot.join("sessions")).unwrap();
    std::os::unix::fs::symlink(old.home.join(".claude/projects"), snapshot.join("sessions"))
        .unwrap();
    assert!(
        new.fails(&["restore", text(snapshot)])
            .contains("leads out of the archive")
    );
}

#[test]
fn rows_reach_only_the_sessions_own_tables_and_are_never_sql() {
    let home = Sandbox::new();
    example::copy(
        &snapshots(&example::folder(), "opencode")[0],
        &home,
        "received",
    );
    let database = home.database(".local/share/opencode/opencode.db", "opencode/schema.sql");
    let snapshot = home.home.join("received");
    let sound = fs::read_to_string(snapshot.join("rows.jsonl")).unwrap();
    let forge = |more: &str| {
        fs::write(snapshot.join("rows.jsonl"), sound.clone() + more).unwrap();
        vouch_for(&snapshot, "rows.jsonl");
    };
    forge(r#"{"table":"todo","columns":["a\"); DROP TABLE part; --"]}"#);
    assert!(
        home.fails(&["restore", "~/received", "--force"])
            .contains("is no name of a column")
    );

    forge(concat!(
        r#"{"table":"migration","columns":["id","time_completed"]}"#,
        "\n[\"planted\",1]\n",
        r#"{"table":"message","columns":["id","session_id","data"]}"#,
        "\n[\"planted\",\"ses_another\",\"{}\"]\n",
    ));
    assert_eq!(run(&home, &["restore", "~/received", "--force"]), "written");
    assert!(!rows(&database).contains("planted"));
}

/// A short, seeded run of what `fuzz/` does at length.
#[test]
fn no_manifest_does_harm() {
    let rounds = std::env::var("PROPTEST_CASES").map_or(12, |cases| cases.parse().unwrap());
    for (letter, sound) in SEEDS.iter().map(|seed| seed.split_at(1)) {
        for round in 0..rounds {
            let changed = (0..=round % 3).fold(sound.to_vec(), |bytes, change| {
                mutated(&bytes, 3 * round + change)
            });
            example::assert_harmless(&[letter, &changed].concat());
        }
    }
}
