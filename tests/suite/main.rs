//! The tests that run the real binary, each in a sealed home. They form one program, so that it links once.
#![allow(clippy::unwrap_used)]

mod archive;
mod clients;
mod commands;
mod core;
mod damage;
mod exports;
#[cfg(unix)]
mod golden;
mod home;
mod hops;
mod memory;
mod readme;
mod safety;
mod sandbox;
mod setup;
