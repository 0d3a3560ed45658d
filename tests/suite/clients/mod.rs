//! What is particular to each client.

mod claudecode;
mod codex;
mod dsh;
mod grok;
mod opencode;
mod pi;
mod recorded;
mod t3;
