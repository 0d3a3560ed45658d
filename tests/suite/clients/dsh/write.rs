use std::io::Read;

use chatport::ucf::{Compaction, Diff, File, Part, Usage};
use serde_json::json;

use super::*;

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn text(text: &str) -> ToolResult {
    ToolResult::new(None, text, false)
}

fn compaction(preface: Option<&str>, summary: &str) -> Message {
    let preface = preface.map(Into::into);
    let summary = Some(summary.into());
    Message::Compaction(Compaction {
        time: TIME,
        preface,
        summary,
        ..Compaction::default()
    })
}

/// Something of everything. Images have `pixels` on the way to a writer, and none when read.
fn rich(sandbox: &Sandbox, pixels: Option<(u32, u32)>) -> Session {
    let image = File {
        pixels,
        ..File::from_base64("image/png", PNG.into())
    };
    let edit = json!({"file_path": "a.py", "old_string": "int", "new_string": "round"});
    let diffs = vec![Diff {
        path: "a.py".into(),
        unified: "@@ -1,2 +1,2 @@\n x = 1\n-int(x)\n+round(x)\n".into(),
    }];
    let failure = ToolResult {
        exit_code: Some(2),
        ..ToolResult::new(None, "no rule\n", true)
    };
    let usage = Some(Usage {
        input: 5,
        cache_read: 4,
        cache_write: 3,
        output: 2,
        reasoning: 1,
    });
    let stopped = vec![Block::Text("I was".into())];
    let messages = vec![
        input(Author::Harness, "cart.py is open"),
        Message::Input(Input {
            time: TIME,
            parts: vec![Part::Text("Why?".into()), image.clone().into()],
            ..Input::default()
        }),
        step(vec![
            Block::Reasoning("Try it.".into()),
            call(
                "c1",
                "bash",
                json!({"command": "make", "description": "Build"}),
                failure,
            ),
            call(
                "c2",
                "read_image",
                json!({"file_path": "a.png"}),
                ToolResult {
                    files: vec![image],
                    ..text("")
                },
            ),
        ]),
        compaction(Some("Why?"), "We built."),
        step(vec![
            call("c3", "edit", edit.clone(), text("Done")),
            call(
                "c4",
                "edit",
                edit,
                ToolResult {
                    diffs,
                    ..text("Done")
                },
            ),
        ]),
        step(vec![call("c5", "spawn", json!({}), text("Started"))]),
        Message::Step(Step {
            time: TIME,
            model: Some("gpt-5".into()),
            usage,
            interrupted: true,
            blocks: stopped,
        }),
        input(Author::Subagent, "Two lines."),
        input(Author::Human, "<subagent_report>mine</subagent_report>"),
        input(Author::Human, "Hello?"),
        compaction(None, ""),
        compaction(None, "Nothing."),
    ];
    let nested = Session {
        children: vec![greeting(sandbox)],
        ..greeting(sandbox)
    };
    let children = vec![Session {
        parent_call: Some("c5".into()),
        ..nested
    }];
    Session {
        children,
        ..session(sandbox, messages)
    }
}

fn written(sandbox: &Sandbox, options: &WriteOptions) -> PathBuf {
    put(
        &*store(sandbox, None),
        options,
        &rich(sandbox, Some((1, 1))),
        "s",
    )
    .unwrap()
}

fn of_type(log: &Path, kind: &str) -> Vec<Value> {
    records(log)
        .into_iter()
        .filter(|record| record["type"] == kind)
        .collect()
}

fn violations(sandbox: &Sandbox) -> Vec<String> {
    let store = store(sandbox, None);
    store
        .writer(&WriteOptions::default())
        .unwrap()
        .violations(&store.find("s").unwrap().unwrap())
        .unwrap()
}

#[test]
fn every_format_is_legal_and_reads_back_the_same() {
    for version in ["v0", "v3", "v4"] {
        let sandbox = Sandbox::new();
        written(&sandbox, &format(version));
        assert_eq!(violations(&sandbox), [""; 0]);
        let (mut read, notes) = read_from(&*store(&sandbox, None), "s");
        read.visit_mut(&mut |session| (session.id, session.updated_at) = (None, TIME));
        assert_eq!(
            (read, notes),
            (rich(&sandbox, None), Notes::default()),
            "{version:?}"
        );
    }
}

