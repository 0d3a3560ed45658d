//! Tool calls and their results.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, File, Json, Text, Timestamp, ToolKind, patch};

/// A tool call. It holds its own result, so no pass or cut can part the two.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// The id that pairs it with its result on the wire.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments as the model wrote them; a string for a free-form tool.
    pub args: Json,
    /// What the call does, in terms that no client owns, if its arguments fit one of the known kinds exactly.
    pub action: Option<Action>,
    /// `None` if the source recorded none.
    pub result: Option<ToolResult>,
    /// Set only on the way to a writer: the target has no such tool, so name and arguments are the source's.
    pub foreign: bool,
}

impl Call {
    /// A call of no known kind, still unanswered.
    pub fn new(id: impl Into<String>, name: impl Into<String>, args: Json) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            args,
            action: None,
            result: None,
            foreign: false,
        }
    }

    /// Its kind, if it has a known one.
    pub fn kind(&self) -> Option<ToolKind> {
        self.action.as_ref().map(|action| action.kind)
    }

    /// Its action, if it is a call of one of the target's own tools.
    pub fn native_action(&self) -> Option<&Action> {
        self.action.as_ref().filter(|_| !self.foreign)
    }

    /// The changes to files: those that the source recorded, else those that the arguments ask for.
    pub fn diffs(&self) -> Cow<'_, [Diff]> {
        match &self.result {
            Some(result) if !result.diffs.is_empty() => Cow::Borrowed(&result.diffs),
            _ => Cow::Owned(self.action.as_ref().map(patch::diffs).unwrap_or_default()),
        }
    }
}

/// What a tool answered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ToolResult {
    /// When.
    pub time: Option<Timestamp>,
    /// The output, without the frame that the source puts around a command's output. Writers add their own.
    pub text: Text,
    /// Whether the tool failed. A command that exits with a code other than 0 has failed.
    pub is_error: bool,
    /// A command's exit code.
    pub exit_code: Option<i64>,
    /// Images and other files in the output.
    pub files: Vec<File>,
    /// The changes that it made, where the source recorded them against whole lines of the real file.
    pub diffs: Vec<Diff>,
}

impl ToolResult {
    /// A result of text alone.
    pub fn new(time: Option<Timestamp>, text: impl Into<Text>, is_error: bool) -> Self {
        Self {
            time,
            text: text.into(),
            is_error,
            exit_code: None,
            files: Vec::new(),
            diffs: Vec::new(),
        }
    }

    /// The exit code to show: the recorded one, else 1 for a failure and 0 for a success.
    pub fn exit_status(&self) -> i64 {
        self.exit_code.unwrap_or(self.is_error.into())
    }
}

/// A change to one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    /// The file.
    pub path: String,
    /// The hunks of a unified diff, each under its `@@ -1,2 +1,3 @@` line, with no file header.
    pub unified: Text,
}
