//! The lines of one conversation as a tree, and its live branch.

mod links;

use rustc_hash::{FxHashMap, FxHashSet};

use super::nodes::{Body, Boundary, Key, Role};
use super::records::Record;
use crate::ucf::{Note, Notes, Timestamp};
use links::Links;

pub struct Node {
    pub parent: Option<Key>,
    pub time: Option<Timestamp>,
    pub role: Role,
    /// Whether the model's context was cleared just before it.
    pub clears: bool,
    pub body: Body,
    /// What was dropped from it. That counts only if it is on the live branch.
    pub notes: Notes,
}

impl Node {
    pub fn of(record: Record, parent: Option<Key>) -> Self {
        let mut notes = Notes::default();
        let time = record.timestamp.noted(&mut notes);
        Self {
            parent,
            time,
            role: Role::of(&record),
            clears: false,
            body: Body::of(record, time, &mut notes),
            notes,
        }
    }
}

/// A compaction, and the earlier lines that it keeps in the model's context.
pub struct Cut {
    boundary: usize,
    summary: Option<usize>,
    pub kept: Vec<usize>,
    /// Where each kept line is in `kept`.
    places: FxHashMap<usize, usize>,
}

/// A `last-prompt` line's choice of leaf.
struct Pointer {
    leaf: Key,
    /// How many nodes came before it.
    at: usize,
}

/// Nodes are named by their position in the file.
#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    positions: FxHashMap<Key, usize>,
    cuts: Vec<Cut>,
    links: Links,
    pointer: Option<Pointer>,
    /// Nodes that nothing hangs on, each with the one that it follows.
    asides: Vec<(usize, usize)>,
}

impl Tree {
    /// Adds a line.
    pub fn push(&mut self, id: Option<Key>, mut node: Node) {
        let position = self.nodes.len();
        let id = id.unwrap_or_else(|| {
            // Without links, the order of the file is all there is.
            node.parent = self.links.newest_id();
            Key::new(&position.to_string())
        });
        if let Some(&original) = self.positions.get(&id) {
            self.links.replay(original);
            return self.repeat(original, node.parent);
        }
        if let Body::Boundary(boundary) = &node.body {
            let kept = self.kept_by(boundary).unwrap_or_default();
            let places = kept
                .iter()
                .enumerate()
                .map(|(place, line)| (*line, place))
                .collect();
            self.cuts.push(Cut {
                boundary: position,
                summary: None,
                kept,
                places,
            });
        } else if let (Body::Summary(_), Some(cut)) = (&node.body, self.cuts.last_mut()) {
            cut.summary.get_or_insert(position);
        }
        let parent = node.parent.and_then(|id| self.position(id));
        self.positions.insert(id, position);
        self.nodes.push(node);
        self.links.add(&mut self.nodes, id, parent);
    }

    /// Adds something that happened right after the node at `after`, and is live if that is.
    pub fn push_aside(&mut self, after: usize, node: Node) {
        self.asides.push((self.nodes.len(), after));
        self.nodes.push(node);
    }

    /// The newest line that moved the conversation on.
    pub fn tip(&self) -> Option<usize> {
        self.links.tip()
    }

    /// Takes note of the line that the client will resume from.
    pub fn point_at(&mut self, leaf: Key) {
        self.pointer = Some(Pointer {
            leaf,
            at: self.nodes.len(),
        });
    }

    /// Takes note that the user went back to a line.
    pub fn rewind(&mut self, leaf: Key) {
        self.point_at(leaf);
        if let Some(line) = self.position(leaf) {
            self.links.rewind(&self.nodes, line);
        }
    }

    pub fn position(&self, id: Key) -> Option<usize> {
        self.positions.get(&id).copied()
    }

    /// The last compaction at or before a line.
    pub fn cut_at(&self, line: usize) -> Option<&Cut> {
        self.cuts[..self.cuts.partition_point(|cut| cut.boundary <= line)].last()
    }

    /// A line that is written again changes nothing, unless it now hangs on a summary: that is one way to keep it.
    fn repeat(&mut self, original: usize, parent: Option<Key>) {
        let (Some(parent), Some(cut)) = (
            parent.and_then(|id| self.position(id)),
            self.cuts.last_mut(),
        ) else {
            return;
        };
        let follows = Some(parent) == cut.kept.last().copied().or(cut.summary);
        if follows && original < cut.boundary && !cut.places.contains_key(&original) {
            cut.places.insert(original, cut.kept.len());
            cut.kept.push(original);
        }
    }

