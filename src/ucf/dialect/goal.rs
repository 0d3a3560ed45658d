//! A goal starts work with no prompt, and its client repeats the objective to the model in every round.

use crate::ucf::{Call, Message, Text};

/// Follows a session's objective, so that each one that the user sets becomes one prompt.
#[derive(Default)]
pub struct Goal {
    objective: Option<Text>,
    /// How many messages there were when it was first told.
    since: usize,
}

impl Goal {
    /// Takes the objective that is told after `messages`. True if it is a new one, and the model did not set it itself.
    pub fn is_new_prompt(&mut self, objective: &Text, messages: &[Message]) -> bool {
        if self.objective.as_ref() == Some(objective) {
            return false;
        }
        let since = std::mem::replace(&mut self.since, messages.len());
        self.objective = Some(objective.clone());
        !messages
            .iter()
            .skip(since)
            .filter_map(Message::step)
            .flat_map(|step| step.calls())
            .any(sets_objective)
    }

    /// Forgets an objective that was first told at `position` or later.
    pub fn truncate(&mut self, position: usize) {
        if position <= self.since {
            *self = Self {
                objective: None,
                since: position,
            };
        }
    }
}

fn sets_objective(call: &Call) -> bool {
    let args = call.args.as_str();
    call.name.ends_with("_goal") && args.contains(r#""objective""#)
        || args.contains("tools.create_goal(")
}
