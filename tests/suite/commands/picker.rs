use unicode_width::UnicodeWidthStr;

use super::screen::{CTRL_C, DOWN, ENTER, ESC, Screen, UP};
use super::{codex_session, column, id, stand_in, three_sessions};
use crate::sandbox::Sandbox;

fn titles(sandbox: &Sandbox, client: &str) -> Vec<String> {
    column(&sandbox.json(&["list", client, "--json"]), "title")
        .into_iter()
        .map(String::from)
        .collect()
}

#[test]
fn a_bare_command_leads_from_the_list_to_a_written_session_and_its_agent() {
    let sandbox = three_sessions();
    stand_in(&sandbox, "claude");
    let mut screen = Screen::open(&sandbox, &[]);
    screen
        .asks("Which session?")
        .press("HERONS blog")
        .until(|text| !text.contains("Coupon"))
        .press(ENTER);
    assert!(
        screen
            .asks("Port to?")
            .line_with("Claude Code")
            .starts_with("> "),
        "the installed one comes first"
    );
    let review = screen.press(ENTER).asks("Go ahead?").text();
    assert!(
        review.contains("Carried") && review.contains("live store ~/.claude/projects"),
        "{review}"
    );
    assert!(!sandbox.home.join(".claude").exists());

    assert_eq!(
        screen
            .press(ENTER)
            .asks("Carry on now?")
            .press(ENTER)
            .exit_code(),
        7
    );
    let copies = sandbox.json(&["list", "claudecode", "--json"]);
    assert_eq!(column(&copies, "title"), ["Write about herons"]);
    let started = format!(
        "claude --resume {} in {}/blog",
        column(&copies, "id")[0],
        sandbox.home.display()
    );
    assert!(screen.text().contains(&started), "{}", screen.text());
}

#[test]
fn this_folder_comes_first_and_wide_characters_line_up() {
    let sandbox = three_sessions();
    let text = Screen::open(&sandbox, &["ui"])
        .asks("Which session?")
        .text();
    let rows: Vec<&str> = text.lines().filter(|line| line.contains("codex")).collect();
    assert!(
        rows[0].starts_with("> Add a Coupon")
            && rows[1].contains("价格")
            && rows[2].contains("herons"),
        "{text}"
    );
    let places: Vec<usize> = rows
        .iter()
        .map(|row| row[..row.find("codex").unwrap()].width())
        .collect();
    assert_eq!(places, [places[0]; 3]);
}

#[test]
fn rows_on_show_get_their_counts() {
    let sandbox = three_sessions();
    let count = format!(
        "{} msgs",
        sandbox.json(&["list", "--json", "--counts"])[0]["messages"]
    );
    let mut screen = Screen::open(&sandbox, &["ui"]);
    // A count that was not ready comes with a later frame.
    for typed in 1.. {
        if screen.asks("Which session?").text().matches(&count).count() == 3 {
            break;
        }
        assert!(typed < 2000, "{}", screen.text());
        let cursor = |text: &str| text.lines().position(|line| line.starts_with("> "));
        let before = cursor(&screen.text());
        screen
            .press(DOWN)
            .until(|text| cursor(text).is_some() && cursor(text) != before);
    }
}

#[test]
fn escape_goes_back_one_question_at_a_time_and_writes_nothing() {
    let sandbox = three_sessions();
    let before = sandbox.files("");
    let mut screen = Screen::open(&sandbox, &["ui"]);
    screen
        .asks("Which session?")
        .press(ENTER)
        .asks("Port to?")
        .press("dsh\r")
        .asks("Go ahead?");
    screen
        .press(ESC)
        .asks("Port to?")
        .press(ESC)
        .asks("Which session?")
        .press(ESC);
    assert_eq!(screen.exit_code(), 0);
    assert_eq!(sandbox.files(""), before);
}

#[test]
fn ctrl_c_leaves_the_terminal_as_it_was() {
    let sandbox = three_sessions();
    let mut screen = Screen::open(&sandbox, &["ui"]);
    assert_eq!(
        screen
            .asks("Which session?")
            .press(ENTER)
            .asks("Port to?")
            .press(CTRL_C)
            .exit_code(),
        130
    );
    assert!(!screen.text().contains("error"));
}

