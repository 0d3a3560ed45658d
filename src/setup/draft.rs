//! The target's files as they will be, while a plan is made.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use similar::{ChangeTag, TextDiff};

use super::change::{Access, Change, exact_text};
use super::instructions::line_end;
use super::inventory::with_hint;
use super::secrets;
use crate::client::setup::{Entry, ServerFormat, ServerList};
use crate::error::At;
use crate::passes::redact_text;
use crate::storage::files;
use crate::ucf::patch;
use crate::{Environment, Error, Result};

const BYTE_ORDER_MARK: &str = "\u{FEFF}";

/// All its paths have their links resolved.
pub struct Draft<'a> {
    environment: &'a Environment,
    format: &'a ServerFormat,
    files: BTreeMap<PathBuf, File>,
}

#[derive(Default)]
struct File {
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
    /// What the user is shown of both. For settings, that is our entries alone, since the rest may hold any secret.
    shown: [String; 2],
    access: Access,
    /// How many of its folders are ours, and go when they are empty.
    own_folders: usize,
}

impl<'a> Draft<'a> {
    pub fn new(environment: &'a Environment, format: &'a ServerFormat) -> Self {
        Self {
            environment,
            format,
            files: BTreeMap::new(),
        }
    }

    fn file(&mut self, path: &Path) -> Result<&mut File> {
        let file = match self.files.remove(path) {
            Some(file) => file,
            None => {
                let before = files::optional(fs::read(path).at(path))?;
                File {
                    after: before.clone(),
                    before,
                    ..File::default()
                }
            }
        };
        Ok(self.files.entry(path.into()).or_insert(file))
    }

    /// A file's bytes; `None` if there is no such file.
    pub fn bytes(&mut self, path: &Path) -> Result<Option<&[u8]>> {
        if !self.files.contains_key(path) && !path.is_file() {
            return Ok(None);
        }
        Ok(self.file(path)?.after.as_deref())
    }

    /// Whether anything is in the way of a new file.
    pub fn is_taken(&self, path: &Path) -> bool {
        let is_no_folder = |folder: &Path| folder.symlink_metadata().is_ok() && !folder.is_dir();
        self.files.get(path).map_or_else(
            || path.symlink_metadata().is_ok() || path.ancestors().skip(1).any(is_no_folder),
            |file| file.after.is_some(),
        )
    }

    /// Only a file that defines an item `is_shown`.
    pub fn write(
        &mut self,
        path: &Path,
        bytes: Vec<u8>,
        access: Access,
        is_shown: bool,
    ) -> Result<()> {
        let file = self.file(path)?;
        file.after = Some(bytes);
        file.access = access;
        file.show(is_shown);
        Ok(())
    }

    pub fn delete(&mut self, path: &Path, own_folders: usize, is_shown: bool) -> Result<()> {
        let file = self.file(path)?;
        file.after = None;
        file.own_folders = own_folders;
        file.show(is_shown);
        Ok(())
    }

    fn text(&mut self, path: &Path) -> Result<String> {
        if self
            .files
            .get(path)
            .is_none_or(|file| file.before == file.after)
        {
            exact_text(path)?;
        }
        Ok(
            String::from_utf8_lossy(self.file(path)?.after.as_deref().unwrap_or_default())
                .into_owned(),
        )
    }

    pub fn entry(
        &mut self,
        path: &Path,
        list: &dyn ServerList,
        name: &str,
    ) -> Result<Option<Entry>> {
        let entries = list
            .entries(&plain(&self.text(path)?), path, None)
            .map_err(with_hint)?;
        Ok(entries
            .get(name)
            .map(|entry| entry.as_object().cloned().unwrap_or_default()))
    }

    pub fn is_new(&mut self, path: &Path) -> Result<bool> {
        Ok(self.file(path)?.before.is_none())
    }

    /// Adds, replaces or removes a server.
    pub fn set_entry(
        &mut self,
        path: &Path,
        list: &dyn ServerList,
        name: &str,
        entry: Option<&Entry>,
        access: Access,
    ) -> Result<()> {
        let text = self.text(path)?;
        let before = plain(&text);
        let mut expected = list.entries(&before, path, None).map_err(with_hint)?;
        let old = match entry {
            Some(entry) => expected.insert(name.into(), entry.clone().into()),
            None => expected.remove(name),
        };
        let after = list.with(&before, path, name, entry).map_err(with_hint)?;
        if list.entries(&after, path, None).ok() != Some(expected) {
            let reason = format!(
                "the server {name} cannot be edited in {} without harm to the rest",
                path.display()
            );
            return Err(Error::refused(
                reason,
                "leave servers out of this run, and change that one by hand",
            ));
        }
        let shown = [old.as_ref().and_then(|old| old.as_object()), entry]
            .map(|entry| entry.map(|entry| self.masked(entry)));
        let file = self.file(path)?;
        for (text, entry) in file
            .shown
            .iter_mut()
            .zip(shown)
            .filter(|(_, entry)| entry.is_some())
        {
            *text = list.with(text, path, name, entry.as_ref())?;
        }
        file.after = Some(in_style_of(&text, &before, &after).into());
        file.access = Access {
            holds_secret: access.holds_secret || file.access.holds_secret,
            ..access
        };
        Ok(())
    }

    /// Deletes a file of settings in which nothing is left.
    pub fn delete_if_blank(&mut self, path: &Path) -> Result<()> {
        if matches!(plain(&self.text(path)?).trim(), "" | "{}" | "[]") {
            self.file(path)?.after = None;
        }
        Ok(())
    }

    fn masked(&self, entry: &Entry) -> Entry {
        let server = self.format.read(entry, self.environment);
        match server {
            Ok(server) if !secrets::has_secrets(&server) => entry.clone(),
            server => server
                .and_then(|server| {
                    self.format
                        .write(secrets::masked(server), self.environment, &mut Vec::new())
                })
                .unwrap_or_default(),
        }
    }

    pub fn into_changes(self) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (path, file) in self.files {
            let [old, new] = &file.shown;
            let diff = if old == new {
                String::new()
            } else {
                patch::unified(old, new)
            };
            let change = Change::of_bytes(path, file.before, file.after, diff, file.access)?;
            changes.extend(change.map(|change| change.with_own_folders(file.own_folders)));
        }
        Ok(changes)
    }
}

impl File {
    fn show(&mut self, is_shown: bool) {
        let shown = |bytes: &Option<Vec<u8>>| {
            redact_text(&String::from_utf8_lossy(
                bytes.as_deref().unwrap_or_default(),
            ))
        };
        if is_shown {
            self.shown = [shown(&self.before), shown(&self.after)];
        }
    }
}

fn plain(text: &str) -> String {
    text.trim_start_matches(BYTE_ORDER_MARK)
        .replace("\r\n", "\n")
}

/// `after` with the byte order mark and line ends of `original`, of which `before` is the plain form.
fn in_style_of(original: &str, before: &str, after: &str) -> String {
    let body = original.trim_start_matches(BYTE_ORDER_MARK);
    if !body.contains("\r\n") {
        return [&original[..original.len() - body.len()], after].concat();
    }
    let own_lines = Vec::from_iter(body.split_inclusive('\n'));
    let [before, after] = [before, after].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let mut text = original[..original.len() - body.len()].to_owned();
    for change in TextDiff::configure()
        .diff_slices(&before, &after)
        .iter_all_changes()
    {
        match (change.tag(), change.old_index()) {
            (ChangeTag::Equal, Some(line)) => text += own_lines[line],
            (ChangeTag::Insert, _) => text += &change.value().replace('\n', line_end(body)),
            _ => {}
        }
    }
    text
}
