//! Gives each session of a run what [it needs](super::decide).

use std::collections::HashSet;
use std::sync::Mutex;

use uuid::Uuid;

use super::change::{self, Change, Reading};
use super::decide::{CopyState, Decision, Key, RunKind, TargetContents};
use super::open_target::{self, Locks, OpenTarget};
use super::prepare::Preparation;
use super::queue::{Queue, Settled, locked};
use super::validate::Outline;
use super::{Original, Outcome, Report, Source, Status, Target};
use crate::catalog::{CONVERTER, Copy, Import, Imports, SourceDigest};
use crate::client::IndexEntry;
use crate::transaction::{self, Committer, Journal, Staged, StoreLock};
use crate::ucf::{Notes, Ready, Timestamp};
use crate::{Error, Remedy, Result};

/// Shared by the threads of a run.
pub(super) struct Importer<'a> {
    preparation: &'a Preparation<'a>,
    target: OpenTarget<'a>,
    /// None in a dry run.
    lock: Option<&'a StoreLock>,
    pub contents: TargetContents<'a>,
    keys_seen: Mutex<HashSet<Uuid>>,
    queue: Queue<'a>,
}

/// Locks the target, has `feed` hand over the sessions, and reports on them and on those that `feed` gives back.
pub(super) fn run(
    preparation: &Preparation,
    target: OpenTarget,
    kind: RunKind,
    feed: impl FnOnce(&Importer) -> Result<Vec<Report>>,
) -> Result<Outcome> {
    let Preparation {
        environment,
        options,
        ..
    } = *preparation;
    let location = target.location(environment);
    preparation.target.check_consent(environment, options)?;
    let locks = (!options.dry_run)
        .then(|| Locks::take(environment, &location, target.store()))
        .transpose()?;
    let lock = locks.as_ref().map(|locks| &locks.own);
    let index =
        |added: &[&Import], removed: &[&Import]| open_target::index(target.store(), added, removed);
    let journal = lock.map_or_else(
        || Journal::as_found(&location),
        |lock| transaction::recover(lock, &index),
    )?;
    let imports = Imports::new(journal);
    let journal_warning = imports.warning(&location.journal());
    let named = match preparation.target {
        Target::Client {
            path: Some(path), ..
        } => path,
        _ => target.root(),
    };
    let importer = Importer {
        preparation,
        target,
        lock,
        contents: TargetContents::new(target, options, imports, kind)?,
        keys_seen: Mutex::default(),
        queue: Queue::new(
            lock.map(|lock| Committer::new(lock, &index, preparation.target.name(), named)),
        ),
    };
    let others = feed(&importer)?;
    let mut outcome = importer.finish();
    outcome.sessions.extend(others);
    outcome.notices.extend(journal_warning);
    Ok(outcome)
}

