//! The places where OpenCode has kept its sessions.

use std::fs;

use chatport::clients;
use chatport::ucf::{Notes, ToolKind};
use rusqlite::params;
use serde_json::{Value, json};

use super::{Home, OPENCODE_DB, TIME, context, lines, text};
use crate::sandbox::{Sandbox, fixture};

fn second_engine(home: &Home, session: &str, rows: &[(&str, Value)]) {
    for (seq, (kind, data)) in (0i64..).zip(rows) {
        let insert = "INSERT INTO session_message VALUES (?1 || ?3, ?1, ?2, ?3, 1, 1, ?4)";
        home.db
            .execute(insert, params![session, kind, seq, data.to_string()])
            .unwrap();
    }
}

#[test]
fn the_second_engines_rows_are_read() {
    let home = Home::opencode();
    home.session("ses_1", "");
    let state = json!({"status": "completed", "input": {"path": "a"}, "content": [{"type": "text", "text": "1: x"}]});
    let content = json!([{"type": "reasoning", "text": "Hm"}, {"type": "tool", "id": "c", "name": "read", "state": state}]);
    let rows = [
        ("model-switched", json!({})),
        ("system", json!({"text": "Standing orders"})),
        ("user", json!({"text": "Read it"})),
        (
            "assistant",
            json!({"model": {"providerID": "lab", "id": "big"}, "content": content}),
        ),
        (
            "compaction",
            json!({"summary": "So far", "recent": "[User]: Read it"}),
        ),
        ("shell", json!({"command": "ls", "output": "a"})),
    ];
    second_engine(&home, "ses_1", &rows);
    let (session, _) = home.read("ses_1");
    assert_eq!(lines(&session)[..2], ["Read it", "(Hm) | read = 1: x"]);
    assert_eq!(
        context(&session),
        [
            "Summary: So far\n\n[User]: Read it",
            "Harness: Shell command: ls\n\na"
        ]
    );
    assert_eq!(session.calls().next().unwrap().kind(), Some(ToolKind::Read));
    assert_eq!(home.listed(), ["ses_1 Read it"]);
}

#[test]
fn an_upgraded_database_lists_each_session_once() {
    let home = Home::opencode();
    home.session("ses_1", "Old title");
    home.turn("ses_1", "1");
    home.sql("CREATE TABLE session_v2 AS SELECT * FROM session");
    home.sql("UPDATE session_v2 SET title = 'New title', time_updated = time_updated + 1");
    second_engine(
        &home,
        "ses_1",
        &[
            ("user", json!({"text": "u1"})),
            ("user", json!({"text": "u2"})),
        ],
    );
    assert_eq!(home.listed(), ["ses_1 New title"]);
    assert_eq!(lines(&home.read("ses_1").0), ["u1", "u2"]);
}

#[test]
fn the_legacy_tree_gives_the_sessions_that_the_database_lacks() {
    let home = Home::opencode();
    home.session("ses_both", "From the database");
    home.turn("ses_both", "1");
    let put = |path: &str, record: Value| {
        home.sandbox.write(
            &format!(".local/share/opencode/storage/{path}.json"),
            format!("\u{FEFF}{record:#}"),
        )
    };
    put("session/global/ses_both", json!({"title": "Stale"}));
    put(
        "session/global/ses_child",
        json!({"title": "Child", "parentID": "ses_old"}),
    );
    let file = put(
        "session/global/ses_old",
        json!({"title": "From the tree", "directory": "/shop"}),
    );
    for (id, role, time) in [("msg_z", "user", TIME), ("msg_a", "assistant", TIME + 1)] {
        put(
            &format!("message/ses_old/{id}"),
            json!({"role": role, "time": {"created": time}}),
        );
        put(&format!("part/{id}/prt_1"), text(role));
    }
    put(
        "message/ses_child/msg_c",
        json!({"role": "user", "time": {"created": TIME}}),
    );
    put("part/msg_c/prt_1", text("task"));
    assert_eq!(
        home.listed(),
        ["ses_both From the database", "ses_old From the tree"]
    );
    let (session, _) = home.read("ses_old");
    assert_eq!(
        (lines(&session), session.children.len()),
        (vec!["user".into(), "assistant".into()], 1)
    );
    assert_eq!(home.store().entry_at(&file).unwrap().unwrap().id, "ses_old");
}

