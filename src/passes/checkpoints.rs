//! Turns compactions into the one form that every client has: a checkpoint that cuts off all before it.
//!
//! A compaction that kept a tail moves in front of that tail. Kept messages that are no part of it go, word for word,
//! into the checkpoint's preface.

use std::collections::HashSet;

use crate::ucf::{Author, Block, Compaction, Message, Note, Notes, Session, Text};

const CLEARED: &str = "[The context was cleared here.]";
const UNREADABLE: &str =
    "[The conversation was compacted here. Only its first provider can read the summary.]";

/// Whether a summary stands for a cleared context, before or after its checkpoint is placed.
pub(super) fn is_cleared(summary: &Text) -> bool {
    summary.is_blank() || summary.escaped() == CLEARED
}

/// Where the model's context starts in a session whose checkpoints are placed.
pub(super) fn live_start(session: &Session) -> usize {
    session
        .messages
        .iter()
        .rposition(|message| message.compaction().is_some())
        .unwrap_or_default()
}

pub(super) fn place(session: &mut Session, notes: &mut Notes) {
    let mut placed: Vec<(usize, Compaction)> = Vec::new();
    for (position, message) in session.messages.iter().enumerate().rev() {
        let Some(compaction) = message.compaction() else {
            continue;
        };
        let (start, apart) = tail(&session.messages[..position], compaction);
        // Only the last one reaches the model, and a preface for each would grow with the square of the history.
        let kept = compaction
            .kept_before
            .iter()
            .chain(apart)
            .filter(|_| placed.is_empty());
        let kept = kept.filter_map(|&kept| session.messages.get(kept));
        let preface = preface(kept, compaction, notes);
        notes.add_if(Note::UnreadableSummary, compaction.summary.is_none());
        let checkpoint = Compaction {
            time: compaction.time,
            preface,
            summary: Some(match &compaction.summary {
                Some(summary) if summary.is_blank() => CLEARED.into(),
                Some(summary) => summary.clone(),
                None => UNREADABLE.into(),
            }),
            ..Compaction::default()
        };
        placed.push((
            placed.last().map_or(start, |(later, _)| start.min(*later)),
            checkpoint,
        ));
    }
    if placed.is_empty() {
        return;
    }
    for (position, message) in std::mem::take(&mut session.messages)
        .into_iter()
        .enumerate()
    {
        while let Some((_, checkpoint)) = placed.pop_if(|(start, _)| *start <= position) {
            session.messages.push(Message::Compaction(checkpoint));
        }
        if message.compaction().is_none() {
            session.messages.push(message);
        }
    }
}

/// Makes a compaction independent of `earlier`, the messages that are cut from the front of its session.
pub(super) fn detach(compaction: &mut Compaction, earlier: &[Message], notes: &mut Notes) {
    let kept = compaction.kept_before.iter().chain(&compaction.kept_after);
    compaction.preface = preface(
        kept.filter_map(|&kept| earlier.get(kept)),
        compaction,
        notes,
    );
    for list in [&mut compaction.kept_before, &mut compaction.kept_after] {
        *list = list
            .iter()
            .filter_map(|kept| kept.checked_sub(earlier.len()))
            .collect();
    }
}

/// A compaction's preface, with these messages quoted in front.
fn preface<'a>(
    kept: impl Iterator<Item = &'a Message>,
    compaction: &Compaction,
    notes: &mut Notes,
) -> Option<Text> {
    let kept: Vec<Text> = kept.filter_map(|kept| quoted(kept, notes)).collect();
    let quotation = (!kept.is_empty()).then(|| {
        Text::join(&kept, "\n").wrapped(
            "Earlier messages, kept word for word:\n",
            "\n\nA summary of the rest follows.",
        )
    });
    let pieces: Vec<&Text> = quotation.iter().chain(&compaction.preface).collect();
    (!pieces.is_empty()).then(|| Text::join(pieces, "\n\n").into_owned())
}

/// Where the unbroken tail that a compaction kept starts, and what else it kept behind its summary.
fn tail<'a>(before: &[Message], compaction: &'a Compaction) -> (usize, &'a [usize]) {
    // A bound on what may lie within a tail without being kept, so that many compactions take linear time.
    const MAX_SKIPPED: usize = 64;
    let kept: HashSet<usize> = compaction.kept_after.iter().copied().collect();
    let mut start = before.len();
    let mut apart = &compaction.kept_after[..];
    for (position, message) in before
        .iter()
        .enumerate()
        .rev()
        .take(apart.len() + MAX_SKIPPED)
    {
        match (apart.split_last(), message) {
            (None, _) => break,
            (_, Message::Compaction(_)) if kept.contains(&position) => break,
            (Some((&last, rest)), _) if last == position => (start, apart) = (position, rest),
            // Neither an older summary nor the harness's remarks break a tail.
            (_, Message::Compaction(_)) => {}
            (_, Message::Input(input)) if input.author == Author::Harness => {}
            _ => break,
        }
    }
    (start, apart)
}

/// A checkpoint holds only text, so attachments stay behind in the log.
fn quoted(message: &Message, notes: &mut Notes) -> Option<Text> {
    let mut files = 0;
    let (role, text) = match message {
        Message::Input(input) => {
            files = input.files().count();
            ("user", input.text().into_owned())
        }
        Message::Compaction(compaction) => ("summary", compaction.text().into_owned()),
        Message::Step(step) => {
            let pieces = step.blocks.iter().filter_map(|block| match block {
                Block::Text(text) => Some(text.clone()),
                Block::Reasoning(_) => None,
                Block::Call(call) => {
                    files += call.result.as_ref().map_or(0, |result| result.files.len());
                    let output = call
                        .result
                        .as_ref()
                        .map(|result| result.text.clone())
                        .unwrap_or_default();
                    Some(output.wrapped(&format!("[{} {}]\n", call.name, call.args.as_str()), ""))
                }
            });
            (
                "assistant",
                Text::join(&pieces.collect::<Vec<_>>(), "\n").into_owned(),
            )
        }
    };
    notes.add_many(Note::AttachmentReplaced, files);
    let end = format!(
        "{}\n</{role}>",
        "\n[An attachment is left out here.]".repeat(files)
    );
    (!text.is_blank() || files > 0).then(|| text.wrapped(&format!("<{role}>\n"), &end))
}
