//! What stands where a secret would: a placeholder, a well-known default, a reference.

use super::escaped::run;
use super::looks::{has_both_cases, is_among, is_constant, is_random, pieces};

/// The words of which stand-ins and well-known defaults are made.
#[rustfmt::skip]
const STOCK: &[&str] = &[
    "password", "passwd", "pass", "passphrase", "pwd", "pw", "secret", "secrets", "token", "key", "api", "apikey",
    "access", "refresh", "auth", "bearer", "client", "app", "db", "database", "jwt", "session", "my", "the", "a", "an",
    "some", "any", "your", "our", "new", "old", "own", "wrong", "bad", "good", "valid", "invalid", "correct", "current",
    "other", "another", "test", "testing", "tests", "dev", "development", "local", "default", "demo", "sample", "mock",
    "fake", "dummy", "here", "goes", "value", "string", "str", "text", "number", "int", "bool", "boolean", "true",
    "false", "yes", "no", "on", "off", "none", "null", "nil", "undefined", "unset", "empty", "required", "optional",
    "hidden", "masked", "sensitive", "known", "after", "apply", "user", "username", "name", "admin", "root", "guest",
    "postgres", "mysql", "redis", "mongo", "minioadmin", "alice", "bob", "anonymous", "proxypass", "different", "url",
    "foo", "bar", "baz", "qux", "abc", "xyz", "x", "change", "me", "changeme", "changeit", "mypassword", "mysecret",
    "mypass", "mysecretpassword", "testpass", "testpassword", "todo", "tbd", "in", "production", "not", "set", "is",
    "for", "only", "very", "long", "strong", "secure", "random", "include", "omit", "same", "origin", "env", "file",
    "stdin", "prompt", "ask", "oauth", "basic", "enabled", "disabled", "inherit", "auto", "unknown",
];
/// Any of these makes a value a stand-in.
#[rustfmt::skip]
const PLACEHOLDERS: [&str; 18] = [
    "example", "xxxxx", "your_", "your-", "placeholder", "redacted", "changeme", "change-me", "change_me", "replace",
    "dummy", "***", "...", "…", "•", "${", "{{", "#{",
];

pub(super) fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    PLACEHOLDERS.iter().any(|word| lower.contains(word))
}

/// Whether it stands for a secret, or says where one is.
pub(super) fn is_stand_in(value: &str) -> bool {
    let is_stock = |piece: &str| is_among(piece, STOCK) || "1234567890".contains(piece);
    let in_order = value
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[1].wrapping_sub(pair[0]) <= 1)
        .count();
    let is_plain = run(value, "_.:/ -") == value.trim_end_matches('@');
    let is_address = value.len() == 42 && value.starts_with("0x");
    is_reference(value)
        || is_placeholder(value)
        || is_plain && pieces(value).all(is_stock)
        || in_order * 3 >= value.len() * 2
        || is_address
        || is_version(value)
}

fn is_version(value: &str) -> bool {
    let mut parts = value
        .trim_start_matches(['^', '~', '>', '=', 'v'])
        .split('.');
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    parts.by_ref().take(2).all(is_number) && parts.next().is_some()
}

/// A variable, a template, a pattern, a path or an address.
fn is_reference(value: &str) -> bool {
    let is_readable = || !is_random(value);
    let is_wrapped = |open: char, close: char| value.starts_with(open) && value.contains(close);
    let is_variable =
        |name: &str| run(name, "_.:/$-") == name && (!has_both_cases(name) || is_readable());
    let is_percent_escape =
        matches!(value.as_bytes(), [b'%', b'2'..=b'7', second, ..] if second.is_ascii_hexdigit());
    let is_path =
        value.starts_with(['/', '~', '.']) && value.contains('/') || value.contains(":\\\\");
    let is_file = value.rsplit_once('.').is_some_and(|(_, end)| {
        is_among(
            end,
            &[
                "pem", "key", "json", "txt", "p12", "yml", "yaml", "env", "js", "ts",
            ],
        )
    });
    let has_variable = value
        .split('$')
        .skip(1)
        .any(|rest| rest.starts_with('(') || run(rest, "_").contains('_') && is_readable());
    let is_template = value.contains('{') && value.contains('}') && is_readable();
    let is_pattern = [
        "[a-z", "[A-Z", "[0-9", "[^", "\\\\w", "\\\\d", "\\\\S", "\\\\s", ".*", ".+",
    ]
    .iter()
    .any(|mark| value.contains(mark));
    value.strip_prefix(['$', '@', ':']).is_some_and(is_variable)
        || value.starts_with('%')
            && !is_percent_escape
            && (value.ends_with(['%', 's']) || is_readable())
        || value.starts_with('[') && (value.ends_with(']') || !value.contains(']') && is_readable())
        || is_wrapped('<', '>')
        || is_wrapped('{', '}')
        || is_wrapped('(', ')')
        || is_path && (is_readable() || value.contains('.'))
        || is_pattern && value.contains(['[', '(', '\\'])
        || value.contains("://")
        || value.starts_with("arn:")
        || value.contains("/*")
        || value.contains('|') && is_readable()
        || is_constant(value)
        || value.starts_with(r"\\")
        || value.starts_with('*') && value.ends_with('*')
        || is_file
        || has_variable
        || is_template
}
