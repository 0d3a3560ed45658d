//! One port from end to end, bulk runs, the ledger and undo.
//!
//! An [`Original`] is found in a [`Source`], and [`port`] takes it to a [`Target`]. [`port_all`] does the same for many.

mod bulk;
mod catalog;
mod commit;
mod destination;
mod importer;
mod ledger;
mod need;
mod options;
mod original;
mod prepare;
mod provenance;
mod report;
mod search;
mod single;
mod source;
mod target;
mod undo;
mod validate;
mod version;
mod walk;

pub use bulk::{Batch, port_all};
pub use catalog::{Catalog, Filter, Listing};
pub use ledger::Run;
pub use options::{CwdRule, Options};
pub use original::Original;
pub use provenance::Origin;
pub use report::{Outcome, Report, Status, shell_line};
pub use search::{Found, Place, Query, Snippet, search};
pub use single::port;
pub use source::Source;
pub use target::{Output, Target};
pub use undo::{Kept, Undone, runs, undo};
