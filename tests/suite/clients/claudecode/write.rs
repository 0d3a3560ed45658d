//! What the client needs of a written session, on the wire and on the screen.

use std::fs;

use chatport::clients::{Entry, WriteOptions};
use chatport::ucf::{Author, Call, Compaction, Input, Json, Step, Timestamp, ToolResult, Usage};

use super::*;

const TIME: Option<Timestamp> = Some(Timestamp(1_780_000_000_000));

fn said(author: Author, text: &str) -> Message {
    Message::Input(Input::new(author, TIME, text))
}

fn called(name: &str, args: Value, exit_code: Option<i64>) -> Block {
    let call = clients::named("claudecode")
        .unwrap()
        .tools
        .call(name, name, Json::of(&args));
    let result = ToolResult {
        exit_code,
        ..ToolResult::new(TIME, "Exit code 9", exit_code.is_some_and(|code| code != 0))
    };
    Call {
        result: Some(result),
        ..call
    }
    .into()
}

fn conversation(messages: Vec<Message>, children: Vec<Session>) -> Session {
    let title = Some("Cart".into());
    let cwd = Some("/home/dev/shop".into());
    Session {
        title,
        cwd,
        created_at: TIME,
        updated_at: TIME,
        messages,
        children,
        ..Session::default()
    }
}

fn rich() -> Session {
    let blocks = vec![
        Block::Reasoning("hm".into()),
        called("Bash", json!({"command": "ls"}), Some(0)),
        called(
            "Edit",
            json!({"file_path": "/a", "old_string": "x", "new_string": "y"}),
            None,
        ),
        called(
            "Agent",
            json!({"description": "Count", "prompt": "count"}),
            None,
        ),
        called("exec", json!({"input": "1"}), Some(2)),
        called("mcp__codex__real", json!({}), None),
    ];
    let usage = Some(Usage {
        input: 990_000,
        ..Usage::default()
    });
    let step = Step {
        time: TIME,
        model: Some("claude-old".into()),
        usage,
        interrupted: true,
        blocks,
    };
    let compaction = Compaction {
        time: TIME,
        preface: Some("kept".into()),
        summary: Some("gist".into()),
        ..Compaction::default()
    };
    let messages = vec![
        said(
            Author::Human,
            "<system-reminder>my own words</system-reminder>",
        ),
        Message::Step(step),
        said(Author::Subagent, "report"),
        Message::Compaction(compaction),
        said(Author::Harness, "context"),
    ];
    let child = |task, children| conversation(vec![said(Author::Human, task)], children);
    let linked = Session {
        parent_call: Some("Agent".into()),
        ..child("count", vec![child("deeper", vec![])])
    };
    Session {
        source: Some("codex".into()),
        ..conversation(messages, vec![child("Warmup", vec![]), linked])
    }
}

/// Carries out the writer's plan.
fn put(store: &dyn Store, session: &Session) -> Entry {
    let writer = store.writer(&WriteOptions::default()).unwrap();
    let ready = chatport::ucf::Ready::new(session);
    let plan = writer.plan(&ready, ID, &mut Notes::default()).unwrap();
    for file in plan.files {
        crate::sandbox::produce(&file.path, file.produce).unwrap();
    }
    let entry = Entry {
        id: ID.into(),
        path: plan.path,
    };
    assert_eq!(writer.violations(&entry).unwrap(), [""; 0]);
    entry
}

fn written() -> Vec<Value> {
    let sandbox = Sandbox::new();
    put(&*store(&sandbox, None), &rich());
    let log = fs::read_to_string(sandbox.home.join(format!("{PROJECT}/{ID}.jsonl"))).unwrap();
    log.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn a_store_and_a_lone_file_read_back_exactly() {
    let sandbox = Sandbox::new();
    for path in [None, Some(sandbox.home.join("out/lone.jsonl"))] {
        let store = store(&sandbox, path.as_deref());
        put(&*store, &rich());
        let (mut session, notes) = read_from(&*store, ID);
        session.visit_mut(&mut |session| session.id = None);
        assert_eq!(
            (session, notes),
            (
                Session {
                    source: None,
                    ..rich()
                },
                Notes::default()
            )
        );
    }
    assert_eq!(sandbox.files("out").len(), 1);
}

#[test]
fn a_reply_changes_neither_the_users_model_nor_the_token_count() {
    let reply = &written()[1]["message"];
    assert_eq!(
        (reply.get("model"), &reply["usage"]["input_tokens"]),
        (None, &json!(0))
    );
    assert_eq!(reply["content"][0]["signature"], "imported");
}

#[test]
fn the_screen_can_show_every_call_and_its_output() {
    let lines = written();
    let names: Vec<_> = (1..6)
        .map(|at| lines[1]["message"]["content"][at]["name"].as_str().unwrap())
        .collect();
    assert_eq!(
        names,
        [
            "Bash",
            "Edit",
            "Agent",
            "mcp__codex__exec",
            "mcp__codex__real"
        ]
    );
    assert_eq!(
        lines[2]["toolUseResult"],
        json!({"stdout": "Exit code 9", "stderr": "", "interrupted": false})
    );
    assert_eq!(
        lines[3]["toolUseResult"]["structuredPatch"][0]["lines"],
        json!(["-x", "+y"])
    );
    assert_eq!(lines[4]["toolUseResult"]["status"], "completed");
    assert_eq!(
        lines[5]["message"]["content"][0]["content"],
        "Exit code 2\nExit code 9"
    );
    assert_eq!(lines[6]["toolUseResult"], "Exit code 9");
}

#[test]
fn the_picker_finds_the_title_and_the_screen_the_history_before_a_compaction() {
    let lines = written();
    assert_eq!(
        (
            &lines[0]["entrypoint"],
            &lines[lines.len() - 1]["customTitle"]
        ),
        (&json!("cli"), &json!("Cart"))
    );
    let boundary = lines
        .iter()
        .position(|line| line["subtype"] == "compact_boundary")
        .unwrap();
    assert_eq!(lines[boundary]["parentUuid"], lines[boundary - 1]["uuid"]);
}

#[test]
fn validation_names_what_the_client_would_get_wrong() {
    let sandbox = Sandbox::new();
    let path = save(
        &sandbox,
        &[
            user("u", "", "go"),
            block("c", "lost", "m", tool_use("t", "Bash", json!({}))),
        ],
    );
    let store = store(&sandbox, None);
    let broken = store
        .writer(&WriteOptions::default())
        .unwrap()
        .violations(&Entry {
            id: ID.into(),
            path,
        })
        .unwrap();
    for (breach, word) in broken.iter().zip(["result", "model", "chain", "title"]) {
        assert!(breach.contains(word), "{broken:?}");
    }
    assert_eq!(broken.len(), 4);
}

#[test]
fn the_users_model_sets_the_window_and_a_chosen_one_goes_into_the_command() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/settings.json", r#"{"model":"opus[1m]"}"#);
    let store = store(&sandbox, None);
    assert_eq!(
        store
            .writer(&WriteOptions::default())
            .unwrap()
            .window("/shop")
            .tokens,
        1_000_000
    );
    let options = WriteOptions {
        model: Some("haiku".into()),
        ..WriteOptions::default()
    };
    let writer = store.writer(&options).unwrap();
    assert_eq!(writer.window("/shop").model.unwrap(), "claude-haiku-5-5");
    assert_eq!(
        store.resume(ID, &options).command,
        ["claude", "--resume", ID, "--model", "haiku"]
    );
}
