//! Where a port goes.

use std::path::{Path, PathBuf};

use super::Source;
use crate::clients::{Client, Store};
use crate::export::Format;
use crate::{Environment, Error, Result};

/// Where a port goes.
pub enum Target {
    /// A client's store.
    Client {
        /// The client.
        client: &'static Client,
        /// The place that the user named instead of the client's own.
        path: Option<PathBuf>,
    },
    /// An export.
    Export {
        /// Its format.
        format: Format,
        /// Where it goes.
        output: Output,
    },
}

/// Where an export goes.
pub enum Output {
    /// The stream that the caller gives.
    Stream,
    /// This file; in a bulk run, this folder.
    Path(PathBuf),
    /// A file in this folder that is named after the title and replaces nothing.
    NewFileIn(PathBuf),
}

impl Target {
    /// The name of the client or format.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Client { client, .. } => client.name,
            Self::Export { format, .. } => format.name(),
        }
    }

    pub(super) fn store(&self, environment: &Environment) -> Option<Box<dyn Store>> {
        let Self::Client { client, path } = self else { return None };
        Some((client.open)(environment, path.as_deref()))
    }

    /// Whether it is the store that the client itself uses.
    pub(super) fn is_live(&self, environment: &Environment) -> bool {
        let Self::Client { client, path } = self else { return false };
        let root = |path| (client.open)(environment, path).root().to_owned();
        path.as_deref().is_none_or(|path| is_same(&root(Some(path)), &root(None)))
    }

    /// The store, if writing to it needs [`Options::force`](super::Options::force): a guarded client's own, or any
    /// database of such a client.
    pub fn needs_consent(&self, environment: &Environment) -> Option<PathBuf> {
        let Self::Client { client: Client { guarded: true, .. }, .. } = self else { return None };
        let root = self.store(environment)?.root().to_owned();
        let is_lone_file = root.extension().is_some_and(|extension| extension == "json" || extension == "jsonl");
        (self.is_live(environment) || root.is_file() && !is_lone_file).then_some(root)
    }
}

pub(super) fn is_same(one: &Path, other: &Path) -> bool {
    one == other || same_file::is_same_file(one, other).unwrap_or(false)
}

/// Refuses an output that is the source, or lies inside a source that is a folder.
pub(super) fn spare_source(output: &Path, source: &Path) -> Result<()> {
    if output.ancestors().any(|folder| is_same(folder, source)) {
        return Err(names_source(output));
    }
    Ok(())
}

/// Refuses to write into a source's store anything but that client's own sessions.
pub(super) fn spare_store(target: &Target, root: &Path, source: &Source) -> Result<()> {
    let is_named = !matches!(target, Target::Client { path: None, .. });
    if is_named && source.client.name != target.name() && is_same(root, source.store.root()) {
        return Err(names_source(root));
    }
    Ok(())
}

pub(super) fn names_source(output: &Path) -> Error {
    Error::refused(format!("the output {} is the source", output.display()), "name another with -o")
}
