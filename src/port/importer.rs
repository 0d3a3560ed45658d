//! Gives each session of a run what it [needs](super::need), and hands the copies to the committer in batches.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rusqlite::ErrorCode::DatabaseBusy;
use uuid::Uuid;

use super::commit::{self, Claim, Committer, Footprint, Staged};
use super::destination::Destination;
use super::ledger::Recorder;
use super::need::{Holdings, Need, Standing};
use super::prepare::Preparation;
use super::provenance::{CONVERTER, Event, Import, Imports, Origin};
use super::validate::Outline;
use super::version::{Change, Version};
use super::{Original, Outcome, Report, Source, Status, Target};
use crate::clients::{Card, Writer};
use crate::ucf::{Message, Session, Timestamp};
use crate::{Error, Result};

/// A batch is committed at this many sessions, or at this many bytes of rows.
const BATCH_SESSIONS: usize = 128;
const BATCH_BYTES: usize = 16 << 20;

/// A session's report, and what to check its copy against.
type Settled = (Report, Option<Outline>);

#[derive(Default)]
struct Batch {
    staged: Vec<Staged>,
    reports: Vec<Settled>,
    bytes: usize,
}

/// A session that has been read.
struct Reading {
    key: Uuid,
    fingerprint: Option<String>,
    version: Version,
    session: Session,
}

