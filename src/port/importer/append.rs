//! Brings a conversation back into the session that the target has of it.

use std::cell::LazyCell;

use super::{Importer, skipped};
use crate::catalog::{Import, Source, Trail};
use crate::client::{Append, Existing, IndexEntry, Writer};
use crate::port::change::Reading;
use crate::port::decide::{Key, RunKind};
use crate::port::open_target::OpenTarget;
use crate::port::rejoin::{self, Relative};
use crate::port::validate::{DAMAGED, Outline};
use crate::port::{Report, Status};
use crate::transaction::{Found, Staged};
use crate::ucf::{Notes, Ready, Session};
use crate::{Result, passes};

pub(super) enum Rejoined {
    /// Nothing is written, and the report says why.
    Settled,
    /// The missing turns are on their way.
    Appended,
    /// The target's session cannot take them, for this reason.
    Refused(&'static str),
    /// The target has no session of this conversation.
    Alone,
}

impl Importer<'_> {
    /// The reading is redacted afterwards, unless it is settled.
    pub(super) fn rejoin(
        &self,
        key: Key,
        reading: &mut Reading,
        report: &mut Report,
    ) -> Result<Rejoined> {
        let preparation = self.preparation;
        let target = match self.target {
            OpenTarget::Store(target, writer)
                if preparation.options.is_plain() && key.origin.source != target.client.name =>
            {
                Some((target, writer))
            }
            _ => None,
        };
        let trail = LazyCell::new(|| Trail::of(&reading.session));
        let relatives = match target {
            Some((target, _)) => {
                rejoin::relatives(target, &self.contents, self.links(), key.origin, || &trail)?
            }
            None => Vec::new(),
        };
        if let Some(Relative { existing, .. }) =
            relatives.iter().find(|relative| relative.has_all())
        {
            let unchanged = preparation.report_on(key.origin);
            let unchanged =
                unchanged.because(Status::Unchanged, "that session has all of this one");
            *report = self.pointing_to(listed_as(existing), existing.entry.path.clone(), unchanged);
            return Ok(Rejoined::Settled);
        }
        let Some((target, writer)) = target.filter(|_| !relatives.is_empty()) else {
            preparation.redact(&mut reading.session, &mut report.notes);
            return Ok(Rejoined::Alone);
        };

        let trail = trail.clone();
        preparation.redact(&mut reading.session, &mut report.notes);
        let mut first_refusal = None;
        for relative in relatives {
            let refusal = match relative.objection(target, &reading.session) {
                Some(objection) => objection,
                None => {
                    let start = relative.missing_from(&reading.session, &trail);
                    match self.append(
                        (target, writer),
                        key,
                        (reading, start),
                        relative,
                        report.clone(),
                    )? {
                        Some(refusal) => refusal,
                        None => return Ok(Rejoined::Appended),
                    }
                }
            };
            first_refusal.get_or_insert(refusal);
        }
        // The next bulk run can append, where a further session would stay for good.
        if first_refusal == Some(Append::OPEN) && self.contents.kind == RunKind::Bulk {
            let reason = "its session in the target is open, and is updated once it is closed";
            *report = skipped(preparation.report_on(key.origin), reason);
            return Ok(Rejoined::Settled);
        }
        Ok(first_refusal.map_or(Rejoined::Alone, Rejoined::Refused))
    }

    /// Stages the source's messages from `start` on as the end of `relative`, or says why not.
    fn append(
        &self,
        (target, writer): (&Source, &dyn Writer),
        key: Key,
        (reading, start): (&Reading, usize),
        relative: Relative,
        mut report: Report,
    ) -> Result<Option<&'static str>> {
        let Relative {
            existing,
            fingerprint,
            ..
        } = relative;
        let id = &existing.entry.id;
        let mut tail = passes::tail_of(&reading.session, start, &mut report.notes);
        self.preparation
            .apply_to_tail(&mut tail, &existing, writer, &mut report);

        let ready = Ready::new(&tail);
        let plan = match writer.plan_append(&existing, &ready, &mut report.notes)? {
            Append::Planned(plan) => plan,
            Append::Refused(reason) => return Ok(Some(reason)),
        };
        let found = plan
            .changed
            .iter()
            .filter_map(|path| Found::now(path).transpose());
        let found = found.collect::<Result<_>>()?;
        if target.store.fingerprint(&existing.entry)? != fingerprint {
            return Ok(Some(Append::OPEN));
        }
        if !self.claim(id) {
            return Ok(Some("gets other turns in this run"));
        }

        let entry = IndexEntry {
            updated_at: ready.updated_at,
            ..listed_as(&existing)
        };
        let import = Import {
            turns: existing.session.counts().turns + ready.counts().turns,
            ..reading.record(key.uuid, self.contents.free_generation(key)?, entry, &tail)
        };
        let mut staged = Staged::new(self.lock, id, import, plan)?;
        staged.extend(found);
        let outline = self
            .validates()
            .then(|| expected(target, writer, &existing, &tail));
        let report = report.because(Status::Updated, "its earlier session lacked these turns");
        self.enqueue(staged, report, outline.transpose()?)
            .map(|()| None)
    }
}

fn listed_as(existing: &Existing) -> IndexEntry {
    IndexEntry::of(&existing.session, &existing.entry.id)
}

/// What a session has to read back as once it has `tail`.
fn expected(
    target: &Source,
    writer: &dyn Writer,
    existing: &Existing,
    tail: &Session,
) -> Result<Outline> {
    let mut notes = Notes::default();
    let mut whole = target.read(&existing.entry, &mut notes)?;
    whole.messages.extend_from_slice(&tail.messages);
    whole.children.extend_from_slice(&tail.children);
    let mut outline = Outline::of(&whole);
    outline.tolerated = writer.violations(&existing.entry)?;
    let was_damaged = notes.count(crate::ucf::Note::DamagedRecord) > 0;
    outline
        .tolerated
        .extend(was_damaged.then(|| DAMAGED.into()));
    Ok(outline)
}
