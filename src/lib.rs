//! Moves conversations between AI coding agents.
//!
//! Every [client](clients) is read into one [model](ucf), and the [`catalog`] finds its sessions. [`port`] makes a
//! session legal for its target and writes it there, whole or not at all, or [exports](export) it. The library never
//! prints, and knows the machine only through an [`Environment`].
//!
//! ```
#![doc = include_str!("../examples/convert.rs")]
//! ```

pub mod archive;
pub mod catalog;
mod client;
pub mod clients;
mod environment;
mod error;
pub mod export;
pub mod passes;
pub mod port;
pub mod setup;
mod storage;
mod transaction;
pub mod ucf;

pub use environment::Environment;
pub use error::{DatabaseError, Error, Remedy, Result};
