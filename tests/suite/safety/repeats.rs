//! Porting again is safe.

use std::time::{Duration, SystemTime};

use super::*;

fn set_modified(path: &Path, time: SystemTime) {
    fs::File::options()
        .write(true)
        .open(path)
        .unwrap()
        .set_modified(time)
        .unwrap();
}

/// Makes a log unreadable, and leaves its size and time as they are.
fn scramble(path: &Path) {
    let metadata = path.metadata().unwrap();
    fs::write(path, vec![b'?'; metadata.len() as usize]).unwrap();
    set_modified(path, metadata.modified().unwrap());
}

fn edit_journal(path: &Path, edit: impl Fn(&str) -> String) {
    fs::write(path, edit(&fs::read_to_string(path).unwrap())).unwrap();
}

#[test]
fn every_target_keeps_one_copy_and_updates_it_when_the_source_grows() {
    for target in [
        "codex", "opencode", "grok", "t3", "synara", "zcode", "omp", "pi", "dsh",
    ] {
        let home = Home::new(target, 2);
        assert_eq!(home.all(&["--validate"]), "2 written", "{target}");
        let before = home.contents();
        assert_eq!(home.all(&[]), "2 unchanged", "{target}");
        assert_eq!(home.contents(), before, "{target}");
        home.grow(1);
        assert_eq!(
            home.all(&["--validate"]),
            "1 unchanged, 1 updated",
            "{target}"
        );
        assert_eq!(home.copies(), [2, 4], "{target}");
        assert_eq!(home.runs(), [1, 2], "{target}");
    }
}

#[test]
fn a_continued_copy_is_never_replaced() {
    for target in ["codex", "opencode"] {
        let home = Home::new(target, 1);
        let first = home.one(0, &[]);
        home.carry_on(&first);
        assert_eq!(home.one(0, &[])["status"], "unchanged");
        home.grow(0);
        let second = home.one(0, &[]);
        assert!(
            second["status"] == "written" && second["reason"].to_string().contains("a new session"),
            "{second}"
        );
        assert_ne!(second["targetId"], first["targetId"]);
        home.grow(0);
        assert_eq!(home.one(0, &[])["targetId"], second["targetId"]);
        assert_eq!(home.copies(), [3, 6]);
    }
}

#[test]
fn a_second_run_parses_no_transcript() {
    let home = Home::new("dsh", 2);
    home.all(&[]);
    for number in 0..2 {
        scramble(&home.log(number));
    }
    assert_eq!(home.all(&[]), "2 unchanged");
}

#[test]
fn a_touched_file_is_read_once_and_changes_nothing() {
    let home = Home::new("codex", 2);
    home.carry_on(&home.one(0, &[]));
    home.one(1, &[]);
    for number in 0..2 {
        set_modified(
            &home.log(number),
            SystemTime::now() + Duration::from_secs(60),
        );
    }
    let before = home.contents();
    assert_eq!(home.all(&[]), "2 unchanged");
    assert_eq!(home.contents(), before);
    for number in 0..2 {
        scramble(&home.log(number));
    }
    assert_eq!(home.all(&[]), "2 unchanged");
}

#[test]
fn a_new_title_reaches_an_untouched_copy_and_makes_no_further_one() {
    let home = Home::new("codex", 2);
    home.carry_on(&home.one(0, &[]));
    home.one(1, &[]);
    for number in 0..2 {
        append(
            &home.log(number),
            &[json!({"type": "custom-title", "customTitle": "Renamed", "sessionId": id(number)})],
        );
    }
    assert_eq!(home.all(&[]), "1 unchanged, 1 updated");
    assert_eq!(home.ok(&["list", "codex"]).matches("Renamed").count(), 1);
}

