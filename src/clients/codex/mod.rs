//! Not built yet.

pub static CLIENT: super::Client = super::unbuilt::client("codex");
