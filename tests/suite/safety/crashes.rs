//! A kill or a full disk never leaves half a session, and the next run finishes the job.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use chatport::clients::StoreKind;

use super::*;
use crate::sandbox::Output;

/// More than one batch.
const MANY: usize = 136;
const FEW: usize = 8;

impl Home {
    fn own_folder(&self) -> PathBuf {
        let store = self.source().store;
        let base = if store.kind() == StoreKind::Database {
            store.root().parent().unwrap()
        } else {
            store.root()
        };
        base.join(".chatport")
    }

    /// Kills a command at a point drawn from `seed`: a little after it starts staging, or after it records an intent.
    /// A command that ends first is taken back, and killed sooner.
    fn kill(&self, args: &[&str], seed: u64) {
        let own_folder = self.own_folder();
        let sizes = |prefix: &str| -> Vec<u64> {
            let files = fs::read_dir(&own_folder).into_iter().flatten().flatten();
            let named = files.filter(|file| file.file_name().to_string_lossy().starts_with(prefix));
            named
                .filter_map(|file| Some(file.metadata().ok()?.len()))
                .collect()
        };
        let delay = xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) % (2000 << (seed % 7));
        let files = self.files("");
        for attempt in 0..40 {
            // A run that has nothing left to write records no intent.
            let watched = if seed.is_multiple_of(4) || attempt > 8 {
                "lock"
            } else {
                "imports"
            };
            let before = sizes(watched);
            let mut child = self
                .command(args)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            while sizes(watched) == before && attempt < 20 && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_micros(200));
            }
            std::thread::sleep(Duration::from_micros(delay >> attempt));
            if child
                .kill()
                .and_then(|()| child.wait())
                .unwrap()
                .signal()
                .is_some()
            {
                return;
            }
            self.reset("", &files);
        }
        panic!("no kill landed in {args:?}");
    }

    /// Every session that the client would see is whole, and has one of these numbers of messages.
    #[track_caller]
    fn assert_valid(&self, lengths: &[usize]) {
        if self.target == "dsh" {
            serde_json::from_slice::<Value>(
                &fs::read(self.home.join(".dsh/storages/workspace.json")).unwrap(),
            )
            .unwrap();
        } else if matches!(self.target, "codex" | "opencode") {
            let verdict: String = self
                .connection()
                .query_row("PRAGMA integrity_check", [], |row| row.get(0))
                .unwrap();
            assert_eq!(verdict, "ok");
        }
        if self.target == "codex" {
            assert!(self.rollouts().iter().all(|path| Path::new(path).is_file()));
        }
        let copies = self.copies();
        assert!(
            copies.iter().all(|length| lengths.contains(length)),
            "{copies:?}"
        );
    }

    fn rollouts(&self) -> Vec<String> {
        let database = self.connection();
        let mut query = database
            .prepare("SELECT rollout_path FROM threads")
            .unwrap();
        query
            .query_map([], |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }

    /// One more run leaves each session there once, in every index, and nothing else.
    #[track_caller]
    fn assert_completed(&self, sessions: usize, length: usize) {
        let tally = self.all(&[]);
        assert!(!tally.contains("skipped"), "{tally}");
        assert_eq!(self.copies(), vec![length; sessions]);
        let text = |path: &str| fs::read_to_string(self.home.join(path)).unwrap();
        match self.target {
            "dsh" => assert_eq!(
                text(".dsh/storages/workspace.json")
                    .matches("\"session-")
                    .count(),
                sessions
            ),
            "codex" => {
                let names = text(".codex/session_index.jsonl")
                    .matches("Question")
                    .count();
                assert_eq!(
                    (self.rollouts().len(), names),
                    (self.source().store.entries().unwrap().len(), sessions)
                );
            }
            _ => {}
        }
        let is_ours = |path: &PathBuf| {
            let path = path.strip_prefix(&self.home).unwrap().to_string_lossy();
            path.contains(".chatport") && !path.ends_with("-backup")
        };
        let ours: Vec<_> = self
            .files("")
            .into_keys()
            .filter(|path| is_ours(path) && !path.starts_with(self.home.join(LEDGER)))
            .collect();
        assert!(
            ours.len() == 1 && ours[0].to_string_lossy().contains("imports"),
            "{ours:?}"
        );
    }

    fn all_within(&self, blocks: u32) -> Output {
        self.within(blocks, &self.porting(&["--all"]))
    }
}

