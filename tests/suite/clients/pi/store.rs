use std::io::Write;

use chatport::clients::{self, Store};
use chatport::ucf::Notes;
use serde_json::json;

use super::read::{log, user};
use super::{context, open};
use crate::sandbox::Sandbox;

const SLOT: &str = "{\"type\":\"title\",\"v\":1,\"title\":\"\",\"pad\":\"        \"}\n";

fn name(id: &str) -> String {
    format!("2026-03-01T10-00-00-000Z_{id}.jsonl")
}

fn ids(store: &dyn Store) -> Vec<String> {
    let mut ids: Vec<_> = store
        .entries()
        .unwrap()
        .into_iter()
        .map(|entry| entry.id)
        .collect();
    ids.sort();
    ids
}

#[test]
fn in_a_folder_that_both_use_each_session_is_listed_by_one() {
    for (variable, folder) in [
        ("PI_CODING_AGENT_DIR", "both/sessions/--a--"),
        ("PI_CODING_AGENT_SESSION_DIR", "both"),
    ] {
        let sandbox = Sandbox::new();
        let write = |id, text: String| sandbox.write(&format!("{folder}/{}", name(id)), text);
        write("new", SLOT.to_owned() + &log(&[user("A")]));
        write(
            "old",
            log(&[json!({"type": "model_change", "model": "a/b"}), user("A")]),
        );
        write(
            "pi",
            log(&[
                json!({"type": "model_change", "provider": "a", "modelId": "b"}),
                user("A"),
            ]),
        );
        sandbox.write(
            &format!("{folder}/2026-03-01T10-00-00-000Z_new/Child.jsonl"),
            SLOT.to_owned() + &log(&[]),
        );
        let mut environment = sandbox.environment();
        environment
            .variables
            .insert(variable.into(), "~/both".into());
        let listed = ["omp", "pi"].map(|client| {
            ids(&*chatport::catalog::Source::new(
                clients::named(client).unwrap(),
                &environment,
                None,
            )
            .store)
        });
        assert_eq!(listed, [vec!["new", "old"], vec!["pi"]]);
    }
}

#[test]
fn a_loose_file_is_known_by_its_content() {
    let sandbox = Sandbox::new();
    for (owner, slot) in [("omp", SLOT), ("pi", "")] {
        let path = sandbox.write("copy.jsonl", slot.to_owned() + &log(&[user("A")]));
        for client in ["omp", "pi"] {
            assert_eq!(
                open(&sandbox, client, None)
                    .entry_at(&path)
                    .unwrap()
                    .is_some(),
                client == owner
            );
        }
    }
}

#[test]
fn archived_sessions_are_listed_once_and_read() {
    let sandbox = Sandbox::new();
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer
        .write_all(log(&[user("Archived")]).as_bytes())
        .unwrap();
    let packed = packer.finish().unwrap();
    for id in ["cold", "live"] {
        sandbox.write(
            &format!(".omp/agent/archive/sessions/-shop/{}.gz", name(id)),
            &packed,
        );
    }
    sandbox.write(
        &format!(".omp/agent/sessions/-shop/{}", name("live")),
        log(&[user("Live")]),
    );
    let store = open(&sandbox, "omp", None);
    assert_eq!(ids(&*store), ["cold", "live"]);
    for (id, prompt) in [("cold", "Archived"), ("live", "Live")] {
        let entry = store.find(id).unwrap().unwrap();
        assert_eq!(
            store.summary(&entry).unwrap().unwrap().title.unwrap(),
            prompt
        );
        assert_eq!(
            context(&store.read(&entry, &mut Notes::default()).unwrap()),
            [prompt]
        );
    }
}

#[test]
fn pi_lists_its_latest_name_in_its_configured_folder_and_no_blank_session() {
    let sandbox = Sandbox::new();
    sandbox.write(".pi/agent/settings.json", r#"{"sessionDir": "~/logs"}"#);
    let named = |name| json!({"type": "session_info", "name": name});
    let long = user(&"word ".repeat(9000));
    sandbox.write(
        &format!("logs/{}", name("a")),
        log(&[named("First"), user("A"), long, named("Second")]),
    );
    sandbox.write(&format!("logs/{}", name("b")), log(&[named("Blank")]));
    let store = open(&sandbox, "pi", None);
    let title = |id| {
        store
            .summary(&store.find(id).unwrap().unwrap())
            .unwrap()
            .map(|summary| summary.title.unwrap())
    };
    assert_eq!([title("a"), title("b")], [Some("Second".into()), None]);
}

#[test]
fn a_subagent_that_grows_changes_its_parents_fingerprint() {
    let sandbox = Sandbox::new();
    sandbox.write(
        &format!(".omp/agent/sessions/-shop/{}", name("a")),
        log(&[user("A")]),
    );
    let store = open(&sandbox, "omp", None);
    let fingerprint = || {
        store
            .fingerprint(&store.find("a").unwrap().unwrap())
            .unwrap()
    };
    let before = fingerprint();
    sandbox.write(
        ".omp/agent/sessions/-shop/2026-03-01T10-00-00-000Z_a/Scout.jsonl",
        log(&[user("B")]),
    );
    assert_ne!(fingerprint(), before);
}
