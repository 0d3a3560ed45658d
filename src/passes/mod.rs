//! Session to session: every rule exists once, here, and knows no client.
//!
//! [`tidy`] follows every read. [`for_export`] and [`for_client`] then make a session ready for its target.

mod attachments;
mod calls;
mod checkpoints;
mod cost;
mod edits;
mod excerpt;
mod fit;
mod history;
mod injected;
mod polls;
mod secrets;
mod steps;
mod tasks;
mod tidy;

pub use cost::live_tokens;
pub use history::{History, Keep};
pub use injected::interpret;
pub use secrets::{redact, redact_text};
pub use tidy::tidy;

use crate::Result;
use crate::ucf::dialect::{Limits, Toolbox};
use crate::ucf::{Author, Input, Message, Note, Notes, Session};

/// Fewer messages than this are not worth another core.
const MIN_SHARE: usize = 1024;

/// Cuts a session as the history flags say. With no flag, it stays whole.
pub fn for_export(session: &mut Session, history: &History, notes: &mut Notes) -> Result<()> {
    let limits = Limits::new(&Toolbox(&[]));
    history::cut(session, history, &limits, notes)?;
    if history.max_tokens.is_some() {
        history::keep_context(session, history, &limits, notes);
    }
    Ok(())
}

/// Where a session comes from, seen from its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The target's own client, whose calls stay as they are.
    SameClient,
    /// Any other client, or a file.
    OtherClient,
}

/// Makes a session what a writer expects, which is [`Ready`](crate::ucf::Ready). `cwd` is the project's folder on this machine.
pub fn for_client(
    session: &mut Session,
    history: &History,
    limits: &Limits,
    origin: Origin,
    cwd: &str,
    notes: &mut Notes,
) -> Result<()> {
    session.visit_mut(&mut |session| {
        if origin == Origin::OtherClient {
            polls::fold(session, notes);
        }
        attachments::check(session, &limits.images, notes);
        steps::drop_idle(session, notes);
    });
    history::cut(session, history, limits, notes)?;
    // Before fitting, which must measure the calls as the target will send them.
    session.visit_mut(&mut |session| calls::make_legal(session, limits.tools, origin, notes));
    match history.keep {
        Keep::Full => fit::warn_if_over(session, limits, notes),
        _ => fit::fit(session, limits, history.max_tokens, notes),
    }
    for child in &mut session.children {
        child.visit_mut(&mut |child| fit::fit(child, limits, None, notes));
    }
    session.visit_mut(&mut |session| {
        session.cwd = Some(cwd.into());
        steps::keep_aborts_in_turn(session);
        open_with_input(session, notes);
        tidy::fill_times(session);
    });
    Ok(())
}

fn open_with_input(session: &mut Session, notes: &mut Notes) {
    if !matches!(session.messages.first(), Some(Message::Input(_))) {
        session.messages.insert(0, opening());
        notes.add(Note::OpeningAdded);
    }
}

fn opening() -> Message {
    Message::Input(Input::new(
        Author::Harness,
        None,
        "[The start of this conversation is not part of this copy.]",
    ))
}
