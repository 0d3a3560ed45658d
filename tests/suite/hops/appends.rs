//! Coming back adds the missing turns to the session that is there, or else leaves it alone.

use chatport::passes::History;
use chatport::ucf::{Compaction, Note};

use super::*;

#[track_caller]
fn assert_further(home: &Home, from: &Place, there: &Place, why: &str) -> Place {
    let before = home.session(there);
    let (further, report) = home.hop(from, there.0);
    assert_eq!(
        report.status,
        Status::Written,
        "{there:?}: {:?}",
        report.reason
    );
    assert!(
        report
            .reason
            .as_ref()
            .is_some_and(|reason| reason.contains(why)),
        "{:?}",
        report.reason
    );
    assert_eq!(
        report.title.unwrap(),
        format!("Tax (from {})", from.0.label)
    );
    assert_eq!(home.turns(&further), home.turns(from));
    assert_eq!(home.session(there), before);
    further
}

#[test]
fn every_client_gets_the_missing_turns_under_its_id_and_loses_them_to_an_undo() {
    for (home, own, partner) in pairs() {
        let (first, second) = home.away(own, partner);
        let before = home.contents();
        let (back, report) = home.hop(&second, own);
        assert_eq!((&back, report.status), (&first, Status::Updated));
        assert_eq!(
            (home.turns(&first), report.carried.unwrap().turns),
            (vec![1, 2, 3], 2)
        );
        assert_eq!(home.session(&first).title.unwrap(), "Tax");

        let after = home.contents();
        for (path, bytes) in before
            .iter()
            .filter(|(path, _)| !path.ends_with("summary.json"))
        {
            let is_kept = |line: &[u8]| memchr::memmem::find(&after[path], line).is_some();
            let is_session = |line: &&[u8]| {
                line.starts_with(b"session:")
                    || line.starts_with(b"session_v2:")
                    || line.starts_with(b"event_sequence:")
            };
            let mut lines = bytes
                .split(|&byte| byte == b'\n')
                .filter(|line| !is_session(line));
            assert!(lines.all(is_kept), "{}", path.display());
        }
        assert_eq!(home.hop(&second, own).1.status, Status::Unchanged);
        assert_eq!(home.hop(&first, partner).1.status, Status::Unchanged);
        assert_eq!(home.shown(), std::slice::from_ref(&first));

        home.0.ok(&["undo", "--force"]);
        assert!(home.contents() == before, "{own:?}");
        assert_eq!(home.hop(&second, own).1.status, Status::Updated);
    }
}

#[test]
fn a_continued_copy_is_added_to_and_never_rewritten() {
    for (home, own, partner) in pairs() {
        let (first, second) = home.away(partner, own);
        home.hop(&second, partner);
        for number in [4, 5] {
            home.say(&first, number);
            let (_, entry) = home.locate(&second);
            let before = fs::read(&entry.path).unwrap_or_default();
            assert_eq!(home.hop(&first, own).0, second);
            assert!(
                before.starts_with(b"SQLite")
                    || fs::read(&entry.path)
                        .unwrap_or_default()
                        .starts_with(&before)
            );
        }
        assert_eq!(home.turns(&second), [1, 2, 3, 4, 5], "{own:?}");
    }
}

#[test]
fn an_append_that_has_been_continued_is_not_undone() {
    for (home, own, partner) in pairs() {
        let (first, second) = home.away(own, partner);
        home.hop(&second, own);
        home.say(&first, 4);
        assert!(
            home.0.fails(&["undo", "--force"]).contains("continued"),
            "{own:?}"
        );
        assert_eq!(home.turns(&first), [1, 2, 3, 4]);
    }
}

#[test]
fn a_conversation_finds_its_session_through_any_chain() {
    let home = Home::new();
    let first = home.begin(client("claudecode"));
    let mut place = first.clone();
    for (number, name) in (2..).zip([
        "codex",
        "zcode",
        "opencode",
        "t3",
        "grok",
        "synara",
        "dsh",
        "claudecode",
        "codex",
    ]) {
        place = home.hop(&place, client(name)).0;
        home.add(&place, numbered(number), Vec::new());
    }
    assert_eq!(home.hop(&place, first.0).0, first);
    assert_eq!(home.turns(&first), [1, 2, 4, 5, 6, 8, 9, 10]);
    assert_eq!(home.shown(), [first]);
}

