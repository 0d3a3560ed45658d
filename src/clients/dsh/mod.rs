//! DeepSeek Harness: a session is an append-only log of numbered events, in a folder of its own.

mod archive;
mod compression;
mod data;
mod paths;
mod read;
mod records;
mod settings;
mod setup;
mod sidebar;
mod store;
mod surface;
mod tools;
mod write;

use crate::client::{Client, ClientOption, InstructionFiles, OptionValue, Writing};

pub static CLIENT: Client = Client {
    tested: &["0.2.1-rc.2", "0.1.5-rc.1", "0.1.2-rc.1"],
    program: Some("dsh"),
    session_variable: Some("DSH_SESSION_ID"),
    id_prefix: "session-",
    writing: Some(Writing {
        needs_consent: false,
        options: &[&FORMAT],
    }),
    instructions: Some(&INSTRUCTIONS),
    setup: Some(&setup::SETUP),
    tools: &tools::TOOLS,
    ..Client::new(
        "dsh",
        "DeepSeek Harness",
        |environment| environment.folder("DSH_HOME", ".dsh"),
        |environment, path| Box::new(store::DshStore::open(environment, path)),
    )
};

static FORMAT: ClientOption = ClientOption {
    name: "dsh-format",
    value_name: "FORMAT",
    help: "DSH's log format [default: the one in its store]",
    values: &[
        OptionValue {
            name: "v0",
            aliases: &["0"],
            help: "DSH up to 0.1.2",
            key: "V0",
        },
        OptionValue {
            name: "v3",
            aliases: &["3"],
            help: "DSH 0.1.5",
            key: "V3",
        },
        OptionValue {
            name: "v4",
            aliases: &["4"],
            help: "DSH 0.2",
            key: "V4",
        },
    ],
};

static INSTRUCTIONS: InstructionFiles = InstructionFiles {
    user: &[&[&["AGENTS.md", "~/.agents/AGENTS.md"]]],
    project: &[&[&[
        "AGENTS.md",
        "CLAUDE.md",
        "AGENTS.local.md",
        "CLAUDE.local.md",
    ]]],
    private_file: Some("AGENTS.local.md"),
    also_carried: &["DSH.md", "DSH.local.md"],
    ..InstructionFiles::USUAL
};
