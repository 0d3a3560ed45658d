//! What each tool takes. The comments are the descriptions that the model reads.

use std::num::NonZeroUsize;

use chatport::clients::Client;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::cli::names;

fn names_of(keep: fn(&Client) -> bool) -> String {
    names::listed(keep, |client| client.name)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct List {
    #[schemars(description = format!("Only this agent's sessions: {}", names_of(|_| true)))]
    pub source: Option<String>,
    /// Only sessions whose folder's path holds this text
    pub project: Option<String>,
    /// Only sessions of the working folder, or of one below it
    #[serde(default)]
    pub here: bool,
    /// Only sessions active since a date (2026-03-04) or within a time (90m, 12h, 7d, 2w)
    pub since: Option<String>,
    /// How many sessions to return: 20 unless given, and at most 100
    pub limit: Option<NonZeroUsize>,
    /// The nextOffset of the page before
    #[serde(default)]
    pub offset: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Search {
    /// A phrase, a word or a part of one. Case is ignored unless it has capitals
    pub text: Option<String>,
    /// Several such texts, which a session must all hold, anywhere in it
    #[serde(default)]
    pub words: Vec<String>,
    /// Take each text as a regular expression
    #[serde(default)]
    pub regex: bool,
    #[serde(flatten)]
    pub among: List,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Read {
    /// The session's id, or a unique prefix of it
    pub id: String,
    /// The agent that has it, if the id does not settle that
    pub source: Option<String>,
    /// The nextOffset of the page before
    #[serde(default)]
    pub offset: usize,
    /// The page's size in bytes: 16000 unless given, and from 100 to 40000
    pub limit: Option<usize>,
    /// Start the page shortly before this exact text, at its first place from offset on
    pub find: Option<String>,
    /// Read only the last N turns
    pub last_turns: Option<NonZeroUsize>,
    /// Read only these turns, counted from 1, such as 3..5, 3.. or 3. A search's snippet names its turn
    pub turns: Option<String>,
    /// Read only what was said, without tool calls
    #[serde(default)]
    pub no_tools: bool,
    /// Include the model's reasoning
    #[serde(default)]
    pub reasoning: bool,
}

/// A misspelt `dryRun` must not become a real run, so unknown arguments are refused.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(description = "")]
pub struct Port {
    /// The session's id, or a unique prefix of it
    pub id: String,
    /// The agent that has it, if the id does not settle that
    pub source: Option<String>,
    #[schemars(description = format!("An agent ({}) or a format (markdown, html, json)", names_of(|client| client.writing.is_some())))]
    pub to: String,
    #[schemars(description = format!("Consent to write into the live store of {}. Ask the user first", names_of(Client::needs_consent)))]
    #[serde(default)]
    pub force: bool,
    /// Report what would be done, and write nothing
    #[serde(default)]
    pub dry_run: bool,
    /// The project's folder on this machine, if the session's own is gone
    pub cwd: Option<String>,
    /// Port only the last N turns
    pub last_turns: Option<NonZeroUsize>,
}