#[test]
fn a_client_that_cannot_be_added_to_gets_a_further_session() {
    for own in ["zcode", "synara"].map(client) {
        let home = Home::new();
        let (first, second) = home.away(own, client("pi"));
        let further = assert_further(&home, &second, &first, "cannot be added to");
        home.say(&second, 4);
        let (same, report) = home.hop(&second, own);
        assert_eq!(
            (same, report.title.unwrap()),
            (further, "Tax (from pi)".into())
        );
    }
}

#[test]
fn sessions_that_diverged_stay_apart_even_in_the_same_words() {
    for (home, own, partner) in pairs() {
        let first = home.begin(own);
        let (second, _) = home.hop(&first, partner);
        home.say(&second, 2);
        home.say(&first, 2);
        home.say(&second, 3);
        assert_further(&home, &second, &first, "has turns that this lacks");
        assert_eq!(home.shown().len(), 2, "{own:?}");
    }
}

#[test]
fn a_session_that_was_rewound_behind_the_port_does_not_get_those_turns_again() {
    for own in ["claudecode", "codex", "pi"].map(client) {
        let home = Home::new();
        let first = home.begin(own);
        home.say(&first, 2);
        let (second, _) = home.hop(&first, client("dsh"));
        home.say(&second, 3);
        assert!(home.rewind(&first));
        assert_further(&home, &second, &first, "rewound");
    }
}

#[test]
fn a_turn_that_went_on_after_the_port_is_not_left_half() {
    let home = Home::new();
    let (first, second) = home.away(client("claudecode"), client("codex"));
    home.hop(&second, first.0);
    let rest = numbered(0).split_off(1);
    home.add(&second, rest, Vec::new());
    assert_further(&home, &second, &first, "within a turn");
}

#[test]
fn a_lost_journal_costs_a_further_session_and_no_turn() {
    let home = Home::new();
    let (first, second) = home.away(client("claudecode"), client("codex"));
    home.lose_journals();
    let (further, _) = home.hop(&second, first.0);
    assert_eq!(
        [home.turns(&first), home.turns(&further)],
        [vec![1], vec![1, 2, 3]]
    );
}

#[test]
fn a_session_that_is_open_or_elsewhere_is_left_alone() {
    let home = Home::new();
    let (first, second) = home.away(client("claudecode"), client("pi"));
    let marker = format!(".claude/sessions/{}.json", std::process::id());
    let marker = home
        .0
        .write(&marker, json!({"sessionId": first.1}).to_string());
    let bulk = home
        .0
        .json(&["port", "--all", "--json", "-t", "claudecode"]);
    assert_eq!(bulk["sessions"][0]["status"], "skipped");
    assert_further(&home, &second, &first, "is open");
    fs::remove_file(marker).unwrap();

    for (name, lock) in [("codex", ".codex/thread-writer-locks/ID.lock"), ("dsh", "")] {
        let home = Home::new();
        let (first, second) = home.away(client(name), client("pi"));
        let beside = home.locate(&first).1.path.with_file_name("session.lock");
        let lock = if lock.is_empty() {
            beside.to_str().unwrap().into()
        } else {
            lock.replace("ID", &first.1)
        };
        let lock = fs::File::open(home.0.write(&lock, "")).unwrap();
        lock.lock().unwrap();
        assert_further(&home, &second, &first, "is open");
    }

    let home = Home::new();
    let first = home.begin(client("claudecode"));
    let blog = home.0.write("blog/post.md", "");
    let moved = home.0.port(&[
        "-s",
        &first.1,
        "-t",
        "pi",
        "--cwd",
        blog.parent().unwrap().to_str().unwrap(),
    ]);
    assert!(home.file_holding("/blog from here on").is_some());
    let second = Place(client("pi"), moved["targetId"].as_str().unwrap().into());
    home.say(&second, 2);
    assert_further(&home, &second, &first, "another folder");
}

#[test]
fn a_client_that_was_open_after_all_loses_nothing() {
    let home = Home::new();
    let (first, second) = home.away(client("claudecode"), client("pi"));
    let path = home.locate(&first).1.path;
    let mut held = fs::File::options().append(true).open(&path).unwrap();
    let log = fs::read_to_string(&path).unwrap();
    let leaf: Value =
        serde_json::from_str(log.lines().rfind(|line| line.contains("\"uuid\"")).unwrap()).unwrap();
    home.hop(&second, first.0);

    let prompt = json!({"type": "user", "uuid": "late", "parentUuid": leaf["uuid"], "sessionId": first.1,
        "timestamp": tick(), "message": {"role": "user", "content": "Turn 4"}});
    writeln!(held, "{prompt}").unwrap();
    assert_eq!(home.turns(&first), [1, 4]);
    home.0.fails(&["undo", "--force"]);
    assert_further(&home, &second, &first, "has turns that this lacks");
}