    /// As in the client, one missing line means that none is kept.
    fn kept_by(&self, boundary: &Boundary) -> Option<Vec<usize>> {
        let Some((head, tail)) = boundary.range else {
            return boundary
                .listed
                .iter()
                .map(|id| self.position(*id))
                .collect();
        };
        let head = self.position(head)?;
        let up = |line: &usize| self.position(self.nodes[*line].parent.filter(|_| *line != head)?);
        let mut kept: Vec<usize> = std::iter::successors(self.position(tail), up)
            .take(self.nodes.len())
            .collect();
        kept.reverse();
        (kept.first() == Some(&head)).then_some(kept)
    }

    /// The lines of the conversation in order, compacted ones included.
    pub fn live(&mut self, notes: &mut Notes) -> Vec<usize> {
        let Some(last) = self.links.end() else {
            return Vec::new();
        };
        let mut branch = self.branch(last);
        if let Some(leaf) = self.chosen_leaf(&branch) {
            branch = self.branch(leaf);
        }
        notes.add_many(Note::MissingHistory, branch.gaps);
        for (cut, length) in branch.shortened {
            self.cuts[cut].kept.truncate(length);
        }
        self.count_left_out(&branch.ranks, notes);
        let mut lines: Vec<usize> = (0..self.nodes.len())
            .filter(|line| branch.ranks[*line].is_some())
            .collect();
        lines.sort_by_key(|line| branch.ranks[*line]);
        lines
    }

    /// Counts what is off the branch: each turn once, and each message that is part of no such turn.
    fn count_left_out(&self, ranks: &[Option<Rank>], notes: &mut Notes) {
        let mut is_undone = vec![false; self.nodes.len()];
        let mut responses = FxHashSet::default();
        for (line, node) in self
            .nodes
            .iter()
            .enumerate()
            .filter(|(line, _)| ranks[*line].is_none())
        {
            let parent = node.parent.and_then(|id| self.position(id));
            is_undone[line] =
                node.body.prompt().is_some() || parent.is_some_and(|parent| is_undone[parent]);
            if node.body.prompt().is_some() {
                notes.add(Note::UndoneTurn);
            } else if !is_undone[line]
                && node.body.has_text()
                && node
                    .body
                    .reply()
                    .and_then(|reply| reply.response)
                    .is_none_or(|it| responses.insert(it))
            {
                notes.add(Note::AbandonedMessage);
            }
        }
    }

    /// The leaf that `last-prompt` names, where it overrides the end of the file.
    fn chosen_leaf(&self, default: &Branch) -> Option<usize> {
        let pointer = self.pointer.as_ref()?;
        let named = self.position(pointer.leaf)?;
        // Side records hang off the live branch too, so the nearest line that says something decides.
        let speaker = self.links.speaker_at(&self.nodes, named)?;
        if default.ranks[speaker].is_some()
            || self
                .cuts
                .last()
                .is_some_and(|cut| cut.boundary >= pointer.at)
        {
            return None;
        }
        let up = |line: &usize| self.position(self.nodes[*line].parent?);
        let mut descends = vec![false; self.nodes.len()];
        descends[named] = true;
        for line in named + 1..self.nodes.len() {
            descends[line] = up(&line).is_some_and(|parent| descends[parent]);
        }
        descends.iter().rposition(|descends| *descends)
    }

    fn branch(&self, leaf: usize) -> Branch {
        let mut branch = Branch {
            ranks: vec![None; self.nodes.len()],
            gaps: 0,
            shortened: Vec::new(),
        };
        let mut next = Some(leaf);
        let mut depth = self.nodes.len();
        // Lines below this have not been visited. A cycle resumes there.
        let mut lowest = leaf;
        while let Some(line) = next {
            branch.ranks[line] = Some(Rank {
                depth,
                stage: Stage::Main,
            });
            (depth, lowest) = (depth - 1, lowest.min(line));
            next = self.parent(line, &mut branch);
            if next.is_some_and(|parent| branch.ranks[parent].is_some()) {
                branch.gaps += 1;
                next = lowest.checked_sub(1);
            }
        }
        self.add_forks(&mut branch.ranks);
        for &(aside, after) in &self.asides {
            branch.ranks[aside] = branch.ranks[after].map(|rank| Rank {
                stage: Stage::Aside,
                ..rank
            });
        }
        branch
    }

