//! Builds a session's messages from a log's records, pairing each result with its call.

use std::collections::HashMap;

use super::{Author, Block, Call, Compaction, Input, Message, Note, Notes, Part, Step, ToolResult};

/// The messages read so far. Positions that it returns stay valid, for a [`Compaction`] to refer to.
#[derive(Debug, Default)]
pub struct Transcript {
    messages: Vec<Message>,
    /// Where the unanswered calls are, by id: a message and a block in it.
    unanswered: HashMap<String, Vec<(usize, usize)>>,
}

impl Transcript {
    /// Adds an input, and returns its position.
    pub fn input(&mut self, input: Input) -> usize {
        self.push(Message::Input(input))
    }

    /// Adds a step, and returns its position.
    pub fn step(&mut self, mut step: Step) -> usize {
        let blocks = std::mem::take(&mut step.blocks);
        let position = self.push(Message::Step(step));
        for block in blocks {
            self.extend_step(position, block);
        }
        position
    }

    /// Adds a block to the step at `position`, for logs that spread one response over several records.
    pub fn extend_step(&mut self, position: usize, block: Block) {
        let Some(Message::Step(step)) = self.messages.get_mut(position) else {
            return;
        };
        if let Block::Call(call) = &block
            && call.result.is_none()
        {
            let waiting = self.unanswered.entry(call.id.clone()).or_default();
            // An id that is used again belongs to the newer step.
            waiting.retain(|(message, _)| *message == position);
            waiting.push((position, step.blocks.len()));
        }
        step.blocks.push(block);
    }

    /// Adds a compaction, and returns its position.
    pub fn compaction(&mut self, compaction: Compaction) -> usize {
        self.push(Message::Compaction(compaction))
    }

    /// The call with this id that has no result yet.
    pub fn unanswered(&mut self, id: &str) -> Option<&mut Call> {
        let place = *self.unanswered.get(id)?.first()?;
        self.call_at(place)
    }

    /// Gives a call its result. A result that answers no call is kept as context, since no provider would take it.
    pub fn result(&mut self, id: &str, result: ToolResult, notes: &mut Notes) {
        let place = self.unanswered.remove_entry(id).map(|(id, mut waiting)| {
            let first = waiting.remove(0);
            if !waiting.is_empty() {
                self.unanswered.insert(id, waiting);
            }
            first
        });
        if let Some(call) = place.and_then(|place| self.call_at(place)) {
            call.result = Some(result);
            return;
        }
        notes.add(Note::OrphanResult);
        let text = Part::Text(
            result
                .text
                .wrapped("[Output of a tool call that is not in this history]\n", ""),
        );
        let parts = [text]
            .into_iter()
            .chain(result.files.into_iter().map(Part::from))
            .collect();
        self.input(Input {
            author: Author::Harness,
            time: result.time,
            parts,
        });
    }

    /// Gives a call the result that a client makes up for one that never ended. The real one may still replace it.
    pub fn presume(&mut self, id: &str, result: ToolResult) {
        if let Some(call) = self.unanswered(id) {
            call.result = Some(result);
        }
    }

    /// The step at `position`, to set its usage or model.
    pub fn step_mut(&mut self, position: usize) -> Option<&mut Step> {
        if let Some(Message::Step(step)) = self.messages.get_mut(position) {
            Some(step)
        } else {
            None
        }
    }

    /// Marks the last step of the current turn as interrupted. A turn with no reply yet gets a step with no blocks.
    pub fn interrupt(&mut self) {
        match self
            .messages
            .iter_mut()
            .rfind(|message| message.step().is_some() || message.prompt().is_some())
        {
            Some(Message::Step(step)) => step.interrupted = true,
            Some(_) => {
                let time = self.messages.last().and_then(Message::time);
                self.push(Message::Step(Step {
                    time,
                    interrupted: true,
                    ..Step::default()
                }));
            }
            None => {}
        }
    }

    /// Takes back the messages from `position` on, and counts them: as turns, or singly before the first prompt.
    pub fn undo(&mut self, position: usize, notes: &mut Notes) {
        let undone = self.messages.get(position..).unwrap_or_default();
        notes.add_many(
            Note::AbandonedMessage,
            undone
                .iter()
                .take_while(|message| message.prompt().is_none())
                .count(),
        );
        notes.add_many(
            Note::UndoneTurn,
            undone.iter().filter_map(Message::prompt).count(),
        );
        self.truncate(position);
    }

    /// Forgets the messages from `position` on.
    pub fn truncate(&mut self, position: usize) {
        self.messages.truncate(position);
        self.unanswered
            .retain(|_, waiting| waiting.iter().all(|(message, _)| *message < position));
    }

    /// The messages so far.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The finished list.
    pub fn finish(self) -> Vec<Message> {
        self.messages
    }

    fn push(&mut self, message: Message) -> usize {
        self.messages.push(message);
        self.messages.len() - 1
    }

    fn call_at(&mut self, (message, block): (usize, usize)) -> Option<&mut Call> {
        if let Block::Call(call) = self.step_mut(message)?.blocks.get_mut(block)? {
            Some(call)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ucf::{Json, Session};

    fn step(ids: &[&str]) -> Step {
        Step {
            blocks: ids
                .iter()
                .map(|id| Call::new(*id, "t", Json::default()).into())
                .collect(),
            ..Step::default()
        }
    }

    #[test]
    fn results_pair_by_id_and_a_reused_id_goes_to_the_newer_step() {
        let mut transcript = Transcript::default();
        let mut notes = Notes::default();
        transcript.step(step(&["a"]));
        transcript.step(step(&["a", "b", "a"]));
        for (id, text) in [("b", "2"), ("a", "1"), ("a", "3"), ("a", "orphan")] {
            transcript.result(id, ToolResult::new(None, text, false), &mut notes);
        }
        let session = Session {
            messages: transcript.finish(),
            ..Session::default()
        };
        let results: Vec<_> = session
            .calls()
            .map(|call| call.result.as_ref().map(|r| r.text.escaped()))
            .collect();
        assert_eq!(results, [None, Some("1"), Some("2"), Some("3")]);
        assert_eq!(notes.count(Note::OrphanResult), 1);
        assert!(
            matches!(&session.messages[2], Message::Input(kept) if kept.text().escaped().ends_with("orphan"))
        );
    }
}
