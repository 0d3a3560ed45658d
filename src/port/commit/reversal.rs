//! Takes imports away again, after a failure or on request.

use std::path::PathBuf;

use super::{Claim, Databases};
use crate::Result;
use crate::port::provenance::Import;

/// An import to remove. Either half may be done twice, or to an import that landed only in part.
pub struct Reversal<'a> {
    pub import: &'a Import,
    /// The copy that it replaced, and the folder where that was saved.
    pub previous: Option<(&'a Import, PathBuf)>,
}

impl Reversal<'_> {
    pub fn rows(&self, databases: &mut Databases) -> Result<()> {
        self.import.footprint.remove_rows(databases, true)?;
        self.previous.iter().try_for_each(|(previous, saved)| previous.footprint.restore_rows(saved, databases))
    }

    pub fn files(&self, claim: &Claim) -> Result<()> {
        self.previous.iter().try_for_each(|(previous, saved)| previous.footprint.restore_files(saved, claim))?;
        self.import.footprint.remove_files(self.previous.as_ref().map(|(previous, _)| &previous.footprint))
    }

    /// The rows of them all. These go before the files, so that no row is ever left pointing at nothing.
    pub fn commit_rows(reversals: &[Self], mut databases: Databases) -> Result<()> {
        reversals.iter().try_for_each(|reversal| reversal.rows(&mut databases))?;
        databases.commit()
    }
}
