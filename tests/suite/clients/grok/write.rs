//! Most of these rules were found on the screen of 1.0.41, where the lab does not look.

use std::fs;
use std::path::{Path, PathBuf};

use chatport::ucf::{Block, Timestamp};
use serde_json::{Value, json};

use super::{BUSY, COMPACTED, file, outline, read, recorded};
use crate::sandbox::{Output, Sandbox};

const THEN: i64 = 1_700_000_000_000;
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAACAAAAAgAQAAAABbAUdZAAAADElEQVR4nGNgGNwAAACgAAFhJX1HAAAAAElFTkSuQmCC";

struct Ported {
    sandbox: Sandbox,
    id: String,
    folder: PathBuf,
}

impl Ported {
    fn new(messages: &[Value], children: &[Value]) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write(".grok/config.toml", "[models]\ndefault = \"mine\"\n");
        source(&sandbox, messages, children);
        let report = sandbox.port(&["-s", "in.json", "-t", "grok", "--validate"]);
        Self {
            id: report["targetId"].as_str().unwrap().into(),
            folder: report["path"].as_str().unwrap().into(),
            sandbox,
        }
    }

    fn lines(&self, name: &str) -> Vec<Value> {
        lines(&self.folder.join(name))
    }

    fn updates(&self, kind: &str) -> Vec<Value> {
        let updates = self
            .lines("updates.jsonl")
            .into_iter()
            .map(|mut line| line["params"]["update"].take());
        updates
            .filter(|update| update["sessionUpdate"] == kind)
            .collect()
    }
}

fn lines(path: &Path) -> Vec<Value> {
    fs::read_to_string(path)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn source(sandbox: &Sandbox, messages: &[Value], children: &[Value]) {
    let session = json!({
        "version": 2, "title": "Shop", "cwd": sandbox.project, "model": "theirs",
        "createdAt": Timestamp(THEN), "updatedAt": Timestamp(THEN), "messages": messages, "children": children,
    });
    sandbox.write("shop/in.json", session.to_string());
}

fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "timestamp": THEN, "blocks": [{"type": "text", "text": text}]})
}

fn step(blocks: Value) -> Value {
    json!({"role": "assistant", "timestamp": THEN, "blocks": blocks})
}

/// A prompt, and a step with one call of this kind. `result` adds to its result's fields.
fn one_call(kind: Option<&str>, input: Value, mut result: Value) -> Vec<Value> {
    let call = json!({"type": "tool_call", "tool": "theirs", "callId": "c", "args": input, "kind": kind, "input": kind.map(|_| &input)});
    for (key, value) in [
        ("type", "tool_result"),
        ("toolCallId", "c"),
        ("text", "né\n"),
    ] {
        result[key] = value.into();
    }
    vec![
        said("user", "go"),
        step(json!([call])),
        json!({"role": "tool", "blocks": [result]}),
    ]
}

fn model_of(report: &Value) -> Value {
    lines(&Path::new(report["path"].as_str().unwrap()).join("summary.json"))[0]["current_model_id"]
        .take()
}

#[test]
fn an_old_session_is_in_the_picker_with_its_own_times() {
    let ported = Ported::new(&[said("user", "hi"), said("assistant", "hello")], &[]);
    let summary = &ported.lines("summary.json")[0];
    assert!(
        Timestamp::parse(summary["updated_at"].as_str().unwrap())
            .unwrap()
            .0
            > Timestamp::now().0 - 86_400_000
    );
    assert_eq!(
        (&summary["last_active_at"], &summary["generated_title"]),
        (&json!(Timestamp(THEN)), &json!("Shop"))
    );
    assert_eq!(
        (summary.get("session_kind"), summary.get("agent_name")),
        (None, None)
    );
    for line in ported.lines("updates.jsonl") {
        assert_eq!(
            (
                &line["params"]["_meta"]["agentTimestampMs"],
                line["params"]["_meta"].get("totalTokens")
            ),
            (&json!(THEN), None)
        );
    }
}

#[test]
fn the_model_gets_its_cwd_and_no_system_prompt_or_reasoning_of_ours() {
    let blocks = json!([{"type": "reasoning", "text": "hm"}, {"type": "text", "text": "a"}, {"type": "text", "text": "b"}]);
    let ported = Ported::new(
        &[said("user", "hi"), step(blocks), said("assistant", "c")],
        &[],
    );
    let chat = ported.lines("chat_history.jsonl");
    assert!(
        chat[0]["content"][0]["text"]
            .as_str()
            .unwrap()
            .contains(ported.sandbox.project.to_str().unwrap())
    );
    let (notice, said) = chat[1..].split_last().unwrap();
    assert!(notice.to_string().contains("<conversation_moved>"));
    assert_eq!(
        said,
        [
            json!({"type": "user", "content": [{"type": "text", "text": "<user_query>\nhi\n</user_query>"}], "prompt_index": 0}),
            json!({"type": "assistant", "content": "a\n\nb"}),
            json!({"type": "assistant", "content": "c"}),
        ]
    );
    let (session, _) = read(&ported.sandbox, &ported.id);
    assert_eq!(outline(&session), ["Human: hi", "> a\n\nb", "> c"]);
    assert_eq!(
        session.messages[1].step().unwrap().blocks[..2],
        [Block::Reasoning("hm".into()), Block::Text("a".into())]
    );
}

