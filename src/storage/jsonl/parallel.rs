//! A long log on every core: each takes a block of lines, parses it, and folds it in when its turn comes.

use std::ops::{ControlFlow, Range};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use serde::Deserialize;

use super::{Line, Lines};
use crate::Result;
use crate::ucf::{Note, Notes};

/// Most logs end before this many bytes, and are not worth a thread.
const SHORT: usize = 4 << 20;
/// It stays in its core's cache between parsing and folding.
const BLOCK: usize = 256 << 10;
/// Folding is done in turn, so more would only wait.
const MAX_THREADS: usize = 4;

/// Takes in the lines of a log, in order.
pub trait Fold: Send {
    type Record<'a>: Deserialize<'a>;

    /// Whether a line's record will be wanted, as far as the line alone tells.
    fn wants(_line: &Line) -> bool {
        true
    }

    /// `record` is the line's, if it has been parsed ahead: see [`Line::records_or`].
    fn add<'a>(
        &mut self,
        line: &'a Line,
        record: Option<Self::Record<'a>>,
        notes: &mut Notes,
    ) -> ControlFlow<()>;
}

/// What the threads read from, with the number of its next block.
struct Source<'a> {
    lines: Lines<'a>,
    next: usize,
}

/// What they fold into, with the number of the block whose turn it is; none once it is done.
struct Sink<'a, F> {
    fold: &'a mut F,
    notes: &'a mut Notes,
    turn: Option<usize>,
}

struct Shared<'a, 'b, F> {
    source: Mutex<Source<'a>>,
    sink: Mutex<Sink<'b, F>>,
    next_turn: Condvar,
}

impl Lines<'_> {
    /// Hands the rest of the lines to `fold`, until it has enough.
    pub fn fold(mut self, fold: &mut impl Fold, notes: &mut Notes) -> Result<()> {
        let mut bytes = 0;
        while bytes < SHORT {
            let Some(line) = self.next(notes)? else {
                return Ok(());
            };
            bytes += line.as_str().len();
            if fold.add(&line, None, notes).is_break() {
                return Ok(());
            }
        }
        let shared = Shared {
            source: Mutex::new(Source {
                lines: self,
                next: 0,
            }),
            sink: Mutex::new(Sink {
                fold,
                notes,
                turn: Some(0),
            }),
            next_turn: Condvar::new(),
        };
        thread::scope(|scope| {
            let helpers = 1..rayon::current_num_threads().min(MAX_THREADS);
            let helpers = Vec::from_iter(helpers.map(|_| scope.spawn(|| shared.work())));
            let joined = |helper: thread::ScopedJoinHandle<_>| {
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            shared.work().and(helpers.into_iter().try_for_each(joined))
        })?;
        let is_torn = locked(&shared.source).lines.torn;
        locked(&shared.sink)
            .notes
            .add_if(Note::DamagedRecord, is_torn);
        Ok(())
    }

    /// The next run of whole lines, in a buffer that is given for `spare`.
    fn take_block(&mut self, spare: &mut Vec<u8>) -> Result<Option<Range<usize>>> {
        let Some(block) = self.advance_block()? else {
            return Ok(None);
        };
        let rest = &self.buffer[self.pending.clone()];
        spare.resize(rest.len().max(BLOCK), 0);
        spare[..rest.len()].copy_from_slice(rest);
        self.pending = 0..rest.len();
        std::mem::swap(&mut self.buffer, spare);
        Ok(Some(block))
    }
}

impl<F: Fold> Shared<'_, '_, F> {
    fn work(&self) -> Result<()> {
        let mut buffer = Vec::new();
        loop {
            let mut source = locked(&self.source);
            let Some(block) = source.lines.take_block(&mut buffer)? else {
                return Ok(());
            };
            let number = source.next;
            source.next += 1;
            drop(source);

            let _release = ReleaseOnPanic(self);
            let lines = Vec::from_iter(lines_in(&buffer[block]));
            let parse =
                |line| F::wants(line).then(|| serde_json::from_str(Line::as_str(line)).ok())?;
            let records: Vec<Option<F::Record<'_>>> = lines.iter().map(parse).collect();

            let is_early = |sink: &mut Sink<F>| sink.turn.is_some_and(|turn| turn < number);
            let sink = self.next_turn.wait_while(locked(&self.sink), is_early);
            let Sink { fold, notes, turn } = &mut *sink.unwrap_or_else(PoisonError::into_inner);
            let wants_more = turn.is_some()
                && lines.iter().zip(records).all(|(line, record)| {
                    notes.add_if(Note::DamagedRecord, line.was_mended());
                    fold.add(line, record, notes).is_continue()
                });
            *turn = wants_more.then_some(number + 1);
            self.next_turn.notify_all();
            if turn.is_none() {
                return Ok(());
            }
        }
    }
}

/// Keeps the other threads from waiting for a block that will never be folded.
struct ReleaseOnPanic<'s, 'a, 'b, F>(&'s Shared<'a, 'b, F>);

impl<F> Drop for ReleaseOnPanic<'_, '_, '_, F> {
    fn drop(&mut self) {
        if thread::panicking() {
            locked(&self.0.sink).turn = None;
            self.0.next_turn.notify_all();
        }
    }
}

fn lines_in(block: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', block).chain([block.len()]);
    let lines = ends
        .map(move |end| block[std::mem::replace(&mut start, end + 1).min(end)..end].trim_ascii());
    lines.filter(|line| !line.is_empty()).map(Line::of)
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::storage::files;

    /// The numbers of the records, up to a last one.
    struct Numbers(Vec<u32>, u32);

    #[derive(Deserialize)]
    struct Record {
        n: u32,
    }

    impl Fold for Numbers {
        type Record<'a> = Record;

        fn add(
            &mut self,
            line: &Line,
            record: Option<Record>,
            notes: &mut Notes,
        ) -> ControlFlow<()> {
            self.0
                .extend(line.records_or(record, notes).map(|record| record.n));
            if self.0.last() == Some(&self.1) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        }
    }

    #[test]
    fn a_long_log_is_folded_as_a_short_one_is() {
        const COUNT: u32 = 4000;
        let line = |n: u32| {
            let text = "x".repeat(if n == 3000 { 3 * BLOCK } else { 2000 });
            let end = match n % 1000 {
                500 => "\r\n\n",
                999 => "",
                _ => "\n",
            };
            format!(r#"{{"text":"{text}","n":{n}}}{end}"#)
        };
        let log: String = (0..COUNT).map(line).collect();
        for (last, damaged) in [(COUNT - 1, 3), (3500, 3), (7, 0)] {
            let mut numbers = Numbers(Vec::new(), last);
            let mut notes = Notes::default();
            let lines = Lines::new(Path::new("log"), files::decoded(log.as_bytes()));
            lines.fold(&mut numbers, &mut notes).unwrap();
            assert_eq!(numbers.0, Vec::from_iter(0..=last));
            assert_eq!(notes.count(Note::DamagedRecord), damaged);
        }
    }
}
