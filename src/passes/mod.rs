//! Session to session: every rule exists once, here, and knows no client.
//!
//! [`tidy`] follows every read. [`for_export`] and [`for_client`] then make a session ready for its target.

mod attachments;
mod calls;
mod checkpoints;
mod cost;
mod digest;
mod fit;
mod history;
mod injected;
mod secrets;
mod tidy;

pub use cost::live_tokens;
pub use history::{History, Keep};
pub use injected::interpret;
pub use secrets::{redact, redact_text};
pub use tidy::tidy;

use crate::Result;
use crate::ucf::dialect::{Limits, Toolbox};
use crate::ucf::{Author, Block, Input, Message, Note, Notes, Session};

/// Cuts a session as the history flags say. With no flag, it stays whole.
pub fn for_export(session: &mut Session, history: &History, notes: &mut Notes) -> Result<()> {
    let limits = Limits::new(&Toolbox(&[]));
    history::cut(session, history, &limits, notes)?;
    if history.max_tokens.is_some() {
        history::keep_context(session, history, &limits, notes);
    }
    Ok(())
}

/// Makes a session what [`Writer::plan`](crate::clients::Writer::plan) expects. `foreign` is false for a session that
/// goes back to its own client, whose calls then stay as they are. `cwd` is the project's folder on this machine.
pub fn for_client(
    session: &mut Session,
    history: &History,
    limits: &Limits,
    foreign: bool,
    cwd: &str,
    notes: &mut Notes,
) -> Result<()> {
    session.for_each(&mut |session| {
        attachments::check(session, &limits.images, notes);
        drop_idle_steps(session, notes);
    });
    history::cut(session, history, limits, notes)?;
    // Before fitting, which must measure the calls as the target will send them.
    session.for_each(&mut |session| calls::make_legal(session, limits.tools, foreign, notes));
    match history.keep {
        Keep::Full => fit::warn_if_over(session, limits, notes),
        _ => fit::fit(session, limits, history.max_tokens, notes),
    }
    for child in &mut session.children {
        child.for_each(&mut |child| fit::fit(child, limits, None, notes));
    }
    session.for_each(&mut |session| {
        session.cwd = Some(cwd.into());
        open_with_input(session, notes);
        tidy::fill_times(session);
    });
    Ok(())
}

/// Providers refuse a step of reasoning alone. Its reasoning joins the step that follows, if one does.
fn drop_idle_steps(session: &mut Session, notes: &mut Notes) {
    let is_idle = |message: &Message| {
        message.step().is_some_and(|step| step.blocks.iter().all(|block| matches!(block, Block::Reasoning(_))))
    };
    if !session.messages.iter().any(is_idle) {
        return;
    }
    for position in 1..session.messages.len() {
        if is_idle(&session.messages[position - 1])
            && let [Message::Step(idle), Message::Step(next)] = &mut session.messages[position - 1..=position]
        {
            idle.blocks.append(&mut next.blocks);
            next.blocks = std::mem::take(&mut idle.blocks);
        }
    }
    session.retain(|_, message| {
        let Some(step) = message.step().filter(|_| is_idle(message)) else { return true };
        notes.add_many(Note::ReasoningDropped, step.blocks.len());
        notes.add_many(Note::InterruptionDropped, step.interrupted.into());
        false
    });
}

fn open_with_input(session: &mut Session, notes: &mut Notes) {
    if !matches!(session.messages.first(), Some(Message::Input(_))) {
        let opening = Input::new(Author::Harness, None, "[The start of this conversation is not part of this copy.]");
        session.messages.insert(0, Message::Input(opening));
        notes.add(Note::OpeningAdded);
    }
}
