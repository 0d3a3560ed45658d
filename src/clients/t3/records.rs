//! The payloads of the event log, as they are read, written and checked.

use serde::{Deserialize, Serialize};

use crate::ucf::{Json, Raw, Text};

pub const PROJECT_CREATED: &str = "project.created";
pub const THREAD_CREATED: &str = "thread.created";
pub const MESSAGE_SENT: &str = "thread.message-sent";
pub const ACTIVITY_APPENDED: &str = "thread.activity-appended";
pub const SESSION_SET: &str = "thread.session-set";

pub const TOOL_COMPLETED: &str = "tool.completed";
pub const COMPACTION: &str = "context-compaction";
/// Synara keeps reasoning as an activity of this kind and summary.
pub const REASONING: (&str, &str) = ("task.progress", "Reasoning trace");
/// Our own kind of activity, for text in the user's role that is not the user's. The apps show any kind.
pub const CONTEXT: &str = "context.imported";

/// An imported thread asks before it acts, whatever its source was allowed to do.
pub const RUNTIME_MODE: &str = "approval-required";

/// Which agent and model a thread runs on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelSelection {
    /// T3 Code's name for a configured agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_id: Option<String>,
    /// The same in Synara, and in T3 Code before migration 27.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    pub model: String,
    /// Reasoning effort and the like.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub options: Option<Json>,
}

impl ModelSelection {
    pub fn instance(&self) -> Option<&str> {
        self.instance_id.as_deref().or(self.provider.as_deref())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectCreated {
    pub project_id: String,
    pub title: String,
    pub workspace_root: String,
    pub default_model_selection: Option<ModelSelection>,
    pub scripts: Vec<Json>,
    pub created_at: String,
    pub updated_at: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadCreated<'a> {
    pub thread_id: &'a str,
    pub project_id: String,
    pub title: String,
    pub model_selection: ModelSelection,
    pub runtime_mode: &'a str,
    pub interaction_mode: &'a str,
    pub branch: Option<String>,
    pub worktree_path: Option<String>,
    pub created_at: String,
    pub updated_at: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MessageSent<'a> {
    pub thread_id: &'a str,
    pub message_id: String,
    pub role: &'a str,
    #[serde(borrow)]
    pub text: &'a Raw,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    pub turn_id: Option<String>,
    /// Whether `text` is to be appended to the message, rather than all of it.
    pub streaming: bool,
    /// Synara only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<&'a str>,
    pub created_at: String,
    pub updated_at: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Attachment {
    #[serde(rename = "type")]
    pub kind: String,
    pub id: String,
    pub name: String,
    pub mime_type: String,
    pub size_bytes: u64,
    /// What the user quoted, in Synara's `assistant-selection`.
    #[serde(skip_serializing)]
    pub text: Option<Text>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ActivityAppended<'a, Payload> {
    pub thread_id: &'a str,
    pub activity: Activity<'a, Payload>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity<'a, Payload> {
    pub id: String,
    pub tone: &'a str,
    pub kind: &'a str,
    pub summary: String,
    pub turn_id: Option<String>,
    pub created_at: String,
    pub payload: Payload,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionSet<'a> {
    pub thread_id: &'a str,
    pub session: SessionState<'a>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionState<'a> {
    pub thread_id: &'a str,
    pub status: &'a str,
    pub provider_name: &'a str,
    pub runtime_mode: &'a str,
    pub active_turn_id: Option<String>,
    pub last_error: Option<String>,
    pub updated_at: String,
}

/// Names a thread's native session. Which key does so depends on the agent.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cursor {
    pub thread_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resume: Option<String>,
    #[serde(alias = "openCodeSessionId", skip_serializing)]
    pub session_id: Option<String>,
}

/// What the app remembers of a thread's agent.
#[derive(Serialize, Deserialize)]
pub struct Runtime {
    pub cwd: Option<String>,
    /// Set by the app once the thread has run.
    #[serde(skip_serializing)]
    pub model: Option<String>,
}
