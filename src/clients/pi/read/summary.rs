//! What a log says of its session as a whole, and what a list shows of it.

use std::path::Path;

use memchr::memmem::Finder;

use super::Reader;
use super::items::{Item, Mapper};
use super::records::Role;
use super::records::{Record, Type};
use crate::client::Summary;
use crate::clients::pi::Flavor;
use crate::clients::pi::paths;
use crate::storage::files;
use crate::storage::jsonl::{self, Lines};
use crate::ucf::{Notes, RawTime, Text, Timestamp, title};
use crate::{Error, Result};

/// What a log says outside its tree.
#[derive(Default)]
pub struct Head {
    pub id: Option<String>,
    pub version: Option<u32>,
    pub cwd: Option<String>,
    pub created_at: Option<Timestamp>,
    pub parent_call: Option<String>,
    /// The session that it was forked from.
    pub original: Option<String>,
    /// Whether there is a record that only omp writes.
    by_omp: bool,
    title: Option<Text>,
    slot_is_full: bool,
}

impl Head {
    /// Takes note of a record, and gives it back if it is an entry of the tree.
    pub fn absorb<'a>(&mut self, mut record: Record<'a>) -> Option<Record<'a>> {
        match record.kind {
            Some(Type::Title) if self.id.is_none() => {
                // The longest escape of one character has six bytes.
                self.slot_is_full = record.pad.0.is_some_and(|pad| pad.len() < 6);
                (self.by_omp, self.title) =
                    (true, record.title.0.filter(|title| !title.is_blank()));
            }
            Some(Type::Session) if self.id.is_none() => {
                // Another client's header may have the same type, but it has no `timestamp`.
                self.created_at = record.timestamp?.time();
                if let Some(whole) = record.title.0 {
                    let was_cut = |slot: &Text| {
                        self.slot_is_full && whole.escaped().starts_with(slot.escaped())
                    };
                    self.title = self
                        .title
                        .take()
                        .filter(|slot| !was_cut(slot))
                        .or(Some(whole));
                    self.by_omp = true;
                }
                (self.id, self.version, self.parent_call) =
                    (record.id.0, record.version.0, record.parent_call_id.0);
                // A fork names it by its id or by its path.
                self.original = record.parent_session.string().map(|parent| {
                    let name = parent.rsplit(['/', '\\']).next().unwrap_or_default();
                    paths::id_in(name).unwrap_or(name).into()
                });
                self.cwd = record.cwd.0.filter(|cwd| !cwd.is_empty());
            }
            Some(Type::Title | Type::Session) => {}
            kind => {
                self.by_omp |= kind == Some(Type::ModelChange) && record.model.0.is_some();
                if kind == Some(Type::SessionInfo) && !(self.by_omp && self.title.is_some()) {
                    self.title = record.name.0.take();
                }
                return Some(record);
            }
        }
        None
    }

    /// The first records of a file, if it is a session of either client's.
    pub fn of_file(path: &Path) -> Result<Option<Self>> {
        const LINES: usize = 4;
        let mut head = Self::default();
        let mut lines = Lines::open(path)?;
        let notes = &mut Notes::default();
        for _ in 0..LINES {
            let Some(line) = lines.next(notes)? else {
                break;
            };
            for record in line.records::<Record>(notes) {
                head.absorb(record);
            }
        }
        Ok(head.id.is_some().then_some(head))
    }

    /// pi appends a new name wherever the log then ends. This looks through the rest for one, and says whether another
    /// entry has this link.
    fn scan(&mut self, lines: &mut Lines, link: Option<&str>) -> Result<bool> {
        let name = Finder::new("\"session_info\"");
        let link = link.map(Finder::new);
        let mut is_forked = false;
        while let Some(block) = lines.next_block()? {
            for line in jsonl::holding(block, &name) {
                for record in line.records(&mut Notes::default()) {
                    self.absorb(record);
                }
            }
            is_forked = is_forked || link.as_ref().is_some_and(|link| link.find(block).is_some());
        }
        Ok(is_forked)
    }

    /// The client that wrote the log.
    pub fn flavor(&self) -> Flavor {
        if self.by_omp { Flavor::Omp } else { Flavor::Pi }
    }

    pub fn title(&self) -> Option<String> {
        title::one_line(&self.title.as_ref()?.decode())
    }
}

pub fn not_a_session(path: &Path) -> Error {
    Error::unreadable(path, "this is not a session of omp or pi")
}

/// What a list shows, unless nothing was said. It is what a whole read would give, though only a log whose first
/// prompt may have been undone is read whole.
pub fn summary(path: &Path) -> Result<Option<Summary>> {
    const TAIL_BYTES: u64 = 8 * 1024;
    let notes = &mut Notes::default();
    let mut head = Head::default();
    let mut summary = Summary::default();
    let mut lines = Lines::open(path)?;
    let mut has_lines = false;
    let mut has_messages = false;
    // The first prompt's link to its parent, as written. A prompt that replaced it has the same.
    let mut link = None;
    let mut is_in_doubt = false;
    while (!has_messages || head.title.is_none() && summary.title.is_none() && !is_in_doubt)
        && let Some(line) = lines.next(notes)?
    {
        has_lines = true;
        for record in line.records(notes).filter_map(|record| head.absorb(record)) {
            note_activity(&mut summary, &record);
            let item = (Mapper {
                flavor: Flavor::Pi,
                is_child: false,
                notes,
            })
            .entry(record, |_| None);
            has_messages |= item.is_message();
            is_in_doubt |= matches!(item, Item::Step(..) | Item::Compaction(_));
            if summary.title.is_none() {
                summary.title = item.prompt().and_then(title::from_input);
                link = line.member("\"parentId\"").map(String::from);
            }
        }
    }
    if !has_messages {
        return if has_lines && head.id.is_none() {
            Err(not_a_session(path))
        } else {
            Ok(None)
        };
    }
    let is_packed = path.extension().is_some_and(|extension| extension == "gz");
    if !(head.by_omp && head.title.is_some()) {
        is_in_doubt |= head.scan(&mut lines, link.as_deref())?;
    }
    let mut tail = if is_packed {
        Lines::open(path)?
    } else {
        Lines::tail(path, TAIL_BYTES)?
    };
    while let Some(line) = tail.next(notes)? {
        for record in line
            .records::<Record>(notes)
            .filter(|record| record.kind != Some(Type::Session))
        {
            note_activity(&mut summary, &record);
        }
    }
    let title = match head.title() {
        None if is_in_doubt || summary.title.is_none() => {
            title::from_messages(&Reader::new(Flavor::Pi, &[]).log(path, notes)?.messages)
        }
        own => own.or(summary.title.take()),
    };
    let updated_at = summary.updated_at.or_else(|| files::modified(path));
    Ok(Some(Summary {
        title,
        updated_at,
        cwd: head.cwd,
        created_at: head.created_at,
        kin: head.original,
        ..summary
    }))
}

fn note_activity(summary: &mut Summary, record: &Record) {
    summary.updated_at = record
        .timestamp
        .and_then(RawTime::time)
        .or(summary.updated_at);
    if let Some(answer) = record
        .message
        .as_ref()
        .filter(|message| message.role == Role::Assistant)
    {
        summary.stopped_at_limit = answer.is_at_limit();
    }
    if let Some(model) = record.message.as_ref().and_then(|message| message.author()) {
        summary.model = Some(model);
    }
}
