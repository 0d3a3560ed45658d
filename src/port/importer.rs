//! Decides what a session needs in a store (nothing, a new copy or an update), and sees it through the committer.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use uuid::Uuid;

use super::commit::{self, Claim, Committer, Condition, Databases, Footprint, Staged};
use super::ledger::Recorder;
use super::original::content_digest;
use super::prepare::Preparation;
use super::provenance::{Event, Import, Imports, Origin};
use super::validate::Outline;
use super::{Original, Outcome, Report, Source, Status, Target};
use crate::clients::{Card, Store, Writer, derived_id};
use crate::storage::plan::{Plan, Role};
use crate::ucf::{Message, Session, Timestamp};
use crate::{Error, Result, export};

const CONVERTER: &str = env!("CARGO_PKG_VERSION");
/// A batch is committed at this many sessions, or this many bytes of rows.
const BATCH: (usize, usize) = (128, 16 << 20);

/// What an importer writes into.
#[derive(Clone, Copy)]
pub(super) enum Destination<'a> {
    Store(&'a dyn Store, &'a dyn Writer),
    /// A folder of exports.
    Folder(&'a Path, export::Format),
}

impl<'a> Destination<'a> {
    pub fn root(self) -> &'a Path {
        match self {
            Self::Store(store, _) => store.root(),
            Self::Folder(folder, _) => folder,
        }
    }

    fn writer(self) -> Option<&'a dyn Writer> {
        if let Self::Store(_, writer) = self { Some(writer) } else { None }
    }
}

/// A session on its way in.
struct Pending {
    staged: Staged,
    report: Report,
    outline: Option<Outline>,
}

/// Where a copy goes.
struct Slot<'a> {
    generation: u32,
    previous: Option<&'a Import>,
    status: Status,
    reason: Option<&'static str>,
}

