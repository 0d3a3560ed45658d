//! JSON lines: streamed out of one reused buffer, salvaged where damaged.

mod parallel;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use memchr::memmem::Finder;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

pub use self::parallel::Fold;
use super::files;
use crate::error::{At, Result};
use crate::ucf::{Note, Notes, Raw};

/// The longest line that is read. Real logs reach 50 MB.
pub const LONGEST_LINE: usize = 512 * 1024 * 1024;
const CHUNK: usize = 32 * 1024;

/// The lines of a log, one at a time.
pub struct Lines<'a> {
    path: PathBuf,
    source: Box<dyn Read + Send + 'a>,
    buffer: Vec<u8>,
    /// The part of `buffer` that has been read but not handed out.
    pending: std::ops::Range<usize>,
    ended: bool,
    torn: bool,
}

impl<'a> Lines<'a> {
    /// The lines of a file, which may be compressed.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self::new(path, files::open(path)?))
    }

    /// The whole lines within the last `bytes` of an uncompressed file, or within as many more as hold a record.
    pub fn tail(path: &Path, bytes: u64) -> Result<Self> {
        let is_record = |line: &[u8]| {
            line.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(line).is_ok()
        };
        let has_record = |lines: &[u8]| last_first(lines).any(is_record);
        let lines = File::open(path)
            .and_then(|mut file| tail_until(&mut file, bytes, has_record))
            .at(path)?;
        Ok(Self::new(path, Box::new(Cursor::new(lines))))
    }

    /// The lines of any stream; `path` names it in errors.
    pub fn new(path: &Path, source: Box<dyn Read + Send + 'a>) -> Self {
        Self {
            path: path.into(),
            source,
            buffer: vec![0; CHUNK],
            pending: 0..0,
            ended: false,
            torn: false,
        }
    }

    /// The next line that is not blank. Bytes that are not UTF-8, and a torn compressed stream, are counted.
    pub fn next(&mut self, notes: &mut Notes) -> Result<Option<Line<'_>>> {
        while let Some(range) = self.advance()? {
            if !self.buffer[range.clone()].trim_ascii().is_empty() {
                let line = Line::of(self.buffer[range].trim_ascii());
                notes.add_if(Note::DamagedRecord, line.was_mended());
                return Ok(Some(line));
            }
        }
        notes.add_if(Note::DamagedRecord, std::mem::take(&mut self.torn));
        Ok(None)
    }

    /// The next run of whole lines, as raw bytes.
    pub fn next_block(&mut self) -> Result<Option<&[u8]>> {
        Ok(self.advance_block()?.map(|block| &self.buffer[block]))
    }

    fn advance_block(&mut self) -> Result<Option<std::ops::Range<usize>>> {
        let Some(first) = self.advance()? else {
            return Ok(None);
        };
        let more = memchr::memrchr(b'\n', &self.buffer[self.pending.clone()]);
        self.pending.start += more.map_or(0, |last| last + 1);
        Ok(Some(first.start..self.pending.start))
    }

    fn advance(&mut self) -> Result<Option<std::ops::Range<usize>>> {
        let mut searched = 0;
        loop {
            let start = self.pending.start;
            let end = self.pending.end;
            if let Some(offset) = memchr::memchr(b'\n', &self.buffer[start + searched..end]) {
                self.pending.start += searched + offset + 1;
                return Ok(Some(start..self.pending.start - 1));
            }
            if self.ended {
                self.pending.start = end;
                return Ok((start < end).then_some(start..end));
            }
            searched = end - start;
            self.fill()?;
        }
    }

    fn fill(&mut self) -> Result<()> {
        let held = self.pending.len();
        if held > LONGEST_LINE {
            let reason = format!("a line is over {} MB", LONGEST_LINE >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason)).at(&self.path);
        }
        if self.pending.start > 0 {
            self.buffer.copy_within(self.pending.clone(), 0);
        }
        if self.buffer.len() < held + CHUNK / 4 {
            self.buffer.resize(held + 2 * CHUNK, 0);
        }
        let count = match self.source.read(&mut self.buffer[held..]) {
            Ok(count) => count,
            // A decompressor's complaint, as opposed to the system's: what came before it is still good.
            Err(error)
                if error.raw_os_error().is_none()
                    && error.kind() != io::ErrorKind::FileTooLarge =>
            {
                self.torn = true;
                0
            }
            Err(error) => return Err(error).at(&self.path),
        };
        (self.pending, self.ended) = (0..held + count, count == 0);
        Ok(())
    }
}

