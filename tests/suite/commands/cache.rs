//! Lists and searches give the same with the cache as without it, whatever has happened to either side.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{codex_session, id, three_sessions};
use crate::home::{Home, writable};
use crate::sandbox::{Output, Sandbox, fixture};

fn cache_file(sandbox: &Sandbox) -> PathBuf {
    sandbox.cache.path().join("chatport/sessions.sqlite")
}

fn cache_holds(sandbox: &Sandbox, text: &str) -> bool {
    memchr::memmem::find(&fs::read(cache_file(sandbox)).unwrap(), text.as_bytes()).is_some()
}

fn facts(sandbox: &Sandbox) -> i64 {
    let cache = rusqlite::Connection::open(cache_file(sandbox)).unwrap();
    cache
        .query_row("SELECT count(*) FROM facts", [], |row| row.get(0))
        .unwrap()
}

fn set_time(path: &Path, time: SystemTime) {
    File::options()
        .write(true)
        .open(path)
        .unwrap()
        .set_modified(time)
        .unwrap();
}

/// Dates back the files that were just written, since the cache keeps nothing of those.
fn settle(sandbox: &Sandbox) {
    let hour_ago = SystemTime::now() - Duration::from_secs(3600);
    for path in sandbox.files("").keys() {
        if path.metadata().unwrap().modified().unwrap() > hour_ago {
            set_time(path, hour_ago - Duration::from_secs(60));
        }
    }
}

/// What a command prints, which is checked to be the same without the cache.
#[track_caller]
fn agreed(sandbox: &Sandbox, args: &[&str]) -> String {
    let [with, without] =
        ["", "1"].map(|off| Output::of(sandbox.command(args).env("CHATPORT_NO_CACHE", off)));
    assert_eq!(
        (with.code, &with.stdout, &with.stderr),
        (without.code, &without.stdout, &without.stderr),
        "{args:?}"
    );
    with.stdout
}

fn fill(sandbox: &Sandbox) {
    settle(sandbox);
    sandbox.ok(&["list"]);
    assert_eq!(agreed(sandbox, &["search", "albatross"]), "");
}

fn replace_in(path: &Path, old: &str, new: &str) {
    fs::write(path, fs::read_to_string(path).unwrap().replace(old, new)).unwrap();
}

#[test]
fn every_clients_store_is_indexed_and_its_changes_are_seen() {
    for client in writable() {
        let Home(sandbox) = Home::new();
        let log = codex_session(&sandbox, 1, &sandbox.project, "Write about herons");
        let source = sandbox.write("source.jsonl", fs::read(&log).unwrap());
        fs::remove_file(log).unwrap();
        let port = || {
            sandbox.port(&[
                "-f",
                "codex",
                "-s",
                source.to_str().unwrap(),
                "-t",
                client.name,
            ])
        };
        let search = |word| {
            agreed(&sandbox, &["search", word, "-f", client.name, "--json"]).contains("snippet")
        };
        port();
        fill(&sandbox);
        assert!(facts(&sandbox) > 0, "{}", client.name);
        assert_eq!(
            [search("partial refunds"), search("pelican")],
            [true, false],
            "{}",
            client.name
        );
        replace_in(&source, "partial refunds", "pelican refunds");
        port();
        assert!(search("pelican"), "{}", client.name);
        settle(&sandbox);
        assert!(search("pelican"), "{}", client.name);
        agreed(&sandbox, &["list", "--json"]);
    }
}

#[test]
fn each_session_is_indexed_once() {
    let sandbox = three_sessions();
    fill(&sandbox);
    let cache = rusqlite::Connection::open(cache_file(&sandbox)).unwrap();
    let indexed = || {
        cache
            .query_row(
                "SELECT count(*), total(rowid) FROM facts WHERE kind = 2",
                [],
                |row| Ok((row.get::<_, i64>(0)?, row.get::<_, f64>(1)?)),
            )
            .unwrap()
    };
    let before = indexed();
    assert!(agreed(&sandbox, &["search", "herons"]).contains(&id(3)));
    assert_eq!((before.0, indexed()), (3, before));
}

#[cfg(unix)]
#[test]
fn a_change_that_keeps_a_logs_size_and_time_is_seen() {
    let sandbox = three_sessions();
    let log = codex_session(&sandbox, 4, &sandbox.project, "About otters");
    fill(&sandbox);
    let time = log.metadata().unwrap().modified().unwrap();
    replace_in(&log, "otters", "egrets");
    set_time(&log, time);
    assert!(agreed(&sandbox, &["list"]).contains("About egrets"));
    assert!(agreed(&sandbox, &["search", "egrets"]).contains(&id(4)));
}

