//! What a client fills in when a command or a skill is called.

pub struct Placeholders {
    /// `None` if it fills in no arguments. All others take `$ARGUMENTS`.
    pub numbers: Option<Numbers>,
    /// Whether `$@` is all arguments too.
    pub has_at: bool,
    /// What goes around a number to mean that argument and all after it.
    pub rest: Option<[&'static str; 2]>,
    /// Whether it takes `${1:-default}`.
    pub has_defaults: bool,
    /// Whether it adds the arguments to a text that has no placeholder.
    pub appends_arguments: bool,
    pub shell: Shell,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Numbers {
    /// `$0` or `$ARGUMENTS[0]` is the first.
    ZeroBased,
    OneBased,
    /// From one, and the highest number takes the rest.
    LastTakesRest,
}

/// Whether `` !`command` `` is run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shell {
    Never,
    /// At the start of a word, or as a fenced block, if this key of the header or the user's permissions allow it.
    IfAllowed(&'static str),
    Always,
}

impl Placeholders {
    pub const NONE: Self = Self {
        numbers: None,
        has_at: false,
        rest: None,
        has_defaults: false,
        appends_arguments: true,
        shell: Shell::Never,
    };
}
