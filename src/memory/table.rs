//! Which instruction files each client loads, as seen in what the tested releases send to their models.

use std::path::PathBuf;

use crate::Environment;
use crate::clients::{self, Client};

/// Rival sets of files, of which only the first that has a file is loaded. `x/*` is the Markdown files in a folder,
/// and `x/**` those below it too.
pub type Slot = &'static [&'static [&'static str]];

/// Names that mark a file in a project as one person's own.
pub const PRIVATE_NAMES: [&str; 3] = ["CLAUDE.local.md", "AGENTS.local.md", "AGENTS.override.md"];

pub struct Habits {
    pub client: &'static str,
    /// In its folder of settings, or under `~/`.
    pub user: &'static [Slot],
    /// In each folder from the repository's root down to the working folder.
    pub project: &'static [Slot],
    /// Whether it also looks in the folders above the repository.
    pub looks_above: bool,
    /// Whether a file in any one folder hides its rivals in all of them.
    pub hides_across_folders: bool,
    /// Whether it follows `@path`.
    pub imports: bool,
    /// Whether it passes over what git ignores.
    pub skips_ignored: bool,
    /// Variables that turn off its use of Claude Code's files.
    pub claude_switches: &'static [&'static str],
    /// Where the user's instructions are written.
    pub user_file: &'static str,
    /// Where a project's are.
    pub shared_file: &'static str,
    /// Where one person's instructions for a project are.
    pub private_file: Option<&'static str>,
    /// How much of a project's instructions it reads by default.
    pub most_bytes: usize,
    /// What its user has to know.
    pub caveat: Option<&'static str>,
}

const USUAL: Habits = Habits {
    client: "",
    user: &[&[&["AGENTS.md"]]],
    project: &[&[&["AGENTS.md"]]],
    looks_above: false,
    hides_across_folders: false,
    imports: false,
    skips_ignored: false,
    claude_switches: &[],
    user_file: "AGENTS.md",
    shared_file: "AGENTS.md",
    private_file: None,
    most_bytes: usize::MAX,
    caveat: None,
};

const CODEX: &[Slot] = &[&[&["AGENTS.override.md"], &["AGENTS.md"]]];
const PI: &[Slot] = &[&[&["AGENTS.override.md"], &["AGENTS.md"], &["CLAUDE.md"]]];

static TABLE: &[Habits] = &[
    Habits {
        client: "codex",
        user: CODEX,
        project: CODEX,
        private_file: Some("AGENTS.override.md"),
        most_bytes: 32 * 1024,
        ..USUAL
    },
    Habits {
        client: "claudecode",
        user: &[&[&["CLAUDE.md", "rules/**"]]],
        project: &[
            &[&["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"], &["AGENTS.md", ".claude/AGENTS.md"]],
            &[&[".claude/rules/**"]],
        ],
        looks_above: true,
        hides_across_folders: true,
        imports: true,
        user_file: "CLAUDE.md",
        shared_file: "CLAUDE.md",
        private_file: Some("CLAUDE.local.md"),
        ..USUAL
    },
    Habits {
        client: "opencode",
        user: &[&[&["AGENTS.md"], &["~/.claude/CLAUDE.md"]]],
        project: &[&[&["AGENTS.md"], &["CLAUDE.md"], &["CONTEXT.md"]]],
        hides_across_folders: true,
        claude_switches: &["OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_CLAUDE_CODE_PROMPT"],
        ..USUAL
    },
    Habits {
        client: "grok",
        user: &[&[&["AGENTS.md", "rules/*", "~/.claude/CLAUDE.md", "~/.claude/AGENTS.md", "~/.claude/rules/*"]]],
        project: &[
            &[&["AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/CLAUDE.local.md"]],
            &[&[".grok/rules/*", ".claude/rules/*"]],
        ],
        skips_ignored: true,
        // No other agent reads it, so it hides nothing from any of them.
        shared_file: ".grok/rules/chatport.md",
        caveat: Some("Grok Build loads a project's instructions only once the folder is trusted: `grok --trust`"),
        ..USUAL
    },
    Habits {
        client: "zcode",
        caveat: Some("zcode's instruction files are known from public reports only, and are untested"),
        ..USUAL
    },
    Habits {
        client: "omp",
        user: &[&[&["AGENTS.md"], &["~/.agents/AGENTS.md"]], &[&["RULES.md"]]],
        project: &[
            &[&[".omp/AGENTS.md"], &[".claude/CLAUDE.md"], &[".agents/AGENTS.md"], &["AGENTS.md"], &["CLAUDE.md"]],
            &[&[".omp/RULES.md"]],
        ],
        looks_above: true,
        imports: true,
        ..USUAL
    },
    Habits {
        client: "pi",
        user: PI,
        project: PI,
        looks_above: true,
        private_file: Some("AGENTS.override.md"),
        ..USUAL
    },
    Habits {
        client: "dsh",
        user: &[&[&["AGENTS.md", "~/.agents/AGENTS.md"]]],
        project: &[&[&["AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md"]]],
        private_file: Some("AGENTS.local.md"),
        ..USUAL
    },
];

/// `None` for an app that only runs other agents.
pub fn habits(client: &Client) -> Option<&'static Habits> {
    TABLE.iter().find(|habits| habits.client == client.name)
}

impl Habits {
    /// Its client's folder of settings.
    pub fn home(&self, environment: &Environment) -> PathBuf {
        clients::named(self.client).map_or_else(PathBuf::new, |client| (client.home)(environment))
    }
}
