//! What every registered client's store promises.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use chatport::catalog::{self, Catalog, Filter, Query};
use chatport::clients::{CLIENTS, Client, Entry, StoreKind};
use chatport::port::{Options, Report};
use chatport::ucf::{Author, Block, Message, Session, Timestamp};

use super::generate::{conversation, samples};
use super::{answer, prompt, session};
use crate::home::{Home, homes, writable};

fn ported(home: &Home, client: &'static Client, session: &Session) -> (Report, Entry) {
    let session = Session {
        id: Some("one".into()),
        ..session.clone()
    };
    let report = home.port(home.original(&session), client, Options::default());
    let entry = home
        .source(client)
        .store
        .find(report.target_id.as_ref().unwrap())
        .unwrap()
        .unwrap();
    (report, entry)
}

fn set_age(path: &Path, seconds: u64) {
    let time = SystemTime::now() - Duration::from_secs(seconds);
    for file in walkdir::WalkDir::new(path)
        .into_iter()
        .flatten()
        .filter(|file| file.file_type().is_file())
    {
        File::options()
            .write(true)
            .open(file.path())
            .unwrap()
            .set_modified(time)
            .unwrap();
    }
}

fn greeting(home: &Home) -> PathBuf {
    home.0.write(
        "shop/in.json",
        r#"{"version": 2, "messages": [{"role": "user", "text": "Hello"}]}"#,
    )
}

#[test]
fn names_and_aliases_are_distinct_and_a_writer_is_there_if_promised() {
    let home = Home::new();
    for client in CLIENTS {
        for name in [client.name].iter().chain(client.aliases) {
            assert_eq!(chatport::clients::named(name), Some(*client));
        }
        let has_writer = home
            .source(client)
            .store
            .writer(&Default::default())
            .is_ok();
        assert_eq!(has_writer, client.writing.is_some(), "{}", client.name);
        assert!(
            client
                .relatives
                .iter()
                .all(|relative| relative.relatives.contains(client)),
            "{}",
            client.name
        );
    }
}

#[test]
fn a_change_in_a_subagent_alone_changes_the_fingerprint() {
    let with_child = |said: &[&str]| {
        let child = session(
            [prompt("Count")]
                .into_iter()
                .chain(said.iter().map(|text| answer(text))),
        );
        let child = Session {
            children: vec![child],
            ..session([prompt("Delegate"), answer("Yes")])
        };
        Session {
            children: vec![child],
            ..session([prompt("Go"), answer("Done")])
        }
    };
    for (client, home) in homes() {
        let (_, entry) = ported(&home, client, &with_child(&["herons"]));
        let fingerprint = || home.source(client).store.fingerprint(&entry).unwrap();
        let before = fingerprint();
        assert_eq!(fingerprint(), before, "{}", client.name);
        let log = home.file_holding("herons").unwrap();
        // The rows may still be in the side file of the database.
        let is_database =
            log.with_extension("") == home.source(client).store.root().with_extension("");
        if is_database {
            ported(&home, client, &with_child(&["herons", "egrets"]));
        } else {
            set_age(&log, 60);
        }
        assert_ne!(fingerprint(), before, "{}", client.name);
    }
}

#[test]
fn a_list_shows_the_title_folder_and_time_of_the_whole_session_however_long_its_last_message() {
    let march = Timestamp::parse("2026-03-04T10:00:00Z").unwrap();
    for (client, length) in
        writable().flat_map(|client| [10, 300_000].map(|length| (client, length)))
    {
        let home = Home::new();
        let mut messages = [prompt("Go"), answer(&"a ".repeat(length))];
        for (minutes, message) in (0..).zip(&mut messages) {
            match message {
                Message::Input(input) => input.time = Some(Timestamp(march.0 + minutes * 60_000)),
                Message::Step(step) => step.time = Some(Timestamp(march.0 + minutes * 60_000)),
                Message::Compaction(_) => {}
            }
        }
        let (report, _) = ported(&home, client, &session(messages));
        let whole = home.read(&report).0;
        let sources = [home.source(client)];
        let listed = Catalog::of(&sources, &Filter::default())
            .listings
            .remove(0)
            .summary;
        assert_eq!(
            (&listed.title, &listed.cwd),
            (&whole.title, &whole.cwd),
            "{}",
            client.name
        );
        // Synara would archive a thread that seems idle, so it is given the time of the port.
        let lag = listed.updated_at.unwrap().0.abs_diff(march.0 + 60_000);
        assert!(
            lag < 1000 || client.name == "synara",
            "{}: {lag} ms",
            client.name
        );
    }
}

#[test]
fn of_two_copies_of_a_session_the_newer_wins() {
    for (client, home) in homes() {
        let (_, entry) = ported(&home, client, &session([prompt("Go"), answer("Done")]));
        let root = home.source(client).store.root().to_owned();
        if home.source(client).store.kind() != StoreKind::Folder {
            continue;
        }
        let first = root.join(
            entry
                .path
                .strip_prefix(&root)
                .unwrap()
                .iter()
                .next()
                .unwrap(),
        );
        let second = root.join("--elsewhere--");
        for (path, bytes) in home.0.files(first.to_str().unwrap()) {
            home.0.write(
                second
                    .join(path.strip_prefix(&first).unwrap())
                    .to_str()
                    .unwrap(),
                bytes,
            );
        }
        for (older, newer) in [(&first, &second), (&second, &first)] {
            set_age(older, 120);
            set_age(newer, 60);
            let found = home.source(client).store.find(&entry.id).unwrap().unwrap();
            assert!(found.path.starts_with(newer), "{}", client.name);
            assert_eq!(
                home.source(client).store.entries().unwrap(),
                [found],
                "{}",
                client.name
            );
        }
    }
}

