//! Edits and appends, cut short at each step.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::*;
use crate::storage::plan::{NewFile, Placement, Plan, Role};
use crate::{Environment, Result};

#[derive(Clone, Serialize, Deserialize)]
struct Label {}

/// Two files of the user's: one that is edited, and one that is appended to.
struct Files {
    _home: TempDir,
    location: Location,
    edited: PathBuf,
    log: PathBuf,
}

const BEFORE: [&str; 2] = ["old", "one\n"];
const AFTER: [&str; 2] = ["new", "one\ntwo\n"];

impl Files {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let location = Location::loose_files(&Environment::with_home(home.path()));
        let files = Self {
            location,
            edited: home.path().join("edited"),
            log: home.path().join("log"),
            _home: home,
        };
        files.set(BEFORE);
        files
    }

    fn set(&self, [edited, log]: [&str; 2]) {
        fs::write(&self.edited, edited).unwrap();
        fs::write(&self.log, log).unwrap();
    }

    fn texts(&self) -> [String; 2] {
        [&self.edited, &self.log].map(|path| fs::read_to_string(path).unwrap())
    }

    fn stage(&self, lock: &StoreLock) -> Staged<Label> {
        let mut plan = Plan::default();
        plan.file(Role::Log, self.edited.clone(), |out| out.write_all(b"new"));
        let produce = Box::new(|out: &mut crate::storage::files::Sink| out.write_all(b"two\n"));
        plan.files.push(NewFile {
            path: self.log.clone(),
            role: Role::Log,
            placement: Placement::Appended,
            produce,
        });
        let mut staged = Staged::new(Some(lock), "id", Label {}, plan).unwrap();
        staged.replace_found(
            [&self.edited, &self.log]
                .into_iter()
                .filter_map(|path| Found::now(path).unwrap())
                .collect(),
        );
        staged
    }

    fn commit(&self, index: Index<Label>, meanwhile: impl FnOnce()) -> Result<Receipt> {
        let lock = StoreLock::take(&self.location)?;
        let staged = self.stage(&lock);
        meanwhile();
        Committer::new(&lock, index, "test", &self.log).commit_alone(staged)
    }

    /// Leaves the intent open, and the files as a kill would have left them.
    fn crash(&self, left: [&str; 2]) {
        self.commit(&|_, _| Err(crate::Error::Blank), || {})
            .unwrap();
        self.set(left);
    }

    fn recover(&self) -> Journal<Label> {
        recover(&StoreLock::take(&self.location).unwrap(), &no_index).unwrap()
    }

    fn undo(&self, index: Index<Label>) -> Result<Undone<Label>> {
        let run = Ledger::existing(&self.location.environment)?
            .unwrap()
            .runs()?
            .remove(0);
        undo(
            &run,
            Some(&StoreLock::take(&self.location)?),
            index,
            &|_, _| Ok(None),
        )
    }
}

#[test]
fn an_edit_and_an_append_are_undone_to_the_byte() {
    let files = Files::new();
    let open_meanwhile = same_file::Handle::from_path(&files.log).unwrap();
    files.commit(&no_index, || {}).unwrap();
    assert_eq!(files.texts(), AFTER);
    assert_eq!(files.undo(&no_index).unwrap().restored.len(), 1);
    assert_eq!(files.texts(), BEFORE);
    assert_eq!(
        same_file::Handle::from_path(&files.log).unwrap(),
        open_meanwhile
    );
}

#[test]
fn a_file_that_changes_before_the_commit_stops_all_of_it() {
    for changed in [["mine", "one\n"], ["old", "one\nmine\n"]] {
        let files = Files::new();
        let error = files
            .commit(&no_index, || files.set(changed))
            .err()
            .unwrap();
        assert!(error.to_string().contains("changed meanwhile"), "{error}");
        assert_eq!(files.texts(), changed);
    }
}

#[test]
fn a_commit_that_was_cut_short_stands_whole_or_is_taken_back() {
    for (left, settled) in [
        (BEFORE, BEFORE),
        (["new", "one\n"], BEFORE),
        (["new", "one\ntw"], BEFORE),
        (AFTER, AFTER),
    ] {
        let files = Files::new();
        files.crash(left);
        assert_eq!(
            files.recover().get("id").is_some(),
            settled == AFTER,
            "{left:?}"
        );
        assert_eq!(files.texts(), settled, "{left:?}");
    }
}

#[test]
fn what_the_user_wrote_after_a_crash_or_a_commit_is_never_taken_back() {
    for left in [
        ["new", "one\nmine\n"],
        ["new", "one\ntwmine\n"],
        ["new", "one\ntwo\nmine\n"],
        ["mine", "one\n"],
        ["new", "on"],
    ] {
        let files = Files::new();
        files.crash(left);
        assert_eq!(files.undo(&no_index).unwrap().kept.len(), 1, "{left:?}");
        assert_eq!(files.texts(), left);
    }
}

#[test]
fn an_undo_that_was_cut_short_is_finished() {
    for left in [AFTER, ["new", "one\n"], BEFORE] {
        let files = Files::new();
        files.commit(&no_index, || {}).unwrap();
        let lock = StoreLock::take(&files.location).unwrap();
        journal::append::<Label>(
            &lock,
            vec![journal::Event::Undo {
                id: "id".into(),
                keep: 0,
            }],
        )
        .unwrap();
        drop(lock);
        files.set(left);
        assert_eq!(files.undo(&no_index).unwrap().restored.len(), 1, "{left:?}");
        assert_eq!(files.texts(), BEFORE);
    }
}
