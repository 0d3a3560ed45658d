//! The list of servers in a file of settings, and edits to it that keep the rest of the file.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde::Serialize;
use serde_json::Value as Json;
use toml_edit::{DocumentMut, Item, Table};

use crate::client::kit::settings::{self, Syntax, Warnings};
use crate::{Error, Result};

/// One server, in its client's own keys.
pub type Entry = serde_json::Map<String, Json>;

/// Among a list's keys, this stands for the project's folder.
pub const FOLDER: &str = "{folder}";

/// Texts have no byte order mark, and plain line ends. `path` names them in errors.
pub trait ServerList: Sync {
    /// Each name with its entry.
    fn entries(&self, text: &str, path: &Path, folder: Option<&Path>) -> Result<Entry>;

    /// The text with this entry under `name`, or with none.
    fn with(&self, text: &str, path: &Path, name: &str, entry: Option<&Entry>) -> Result<String>;
}

/// The keys that lead to it.
pub struct JsonList(pub &'static [&'static str]);

/// The name of its table.
pub struct TomlList(pub &'static str);

/// An entry's members as people write them: what it is, and then the details.
pub fn in_order(entry: &Entry) -> Vec<(&String, &Json)> {
    const FIRST: [&str; 5] = ["type", "transport", "command", "args", "url"];
    let mut members = Vec::from_iter(entry);
    members.sort_by_key(|(key, _)| {
        FIRST
            .iter()
            .position(|first| first == key)
            .unwrap_or(FIRST.len())
    });
    members
}

fn entries_at(mut tree: Json, keys: &[&str], path: &Path, folder: Option<&Path>) -> Result<Entry> {
    let folder = folder.map_or_default(|folder| {
        folder
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/")
    });
    for &key in keys {
        tree = match tree {
            Json::Object(mut members) => members
                .remove(if key == FOLDER { folder.as_str() } else { key })
                .unwrap_or_default(),
            other => other,
        };
    }
    match tree {
        Json::Null => Ok(Entry::new()),
        Json::Object(entries) => Ok(entries),
        _ => Err(no_list(path)),
    }
}

fn no_list(path: &Path) -> Error {
    Error::unreadable(
        path,
        "its servers are not a list of names with their settings",
    )
}

impl ServerList for JsonList {
    fn entries(&self, text: &str, path: &Path, folder: Option<&Path>) -> Result<Entry> {
        entries_at(
            settings::parse(text, path, Syntax::Json, &Warnings::default())?,
            self.0,
            path,
            folder,
        )
    }

    fn with(&self, text: &str, path: &Path, name: &str, entry: Option<&Entry>) -> Result<String> {
        let text = if text.trim().is_empty() { "{}\n" } else { text };
        let root = CstRootNode::parse(text, &ParseOptions::default())
            .map_err(|error| Error::unreadable(path, error))?;
        let mut list = root.object_value_or_create().ok_or_else(|| no_list(path))?;
        for key in self.0 {
            // All that can be in the way here is `null`, since the entries have been read.
            list = list.object_value_or_set(key);
        }
        match (list.get(name), entry.map(object)) {
            (Some(old), Some(new)) => old.set_value(new),
            (None, Some(new)) => drop(list.append(name, new)),
            (Some(old), None) => old.remove(),
            (None, None) => {}
        }
        let member = list.parent().and_then(|parent| parent.as_object_prop());
        if let Some(member) = member.filter(|_| is_bare(&list.to_string())) {
            member.remove();
        }
        let edited = root.to_string();
        Ok(if is_bare(&edited) {
            "{}\n".into()
        } else {
            edited
        })
    }
}

/// Whether an object has neither members nor comments.
fn is_bare(text: &str) -> bool {
    text.replace(char::is_whitespace, "") == "{}"
}

fn object(entry: &Entry) -> CstInputValue {
    CstInputValue::Object(
        in_order(entry)
            .into_iter()
            .map(|(key, json)| (key.clone(), input(json)))
            .collect(),
    )
}

fn input(json: &Json) -> CstInputValue {
    match json {
        Json::Null => CstInputValue::Null,
        Json::Bool(flag) => CstInputValue::Bool(*flag),
        Json::Number(number) => CstInputValue::Number(number.to_string()),
        Json::String(text) => CstInputValue::String(text.clone()),
        Json::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Json::Object(members) => object(members),
    }
}

impl ServerList for TomlList {
    fn entries(&self, text: &str, path: &Path, _: Option<&Path>) -> Result<Entry> {
        entries_at(
            settings::parse(text, path, Syntax::Toml, &Warnings::default())?,
            &[self.0],
            path,
            None,
        )
    }

    fn with(&self, text: &str, path: &Path, name: &str, entry: Option<&Entry>) -> Result<String> {
        let mut document: DocumentMut = text
            .parse()
            .map_err(|error: toml_edit::TomlError| Error::unreadable(path, error.message()))?;
        // Comments at the end of the file belong to what is above them, so a new table goes below.
        let mut trailing = document.trailing().as_str().unwrap_or_default().to_owned();
        let list = document.entry(self.0).or_insert_with(|| {
            let mut table = Table::new();
            table.set_implicit(true);
            Item::Table(table)
        });
        let is_inline = list.is_inline_table();
        let list = list.as_table_like_mut().ok_or_else(|| no_list(path))?;
        let Some(entry) = entry else {
            let removed = list.remove(name);
            let above = removed
                .as_ref()
                .and_then(|item| item.as_table()?.decor().prefix()?.as_str())
                .unwrap_or_default();
            if above.contains('#') {
                let above = above
                    .strip_suffix("\n\n")
                    .map_or(above.into(), |comments| format!("{comments}\n"));
                document.set_trailing(above + &trailing);
            }
            return Ok(document.to_string());
        };
        if !list.contains_key(name) {
            let mut table = Table::new();
            if !is_inline && !text.is_empty() {
                let gap = if trailing.is_empty() || trailing.ends_with('\n') {
                    "\n"
                } else {
                    "\n\n"
                };
                table
                    .decor_mut()
                    .set_prefix(std::mem::take(&mut trailing) + gap);
                table.set_position(Some(isize::MAX));
            }
            list.insert(name, Item::Table(table));
        }
        let table = list
            .get_mut(name)
            .and_then(Item::as_table_like_mut)
            .ok_or_else(|| no_list(path))?;
        let stale: Vec<String> = table
            .iter()
            .map(|(key, _)| key.to_owned())
            .filter(|key| !entry.contains_key(key))
            .collect();
        for key in stale {
            table.remove(&key);
        }
        for (key, json) in in_order(entry) {
            let mut value = json
                .serialize(toml_edit::ser::ValueSerializer::new())
                .map_err(|error| Error::unreadable(path, error))?;
            match table.get_mut(key).and_then(Item::as_value_mut) {
                Some(old) => {
                    *value.decor_mut() = old.decor().clone();
                    *old = value;
                }
                None => drop(table.insert(key, Item::Value(value))),
            }
        }
        document.set_trailing(trailing);
        Ok(document.to_string())
    }
}
