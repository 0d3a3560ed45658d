//! What is known of models by their names, for when a client's own settings and catalogue say nothing.

/// The first row whose text is in a model's name gives its window. Where hosts differ, it is the smaller one.
const WINDOWS: &[(&str, usize)] = &[
    ("claude-opus-4-7", 1_000_000),
    ("claude-opus-4-8", 1_000_000),
    ("claude-opus-5", 1_000_000),
    ("claude-sonnet-5", 1_000_000),
    ("claude-haiku-5", 1_000_000),
    ("claude-fable", 1_000_000),
    ("claude", 200_000),
    ("gpt-oss", 128_000),
    ("-spark", 128_000),
    ("-chat", 128_000),
    ("gpt-6-1-sol", 500_000),
    ("gpt-6-1-terra", 500_000),
    ("gpt-6-2-sol", 500_000),
    ("gpt-6", 272_000),
    ("gpt-5", 272_000),
    ("gpt-4-1", 1_000_000),
    ("gpt-4o", 128_000),
    ("-image", 32_000),
    ("gemini-2-5", 1_000_000),
    ("gemini-3", 1_000_000),
    ("gemini-4", 1_000_000),
    ("grok-4-5", 500_000),
    ("grok-4-6", 500_000),
    ("grok-4-7", 500_000),
    ("grok-4", 256_000),
    ("deepseek-v4", 1_000_000),
    ("deepseek-flash", 1_000_000),
    ("glm-5-3", 1_000_000),
    ("glm-5-4", 1_000_000),
    ("glm-5", 200_000),
    ("kimi-k3", 1_000_000),
    ("kimi-k2-6", 256_000),
    ("kimi-k2-7", 256_000),
    ("minimax-m3", 512_000),
    ("minimax-m4", 512_000),
    ("minimax-m2", 196_000),
];

/// Hosts write `claude-opus-4.7` as well as `claude-opus-4-7`.
fn normalized(model: &str) -> String {
    model.to_lowercase().replace('.', "-")
}

/// The window of a well-known model. Its name may have a provider in front.
pub fn window(model: &str) -> Option<usize> {
    let model = normalized(model);
    WINDOWS
        .iter()
        .find(|(text, _)| model.contains(text))
        .map(|&(_, tokens)| tokens)
}

/// Models that count tokens alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// From Opus 4.7 on.
    Claude,
    Gpt,
    Other,
}

impl Family {
    pub fn of(model: &str) -> Self {
        const EARLIER_CLAUDE: [&str; 6] = ["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5", "-4-6"];
        let model = normalized(model);
        if model.contains("claude") && !EARLIER_CLAUDE.iter().any(|text| model.contains(text)) {
            Self::Claude
        } else if model.contains("gpt-") {
            Self::Gpt
        } else {
            Self::Other
        }
    }

    /// Its count for a text of which the plain estimate is 100. `benches/tokens.py` measures this. Earlier Claude
    /// models stand for all others, as the dearest of them.
    pub fn percent_of_estimate(self) -> usize {
        match self {
            Self::Claude => 150,
            Self::Gpt => 110,
            Self::Other => 130,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_known_under_every_hosts_spelling() {
        for (model, tokens, family) in [
            (
                "us.anthropic.claude-opus-5-5",
                Some(1_000_000),
                Family::Claude,
            ),
            (
                "openrouter/anthropic/Claude-Opus-4.7",
                Some(1_000_000),
                Family::Claude,
            ),
            ("claude-sonnet-4-20250514", Some(200_000), Family::Other),
            ("groq/openai/gpt-oss-120b", Some(128_000), Family::Gpt),
            ("gpt-6.2-sol", Some(500_000), Family::Gpt),
            ("gpt-6.2-astra", Some(272_000), Family::Gpt),
            ("my-own", None, Family::Other),
        ] {
            assert_eq!(
                (window(model), Family::of(model)),
                (tokens, family),
                "{model}"
            );
        }
    }
}
