//! A conversation that comes back to a client: which session there it belongs in, and what that one lacks.

use std::cmp::Reverse;

use super::decide::TargetContents;
use super::target::is_same;
use crate::Result;
use crate::catalog::{self, Links, Origin, Relation, Source, Trail};
use crate::client::{Append, Existing, Usage};
use crate::ucf::{Message, Notes, Session, words};

/// A session in the target that ports have joined to the source.
pub(super) struct Relative {
    pub existing: Existing,
    /// From before it was read, so that whatever its client has added since shows.
    pub fingerprint: String,
    /// How it stands to the source.
    pub relation: Relation,
    pub turns: usize,
    /// The position of its first message after its last step.
    idle_from: usize,
    is_rewound: bool,
}

/// The relatives of `origin` that the target offers, the furthest first. `trail` is called only if there are any.
pub(super) fn relatives<'a>(
    target: &Source,
    contents: &TargetContents,
    links: &Links,
    origin: &Origin,
    trail: impl Fn() -> &'a Trail,
) -> Result<Vec<Relative>> {
    let mut found = Vec::new();
    for (member, joined_at) in links.members(origin) {
        // An app's thread would not show what is added to the session behind it.
        if member.source != target.client.name || links.is_bound(member) {
            continue;
        }
        let Some(entry) = contents.entry(&member.id)? else {
            continue;
        };
        if !target.store.can_resume(&entry)? {
            continue;
        }
        let fingerprint = target.store.fingerprint(&entry)?;
        // One that cannot be read is in nobody's way.
        let Ok(session) = target.read(&entry, &mut Notes::default()) else {
            continue;
        };
        let own = Trail::of(&session);
        let made_by = contents.imports.first(&member.id);
        // A copy that options have shaped stands apart, until the user has gone on in it.
        let is_shaped = made_by.is_some_and(|import| {
            import.key != catalog::key(&import.origin, target.client.name, "")
                && session.counts().turns <= import.turns
        });
        if !is_shaped {
            found.push(Relative {
                fingerprint,
                relation: own.relation_to(trail(), joined_at),
                turns: own.turns(),
                idle_from: own.after(own.turns()),
                is_rewound: session.counts().turns < links.turns_at_last_port(member),
                existing: Existing { entry, session },
            });
        }
    }
    found.sort_by_cached_key(|relative| {
        let id = &relative.existing.entry.id;
        let is_copy = contents.imports.first(id).is_some();
        (
            relative.relation == Relation::Diverged,
            Reverse(relative.turns),
            is_copy,
            id.clone(),
        )
    });
    Ok(found)
}

impl Relative {
    pub fn has_all(&self) -> bool {
        matches!(self.relation, Relation::Same | Relation::Ahead)
    }

    /// Why the rest of `source` may not be appended to it, in words that follow "the session".
    pub fn objection(&self, target: &Source, source: &Session) -> Option<&'static str> {
        let Existing { entry, session } = &self.existing;
        let folders = session.cwd.as_deref().zip(source.cwd.as_deref());
        match self.relation {
            Relation::BehindInTurn => Some("ends within a turn that has gone on since"),
            Relation::Behind if self.is_rewound => Some(Append::REWOUND),
            Relation::Behind if !folders.is_some_and(|(a, b)| is_same(a.as_ref(), b.as_ref())) => {
                Some("is in another folder")
            }
            Relation::Behind => (target.store.usage(entry) == Usage::Held).then_some(Append::OPEN),
            _ => Some("has turns that this lacks"),
        }
    }

    /// The position in `source` of the first message that it lacks.
    pub fn missing_from(&self, source: &Session, trail: &Trail) -> usize {
        let said = |message: &Message| match message {
            Message::Input(input) => words(input.texts()),
            Message::Compaction(compaction) => words(compaction.summary.iter()),
            Message::Step(step) => words(step.texts()),
        };
        // What came after its last step, such as a compaction, may have made the round trip too.
        let own = &self.existing.session.messages[self.idle_from..];
        let is_known = |message: &Message| {
            own.iter()
                .any(|own| own.time() == message.time() || said(own) == said(message))
        };
        let start = trail.after(self.turns);
        let between = source.messages[start..]
            .iter()
            .take_while(|message| message.prompt().is_none());
        let known = Vec::from_iter(between).into_iter().rposition(is_known);
        start + known.map_or(0, |last| last + 1)
    }
}
