//! How a source stands to what a copy was made of.

use crate::catalog::Import;
use crate::catalog::Origin;
use crate::catalog::{CONVERTER, Copy, SourceDigest, Whence};
use crate::client::IndexEntry;
use crate::ucf::{Message, Session, Timestamp};
use uuid::Uuid;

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
    pub origin: Origin,
    pub digest: SourceDigest,
    pub whence: Whence,
    pub fingerprint: Option<String>,
}

impl Reading {
    /// The record of a port of it. `written` is all that the target gets.
    pub fn record(
        &self,
        key: Uuid,
        generation: u32,
        entry: IndexEntry,
        written: &Session,
    ) -> Import {
        Import {
            entry,
            origin: self.origin.clone(),
            whence: Some(self.whence.clone()),
            key,
            generation,
            fingerprint: self.fingerprint.clone(),
            content: Some(self.digest.content.clone()),
            extent: Some(self.digest.extent),
            source_title: self.digest.title,
            converter: CONVERTER.into(),
            // The source's clock may run ahead.
            written_at: last_message(written)
                .unwrap_or_default()
                .max(Timestamp::now()),
            turns: written.counts().turns,
            title_suffix: None,
        }
    }

    pub fn change_since(&self, copy: &Copy) -> Change {
        let import = &copy.record;
        let now = &self.digest.extent;
        let same = if import.source_title == self.digest.title {
            Change::Nothing
        } else {
            Change::Title
        };
        if copy.is_partial || import.content.is_none() || import.origin != self.origin {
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

/// The time of the last of these messages, or of a result in it.
pub(super) fn last_time(messages: &[Message]) -> Option<Timestamp> {
    let last = messages.last()?;
    let results = last
        .step()
        .into_iter()
        .flat_map(|step| step.calls())
        .flat_map(|call| &call.result);
    results
        .map(|result| result.time)
        .chain([last.time()])
        .max()?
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
