//! Tells a secret from the other things that stand in its place: words, code, placeholders.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

use super::escaped::{run, within_reach};
use super::looks::{has_both_cases, is_among, is_code, is_mixed, is_random, pieces};
use super::names::Kind;
use super::stand_ins::{is_placeholder, is_stand_in};

/// How sure a value's place makes it that the value is a secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// Only settings stand here, as in an env file or a URL, so even a plain word counts.
    Setting,
    /// A string, which may also be a label or a message.
    String,
    /// It may be code or prose.
    Unsure,
}

/// Names in code that have a digit.
const TECHNICAL: &[&str] = &[
    "base", "utf", "sha", "md", "uint", "int", "float", "bytes", "u", "ed", "rsa", "x", "pkcs",
    "ec", "argon", "aes", "oauth", "v", "arg", "args", "param", "test",
];

pub(super) fn is_secret(value: &str, kind: Kind, place: Place) -> bool {
    let value = within_reach(value);
    let random = |least: usize| value.len() >= least && is_random(value);
    let mixed = |least: usize| value.len() >= least && is_mixed(value);
    let chosen = |least: usize| value.len() >= least && is_chosen_word(value);
    let fits = match (kind, place) {
        // WordPress's keys and salts are of any printable characters.
        _ if value.len() >= 40 && value.matches(' ').count() <= 3 && is_noise(value) => {
            return place != Place::Unsure || kind != Kind::Doubtful;
        }
        _ if value.contains(' ') => kind == Kind::Password && is_passphrase(value, place),
        (Kind::Password, Place::Setting) => {
            mixed(4) || value.len() >= 6 && value.contains(char::is_alphanumeric)
        }
        (Kind::Password, Place::String) => mixed(6) || chosen(6) || random(10),
        (Kind::Password, Place::Unsure) => mixed(7) && !is_name(value) || random(12),
        (Kind::Token, Place::Setting) => {
            mixed(8) && !is_name(value) || random(12) || chosen(16) && value.contains('-')
        }
        (Kind::Token, Place::String) => mixed(12) && !is_name(value) || random(16),
        (Kind::Token, Place::Unsure) => random(16) || mixed(12) && random(12),
        (Kind::Doubtful, Place::Setting) => random(16) && has_long_part(value),
        // A hash or an id has letters of one case only.
        (Kind::Doubtful, _) => {
            random(24)
                && has_both_cases(value)
                && run(value, "+/=_.-") == value
                && has_long_part(value)
        }
    };
    fits && !is_stand_in(value)
}

/// Whether a value is so unlike a word or a name that it is the same secret wherever else it stands.
pub(super) fn is_distinctive(value: &str) -> bool {
    let is_phrase = value.len() >= 20 && value.matches(['-', ' ']).count() >= 3;
    value.len() >= 7 && is_mixed(value) && !is_name(value) && !is_code(value)
        || value.len() >= 12 && is_random(value)
        || is_phrase
}

/// Whether the body of a token is random, unlike that of `sk-1234-refactorPaymentGateway`.
pub(super) fn is_generated(body: &str) -> bool {
    let body = within_reach(body);
    let is_random_part = |part: &str| part.len() >= 20 && is_random(part);
    (has_long_part(body) && is_random(body) || body.split(['-', '_']).any(is_random_part))
        && is_varied(body)
}

/// Whether the body of a token is no stand-in, as that of `ghp_000…` is.
pub(super) fn is_varied(body: &str) -> bool {
    let end = &body.as_bytes()[body.len().saturating_sub(16)..];
    (0..end.len())
        .filter(|&at| !end[..at].contains(&end[at]))
        .count()
        > 4
        && !is_placeholder(body)
}

/// Names of ciphers and models look random too, but their parts are short.
fn has_long_part(value: &str) -> bool {
    value.split(['-', '_', '.']).any(|part| part.len() >= 8)
}

/// Whether it is random, and of many different signs, unlike any expression.
fn is_noise(value: &str) -> bool {
    let signs = "!@#$%^&*~|<>?;`+"
        .chars()
        .filter(|sign| value.contains(*sign))
        .count();
    signs >= 6 && is_random(value) && !value.contains('\\') && !value.contains("${")
}

fn mentions_secret(value: &str) -> bool {
    pieces(value).any(|piece| {
        is_among(
            piece,
            &[
                "password",
                "passwd",
                "pass",
                "pwd",
                "secret",
                "token",
                "key",
                "auth",
                "credential",
                "credentials",
            ],
        )
    })
}

/// `sunshine` or `correct-horse-battery`, but not a label such as `Passwort` or `wrong-password`.
fn is_chosen_word(value: &str) -> bool {
    let is_plain = value
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    is_number || is_plain && value.matches('-').count() != 1 && !mentions_secret(value)
}

fn is_passphrase(value: &str, place: Place) -> bool {
    const PROSE: &[&str] = &[
        "", "the", "an", "is", "to", "of", "be", "for", "your", "not", "in", "or",
    ];
    let is_app_password =
        value.len() == 19 && value.split(' ').all(|word| word.len() == 4) && is_random(value);
    let is_prose = value.split(' ').any(|word| is_among(word, PROSE)) && !is_mixed(value)
        || mentions_secret(value);
    // A string with a digit is a message if it starts with a capital or is long, and a template if it has brackets.
    let is_odd = value.contains(char::is_numeric)
        && is_mixed(value)
        && run(value, " !@#$&*") == value
        && value.len() <= 24;
    let is_phrase = match place {
        Place::Setting => is_odd || value.len() >= 12 && run(value, " !") == value,
        Place::String => {
            is_odd && value.starts_with(char::is_lowercase) && !value.contains(" char")
        }
        Place::Unsure => false,
    };
    is_app_password || is_phrase && !is_prose
}

/// Whether it is a name with a digit, such as `password1`, `Uint8Array` or `shop-db-2`.
fn is_name(value: &str) -> bool {
    let is_technical = || pieces(value).any(|piece| is_among(piece, TECHNICAL));
    // People end a password in a number such as a year, or put digits in place of letters.
    let has_number =
        pieces(value).any(|piece| piece.len() >= 2 && piece.starts_with(char::is_numeric));
    let has_inner_digit = value
        .as_bytes()
        .windows(2)
        .any(|pair| pair[0].is_ascii_digit() && pair[1].is_ascii_lowercase());
    let is_numbered = || {
        pieces(value).count() > 2 && !value.starts_with(char::is_uppercase)
            || mentions_secret(value)
    };
    let is_slug = value.matches('-').count() >= 2 && mentions_secret(value);
    let is_chosen = (has_number || has_inner_digit) && !is_slug;
    run(value, "_.:/=-") == value
        && !is_random(value)
        && (is_technical() || !is_chosen && is_numbered())
}

/// The text that a run of base64 holds, if it is text.
pub(super) fn from_base64(encoded: &str) -> Option<String> {
    String::from_utf8(
        BASE64_STANDARD_NO_PAD
            .decode(encoded.trim_end_matches('='))
            .ok()?,
    )
    .ok()
}
