//! What the apps add to a prompt on its way to the agent, and what they send it with no prompt at all.

use crate::ucf::dialect::{Authorship, Goal, Markers, element};
use crate::ucf::{Author, Input, Message, Note, Notes, Part, Text};

/// How Synara passes a prompt on, behind a shortened copy of the messages that its own rows hold.
const HANDOFF: Markers = Markers {
    wrappers: &[("<latest_user_message>", "</latest_user_message>")],
    ..Markers::NONE
};
/// Open what T3 Code appends: where each attachment is saved, and what the prompt refers to.
const APPENDICES: [&str; 4] = [
    "[Attached ",
    r#"[Pasted text \""#,
    "<t3_context ",
    "<assistant_citations>",
];
/// What T3 Code sends after it has restarted within a turn.
const RESTARTED: &str = "Continue where you left off.";
/// Opens what Synara sends for each round of a goal.
const NEXT_ROUND: &str = "Continue working toward the active thread goal";

/// Takes Synara's goal off a native session's prompts, and gives those that nobody typed to the harness.
pub fn sort_out(native: &mut [Message], shown: &[Message], notes: &mut Notes) {
    let types_restart = shown
        .iter()
        .filter_map(Message::prompt)
        .any(|prompt| prompt.text().escaped() == RESTARTED);
    let mut goal = Goal::default();
    for position in 0..native.len() {
        let (earlier, rest) = native.split_at_mut(position);
        let Message::Input(Input {
            author: author @ Author::Human,
            parts,
            ..
        }) = &mut rest[0]
        else {
            continue;
        };
        let Some(Part::Text(text)) = parts.first_mut() else {
            continue;
        };
        if let Some((objective, words)) = goal_and_words(text) {
            let is_new = goal.is_new_prompt(&objective, earlier);
            notes.add(Note::InjectedText);
            if !words.opening().starts_with(NEXT_ROUND) {
                *text = words;
            } else if is_new {
                *text = objective;
            } else {
                *text = objective.wrapped("The goal is still: ", "");
                *author = Author::Harness;
            }
        } else if text.escaped() == RESTARTED && !types_restart && !shown.is_empty() {
            *author = Author::Harness;
        }
    }
}

fn goal_and_words(text: &Text) -> Option<(Text, Text)> {
    let text = text
        .opening()
        .starts_with("<synara_goal>")
        .then(|| text.decode())?;
    let (frame, words) = text.split_once("</synara_goal>")?;
    Some((element(frame, "objective")?, words.trim_start().into()))
}

/// A prompt as both the app and the agent have it.
pub fn typed(prompt: &Input) -> String {
    let (words, _) = split(&without_handoff(prompt.text().into_owned()));
    let words = words.decode();
    words
        .strip_prefix("Ultrathink:")
        .unwrap_or(&words)
        .trim()
        .into()
}

/// Takes what the app added off a native prompt, unless the user typed it. Gives what the model needed of that.
pub fn unwrap(native: &mut Input, shown: &Input, notes: &mut Notes) -> Option<Input> {
    let is_handoff = |text: &Text| {
        HANDOFF
            .wrappers
            .iter()
            .any(|(open, _)| text.escaped().contains(open))
    };
    let has_appendix = |text: &Text| appendix(text).is_some();
    let mut context = Vec::new();
    for part in &mut native.parts {
        let Part::Text(text) = part else { continue };
        if is_handoff(text) && !shown.texts().any(is_handoff) {
            *text = without_handoff(std::mem::take(text));
            notes.add(Note::InjectedText);
        }
        if !shown.texts().any(has_appendix)
            && let (words, Some(added)) = split(text)
            && !words.is_blank()
        {
            *text = words;
            context.push(Part::Text(added));
        }
    }
    (!context.is_empty()).then_some(Input {
        author: Author::Harness,
        time: native.time,
        parts: context,
    })
}

fn without_handoff(text: Text) -> Text {
    match HANDOFF.classify(text) {
        Authorship::Said(_, text) => text,
        Authorship::Boilerplate => Text::default(),
    }
}

/// Where the first appendix starts. Each is a paragraph of its own.
fn appendix(text: &Text) -> Option<usize> {
    let text = text.escaped();
    let paragraphs = text
        .match_indices(r"\n\n")
        .map(|(end, gap)| end + gap.len());
    [0].into_iter().chain(paragraphs).find(|&start| {
        APPENDICES
            .iter()
            .any(|open| text[start..].starts_with(open))
    })
}

fn split(text: &Text) -> (Text, Option<Text>) {
    let Some(start) = appendix(text) else {
        return (text.clone(), None);
    };
    let (words, added) = text.escaped().split_at(start);
    (
        Text::from_escaped(&[words]).decode().trim_end().into(),
        Some(Text::from_escaped(&[added])),
    )
}
