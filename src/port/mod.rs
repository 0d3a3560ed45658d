//! Decides what a port has to do, and runs it.
//!
//! An [`Original`] is found in a [`Source`], and [`port`] takes it to a [`Target`]. [`port_all`] does the same for many,
//! and [`undo`] takes a run back.

mod bulk;
mod change;
mod decide;
mod importer;
mod lone_file;
mod open_target;
mod options;
mod prepare;
mod queue;
mod rejoin;
mod report;
mod single;
mod target;
mod undo;
mod validate;
mod walk;

pub use bulk::{Batch, port_all};
pub use options::{CwdRule, Options};
pub use report::{Outcome, Report, Status, shell_line};
pub use single::{already_in, port};
pub use target::{Output, Target};
pub use undo::{Kept, Run, Undone, preview_undo, runs, undo};

pub use crate::catalog::{Original, Source};
