//! What counts as a credential. It works on JSON-escaped text, so nothing is decoded to be searched.
//!
//! Only formats that name themselves are matched: a false alarm would damage code that the model must work on.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// Every pattern opens with a literal, which lets the search skip ahead with SIMD.
const TOKENS: &[&str] = &[
    r"sk-[\w-]{20,}",                            // OpenAI, Anthropic, DeepSeek, OpenRouter and most others
    r"xai-[[:alnum:]]{40,}",                     // xAI
    r"gsk_[[:alnum:]]{40,}",                     // Groq
    r"AIza[\w-]{35}",                            // Google
    r"hf_[[:alnum:]]{30,}",                      // Hugging Face
    r"gh[pousr]_[[:alnum:]]{30,}",               // GitHub
    r"github_pat_\w{40,}",                       // GitHub, fine-grained
    r"glpat-[\w.-]{19,}\w",                      // GitLab
    r"A[KS]IA[A-Z0-9]{16}",                      // AWS
    r"xox[abprs]-[[:alnum:]-]{20,}",             // Slack
    r"[sr]k_live_[[:alnum:]]{20,}",              // Stripe
    r"npm_[[:alnum:]]{36}",                      // npm
    r"pypi-AgE[\w-]{40,}",                       // PyPI
    r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}", // a signed JSON Web Token
];
const URL_WITH_PASSWORD: &str = r#"://[^\s/:@"'\\]*:[^\s/"'\\]+@[\w\[][\w.:\]-]*"#;
const PRIVATE_KEY: &str = r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----";

static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = [TOKENS, &[URL_WITH_PASSWORD, PRIVATE_KEY]].concat().join("|");
    RegexBuilder::new(&pattern).unicode(false).build().expect("the patterns are valid")
});

/// Where the secrets are, in order.
pub(super) fn secrets(escaped: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let found = CANDIDATE.find_at(escaped.as_bytes(), from)?.range();
            let secret = match escaped.as_bytes()[found.start] {
                b':' => password(escaped, found.clone()),
                b'-' => private_key(escaped, found.clone()),
                _ => token(escaped, found.clone()),
            };
            from = secret.as_ref().unwrap_or(&found).end;
            if secret.is_some() {
                return secret;
            }
        }
    })
}

fn token(escaped: &str, found: Range<usize>) -> Option<Range<usize>> {
    let inside_word = match escaped.as_bytes()[..found.start] {
        [.., b'\\', b'n' | b'r' | b't'] => false,
        [.., before] => before.is_ascii_alphanumeric(),
        [] => false,
    };
    let token = &escaped[found.clone()];
    // Names such as `sk-learn-compatible-estimator` have no long run of random characters.
    let is_random = |run: &str| run.len() >= 10 && run.contains(|c: char| !c.is_ascii_lowercase());
    (!inside_word && token.split(['-', '_']).any(is_random) && !is_placeholder(token)).then_some(found)
}

fn is_placeholder(token: &str) -> bool {
    let lower = token.to_ascii_lowercase();
    let body: HashSet<u8> = token.bytes().rev().take(16).collect();
    body.len() <= 4
        || ["example", "xxxxxx", "your_", "your-", "placeholder", "redacted"].iter().any(|w| lower.contains(w))
}

fn password(escaped: &str, found: Range<usize>) -> Option<Range<usize>> {
    const STAND_INS: [&str; 8] = ["password", "passwd", "pass", "pwd", "pw", "secret", "token", "redacted"];
    let (credentials, host) = escaped[found.start + 3..found.end].rsplit_once('@')?;
    let (user, password) = credentials.split_once(':')?;
    let name = host.split(':').next()?.to_ascii_lowercase();
    let is_loopback = matches!(name.as_str(), "localhost" | "0.0.0.0")
        || name.parse().is_ok_and(|address: std::net::Ipv4Addr| address.is_loopback())
        || host.starts_with("[::1]");
    let is_stand_in = password.starts_with(['$', '{', '<', '[', '*', '%', '#']) && !password.starts_with("%2")
        || password.chars().all(|c| matches!(c, 'x' | 'X' | '.' | '…'))
        || STAND_INS.iter().any(|word| password.eq_ignore_ascii_case(word));
    let start = found.start + 3 + user.len() + 1;
    (!is_loopback && !is_stand_in).then_some(start..start + password.len())
}

/// From the header to the footer or, in a cut output, to the last line of the key.
fn private_key(escaped: &str, header: Range<usize>) -> Option<Range<usize>> {
    const LEAST_LINE: usize = 40;
    const LONGEST_GAP: usize = 160;
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=');
    let (mut end, mut position) = (header.end, header.end);
    for run in escaped.as_bytes()[header.end..].split(|byte| !is_base64(byte)) {
        if position > end + LONGEST_GAP {
            break;
        }
        if run.len() >= LEAST_LINE {
            end = position + run.len();
        }
        position += run.len() + 1;
    }
    let after = &escaped[end..escaped.floor_char_boundary(end + LONGEST_GAP)];
    let footer = after.find("-----END ").and_then(|start| Some(start + 9 + after[start + 9..].find("-----")? + 5));
    (end > header.end).then(|| header.start..end + footer.unwrap_or_default())
}
