//! Reads a written session back, and checks it against what was planned and against its client's rules.

use super::Source;
use crate::client::{StoreKind, Writer};
use crate::ucf::words;
use crate::ucf::{Message, Note, Notes, Session};
use crate::{Error, Remedy, Result};

/// A digest of the answers of a session's descendants, as deep as they are read. Clients keep them in orders of their own.
fn said_by_children(session: &Session, depth: usize) -> u64 {
    let said = |child: &Session| {
        let answers = child
            .messages
            .iter()
            .filter_map(Message::step)
            .flat_map(|step| step.texts());
        words(answers).wrapping_add(said_by_children(child, depth - 1))
    };
    session
        .children
        .iter()
        .filter(|_| depth > 0)
        .map(said)
        .fold(0, u64::wrapping_add)
}

pub(super) const DAMAGED: &str = "it has damaged records";

/// What must survive any client, small enough to keep for every session of a bulk run.
#[derive(Debug)]
pub(super) struct Outline {
    digests: [(&'static str, u64); 6],
    /// The rules that a session broke before it was appended to. They are for our own logs, and stricter than a client is.
    pub tolerated: Vec<String>,
}

impl Outline {
    pub fn of(session: &Session) -> Self {
        let messages = || session.messages.iter();
        let live = session
            .context()
            .into_iter()
            .filter_map(|position| session.messages[position].step());
        let digests = [
            (
                "prompts",
                words(
                    messages()
                        .filter_map(Message::prompt)
                        .flat_map(|prompt| prompt.texts()),
                ),
            ),
            (
                "answers",
                words(
                    messages()
                        .filter_map(Message::step)
                        .flat_map(|step| step.texts()),
                ),
            ),
            ("calls", session.calls().count() as u64),
            (
                "results",
                words(
                    session
                        .calls()
                        .flat_map(|call| &call.result)
                        .map(|result| &result.text),
                ),
            ),
            ("live context", words(live.flat_map(|step| step.texts()))),
            ("subagents", said_by_children(session, Session::MAX_DEPTH)),
        ];
        Self {
            digests,
            tolerated: Vec::new(),
        }
    }

    /// `written` is the target's store, freshly opened.
    pub fn check(&self, written: &Source, writer: &dyn Writer, id: &str) -> Result<()> {
        let store = &written.store;
        let entry = if store.kind() == StoreKind::LoneFile {
            store.entry_at(store.root())?
        } else {
            store.find(id)?
        };
        let Some(entry) = entry else {
            return Err(invalid(&["its store does not list it".into()]));
        };
        let mut notes = Notes::default();
        let session = written.read(&entry, &mut notes)?;
        let mut faults = writer.violations(&entry)?;
        faults.extend((notes.count(Note::DamagedRecord) > 0).then(|| DAMAGED.into()));
        self.compare(&session, faults)
    }

    /// Fails if `written` differs, or if there are `faults` already.
    pub fn compare(&self, written: &Session, mut faults: Vec<String>) -> Result<()> {
        faults.retain(|fault| !self.tolerated.contains(fault));
        let differing = self
            .digests
            .iter()
            .zip(Self::of(written).digests)
            .filter(|(planned, found)| *planned != found);
        faults.extend(differing.map(|((what, _), _)| format!("its {what} read back differently")));
        if faults.is_empty() {
            Ok(())
        } else {
            Err(invalid(&faults))
        }
    }
}

fn invalid(faults: &[String]) -> Error {
    let reason = format!("the copy fails validation: {}", faults.join("; "));
    Error::refused_unless(reason, "the run can be taken back", Remedy::Undo)
}
