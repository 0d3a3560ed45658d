//! What a port tells its caller.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use super::Options;
use crate::client::{Resume, Window, Writer};
use crate::ucf::{Counts, Notes};
use crate::{Error, Remedy, clients};

/// What a run did. It serializes as the command line prints it.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// One report for each session. Children travel with their parent.
    pub sessions: Vec<Report>,
    /// The run's number in the ledger, if it wrote into a store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<i64>,
    /// Whether nothing was really written.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// What the user should know about the target.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
}

impl Outcome {
    pub(super) fn of_one(report: Report, options: &Options) -> Self {
        Self {
            sessions: vec![report],
            dry_run: options.dry_run,
            ..Self::default()
        }
    }

    /// Adds a notice for each release that has outgrown chatport.
    pub(super) fn with_drift(mut self) -> Self {
        let drift = |report: &Report| clients::named(&report.source)?.drift(&report.notes);
        let notices: BTreeSet<String> = self.sessions.iter().filter_map(drift).collect();
        self.notices.extend(
            notices
                .into_iter()
                .map(|notice| format!("{notice}; look for a newer chatport")),
        );
        self
    }

    pub(super) fn add_notices_of(&mut self, writer: &dyn Writer) {
        self.notices.extend(
            writer
                .warnings()
                .into_iter()
                .flat_map(|warnings| warnings.all()),
        );
        if self
            .sessions
            .iter()
            .any(|report| matches!(report.status, Status::Written | Status::Updated))
        {
            self.notices.extend(writer.notices());
        }
    }

    /// Whether any session failed.
    pub fn has_failures(&self) -> bool {
        self.sessions
            .iter()
            .any(|report| report.status == Status::Failed)
    }
}

/// What became of a session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// A new copy was made.
    #[default]
    Written,
    /// The target already has it.
    Unchanged,
    /// The turns that it lacked were appended to a session in the target, or our untouched copy was made anew.
    Updated,
    /// It was left alone, for the report's `reason`.
    Skipped,
    /// It could not be ported, for the report's `reason`.
    Failed,
}

/// What became of one session.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The client that it came from.
    pub source: String,
    /// Its id there.
    pub source_id: String,
    /// The client or format that it went to.
    pub target: &'static str,
    /// The id that the target's own resume takes.
    pub target_id: Option<String>,
    /// Where the copy is.
    pub path: Option<PathBuf>,
    /// What was done.
    pub status: Status,
    /// The command, or else the steps, with which to carry on.
    pub resume: Option<String>,
    /// What was dropped or altered.
    pub notes: Notes,
    /// The copy's title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The copy's project folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// What was carried, if the session was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub carried: Option<Counts>,
    /// The model and window that it was fitted to, if it was written for a client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// Why it was skipped, failed, or became a further copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What the end of `reason` refers to.
    #[serde(skip)]
    pub remedy: Option<Remedy>,
    /// `resume` in a form that can be run.
    #[serde(skip)]
    pub launch: Option<Resume>,
}

impl Report {
    pub(crate) fn because(self, status: Status, reason: impl Into<String>) -> Self {
        Self {
            status,
            reason: Some(reason.into()),
            remedy: None,
            ..self
        }
    }

    pub(super) fn with_hint(self, hint: &str, remedy: Remedy) -> Self {
        Self {
            reason: self
                .reason
                .as_ref()
                .map(|reason| format!("{reason}; {hint}")),
            remedy: Some(remedy),
            ..self
        }
    }

    pub(crate) fn failed(self, error: &Error) -> Self {
        let reason = error
            .hint()
            .map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}"));
        Self {
            resume: None,
            launch: None,
            remedy: error.remedy(),
            ..self.because(Status::Failed, reason)
        }
    }

    /// Gives the command that resumes it further arguments, if there is a command.
    pub fn add_arguments(&mut self, arguments: &[String]) {
        if let Some(mut launch) = self.launch.take_if(|launch| !launch.command.is_empty()) {
            launch.command.extend_from_slice(arguments);
            *self = std::mem::take(self).resumed_by(launch);
        }
    }

    pub(crate) fn resumed_by(self, launch: Resume) -> Self {
        let cwd = self
            .cwd
            .as_deref()
            .filter(|cwd| std::path::Path::new(cwd).is_dir());
        let command = (!launch.command.is_empty()).then(|| shell_line(cwd, &launch.command));
        Self {
            resume: command.or_else(|| launch.steps.clone()),
            launch: Some(launch),
            ..self
        }
    }
}

/// A command that runs in `cwd`, quoted for this system's shell.
pub fn shell_line(cwd: Option<&str>, command: &[String]) -> String {
    let words: Vec<String> = command.iter().map(|word| quoted(word)).collect();
    let then = if cfg!(windows) { ";" } else { " &&" };
    cwd.map(|cwd| format!("cd {}{then} ", quoted(cwd)))
        .unwrap_or_default()
        + &words.join(" ")
}

fn quoted(word: &str) -> String {
    // No quoting makes a control character safe to paste into a terminal.
    let word = word.replace(char::is_control, "?");
    match shlex::try_quote(&word) {
        Ok(quoted) if !cfg!(windows) || quoted == word => quoted.into_owned(),
        _ => format!("'{}'", word.replace('\'', "''")),
    }
}
