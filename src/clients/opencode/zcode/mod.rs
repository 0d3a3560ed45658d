//! zcode. It cannot be installed from a registry, so all of this follows its published source and was never run against it.

mod legacy;
mod read;
mod store;
mod tools;
mod write;
mod writer;

use crate::clients::Client;
use crate::ucf::Author;
use crate::ucf::dialect::Markers;

pub static ZCODE: Client = Client {
    name: "zcode",
    aliases: &[],
    label: "zcode",
    tested: "",
    guarded: true,
    markers: &MARKERS,
    tools: &tools::TOOLS,
    home: |environment| environment.home.join(".zcode"),
    open: |environment, path| Box::new(store::Zcode::new(environment, path)),
};

/// The reader applies these only to text that zcode itself does not call the user's.
static MARKERS: Markers =
    Markers { boilerplate: &[], context: &[("<subagent-notification>", Author::Subagent)], wrappers: &[] };

/// The error of a reply that the user stopped.
const ABORTED: &str = "AbortError";
/// Opens the output of a command that failed, before the code.
const EXIT_CODE: &str = "Exit code ";
/// A subagent's session id is this and its agent id.
const CHILD_PREFIX: &str = "sess_subagent_";
