//! Most of a rollout repeats what other lines say. Those lines are told by their first bytes, and never parsed.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;
use serde::de::IntoDeserializer;

use crate::clients::codex::changes::Changes;
use crate::clients::codex::records::{Channel, Type};
use crate::ucf::Note;

/// What a line is.
pub struct LinePrefix<'a> {
    pub channel: Channel,
    /// The type of the payload or, for `item_completed`, of its item.
    pub kind: Type,
    /// What follows that type.
    rest: &'a str,
}

impl<'a> LinePrefix<'a> {
    const START: &'static str = r#"{"timestamp":""#;

    /// `None` unless the line is laid out as Codex writes it.
    pub fn at(line: &'a str) -> Option<Self> {
        fn named<'de, T: Deserialize<'de>>(name: &str) -> Option<T> {
            T::deserialize(IntoDeserializer::<serde::de::value::Error>::into_deserializer(name))
                .ok()
        }
        /// The rest of a string, and what follows its closing quote.
        fn word(text: &str) -> Option<(&str, &str)> {
            memchr::memchr(b'"', text.as_bytes()).map(|end| (&text[..end], &text[end + 1..]))
        }
        let (_, mut rest) = word(line.strip_prefix(Self::START)?)?;
        if let Some(number) = rest.strip_prefix(r#","ordinal":"#) {
            rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
        }
        let (channel, rest) = word(rest.strip_prefix(r#","type":""#)?)?;
        let channel = named(channel)?;
        if !matches!(channel, Channel::ResponseItem | Channel::EventMsg) {
            return Some(Self {
                channel,
                kind: Type::Unknown,
                rest,
            });
        }
        let (mut kind, mut rest) = word(rest.strip_prefix(r#","payload":{"type":""#)?)?;
        if kind == "item_completed" {
            let (key, item) = rest.split_once('{')?;
            (kind, rest) = word(
                item.strip_prefix(r#""type":""#)
                    .filter(|_| key.ends_with(r#""item":"#))?,
            )?;
        }
        Some(Self {
            channel,
            kind: named(kind)?,
            rest,
        })
    }

    /// Whether the first few members after the type include this one.
    pub fn opens_with(&self, member: &str) -> bool {
        self.rest[..self.rest.floor_char_boundary(112)].contains(member)
    }

    /// What is left out with the line, if it is a response item that is never carried.
    pub fn loss(&self) -> Option<Note> {
        match (self.channel, self.kind) {
            (Channel::ResponseItem, Type::Message) if self.opens_with(r#""role":"developer""#) => {
                Some(Note::InjectedText)
            }
            (Channel::ResponseItem, Type::Reasoning)
                if self.opens_with(r#""summary":[],"content":null"#) =>
            {
                Some(Note::UnreadableReasoning)
            }
            _ => None,
        }
    }

    /// Whether the record of a patch says nothing that the patch does not.
    pub fn only_adds_files(&self) -> bool {
        let has =
            |member: &str| memchr::memmem::find(self.rest.as_bytes(), member.as_bytes()).is_some();
        (has(r#""success":true"#) || has(r#""status":"completed""#))
            && !Changes::may_have_diffs(self.rest)
    }

    /// Whether the line looks like one whole record. A torn one may have a record of value behind it.
    pub fn is_whole(&self) -> bool {
        static START: LazyLock<Finder> = LazyLock::new(|| Finder::new(LinePrefix::START));
        self.rest.ends_with('}') && START.find(self.rest.as_bytes()).is_none()
    }
}
