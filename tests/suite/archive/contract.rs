//! What holds for every client, of what chatport wrote and of what the client recorded.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::{example, listed, run, text};
use crate::home::{Home, homes};
use crate::sandbox::{Sandbox, fixture};

/// Each session that is listed, as UCF.
fn sessions(sandbox: &Sandbox, more: &[&str]) -> BTreeMap<String, Value> {
    let read = |row: &Value| {
        let [client, id] = ["source", "id"].map(|key| row[key].as_str().unwrap());
        let args = [
            "port",
            "-f",
            client,
            "-s",
            id,
            "-t",
            "json",
            "--keep-secrets",
            "-o",
            "-",
        ];
        (
            format!("{client} {id}"),
            sandbox.json(&[&args, more].concat()),
        )
    };
    listed(sandbox, more).iter().map(read).collect()
}

/// The files under a home's folder, by their paths from the home.
fn files(sandbox: &Sandbox, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    let all = sandbox
        .files(folder)
        .into_iter()
        .filter(|(path, _)| !text(path).contains(".chatport"));
    all.map(|(path, bytes)| (path.strip_prefix(&sandbox.home).unwrap().into(), bytes))
        .collect()
}

#[test]
fn every_client_gets_its_session_back_and_can_lose_it_again() {
    for ((client, Home(old)), ((_, Home(new)), (_, Home(moved)))) in
        homes().zip(homes().zip(homes()))
    {
        let (name, source) = (client.name, fixture("ucf/every-kind.json"));
        let copy = old.port(&["-s", text(&source), "-t", name, "--cwd", "."]);
        let archive = old.home.join("archive");
        let archive = text(&archive);
        let written = run(&old, &["backup", archive, "-f", name]);
        assert!(
            written.split(' ').all(|status| status == "written"),
            "{name}: {written}"
        );
        let unchanged = written.replace("written", "unchanged");
        assert_eq!(run(&old, &["backup", archive]), unchanged, "{name}");
        let original = sessions(&old, &[]);
        assert_eq!(original.len(), 1, "{name}");
        assert_eq!(sessions(&new, &["--archive", archive]), original, "{name}");

        assert_eq!(
            run(&new, &["restore", archive, "--dry-run"]),
            written,
            "{name}"
        );
        assert_eq!(listed(&new, &[]).len(), 0, "{name}");
        assert_eq!(
            run(&new, &["restore", archive, "--force"]),
            written,
            "{name}"
        );
        assert_eq!(run(&new, &["restore", archive]), unchanged, "{name}");
        assert_eq!(sessions(&new, &[]), original, "{name}");
        assert_eq!(
            listed(&new, &[])[0]["importedFrom"],
            listed(&old, &[])[0]["importedFrom"],
            "{name}"
        );
        assert_eq!(run(&new, &["backup", archive]), unchanged, "{name}");
        for _ in written.split(' ') {
            new.ok(&["undo", "--force"]);
        }
        assert_eq!(listed(&new, &[]).len(), 0, "{name}");
        assert_eq!(new.file_names_with(".chatport/"), [""; 0], "{name}");

        let rule = format!("{}={}", text(&old.home), text(&moved.home));
        assert_eq!(
            run(&moved, &["restore", archive, "--force", "--cwd", &rule]),
            written,
            "{name}"
        );
        let [row] = &listed(&moved, &["--here"])[..] else {
            panic!("{name}")
        };
        assert_eq!(row["id"], copy["targetId"], "{name}");
        for (after, before) in sessions(&moved, &[]).values().zip(original.values()) {
            assert_eq!(after["messages"], before["messages"], "{name}");
        }
    }
}

impl Sandbox {
    fn file_names_with(&self, part: &str) -> Vec<String> {
        self.files("")
            .keys()
            .map(|path| text(path).to_owned())
            .filter(|path| path.contains(part))
            .collect()
    }
}

fn recorded() -> Sandbox {
    let sandbox = Sandbox::new();
    for (from, to) in [
        ("claudecode/projects", ".claude/projects"),
        ("codex/sessions", ".codex/sessions"),
        ("t3/codex/sessions", ".codex/sessions"),
        ("dsh/v4/sessions", ".dsh/sessions"),
        ("grok/sessions", ".grok/sessions"),
        ("omp/sessions", ".omp/agent/sessions"),
        ("pi/sessions", ".pi/agent/sessions"),
    ] {
        example::copy(&fixture(from), &sandbox, to);
    }
    sandbox.database(".local/share/opencode/opencode.db", "opencode/recorded.sql");
    sandbox.database(".t3/userdata/state.sqlite", "t3/recorded.sql");
    sandbox
}

#[test]
fn recorded_sessions_come_back_with_their_bytes() {
    let (old, Home(new)) = (recorded(), Home::new());
    let archive = old.home.join("archive");
    run(&old, &["backup", text(&archive)]);
    let original = sessions(&old, &[]);
    assert!(original.len() >= 15);
    assert_eq!(sessions(&new, &["--archive", text(&archive)]), original);

    run(&new, &["restore", text(&archive), "--force"]);
    for folder in [
        ".claude/projects",
        ".codex/sessions",
        ".dsh/sessions",
        ".pi/agent/sessions",
    ] {
        assert_eq!(files(&new, folder), files(&old, folder), "{folder}");
    }
    let messages = |sessions: BTreeMap<String, Value>| {
        Vec::from_iter(
            sessions
                .into_iter()
                .map(|(name, ucf)| (name, ucf["messages"].clone())),
        )
    };
    assert_eq!(messages(sessions(&new, &[])), messages(original));
}

#[test]
fn recorded_sessions_move_from_windows() {
    let (old, Home(windows), Home(new)) = (recorded(), Home::new(), Home::new());
    let [first, second] = ["first", "second"].map(|name| old.home.join(name));
    let count = run(&old, &["backup", text(&first)]).split(' ').count();
    // The command line would take a path of another system for a relative one.
    let archive = chatport::archive::Archive::open(&first).unwrap();
    let environment = windows.environment();
    let sources = archive.sources(&environment);
    let all = sources.iter().flat_map(|source| {
        source
            .store
            .entries()
            .unwrap()
            .into_iter()
            .map(move |entry| (source, entry))
    });
    let cwd = vec![chatport::port::CwdRule {
        old: Some("/home/dev/shop".into()),
        new: r"C:\Users\dév\shop".into(),
    }];
    let options = chatport::port::Options {
        force: true,
        cwd,
        ..Default::default()
    };
    let restored = chatport::archive::restore(
        &environment,
        &archive,
        &Vec::from_iter(all),
        &options,
        &|_, _| (),
    );
    assert!(!restored.outcome.has_failures(), "{restored:?}");

    assert_eq!(
        run(&windows, &["backup", text(&second)]).split(' ').count(),
        count
    );
    run(
        &new,
        &[
            "restore",
            text(&second),
            "--force",
            "--cwd",
            &format!(r"C:\Users\dév={}", text(&new.home)),
        ],
    );
    let ids = |rows: Vec<Value>| {
        std::collections::BTreeSet::from_iter(rows.iter().map(|row| row["id"].to_string()))
    };
    assert_eq!(ids(listed(&new, &["--here"])), ids(listed(&old, &[])));
}
