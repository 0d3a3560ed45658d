//! A whole conversation, and what its model sees now.

use serde::Serialize;

use super::{Author, Call, Message, Timestamp};

/// A conversation with everything that was said in it, compacted or not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Session {
    /// The client that it was read from.
    pub source: Option<String>,
    /// Its id in that client.
    pub id: Option<String>,
    /// Its title; for a child, the name of its task.
    pub title: Option<String>,
    /// The model that answered last.
    pub model: Option<String>,
    /// The project folder.
    pub cwd: Option<String>,
    /// The git branch that was checked out.
    pub branch: Option<String>,
    /// When it began.
    pub created_at: Option<Timestamp>,
    /// When it was last active.
    pub updated_at: Option<Timestamp>,
    /// For a child: the id of the parent's call that started it.
    pub parent_call: Option<String>,
    /// The conversation, in order.
    pub messages: Vec<Message>,
    /// The sessions of its subagents.
    pub children: Vec<Session>,
}

impl Session {
    /// How deep children are followed: far deeper than any client nests subagents, and shallow enough for any stack.
    pub const MAX_DEPTH: usize = 32;

    /// The positions of the messages that the model sees now, in the order in which it sees them.
    /// A compaction among them stands for its own text.
    pub fn context(&self) -> Vec<usize> {
        let mut compactions = self
            .messages
            .iter()
            .enumerate()
            .filter_map(|(at, m)| Some((at, m.compaction()?)));
        match compactions.next_back() {
            None => (0..self.messages.len()).collect(),
            Some((at, last)) => {
                let kept = last.kept_before.iter().chain([&at]).chain(&last.kept_after);
                kept.copied().chain(at + 1..self.messages.len()).collect()
            }
        }
    }

    /// Whether it holds nothing but the harness's remarks, as when a client was opened and closed again.
    pub fn is_blank(&self) -> bool {
        self.messages.iter().all(
            |message| matches!(message, Message::Input(input) if input.author == Author::Harness),
        )
    }

    /// Removes the messages for which `keep` is false, and renumbers what compactions refer to.
    pub fn retain(&mut self, mut keep: impl FnMut(usize, &mut Message) -> bool) {
        let mut moved: Vec<Option<usize>> = Vec::with_capacity(self.messages.len());
        let mut kept = 0;
        self.messages.retain_mut(|message| {
            let stays = keep(moved.len(), message);
            if let Message::Compaction(compaction) = message {
                for list in [&mut compaction.kept_before, &mut compaction.kept_after] {
                    *list = list.iter().filter_map(|&old| *moved.get(old)?).collect();
                }
            }
            moved.push(stays.then_some(kept));
            kept += usize::from(stays);
            stays
        });
    }

    /// Every call, in order. Those of children are not included.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.messages
            .iter()
            .filter_map(Message::step)
            .flat_map(|step| step.calls())
    }

    /// Every call, to change.
    pub fn calls_mut(&mut self) -> impl Iterator<Item = &mut Call> {
        self.messages
            .iter_mut()
            .filter_map(Message::step_mut)
            .flat_map(|step| step.calls_mut())
    }

    /// Visits this session, and then its children and theirs.
    pub fn visit_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        for child in &mut self.children {
            child.visit_mut(visit);
        }
    }

    /// How much it holds.
    pub fn counts(&self) -> Counts {
        let mut counts = Counts {
            children: self.children.len(),
            ..Counts::default()
        };
        for message in &self.messages {
            match message {
                Message::Input(input) => {
                    counts.messages += 1;
                    counts.turns += usize::from(message.prompt().is_some());
                    counts.attachments += input.files().count();
                }
                Message::Step(_) => counts.messages += 1,
                Message::Compaction(_) => counts.compactions += 1,
            }
        }
        for call in self.calls() {
            counts.calls += 1;
            counts.attachments += call.result.as_ref().map_or(0, |result| result.files.len());
        }
        counts
    }
}

/// How much a [`Session`] holds, not counting what is inside its children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// Prompts that the human wrote.
    pub turns: usize,
    /// Inputs and steps.
    pub messages: usize,
    /// Tool calls.
    pub calls: usize,
    /// Images and other files.
    pub attachments: usize,
    /// Compactions.
    pub compactions: usize,
    /// Subagent sessions.
    pub children: usize,
}
