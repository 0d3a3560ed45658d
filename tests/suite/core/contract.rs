//! What every registered client promises.

use std::fs;

use chatport::catalog::{self, Filter, Query};
use chatport::clients::{CLIENTS, Client, WriteOptions};
use chatport::passes::{self, History};
use chatport::port::{CwdRule, Options, Original, Status};
use chatport::ucf::{Action, Call, Json, Message, Note, Notes, Param, Session, Step, ToolKind};

use super::generate::{call_of, conversation, samples};
use super::meaning::{difference, meaning, prose};
use crate::home::{Home, homes, writable};

/// What the client's writer is handed. The passes have tests of their own, and note all that they change.
fn handed_to(client: &'static Client, home: &Home, session: &Session) -> Session {
    let limits = home
        .source(client)
        .store
        .writer(&WriteOptions::default())
        .unwrap()
        .limits("/shop");
    let mut notes = Notes::default();
    let mut session = home.original(session).read(&mut notes).unwrap();
    passes::for_client(
        &mut session,
        &History::default(),
        &limits,
        passes::Origin::OtherClient,
        &home.project(),
        &mut notes,
    )
    .unwrap();
    session
}

fn fault_in_round_trip(client: &'static Client, home: &Home, session: &Session) -> Option<String> {
    let expected = handed_to(client, home, session);
    let mut report = home.port(home.original(session), client, Options::default());
    let invalid = report.reason.take();
    report.status = Status::Written;
    let (found, by_reader) = home.read(&report);
    // A writer may add what its client needs, and its reader then leaves that out again.
    let complaint = by_reader
        .iter()
        .find(|(note, _)| *note != Note::InjectedText);
    difference(&meaning(&expected), &meaning(&found))
        .or(invalid)
        .or(complaint.map(|(note, _)| format!("its reader notes {note:?}")))
}

