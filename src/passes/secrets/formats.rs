//! The credentials that name themselves.

use std::ops::RangeInclusive;

/// What follows an opening.
pub(super) enum Format {
    /// Letters, digits and these other characters, this many in all.
    Token(&'static str, RangeInclusive<usize>),
    /// The opening is the name of a setting, whose value is this many characters of base64.
    Setting(usize),
    /// The rest of a signed JSON Web Token.
    WebToken,
    /// The rest of a URL, which may have a password.
    Url,
    /// The rest of a PEM block, which may be a private key.
    Pem,
}

const fn token(others: &'static str, least: usize) -> Format {
    Format::Token(others, least..=usize::MAX)
}

/// Every byte of a port is searched for the openings, with SIMD while there are at most 64 of at least three bytes.
pub(super) const FORMATS: &[(&str, Format)] = &[
    // Model providers
    ("sk-", token("_-", 20)), // OpenAI, Anthropic, DeepSeek, OpenRouter and most others
    ("xai-", token("", 40)),
    ("gsk_", token("", 40)),                // Groq
    ("AIza", Format::Token("_-", 35..=35)), // Google
    ("hf_", token("", 30)),                 // Hugging Face
    ("pplx-", token("", 40)),               // Perplexity
    ("nvapi-", token("_-", 60)),            // NVIDIA
    ("r8_", token("", 37)),                 // Replicate
    // Code hosts and registries
    ("ghp_", token("", 30)),
    ("gho_", token("", 30)),
    ("ghu_", token("", 30)),
    ("ghs_", token("", 30)),
    ("ghr_", token("", 30)),
    ("github_pat_", token("_", 40)),
    ("glpat-", token("_.-", 20)),  // GitLab
    ("ATATT3", token("_=-", 100)), // Atlassian
    ("npm_", Format::Token("", 36..=36)),
    ("pypi-AgE", token("_-", 40)),
    ("dckr_pat_", token("_-", 27)), // Docker Hub
    // Clouds
    ("AKIA", Format::Token("", 16..=16)), // AWS
    ("ASIA", Format::Token("", 16..=16)),
    ("secret_access_key", Format::Setting(40)),
    ("SECRET_ACCESS_KEY", Format::Setting(40)),
    ("ecretAccessKey", Format::Setting(40)),
    ("AccountKey", Format::Setting(88)), // Azure Storage
    ("ya29.", token("_.-", 50)),         // Google OAuth
    ("GOCSPX-", token("_-", 28)),
    ("dop_v1_", token("", 64)),      // DigitalOcean
    ("sb_secret_", token("_-", 20)), // Supabase
    // Services
    ("xox", token("-", 22)),     // Slack
    ("sk_live_", token("", 20)), // Stripe
    ("rk_live_", token("", 20)),
    ("whsec_", token("", 32)),
    ("SG.", Format::Token("_.-", 66..=66)), // SendGrid
    // Anyone's
    ("eyJ", Format::WebToken),
    ("://", Format::Url),
    ("-----BEGIN ", Format::Pem),
];
