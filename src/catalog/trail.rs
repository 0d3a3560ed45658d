//! The turns of a session, in a form that can be compared across clients.

use serde::{Deserialize, Serialize};

use crate::passes::SECRET_MARKER;
use crate::ucf::{Message, Session, Text, Timestamp, words};

/// How one session stands to another of its conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Same,
    /// It has all that the other has, and more.
    Ahead,
    /// It is the other's first turns, whole.
    Behind,
    /// It is the other's beginning, but ends within a turn that went on there.
    BehindInTurn,
    Diverged,
}

/// What was said in each turn, and when. It is digests only.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trail(Vec<Turn>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Turn {
    prompt: u64,
    answers: u64,
    start: Option<Timestamp>,
    /// The time of its last step or result. What the harness adds after those does not count.
    end: Option<Timestamp>,
    /// Whether a port may have changed its words: it has a redacted secret, or an attachment.
    may_differ: bool,
    /// The position after its prompt and steps.
    next: usize,
}

impl Trail {
    pub fn of(session: &Session) -> Self {
        let mut turns = Vec::new();
        let mut start = 0;
        for turn in session.messages.chunk_by(|_, next| next.prompt().is_none()) {
            turns.extend(Turn::of(turn, start));
            start += turn.len();
        }
        Self(turns)
    }

    pub fn turns(&self) -> usize {
        self.0.len()
    }

    /// The position of the first message after the steps of the first so many turns.
    pub fn after(&self, turns: usize) -> usize {
        self.0[..turns].last().map_or(0, |turn| turn.next)
    }

    /// `joined_at` is when ports last carried the conversation all the way between the two.
    pub fn relation_to(&self, other: &Self, joined_at: Timestamp) -> Relation {
        let mut pairs = self.0.iter().zip(&other.0).enumerate();
        let Some((position, (own, others))) = pairs.find(|(_, (a, b))| !a.is_same(b, joined_at))
        else {
            return match self.turns().cmp(&other.turns()) {
                std::cmp::Ordering::Less => Relation::Behind,
                std::cmp::Ordering::Equal => Relation::Same,
                std::cmp::Ordering::Greater => Relation::Ahead,
            };
        };
        if position + 1 == self.turns() && own.went_on_as(others, joined_at) {
            Relation::BehindInTurn
        } else if position + 1 == other.turns() && others.went_on_as(own, joined_at) {
            Relation::Ahead
        } else {
            Relation::Diverged
        }
    }
}

impl Turn {
    /// `None` for what the harness says before the first prompt. `start` is the position of `messages`.
    fn of(messages: &[Message], start: usize) -> Option<Self> {
        let last = messages
            .iter()
            .rposition(|message| message.prompt().is_some() || message.step().is_some())?;
        let prompt = messages[0].prompt();
        let asked = || prompt.into_iter().flat_map(|prompt| prompt.texts());
        // An abort before any reply has its time from whatever came before it.
        let steps = || {
            messages
                .iter()
                .filter_map(Message::step)
                .filter(|step| !step.blocks.is_empty())
        };
        let answers = || steps().flat_map(|step| step.texts());
        let results = steps()
            .flat_map(|step| step.calls())
            .flat_map(|call| &call.result);
        let times = steps()
            .map(|step| step.time)
            .chain(results.map(|result| result.time));
        let is_redacted = |text: &Text| text.escaped().contains(SECRET_MARKER);
        Some(Self {
            prompt: words(asked()),
            answers: words(answers()),
            start: messages[0].time(),
            end: times.chain([messages[0].time()]).max().flatten(),
            may_differ: prompt.is_some_and(|prompt| prompt.files().next().is_some())
                || asked().chain(answers()).any(is_redacted),
            next: start + last + 1,
        })
    }

    /// Equal words are not enough: the user may have typed "continue" on both sides.
    fn is_same(&self, other: &Self, joined_at: Timestamp) -> bool {
        let was_carried = self.end.max(other.end) <= Some(joined_at);
        let ends_alike = self.end.is_some() && self.end == other.end;
        if (self.prompt, self.answers) == (other.prompt, other.answers) {
            return ends_alike || was_carried;
        }
        let starts_alike = self.start.is_some() && self.start == other.start;
        (self.may_differ || other.may_differ)
            && starts_alike
            && (ends_alike || was_carried && self.answers == other.answers)
    }

    /// Whether `longer` is this turn, with steps that came after it was carried.
    fn went_on_as(&self, longer: &Self, joined_at: Timestamp) -> bool {
        let has_its_prompt = self.prompt == longer.prompt || self.may_differ || longer.may_differ;
        has_its_prompt
            && self.start.is_some()
            && self.start == longer.start
            && self.end < longer.end
            && self.end <= Some(joined_at)
    }
}
