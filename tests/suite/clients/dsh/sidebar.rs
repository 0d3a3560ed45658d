use chatport::clients::IndexEntry;
use serde_json::json;

use super::*;

const WORKSPACES: &str = r#"{
  "unit": {
    "name": "workspace",
    "version": 2
  },
  "global": {
    "initialized": true,
    "workspaceIds": [
      "w"
    ],
    "archivedSessionIds": []
  },
  "tables": {
    "workspaces": {
      "w": {
        "path": HOME,
        "title": "yes",
        "sessionIds": [
          "native"
        ],
        "colour": null
      }
    }
  }
}
"#;

fn card(id: &str, cwd: &Path) -> IndexEntry {
    IndexEntry {
        id: id.into(),
        title: "Title".into(),
        cwd: cwd.to_str().unwrap().into(),
        updated_at: TIME.unwrap(),
    }
}

/// Applies the writer's edits, and says whether there were any.
fn index(sandbox: &Sandbox, added: &[&IndexEntry], removed: &[&IndexEntry]) -> bool {
    let edits = store(sandbox, None).index(added, removed).unwrap();
    for edit in &edits {
        fs::write(&edit.path, &edit.bytes).unwrap();
    }
    !edits.is_empty()
}

#[test]
fn sessions_join_their_projects_group_and_leave_no_trace_when_removed() {
    let sandbox = Sandbox::new();
    let original = WORKSPACES.replace("HOME", &json!(sandbox.home).to_string());
    let path = sandbox.write(".dsh/storages/workspace.json", &original);
    let cards = [
        &card("a", &sandbox.home),
        &card("b", &sandbox.project),
        &card("c", &sandbox.project),
    ];
    assert!(index(&sandbox, &cards, &[]));
    assert!(
        !index(&sandbox, &cards, &[]),
        "a session in two groups stops DSH"
    );

    let registry = json_file(&path);
    let groups = &registry["tables"]["workspaces"];
    let new = registry["global"]["workspaceIds"][0].as_str().unwrap();
    assert_eq!(groups["w"]["sessionIds"], json!(["a", "native"]));
    assert_eq!(
        (&groups[new]["title"], &groups[new]["sessionIds"]),
        (&json!("shop"), &json!(["b", "c"]))
    );

    index(&sandbox, &[], &cards[..2]);
    assert_eq!(
        json_file(&path)["tables"]["workspaces"][new]["sessionIds"],
        json!(["c"])
    );
    index(&sandbox, &[], &cards);
    assert_eq!(fs::read_to_string(&path).unwrap(), original);
}

#[test]
fn groups_that_are_absent_or_not_understood_are_left_alone() {
    let sandbox = Sandbox::new();
    let added = [&card("a", &sandbox.project)];
    assert!(!index(&sandbox, &added, &[]));
    let known = WORKSPACES.replace("HOME", "\"/a\"");
    for content in [
        &known.replace("\"version\": 2", "\"version\": 3"),
        &known.replace("true", "false"),
        "{",
        "[]",
        "7",
    ] {
        sandbox.write(".dsh/storages/workspace.json", content);
        assert!(!index(&sandbox, &added, &[]), "{content}");
    }
}

#[test]
fn the_title_cache_matches_the_log() {
    let sandbox = Sandbox::new();
    let log = records(
        &put(
            &*store(&sandbox, None),
            &WriteOptions::default(),
            &greeting(&sandbox),
            "s",
        )
        .unwrap(),
    );
    let record = json_file(
        &sandbox
            .home
            .join(".dsh/storages/session_projcache/sessions/s.json"),
    )["record"]
        .take();
    for (cached, logged) in [
        ("createdAt", "createdAt"),
        ("cwd", "cwd"),
        ("formatVersion", "version"),
    ] {
        assert_eq!(record["identity"][cached], log[0][logged]);
    }
    assert_eq!(
        record["rows"]["sessionListMetadata"]["val"],
        json!({"blank": false, "lastPromptAt": TIME.unwrap().0})
    );
    assert_eq!(
        record["rows"]["title"],
        json!({"ver": 1, "seq": log.last().unwrap()["seq"], "val": "Fix the cart"})
    );
}

#[test]
fn an_old_title_cache_that_dsh_has_yet_to_take_over_is_not_shadowed() {
    let sandbox = Sandbox::new();
    sandbox.write(".dsh/storages/session_projcache.json", "{}");
    put(
        &*store(&sandbox, None),
        &WriteOptions::default(),
        &greeting(&sandbox),
        "s",
    )
    .unwrap();
    assert_eq!(sandbox.files(".dsh/storages").len(), 1);
}

#[test]
fn a_port_warns_of_the_upload_and_its_undo_restores_the_groups() {
    let sandbox = Sandbox::new();
    let original = WORKSPACES.replace("HOME", "\"/a\"");
    let path = sandbox.write(".dsh/storages/workspace.json", &original);
    let source = crate::sandbox::fixture("dsh/v0");
    let from = ["port", "-f", "dsh", "--from-path", source.to_str().unwrap()];
    let output = sandbox.run(&[&from[..], &["-t", "dsh", "--cwd", ".", "--validate"]].concat());
    assert_eq!(
        (output.code, output.stderr.matches("may upload").count()),
        (Some(0), 1),
        "{}",
        output.stderr
    );
    assert_ne!(fs::read_to_string(&path).unwrap(), original);
    sandbox.ok(&["undo", "--force"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), original);
    assert_eq!(store(&sandbox, None).entries().unwrap(), []);
}
