//! OpenCode, and zcode, whose database has the same sessions, messages and parts. [`common`] is what the two share.

mod common;
mod export;
mod outcome;
mod project;
mod read;
mod settings;
mod store;
mod tools;
mod tree;
mod v2;
mod write;
mod writer;
mod zcode;

pub use zcode::ZCODE;

use super::Client;
use crate::ucf::Author;
use crate::ucf::dialect::Markers;

pub static OPENCODE: Client = Client {
    name: "opencode",
    aliases: &[],
    label: "OpenCode",
    tested: "1.19.5",
    guarded: true,
    markers: &MARKERS,
    tools: &tools::TOOLS,
    home: |environment| environment.folder("XDG_CONFIG_HOME", ".config").join("opencode"),
    open: |environment, path| Box::new(store::OpenCode::new(environment, path)),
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
