//! Strings that go from JSON to JSON without being unescaped.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use memchr::memmem::Finder;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, Deserializer as _};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use xxhash_rust::xxh3::Xxh3Default;

use super::Raw;

/// A string held as its JSON literal.
///
/// The escaping is canonical: only quotes, backslashes and control characters are escaped, and half a surrogate pair
/// has become U+FFFD. So equal strings have equal bytes, and a pattern without those characters matches the
/// [escaped](Self::escaped) form wherever it matches the characters.
///
/// It cannot be read through serde's buffering attributes (`tag`, `untagged`, `flatten`): use flat structs.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Text(Box<RawValue>);

impl Text {
    /// The string in `raw`, if it is one.
    pub fn from_raw(raw: &Raw) -> Option<Self> {
        raw.get()
            .starts_with('"')
            .then(|| Self::canonical(raw.to_owned()))
    }

    /// A string that `serde_json` has decoded as bytes.
    pub(crate) fn from_json_bytes(bytes: &[u8]) -> Self {
        mend(bytes).as_ref().into()
    }

    fn canonical(literal: Box<RawValue>) -> Self {
        if has_optional_escapes(literal.get()) {
            unescape(literal.get()).as_str().into()
        } else {
            Self(literal)
        }
    }

    /// Joins pieces of [escaped](Self::escaped) text. Each must be cut between escapes, not inside one.
    pub fn from_escaped(pieces: &[&str]) -> Self {
        let mut literal =
            String::with_capacity(pieces.iter().map(|piece| piece.len()).sum::<usize>() + 2);
        literal.push('"');
        literal.extend(pieces.iter().copied());
        literal.push('"');
        RawValue::from_string(literal).map_or_else(|_| pieces.concat().into(), Self)
    }

    /// Several texts as one, with a separator between them.
    pub fn join<'a>(texts: impl IntoIterator<Item = &'a Self>, separator: &str) -> Cow<'a, Self> {
        let texts: Vec<&Self> = texts.into_iter().collect();
        if let [only] = texts[..] {
            return Cow::Borrowed(only);
        }
        let separator = Self::from(separator);
        let pieces: Vec<&str> = texts
            .iter()
            .flat_map(|text| [separator.escaped(), text.escaped()])
            .skip(1)
            .collect();
        Cow::Owned(Self::from_escaped(&pieces))
    }

    /// This text between two others.
    pub fn wrapped(&self, before: &str, after: &str) -> Self {
        Self::from_escaped(&[
            Self::from(before).escaped(),
            self.escaped(),
            Self::from(after).escaped(),
        ])
    }

    /// The literal without its quotes: a line break is the two characters `\n`.
    pub fn escaped(&self) -> &str {
        let literal = self.0.get();
        &literal[1..literal.len() - 1]
    }

    /// The literal, quotes included.
    pub fn raw(&self) -> &Raw {
        &self.0
    }

    /// The characters. Borrowed when nothing in them is escaped.
    pub fn decode(&self) -> Cow<'_, str> {
        match memchr::memchr(b'\\', self.escaped().as_bytes()) {
            None => Cow::Borrowed(self.escaped()),
            Some(_) => Cow::Owned(serde_json::from_str(self.0.get()).unwrap_or_default()),
        }
    }

    /// The size in bytes, as escaped.
    pub fn len(&self) -> usize {
        self.escaped().len()
    }

    /// Whether it has no characters.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The escaped form from its first visible character on.
    pub fn opening(&self) -> &str {
        let mut rest = self.escaped().trim_start();
        while let Some(after) = ["\\n", "\\r", "\\t", "\\f", "\\u000b"]
            .iter()
            .find_map(|gap| rest.strip_prefix(gap))
        {
            rest = after.trim_start();
        }
        rest
    }

    /// Whether it is empty or only white space.
    pub fn is_blank(&self) -> bool {
        self.opening().is_empty()
    }
}

/// A digest of texts. Clients split, join and trim them, so only their visible characters count.
pub fn words<'a>(texts: impl Iterator<Item = &'a Text>) -> u64 {
    let mut hasher = Xxh3Default::new();
    for text in texts {
        for word in text.decode().split_whitespace() {
            hasher.write(word.as_bytes());
        }
    }
    hasher.finish()
}

