//! Titles: one line of at most 80 characters.

use super::{Input, Message, Text, Timestamp};

const MAX_CHARACTERS: usize = 80;

/// Any text as a title, if it has a visible character.
pub fn one_line(text: &str) -> Option<String> {
    let text = anstream::adapter::strip_str(text).to_string();
    let words = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty());
    let mut characters = words
        .flat_map(|word| [' '].into_iter().chain(word.chars()))
        .skip(1);
    let mut title: String = characters.by_ref().take(MAX_CHARACTERS).collect();
    if characters.next().is_some() {
        // Between words where there are any, so that half a secret is never left for redaction to miss.
        let last_word = title
            .rfind(' ')
            .or_else(|| title.rfind(|c: char| !c.is_ascii_graphic()));
        title.truncate(last_word.unwrap_or(title.floor_char_boundary(16)));
        title.push('…');
    }
    (!title.is_empty()).then_some(title)
}

/// A title with a few words in brackets that tell it from its like. It is cut so that they always show.
pub(crate) fn with_suffix(title: &str, suffix: &str) -> String {
    let room = MAX_CHARACTERS.saturating_sub(suffix.chars().count() + 4);
    match title.char_indices().nth(room) {
        Some((end, _)) => format!("{}… ({suffix})", title[..end].trim_end()),
        None => format!("{title} ({suffix})"),
    }
}

/// A prompt as a title: its prose, without the context in front of it, tags, code blocks and @mentions.
pub fn from_prompt(prompt: &Text) -> Option<String> {
    let prompt = prompt.decode();
    let mut rest = past_mentioned_files(prompt.trim_start());
    // A prompt may be nothing but elements, and then the user's words are in one of them.
    let mut wrapped = None;
    loop {
        if let Some(after) = past_label(rest) {
            rest = after;
        } else if let Some(element) = Element::leading(rest).filter(Element::stands_apart) {
            wrapped = wrapped.or_else(|| prose(element.body).filter(|_| !element.is_context()));
            rest = element.after;
        } else {
            return prose(rest).or(wrapped);
        }
        rest = past_mentioned_files(rest.trim_start());
    }
}

/// The title that a prompt gives: that of its first text with any prose.
pub fn from_input(prompt: &Input) -> Option<String> {
    prompt.texts().find_map(from_prompt)
}

/// The title that the first prompt with any prose gives.
pub fn from_messages(messages: &[Message]) -> Option<String> {
    messages
        .iter()
        .filter_map(Message::prompt)
        .find_map(from_input)
}

/// Editors list files and selections under headings, and put the request under the last.
fn past_mentioned_files(text: &str) -> &str {
    let is_listing = ["# Files mentioned by the user", "# Context from my IDE"]
        .iter()
        .any(|it| text.starts_with(it));
    let request = || {
        Some(
            text.split_once("\n## My request")?
                .1
                .split_once(':')?
                .1
                .trim_start(),
        )
    };
    is_listing.then(request).flatten().unwrap_or(text)
}

/// The text behind the placeholder of an attachment, or behind the heading of an instruction file.
fn past_label(text: &str) -> Option<&str> {
    const LABELS: [(&str, char); 5] = [
        ("[Image #", ']'),
        ("[Image: ", ']'),
        ("[Pasted text #", ']'),
        ("[Attached ", ']'),
        ("# AGENTS.md instructions", '\n'),
    ];
    LABELS
        .iter()
        .find_map(|(start, end)| Some(text.strip_prefix(start)?.split_once(*end)?.1))
}

/// `<name …>body</name>`, and the text after it.
struct Element<'a> {
    name: &'a str,
    body: &'a str,
    after: &'a str,
}

impl<'a> Element<'a> {
    fn leading(text: &'a str) -> Option<Self> {
        let (tag, rest) = text.strip_prefix('<')?.split_once('>')?;
        let name = tag.split_whitespace().next()?;
        let (body, after) = rest
            .split_once(&format!("</{name}>"))
            .or_else(|| rest.split_once(&format!("</{tag}>")))?;
        Some(Self { name, body, after })
    }

    fn is_named(&self, words: &[&str]) -> bool {
        self.name
            .split(['-', '_'])
            .any(|part| words.iter().any(|word| part.eq_ignore_ascii_case(word)))
    }

    /// People wrap their own request in `<instructions>`, and clients spell theirs otherwise.
    fn is_context(&self) -> bool {
        const WORDS: &[&str] = &[
            "attached",
            "attachment",
            "attachments",
            "context",
            "document",
            "documents",
            "environment",
            "file",
            "files",
            "ide",
            "image",
            "info",
            "instructions",
            "memory",
            "reminder",
            "rules",
            "selection",
            "skill",
            "system",
        ];
        self.name != "instructions" && self.is_named(WORDS)
    }

