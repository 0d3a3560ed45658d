//! Golden files: what each client's recording is read as, and what one conversation is written as, ids included.
//! After a change that is meant, `INSTA_UPDATE=always cargo test golden` writes them again.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io;
use std::path::Path;

use chatport::Environment;
use chatport::catalog::{Catalog, Filter, Source};
use chatport::clients::{self, CLIENTS};
use chatport::export::Format;
use chatport::port::{self, Batch, Options, Original, Output, Target};
use chatport::ucf::json::{self, Layout};
use chatport::ucf::{Notes, Timestamp};

use crate::home::{Home, writable};
use crate::sandbox::{fixture, rows};

/// Each client's recordings under `fixtures/`: stores, or dumps of the database at the second path.
const RECORDINGS: [(&str, &str, Option<&str>); 11] = [
    ("claudecode", "claudecode", None),
    ("codex", "codex", None),
    ("dsh", "dsh/v0", None),
    ("dsh", "dsh/v4", None),
    ("grok", "grok", None),
    ("omp", "omp", None),
    ("pi", "pi", None),
    (
        "opencode",
        "opencode/recorded.sql",
        Some("recorded/opencode.db"),
    ),
    (
        "opencode",
        "opencode/recorded-v2.sql",
        Some("recorded/opencode.db"),
    ),
    ("t3", "t3/recorded.sql", Some("recorded/state.sqlite")),
    ("zcode", "zcode/snapshot.json", None),
];
/// No registry offers it, so it has never been recorded.
const UNRECORDED: &str = "synara";

fn assert_golden(name: &str, text: &str) {
    insta::with_settings!({ snapshot_path => "files", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name.replace(['/', '.'], "-"), text);
    });
}

#[test]
fn each_recording_is_read_as_before() {
    for (name, recording, database) in RECORDINGS {
        let home = Home::new();
        let mut environment = home.0.environment();
        environment.variables.insert(
            "CODEX_HOME".into(),
            fixture("t3/codex").to_str().unwrap().into(),
        );
        let path = database.map_or(fixture(recording), |database| {
            home.0.database(database, recording);
            home.0.home.join(database)
        });
        let is_one_file = database.is_none() && path.is_file();
        let sources = [Source::new(
            clients::named(name).unwrap(),
            &environment,
            (!is_one_file).then_some(&path),
        )];
        let entries = if is_one_file {
            Vec::from_iter(sources[0].store.entry_at(&path).unwrap())
        } else {
            Catalog::of(&sources, &Filter::default())
                .listings
                .into_iter()
                .map(|listing| listing.entry)
                .collect()
        };
        assert!(!entries.is_empty(), "{recording}");
        let mut text = Vec::new();
        for entry in entries {
            let mut notes = Notes::default();
            let session = sources[0].read(&entry, &mut notes).unwrap();
            text.extend(
                format!(
                    "{:?}\nNotes({:?})\n",
                    sources[0].store.summary(&entry).unwrap(),
                    BTreeMap::from_iter(notes.iter())
                )
                .bytes(),
            );
            json::write(&mut text, &session, Layout::OneLine).unwrap();
        }
        let text = String::from_utf8(text)
            .unwrap()
            .replace(r#"{"id":"m"#, "\n{\"id\":\"m");
        assert_golden(&format!("read {recording}").replace(' ', "-"), &text);
    }
    let is_recorded =
        |name: &str| name == UNRECORDED || RECORDINGS.iter().any(|(client, ..)| *client == name);
    assert!(CLIENTS.iter().all(|client| is_recorded(client.name)));
}

/// Ports the conversation that has everything, and gives the report and all that it added to the home.
fn written(target: &Target, options: &Options) -> String {
    let home = Home::new();
    home.0.database(".codex/state_5.sqlite", "codex/schema.sql");
    if options
        .write
        .choices
        .iter()
        .any(|(option, value)| option.name == "opencode-format" && value == "v2")
    {
        home.install_opencode_2();
    }
    let environment = Environment {
        now: Timestamp::parse("2026-03-05T00:00:00Z").unwrap(),
        ..home.0.environment()
    };
    let before = home.0.files("");
    let batch = Batch::Files(vec![fixture("ucf/every-kind.json")]);
    let options = Options {
        force: true,
        validate: true,
        ..options.clone()
    };
    let outcome = port::port_all(
        &environment,
        batch,
        &Filter::default(),
        target,
        &options,
        &mut io::sink(),
        &|_, _| {},
    );
    let mut text = format!("{:#}\n", serde_json::to_value(outcome.unwrap()).unwrap());
    for (path, bytes) in home.0.files("") {
        let name = path.strip_prefix(&home.0.home).unwrap().to_str().unwrap();
        if name.contains("chatport") || name.ends_with("-wal") || name.ends_with("-shm") {
            continue;
        }
        if bytes.starts_with(b"SQLite format") {
            let rows = rows(&rusqlite::Connection::open(&path).unwrap());
            for row in rows
                .lines()
                .filter(|row| !row.split(':').next().unwrap().contains("migration"))
            {
                writeln!(text, "{name} {row}").unwrap();
            }
        } else if before.get(&path) != Some(&bytes) {
            let bytes = zstd::decode_all(&*bytes).unwrap_or(bytes);
            let content = String::from_utf8(bytes)
                .unwrap_or_else(|error| format!("{} bytes", error.as_bytes().len()));
            writeln!(text, "==> {name}\n{content}").unwrap();
        }
    }
    text.replace(home.0.home.to_str().unwrap(), "~")
        .replace(env!("CARGO_PKG_VERSION"), "VERSION")
}

#[test]
fn each_client_is_written_as_before() {
    for client in writable() {
        let target = Target::Client { client, path: None };
        assert_golden(
            &format!("write-{}", client.name),
            &written(&target, &Options::default()),
        );
        for &option in client.options() {
            for value in option.values {
                let mut options = Options::default();
                options.write.choices.push((option, value.name.into()));
                assert_golden(
                    &format!("write-{}-{}", client.name, value.name),
                    &written(&target, &options),
                );
            }
        }
    }
}

#[test]
fn each_format_is_exported_as_before() {
    let environment = Environment::with_home(Path::new("/nowhere"));
    for &format in Format::ALL {
        let original = Original::from_file(&fixture("ucf/every-kind.json")).unwrap();
        let target = Target::Export {
            format,
            output: Output::Stream,
        };
        let mut text = Vec::new();
        port::port(
            &environment,
            original,
            &target,
            &Options::default(),
            &mut text,
        )
        .unwrap();
        assert_golden(
            &format!("export-{}", format.name()),
            &String::from_utf8(text).unwrap(),
        );
    }
}