/// The whole lines within the last `bytes` of an uncompressed file, which grow until they are `enough`.
pub fn tail_until(
    file: &mut File,
    mut bytes: u64,
    mut enough: impl FnMut(&[u8]) -> bool,
) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    loop {
        // One byte more tells whether the first line is whole.
        let start = length.saturating_sub(bytes + 1);
        let mut lines = vec![0; (length - start) as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut lines)?;
        if start > 0 {
            lines.drain(..memchr::memchr(b'\n', &lines).map_or(lines.len(), |end| end + 1));
        } else if !lines.starts_with(b"{") {
            files::decoded(Cursor::new(std::mem::take(&mut lines))).read_to_end(&mut lines)?;
        }
        if enough(&lines) || start == 0 || bytes > LONGEST_LINE as u64 {
            return Ok(lines);
        }
        bytes = (bytes + 1) * 4;
    }
}

/// What has to be written before a line can be added to a log: a line end, or nothing. `None` if the file does not end
/// in a whole record of plain UTF-8.
pub fn separator(path: &Path) -> Result<Option<&'static [u8]>> {
    const END: u64 = 4096;
    let mut file = File::open(path).at(path)?;
    let mut end = Vec::new();
    let start = file.metadata().at(path)?.len().saturating_sub(END);
    file.seek(SeekFrom::Start(start))
        .and_then(|_| file.read_to_end(&mut end))
        .at(path)?;
    let is_plain = path.extension().is_some_and(|kind| kind == "jsonl");
    let separator: &[u8] = if end.ends_with(b"\n") { b"" } else { b"\n" };
    Ok((is_plain && end.trim_ascii_end().ends_with(b"}")).then_some(separator))
}

/// The lines of a block, from the last to the first.
pub fn last_first(block: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut end = block.len();
    let starts = memchr::memrchr_iter(b'\n', block)
        .map(|at| at + 1)
        .chain([0]);
    starts.map(move |start| &block[start..std::mem::replace(&mut end, start)])
}

/// The lines of a block that hold a text. This is far quicker than parsing them all.
pub fn holding<'a>(block: &'a [u8], text: &'a Finder) -> impl Iterator<Item = Line<'a>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let found = from + text.find(&block[from..])?;
        let start = memchr::memrchr(b'\n', &block[..found]).map_or(0, |end| end + 1);
        from = memchr::memchr(b'\n', &block[found..]).map_or(block.len(), |offset| found + offset);
        Some(Line::of(&block[start..from]))
    })
}

/// One line of a log.
pub struct Line<'a>(Cow<'a, str>);

impl<'a> Line<'a> {
    /// These bytes, with U+FFFD for any that are not UTF-8.
    pub fn of(bytes: &'a [u8]) -> Self {
        Self(
            simdutf8::basic::from_utf8(bytes)
                .map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed),
        )
    }

    fn was_mended(&self) -> bool {
        matches!(self.0, Cow::Owned(_))
    }

    /// The line as written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The first member with this quoted key, as written: key, colon and value.
    pub fn member(&self, quoted_key: &str) -> Option<&str> {
        let member = &self.0[self.0.find(quoted_key)?..];
        let (_, rest) = member.split_once(':')?;
        let value = leading::<&Raw>(rest)?.get();
        Some(&member[..member.len() - rest.trim_start().len() + value.len()])
    }

    /// Remembers the type of this line's unknown record, which is at a JSON pointer.
    pub fn name_unknown(&self, pointer: &str, notes: &mut Notes) {
        let record: serde_json::Value = serde_json::from_str(&self.0).unwrap_or_default();
        if let Some(name) = record.pointer(pointer).and_then(|name| name.as_str()) {
            notes.remember_type(name);
        }
    }

    /// The line's record. From a damaged line, which is counted, every record that is still whole.
    pub fn records<'de, T: Deserialize<'de>>(
        &'de self,
        notes: &mut Notes,
    ) -> impl Iterator<Item = T> + use<'de, T> {
        self.records_or(None, notes)
    }

    /// The same, where its record may have been parsed already.
    pub fn records_or<'de, T: Deserialize<'de>>(
        &'de self,
        parsed: Option<T>,
        notes: &mut Notes,
    ) -> impl Iterator<Item = T> + use<'de, T> {
        let whole = parsed.or_else(|| serde_json::from_str(&self.0).ok());
        let mut salvaged = Vec::new();
        if whole.is_none() {
            notes.add(Note::DamagedRecord);
            salvaged = salvage(&self.0);
        }
        whole
            .into_iter()
            .chain(salvaged.into_iter().filter_map(parse))
    }
}

