use std::fs;

use serde_json::{Value, json};

use super::{App, outline};

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

impl App {
    /// The arguments that port a thread of the second-generation fixture to this app.
    fn porting(&self, thread: &str, more: &[&str]) -> Vec<String> {
        let source = self.sandbox.home.join("source.sqlite");
        if !source.exists() {
            let database = self.sandbox.database("source.sqlite", "t3/v2.sql");
            let root = self.sandbox.project.to_str();
            database
                .execute("UPDATE projection_projects SET workspace_root = ?1", [root])
                .unwrap();
        }
        let fixed = [
            "port",
            "--force",
            "--json",
            "-f",
            "t3",
            "--from-path",
            source.to_str().unwrap(),
            "-t",
            self.name,
        ];
        let which: &[&str] = if thread.is_empty() {
            &["--all"]
        } else {
            &["-s", thread]
        };
        [&fixed, which, more]
            .concat()
            .into_iter()
            .map(Into::into)
            .collect()
    }

    fn port(&self, thread: &str, more: &[&str]) -> Value {
        self.sandbox.json(&Vec::from_iter(
            self.porting(thread, more).iter().map(String::as_str),
        ))["sessions"][0]
            .take()
    }

    fn ported(&self, thread: &str, more: &[&str]) -> String {
        self.port(thread, more)["targetId"].as_str().unwrap().into()
    }

    fn refusal(&self, more: &[&str]) -> String {
        let output = self.sandbox.run(&Vec::from_iter(
            self.porting("tax", more).iter().map(String::as_str),
        ));
        assert_eq!(output.code, Some(1), "{}", output.stderr);
        output.stdout + &output.stderr
    }

    fn payloads(&self, kind: &str) -> Vec<Value> {
        let query = format!(
            "SELECT payload_json FROM orchestration_events WHERE event_type = '{kind}' ORDER BY sequence"
        );
        self.column(&query)
            .iter()
            .map(|payload| serde_json::from_str(payload).unwrap())
            .collect()
    }

    fn rows(&self) -> Vec<String> {
        self.column(
            "SELECT event_id FROM orchestration_events UNION ALL SELECT thread_id FROM provider_session_runtime",
        )
    }

    fn logs(&self, folder: &str) -> Vec<std::path::PathBuf> {
        let is_log = |path: &std::path::PathBuf| !path.iter().any(|name| name == ".chatport");
        self.sandbox
            .files(folder)
            .into_keys()
            .filter(is_log)
            .collect()
    }

    /// Binds the thread `t`, which the user has run, to a native session.
    fn bind(&self, driver: &str, cursor: &Value) {
        self.sql(&format!(
            "INSERT INTO provider_session_runtime (thread_id, provider_name, adapter_key, status, last_seen_at, \
             resume_cursor_json, runtime_payload_json) VALUES ('t', '{driver}', '', '', '', '{cursor}', '{{\"model\":\"m\"}}')"
        ));
    }

    /// Binds the thread `t` to a Codex session that holds a thread of the fixture.
    fn bind_to_copy_of(&self, thread: &str) {
        self.port(thread, &[]);
        self.bind(
            "codex",
            &json!({"threadId": self.store().bindings().unwrap()[0].session}),
        );
    }
}

#[test]
fn a_thread_is_bound_to_a_native_session_of_either_agent() {
    for (name, agent) in [
        ("t3", "codex"),
        ("t3", "claudecode"),
        ("synara", "codex"),
        ("synara", "claudecode"),
    ] {
        let app = App::new(name);
        let id = app.ported("tax", &["--agent", agent, "--validate"]);
        assert_eq!(app.listed(), [&*id]);
        let bindings = app.store().bindings().unwrap();
        assert_eq!((&bindings[0].thread, bindings[0].client), (&id, agent));
        assert!(
            app.sandbox
                .ok(&["info", agent, &bindings[0].session, "--json"])
                .contains("Rounded.")
        );
        let (session, _) = app.read(&id);
        assert_eq!(
            outline(&session)[1],
            "(Run the tests.) | Shell[pytest] -> 3 1 failed"
        );
        assert_eq!(
            (
                session.counts().turns,
                session.counts().compactions,
                session.children.len()
            ),
            (2, 1, 1)
        );
        assert!(
            app.column("SELECT projector FROM projection_state")
                .is_empty()
        );
    }
}

#[test]
fn the_events_alone_hold_the_conversation_when_the_native_session_is_gone() {
    let app = App::new("synara");
    let id = app.ported("tax", &["--agent", "claudecode"]);
    let whole = outline(&app.read(&id).0);
    fs::remove_dir_all(app.sandbox.home.join(".claude")).unwrap();
    assert_eq!(outline(&app.read(&id).0), whole);
}