#[test]
fn a_newer_converter_replaces_only_untouched_copies() {
    let home = Home::new("codex", 2);
    home.carry_on(&home.one(0, &[]));
    home.one(1, &[]);
    let this = concat!("\"converter\":\"", env!("CARGO_PKG_VERSION"));
    let older = "\"converter\":\"0.0.0";
    edit_journal(
        &home.home.join(".codex/sessions/.chatport/imports"),
        |text| text.replace(this, older),
    );
    assert_eq!(home.all(&[]), "1 unchanged, 1 updated");
    assert_eq!(home.all(&[]), "2 unchanged");
    assert_eq!(home.copies(), [2, 3]);
}

#[test]
fn porting_back_and_forth_makes_no_new_copies() {
    for target in ["codex", "opencode"] {
        let home = Home::new(target, 2);
        let to = |target| tally(&home.json(&["port", "--all", "--force", "--json", "-t", target]));
        assert_eq!(
            [to(target), to("claudecode"), to(target)],
            ["2 written", "2 skipped", "2 unchanged"]
        );
        let copy = home.one(0, &[]);
        let back = home.port(&[
            "-f",
            target,
            "-s",
            copy["targetId"].as_str().unwrap(),
            "-t",
            "claudecode",
        ]);
        assert_eq!(
            (&back["status"], &back["targetId"]),
            (&json!("unchanged"), &json!(id(0)))
        );

        home.carry_on(&copy);
        assert_eq!(to("claudecode"), "1 skipped, 1 updated");
        let before = home.contents();
        assert_eq!(
            [to(target), to("claudecode")],
            ["2 unchanged", "1 skipped, 1 unchanged"]
        );
        assert_eq!(home.contents(), before);
    }
}

#[test]
fn the_session_behind_an_imported_thread_is_no_original() {
    let home = Home::new("t3", 1);
    home.all(&["--agent", "codex"]);
    let back = home.json(&[
        "port",
        "--all",
        "--force",
        "--json",
        "-f",
        "codex",
        "-t",
        "claudecode",
    ]);
    assert_eq!(tally(&back), "1 skipped");
}

#[test]
fn copies_that_landed_just_before_a_crash_are_known_as_imports() {
    let home = Home::new("codex", 2);
    home.all(&[]);
    let unlanded = |text: &str| {
        text.split_inclusive('\n')
            .filter(|line| !line.starts_with("{\"landed"))
            .collect()
    };
    edit_journal(
        &home.home.join(".codex/sessions/.chatport/imports"),
        unlanded,
    );
    assert_eq!(
        tally(&home.json(&["port", "--all", "--force", "--json", "-t", "claudecode"])),
        "2 skipped"
    );
    assert_eq!(
        [home.all(&["--dry-run"]), home.all(&[])],
        ["2 unchanged", "2 unchanged"]
    );
}

#[test]
fn a_deleted_copy_comes_back_only_on_request() {
    let home = Home::new("pi", 2);
    let first = home.one(0, &[]);
    fs::remove_file(path_of(&first)).unwrap();
    assert_eq!(home.all(&[]), "1 skipped, 1 written");
    assert_eq!(home.one(0, &[])["targetId"], first["targetId"]);
    assert_eq!(
        home.json(&["undo", "--force", "--json"])["removed"][0]["id"],
        first["targetId"]
    );
    assert_eq!(home.all(&["--again"]), "2 written");
    assert_eq!(home.all(&[]), "2 unchanged");
    assert_eq!(home.copies(), [2; 3]);
}

#[test]
fn a_lost_ledger_changes_nothing_but_undo() {
    let home = Home::new("codex", 2);
    home.carry_on(&home.one(0, &[]));
    home.one(1, &[]);
    fs::remove_dir_all(home.home.join(LEDGER)).unwrap();
    assert_eq!(home.all(&[]), "2 unchanged");
    for number in 0..2 {
        home.grow(number);
    }
    assert_eq!(home.all(&[]), "1 updated, 1 written");
    assert_eq!(home.copies(), [3, 4, 4]);
}

