//! Joins what an app shows of a thread with its native session.
//!
//! The native session is the fuller record of the turns that it has, but it may have only some: the thread may have
//! changed agents, or begun as a handoff, and the agent may have lost the end of its log.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::count_losses;
use crate::clients::t3::frames;
use crate::ucf::{Message, Notes, Step, Text};

/// A prompt and what follows it, or whatever comes before the first prompt.
struct Turn {
    messages: Range<usize>,
    prompt: u64,
    /// Its last words, if it has any.
    answer: Option<u64>,
}

/// What two turns may have in common, from the surest sign to the weakest. An agent rewrites some prompts, such as
/// its commands, and the same prompt can be given twice.
type Likeness = fn(&Turn) -> (Option<u64>, Option<u64>);
const LIKENESSES: [Likeness; 3] = [
    |turn| (Some(turn.prompt), turn.answer),
    |turn| (Some(turn.prompt), None),
    |turn| (turn.answer.is_none().then_some(turn.prompt), turn.answer),
];

/// The turns of either side, in order. Most are on both.
type Alignment<'a> = Vec<(Option<&'a Turn>, Option<&'a Turn>)>;

/// The native messages, with those that only the app has in their places.
pub fn merge(shown: Vec<Message>, mut native: Vec<Message>, notes: &mut Notes) -> Vec<Message> {
    frames::sort_out(&mut native, &shown, notes);
    let shown_turns = turns(&shown);
    let native_turns = turns(&native);
    let mut alignment = Vec::new();
    align(&shown_turns, &native_turns, &LIKENESSES, &mut alignment);

    let total = native.len();
    let mut shown = shown.into_iter();
    let mut native = native.into_iter();
    let mut merged: Vec<Message> = Vec::with_capacity(total);
    let mut moved = Vec::with_capacity(total);
    for (shown_turn, native_turn) in alignment {
        let length = |turn: Option<&Turn>| turn.map_or(0, |turn| turn.messages.len());
        let mut only_shown: Vec<Message> = shown.by_ref().take(length(shown_turn)).collect();
        let start = merged.len();
        for mut message in native.by_ref().take(length(native_turn)) {
            if let Message::Compaction(compaction) = &mut message {
                for list in [&mut compaction.kept_before, &mut compaction.kept_after] {
                    *list = list
                        .iter()
                        .filter_map(|&old| moved.get(old).copied())
                        .collect();
                }
            }
            let typed = only_shown
                .first()
                .and_then(Message::prompt)
                .filter(|_| merged.len() == start);
            let context = match (&mut message, typed) {
                (Message::Input(prompt), Some(typed)) => frames::unwrap(prompt, typed, notes),
                _ => None,
            };
            moved.push(merged.len());
            merged.push(message);
            merged.extend(context.map(Message::Input));
        }
        if let (Some(shown_turn), Some(native_turn)) = (shown_turn, native_turn) {
            let is_cut = native_turn.answer.is_none() || native_turn.messages.end == total;
            let lost =
                is_cut && shown_turn.answer.is_some() && shown_turn.answer != native_turn.answer;
            // An agent that is stopped early enough records only the prompt.
            let is_unanswered = merged[start..]
                .iter()
                .all(|message| message.step().is_none());
            let has = if lost {
                known(&only_shown, &merged[start..])
            } else {
                only_shown.len()
                    - usize::from(is_unanswered && only_shown.last().is_some_and(is_bare_stop))
            };
            only_shown.drain(..has);
        }
        for message in only_shown.iter() {
            count_losses(message, notes);
        }
        merged.append(&mut only_shown);
    }
    merged
}

fn is_bare_stop(message: &Message) -> bool {
    message
        .step()
        .is_some_and(|step| step.interrupted && step.blocks.is_empty())
}

fn turns(messages: &[Message]) -> Vec<Turn> {
    let mut end = 0;
    let turn = |turn: &[Message]| {
        end += turn.len();
        let prompt = hash(turn[0].prompt().map(frames::typed));
        let last = turn
            .iter()
            .filter_map(Message::step)
            .flat_map(Step::texts)
            .filter(|text| !text.is_blank())
            .last();
        Turn {
            messages: end - turn.len()..end,
            prompt,
            answer: last.map(|text| hash(text.decode().trim())),
        }
    };
    messages
        .chunk_by(|_, next| next.prompt().is_none())
        .map(turn)
        .collect()
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn align<'a>(
    shown: &'a [Turn],
    native: &'a [Turn],
    likenesses: &[Likeness],
    alignment: &mut Alignment<'a>,
) {
    let Some((likeness, weaker)) = likenesses.split_first() else {
        alignment.extend(shown.iter().map(|turn| (Some(turn), None)));
        return alignment.extend(native.iter().map(|turn| (None, Some(turn))));
    };
    let keys = |turns: &[Turn]| turns.iter().map(likeness).collect::<Vec<_>>();
    let mut next_shown = 0;
    let mut next_native = 0;
    for operation in capture_diff_slices(Algorithm::Myers, &keys(shown), &keys(native)) {
        if let (DiffTag::Equal, old, new) = operation.as_tag_tuple() {
            align(
                &shown[next_shown..old.start],
                &native[next_native..new.start],
                weaker,
                alignment,
            );
            (next_shown, next_native) = (old.end, new.end);
            alignment.extend(
                shown[old]
                    .iter()
                    .map(Some)
                    .zip(native[new].iter().map(Some)),
            );
        }
    }
    align(
        &shown[next_shown..],
        &native[next_native..],
        weaker,
        alignment,
    );
}

/// How many of a shown turn's messages its native turn has, up to the last one that both have.
fn known(shown: &[Message], native: &[Message]) -> usize {
    let steps = || native.iter().filter_map(Message::step);
    let said = Text::join(steps().flat_map(Step::texts), "");
    let said = said.decode();
    let mut calls = steps().flat_map(Step::calls).count();
    let mut rest = &*said;
    // The two name calls differently, so those are only counted.
    let mut has = |step: &Step| {
        let has_texts = step.texts().all(|text| {
            let after = rest
                .split_once(text.decode().trim())
                .map(|(_, after)| after);
            after.inspect(|after| rest = after).is_some()
        });
        let has_calls = calls >= step.calls().count();
        calls = calls.saturating_sub(step.calls().count());
        has_texts && (has_calls || step.texts().next().is_some())
    };
    shown
        .iter()
        .position(|message| message.step().is_some_and(|step| !has(step)))
        .unwrap_or(shown.len())
}
