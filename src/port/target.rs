//! Where a port goes.

use std::path::{Path, PathBuf};

use super::{Options, Source};
use crate::client::{Client, StoreKind, Writer};
use crate::export::Format;
use crate::{Environment, Error, Remedy, Result};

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

    /// Its store, if it is a client.
    pub(super) fn source(&self, environment: &Environment) -> Option<Source> {
        let Self::Client { client, path } = self else {
            return None;
        };
        Some(Source::new(client, environment, path.as_deref()))
    }

    /// The writer for its store.
    pub(super) fn writer<'a>(
        &self,
        source: &'a Source,
        options: &Options,
    ) -> Result<Box<dyn Writer + 'a>> {
        const FILE_ENDINGS: [&str; 5] = ["json", "jsonl", "zst", "zstd", "gz"];
        if let Self::Client {
            client,
            path: Some(path),
        } = self
            && source.store.kind() == StoreKind::Folder
            && path.extension().is_some_and(|ending| {
                FILE_ENDINGS
                    .iter()
                    .any(|known| ending.eq_ignore_ascii_case(known))
            })
            && !path.is_dir()
        {
            let reason = format!(
                "{} cannot resume a session from a file such as {}",
                client.label,
                path.display()
            );
            return Err(Error::refused_unless(
                reason,
                "name a folder",
                Remedy::NameOutput,
            ));
        }
        source.store.writer(&options.write)
    }

    /// Whether it is the store that the client itself uses.
    pub(super) fn is_live(&self, environment: &Environment) -> bool {
        let Self::Client { client, path } = self else {
            return false;
        };
        let root = |path| (client.open)(environment, path).root().to_owned();
        path.as_deref()
            .is_none_or(|path| is_same(&root(Some(path)), &root(None)))
    }

    /// The store, if writing to it needs [`Options::force`]: the live store, or any database, of a client that
    /// [asks for consent](Client::needs_consent).
    pub fn needs_consent(&self, environment: &Environment) -> Option<PathBuf> {
        let Source { client, store, .. } = self.source(environment)?;
        let is_guarded = self.is_live(environment) || store.kind() == StoreKind::Database;
        (client.needs_consent() && is_guarded).then(|| store.root().to_owned())
    }

    pub(super) fn check_consent(&self, environment: &Environment, options: &Options) -> Result<()> {
        let Some(store) = (!options.force && !options.dry_run)
            .then(|| self.needs_consent(environment))
            .flatten()
        else {
            return Ok(());
        };
        let reason = format!(
            "this would write into the live store at {}",
            store.display()
        );
        Err(Error::refused_unless(
            reason,
            "consent to it; the run can be undone",
            Remedy::Consent,
        ))
    }

    /// Refuses a target that cannot be written, and an option that would mean nothing for it.
    pub(super) fn check(&self, options: &Options) -> Result<()> {
        let own_options = match self {
            Self::Client { client, .. } if client.writing.is_none() => {
                let reason = format!("{} is only read", client.label);
                return Err(Error::refused(
                    reason,
                    "export the session instead, such as to markdown",
                ));
            }
            Self::Client { client, .. } => client.options(),
            Self::Export { .. } => &[],
        };
        let is_for_people = matches!(self, Self::Export { format, .. } if *format != Format::Json);
        let foreign = options
            .write
            .choices
            .iter()
            .find(|(option, _)| !own_options.contains(option));
        let idle = foreign
            .map(|(option, _)| option.name)
            .or((options.reasoning && !is_for_people).then_some("reasoning"))
            .or(
                (options.history.no_tools && matches!(self, Self::Client { .. }))
                    .then_some("no-tools"),
            );
        for (option, value) in &options.write.choices {
            if !option.values.is_empty() && option.value(value).is_none() {
                return Err(Error::Usage(format!(
                    "the option `{}` has no value {value:?}",
                    option.name
                )));
            }
        }
        match idle {
            Some(name) => Err(Error::Usage(format!(
                "the option `{name}` means nothing for {}",
                self.name()
            ))),
            None => Ok(()),
        }
    }
}

pub(super) fn is_same(one: &Path, other: &Path) -> bool {
    one == other || same_file::is_same_file(one, other).unwrap_or(false)
}

/// Refuses an output that is the source, or lies inside a source that is a folder.
pub(super) fn refuse_if_source(output: &Path, source: &Path) -> Result<()> {
    if output.ancestors().any(|folder| is_same(folder, source)) {
        return Err(names_source(output));
    }
    Ok(())
}

/// Refuses to write into a source's store anything but that client's own sessions.
pub(super) fn refuse_if_source_store(target: &Target, root: &Path, source: &Source) -> Result<()> {
    let is_named = !matches!(target, Target::Client { path: None, .. });
    if is_named && source.client.name != target.name() && is_same(root, source.store.root()) {
        return Err(names_source(root));
    }
    Ok(())
}

pub(super) fn names_source(output: &Path) -> Error {
    Error::refused_unless(
        format!("the output {} is the source", output.display()),
        "name another",
        Remedy::NameOutput,
    )
}
