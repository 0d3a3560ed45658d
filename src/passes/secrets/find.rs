//! What counts as a credential. It works on JSON-escaped text, so nothing is decoded to be searched.
//!
//! Only formats that name themselves are matched: a false alarm would damage code that the model must work on.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

use super::formats::{FORMATS, Format};

/// How much of a run that is no secret is searched for other openings. With no bound, that could take quadratic time.
const LONGEST_RESCAN: usize = 256;

static OPENINGS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::NoncontiguousNFA));
    builder.build(FORMATS.iter().map(|(opening, _)| opening)).expect("the openings are few and short")
});

/// Where the secrets are, in order.
pub(super) fn secrets(escaped: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let found = OPENINGS.find(Input::new(escaped).range(from..))?;
            let opening = found.range();
            from = opening.end;
            let secret = match &FORMATS[found.pattern().as_usize()].1 {
                Format::Url => password(escaped, opening.end),
                Format::Pem => private_key(escaped, opening),
                Format::Setting(length) => setting(escaped, opening.end, *length),
                _ if is_inside_word(&escaped[..opening.start]) => None,
                Format::Token(others, lengths) => {
                    let body = run(&escaped[opening.end..], others).trim_end_matches('.');
                    let token = opening.start..opening.end + body.len();
                    from = from.max(token.end.saturating_sub(LONGEST_RESCAN));
                    (lengths.contains(&body.len()) && is_random(&escaped[token.clone()])).then_some(token)
                }
                Format::WebToken => {
                    let candidate = run(&escaped[opening.start..], "_.-");
                    from = from.max((opening.start + candidate.len()).saturating_sub(LONGEST_RESCAN));
                    web_token_length(candidate).map(|length| opening.start..opening.start + length)
                }
            };
            if let Some(secret) = secret {
                from = secret.end;
                return Some(secret);
            }
        }
    })
}

/// The letters, digits and `others` that a text starts with.
fn run<'a>(text: &'a str, others: &str) -> &'a str {
    let belongs = |byte: &u8| byte.is_ascii_alphanumeric() || others.as_bytes().contains(byte);
    &text[..text.bytes().take_while(belongs).count()]
}

/// Escapes of JSON, URLs and terminals end in a letter or digit too, yet are no part of the word after them.
fn is_inside_word(before: &str) -> bool {
    match before.as_bytes() {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'\\', b'u', _, _, _, _] | [.., b'%', b'0'..=b'9', _] => false,
        [.., b'm' | b'K'] => {
            !before[..before.len() - 1].trim_end_matches(|c: char| c.is_ascii_digit() || c == ';').ends_with('[')
        }
        [.., last] => last.is_ascii_alphanumeric(),
        [] => false,
    }
}

/// Names such as `sk-learn-compatible-estimator` have no long run of random characters.
fn is_random(token: &str) -> bool {
    let is_mixed = |run: &str| run.len() >= 10 && run.contains(|c: char| !c.is_ascii_lowercase());
    let is_varied = || token.bytes().rev().take(16).collect::<HashSet<u8>>().len() > 4;
    token.split(['-', '_', '.']).any(is_mixed) && is_varied() && !is_placeholder(token)
}

fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    ["example", "xxxxxx", "your_", "your-", "placeholder", "redacted"].iter().any(|word| lower.contains(word))
}

fn web_token_length(candidate: &str) -> Option<usize> {
    let mut parts = candidate.split('.');
    let (header, claims, signature) = (parts.next()?, parts.next()?, parts.next()?);
    let length = header.len() + claims.len() + signature.len() + 2;
    (claims.starts_with("eyJ") && signature.len() >= 20 && is_random(signature)).then_some(length)
}

fn setting(escaped: &str, name_end: usize, length: usize) -> Option<Range<usize>> {
    let start = name_end + escaped[name_end..].bytes().take(32).take_while(|byte| b" :=\"'\\".contains(byte)).count();
    let value = run(&escaped[start..escaped.floor_char_boundary(start + length + 1)], "+/=");
    // A hash has letters of one case only.
    let is_key = value.contains(char::is_uppercase) && value.contains(char::is_lowercase);
    (start > name_end && value.len() == length && is_key && is_random(value)).then_some(start..start + length)
}

/// `start` is where the user's name would be.
fn password(escaped: &str, start: usize) -> Option<Range<usize>> {
    const STAND_INS: [&str; 9] =
        ["password", "passwd", "pass", "pwd", "pw", "secret", "token", "changeme", "mypassword"];
    let length = escaped[start..].bytes().take_while(|byte| !b" /\"'\\".contains(byte)).count();
    let (credentials, host) = escaped[start..start + length].rsplit_once('@')?;
    let (user, password) = credentials.split_once(':')?;
    let end = start + credentials.len();
    // Git hosts take a token as the name, with anything as the password.
    if secrets(user).next().is_some() {
        return Some(start..end);
    }
    let name = run(host, "_.-").to_ascii_lowercase();
    let is_loopback = matches!(name.as_str(), "localhost" | "0.0.0.0")
        || name.parse().is_ok_and(|address: std::net::Ipv4Addr| address.is_loopback())
        || host.starts_with("[::1]");
    let is_escape = matches!(password.as_bytes(), [b'%', b'0'..=b'9', second, ..] if second.is_ascii_hexdigit());
    let is_stand_in = password.starts_with(['$', '{', '<', '[', '*', '%', '#']) && !is_escape
        || password.chars().all(|c| matches!(c, 'x' | 'X' | '.' | '…'))
        || STAND_INS.iter().any(|word| password.eq_ignore_ascii_case(word))
        || password.ends_with("_PASSWORD")
        || is_placeholder(password);
    // `http://host:8080?to=a@b.c` has a port, and an address in its query.
    let after_port = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = user.contains(['?', '#'])
        || after_port.len() < password.len() && after_port.starts_with(['?', '#', ',', ';', ')']);
    (!host.is_empty() && !is_loopback && !is_stand_in && !is_port).then_some(end - password.len()..end)
}

/// From the header to the footer or, in a cut output, to the last line of the key.
fn private_key(escaped: &str, opening: Range<usize>) -> Option<Range<usize>> {
    const LEAST_LINE: usize = 40;
    const LONGEST_GAP: usize = 160;
    let label = run(&escaped[opening.end..], " ");
    let body = label.trim_end_matches(" BLOCK").ends_with("PRIVATE KEY").then_some(opening.end + label.len())?;
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=');
    let (mut end, mut position) = (body, body);
    for run in escaped.as_bytes()[body..].split(|byte| !is_base64(byte)) {
        if position > end + LONGEST_GAP || run == b"END" {
            break;
        }
        if run.len() >= LEAST_LINE {
            end = position + run.len();
        }
        position += run.len() + 1;
    }
    let after = &escaped[end..escaped.floor_char_boundary(end + LONGEST_GAP)];
    let footer = after.find("-----END ").and_then(|start| Some(start + 9 + after[start + 9..].find("-----")? + 5));
    (end > body).then(|| opening.start..end + footer.unwrap_or_default())
}
