//! Finds a session's subagents, which are sessions of their own beside it, and links each to its call.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::layout;
use super::read::{self, Inherited};
use super::records::Header;
use super::store::{DshStore, home_of};
use crate::Result;
use crate::clients::{Entry, Store};
use crate::storage::jsonl::Lines;
use crate::ucf::{Message, Note, Notes, Param, Session, Text};

/// The ids of each session's children, oldest first.
type Families = HashMap<String, Vec<String>>;

/// Up to v2 only a child's header says whose it is, so a project's headers are read, once in a run.
#[derive(Default)]
pub struct Headers(Mutex<HashMap<PathBuf, Arc<OnceLock<Families>>>>);

impl Headers {
    fn children(&self, project: &Path, parent: &str) -> Vec<String> {
        let families = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(project.into()).or_default().clone();
        families.get_or_init(|| families_in(project)).get(parent).cloned().unwrap_or_default()
    }
}

fn families_in(project: &Path) -> Families {
    let sessions = layout::folders(project).into_iter().flatten();
    let mut children: Vec<_> = sessions
        // A subagent's id is a bare UUID.
        .filter(|folder| !folder.name.starts_with("session-"))
        .filter_map(|folder| {
            let entry = layout::entry_in(&folder.path).ok()??;
            let mut lines = Lines::open(&entry.path).ok()?;
            let line = lines.next(&mut Notes::default()).ok()??;
            let header = Header::parse(line.as_str())?;
            Some((header.created_at.time(), entry.id, header.parent()?.to_owned()))
        })
        .collect();
    children.sort();
    let mut families = Families::new();
    children.into_iter().for_each(|(_, child, parent)| families.entry(parent).or_default().push(child));
    families
}

/// Reads a session and all below it.
pub fn family(store: &DshStore, entry: &Entry, notes: &mut Notes) -> Result<Session> {
    descend(store, entry, 0, &mut HashSet::from([entry.id.clone()]), notes)
}

fn descend(
    store: &DshStore,
    entry: &Entry,
    depth: usize,
    seen: &mut HashSet<String>,
    notes: &mut Notes,
) -> Result<Session> {
    let inherited = if depth == 0 { Inherited::Keep } else { Inherited::Skip };
    let read::Log { mut session, version, catalog, started } =
        read::log(&entry.path, home_of(&entry.path), inherited, notes)?;
    let project = entry.path.ancestors().nth(2).filter(|project| layout::is_project(project));
    let unnamed = project.filter(|_| version < 3).map(|project| store.headers.children(project, &entry.id));
    let mut ids: Vec<String> = catalog;
    ids.extend(started.iter().map(|(child, _)| child.clone()).chain(unnamed.into_iter().flatten()));
    ids.retain(|id| seen.insert(id.clone()));

    let mut calls: HashMap<String, String> = started.into_iter().collect();
    let mut tasks = tasks(&session, &calls.values().collect());
    for id in ids {
        let beside = project.and_then(|project| layout::entry_in(&project.join(layout::escape(&id))).ok()?);
        let found = beside.or_else(|| store.find(&id).ok()?).filter(|_| depth < Session::DEEPEST);
        let Some(mut child) = found.and_then(|found| descend(store, &found, depth + 1, seen, notes).ok()) else {
            notes.add(Note::MissingChild);
            continue;
        };
        let by_task = || tasks.get_mut(&*child.messages.iter().find_map(Message::prompt)?.text())?.pop_front();
        child.parent_call = calls.remove(&id).or_else(by_task);
        child.id = Some(id);
        session.children.push(child);
    }
    Ok(session)
}

/// The calls that name no child, by the task that they gave. One that waits for its child gets only the answer.
fn tasks(session: &Session, linked: &HashSet<&String>) -> HashMap<Text, VecDeque<String>> {
    let mut tasks: HashMap<Text, VecDeque<String>> = HashMap::new();
    for call in session.calls().filter(|call| !linked.contains(&call.id)) {
        if let Some(task) = call.action.as_ref().and_then(|action| action.text(Param::Prompt)) {
            tasks.entry(task.clone()).or_default().push_back(call.id.clone());
        }
    }
    tasks
}
