//! T3 Code and its fork Synara: desktop apps that drive other agents.
//!
//! An app's database holds what its window shows. What the model sees is in the driven agent's own store, in the
//! session that the thread's resume cursor names. So a thread is read from both, and written to both.

mod agents;
mod archive;
mod frames;
mod paths;
mod read;
mod records;
mod schema;
mod store;
mod tools;
mod write;

use crate::client::{Client, ClientOption, OptionValue, Writing};
use store::AppStore;

pub static T3: Client = Client {
    tested: &["0.0.42"],
    program: Some("t3"),
    writing: Some(Writing {
        needs_consent: true,
        options: &[&AGENT],
    }),
    drives_agents: true,
    tools: &tools::TOOLS,
    ..Client::new(
        "t3",
        "T3 Code",
        |environment| environment.folder("T3CODE_HOME", ".t3"),
        |environment, path| Box::new(AppStore::open(App::T3, environment, path)),
    )
};

pub static SYNARA: Client = Client {
    program: Some("synara"),
    writing: Some(Writing {
        needs_consent: true,
        options: &[&AGENT],
    }),
    drives_agents: true,
    tools: &tools::TOOLS,
    ..Client::new(
        "synara",
        "Synara",
        |environment| environment.folder("SYNARA_HOME", ".synara"),
        |environment, path| Box::new(AppStore::open(App::Synara, environment, path)),
    )
};

/// Each value has the name of its client.
static AGENT: ClientOption = ClientOption {
    name: "agent",
    value_name: "AGENT",
    help: "The agent behind a T3 Code or Synara thread [default: the one that your threads use]",
    values: &[
        OptionValue {
            name: "codex",
            aliases: &[],
            help: "Codex",
            key: "Codex",
        },
        OptionValue {
            name: "claudecode",
            aliases: &["claude-code", "claude", "claudeAgent"],
            help: "Claude Code",
            key: "ClaudeCode",
        },
    ],
};

/// An agent to which a written session can be bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Agent {
    Codex,
    ClaudeCode,
}

/// Which of the two a store belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum App {
    T3,
    Synara,
}

impl App {
    fn client(self) -> &'static Client {
        match self {
            Self::T3 => &T3,
            Self::Synara => &SYNARA,
        }
    }

    fn label(self) -> &'static str {
        self.client().label
    }
}
