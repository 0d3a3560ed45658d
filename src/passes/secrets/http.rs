//! Credentials in HTTP's headers.

use std::ops::Range;

use super::escaped::{run, skip_blanks, skip_quote, tail, within_reach, word};
use super::looks;
use super::names::Kind;
use super::values::{self, Place};

/// What follows the scheme `Bearer` or `Basic`.
pub(super) fn credentials<'a>(text: &'a str, cue: Range<usize>, found: &mut Vec<&'a str>) {
    let value = run(&text[cue.end..], "+/=_.~%|:-").trim_end_matches(['.', ':']);
    let is_secret = if &text[cue.clone()] == "Basic " {
        let login = values::from_base64(value).unwrap_or_default();
        let is_secret = |(user, password)| {
            values::is_secret(password, Kind::Password, Place::Setting)
                || values::is_secret(user, Kind::Doubtful, Place::Setting)
        };
        login.split_once(':').is_some_and(is_secret)
            || values::is_secret(value, Kind::Doubtful, Place::Unsure)
    } else {
        values::is_secret(value, Kind::Token, Place::String) && !looks::is_code(value)
    };
    if is_secret {
        found.push(value);
    }
}

/// `cue` ends the name of a header, a flag or a variable that holds cookies.
pub(super) fn cookies<'a>(text: &'a str, cue: Range<usize>, found: &mut Vec<&'a str>) {
    let rest = skip_blanks(skip_quote(text[cue.end..].trim_start_matches(['s', 'S'])));
    let rest = skip_blanks(rest.strip_prefix([':', '=', ',']).unwrap_or(rest));
    cookie_values(
        skip_quote(skip_blanks(rest.strip_prefix('[').unwrap_or(rest))),
        found,
    );
}

/// The random values in `a=1; b=2`, or the one value that has no name.
pub(super) fn cookie_values<'a>(mut rest: &'a str, found: &mut Vec<&'a str>) {
    const MAX_COOKIES: usize = 64;
    for _ in 0..MAX_COOKIES {
        let name = run(within_reach(rest), "_.-");
        let Some(after) = rest[name.len()..]
            .strip_prefix('=')
            .filter(|_| !name.is_empty())
        else {
            return;
        };
        let mut value = run(within_reach(after), "+/=_.~%|:!*$-");
        if values::is_secret(value, Kind::Token, Place::Unsure)
            && !name.starts_with("_g")
            && !looks::is_code(value)
        {
            value = run(after, "+/=_.~%|:!*$-");
            found.push(value);
        }
        let Some(next) = after[value.len()..].strip_prefix(';') else {
            return;
        };
        rest = skip_blanks(next);
    }
}

/// A line of curl's cookie jar. `cue` is its fourth field, which the expiry, the name and the value follow.
pub(super) fn cookie_jar<'a>(text: &'a str, cue: Range<usize>, found: &mut Vec<&'a str>) {
    let expiry = skip_blanks(&text[cue.end - 1..]);
    let name = skip_blanks(expiry.trim_start_matches(|c: char| c.is_ascii_digit()));
    let value = word(skip_blanks(&name[word(name, "").len()..]), "");
    let is_jar = tail(&text[..cue.start])
        .trim_end_matches("\\t")
        .trim_end_matches('\\')
        .ends_with('/');
    found.extend(
        Some(value).filter(|value| is_jar && values::is_secret(value, Kind::Token, Place::Unsure)),
    );
}
