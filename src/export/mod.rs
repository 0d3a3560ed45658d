//! Formats for people and scripts. An export holds the whole history, every result uncut.

mod claude;
mod html;
mod markdown;
pub mod outline;

use std::io;

use crate::storage::files::Sink;
use crate::ucf::Session;
use crate::ucf::json::{self, Layout};

/// Whether an export for people includes the model's reasoning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reasoning {
    /// It is included, folded away where the format can do that.
    Shown,
    /// It is left out.
    Hidden,
}

/// A format that a session can be exported in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// UCF: the lossless archive.
    Json,
    /// Markdown as GitHub shows it.
    Markdown,
    /// One web page that needs nothing else.
    Html,
    /// Text in tags, to paste into a chat.
    Claude,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[Self::Json, Self::Markdown, Self::Html, Self::Claude];

    /// The format of this name, in any case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|f| {
            [f.name(), f.extension()]
                .iter()
                .any(|n| n.eq_ignore_ascii_case(name))
        })
    }

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Markdown => "markdown",
            Self::Html => "html",
            Self::Claude => "claude",
        }
    }

    /// How its files end.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Json => "ucf.json",
            Self::Markdown => "md",
            Self::Html => "html",
            Self::Claude => "claude.md",
        }
    }

    /// Writes a session. JSON always holds the reasoning; the others do if asked.
    pub fn write(self, out: &mut Sink, session: &Session, reasoning: Reasoning) -> io::Result<()> {
        match self {
            Self::Json => json::write(out, session, Layout::Indented),
            Self::Markdown => markdown::write(out, session, reasoning),
            Self::Html => html::write(out, session, reasoning),
            Self::Claude => claude::write(out, session, reasoning),
        }
    }
}

/// A session's title as part of a file name.
pub fn slug(session: &Session) -> String {
    let title = session.title.as_deref().unwrap_or_default().to_lowercase();
    let words: Vec<&str> = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let slug: String = words.join("-").chars().take(48).collect();
    if slug.is_empty() {
        "imported".into()
    } else {
        slug.trim_end_matches('-').into()
    }
}

/// Text with its control characters made visible, so that an export is safe to print.
fn printable(text: &crate::ucf::Text) -> std::borrow::Cow<'_, str> {
    let is_control = |c: char| c.is_control() && !matches!(c, '\n' | '\t' | '\r');
    let decoded = text.decode();
    let suspect = |byte: u8| matches!(byte, 0..=8 | 11 | 12 | 14..=31 | 127 | 0xC2);
    if !decoded
        .bytes()
        .fold(false, |found, byte| found | suspect(byte))
    {
        return decoded;
    }
    let picture = |c: char| {
        char::from_u32(0x2400 + u32::from(c))
            .filter(|_| c < ' ')
            .unwrap_or('\u{FFFD}')
    };
    decoded
        .chars()
        .map(|c| if is_control(c) { picture(c) } else { c })
        .collect()
}

/// One line of text that is safe between tags and inside a quoted attribute.
fn escape_html(text: &str) -> String {
    let line = text.replace(char::is_control, " ");
    line.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
