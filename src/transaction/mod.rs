//! The one place that changes the user's files and databases. It knows files and rows, not sessions.
//!
//! A change is a [`Plan`](crate::storage::plan::Plan) under an id, with a record of the caller's own type. It is
//! [`Staged`] where no client looks, and a [`Committer`] makes it visible while it holds the [`StoreLock`]. The
//! [`Journal`] beside the files keeps each [`Version`] that was written, so that [`recover`] can settle a change that
//! was cut short and [`undo`] can take one back. The [`Ledger`] only says where each run's journal is.

mod adopt;
mod append;
mod commit;
mod databases;
mod footprint;
mod index;
mod journal;
mod ledger;
mod location;
mod lock;
mod migrate;
mod raise;
mod recover;
mod reversal;
mod saved;
mod stage;
#[cfg(test)]
mod tests;
mod undo;

pub use commit::{Committer, Receipt};
pub use databases::{has_rows, quoted};
pub use footprint::{Condition, Footprint, Found};
pub use index::{Index, no_index};
pub use journal::{Journal, Version};
pub use ledger::{Ledger, Run};
pub use location::Location;
pub use lock::StoreLock;
pub use recover::recover;
pub use stage::Staged;
pub use undo::{Undone, changes_by_run, undo};