#[test]
fn context_is_hidden_and_prompts_stay_the_users_whatever_they_start_with() {
    let by = |author, text| json!({"role": "user", "author": author, "text": text});
    let inputs = [
        by("human", "<user_info>"),
        by("harness", "file"),
        by("subagent", "report"),
        by("human", "<system-reminder>"),
    ];
    let ported = Ported::new(&inputs, &[]);
    let hidden: Vec<_> = ported
        .updates("user_message_chunk")
        .iter()
        .map(|u| u["_meta"]["hideFromScrollback"] == true)
        .collect();
    assert_eq!(hidden, [false, true, true, false, true]);
    let wanted = [
        "Human: <user_info>",
        "Harness: file",
        "Subagent: report",
        "Human: <system-reminder>",
    ];
    assert_eq!(outline(&read(&ported.sandbox, &ported.id).0), wanted);
    fs::remove_file(ported.folder.join("updates.jsonl")).unwrap();
    assert_eq!(outline(&read(&ported.sandbox, &ported.id).0), wanted);
}

#[test]
fn a_prompt_of_one_image_is_visible() {
    let image = json!({"role": "user", "blocks": [{"type": "file", "mediaType": "image/png", "data": PNG}]});
    let ported = Ported::new(&[image, said("assistant", "black")], &[]);
    assert_eq!(
        ported.updates("user_message_chunk")[0]["content"]["text"],
        "[Image]"
    );
    let (session, _) = read(&ported.sandbox, &ported.id);
    assert_eq!(
        (outline(&session), session.counts().attachments),
        (vec!["Human: ".into(), "> black".into()], 1)
    );
}

#[test]
fn a_commands_output_is_on_the_screen_as_bytes() {
    let ported = Ported::new(
        &one_call(
            Some("shell"),
            json!({"command": "ls"}),
            json!({"isError": true, "exitCode": 3}),
        ),
        &[],
    );
    assert_eq!(ported.updates("tool_call")[0]["kind"], "execute");
    assert_eq!(
        ported.updates("tool_call_update")[0]["rawOutput"]["output"],
        json!("né\n".as_bytes())
    );
    assert_eq!(
        ported.lines("chat_history.jsonl")[3]["content"],
        "exit: 3\nné\n"
    );
}

#[test]
fn edits_and_patches_are_drawn_as_diffs() {
    let edit = json!({"path": "a", "old": "x", "new": "y"});
    let drawn = |ported: &Ported| ported.updates("tool_call_update")[0]["content"][0].take();
    let ported = Ported::new(&one_call(Some("edit"), edit.clone(), json!({})), &[]);
    assert_eq!(
        drawn(&ported),
        json!({"type": "diff", "path": "a", "oldText": "x", "newText": "y"})
    );

    let unified = "@@ -41,2 +42,2 @@\n c\n-x\n+y\n";
    let ported = Ported::new(
        &one_call(
            Some("edit"),
            edit,
            json!({"diffs": [{"path": "a", "unified": unified}]}),
        ),
        &[],
    );
    let hunk = &drawn(&ported)["_meta"]["details"][0];
    assert_eq!(
        json!([
            hunk["old_line"],
            hunk["new_line"],
            hunk["old_string"],
            hunk["new_string"]
        ]),
        json!([41, 42, "c\nx\n", "c\ny\n"])
    );
    assert_eq!(
        read(&ported.sandbox, &ported.id)
            .0
            .calls()
            .next()
            .unwrap()
            .diffs()[0]
            .unified
            .decode(),
        unified
    );

    let patch = "*** Begin Patch\n*** Add File: a\n+x\n*** Add File: b\n+y\n*** End Patch";
    let ported = Ported::new(
        &one_call(Some("patch"), json!({"patch": patch}), json!({})),
        &[],
    );
    assert!(
        ported
            .updates("tool_call")
            .iter()
            .map(|call| &call["kind"])
            .eq([&json!("edit"); 2])
    );
    let second = ported.updates("tool_call_update")[1]["content"][0].take();
    assert_eq!(
        (&second["type"], &second["newText"]),
        (&json!("diff"), &json!("y\n"))
    );

    // No edit can append lines without context, so this stays a patch.
    let patch =
        "*** Begin Patch\n*** Update File: a\n@@\n+x\n*** Update File: b\n@@\n+y\n*** End Patch";
    let ported = Ported::new(
        &one_call(Some("patch"), json!({"patch": patch}), json!({})),
        &[],
    );
    let call = &ported.updates("tool_call")[0];
    assert_eq!(
        (&call["kind"], &call["title"]),
        (&json!("edit"), &json!("a, b"))
    );
    assert_eq!(drawn(&ported)["_meta"]["details"][1]["new_string"], "y\n");
}

