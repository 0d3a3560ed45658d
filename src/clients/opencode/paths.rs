//! Where OpenCode keeps things.

use std::path::PathBuf;

use crate::Environment;

/// OpenCode uses the XDG folders on every system.
pub fn folder(environment: &Environment, variable: &str, default: &str) -> PathBuf {
    environment.folder(variable, default).join("opencode")
}
