//! The example archive, and what must hold whatever is put in place of its manifests. The fuzzer uses this file too.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use chatport::archive::{self, Archive};
use chatport::catalog::{Catalog, Filter};
use chatport::port::{CwdRule, Options, Status};
use chatport::ucf::Notes;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::sandbox::{Sandbox, fixture};

const PRIVATE: &str = "the user's own";

pub fn folder() -> PathBuf {
    fixture("../examples/archive")
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let found = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter();
    found
        .map(|file| file.unwrap().into_path())
        .filter(|path| path.is_file())
}

/// Copies the files under a folder into the home.
pub fn copy(from: &Path, sandbox: &Sandbox, to: &str) {
    for file in files_in(from) {
        let place = Path::new(to).join(file.strip_prefix(from).unwrap());
        sandbox.write(place.to_str().unwrap(), fs::read(&file).unwrap());
    }
}

/// The manifests and rows, from the archive's folder.
static TARGETS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let all = files_in(&folder()).map(|file| file.strip_prefix(folder()).unwrap().to_owned());
    all.filter(|file| file.ends_with("manifest.json") || file.ends_with("rows.jsonl"))
        .collect()
});

/// Each of those as it is, behind a letter that says which it is.
pub static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let seed = |(letter, file): (u8, &PathBuf)| {
        [vec![letter], fs::read(folder().join(file)).unwrap()].concat()
    };
    (b'A'..).zip(TARGETS.iter()).map(seed).collect()
});

/// Reads and restores a snapshot with this in it. Nothing may be read or written outside the stores.
pub fn assert_harmless(input: &[u8]) {
    let Some((letter, bytes)) = input.split_first() else {
        return;
    };
    let target = &TARGETS[usize::from(letter.wrapping_sub(b'A')) % TARGETS.len()];
    let snapshot = Path::new("archive").join(target.parent().unwrap());
    let sandbox = Sandbox::new();
    copy(
        &folder().join(target.parent().unwrap()),
        &sandbox,
        snapshot.to_str().unwrap(),
    );
    sandbox.write("archive/archive.json", r#"{"version":1}"#);
    sandbox.write("private.txt", PRIVATE);
    let text = String::from_utf8_lossy(bytes).replace("<home>", sandbox.home.to_str().unwrap());
    fs::write(sandbox.home.join("archive").join(target), &text).unwrap();
    if target.ends_with("rows.jsonl") {
        vouch_for(&sandbox.home.join(snapshot), "rows.jsonl");
        sandbox.database(".local/share/opencode/opencode.db", "opencode/schema.sql");
        sandbox.database(".codex/state_5.sqlite", "codex/schema.sql");
    }
    let before = sandbox.files("");

    let environment = sandbox.environment();
    let archive = Archive::open(&sandbox.home.join("archive")).unwrap();
    let sources = archive.sources(&environment);
    let catalog = Catalog::of(&sources, &Filter::default()).joined();
    assert_eq!(catalog.listings.len() + catalog.problems.len(), 1);
    for listing in catalog.listings {
        let read = listing.original().read(&mut Notes::default());
        let cwd = vec![CwdRule {
            old: None,
            new: sandbox.project.to_str().unwrap().into(),
        }];
        let options = Options {
            force: true,
            cwd,
            ..Options::default()
        };
        let restored = archive::restore(
            &environment,
            &archive,
            &[(listing.source, listing.entry)],
            &options,
            &|_, _| (),
        );
        for report in restored
            .outcome
            .sessions
            .iter()
            .filter(|report| report.status == Status::Written)
        {
            assert!(
                report.path.as_ref().unwrap().exists(),
                "{report:?} {:?}",
                read.as_ref().err()
            );
        }
    }

    let stores = [
        ".claude/projects",
        ".codex",
        ".pi/agent/sessions",
        ".local/share/opencode",
        ".local/state/chatport",
    ];
    for (path, bytes) in sandbox
        .files("")
        .into_iter()
        .filter(|(path, bytes)| before.get(path) != Some(bytes))
    {
        assert!(
            stores
                .iter()
                .any(|store| path.starts_with(sandbox.home.join(store))),
            "{path:?}"
        );
        assert!(
            memchr::memmem::find(&bytes, PRIVATE.as_bytes()).is_none(),
            "{path:?}"
        );
    }
}

/// Makes a snapshot's manifest agree with one of its files, as a forger would.
pub fn vouch_for(snapshot: &Path, name: &str) {
    let bytes = fs::read(snapshot.join(name)).unwrap();
    let path = snapshot.join("manifest.json");
    let mut manifest: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let files = manifest["files"].as_array_mut().unwrap();
    files.retain(|file| file["name"] != name);
    files.push(serde_json::json!({"name": name, "bytes": bytes.len(), "xxh3": format!("{:016x}", xxh3_64(&bytes))}));
    fs::write(path, manifest.to_string()).unwrap();
}
