//! Reading JSON-escaped text without decoding it.
//!
//! JSON inside JSON doubles its backslashes, so an escape here is any number of them and a letter. A double quote with
//! no backslash is part of the structure of a call's arguments.

use std::ops::Range;

/// No rule reads further to reach its verdict, which keeps the search linear.
pub(super) const REACH: usize = 256;

/// As much of a text's start as a rule may read.
pub(super) fn within_reach(text: &str) -> &str {
    &text[..text.floor_char_boundary(REACH)]
}

/// As much of a text's end as a rule may read.
pub(super) fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(REACH))..]
}

/// Where `part`, a slice of `text`, lies in it.
pub(super) fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// The letters, digits and `others` that a text starts with.
#[inline]
pub(super) fn run<'a>(text: &'a str, others: &str) -> &'a str {
    &text[..text
        .bytes()
        .take_while(|&byte| belongs(byte, others))
        .count()]
}

/// The letters, digits and `others` that a text ends with, without the letter of an escape.
pub(super) fn last_run<'a>(text: &'a str, others: &str) -> &'a str {
    let length = text
        .bytes()
        .rev()
        .take(REACH)
        .take_while(|&byte| belongs(byte, others))
        .count();
    let (before, run) = text.split_at(text.len() - length);
    match run.as_bytes() {
        _ if !before.ends_with('\\') => run,
        [b'n' | b'r' | b't' | b'b' | b'f', ..] => &run[1..],
        [b'u', b'0', b'0', _, _, ..] => &run[5..],
        _ => run,
    }
}

#[inline]
fn belongs(byte: u8, others: &str) -> bool {
    byte.is_ascii_alphanumeric() || others.bytes().any(|other| other == byte)
}

/// What a text starts with, up to a blank, a quote, an escape or one of `ends`.
pub(super) fn word<'a>(text: &'a str, ends: &str) -> &'a str {
    let is_end =
        |c: char| c.is_whitespace() || matches!(c, '\\' | '"' | '\'' | '`') || ends.contains(c);
    let text = within_reach(text);
    &text[..text
        .find(|c: char| !c.is_ascii_alphanumeric() && is_end(c))
        .unwrap_or(text.len())]
}

fn backslashes(text: &str) -> usize {
    text.bytes()
        .take(REACH)
        .take_while(|&byte| byte == b'\\')
        .count()
}

fn after_escape(text: &str, letter: char) -> Option<&str> {
    let count = backslashes(text);
    text[count..].strip_prefix(letter).filter(|_| count > 0)
}

/// The text behind its leading spaces and tabs.
pub(super) fn skip_blanks(mut text: &str) -> &str {
    while let Some(rest) = text.strip_prefix(' ').or_else(|| after_escape(text, 't')) {
        text = rest;
    }
    text
}

/// The text behind the line break that it starts with.
pub(super) fn next_line(text: &str) -> Option<&str> {
    after_escape(after_escape(text, 'r').unwrap_or(text), 'n')
}

/// Whether only blanks or a comment are left of the line, or of the string that holds it.
pub(super) fn is_line_end(text: &str) -> bool {
    let rest = skip_blanks(text);
    let ends_string = after_escape(rest, '"').is_some_and(|rest| rest.starts_with([',', '}', ']']));
    let is_break = ['n', 'r']
        .iter()
        .any(|&letter| after_escape(rest, letter).is_some());
    rest.is_empty() || rest.starts_with(['"', '#']) || ends_string || is_break
}

/// A line behind its indent, and what tools put in front: a line number, the sign of a diff.
pub(super) fn skip_margin(line: &str) -> &str {
    let rest = skip_blanks(line).trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = rest.starts_with([' ', '\\', '→', '│', '|', ':', '-']);
    let rest = if is_numbered {
        skip_blanks(rest)
    } else {
        skip_blanks(line)
    };
    skip_blanks(rest.trim_start_matches(['→', '│', '|', ':', '+', '-', '>']))
}

/// The quote that a text starts with, with its backslashes.
pub(super) fn quote(text: &str) -> Option<&str> {
    let count = backslashes(text);
    match text.as_bytes().get(count)? {
        b'"' | b'\'' | b'`' => Some(&text[..=count]),
        _ => None,
    }
}

/// The text behind its leading quote, if it has one.
pub(super) fn skip_quote(text: &str) -> &str {
    &text[quote(text).map_or(0, str::len)..]
}

/// The content of the string that a text starts with, if it ends on its line and within reach.
pub(super) fn quoted(text: &str) -> Option<&str> {
    let quote = quote(text)?;
    let depth = quote.len() - 1;
    let mark = quote.as_bytes()[depth];
    let content = within_reach(&text[quote.len()..]);
    let mut count = 0;
    for (at, byte) in content.bytes().enumerate() {
        match byte {
            _ if byte == mark && count % (2 * depth + 2) == depth => {
                return Some(&content[..at - depth]);
            }
            b'"' if count % 2 == 0 || count < depth => return None,
            b'n' | b'r' if count % 2 == 1 || (1..depth).contains(&count) => return None,
            _ => {}
        }
        count = if byte == b'\\' { count + 1 } else { 0 };
    }
    None
}

/// Whether a word that follows this text would be the tail of another. Escapes of JSON, URLs and terminals end in a
/// letter or digit too, yet are no part of the word after them.
pub(super) fn is_inside_word(before: &str) -> bool {
    match before.as_bytes() {
        [.., b'\\', b'n' | b'r' | b't']
        | [.., b'\\', b'u', _, _, _, _]
        | [.., b'%', b'0'..=b'9', _] => false,
        [.., b'm' | b'K'] => !before[..before.len() - 1]
            .trim_end_matches(|c: char| c.is_ascii_digit() || c == ';')
            .ends_with('['),
        [.., b'\\'] => {
            before
                .bytes()
                .rev()
                .take_while(|&byte| byte == b'\\')
                .count()
                % 2
                == 1
        }
        [.., last] => last.is_ascii_alphanumeric(),
        [] => false,
    }
}
