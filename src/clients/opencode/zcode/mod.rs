//! zcode. It cannot be installed from a registry, so all of this follows its published source and was never run against it.

mod archive;
mod read;
mod store;
mod tools;
mod write;

use crate::client::{Client, InstructionFiles, Writing};
use crate::ucf::Author;
use crate::ucf::dialect::Markers;

pub static ZCODE: Client = Client {
    program: Some("zcode"),
    id_prefix: "sess_",
    writing: Some(Writing {
        needs_consent: true,
        options: &[],
    }),
    instructions: Some(&INSTRUCTIONS),
    markers: &MARKERS,
    tools: &tools::TOOLS,
    ..Client::new(
        "zcode",
        "zcode",
        |environment| environment.home.join(".zcode"),
        |environment, path| Box::new(store::Zcode::new(environment, path)),
    )
};

static INSTRUCTIONS: InstructionFiles = InstructionFiles {
    caveat: Some("zcode's instruction files are known from public reports only, and are untested"),
    ..InstructionFiles::USUAL
};

/// The reader applies these only to text that zcode itself does not call the user's.
static MARKERS: Markers = Markers {
    boilerplate: &[],
    context: &[("<subagent-notification>", Author::Subagent)],
    wrappers: &[],
};

/// The error of a reply that the user stopped.
const ABORTED: &str = "AbortError";
/// Opens the output of a command that failed, before the code.
const EXIT_CODE: &str = "Exit code ";
/// A subagent's session id is this and its agent id.
const CHILD_PREFIX: &str = "sess_subagent_";
