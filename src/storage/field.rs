//! Members of a record whose type is not known in advance.

use std::fmt;
use std::marker::PhantomData;

use memchr::memmem;
use serde::{Deserialize, Deserializer, de};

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

/// A message's content, which is a string or a list of blocks. A `null` among those is skipped.
pub enum Content<B> {
    Text(Text),
    Blocks(Vec<B>),
}

impl<B> Default for Content<B> {
    fn default() -> Self {
        Self::Blocks(Vec::new())
    }
}

impl<'a, B: Deserialize<'a>> From<Field<'a>> for Content<B> {
    fn from(field: Field<'a>) -> Self {
        field.text().map(Self::Text).or_else(|| field.parse()).unwrap_or_default()
    }
}

/// Asking `serde_json` for bytes is the one way to get a string or a list in a single pass, half surrogates included.
impl<'de, B: Deserialize<'de>> Deserialize<'de> for Content<B> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<B>(PhantomData<B>);
        impl<'de, B: Deserialize<'de>> de::Visitor<'de> for Either<B> {
            type Value = Content<B>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string or a list of blocks")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(Content::Text(Text::from_json_bytes(bytes)))
            }

            fn visit_seq<S: de::SeqAccess<'de>>(self, list: S) -> Result<Self::Value, S::Error> {
                let blocks = Vec::<Option<B>>::deserialize(de::value::SeqAccessDeserializer::new(list))?;
                Ok(Content::Blocks(blocks.into_iter().flatten().collect()))
            }
        }
        deserializer.deserialize_bytes(Either(PhantomData))
    }
}
