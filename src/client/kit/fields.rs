//! Members of records that may be absent or of any type. Clients change their records and never rewrite the stored
//! ones, so one odd member must not cost the rest.

use std::fmt;
use std::marker::PhantomData;

use memchr::memmem;
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, de};

use crate::storage::jsonl;
use crate::ucf::{Json, Note, Notes, Raw, RawTime, Text, Timestamp};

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
        self.source()
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
            .unwrap_or_default()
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
        Some(if word.contains('\\') {
            self.text()?.to_string()
        } else {
            word.into()
        })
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
        self.after(quoted_key)
            .and_then(jsonl::leading)
            .unwrap_or_default()
    }

    /// All the JSON from that member's value on. No string can hold the key, since its quotes would be escaped there.
    pub fn after(self, quoted_key: &str) -> Option<&'a str> {
        let json = self.source();
        let mut rests =
            memmem::find_iter(json.as_bytes(), quoted_key).map(|at| &json[at + quoted_key.len()..]);
        rests
            .find_map(|rest| rest.trim_start().strip_prefix(':'))
            .map(str::trim_start)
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
        field
            .text()
            .map(Self::Text)
            .or_else(|| field.parse())
            .unwrap_or_default()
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
                let blocks =
                    Vec::<Option<B>>::deserialize(de::value::SeqAccessDeserializer::new(list))?;
                Ok(Content::Blocks(blocks.into_iter().flatten().collect()))
            }
        }
        deserializer.deserialize_bytes(Either(PhantomData))
    }
}

/// A field that reads as absent when it is not a `T`, so that it never costs its record. Use it with
/// `#[serde(default)]`, and for small values: it reads them twice.
pub struct Lenient<T>(pub Option<T>);

impl<T> Lenient<T> {
    pub fn get(&self) -> Option<&T> {
        self.0.as_ref()
    }

    pub fn is(&self, expected: &str) -> bool
    where
        T: AsRef<str>,
    {
        self.get().is_some_and(|value| value.as_ref() == expected)
    }
}

impl<T> Default for Lenient<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&Raw>::deserialize(deserializer).map(|raw| Self(jsonl::parse(raw)))
    }
}

/// A detail of an unexpected shape is left out, so that it does not cost its record.
pub fn lenient<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    <&Raw>::deserialize(deserializer).map(|raw| jsonl::parse(raw).unwrap_or_default())
}

/// Whether a value is `true`.
#[derive(Clone, Copy, Default)]
pub struct Flag(pub bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&Raw>::deserialize(deserializer).map(|raw| Self(raw.get() == "true"))
    }
}

/// A string, or any other value as its JSON.
#[derive(Default)]
pub struct Words(pub Option<Text>);

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Option::<&Raw>::deserialize(deserializer)?;
        Ok(Self(raw.map(|raw| {
            Text::from_raw(raw).unwrap_or_else(|| Json::from_raw(raw).as_str().into())
        })))
    }
}

/// A record's time.
#[derive(Clone, Copy, Default)]
pub struct When {
    pub time: Option<Timestamp>,
    unreadable: bool,
}

impl When {
    /// The time, counting one that is there but unreadable.
    pub fn noted(self, notes: &mut Notes) -> Option<Timestamp> {
        notes.add_if(Note::UnreadableTime, self.unreadable);
        self.time
    }
}

impl<'de> Deserialize<'de> for When {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stamp = Option::<RawTime>::deserialize(deserializer)?;
        let time = stamp.and_then(RawTime::time);
        Ok(Self {
            time,
            unreadable: stamp.is_some() && time.is_none(),
        })
    }
}

/// One object or a list of them, read in the same pass as their record.
pub struct Objects<T>(pub Vec<T>);

impl<T> Objects<T> {
    pub fn first(&self) -> Option<&T> {
        self.0.first()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }

    /// A field of the first object.
    pub fn get<'a>(&self, field: impl FnOnce(&T) -> Field<'a>) -> Field<'a> {
        self.first().map(field).unwrap_or_default()
    }
}

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Objects<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer
            .deserialize_any(AnyShape(PhantomData))
            .map(Self)
    }
}

struct AnyShape<T>(PhantomData<T>);

macro_rules! no_objects_in {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<Vec<T>, E> {
            Ok(Vec::new())
        }
    )*};
}

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for AnyShape<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<Vec<T>, M::Error> {
        Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
    }

    fn visit_seq<S: de::SeqAccess<'de>>(self, mut list: S) -> Result<Vec<T>, S::Error> {
        let mut all = Vec::new();
        while let Some(Objects(objects)) = list.next_element()? {
            all.extend(objects);
        }
        Ok(all)
    }

    no_objects_in!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}
