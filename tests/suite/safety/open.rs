//! A copy that its client has open, or has archived.

use super::*;

#[cfg(target_os = "linux")]
mod running {
    use std::process::{Child, Command, Stdio};

    use super::*;

    /// A process that goes by a client's name, in a home, until this is dropped.
    struct Running(Child);

    impl Running {
        fn new(home: &Home, program: &str) -> Self {
            let link = home.home.join(program);
            let _ = std::os::unix::fs::symlink("/bin/sh", &link);
            let mut shell = Command::new(link);
            shell
                .args(["-c", "echo; read line"])
                .env_clear()
                .env("HOME", &home.home);
            let mut child = shell
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
            Self(child)
        }
    }

    impl Drop for Running {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).unwrap();
        }
    }

    #[test]
    fn a_session_that_is_open_in_omp_is_neither_updated_nor_undone() {
        let home = Home::new("omp", 2);
        home.all(&[]);
        let open = home.one(0, &[]);
        home.write(
            ".omp/agent/terminal-sessions/pts-1",
            format!("/shop\n{}\n", path_of(&open).display()),
        );
        let elsewhere = Running::new(&Home::new("omp", 0), "omp");
        assert_eq!(
            home.undo(&["--dry-run"]),
            "2 removed, 0 restored, 0 refused"
        );
        drop(elsewhere);

        let omp = Running::new(&home, "omp");
        let before = fs::read(path_of(&open)).unwrap();
        assert_eq!(home.undo(&["--force"]), "1 removed, 0 restored, 1 refused");
        home.grow(0);
        assert_eq!(home.all(&[]), "1 skipped, 1 written");
        assert_eq!(
            home.one(0, &["--dry-run"])["reason"],
            "its earlier session is open, so this is a new session"
        );
        assert_eq!(fs::read(path_of(&open)).unwrap(), before);
        drop(omp);
        assert_eq!(home.all(&[]), "1 unchanged, 1 updated");
    }

    #[test]
    fn a_running_opencode_gets_updates_and_loses_no_session() {
        let home = Home::new("opencode", 1);
        home.all(&[]);
        let opencode = Running::new(&home, "opencode");
        home.grow(0);
        assert_eq!(home.all(&[]), "1 updated");
        assert!(home.fails(&["undo", "--force"]).contains("quit OpenCode"));
        drop(opencode);
        assert_eq!(home.undo(&["--force"]), "0 removed, 1 restored, 0 refused");
    }
}

#[test]
fn a_session_that_is_open_in_claude_code_is_not_undone() {
    let home = Home::new("claudecode", 1);
    let copy = home.one(0, &[]);
    let marker = home.write(
        &format!(".claude/sessions/{}.json", std::process::id()),
        json!({"sessionId": copy["targetId"]}).to_string(),
    );
    assert_eq!(home.undo(&["--force"]), "0 removed, 0 restored, 1 refused");
    fs::remove_file(marker).unwrap();
    assert_eq!(home.undo(&["--force"]), "1 removed, 0 restored, 0 refused");
}

#[test]
fn resuming_what_is_there_needs_no_writer() {
    let home = Home::new("t3", 1);
    let thread = home.one(0, &[]);
    home.write(
        ".t3/userdata/server-runtime.json",
        json!({"pid": std::process::id()}).to_string(),
    );
    home.ok(&[
        "resume",
        thread["targetId"].as_str().unwrap(),
        "-t",
        "t3",
        "--print",
    ]);
    assert_eq!(home.undo(&["--force"]), "0 removed, 0 restored, 1 refused");
}

#[test]
fn an_archived_copy_is_not_reported_as_ready() {
    for target in ["dsh", "codex", "omp", "zcode"] {
        let home = Home::new(target, 1);
        let copy = home.one(0, &[]);
        let log = path_of(&copy);
        let move_to = |folder: &str| {
            home.write(
                &format!("{folder}/{}", log.file_name().unwrap().display()),
                fs::read(&log).unwrap(),
            );
            fs::remove_file(&log).unwrap();
        };
        match target {
            "dsh" => drop(home.write(
                ".dsh/storages/workspace.json",
                json!({"global": {"archivedSessionIds": [copy["targetId"]]}}).to_string(),
            )),
            "codex" => move_to(".codex/archived_sessions"),
            "omp" => move_to(".omp/agent/archive/sessions/-shop"),
            _ => Connection::open(&log)
                .unwrap()
                .execute_batch("UPDATE session SET time_archived = 1")
                .unwrap(),
        }
        let again = home.one(0, &[]);
        assert!(
            again["status"] == "skipped" && again["resume"].is_null(),
            "{target}: {again}"
        );
        assert_eq!(home.all(&[]), "1 skipped", "{target}");
        assert_eq!(
            home.undo(&["--force"]),
            "0 removed, 0 restored, 1 refused",
            "{target}"
        );
    }
}
