//! Gathers a session and its subagents, which are sessions of their own.

use rustc_hash::{FxHashMap, FxHashSet};

use super::records::{Header, Record};
use crate::Result;
use crate::ucf::{Note, Notes, Session};

/// One session as its store holds it.
pub struct Stored {
    pub header: Header,
    pub records: Vec<Record>,
    /// The sessions that name it as their parent.
    pub children: Vec<String>,
}

/// One session, read, with what is known of its children.
pub struct Member {
    pub session: Session,
    pub children: Vec<String>,
    /// Each child that a call names, with that call's id. A fork's calls name the children of its original.
    pub links: Vec<(String, String)>,
    /// The children that calls of undone turns name.
    pub undone: FxHashSet<String>,
}

type Load<'a> = dyn FnMut(&str, &mut Notes) -> Result<Option<Member>> + 'a;

/// The session of `root`, with the descendants that `load` finds by id.
pub fn gather(root: Member, load: &mut Load, notes: &mut Notes) -> Session {
    let mut seen = root.session.id.iter().cloned().collect();
    adopt(root, 0, &mut seen, load, notes)
}

fn adopt(member: Member, depth: usize, seen: &mut FxHashSet<String>, load: &mut Load, notes: &mut Notes) -> Session {
    let Member { mut session, children, links, undone } = member;
    // A subagent can be called again; it belongs to the call that started it.
    let calls: FxHashMap<&String, &String> = links.iter().rev().map(|(child, call)| (child, call)).collect();
    for id in children.iter().chain(links.iter().map(|(child, _)| child)) {
        let call = calls.get(id).copied();
        if call.is_none() && undone.contains(id) || !seen.insert(id.clone()) {
            continue;
        }
        match (depth < Session::DEEPEST).then(|| load(id, notes)) {
            Some(Ok(Some(child))) => {
                let child = adopt(child, depth + 1, seen, load, notes);
                session.children.push(Session { parent_call: call.cloned(), ..child });
            }
            _ => notes.add(Note::MissingChild),
        }
    }
    session
}
