//! The commands that read, on an archive and on a folder of UCF files.

use std::fs;

use serde_json::Value;

use super::{example, id, listed, log, run, text, with_sessions};
use crate::sandbox::Sandbox;

/// The example is an archive of version 1, which every later release has to open.
#[test]
fn the_example_is_read_with_no_agent_installed() {
    let (home, archive) = (Sandbox::new(), example::folder());
    let archive = ["--archive", text(&archive)];
    assert!(home.run(&["list"]).stderr.contains("examples/archive"));
    let rows = listed(&home, &[&archive[..], &["--counts"]].concat());
    let any = |holds: fn(&Value) -> bool| rows.iter().any(holds);
    assert_eq!(rows.len(), 5);
    assert!(
        any(|row| row["compactions"] == 1)
            && any(|row| row["children"] == 1)
            && any(|row| row["superseded"] == true)
    );

    let ok = |args: &[&str]| home.ok(&[args, &archive].concat());
    assert!(ok(&["search", "lynx-2"]).contains("subagent"));
    assert!(ok(&["sources"]).contains("opencode"));
    assert!(!ok(&["doctor"]).contains("error"));
    let id = rows[0]["id"].as_str().unwrap();
    assert!(ok(&["info", id]).contains(id));
    assert!(ok(&["port", "-s", id, "-t", "markdown"]).starts_with("# "));
    assert!(ok(&["resume", id, "-t", "omp", "--cwd", ".", "--print"]).contains("omp --resume"));
    assert_eq!(listed(&home, &[]).len(), 1);
}

#[test]
fn what_only_the_default_archive_has_is_found_and_resumed() {
    let home = with_sessions(2);
    run(&home, &["backup"]);
    let whole = fs::read(log(&home, 0)).unwrap();
    fs::remove_file(log(&home, 0)).unwrap();
    assert_eq!(
        [
            listed(&home, &[]).len(),
            listed(&home, &["claudecode"]).len()
        ],
        [2, 2]
    );
    let mut marked = listed(&home, &[]);
    marked.retain(|row| row["onlyInBackup"] == true);
    assert_eq!(
        Vec::from_iter(marked.iter().map(|row| &row["id"])),
        [&id(0)]
    );
    assert_eq!(home.ok(&["list"]).matches("[backup] ").count(), 1);
    assert!(
        home.ok(&["search", "Question 0 of 0", "--json"])
            .contains(&id(0))
    );
    assert_eq!(
        run(&home, &["port", "--all", "-t", "pi", "--dry-run"]),
        "written"
    );

    assert!(
        home.ok(&["resume", &id(0), "--print"])
            .contains(&format!("claude --resume {}", id(0)))
    );
    assert_eq!(fs::read(log(&home, 0)).unwrap(), whole);
    assert_eq!(listed(&home, &[]).len(), 2);
    assert!(!home.ok(&["list"]).contains("[backup]"));
}

#[test]
fn one_snapshot_is_an_archive_too() {
    let (home, teammate) = (with_sessions(2), Sandbox::new());
    let snapshot = home.json(&["backup", "--json"])["sessions"][1]["path"].take();
    example::copy(snapshot.as_str().unwrap().as_ref(), &teammate, "received");
    assert_eq!(
        run(&teammate, &["restore", "~/received", "--cwd", "."]),
        "written"
    );
    assert_eq!(listed(&teammate, &["--here"])[0]["id"], id(1));
}

#[test]
fn a_folder_of_ucf_files_is_listed_and_searched() {
    let (home, other) = (with_sessions(2), Sandbox::new());
    let folder = home.home.join("exports");
    home.ok(&["port", "--all", "-t", "json", "-o", text(&folder)]);
    assert_eq!(listed(&other, &["--archive", text(&folder)]).len(), 2);
    let found = other.ok(&[
        "search",
        "Question 0 of 1",
        "--json",
        "--archive",
        text(&folder),
    ]);
    assert!(found.contains(&id(1)) && !found.contains(&id(0)));

    home.write("exports/notes.json", "{");
    let output = other.run(&["list", "--archive", text(&folder)]);
    assert!(output.stderr.contains("notes.json") && output.stdout.contains("Question 0 of 1"));
    assert!(
        other
            .fails(&["list", "--archive", "."])
            .contains("is no archive")
    );
}
