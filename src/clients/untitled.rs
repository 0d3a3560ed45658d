//! What a list shows of a session whose client has not named it. It must be what a port of the session gets.

use super::Summary;
use crate::Result;
use crate::ucf::{Session, title};

impl Summary {
    /// Takes a missing title or folder from the whole session, which is read only then.
    pub(super) fn completed(mut self, read: impl FnOnce() -> Result<Session>) -> Result<Self> {
        if self.title.is_none() || self.cwd.is_none() {
            let session = read()?;
            self.title = self.title.or_else(|| title::from_messages(&session.messages));
            self.cwd = self.cwd.or(session.cwd);
        }
        Ok(self)
    }
}