/// Shared by the threads of a run.
pub(super) struct Importer<'a> {
    preparation: Preparation<'a>,
    destination: Destination<'a>,
    claim: Option<&'a Claim>,
    imports: Imports,
    /// The ids in the store, in a bulk run. A single port asks the store instead.
    held: Option<HashSet<String>>,
    keys_seen: Mutex<HashSet<Uuid>>,
    pending: Mutex<(Vec<Pending>, usize)>,
    /// Imports whose source's file has changed while its conversation has not.
    refreshed: Mutex<Vec<Import>>,
    committer: Option<Mutex<Committer<'a>>>,
    done: Mutex<Vec<(Report, Option<Outline>)>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Importer<'a> {
    /// Without a claim, nothing is written.
    pub fn new(
        preparation: Preparation<'a>,
        destination: Destination<'a>,
        claim: Option<&'a Claim>,
        bulk: bool,
    ) -> Result<Self> {
        let (root, writer) = (destination.root(), destination.writer());
        let imports = claim.map_or_else(|| Imports::load(root), |claim| commit::recover(claim, writer))?;
        let held = match destination {
            Destination::Store(..) if !bulk => None,
            Destination::Store(store, _) if store.exists() => {
                Some(store.entries()?.into_iter().map(|e| e.id).collect())
            }
            _ => Some(HashSet::new()),
        };
        let named = if let Target::Client { path: Some(path), .. } = preparation.target { path } else { root };
        let committer = claim.map(|claim| {
            let ledger = Recorder::new(preparation.environment, preparation.target.name(), named);
            Mutex::new(Committer { claim, writer, ledger, backed_up: Default::default(), warnings: Vec::new() })
        });
        let (keys_seen, pending, refreshed, done) = Default::default();
        Ok(Self { preparation, destination, claim, imports, held, keys_seen, pending, refreshed, committer, done })
    }

    /// The logs that earlier runs wrote for this store. An app's are in its agent's store, and are no originals.
    pub fn own_logs(&self) -> HashSet<&PathBuf> {
        self.imports.iter().flat_map(|import| import.footprint.logs()).map(|log| &log.path).collect()
    }

    pub fn report_on(&self, original: &Original) -> Report {
        let (source, source_id) = original.identity();
        Report { source, source_id, target: self.preparation.target.name(), ..Report::default() }
    }

    pub fn settle(&self, report: Report) {
        locked(&self.done).push((report, None));
    }

    /// Takes one session in. `cwd` is its project folder, where that is known without reading it.
    pub fn import(&self, original: Original, cwd: Option<&str>) -> Result<()> {
        let options = self.preparation.options;
        let mut report = self.report_on(&original);
        let key = derived_id(&report.source_id, format!("{}\n{}{}", report.source, report.target, options.shape(cwd)));
        if !locked(&self.keys_seen).insert(key) {
            self.settle(report.because(Status::Skipped, "this run has already taken a session of that id"));
            return Ok(());
        }
        let latest = self.imports.latest(key).filter(|_| !options.again);
        // Before the read, so that what the client adds meanwhile counts as a change next time.
        let fingerprint = match &original {
            Original::Stored(source, entry) => Some(source.store.fingerprint(entry)?),
            Original::Read(..) => None,
        };
        let is_same_file = latest.is_some_and(|copy| copy.fingerprint.is_some() && copy.fingerprint == fingerprint);
        let is_listed = latest.map_or(Ok(false), |copy| self.lists(copy))?;
        if let Some(copy) = latest.filter(|copy| is_same_file && is_listed && copy.converter == CONVERTER) {
            self.settle(self.pointing_at(copy, Report { status: Status::Unchanged, ..report }));
            return Ok(());
        }
        let condition = latest.map(|copy| copy.footprint.condition(&Databases::default())).transpose()?;
        // Whoever names one session wants it back; a bulk run respects that it was deleted.
        let is_put_away = match condition {
            Some(Condition::Gone) => !is_listed && self.held.is_some(),
            Some(Condition::Touched) => !is_listed && is_same_file && self.held.is_some(),
            _ => false,
        };
        if is_put_away {
            self.settle(report.because(Status::Skipped, "its copy was deleted in the target; --again makes a new one"));
            return Ok(());
        }

        let mut session = original.read(&mut report.notes)?;
        if session.messages.is_empty() {
            let empty = Error::refused("the session has no messages", "`chatport list` shows the others");
            return self
                .held
                .as_ref()
                .map(|_| self.settle(report.because(Status::Skipped, empty.to_string())))
                .ok_or(empty);
        }
        let content = Some(content_digest(&session));
        let slot =
            match latest.zip(condition) {
                None => self.first_free(key, 0, None)?,
                Some((copy, Condition::Gone)) if !is_listed => Some(Slot::replacing(copy, Status::Written)),
                Some((copy, condition)) => {
                    let is_same = copy.content == content || is_same_file && copy.converter != CONVERTER;
                    let is_stale = copy.converter != CONVERTER;
                    if condition == Condition::Untouched && (!is_same || is_stale) {
                        Some(Slot::replacing(copy, Status::Updated))
                    } else if is_same {
                        locked(&self.refreshed).extend(
                            (!is_same_file && fingerprint.is_some()).then(|| Import { fingerprint, ..copy.clone() }),
                        );
                        self.settle(self.pointing_at(
                            copy,
                            Report { status: Status::Unchanged, notes: Default::default(), ..report },
                        ));
                        return Ok(());
                    } else {
                        let reason = "the earlier copy has been opened or continued, so this is a new session";
                        self.first_free(key, copy.generation + 1, Some(reason))?
                    }
                }
            };
        let Some(slot) = slot else {
            let reason = "the target has this session, but no record of how it was made; --again makes a new copy";
            self.settle(Report { target_id: Some(self.id(key, 0)?), ..report }.because(Status::Skipped, reason));
            return Ok(());
        };

        let id = self.id(key, slot.generation)?;
        self.preparation.apply(&mut session, &mut report.notes)?;
        let counts = session.counts();
        let last_time = session.messages.iter().filter_map(Message::time).max();
        let import = Import {
            card: card(&session, &id),
            origin: Origin { source: report.source.clone(), id: report.source_id.clone() },
            key,
            generation: slot.generation,
            fingerprint,
            content,
            converter: CONVERTER.into(),
            // Whatever is later than this was added in the target, even if the source's clock ran ahead.
            written_at: Timestamp::now().max(last_time.unwrap_or_default()).max(slot.after_previous()),
            turns: counts.turns,
            footprint: Footprint::default(),
        };
        let plan = self.plan(&session, &id, &mut report)?;
        let staged = Staged::new(plan, self.destination.root(), self.claim, import, slot.previous.cloned())?;
        if let Some(path) = staged.obstacle() {
            return Err(Error::refused(format!("{} is in the way", path.display()), "--again makes a copy beside it"));
        }
        let report =
            Report { status: slot.status, reason: slot.reason.map(Into::into), carried: Some(counts), ..report };
        let report = self.pointing_at(&staged.import, report);
        let outline = (options.validate && self.claim.is_some()).then(|| Outline::of(&session));
        drop(session);
        self.queue(Pending { staged, report, outline });
        Ok(())
    }

    fn plan<'s>(&self, session: &'s Session, id: &str, report: &mut Report) -> Result<Plan<'s>>
    where
        'a: 's,
    {
        match self.destination {
            Destination::Store(_, writer) => writer.plan(session, id, &mut report.notes),
            Destination::Folder(folder, format) => {
                let path = folder.join(format!("{}-{}.{}", export::slug(session), &id[..8], format.extension()));
                let (mut plan, reasoning) =
                    (Plan { path: path.clone(), ..Plan::default() }, self.preparation.options.reasoning);
                plan.file(Role::Log, path, move |out| format.write(out, session, reasoning));
                Ok(plan)
            }
        }
    }

    fn id(&self, key: Uuid, generation: u32) -> Result<String> {
        let uuid = if generation == 0 { key } else { derived_id(&key.to_string(), generation) };
        match (self.destination.writer(), &self.preparation.options.id) {
            (Some(writer), Some(chosen)) => writer.chosen_id(chosen),
            (Some(writer), None) => Ok(writer.id(uuid)),
            (None, _) => Ok(uuid.to_string()),
        }
    }

    /// The first unused id from a generation on. None if the very first is taken by a session that we know nothing of.
    fn first_free(&self, key: Uuid, from: u32, reason: Option<&'static str>) -> Result<Option<Slot<'_>>> {
        let options = self.preparation.options;
        let mut generation = from.max(self.imports.latest(key).map_or(0, |copy| copy.generation + 1));
        loop {
            let id = self.id(key, generation)?;
            if !self.holds(&id)? && self.imports.get(&id).is_none() {
                return Ok(Some(Slot { generation, previous: None, status: Status::Written, reason }));
            } else if options.id.is_some() {
                return Err(Error::refused(format!("the target already has a session {id}"), "choose another --id"));
            } else if from == 0 && !options.again {
                return Ok(None);
            }
            generation += 1;
        }
    }

    fn holds(&self, id: &str) -> Result<bool> {
        match (&self.held, self.destination) {
            (Some(held), _) => Ok(held.contains(id)),
            (None, Destination::Store(store, _)) => Ok(store.exists() && store.find(id)?.is_some()),
            (None, Destination::Folder(..)) => Ok(false),
        }
    }

    fn lists(&self, copy: &Import) -> Result<bool> {
        match self.destination {
            Destination::Store(..) => self.holds(&copy.card.id),
            Destination::Folder(..) => Ok(copy.footprint.path.exists()),
        }
    }

    fn pointing_at(&self, copy: &Import, report: Report) -> Report {
        let Card { id, title, cwd, .. } = copy.card.clone();
        let launch = self.destination.writer().map(|writer| writer.resume(&id));
        let path = Some(copy.footprint.path.clone());
        let report = Report { target_id: Some(id), title: Some(title), cwd: Some(cwd), path, ..report };
        launch.into_iter().fold(report, Report::resumed_by)
    }

    fn queue(&self, session: Pending) {
        let mut pending = locked(&self.pending);
        pending.1 += session.staged.weight();
        pending.0.push(session);
        if pending.0.len() >= BATCH.0 || pending.1 >= BATCH.1 {
            let (batch, _) = std::mem::take(&mut *pending);
            drop(pending);
            self.commit(batch);
        }
    }

    fn commit(&self, batch: Vec<Pending>) {
        let (mut staged, reports): (Vec<_>, Vec<_>) =
            batch.into_iter().map(|p| (p.staged, (p.report, p.outline))).unzip();
        let result = self.committer.as_ref().map_or(Ok(Vec::new()), |committer| locked(committer).commit(&mut staged));
        locked(&self.done).extend(reports.into_iter().enumerate().map(|(position, (report, outline))| {
            match result.as_ref().map_or_else(Some, |failures| failures.get(position)?.as_ref()) {
                Some(error) => (Report { target_id: None, path: None, ..report }.failed(error), None),
                None => (report, outline),
            }
        }));
    }

    /// Commits what is left, and reports on every session.
    pub fn finish(self) -> Outcome {
        let (rest, _) = std::mem::take(&mut *locked(&self.pending));
        self.commit(rest);
        let Preparation { environment, target, options, .. } = self.preparation;
        let mut outcome = Outcome { dry_run: options.dry_run, ..Outcome::default() };
        if let Some(mut committer) = self.committer.as_ref().map(locked) {
            // Without this the next run merely reads those sessions again.
            let _ = committer.claim.record(locked(&self.refreshed).iter().map(Event::Import));
            (outcome.run, outcome.notices) = (committer.ledger.run(), std::mem::take(&mut committer.warnings));
        }
        let written = match target {
            Target::Client { client, path } => Some(Source::new(client, environment, path.as_deref())),
            Target::Export { .. } => None,
        };
        for (report, outline) in locked(&self.done).drain(..) {
            let checked = match (outline, &written, self.destination.writer(), &report.target_id, &report.path) {
                (Some(outline), Some(written), Some(writer), Some(id), Some(path)) => {
                    outline.check(written, writer, id, path)
                }
                _ => Ok(()),
            };
            outcome.sessions.push(checked.map_or_else(|error| report.clone().failed(&error), |()| report.clone()));
        }
        if outcome.sessions.iter().any(|report| matches!(report.status, Status::Written | Status::Updated)) {
            outcome.notices.extend(self.destination.writer().into_iter().flat_map(Writer::notices));
        }
        outcome
    }
}

impl<'a> Slot<'a> {
    fn replacing(copy: &'a Import, status: Status) -> Self {
        Self { generation: copy.generation, previous: Some(copy), status, reason: None }
    }

    /// The time of writing also tells one copy from the next.
    fn after_previous(&self) -> Timestamp {
        Timestamp(self.previous.map_or(0, |previous| previous.written_at.0 + 1))
    }
}

fn card(session: &Session, id: &str) -> Card {
    Card {
        id: id.into(),
        title: session.title.clone().unwrap_or_default(),
        cwd: session.cwd.clone().unwrap_or_default(),
        updated_at: session.updated_at.unwrap_or_default(),
    }
}