#[test]
fn several_sessions_can_be_marked_tried_and_ported() {
    let sandbox = three_sessions();
    let mut screen = Screen::open(&sandbox, &["ui"]);
    screen
        .asks("Which session?")
        .press(&[UP, UP, ENTER].concat())
        .asks("Which sessions?");
    screen
        .press(&[" ", DOWN, DOWN, " ", ENTER].concat())
        .asks("Port to?")
        .press("dsh\r")
        .asks("Go ahead?");
    screen
        .press(DOWN)
        .press(ENTER)
        .until(|text| text.contains("nothing was written"))
        .asks("Go ahead?");
    assert!(!sandbox.home.join(".dsh").exists());
    assert_eq!(screen.press(ENTER).exit_code(), 0);
    assert_eq!(
        titles(&sandbox, "dsh"),
        ["Write about herons", "Add a Coupon field"]
    );
}

#[test]
fn a_whole_source_is_offered_with_its_count_and_ported() {
    let sandbox = three_sessions();
    let mut screen = Screen::open(&sandbox, &["ui"]);
    screen
        .asks("Which session?")
        .press(UP)
        .press(ENTER)
        .asks("Which agents?");
    assert!(screen.line_with("Codex").contains("3 sessions  active "));
    screen
        .press(" \r")
        .asks("Port to?")
        .press("pi\r")
        .asks("Go ahead?");
    assert_eq!(screen.press(ENTER).exit_code(), 0);
    assert_eq!(
        titles(&sandbox, "pi").len(),
        3,
        "the typed name wins over oh-my-pi"
    );
}

#[test]
fn a_session_whose_folder_is_gone_is_offered_this_one() {
    let sandbox = Sandbox::new();
    codex_session(&sandbox, 1, &sandbox.home.join("gone"), "Fix it");
    let mut screen = Screen::open(&sandbox, &["ui"]);
    screen
        .asks("Which session?")
        .press(ENTER)
        .asks("Port to?")
        .press("dsh\r")
        .asks("The session's folder");
    assert_eq!(
        screen
            .press(ENTER)
            .asks("Go ahead?")
            .press(ENTER)
            .exit_code(),
        0
    );
    assert_eq!(
        column(&sandbox.json(&["list", "dsh", "--json"]), "cwd"),
        [sandbox.project.to_str().unwrap()]
    );
}

#[test]
fn port_asks_when_no_session_belongs_to_this_folder() {
    let sandbox = Sandbox::new();
    codex_session(&sandbox, 1, &sandbox.home, "The older one");
    codex_session(&sandbox, 2, &sandbox.home, "The newer one");
    assert!(
        sandbox.fails(&["port", "-t", "dsh"]).contains(&id(1)),
        "without a terminal, it lists them"
    );
    let mut screen = Screen::open(&sandbox, &["port", "-t", "dsh"]);
    assert_eq!(
        screen
            .asks("Which session?")
            .press(DOWN)
            .press(ENTER)
            .exit_code(),
        0
    );
    assert_eq!(titles(&sandbox, "dsh"), ["The older one"]);
}

#[test]
fn resume_asks_before_it_writes_into_a_guarded_store() {
    let sandbox = three_sessions();
    for (answer, code) in [("n\r", 1), ("y\r", 0)] {
        let mut screen = Screen::open(&sandbox, &["resume", "-t", "claudecode", "--print"]);
        assert_eq!(
            screen
                .until(|text| text.contains("(y/N)"))
                .press(answer)
                .exit_code(),
            code
        );
        assert_eq!(sandbox.home.join(".claude").exists(), code == 0);
    }
}

#[test]
fn without_a_terminal_there_is_no_picker() {
    let sandbox = three_sessions();
    let bare = sandbox.run(&[]);
    let named = sandbox.run(&["ui"]);
    assert!(bare.code == Some(2) && bare.stderr.contains("Usage: chatport"));
    assert!(named.code == Some(2) && named.stderr.contains("needs a terminal"));
}
