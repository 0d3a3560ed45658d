//! A member of a record that is parsed only when it is needed.

use memchr::memmem;
use serde::Deserialize;

use super::jsonl;
use crate::ucf::{Json, Raw, Text};

/// A member that may be absent or of any type, so that a surprise in it never costs its record.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct Field<'a>(#[serde(borrow)] pub Option<&'a Raw>);

impl<'a> Field<'a> {
    /// Whether it is there, and not `null`.
    pub fn exists(self) -> bool {
        self.0.is_some()
    }

    /// The JSON as written.
    pub fn source(self) -> &'a str {
        self.0.map_or("", Raw::get)
    }

    /// An id or a keyword, in which nothing is ever escaped. Empty if it is not a string.
    pub fn word(self) -> &'a str {
        self.source().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
    }

    /// Whether it is `true`.
    pub fn is_true(self) -> bool {
        self.source() == "true"
    }

    /// A string.
    pub fn text(self) -> Option<Text> {
        Text::from_raw(self.0?)
    }

    /// A string that is not empty.
    pub fn string(self) -> Option<String> {
        let word = Some(self.word()).filter(|word| !word.is_empty())?;
        Some(if word.contains('\\') { self.text()?.to_string() } else { word.into() })
    }

    /// Any value.
    pub fn json(self) -> Option<Json> {
        self.0.map(Json::from_raw)
    }

    /// A value of this shape.
    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        jsonl::parse(self.0?)
    }

    /// The first member with this quoted key, at any depth, found without parsing what surrounds it.
    pub fn find(self, quoted_key: &str) -> Self {
        self.after(quoted_key).and_then(jsonl::leading).unwrap_or_default()
    }

    /// All the JSON from that member's value on. No string can hold the key, since its quotes would be escaped there.
    pub fn after(self, quoted_key: &str) -> Option<&'a str> {
        let json = self.source();
        let mut rests = memmem::find_iter(json.as_bytes(), quoted_key).map(|at| &json[at + quoted_key.len()..]);
        rests.find_map(|rest| rest.trim_start().strip_prefix(':')).map(str::trim_start)
    }
}
