//! Claude Code: one JSON-lines log for each session, whose lines form a tree.
//!
//! Reading goes from [`records`] to [`nodes`], mends their [`links`], picks the live branch in [`tree`] and builds
//! messages in [`read`].
//! Writing plans the files in [`write`] and streams their lines from [`chain`].

mod archive;
mod authors;
mod paths;
mod read;
mod settings;
mod setup;
mod store;
mod tools;
mod write;

use crate::client::{Client, InstructionFiles, Writing};

pub static CLIENT: Client = Client {
    aliases: &["claude-code", "claude"],
    tested: &["2.1.358"],
    program: Some("claude"),
    session_variable: Some("CLAUDE_CODE_SESSION_ID"),
    writing: Some(Writing {
        needs_consent: false,
        options: &[],
    }),
    instructions: Some(&INSTRUCTIONS),
    setup: Some(&setup::SETUP),
    markers: &authors::MARKERS,
    tools: &tools::TOOLS,
    ..Client::new("claudecode", "Claude Code", paths::home, |env, path| {
        Box::new(store::Projects::open(env, path))
    })
};

static INSTRUCTIONS: InstructionFiles = InstructionFiles {
    user: &[&[&["CLAUDE.md", "rules/**"]]],
    project: &[
        &[
            &["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"],
            &["AGENTS.md", ".claude/AGENTS.md"],
        ],
        &[&[".claude/rules/**"]],
    ],
    looks_above: true,
    hides_across_folders: true,
    imports: true,
    user_file: "CLAUDE.md",
    shared_file: "CLAUDE.md",
    private_file: Some("CLAUDE.local.md"),
    ..InstructionFiles::USUAL
};
