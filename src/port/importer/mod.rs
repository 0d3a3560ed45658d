//! Gives each session of a run what [it needs](super::decide).

mod append;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::OnceLock;

use uuid::Uuid;

use self::append::Rejoined;
use super::change::{Change, Reading};
use super::decide::{CopyState, Decision, Key, RunKind, TargetContents};
use super::open_target::{self, Locks, OpenTarget};
use super::prepare::Preparation;
use super::queue::{Queue, Settled, locked};
use super::validate::Outline;
use super::{Original, Outcome, Report, Source, Status, Target};
use crate::catalog::Links;
use crate::catalog::{Copy, Import, Imports, SourceDigest};
use crate::client::IndexEntry;
use crate::clients::{self, CLIENTS};
use crate::transaction::{self, Committer, Journal, Staged, StoreLock};
use crate::ucf::title;
use crate::ucf::{Notes, Ready};
use crate::{Error, Remedy, Result};

const TAKEN: &str = "this run adds other turns to the earlier copy";

/// Shared by the threads of a run.
pub(super) struct Importer<'a> {
    preparation: &'a Preparation<'a>,
    target: OpenTarget<'a>,
    /// None in a dry run.
    lock: Option<&'a StoreLock>,
    pub contents: TargetContents<'a>,
    keys_seen: Mutex<HashSet<Uuid>>,
    /// The sessions in the target that this run changes. Each is changed once.
    claimed: Mutex<HashSet<String>>,
    links: OnceLock<Links>,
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
        claimed: Mutex::default(),
        links: OnceLock::new(),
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

        let mut reading = self.read(original, fingerprint, &mut report.notes)?;
        let change = state
            .copy()
            .map_or(Change::Ahead, |copy| reading.change_since(copy));
        let (previous, reason) = match self.contents.decide(state, change)? {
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
            Decision::Update(copy) if self.claim(&copy.record.entry.id) => {
                report.status = Status::Updated;
                self.preparation
                    .redact(&mut reading.session, &mut report.notes);
                let suffix = copy.record.title_suffix.clone();
                self.stage(key, reading, Some(copy), suffix, report)?;
                return Ok(None);
            }
            Decision::Update(_) => (None, Some(TAKEN)),
            Decision::New => (None, None),
            Decision::AdditionalCopy(reason) => {
                if let Some(copy) = self
                    .contents
                    .copy_with_content(key, &reading.digest.content)?
                {
                    return Ok(Some(self.unchanged(copy, report)));
                }
                (None, Some(reason))
            }
            Decision::Recreate(copy) => (Some(copy), None),
        };

        let reason = match self.rejoin(key, &mut reading, &mut report)? {
            Rejoined::Settled => return Ok(Some(report)),
            Rejoined::Appended => return Ok(None),
            Rejoined::Refused(why) => Some(format!("its earlier session {why}")),
            Rejoined::Alone => reason.map(String::from),
        };
        let suffix = reason.as_ref().map(|_| self.suffix(key));
        if let Some(reason) = reason {
            report = report.because(
                Status::Written,
                format!("{reason}, so this is a new session"),
            );
        }
        self.stage(key, reading, previous, suffix, report)?;
        Ok(None)
    }

    fn claim(&self, id: &str) -> bool {
        locked(&self.claimed).insert(id.into())
    }

    /// Such as `from Codex`, or `from Codex, 2` if the conversation has one of those here already.
    fn suffix(&self, key: Key) -> String {
        let source = clients::named(&key.origin.source).map_or("a file", |client| client.label);
        let members = self.links().members(key.origin).into_keys();
        let imports = members.filter_map(|member| self.contents.imports.first(&member.id));
        let taken =
            HashSet::<_>::from_iter(imports.filter_map(|import| import.title_suffix.as_ref()));
        let numbered = (2..).map(|number: u32| format!("from {source}, {number}"));
        let mut suffixes = [format!("from {source}")].into_iter().chain(numbered);
        suffixes
            .find(|suffix| !taken.contains(suffix))
            .unwrap_or_default()
    }

    pub fn links(&self) -> &Links {
        self.links.get_or_init(|| match self.target {
            OpenTarget::Store(target, _) => Links::load(
                self.preparation.environment,
                &[(target, &self.contents.imports)],
            ),
            OpenTarget::Folder(..) => Links::load(self.preparation.environment, &[]),
        })
    }

    fn read(
        &self,
        original: Original,
        fingerprint: Option<String>,
        notes: &mut Notes,
    ) -> Result<Reading> {
        let origin = original.origin();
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
            origin,
            whence,
            fingerprint,
        })
    }

    /// Writes a redacted session whole.
    fn stage(
        &self,
        key: Key,
        mut reading: Reading,
        previous: Option<&Copy>,
        title_suffix: Option<String>,
        mut report: Report,
    ) -> Result<()> {
        let options = self.preparation.options;
        let generation = previous.map_or_else(
            || self.contents.free_generation(key),
            |copy| Ok(copy.record.generation),
        )?;
        let id = self.contents.id(key, generation)?;
        let mut session = std::mem::take(&mut reading.session);
        self.preparation
            .apply(&mut session, Some(&id), &mut report)?;
        let title_suffix =
            title_suffix.filter(|_| options.title.is_none() && self.target.store().is_some());
        if let Some((title, suffix)) = session.title.as_mut().zip(title_suffix.as_ref()) {
            *title = title::with_suffix(without_suffix(title), suffix);
        }
        let import = Import {
            title_suffix,
            ..reading.record(
                key.uuid,
                generation,
                IndexEntry::of(&session, &id),
                &session,
            )
        };

        let ready = Ready::new(&session);
        let plan = self.target.plan(&ready, &id, options, &mut report.notes)?;
        let mut staged = Staged::new(self.lock, &id, import, plan)?;
        if let Some(previous) = previous {
            staged.replace_previous(previous);
        }
        let outline = self.validates().then(|| Outline::of(&session));
        self.enqueue(staged, report, outline)
    }

    fn validates(&self) -> bool {
        self.preparation.options.validate && self.lock.is_some()
    }

    fn enqueue(
        &self,
        staged: Staged<Import>,
        report: Report,
        outline: Option<Outline>,
    ) -> Result<()> {
        if let Some(path) = staged.obstacle() {
            let reason = format!("{} is in the way", path.display());
            return Err(Error::refused_unless(
                reason,
                "move it away, or give the copy another id",
                Remedy::ChooseId,
            ));
        }
        let report = self.pointing_at(&staged.version, report);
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
        self.pointing_to(
            copy.record.entry.clone(),
            copy.footprint.path.clone(),
            report,
        )
    }

    fn pointing_to(&self, session: IndexEntry, path: PathBuf, report: Report) -> Report {
        let IndexEntry { id, title, cwd, .. } = session;
        let resume = self
            .target
            .store()
            .map(|store| store.resume(&id, &self.preparation.options.write));
        let path = Some(path);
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

/// A title without what [`Importer::suffix`] added to it on an earlier hop.
fn without_suffix(title: &str) -> &str {
    let is_ours = |rest: &str| CLIENTS.iter().any(|client| rest.starts_with(client.label));
    let split = title
        .rsplit_once(" (from ")
        .filter(|(_, rest)| rest.ends_with(')') && is_ours(rest));
    split.map_or(title, |(own, _)| own)
}
