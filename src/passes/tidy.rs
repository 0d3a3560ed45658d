//! What every session gets after it is read: no blank text, whole todo lists, and a title, model and times.

use super::{steps, tasks};
use crate::ucf::{Author, moved};
use crate::ucf::{Block, Message, Note, Notes, Part, Session, Text, Timestamp, title};

/// Removes blank text and empty messages, and derives what the source left out. `label` names the source in the
/// title of last resort.
pub fn tidy(session: &mut Session, label: &str, notes: &mut Notes) {
    session.visit_mut(&mut |session| {
        drop_blanks(session, notes);
        tasks::fold(session);
        let times = || session.messages.iter().filter_map(Message::time);
        session.created_at = session.created_at.or_else(|| times().next());
        session.updated_at = session
            .updated_at
            .or_else(|| times().max())
            .or(session.created_at);
        let last_model = || {
            session
                .messages
                .iter()
                .rev()
                .find_map(|message| message.step()?.model.clone())
        };
        session.model = session.model.take().or_else(last_model);
        session.cwd.take_if(|cwd| cwd.trim().is_empty());
        session.title = Some(title_of(session, label));
    });
}

fn title_of(session: &Session, label: &str) -> String {
    let prompts = session
        .messages
        .iter()
        .filter_map(Message::prompt)
        .flat_map(|prompt| prompt.texts());
    let own = session.title.as_deref().and_then(title::one_line);
    own.or_else(|| prompts.into_iter().find_map(title::from_prompt))
        .unwrap_or_else(|| title::of_last_resort(label, session.created_at))
}

fn drop_blanks(session: &mut Session, notes: &mut Notes) {
    let mut is_kept = |text: &Text, note| {
        notes.add_if(note, text.is_blank());
        !text.is_blank()
    };
    for message in &mut session.messages {
        match message {
            Message::Input(input) => input.parts.retain(|part| match part {
                Part::Text(text)
                    if input.author == Author::Harness && moved::is_notice_text(text) =>
                {
                    false
                }
                Part::Text(text) => is_kept(text, Note::BlankText),
                Part::File(_) => true,
            }),
            Message::Step(step) => step.blocks.retain(|block| match block {
                Block::Text(text) => is_kept(text, Note::BlankText),
                Block::Reasoning(text) => is_kept(text, Note::UnreadableReasoning),
                Block::Call(_) => true,
            }),
            Message::Compaction(_) => {}
        }
    }
    session
        .retain(|_, message| !matches!(message, Message::Input(input) if input.parts.is_empty()));
    steps::drop_empty(session);
}

/// Gives whatever has no time that of the thing before it, and children their parent's.
pub(super) fn fill_times(session: &mut Session) {
    let mut last: Option<Timestamp> = session.created_at;
    let mut fill = |time: &mut Option<Timestamp>| {
        last = time.or(last);
        *time = last;
    };
    for message in &mut session.messages {
        match message {
            Message::Input(input) => fill(&mut input.time),
            Message::Compaction(compaction) => fill(&mut compaction.time),
            Message::Step(step) => {
                fill(&mut step.time);
                for result in step.calls_mut().flat_map(|call| &mut call.result) {
                    fill(&mut result.time);
                }
            }
        }
    }
    fill(&mut session.updated_at);
    for child in &mut session.children {
        child.created_at = child.created_at.or(session.created_at);
    }
}
