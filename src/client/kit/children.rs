//! Subagents, where they are sessions of their own.

use std::collections::HashSet;
use std::hash::Hash;

use crate::Result;
use crate::ucf::{Delegations, Note, Notes, Param, Session};

/// One session as it was read, with what it says of its children.
pub struct Member<K> {
    pub session: Session,
    pub children: Vec<Child<K>>,
}

/// A child that is still to be read.
pub struct Child<K> {
    /// What finds it, and tells it from every other.
    pub key: K,
    pub link: Link,
    /// Its parent's name for it, which outranks its own.
    pub title: Option<String>,
}

impl<K> Child<K> {
    /// A child that this call started, if one is known to.
    pub fn of_call(key: K, call: Option<String>) -> Self {
        Self {
            key,
            link: call.map_or(Link::Unknown, Link::Call),
            title: None,
        }
    }
}

/// Which of its parent's calls started a child.
pub enum Link {
    Call(String),
    /// The next that gave its first prompt as a task.
    ByTask,
    /// The one that the child itself names, if any.
    Unknown,
}

/// Reads a child. One that is missing or cannot be read is counted, and costs no other.
pub type Load<'a, K> = &'a mut dyn FnMut(&K, &mut Notes) -> Result<Option<Member<K>>>;

/// The session of `root`, whose key is `key`, with its descendants: each once, and no deeper than [`Session::MAX_DEPTH`].
/// A child in which nothing was said is left out.
pub fn gather<K: Clone + Eq + Hash>(
    key: K,
    root: Member<K>,
    load: Load<K>,
    notes: &mut Notes,
) -> Session {
    Gathering {
        seen: HashSet::from([key]),
        load,
    }
    .adopt(root, 0, notes)
}

struct Gathering<'a, K> {
    seen: HashSet<K>,
    load: Load<'a, K>,
}

impl<K: Clone + Eq + Hash> Gathering<'_, K> {
    fn adopt(&mut self, member: Member<K>, depth: usize, notes: &mut Notes) -> Session {
        let Member {
            mut session,
            mut children,
        } = member;
        // Before any is read, so that a child which names its siblings does not take them from their parent.
        children.retain(|child| self.seen.insert(child.key.clone()));
        let mut tasks = unclaimed_tasks(&session, &children);
        for Child { key, link, title } in children {
            let Some(Ok(Some(member))) =
                (depth < Session::MAX_DEPTH).then(|| (self.load)(&key, notes))
            else {
                notes.add(Note::MissingChild);
                continue;
            };
            let mut child = self.adopt(member, depth + 1, notes);
            child.title = title.or(child.title);
            match link {
                Link::Call(call) => child.parent_call = Some(call),
                Link::ByTask => child.parent_call = tasks.claim(&child),
                Link::Unknown => {}
            }
            if !child.messages.is_empty() || !child.children.is_empty() {
                session.children.push(child);
            }
        }
        session
    }
}

fn unclaimed_tasks<K>(session: &Session, children: &[Child<K>]) -> Delegations<String> {
    let mut tasks = Delegations::default();
    if children
        .iter()
        .any(|child| matches!(child.link, Link::ByTask))
    {
        let links = children.iter().filter_map(|child| {
            if let Link::Call(call) = &child.link {
                Some(call)
            } else {
                None
            }
        });
        let linked: HashSet<&String> = links.collect();
        for call in session.calls().filter(|call| !linked.contains(&call.id)) {
            if let Some(task) = call
                .action
                .as_ref()
                .and_then(|action| action.text(Param::Prompt))
            {
                tasks.add(task.clone(), call.id.clone());
            }
        }
    }
    tasks
}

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
        members.extend(
            children
                .into_iter()
                .filter(|child| seen.insert(child.clone())),
        );
        next += 1;
    }
    members
}
