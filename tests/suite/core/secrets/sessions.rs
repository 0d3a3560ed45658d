//! What takes more than one text to see: a call's members, and a secret that is repeated.

use chatport::passes::redact;
use chatport::ucf::{Call, Json, Message, Note, Notes, Session};
use serde_json::json;

use super::{MARKER, random};
use crate::core::{answer, compaction, prompt, session, step};

fn redacted(mut session: Session) -> (Session, usize) {
    let mut notes = Notes::default();
    redact(&mut session, &mut notes);
    (session, notes.count(Note::SecretRedacted))
}

#[test]
fn a_member_of_the_arguments_is_known_by_its_name() {
    let with = |secret: &dyn Fn(usize) -> String| {
        let args = json!({
            "password": secret(9),
            "headers": { "Authorization": format!("Token {}", secret(30)), "Accept": "text/plain" },
            "env": [{ "name": "API_KEY", "value": secret(24) }],
            "argv": ["deploy", "--token", secret(20)],
            "body": json!({ "client_secret": secret(28) }).to_string(),
            "max_tokens": 123_456_789,
            "label": "password:",
            "next": "Step2-of-the-form",
        });
        session([step([Call::new("1", "http", Json::of(&args))])])
    };
    assert_eq!(redacted(with(&random)), (with(&|_| MARKER.into()), 5));
}

#[test]
fn a_secret_found_by_its_place_is_replaced_wherever_it_is_repeated() {
    let with = |in_url: &str, bare: &str| {
        let said: [Message; 3] = [
            prompt(&format!("try {bare}")),
            compaction(Some(&format!("`{bare}` works")), &[], &[]),
            answer("Done"),
        ];
        let child = session([
            prompt("Look"),
            answer(&format!("postgres://app:{in_url}@db/shop")),
        ]);
        Session {
            title: Some(format!("Is {bare} right?")),
            children: vec![child],
            ..session(said)
        }
    };
    let secret = random(8);
    let (session, count) = redacted(with(&format!("{secret}%21"), &format!("{secret}!")));
    assert_eq!((&session, count), (&with(MARKER, MARKER), 4));
    assert_eq!(redacted(session.clone()), (session, 0));
}

#[test]
fn a_password_that_is_a_word_or_part_of_one_stays_elsewhere() {
    let code = answer(&format!("import sunflower; id = \"x{}\"", random(12)));
    let with = |first: &str, second: &str| {
        session([
            prompt(&format!("A_PASSWORD={first}\nB_PASSWORD={second}")),
            code.clone(),
        ])
    };
    assert_eq!(
        redacted(with("sunflower", &random(12))).0,
        with(MARKER, MARKER)
    );
}
