//! The jobs that every client has. It is a box of functions: a client takes what it needs.

pub mod cache;
pub mod children;
pub mod fields;
pub mod logs;
pub mod releases;
pub mod rules;
pub mod server_tools;
pub mod settings;
