//! The lines of a log, in formats v0 to v4. The same types are read, written and checked.

use std::path::Path;

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::data::{
    Bracket, CompactionSummary, EndSeed, Message, Place, Route, Span, Stepped, Subagent, Title,
    ToolCall, TurnEnd,
};
use crate::Result;
use crate::client::kit::fields::lenient;
use crate::storage::jsonl::{self, Lines};
use crate::ucf::{Notes, Raw, RawTime, Timestamp};

/// A log's first line. Times are [`RawTime`]s when read, and milliseconds when written.
#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Header<T> {
    pub r#type: String,
    #[serde(default, deserialize_with = "lenient")]
    pub version: u32,
    pub id: String,
    pub created_at: T,
    pub cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_session: Option<String>,
    #[serde(
        default,
        deserialize_with = "lenient",
        skip_serializing_if = "Option::is_none"
    )]
    pub is_seeded: Option<bool>,
    /// How many events a fork copied, up to v1.
    #[serde(default, deserialize_with = "lenient", skip_serializing)]
    pub seed_length: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    #[serde(default, deserialize_with = "lenient")]
    pub delegation_depth: Option<usize>,
}

impl<'a> Header<RawTime<'a>> {
    /// The header, if the line is one. Those of pi and omp have the same type, but neither a depth nor `createdAt`.
    pub fn parse(line: &'a str) -> Option<Self> {
        let header: Self = serde_json::from_str(line).ok()?;
        let is_dsh = header.delegation_depth.is_some() || header.created_at.time().is_some();
        (header.r#type == "session" && is_dsh).then_some(header)
    }
}

impl Header<Option<Timestamp>> {
    /// The header of a log, if its first line is one.
    pub fn read(log: &Path) -> Result<Option<Self>> {
        let mut lines = Lines::open(log)?;
        let line = lines.next(&mut Notes::default())?;
        let header = line.as_ref().and_then(|line| Header::parse(line.as_str()));
        Ok(header.map(
            |Header {
                 id,
                 created_at,
                 parent_session,
                 origin,
                 ..
             }| Self {
                id,
                created_at: created_at.time(),
                parent_session,
                origin,
                ..Self::default()
            },
        ))
    }
}

impl<T> Header<T> {
    /// The parent, if this is a subagent. A fork names one too, but is a session of its own.
    pub fn parent(&self) -> Option<&str> {
        self.parent_session
            .as_deref()
            .filter(|_| self.origin.as_deref() == Some("subagent"))
    }
}

/// Every later line.
pub struct Event<'a, T = RawTime<'a>> {
    /// Missing in the rows into which v0 packs stream deltas.
    pub seq: Option<u64>,
    pub time: T,
    pub body: Body<'a>,
    pub surface_op: Option<SurfaceOp>,
    /// The events that a checkpoint stands on. It is never read.
    pub sources: Vec<u64>,
}

/// Names each type of event once, with the shape of its `data`.
macro_rules! bodies {
    ($($name:literal => $variant:ident($data:ty),)*) => {
        #[derive(Serialize)]
        #[serde(untagged)]
        pub enum Body<'a> {
            $($variant($data),)*
            Bookkeeping,
            Unknown,
        }

        impl Body<'_> {
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                    Self::Bookkeeping | Self::Unknown => "other",
                }
            }
        }

        impl<'de> DeserializeSeed<'de> for DataOf<'_> {
            type Value = Body<'de>;

            fn deserialize<D: Deserializer<'de>>(self, data: D) -> Result<Body<'de>, D::Error> {
                match self.0 {
                    $($name => Deserialize::deserialize(data).map(Body::$variant),)*
                    // Two names that the first releases used.
                    "compact/summary" => Deserialize::deserialize(data).map(Body::Summary),
                    "steering/message" => Stepped::deserialize(data).map(|mut old| Body::Input(old.take_message())),
                    other => IgnoredAny::deserialize(data).map(|_| skipped(other)),
                }
            }
        }
    };
}

