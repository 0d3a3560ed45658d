//! Moves conversations between AI coding agents.

pub mod clients;
mod environment;
mod error;
pub mod storage;
pub mod ucf;

pub use environment::Environment;
pub use error::{Error, Result};
