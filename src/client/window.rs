//! How much history the model behind a client can take.

use serde::Serialize;

use super::models::{self, Family};

/// The window that a copy was fitted to. When in doubt it is the smaller one, since an overflow cannot be resumed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Window {
    /// The model that the copy resumes on, if that can be told.
    pub model: Option<String>,
    /// Its context window, in its own tokens.
    pub tokens: usize,
    /// Where that number comes from.
    pub basis: Basis,
    /// What the client's own prompt and tools take of it.
    #[serde(skip)]
    pub(crate) prompt: usize,
    /// The size from which the client summarizes a history by itself, if that is well below the window.
    #[serde(skip)]
    pub(crate) compacts_at: Option<usize>,
    #[serde(skip)]
    family: Family,
}

/// Where the size of a [`Window`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The user's settings for the client.
    Settings,
    /// The client's own list of models.
    Catalog,
    /// One of the user's recent sessions on that model.
    RecentSession,
    /// chatport's table of well-known models.
    Table,
    /// Nothing was found, so it is a small one.
    Assumed,
}

impl Window {
    const ASSUMED_TOKENS: usize = 128_000;
    const USUAL_PROMPT: usize = 15_000;

    /// What is known of a model from its name alone.
    pub(crate) fn of(model: Option<&str>) -> Self {
        let known = model.and_then(models::window);
        Self {
            model: model.map(String::from),
            tokens: known.unwrap_or(Self::ASSUMED_TOKENS),
            basis: known.map_or(Basis::Assumed, |_| Basis::Table),
            prompt: Self::USUAL_PROMPT,
            compacts_at: None,
            family: model.map_or(Family::Other, Family::of),
        }
    }

    /// The same with a size from a better source, if there is one.
    pub(crate) fn sized(self, tokens: Option<usize>, basis: Basis) -> Self {
        match tokens.filter(|&tokens| tokens > 0) {
            Some(tokens) => Self {
                tokens,
                basis,
                ..self
            },
            None => self,
        }
    }

    /// The same, in the client that `other` is of.
    pub(crate) fn with_prompt_of(self, other: &Self) -> Self {
        Self {
            prompt: other.prompt,
            ..self
        }
    }

    /// So many of this model's tokens, in those of the passes' estimate.
    pub(crate) fn in_plain_tokens(&self, tokens: usize) -> usize {
        tokens.saturating_mul(100) / self.family.percent_of_estimate()
    }

    /// What is left for a history, as [`Limits::window`](crate::ucf::dialect::Limits::window) takes it.
    pub(crate) fn room(&self) -> usize {
        // A history may fill four fifths of the room. To pass the point of compaction is harmless, and needs no such margin.
        let tokens = self
            .compacts_at
            .map_or(self.tokens, |at| self.tokens.min(at / 4 * 5));
        // Whoever runs a very small model has trimmed the client's prompt too.
        self.in_plain_tokens(tokens - self.prompt.min(tokens / 2))
    }
}
