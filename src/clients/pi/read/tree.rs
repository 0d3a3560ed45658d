//! The entries of a log as a tree, and its live branch.

use rustc_hash::FxHashMap;

use super::items::{Item, Mapper};
use super::records::{Record, Type};
use crate::ucf::{Note, Notes};

/// Entries are named by their position in the file.
#[derive(Default)]
pub struct Tree {
    nodes: Vec<Node>,
    positions: FxHashMap<String, usize>,
    leaf: Option<usize>,
}

struct Node {
    parent: Parent,
    item: Item,
}

#[derive(PartialEq)]
enum Parent {
    None,
    At(usize),
    /// The id of an entry that comes later in the file, or is missing.
    Unread(String),
}

/// The items of a tree, sorted by whether they are part of the conversation.
pub struct Branches {
    /// From the root to the leaf, each with its position in the file.
    pub live: Vec<(usize, Item)>,
    pub abandoned: Vec<Item>,
}

impl Tree {
    pub fn push(&mut self, mut record: Record, mapper: &mut Mapper) {
        let id = record.id.0.take();
        // A `leaf` entry moves the conversation to its target.
        let link = if record.kind == Some(Type::Leaf) {
            &mut record.target_id
        } else {
            &mut record.parent_id
        };
        let parent = match link.0.take() {
            Some(id) => self
                .positions
                .get(&id)
                .map_or(Parent::Unread(id), |&at| Parent::At(at)),
            // Version 1 has no ids: the file's order is the chain.
            None => self
                .nodes
                .len()
                .checked_sub(1)
                .filter(|_| id.is_none())
                .map_or(Parent::None, Parent::At),
        };
        let is_aside = record.is_aside();
        let active_leaf = record.active_leaf_id.0.take();
        let item = mapper.entry(record, |id| self.positions.get(id).copied());
        // An entry that is written again is no step back to it.
        if let Some(&original) = id.as_ref().and_then(|id| self.positions.get(id))
            && self.nodes[original].parent == parent
        {
            self.nodes[original].item = item;
            return;
        }
        if !is_aside {
            self.leaf = match active_leaf {
                Some(id) => self.positions.get(&id).copied().or(self.leaf),
                None => Some(self.nodes.len()),
            };
        }
        self.positions.extend(id.map(|id| (id, self.nodes.len())));
        self.nodes.push(Node { parent, item });
    }

    /// The id of the entry that the conversation stands at, if it leads back to a message.
    pub fn leaf_id(&self) -> Option<&str> {
        let mut branch = self.path(self.leaf).entries.into_iter();
        branch.find(|&at| self.nodes[at].item.is_message())?;
        let (id, _) = self
            .positions
            .iter()
            .find(|(_, at)| Some(**at) == self.leaf)?;
        Some(id)
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.positions.keys().map(String::as_str)
    }

    /// Whether anything was said in it.
    pub fn has_messages(&self) -> bool {
        self.nodes.iter().any(|node| node.item.is_message())
    }

    pub fn into_branches(self, notes: &mut Notes) -> Branches {
        let mut path = self.path(self.leaf);
        // A setting that was written as a new root has undone nothing.
        if !path
            .entries
            .iter()
            .any(|&at| self.nodes[at].item.is_message())
        {
            path = self.path(
                self.nodes
                    .iter()
                    .rposition(|node| node.item.is_message())
                    .or(self.leaf),
            );
        }
        notes.add_many(Note::MissingHistory, path.gaps);
        self.count_left_out(&path.is_on, notes);
        let mut items: Vec<Option<Item>> =
            self.nodes.into_iter().map(|node| Some(node.item)).collect();
        let live = path
            .entries
            .into_iter()
            .rev()
            .filter_map(|at| Some((at, items[at].take()?)))
            .collect();
        Branches {
            live,
            abandoned: items.into_iter().flatten().collect(),
        }
    }

    /// The way from an entry up to its root. A parent that is missing, or closes a cycle, is bridged by the entry
    /// before those visited.
    fn path(&self, leaf: Option<usize>) -> Path {
        let mut path = Path {
            entries: Vec::new(),
            is_on: vec![false; self.nodes.len()],
            gaps: 0,
        };
        let mut next = leaf;
        let mut lowest = self.nodes.len();
        while let Some(at) = next {
            path.entries.push(at);
            path.is_on[at] = true;
            lowest = lowest.min(at);
            let parent = match &self.nodes[at].parent {
                Parent::None => break,
                Parent::At(parent) => Some(*parent),
                Parent::Unread(id) => self.positions.get(id).copied(),
            };
            next = parent.filter(|parent| !path.is_on[*parent]).or_else(|| {
                path.gaps += 1;
                lowest.checked_sub(1)
            });
        }
        path
    }

    /// Counts what is off the branch: each turn once, and each message that is part of no such turn.
    fn count_left_out(&self, is_live: &[bool], notes: &mut Notes) {
        let mut is_undone = vec![false; self.nodes.len()];
        for (at, Node { parent, item }) in self
            .nodes
            .iter()
            .enumerate()
            .filter(|(at, _)| !is_live[*at])
        {
            is_undone[at] = item.prompt().is_some()
                || matches!(parent, Parent::At(parent) if is_undone[*parent]);
            if item.prompt().is_some() {
                notes.add(Note::UndoneTurn);
            } else if !is_undone[at] && item.has_text() {
                notes.add(Note::AbandonedMessage);
            }
        }
    }
}

struct Path {
    /// From the leaf up.
    entries: Vec<usize>,
    is_on: Vec<bool>,
    gaps: usize,
}