#[test]
fn the_header_has_a_frame_of_its_own() {
    let sandbox = Sandbox::new();
    let log = fs::File::open(written(&sandbox, &WriteOptions::default())).unwrap();
    let mut frame = String::new();
    zstd::Decoder::new(log)
        .unwrap()
        .single_frame()
        .read_to_string(&mut frame)
        .unwrap();
    assert_eq!(serde_json::from_str::<Value>(&frame).unwrap()["version"], 4);
}

#[test]
fn each_format_spells_the_system_head_and_a_checkpoint_its_own_way() {
    let plugin = json!({"kind": "plugin", "plugin": "@deepseek-ai/dsh-system-prompt"});
    for (version, head, span) in [
        ("v0", None, json!({"op": "replace", "start": 2, "end": 8})),
        (
            "v3",
            Some(plugin),
            json!({"op": "replace", "startSeq": 3, "endSeq": 9}),
        ),
        (
            "v4",
            Some(json!({"kind": "system-prompt"})),
            json!({"op": "replace", "startSeq": 3, "endSeq": 9}),
        ),
    ] {
        let sandbox = Sandbox::new();
        let log = written(&sandbox, &format(version));
        assert_eq!(
            of_type(&log, "system/message")
                .pop()
                .map(|head| head["data"]["message"]["source"].clone()),
            head
        );
        assert_eq!(of_type(&log, "user/message")[2]["surfaceOp"], span);
        let turns: Vec<Value> = of_type(&log, "compaction/start")
            .iter()
            .map(|start| start["data"]["turn"].clone())
            .collect();
        assert_eq!(turns, [json!(1), Value::Null, Value::Null]);
    }
}

#[test]
fn commands_images_and_edits_get_their_cards() {
    let sandbox = Sandbox::new();
    let results = of_type(&written(&sandbox, &WriteOptions::default()), "tool/result");
    let failed = &results[0]["data"]["message"];
    assert_eq!(
        (&failed["content"][0]["text"], &failed["isError"]),
        (&json!("no rule\n\n[exit code: 2]"), &json!(false))
    );
    let envelope = results[1]["data"]["message"]["content"][0]["text"]
        .as_str()
        .unwrap();
    assert!(
        envelope.starts_with("<path>a.png</path>\n<type>image</type>\n<content>\n"),
        "{envelope}"
    );
    assert_eq!(results[1]["data"]["meta"]["path"], "a.png");
    assert_eq!(
        results[2]["data"]["meta"]["diffs"],
        json!([{"path": "a.py", "oldText": "int", "newText": "round"}])
    );
    assert_eq!(
        results[3]["data"]["meta"]["diffs"][0]["newText"],
        "x = 1\nround(x)"
    );

    let tools = clients::named("dsh").unwrap().tools;
    let mut undescribed = tools.call("c", "pwsh", Json::of(&json!({"command": "ls\n-l"})));
    assert!(tools.adopt(&mut undescribed, "/shop"));
    assert_eq!(
        undescribed.args.as_str(),
        r#"{"command":"pwsh -Command 'ls\n-l'","description":"pwsh -Command 'ls -l'"}"#
    );
}

#[test]
fn the_store_decides_the_format_and_the_suffix() {
    for (present, expected) in [
        (&["session.jsonl.zstd"][..], "session.jsonl.zstd"),
        (&["session.v2.jsonl.zstd"], "session.jsonl.zstd"),
        (&["session.jsonl", "session.v3.jsonl"], "session.v3.jsonl"),
        (&["session.v5.jsonl.zstd"], "session.v4.jsonl.zstd"),
        (&["session.lock"], "session.v4.jsonl.zstd"),
    ] {
        let sandbox = Sandbox::new();
        for name in present.iter() {
            drop(sandbox.write(&format!(".dsh/sessions/--a--/old/{name}"), ""));
        }
        assert!(
            written(&sandbox, &WriteOptions::default()).ends_with(expected),
            "{present:?}"
        );
        assert_eq!(violations(&sandbox), [""; 0]);
    }
}

#[test]
fn an_id_that_another_project_has_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write(".dsh/sessions/--elsewhere--/s/session.v4.jsonl.zstd", "");
    let error = put(
        &*store(&sandbox, None),
        &WriteOptions::default(),
        &greeting(&sandbox),
        "s",
    )
    .unwrap_err();
    assert!(error.to_string().contains("has this id already"), "{error}");
}

