//! Splits a stream into its documents.

use std::io::{self, BufRead, BufReader, Read};

/// A document is held in memory while it is read.
const LARGEST: u64 = 4 << 30;

/// The documents in a stream, each in any layout and starting on a line of its own. A damaged one costs no other.
pub struct Documents<R> {
    reader: BufReader<R>,
    /// The first line of the next document.
    ahead: Vec<u8>,
}

impl<R: Read> Documents<R> {
    /// The documents in a stream of UTF-8.
    pub fn new(reader: R) -> Self {
        Self { reader: BufReader::with_capacity(256 * 1024, reader), ahead: Vec::new() }
    }

    fn read(&mut self) -> io::Result<Option<String>> {
        let mut text = std::mem::take(&mut self.ahead);
        loop {
            let start = text.len();
            let Some(room) = LARGEST.checked_sub(start as u64) else {
                let reason = format!("a document is over {} GB", LARGEST >> 30);
                return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
            };
            if self.reader.by_ref().take(room + 1).read_until(b'\n', &mut text)? == 0 {
                break;
            }
            // Inside a document, only these can come before an object.
            let is_inside = || matches!(text[..start].trim_ascii_end().last(), None | Some(b'[' | b',' | b':'));
            if text[start..].trim_ascii_start().starts_with(b"{") && !is_inside() {
                self.ahead = text.split_off(start);
                break;
            }
        }
        let not_text = |_| io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text (save it as UTF-8)");
        (!text.trim_ascii().is_empty()).then(|| String::from_utf8(text).map_err(not_text)).transpose()
    }
}

impl<R: Read> Iterator for Documents<R> {
    type Item = io::Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
