//! Messages in the user's role: whose each part is.

use serde::Deserialize;

use super::envelopes::{self, BROWSER_CONTEXT, IDE_REQUEST, Reminder};
use super::records::{self, Content, Payload};
use crate::ucf::dialect::{Authorship, Markers};
use crate::ucf::{Author, File, Input, Note, Notes, Part, Text};

pub const ABORTED: &str = "<turn_aborted>";
/// The label of a part that the user typed.
pub const TYPED: &str = "user.text";
/// How the line in front of Codex's summaries starts.
pub const PREAMBLE: &str = "Another language model started to solve this problem";

pub static MARKERS: Markers = Markers {
    boilerplate: &[
        "# AGENTS.md instructions",
        "<user_instructions>",
        "<environment_context>",
        "<permissions instructions>",
        "<codex_internal_context",
        "<goal_context>",
        "<recommended_plugins>",
        "<user_verification_notice>",
        "Warning: Your account was flagged for potentially",
        "Warning: apply_patch was requested via ",
        "Warning: The maximum number of unified exec processes",
        ABORTED,
    ],
    context: &[
        ("<user_shell_command>", Author::Harness),
        ("<user_action>", Author::Harness),
        (BROWSER_CONTEXT, Author::Harness),
        ("<external_codex_", Author::Harness),
        ("<agent_message_board_notification>", Author::Subagent),
        (PREAMBLE, Author::Harness),
        ("<skill>", Author::Harness),
        ("<hook_prompt", Author::Harness),
        ("<subagent_notification>", Author::Subagent),
    ],
    wrappers: &[(IDE_REQUEST, "")],
};

/// Whether attachments are copied out of the line, or only stood in for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bytes {
    Keep,
    Skip,
}

/// The attachment in a part, if it is one.
pub fn attachment(part: &Content, bytes: Bytes) -> Option<File> {
    part.image_url.0?;
    let url = (bytes == Bytes::Keep)
        .then(|| part.image_url.text())
        .flatten();
    Some(url.map_or_else(File::default, |url| File::from_url(&url)))
}

/// A user message, sorted.
#[derive(Default)]
pub struct Said {
    /// An input for each author.
    pub inputs: Vec<Input>,
    /// Whether it says that the user stopped the turn.
    pub aborted: bool,
    /// The folder that an environment report names.
    pub cwd: Option<String>,
    pub reminder: Option<Reminder>,
    /// Whether Codex takes it for the start of a turn, as it does some texts that no human wrote.
    pub opens_turn: bool,
}

