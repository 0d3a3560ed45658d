//! What a list shows, from the two ends of a log.

use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use super::data::UNKNOWN_MODEL;
use super::records::{Body, Event, Header};
use super::store::home_of;
use super::{read, sidebar};
use crate::Result;
use crate::clients::{Entry, Summary};
use crate::error::At;
use crate::storage::files;
use crate::storage::jsonl::Lines;
use crate::ucf::{Author, Notes, Timestamp, title};

const TAIL: u64 = 8 * 1024;

pub fn of(entry: &Entry) -> Result<Option<Summary>> {
    let notes = &mut Notes::default();
    let mut lines = Lines::open(&entry.path)?;
    let first = lines.next(notes)?;
    let header = first.as_ref().and_then(|line| Header::parse(line.as_str()));
    let (has_header, header) = (header.is_some(), header.unwrap_or_default());
    if header.parent().is_some() {
        return Ok(None);
    }
    let mut summary = Summary { created_at: header.created_at.time(), cwd: header.cwd, ..Summary::default() };

    // The last title wins, wherever it is. Only the sidebar's cache knows of one in the middle.
    let (last_time, last_title) = ending(&entry.path).unwrap_or_default();
    summary.updated_at = last_time.or_else(|| files::modified(&entry.path));
    let known = last_title.or_else(|| sidebar::cached_title(home_of(&entry.path)?, &entry.id, summary.created_at?));
    let (mut began, mut settled, mut prompt) = (false, known.is_some(), None);
    while !(began && settled) {
        let Some(line) = lines.next(notes)? else { break };
        for event in line.records::<Event>(notes) {
            match event.body {
                Body::TurnStart(_) => began = true,
                Body::Input(message) if prompt.is_none() && read::author(&message.source) == Some(Author::Human) => {
                    prompt = title::from_prompt(&read::joined(&message.content));
                }
                Body::Title(record) => {
                    summary.title = title::one_line(&record.title.decode());
                    settled |= record.source.kind != "fallback";
                }
                Body::Reply(reply) => {
                    summary.model = reply.message.source.model.filter(|model| model != UNKNOWN_MODEL).map(String::from);
                }
                // A generated title arrives while the first turn runs.
                Body::TurnEnd(_) => settled |= summary.title.is_some() || prompt.is_some(),
                _ => {}
            }
        }
    }
    if !has_header && !began {
        return Err(read::not_a_log(&entry.path));
    }
    summary.title = known.or(summary.title).or(prompt);
    Ok(began.then_some(summary))
}

/// The time of the last event, and a title if one is near it.
fn ending(log: &Path) -> Result<(Option<Timestamp>, Option<String>)> {
    let is_compressed = log.extension().is_some_and(|extension| extension == "zstd");
    let mut lines = if is_compressed { last_frame(log)? } else { Lines::tail(log, TAIL)? };
    let (notes, mut time, mut title) = (&mut Notes::default(), None, None);
    while let Some(line) = lines.next(notes)? {
        for event in line.records::<Event>(notes) {
            time = event.time.time().or(time);
            if let Body::Title(record) = event.body {
                title = title::one_line(&record.title.decode());
            }
        }
    }
    Ok((time, title))
}

/// Frames are independent, so the last can be unpacked alone. One that starts further back gives no lines.
fn last_frame(log: &Path) -> Result<Lines<'static>> {
    let (mut file, mut tail) = (File::open(log).at(log)?, Vec::with_capacity(TAIL as usize));
    let start = file.metadata().at(log)?.len().saturating_sub(TAIL);
    file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut tail)).at(log)?;
    let frame = memchr::memmem::rfind(&tail, &zstd::zstd_safe::MAGICNUMBER.to_le_bytes()).unwrap_or(tail.len());
    let unpacker = zstd::Decoder::with_buffer(Cursor::new(tail.split_off(frame))).at(log)?;
    Ok(Lines::new(log, Box::new(files::Unpacking::new(TAIL, unpacker))))
}