impl Importer<'_> {
    /// Settles a session that needs nothing, if its fingerprint says so. No rule may go by its project folder.
    pub fn passes_over(&self, original: &Original) -> bool {
        let origin = original.origin();
        let key = Key {
            origin: &origin,
            uuid: self.preparation.key(&origin, None),
        };
        let current = || {
            self.contents
                .current(key, original.fingerprint().ok()?.as_deref())
                .ok()?
        };
        let Some(copy) = self.contents.latest(key).and_then(|_| current()) else {
            return false;
        };
        let is_first = locked(&self.keys_seen).insert(key.uuid);
        if is_first {
            self.queue
                .settle(self.unchanged(copy, self.preparation.report_on(&origin)));
        }
        is_first
    }

    /// Takes one session in. `cwd` is its project folder, where that is known without reading it.
    pub fn import(&self, original: Original, cwd: Option<&str>) -> Result<()> {
        let origin = original.origin();
        let key = Key {
            origin: &origin,
            uuid: self.preparation.key(&origin, cwd),
        };
        let report = self.preparation.report_on(&origin);
        let is_first = locked(&self.keys_seen).insert(key.uuid);
        if !is_first {
            self.queue.settle(report.because(
                Status::Skipped,
                "this run has already taken a session of that id",
            ));
        } else if let Some(report) = self.provide(original, key, report)? {
            self.queue.settle(report);
        }
        Ok(())
    }

    /// Gives the report, unless a copy is on its way.
    fn provide(&self, original: Original, key: Key, mut report: Report) -> Result<Option<Report>> {
        // Before the read, so that what the client adds meanwhile counts as a change next time.
        let fingerprint = original.fingerprint()?;
        if let Some(copy) = self.contents.current(key, fingerprint.as_deref())? {
            return Ok(Some(self.unchanged(copy, report)));
        }
        let state = self.contents.state(key)?;
        let is_same_file = state
            .copy()
            .is_some_and(|copy| copy.is_made_from(fingerprint.as_deref()));
        match self.contents.decide(
            state,
            if is_same_file {
                Change::Nothing
            } else {
                Change::Ahead
            },
        )? {
            Decision::Nothing(copy) => return Ok(Some(self.unchanged(copy, report))),
            Decision::Skip(reason) if !matches!(state, CopyState::Untouched(_)) => {
                let target_id =
                    matches!(state, CopyState::Unexplained).then(|| self.contents.id(key, 0));
                return Ok(Some(skipped(
                    Report {
                        target_id: target_id.transpose()?,
                        ..report
                    },
                    reason,
                )));
            }
            _ => {}
        }
        if let Some(error) = self.queue.locked_out() {
            return Ok(Some(report.failed(error)));
        }

        let reading = self.read(original, fingerprint, &mut report.notes)?;
        let change = state
            .copy()
            .map_or(Change::Ahead, |copy| reading.change_since(copy));
        let previous = match self.contents.decide(state, change)? {
            Decision::Nothing(copy) => {
                if reading.fingerprint.is_some() {
                    self.queue.refresh(Import {
                        fingerprint: reading.fingerprint,
                        ..copy.record.clone()
                    });
                }
                return Ok(Some(self.unchanged(copy, report)));
            }
            Decision::Keep(copy, reason) => {
                let report = self
                    .unchanged(copy, report)
                    .because(Status::Unchanged, reason);
                return Ok(Some(
                    report.with_hint("a fresh copy can be made", Remedy::CopyAgain),
                ));
            }
            Decision::Skip(reason) => return Ok(Some(skipped(report, reason))),
            Decision::New => None,
            Decision::AdditionalCopy(reason) => {
                if let Some(copy) = self
                    .contents
                    .copy_with_content(key, &reading.digest.content)?
                {
                    return Ok(Some(self.unchanged(copy, report)));
                }
                report = report.because(
                    Status::Written,
                    format!("{reason}, so this is a new session"),
                );
                None
            }
            Decision::Update(copy) => {
                report.status = Status::Updated;
                Some(copy)
            }
            Decision::Recreate(copy) => Some(copy),
        };
        self.stage(key, reading, previous, report)?;
        Ok(None)
    }

    fn read(
        &self,
        original: Original,
        fingerprint: Option<String>,
        notes: &mut Notes,
    ) -> Result<Reading> {
        let whence = original.whence();
        let session = original.read(notes)?;
        if session.messages.is_empty() || self.contents.kind == RunKind::Bulk && session.is_blank()
        {
            return Err(Error::Blank);
        }
        let title = self
            .preparation
            .options
            .title
            .as_deref()
            .or(session.title.as_deref());
        Ok(Reading {
            digest: SourceDigest::of(&session, title),
            session,
            whence,
            fingerprint,
        })
    }

    fn stage(
        &self,
        key: Key,
        reading: Reading,
        previous: Option<&Copy>,
        mut report: Report,
    ) -> Result<()> {
        let Reading {
            mut session,
            digest,
            whence,
            fingerprint,
        } = reading;
        let options = self.preparation.options;
        let generation = previous.map_or_else(
            || self.contents.free_generation(key),
            |copy| Ok(copy.record.generation),
        )?;
        let id = self.contents.id(key, generation)?;
        self.preparation.apply(&mut session, &mut report)?;
        let counts = session.counts();
        let import = Import {
            entry: IndexEntry::of(&session, &id),
            origin: key.origin.clone(),
            whence: Some(whence),
            key: key.uuid,
            generation,
            fingerprint,
            content: Some(digest.content),
            extent: Some(digest.extent),
            source_title: digest.title,
            converter: CONVERTER.into(),
            // The source's clock may run ahead.
            written_at: change::last_message(&session)
                .unwrap_or_default()
                .max(Timestamp::now()),
            turns: counts.turns,
        };
        let ready = Ready::new(&session);
        let plan = self.target.plan(&ready, &id, options, &mut report.notes)?;
        let mut staged = Staged::new(self.lock, &id, import, plan)?;
        if let Some(previous) = previous {
            staged.replace_previous(previous);
        }
        if let Some(path) = staged.obstacle() {
            let reason = format!("{} is in the way", path.display());
            return Err(Error::refused_unless(
                reason,
                "move it away, or give the copy another id",
                Remedy::ChooseId,
            ));
        }
        let report = self.pointing_at(
            &staged.version,
            Report {
                carried: Some(counts),
                ..report
            },
        );
        let outline = (options.validate && self.lock.is_some()).then(|| Outline::of(&session));
        self.queue.push(staged, Settled { report, outline });
        Ok(())
    }

    fn unchanged(&self, copy: &Copy, report: Report) -> Report {
        self.pointing_at(
            copy,
            Report {
                status: Status::Unchanged,
                notes: Notes::default(),
                ..report
            },
        )
    }

    fn pointing_at(&self, copy: &Copy, report: Report) -> Report {
        let IndexEntry { id, title, cwd, .. } = copy.record.entry.clone();
        let resume = self
            .target
            .store()
            .map(|store| store.resume(&id, &self.preparation.options.write));
        let path = Some(copy.footprint.path.clone());
        let report = Report {
            target_id: Some(id),
            title: Some(title),
            cwd: Some(cwd),
            path,
            ..report
        };
        match resume {
            Some(resume) => report.resumed_by(resume),
            None => report,
        }
    }

    /// Commits what is left, and reports on every session.
    fn finish(self) -> Outcome {
        let Preparation {
            environment,
            target,
            options,
            ..
        } = *self.preparation;
        let (settled, receipt) = self.queue.finish();
        let mut outcome = Outcome {
            sessions: Vec::new(),
            run: receipt.run,
            dry_run: options.dry_run,
            notices: receipt.warnings,
        };
        // The store that the run began with remembers what it held then.
        let written: Option<Source> = target.source(environment);
        for Settled { report, outline } in settled {
            let fault = match (outline, &written, self.target.writer(), &report.target_id) {
                (Some(outline), Some(written), Some(writer), Some(id)) => {
                    outline.check(written, writer, id).err()
                }
                _ => None,
            };
            outcome.sessions.push(match fault {
                Some(error) => report.failed(&error),
                None => report,
            });
        }
        if let Some(writer) = self.target.writer() {
            outcome.add_notices_of(writer);
        }
        outcome
    }
}

fn skipped(report: Report, reason: &str) -> Report {
    report
        .because(Status::Skipped, reason)
        .with_hint("a fresh copy can be made", Remedy::CopyAgain)
}
