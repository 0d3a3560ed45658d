use std::fs;
use std::path::PathBuf;

use chatport::clients::{self, Entry, WriteOptions};
use chatport::ucf::{
    Author, Block, Compaction, Input, Message, Notes, Session, Step, Timestamp, ToolResult, Usage,
};
use serde_json::{Value, json};

use super::{open, read_file};
use crate::sandbox::Sandbox;

const TIME: Option<Timestamp> = Some(Timestamp(1_772_359_200_000));

fn input(author: Author, text: &str) -> Message {
    Message::Input(Input::new(author, TIME, text))
}

fn step(blocks: Vec<Block>) -> Step {
    Step {
        time: TIME,
        blocks,
        ..Step::default()
    }
}

/// A step with one call of omp's tools.
fn calling(name: &str, args: Value, result: ToolResult) -> Message {
    let mut call = clients::named("omp").unwrap().tools.call(
        "c",
        name,
        serde_json::from_str(&args.to_string()).unwrap(),
    );
    call.result = Some(result);
    Message::Step(step(vec![call.into()]))
}

fn session(sandbox: &Sandbox, title: &str, rest: Vec<Message>) -> Session {
    Session {
        title: Some(title.into()),
        cwd: Some(sandbox.project.to_str().unwrap().into()),
        created_at: TIME,
        updated_at: TIME,
        messages: [
            vec![input(
                Author::Human,
                "<imported_context>Typed</imported_context>",
            )],
            rest,
        ]
        .concat(),
        ..Session::default()
    }
}

/// Writes a session that must break no rule, and gives its path and its records.
fn write(
    sandbox: &Sandbox,
    client: &str,
    session: &Session,
    model: Option<&str>,
) -> (PathBuf, Vec<Value>) {
    let store = open(sandbox, client, None);
    let writer = store
        .writer(&WriteOptions {
            model: model.map(String::from),
            ..WriteOptions::default()
        })
        .unwrap();
    let ready = chatport::ucf::Ready::new(session);
    let plan = writer.plan(&ready, "id", &mut Notes::default()).unwrap();
    for file in plan.files {
        crate::sandbox::produce(&file.path, file.produce).unwrap();
        assert_eq!(
            writer
                .violations(&Entry {
                    id: "id".into(),
                    path: file.path
                })
                .unwrap(),
            [""; 0]
        );
    }
    let records = fs::read_to_string(&plan.path)
        .unwrap()
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    (plan.path, records)
}

#[test]
fn the_slot_has_256_bytes_whatever_the_title_and_the_title_comes_back_whole() {
    for title in [
        "Short".to_owned(),
        "价".repeat(80),
        "\"".repeat(80),
        "🙂".repeat(80),
    ] {
        let sandbox = Sandbox::new();
        let (path, _) = write(&sandbox, "omp", &session(&sandbox, &title, vec![]), None);
        assert_eq!(
            path,
            sandbox
                .home
                .join(".omp/agent/sessions/-shop/2026-03-01T10-00-00-000Z_id.jsonl")
        );
        assert_eq!(fs::read_to_string(&path).unwrap().find('\n'), Some(255));
        let store = open(&sandbox, "omp", None);
        assert_eq!(
            store
                .summary(&store.find("id").unwrap().unwrap())
                .unwrap()
                .unwrap()
                .title,
            Some(title)
        );
    }
}

