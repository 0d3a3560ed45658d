use chatport::ucf::{Note, ToolKind};
use serde_json::json;

use super::*;
use crate::sandbox::fixture;

fn header(id: &str, version: u32) -> Value {
    json!({"type": "session", "version": version, "id": id, "createdAt": TIME.unwrap().0, "cwd": "/shop", "delegationDepth": 0})
}

fn with(mut record: Value, key: &str, value: Value) -> Value {
    record[key] = value;
    record
}

fn child_header(id: &str, parent: &str) -> Value {
    with(
        with(header(id, 4), "parentSession", json!(parent)),
        "origin",
        json!("subagent"),
    )
}

fn event(kind: &str, data: Value) -> Value {
    json!({"type": kind, "time": 1_780_000_005_000_u64, "data": data})
}

fn said(source: &str, text: &str) -> Value {
    let data = json!({"content": [{"type": "text", "text": text}], "source": {"kind": source}});
    with(event("user/message", data), "surfaceOp", json!("append"))
}

fn replied(block: Value) -> Value {
    with(
        event(
            "assistant/message",
            json!({"message": {"content": [block]}}),
        ),
        "surfaceOp",
        json!("append"),
    )
}

fn answered(text: &str) -> Value {
    replied(json!({"type": "text", "text": text}))
}

fn called(id: &str, name: &str, arguments: &str) -> Value {
    replied(json!({"type": "tool-call", "id": id, "name": name, "arguments": arguments}))
}

fn returned(id: &str, text: &str) -> Value {
    let message = json!({"toolCallId": id, "content": [{"type": "text", "text": text}]});
    with(
        event("tool/result", json!({"message": message})),
        "surfaceOp",
        json!("append"),
    )
}

fn replacing(record: Value, start: u64, end: u64) -> Value {
    with(
        record,
        "surfaceOp",
        json!({"op": "replace", "startSeq": start, "endSeq": end}),
    )
}

/// Writes a log as DSH does, a frame for each line. Events are numbered from 0.
fn log(sandbox: &Sandbox, header: Value, events: &[Value]) -> PathBuf {
    let id = header["id"].as_str().unwrap();
    let path = format!(
        ".dsh/sessions/--shop--/{id}/session.v{}.jsonl.zstd",
        header["version"]
    );
    let numbered = events
        .iter()
        .zip(0..)
        .map(|(event, seq)| with(event.clone(), "seq", json!(seq)));
    let frame = |line: Value| zstd::encode_all(format!("{line}\n").as_bytes(), 1).unwrap();
    sandbox.write(
        &path,
        [header]
            .into_iter()
            .chain(numbered)
            .flat_map(frame)
            .collect::<Vec<u8>>(),
    )
}

fn read(events: &[Value]) -> (Session, Notes) {
    let sandbox = Sandbox::new();
    log(&sandbox, header("s", 4), events);
    read_from(&*store(&sandbox, None), "s")
}

fn texts<'a>(messages: impl IntoIterator<Item = &'a Message>) -> Vec<String> {
    let text = |message: &Message| match message {
        Message::Input(input) => input.text().to_string(),
        Message::Step(step) => step.text().to_string(),
        Message::Compaction(compaction) => compaction.text().to_string(),
    };
    messages.into_iter().map(text).collect()
}

fn context(session: &Session) -> Vec<String> {
    texts(
        session
            .context()
            .into_iter()
            .map(|position| &session.messages[position]),
    )
}

#[test]
fn a_recorded_v4_log_gives_its_tools_and_what_the_compaction_kept() {
    let store = store(&Sandbox::new(), Some(&fixture("dsh/v4")));
    let entry = store.entries().unwrap().remove(0);
    let (session, notes) = read_from(&*store, &entry.id);
    assert_eq!(
        notes.iter().map(|(note, _)| note).collect::<Vec<_>>(),
        [Note::InjectedText]
    );
    assert_eq!(session.title.as_deref(), Some("Fix the tax rounding"));
    assert_eq!(store.summary(&entry).unwrap().unwrap().title, session.title);
    let summary =
        "Summary of earlier work: cart.py truncated the tax; it now rounds. Marker heron-41.";
    assert_eq!(
        context(&session)[..3],
        [
            summary,
            "The tax is rounded now. 已修复 ✅",
            "Is anything else left to do?"
        ]
    );

    let calls: Vec<&Call> = session.calls().collect();
    let kinds: Vec<ToolKind> = calls.iter().filter_map(|call| call.kind()).collect();
    assert_eq!(
        kinds,
        [
            ToolKind::Read,
            ToolKind::Shell,
            ToolKind::Shell,
            ToolKind::Edit,
            ToolKind::Shell
        ]
    );
    let failed = calls[2].result.as_ref().unwrap();
    assert_eq!(
        (&*failed.text.decode(), failed.exit_code, failed.is_error),
        ("[stderr]\nno-such-test-9", Some(3), true)
    );
    let diff = calls[3].result.as_ref().unwrap().diffs[0].unified.decode();
    assert!(
        diff.ends_with(
            "-    return cents + int(cents * rate)\n+    return cents + round(cents * rate)\n"
        ),
        "{diff}"
    );
}

