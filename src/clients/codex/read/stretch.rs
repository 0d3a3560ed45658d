//! Hands the lines of one file to a [`Reader`].

use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashSet;

use super::Reader;
use super::line_prefix::LinePrefix;
use crate::clients::codex::records::{Channel, Payload, Record, Type};
use crate::storage::jsonl::{Fold, Line};
use crate::ucf::{Notes, RawTime};

/// The records of a file whose ordinals are in a range.
pub struct Stretch<'a> {
    pub reader: &'a mut Reader,
    pub ordinals: Range<u64>,
    /// Codex also reuses an ordinal for another record, so that alone does not tell one that was written again.
    pub seen: FxHashSet<(u64, usize)>,
    /// How many more lines are read.
    pub left: usize,
}

impl Fold for Stretch<'_> {
    type Record<'a> = Record<'a>;

    fn wants(line: &Line) -> bool {
        LinePrefix::at(line.as_str()).is_none_or(|prefix| match prefix.channel {
            Channel::ResponseItem => prefix.loss().is_none(),
            Channel::EventMsg => prefix.kind == Type::TokenCount,
            channel => channel == Channel::TurnContext,
        })
    }

    fn add<'a>(
        &mut self,
        line: &'a Line,
        record: Option<Record<'a>>,
        notes: &mut Notes,
    ) -> ControlFlow<()> {
        let reader = &mut *self.reader;
        if reader.header.bare {
            for item in line
                .records::<Payload>(notes)
                .filter(|item| item.record_type.0.is_none())
            {
                reader.item(&item, RawTime::default(), notes);
            }
        } else if let Some(prefix) =
            LinePrefix::at(line.as_str()).filter(|prefix| reader.skips(prefix, notes))
        {
            reader.is_idle |= prefix.kind == Type::TaskComplete;
        } else {
            for record in line.records_or(record, notes) {
                self.record(line, &record, notes)?;
            }
        }
        self.left -= 1;
        if self.left == 0 || self.reader.has_opening() {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}

impl Stretch<'_> {
    fn record(&mut self, line: &Line, record: &Record, notes: &mut Notes) -> ControlFlow<()> {
        match (record.channel, record.payload.kind) {
            (Channel::Unknown, _) => line.name_unknown("/type", notes),
            (Channel::ResponseItem, Type::Unknown) => line.name_unknown("/payload/type", notes),
            _ => {}
        }
        let ordinal = record.ordinal.source().parse::<u64>().ok();
        if let Some(ordinal) = ordinal {
            if ordinal >= self.ordinals.end {
                return ControlFlow::Break(());
            }
            if ordinal < self.ordinals.start || !self.seen.insert((ordinal, line.as_str().len())) {
                return ControlFlow::Continue(());
            }
        }
        if self.reader.inherited && self.reader.is_own(&record.payload, ordinal) {
            self.reader.end_inherited();
        }
        self.reader.record(record, notes);
        ControlFlow::Continue(())
    }
}
