//! OpenCode, and zcode, whose database has the same sessions, messages and parts. [`common`] is what the two share.

mod common;
mod export;
mod frames;
mod paths;
mod read;
mod settings;
mod store;
mod tools;
mod write;
mod zcode;

use crate::client::{Client, InstructionFiles, Switch, Writing};
use crate::ucf::Author;
use crate::ucf::dialect::Markers;
pub use zcode::ZCODE;

/// The release that our sessions say they were made by.
const RELEASE: &str = "1.19.5";

pub static OPENCODE: Client = Client {
    tested: &[RELEASE],
    program: Some("opencode"),
    id_prefix: "ses_",
    writing: Some(Writing {
        needs_consent: true,
        options: &[],
    }),
    instructions: Some(&INSTRUCTIONS),
    markers: &MARKERS,
    tools: &tools::TOOLS,
    ..Client::new(
        "opencode",
        "OpenCode",
        |environment| {
            environment
                .folder("XDG_CONFIG_HOME", ".config")
                .join("opencode")
        },
        |environment, path| Box::new(store::OpenCode::new(environment, path)),
    )
};

static INSTRUCTIONS: InstructionFiles = InstructionFiles {
    user: &[&[&["AGENTS.md"], &["~/.claude/CLAUDE.md"]]],
    project: &[&[&["AGENTS.md"], &["CLAUDE.md"], &["CONTEXT.md"]]],
    hides_across_folders: true,
    switches: &[Switch {
        variables: &[
            "OPENCODE_DISABLE_CLAUDE_CODE",
            "OPENCODE_DISABLE_CLAUDE_CODE_PROMPT",
        ],
        turns_off: &["~/.claude/CLAUDE.md", "CLAUDE.md"],
    }],
    ..InstructionFiles::USUAL
};

/// The reader applies these only to text that OpenCode itself flags as synthetic.
static MARKERS: Markers = Markers {
    boilerplate: &[
        r"<system-reminder>\n# Plan Mode",
        r"<system-reminder>\nPlan mode is active",
        r"<system-reminder>\nYour operational mode has changed",
        "Summarize the task tool output above and continue",
        "Continue if you have next steps",
    ],
    context: &[("<task id=", Author::Subagent)],
    wrappers: &[],
};

/// The provider of replies that another client's model wrote.
const IMPORTED: &str = "imported";
/// The model of replies whose source names none.
const UNKNOWN_MODEL: &str = "unknown";
/// OpenCode sends another model's reasoning as text, with nothing between it and the answer.
const AFTER_REASONING: &str = "\n\n";
