//! The ways in which files, languages and command lines join a name to its value.

use super::escaped::{
    next_line, quote, quoted, run, skip_blanks, skip_margin, skip_quote, within_reach, word,
};
use super::looks::is_among;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Link {
    /// `=` with no space, as in env files, flags, queries and connection strings.
    Equals,
    /// `:`, as in JSON, YAML and headers.
    Colon,
    /// ` = `, `=>`, `:=` and the like.
    Assignment,
    /// The value is the next argument of a call, the next item of a list, or a fallback.
    Argument,
    /// The name is an XML element's.
    Element,
    /// Blanks, a table's rule or "is".
    Space,
}

/// Reads from the end of a name to the start of its value.
pub(super) fn link(after: &str) -> Option<(Link, &str)> {
    if let Some(rest) = after
        .strip_prefix('=')
        .filter(|rest| !rest.starts_with(['=', '>', ' ', '~']))
    {
        return Some((Link::Equals, rest));
    }
    if let Some(rest) = after.strip_prefix("'s ") {
        return Some((Link::Space, rest));
    }
    let unquoted = skip_quote(after);
    let is_quoted = unquoted.len() < after.len();
    let closed = unquoted.trim_start_matches([']', '*']);
    let rest = skip_blanks(closed);
    if let Some(pair) = paired_value(rest) {
        return Some(pair);
    }
    let (link, value) = match rest.as_bytes() {
        [b':', b':', ..] | [b'=', b'=', ..] => return None,
        // A shell's `${NAME:-default}`.
        _ if after.starts_with(":-") => (Link::Equals, &rest[2..]),
        [b':' | b'?', b'=', ..] | [b'=', b'>', ..] => (Link::Assignment, &rest[2..]),
        // In a call's arguments, this quote ends the string that holds the name.
        [b':' | b'=', b'"', ..] if !after.starts_with('"') => return None,
        [b':', ..] => match after_type(&rest[1..]) {
            Some(value) => (Link::Assignment, value),
            None => (
                Link::Colon,
                rest[1..].strip_prefix("** ").unwrap_or(&rest[1..]),
            ),
        },
        [b'=', ..] => (Link::Assignment, &rest[1..]),
        [b',', ..] if is_quoted => (Link::Argument, &rest[1..]),
        [b'(', ..] if !is_quoted => (Link::Argument, &rest[1..]),
        [b'|', b'|', b'=', ..] | [b'?', b'?', b'=', ..] | [b'<', b'<', b'<', ..] => {
            (Link::Assignment, &rest[3..])
        }
        [b'|', b'|', ..] | [b'?', b'?', ..] => (Link::Argument, &rest[2..]),
        [b'>', ..] if after.starts_with('>') || is_quoted => (Link::Element, &rest[1..]),
        _ if rest.starts_with(['：', '是', '为']) => (
            Link::Colon,
            rest.trim_start_matches(['：', '是', '为', ':']),
        ),
        _ if rest.len() == closed.len() => return None,
        _ => match after_type(rest).filter(|value| quote(value).is_some()) {
            Some(value) => (Link::Assignment, value),
            None => {
                let fillers = [
                    "is: ", "is now ", "is ", "was ", "to ", "|", "│", "-> ", "- ",
                ];
                (
                    Link::Space,
                    fillers
                        .iter()
                        .find_map(|filler| rest.strip_prefix(filler))
                        .unwrap_or(rest),
                )
            }
        },
    };
    Some((link, skip_blanks(value)))
}

/// Behind the type in `KEY: &str = ` or `var key string = `.
fn after_type(text: &str) -> Option<&str> {
    let text = skip_blanks(text);
    let text = text.strip_prefix("&'static ").unwrap_or(text);
    text[run(within_reach(text), "&_[]?").len()..].strip_prefix(" = ")
}

/// The value of a pair whose name has just ended: `name: KEY` and `value: …`, in YAML, JSON, XML, HCL or flags.
fn paired_value(text: &str) -> Option<(Link, &str)> {
    const VALUES: &[&str] = &[
        "value",
        "default",
        "defaultValue",
        "ParameterValue",
        "body",
        "secret-string",
    ];
    /// Members that may stand between the two.
    const BETWEEN: &[&str] = &[
        "type",
        "sensitive",
        "description",
        "vault-name",
        "serializeAs",
    ];
    let mut rest = text;
    for _ in 0..=BETWEEN.len() {
        let start = [",", ">", "</key>", "</name>", ": {", ":{", "{", ":"]
            .iter()
            .find_map(|mark| rest.strip_prefix(mark));
        let start = skip_blanks(start.unwrap_or(rest));
        let line = next_line(start).map(skip_margin);
        // `password: value` is no pair.
        if line.is_none()
            && rest.starts_with(':')
            && !rest.starts_with(": {")
            && !rest.starts_with(":{")
        {
            return None;
        }
        let member = skip_quote(line.unwrap_or(start));
        if let Some(value) = member
            .strip_prefix("<string>")
            .or_else(|| member.strip_prefix("<value>"))
        {
            return Some((Link::Element, value));
        }
        let member = member.strip_prefix("android:").unwrap_or(member);
        let flag = member.strip_prefix("--");
        let label = run(within_reach(flag.unwrap_or(member)), "-");
        let is_value = is_among(label, VALUES);
        if !is_value && !is_among(label, BETWEEN) {
            return None;
        }
        let after = skip_blanks(skip_quote(&flag.unwrap_or(member)[label.len()..]));
        let value = skip_blanks(after.strip_prefix([':', '=']).or(flag.map(|_| after))?);
        if is_value {
            return Some((Link::Colon, value));
        }
        let length = quoted(value)
            .zip(quote(value))
            .map(|(content, quote)| content.len() + 2 * quote.len());
        rest = skip_blanks(&value[length.unwrap_or_else(|| word(value, ",").len())..]);
    }
    None
}
