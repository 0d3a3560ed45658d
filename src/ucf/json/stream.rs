//! Splits a stream into its documents.

use std::io::{self, BufRead, BufReader, Read};

use serde::Deserialize;
use serde::de::IgnoredAny;

/// A document is held in memory while it is read.
const LARGEST: u64 = 4 << 30;

/// The documents in a stream, each in any layout and starting on a line of its own. A damaged one costs no other.
pub struct Documents<R> {
    reader: BufReader<R>,
    /// The first line of the next document.
    ahead: Vec<u8>,
    /// A whole document that was read as a part of the damaged one before it.
    swallowed: Option<Vec<u8>>,
}

impl<R: Read> Documents<R> {
    /// The documents in a stream of UTF-8.
    pub fn new(reader: R) -> Self {
        Self {
            reader: BufReader::with_capacity(256 * 1024, reader),
            ahead: Vec::new(),
            swallowed: None,
        }
    }

    fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        if let Some(document) = self.swallowed.take() {
            return Ok(Some(document));
        }
        let mut text = std::mem::take(&mut self.ahead);
        // The lines that open an object of this document, unless it was cut short and they open the next.
        let mut doubtful = Vec::new();
        loop {
            let start = text.len();
            let Some(room) = LARGEST.checked_sub(start as u64) else {
                let reason = format!("a document is over {} GB", LARGEST >> 30);
                return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
            };
            if self
                .reader
                .by_ref()
                .take(room + 1)
                .read_until(b'\n', &mut text)?
                == 0
            {
                break;
            }
            if !text[start..].trim_ascii_start().starts_with(b"{") {
                continue;
            }
            match text[..start].trim_ascii_end().last() {
                None => {}
                // Inside a document, only these can come before an object.
                Some(b'[' | b',' | b':') => doubtful.extend((text[start] == b'{').then_some(start)),
                Some(_) => {
                    self.ahead = text.split_off(start);
                    break;
                }
            }
        }
        if !doubtful.is_empty() && serde_json::from_slice::<IgnoredAny>(&text).is_err() {
            let next = doubtful
                .into_iter()
                .rfind(|&start| serde_json::from_slice::<Document>(&text[start..]).is_ok());
            self.swallowed = next.map(|start| text.split_off(start));
        }
        Ok((!text.trim_ascii().is_empty()).then_some(text))
    }
}

/// Enough of a document to tell it from the objects inside one.
#[derive(Deserialize)]
struct Document {
    #[serde(rename = "messages")]
    _messages: IgnoredAny,
}

impl<R: Read> Iterator for Documents<R> {
    type Item = io::Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        let not_text = |_| {
            io::Error::new(
                io::ErrorKind::InvalidData,
                "it is not UTF-8 text (save it as UTF-8)",
            )
        };
        Some(
            self.read()
                .transpose()?
                .and_then(|bytes| String::from_utf8(bytes).map_err(not_text)),
        )
    }
}
