//! Loss is data: everything dropped or altered is counted by kind.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer};

/// One way in which a port differs from its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    // Reading
    DamagedRecord,
    UnknownRecord,
    NewerFormat,
    UnreadableTime,
    MissingHistory,
    UndoneTurn,
    AbandonedMessage,
    InjectedText,
    ClientNotice,
    UnreadableReasoning,
    UnreadableSummary,
    UnreadableMessage,
    OrphanResult,
    PartialResult,
    MissingAttachment,
    MissingChild,
    BlankText,
    // History
    MessageCut,
    CompactionRemoved,
    Fitted,
    OverWindow,
    // What providers accept
    SecretRedacted,
    UnansweredCall,
    EmptyResult,
    ResultCut,
    CallIdRewritten,
    ToolRenamed,
    ArgumentsWrapped,
    ForeignTool,
    CallSplit,
    PollFolded,
    OpeningAdded,
    AttachmentReplaced,
    // Writing
    ReasoningDropped,
    InterruptionDropped,
    ChildDropped,
    TimeAdjusted,
    MissingCwd,
}

impl Note {
    /// What was counted, and what became of it.
    pub fn describe(self) -> &'static str {
        match self {
            Self::DamagedRecord => "damaged records, saved as far as possible",
            Self::UnknownRecord => "records of an unknown type, skipped",
            Self::NewerFormat => "logs in a newer format than those tested",
            Self::UnreadableTime => "unreadable dates",
            Self::MissingHistory => "gaps where earlier history is missing from the source",
            Self::UndoneTurn => "turns that were undone in the source, left out",
            Self::AbandonedMessage => "other messages off the source's live branch, left out",
            Self::InjectedText => "instructions that the source's harness injected, left out",
            Self::ClientNotice => "error notices of the source client, left out",
            Self::UnreadableReasoning => "encrypted or empty reasoning blocks, left out",
            Self::UnreadableSummary => {
                "compactions whose summary only the source's provider can read"
            }
            Self::UnreadableMessage => {
                "encrypted messages between agents, replaced by a placeholder"
            }
            Self::OrphanResult => "results whose call is missing, kept as context",
            Self::PartialResult => "results that the source stores only in part",
            Self::MissingAttachment => "attachments whose bytes the source does not have",
            Self::MissingChild => "subagent sessions that could not be read",
            Self::BlankText => "blank text blocks, left out",
            Self::MessageCut => "messages cut by the history options",
            Self::CompactionRemoved => "compactions removed by the history options",
            Self::Fitted => "older messages that stay in the log, and reach the model as a digest",
            Self::OverWindow => "histories that are likely too large for the target's model",
            Self::SecretRedacted => "secrets, replaced by a marker",
            Self::UnansweredCall => "calls with no result, given one that says so",
            Self::EmptyResult => "empty results, given a text that says so",
            Self::ResultCut => "results cut to 64 KB",
            Self::CallIdRewritten => "call ids rewritten to legal, distinct ones",
            Self::ToolRenamed => "tool names rewritten to legal ones",
            Self::ArgumentsWrapped => {
                "arguments that providers refuse as they are, wrapped in an object"
            }
            Self::ForeignTool => "calls that match no tool of the target, kept as they are",
            Self::CallSplit => {
                "calls that change several places, split into the target's own edits"
            }
            Self::PollFolded => "polls of a running command, folded into its result",
            Self::OpeningAdded => {
                "opening messages added, since a history must start with the user"
            }
            Self::AttachmentReplaced => {
                "attachments that the target cannot take, replaced by a placeholder"
            }
            Self::ReasoningDropped => "reasoning blocks that the target has no place for",
            Self::InterruptionDropped => "interruption marks that the target has no place for",
            Self::ChildDropped => "subagent sessions left out",
            Self::TimeAdjusted => "times moved, since the target needs them in order",
            Self::MissingCwd => "project folders that do not exist here",
        }
    }
}

/// How often each [`Note`] applies. Serialized as `[{"kind","count"}]`, with `types` for unknown records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    counts: BTreeMap<Note, usize>,
    unknown_types: BTreeSet<String>,
    release: Option<String>,
}

impl Notes {
    /// Counts one.
    pub fn add(&mut self, note: Note) {
        self.add_many(note, 1);
    }

    /// Counts one if `applies`.
    pub fn add_if(&mut self, note: Note, applies: bool) {
        self.add_many(note, applies.into());
    }

    /// Counts several, or none.
    pub fn add_many(&mut self, note: Note, count: usize) {
        if count > 0 {
            *self.counts.entry(note).or_default() += count;
        }
    }

    /// Counts a record of an unknown type, and remembers the first few such types.
    pub fn add_unknown(&mut self, name: &str) {
        self.add(Note::UnknownRecord);
        self.remember_type(name);
    }

    /// Remembers the type of an unknown record that is counted elsewhere.
    pub(crate) fn remember_type(&mut self, name: &str) {
        const MAX_TYPES: usize = 8;
        if is_identifier(name) && self.unknown_types.len() < MAX_TYPES {
            self.unknown_types.insert(name.into());
        }
    }

    /// The types behind [`Note::UnknownRecord`].
    pub fn unknown_types(&self) -> impl Iterator<Item = &str> {
        self.unknown_types.iter().map(String::as_str)
    }

    /// Says which release of its client wrote what is being read.
    pub fn set_release(&mut self, release: Option<&str>) {
        if let Some(release) =
            release.filter(|new| self.release() != Some(new) && is_identifier(new))
        {
            self.release = Some(release.into());
        }
    }

    /// The last release that the session's records name.
    pub fn release(&self) -> Option<&str> {
        self.release.as_deref()
    }

    /// Counts all that `other` has counted.
    pub fn merge(&mut self, other: &Self) {
        for (note, count) in other.iter() {
            self.add_many(note, count);
        }
        for name in other.unknown_types() {
            self.remember_type(name);
        }
        self.set_release(other.release());
    }

    /// How often `note` was counted.
    pub fn count(&self, note: Note) -> usize {
        self.counts.get(&note).copied().unwrap_or_default()
    }

    /// Each note that applies, with its count.
    pub fn iter(&self) -> impl Iterator<Item = (Note, usize)> {
        self.counts.iter().map(|(note, count)| (*note, *count))
    }
}

/// Reports are not redacted, so they repeat nothing from a log but short names.
fn is_identifier(name: &str) -> bool {
    (1..=48).contains(&name.len())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-./:+".contains(&byte))
}

impl Serialize for Notes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Counted<'a> {
            kind: Note,
            count: usize,
            #[serde(skip_serializing_if = "Option::is_none")]
            types: Option<&'a BTreeSet<String>>,
        }
        let types = |kind| (kind == Note::UnknownRecord).then_some(&self.unknown_types);
        serializer.collect_seq(self.iter().map(|(kind, count)| Counted {
            kind,
            count,
            types: types(kind),
        }))
    }
}
