//! omp and pi. Their fixtures were recorded with the lab, from omp 18.2.3 and pi 1.11.0.

mod read;
mod store;
mod write;

use std::path::Path;

use chatport::clients::{self, Entry, Store};
use chatport::ucf::{Message, Notes, Session};

use crate::sandbox::Sandbox;

fn open(sandbox: &Sandbox, client: &str, path: Option<&Path>) -> Box<dyn Store> {
    chatport::catalog::Source::new(
        clients::named(client).unwrap(),
        &sandbox.environment(),
        path,
    )
    .store
}

fn read_file(sandbox: &Sandbox, client: &str, path: &Path) -> (Session, Notes) {
    let entry = Entry {
        id: "id".into(),
        path: path.into(),
    };
    let mut notes = Notes::default();
    (
        open(sandbox, client, None)
            .read(&entry, &mut notes)
            .unwrap(),
        notes,
    )
}

/// The texts that the model sees now.
fn context(session: &Session) -> Vec<String> {
    let text = |at: usize| match &session.messages[at] {
        Message::Input(input) => input.text().to_string(),
        Message::Step(step) => step.text().to_string(),
        Message::Compaction(compaction) => compaction.text().to_string(),
    };
    session.context().into_iter().map(text).collect()
}
