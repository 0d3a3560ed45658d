//! Finding threads, their earlier files and their children.

use chatport::ucf::{Note, Timestamp};

use super::*;

fn based_on(id: &str, base: &str, end: usize) -> Record {
    header(
        id,
        json!({"history_base": {"thread_id": base, "end_ordinal_exclusive": end}}),
    )
}

fn started(call: &str, thread: &str) -> Record {
    shown(
        json!({"type": "SubAgentActivity", "id": call, "kind": "started", "agent_thread_id": thread}),
    )
}

fn child_header(id: &str, mut more: Value) -> Record {
    more["source"] = json!({"subagent": {"thread_spawn": {"parent_thread_id": ID}}});
    header(id, more)
}

fn titles(sandbox: &Sandbox) -> Vec<Option<String>> {
    let store = open(sandbox);
    store
        .entries()
        .unwrap()
        .iter()
        .filter_map(|entry| Some(store.summary(entry).unwrap()?.title))
        .collect()
}

fn add_row(database: &rusqlite::Connection, id: &str, path: &std::path::Path, name: Option<&str>) {
    let insert =
        "INSERT INTO threads (id, rollout_path, name, created_at, updated_at, source, model_provider, cwd, title,
        first_user_message, sandbox_policy, approval_mode) VALUES (?1, ?2, ?3, 0, 0, '', '', '', 'raw', 'raw', '', '')";
    database.execute(insert, (id, path.to_str(), name)).unwrap();
}

#[test]
fn a_fork_starts_with_its_archived_and_packed_base() {
    let sandbox = Sandbox::new();
    let base = log(
        0,
        &[
            header(ID, json!({})),
            user("One."),
            answer("1"),
            user("Not in the fork."),
        ],
    );
    let packed = zstd::encode_all(base.as_bytes(), 0).unwrap();
    sandbox.write(
        &format!(".codex/archived_sessions/rollout-2026-03-01T10-00-00-{ID}.jsonl.zst"),
        packed,
    );
    place(
        &sandbox,
        SECOND,
        log(3, &[based_on(SECOND, ID, 3), user("Two.")]),
    );
    assert_eq!(
        outline(&load(&sandbox, SECOND).0),
        ["Human: One.", "1", "Human: Two."]
    );
    assert_eq!(load(&sandbox, SECOND).1.count(Note::UndoneTurn), 0);
    assert_eq!(titles(&sandbox), [Some("One.".into()), Some("One.".into())]);
}

#[test]
fn a_reverted_thread_is_listed_once_and_read_from_the_file_that_its_row_names() {
    let sandbox = Sandbox::new();
    place(
        &sandbox,
        ID,
        log(0, &[header(ID, json!({})), user("One."), user("Undone.")]),
    );
    let second = place(
        &sandbox,
        &format!("{ID}_{SECOND}"),
        log(2, &[based_on(ID, ID, 2), user("Two."), user("More.")]),
    );
    place(
        &sandbox,
        &format!("{ID}_{THIRD}"),
        log(4, &[based_on(ID, SECOND, 4), user("Three.")]),
    );
    assert_eq!(
        outline(&load(&sandbox, ID).0),
        ["Human: One.", "Human: Two.", "Human: Three."]
    );
    assert_eq!(load(&sandbox, ID).1.count(Note::UndoneTurn), 2);
    add_row(
        &sandbox.database(".codex/state_5.sqlite", "codex/schema.sql"),
        ID,
        &second,
        None,
    );
    assert_eq!(
        outline(&load(&sandbox, ID).0),
        ["Human: One.", "Human: Two.", "Human: More."]
    );
    assert_eq!(
        open(&sandbox).entries().unwrap(),
        [clients::Entry {
            id: ID.into(),
            path: second
        }]
    );
}

