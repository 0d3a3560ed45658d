//! Field types that take any JSON value. Migrations never rewrite stored records, so one odd field must not cost the rest.

use serde::{Deserialize, Deserializer};

use crate::storage::jsonl;
use crate::ucf::{Json, Note, Notes, Raw, Stamp, Text, Timestamp};

/// A small value, if it has the expected shape.
#[derive(Clone)]
pub struct Maybe<T>(pub Option<T>);

impl<T> Default for Maybe<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Maybe<T> {
    pub fn get(&self) -> Option<&T> {
        self.0.as_ref()
    }
}

impl Maybe<String> {
    pub fn is(&self, expected: &str) -> bool {
        self.0.as_deref() == Some(expected)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Maybe<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&Raw>::deserialize(deserializer).map(|raw| Self(jsonl::parse(raw)))
    }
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
        Ok(Self(raw.map(|raw| Text::from_raw(raw).unwrap_or_else(|| Json::from_raw(raw).as_str().into()))))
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
        notes.add_many(Note::UnreadableTime, self.unreadable.into());
        self.time
    }
}

impl<'de> Deserialize<'de> for When {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stamp = Option::<Stamp>::deserialize(deserializer)?;
        let time = stamp.and_then(Stamp::time);
        Ok(Self { time, unreadable: stamp.is_some() && time.is_none() })
    }
}
