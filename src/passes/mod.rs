//! Session to session: every rule exists once, here, and knows no client.
//!
//! [`tidy`] follows every read. [`for_export`] and [`for_client`] then make a session ready for its target.

mod attachments;
mod calls;
mod checkpoints;
mod cost;
mod digest;
mod edits;
mod fit;
mod history;
mod injected;
mod polls;
mod secrets;
mod steps;
mod tasks;
mod tidy;

pub use cost::live_tokens;
pub(crate) use history::tail_of;
pub use history::{History, Keep};
pub use injected::interpret;
pub(crate) use secrets::MARKER as SECRET_MARKER;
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
    make_portable(session, limits, origin, notes);
    history::cut(session, history, limits, notes)?;
    if history.keep == Keep::Checkpoints {
        digest::remove_earlier(session);
    }
    // Before fitting, which must measure the calls as the target will send them.
    calls::make_legal(session, None, limits.tools, origin, notes);
    match history.keep {
        Keep::Full => fit::warn_if_over(session, limits, notes),
        _ => fit::fit(session, None, limits, history.max_tokens, notes),
    }
    prepare_children(session, limits, origin, cwd, notes);
    settle(session, cwd, |session| open_with_input(session, notes));
    Ok(())
}

/// Makes `tail`, which comes from another client, ready to be appended to `earlier`.
pub fn for_append(tail: &mut Session, earlier: &Session, limits: &Limits, notes: &mut Notes) {
    let origin = Origin::OtherClient;
    let cwd = earlier.cwd.as_deref().unwrap_or_default();
    make_portable(tail, limits, origin, notes);
    tail.retain(|_, message| !digest::is_digest(message));
    calls::make_legal(tail, Some(earlier), limits.tools, origin, notes);
    fit::fit(tail, Some(earlier), limits, None, notes);
    prepare_children(tail, limits, origin, cwd, notes);
    settle(tail, cwd, |_| {});
}

fn make_portable(session: &mut Session, limits: &Limits, origin: Origin, notes: &mut Notes) {
    session.visit_mut(&mut |session| {
        if origin == Origin::OtherClient {
            polls::fold(session, notes);
        }
        attachments::check(session, &limits.images, notes);
        steps::drop_idle(session, notes);
    });
}

fn prepare_children(
    session: &mut Session,
    limits: &Limits,
    origin: Origin,
    cwd: &str,
    notes: &mut Notes,
) {
    for child in &mut session.children {
        child.visit_mut(&mut |child| {
            // Its id in the source would mean nothing to whoever reads its digest.
            child.id = None;
            digest::remove_earlier(child);
            calls::make_legal(child, None, limits.tools, origin, notes);
            fit::fit(child, None, limits, None, notes);
        });
    }
    for child in &mut session.children {
        child.created_at = child.created_at.or(session.created_at);
        child.visit_mut(&mut |child| settle(child, cwd, |child| open_with_input(child, notes)));
    }
}

/// The last touches to one session. `open` may put a message in front of it.
fn settle(session: &mut Session, cwd: &str, open: impl FnOnce(&mut Session)) {
    session.cwd = Some(cwd.into());
    steps::keep_aborts_in_turn(session);
    open(session);
    tidy::fill_times(session);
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