#[test]
fn a_title_that_is_kept_apart_from_its_log_is_seen() {
    let sandbox = three_sessions();
    fill(&sandbox);
    sandbox.write(
        ".codex/session_index.jsonl",
        format!("{{\"id\":\"{}\",\"thread_name\":\"Renamed\"}}\n", id(2)),
    );
    assert!(agreed(&sandbox, &["list"]).contains("Renamed"));
}

#[test]
fn a_change_in_a_subagents_log_alone_is_seen() {
    const ANSWER: &str = r#""text":"Two""#;
    for client in ["codex", "claudecode", "pi"] {
        let Home(sandbox) = Home::new();
        let source = fixture("ucf/every-kind.json");
        let report = sandbox.port(&["-s", source.to_str().unwrap(), "-t", client, "--cwd", "."]);
        fill(&sandbox);
        let logs = sandbox.files("").into_iter().filter(|(path, bytes)| {
            path.extension().is_some_and(|kind| kind == "jsonl")
                && path != Path::new(report["path"].as_str().unwrap())
                && memchr::memmem::find(bytes, ANSWER.as_bytes()).is_some()
        });
        let [(log, _)] = &Vec::from_iter(logs)[..] else {
            panic!("{client}: the subagent has no log of its own")
        };
        replace_in(log, ANSWER, r#""text":"a pelican""#);
        settle(&sandbox);
        assert!(
            agreed(&sandbox, &["search", "pelican"]).contains("a pelican"),
            "{client}"
        );
    }
}

#[test]
fn what_a_deleted_session_or_store_said_is_dropped() {
    let sandbox = three_sessions();
    let log = codex_session(&sandbox, 4, &sandbox.project, "About otters");
    fill(&sandbox);
    let before = facts(&sandbox);
    assert!(cache_holds(&sandbox, "About otters"));
    fs::remove_file(log).unwrap();
    sandbox.ok(&["list"]);
    assert!(!cache_holds(&sandbox, "otters") && facts(&sandbox) == before / 4 * 3);
    fs::remove_dir_all(sandbox.home.join(".codex")).unwrap();
    sandbox.ok(&["list"]);
    assert!(!cache_holds(&sandbox, "herons") && facts(&sandbox) == 0);
}

#[test]
fn a_damaged_cache_is_rebuilt_without_a_word() {
    let sandbox = three_sessions();
    let damages: [fn(&mut Vec<u8>); 5] = [
        |bytes| *bytes = b"no database at all".repeat(99),
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes[8192..].fill(0xFF),
        |bytes| bytes.clear(),
        |bytes| {
            let title = memchr::memmem::find(bytes, b"herons").unwrap();
            bytes[title] = b'z';
        },
    ];
    for damage in damages {
        fill(&sandbox);
        let whole = facts(&sandbox);
        let mut bytes = fs::read(cache_file(&sandbox)).unwrap();
        damage(&mut bytes);
        fs::write(cache_file(&sandbox), bytes).unwrap();
        assert!(agreed(&sandbox, &["search", "herons"]).contains("Write about herons"));
        fill(&sandbox);
        assert_eq!(facts(&sandbox), whole);
    }
}

#[test]
fn a_cache_that_is_locked_or_cannot_be_made_is_done_without() {
    let sandbox = three_sessions();
    fill(&sandbox);
    let other = rusqlite::Connection::open(cache_file(&sandbox)).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert!(agreed(&sandbox, &["search", "herons"]).contains(&id(3)));
    drop(other);
    assert!(cache_holds(&sandbox, "herons"));
    let folder = sandbox.cache.path().join("chatport");
    fs::remove_dir_all(&folder).unwrap();
    fs::write(folder, "a file in its way").unwrap();
    assert!(agreed(&sandbox, &["search", "herons"]).contains(&id(3)));
}

#[cfg(unix)]
#[test]
fn it_is_for_its_owner_only_and_can_be_turned_off() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = three_sessions();
    Output::of(sandbox.command(&["list"]).env("CHATPORT_NO_CACHE", "1"));
    assert!(!cache_file(&sandbox).exists());
    fill(&sandbox);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [
            mode(&cache_file(&sandbox)),
            mode(cache_file(&sandbox).parent().unwrap())
        ],
        [0o600, 0o700]
    );
}
