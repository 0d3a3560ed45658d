use unicode_width::UnicodeWidthStr;

use super::screen::{CTRL_A, CTRL_C, CTRL_F, CTRL_T, DOWN, ENTER, ESC, RIGHT, Screen};
use super::{codex_session, column, id, stand_in, three_sessions};
use crate::home::Home;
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
        .lists("3/3")
        .press("HERONS blog")
        .lists("1/3")
        .press(CTRL_T);
    assert!(
        screen
            .asks("Port to?")
            .line_with("Claude Code")
            .starts_with("> "),
        "the installed one comes first"
    );
    let review = screen.press(ENTER).asks("Go ahead?").text();
    assert!(
        review.contains("Carried") && review.contains("~/.claude/projects"),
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
    let text = Screen::open(&sandbox, &["ui"]).lists("3/3").frame();
    let rows: Vec<&str> = text
        .lines()
        .filter(|line| line.contains("  codex"))
        .collect();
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
fn one_remembered_word_leads_to_its_turn_and_enter_resumes_the_session() {
    for size in [(80, 24), (160, 50)] {
        let sandbox = three_sessions();
        stand_in(&sandbox, "codex");
        // The reader shows its folder, which has to exist and be the same in every run.
        let log = codex_session(&sandbox, 4, "/usr".as_ref(), "Fix the totals");
        let text = std::fs::read_to_string(&log).unwrap();
        std::fs::write(
            &log,
            text.replace("The tax is rounded now", "The **pelican** is rounded now"),
        )
        .unwrap();
        let mut screen = Screen::sized(&sandbox, &[], size, &[]);
        let mut frames = vec![screen.lists("4/4").frame()];
        screen
            .press("pelican")
            .lists("1/4")
            .until(|text| text.contains("in an answer of turn 2") && !text.contains("Turn 3"));
        frames.push(screen.frame());
        screen
            .press(RIGHT)
            .until(|text| text.contains("tools folded · turn") && text.contains("n N match"));
        frames.push(screen.frame());
        insta::assert_snapshot!(
            format!("picker-{}x{}", size.0, size.1),
            frames.join("\n========\n")
        );
        assert_eq!(screen.press(ENTER).exit_code(), 7);
        assert!(
            screen.text().contains(&format!("codex resume {}", id(4))),
            "{}",
            screen.text()
        );
    }
}

#[test]
fn titles_rank_above_prompts_typos_and_tool_output() {
    let sandbox = Sandbox::new();
    let padding = "and so on ".repeat(9);
    codex_session(&sandbox, 1, &sandbox.project, "First: FAILED again");
    codex_session(
        &sandbox,
        2,
        &sandbox.project,
        &format!("Second {padding} it failed"),
    );
    codex_session(&sandbox, 3, &sandbox.project, "Third: it faild");
    codex_session(&sandbox, 4, &sandbox.project, "Fourth");
    let mut screen = Screen::open(&sandbox, &[]);
    screen
        .lists("4/4")
        .press("failed")
        .until(|text| text.starts_with("Search: failed"))
        .frame();
    let text = screen.lists("4/4").frame();
    let places = ["First", "Second", "Third", "Fourth"].map(|title| text.find(title).unwrap());
    assert!(places.is_sorted(), "{text}");
    screen.press(&DOWN.repeat(3)).until(|text| {
        text.contains("in a result of turn 1") && text.contains("│ FAILED test_cart.py")
    });
    screen.press(" fourth").lists("1/4");
    screen
        .press("zz")
        .lists("0/4")
        .until(|text| text.contains("No session matches."));
    assert_eq!(screen.press(ENTER).press(CTRL_C).exit_code(), 130);
}

#[test]
fn the_reader_moves_by_turns_and_unfolds_calls() {
    let sandbox = three_sessions();
    let mut screen = Screen::sized(&sandbox, &[], (80, 12), &[]);
    screen
        .until(|text| text.contains("3/3"))
        .press(RIGHT)
        .until(|text| text.contains("turn 1/3"));
    screen
        .press("]]")
        .until(|text| text.contains("turn 2/3") && text.contains("Round it instead."));
    screen
        .press("t")
        .until(|text| text.contains("tools in full"));
    screen.press("t").until(|text| {
        text.contains("no tools") && text.contains("both tests pass") && !text.contains('▸')
    });
    screen.press("q").until(|text| text.starts_with("Search: "));
    assert_eq!(screen.press(ESC).exit_code(), 0);
}

#[test]
fn a_conversation_is_one_row_with_its_route() {
    let sandbox = three_sessions();
    let copy = sandbox.port(&["-s", &id(2), "-t", "pi"]);
    let mut log = std::fs::read_to_string(copy["path"].as_str().unwrap()).unwrap();
    let last: serde_json::Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    let prompt = serde_json::json!({
        "type": "message", "id": "later", "parentId": last["id"], "timestamp": "2099-01-01T00:00:00.000Z",
        "message": {"role": "user", "content": "And the refunds?"},
    });
    log += &format!("{prompt}\n");
    std::fs::write(copy["path"].as_str().unwrap(), log).unwrap();
    let mut screen = Screen::open(&sandbox, &[]);
    screen.lists("3/3").frame();
    assert!(
        screen.line_with("Add a Coupon").contains("codex → pi"),
        "{}",
        screen.text()
    );
}

#[test]
fn no_size_or_text_breaks_the_screen() {
    let sandbox = Sandbox::new();
    codex_session(
        &sandbox,
        1,
        &sandbox.project,
        "a \u{1b}]0;owned\u{7} \u{9b}2J 👨‍👩‍👧 价格",
    );
    for size in [(2, 2), (9, 3), (30, 6), (141, 4), (80, 24)] {
        let mut screen = Screen::sized(&sandbox, &[], size, &[]);
        screen.frame();
        if size == (80, 24) {
            screen
                .lists("1/1")
                .press(RIGHT)
                .until(|text| text.contains("Turn 1"));
        }
        assert_eq!(
            screen
                .press(&["价格", RIGHT, "tG", CTRL_C].concat())
                .exit_code(),
            130
        );
        let raw = String::from_utf8_lossy(&screen.raw);
        assert!(!raw.contains("\u{1b}]") && !raw.contains(['\u{9b}', '\u{7}']));
    }
}

#[test]
fn a_signal_leaves_the_terminal_as_it_was() {
    let sandbox = three_sessions();
    let mut screen = Screen::open(&sandbox, &[]);
    let process = screen.lists("3/3").process_id();
    let kill = std::process::Command::new("sh")
        .args(["-c", &format!("kill {process}")])
        .status();
    assert!(kill.unwrap().success());
    assert_ne!(screen.exit_code(), 0);
}

#[test]
fn escape_goes_back_one_question_at_a_time_and_writes_nothing() {
    let sandbox = three_sessions();
    let before = sandbox.files("");
    let mut screen = Screen::open(&sandbox, &["ui"]);
    screen
        .lists("3/3")
        .press(CTRL_T)
        .asks("Port to?")
        .press("dsh\r")
        .asks("Go ahead?");
    screen
        .press(ESC)
        .asks("Port to?")
        .press(ESC)
        .lists("3/3")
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
            .lists("3/3")
            .press(CTRL_T)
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
    screen.lists("3/3");
    screen
        .press(&["\t", DOWN, "\t", ENTER].concat())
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
fn all_sessions_of_one_agent_can_be_marked_and_ported() {
    let sandbox = three_sessions();
    sandbox.port(&["-s", &id(1), "-t", "dsh"]);
    std::fs::remove_dir_all(sandbox.home.join(".dsh/sessions/.chatport")).unwrap();
    let mut screen = Screen::open(&sandbox, &["ui"]);
    screen
        .lists("4/4")
        .press(CTRL_F)
        .press(CTRL_A)
        .lists("Codex · 3 marked · 3/4");

    screen
        .press(ENTER)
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
        .lists("1/1")
        .press(CTRL_T)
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
fn a_missing_folder_can_be_typed_to_resume_in() {
    let sandbox = three_sessions();
    stand_in(&sandbox, "codex");
    codex_session(&sandbox, 4, &sandbox.home.join("gone"), "The lost one");
    let mut screen = Screen::open(&sandbox, &[]);
    screen
        .lists("4/4")
        .press("lost")
        .lists("1/4")
        .press(ENTER)
        .asks("The session's folder");
    screen
        .press(DOWN)
        .press(ENTER)
        .asks("Which folder?")
        .press("~/blogs\r");
    screen
        .until(|text| text.contains("There is no such folder"))
        .press("\x7f\r");
    assert_eq!(
        screen
            .asks("Go ahead?")
            .press(ENTER)
            .asks("Carry on now?")
            .press(ENTER)
            .exit_code(),
        7
    );
    assert!(
        screen
            .text()
            .contains(&format!(" in {}/blog", sandbox.home.display())),
        "{}",
        screen.text()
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
    assert_eq!(screen.lists("2/2").press(DOWN).press(ENTER).exit_code(), 0);
    assert_eq!(titles(&sandbox, "dsh"), ["The older one"]);
}

#[test]
fn resume_asks_before_it_writes_into_a_guarded_store() {
    let Home(sandbox) = Home::new();
    codex_session(&sandbox, 1, &sandbox.project, "Fix it");
    for (answer, copies) in [("n\r", 0), ("y\r", 1)] {
        let mut screen = Screen::open(&sandbox, &["resume", "-t", "zcode", "--print"]);
        assert_eq!(
            screen
                .until(|text| text.contains("(y/N)"))
                .press(answer)
                .exit_code(),
            0
        );
        assert_eq!(titles(&sandbox, "zcode").len(), copies);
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