#[test]
fn a_lost_journal_leads_to_no_overwrite_and_no_duplicate() {
    let stores = [
        ("codex", ".codex/sessions"),
        ("opencode", ".local/share/opencode"),
        ("markdown", "shop/out"),
    ];
    for (target, folder) in stores {
        let home = Home::new(target, 2);
        let out: &[&str] = if target == "markdown" {
            &["-o", "out"]
        } else {
            &[]
        };
        home.all(out);
        fs::remove_dir_all(home.home.join(folder).join(".chatport")).unwrap();
        fs::remove_dir_all(home.home.join(LEDGER)).unwrap();
        home.grow(0);
        let before = home.contents();
        assert_eq!(home.all(out), "2 skipped", "{target}");
        assert_eq!(home.contents(), before, "{target}");
        assert_eq!(
            home.all(&[out, &["--again"]].concat()),
            "2 written",
            "{target}"
        );
        assert_eq!(home.all(out), "2 unchanged", "{target}");
    }
}

#[test]
fn a_copied_or_moved_store_keeps_its_provenance_and_its_old_place_is_left_alone() {
    let home = Home::new("dsh", 2);
    home.all(&[]);
    let old = home.files(".dsh");
    for (path, bytes) in &old {
        home.write(
            &format!(
                "copy/{}",
                path.strip_prefix(home.home.join(".dsh")).unwrap().display()
            ),
            bytes,
        );
    }
    home.grow(0);
    assert_eq!(
        home.all(&["-o", "~/copy/sessions"]),
        "1 unchanged, 1 updated"
    );
    assert_eq!(home.files(".dsh"), old);
    fs::rename(home.home.join("copy"), home.home.join("moved")).unwrap();
    home.grow(1);
    assert_eq!(
        home.all(&["-o", "~/moved/sessions"]),
        "1 unchanged, 1 updated"
    );
    assert!(!home.home.join("copy").exists());
}

#[test]
fn a_chosen_id_never_takes_the_place_of_another_session() {
    let home = Home::new("codex", 2);
    let chosen = ["--id", "bbbbbbbb-0000-4000-8000-000000000000"];
    let clash = |number| home.fails(&home.porting(&[&["-s", &id(number)], &chosen[..]].concat()));
    let first = home.one(0, &chosen);
    assert!(clash(1).contains("already has a session"));
    home.grow(0);
    assert_eq!(home.one(0, &chosen)["status"], "updated");
    home.carry_on(&first);
    set_modified(&home.log(0), SystemTime::UNIX_EPOCH);
    assert_eq!(home.one(0, &chosen)["status"], "unchanged");
    home.grow(0);
    assert!(clash(0).contains("already has a session"));
    assert_eq!(home.copies(), [5]);
}

#[test]
fn ids_are_the_same_in_every_release_and_differ_by_shaping_flags() {
    let home = Home::new("pi", 1);
    assert_eq!(
        home.one(0, &[])["targetId"],
        "2a70d931-6fcd-5e39-aa14-d9b5d1646d27"
    );
    assert_eq!(home.one(0, &["--tail"])["status"], "written");
    home.write(
        "shop/in.json",
        r#"{"version": 2, "messages": [{"role": "user", "text": "Hello"}]}"#,
    );
    assert_eq!(
        home.port(&["-s", "in.json", "-t", "pi", "--cwd", "."])["sourceId"],
        "f62491d3664bc8a0"
    );
}

#[test]
fn list_and_info_say_where_an_import_came_from() {
    let home = Home::new("dsh", 1);
    let copy = home.one(0, &[]);
    assert!(
        home.ok(&["info", "dsh", copy["targetId"].as_str().unwrap()])
            .contains(&id(0))
    );
    assert!(home.ok(&["list", "dsh", "--json"]).contains(&id(0)));
    assert!(home.ok(&["list", "dsh"]).contains("claudecode"));
}