/// No store drops anything today. One that does must note it, and `meaning` must then leave out what it notes.
#[test]
fn what_is_written_reads_back_as_the_same_conversation() {
    let sessions = samples(conversation(), 12);
    let mut faults = Vec::new();
    for (client, home) in homes() {
        for (number, session) in sessions.iter().enumerate() {
            let session = Session {
                id: Some(number.to_string()),
                ..session.clone()
            };
            let fault = fault_in_round_trip(client, &home, &session);
            faults.extend(
                fault.map(|fault| format!("{}, conversation {number}: {fault}", client.name)),
            );
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Prompts, answers, calls and results. Each client renames the tools, and each pass may add to a result. Of a call
/// that is split on the way, the last part has the id and the result.
fn essentials(session: &Session) -> Vec<String> {
    let lines = session.messages.iter().flat_map(|message| match message {
        Message::Step(step) => {
            let results = step
                .calls()
                .filter(|call| !call.id.ends_with("_ported"))
                .map(|call| {
                    let result = call.result.as_ref().unwrap();
                    format!(
                        "{} {:?} {} {}",
                        call.id,
                        result.text,
                        result.is_error,
                        result.files.len()
                    )
                });
            [format!("{} {}", prose(step.texts()), step.interrupted)]
                .into_iter()
                .chain(results)
                .collect()
        }
        _ => Vec::from_iter(
            message
                .prompt()
                .map(|input| format!("{} {}", prose(input.texts()), input.files().count())),
        ),
    });
    lines.collect()
}

#[test]
fn a_chain_through_every_client_keeps_every_prompt_answer_call_and_result() {
    let home = Home::new();
    let mut faults = Vec::new();
    for (number, session) in samples(conversation(), writable().count())
        .into_iter()
        .enumerate()
    {
        let expected = essentials(&handed_to(CLIENTS[0], &home, &session));
        let mut session = Session {
            id: Some(number.to_string()),
            ..session
        };
        // Each conversation starts at another client, and every other one goes backwards.
        let mut route = Vec::from_iter(writable());
        route.rotate_left(number % writable().count());
        if number % 2 == 1 {
            route.reverse();
        }
        for client in route {
            let report = home.port(home.original(&session), client, Options::default());
            let fault = report.reason.clone().or_else(|| {
                session = home.read(&report).0;
                difference(&expected, &essentials(&session))
            });
            if let Some(fault) = fault {
                faults.push(format!(
                    "conversation {number}, in {}: {fault}",
                    client.name
                ));
                break;
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_turn_that_was_aborted_before_any_reply_stays_aborted() {
    let abort = || {
        Message::Step(Step {
            interrupted: true,
            ..Step::default()
        })
    };
    let [first, second, third] = ["Stop at once", "Go", "Stop again"].map(super::prompt);
    let session = super::session([
        first,
        abort(),
        second,
        super::answer("Done"),
        third.clone(),
        abort(),
        third,
        abort(),
    ]);
    for (client, home) in homes() {
        let report = home.port(home.original(&session), client, Options::default());
        let copy = Session {
            title: None,
            ..home.read(&report).0
        };
        assert_eq!(
            difference(&meaning(&session), &meaning(&copy)).or(report.reason),
            None,
            "{}",
            client.name
        );
    }
}

#[test]
fn a_port_to_the_same_client_keeps_the_rules_of_providers() {
    let key = "k".repeat(257);
    for (client, home) in homes() {
        let limits = home
            .source(client)
            .store
            .writer(&WriteOptions::default())
            .unwrap()
            .limits("/shop");
        let mut call = call_of(Action::new(ToolKind::Shell).with(Param::Command, "ls"));
        assert!(limits.tools.adopt(&mut call, "/shop"));
        let own = Call::new("a", call.name, Json::object(&[(&key, 1)]));
        let session = super::session([super::prompt("Go"), super::step([own])]);
        let report = home.port(
            home.original(&Session {
                source: Some(client.name.into()),
                ..session
            }),
            client,
            Options::default(),
        );
        let copy = home.read(&report).0;
        let wrapped = Json::object(&[("input", Json::object(&[(&key, 1)]).as_str())]);
        assert!(
            copy.calls().map(|call| &call.args).eq([&wrapped]),
            "{}",
            client.name
        );
    }
}

#[test]
fn a_search_finds_a_session_by_what_only_its_subagent_said() {
    let child = super::session([
        super::prompt("Count them"),
        super::answer("Forty \"herons\", précisément"),
    ]);
    let session = Session {
        children: vec![child],
        ..super::session([super::prompt("Go"), super::answer("Done")])
    };
    for (client, home) in homes() {
        let report = home.port(home.original(&session), client, Options::default());
        let sources = [home.source(client)];
        let found = |text| {
            let hits =
                catalog::search(&sources, &Filter::default(), &Query::text(text).unwrap()).hits;
            Vec::from_iter(hits.into_iter().map(|(listing, _)| listing.entry.id))
        };
        assert_eq!(
            found("\"herons\", précis"),
            [report.target_id.unwrap()],
            "{}",
            client.name
        );
        assert_eq!(found("egrets"), [""; 0], "{}", client.name);
    }
}

#[test]
fn the_title_id_model_and_folder_can_be_chosen() {
    const ID: &str = "0b9c7a52-1111-4222-8333-444455556666";
    let session = samples(conversation(), 1).remove(0);
    for (client, home) in homes() {
        let name = client.name;
        let folder = home.0.home.join("other café");
        fs::create_dir(&folder).unwrap();
        let options = Options {
            title: Some("Mine \"now\"".into()),
            id: Some(ID.into()),
            cwd: vec![CwdRule {
                old: None,
                new: folder.to_str().unwrap().into(),
            }],
            write: WriteOptions {
                model: Some("lab/chosen-one".into()),
                ..WriteOptions::default()
            },
            ..Options::default()
        };
        let report = home.port(home.original(&session), client, options);
        let copy = home.read(&report).0;
        let source = home.source(client);
        let entry = source
            .store
            .find(copy.id.as_ref().unwrap())
            .unwrap()
            .unwrap();
        let listed = source.store.summary(&entry).unwrap().unwrap();
        for (title, cwd) in [(copy.title, copy.cwd), (listed.title, listed.cwd)] {
            assert_eq!(
                (title.as_deref(), cwd.as_deref()),
                (Some("Mine \"now\""), folder.to_str()),
                "{name}"
            );
        }
        assert!(
            entry
                .id
                .replace('-', "")
                .contains(&ID.replace('-', "")[6..]),
            "{name}: {}",
            entry.id
        );
        // A client with no safe place for a model gets it on the command line.
        fs::remove_file(home.0.home.join(".grok/config.toml")).unwrap();
        let is_stored = home.file_holding("chosen-one").is_some();
        assert!(
            format!("{:?}", report.launch).contains("chosen-one") || is_stored,
            "{name}"
        );
    }
}

#[test]
fn a_port_to_the_same_client_is_a_new_session_beside_the_original() {
    let session = samples(conversation(), writable().count()).remove(2);
    for (client, home) in homes() {
        let name = client.name;
        let first = home.port(home.original(&session), client, Options::default());
        let original = home.read(&first).0;
        let source = home.source(client);
        let entry = source
            .store
            .find(original.id.as_ref().unwrap())
            .unwrap()
            .unwrap();
        let fingerprint = source.store.fingerprint(&entry).unwrap();
        let second = home.port(
            Original::Stored(&source, entry.clone()),
            client,
            Options::default(),
        );
        assert_ne!(first.target_id, second.target_id, "{name}");
        let copy = home.read(&second).0;
        assert_eq!(
            difference(&meaning(&original), &meaning(&copy)),
            None,
            "{name}"
        );
        assert_eq!(home.read(&first).0, original, "{name}");
        assert_eq!(
            home.source(client).store.fingerprint(&entry).unwrap(),
            fingerprint,
            "{name}"
        );
    }
}