#[test]
fn a_log_that_dsh_would_refuse_is_never_finished() {
    let sandbox = Sandbox::new();
    let twice = || step(vec![call("c", "x", json!({}), text("y"))]);
    let session = session(&sandbox, vec![input(Author::Human, "Go"), twice(), twice()]);
    let error = put(
        &*store(&sandbox, None),
        &WriteOptions::default(),
        &session,
        "s",
    )
    .unwrap_err();
    assert!(error.to_string().contains("used twice"), "{error}");
    assert_eq!(sandbox.files(".dsh").len(), 0);
}

#[test]
fn validation_names_the_rule_that_a_log_breaks() {
    let sandbox = Sandbox::new();
    sandbox.write(".dsh/sessions/--a--/plain/session.v4.jsonl", "");
    let log = written(&sandbox, &WriteOptions::default());
    let whole = fs::read_to_string(&log).unwrap();
    for (from, to, fault) in [
        (r#""version":4"#, r#""version":3"#, "another version"),
        (r#"shop","#, r#"other","#, "project folder"),
        (r#""seq":4,"#, r#""seq":5,"#, "gap"),
        (
            r#""type":"system/message""#,
            r#""type":"developer/message""#,
            "no system message",
        ),
        (
            r#""callId":"c1","name":"bash""#,
            r#""callId":"c1","name":"sh""#,
            "no such call",
        ),
        (
            r#""shadowedSeqs":[3,4,"#,
            r#""shadowedSeqs":[3,"#,
            "other events",
        ),
        ("sha256:", "sha256:00", "bytes are missing"),
    ] {
        fs::write(&log, whole.replacen(from, to, 1)).unwrap();
        assert!(violations(&sandbox).concat().contains(fault), "{fault}");
    }
}

#[test]
fn a_migrated_or_opened_session_is_the_users() {
    for name in [
        "session.v3.jsonl.zstd",
        "session.v4.jsonl.zstd",
        "session.lock",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(
            "shop/in.json",
            r#"{"version": 2, "messages": [{"role": "user", "text": "Hello"}]}"#,
        );
        let report = sandbox.port(&[
            "-s",
            "in.json",
            "-t",
            "dsh",
            "--dsh-format",
            "v0",
            "--cwd",
            ".",
        ]);
        fs::write(
            Path::new(report["path"].as_str().unwrap()).with_file_name(name),
            "",
        )
        .unwrap();
        assert!(
            sandbox
                .fails(&["undo", "--force"])
                .contains("opened or continued"),
            "{name}"
        );
    }
}

#[test]
fn a_named_folder_is_a_home_unless_it_is_a_sessions_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("copied/--a--/old/session.jsonl", "");
    sandbox.write("real/storages/workspace.json", "");
    for (named, root, takes_images) in [
        ("new", "new/sessions", true),
        ("real/sessions", "real/sessions", true),
        ("new/sessions", "new/sessions", false),
        ("copied", "copied", false),
    ] {
        let store = store(&sandbox, Some(&sandbox.home.join(named)));
        assert_eq!(store.root(), sandbox.home.join(root));
        let limits = store
            .writer(&WriteOptions::default())
            .unwrap()
            .limits("/shop");
        assert_eq!(
            limits.images.media_types.contains(&"image/png"),
            takes_images,
            "{named}"
        );
    }
}

#[test]
fn the_window_follows_the_provider_that_the_session_resumes_on() {
    let sandbox = Sandbox::new();
    let chosen = WriteOptions {
        model: Some("deepseek-official/deepseek-v4-pro".into()),
        ..WriteOptions::default()
    };
    let window = |options: &WriteOptions| {
        store(&sandbox, None)
            .writer(options)
            .unwrap()
            .window("/shop")
            .tokens
    };
    assert_eq!(window(&WriteOptions::default()), 1_000_000);
    sandbox.write(
        ".dsh/profiles/web/cordis.patch.yml",
        "- id: agent-default-model\n  config: {provider: acme, model: m}\n",
    );
    assert_eq!(
        (window(&WriteOptions::default()), window(&chosen)),
        (128_000, 1_000_000)
    );
    let selection = of_type(&written(&sandbox, &chosen), "model/selection").remove(0);
    assert_eq!(
        selection["data"],
        json!({"provider": "deepseek-official", "model": "deepseek-v4-pro"})
    );
}
