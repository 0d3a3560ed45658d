use super::{codex_session, column, id, three_sessions};
use crate::sandbox::{Sandbox, fixture};

#[test]
#[cfg(unix)]
fn the_target_starts_on_the_copy_in_the_sessions_folder() {
    let sandbox = three_sessions();
    super::stand_in(&sandbox, "pi");
    let mut command = sandbox.command(&["resume", "019cb803", "-t", "pi"]);
    let output = crate::sandbox::Output::of(command.env("PATH", sandbox.home.join("bin")));
    let copies = sandbox.json(&["list", "pi", "--json"]);
    assert_eq!(
        output.stdout,
        format!(
            "pi --session {} in {}/blog\n",
            column(&copies, "id")[0],
            sandbox.home.display()
        )
    );
    assert_eq!(output.code, Some(7));
}

#[test]
fn this_folders_newest_session_is_taken_and_its_copy_is_used_again() {
    let sandbox = three_sessions();
    let command = sandbox.ok(&["resume", "-t", "pi", "--print"]);
    assert_eq!(sandbox.ok(&["resume", "-t", "pi", "--print"]), command);
    let copies = sandbox.json(&["list", "pi", "--json"]);
    assert_eq!(column(&copies, "title"), ["Add a Coupon field"]);
    assert!(
        command.starts_with("cd ")
            && command.ends_with(&format!(" pi --session {}\n", column(&copies, "id")[0]))
    );
}

#[test]
fn an_untouched_import_stands_for_its_original_and_the_targets_own_session_is_opened() {
    let sandbox = three_sessions();
    sandbox.port(&["-s", &id(2), "-t", "pi"]);
    assert!(
        sandbox
            .ok(&["resume", "-t", "codex", "--print"])
            .contains(&id(2))
    );
    sandbox.ok(&["resume", "-t", "dsh", "--print"]);
    assert_eq!(
        sandbox.json(&["list", "dsh", "--json"])[0]["importedFrom"]["id"],
        id(2)
    );
}

#[test]
fn a_named_session_of_the_target_is_opened_without_a_copy() {
    let sandbox = three_sessions();
    let before = sandbox.files("");
    assert!(
        sandbox
            .ok(&["resume", &id(1), "-t", "codex", "--print"])
            .ends_with(&format!("codex resume {}\n", id(1)))
    );
    assert_eq!(sandbox.files(""), before);
}

#[test]
fn shaping_flags_shape_the_copy() {
    let sandbox = three_sessions();
    sandbox.ok(&[
        "resume",
        &id(1),
        "-t",
        "codex",
        "--print",
        "--last-turns",
        "1",
        "--title",
        "Short",
    ]);
    let rows = sandbox.json(&["list", "--json", "--counts"]);
    let copy = rows
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["title"] == "Short")
        .unwrap();
    assert_eq!(copy["turns"], 1);
}

#[test]
fn a_guarded_store_needs_force_even_to_print() {
    let sandbox = three_sessions();
    sandbox.database(".local/share/opencode/opencode.db", "opencode/schema.sql");
    let resume = ["resume", "-t", "opencode", "--print", "--force"];
    assert!(sandbox.fails(&resume[..4]).contains("--force"));
    assert_eq!(sandbox.ok(&["list", "opencode"]), "");
    assert!(sandbox.ok(&resume).contains("opencode -s "));
}

#[test]
fn a_missing_program_leaves_the_copy_and_the_command() {
    let sandbox = three_sessions();
    assert!(
        sandbox
            .fails(&["resume", "-t", "pi"])
            .contains("`pi` is not on the PATH")
    );
    assert_eq!(
        column(&sandbox.json(&["list", "pi", "--json"]), "title").len(),
        1
    );
}

#[test]
fn an_app_with_no_command_gets_steps_and_an_empty_stdout() {
    let sandbox = Sandbox::new();
    codex_session(&sandbox, 1, &sandbox.project, "Fix it");
    sandbox.database(".zcode/cli/db/db.sqlite", "zcode/schema.sql");
    let output = sandbox.run(&["resume", "-t", "zcode", "--force", "--print"]);
    assert_eq!(
        (output.code, &*output.stdout),
        (Some(0), ""),
        "{}",
        output.stderr
    );
    assert!(output.stderr.contains("choose it in the sidebar"));
}

#[test]
fn omp_and_pi_each_take_the_others_file() {
    let sandbox = Sandbox::new();
    for (named, writer) in [("omp", "pi"), ("pi", "omp")] {
        let files = walkdir::WalkDir::new(fixture(writer))
            .max_depth(3)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        let log = files
            .map(|file| file.into_path())
            .find(|path| path.is_file())
            .unwrap();
        let session = sandbox.json(&[
            "port",
            "-f",
            named,
            "-s",
            log.to_str().unwrap(),
            "-t",
            "json",
        ]);
        assert_eq!(session["source"], writer);
        assert!(
            sandbox
                .fails(&[
                    "port",
                    "-f",
                    "codex",
                    "-s",
                    log.to_str().unwrap(),
                    "-t",
                    "json"
                ])
                .contains("no Codex")
        );
    }
}
