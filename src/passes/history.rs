//! The history policy: which part of a conversation is ported.

use std::collections::HashSet;

use super::{checkpoints, digest, fit};
use crate::ucf::dialect::Limits;
use crate::ucf::{Author, Block, Compaction, Message, Note, Notes, Session};
use crate::{Error, Remedy, Result};

/// Which part of a conversation is ported. The default is all of it, with the context that the source's model had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// What becomes of compacted history.
    pub keep: Keep,
    /// Skips this many turns.
    pub from_turn: Option<usize>,
    /// Leaves out the turns after this one, counted from 1.
    pub to_turn: Option<usize>,
    /// Keeps only this many of the last turns.
    pub last_turns: Option<usize>,
    /// The most that the target's model is sent.
    pub max_tokens: Option<usize>,
    /// Keeps only what was said: no calls, subagents or context from the client. It is for exports.
    pub no_tools: bool,
}

/// What becomes of compacted history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keep {
    /// It stays in the log, behind the target's own checkpoints.
    #[default]
    Checkpoints,
    /// The model sees it again.
    Full,
    /// It is left out.
    Tail,
    /// Only the last summary is ported, or a digest if there is none.
    Summary,
}

pub(super) fn cut(
    session: &mut Session,
    history: &History,
    limits: &Limits,
    notes: &mut Notes,
) -> Result<()> {
    match history.keep {
        Keep::Checkpoints => {}
        Keep::Full => notes.add_many(Note::CompactionRemoved, remove_compactions(session)),
        // The source's model saw all of this, so it stays in the log even if the target's cannot.
        Keep::Tail if !fit::has_unreadable_summary(session) => {
            checkpoints::place(session, notes);
            drop_before(session, checkpoints::live_start(session), notes);
        }
        Keep::Tail => keep_context(session, history, limits, notes),
        Keep::Summary => keep_summary(
            session,
            history.max_tokens.unwrap_or(limits.window / 8),
            notes,
        ),
    }
    cut_turns(session, history, notes)?;
    if history.no_tools {
        keep_what_was_said(session, notes);
    }
    Ok(())
}

fn cut_turns(session: &mut Session, history: &History, notes: &mut Notes) -> Result<()> {
    let mut starts: Vec<usize> = (0..session.messages.len())
        .filter(|&at| session.messages[at].prompt().is_some())
        .collect();
    if let Some(last) = history.to_turn.filter(|&last| last < starts.len()) {
        drop_from(session, starts[last], notes);
        starts.truncate(last);
    }
    let before_last = history
        .last_turns
        .map_or(0, |last| starts.len().saturating_sub(last));
    let skipped = history.from_turn.unwrap_or_default().max(before_last);
    if skipped > 0 {
        let reason = || {
            format!(
                "skipping {skipped} turns leaves none: the session has {}",
                starts.len()
            )
        };
        let start = starts.get(skipped).ok_or_else(|| {
            Error::refused_unless(reason(), "skip fewer turns", Remedy::ChooseFirstTurn)
        })?;
        drop_before(session, *start, notes);
    }
    if skipped > 0 || history.last_turns.is_some() {
        notes.add_many(Note::CompactionRemoved, remove_compactions(session));
    }
    Ok(())
}

/// Keeps only what the target's model will see.
pub(super) fn keep_context(
    session: &mut Session,
    history: &History,
    limits: &Limits,
    notes: &mut Notes,
) {
    let mut fitting = Notes::default();
    fit::fit(session, None, limits, history.max_tokens, &mut fitting);
    for (note, count) in fitting.iter().filter(|(note, _)| *note != Note::Fitted) {
        notes.add_many(note, count);
    }
    drop_before(session, checkpoints::live_start(session), notes);
}

fn keep_summary(session: &mut Session, tokens: usize, notes: &mut Notes) {
    digest::remove_earlier(session);
    let last = session.messages.iter().rev().find_map(Message::compaction);
    let summary = last
        .and_then(|last| last.summary.clone())
        .filter(|summary| !summary.is_blank());
    let summary = summary
        .unwrap_or_else(|| digest::digest(session, &Vec::from_iter(&session.messages), tokens));
    let time = session.updated_at;
    session.messages.push(Message::Compaction(Compaction {
        time,
        summary: Some(summary),
        ..Compaction::default()
    }));
    drop_before(session, session.messages.len() - 1, notes);
}

fn remove_compactions(session: &mut Session) -> usize {
    let before = session.messages.len();
    session
        .messages
        .retain(|message| message.compaction().is_none());
    before - session.messages.len()
}

/// The messages of a session from `start` on, and the children that they started.
pub fn tail_of(session: &Session, start: usize, notes: &mut Notes) -> Session {
    let mut tail = Session {
        source: session.source.clone(),
        id: session.id.clone(),
        title: session.title.clone(),
        model: session.model.clone(),
        cwd: session.cwd.clone(),
        branch: session.branch.clone(),
        created_at: None,
        updated_at: session.updated_at,
        parent_call: None,
        messages: session.messages[start..].to_vec(),
        children: session.children.clone(),
    };
    for message in &mut tail.messages {
        if let Message::Compaction(compaction) = message {
            checkpoints::detach(compaction, &session.messages[..start], notes);
        }
    }
    tail.created_at = tail.messages.iter().find_map(Message::time);
    drop_earlier_children(&mut tail);
    tail
}

/// Cuts the messages before `start`, and the children that they started.
fn drop_before(session: &mut Session, start: usize, notes: &mut Notes) {
    if start == 0 {
        return;
    }
    session.retain(|position, _| position >= start);
    notes.add_many(Note::MessageCut, start);
    let before = session.children.len();
    drop_earlier_children(session);
    notes.add_many(Note::ChildDropped, before - session.children.len());
}

/// Cuts the messages from `end` on, and the children that they started.
fn drop_from(session: &mut Session, end: usize, notes: &mut Notes) {
    let cut = session.messages.split_off(end);
    notes.add_many(Note::MessageCut, cut.len());
    let cut_at = cut.iter().find_map(Message::time);
    let calls: HashSet<String> = session.calls().map(|call| call.id.clone()).collect();
    let before = session.children.len();
    session.children.retain(|child| {
        child
            .parent_call
            .as_ref()
            .map_or(child.created_at < cut_at, |id| calls.contains(id))
    });
    notes.add_many(Note::ChildDropped, before - session.children.len());
    let last_time = session.messages.iter().filter_map(Message::time).max();
    session.updated_at = last_time.or(session.updated_at);
}

fn keep_what_was_said(session: &mut Session, notes: &mut Notes) {
    notes.add_many(
        Note::ChildDropped,
        std::mem::take(&mut session.children).len(),
    );
    let before = session.messages.len();
    session.retain(|_, message| match message {
        Message::Input(input) => input.author == Author::Human,
        Message::Step(step) => {
            step.blocks.retain(|block| !matches!(block, Block::Call(_)));
            step.interrupted || !step.blocks.is_empty()
        }
        Message::Compaction(_) => true,
    });
    notes.add_many(Note::MessageCut, before - session.messages.len());
}

fn drop_earlier_children(session: &mut Session) {
    let calls: HashSet<String> = session.calls().map(|call| call.id.clone()).collect();
    let first_time = session.messages.iter().find_map(Message::time);
    session.children.retain(|child| {
        child
            .parent_call
            .as_ref()
            .map_or(child.created_at > first_time, |id| calls.contains(id))
    });
}
