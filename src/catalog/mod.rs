//! Finds, lists and searches the sessions of every client, and knows which of them are chatport's copies.

mod digest;
mod imports;
mod listing;
mod original;
mod originals;
mod search;
mod source;

pub(crate) use digest::{Extent, SourceDigest};
pub use imports::Origin;
pub(crate) use imports::{CONVERTER, Copy, FileRecord, Import, Imports, Whence};
pub(crate) use listing::entries;
pub use listing::{Catalog, Filter, Listing};
pub use original::Original;
pub(crate) use originals::Originals;
pub use search::{Found, Place, Query, Snippet, search};
pub use source::Source;
pub(crate) use source::location;