#[test]
fn an_unknown_tool_shows_its_arguments_and_output() {
    let ported = Ported::new(&one_call(None, json!({"n": 1}), json!({})), &[]);
    assert_eq!(
        ported.updates("tool_call")[0]["title"],
        r#"theirs: {"n":1}"#
    );
    assert_eq!(
        ported.updates("tool_call_update")[0]["content"][0]["content"]["text"],
        "né\n"
    );
    assert_eq!(
        outline(&read(&ported.sandbox, &ported.id).0)[1],
        ">  +theirs"
    );
}

#[test]
fn a_todo_list_replaces_the_last_and_fills_the_pane() {
    let todos = json!({"todos": [{"content": "one", "status": "pending"}]});
    let ported = Ported::new(&one_call(Some("todo"), todos, json!({})), &[]);
    let item = json!({"content": "one", "priority": "medium", "status": "pending"});
    assert_eq!(
        ported.updates("tool_call")[0]["rawInput"],
        json!({"merge": false, "todos": [{"id": "1", "content": "one", "status": "pending"}]})
    );
    assert_eq!(ported.updates("plan")[0]["entries"][0], item);
    assert_eq!(
        ported.lines("resources_state.json")[0]["state"]["grok_build.Todo"]["todos"]["1"],
        item
    );
}

#[test]
fn a_child_is_an_unlisted_session_and_a_call_without_one_stays_visible() {
    let messages = one_call(
        Some("subagent"),
        json!({"prompt": "count", "description": "Count"}),
        json!({}),
    );
    assert_eq!(
        Ported::new(&messages, &[]).updates("tool_call")[0]["title"],
        "spawn_subagent: Count"
    );
    let child = |call: Value| json!({"version": 2, "title": "Count", "parentCallId": call, "messages": [said("user", "count")]});
    let ported = Ported::new(&messages, &[child("c".into()), child(Value::Null)]);
    let id = ported.updates("subagent_spawned")[0]["child_session_id"].take();
    assert_eq!(ported.updates("subagent_finished")[0]["subagent_id"], id);
    assert_eq!(
        lines(
            &ported
                .folder
                .with_file_name(id.as_str().unwrap())
                .join("summary.json")
        )[0]["session_kind"],
        "subagent"
    );
    assert_eq!(
        ported
            .sandbox
            .json(&["list", "grok", "--json"])
            .as_array()
            .unwrap()
            .len(),
        1
    );
    let (session, _) = read(&ported.sandbox, &ported.id);
    assert_eq!(
        session
            .children
            .iter()
            .map(|child| child.parent_call.as_deref())
            .collect::<Vec<_>>(),
        [Some("c"), None]
    );
}

#[test]
fn a_compaction_has_its_divider_and_the_checkpoint_that_rewind_needs() {
    let mut summary = said("system", "so far");
    summary["compaction"] = json!({"keptBefore": [], "keptAfter": []});
    let ported = Ported::new(
        &[
            said("user", "old"),
            said("assistant", "a"),
            summary,
            said("user", "new"),
        ],
        &[],
    );
    let chat = ported.lines("chat_history.jsonl");
    assert_eq!(
        (
            chat.len(),
            &chat[1]["synthetic_reason"],
            &chat[2]["prompt_index"]
        ),
        (4, &json!("compaction_meta"), &json!(1))
    );
    assert_eq!(ported.updates("auto_compact_completed").len(), 1);
    let marker = &ported.updates("compaction_checkpoint")[0];
    let checkpoint = &ported.lines(marker["checkpoint_file"].as_str().unwrap())[0];
    assert_eq!(
        (
            &checkpoint["compacted_history"],
            &marker["prompt_index_at_compaction"]
        ),
        (&json!([chat[1]]), &json!(1))
    );
    assert_eq!(
        outline(&read(&ported.sandbox, &ported.id).0),
        ["Human: old", "> a", "Summary: so far", "Human: new"]
    );
}

