//! What Codex's apps wrap around the user's words, or send in place of a prompt.

use serde::Deserialize;

use crate::ucf::dialect::element;
use crate::ucf::{Author, Text};

pub const IDE_REQUEST: &str = "## My request for Codex:";
/// The same heading in later releases of the desktop app.
const APP_REQUEST: &str = "## My request:";
pub const BROWSER_CONTEXT: &str = "<in-app-browser-context";

/// The pieces of a text that an app put together, each with its author. The user's come first, so that their context
/// is in their turn.
pub fn open(text: &Text) -> Option<Vec<(Author, Text)>> {
    // Standing instructions are long and start in the same way, so they are told apart before they are decoded.
    const TAGS: [&str; 4] = [
        "<heartbeat>",
        "<codex_delegation>",
        "<realtime_delegation>",
        "<send_user_message_",
    ];
    let opening = text.opening();
    let has_request = opening.starts_with(['#', '<']) && opening.contains("## My request");
    if !has_request && !TAGS.iter().any(|tag| opening.starts_with(tag)) {
        return None;
    }
    let text = text.decode();
    let text = text.trim();
    let whole = |tag| {
        text.strip_prefix('<')?
            .strip_prefix(tag)?
            .strip_prefix('>')?
            .strip_suffix(&format!("</{tag}>"))
    };
    let pieces = if whole("heartbeat").is_some() {
        vec![(Author::Harness, text.into())]
    } else if let Some(body) = whole("codex_delegation") {
        vec![(Author::Subagent, element(body, "input")?)]
    } else if let Some(body) = whole("realtime_delegation") {
        spoken(body)?
    } else if let Some(body) = whole("send_user_message_question_reply") {
        vec![(Author::Human, answers(body)?)]
    } else {
        request(text)?
    };
    Some(pieces)
}

/// A prompt behind the files, tabs and selections that the user had open.
fn request(text: &str) -> Option<Vec<(Author, Text)>> {
    let first_line = text.lines().next()?.trim_end();
    // The later heading is one that a user may well type, so what precedes it must look like the app's.
    let is_apps = first_line.starts_with(BROWSER_CONTEXT)
        || first_line.starts_with('#') && first_line.ends_with(':');
    let is_ides = is_apps || first_line.starts_with("# ") && !first_line.starts_with("# AGENTS.md");
    let split = |heading: &str| {
        let mut starts = text.match_indices(heading).map(|(start, _)| start);
        let start = starts.find(|&start| start == 0 || text[..start].ends_with('\n'))?;
        Some((text[..start].trim(), text[start + heading.len()..].trim()))
    };
    let found = [(is_ides, IDE_REQUEST), (is_apps, APP_REQUEST)]
        .into_iter()
        .filter(|(applies, _)| *applies);
    let (context, request) = found
        .filter_map(|(_, heading)| split(heading))
        .min_by_key(|(context, _)| context.len())?;
    // With nothing typed, what was attached is all that the user said: comments on a diff, for one.
    let context_author = if request.is_empty() {
        Author::Human
    } else {
        Author::Harness
    };
    Some(vec![
        (Author::Human, request.into()),
        (context_author, context.into()),
    ])
}

/// What the user asked for by voice, and the talk that led to it.
fn spoken(body: &str) -> Option<Vec<(Author, Text)>> {
    let talk = element(body, "transcript_delta").map(|talk| (Author::Harness, talk));
    // A source is named when the app hands over the rest of a call that has ended.
    let author = if body.contains("<source>") {
        Author::Harness
    } else {
        Author::Human
    };
    Some(
        [(author, element(body, "input")?)]
            .into_iter()
            .chain(talk)
            .collect(),
    )
}

/// The user's answers to questions that the model left open while it worked on.
fn answers(json: &str) -> Option<Text> {
    #[derive(Deserialize)]
    struct Reply {
        question: Option<String>,
        answer: String,
    }
    let written = |Reply { question, answer }| match question {
        Some(question) => format!("> {}\n\n{answer}", question.replace('\n', "\n> ")),
        None => answer,
    };
    let replies: Vec<Reply> = serde_json::from_str(json).ok()?;
    Some(
        replies
            .into_iter()
            .map(written)
            .collect::<Vec<_>>()
            .join("\n\n")
            .into(),
    )
}

/// A reminder of the thread's goal.
pub struct Reminder {
    /// Later releases tell it in a record of its own.
    pub objective: Option<Text>,
}

impl Reminder {
    pub fn of(text: &Text) -> Option<Self> {
        const OPENINGS: [&str; 4] = [
            "<goal_context>",
            r#"<codex_internal_context source=\"goal\">"#,
            r#"<codex_internal_context source=\"user_goal\">"#,
            "Continue working toward the active thread goal.\\n\\nThe objective below",
        ];
        if !OPENINGS
            .iter()
            .any(|opening| text.opening().starts_with(opening))
        {
            return None;
        }
        let text = text.decode();
        let set = || {
            text.lines().find_map(|line| {
                serde_json::from_str(line.strip_prefix("User set the goal: ")?).ok()
            })
        };
        Some(Self {
            objective: set()
                .or_else(|| element(&text, "objective"))
                .or_else(|| element(&text, "untrusted_objective")),
        })
    }
}
