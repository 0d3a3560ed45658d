//! Moves conversations between AI coding agents.
//!
//! Every [client](clients) is read into one [model](ucf). [Passes](passes) make a session legal for its target, and
//! [`port`] writes it there, whole or not at all, or [exports](export) it. The library never prints, and knows the
//! machine only through an [`Environment`].
//!
//! ```
#![doc = include_str!("../examples/convert.rs")]
//! ```

pub mod clients;
mod environment;
mod error;
pub mod export;
pub mod memory;
pub mod passes;
pub mod port;
pub mod storage;
pub mod ucf;

pub use environment::Environment;
pub use error::{Error, Result};
