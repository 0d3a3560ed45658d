use unicode_width::UnicodeWidthStr;

use super::screen::Screen;
use super::{codex_session, id, three_sessions};

#[test]
fn no_line_wraps_in_a_narrow_terminal() {
    let sandbox = three_sessions();
    let prompt = format!(
        "{} the otter {}",
        "很长的标题 🙂".repeat(9),
        "and so on ".repeat(20)
    );
    codex_session(&sandbox, 4, &sandbox.project, &prompt);
    sandbox.port(&["-t", "dsh"]);
    for (args, lines) in [
        (&["list"][..], 5),
        (&["sources"], 11),
        (&["search", "the otter", "-f", "codex"], 2),
    ] {
        for width in [30, 60, 80, 120] {
            let mut screen = Screen::with(&sandbox, args, width, &[]);
            assert_eq!(screen.exit_code(), 0);
            let text = screen.text();
            assert_eq!(text.lines().count(), lines, "{text}");
            assert!(
                text.lines().all(|line| line.width() <= width.into()),
                "{text}"
            );
            assert!(
                args[0] != "search" || text.lines().nth(1).unwrap().contains("the otter"),
                "{text}"
            );
        }
    }
}

#[test]
fn ids_are_shortened_only_while_they_stay_distinct() {
    let sandbox = three_sessions();
    let shows_whole_ids = || {
        let mut screen = Screen::open(&sandbox, &["list"]);
        assert_eq!(screen.exit_code(), 0);
        screen.text().contains(&id(1))
    };
    assert!(!shows_whole_ids());
    let log = codex_session(&sandbox, 3, &sandbox.project, "A twin");
    let twin = |text: &str| text.replace("6b2e8d41c7a5", "000000000000");
    std::fs::write(
        twin(log.to_str().unwrap()),
        twin(&std::fs::read_to_string(&log).unwrap()),
    )
    .unwrap();
    assert!(shows_whole_ids());
}

#[test]
fn no_color_turns_every_colour_off() {
    let sandbox = three_sessions();
    let colour = regex::bytes::Regex::new(r"\x1b\[([0-9]+;)*[349][0-8][0-9;]*m").unwrap();
    for args in [
        &["search", "coupon"][..],
        &["doctor"],
        &["info", "nothing"],
        &["ui"],
    ] {
        for (variables, is_coloured) in [(&[][..], true), (&[("NO_COLOR", "1")], false)] {
            let mut screen = Screen::with(&sandbox, args, 100, variables);
            if args == ["ui"] {
                screen.lists("3/3").press("\x1b");
            }
            screen.exit_code();
            assert_eq!(colour.is_match(&screen.raw), is_coloured, "{args:?}");
        }
    }
}
