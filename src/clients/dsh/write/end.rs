//! What the events that are appended to a log have to know of it.

use std::path::Path;

use super::{check, tokens};
use crate::Result;
use crate::clients::dsh::records::{Body, Event, SurfaceOp};
use crate::clients::dsh::surface::Surface;
use crate::storage::jsonl::{self, Lines};
use crate::ucf::{Note, Notes};

#[derive(Default)]
pub struct End {
    pub next_seq: u64,
    pub last_turn: u64,
    /// The system message, which comes first in the context.
    pub head: Option<u64>,
    /// The other events in the context, and their price.
    pub context: Vec<u64>,
    pub tokens: usize,
}

impl End {
    /// `None` if the log is damaged, or ends within a turn or a compaction.
    pub fn of(log: &Path, is_compressed: bool) -> Result<Option<Self>> {
        let mut notes = Notes::default();
        let mut end = Self::default();
        let mut surface = Surface::default();
        let mut open = 0_i64;
        let mut is_whole = is_compressed || jsonl::separator(log)?.is_some_and(<[u8]>::is_empty);
        let mut lines = Lines::open(log)?;
        lines.next(&mut notes)?;
        while let Some(line) = lines.next(&mut notes)? {
            for event in line.records::<Event>(&mut notes) {
                // A row of packed deltas has no number, and is never the last.
                let Some(seq) = event.seq else { continue };
                end.next_seq = seq + 1;
                match &event.body {
                    Body::TurnStart(place) => (end.last_turn, open) = (place.turn, open + 1),
                    Body::CompactionStart(_) => open += 1,
                    Body::TurnEnd(_) | Body::CompactionEnd(_) => open -= 1,
                    _ => {}
                }
                let price =
                    check::message(&event.body).map_or(0, |message| tokens::of(&message.content));
                let node = (seq, price, matches!(event.body, Body::System(_)));
                match event.surface_op.map(SurfaceOp::span) {
                    Some(None) => surface.append(Some(seq), node),
                    Some(Some(span)) => {
                        is_whole &= surface.replace(span, Some(seq), node).is_some()
                    }
                    None => {}
                }
            }
        }
        let mut nodes = surface.iter().peekable();
        end.head = nodes
            .next_if(|(_, _, is_system)| *is_system)
            .map(|(seq, ..)| *seq);
        for (seq, price, _) in nodes {
            end.context.push(*seq);
            end.tokens += price;
        }
        Ok((is_whole && open == 0 && notes.count(Note::DamagedRecord) == 0).then_some(end))
    }
}
