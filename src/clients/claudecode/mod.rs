//! Claude Code: one JSON-lines log for each session, whose lines form a tree.
//!
//! Reading goes from [`records`] to [`nodes`], mends their [`links`], picks the live branch in [`tree`] and builds
//! messages in [`read`].
//! Writing plans the files in [`write`] and streams their lines from [`chain`].

mod chain;
mod diff;
mod display;
mod links;
mod listing;
mod log;
mod nodes;
mod queue;
mod read;
mod records;
mod results;
mod settings;
mod store;
mod subagents;
mod tools;
mod tree;
mod voices;
mod write;

use std::path::Path;

use super::{Client, Store};
use crate::Environment;

pub static CLIENT: Client = Client {
    name: "claudecode",
    aliases: &["claude-code", "claude"],
    label: "Claude Code",
    tested: "2.1.358",
    guarded: true,
    markers: &voices::MARKERS,
    tools: &tools::TOOLS,
    home: settings::home,
    open,
};

fn open(env: &Environment, path: Option<&Path>) -> Box<dyn Store> {
    Box::new(store::Projects::open(env, path))
}

/// The model that the user chose for every project, if they chose one. It may be an alias such as `opus[1m]`.
pub(super) fn configured_model(env: &Environment) -> Option<String> {
    settings::Settings::load(env).model(env)
}
