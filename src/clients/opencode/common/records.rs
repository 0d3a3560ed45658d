//! Sessions, messages and parts as they are stored, in a database row, a file of the legacy tree or an export.

use serde::Deserialize;

use crate::client::Summary;
use crate::client::kit::fields::{Flag, Lenient, When, Words};
use crate::storage::jsonl::Line;
use crate::ucf::{Json, Note, Notes, Session, Text, Timestamp, Usage};

/// A session without its messages.
#[derive(Clone, Default)]
pub struct Header {
    pub id: String,
    pub parent: Option<String>,
    pub title: Option<String>,
    pub directory: Option<String>,
    pub model: Option<String>,
    pub revert: Option<Revert>,
    /// The release that began it.
    pub release: Option<String>,
    /// zcode only: what kind of session it is.
    pub task_type: Option<String>,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
}

impl Header {
    pub fn summary(self) -> Summary {
        let Self {
            title,
            directory: cwd,
            model,
            created_at,
            updated_at,
            ..
        } = self;
        Summary {
            title,
            cwd,
            model,
            created_at,
            updated_at,
            ..Summary::default()
        }
    }

    /// The session, still empty. The model is left to the messages, which name the one that answered.
    pub fn session(self) -> Session {
        let Self {
            id,
            title,
            directory: cwd,
            created_at,
            updated_at,
            ..
        } = self;
        Session {
            id: Some(id),
            title,
            cwd,
            created_at,
            updated_at,
            ..Session::default()
        }
    }
}

/// Which messages the user has taken back. The first two fields are OpenCode's, the rest zcode's.
#[derive(Clone, Deserialize)]
pub struct Revert {
    #[serde(rename = "messageID")]
    pub message: Option<String>,
    #[serde(rename = "partID")]
    pub part: Option<String>,
    #[serde(rename = "targetMessageID")]
    pub target: Option<String>,
    #[serde(rename = "keptMessageIDs")]
    pub kept: Option<Vec<String>>,
    #[serde(rename = "branchCutAfterMessageID")]
    pub cut_after: Option<String>,
    #[serde(rename = "createdMessageID")]
    pub created: Option<String>,
}

/// A model, in any of the spellings of the two clients.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Model {
    #[serde(rename = "providerID", alias = "providerId")]
    pub provider: String,
    #[serde(alias = "modelID", alias = "modelId")]
    pub id: String,
}

/// A message with its parts.
#[derive(Default)]
pub struct Record {
    pub info: Info,
    pub parts: Vec<Part>,
}

impl Record {
    /// A message whose own record may be damaged. Its parts then tell who wrote it: only replies have steps and calls.
    pub fn salvaged(id: String, info: Option<Info>, parts: Vec<Part>) -> Self {
        let info = info.unwrap_or_else(|| {
            let replies = |part: &Part| {
                matches!(
                    part.kind,
                    PartKind::StepStart | PartKind::Tool | PartKind::Reasoning
                )
            };
            Info {
                role: if parts.iter().any(replies) {
                    Role::Assistant
                } else {
                    Role::User
                },
                ..Info::default()
            }
        });
        Self {
            info: Info { id, ..info },
            parts,
        }
    }

    /// Puts messages that are in the order of their ids, which wrap around, in the order of their times.
    pub fn sort(records: &mut [Self]) {
        // A message without a time stays behind the message before it.
        let mut time = None;
        records.sort_by_cached_key(|record| {
            time = record.info.created().time.or(time);
            time
        });
    }
}

/// A message without its parts. Rows keep the id in a column of its own.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Info {
    pub id: String,
    pub role: Role,
    pub time: Lenient<Times>,
    #[serde(rename = "parentID")]
    pub parent: Lenient<String>,
    #[serde(rename = "providerID")]
    pub provider: Lenient<String>,
    #[serde(rename = "modelID")]
    pub model_name: Lenient<String>,
    /// The spelling of zcode's newer releases. A migrated record has both.
    pub model_id: Lenient<String>,
    pub path: Lenient<Paths>,
    pub tokens: Lenient<Tokens>,
    pub finish: Lenient<String>,
    pub error: Lenient<Failure>,
    pub summary: Lenient<Summarized>,
    pub semantics: Lenient<Semantics>,
    pub synthetic: Flag,
    pub visibility: Lenient<String>,
    pub source: Lenient<String>,
    pub metadata: Lenient<Marks>,
}

impl Info {
    pub fn parse(json: &str, notes: &mut Notes) -> Option<Self> {
        serde_json::from_str(json)
            .inspect_err(|_| notes.add(Note::DamagedRecord))
            .ok()
    }

    pub fn created(&self) -> When {
        self.time
            .get()
            .map(|times| times.created)
            .unwrap_or_default()
    }

    pub fn model(&self) -> Option<&String> {
        self.model_id
            .get()
            .or(self.model_name.get())
            .or_else(|| self.metadata.get()?.source_model.get())
    }