#[test]
fn a_recorded_v0_subagent_is_a_child_of_its_call_and_is_not_listed() {
    let store = store(&Sandbox::new(), Some(&fixture("dsh/v0/sessions")));
    let mut listed = store.entries().unwrap();
    listed.retain(|entry| store.summary(entry).unwrap().is_some());
    let [entry] = &listed[..] else {
        panic!("{listed:?}")
    };
    let (session, _) = read_from(&*store, &entry.id);
    let [child] = &session.children[..] else {
        panic!()
    };
    assert_eq!(child.title.as_deref(), Some("Measure the cart module"));
    assert_eq!(
        child.parent_call.as_ref(),
        Some(&session.calls().next().unwrap().id)
    );
    assert_eq!(
        texts(&child.messages)[0],
        "Count the lines of cart.py and report the number."
    );
    assert!(
        matches!(&session.messages[3], Message::Input(report) if report.author == Author::Subagent)
    );
    assert_eq!(session.counts().turns, 1);
}

#[test]
fn a_span_goes_by_place_in_the_context_and_not_by_seq() {
    let checkpoint = |text: &str| {
        said(
            "compact-checkpoint",
            &format!("x\n<compacted-summary>{text}</compacted-summary>"),
        )
    };
    let (session, _) = read(&[
        said("user", "one"),
        answered("1"),
        said("user", "two"),
        answered("2"),
        replacing(checkpoint("first"), 0, 1),
        replacing(checkpoint("second"), 4, 2),
        said("user", "three"),
    ]);
    assert_eq!(context(&session), ["second", "2", "three"]);
    assert_eq!(session.messages.len(), 7);
}

