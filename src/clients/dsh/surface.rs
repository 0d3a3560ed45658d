//! The model's context, which DSH calls the surface: a list of events that grows, and has spans replaced.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::data::Span;

/// A `T` for each event that the model sees, in order.
pub struct Surface<T> {
    /// A replacement takes the slot of the first event that it covers, so slots stay in order where `seq` does not.
    nodes: BTreeMap<usize, T>,
    slots: FxHashMap<u64, usize>,
    next_slot: usize,
}

impl<T> Default for Surface<T> {
    fn default() -> Self {
        Self {
            nodes: BTreeMap::new(),
            slots: FxHashMap::default(),
            next_slot: 0,
        }
    }
}

impl<T> Surface<T> {
    pub fn append(&mut self, seq: Option<u64>, node: T) {
        self.put(self.next_slot, seq, node);
        self.next_slot += 1;
    }

    /// Puts an event in place of a span, and gives what it covered. If the span is not there, nothing changes.
    pub fn replace(&mut self, span: Span, seq: Option<u64>, node: T) -> Option<Vec<T>> {
        let slots = self.slots_of(span)?;
        let covered = self
            .nodes
            .extract_if(slots.clone(), |_, _| true)
            .map(|(_, node)| node)
            .collect();
        self.put(*slots.start(), seq, node);
        Some(covered)
    }

    /// Lets a new event stand for the one at the start of `span`.
    pub fn alias(&mut self, span: Span, seq: Option<u64>) {
        self.slots
            .extend(seq.zip(self.slots.get(&span.start).copied()));
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.nodes.values()
    }

    fn slots_of(&self, span: Span) -> Option<RangeInclusive<usize>> {
        let slot = |seq| {
            self.slots
                .get(&seq)
                .copied()
                .filter(|slot| self.nodes.contains_key(slot))
        };
        Some(slot(span.start)?..=slot(span.end)?).filter(|slots| !slots.is_empty())
    }

    fn put(&mut self, slot: usize, seq: Option<u64>, node: T) {
        self.nodes.insert(slot, node);
        self.slots.extend(seq.map(|seq| (seq, slot)));
    }
}
