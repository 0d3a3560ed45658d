//! Splits a stream into its documents.

use std::io::{self, BufRead, BufReader, Read};

use serde::de::IgnoredAny;

/// The documents in a stream: one in any layout, or many as JSON Lines.
pub struct Documents<R> {
    reader: BufReader<R>,
    started: bool,
}

impl<R: Read> Documents<R> {
    /// The documents in a stream of UTF-8.
    pub fn new(reader: R) -> Self {
        Self { reader: BufReader::with_capacity(256 * 1024, reader), started: false }
    }

    fn read(&mut self) -> io::Result<Option<String>> {
        let mut text = String::new();
        while text.trim_start().is_empty() {
            if self.reader.read_line(&mut text)? == 0 {
                return Ok(None);
            }
        }
        if !std::mem::replace(&mut self.started, true) && serde_json::from_str::<IgnoredAny>(&text).is_err() {
            self.reader.read_to_string(&mut text)?;
        }
        Ok(Some(text))
    }
}

impl<R: Read> Iterator for Documents<R> {
    type Item = io::Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
