//! Adds the sessions that are new, or have changed, to an archive.

mod shelve;
mod take;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::manifest::{MARKER, VERSION, Versioned};
use super::seen::{Seen, State};
use super::snapshot::Snapshot;
use super::{Archive, contents, unpack};
use crate::catalog::{Filter, Origin, Source};
use crate::client::archive::{Area, Table};
use crate::client::{Entry, Store};
use crate::error::At;
use crate::port::{Outcome, Report, Status};
use crate::storage::files::{self, Existing};
use crate::storage::{jsonl, sqlite};
use crate::{Environment, Error, Result, clients};

/// Starts the name of a snapshot that is being written or removed. No reader looks at it.
const UNFINISHED: &str = ".unfinished-";

/// Backs up the sessions of `sources` that `filter` takes, and the agents' sessions behind those that are threads.
///
/// A store or a session that cannot be read is a failure in the outcome, and stops no other.
pub fn backup(
    environment: &Environment,
    sources: &[Source],
    filter: &Filter,
    folder: &Path,
    progress: &(dyn Fn(usize, Option<usize>) + Sync),
) -> Result<Outcome> {
    refuse_if_in_store(sources, folder)?;
    files::create_folder(folder)?;
    let mut seen = Seen::lock(environment, folder)?;
    let archive = Archive::list(folder)?;
    let mut outcome = Outcome::default();
    outcome.notices.extend(mark(&archive)?);
    let unfinished = format!("{UNFINISHED}{}-", seen.tag);
    for client in clients::CLIENTS {
        let shelf = folder.join(client.name);
        unpack::sweep(&shelf, Duration::ZERO, |name| name.starts_with(&unfinished));
        unpack::sweep(&shelf, Duration::from_hours(7 * 24), |name| {
            name.starts_with(UNFINISHED)
        });
    }

    let run = Run {
        environment,
        archive,
        unfinished,
        seen: &seen.states,
        count: AtomicUsize::new(0),
    };
    let opened: Vec<_> = sources
        .par_iter()
        .map(|source| Shelf::open(source).map_err(|error| (source, error)))
        .collect();
    let mut shelves = Vec::new();
    for shelf in opened {
        match shelf {
            Ok(shelf) => shelves.push(shelf),
            Err((source, error)) => outcome.sessions.push(about(source, "").failed(&error)),
        }
    }
    let jobs = Vec::from_iter(
        shelves
            .iter()
            .flat_map(|(shelf, entries)| entries.iter().map(move |entry| (shelf, entry))),
    );
    let done = AtomicUsize::new(0);
    let mut results: Vec<_> = (jobs.par_iter().with_max_len(16))
        .map(|(shelf, entry)| {
            let result = run.provide(shelf, entry, filter);
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, Some(jobs.len()));
            result
        })
        .collect();

    let reports = results.iter().filter_map(|result| result.report.as_ref());
    let mut taken = HashSet::<_>::from_iter(reports.map(|report| Origin {
        source: report.source.clone(),
        id: report.source_id.clone(),
    }));
    for (shelf, _) in &shelves {
        let mut stores = HashMap::new();
        for (thread, agent) in &shelf.agents {
            if taken.contains(&shelf.source.origin_for(thread)) && taken.insert(agent.clone()) {
                results.extend(run.provide_behind(shelf.source, agent, &mut stores));
            }
        }
    }

    let mut changes = Vec::new();
    for Provided { report, state } in results {
        outcome.sessions.extend(report);
        changes.extend(state);
    }
    if !changes.is_empty() {
        seen.states.extend(changes);
        // Without it, the next run merely reads those sessions again.
        let _ = seen.save();
    }
    Ok(outcome)
}