#[test]
fn a_port_to_grok_itself_is_a_new_session_with_the_same_conversation() {
    let sandbox = recorded();
    let before = fs::read(file(&sandbox, BUSY, "updates.jsonl")).unwrap();
    let report = sandbox.port(&[
        "-f",
        "grok",
        "-t",
        "grok",
        "-s",
        BUSY,
        "--cwd",
        ".",
        "--validate",
    ]);
    let copy = read(&sandbox, report["targetId"].as_str().unwrap()).0;
    let original = read(&sandbox, BUSY).0;
    assert_eq!(outline(&copy), outline(&original));
    assert_eq!(
        copy.messages
            .iter()
            .filter(|m| m.step().is_some_and(|step| step.interrupted))
            .count(),
        1
    );
    assert_eq!(
        fs::read(file(&sandbox, BUSY, "updates.jsonl")).unwrap(),
        before
    );
}

#[test]
fn a_long_cwd_is_recorded_beside_its_sessions() {
    let sandbox = recorded();
    let cwd = sandbox
        .write(&format!("{}/file", "价".repeat(30)), "")
        .parent()
        .unwrap()
        .to_str()
        .unwrap()
        .to_owned();
    let report = sandbox.port(&[
        "-f",
        "grok",
        "-t",
        "grok",
        "-s",
        BUSY,
        "--cwd",
        &cwd,
        "--validate",
    ]);
    assert_eq!(
        fs::read_to_string(Path::new(report["path"].as_str().unwrap()).with_file_name(".cwd"))
            .unwrap(),
        cwd
    );
}

#[test]
fn the_model_is_the_chosen_the_configured_or_the_last_used_one() {
    let port = |sandbox: &Sandbox, title, more: &[&str]| {
        source(sandbox, &[said("user", "hi")], &[]);
        model_of(
            &sandbox.port(&[&["-s", "in.json", "-t", "grok", "--title", title], more].concat()),
        )
    };
    let sandbox = recorded();
    let newest = json!({"current_model_id": "last", "grok_home": "/h", "updated_at": "2040-01-01T00:00:00Z"});
    fs::write(
        file(&sandbox, COMPACTED, "summary.json"),
        newest.to_string(),
    )
    .unwrap();
    assert_eq!(port(&sandbox, "1", &[]), "last");
    sandbox.write(".grok/managed_config.toml", "models.default = 'fleet'");
    assert_eq!(port(&sandbox, "2", &[]), "fleet");
    sandbox.write(
        ".grok/config.toml",
        "\u{feff}[models]\r\ndefault = 'own'\r\n[model.chosen]\r\n",
    );
    assert_eq!(port(&sandbox, "3", &["-o", "elsewhere"]), "own");
    assert_eq!(port(&sandbox, "4", &["--model", "chosen"]), "chosen");
    let output = Output::of(
        sandbox
            .command(&["port", "-s", "in.json", "-t", "grok", "--json"])
            .env("GROK_DEFAULT_MODEL", "set"),
    );
    assert_eq!(
        model_of(&serde_json::from_str::<Value>(&output.stdout).unwrap()["sessions"][0]),
        "set"
    );
}

#[test]
fn with_no_model_of_the_users_nothing_is_written() {
    let sandbox = Sandbox::new();
    source(&sandbox, &[said("user", "hi")], &[]);
    let port = ["port", "-s", "in.json", "-t", "grok"];
    assert!(sandbox.fails(&port).contains("--model"));
    assert!(sandbox.files(".grok").is_empty());
    assert!(
        sandbox
            .fails(&[&port[..], &["--model", "typo"]].concat())
            .contains("define no model \"typo\"")
    );
    assert!(sandbox.files(".grok").is_empty());
    // An earlier import says nothing about what the user runs.
    sandbox.ok(&[&port[..], &["--model", "grok-4.6"]].concat());
    assert!(sandbox.fails(&port).contains("--model"));
    sandbox.write(".grok/config.toml", "[models");
    assert!(sandbox.fails(&port).contains("config.toml"));
}

#[test]
fn a_history_is_fitted_to_the_window_in_the_users_settings() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".grok/config.toml",
        "models.default = 'small'\n[model.key]\nmodel = 'small'\ncontext_window = 8000",
    );
    let turns: Vec<_> = (0..40)
        .flat_map(|_| {
            [
                said("user", "more"),
                said("assistant", &"word ".repeat(400)),
            ]
        })
        .collect();
    source(&sandbox, &turns, &[]);
    let report = sandbox.port(&["-s", "in.json", "-t", "grok"]);
    let (session, _) = read(&sandbox, report["targetId"].as_str().unwrap());
    assert_eq!(
        (session.counts().turns, session.counts().compactions),
        (40, 1)
    );
}