#[test]
fn a_missing_or_circular_base_is_counted() {
    let sandbox = Sandbox::new();
    place(
        &sandbox,
        ID,
        log(0, &[based_on(ID, SECOND, 9), user("One.")]),
    );
    place(
        &sandbox,
        SECOND,
        log(0, &[based_on(SECOND, ID, 9), user("Two.")]),
    );
    place(
        &sandbox,
        THIRD,
        log(0, &[based_on(THIRD, "../../outside", 9), user("Three.")]),
    );
    for (id, turns) in [(ID, 2), (THIRD, 1)] {
        let (session, notes) = load(&sandbox, id);
        assert_eq!(
            (session.counts().turns, notes.count(Note::MissingHistory)),
            (turns, 1)
        );
    }
}

#[test]
fn a_title_comes_from_the_row_then_the_index_then_the_prompt() {
    let sandbox = Sandbox::new();
    let database = sandbox.database(".codex/state_5.sqlite", "codex/schema.sql");
    for (id, name) in [(ID, Some("From the row")), (SECOND, None), (THIRD, None)] {
        let records = [
            header(id, json!({})),
            user("<environment_context>"),
            user("From the `prompt`"),
        ];
        add_row(&database, id, &place(&sandbox, id, log(0, &records)), name);
    }
    let names = [
        (ID, "Outranked"),
        (SECOND, "Older"),
        (SECOND, "From the index"),
    ];
    sandbox.write(
        ".codex/session_index.jsonl",
        names
            .map(|(id, name)| format!("{}\n", json!({"id": id, "thread_name": name})))
            .concat(),
    );
    assert_eq!(
        titles(&sandbox),
        ["From the row", "From the index", "From the prompt"].map(|title| Some(title.into()))
    );
}

#[test]
fn a_list_has_the_last_records_time_and_no_children_or_blank_threads() {
    let sandbox = Sandbox::new();
    place(
        &sandbox,
        ID,
        log(
            0,
            &[
                header(ID, json!({"cwd": r"\\?\C:\shop"})),
                user("Hi."),
                answer(&"x".repeat(9000)),
            ],
        ),
    );
    place(
        &sandbox,
        SECOND,
        log(0, &[child_header(SECOND, json!({})), user("Task.")]),
    );
    place(
        &sandbox,
        THIRD,
        log(
            0,
            &[header(THIRD, json!({})), user("<environment_context>")],
        ),
    );
    let store = open(&sandbox);
    let listed: Vec<_> = store
        .entries()
        .unwrap()
        .iter()
        .filter_map(|entry| store.summary(entry).unwrap())
        .collect();
    let [summary] = &listed[..] else {
        panic!("{listed:?}")
    };
    assert_eq!(
        (summary.cwd.as_deref(), summary.updated_at),
        (Some(r"C:\shop"), Timestamp::parse("2026-03-04T10:00:02Z"))
    );
}

#[test]
fn children_come_without_the_copy_of_their_parent() {
    let sandbox = Sandbox::new();
    let spawn = |id| call(id, "spawn_agent", json!({"message": "gAAAAAsealed"}));
    let copied = [
        user("Delegate."),
        spawn("a"),
        started("a", SECOND),
        output("a", "ok"),
        spawn("b"),
    ];
    let rest = [
        output("b", json!({"agent_id": THIRD}).to_string()),
        started("c", "gone"),
        started("d", ID),
    ];
    place(
        &sandbox,
        ID,
        log(0, &[&[header(ID, json!({}))][..], &copied, &rest].concat()),
    );

    let task = json!([{"type": "input_text", "text": "Message Type: NEW_TASK\nPayload:\n"}, {"type": "encrypted_content", "encrypted_content": "gAAAAAsealed"}]);
    let mail = (
        "response_item",
        json!({"type": "agent_message", "author": "/root", "recipient": "/root/count", "content": task}),
    );
    let paginated = child_header(
        SECOND,
        json!({"subagent_history_start_ordinal": 6, "agent_path": "/root/count"}),
    );
    place(
        &sandbox,
        SECOND,
        log(0, &[&[paginated][..], &copied, &[mail]].concat()),
    );
    let turn = |id| event(json!({"type": "task_started", "turn_id": id}));
    let legacy = [
        child_header(THIRD, json!({"forked_from_id": ID})),
        header(ID, json!({})),
        turn(SECOND),
    ];
    place(
        &sandbox,
        THIRD,
        log(
            0,
            &[&legacy[..], &copied, &[turn("019cb84d"), user("Own task.")]].concat(),
        ),
    );

    let (session, notes) = load(&sandbox, ID);
    let children: Vec<_> = session
        .children
        .iter()
        .map(|child| (child.parent_call.as_deref(), outline(child).concat()))
        .collect();
    assert_eq!(
        children,
        [
            (Some("a"), "Human: [encrypted by the provider]".into()),
            (Some("b"), "Human: Own task.".into())
        ]
    );
    assert_eq!(
        (
            session.children[0].title.as_deref(),
            notes.count(Note::MissingChild)
        ),
        (Some("count"), 1)
    );
    assert!(!format!("{session:?}").contains("gAAAAA"));
    // On its own, a child has all that its model saw, but its siblings are not its children.
    let (alone, _) = load(&sandbox, THIRD);
    assert_eq!((alone.counts().turns, alone.children.len()), (2, 0));
}