fn refuse_if_in_store(sources: &[Source], folder: &Path) -> Result<()> {
    let is_in = |source: &&Source| {
        contents::areas(&*source.store)
            .iter()
            .any(|area| folder.starts_with(&area.folder))
    };
    sources.iter().find(is_in).map_or(Ok(()), |source| {
        Err(Error::refused(
            format!(
                "{} is inside the store of {}",
                folder.display(),
                source.client.label
            ),
            "name a folder outside it",
        ))
    })
}

/// Makes the folder an archive, if it is not one, and gives what the user should know of that.
fn mark(archive: &Archive) -> Result<Option<String>> {
    /// What systems leave in any folder.
    const LITTER: [&str; 4] = ["lost+found", "desktop.ini", "Thumbs.db", "Icon\r"];
    let folder = &archive.folder;
    let path = folder.join(MARKER);
    let Err(fault) = Archive::check_marker(folder) else {
        return Ok(None);
    };
    let is_later =
        files::read_text(&path).is_ok_and(|text| serde_json::from_str::<Versioned>(&text).is_ok());
    if is_later {
        return Err(fault);
    }
    let is_ours = |child: &files::Child| {
        LITTER.contains(&&*child.name)
            || child.name == MARKER && child.path.metadata().is_ok_and(|file| file.len() == 0)
    };
    if Archive::is_snapshot(folder)
        || archive.is_empty() && !files::children(folder)?.iter().all(is_ours)
    {
        return Err(Error::refused(
            format!("{} holds other files, and is no archive", folder.display()),
            "name a new or empty folder",
        ));
    }
    files::write_atomically(&path, Existing::Replace, |out| {
        jsonl::write(out, &Versioned { version: VERSION })
    })?;
    Ok(Some(if archive.is_empty() {
        format!(
            "{} is a new archive. It has no logins or settings, but keeps each session exactly, with any secret in it",
            folder.display()
        )
    } else {
        format!("{fault}, and has been written anew")
    }))
}

fn about(source: &Source, id: &str) -> Report {
    Report {
        source: source.client.name.into(),
        source_id: id.into(),
        target: "archive",
        ..Report::default()
    }
}

/// A store that is being backed up.
struct Shelf<'a> {
    source: &'a Source,
    areas: Vec<Area>,
    rows: Option<(sqlite::Reader, &'static [Table])>,
    /// The session behind each thread.
    agents: HashMap<String, Origin>,
}

impl<'a> Shelf<'a> {
    fn new(source: &'a Source) -> Self {
        let tables = source
            .store
            .archiving()
            .tables()
            .filter(|tables| tables.database.exists());
        let rows = tables.map(|tables| (sqlite::Reader::new(tables.database), tables.tables));
        Self {
            source,
            areas: contents::areas(&*source.store),
            rows,
            agents: HashMap::new(),
        }
    }

    fn open(source: &'a Source) -> Result<(Self, Vec<Entry>)> {
        // A store behind a folder that cannot be entered would look empty.
        let root = source.store.root();
        root.try_exists().at(root)?;
        let entries = source.store.entries()?;
        let bindings = source.store.bindings()?.into_iter();
        let agents = bindings.map(|binding| {
            (
                binding.thread,
                Origin {
                    source: binding.client.into(),
                    id: binding.session,
                },
            )
        });
        Ok((
            Self {
                agents: agents.collect(),
                ..Self::new(source)
            },
            entries,
        ))
    }
}

struct Run<'a> {
    environment: &'a Environment,
    archive: Archive,
    /// Starts the names of this machine's unfinished snapshots.
    unfinished: String,
    seen: &'a HashMap<String, State>,
    count: AtomicUsize,
}

#[derive(Default)]
struct Provided {
    /// None for a session that is not wanted.
    report: Option<Report>,
    /// What to remember.
    state: Option<(String, State)>,
}

