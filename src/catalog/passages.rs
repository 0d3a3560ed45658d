//! The texts of a session that a search looks through.

use std::borrow::Cow;
use std::collections::HashMap;

use super::Place;
use crate::ucf::{Author, Block, Json, Message, Session, Text};

pub struct Passage<'a> {
    pub place: Place,
    pub turn: usize,
    content: Content<'a>,
}

enum Content<'a> {
    Text(&'a Text),
    /// Taken apart only when they may match.
    Arguments(&'a Json),
}

impl Passage<'_> {
    /// Its texts as JSON has them, for a prefilter.
    pub fn escaped(&self) -> &[u8] {
        match self.content {
            Content::Text(text) => text.escaped().as_bytes(),
            Content::Arguments(arguments) => arguments.as_str().as_bytes(),
        }
    }

    pub fn texts(&self) -> Vec<Cow<'_, str>> {
        match self.content {
            Content::Text(text) => vec![text.decode()],
            Content::Arguments(arguments) => arguments
                .strings()
                .map(|text| text.to_string().into())
                .collect(),
        }
    }
}

/// The prompts, answers, calls and results of a session, and then those of its children.
pub fn passages(session: &Session) -> Vec<Passage<'_>> {
    let mut passages = Vec::new();
    gather(session, None, &mut passages);
    passages
}

/// `within` is the turn that all of a child belongs to.
fn gather<'a>(session: &'a Session, within: Option<usize>, passages: &mut Vec<Passage<'a>>) {
    let mut prompts = 0;
    let mut turn_of_call = HashMap::new();
    for message in &session.messages {
        // Tidying removes a blank prompt, so it begins no turn.
        prompts += usize::from(message.prompt().is_some_and(|prompt| {
            prompt.files().next().is_some() || prompt.texts().any(|text| !text.is_blank())
        }));
        let turn = within.unwrap_or(prompts.max(1));
        let mut add = |place, content| {
            passages.push(Passage {
                place,
                turn,
                content,
            })
        };
        match message {
            Message::Input(input) => {
                let place = match input.author {
                    Author::Human => Place::Prompt,
                    Author::Subagent => Place::Answer,
                    Author::Harness => continue,
                };
                input
                    .texts()
                    .for_each(|text| add(place, Content::Text(text)));
            }
            Message::Step(step) => {
                for block in &step.blocks {
                    match block {
                        Block::Text(text) => add(Place::Answer, Content::Text(text)),
                        Block::Reasoning(_) => {}
                        Block::Call(call) => {
                            add(Place::Call, Content::Arguments(&call.args));
                            if let Some(result) = &call.result {
                                add(Place::Result, Content::Text(&result.text));
                            }
                            if !session.children.is_empty() {
                                turn_of_call.entry(&call.id).or_insert(turn);
                            }
                        }
                    }
                }
            }
            Message::Compaction(_) => {}
        }
    }
    for child in &session.children {
        let started_in = child
            .parent_call
            .as_ref()
            .and_then(|call| turn_of_call.get(call));
        let turn = within.or(started_in.copied()).unwrap_or(prompts.max(1));
        gather(child, Some(turn), passages);
    }
}
