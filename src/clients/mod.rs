//! The agents: a folder for each, and one list of them all.

mod claudecode;
mod codex;
mod dsh;
mod grok;
mod opencode;
mod pi;
mod t3;

use crate::client::answers_to;
pub use crate::client::{
    Append, Basis, Client, ClientOption, Entry, Existing, IndexEntry, OptionValue, Resume, Store,
    StoreKind, Summary, Watch, Window, WriteOptions, Writing,
};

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

/// The client of this name or alias, in any case.
pub fn named(name: &str) -> Option<&'static Client> {
    CLIENTS
        .iter()
        .copied()
        .find(|client| answers_to(client.name, client.aliases, name))
}

/// The options that only some clients take, each once.
pub fn options() -> Vec<&'static ClientOption> {
    let mut options: Vec<_> = CLIENTS
        .iter()
        .flat_map(|client| client.options())
        .copied()
        .collect();
    options.sort_by_key(|option| option.name);
    options.dedup();
    options
}