#[test]
fn an_interrupted_answer_reaches_the_model_and_has_the_whole_usage_that_the_screen_needs() {
    let sandbox = Sandbox::new();
    let usage = Some(Usage {
        input: 900_000,
        ..Usage::default()
    });
    let answer = Step {
        usage,
        interrupted: true,
        ..step(vec![Block::Text("Half".into())])
    };
    let (_, records) = write(
        &sandbox,
        "omp",
        &session(&sandbox, "T", vec![Message::Step(answer)]),
        None,
    );
    let answer = &records[3]["message"];
    let mark = &records[4]["message"];
    assert_eq!(
        (&answer["stopReason"], &mark["stopReason"], &mark["content"]),
        (&json!("stop"), &json!("aborted"), &json!([]))
    );
    let cost = json!({"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0});
    assert_eq!(
        answer["usage"],
        json!({"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 0, "cost": cost})
    );
}

#[test]
fn the_last_entry_names_the_users_model_unless_the_project_may_have_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".omp/agent/config.yml",
        "modelRoles:\n  default: local/small:high\n",
    );
    sandbox.write(
        ".omp/agent/models.yml",
        "providers: {local: {models: [{id: small, contextWindow: 32000}]}}",
    );
    sandbox.write(
        ".pi/agent/settings.json",
        r#"{"defaultProvider": "router", "defaultModel": "a/b"}"#,
    );
    let last = |client, model| {
        write(&sandbox, client, &session(&sandbox, "T", vec![]), model)
            .1
            .pop()
            .unwrap()
    };
    assert_eq!(last("omp", None)["model"], "local/small:high");
    assert_eq!(
        open(&sandbox, "omp", None)
            .writer(&WriteOptions::default())
            .unwrap()
            .window("/shop")
            .tokens,
        32_000
    );
    assert_eq!(
        [&last("pi", None)["provider"], &last("pi", None)["modelId"]],
        ["router", "a/b"]
    );
    sandbox.write("shop/.pi/settings.json", r#"{"defaultModel": "theirs"}"#);
    assert_eq!(last("pi", None)["type"], "message");
    assert_eq!(last("pi", Some("other/c"))["modelId"], "c");
}

#[test]
fn an_edit_is_drawn_but_its_diff_is_not_taken_for_a_recorded_one() {
    let sandbox = Sandbox::new();
    let args = json!({"path": "a", "old_string": "x", "new_string": "y"});
    let edited = session(
        &sandbox,
        "T",
        vec![calling("edit", args, ToolResult::new(TIME, "ok", false))],
    );
    let (path, records) = write(&sandbox, "omp", &edited, None);
    assert_eq!(records[4]["message"]["details"]["diff"], "-1|x\n+1|y");
    assert_eq!(
        read_file(&sandbox, "omp", &path).0.messages,
        edited.messages
    );
}

#[test]
fn authors_exit_codes_compactions_and_nested_children_read_back() {
    for client in ["omp", "pi"] {
        let sandbox = Sandbox::new();
        let failure = ToolResult {
            exit_code: Some(-9),
            ..ToolResult::new(TIME, "killed\\", true)
        };
        let compaction = |text: &str| Compaction {
            time: TIME,
            summary: Some(text.into()),
            ..Compaction::default()
        };
        let messages = vec![
            input(Author::Harness, "Context"),
            calling("bash", json!({"command": "x"}), failure),
            Message::Compaction(compaction("Summary")),
            input(Author::Subagent, "Report"),
            Message::Compaction(compaction("")),
        ];
        let parent = |title, children| Session {
            children,
            ..session(&sandbox, title, messages.clone())
        };
        let linked = Session {
            parent_call: Some("c".into()),
            ..parent("../Same", vec![parent("../Same", vec![])])
        };
        let written = parent("T", vec![parent("无", vec![]), linked]);
        let (mut read, notes) =
            read_file(&sandbox, client, &write(&sandbox, client, &written, None).0);
        read.visit_mut(&mut |session| (session.id, session.updated_at) = (None, TIME));
        assert_eq!((read, notes), (written, Notes::default()));
        assert_eq!(open(&sandbox, client, None).entries().unwrap().len(), 1);
    }
}

#[test]
fn validation_finds_what_would_ruin_a_session() {
    let sandbox = Sandbox::new();
    let answered = session(
        &sandbox,
        "T",
        vec![Message::Step(step(vec![Block::Text("a".into())]))],
    );
    let (path, _) = write(&sandbox, "omp", &answered, None);
    let text = fs::read_to_string(&path)
        .unwrap()
        .replacen("  ", "", 1)
        .replace("\"cost\"", "\"x\"");
    fs::write(
        &path,
        text.replace("\"parentId\":\"00000001\"", "\"parentId\":null"),
    )
    .unwrap();
    let store = open(&sandbox, "omp", None);
    let violations = store
        .writer(&WriteOptions::default())
        .unwrap()
        .violations(&Entry {
            id: "id".into(),
            path,
        });
    assert_eq!(violations.unwrap().len(), 3);
}

#[test]
fn a_subagent_has_the_entry_without_which_the_agent_hub_cannot_open_it() {
    let sandbox = Sandbox::new();
    let children = vec![session(&sandbox, "count the lines, please", vec![])];
    let (path, _) = write(
        &sandbox,
        "omp",
        &Session {
            children,
            ..session(&sandbox, "T", vec![])
        },
        None,
    );
    let child = fs::read_to_string(path.with_extension("").join("0-CountTheLines.jsonl")).unwrap();
    let init: Value = child.lines().nth(2).unwrap().parse().unwrap();
    assert_eq!(
        (&init["type"], &init["tools"]),
        (
            &json!("session_init"),
            &json!(["read", "grep", "glob", "yield"])
        )
    );
}

#[test]
fn with_no_model_to_name_omp_is_left_to_choose_its_own() {
    let sandbox = Sandbox::new();
    let source = crate::sandbox::fixture("ucf/every-kind.json");
    let report = sandbox.port(&["-s", source.to_str().unwrap(), "-t", "omp", "--cwd", "."]);
    let log = std::fs::read_to_string(report["path"].as_str().unwrap()).unwrap();
    let answers = log.matches(r#""role":"assistant""#).count();
    assert!(answers > 0 && !log.contains("model_change"));
    assert_eq!(log.matches(r#""model":"<synthetic>""#).count(), answers);
}
