//! The two files that decide how a session looks in the sidebar: the cache with its title, and the list of groups.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
// Unlike that of `serde_json`, this `Value` keeps keys in order, so an edit that is undone leaves the same bytes.
use serde_norway::{Mapping, Value};

use super::records::millis;
use crate::Result;
use crate::client::IndexEntry;
use crate::error::At;
use crate::storage::files::{self, Sink};
use crate::storage::jsonl;
use crate::storage::plan::{EditMode, IndexEdit};
use crate::ucf::{self, Message, Ready, Text, Timestamp, derived_id};

const WORKSPACES: &str = "storages/workspace.json";
pub const CACHES: &str = "storages/session_projcache/sessions";

#[derive(Deserialize, Serialize)]
struct Cache {
    version: u32,
    record: Record,
}

#[derive(Deserialize, Serialize)]
struct Record {
    identity: Identity,
    rows: Rows,
}

/// DSH ignores a cache that does not match the log's header in these.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    format_version: Option<u32>,
    created_at: i64,
    cwd: Option<String>,
    #[serde(skip_deserializing)]
    is_seeded: bool,
    #[serde(skip_deserializing)]
    inherited_event_count: u64,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Rows {
    title: Row<Text>,
    #[serde(skip_deserializing)]
    session_list_metadata: Option<Row<Activity>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Activity {
    blank: bool,
    last_prompt_at: i64,
}

/// A value as of the event `seq`.
#[derive(Deserialize, Serialize)]
struct Row<T> {
    ver: u32,
    seq: u64,
    val: T,
}

/// Whether DSH's storage takes this id as a key.
pub fn is_key(id: &str) -> bool {
    (1..=128).contains(&id.len())
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

pub fn cache_path(home: &Path, id: &str) -> Option<PathBuf> {
    is_key(id).then(|| home.join(CACHES).join(format!("{id}.json")))
}

/// Up to 0.1.1 the cache is one file, which later releases take over only while the new folder is empty.
pub fn takes_titles(home: &Path) -> bool {
    !home.join("storages/session_projcache.json").exists()
        || home
            .join(CACHES)
            .read_dir()
            .is_ok_and(|mut caches| caches.next().is_some())
}

pub fn cached_title(home: &Path, id: &str, created_at: Timestamp) -> Option<(String, u64)> {
    let Cache { record, .. } =
        serde_json::from_slice(&std::fs::read(cache_path(home, id)?).ok()?).ok()?;
    let Row { val, seq, .. } = record.rows.title;
    (record.identity.created_at == created_at.0)
        .then_some((ucf::title::one_line(&val.decode())?, seq))
}

/// Without this, the row says "Untitled", and sorts by when the session began, until it is first opened.
pub fn write_cache(sink: &mut Sink, session: &Ready, format: u32, seq: u64) -> io::Result<()> {
    let identity = Identity {
        format_version: (format > 0).then_some(format),
        created_at: millis(session.created_at),
        cwd: Some(session.cwd.into()),
        is_seeded: false,
        inherited_event_count: 0,
    };
    let last_prompt = session.messages.iter().rev().find_map(Message::prompt);
    let activity = Activity {
        blank: false,
        last_prompt_at: millis(last_prompt.and_then(|prompt| prompt.time)),
    };
    let rows = Rows {
        title: Row {
            ver: 1,
            seq,
            val: session.title.into(),
        },
        session_list_metadata: Some(Row {
            ver: 1,
            seq,
            val: activity,
        }),
    };
    // Each is the version that the releases with this log format write.
    let version = if format == 0 { 5 } else { 7 };
    jsonl::write(
        sink,
        &Cache {
            version,
            record: Record { identity, rows },
        },
    )
}

/// The sessions that the user has archived, which the sidebar does not show.
pub fn archived(home: &Path) -> Result<HashSet<String>> {
    #[derive(Default, Deserialize)]
    struct Workspaces {
        global: Global,
    }
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Global {
        archived_session_ids: HashSet<String>,
    }
    let text = files::optional(files::read_text(&home.join(WORKSPACES)))?.unwrap_or_default();
    Ok(serde_json::from_str::<Workspaces>(&text)
        .unwrap_or_default()
        .global
        .archived_session_ids)
}

/// Puts sessions into their project's group, or takes them out. With no such file, DSH groups all at its first start.
pub fn regroup(
    home: &Path,
    added: &[&IndexEntry],
    removed: &[&IndexEntry],
) -> Result<Option<IndexEdit>> {
    let path = home.join(WORKSPACES);
    let text = files::optional(files::read_text(&path))?.unwrap_or_default();
    // A file that is not understood is left alone, and the sessions show as "Ungrouped".
    let Ok(before) = serde_json::from_str::<Value>(&text) else {
        return Ok(None);
    };
    let mut after = before.clone();
    if edit(&mut after, added, removed).is_none() || after == before {
        return Ok(None);
    }
    let mut bytes = serde_json::to_vec_pretty(&after).at(&path)?;
    bytes.extend(text[text.trim_end().len()..].bytes());
    Ok(Some(IndexEdit {
        path,
        bytes,
        mode: EditMode::Replace,
    }))
}

/// The id of a group that chatport made, by which it knows the group again.
fn own_group(folder: &str) -> Value {
    derived_id("dsh workspace", folder).to_string().into()
}

fn edit(registry: &mut Value, added: &[&IndexEntry], removed: &[&IndexEntry]) -> Option<()> {
    let global = &registry["global"];
    if registry["unit"]["version"] != 2
        || global["initialized"] != true
        || !global["pendingMutation"].is_null()
    {
        return None;
    }
    let mut order = global["workspaceIds"].as_sequence()?.clone();
    let groups = registry
        .get_mut("tables")?
        .get_mut("workspaces")?
        .as_mapping_mut()?;

    let removed: HashSet<&str> = removed.iter().map(|card| &*card.id).collect();
    groups.retain(|id, group| {
        let is_own = group["path"]
            .as_str()
            .is_some_and(|folder| own_group(folder) == *id);
        let Some(sessions) = sessions(group) else {
            return true;
        };
        let held = sessions.len();
        sessions.retain(|session| {
            !session
                .as_str()
                .is_some_and(|session| removed.contains(session))
        });
        let is_spent = is_own && held > 0 && sessions.is_empty();
        if is_spent {
            order.retain(|other| other != id);
        }
        !is_spent
    });

    // A session or a path that is in two groups makes DSH fail to start.
    let members = groups
        .values()
        .filter_map(|group| group["sessionIds"].as_sequence())
        .flatten();
    let mut grouped: HashSet<&str> = members.filter_map(Value::as_str).collect();
    let mut projects: BTreeMap<&str, Vec<&IndexEntry>> = BTreeMap::new();
    for card in added.iter().filter(|card| grouped.insert(&card.id)) {
        projects.entry(&card.cwd).or_default().push(card);
    }
    let ids: BTreeMap<String, Value> = groups
        .iter()
        .filter_map(|(id, group)| Some((group["path"].as_str()?.into(), id.clone())))
        .collect();
    for (folder, mut cards) in projects
        .into_iter()
        .filter(|(folder, _)| Path::new(folder).is_dir())
    {
        cards.sort_by_key(|card| Reverse(card.updated_at));
        let id = ids
            .get(folder)
            .cloned()
            .unwrap_or_else(|| own_group(folder));
        let group = groups.entry(id.clone()).or_insert_with(|| {
            order.insert(0, id);
            new_group(folder, cards[0].updated_at)
        });
        sessions(group)?.splice(..0, cards.iter().map(|card| card.id.as_str().into()));
    }
    let global = registry.get_mut("global")?;
    *global.get_mut("workspaceIds")? = order.into();
    // DSH remembers the id of a session that was archived and then deleted, and would hide its new copy.
    if let Some(archived) = global
        .get_mut("archivedSessionIds")
        .and_then(Value::as_sequence_mut)
    {
        archived.retain(|id| added.iter().all(|card| *id != card.id));
    }
    Some(())
}

fn sessions(group: &mut Value) -> Option<&mut Vec<Value>> {
    group.get_mut("sessionIds")?.as_sequence_mut()
}

fn new_group(folder: &str, time: Timestamp) -> Value {
    let name = Path::new(folder)
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or(folder);
    let fields: [(&str, Value); 5] = [
        ("path", folder.into()),
        ("title", name.into()),
        ("sessionIds", Value::Sequence(Vec::new())),
        ("createdAt", time.to_string().into()),
        ("updatedAt", time.to_string().into()),
    ];
    fields
        .into_iter()
        .map(|(key, value)| (key.into(), value))
        .collect::<Mapping>()
        .into()
}