#[test]
fn a_file_is_judged_by_its_content() {
    let sandbox = Sandbox::new();
    let id_at = |content: String| {
        open(&sandbox)
            .entry_at(&sandbox.write("any.jsonl", content))
            .unwrap()
            .map(|entry| entry.id)
    };
    assert_eq!(id_at(log(0, &[header(ID, json!({}))])).as_deref(), Some(ID));
    assert_eq!(
        id_at(format!("{{\"torn\n{}", log(1, &[user("Hi.")]))).as_deref(),
        Some("any")
    );
    assert_eq!(
        id_at(r#"{"type":"session","id":"x","instructions":"","payload":{}}"#.into()),
        None
    );
    assert_eq!(id_at(String::new()), None);
    place(&sandbox, ID, "{\"type\":\"user\"}\n");
    let store = open(&sandbox);
    assert!(
        store
            .read(&store.find(ID).unwrap().unwrap(), &mut Notes::default())
            .is_err()
    );
}

#[test]
fn a_row_cannot_point_outside_the_store() {
    let sandbox = Sandbox::new();
    let name = format!("rollout-2026-03-04T10-00-00-{ID}.jsonl");
    sandbox.write(&name, log(0, &[header(ID, json!({}))]));
    sandbox.write(".codex/sessions/keep", "");
    let path = sandbox.home.join(".codex/sessions/../..").join(name);
    add_row(
        &sandbox.database(".codex/state_5.sqlite", "codex/schema.sql"),
        ID,
        &path,
        None,
    );
    assert_eq!(open(&sandbox).find(ID).unwrap(), None);
}

#[test]
fn the_store_is_found_from_its_variable_its_home_or_its_folder() {
    let sandbox = Sandbox::new();
    let mut env = sandbox.environment();
    env.variables.insert("CODEX_HOME".into(), "~/moved".into());
    sandbox.write("copy/sessions/keep", "");
    let root = |path: Option<&str>| {
        let store = chatport::catalog::Source::new(
            clients::named("codex").unwrap(),
            &env,
            path.map(|path| sandbox.home.join(path)).as_deref(),
        )
        .store;
        store.root().strip_prefix(&sandbox.home).unwrap().to_owned()
    };
    let roots = [None, Some("copy"), Some("copy/sessions"), Some("new")].map(root);
    assert_eq!(
        roots,
        ["moved/sessions", "copy/sessions", "copy/sessions", "new"].map(PathBuf::from)
    );
}

#[test]
fn a_thread_that_changed_folder_has_the_one_that_codex_lists_it_under() {
    let sandbox = Sandbox::new();
    let database = sandbox.database(".codex/state_5.sqlite", "codex/schema.sql");
    add_row(
        &database,
        ID,
        &place(&sandbox, ID, log(0, &[header(ID, json!({})), user("One.")])),
        None,
    );
    database
        .execute("UPDATE threads SET cwd = '/worktree'", [])
        .unwrap();
    let store = open(&sandbox);
    let listed = store
        .summary(&store.find(ID).unwrap().unwrap())
        .unwrap()
        .unwrap()
        .cwd;
    assert_eq!(
        [listed, load(&sandbox, ID).0.cwd],
        [Some("/worktree".into()), Some("/worktree".into())]
    );
}
