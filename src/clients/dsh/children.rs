//! Finds a session's subagents, which are sessions of their own beside it, and links each to its call.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::layout;
use super::read::{self, Inherited};
use super::records::Header;
use super::store::{DshStore, home_of};
use crate::Result;
use crate::client::kit::cache::Memo;
use crate::client::{Entry, Store};
use crate::ucf::{Message, Note, Notes, Param, Session, Text};

/// Each session's children, oldest first.
type Families = HashMap<String, Vec<Entry>>;

/// Only a child's header says whose it is, short of reading the parent. So a project's headers are read, once in a run.
#[derive(Default)]
pub struct Headers(Memo<PathBuf, Families>);

impl Headers {
    pub fn children(&self, parent: &Entry) -> Vec<Entry> {
        let Some(project) = project_of(parent) else { return Vec::new() };
        self.0.get(project.into(), || families_in(project)).get(&parent.id).cloned().unwrap_or_default()
    }
}

fn project_of(entry: &Entry) -> Option<&Path> {
    entry.path.ancestors().nth(2).filter(|project| layout::is_project(project))
}

fn families_in(project: &Path) -> Families {
    let sessions = layout::folders(project).into_iter().flatten();
    let mut children: Vec<_> = sessions
        // A subagent's id is a bare UUID.
        .filter(|folder| !folder.name.starts_with(super::CLIENT.id_prefix))
        .filter_map(|folder| {
            let entry = layout::entry_in(&folder.path).ok()??;
            let header = Header::read(&entry.path).ok()??;
            Some((header.created_at, header.parent()?.to_owned(), entry))
        })
        .collect();
    children.sort_by_key(|(created_at, _, entry)| (*created_at, entry.id.clone()));
    let mut families = Families::new();
    for (_, parent, child) in children {
        families.entry(parent).or_default().push(child);
    }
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
    let project = project_of(entry);
    // Up to v2 a parent does not name its children.
    let unnamed = (version < 3).then(|| store.headers.children(entry).into_iter().map(|child| child.id));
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
