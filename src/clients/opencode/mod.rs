//! OpenCode, and zcode, whose database has the same sessions, messages and parts. [`common`] is what the two share.

mod archive;
mod common;
mod frames;
mod paths;
mod read;
mod settings;
mod setup;
mod store;
mod tools;
mod write;
mod zcode;

use crate::client::{Client, ClientOption, InstructionFiles, OptionValue, Switch, Writing};
use crate::ucf::Author;
use crate::ucf::dialect::Markers;
pub use zcode::ZCODE;

/// Versions 1 and 2 share one database, in which each has its own tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Generation {
    V1,
    V2,
}

impl Generation {
    /// The release that was run, and that our sessions say they were made by.
    const fn release(self) -> &'static str {
        match self {
            Self::V1 => "1.19.5",
            Self::V2 => "2.2.5",
        }
    }

    const fn sessions(self) -> &'static str {
        match self {
            Self::V1 => "session",
            Self::V2 => "session_v2",
        }
    }
}

static FORMAT: ClientOption = ClientOption {
    name: "opencode-format",
    value_name: "FORMAT",
    help: "The version of OpenCode to write for [default: the one that you use]",
    values: &[
        OptionValue {
            name: "v1",
            aliases: &["1"],
            help: "OpenCode 1",
            key: "v1",
        },
        OptionValue {
            name: "v2",
            aliases: &["2"],
            help: "OpenCode 2",
            key: "v2",
        },
    ],
};

pub static OPENCODE: Client = Client {
    tested: &[Generation::V2.release(), Generation::V1.release()],
    program: Some("opencode"),
    id_prefix: "ses_",
    writing: Some(Writing {
        needs_consent: true,
        options: &[&FORMAT],
    }),
    instructions: Some(&INSTRUCTIONS),
    setup: Some(&setup::SETUP),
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
    context: &[
        ("<task id=", Author::Subagent),
        ("<subagent sessionID=", Author::Subagent),
    ],
    wrappers: &[],
};

/// The provider of replies that another client's model wrote.
const IMPORTED: &str = "imported";
/// The model of replies whose source names none.
const UNKNOWN_MODEL: &str = "unknown";
/// OpenCode sends another model's reasoning as text, with nothing between it and the answer.
const AFTER_REASONING: &str = "\n\n";
/// Version 2 ends the output of a command that failed with a text of this and the code.
const EXITED: &str = "Exited with code ";
/// Its type of error for a reply that the user stopped.
const STOPPED: &str = "aborted";
