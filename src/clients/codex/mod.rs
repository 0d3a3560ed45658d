//! Codex: the CLI, the IDE extension and the desktop app, which share one store of JSON-lines logs called rollouts.

mod changes;
mod check;
mod compaction;
mod display;
mod envelopes;
mod glance;
mod home;
mod index;
mod lines;
mod output;
mod read;
mod records;
mod render;
mod rollout;
mod script;
mod speech;
mod store;
mod tools;
mod write;

use super::Client;
use crate::Environment;
use home::Home;

pub static CLIENT: Client = Client {
    name: "codex",
    aliases: &[],
    label: "Codex",
    tested: "0.177.4",
    guarded: false,
    markers: &speech::MARKERS,
    tools: &tools::TOOLS,
    home: home::own_folder,
    open: |env, path| Box::new(store::Rollouts::new(Home::locate(env, path))),
};

/// The `originator` of the rollouts that we write.
const ORIGINATOR: &str = "chatport";

/// The model in the user's `config.toml`.
pub(super) fn configured_model(env: &Environment) -> Option<String> {
    Home::locate(env, None).config().ok()?.model
}
