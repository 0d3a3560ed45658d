//! Times, as logs and people write them.

use std::fmt;
use std::time::SystemTime;

use chrono::{DateTime, NaiveDate, NaiveDateTime, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Note, Notes, Raw, Text};

const YEAR_10000: i64 = 253_402_300_800_000;

/// Milliseconds since 1970, in UTC. It is displayed and serialized as `2026-03-04T10:00:00.000Z`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The present moment.
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// Reads every spelling that has one meaning. A time without a zone is in UTC.
    pub fn parse(written: &str) -> Option<Self> {
        // Anything earlier is some program's zero value, and could not be written as the number that clients store.
        Self::of_any_year(written.trim()).filter(|time| (0..YEAR_10000).contains(&time.0))
    }

    fn of_any_year(written: &str) -> Option<Self> {
        const ZONED: [&str; 3] = [
            "%Y-%m-%d %H:%M:%S%.f %#z",
            "%Y-%m-%d %H:%M %#z",
            "%Y%m%d %H%M%S%.f %#z",
        ];
        const PLAIN: [&str; 3] = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y%m%d %H%M%S%.f"];
        const DAYS: [&str; 5] = ["%Y-%m-%d", "%Y%m%d", "%d %B %Y", "%B %d, %Y", "%d-%b-%Y"];
        if let Ok(time) =
            DateTime::parse_from_rfc3339(written).or_else(|_| DateTime::parse_from_rfc2822(written))
        {
            return Some(Self(time.timestamp_millis()));
        }
        // As an epoch, 20260304 would lie in 1970 and 20260304100000 in the year 2612.
        let is_compact = written.starts_with("20") && matches!(written.len(), 8 | 14);
        if let Some(number) = written
            .parse()
            .ok()
            .filter(|_| !is_compact || written.contains('.'))
        {
            return Self::from_number(number);
        }
        let year_first = written
            .get(..4)
            .is_some_and(|year| year.bytes().all(|digit| digit.is_ascii_digit()));
        let text = match year_first {
            true => written
                .to_uppercase()
                .replace("UTC", "Z")
                .replace('T', " ")
                .replace('/', "-"),
            false if written.contains(char::is_alphabetic) => written.to_owned(),
            false => return None,
        };
        let zoned = ZONED
            .iter()
            .find_map(|form| Some(DateTime::parse_from_str(&text, form).ok()?.naive_utc()));
        let time = zoned
            .or_else(|| {
                PLAIN
                    .iter()
                    .find_map(|form| NaiveDateTime::parse_from_str(&text, form).ok())
            })
            .or_else(|| {
                DAYS.iter()
                    .find_map(|form| Some(NaiveDate::parse_from_str(&text, form).ok()?.into()))
            })?;
        Some(Self(time.and_utc().timestamp_millis()))
    }

    /// Epoch seconds or milliseconds: no agent ran before 1973, where the two ranges meet.
    fn from_number(number: f64) -> Option<Self> {
        let millis = if number < 1e11 {
            number * 1000.0
        } else {
            number
        };
        millis.is_finite().then_some(Self(millis.round() as i64))
    }

    /// Whole seconds since 1970.
    pub fn seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }

    /// The calendar time.
    pub fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(DateTime::<Utc>::from(time).timestamp_millis())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.utc().to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.utc().to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<Raw>::deserialize(deserializer)?;
        RawTime(Some(&raw)).time().ok_or_else(|| {
            serde::de::Error::custom(format!(
                "the date {raw} is unreadable or ambiguous (write 2026-03-04T10:00:00Z)"
            ))
        })
    }
}

/// A record's time as written, parsed only when asked for. A bad one never costs its record.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct RawTime<'a>(#[serde(borrow)] Option<&'a Raw>);

impl RawTime<'_> {
    /// The time, if there is a readable one.
    pub fn time(self) -> Option<Timestamp> {
        let raw = self.0?;
        Timestamp::parse(raw.get().trim_matches('"'))
            .or_else(|| Timestamp::parse(&Text::from_raw(raw)?.decode()))
    }

    /// The time, counting one that is there but unreadable.
    pub fn noted(self, notes: &mut Notes) -> Option<Timestamp> {
        let time = self.time();
        if time.is_none() && self.0.is_some() {
            notes.add(Note::UnreadableTime);
        }
        time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unambiguous_spelling_is_the_same_time() {
        let spellings = [
            "2026-03-04T10:00:00Z",
            "2026-03-04 11:00:00+01:00",
            "2026-03-04T11:00:00.000+0100",
            "2026-03-04t10:00:00",
            "2026/03/04 10:00",
            "2026-03-04 10:00:00 UTC",
            "Wed, 04 Mar 2026 10:00:00 GMT",
            "20260304T100000Z",
            "20260304100000",
            "1772618400",
            "1772618400000",
        ];
        for spelling in spellings {
            assert_eq!(
                Timestamp::parse(spelling),
                Some(Timestamp(1_772_618_400_000)),
                "{spelling}"
            );
        }
    }

    #[test]
    fn eight_digits_are_a_day_and_the_year_one_is_no_time() {
        assert_eq!(
            Timestamp::parse("20260304"),
            Timestamp::parse("2026-03-04T00:00:00Z")
        );
        assert_eq!(Timestamp::parse("0001-01-01T00:00:00Z"), None);
    }

    #[test]
    fn a_date_with_two_meanings_is_not_guessed() {
        assert_eq!(Timestamp::parse("03/04/2026"), None);
        assert_eq!(Timestamp::parse("03-04-26"), None);
    }
}