#[test]
fn turns_that_only_the_app_has_stay_around_those_of_the_native_session() {
    let app = App::with_thread("t3");
    app.bind_to_copy_of("tax");
    let turns = [
        ("Round it.", "An earlier agent failed."),
        ("Why is it short?", "It truncates."),
        ("/round", "Rounded."),
        ("Thanks.", "Lost by the agent."),
    ];
    for (prompt, answer) in turns {
        app.say("t", "user", prompt);
        app.say("t", "assistant", answer);
    }
    let lines = outline(&app.read("t").0);
    let prompts: Vec<_> = lines
        .iter()
        .filter_map(|line| line.strip_prefix("Human: "))
        .collect();
    assert_eq!(
        prompts,
        ["Round it.", "Why is it short?", "Round it.", "Thanks."]
    );
    assert_eq!(
        (&*lines[1], &*lines[lines.len() - 1]),
        ("An earlier agent failed.", "Lost by the agent.")
    );
    assert!(lines.contains(&"Compaction: The tax is truncated.".into()));
}

#[test]
fn a_turn_that_the_native_session_has_only_in_part_is_finished_from_the_app() {
    let app = App::with_thread("t3");
    app.bind_to_copy_of("old");
    for (role, text) in [
        ("user", "List it."),
        ("assistant", "One file."),
        ("assistant", "And a folder."),
    ] {
        app.say("t", role, text);
    }
    assert_eq!(
        outline(&app.read("t").0),
        ["Human: List it.", "One file.", "And a folder."]
    );
}

#[test]
fn a_handoff_is_not_read_twice() {
    let app = App::with_thread("synara");
    app.porting("old", &[]);
    let wrapped = "<handoff_context>\nBefore.\n</handoff_context>\n<latest_user_message>\nList it.\n</latest_user_message>";
    let source = rusqlite::Connection::open(app.sandbox.home.join("source.sqlite")).unwrap();
    source
        .execute(
            "UPDATE projection_thread_messages SET text = ?1 WHERE role = 'user'",
            [wrapped],
        )
        .unwrap();
    app.bind_to_copy_of("old");
    for (role, text) in [
        ("user", "Before."),
        ("user", "List it."),
        ("assistant", "One file."),
    ] {
        app.say("t", role, text);
    }
    assert_eq!(
        outline(&app.read("t").0),
        ["Human: Before.", "Human: List it.", "One file."]
    );
}

#[test]
fn the_thread_takes_the_agent_model_and_project_that_the_user_works_with() {
    let app = App::with_thread("t3");
    let selection = json!({"instanceId": "work", "model": "claude-opus", "options": [{"id": "effort", "value": "low"}]});
    app.sql(&format!(
        "UPDATE projection_threads SET model_selection_json = '{selection}'"
    ));
    app.bind("claudeAgent", &json!({}));
    let settings = json!({"providerInstances": {"work": {"driver": "claudeAgent", "config": {"homePath": "~/work"}}}});
    app.sandbox
        .write(".t3/userdata/settings.json", settings.to_string());
    app.sandbox.write(".codex/config.toml", "model = \"mine\"");
    app.port("tax", &[]);
    app.port("old", &["--agent", "codex"]);
    app.port("fork", &["--model", "chosen"]);
    let created = app.payloads("thread.created");
    assert_eq!(
        (&created[0]["modelSelection"], &created[0]["projectId"]),
        (&selection, &json!("shop"))
    );
    assert_eq!(
        created[1]["modelSelection"],
        json!({"instanceId": "codex", "model": "mine"})
    );
    assert_eq!(
        created[2]["modelSelection"],
        json!({"instanceId": "work", "model": "chosen"})
    );
    assert!(!app.logs("work/projects").is_empty() && app.logs(".claude").is_empty());
    assert!(app.payloads("project.created").is_empty());
}

#[test]
fn times_increase_and_synara_gets_closed_turns_that_it_will_not_archive() {
    let app = App::new("synara");
    app.port("fork", &[]);
    let times = app.column(
        "SELECT coalesce(payload_json ->> 'createdAt', payload_json ->> '$.activity.createdAt') \
         FROM orchestration_events WHERE event_type IN ('thread.message-sent', 'thread.activity-appended')",
    );
    assert!(
        times.is_sorted_by(|earlier, later| earlier < later)
            && times[0] == "2026-03-04T10:00:00.000Z"
    );
    assert!(
        app.column("SELECT min(occurred_at) FROM orchestration_events")[0] > times[times.len() - 1]
    );
    let statuses: Vec<_> = app
        .payloads("thread.session-set")
        .iter()
        .map(|set| set["session"]["status"].clone())
        .collect();
    assert_eq!(statuses, ["ready", "ready", "stopped"]);
    let turns: Vec<_> = app
        .payloads("thread.message-sent")
        .iter()
        .map(|sent| sent["turnId"].clone())
        .collect();
    assert!(
        app.payloads("thread.activity-appended")
            .iter()
            .all(|one| turns.contains(&one["activity"]["turnId"]))
    );
}

