//! Titles: one line of at most 80 characters.

use super::{Text, Timestamp};

const MOST_CHARACTERS: usize = 80;

/// Any text as a title, if it has a visible character.
pub fn one_line(text: &str) -> Option<String> {
    let text = anstream::adapter::strip_str(text).to_string();
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut title: String = characters.by_ref().take(MOST_CHARACTERS).collect();
    if characters.next().is_some() {
        // Between words where there are any, so that half a secret is never left for redaction to miss.
        let last_word = title.rfind(' ').or_else(|| title.rfind(|c: char| !c.is_ascii_graphic()));
        title.truncate(last_word.unwrap_or(title.floor_char_boundary(16)));
        title.push('…');
    }
    (!title.is_empty()).then_some(title)
}

/// A prompt as a title: its prose, without tags, code blocks and @mentions.
pub fn from_prompt(prompt: &Text) -> Option<String> {
    let prompt = prompt.decode();
    let prose = prompt.split("```").step_by(2).flat_map(without_tags);
    let words = prose.flat_map(str::split_whitespace).filter(|word| !word.starts_with('@'));
    one_line(&words.take(MOST_CHARACTERS).collect::<Vec<_>>().join(" ").replace('`', ""))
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
            let length = inside.find(['>', '<', '\n']).filter(|&end| inside[end..].starts_with('>'))?;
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
        assert_eq!(from_prompt(&prompt.into()).unwrap(), "Fix Vec<u8> in if a < b");
        assert_eq!(from_prompt(&"```\ncode\n```".into()), None);
    }

    #[test]
    fn pasted_colours_are_no_part_of_a_title() {
        assert_eq!(one_line("\u{1b}[31mFAILED\u{1b}[0m\ttests\nagain").unwrap(), "FAILED tests again");
    }

    #[test]
    fn a_long_title_is_cut_between_words() {
        assert_eq!(one_line(&format!("use key {}", "k".repeat(90))).unwrap(), "use key…");
        assert_eq!(one_line(&"价".repeat(90)).unwrap().chars().count(), 80);
    }
}
