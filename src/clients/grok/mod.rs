//! Grok Build. A session is a folder with two logs: the chat, which its model is sent and which loses history, and
//! the updates, which its screen shows and which keep everything.

mod frames;
mod layout;
mod read;
mod store;
mod tools;
mod write;

use super::Client;
use crate::ucf::Author;
use crate::ucf::dialect::Markers;

pub static CLIENT: Client = Client {
    name: "grok",
    aliases: &["grok-build"],
    label: "Grok Build",
    tested: "1.0.41",
    guarded: false,
    markers: &MARKERS,
    tools: &tools::TOOLS,
    home: |environment| environment.folder("GROK_HOME", ".grok"),
    open: |environment, path| Box::new(store::Sessions::open(environment, path)),
};

static MARKERS: Markers = Markers {
    boilerplate: &[frames::USER_INFO, frames::REMINDER],
    context: &[(frames::USER_COMMAND, Author::Harness)],
    wrappers: &[frames::QUERY],
};
