//! Work that starts with no user message: a goal, a review, and what an app delivers to a thread.

use super::Reader;
use crate::clients::codex::authors::Said;
use crate::clients::codex::envelopes;
use crate::clients::codex::records::{self, Payload};
use crate::ucf::dialect::Goal;
use crate::ucf::{Author, Compaction, Input, Notes, RawTime, Text};

/// What is known of the thread's goal.
#[derive(Default)]
pub struct Objective {
    goal: Goal,
    /// As it was last set. What the model is told of it may be cut short.
    set: Option<Text>,
    /// Where it stands as a prompt.
    position: Option<usize>,
}

impl Objective {
    /// Codex tells the objective anew after a compaction, and we tell it once.
    pub fn keep_in(&self, compaction: &mut Compaction) {
        let is_dropped = |position: &usize| !compaction.kept_after.contains(position);
        if let Some(position) = self.position.filter(is_dropped)
            && let Err(place) = compaction.kept_before.binary_search(&position)
        {
            compaction.kept_before.insert(place, position);
        }
    }

    pub fn truncate(&mut self, position: usize) {
        self.goal.truncate(position);
        self.position.take_if(|prompt| *prompt >= position);
    }
}

impl Reader {
    pub(super) fn goal_updated(&mut self, event: &Payload) {
        self.objective.set = event.goal.find(r#""objective""#).text();
    }

    /// The model is reminded of the goal here, before another round.
    pub(super) fn pursue(&mut self, told: Option<Text>, stamp: RawTime, notes: &mut Notes) {
        self.end_response(None);
        let Some(objective) = self.objective.set.clone().or(told) else {
            return;
        };
        if self
            .objective
            .goal
            .is_new_prompt(&objective, self.transcript.messages())
        {
            self.objective.position = Some(self.transcript.messages().len());
            self.input(Input::new(Author::Human, None, objective), stamp, notes);
        }
    }

    /// The reviewer is a thread of its own, and this one's model gets only its findings.
    pub(super) fn review(&mut self, event: &Payload, stamp: RawTime, notes: &mut Notes) {
        let command = || Some(event.user_facing_hint.text()?.wrapped("/review ", ""));
        let asked = event
            .target
            .find(r#""instructions""#)
            .text()
            .or_else(command)
            .unwrap_or_else(|| "/review".into());
        self.turns.push(self.transcript.messages().len());
        self.input(Input::new(Author::Human, None, asked), stamp, notes);
    }

    /// An output that has a tool's name and answers no call.
    pub(super) fn delivery(&mut self, item: &Payload, stamp: RawTime, notes: &mut Notes) {
        let text = Text::join(&records::texts(item.output), "\n").into_owned();
        if item.name.word() == "goal_objective" {
            return self.pursue(Some(text), stamp, notes);
        }
        let Some(pieces) = envelopes::open(&text) else {
            return self.output(item, stamp, notes);
        };
        let inputs = pieces
            .into_iter()
            .map(|(author, text)| Input::new(author, None, text))
            .collect();
        self.said(
            Said {
                inputs,
                opens_turn: true,
                ..Said::default()
            },
            stamp,
            notes,
        );
    }
}
