//! Field types that take any JSON value. Migrations never rewrite stored records, so one odd field must not cost the rest.

use serde::{Deserialize, Deserializer};

use crate::storage::jsonl::Lenient;
use crate::ucf::{Json, Note, Notes, Raw, Stamp, Text, Timestamp};

/// Short ways to look at a [`Lenient`] field.
pub trait Field<T> {
    fn get(&self) -> Option<&T>;

    fn is(&self, expected: &str) -> bool
    where
        T: AsRef<str>,
    {
        self.get().is_some_and(|value| value.as_ref() == expected)
    }
}

impl<T> Field<T> for Lenient<T> {
    fn get(&self) -> Option<&T> {
        self.0.as_ref()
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
