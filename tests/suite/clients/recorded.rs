//! The lab's scenarios as Codex, OpenCode and T3 Code recorded them. Each must read as the same conversation.

use std::path::Path;

use chatport::clients;
use chatport::ucf::{Message, Note, Notes, Session, ToolKind, title};

use crate::sandbox::{Sandbox, fixture};

const PROMPTS: [&str; 3] = [
    "The checkout total is one cent short. Find out why.",
    "Round it instead. 价格要四舍五入, s'il vous plaît 🙂",
    "Is anything else left to do?",
];
const SUMMARY: &str =
    "Summary of earlier work: cart.py truncated the tax; it now rounds. Marker heron-41.";

/// The listed sessions, oldest first, after a check that each is whole and agrees with the list.
fn sessions(sandbox: &Sandbox, client: &str, path: Option<&Path>) -> Vec<Session> {
    let store = chatport::catalog::Source::new(
        clients::named(client).unwrap(),
        &sandbox.environment(),
        path,
    )
    .store;
    let mut sessions = Vec::new();
    for entry in store.entries().unwrap() {
        let Some(listed) = store.summary(&entry).unwrap() else {
            continue;
        };
        let mut notes = Notes::default();
        let session = store.read(&entry, &mut notes).unwrap();
        assert!(
            notes.iter().all(|(note, _)| note == Note::InjectedText),
            "{notes:?}"
        );
        assert_eq!(
            listed.title,
            session
                .title
                .clone()
                .or_else(|| title::from_messages(&session.messages))
        );
        assert_eq!(
            [listed.cwd.as_deref(), session.cwd.as_deref()],
            [Some("/home/dev/shop"); 2]
        );
        sessions.push(session);
    }
    sessions.sort_by_key(|session| session.created_at);
    sessions
}

fn prompts(session: &Session) -> Vec<String> {
    session
        .messages
        .iter()
        .filter_map(Message::prompt)
        .map(|prompt| prompt.text().to_string())
        .collect()
}

fn last_answer(session: &Session) -> String {
    session
        .messages
        .last()
        .unwrap()
        .step()
        .unwrap()
        .text()
        .to_string()
}

#[track_caller]
fn assert_three_turns(session: &Session, summaries: &[&str]) {
    assert_eq!(prompts(session), PROMPTS);
    assert_eq!(session.messages.iter().filter_map(Message::step).count(), 7);
    assert_eq!(last_answer(session), "Nothing is left; the cart is right.");
    let results: Vec<_> = session
        .calls()
        .map(|call| call.result.as_ref().unwrap())
        .collect();
    assert_eq!(
        results
            .iter()
            .map(|result| result.is_error)
            .collect::<Vec<_>>(),
        [false, false, true, false, false]
    );
    assert_eq!(
        (results[2].text.escaped(), results[2].exit_code),
        ("no-such-test-9\\n", Some(3))
    );
    assert!(
        results[3].diffs[0]
            .unified
            .decode()
            .contains("\n+    return cents + round(cents * rate)\n")
    );
    let compactions = session.messages.iter().filter_map(Message::compaction);
    assert_eq!(
        compactions
            .map(|compaction| compaction.text().to_string())
            .collect::<Vec<_>>(),
        summaries
    );
}

#[track_caller]
fn assert_delegated(session: &Session) {
    let [child] = &session.children[..] else {
        panic!("{:?}", session.children)
    };
    let call = session
        .calls()
        .find(|call| call.kind() == Some(ToolKind::Subagent))
        .unwrap();
    assert_eq!(child.parent_call.as_ref(), Some(&call.id));
    assert_eq!(
        prompts(session),
        ["Have a subagent measure the cart module."]
    );
    assert_eq!(
        prompts(child),
        ["Count the lines of cart.py and report the number."]
    );
    assert_eq!(
        [last_answer(child), last_answer(session)],
        ["The file has two lines.", "The subagent counted two lines."]
    );
}

#[test]
fn codexs_recordings_are_read() {
    let [basic, compacted, subagent] =
        &sessions(&Sandbox::new(), "codex", Some(&fixture("codex")))[..]
    else {
        panic!()
    };
    assert_three_turns(basic, &[]);
    assert_three_turns(compacted, &[SUMMARY]);
    assert_eq!(compacted.context(), [0, 4, 7, 8, 9, 10]);
    assert_delegated(subagent);
}

#[test]
fn opencodes_recordings_are_read() {
    let sandbox = Sandbox::new();
    sandbox.database(".local/share/opencode/opencode.db", "opencode/recorded.sql");
    let [basic, compacted, subagent] = &sessions(&sandbox, "opencode", None)[..] else {
        panic!()
    };
    assert_three_turns(basic, &[]);
    assert_three_turns(compacted, &[SUMMARY]);
    assert_eq!(compacted.context(), [7, 4, 5, 6, 8, 9, 10]);
    assert_delegated(subagent);
}

#[test]
fn t3s_recordings_are_read_with_their_agents_logs() {
    let sandbox = Sandbox::new();
    sandbox.database(".t3/userdata/state.sqlite", "t3/recorded.sql");
    let logs = fixture("t3/codex");
    for file in walkdir::WalkDir::new(&logs)
        .into_iter()
        .map(Result::unwrap)
        .filter(|file| file.path().is_file())
    {
        let place = Path::new(".codex").join(file.path().strip_prefix(&logs).unwrap());
        sandbox.write(place.to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    let [basic, compacted] = &sessions(&sandbox, "t3", None)[..] else {
        panic!()
    };
    assert_three_turns(basic, &[]);
    assert_three_turns(compacted, &[SUMMARY]);
}

#[test]
fn t3s_rows_alone_hold_the_prompts_and_calls() {
    let sandbox = Sandbox::new();
    sandbox.database(".t3/userdata/state.sqlite", "t3/recorded.sql");
    let store =
        chatport::catalog::Source::new(clients::named("t3").unwrap(), &sandbox.environment(), None)
            .store;
    let read = |entry| store.read(entry, &mut Notes::default()).unwrap();
    let outline = |session: Session| {
        (
            prompts(&session),
            session.counts().calls,
            session.counts().compactions,
        )
    };
    let entries = store.entries().unwrap();
    let prompts = PROMPTS.map(String::from).to_vec();
    assert_eq!(
        entries.iter().map(read).map(outline).collect::<Vec<_>>(),
        [(prompts.clone(), 5, 0), (prompts, 5, 1)]
    );
}