#[test]
fn a_pruned_result_is_not_a_second_one_and_can_end_a_span() {
    let (session, notes) = read(&[
        said("user", "one"),
        called("c", "bash", r#"{"command":"make"}"#),
        returned("c", "all of it"),
        answered("1"),
        event("compaction/prune", json!({})),
        replacing(returned("c", "some"), 2, 2),
        replacing(said("compact-checkpoint", "summary"), 0, 5),
    ]);
    assert_eq!(
        session
            .calls()
            .next()
            .unwrap()
            .result
            .as_ref()
            .unwrap()
            .text,
        "all of it".into()
    );
    assert_eq!(
        (context(&session), notes),
        (vec!["summary".into(), "1".into()], Notes::default())
    );
}

#[test]
fn a_torn_last_frame_costs_only_itself() {
    let sandbox = Sandbox::new();
    let path = log(
        &sandbox,
        header("s", 4),
        &[
            said("user", "one"),
            called("c", "bash", "{\"comm"),
            returned("c", "lost"),
        ],
    );
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() - 20]).unwrap();
    let (session, notes) = read_from(&*store(&sandbox, None), "s");
    let call = session.calls().next().unwrap();
    assert_eq!((call.args.as_str(), &call.result), (r#""{\"comm""#, &None));
    assert_eq!(notes.count(Note::DamagedRecord), 1);
}

#[test]
fn only_the_highest_format_is_read_and_a_newer_one_is_noted() {
    let sandbox = Sandbox::new();
    log(&sandbox, header("s", 3), &[said("user", "stale")]);
    log(
        &sandbox,
        header("s", 10),
        &[
            said("user", "live"),
            event("novel/thing", json!(1)),
            event("job/new", json!(1)),
        ],
    );
    let store = store(&sandbox, None);
    let (session, notes) = read_from(&*store, "s");
    assert_eq!(
        (texts(&session.messages), store.entries().unwrap().len()),
        (vec!["live".into()], 1)
    );
    assert_eq!(
        notes.iter().collect::<Vec<_>>(),
        [(Note::UnknownRecord, 1), (Note::NewerFormat, 1)]
    );
}

#[test]
fn a_stop_marks_its_own_turn_and_an_error_is_no_reply() {
    let ended = |kind| event("turn/end", json!({"reason": {"kind": kind}}));
    let start = || event("turn/start", json!({}));
    let (session, notes) = read(&[
        start(),
        answered("1"),
        ended("error"),
        start(),
        ended("aborted"),
        start(),
        answered("2"),
        ended("aborted"),
    ]);
    let stopped: Vec<bool> = session
        .messages
        .iter()
        .map(|message| message.step().unwrap().interrupted)
        .collect();
    assert_eq!(
        (stopped, notes.count(Note::ClientNotice)),
        (vec![false, true], 1)
    );
}

#[test]
fn a_detail_of_the_wrong_type_does_not_cost_its_message() {
    let mut reply = answered("kept");
    reply["data"]["usage"] = json!("many");
    reply["data"]["turn"] = json!("1");
    assert_eq!(texts(&read(&[reply]).0.messages), ["kept"]);
}

#[test]
fn a_forked_child_holds_only_its_own_part_and_a_fork_is_a_session() {
    let sandbox = Sandbox::new();
    let named = |id| event("subagent/catalog", json!({"childId": id}));
    let opening = [event("turn/start", json!({})), said("user", "inherited")];
    let task = called(
        "c",
        "subagent_fork",
        r#"{"description":"d","prompt":"task"}"#,
    );
    log(
        &sandbox,
        header("s", 4),
        &[&opening[..], &[task, named("child"), named("gone")]].concat(),
    );
    // The child names its own parent as a child, which must not loop.
    let own = [
        event("session/end-seed", json!({"inherited": true})),
        said("user", "task"),
        named("s"),
    ];
    log(
        &sandbox,
        child_header("child", "s"),
        &[&opening[..], &own].concat(),
    );
    log(
        &sandbox,
        with(header("fork", 4), "parentSession", json!("s")),
        &[&opening[..], &own[..2]].concat(),
    );
    log(&sandbox, header("blank", 4), &[]);

    let store = store(&sandbox, None);
    let (session, notes) = read_from(&*store, "s");
    let [child] = &session.children[..] else {
        panic!()
    };
    assert_eq!(
        (texts(&child.messages), child.parent_call.as_deref()),
        (vec!["task".into()], Some("c"))
    );
    assert_eq!(
        (notes.count(Note::MissingChild), child.children.len()),
        (1, 0)
    );
    assert_eq!(
        texts(&read_from(&*store, "fork").0.messages),
        ["inherited", "task"]
    );
    let listed = store
        .entries()
        .unwrap()
        .into_iter()
        .filter(|entry| store.summary(entry).unwrap().is_some());
    assert_eq!(
        listed.map(|entry| entry.id).collect::<Vec<_>>(),
        ["fork", "s"]
    );
}

#[test]
fn a_list_has_the_sidebars_title_and_the_last_events_time() {
    let sandbox = Sandbox::new();
    let titled = |title| {
        event(
            "session/title",
            json!({"title": title, "source": {"kind": "user"}}),
        )
    };
    log(
        &sandbox,
        header("s", 4),
        &[
            event("turn/start", json!({})),
            titled("Old"),
            titled("Renamed"),
            answered("1"),
        ],
    );
    let record = json!({"identity": {"createdAt": TIME.unwrap().0}, "rows": {"title": {"ver": 1, "seq": 3, "val": "Renamed"}}});
    sandbox.write(
        ".dsh/storages/session_projcache/sessions/s.json",
        json!({"version": 7, "record": record}).to_string(),
    );
    let store = store(&sandbox, None);
    let summary = store
        .summary(&store.find("s").unwrap().unwrap())
        .unwrap()
        .unwrap();
    assert_eq!(
        (summary.title.as_deref(), summary.updated_at),
        (Some("Renamed"), Some(Timestamp(1_780_000_005_000)))
    );
}

#[test]
fn an_attachment_is_read_from_the_store_and_nowhere_else() {
    let sandbox = Sandbox::new();
    sandbox.write(".dsh/attachments/v1/files/ab/abcd/notes.txt", "notes");
    sandbox.write("private.txt", "private");
    let file =
        |name| json!({"type": "file", "attachment": {"attachmentId": "sha256:abcd", "name": name}});
    let content = [file("notes.txt"), file("../../../../../../private.txt")];
    log(
        &sandbox,
        header("s", 4),
        &[event(
            "user/message",
            json!({"content": content, "source": {"kind": "user"}}),
        )],
    );
    let (session, notes) = read_from(&*store(&sandbox, None), "s");
    let bytes: Vec<_> = session.messages[0]
        .prompt()
        .unwrap()
        .files()
        .map(|file| file.bytes())
        .collect();
    assert_eq!(
        (bytes, notes.count(Note::MissingAttachment)),
        (vec![Some(b"notes".to_vec()), None], 1)
    );
}

#[test]
fn another_clients_log_is_not_taken_for_one() {
    let sandbox = Sandbox::new();
    let pi = r#"{"type":"session","version":3,"id":"s","timestamp":"2026-01-01T00:00:00Z","cwd":"/shop"}"#;
    let path = sandbox.write(".dsh/sessions/--shop--/s/session.jsonl", pi);
    let store = store(&sandbox, None);
    assert_eq!(store.entry_at(&path).unwrap(), None);
    let error = store
        .read(&store.find("s").unwrap().unwrap(), &mut Notes::default())
        .unwrap_err();
    assert!(
        error.to_string().ends_with("not a DSH session log"),
        "{error}"
    );
}

#[test]
fn a_damaged_header_does_not_cost_the_session() {
    let sandbox = Sandbox::new();
    let lines = format!(
        "{{\"type\":\"sess\n{}\n{}\n",
        event("turn/start", json!({})),
        said("user", "Still here")
    );
    let path = sandbox.write(".dsh/sessions/--shop--/s/session.jsonl", lines);
    let store = store(&sandbox, None);
    let entry = store.entry_at(&path).unwrap().unwrap();
    assert_eq!(
        store.summary(&entry).unwrap().unwrap().title.as_deref(),
        Some("Still here")
    );
    let (session, notes) = read_from(&*store, &entry.id);
    assert_eq!(
        (texts(&session.messages), notes.count(Note::DamagedRecord)),
        (vec!["Still here".into()], 1)
    );
}

#[test]
fn a_turn_that_is_aborted_before_any_reply_gets_an_empty_step() {
    let aborted = event(
        "turn/end",
        json!({"reason": {"kind": "aborted", "reason": {"kind": "user"}}}),
    );
    let (session, _) = read(&[event("turn/start", json!({})), said("user", "one"), aborted]);
    assert!(
        matches!(&session.messages[1..], [Message::Step(step)] if step.interrupted && step.blocks.is_empty())
    );
}

/// Reads a plain log whose events have the given numbers.
fn read_numbered(events: &[(u64, Value)]) -> (Session, Notes) {
    let sandbox = Sandbox::new();
    let lines = events
        .iter()
        .map(|(seq, event)| format!("{}\n", with(event.clone(), "seq", json!(seq))));
    sandbox.write(
        ".dsh/sessions/--shop--/s/session.jsonl",
        format!("{}\n{}", header("s", 0), lines.collect::<String>()),
    );
    read_from(&*store(&sandbox, None), "s")
}

#[test]
fn a_result_that_a_repair_made_up_gives_way_to_the_real_one_in_either_order() {
    let mut repair = returned("c", "unknown");
    repair["data"]["message"]["isError"] = json!(true);
    repair["data"]["error"] =
        json!({"name": "ToolOutcomeUnknownError", "code": "TOOL_OUTCOME_UNKNOWN"});
    let real = returned("c", "real");
    for (results, text) in [
        (vec![&repair, &real], "real"),
        (vec![&real, &repair], "real"),
        (vec![&repair], "unknown"),
    ] {
        let mut events = vec![(0, called("c", "bash", "{}"))];
        events.extend(results.into_iter().map(|result| (1, result.clone())));
        let (session, notes) = read_numbered(&events);
        let result = session.calls().next().unwrap().result.as_ref().unwrap();
        assert_eq!(
            (result.text.escaped(), result.is_error),
            (text, text == "unknown")
        );
        assert_eq!((session.messages.len(), notes), (1, Notes::default()));
    }
}

#[test]
fn events_that_are_written_again_are_read_once_and_others_with_their_numbers_are_kept() {
    let turn = [
        (0, said("user", "one")),
        (1, called("c", "bash", "{}")),
        (2, returned("c", "ok")),
        (3, answered("1")),
    ];
    let (session, notes) = read_numbered(&[&turn[..], &turn, &[(3, said("user", "two"))]].concat());
    assert_eq!(
        (texts(&session.messages), notes),
        (
            ["one", "", "1", "two"].map(String::from).into(),
            Notes::default()
        )
    );
}

#[test]
fn the_flat_records_of_the_first_releases_are_read() {
    let words = |text| json!([{"type": "text", "text": text}]);
    let call = json!([{"type": "tool-call", "id": "c", "name": "bash", "arguments": "{}"}]);
    let (session, notes) = read(&[
        said("user", "ask"),
        event(
            "assistant/message",
            json!({"provenance": {"provider": "p", "model": "m"}, "content": call}),
        ),
        event(
            "tool/result",
            json!({"callId": "c", "content": words("output"), "isError": true}),
        ),
        event(
            "steering/message",
            json!({"turn": 1, "content": words("flat"), "source": {"kind": "user"}}),
        ),
        event(
            "steering/message",
            json!({"turn": 1, "message": {"content": words("wrapped"), "source": {"kind": "user"}}}),
        ),
        event("assistant/message", json!({"content": words("answer")})),
        event("compact/start", json!({})),
        event("compact/summary", json!({"summary": words("summary")})),
        replacing(said("compact-checkpoint", "framed"), 0, 4),
    ]);
    assert_eq!(
        texts(&session.messages),
        ["ask", "", "flat", "wrapped", "answer", "summary"]
    );
    let result = session.calls().next().unwrap().result.as_ref().unwrap();
    assert_eq!((result.text.escaped(), result.is_error), ("output", true));
    assert_eq!(
        (session.messages[1].step().unwrap().model.as_deref(), notes),
        (Some("m"), Notes::default())
    );
}

#[test]
fn a_goal_is_one_prompt_and_the_title_unless_the_model_set_it() {
    let round = || {
        said(
            "goal",
            "<goal_round>\nObjective: \"Make \\\"it\\\" pass\"\nRound: 1/9\n</goal_round>",
        )
    };
    let sandbox = Sandbox::new();
    log(
        &sandbox,
        header("s", 4),
        &[
            event("turn/start", json!({})),
            round(),
            answered("1"),
            round(),
            answered("2"),
        ],
    );
    let store = store(&sandbox, None);
    let (session, _) = read_from(&*store, "s");
    assert_eq!(
        (session.counts().turns, &*texts(&session.messages)[0]),
        (1, "Make \"it\" pass")
    );
    assert_eq!(
        store
            .summary(&store.find("s").unwrap().unwrap())
            .unwrap()
            .unwrap()
            .title
            .unwrap(),
        "Make \"it\" pass"
    );
    let sets = called("c", "create_goal", r#"{"objective":"Make it pass"}"#);
    assert_eq!(
        read(&[said("user", "go"), sets, returned("c", "set"), round()])
            .0
            .counts()
            .turns,
        1
    );
}

#[test]
fn a_list_and_a_port_agree_on_a_title_and_a_folder_that_change_midway() {
    let titled = |title| {
        event(
            "session/title",
            json!({"title": title, "source": {"kind": "user"}}),
        )
    };
    let stale = json!({"identity": {"createdAt": TIME.unwrap().0}, "rows": {"title": {"ver": 1, "seq": 3, "val": "Old"}}});
    for cache in [
        String::new(),
        json!({"version": 7, "record": stale}).to_string(),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(".dsh/storages/session_projcache/sessions/s.json", cache);
        let opening = [
            event("turn/start", json!({})),
            said("user", "one"),
            titled("Old"),
            answered("1"),
        ];
        let moved = event("working-directory/change", json!({"cwd": "/shop/src"}));
        log(
            &sandbox,
            header("s", 4),
            &[&opening[..], &[titled("New"), moved, answered("2")]].concat(),
        );
        let store = store(&sandbox, None);
        let listed = store
            .summary(&store.find("s").unwrap().unwrap())
            .unwrap()
            .unwrap();
        let (read, notes) = read_from(&*store, "s");
        assert_eq!(
            (listed.title.as_deref(), listed.cwd.as_deref()),
            (Some("New"), Some("/shop"))
        );
        assert_eq!(
            (read.title, read.cwd, notes),
            (listed.title, listed.cwd, Notes::default())
        );
    }
}
