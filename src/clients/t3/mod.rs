//! T3 Code and its fork Synara: desktop apps that drive other agents.
//!
//! An app's database holds what its window shows. What the model sees is in the driven agent's own store, in the
//! session that the thread's resume cursor names. So a thread is read from both, and written to both.

mod activity;
mod agents;
mod card;
mod catalog;
mod check;
mod events;
mod frames;
mod merge;
mod read;
mod records;
mod schema;
mod store;
mod timeline;
mod tools;
mod v2;
mod write;

use super::Client;
use crate::ucf::dialect::Markers;
use store::AppStore;

pub static T3: Client = Client {
    name: "t3",
    aliases: &[],
    label: "T3 Code",
    tested: "0.0.42",
    guarded: true,
    markers: &Markers::NONE,
    tools: &tools::TOOLS,
    home: |environment| environment.folder("T3CODE_HOME", ".t3"),
    open: |environment, path| Box::new(AppStore::open(App::T3, environment, path)),
};

pub static SYNARA: Client = Client {
    name: "synara",
    aliases: &[],
    label: "Synara",
    tested: "",
    guarded: true,
    markers: &Markers::NONE,
    tools: &tools::TOOLS,
    home: |environment| environment.folder("SYNARA_HOME", ".synara"),
    open: |environment, path| Box::new(AppStore::open(App::Synara, environment, path)),
};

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
