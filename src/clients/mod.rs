//! The agents: a folder for each, and one table of them all.
//!
//! A [`Client`] opens a [`Store`], which lists and reads sessions and hands out a [`Writer`].

mod claudecode;
mod codex;
mod dsh;
mod grok;
mod opencode;
mod pi;
mod server_tools;
mod store;
mod t3;
mod untitled;
mod writer;

use std::path::{Path, PathBuf};

pub use store::{Binding, Entry, Store, Summary};
pub use writer::{Agent, Card, DshFormat, Resume, WriteOptions, Writer, derived_id};

use crate::Environment;
use crate::ucf::dialect::{Markers, Toolbox};

/// Every client, in the order in which they are shown.
pub static CLIENTS: &[&Client] = &[
    &codex::CLIENT,
    &claudecode::CLIENT,
    &opencode::OPENCODE,
    &grok::CLIENT,
    &t3::T3,
    &t3::SYNARA,
    &opencode::ZCODE,
    &pi::OMP,
    &pi::PI,
    &dsh::CLIENT,
];

/// An agent that keeps conversations.
pub struct Client {
    /// Its name on the command line and in UCF.
    pub name: &'static str,
    /// Other names that mean it.
    pub aliases: &'static [&'static str],
    /// Its name in prose.
    pub label: &'static str,
    /// The releases that were really run against this code; empty if none was.
    pub tested: &'static str,
    /// Whether writing into its live store needs the user's consent.
    pub guarded: bool,
    /// How it marks text that is not the user's.
    pub markers: &'static Markers,
    /// Its tools.
    pub tools: &'static Toolbox,
    /// Its folder of settings, where its own variables say.
    pub home: fn(&Environment) -> PathBuf,
    /// Its store: at the given path, else where its own variables say. This reads nothing that can fail.
    pub open: fn(&Environment, Option<&Path>) -> Box<dyn Store>,
}

/// The client of this name or alias, in any case.
pub fn named(name: &str) -> Option<&'static Client> {
    let answers = |client: &&Client| [client.name].iter().chain(client.aliases).any(|n| n.eq_ignore_ascii_case(name));
    CLIENTS.iter().copied().find(answers)
}
