//! pi, and its fork omp (oh-my-pi): one file for each session, whose entries form a tree.

mod cards;
mod check;
mod diff;
mod head;
mod items;
mod log;
mod paths;
mod read;
mod records;
mod results;
mod settings;
mod store;
mod tools;
mod tree;
mod write;

use super::Client;
use crate::ucf::dialect::{Markers, Toolbox};

pub static OMP: Client = Client {
    name: "omp",
    aliases: &["oh-my-pi"],
    label: "oh-my-pi",
    tested: "18.2.3",
    guarded: false,
    markers: &Markers::NONE,
    tools: &tools::OMP,
    home: |environment| paths::Layout::of_user(Flavor::Omp, environment).agent,
    open: |environment, path| Box::new(store::Sessions::open(Flavor::Omp, environment, path)),
};

pub static PI: Client = Client {
    name: "pi",
    aliases: &[],
    label: "pi",
    tested: "1.11.0",
    tools: &tools::PI,
    home: |environment| paths::Layout::of_user(Flavor::Pi, environment).agent,
    open: |environment, path| Box::new(store::Sessions::open(Flavor::Pi, environment, path)),
    ..OMP
};

/// Which of the two clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flavor {
    Omp,
    Pi,
}

impl Flavor {
    fn tools(self) -> &'static Toolbox {
        match self {
            Self::Omp => &tools::OMP,
            Self::Pi => &tools::PI,
        }
    }
}

/// The newest version of the format that is known.
const VERSION: u32 = 3;
/// The size of omp's first line, its line end included. A rename overwrites that many bytes in place.
const SLOT_BYTES: usize = 256;
/// The provider of ported answers. No user has it, so no client resumes on the source's model.
const IMPORTED: &str = "imported";
/// The `customType` of a subagent's report that was ported.
const REPORT: &str = "subagent-report";
/// Comes between a failed command's output and its exit code.
const EXIT_FRAME: &str = "\n\nCommand exited with code ";
/// Opens the block that tells the model what omp's `todo` has no argument for.
const TODO_FRAME: &str = "Status of each todo:";
