//! Moves conversations between AI coding agents.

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