/// Kills first ports, updates that add a subagent, and undos. `CHATPORT_SEED` draws other points.
fn survives_kills(target: &'static str, sessions: usize) {
    let first: u64 = std::env::var("CHATPORT_SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut seeds = first * 100..;
    let home = Home {
        out: (target == "claudecode").then_some("~/out/projects"),
        ..Home::new(target, sessions)
    };
    let is_left_out = |path: &PathBuf| {
        path.starts_with(home.home.join(".claude")) || path.ends_with(".chatport/lock")
    };
    let targets = || {
        Vec::from_iter(
            home.contents()
                .into_iter()
                .filter(|(path, _)| !is_left_out(path)),
        )
    };
    let before = targets();
    let port = home.porting(&["--all"]);
    for length in [2, 4] {
        for seed in seeds.by_ref().take(4) {
            home.kill(&port, seed);
            home.assert_valid(&[2, length]);
        }
        home.assert_completed(sessions, length);
        for number in (0..sessions).filter(|_| length == 2) {
            home.grow(number);
            home.delegate(number);
        }
    }
    while let Some(run) = home
        .json(&["undo", "--list", "--json"])
        .get(0)
        .map(|run| run["id"].to_string())
    {
        home.kill(&["undo", "--force", &run], seeds.next().unwrap());
        home.assert_valid(&[2, 4]);
        if home
            .ok(&["undo", "--list", "--json"])
            .contains(&format!("\"id\": {run},"))
        {
            home.ok(&["undo", "--force", &run]);
        }
    }
    assert_eq!(targets(), before, "{target}");
}

const IN_BATCHES: [&str; 3] = ["dsh", "opencode", "codex"];

#[test]
fn a_store_of_files_survives_kills() {
    survives_kills(IN_BATCHES[0], MANY);
}

#[test]
fn a_database_survives_kills() {
    survives_kills(IN_BATCHES[1], MANY);
}

#[test]
fn a_store_of_files_and_rows_survives_kills() {
    survives_kills(IN_BATCHES[2], MANY);
}

#[test]
fn every_other_store_survives_kills() {
    for client in crate::home::writable().filter(|client| !IN_BATCHES.contains(&client.name)) {
        survives_kills(client.name, FEW);
    }
}

#[test]
fn an_undo_of_an_update_that_ran_out_of_room_is_finished_by_the_next() {
    for target in ["codex", "t3", "dsh", "omp"] {
        let home = Home::new(target, 0);
        let noise: String = (0..40_000u64)
            .map(|n| format!("{:x} ", xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes())))
            .collect();
        home.say(0, &home.project, &noise);
        home.all(&[]);
        let targets = || {
            Vec::from_iter(
                home.contents()
                    .into_iter()
                    .filter(|(path, _)| !path.starts_with(home.home.join(".claude"))),
            )
        };
        let first = targets();
        home.grow(0);
        home.delegate(0);
        assert_eq!(home.all(&[]), "1 updated");
        assert_eq!(
            home.within(500, &["undo", "--force"]).code,
            Some(1),
            "{target}"
        );
        assert_eq!(
            home.json(&["undo", "--force", "--json"])["restored"]
                .as_array()
                .unwrap()
                .len(),
            1,
            "{target}"
        );
        assert!(targets() == first, "{target}");
        assert_eq!(home.runs(), [1]);
    }
}

#[test]
fn a_full_disk_leaves_whole_sessions_or_none() {
    // The limits stop the journal, the ledger, and then only the long session's log or rows.
    for (target, blocks) in [("codex", 200), ("opencode", 200), ("dsh", 2), ("dsh", 16)] {
        let home = Home::new(target, 3);
        home.say(3, &home.project, &"word ".repeat(50_000));
        let output = home.all_within(blocks);
        assert!(
            output.code == Some(1) && output.stdout.contains("failed"),
            "{target}: {}",
            output.stderr
        );
        home.assert_valid(&[2]);
        assert_eq!(
            home.copies().len(),
            output.stdout.matches("\"written\"").count(),
            "{target}"
        );
        home.assert_completed(4, 2);
        assert_eq!(home.runs().iter().sum::<u64>(), 4, "{target}");
    }
}

#[test]
fn an_update_on_a_full_disk_keeps_the_earlier_copy() {
    for target in ["codex", "opencode"] {
        let home = Home::new(target, 1);
        home.all(&[]);
        home.say(0, &home.project, &"word ".repeat(50_000));
        let before = home.contents();
        assert_eq!(home.all_within(200).code, Some(1));
        assert_eq!(home.contents(), before, "{target}");
        home.assert_completed(1, 4);
        assert_eq!(home.runs(), [1, 1], "{target}");
    }
}
