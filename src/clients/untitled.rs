//! What a list shows of a session whose client has not named it. It must be what a port of the session gets.

use super::Summary;
use crate::Result;
use crate::ucf::{Input, Message, Session, title};

/// The title of the first prompt that gives one.
pub fn title_of(messages: &[Message]) -> Option<String> {
    messages.iter().filter_map(Message::prompt).flat_map(Input::texts).find_map(title::from_prompt)
}

impl Summary {
    /// Takes a missing title or folder from the whole session, which is read only then.
    pub(super) fn completed(mut self, read: impl FnOnce() -> Result<Session>) -> Result<Self> {
        if self.title.is_none() || self.cwd.is_none() {
            let session = read()?;
            self.title = self.title.or_else(|| title_of(&session.messages));
            self.cwd = self.cwd.or(session.cwd);
        }
        Ok(self)
    }
}
