//! Fitting: the model gets a digest and the recent steps that fit, while the log keeps everything.

use super::cost::{self, Cost};
use super::{checkpoints, digest};
use crate::ucf::dialect::Limits;
use crate::ucf::{Compaction, Message, Note, Notes, Session};

/// The least that a digest needs to say what it is and how the conversation began.
const MIN_DIGEST: usize = 150;
/// What it takes to say only what it is, which it does in any budget.
const BARE_DIGEST: usize = 40;
/// Every later request pays for a digest, however large the window is.
const MAX_DIGEST: usize = 32_000;

pub(super) fn has_unreadable_summary(session: &Session) -> bool {
    session
        .messages
        .iter()
        .rev()
        .find_map(Message::compaction)
        .is_some_and(|last| last.summary.is_none())
}

/// `held` is what the model sees in front of the session.
fn leaves_room(session: &Session, held: Cost, limits: &Limits, max_tokens: Option<usize>) -> bool {
    let gets_opening = matches!(session.messages.first(), Some(Message::Step(_)))
        && session.messages.iter().all(|m| m.compaction().is_none());
    let opening = if gets_opening {
        Cost::of(&super::opening())
    } else {
        Cost::default()
    };
    (held + cost::live(session) + opening).fits(
        max_tokens.unwrap_or(limits.window / 5 * 4),
        limits.items / 5 * 4,
    )
}

pub(super) fn warn_if_over(session: &Session, limits: &Limits, notes: &mut Notes) {
    notes.add_if(
        Note::OverWindow,
        !leaves_room(session, Cost::default(), limits, None),
    );
}

/// Places the session's checkpoints, and adds one if its context is too large or its last summary unreadable.
/// `earlier` is the session that this one is appended to, which stays as it is.
pub(super) fn fit(
    session: &mut Session,
    earlier: Option<&Session>,
    limits: &Limits,
    max_tokens: Option<usize>,
    notes: &mut Notes,
) {
    let source_context = has_unreadable_summary(session).then(|| cost::live_tokens(session));
    if source_context.is_some() {
        // Cutting at such a compaction would lose the context, so the digest takes the place of them all.
        let before = session.messages.len();
        session.retain(|_, message| {
            message
                .compaction()
                .is_none_or(|compaction| compaction.summary.is_some())
        });
        notes.add_many(Note::UnreadableSummary, before - session.messages.len());
    }
    checkpoints::place(session, notes);
    let in_view = earlier.filter(|_| session.messages.iter().all(|m| m.compaction().is_none()));
    let held = in_view.map(cost::live).unwrap_or_default();
    if (source_context.is_none() || earlier.is_some())
        && leaves_room(session, held, limits, max_tokens)
    {
        return;
    }

    let budget = max_tokens.unwrap_or(limits.window / 2);
    let live_start = checkpoints::live_start(session);
    let live = &session.messages[live_start..];
    let last_turn = live
        .iter()
        .rposition(|message| message.prompt().is_some())
        .map_or(live, |start| &live[start..]);
    let last_turn = last_turn.iter().map(Cost::of).sum::<Cost>().tokens;
    let share = (budget / 5 * 2).clamp(BARE_DIGEST, MAX_DIGEST);
    let mut room = budget
        .saturating_sub(share)
        .min(source_context.unwrap_or(usize::MAX));
    if last_turn + MIN_DIGEST.min(share) <= budget {
        room = room.max(last_turn);
    }

    let mut kept = Cost::default();
    let mut start = session.messages.len();
    for message in live.iter().rev() {
        let more = kept + Cost::of(message);
        if !more.fits(room, limits.items / 2) {
            break;
        }
        (kept, start) = (more, start - 1);
    }
    if start > live_start || in_view.is_some() {
        let older = earlier.iter().flat_map(|earlier| &earlier.messages);
        let older = Vec::from_iter(older.chain(&session.messages[..start]));
        let summary = digest::digest(session, &older, share.min(budget - kept.tokens));
        let time = older.iter().rev().find_map(|message| message.time());
        let checkpoint = Compaction {
            time,
            summary: Some(summary),
            ..Compaction::default()
        };
        session
            .messages
            .insert(start, Message::Compaction(checkpoint));
        let hidden = in_view.map_or(0, |earlier| earlier.context().len());
        notes.add_many(Note::Fitted, hidden + start - live_start);
    }
}
