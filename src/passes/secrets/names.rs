//! What the name of a setting says about its value.

use super::looks::{is_among, pieces};

/// The kind of secret that a name stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A person may have chosen it.
    Password,
    /// A program made it.
    Token,
    /// The name has harmless uses too, so only a long random value counts.
    Doubtful,
}

/// Last words that leave a name's meaning as it is: `SECRET_KEY_BASE`, `client-key-data`, `password_confirmation`.
#[rustfmt::skip]
const NEUTRAL: &[&str] = &[
    "b", "base", "data", "value", "string", "str", "hex", "raw", "plain", "text", "confirmation", "confirm", "prod",
    "production", "dev", "staging", "live", "test", "old", "new", "primary", "secondary", "wo",
];
/// Last words that make it a fact about a secret: `TOKEN_URL`, `secretName`.
#[rustfmt::skip]
const FACTS: &[&str] = &[
    "id", "ids", "url", "uri", "endpoint", "file", "path", "dir", "name", "names", "hash", "hashed", "digest", "sha",
    "md", "checksum", "fingerprint", "thumbprint", "type", "kind", "prefix", "suffix", "header", "ref", "arn",
    "address", "addr", "mint", "account", "user", "username", "domain", "host", "version", "pattern", "regex", "re",
    "chars", "charset", "alphabet", "format", "algorithm", "alg", "method", "uuid", "guid", "sid", "tag", "etag", "pub",
    "public", "cert", "certificate", "commit", "rev", "map", "table", "mask", "here", "integrity", "nonce", "challenge",
    "state",
];
/// Words in front that make it a stand-in, or a label on a screen.
#[rustfmt::skip]
const UNREAL: &[&str] = &[
    "hashed", "fake", "dummy", "mock", "example", "sample", "invalid", "wrong", "forgot", "show", "hide", "change",
    "enter", "missing", "incorrect",
];
/// What makes a key or a token no secret.
#[rustfmt::skip]
const OPEN: &[&str] = &[
    "public", "pub", "publishable", "site", "page", "progress", "next", "prev", "continuation", "pagination", "sync",
    "cursor", "idempotency", "cache", "dedupe", "dedup", "partition", "row", "sort", "foreign", "gpg", "host",
    "websocket",
];
/// What makes a key a secret.
#[rustfmt::skip]
const KEYS: &[&str] = &[
    "api", "access", "secret", "private", "priv", "auth", "signing", "sign", "encryption", "encrypt", "crypto",
    "master", "license", "licence", "app", "application", "client", "account", "shared", "preshared", "subscription",
    "service", "admin", "session", "consumer", "deploy", "write", "ingest", "hmac", "jwt", "aes", "webhook", "role",
    "functions", "server", "integration", "routing", "unseal", "recovery",
];

/// Whether a name is in capitals, as those of environment variables are.
pub(super) fn is_capitals(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// Whether a name says that its value is no secret.
pub(super) fn is_harmless(name: &str) -> bool {
    pieces(name).any(|word| is_among(word, FACTS) || is_among(word, OPEN) || is_among(word, UNREAL))
}

pub(super) fn kind(name: &str) -> Option<Kind> {
    let words: Vec<&str> = pieces(name)
        .filter(|piece| piece.starts_with(char::is_alphabetic))
        .collect();
    let last = words.iter().rposition(|word| !is_among(word, NEUTRAL))?;
    // Vault's `secret_id` is the secret itself.
    if name.eq_ignore_ascii_case("secret_id") || name.eq_ignore_ascii_case("vault_secret_id") {
        return Some(Kind::Token);
    }
    let kind_at = |at: usize| {
        of_word(
            words[at],
            at.checked_sub(1).map_or("", |before| words[before]),
            name,
        )
    };
    if words[last.saturating_sub(2)..last]
        .iter()
        .any(|word| is_among(word, UNREAL))
    {
        return None;
    }
    let is_fact = is_among(words[last], FACTS);
    let is_inside =
        || !is_fact && (0..last).any(|at| kind_at(at).is_some_and(|kind| kind != Kind::Doubtful));
    kind_at(last).or_else(|| is_inside().then_some(Kind::Doubtful))
}

fn of_word(word: &str, before: &str, name: &str) -> Option<Kind> {
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| ends_with(word, ending));
    if ends_with_any(&["password", "passwd", "passphrase", "secret"])
        || is_among(
            word,
            &[
                "pass",
                "pwd",
                "pw",
                "psk",
                "passcode",
                "requirepass",
                "masterauth",
                "storepass",
                "keypass",
                "sshpass",
                "dbpass",
                "rootpw",
                "bindpw",
            ],
        )
        || name.ends_with("MNEMONIC")
        || name.ends_with("SEED_PHRASE")
    {
        Some(Kind::Password)
    } else if is_among(before, OPEN) && !is_among(word, &["auth"])
        || ends_with(word, "pubkey")
        || ends_with(word, "publickey")
    {
        None
    } else if ends_with_any(&["token"])
        || name.ends_with("sonar.login")
        || is_among(
            word,
            &["auth", "authorization", "credential", "credentials"],
        )
    {
        Some(Kind::Token)
    } else if ends_with(word, "key") {
        let qualifier = if word.len() == "key".len() {
            before
        } else {
            &word[..word.len() - "key".len()]
        };
        Some(if is_among(qualifier, KEYS) {
            Kind::Token
        } else {
            Kind::Doubtful
        })
    } else if is_among(
        word,
        &[
            "tokens",
            "secrets",
            "passwords",
            "sig",
            "signature",
            "appid",
        ],
    ) || is_capitals(name) && is_among(word, &["pat", "salt", "keys"])
    {
        Some(Kind::Doubtful)
    } else {
        None
    }
}

pub(super) fn ends_with(name: &str, ending: &str) -> bool {
    name.len()
        .checked_sub(ending.len())
        .is_some_and(|start| name[start..].eq_ignore_ascii_case(ending))
}
