//! What has been written to one place, in a file of JSON lines that lives and moves with it.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Condition, Footprint, Location, StoreLock, migrate};
use crate::error::At;
use crate::storage::files;
use crate::storage::jsonl::{self, Lines};
use crate::ucf::Notes;
use crate::{Error, Result};

pub(super) const RUNS_KEPT: usize = 20;
const FORMAT_VERSION: u32 = 1;

/// What a caller keeps in the journal about a change.
pub trait Record: Clone + Serialize + DeserializeOwned {}

impl<R: Clone + Serialize + DeserializeOwned> Record for R {}

/// Names a run on any machine. A run's number means something only to one ledger.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct RunKey(pub String);

impl RunKey {
    pub fn new() -> Self {
        let nanoseconds = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_nanos();
        Self(format!("{nanoseconds}-{}", std::process::id()))
    }

    /// A journal may come from anywhere, so its keys are not trusted as paths.
    pub fn folder_name(&self) -> String {
        self.0
            .replace(|character: char| !character.is_ascii_alphanumeric(), "-")
    }

    /// Sorts the folders of runs from the oldest to the newest.
    pub fn age_order(folder_name: &str) -> Option<u128> {
        folder_name.split('-').next()?.parse().ok()
    }
}

/// What one run wrote under an id.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version<R> {
    pub record: R,
    pub footprint: Footprint,
    /// Whether a crash left it unknown how much of this is there, and how much of the version before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    pub(super) run: RunKey,
    pub(super) replaced: Replaced,
}

/// What was in a version's place before.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Replaced {
    Nothing,
    /// The version before it.
    Previous,
    /// These files of the user's.
    Found(Footprint),
    /// Nothing: it adds to what is there, of which it changes these files.
    Extended(Footprint),
}

impl<R> Version<R> {
    pub(super) fn map_paths(&mut self, map: impl Fn(&Path) -> PathBuf) {
        self.footprint.map_paths(&map);
        if let Replaced::Found(found) | Replaced::Extended(found) = &mut self.replaced {
            found.map_paths(&map);
        }
    }

    /// Whether it only added to something that was there. Such a version is never replaced by another.
    pub fn is_extension(&self) -> bool {
        matches!(self.replaced, Replaced::Extended(_))
    }

    /// Its record, if the index has to know of it. What an extension adds to is listed already.
    pub(super) fn indexed(&self) -> Option<&R> {
        (!self.is_extension()).then_some(&self.record)
    }

    /// Whether it took the place of files that chatport had not written.
    pub fn has_replaced_the_users(&self) -> bool {
        matches!(self.replaced, Replaced::Found(_))
    }
}

/// A line of the journal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Event<R> {
    /// The format of the lines that follow.
    Version(u32),
    /// This is about to be made visible.
    Write {
        id: String,
        version: Box<Version<R>>,
    },
    /// All versions but the first `keep` are about to be taken back.
    Undo { id: String, keep: usize },
    /// The write or undo under this id is complete.
    Landed(String),
    /// It came to nothing.
    Abandoned(String),
    /// The newest version has another record, and is otherwise the same.
    Amend { id: String, record: R },
    /// All that holds under this id.
    History {
        id: String,
        versions: Vec<Version<R>>,
    },
}

impl<R> Event<R> {
    fn map_paths(&mut self, map: impl Fn(&Path) -> PathBuf) {
        let versions = match self {
            Self::Write { version, .. } => std::slice::from_mut(&mut **version),
            Self::History { versions, .. } => versions,
            _ => &mut [],
        };
        for version in versions {
            version.map_paths(&map);
        }
    }
}

/// What was begun under an id, and not finished.
pub(super) enum Intent<R> {
    Write(Box<Version<R>>),
    Undo { keep: usize },
}

/// The state of a journal.
pub struct Journal<R> {
    /// The versions under each id, oldest first. None of these lists is empty.
    pub(super) histories: BTreeMap<String, Vec<Version<R>>>,
    pub(super) intents: BTreeMap<String, Intent<R>>,
    /// Whether it has lines from before the format had a version.
    pub(super) has_unversioned_lines: bool,
    /// How many whole lines could not be understood.
    pub unreadable_lines: usize,
    events: usize,
}

impl<R> Default for Journal<R> {
    fn default() -> Self {
        Self {
            histories: BTreeMap::new(),
            intents: BTreeMap::new(),
            has_unversioned_lines: false,
            unreadable_lines: 0,
            events: 0,
        }
    }
}

impl<R: Record> Journal<R> {
    pub(super) fn load(location: &Location) -> Result<Self> {
        let mut journal = Self::default();
        let path = location.journal();
        let Some(mut lines) = files::optional(Lines::open(&path))? else {
            return Ok(journal);
        };
        while let Some(line) = lines.next(&mut Notes::default())? {
            // A power cut can leave zeros in place of a line's end.
            let line = line.as_str().trim_end_matches('\0');
            journal.events += 1;
            match serde_json::from_str::<Event<R>>(line) {
                Ok(Event::Version(later)) if later > FORMAT_VERSION => {
                    let reason = format!(
                        "the journal {} is of version {later}, and this chatport knows {FORMAT_VERSION}",
                        path.display()
                    );
                    return Err(Error::refused(reason, "upgrade chatport"));
                }
                Ok(mut event) => {
                    event.map_paths(|path| location.resolve(path));
                    journal.apply(event);
                }
                Err(_) if migrate::apply_line(&mut journal, location, line) => {
                    journal.has_unversioned_lines = true
                }
                Err(_) if is_torn(line) => {}
                Err(_) => journal.unreadable_lines += 1,
            }
        }
        Ok(journal)
    }

