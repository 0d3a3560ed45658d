//! The credentials that name themselves, wherever they stand.

use std::ops::{Range, RangeInclusive};

use super::escaped::{REACH, is_inside_word, last_run, range_in, run, within_reach};
use super::{find, values};
use crate::ucf::Text;

/// What follows an opening.
pub(super) enum Format {
    /// Letters, digits and these other characters, this many in all.
    Token(&'static str, RangeInclusive<usize>),
    /// The rest of a signed JSON Web Token, or of JSON in base64.
    WebToken,
    /// The rest of a text in base64 that may hold a secret, as in a Kubernetes Secret.
    Base64,
    /// The middle of a Microsoft Entra client secret.
    Entra,
    /// The middle of a Telegram bot's token.
    Telegram,
}

const fn token(others: &'static str, least: usize) -> Format {
    Format::Token(others, least..=usize::MAX)
}

const fn exactly(others: &'static str, length: usize) -> Format {
    Format::Token(others, length..=length)
}

/// An opening has at least three bytes.
pub(super) const FORMATS: &[(&[&str], Format)] = &[
    // Model providers
    (&["sk-"], token("_-", 20)), // OpenAI, Anthropic, DeepSeek, OpenRouter and most others
    (&["xai-", "gsk_", "pplx-", "csk-"], token("", 40)), // xAI, Groq, Perplexity, Cerebras
    (&["AIza"], exactly("_-", 35)), // Google
    (&["hf_", "r8_"], token("", 30)), // Hugging Face, Replicate
    (&["nvapi-", "tgp_v1_", "pcsk_"], token("_-", 40)), // NVIDIA, Together, Pinecone
    (&["tvly-", "lsv2_pt_", "lsv2_sk_"], token("_-", 30)), // Tavily, LangSmith
    (&["ABSK"], token("+/=", 100)), // Amazon Bedrock
    // Code hosts and registries
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], token("", 30)),
    (&["github_pat_"], token("_", 40)),
    (
        &["glpat-", "glrt-", "gldt-", "glptt-", "gloas-"],
        token("_.-", 20),
    ), // GitLab
    (&["ATATT3", "ATCTT3"], token("_=-", 100)), // Atlassian
    (&["npm_"], exactly("", 36)),
    (&["pypi-AgE"], token("_-", 40)),
    (&["rubygems_", "AKCp"], token("", 48)), // RubyGems, Artifactory
    (&["dckr_pat_", "dckr_oat_"], token("_-", 27)), // Docker Hub
    // Clouds
    (&["AKIA", "ASIA"], exactly("", 16)), // AWS
    (&["IQoJb3JpZ2lu", "FwoGZXIvYXdz"], token("+/=", 100)),
    (&["ya29."], token("_.-", 50)), // Google OAuth
    (&["GOCSPX-"], token("_-", 28)),
    (&["7Q~", "8Q~"], Format::Entra),
    (&["dop_v1_", "doo_v1_", "dor_v1_"], token("", 64)), // DigitalOcean
    (&["sb_secret_", "sbp_"], token("_-", 30)),          // Supabase
    (&["hvs.", "hvb."], token("_-", 24)),                // Vault
    (&["dp.pt.", "dp.st.", "dp.sa."], token("_.-", 40)), // Doppler
    (&["pscale_pw_", "pscale_tkn_", "tskey-"], token("_-", 30)), // PlanetScale, Tailscale
    (&["nfp_", "pul-", "dapi", "HRKU-"], token("_-", 32)), // Netlify, Pulumi, Databricks, Heroku
    (&["fm2_", "ops_eyJ"], token("+/=_-", 100)),         // Fly.io, 1Password
    (&["eyJhIjoi"], token("+/=", 80)),                   // Cloudflare Tunnel
    // Services
    (
        &[
            "xoxb-", "xoxp-", "xoxa-", "xoxc-", "xoxd-", "xoxe-", "xoxo-", "xoxr-", "xoxs-",
            "xapp-",
        ],
        token("-", 20),
    ), // Slack
    (
        &["sk_live_", "rk_live_", "sk_test_", "rk_test_"],
        token("", 20),
    ), // Stripe
    (&["whsec_"], token("+/=", 32)),
    (&["SG."], exactly("_.-", 66)), // SendGrid
    (&["shpat_", "shpss_", "shpca_", "shppa_"], exactly("", 32)), // Shopify
    (&["lin_api_", "ntn_"], token("", 40)), // Linear, Notion
    (&["sntrys_", "sntryu_", "glc_"], token("+/=_", 60)), // Sentry, Grafana Cloud
    (&["glsa_", "figd_", "PMAK-", "xkeysib-"], token("_-", 40)), // Grafana, Figma, Postman, Brevo
    (&["sq0atp-", "sq0csp-", "NRAK-"], token("_-", 22)), // Square, New Relic
    (&["AGE-SECRET-KEY-1"], exactly("", 58)),
    (&[":AA"], Format::Telegram),
    // Anyone's
    (&["eyJ"], Format::WebToken),
    // `-----BEGIN`, `postgres`, `mysql:`, `mongodb`, `redis` and `amqp`
    (
        &[
            "LS0tLS1CRUdJTi",
            "cG9zdGdyZX",
            "bXlzcWw6",
            "bW9uZ29kY",
            "cmVkaX",
            "YW1xc",
        ],
        Format::Base64,
    ),
];

