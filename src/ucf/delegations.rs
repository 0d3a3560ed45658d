//! Finds the call that started a subagent, where no id links the two.

use std::collections::{HashMap, VecDeque};

use super::{Message, Session, Text};

/// Calls, or whatever stands for them, by the task that they gave.
pub struct Delegations<T>(HashMap<Text, VecDeque<T>>);

impl<T> Default for Delegations<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Delegations<T> {
    pub fn add(&mut self, task: Text, call: T) {
        self.0.entry(task).or_default().push_back(call);
    }

    /// Takes the next call whose task is a child's first prompt, or that prompt's first text.
    pub fn claim(&mut self, child: &Session) -> Option<T> {
        let prompt = child.messages.iter().find_map(Message::prompt)?;
        let mut claim = |task: &Text| self.0.get_mut(task)?.pop_front();
        claim(&prompt.text()).or_else(|| claim(prompt.texts().next()?))
    }
}