    /// Whether it comes before the request. `<task>` is the request, and `<b>this</b> one` is part of a sentence.
    fn stands_apart(&self) -> bool {
        const REQUESTS: &[&str] = &[
            "goal",
            "objective",
            "prompt",
            "query",
            "question",
            "request",
            "task",
        ];
        let next = self.after.trim_start_matches([' ', '\t']);
        let is_block =
            self.body.contains('\n') || next.is_empty() || next.starts_with(['\r', '\n', '<']);
        self.is_context() || self.name == "instructions" || is_block && !self.is_named(REQUESTS)
    }
}

fn prose(text: &str) -> Option<String> {
    let prose = text.split("```").step_by(2).flat_map(without_tags);
    let words = prose
        .flat_map(str::split_whitespace)
        .filter(|word| !word.starts_with('@'));
    one_line(
        &words
            .take(MAX_CHARACTERS)
            .collect::<Vec<_>>()
            .join(" ")
            .replace('`', ""),
    )
}

/// The title of a session in which nothing else would do: the client's name and the date.
pub fn of_last_resort(label: &str, began: Option<Timestamp>) -> String {
    let date = began.map(|time| format!(" of {}", time.utc().date_naive()));
    format!("{label} session{}", date.unwrap_or_default())
}

/// The stretches of text between tags. `Vec<u8>` and `a < b` hold none.
fn without_tags(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let tag = text.match_indices('<').find_map(|(start, _)| {
            let inside = &text[start + 1..];
            let opens = inside.starts_with(|c: char| c.is_ascii_alphabetic())
                && !text[..start].ends_with(|c: char| c.is_alphanumeric());
            let length = inside
                .find(['>', '<', '\n'])
                .filter(|&end| inside[end..].starts_with('>'))?;
            (opens || inside.starts_with('/')).then_some((start, start + length + 2))
        });
        rest = tag.map(|(_, end)| &text[end..]);
        Some(tag.map_or(text, |(start, _)| &text[..start]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_gives_its_prose() {
        let prompt = "<task>Fix `Vec<u8>` in @src/a.rs</task>\n```\nfn x() {}\n```\nif a < b\u{1b}";
        assert_eq!(
            from_prompt(&prompt.into()).unwrap(),
            "Fix Vec<u8> in if a < b"
        );
        assert_eq!(from_prompt(&"```\ncode\n```".into()), None);
    }

    #[test]
    fn context_in_front_of_the_request_is_no_part_of_a_title() {
        for prompt in [
            "<INSTRUCTIONS>Use tabs.</INSTRUCTIONS> Round the tax",
            "<instructions>Use tabs.</instructions>Round the tax",
            "# AGENTS.md instructions for /shop\n\n<INSTRUCTIONS>\n```\nUse tabs.\n</INSTRUCTIONS>\nRound the tax",
            "<file name=\"a.py\">\npass\n</file>\n<open-tabs>a.py</open-tabs>\r\n[Image #1] Round the tax",
            "<pasted_content id=\"1a2b\">\nTraceback\n</pasted_content id=\"1a2b\">\nRound the tax",
            "<user_info>Linux</user_info>\n<user_query>\nRound the tax\n</user_query>",
            "<context>A shop.</context>\n<instructions>Round the tax</instructions>",
            "<tabs>\nOne.\n</tabs>\n# Files mentioned by the user:\n\n## a: /a\n\n## My request for Codex:\nRound the tax",
            "<b>Round</b> the tax",
            "<unclosed>Round the tax",
        ] {
            assert_eq!(
                from_prompt(&prompt.into()).as_deref(),
                Some("Round the tax"),
                "{prompt}"
            );
        }
        assert_eq!(
            from_prompt(&"<INSTRUCTIONS>Use tabs.</INSTRUCTIONS>".into()),
            None
        );
    }

    #[test]
    fn pasted_colours_are_no_part_of_a_title() {
        assert_eq!(
            one_line("\u{1b}[31mFAILED\u{1b}[0m\ttests\nagain").unwrap(),
            "FAILED tests again"
        );
    }

    #[test]
    fn a_long_title_is_cut_between_words() {
        assert_eq!(
            one_line(&format!("use key {}", "k".repeat(90))).unwrap(),
            "use key…"
        );
        assert_eq!(one_line(&"价".repeat(90)).unwrap().chars().count(), 80);
    }
}
