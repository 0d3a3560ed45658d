//! Which instruction files each client loads, as seen in what the tested releases send to their models.

use std::path::PathBuf;

use crate::Environment;
use crate::clients::Client;
use crate::storage::files;

/// Rival sets of files, of which only the first that has a file is loaded. `x/*` is the Markdown files in a folder,
/// and `x/**` those below it too.
pub type Slot = &'static [&'static [&'static str]];

/// Names that mark a file in a project as one person's own.
pub const PRIVATE_NAMES: [&str; 3] = ["CLAUDE.local.md", "AGENTS.local.md", "AGENTS.override.md"];

pub struct Habits {
    pub client: &'static str,
    /// Its folder of settings.
    pub home: fn(&Environment) -> PathBuf,
    /// In `home`, or under `~/`.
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
    home: |environment| environment.home.clone(),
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
        home: |environment| folder(environment, "CODEX_HOME", ".codex"),
        user: CODEX,
        project: CODEX,
        private_file: Some("AGENTS.override.md"),
        most_bytes: 32 * 1024,
        ..USUAL
    },
    Habits {
        client: "claudecode",
        home: |environment| folder(environment, "CLAUDE_CONFIG_DIR", ".claude"),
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
        home: |environment| folder(environment, "XDG_CONFIG_HOME", ".config").join("opencode"),
        user: &[&[&["AGENTS.md"], &["~/.claude/CLAUDE.md"]]],
        project: &[&[&["AGENTS.md"], &["CLAUDE.md"], &["CONTEXT.md"]]],
        hides_across_folders: true,
        claude_switches: &["OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_CLAUDE_CODE_PROMPT"],
        ..USUAL
    },
    Habits {
        client: "grok",
        home: |environment| folder(environment, "GROK_HOME", ".grok"),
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
        home: |environment| environment.home.join(".zcode"),
        caveat: Some("zcode's instruction files are known from public reports only, and are untested"),
        ..USUAL
    },
    Habits {
        client: "omp",
        home: omp_home,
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
        home: |environment| folder(environment, "PI_CODING_AGENT_DIR", ".pi/agent"),
        user: PI,
        project: PI,
        looks_above: true,
        private_file: Some("AGENTS.override.md"),
        ..USUAL
    },
    Habits {
        client: "dsh",
        home: |environment| folder(environment, "DSH_HOME", ".dsh"),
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

fn folder(environment: &Environment, variable: &str, default: &str) -> PathBuf {
    environment.path(variable).unwrap_or_else(|| environment.home.join(default))
}

fn omp_home(environment: &Environment) -> PathBuf {
    let root = environment.home.join(environment.variable("PI_CONFIG_DIR").unwrap_or(".omp"));
    let profile = environment.variable("OMP_PROFILE").or(environment.variable("PI_PROFILE")).map(str::trim);
    match profile.filter(|name| *name != "default" && files::is_plain_name(name)) {
        Some(name) => root.join("profiles").join(name).join("agent"),
        None => environment.path("PI_CODING_AGENT_DIR").unwrap_or_else(|| root.join("agent")),
    }
}
