//! Subagents, where they are sessions of their own.

use std::collections::HashSet;
use std::hash::Hash;

/// `root` and all that descend from it, each once, even where the links form a cycle.
pub fn family<K: Clone + Eq + Hash, C: IntoIterator<Item = K>>(
    root: K,
    mut children_of: impl FnMut(&K) -> C,
) -> Vec<K> {
    let mut seen = HashSet::from([root.clone()]);
    let mut members = vec![root];
    let mut next = 0;
    while let Some(member) = members.get(next) {
        let children = children_of(member);
        members.extend(children.into_iter().filter(|child| seen.insert(child.clone())));
        next += 1;
    }
    members
}
