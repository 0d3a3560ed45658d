//! What a list shows, from the two ends of a log where those are enough.

use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use memchr::memmem::Finder;

use crate::Result;
use crate::client::{Entry, Summary};
use crate::clients::dsh::data::UNKNOWN_MODEL;
use crate::clients::dsh::paths::home_of;
use crate::clients::dsh::records::{Body, Event, Header};
use crate::clients::dsh::sidebar;
use crate::error::At;
use crate::storage::files;
use crate::storage::jsonl::{self, Lines};
use crate::ucf::{Notes, Timestamp, title};

const TAIL: u64 = 8 * 1024;

pub fn of(entry: &Entry) -> Result<Option<Summary>> {
    let notes = &mut Notes::default();
    let mut lines = Lines::open(&entry.path)?;
    let first = lines.next(notes)?;
    let header = first.as_ref().and_then(|line| Header::parse(line.as_str()));
    let has_header = header.is_some();
    let header = header.unwrap_or_default();
    if header.parent().is_some() {
        return Ok(None);
    }
    let mut summary = Summary {
        created_at: header.created_at.time(),
        cwd: header.cwd,
        kin: header.parent_session,
        ..Summary::default()
    };

    let ending = Ending::of(&entry.path).unwrap_or_default();
    summary.updated_at = ending.time.or_else(|| files::modified(&entry.path));
    summary.stopped_at_limit = ending.is_at_limit;
    // The last title wins, wherever it is. The sidebar's cache spares the search, unless it lags behind the log.
    let cached = || {
        let (title, seq) =
            sidebar::cached_title(home_of(&entry.path)?, &entry.id, summary.created_at?)?;
        ending
            .first_seq
            .is_none_or(|first| first.saturating_sub(1) <= seq)
            .then_some(title)
    };
    let known = ending.title.or_else(cached);
    let mut began = false;
    let mut answered = false;
    let mut prompt = None;
    while !(began && (known.is_some() || answered && prompt.is_some())) {
        let Some(line) = lines.next(notes)? else {
            break;
        };
        for event in line.records::<Event>(notes) {
            match event.body {
                Body::TurnStart(_) => began = true,
                Body::Input(message) if prompt.is_none() => prompt = super::title_from(&message),
                Body::Title(record) => summary.title = title::one_line(&record.title.decode()),
                Body::Reply(mut reply) => {
                    answered = true;
                    let model = reply.take_message().source.model;
                    summary.model = model
                        .filter(|model| model != UNKNOWN_MODEL)
                        .map(String::from);
                }
                _ => {}
            }
        }
    }
    if !has_header && !began {
        return Err(super::not_a_log(&entry.path));
    }
    let title = if known.is_some() {
        known
    } else {
        last_title(lines)?
    };
    summary.title = title.or(summary.title).or(prompt);
    Ok(began.then_some(summary))
}

/// The last title in the rest of a log. Only the lines that name one are parsed.
fn last_title(mut lines: Lines) -> Result<Option<String>> {
    let finder = Finder::new(r#""session/title""#);
    let mut title = None;
    while let Some(block) = lines.next_block()? {
        for line in jsonl::holding(block, &finder) {
            for event in line.records::<Event>(&mut Notes::default()) {
                if let Body::Title(record) = event.body {
                    title = title::one_line(&record.title.decode());
                }
            }
        }
    }
    Ok(title)
}

/// What the last few events of a log say.
#[derive(Default)]
struct Ending {
    first_seq: Option<u64>,
    time: Option<Timestamp>,
    title: Option<String>,
    is_at_limit: bool,
}

impl Ending {
    fn of(log: &Path) -> Result<Self> {
        let is_compressed = log.extension().is_some_and(|extension| extension == "zstd");
        let mut lines = if is_compressed {
            last_frames(log)?
        } else {
            Lines::tail(log, TAIL)?
        };
        let mut ending = Self::default();
        let notes = &mut Notes::default();
        while let Some(line) = lines.next(notes)? {
            for event in line.records::<Event>(notes) {
                ending.first_seq = ending.first_seq.or(event.seq);
                ending.time = event.time.time().or(ending.time);
                match event.body {
                    Body::Title(record) => ending.title = title::one_line(&record.title.decode()),
                    Body::TurnStart(_) => ending.is_at_limit = false,
                    Body::TurnEnd(end) => ending.is_at_limit = end.reason.error.is_limit(),
                    _ => {}
                }
            }
        }
        Ok(ending)
    }
}

/// Frames are independent, so the last few can be unpacked alone. One that starts further back gives no lines.
fn last_frames(log: &Path) -> Result<Lines<'static>> {
    let mut file = File::open(log).at(log)?;
    let mut tail = Vec::with_capacity(TAIL as usize);
    let start = file.metadata().at(log)?.len().saturating_sub(TAIL);
    file.seek(SeekFrom::Start(start))
        .and_then(|_| file.read_to_end(&mut tail))
        .at(log)?;
    let frame = memchr::memmem::find(&tail, &zstd::zstd_safe::MAGICNUMBER.to_le_bytes())
        .unwrap_or(tail.len());
    let unpacker = zstd::Decoder::with_buffer(Cursor::new(tail.split_off(frame))).at(log)?;
    Ok(Lines::new(
        log,
        Box::new(files::Unpacking::new(TAIL, unpacker)),
    ))
}