    /// The line before this one in the whole history. A parent that is missing is bridged by the previous line.
    fn parent(&self, line: usize, branch: &mut Branch) -> Option<usize> {
        let node = &self.nodes[line];
        let previous = line.checked_sub(1);
        let parent = match node.parent {
            None if node.body.compacts() => previous,
            None => None,
            Some(id) => self.position(id).or_else(|| {
                branch.gaps += 1;
                previous
            }),
        }?;
        let Some(number) = self
            .cuts
            .partition_point(|cut| cut.boundary <= line)
            .checked_sub(1)
        else {
            return Some(parent);
        };
        let cut = &self.cuts[number];
        if cut.boundary == line {
            return cut.kept.iter().copied().chain([parent]).max();
        }
        // The client moves kept lines behind the boundary, so what hangs on one of them comes after the compaction.
        let Some(place) = cut.places.get(&parent) else {
            return Some(parent);
        };
        branch.shortened.push((number, place + 1));
        Some(
            cut.summary
                .filter(|summary| *summary < line)
                .unwrap_or(cut.boundary),
        )
    }

    /// Parallel calls fork the tree, since each result hangs on its own call. This adds the other lines of each live
    /// response, the results of their calls, and what is attached to those.
    fn add_forks(&self, ranks: &mut [Option<Rank>]) {
        let replies = self
            .nodes
            .iter()
            .enumerate()
            .filter_map(|(line, node)| Some((line, node.body.reply()?)));
        let mut responses: FxHashMap<Key, Rank> = replies
            .clone()
            .rev()
            .filter_map(|(line, reply)| reply.response.zip(ranks[line]))
            .collect();
        let mut calls: FxHashMap<Key, Rank> = FxHashMap::default();
        for (line, reply) in replies {
            let Some(rank) = ranks[line].or_else(|| responses.get(&reply.response?).copied())
            else {
                continue;
            };
            ranks[line] = Some(rank);
            responses.extend(reply.response.map(|response| (response, rank)));
            calls.extend(reply.step.calls().map(|call| (Key::new(&call.id), rank)));
        }
        // For each call, the line that answers it: a real result before a placeholder, and then a live one or the first.
        let mut answers: FxHashMap<(Key, Rank), usize> = FxHashMap::default();
        for (line, node) in self.nodes.iter().enumerate() {
            let Body::User(user) = &node.body else {
                continue;
            };
            let Some(call) = user.answers.first().map(|answer| Key::new(&answer.call)) else {
                continue;
            };
            let caller = node
                .parent
                .and_then(|id| self.position(id))
                .filter(|line| self.makes_call(*line, call));
            let Some(rank) =
                caller.map_or_else(|| calls.get(&call).copied(), |caller| ranks[caller])
            else {
                continue;
            };
            let chosen = answers.entry((call, rank)).or_insert(line);
            match (
                self.nodes[*chosen].body.is_placeholder(),
                node.body.is_placeholder(),
            ) {
                (true, false) => ranks[std::mem::replace(chosen, line)] = None,
                (false, true) => ranks[line] = None,
                _ if ranks[line].is_some() => *chosen = line,
                _ => {}
            }
        }
        for ((_, rank), line) in answers {
            ranks[line].get_or_insert(Rank {
                stage: Stage::Result,
                ..rank
            });
        }
        for (line, node) in self.nodes.iter().enumerate() {
            if ranks[line].is_none() && node.role == Role::Attachment {
                let fork = node
                    .parent
                    .and_then(|id| ranks[self.position(id)?])
                    .filter(|it| it.stage != Stage::Main);
                ranks[line] = fork.map(|rank| Rank {
                    stage: Stage::Aside,
                    ..rank
                });
            }
        }
    }

    /// Some gateways reuse call ids, and then only a result's parent tells which call is meant.
    fn makes_call(&self, line: usize, call: Key) -> bool {
        let Body::Reply(reply) = &self.nodes[line].body else {
            return false;
        };
        reply
            .step
            .calls()
            .next()
            .is_some_and(|made| Key::new(&made.id) == call)
    }
}

struct Branch {
    /// Where each node stands in the conversation, if it is part of it.
    ranks: Vec<Option<Rank>>,
    gaps: usize,
    /// Compactions whose kept lines were rewound, each with how many remain.
    shortened: Vec<(usize, usize)>,
}

/// Lines of equal rank stand in the order of the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Rank {
    depth: usize,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Stage {
    Main,
    Result,
    Aside,
}
