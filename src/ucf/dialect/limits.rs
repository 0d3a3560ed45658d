//! What a target can take.

use super::Toolbox;

/// What a session must keep within before a writer receives it.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The target's own tools.
    pub tools: &'static Toolbox,
    /// The part of its model's context window that is left for a history, in tokens as the passes estimate them.
    pub window: usize,
    /// The most texts, calls and results in one request.
    pub items: usize,
    /// The images that it takes.
    pub images: ImageLimits,
}

impl Limits {
    /// The limits that every provider meets, with a usual window.
    pub const fn new(tools: &'static Toolbox) -> Self {
        Self {
            tools,
            window: 200_000,
            items: 16_384,
            images: ImageLimits::COMMON,
        }
    }
}

/// Which images a target takes. Any other becomes a placeholder.
#[derive(Clone, Copy)]
pub struct ImageLimits {
    /// The formats.
    pub media_types: &'static [&'static str],
    /// The largest size, in bytes of base64.
    pub max_base64: usize,
    /// The shortest side, in pixels.
    pub min_side: u32,
    /// The longest side, in pixels.
    pub max_side: u32,
    /// The smallest area, in pixels.
    pub min_area: u32,
}

impl ImageLimits {
    /// What Anthropic's and OpenAI's APIs both accept.
    pub const COMMON: Self = Self {
        media_types: &["image/png", "image/jpeg", "image/webp", "image/gif"],
        max_base64: 5_242_880,
        min_side: 1,
        max_side: 8000,
        min_area: 1,
    };
}