impl Said {
    pub fn of(message: &Payload, bytes: Bytes, notes: &mut Notes) -> Self {
        #[derive(Default, Deserialize)]
        struct Labels<'a> {
            #[serde(borrow)]
            content_item_kinds: Vec<&'a str>,
        }
        let labels = message
            .labels
            .parse::<Labels>()
            .unwrap_or_default()
            .content_item_kinds;
        let parts = records::parts(message.content);
        let is_image = |at: usize| parts.get(at).is_some_and(|part| part.image_url.0.is_some());
        let mut said = Self::default();
        let mut author = Author::Human;
        for (at, part) in parts.iter().enumerate() {
            let Some(text) = part.text.text() else {
                match attachment(part, bytes) {
                    Some(file) => said.add(author, file.into()),
                    None => notes.add(Note::MissingAttachment),
                }
                continue;
            };
            let opens_image = text.escaped().starts_with("<image")
                && text.escaped().ends_with('>')
                && is_image(at + 1);
            if opens_image || text.escaped() == "</image>" && is_image(at.wrapping_sub(1)) {
                continue;
            }
            let label = labels.get(at).copied().filter(|label| *label != "unknown");
            author = said.text(text, label, notes).unwrap_or(author);
        }
        said
    }

    fn text(&mut self, text: Text, label: Option<&str>, notes: &mut Notes) -> Option<Author> {
        let opening = text.opening();
        let typed = label
            .is_some_and(|label| label.starts_with("user.") && !label.starts_with("user.goal"));
        if let Some(pieces) = envelopes::open(&text) {
            self.opens_turn = true;
            let first = pieces.first().map(|(author, _)| *author);
            for (author, text) in pieces.into_iter().filter(|(_, text)| !text.is_empty()) {
                self.add(author, Part::Text(text));
            }
            return first;
        }
        if !typed && let Some(reminder) = Reminder::of(&text) {
            self.reminder = Some(reminder);
            notes.add(Note::InjectedText);
            return None;
        }
        if !typed && opening.starts_with(ABORTED) {
            self.aborted = true;
            return None;
        }
        if !typed && opening.starts_with("<environment_context>") {
            self.cwd = folder(&text.decode());
        }
        let markers = Markers {
            wrappers: &[],
            ..MARKERS
        };
        let (author, text) = match if typed {
            Authorship::Said(Author::Human, text)
        } else {
            markers.classify(text)
        } {
            Authorship::Said(author, text)
                if typed || label.is_none() || author != Author::Human =>
            {
                (author, text)
            }
            _ => {
                notes.add(Note::InjectedText);
                return None;
            }
        };
        if !text.is_empty() {
            self.add(author, Part::Text(text));
        }
        Some(author)
    }

    fn add(&mut self, author: Author, part: Part) {
        self.opens_turn |= author == Author::Human;
        match self.inputs.iter_mut().find(|input| input.author == author) {
            Some(input) => input.parts.push(part),
            None => self.inputs.push(Input {
                author,
                time: None,
                parts: vec![part],
            }),
        }
    }
}

fn folder(report: &str) -> Option<String> {
    let between = |open, close| {
        Some(
            report
                .split_once(open)?
                .1
                .split_once(close)?
                .0
                .trim()
                .to_owned(),
        )
    };
    between("<cwd>", "</cwd>").or_else(|| between("Current working directory: ", "\n"))
}

/// Mail from another agent: a task from above, or else a report.
pub fn mail(message: &Payload, notes: &mut Notes) -> Input {
    let mut parts = records::parts(message.content);
    parts.push(Content {
        encrypted_content: message.encrypted_content,
        ..Content::default()
    });
    let texts = parts.iter().filter_map(|part| {
        let text = part.text.text().or_else(|| part.encrypted_content.text())?;
        Some(readable(text, notes))
    });
    let text = Text::join(&texts.collect::<Vec<_>>(), "").into_owned();
    let framed = text.escaped().starts_with("Message Type: ");
    let body = text
        .escaped()
        .split_once("Payload:\\n")
        .filter(|_| framed)
        .map_or(text.escaped(), |(_, body)| body);
    let body = Text::from_escaped(&[body]);
    let sender = message.author.string().unwrap_or_default();
    let recipient = message.recipient.string();
    if recipient.is_some_and(|recipient| recipient.starts_with(&format!("{sender}/"))) {
        Input::new(Author::Human, None, body)
    } else {
        Input::new(
            Author::Subagent,
            None,
            body.wrapped(&format!("From {sender}:\n"), ""),
        )
    }
}

/// The first releases with mail logged it as an answer of the model that holds nothing but the mail's JSON.
pub fn mail_in_answer(answer: &Text, notes: &mut Notes) -> Option<Input> {
    let json = answer
        .escaped()
        .starts_with(r#"{\"author\":\"/"#)
        .then(|| answer.decode())?;
    let message: Payload = serde_json::from_str(&json).ok()?;
    (message.recipient.exists() && message.trigger_turn.exists()).then(|| mail(&message, notes))
}

/// How OpenAI's ciphertext starts. Other providers leave mail between agents readable, in the same fields.
pub const SEALED: &str = "gAAAAA";

/// The text, or a placeholder if it is ciphertext.
pub fn readable(text: Text, notes: &mut Notes) -> Text {
    if !text.escaped().starts_with(SEALED) || text.escaped().contains(' ') {
        return text;
    }
    notes.add(Note::UnreadableMessage);
    "[encrypted by the provider]".into()
}
