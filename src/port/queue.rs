//! Collects the copies that a run's threads have staged, and commits them in batches.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::Report;
use super::validate::Outline;
use crate::Error;
use crate::catalog::Import;
use crate::transaction::{Committer, Receipt, Staged};

/// A batch is committed at this many sessions, or at this many bytes of rows.
const BATCH_SESSIONS: usize = 128;
const BATCH_BYTES: usize = 16 << 20;

/// A session's report, and what to check its copy against.
pub(super) struct Settled {
    pub report: Report,
    pub outline: Option<Outline>,
}

#[derive(Default)]
struct Batch {
    staged: Vec<Staged<Import>>,
    reports: Vec<Settled>,
    bytes: usize,
}

pub(super) struct Queue<'a> {
    /// None in a dry run.
    committer: Option<Mutex<Committer<'a, Import>>>,
    batch: Mutex<Batch>,
    /// A database that stayed locked. Waiting for it again at every batch would take minutes.
    locked_out: OnceLock<Error>,
    /// Imports whose source's files have changed while its conversation has not.
    refreshed: Mutex<Vec<Import>>,
    done: Mutex<Vec<Settled>>,
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn into_inner<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Queue<'a> {
    pub fn new(committer: Option<Committer<'a, Import>>) -> Self {
        Self {
            committer: committer.map(Mutex::new),
            batch: Mutex::default(),
            locked_out: OnceLock::new(),
            refreshed: Mutex::default(),
            done: Mutex::default(),
        }
    }

    pub fn locked_out(&self) -> Option<&Error> {
        self.locked_out.get()
    }

    /// Takes the report on a session for which nothing is written.
    pub fn settle(&self, report: Report) {
        locked(&self.done).push(Settled {
            report,
            outline: None,
        });
    }

    pub fn refresh(&self, import: Import) {
        locked(&self.refreshed).push(import);
    }

    pub fn push(&self, staged: Staged<Import>, settled: Settled) {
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
        let Batch {
            mut staged,
            mut reports,
            ..
        } = std::mem::take(&mut *filling);
        drop(filling);
        let fail = |settled: &mut Settled, error: &Error| {
            let report = Report {
                target_id: None,
                path: None,
                ..std::mem::take(&mut settled.report)
            };
            *settled = Settled {
                report: report.failed(error),
                outline: None,
            };
        };
        let fail_all = |reports: &mut [Settled], error: &Error| {
            for settled in reports {
                fail(settled, error);
            }
        };
        match (committer, self.locked_out()) {
            (None, _) => {}
            (Some(_), Some(error)) => fail_all(&mut reports, error),
            (Some(mut committer), None) => match committer.commit(&mut staged) {
                Ok(failures) => {
                    for (settled, failure) in reports.iter_mut().zip(failures) {
                        if let Some(error) = failure {
                            fail(settled, &error);
                        }
                    }
                }
                Err(error) if error.is_locked_database() => {
                    fail_all(&mut reports, self.locked_out.get_or_init(|| error))
                }
                Err(error) => fail_all(&mut reports, &error),
            },
        }
        locked(&self.done).append(&mut reports);
    }

    /// Commits what is left.
    pub fn finish(self) -> (Vec<Settled>, Receipt) {
        self.commit(locked(&self.batch));
        let Some(committer) = self.committer.map(into_inner) else {
            return (into_inner(self.done), Receipt::default());
        };
        // Without this the next run merely reads those sessions again.
        let _ = committer.amend(
            into_inner(self.refreshed)
                .into_iter()
                .map(|import| (import.entry.id.clone(), import)),
        );
        (into_inner(self.done), committer.close())
    }
}