#[test]
fn whatever_a_read_shows_a_search_finds() {
    for client in writable() {
        for session in samples(conversation(), 2) {
            let home = Home::new();
            let (report, _) = ported(&home, client, &session);
            let whole = home.read(&report).0;
            let mut texts = Vec::new();
            for message in &whole.messages {
                match message {
                    Message::Input(input) if input.author != Author::Harness => {
                        texts.extend(input.texts())
                    }
                    Message::Step(step) => {
                        texts.extend(step.blocks.iter().filter_map(|block| match block {
                            Block::Text(text) => Some(text),
                            Block::Call(call) => Some(&call.result.as_ref()?.text),
                            Block::Reasoning(_) => None,
                        }))
                    }
                    _ => {}
                }
            }
            let sources = [home.source(client)];
            for text in texts.into_iter().filter(|text| !text.is_blank()).take(12) {
                let phrase: String = text.decode().trim().chars().take(30).collect();
                let hits =
                    catalog::search(&sources, &Filter::default(), &Query::text(&phrase).unwrap())
                        .hits;
                assert_eq!(hits.len(), 1, "{}: {phrase:?}", client.name);
            }
        }
    }
}

#[test]
fn a_port_to_another_place_says_how_to_resume_from_there() {
    for (client, home) in homes() {
        greeting(&home);
        let store = home.source(client).store;
        let elsewhere = home.0.home.join("elsewhere");
        let named = if store.kind() == StoreKind::Database {
            home.0
                .write("elsewhere/other.db", fs::read(store.root()).unwrap())
        } else {
            elsewhere.clone()
        };
        let output = home.0.run(&[
            "port",
            "--force",
            "-s",
            "in.json",
            "-t",
            client.name,
            "-o",
            named.to_str().unwrap(),
        ]);
        let (_, steps) = output.stderr.split_once("Resume:").expect(&output.stderr);
        let steps = steps.split("note:").next().unwrap();
        assert!(
            steps.contains(elsewhere.to_str().unwrap()),
            "{}: {steps}",
            client.name
        );
    }
}

#[test]
fn an_output_with_the_name_of_a_file_never_becomes_a_folder() {
    for (client, name) in
        writable().flat_map(|client| ["out.jsonl", "out.json"].map(|name| (client, name)))
    {
        let home = Home::new();
        greeting(&home);
        let output = home.0.run(&[
            "port",
            "--force",
            "-s",
            "in.json",
            "-t",
            client.name,
            "-o",
            name,
        ]);
        let path = home.0.project.join(name);
        assert!(
            if output.code == Some(0) {
                path.is_file()
            } else {
                !path.exists()
            },
            "{} {name}",
            client.name
        );
    }
}

#[test]
fn settings_that_cannot_be_read_are_reported() {
    let settings = [
        ("codex", ".codex/config.toml"),
        ("claudecode", ".claude/settings.json"),
        ("opencode", ".config/opencode/opencode.json"),
        ("grok", ".grok/config.toml"),
        ("t3", ".t3/userdata/settings.json"),
        ("synara", ".synara/userdata/settings.json"),
        ("zcode", ".zcode/cli/config.json"),
        ("omp", ".omp/agent/config.yml"),
        ("pi", ".pi/agent/settings.json"),
        ("dsh", ".dsh/settings.yaml"),
    ];
    for client in writable() {
        let (_, file) = settings
            .iter()
            .find(|(name, _)| *name == client.name)
            .expect(client.name);
        let home = Home::new();
        greeting(&home);
        let port = [
            "port",
            "--force",
            "--again",
            "-s",
            "in.json",
            "-t",
            client.name,
            "--cwd",
            ".",
        ];
        home.0.ok(&port);
        let path = home.0.write(file, "{ key: 'sk-kept-quiet', [");
        for told in [
            home.0.run(&port).stderr,
            home.0.run(&["doctor", client.name]).stdout,
        ] {
            assert!(
                told.contains(path.to_str().unwrap()) && !told.contains("sk-kept"),
                "{}: {told}",
                client.name
            );
        }
    }
}

#[test]
fn an_option_that_means_nothing_for_the_target_is_refused() {
    let home = Home::new();
    greeting(&home);
    let port = |target: &str, flags: &[&str]| {
        home.0
            .run(&[&["port", "--dry-run", "-s", "in.json", "-t", target], flags].concat())
            .code
    };
    for client in writable() {
        assert_eq!(
            port(client.name, &["--reasoning"]),
            Some(2),
            "{}",
            client.name
        );
        home.0.write(".codex/work.config.toml", "");
        for option in chatport::clients::options() {
            let expected = if client.options().contains(&option) {
                0
            } else {
                2
            };
            let flags = [
                &*format!("--{}", option.name),
                option.values.first().map_or("work", |value| value.name),
            ];
            assert_eq!(
                port(client.name, &flags),
                Some(expected),
                "{} {flags:?}",
                client.name
            );
        }
    }
    assert_eq!(
        [
            port("md", &["--reasoning"]),
            port("md", &["--agent", "codex"])
        ],
        [Some(0), Some(2)]
    );
}
