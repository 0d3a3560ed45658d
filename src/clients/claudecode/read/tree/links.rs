//! Mends the links of a tree while it grows, and knows where the conversation ends.
//!
//! The client sometimes hangs a side record (a retry notice, a hook's report) on an old line, and goes on from there.
//! Taken at its word, that is a rewind, and all that was said since the old line is lost. But a rewind is the user's
//! act, and always goes back to the start of a turn.

use super::Node;
use crate::clients::claudecode::read::nodes::{Body, Key, Role};

/// A *speaker* is a line that moves the conversation on: see [`Body::speaks`].
#[derive(Default)]
pub struct Links {
    ids: Vec<Key>,
    /// For each line, the nearest speaker above it.
    above: Vec<Option<usize>>,
    /// The newest speaker.
    tip: Option<usize>,
    /// The newest line at or below `tip`.
    end: Option<usize>,
    /// The line that has just been written a second time.
    replayed: Option<usize>,
    /// The newest root, and where the conversation ended before it.
    root: Option<(usize, Option<usize>)>,
    /// Where the conversation ended when it was last cleared.
    cleared: Option<usize>,
    /// How many more lines may be visited in search of an ancestor. This keeps the time linear.
    budget: usize,
}

impl Links {
    pub fn tip(&self) -> Option<usize> {
        self.tip
    }

    pub fn end(&self) -> Option<usize> {
        self.end
    }

    pub fn newest_id(&self) -> Option<Key> {
        self.ids.last().copied()
    }

    /// The nearest speaker at or above a line.
    pub fn speaker_at(&self, nodes: &[Node], line: usize) -> Option<usize> {
        if nodes[line].body.speaks() {
            Some(line)
        } else {
            self.above[line]
        }
    }

    pub fn replay(&mut self, line: usize) {
        self.replayed = Some(line);
    }

    pub fn rewind(&mut self, nodes: &[Node], line: usize) {
        self.tip = self.speaker_at(nodes, line);
        self.end = Some(line);
    }

    /// Takes in the last of `nodes`. `parent` is where its parent is, if that has been read.
    pub fn add(&mut self, nodes: &mut [Node], id: Key, mut parent: Option<usize>) {
        const BUDGET_PER_LINE: usize = 64;
        let line = nodes.len() - 1;
        self.budget += BUDGET_PER_LINE;
        if self.is_stale(nodes, &nodes[line], parent) {
            parent = self.end;
            nodes[line].parent = parent.map(|end| self.ids[end]);
        }
        let is_root = nodes[line].parent.is_none() && !nodes[line].body.compacts();
        self.above.push(match parent {
            Some(parent) => self.speaker_at(nodes, parent),
            None if is_root => None,
            None => self.tip,
        });
        self.ids.push(id);
        self.replayed = None;
        if is_root {
            self.root = Some((line, self.end));
            // After a clear, a new root takes back no more than what came since.
            self.hang_root(nodes, self.cleared);
        }
        let clears = nodes[line].role == Role::NewSession || nodes[line].body.is_clear_command();
        if clears && self.above[line].is_none() && self.tip.is_some() {
            self.cleared = self.root.and_then(|(_, end)| end).or(self.cleared);
            self.hang_root(nodes, self.cleared);
            self.tip = None;
        }
        if nodes[line].body.speaks() {
            self.tip = Some(line);
        }
        if self.speaker_at(nodes, line) == self.tip && nodes[line].role != Role::Progress {
            self.end = Some(line);
        }
    }

    /// Makes the newest root follow the conversation that was cleared.
    fn hang_root(&self, nodes: &mut [Node], cleared: Option<usize>) {
        if let Some(((root, _), cleared)) = self.root.zip(cleared) {
            nodes[root].parent = Some(self.ids[cleared]);
            nodes[root].clears = true;
        }
    }

    /// Whether a new line belongs at the end, although its link says otherwise.
    fn is_stale(&mut self, nodes: &[Node], node: &Node, parent: Option<usize>) -> bool {
        let Some(tip) = self.tip else { return false };
        let needs_a_turn = node.role == Role::Closing || node.body.interrupts();
        let Some(parent) = parent else {
            return node.parent.is_none()
                && (needs_a_turn || node.body.reply().is_some() || node.body.answers());
        };
        let Some(anchor) = self
            .speaker_at(nodes, parent)
            .filter(|anchor| *anchor != tip)
        else {
            return false;
        };
        let Some(skipped) = self.next_speaker(anchor, tip) else {
            return false;
        };
        let [anchor, skipped, tip] = [anchor, skipped, tip].map(|line| &nodes[line].body);
        match &node.body {
            _ if needs_a_turn || self.replayed == Some(parent) => true,
            // "Summarize from here" hangs on the last line that it keeps.
            Body::Boundary(boundary) => boundary.keeps_before,
            // Parallel results fork by design, but none comes after the next response.
            body if body.answers() => !tip.answers() && !anchor.is_same_response(tip),
            body => !body.speaks() && node.role != Role::Retraction && is_one_turn(anchor, skipped),
        }
    }

    /// The speaker that follows `anchor` on the way to `tip`, if that descends from it.
    fn next_speaker(&mut self, anchor: usize, tip: usize) -> Option<usize> {
        let mut line = tip;
        while line > anchor {
            self.budget = self.budget.checked_sub(1)?;
            let above = self.above[line]?;
            if above == anchor {
                return Some(line);
            }
            line = above;
        }
        None
    }
}

/// Whether no turn can have begun between two speakers. A command or a notice begins one without a prompt.
fn is_one_turn(first: &Body, second: &Body) -> bool {
    match (first, second) {
        (Body::Reply(_), Body::Reply(_)) => first.is_same_response(second),
        (_, Body::Reply(_)) => !first.interrupts(),
        _ => second.prompt().is_none(),
    }
}