/// Where each `\n` is in escaped text. The one in `src\\new.rs` is none.
pub fn line_ends(escaped: &str) -> impl Iterator<Item = usize> {
    let bytes = escaped.as_bytes();
    let mut next = 0;
    memchr::memchr_iter(b'\\', bytes).filter(move |&at| {
        let opens_escape = at >= next;
        if opens_escape {
            next = at + 2;
        }
        opens_escape && bytes.get(at + 1) == Some(&b'n')
    })
}

/// Whether JSON may spell a character in a way that `serde_json` would not.
pub(super) fn has_optional_escapes(json: &str) -> bool {
    static FINDERS: LazyLock<[Finder; 2]> =
        LazyLock::new(|| [Finder::new("\\u"), Finder::new("\\/")]);
    memchr::memchr(b'\\', json.as_bytes()).is_some_and(|first| {
        FINDERS
            .iter()
            .any(|finder| finder.find(&json.as_bytes()[first..]).is_some())
    })
}

/// Decodes a string literal as bytes, the one way in which `serde_json` lets half a surrogate pair through.
pub(super) fn unescape(literal: &str) -> String {
    struct Mended;
    impl de::Visitor<'_> for Mended {
        type Value = String;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(mend(bytes).into_owned())
        }
    }
    serde_json::Deserializer::from_str(literal)
        .deserialize_bytes(Mended)
        .unwrap_or_default()
}

/// `serde_json` gives half a surrogate pair as three bytes that are not UTF-8. They become one U+FFFD.
fn mend(bytes: &[u8]) -> Cow<'_, str> {
    const SURROGATE_LEAD: u8 = 0xED;
    let mark = |invalid: &[u8]| {
        if invalid.first() == Some(&SURROGATE_LEAD) {
            "\u{FFFD}"
        } else {
            ""
        }
    };
    match simdutf8::basic::from_utf8(bytes) {
        Ok(valid) => valid.into(),
        Err(_) => bytes
            .utf8_chunks()
            .flat_map(|chunk| [chunk.valid(), mark(chunk.invalid())])
            .collect(),
    }
}

impl From<&str> for Text {
    fn from(characters: &str) -> Self {
        Self(to_raw_value(characters).expect("every string has a JSON literal"))
    }
}

impl From<String> for Text {
    fn from(characters: String) -> Self {
        characters.as_str().into()
    }
}

impl Default for Text {
    fn default() -> Self {
        "".into()
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        if raw.get().starts_with('"') {
            Ok(Self::canonical(raw))
        } else {
            Err(de::Error::custom("expected a string"))
        }
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.escaped() == other.escaped()
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.escaped().hash(state);
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.decode())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.get())
    }
}

impl JsonSchema for Text {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(literal: &str) -> Text {
        serde_json::from_str(literal).unwrap()
    }

    #[test]
    fn every_spelling_of_a_string_is_equal() {
        assert_eq!(
            read(r#""\u003ca\/\u00e9\ud83d\ude42\u000a""#),
            Text::from("<a/é🙂\n")
        );
    }

    #[test]
    fn half_a_surrogate_pair_becomes_one_replacement_character() {
        assert_eq!(
            read(r#""a\ud83d b\ude42\ud83d\n""#).decode(),
            "a\u{FFFD} b\u{FFFD}\u{FFFD}\n"
        );
    }

    #[test]
    fn an_escaped_backslash_before_u_is_no_escape() {
        assert_eq!(read(r#""C:\\users""#).decode(), r"C:\users");
    }

    #[test]
    fn escaped_white_space_is_blank() {
        assert!(Text::from(" \r\n\t\u{a0}").is_blank());
        assert!(!Text::from("\\n").is_blank());
    }

    #[test]
    fn texts_join_without_being_decoded() {
        assert_eq!(
            Text::join([&"a\"".into(), &"b".into()], "\n")
                .wrapped("<", ">")
                .decode(),
            "<a\"\nb>"
        );
    }
}
