//! DeepSeek Harness: a session is an append-only log of numbered events, in a folder of its own.

mod check;
mod children;
mod data;
mod frames;
mod layout;
mod price;
mod read;
mod records;
mod settings;
mod sidebar;
mod store;
mod summary;
mod surface;
mod tools;
mod write;
mod writer;

use super::Client;
use crate::ucf::dialect::Markers;

pub static CLIENT: Client = Client {
    name: "dsh",
    aliases: &[],
    label: "DeepSeek Harness",
    tested: "0.2.1-rc.2, 0.1.5-rc.1, 0.1.2-rc.1",
    guarded: false,
    // Every message names its source.
    markers: &Markers::NONE,
    tools: &tools::TOOLS,
    home: |environment| environment.folder("DSH_HOME", ".dsh"),
    open: |environment, path| Box::new(store::DshStore::open(environment, path)),
};
