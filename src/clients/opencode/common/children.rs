//! A stored session and its subagents, which are sessions of their own.

use rustc_hash::{FxHashMap, FxHashSet};

use super::records::{Header, Record};
use crate::client::kit::children::Child;

/// One session as its store holds it.
pub struct Stored {
    pub header: Header,
    pub records: Vec<Record>,
    /// The sessions that name it as their parent.
    pub children: Vec<String>,
}

/// The children of a session, from those that name it as their parent and those that its calls name.
///
/// `links` has each child that a call names, with that call's id; a fork's calls name the children of its original.
/// `undone` has the children that calls of undone turns name.
pub fn children(
    own: Vec<String>,
    links: Vec<(String, String)>,
    undone: &FxHashSet<String>,
) -> Vec<Child<String>> {
    // A subagent can be called again; it belongs to the call that started it.
    let calls: FxHashMap<&String, &String> = links
        .iter()
        .rev()
        .map(|(child, call)| (child, call))
        .collect();
    let ids = own.iter().chain(links.iter().map(|(child, _)| child));
    let live = ids.filter(|id| calls.contains_key(id) || !undone.contains(*id));
    live.map(|id| Child::of_call(id.clone(), calls.get(id).copied().cloned()))
        .collect()
}
