//! Not built yet.

pub static T3: super::Client = super::unbuilt::client("t3");
pub static SYNARA: super::Client = super::unbuilt::client("synara");