/// Shared by the threads of a run.
pub(super) struct Importer<'a> {
    preparation: Preparation<'a>,
    destination: Destination<'a>,
    claim: Option<&'a Claim>,
    holdings: Holdings<'a>,
    committer: Option<Mutex<Committer<'a>>>,
    keys_seen: Mutex<HashSet<Uuid>>,
    batch: Mutex<Batch>,
    /// Imports whose source's file has changed while its conversation has not.
    refreshed: Mutex<Vec<Import>>,
    /// A database that stayed locked. Waiting for it again at every batch would take minutes.
    locked_out: OnceLock<Error>,
    done: Mutex<Vec<Settled>>,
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
        is_bulk: bool,
    ) -> Result<Self> {
        let Preparation { environment, target, options, .. } = preparation;
        let (root, writer) = (destination.root(), destination.writer());
        let imports = claim.map_or_else(|| Imports::as_found(root), |c| commit::recover(environment, c, writer))?;
        let holdings = Holdings::new(destination, options, imports, is_bulk)?;
        let named = if let Target::Client { path: Some(path), .. } = target { path } else { root };
        let committer = claim
            .map(|claim| Mutex::new(Committer::new(claim, writer, Recorder::new(environment, target.name(), named))));
        let (keys_seen, batch, refreshed, locked_out, done) = Default::default();
        Ok(Self { preparation, destination, claim, holdings, committer, keys_seen, batch, refreshed, locked_out, done })
    }

    /// What earlier runs wrote for this destination.
    pub fn imports(&self) -> &Imports {
        &self.holdings.imports
    }

    /// Settles a session that needs nothing, if its fingerprint says so. No rule may go by its project folder.
    pub fn passes_over(&self, original: &Original) -> bool {
        let (options, report) = (self.preparation.options, self.preparation.report_on(original));
        let key = options.key(&report, None);
        let may_be_current = self.imports().latest(key).is_some();
        let current = || self.holdings.current(key, original.fingerprint().ok()?.as_deref()).ok()?;
        let copy = may_be_current.then(current).flatten().filter(|_| locked(&self.keys_seen).insert(key));
        copy.map(|copy| self.settle(self.unchanged(copy, report))).is_some()
    }

    /// Takes one session in. `cwd` is its project folder, where that is known without reading it.
    pub fn import(&self, original: Original, cwd: Option<&str>) -> Result<()> {
        let report = self.preparation.report_on(&original);
        let key = self.preparation.options.key(&report, cwd);
        let is_first = locked(&self.keys_seen).insert(key);
        let settled = match is_first {
            true => self.provide(original, key, report)?,
            false => Some(report.because(Status::Skipped, "this run has already taken a session of that id")),
        };
        settled.into_iter().for_each(|report| self.settle(report));
        Ok(())
    }

    /// Gives the report, unless a copy is on its way.
    fn provide(&self, original: Original, key: Uuid, mut report: Report) -> Result<Option<Report>> {
        // Before the read, so that what the client adds meanwhile counts as a change next time.
        let fingerprint = original.fingerprint()?;
        if let Some(copy) = self.holdings.current(key, fingerprint.as_deref())? {
            return Ok(Some(self.unchanged(copy, report)));
        }
        let (standing, is_bulk) = (self.holdings.standing(key)?, self.holdings.is_bulk());
        let is_same_file = standing.copy().is_some_and(|copy| copy.is_made_from(fingerprint.as_deref()));
        let at_most = if is_same_file { Change::Nothing } else { Change::Conversation };
        match (standing.need(at_most, is_bulk), self.locked_out.get()) {
            (Need::Nothing(copy), _) => return Ok(Some(self.unchanged(copy, report))),
            (Need::Skip(reason), _) => {
                let target_id = matches!(standing, Standing::Unexplained).then(|| self.holdings.id(key, 0));
                let report = Report { target_id: target_id.transpose()?, ..report };
                return Ok(Some(report.because(Status::Skipped, reason)));
            }
            (_, Some(error)) => return Ok(Some(report.failed(error))),
            (_, None) => {}
        }

        let session = original.read(&mut report.notes)?;
        if session.messages.is_empty() || is_bulk && session.is_blank() {
            return Err(Error::Blank);
        }
        let version = Version::of(&session, self.preparation.options);
        let change = standing.copy().map_or(at_most, |copy| version.change_since(copy));
        let (previous, report) = match standing.need(change, is_bulk) {
            Need::Nothing(copy) => {
                locked(&self.refreshed).extend(fingerprint.is_some().then(|| Import { fingerprint, ..copy.clone() }));
                return Ok(Some(self.unchanged(copy, report)));
            }
            Need::Skip(reason) => return Ok(Some(report.because(Status::Skipped, reason))),
            Need::New => (None, report),
            Need::Further => {
                let reason = "the earlier copy has been opened or continued, so this is a new session";
                (None, report.because(Status::Written, reason))
            }
            Need::Update(copy) => (Some(copy), Report { status: Status::Updated, ..report }),
            Need::Revival(copy) => (Some(copy), report),
        };
        let (staged, settled) = self.stage(Reading { key, fingerprint, version, session }, previous, report)?;
        self.queue(staged, settled);
        Ok(None)
    }

    fn stage(&self, reading: Reading, previous: Option<&Import>, mut report: Report) -> Result<(Staged, Settled)> {
        let (Reading { key, fingerprint, version, mut session }, options) = (reading, self.preparation.options);
        let generation = previous.map_or_else(|| self.holdings.free_generation(key), |copy| Ok(copy.generation))?;
        let id = self.holdings.id(key, generation)?;
        self.preparation.apply(&mut session, &mut report.notes)?;
        let counts = session.counts();
        // Whatever is later than this was added in the target, even if the source's clock ran ahead.
        let last_message = session.messages.iter().filter_map(Message::time).max();
        // It also tells one copy from the next.
        let after_previous = previous.map(|copy| Timestamp(copy.written_at.0.saturating_add(1)));
        let import = Import {
            card: card(&session, &id),
            origin: Origin { source: report.source.clone(), id: report.source_id.clone() },
            key,
            generation,
            fingerprint,
            content: Some(version.content),
            source_title: version.title,
            converter: CONVERTER.into(),
            written_at: last_message.into_iter().chain(after_previous).fold(Timestamp::now(), Ord::max),
            turns: counts.turns,
            footprint: Footprint::default(),
        };
        let plan = self.destination.plan(&session, &id, options, &mut report.notes)?;
        let staged = Staged::new(plan, self.destination.root(), self.claim, import, previous.cloned())?;
        if let Some(path) = staged.obstacle() {
            let hint = "move it away, or give the copy another id with --id";
            return Err(Error::refused(format!("{} is in the way", path.display()), hint));
        }
        let report = self.pointing_at(&staged.import, Report { carried: Some(counts), ..report });
        Ok((staged, (report, (options.validate && self.claim.is_some()).then(|| Outline::of(&session)))))
    }

    fn settle(&self, report: Report) {
        locked(&self.done).push((report, None));
    }

    fn unchanged(&self, copy: &Import, report: Report) -> Report {
        self.pointing_at(copy, Report { status: Status::Unchanged, notes: Default::default(), ..report })
    }

    fn pointing_at(&self, copy: &Import, report: Report) -> Report {
        let Card { id, title, cwd, .. } = copy.card.clone();
        let launch = self.destination.writer().map(|writer| writer.resume(&id));
        let path = Some(copy.footprint.path.clone());
        let report = Report { target_id: Some(id), title: Some(title), cwd: Some(cwd), path, ..report };
        launch.into_iter().fold(report, Report::resumed_by)
    }

    fn queue(&self, staged: Staged, settled: Settled) {
        let mut batch = locked(&self.batch);
        batch.bytes += staged.weight();
        batch.staged.push(staged);
        batch.reports.push(settled);
        if batch.staged.len() >= BATCH_SESSIONS || batch.bytes >= BATCH_BYTES {
            self.commit(batch);
        }
    }

    fn commit(&self, mut filling: MutexGuard<Batch>) {
        // The next batch starts only once this one has the committer, so no more than two are ever in memory.
        let committer = self.committer.as_ref().map(locked);
        let Batch { mut staged, reports, .. } = std::mem::take(&mut *filling);
        drop(filling);
        let result = match committer {
            Some(mut committer) if self.locked_out.get().is_none() => match committer.commit(&mut staged) {
                Err(error) if is_lock(&error) => self.locked_out.set(error).map(|()| Vec::new()),
                result => result,
            },
            _ => Ok(Vec::new()),
        };
        locked(&self.done).extend(reports.into_iter().enumerate().map(|(position, (report, outline))| {
            let failure = match &result {
                Ok(failures) => failures.get(position).map_or(self.locked_out.get(), Option::as_ref),
                Err(error) => Some(error),
            };
            match failure {
                Some(error) => (Report { target_id: None, path: None, ..report }.failed(error), None),
                None => (report, outline),
            }
        }));
    }

    /// Commits what is left, and reports on every session.
    pub fn finish(self) -> Outcome {
        self.commit(locked(&self.batch));
        let Preparation { environment, target, options, .. } = self.preparation;
        let mut outcome = Outcome { dry_run: options.dry_run, ..Outcome::default() };
        if let Some((claim, committer)) = self.claim.zip(self.committer.as_ref()) {
            // Without this the next run merely reads those sessions again.
            let _ = claim.record(locked(&self.refreshed).iter().map(Event::Import));
            (outcome.run, outcome.notices) = locked(committer).close();
        }
        let writer = self.destination.writer();
        let written = match target {
            Target::Client { client, path } => Some(Source::new(client, environment, path.as_deref())),
            Target::Export { .. } => None,
        };
        for (report, outline) in locked(&self.done).drain(..) {
            let fault =
                || outline?.check(written.as_ref()?, writer?, report.target_id.as_ref()?, report.path.as_ref()?).err();
            outcome.sessions.push(if let Some(error) = fault() { report.failed(&error) } else { report });
        }
        if outcome.sessions.iter().any(|report| matches!(report.status, Status::Written | Status::Updated)) {
            outcome.notices.extend(writer.into_iter().flat_map(Writer::notices));
        }
        outcome
    }
}

fn is_lock(error: &Error) -> bool {
    matches!(error, Error::Database { source, .. } if source.sqlite_error_code() == Some(DatabaseBusy))
}

fn card(session: &Session, id: &str) -> Card {
    Card {
        id: id.into(),
        title: session.title.clone().unwrap_or_default(),
        cwd: session.cwd.clone().unwrap_or_default(),
        updated_at: session.updated_at.unwrap_or_default(),
    }
}