#[test]
fn a_prompts_image_is_an_attachment_of_the_app() {
    let app = App::new("t3");
    let image = chatport::ucf::File::from_base64("image/png", PNG.into())
        .bytes()
        .unwrap();
    app.sandbox.write("attachments/dot.png", &image);
    app.porting("fork", &[]);
    let prompt = json!({"text": "", "attachments": [{"type": "image", "id": "dot", "mimeType": "image/png"}]});
    let update = "UPDATE orchestration_v2_projection_turn_items SET payload_json = ?1 WHERE thread_id = 'fork'";
    rusqlite::Connection::open(app.sandbox.home.join("source.sqlite"))
        .unwrap()
        .execute(update, [prompt.to_string()])
        .unwrap();
    let id = app.ported("fork", &[]);
    let attachment =
        app.payloads("thread.message-sent").pop().unwrap()["attachments"][0]["id"].take();
    assert!(attachment.as_str().unwrap().starts_with(&id));
    let file = format!(
        ".t3/userdata/attachments/{}.png",
        attachment.as_str().unwrap()
    );
    assert_eq!(fs::read(app.sandbox.home.join(file)).unwrap(), image);
    assert_eq!(app.read(&id).0.counts().turns, 2);
}

#[test]
fn the_threads_of_a_new_project_share_it_until_the_last_is_undone() {
    let app = App::new("t3");
    app.port("tax", &[]);
    app.port("", &[]);
    assert_eq!(
        (app.listed().len(), app.payloads("project.created").len()),
        (3, 1)
    );
    app.sandbox.ok(&["undo", "--force"]);
    assert_eq!(
        (app.listed().len(), app.payloads("project.created").len()),
        (1, 1)
    );
    app.sandbox.ok(&["undo", "--force"]);
    assert!(app.rows().is_empty() && app.logs(".codex/sessions").is_empty());
}

#[test]
fn a_project_that_the_user_deleted_is_not_used_again() {
    let app = App::new("t3");
    app.port("tax", &[]);
    let deleted = app.payloads("project.created")[0]["projectId"].take();
    app.event(deleted.as_str().unwrap(), "project.deleted", json!({}));
    app.port("old", &[]);
    let project = &app.payloads("thread.created")[1]["projectId"];
    assert!(*project != deleted && *project == app.payloads("project.created")[1]["projectId"]);
}

#[test]
fn a_thread_that_the_app_has_projected_is_not_taken_away() {
    let app = App::new("t3");
    let id = app.ported("tax", &[]);
    assert_eq!(app.port("tax", &[])["status"], "unchanged");
    app.thread(&id);
    let before = (app.rows(), app.logs(".codex"));
    assert!(
        app.sandbox
            .fails(&["undo", "--force"])
            .contains("opened or continued")
    );
    assert_eq!((app.rows(), app.logs(".codex")), before);
}

#[test]
fn a_write_that_fails_halfway_leaves_the_rows_and_the_native_store_as_they_were() {
    let app = App::new("t3");
    app.port("old", &[]);
    let before = (
        app.rows(),
        app.logs(".codex"),
        app.sandbox.files(".codex/session_index.jsonl"),
    );
    app.sql("CREATE UNIQUE INDEX no_room ON provider_session_runtime (status)");
    assert!(app.refusal(&[]).contains("UNIQUE"));
    assert_eq!(
        (
            app.rows(),
            app.logs(".codex"),
            app.sandbox.files(".codex/session_index.jsonl")
        ),
        before
    );
}

#[test]
fn nothing_is_written_where_it_would_not_be_safe() {
    let app = App::new("t3");
    assert!(
        app.refusal(&["--title", "\u{FEFF}"])
            .contains("the title is blank")
    );
    app.sql("UPDATE effect_sql_migrations SET name = 'OfAFork'");
    assert!(app.refusal(&[]).contains("too old, or a fork's"));
    app.pretend_to_run();
    assert!(app.refusal(&[]).contains("T3 Code is running"));
    assert!(
        app.refusal(&["--to-path", "none.sqlite"])
            .contains("has no database")
    );
    assert!(app.rows().is_empty() && app.logs(".codex").is_empty() && app.logs("shop").is_empty());
}

#[test]
fn a_second_generation_store_gets_only_a_native_session() {
    let app = App::new("t3");
    app.sandbox
        .database(".t3/userdata/statev2.sqlite", "t3/v2.sql");
    let before = fs::read(app.store().root()).unwrap();
    let report = app.port("old", &["--validate"]);
    assert!(
        report["resume"].to_string().contains("Welcome page > Open"),
        "{report}"
    );
    assert_eq!(
        (
            app.logs(".codex/sessions").len(),
            fs::read(app.store().root()).unwrap()
        ),
        (1, before)
    );
    assert!(app.rows().is_empty());
}

