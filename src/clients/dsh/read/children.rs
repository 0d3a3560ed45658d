//! Finds a session's subagents, which are sessions of their own beside it, and links each to its call.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Inherited;
use crate::Result;
use crate::client::kit::cache::Memo;
use crate::client::kit::children::{self, Child, Link, Member};
use crate::client::{Entry, Store};
use crate::clients::dsh::paths::{self, home_of};
use crate::clients::dsh::records::Header;
use crate::ucf::{Notes, Session};

/// Each session's children, oldest first.
type Families = HashMap<String, Vec<Entry>>;

/// Only a child's header says whose it is, short of reading the parent. So a project's headers are read, once in a run.
#[derive(Default)]
pub struct Headers(Memo<PathBuf, Families>);

impl Headers {
    pub fn children(&self, parent: &Entry) -> Vec<Entry> {
        let Some(project) = project_of(parent) else {
            return Vec::new();
        };
        self.0
            .get(project.into(), || families_in(project))
            .get(&parent.id)
            .cloned()
            .unwrap_or_default()
    }
}

fn project_of(entry: &Entry) -> Option<&Path> {
    entry
        .path
        .ancestors()
        .nth(2)
        .filter(|project| paths::is_project(project))
}

fn families_in(project: &Path) -> Families {
    let sessions = paths::folders(project).into_iter().flatten();
    let mut children: Vec<_> = sessions
        // A subagent's id is a bare UUID.
        .filter(|folder| {
            !folder
                .name
                .starts_with(crate::clients::dsh::CLIENT.id_prefix)
        })
        .filter_map(|folder| {
            let entry = paths::entry_in(&folder.path).ok()??;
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
pub fn read(
    store: &dyn Store,
    headers: &Headers,
    entry: &Entry,
    notes: &mut Notes,
) -> Result<Session> {
    let root = member(headers, entry, Inherited::Keep, notes)?;
    let mut load = |id: &String, notes: &mut Notes| {
        let beside = project_of(entry)
            .and_then(|project| paths::entry_in(&project.join(paths::escape(id))).ok()?);
        let found = beside.map_or_else(|| store.find(id), |entry| Ok(Some(entry)))?;
        found
            .map(|child| member(headers, &child, Inherited::Skip, notes))
            .transpose()
    };
    Ok(children::gather(entry.id.clone(), root, &mut load, notes))
}

fn member(
    headers: &Headers,
    entry: &Entry,
    inherited: Inherited,
    notes: &mut Notes,
) -> Result<Member<String>> {
    let super::Log {
        session,
        version,
        catalog: mut ids,
        started,
    } = super::log(&entry.path, home_of(&entry.path), inherited, notes)?;
    ids.extend(started.iter().map(|(child, _)| child.clone()));
    // Up to v2 a parent does not name its children.
    if version < 3 {
        ids.extend(headers.children(entry).into_iter().map(|child| child.id));
    }
    let mut calls: HashMap<String, String> = started.into_iter().collect();
    // A call that waits for its child gets only the answer, and no id.
    let child = |id: String| Child {
        link: calls.remove(&id).map_or(Link::ByTask, Link::Call),
        key: id,
        title: None,
    };
    Ok(Member {
        session: Session {
            id: Some(entry.id.clone()),
            ..session
        },
        children: ids.into_iter().map(child).collect(),
    })
}
