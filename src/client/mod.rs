//! What a client is: a descriptor, a [`Store`] that lists and reads, perhaps a [`Writer`], and the [`kit`] that they
//! are built from. Nothing here knows any one client.

pub mod archive;
mod descriptor;
mod instructions;
pub mod kit;
mod models;
pub mod setup;
mod store;
mod window;
mod writer;

pub(crate) use descriptor::answers_to;
pub use descriptor::{Client, ClientOption, OptionValue, Writing};
pub use instructions::{InstructionFiles, Slot, Switch};
pub use store::{Binding, Entry, IndexEntry, Resume, Store, StoreKind, Summary, Usage, Watch};
pub use window::{Basis, Window};
pub use writer::{Append, Existing, Writable, WriteOptions, Writer};