impl Run<'_> {
    fn provide(&self, shelf: &Shelf, entry: &Entry, filter: &Filter) -> Provided {
        self.try_provide(shelf, entry, filter)
            .unwrap_or_else(|error| Provided {
                // Its client may have deleted it since it was listed.
                report: (entry.path.try_exists().unwrap_or(true))
                    .then(|| about(shelf.source, &entry.id).failed(&error)),
                state: None,
            })
    }

    fn try_provide(&self, shelf: &Shelf, entry: &Entry, filter: &Filter) -> Result<Provided> {
        let Source { client, store, .. } = shelf.source;
        let report_on = |snapshot: &Snapshot, status, reason: Option<&str>| Report {
            target_id: Some(entry.id.clone()),
            path: Some(snapshot.folder.clone()),
            title: snapshot.manifest.title.clone(),
            cwd: snapshot.manifest.cwd.clone(),
            status,
            reason: reason.map(String::from),
            ..about(shelf.source, &entry.id)
        };
        // Before the copy, so that what the client adds meanwhile counts as a change next time.
        let ports = shelf.source.imports().history(&entry.id).len();
        let fingerprint = format!(
            "{} {ports} {}",
            shelf.source.fingerprint(entry)?,
            entry.path.display()
        );
        let fingerprint = xxh3_64(fingerprint.as_bytes());
        let key = format!("{} {}", client.name, entry.id);
        match self.seen.get(&key).filter(|(then, _)| *then == fingerprint) {
            Some((_, None)) => return Ok(Provided::default()),
            Some((_, Some(name))) => {
                let snapshot = Snapshot::load(&self.archive.folder.join(client.name).join(name));
                if let Some(snapshot) = snapshot
                    .ok()
                    .filter(|snapshot| snapshot.check_sizes().is_ok())
                {
                    let is_wanted = filter.takes(
                        snapshot.manifest.cwd.as_deref(),
                        snapshot.manifest.updated_at,
                    );
                    return Ok(Provided {
                        report: is_wanted.then(|| report_on(&snapshot, Status::Unchanged, None)),
                        state: None,
                    });
                }
            }
            None => {}
        }

        let Some(mut summary) = store.summary(entry)? else {
            return Ok(Provided {
                report: None,
                state: Some((key, (fingerprint, None))),
            });
        };
        summary.updated_at = summary.updated_at.or(summary.created_at);
        if !filter.takes_summary(&summary) {
            return Ok(Provided::default());
        }
        let staged = self.take(shelf, entry, summary)?;
        let (snapshot, status, reason) = self.shelve(staged, store.archiving())?;
        let name = snapshot
            .folder
            .file_name()
            .map(|name| name.to_string_lossy().into_owned());
        Ok(Provided {
            report: Some(report_on(&snapshot, status, reason)),
            state: Some((key, (fingerprint, name))),
        })
    }

    /// The session behind a thread, which may be in a store that only the app knows of.
    fn provide_behind(
        &self,
        app: &Source,
        agent: &Origin,
        stores: &mut HashMap<PathBuf, Source>,
    ) -> Option<Provided> {
        let client = clients::named(&agent.source)?;
        let has_it = |store: &&dyn Store| {
            store.exists() && store.find(&agent.id).is_ok_and(|found| found.is_some())
        };
        let root = app
            .store
            .agent_stores()
            .into_iter()
            .find(has_it)
            .map(|store| store.root().to_owned());
        let own = Source::new(client, self.environment, root.as_deref());
        let source = stores.entry(own.store.root().into()).or_insert(own);
        let entry = source
            .store
            .exists()
            .then(|| source.store.find(&agent.id))?;
        Some(match entry.transpose()? {
            Ok(entry) => self.provide(&Shelf::new(source), &entry, &Filter::default()),
            Err(error) => Provided {
                report: Some(about(source, &agent.id).failed(&error)),
                state: None,
            },
        })
    }

    /// A new name beside a client's snapshots, where no reader looks.
    fn unfinished_folder(&self, client: &str) -> PathBuf {
        let number = self.count.fetch_add(1, Ordering::Relaxed);
        self.archive
            .folder
            .join(client)
            .join(format!("{}{number}", self.unfinished))
    }
}