/// After a crash a client appends straight behind what it had written, so a line can hold whole records, then a torn
/// one or a run of zero bytes, then whole ones again.
fn salvage(line: &str) -> Vec<&Raw> {
    /// The values that a text starts with and, unless they are all of it, how far it had to be read.
    fn run(text: &str) -> (Vec<&Raw>, &str, Option<usize>) {
        let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&Raw>();
        let mut reach = None;
        let records = stream
            .by_ref()
            .map_while(|value| value.map_err(|error| reach = Some(error.column())).ok())
            .collect();
        (records, &text[stream.byte_offset()..], reach)
    }
    // Each level of nesting in the torn record has the line read once more, so the levels are bounded.
    const MAX_READINGS: usize = 16;
    let (records, rest, _) = run(line.trim_matches('\0'));
    let mut budget = MAX_READINGS * rest.len();
    for (start, _) in rest.match_indices("{\"") {
        match run(&rest[start..]) {
            (_, _, Some(reach)) if reach < budget => budget -= reach,
            (_, _, Some(_)) => break,
            // Of several values that end the line, the first may be a member of the torn record; typed parsing rejects it.
            (later, _, None) => return [records, later].concat(),
        }
    }
    records
}

/// A value that was left unparsed, as a `T` if it has that shape.
pub fn parse<'de, T: Deserialize<'de>>(raw: &'de Raw) -> Option<T> {
    serde_json::from_str(raw.get()).ok()
}

/// The value that a text starts with, if it is a `T`.
pub fn leading<'de, T: Deserialize<'de>>(text: &'de str) -> Option<T> {
    T::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()
}

/// Writes a record and its line end.
pub fn write(out: &mut impl Write, record: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, record)?;
    out.write_all(b"\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Deserialize)]
    struct Record {
        n: u32,
    }

    fn read(bytes: &[u8]) -> (Vec<u32>, usize) {
        let mut numbers = Vec::new();
        let mut notes = Notes::default();
        let mut lines = Lines::new(Path::new("log"), files::decoded(bytes));
        while let Some(line) = lines.next(&mut notes).unwrap() {
            numbers.extend(line.records(&mut notes).map(|record: Record| record.n));
        }
        (numbers, notes.count(Note::DamagedRecord))
    }

    #[test]
    fn a_log_saved_on_windows_is_not_damaged() {
        assert_eq!(
            read(b"\xEF\xBB\xBF{\"n\":1}\r\n\r\n  \r\n{\"n\":2}"),
            (vec![1, 2], 0)
        );
    }

    #[test]
    fn whole_records_are_saved_from_damaged_lines() {
        assert_eq!(read(b"{\"n\":1}{\"n\":2}\n"), (vec![1, 2], 1));
        assert_eq!(
            read(b"{\"n\":1,\"text\":\"cut{\"n\":2}\n{\"n\":3"),
            (vec![2], 2)
        );
        assert_eq!(read(b"{\"n\":1}\0\0\0{\"n\":2}\nnull\n"), (vec![1, 2], 2));
        assert_eq!(read(b"{\"n\":1,\"text\":\"\xFF\"}\n"), (vec![1], 1));
    }

    #[test]
    fn a_record_is_saved_from_behind_a_torn_one_with_any_number_of_members() {
        let torn = format!(
            "{{\"list\":[{}{{\"text\":\"cut{{\"n\":2}}",
            "{\"a\":1},".repeat(1000)
        );
        assert_eq!(read(torn.as_bytes()), (vec![2], 1));
    }

    #[test]
    fn a_tail_grows_until_it_holds_a_whole_record() {
        let long = "x".repeat(1000);
        let file = tempfile::NamedTempFile::new().unwrap();
        for end in ["", "\n", "\n\n{\"n\":3"] {
            std::fs::write(
                &file,
                format!(
                    "{}{{\"text\":\"{long}\",\"n\":2}}{end}",
                    "{\"n\":1}\n".repeat(9000)
                ),
            )
            .unwrap();
            let mut lines = Lines::tail(file.path(), 16).unwrap();
            let notes = &mut Notes::default();
            let mut numbers = vec![];
            while let Some(line) = lines.next(notes).unwrap() {
                numbers.extend(line.records(notes).map(|record: Record| record.n));
            }
            assert!(numbers.ends_with(&[2]) && numbers.len() < 500, "{end:?}");
        }
    }

    #[test]
    fn a_line_may_be_longer_than_the_buffer() {
        let log = format!(
            "{{\"n\":1}}\n{{\"text\":\"{}\",\"n\":2}}\n{{\"n\":3}}\n",
            "é".repeat(5 * CHUNK)
        );
        assert_eq!(read(log.as_bytes()), (vec![1, 2, 3], 0));
    }
}
