//! Checks a written session against its client's rules.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;

/// For a check that stops at the first fault, as one that runs while a log is written does.
pub type Verdict = Result<(), String>;

pub fn require(holds: bool, fault: impl Display) -> Verdict {
    if holds {
        Ok(())
    } else {
        Err(fault.to_string())
    }
}

/// The rules that a session breaks, each named once.
#[derive(Default)]
pub struct Rules {
    broken: BTreeSet<String>,
    calls: HashSet<String>,
    unanswered: HashSet<String>,
}

impl Rules {
    pub fn require(&mut self, holds: bool, fault: impl Display) {
        self.note(require(holds, fault));
    }

    pub fn note(&mut self, verdict: Verdict) {
        self.broken.extend(verdict.err());
    }

    /// A call, whose id must be new.
    pub fn call(&mut self, id: &str) {
        let is_new = self.calls.insert(id.into());
        self.require(is_new, "the id of a call is used twice");
        self.unanswered.insert(id.into());
    }

    /// A result, which must answer a call that has none.
    pub fn result(&mut self, id: &str) {
        let has_call = self.unanswered.remove(id);
        self.require(has_call, "a result has no call");
    }

    /// The end of a log, or any other place before which every call must have its result.
    pub fn require_answers(&mut self) {
        self.require(
            self.unanswered.is_empty(),
            "a call is not followed by its result",
        );
        self.unanswered.clear();
    }

    pub fn broken(self) -> Vec<String> {
        self.broken.into_iter().collect()
    }
}