bodies! {
    "turn/start" => TurnStart(Place),
    "turn/end" => TurnEnd(TurnEnd),
    "step/start" => StepStart(Place),
    "step/end" => StepEnd(Place),
    "system/message" => System(Stepped<'a>),
    "developer/message" => Developer(Stepped<'a>),
    "user/message" => Input(Message<'a>),
    "assistant/message" => Reply(Stepped<'a>),
    "tool/call" => Call(ToolCall<'a>),
    "tool/result" => Result(Stepped<'a>),
    "compaction/start" => CompactionStart(Bracket),
    "compaction/summary" => Summary(CompactionSummary<'a>),
    "compaction/end" => CompactionEnd(Bracket),
    "session/title" => Title(Title<'a>),
    "session/end-seed" => EndSeed(EndSeed),
    "subagent/descriptor" => Descriptor(Subagent),
    "subagent/catalog" => Catalog(Subagent),
    "model/selection" => Model(Route),
}

/// Reads the `data` of an event of this type.
struct DataOf<'t>(&'t str);

/// The list of types grows within a format, so bookkeeping is known by its family.
fn skipped<'a>(name: &str) -> Body<'a> {
    const FAMILIES: &str = "assistant text-chunks reasoning-chunks tool-call-chunks agent request job session tool \
        session-log-deepseek agent-preset approval command compaction deliverables feedback goal hook image llm model \
        permission plan sandbox schedule subagent team todo tool-workflow web workspace \
        working-directory compact mode";
    let family = name.split('/').next();
    if FAMILIES.split(' ').any(|known| Some(known) == family) {
        Body::Bookkeeping
    } else {
        Body::Unknown
    }
}

impl<'de> Deserialize<'de> for Event<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EventVisitor)
    }
}

/// Parses `data` in the same pass as `type` where that comes first, as it does in all that DSH writes.
struct EventVisitor;

impl<'de> de::Visitor<'de> for EventVisitor {
    type Value = Event<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an event")
    }

    fn visit_map<M: de::MapAccess<'de>>(self, mut map: M) -> Result<Event<'de>, M::Error> {
        #[derive(Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);
        let mut name = None::<Name>;
        let mut body = None;
        let mut early_data = None::<&Raw>;
        let mut seq = None;
        let mut time = RawTime::default();
        let mut surface_op = None;
        while let Some(Name(key)) = map.next_key()? {
            match (&*key, &name) {
                ("type", _) => name = Some(map.next_value()?),
                ("data", Some(Name(name))) => body = Some(map.next_value_seed(DataOf(name))?),
                ("data", None) => early_data = Some(map.next_value()?),
                ("seq", _) => seq = jsonl::parse(map.next_value()?),
                ("time", _) => time = map.next_value()?,
                ("surfaceOp", _) => surface_op = SurfaceOp::parse(map.next_value()?),
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        let Name(name) = name.ok_or_else(|| de::Error::missing_field("type"))?;
        let body = match early_data {
            Some(data) => DataOf(&name).deserialize(data).map_err(de::Error::custom)?,
            None => body.unwrap_or(Body::Unknown),
        };
        Ok(Event {
            seq,
            time,
            body,
            surface_op,
            sources: Vec::new(),
        })
    }
}

impl Serialize for Event<'_, i64> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("type", self.body.name())?;
        map.serialize_entry("seq", &self.seq)?;
        map.serialize_entry("time", &self.time)?;
        map.serialize_entry("data", &self.body)?;
        if !self.sources.is_empty() {
            map.serialize_entry("sourceEventSeqs", &self.sources)?;
        }
        if let Some(op) = &self.surface_op {
            map.serialize_entry("surfaceOp", op)?;
        }
        map.end()
    }
}

/// How a message enters the model's context.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SurfaceOp {
    Append,
    #[serde(untagged)]
    Replace(Replace),
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(tag = "op", rename_all_fields = "camelCase")]
pub enum Replace {
    #[serde(rename = "replace")]
    FromV3 {
        #[serde(alias = "start")]
        start_seq: u64,
        #[serde(alias = "end")]
        end_seq: u64,
    },
    #[serde(rename = "replace", skip_deserializing)]
    UpToV2 { start: u64, end: u64 },
}

impl SurfaceOp {
    fn parse(raw: &Raw) -> Option<Self> {
        if raw.get() == r#""append""# {
            Some(Self::Append)
        } else {
            jsonl::parse(raw).map(Self::Replace)
        }
    }

    /// What it replaces, if anything.
    pub fn span(self) -> Option<Span> {
        use Replace::{FromV3, UpToV2};
        let Self::Replace(
            FromV3 {
                start_seq: start,
                end_seq: end,
            }
            | UpToV2 { start, end },
        ) = self
        else {
            return None;
        };
        Some(Span { start, end })
    }
}

/// DSH refuses a time before 1970.
pub fn millis(time: impl Into<Option<Timestamp>>) -> i64 {
    time.into().unwrap_or_default().0.max(0)
}
