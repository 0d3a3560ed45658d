//! Steps that say nothing. The only one that stays stands for a turn that was aborted before any reply.

use crate::ucf::{Block, Message, Note, Notes, Session, Step};

/// Removes the steps that have no blocks. An interruption moves to the turn's last step, and keeps a step of its own
/// only where the turn has no other.
pub(super) fn drop_empty(session: &mut Session) {
    let mut kept = vec![true; session.messages.len()];
    let mut is_prompted = false;
    let mut last_step: Option<&mut Step> = None;
    for (message, is_kept) in session.messages.iter_mut().zip(&mut kept) {
        if message.prompt().is_some() {
            is_prompted = true;
            last_step = None;
        }
        let Some(step) = message.step_mut() else {
            continue;
        };
        *is_kept =
            !step.blocks.is_empty() || step.interrupted && is_prompted && last_step.is_none();
        if *is_kept {
            last_step = Some(step);
        } else if let Some(last) = &mut last_step {
            last.interrupted |= step.interrupted;
        }
    }
    if kept.contains(&false) {
        session.retain(|position, _| kept[position]);
    }
}

/// Providers refuse a step of reasoning alone. Its reasoning joins the step that follows, unless the user stopped there.
pub(super) fn drop_idle(session: &mut Session, notes: &mut Notes) {
    let mut later = session.messages.iter_mut().peekable();
    while let Some(message) = later.next() {
        let is_idle = |step: &&mut Step| {
            step.blocks
                .iter()
                .all(|block| matches!(block, Block::Reasoning(_)))
        };
        let Some(idle) = message.step_mut().filter(is_idle) else {
            continue;
        };
        let mut reasoning = std::mem::take(&mut idle.blocks);
        match later.peek_mut() {
            Some(Message::Step(next)) if !idle.interrupted => {
                reasoning.append(&mut next.blocks);
                next.blocks = reasoning;
            }
            _ => notes.add_many(Note::ReasoningDropped, reasoning.len()),
        }
    }
    drop_empty(session);
}

/// Clients mark an abort on the turn that it ends, so no checkpoint may stand between the two. For placed checkpoints.
pub(super) fn keep_aborts_in_turn(session: &mut Session) {
    drop_empty(session);
    let mut first_checkpoint = None;
    for position in 0..session.messages.len() {
        match &session.messages[position] {
            Message::Compaction(_) => first_checkpoint = first_checkpoint.or(Some(position)),
            Message::Step(step) if step.blocks.is_empty() => {
                if let Some(start) = first_checkpoint.take() {
                    session.messages[start..=position].rotate_right(1);
                }
            }
            message if message.prompt().is_some() => first_checkpoint = None,
            _ => {}
        }
    }
}
