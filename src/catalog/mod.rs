//! Finds, lists and searches the sessions of every client, and knows which of them are chatport's copies.

mod cache;
mod conversations;
mod digest;
mod grams;
mod here;
mod imports;
mod links;
mod listing;
mod original;
mod originals;
mod passages;
mod query;
mod search;
mod snippet;
mod source;
mod trail;

pub use cache::Cache;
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
pub use query::Query;
pub use search::{Found, Searcher, Wanted, search};
pub use snippet::{Place, Snippet};
pub use source::Source;
pub(crate) use source::location;
pub(crate) use trail::{Relation, Trail};