#[test]
fn an_undo_finds_the_index_of_the_agent_that_was_chosen() {
    let app = App::new("t3");
    app.port("tax", &["--agent", "claudecode"]);
    app.port("old", &["--agent", "codex", "--title", "Short-lived"]);
    let settings =
        json!({"defaultModelSelection": {"instanceId": "claudeAgent", "model": "claude-opus"}});
    app.sandbox
        .write(".t3/userdata/settings.json", settings.to_string());
    let index = || {
        fs::read_to_string(app.sandbox.home.join(".codex/session_index.jsonl")).unwrap_or_default()
    };
    assert!(index().contains("Short-lived"));
    app.sandbox.ok(&["undo", "--force"]);
    assert!(!index().contains("Short-lived"));
}

#[test]
fn settings_edited_by_hand_still_say_where_the_agent_lives() {
    let app = App::new("t3");
    let settings = "\u{FEFF}{\r\n// for work\r\n\"providerInstances\": {\"codex\": {\"driver\": \"codex\",\r\n\
                    \"environment\": [{\"name\": \"CODEX_HOME\", \"value\": \"~/work\"},]}}}";
    app.sandbox.write(".t3/userdata/settings.json", settings);
    app.port("old", &[]);
    assert_eq!(
        (app.logs("work/sessions").len(), app.logs(".codex").len()),
        (1, 0)
    );
}

#[test]
fn t3_is_given_what_it_needs_to_draw_each_row() {
    let app = App::new("t3");
    app.port("tax", &[]);
    let activities: Vec<_> = app
        .payloads("thread.activity-appended")
        .iter_mut()
        .map(|one| one["activity"].take())
        .collect();
    let [command, compaction, edit, _] = &activities[..] else {
        panic!("{activities:?}")
    };
    assert_eq!(
        (
            &command["payload"]["data"]["command"],
            &command["payload"]["status"]
        ),
        (&json!("pytest"), &json!("failed"))
    );
    assert!(command["turnId"].is_string() && compaction["turnId"].is_null());
    assert_eq!(edit["payload"]["detail"], "cart.py");
    assert!(
        app.payloads("thread.message-sent")
            .iter()
            .all(|sent| sent["messageId"].as_str().unwrap().starts_with("import:"))
    );
}

#[test]
fn a_second_generation_port_gives_the_cautions_and_the_agents_own_command() {
    let app = App::new("t3");
    app.sandbox
        .database(".t3/userdata/statev2.sqlite", "t3/v2.sql");
    let folder = app.sandbox.write("Downloads/shop/a", "").with_file_name("");
    let args = app.porting("old", &["--cwd", folder.to_str().unwrap()]);
    let outcome = app
        .sandbox
        .json(&Vec::from_iter(args.iter().map(String::as_str)))
        .to_string();
    for caution in [
        "imports no session of",
        "full access",
        "last 30 days",
        "`codex resume ",
    ] {
        assert!(outcome.contains(caution), "{caution}: {outcome}");
    }
}

#[test]
fn a_schema_is_judged_by_its_shape_and_not_by_its_number() {
    for name in ["t3", "synara"] {
        let app = App::new(name);
        app.sql(
            "INSERT INTO effect_sql_migrations VALUES (400, 'Harmless');
                 ALTER TABLE orchestration_events ADD trace TEXT;
                 ALTER TABLE provider_session_runtime ADD tries INTEGER NOT NULL DEFAULT 0",
        );
        assert_eq!(app.port("old", &["--validate"])["status"], "written");
        for (change, cause) in [
            (
                "ALTER TABLE provider_session_runtime ADD owner TEXT NOT NULL",
                "requires `provider_session_runtime.owner`",
            ),
            (
                "ALTER TABLE provider_session_runtime DROP resume_cursor_json",
                "lacks `provider_session_runtime.resume_cursor_json`",
            ),
            (
                "CREATE TRIGGER t AFTER INSERT ON orchestration_events BEGIN SELECT 1; END",
                "triggers",
            ),
            (
                r#"UPDATE orchestration_events SET metadata_json = '{"persistedEventSchemaVersion":2}'"#,
                "events have a shape",
            ),
            (
                "UPDATE orchestration_events SET event_type = 'thread.message-sent'",
                "`thread.message-sent` events have a shape",
            ),
        ] {
            let app = App::new(name);
            app.event("t", "thread.archived", json!({"threadId": "t"}));
            app.sql(change);
            let refusal = app.refusal(&[]);
            assert!(refusal.contains(cause), "{name}: {refusal}");
            assert!(app.logs(".codex").is_empty());
        }
    }
}