#[test]
fn a_log_that_ends_in_half_a_record_is_left_alone_and_one_without_its_line_end_is_not() {
    let home = Home::new();
    let (first, second) = home.away(client("claudecode"), client("pi"));
    let path = home.locate(&first).1.path;
    fs::write(
        &path,
        fs::read_to_string(&path)
            .unwrap()
            .replace('\n', "\r\n")
            .trim_end(),
    )
    .unwrap();
    assert_eq!(home.hop(&second, first.0).1.status, Status::Updated);
    home.say(&second, 4);
    append_to(&path, br#"{"type":"user","mess"#);
    assert_further(&home, &second, &first, "unfinished");
}

#[test]
fn a_redacted_copy_comes_home_to_the_secret_that_it_lacks() {
    let secret = format!("Use ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let home = Home::new();
    let first = home.begin_with(client("claudecode"), turn(&secret, &secret));
    let (second, report) = home.hop(&first, client("opencode"));
    assert_eq!(report.notes.count(Note::SecretRedacted), 2);
    home.say(&second, 2);
    assert_eq!(home.hop(&second, first.0).0, first);
    assert_eq!(
        home.session(&first).messages[0]
            .prompt()
            .unwrap()
            .text()
            .decode(),
        secret
    );
}

#[test]
fn a_compaction_and_a_subagent_come_back_once() {
    for (home, own, partner) in pairs().filter(|(_, own, _)| own.name != "grok") {
        let first = home.begin(own);
        let (second, _) = home.hop(&first, partner);
        let compaction = Compaction {
            time: tick(),
            summary: Some("It was one cent short.".into()),
            ..Compaction::default()
        };
        let child = Session {
            title: Some("Count".into()),
            parent_call: Some("call_1".into()),
            messages: numbered(9),
            ..Session::default()
        };
        let mut messages = numbered(2);
        let call = messages[1].step_mut().unwrap().calls_mut().next().unwrap();
        call.action = Some(Action::new(ToolKind::Subagent).with(Param::Prompt, "Turn 9"));
        messages.push(Message::Compaction(compaction));
        home.add(&second, messages, vec![child]);
        for number in [3, 4] {
            assert_eq!(home.hop(&second, own).0, first);
            home.say(&second, number);
        }
        let session = home.session(&first);
        let counts = session.counts();
        assert_eq!(
            (counts.turns, counts.compactions, counts.children),
            (3, 1, 1),
            "{own:?}"
        );
        assert_eq!(session.context().len(), 4, "{own:?}");
    }
}

#[test]
fn what_would_not_fit_ends_in_a_digest_of_both_sides() {
    for (home, own, partner) in pairs() {
        let store = home.source(own).store;
        let window = store
            .writer(&WriteOptions::default())
            .unwrap()
            .window(&home.project());
        let long = "word ".repeat(window.tokens / 6);
        let first = home.begin_with(own, turn("Never touch the tests.", &long));
        let (second, _) = home.hop(&first, partner);
        for number in 2..6 {
            home.add(&second, turn(&format!("Turn {number}"), &long), Vec::new());
        }
        home.say(&second, 6);
        if own.name == "grok" {
            assert_further(&home, &second, &first, "compacted");
            continue;
        }
        let (back, report) = home.hop(&second, own);
        assert_eq!((&back, home.turns(&first)), (&first, vec![2, 3, 4, 5, 6]));
        let session = home.session(&first);
        assert!(
            passes::live_tokens(&session) < report.window.unwrap().tokens,
            "{own:?}"
        );
        let digest = session.messages[session.context()[0]]
            .compaction()
            .unwrap()
            .text();
        assert!(
            digest.decode().contains("User: Never touch the tests."),
            "{own:?}"
        );
    }
}

#[test]
fn shaping_flags_make_a_separate_copy_and_a_cut_one_says_so() {
    let home = Home::new();
    let (first, second) = home.away(client("claudecode"), client("pi"));
    let cut = Options {
        history: History {
            last_turns: Some(2),
            ..History::default()
        },
        ..Options::default()
    };
    let again = Options {
        again: true,
        ..Options::default()
    };
    assert_eq!(
        home.hop_with(&second, first.0, cut).1.title.unwrap(),
        "Tax (last 2 turns)"
    );
    assert_eq!(
        home.hop_with(&second, first.0, again).1.status,
        Status::Written
    );
    assert_eq!(home.turns(&first), [1]);
}

#[test]
fn the_model_is_told_once_and_the_next_port_drops_that() {
    for (home, own, partner) in pairs() {
        let (second, _) = home.hop(&home.begin(client("zcode")), own);
        assert!(
            home.file_holding("moved here from zcode").is_some(),
            "{own:?}"
        );
        assert_eq!(home.session(&second).messages.len(), 3, "{own:?}");
        let (third, _) = home.hop(&second, partner);
        let log = fs::read_to_string(home.locate(&third).1.path).unwrap();
        assert_eq!(log.matches("<conversation_moved>").count(), 1);
        assert!(
            log.contains(&format!("from {}", own.label))
                && log.contains(&format!("chatport show {}", third.1))
        );
    }
}

#[test]
fn a_call_comes_home_as_the_clients_own_through_any_client() {
    let claude = client("claudecode");
    let calls = [
        (
            "Read",
            json!({"file_path": "/shop/cart.py", "offset": 3, "limit": 9}),
        ),
        ("Grep", json!({"pattern": "tax"})),
        ("Glob", json!({"pattern": "*.py"})),
        (
            "WebFetch",
            json!({"url": "https://example.com", "prompt": "Sum it up"}),
        ),
        ("Skill", json!({"skill": "pdf"})),
    ];
    let calls = calls.map(|(name, args)| Call {
        result: Some(ToolResult::new(None, "ok", false)),
        ..claude
            .tools
            .call(format!("id{name}"), name, Json::of(&args))
    });
    let kinds = |session: &Session| Vec::from_iter(session.calls().map(Call::kind));
    for (between, home) in homes().filter(|(between, _)| *between != claude) {
        let mut messages = numbered(1);
        messages[1].step_mut().unwrap().blocks = calls.iter().cloned().map(Block::from).collect();
        let first = home.begin_with(claude, messages);
        let (second, _) = home.hop(&first, between);
        assert_eq!(
            kinds(&home.session(&second)),
            kinds(&home.session(&first)),
            "{between:?}"
        );
        let again = Options {
            again: true,
            ..Options::default()
        };
        let (third, _) = home.hop_with(&second, claude, again);
        let log = fs::read_to_string(home.locate(&third).1.path).unwrap();
        assert!(!log.contains("mcp__"), "{between:?}: {log}");
    }
}

#[cfg(unix)]
#[test]
fn a_kill_or_a_full_disk_leaves_all_of_the_turns_or_none() {
    let noise: String = (0..12_000u64)
        .map(|n| format!("{:x} ", n * 0x9E37_79B9))
        .collect();
    for (home, own, partner) in pairs() {
        let (first, second) = home.away(own, partner);
        home.add(&second, turn("Turn 4", &noise), Vec::new());
        let port = ["port", "--force", "-s", &second.1, "-t", own.name];
        let before = home.contents();
        assert_eq!(home.0.within(100, &port).code, Some(1), "{own:?}");
        assert!(home.contents() == before, "{own:?}");

        let journals = || {
            let files = walkdir::WalkDir::new(&home.0.home).into_iter().flatten();
            let journals =
                files.filter(|file| file.file_name().to_string_lossy().starts_with("imports"));
            journals
                .filter_map(|file| Some(file.metadata().ok()?.len()))
                .sum::<u64>()
        };
        for delay in [0, 300, 1000, 3000, 9000] {
            let recorded = journals();
            let mut child = home
                .0
                .command(&port)
                .stderr(std::process::Stdio::null())
                .spawn()
                .unwrap();
            while journals() == recorded && child.try_wait().unwrap().is_none() {}
            std::thread::sleep(std::time::Duration::from_micros(delay));
            child.kill().and_then(|()| child.wait()).unwrap();
            let turns = home.turns(&first);
            assert!(turns == [1] || turns == [1, 2, 3, 4], "{own:?}: {turns:?}");
        }
        assert_eq!(home.hop(&second, own).0, first);
        assert_eq!(home.turns(&first), [1, 2, 3, 4], "{own:?}");
    }
}
