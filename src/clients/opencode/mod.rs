//! Not built yet.

pub static OPENCODE: super::Client = super::unbuilt::client("opencode");
pub static ZCODE: super::Client = super::unbuilt::client("zcode");
