//! Codex: the CLI, the IDE extension and the desktop app, which share one store of JSON-lines logs called rollouts.

mod archive;
mod authors;
mod catalog;
mod changes;
mod envelopes;
mod frames;
mod index;
mod paths;
mod read;
mod records;
mod rollout;
mod settings;
mod setup;
mod store;
mod tools;
mod write;

use crate::client::{Client, ClientOption, InstructionFiles, Slot, Writing};
use paths::Home;

pub static CLIENT: Client = Client {
    tested: &["0.177.4"],
    program: Some("codex"),
    session_variable: Some("CODEX_THREAD_ID"),
    writing: Some(Writing {
        needs_consent: false,
        options: &[&PROFILE],
    }),
    instructions: Some(&INSTRUCTIONS),
    setup: Some(&setup::SETUP),
    markers: &authors::MARKERS,
    tools: &tools::TOOLS,
    ..Client::new("codex", "Codex", paths::own_folder, |env, path| {
        Box::new(store::Rollouts::new(Home::locate(env, path)))
    })
};

static PROFILE: ClientOption = ClientOption {
    name: "profile",
    value_name: "NAME",
    help: "The Codex profile that it resumes with, whose provider and model it gets",
    values: &[],
};

const INSTRUCTION_FILES: &[Slot] = &[&[&["AGENTS.override.md"], &["AGENTS.md"]]];

static INSTRUCTIONS: InstructionFiles = InstructionFiles {
    user: INSTRUCTION_FILES,
    project: INSTRUCTION_FILES,
    private_file: Some("AGENTS.override.md"),
    max_bytes: 32 * 1024,
    ..InstructionFiles::USUAL
};

/// The `originator` of the rollouts that we write.
const ORIGINATOR: &str = "chatport";
