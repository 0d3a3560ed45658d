//! UCF as JSON. Version 2 is written; versions 1 and 2 are read.
//!
//! On the wire a call's result is a `tool` message after its step, as in version 1, and compactions name the messages
//! that they kept by `id`, so that a file edited by hand stays right.

mod read;
mod stream;
mod v1;
mod write;

pub use read::{Parsed, parse};
pub use stream::Documents;
pub use write::{Layout, schema, write};

/// The version that is written.
pub const VERSION: u32 = 2;
