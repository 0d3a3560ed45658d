//! What an earlier release stored still works. `tests/released/README.md` says how its files were made.

use super::*;

#[cfg(unix)]
const RELEASED_HOME: &str = "/home/dev";
/// The flags of the five ports, each of which was run twice.
const PORTS: [&[&str]; 5] = [
    &["-t", "codex"],
    &["-t", "opencode"],
    &["-t", "dsh", "--dsh-format", "v3"],
    &["-t", "t3", "--agent", "codex"],
    &["-t", "markdown", "-o", "~/notes"],
];

/// That home, moved here.
fn moved() -> Home {
    let home = Home::new("", 0);
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/0.1.0");
    for (path, bytes) in home.files(stored.to_str().unwrap()) {
        let name = path.strip_prefix(&stored).unwrap().to_str().unwrap();
        match name.strip_suffix(".sql") {
            Some(database) => {
                let statements = format!(
                    "PRAGMA foreign_keys = OFF; {}",
                    String::from_utf8(bytes).unwrap()
                );
                Connection::open(home.write(database, ""))
                    .unwrap()
                    .execute_batch(&statements)
                    .unwrap();
            }
            None => drop(home.write(name, bytes)),
        }
    }
    home
}

/// The same, as if it had always been here.
#[cfg(unix)]
fn in_place() -> Home {
    let home = moved();
    let here = home.home.to_str().unwrap();
    for (path, bytes) in home
        .files("")
        .into_iter()
        .filter(|(path, _)| path.parent().unwrap().ends_with(".chatport"))
    {
        fs::write(
            path,
            String::from_utf8(bytes)
                .unwrap()
                .replace(RELEASED_HOME, here),
        )
        .unwrap();
    }
    let ledger = Connection::open(home.home.join(LEDGER).join("ledger.sqlite")).unwrap();
    for (table, column) in [
        ("run", "path"),
        ("session", "import"),
        ("session", "previous"),
    ] {
        ledger
            .execute(
                &format!("UPDATE {table} SET {column} = replace({column}, ?1, ?2)"),
                [RELEASED_HOME, here],
            )
            .unwrap();
    }
    home
}

fn homes() -> Vec<Home> {
    vec![
        moved(),
        #[cfg(unix)]
        in_place(),
    ]
}

impl Home {
    fn again(&self, flags: &[&str]) -> String {
        tally(
            &self.json(
                &[
                    &["port", "--all", "--force", "--json", "-f", "claudecode"],
                    flags,
                ]
                .concat(),
            ),
        )
    }

    /// Takes back the ten runs, whose sessions must be all that is left.
    fn undo_released_runs(&self) {
        assert_eq!(self.runs(), [1, 1, 1, 1, 1, 2, 2, 2, 2, 2]);
        for _ in PORTS {
            assert_eq!(self.undo(&["--force"]), "0 removed, 1 restored, 0 refused");
        }
        let copied = |text: &str| {
            self.contents().into_iter().any(|(path, held)| {
                !path.starts_with(self.home.join(".claude")) && held.contains(text)
            })
        };
        assert!(copied("Question 0 of 0") && !copied("Question 1 of 0"));
        for _ in PORTS {
            assert_eq!(self.undo(&["--force"]), "2 removed, 0 restored, 0 refused");
        }
        assert!(!copied("Question") && self.files(".dsh").is_empty() && self.runs().is_empty());
    }
}

#[test]
fn its_runs_are_undone_with_their_saved_copies() {
    for home in homes() {
        home.undo_released_runs();
    }
}

#[test]
fn its_copies_keep_their_ids_and_are_updated_in_place() {
    for home in homes() {
        assert!(home.ok(&["list", "codex", "--json"]).contains(&id(1)));
        for flags in PORTS {
            assert_eq!(
                [home.again(flags), home.again(flags)],
                ["2 updated", "2 unchanged"],
                "{flags:?}"
            );
        }
        for _ in PORTS {
            assert_eq!(home.undo(&["--force"]), "0 removed, 2 restored, 0 refused");
        }
        home.undo_released_runs();
    }
}

#[test]
fn a_copy_that_was_continued_gets_no_twin() {
    let home = moved();
    for (path, _) in home
        .files("notes")
        .iter()
        .filter(|(path, _)| path.extension().is_some())
    {
        append(path, &[json!("Mine")]);
    }
    // As if that release had read the same logs differently.
    let journal = home.home.join("notes/.chatport/imports");
    fs::write(
        &journal,
        fs::read_to_string(&journal)
            .unwrap()
            .replace(r#""content":""#, r#""content":"0"#),
    )
    .unwrap();
    assert_eq!(home.again(PORTS[4]), "2 unchanged");
    home.grow(0);
    assert_eq!(home.again(PORTS[4]), "1 unchanged, 1 written");
}

#[test]
fn what_it_was_in_the_middle_of_is_finished() {
    let lines = |home: &Home| {
        Vec::from_iter(
            fs::read_to_string(home.home.join("notes/.chatport/imports"))
                .unwrap()
                .lines()
                .map(String::from),
        )
    };
    let store =
        |home: &Home, lines: &[String]| home.write("notes/.chatport/imports", lines.join("\n"));
    // Killed after an update had landed, and killed at the start of that update's undo.
    let unlanded = moved();
    store(&unlanded, lines(&unlanded).split_last().unwrap().1);
    let undoing = moved();
    let earlier = lines(&undoing)
        .into_iter()
        .find(|line| line.contains("Question 0 of 0"))
        .unwrap();
    store(&undoing, &[lines(&undoing), vec![earlier]].concat());
    for home in [unlanded, undoing] {
        home.undo_released_runs();
    }
}
