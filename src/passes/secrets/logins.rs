//! A password that is known by the user's name in front of it: `login("ann", "…")`, `login: ann / …`.

use std::ops::Range;

use super::escaped::{quote, quoted, run, skip_blanks, within_reach, word};
use super::looks::{self, is_among};
use super::names::{Kind, ends_with};
use super::values::{self, Place};

/// How the names of functions and arguments that take a user and a password end.
const TAKERS: [&str; 5] = [
    "auth",
    "authenticate",
    "credential",
    "credentials",
    "AndPassword",
];

/// `cue` is the whole name.
pub(super) fn find<'a>(text: &'a str, cue: Range<usize>, found: &mut Vec<&'a str>) {
    found.extend(password(&text[cue.end..]));
}

/// `after` follows `name`.
pub(super) fn behind<'a>(name: &str, after: &'a str) -> Option<&'a str> {
    TAKERS
        .iter()
        .any(|taker| ends_with(name, taker))
        .then(|| password(after))?
}

fn password(after: &str) -> Option<&str> {
    let rest = after.trim_start_matches([' ', '=', ':', '*']);
    match rest.strip_prefix(['(', '[']) {
        Some(arguments) => later_argument(arguments),
        None if rest.len() < after.len() => behind_slash(rest).filter(|value| is_password(value)),
        None => None,
    }
}

fn is_password(value: &str) -> bool {
    let is_address = value
        .split_once('@')
        .is_some_and(|(_, host)| host.contains('.'));
    let is_chosen = looks::has_both_cases(value) || looks::is_random(value) || value.contains('@');
    is_chosen && !is_address && values::is_secret(value, Kind::Password, Place::Unsure)
}

/// The first argument may be a user's name, a host or a payload, so it counts only if it is surely a key.
fn later_argument(mut rest: &str) -> Option<&str> {
    for position in 0..3 {
        rest = rest.strip_prefix("Some(").unwrap_or(rest);
        let string = quoted(rest);
        let is_secret = |value: &&str| {
            if position == 0 {
                values::is_secret(value, Kind::Doubtful, Place::Unsure)
            } else {
                is_password(value)
            }
        };
        if let Some(secret) = string.filter(is_secret) {
            return Some(secret);
        }
        let length = match (string, quote(rest)) {
            (Some(content), Some(quote)) => content.len() + 2 * quote.len(),
            _ if rest.starts_with('{') => within_reach(rest).find('}')? + 1,
            _ => run(within_reach(rest), "_.$").len(),
        };
        rest = skip_blanks(skip_blanks(&rest[length..]).strip_prefix(',')?);
    }
    None
}

/// What follows `ann / ` or `with ann / `.
fn behind_slash(text: &str) -> Option<&str> {
    let first = word(text, "");
    let text = if is_among(first, &["with", "as", "is", "are"]) {
        skip_blanks(&text[first.len()..])
    } else {
        text
    };
    let user = text.trim_start_matches('`');
    let rest = user[run(within_reach(user), "_.@+-").len()..]
        .trim_start_matches('`')
        .strip_prefix(" / ")?;
    Some(word(rest.trim_start_matches('`'), "").trim_end_matches(['.', ',', ')']))
        .filter(|word| !looks::is_code(word))
}