    /// Whether it is a reply in which the model summarized the conversation.
    pub fn is_summary(&self) -> bool {
        matches!(self.summary.0, Some(Summarized::Is(true)))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Assistant,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Times {
    pub created: When,
    pub updated: When,
    #[serde(alias = "completed")]
    pub end: When,
}

#[derive(Deserialize)]
pub struct Paths {
    pub cwd: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub name: String,
    pub data: Lenient<FailureData>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FailureData {
    pub turn_result: Option<String>,
    pub result_type: Option<String>,
}

/// `true` on OpenCode's summaries, an object with the text on zcode's, and an object of diffs on any prompt.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Summarized {
    Is(bool),
    Text { body: Option<String> },
}

/// zcode's account of who wrote a message and who sees it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Semantics {
    pub origin: String,
    pub kind: String,
    pub provider_visibility: String,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Tokens {
    input: f64,
    output: f64,
    reasoning: f64,
    cache: Cache,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Cache {
    read: f64,
    write: f64,
}

impl Tokens {
    /// The counts as stored, unless all are zero. What `input` and `output` include differs by client.
    pub fn stored(self) -> Option<Usage> {
        let [input, output, reasoning, cache_read, cache_write] = [
            self.input,
            self.output,
            self.reasoning,
            self.cache.read,
            self.cache.write,
        ]
        .map(|count| count as u64);
        Some(Usage {
            input,
            cache_read,
            cache_write,
            output,
            reasoning,
        })
        .filter(|usage| *usage != Usage::default())
    }
}

/// A piece of a message, of any type.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Part {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: PartKind,
    pub text: Words,
    pub prompt: Words,
    pub synthetic: Flag,
    pub ignored: Flag,
    pub metadata: Lenient<Marks>,
    pub block_index: Lenient<u32>,
    pub tool: Lenient<String>,
    #[serde(rename = "callID")]
    pub call_id: Lenient<String>,
    pub state: Option<Box<State>>,
    pub mime: Lenient<String>,
    pub url: Words,
    pub filename: Lenient<String>,
    #[serde(rename = "tail_start_id")]
    pub tail_start: Lenient<String>,
    /// Marks a compaction that a refused request set off.
    pub overflow: Flag,
    pub timeline_status: Lenient<String>,
    pub compact_boundary: Lenient<Box<Boundary>>,
}

impl Part {
    pub fn parse(json: &str, notes: &mut Notes) -> Option<Self> {
        let mut part: Self = serde_json::from_str(json)
            .inspect_err(|_| notes.add(Note::DamagedRecord))
            .ok()?;
        if part.kind == PartKind::Unknown {
            Line::of(json.as_bytes()).name_unknown("/type", notes);
        }
        // The screen's copy of a command's output doubles its size, and counts only if the command was stopped.
        let outcome = part
            .state
            .as_mut()
            .and_then(|state| state.metadata.as_mut());
        if let Some(outcome) = outcome.filter(|outcome| !outcome.interrupted.0) {
            outcome.output = Words::default();
        }
        // The Oh My OpenAgent plugin sends its reminders as prompts, and marks them in the text.
        const PLUGINS_OWN: &str = "<!-- OMO_INTERNAL_INITIATOR -->";
        part.synthetic.0 |= part
            .text
            .0
            .as_ref()
            .is_some_and(|text| text.escaped().ends_with(PLUGINS_OWN));
        Some(part)
    }

    /// Whether it holds words or a call.
    pub fn says_something(&self) -> bool {
        self.kind == PartKind::Tool
            || self.kind == PartKind::Text && self.text.0.as_ref().is_some_and(|t| !t.is_blank())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PartKind {
    Text,
    Reasoning,
    Tool,
    File,
    Compaction,
    Subtask,
    StepStart,
    #[serde(
        alias = "step-finish",
        alias = "patch",
        alias = "snapshot",
        alias = "agent",
        alias = "retry"
    )]
    #[serde(alias = "timeline")]
    Bookkeeping,
    #[default]
    #[serde(other)]
    Unknown,
}

/// The `metadata` of a message or a part.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Marks {
    #[serde(rename = "compaction_continue")]
    pub compaction_continue: Flag,
    pub shared_context_status: Lenient<String>,
    /// Not the clients' own: the model of a reply that was ported to zcode.
    pub source_model: Lenient<String>,
    pub artifact_uri: Lenient<String>,
    pub preview: Lenient<Preview>,
}

#[derive(Deserialize)]
pub struct Preview {
    pub text: Words,
}

/// What a compaction of zcode's kept.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Boundary {
    #[serde(default)]
    pub preserved_segment: Lenient<Segment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Segment {
    pub head_message_id: String,
    pub tail_message_id: String,
}

/// A tool call's arguments and result.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct State {
    pub status: Status,
    pub input: Option<Json>,
    pub output: Words,
    pub error: Words,
    pub metadata: Option<Outcome>,
    pub time: Lenient<Times>,
    pub attachments: Option<Vec<Part>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Completed,
    Error,
    #[default]
    #[serde(other)]
    Unfinished,
}

/// What a tool recorded beside its output.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Outcome {
    pub exit: Lenient<i64>,
    pub interrupted: Flag,
    pub output: Words,
    pub output_path: Lenient<String>,
    pub diff: Words,
    pub files: Lenient<Vec<ChangedFile>>,
    #[serde(alias = "sessionID")]
    pub session_id: Lenient<String>,
    /// Not the clients' own: the further children of a call that started several.
    pub more_session_ids: Lenient<Vec<String>>,
    pub child_session_id: Lenient<String>,
    pub agent_id: Lenient<String>,
    pub provider_is_error: Flag,
    pub model_content: Lenient<Text>,
    pub serialization: Lenient<Serialization>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ChangedFile {
    pub patch: Words,
    /// The name of `patch` in older releases.
    pub diff: Words,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Serialization {
    pub truncated: Flag,
    pub artifact_path: Lenient<String>,
}
