//! How a source stands to what a copy was made of.

use crate::catalog::{CONVERTER, Copy, SourceDigest, Whence};
use crate::ucf::{Message, Session, Timestamp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Nothing,
    Title,
    /// It has gone on, or was rewound or edited in its own place.
    Ahead,
    /// It is an older state of the same session.
    Behind,
    /// It comes from elsewhere, and lacks something that the copy has.
    Diverged,
}

/// A source that has been read.
pub(super) struct Reading {
    pub session: Session,
    pub digest: SourceDigest,
    pub whence: Whence,
    pub fingerprint: Option<String>,
}

impl Reading {
    pub fn change_since(&self, copy: &Copy) -> Change {
        let import = &copy.record;
        let now = &self.digest.extent;
        let same = if import.source_title == self.digest.title {
            Change::Nothing
        } else {
            Change::Title
        };
        if copy.is_partial || import.content.is_none() {
            return Change::Ahead;
        }
        if import.content.as_ref() == Some(&self.digest.content) {
            return same;
        }
        // Another release may have read the same log differently, so only times and turns can be compared.
        let Some(then) = import.extent.filter(|_| import.converter == CONVERTER) else {
            let is_later = now.active_at > Some(import.entry.updated_at)
                || last_message(&self.session) > Some(import.written_at);
            let is_shorter = self.session.counts().turns < import.turns;
            return match now.active_at {
                _ if is_later => Change::Ahead,
                None if is_shorter => Change::Behind,
                None => Change::Ahead,
                Some(time) if time < import.entry.updated_at && is_shorter => Change::Behind,
                Some(_) => same,
            };
        };
        if then.is_continued_by(&self.session, now) {
            Change::Ahead
        } else if (now.active_at, now.size) < (then.active_at, then.size) {
            Change::Behind
        } else if self.whence == *import.whence() && self.whence != Whence::Stream {
            Change::Ahead
        } else {
            Change::Diverged
        }
    }
}

/// The time of the last message in a session or its children.
pub(super) fn last_message(session: &Session) -> Option<Timestamp> {
    session
        .messages
        .iter()
        .filter_map(Message::time)
        .chain(session.children.iter().filter_map(last_message))
        .max()
}
