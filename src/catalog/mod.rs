//! Finds, lists and searches the sessions of every client, and knows which of them are chatport's copies.

mod conversations;
mod digest;
mod here;
mod imports;
mod links;
mod listing;
mod original;
mod originals;
mod search;
mod source;
mod trail;

pub use conversations::Standing;
pub(crate) use conversations::{groups, links_for, standings};
pub(crate) use digest::{Extent, SourceDigest};
pub use here::{Nearness, calling_session};
pub use imports::Origin;
pub(crate) use imports::{CONVERTER, Copy, FileRecord, Import, Imports, Whence, key};
pub(crate) use links::Links;
pub(crate) use listing::entries;
pub use listing::{Catalog, Filter, Listing};
pub use original::Original;
pub(crate) use originals::Originals;
pub use search::{Found, Place, Query, Snippet, search};
pub use source::Source;
pub(crate) use source::location;
pub(crate) use trail::{Relation, Trail};
