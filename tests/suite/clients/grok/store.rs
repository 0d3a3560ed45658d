use std::fs;

use chatport::clients::{self, Store};
use chatport::ucf::Notes;

use super::{BUSY, COMMANDS, COMPACTED, PROJECT, file, open, recorded};

fn listed(store: &dyn Store) -> Vec<(String, Option<String>)> {
    let entries = store.entries().unwrap().into_iter();
    entries
        .filter_map(|entry| {
            store
                .summary(&entry)
                .unwrap()
                .map(|summary| (entry.id, summary.title))
        })
        .collect()
}

#[test]
fn children_and_blank_sessions_are_not_listed() {
    let sandbox = recorded();
    sandbox.write(
        &format!("{PROJECT}/blank/summary.json"),
        r#"{"session_summary":"","num_messages":0}"#,
    );
    sandbox.write(&format!("{PROJECT}/prompt_history.jsonl"), "{}");
    sandbox.write(".grok/sessions/session_search.sqlite", "");
    let title = Some("Fix the tax rounding".to_owned());
    assert_eq!(
        listed(&*open(&sandbox, None)),
        [BUSY, COMPACTED, COMMANDS].map(|id| (id.into(), title.clone()))
    );
}

#[test]
fn a_session_with_a_damaged_summary_is_listed_by_its_first_prompt() {
    let sandbox = recorded();
    fs::write(file(&sandbox, COMPACTED, "summary.json"), "{\"info\":").unwrap();
    assert_eq!(
        listed(&*open(&sandbox, None))[1],
        (COMPACTED.into(), Some("first".into()))
    );
    fs::remove_file(file(&sandbox, COMPACTED, "updates.jsonl")).unwrap();
    assert_eq!(
        listed(&*open(&sandbox, None))[1],
        (COMPACTED.into(), Some("read big".into()))
    );
}

#[test]
fn the_store_is_named_by_grok_home_by_its_home_or_by_itself() {
    let sandbox = recorded();
    let home = sandbox.home.join(".grok");
    let sessions = sandbox.home.join(".grok/sessions");
    assert_eq!(open(&sandbox, Some(&home)).root(), sessions);
    assert_eq!(open(&sandbox, Some(&sessions)).root(), sessions);
    assert_eq!(
        open(&sandbox, Some(&sandbox.project)).root(),
        sandbox.project
    );
    let mut environment = sandbox.environment();
    environment
        .variables
        .insert("GROK_HOME".into(), "~/other".into());
    assert_eq!(
        chatport::catalog::Source::new(clients::named("grok").unwrap(), &environment, None)
            .store
            .root(),
        sandbox.home.join("other/sessions")
    );
}

#[test]
fn a_session_is_found_by_its_folder_any_of_its_files_or_a_copy_of_a_log() {
    let sandbox = recorded();
    let store = open(&sandbox, None);
    for name in ["", "summary.json", "updates.jsonl", "chat_history.jsonl"] {
        assert_eq!(
            store.entry_at(&file(&sandbox, BUSY, name)).unwrap(),
            store.find(BUSY).unwrap(),
            "{name}"
        );
    }
    for name in ["updates.jsonl", "chat_history.jsonl"] {
        let copy = sandbox.write("copy.jsonl", fs::read(file(&sandbox, BUSY, name)).unwrap());
        let session = store
            .read(
                &store.entry_at(&copy).unwrap().unwrap(),
                &mut Notes::default(),
            )
            .unwrap();
        assert_eq!(session.counts().turns, 8, "{name}");
    }
    assert_eq!(store.entry_at(&sandbox.project).unwrap(), None);
}
