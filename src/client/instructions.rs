//! Which instruction files a client loads, as seen in what its tested releases send to their models.

/// Rival sets of files, of which only the first that has a file is loaded. `x/*` is the Markdown files in a folder,
/// and `x/**` those below it too.
pub type Slot = &'static [&'static [&'static str]];

pub struct InstructionFiles {
    /// In its folder of settings, or under `~/`.
    pub user: &'static [Slot],
    /// In each folder from the repository's root down to the working folder.
    pub project: &'static [Slot],
    /// Files that people write for it, in its folder of settings or a project's, though it loads them only if told to.
    /// They are carried from it, and never counted on as read by it.
    pub also_carried: &'static [&'static str],
    /// Whether it also looks in the folders above the repository.
    pub looks_above: bool,
    /// Whether a file in any one folder hides its rivals in all of them.
    pub hides_across_folders: bool,
    /// Whether it follows `@path`.
    pub imports: bool,
    /// Whether it passes over what git ignores.
    pub skips_ignored: bool,
    pub switches: &'static [Switch],
    /// Where the user's instructions are written.
    pub user_file: &'static str,
    /// Where a project's are.
    pub shared_file: &'static str,
    /// Where one person's instructions for a project are.
    pub private_file: Option<&'static str>,
    /// How much of a project's instructions it reads by default.
    pub max_bytes: usize,
    /// What its user has to know.
    pub caveat: Option<&'static str>,
}

/// Variables, any of which keeps a client from loading some of its files.
pub struct Switch {
    pub variables: &'static [&'static str],
    pub turns_off: &'static [&'static str],
}

impl InstructionFiles {
    /// `AGENTS.md` alone.
    pub const USUAL: Self = Self {
        user: &[&[&["AGENTS.md"]]],
        project: &[&[&["AGENTS.md"]]],
        also_carried: &[],
        looks_above: false,
        hides_across_folders: false,
        imports: false,
        skips_ignored: false,
        switches: &[],
        user_file: "AGENTS.md",
        shared_file: "AGENTS.md",
        private_file: None,
        max_bytes: usize::MAX,
        caveat: None,
    };
}
