//! Grok Build. A session is a folder with two logs: the chat, which its model is sent and which loses history, and
//! the updates, which its screen shows and which keep everything.

mod archive;
mod frames;
mod paths;
mod read;
mod settings;
mod setup;
mod store;
mod tools;
mod write;

use crate::client::{Client, InstructionFiles, Writing};
use crate::ucf::Author;
use crate::ucf::dialect::Markers;

pub static CLIENT: Client = Client {
    aliases: &["grok-build"],
    tested: &["1.0.41"],
    program: Some("grok"),
    session_variable: Some("GROK_SESSION_ID"),
    writing: Some(Writing {
        needs_consent: false,
        options: &[],
    }),
    instructions: Some(&INSTRUCTIONS),
    setup: Some(&setup::SETUP),
    markers: &MARKERS,
    tools: &tools::TOOLS,
    ..Client::new(
        "grok",
        "Grok Build",
        |environment| environment.folder("GROK_HOME", ".grok"),
        |environment, path| Box::new(store::Sessions::open(environment, path)),
    )
};

static INSTRUCTIONS: InstructionFiles = InstructionFiles {
    user: &[&[&[
        "AGENTS.md",
        "rules/*",
        "~/.claude/CLAUDE.md",
        "~/.claude/AGENTS.md",
        "~/.claude/rules/*",
        "~/.cursor/rules/*",
    ]]],
    project: &[
        &[&[
            "AGENTS.md",
            "CLAUDE.md",
            "CLAUDE.local.md",
            "Agents.md",
            "Claude.md",
            "AGENT.md",
            ".claude/CLAUDE.md",
            ".claude/CLAUDE.local.md",
        ]],
        &[&[".grok/rules/*", ".claude/rules/*", ".cursor/rules/*"]],
    ],
    skips_ignored: true,
    // No other agent reads it, so it hides nothing from any of them.
    shared_file: ".grok/rules/chatport.md",
    caveat: Some(
        "Grok Build loads a project's instructions only once the folder is trusted: `grok --trust`",
    ),
    ..InstructionFiles::USUAL
};

static MARKERS: Markers = Markers {
    boilerplate: &[frames::USER_INFO, frames::REMINDER],
    context: &[(frames::USER_COMMAND, Author::Harness)],
    wrappers: &[frames::QUERY],
};