/// A private key of 8,192 bits fits. A source map is not worth decoding.
const LONGEST_BASE64: usize = 16 * 1024;

impl Format {
    /// The token that has this opening, if it is one.
    pub fn read<'a>(&self, text: &'a str, opening: Range<usize>) -> Option<&'a str> {
        let (before, rest) = text.split_at(opening.start);
        let after = &text[opening.end..];

        match self {
            Self::Entra => {
                let head = last_run(before, "_~.-");
                let tail = run(within_reach(after), "_~.-");
                let fits = head.len() == 3
                    && (31..=35).contains(&tail.len())
                    && values::is_generated(tail);
                fits.then(|| &text[opening.start - head.len()..opening.end + tail.len()])
            }
            Self::Telegram => {
                let digits = before
                    .bytes()
                    .rev()
                    .take(11)
                    .take_while(u8::is_ascii_digit)
                    .count();
                let tail = run(within_reach(after), "_-");
                let fits = (8..=10).contains(&digits)
                    && (32..=33).contains(&tail.len())
                    && values::is_generated(tail);
                let start = opening.start - digits;
                (fits && !text[..start].ends_with('u'))
                    .then(|| &text[start..opening.end + tail.len()])
            }
            _ if is_inside_word(before) => None,
            Self::Token(others, lengths) => {
                let body = run(within_reach(after), others).trim_end_matches('.');
                // A short body may look like a word by chance, but a word has no digit and no set length.
                let is_exact = *lengths.end() == body.len()
                    && body.contains(char::is_numeric)
                    && values::is_varied(body);
                let is_token =
                    is_exact || lengths.contains(&body.len()) && values::is_generated(body);
                is_token.then(|| {
                    &rest[..opening.len() + run(after, others).trim_end_matches('.').len()]
                })
            }
            // These two read far, so only from the start of a run: else a run of openings would take quadratic time.
            Self::WebToken => {
                let is_first = last_run(before, "_-").len() < REACH / 4;
                let token = is_first.then(|| web_token(rest)).flatten();
                token.or_else(|| Self::Base64.read(text, opening))
            }
            Self::Base64 if !before.ends_with(['+', '/']) => {
                let digits = run(&rest[..rest.floor_char_boundary(LONGEST_BASE64)], "+/").len();
                let padding = rest[digits..]
                    .bytes()
                    .take(2)
                    .take_while(|&byte| byte == b'=')
                    .count();
                let decoded = Text::from(
                    values::from_base64(&rest[..digits]).filter(|_| digits < LONGEST_BASE64)?,
                );
                (!find::secrets(decoded.escaped()).is_empty()).then(|| &rest[..digits + padding])
            }
            Self::Base64 => None,
        }
    }
}

/// A header, claims and a signature.
fn web_token(text: &str) -> Option<&str> {
    let claims = text[run(text, "_-").len()..]
        .strip_prefix('.')
        .filter(|claims| claims.starts_with("eyJ"))?;
    let signature = run(claims[run(claims, "_-").len()..].strip_prefix('.')?, "_-");
    (signature.len() >= 20 && values::is_generated(signature))
        .then(|| &text[..range_in(text, signature).end])
}