    /// For those who hold no lock, and so may not settle what is open: a write that can be seen counts.
    pub fn as_found(location: &Location) -> Result<Self> {
        let mut journal = Self::load(location)?;
        for (id, intent) in std::mem::take(&mut journal.intents) {
            let Intent::Write(version) = intent else {
                continue;
            };
            let is_seen = match version.footprint.condition()? {
                Condition::Untouched => true,
                Condition::Touched => journal.get(&id).is_none(),
                Condition::Gone => false,
            };
            if is_seen {
                journal.histories.entry(id).or_default().push(*version);
            }
        }
        Ok(journal)
    }

    pub(super) fn apply(&mut self, event: Event<R>) {
        match event {
            Event::Version(_) => {}
            Event::Write { id, version } => drop(self.intents.insert(id, Intent::Write(version))),
            Event::Undo { id, keep } => drop(self.intents.insert(id, Intent::Undo { keep })),
            Event::Landed(id) => match self.intents.remove(&id) {
                Some(Intent::Write(version)) => {
                    self.histories.entry(id).or_default().push(*version)
                }
                Some(Intent::Undo { keep }) => {
                    let mut versions = self.histories.remove(&id).unwrap_or_default();
                    versions.truncate(keep);
                    self.apply(Event::History { id, versions });
                }
                None => {}
            },
            Event::Abandoned(id) => drop(self.intents.remove(&id)),
            Event::Amend { id, record } => {
                if let Some(newest) = self
                    .histories
                    .get_mut(&id)
                    .and_then(|versions| versions.last_mut())
                {
                    newest.record = record;
                }
            }
            Event::History { id, versions } => {
                self.intents.remove(&id);
                if versions.is_empty() {
                    self.histories.remove(&id);
                } else {
                    self.histories.insert(id, versions);
                }
            }
        }
    }

    /// The newest version under an id.
    pub fn get(&self, id: &str) -> Option<&Version<R>> {
        self.histories.get(id)?.last()
    }

    /// The newest version under each id.
    pub fn iter(&self) -> impl Iterator<Item = &Version<R>> {
        self.histories
            .values()
            .filter_map(|versions| versions.last())
    }

    /// The versions under an id, oldest first.
    pub fn history(&self, id: &str) -> &[Version<R>] {
        self.histories.get(id).map_or(&[], Vec::as_slice)
    }

    /// Whether it is worth rewriting. Each version takes two events to begin with.
    pub(super) fn is_mostly_spent(&self) -> bool {
        self.unreadable_lines == 0 && self.events > 4 * self.histories.len() + 64
    }

    /// Records events, and applies them.
    pub(super) fn record(&mut self, lock: &StoreLock, events: Vec<Event<R>>) -> Result<()> {
        let events = append(lock, events)?;
        for event in events {
            self.apply(event);
        }
        Ok(())
    }

    /// Rewrites the file with only what holds now, or removes it if nothing does. A file with lines that we cannot read
    /// only grows: they, and the lines that refer to them, may mean something to the user or to a later release.
    pub(super) fn compact(&mut self, lock: &StoreLock) -> Result<()> {
        let path = lock.location().journal();
        if self.unreadable_lines > 0 {
            return Ok(());
        }
        if self.histories.is_empty() && self.intents.is_empty() {
            return files::optional(fs::remove_file(&path).at(&path)).map(drop);
        }
        let mut events = vec![Event::Version(FORMAT_VERSION)];
        for (id, versions) in &mut self.histories {
            if !self.intents.contains_key(id) {
                forget_unrestorable(versions);
            }
            events.push(Event::History {
                id: id.clone(),
                versions: versions.clone(),
            });
        }
        events.extend(self.intents.iter().map(|(id, intent)| match intent {
            Intent::Write(version) => Event::Write {
                id: id.clone(),
                version: version.clone(),
            },
            Intent::Undo { keep } => Event::Undo {
                id: id.clone(),
                keep: *keep,
            },
        }));
        lock.replace(&path, None, |out| write(out, lock.location(), &mut events))
    }
}

/// A line that a crash cut short. Nothing was done on its word.
fn is_torn(line: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(line).is_err_and(|error| error.is_eof())
}

/// Drops the versions whose saved copies are long gone, but for those that say what was there before chatport.
fn forget_unrestorable<R>(versions: &mut Vec<Version<R>>) {
    let mut later = versions.len();
    versions.retain(|version| {
        later -= 1;
        later <= 2 * RUNS_KEPT || !matches!(version.replaced, Replaced::Previous)
    });
}

fn write<R: Record>(
    out: &mut impl Write,
    location: &Location,
    events: &mut [Event<R>],
) -> std::io::Result<()> {
    for event in events {
        event.map_paths(|path| location.portable(path));
        jsonl::write(out, event)?;
        event.map_paths(|path| location.resolve(path));
    }
    Ok(())
}

/// Adds events to the file, durably, and hands them back.
pub(super) fn append<R: Record>(
    lock: &StoreLock,
    mut events: Vec<Event<R>>,
) -> Result<Vec<Event<R>>> {
    if events.is_empty() {
        return Ok(events);
    }
    let path = lock.location().journal();
    let mut file = files::private().append(true).open(&path).at(&path)?;
    // The line end keeps these apart from a line that a crash tore.
    let mut lines = b"\n".to_vec();
    if file.metadata().at(&path)?.len() == 0 {
        lines.clear();
        jsonl::write(&mut lines, &Event::<R>::Version(FORMAT_VERSION)).at(&path)?;
    }
    write(&mut lines, lock.location(), &mut events).at(&path)?;
    file.write_all(&lines)
        .and_then(|()| file.sync_data())
        .at(&path)?;
    Ok(events)
}
