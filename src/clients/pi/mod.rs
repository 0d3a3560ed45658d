//! pi, and its fork omp (oh-my-pi): one file for each session, whose entries form a tree.

mod archive;
mod diff;
mod paths;
mod read;
mod settings;
mod setup;
mod store;
mod tools;
mod write;

use crate::client::{Client, InstructionFiles, Slot, Writing};
use crate::ucf::dialect::Toolbox;

pub static OMP: Client = Client {
    aliases: &["oh-my-pi"],
    tested: &["19.9.4"],
    program: Some("omp"),
    relatives: &[&PI],
    writing: Some(Writing {
        needs_consent: false,
        options: &[],
    }),
    instructions: Some(&OMP_INSTRUCTIONS),
    setup: Some(&setup::OMP),
    tools: &tools::OMP,
    ..Client::new(
        "omp",
        "oh-my-pi",
        |environment| paths::Layout::of_user(Flavor::Omp, environment).agent,
        |environment, path| Box::new(store::Sessions::open(Flavor::Omp, environment, path)),
    )
};

pub static PI: Client = Client {
    tested: &["1.12.0"],
    program: Some("pi"),
    session_variable: Some("PI_SESSION_ID"),
    relatives: &[&OMP],
    writing: Some(Writing {
        needs_consent: false,
        options: &[],
    }),
    instructions: Some(&PI_INSTRUCTIONS),
    setup: Some(&setup::PI),
    tools: &tools::PI,
    ..Client::new(
        "pi",
        "pi",
        |environment| paths::Layout::of_user(Flavor::Pi, environment).agent,
        |environment, path| Box::new(store::Sessions::open(Flavor::Pi, environment, path)),
    )
};

static OMP_INSTRUCTIONS: InstructionFiles = InstructionFiles {
    user: &[
        &[&["AGENTS.md"], &["~/.agents/AGENTS.md"]],
        &[&["RULES.md"]],
    ],
    project: &[
        &[
            &[".omp/AGENTS.md"],
            &[".claude/CLAUDE.md"],
            &[".agents/AGENTS.md"],
            &["AGENTS.md"],
            &["CLAUDE.md"],
        ],
        &[&[".omp/RULES.md"]],
    ],
    looks_above: true,
    imports: true,
    ..InstructionFiles::USUAL
};

const PI_INSTRUCTION_FILES: &[Slot] = &[&[
    &["AGENTS.override.md"],
    &["AGENTS.md"],
    &["AGENTS.MD"],
    &["CLAUDE.md"],
    &["CLAUDE.MD"],
]];

static PI_INSTRUCTIONS: InstructionFiles = InstructionFiles {
    user: PI_INSTRUCTION_FILES,
    project: PI_INSTRUCTION_FILES,
    looks_above: true,
    private_file: Some("AGENTS.override.md"),
    ..InstructionFiles::USUAL
};

/// Which of the two clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flavor {
    Omp,
    Pi,
}

impl Flavor {
    fn program(self) -> &'static str {
        match self {
            Self::Omp => "omp",
            Self::Pi => "pi",
        }
    }

    fn tools(self) -> &'static Toolbox {
        match self {
            Self::Omp => &tools::OMP,
            Self::Pi => &tools::PI,
        }
    }
}

/// The newest version of the format that is known.
const VERSION: u32 = 3;
/// The size of omp's first line, its line end included. A rename overwrites that many bytes in place.
const SLOT_BYTES: usize = 256;
/// The provider of ported answers. No user has it, so no client resumes on the source's model.
const IMPORTED: &str = "imported";
/// The one name on an answer that omp does not take for the model to resume on.
const NO_MODEL: &str = "<synthetic>";
/// The `customType` of a subagent's report that was ported.
const REPORT: &str = "subagent-report";
/// Comes between a failed command's output and its exit code.
const EXIT_FRAME: &str = "\n\nCommand exited with code ";
/// Opens the block that tells the model what omp's `todo` has no argument for.
const TODO_FRAME: &str = "Status of each todo:";