#[test]
fn an_export_is_recognised_by_its_content_and_a_cut_one_says_so() {
    let home = Home::opencode();
    let export = fs::read_to_string(fixture("opencode/export.json")).unwrap();
    let file = home.sandbox.write(
        "saved.txt",
        format!(
            "Exporting session: ses_1\r\n{}",
            export.replace('\n', "\r\n")
        ),
    );
    let entry = home.store().entry_at(&file).unwrap().unwrap();
    let session = home.store().read(&entry, &mut Notes::default()).unwrap();
    assert_eq!(
        lines(&session),
        [
            "Why is the total short?",
            "(Run the tests.) | bash ! 1 failed\n",
            "The tax is cut off. 价格 🙂"
        ]
    );
    let cut = home.sandbox.write("cut.json", &export[..600]);
    assert!(
        home.store()
            .entry_at(&cut)
            .unwrap_err()
            .to_string()
            .contains("export it again")
    );
    assert_eq!(
        home.store()
            .entry_at(&home.sandbox.write("other.json", r#"{"info":{"id":1}}"#))
            .unwrap(),
        None
    );
}

#[test]
fn the_database_is_found_by_opencodes_own_variables() {
    let sandbox = Sandbox::new();
    let root = |variables: &[(&str, &str)]| {
        let mut environment = sandbox.environment();
        environment.variables.extend(
            variables
                .iter()
                .map(|&(name, value)| (name.into(), value.into())),
        );
        chatport::catalog::Source::new(clients::named("opencode").unwrap(), &environment, None)
            .store
            .root()
            .to_owned()
    };
    assert_eq!(root(&[]), sandbox.home.join(OPENCODE_DB));
    assert_eq!(
        root(&[("XDG_DATA_HOME", "~/data"), ("OPENCODE_DB", "x.db")]),
        sandbox.home.join("data/opencode/x.db")
    );
    let channel = sandbox.write(".local/share/opencode/opencode-dev.db", "");
    assert_eq!(root(&[]), channel);
}

#[test]
fn a_damaged_or_foreign_database_never_looks_empty() {
    let sandbox = Sandbox::new();
    sandbox.write(
        OPENCODE_DB,
        "not a database, though long enough to be taken for one",
    );
    assert!(sandbox.fails(&["list", "opencode"]).contains("damaged"));
    let zcode = Sandbox::new();
    zcode.database(OPENCODE_DB, "zcode/schema.sql");
    assert!(
        zcode
            .fails(&["list", "opencode"])
            .contains("unknown schema")
    );
}

#[test]
fn an_export_is_read_in_the_order_of_its_times_since_ids_wrap() {
    let message = |id, role, time| json!({"info": {"id": id, "role": role, "time": {"created": TIME + time}}, "parts": [text(id)]});
    let messages = [
        message("msg_0", "user", 3),
        message("msg_1", "assistant", 4),
        message("msg_e", "user", 1),
        message("msg_f", "assistant", 2),
    ];
    let sandbox = Sandbox::new();
    let file = sandbox.write(
        "export.json",
        json!({"info": {"id": "ses_1"}, "messages": messages}).to_string(),
    );
    let store = chatport::catalog::Source::new(
        clients::named("opencode").unwrap(),
        &sandbox.environment(),
        Some(&file),
    )
    .store;
    let entry = store.entries().unwrap().remove(0);
    assert_eq!(
        lines(&store.read(&entry, &mut Notes::default()).unwrap()),
        ["msg_e", "msg_f", "msg_0", "msg_1"]
    );
    assert_eq!(
        store.summary(&entry).unwrap().unwrap().title.unwrap(),
        "msg_e"
    );
}
