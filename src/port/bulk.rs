//! Many sessions at once: in parallel, in bounded memory, and with no failure stopping the rest.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use super::decide::RunKind;
use super::open_target::OpenTarget;
use super::prepare::Preparation;
use super::queue::locked;
use super::target::{is_same, names_source, refuse_if_source_store};
use super::walk::{Progress, Walk};
use super::{Options, Outcome, Output, Source, Target, importer};
use crate::catalog::{Filter, Listing};
use crate::client::StoreKind;
use crate::error::At;
use crate::export::Format;
use crate::storage::files;
use crate::ucf::json::{self, Layout};
use crate::{Environment, Error, Result};

/// The sessions of a bulk run.
pub enum Batch<'a> {
    /// Every session that these stores list.
    Sources(&'a [Source]),
    /// These sessions, even if they are untouched imports.
    Chosen(&'a [Listing<'a>]),
    /// Every UCF document in a stream; the path names it in errors.
    Stream(Box<dyn Read + Send>, PathBuf),
    /// The UCF document in each of these files.
    Files(Vec<PathBuf>),
}

impl Batch<'_> {
    /// Every UCF document in a file, or the one in each `.json` file of a folder.
    pub fn documents(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            return Ok(Self::Stream(files::open(path)?, path.into()));
        }
        let files = files::children(path)?
            .into_iter()
            .filter(|file| file.name.to_lowercase().ends_with(".json"));
        Ok(Self::Files(files.map(|file| file.path).collect()))
    }

    /// Refuses a target that is where the sessions come from.
    fn refuse_if_source(&self, target: &Target, root: &Path) -> Result<()> {
        match self {
            Self::Sources(sources) => sources
                .iter()
                .try_for_each(|source| refuse_if_source_store(target, root, source)),
            Self::Chosen(listings) => listings
                .iter()
                .try_for_each(|one| refuse_if_source_store(target, root, one.source)),
            Self::Files(paths)
                if paths
                    .first()
                    .and_then(|path| path.parent())
                    .is_some_and(|f| is_same(f, root)) =>
            {
                Err(names_source(root))
            }
            Self::Files(_) | Self::Stream(..) => Ok(()),
        }
    }
}

/// Ports every session of `batch` that `filter` takes. `stream` gets JSON Lines if the output is [`Output::Stream`].
pub fn port_all(
    environment: &Environment,
    batch: Batch,
    filter: &Filter,
    target: &Target,
    options: &Options,
    stream: &mut (dyn Write + Send),
    progress: Progress,
) -> Result<Outcome> {
    let mut preparation = Preparation::new(environment, target, options)?;
    let source = target
        .source(environment)
        .filter(|source| source.store.kind() != StoreKind::LoneFile);
    let writer = source
        .as_ref()
        .map(|source| target.writer(source, options))
        .transpose()?;
    preparation.writer = writer.as_deref();
    let open = match (target, source.as_ref().zip(writer.as_deref())) {
        (_, Some((source, writer))) => OpenTarget::Store(source, writer),
        (
            Target::Export {
                format,
                output: Output::Path(folder),
            },
            _,
        ) if !folder.is_file() => OpenTarget::Folder(folder, *format),
        (
            Target::Export {
                format: Format::Json,
                output: Output::Stream,
            },
            _,
        ) => {
            return to_stream(
                &preparation,
                &Walk::new(&preparation, filter, progress),
                batch,
                stream,
            );
        }
        _ => {
            return Err(Error::Usage(
                "many sessions need a folder as their output".into(),
            ));
        }
    };
    batch.refuse_if_source(target, open.root())?;
    let bindings = open
        .store()
        .filter(|store| store.exists())
        .map(|store| store.bindings())
        .transpose()?;
    let outcome = importer::run(&preparation, open, RunKind::Bulk, |importer| {
        let walk = Walk::new(&preparation, filter, progress)
            .feeding(importer, bindings.unwrap_or_default());
        Ok(walk.over(batch, &|original, cwd| importer.import(original, cwd)))
    })?;
    Ok(in_order(outcome))
}

fn to_stream(
    preparation: &Preparation,
    walk: &Walk,
    batch: Batch,
    stream: &mut (dyn Write + Send),
) -> Result<Outcome> {
    let stream = Mutex::new(stream);
    let reports = Mutex::new(Vec::new());
    let failure = OnceLock::new();
    let mut sessions = walk.over(batch, &|original, _| {
        if failure.get().is_some() {
            return Ok(());
        }
        let (session, report) = preparation.read(original, None)?;
        if session.is_blank() {
            return Err(Error::Blank);
        }
        if !preparation.options.dry_run
            && let Err(error) = files::buffered(*locked(&stream), |out| {
                json::write(out, &session, Layout::OneLine)
            })
        {
            failure.get_or_init(|| error);
        }
        locked(&reports).push(report);
        Ok(())
    });
    failure
        .into_inner()
        .map_or(Ok(()), Err)
        .at(Path::new("standard output"))?;
    sessions.append(&mut locked(&reports));
    Ok(in_order(Outcome {
        sessions,
        dry_run: preparation.options.dry_run,
        ..Outcome::default()
    }))
}

fn in_order(mut outcome: Outcome) -> Outcome {
    outcome
        .sessions
        .sort_by(|a, b| (&a.source, &a.source_id).cmp(&(&b.source, &b.source_id)));
    outcome.with_drift()
}
