//! A secret that follows its name at a distance, as in what installers print: `Password for the admin user: …`.

use super::escaped::{
    REACH, is_line_end, last_run, next_line, quoted, run, skip_blanks, skip_margin, within_reach,
    word,
};
use super::looks::{self, is_among};
use super::names::{self, Kind};
use super::values::{self, Place};

/// The most that may stand between the word and its colon.
const LONGEST_CLAUSE: usize = 100;
/// The most that may stand between the word and a value that nothing joins to it.
const LONGEST_GAP: usize = 56;

/// The one word behind the sentence's colon, on its line or the next. `after` follows `name`.
pub(super) fn announced<'a>(name: &str, after: &'a str) -> Option<&'a str> {
    if !after.starts_with([' ', ':', '.', '!', ',']) {
        return None;
    }
    let clause = &after[..after.floor_char_boundary(LONGEST_CLAUSE)];
    let colon = memchr::memchr3(b':', b'\\', b'"', clause.as_bytes())
        .filter(|&at| !clause[..at].contains(['=', '{']))?;
    let behind = after[colon..].strip_prefix(':')?;
    let mut rest = skip_blanks(behind);
    // It may be set off by an empty line, or be in a block of Markdown.
    for _ in 0..3 {
        rest = next_line(rest.strip_prefix("```").unwrap_or(rest)).map_or(rest, skip_indent);
    }
    let value = quoted(rest)
        .filter(|_| !rest.starts_with('"'))
        .unwrap_or_else(|| word(rest, ""));
    let is_alone = rest.len() < behind.len()
        && (value.as_ptr() != rest.as_ptr() || is_line_end(&rest[value.len()..]));
    if !is_alone || value.len() < 8 || value.ends_with([':', ',', ';']) || !looks::is_random(value)
    {
        return None;
    }
    let is_about_other = after[..colon].split(' ').any(|word| {
        is_among(
            word,
            &["id", "fingerprint", "hash", "commit", "file", "name"],
        )
    });
    let is_secret = match names::kind(name)? {
        Kind::Password if !is_among(name, &["pass", "pwd"]) => {
            looks::has_both_cases(value)
                && (looks::is_mixed(value) || value.len() >= 16)
                && values::is_secret(value, Kind::Password, Place::Unsure)
        }
        // Only a number or nothing may follow `key`, which has so many meanings.
        Kind::Doubtful if after[..colon].contains(char::is_alphabetic) => false,
        _ => values::is_secret(value, Kind::Doubtful, Place::Unsure),
    };
    let is_expression = looks::is_code(value) && !value.contains(|c: char| c.is_ascii_digit());
    (is_secret && !is_about_other && !is_expression && !value.contains(['.', ':'])).then_some(value)
}

/// An unmistakably random value shortly behind the name on its line, whatever the syntax between them.
pub(super) fn nearby<'a>(name: &str, after: &'a str) -> Option<&'a str> {
    let (between, rest) = after.split_at(first_long_run(after)?);
    let value = run(within_reach(rest), "+/_.-").trim_end_matches('.');
    // An id has a prefix, as in `req_…` and `sha512-…`, and so has SSH's public key.
    let is_prefix =
        |prefix: &str| (2..8).contains(&prefix.len()) && !prefix.contains(char::is_uppercase);
    let is_id = value
        .split_once(['_', '-'])
        .is_some_and(|(prefix, _)| is_prefix(prefix))
        || value.starts_with("AAAA");
    let is_word = between.ends_with([' ', '"', '\'', '`', '=']) && value.len() < REACH / 2;
    if is_id
        || !is_word
        || !value.contains(char::is_numeric) && value.len() < 32
        || !values::is_secret(value, Kind::Doubtful, Place::Unsure)
    {
        return None;
    }
    let is_named = is_among(name, &["oauth", "keys"])
        || names::kind(name).is_some_and(|kind| kind != Kind::Doubtful);
    let padding = rest[value.len()..]
        .bytes()
        .take(2)
        .take_while(|&byte| byte == b'=')
        .count();
    (is_named && !names::is_harmless(last_label(between))).then(|| &rest[..value.len() + padding])
}

/// Where the line's first run of token characters starts that is long enough for a key.
fn first_long_run(text: &str) -> Option<usize> {
    const SHORTEST: usize = 24;
    let mut start = 0;
    let mut backslashes = 0;
    for (at, byte) in within_reach(text).bytes().enumerate() {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'_' | b'.' | b'-') {
            if at + 1 - start == SHORTEST {
                return Some(start);
            }
        } else {
            start = at + 1;
            backslashes += usize::from(byte == b'\\');
            if start - backslashes > LONGEST_GAP || byte == b'\\' && text[start..].starts_with('n')
            {
                return None;
            }
        }
    }
    None
}

/// The last name in a text.
fn last_label(text: &str) -> &str {
    last_run(
        text.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()),
        "_-",
    )
}

/// A random value may start with a digit or a sign, so a margin counts only if a blank or an arrow ends it.
fn skip_indent(line: &str) -> &str {
    let rest = skip_margin(line);
    if line[..line.len() - rest.len()].ends_with([' ', 't', '→']) {
        rest
    } else {
        skip_blanks(line)
    }
}
