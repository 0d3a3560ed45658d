//! Grok Build. The fixtures were recorded with 1.0.41 and stripped of its prompts.

mod read;
mod store;
mod write;

use std::fs;
use std::path::{Path, PathBuf};

use chatport::clients::{self, Store};
use chatport::ucf::{Message, Notes, Session};

use crate::sandbox::{Sandbox, fixture};

/// Every common tool, an image, an interjection, a cancel, a rewind, and a subagent and a command in the background.
const BUSY: &str = "01a2d7d7-c756-7e73-8dda-5b535c3fe9a6";
const CHILD: &str = "01a2d7d7-e8d3-7900-b980-52d88668f8fa";
/// A compaction within a turn, and then a rewind.
const COMPACTED: &str = "01a2d7d7-c758-7c10-b9ab-906a125e11c6";
/// A mentioned file, a `!` command and a slash command.
const COMMANDS: &str = "01a2d7db-8284-7180-bd77-0ee9eb040bfd";

const PROJECT: &str = ".grok/sessions/%2Fhome%2Fdev%2Fshop";

/// A home with the recorded sessions.
fn recorded() -> Sandbox {
    let sandbox = Sandbox::new();
    let root = fixture("grok");
    for entry in walkdir::WalkDir::new(&root)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.path().is_file())
    {
        let relative = Path::new(".grok").join(entry.path().strip_prefix(&root).unwrap());
        sandbox.write(relative.to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    sandbox
}

fn file(sandbox: &Sandbox, id: &str, name: &str) -> PathBuf {
    sandbox.home.join(PROJECT).join(id).join(name)
}

fn open(sandbox: &Sandbox, path: Option<&Path>) -> Box<dyn Store> {
    chatport::catalog::Source::new(
        clients::named("grok-build").unwrap(),
        &sandbox.environment(),
        path,
    )
    .store
}

fn read(sandbox: &Sandbox, id: &str) -> (Session, Notes) {
    let store = open(sandbox, None);
    let mut notes = Notes::default();
    (
        crate::home::without_notice(
            store
                .read(&store.find(id).unwrap().unwrap(), &mut notes)
                .unwrap(),
        ),
        notes,
    )
}

/// Each message in a few words: its author or kind, the start of its text, and its calls.
fn outline(session: &Session) -> Vec<String> {
    let line = |message: &Message| match message {
        Message::Input(input) => format!("{:?}: {:.17}", input.author, input.text().decode()),
        Message::Step(step) => step
            .calls()
            .fold(format!("> {}", step.text()), |line, call| {
                line + " +" + &call.name
            }),
        Message::Compaction(compaction) => format!("Summary: {:.17}", compaction.text().decode()),
    };
    session.messages.iter().map(line).collect()
}
