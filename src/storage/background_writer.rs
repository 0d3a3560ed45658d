//! Writes a long output on a second thread, while the first goes on producing it.

use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, Scope, ScopedJoinHandle};

use super::files::{self, Sink};

/// Most outputs end before this many bytes, and are not worth a thread.
const SHORT: usize = 4 << 20;
const LONGEST_CHUNK: usize = 256 << 10;
const CHUNKS_IN_FLIGHT: usize = 4;

/// Runs `produce` against `out`, and returns once all of it is written.
pub fn write(
    out: &mut (dyn Write + Send),
    produce: impl FnOnce(&mut Sink) -> io::Result<()>,
) -> io::Result<()> {
    thread::scope(|scope| {
        let mut background = Background {
            scope,
            out: Some(out),
            written: 0,
            relay: None,
        };
        let produced = files::buffered(&mut background, produce);
        // The thread's error comes first, since it is the cause of the producer's.
        let relayed = background.relay.map_or(Ok(()), |Relay { chunks, thread }| {
            drop(chunks);
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        relayed.and(produced)
    })
}

struct Background<'scope, 'out> {
    scope: &'scope Scope<'scope, 'out>,
    /// Until the relay takes it over.
    out: Option<&'out mut (dyn Write + Send)>,
    written: usize,
    relay: Option<Relay<'scope>>,
}

struct Relay<'scope> {
    chunks: SyncSender<Vec<u8>>,
    thread: ScopedJoinHandle<'scope, io::Result<()>>,
}

impl Write for Background<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(out) = self.out.take_if(|_| self.written > SHORT) {
            let (chunks, received) = mpsc::sync_channel::<Vec<u8>>(CHUNKS_IN_FLIGHT);
            let thread = self
                .scope
                .spawn(move || received.iter().try_for_each(|chunk| out.write_all(&chunk)));
            self.relay = Some(Relay { chunks, thread });
        }
        let bytes = &bytes[..bytes.len().min(LONGEST_CHUNK)];
        self.written += bytes.len();
        match (&mut self.out, &self.relay) {
            (Some(out), _) => out.write(bytes),
            (None, Some(relay)) if relay.chunks.send(bytes.into()).is_ok() => Ok(bytes.len()),
            (None, _) => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(out: &mut Sink) -> io::Result<()> {
        (0..=u8::MAX).try_for_each(|number| out.write_all(&[number; SHORT / 128]))
    }

    #[test]
    fn a_long_output_arrives_whole_and_in_order() {
        let mut out = Vec::new();
        write(&mut out, count).unwrap();
        assert!(
            out.len() == 2 * SHORT
                && out
                    .chunks(SHORT / 128)
                    .zip(0..=u8::MAX)
                    .all(|(run, n)| run[0] == n)
        );
    }

    #[test]
    fn a_late_failure_is_reported_as_itself() {
        let mut small_disk = vec![0; 2 * SHORT - 1];
        assert_eq!(
            write(&mut &mut small_disk[..], count).unwrap_err().kind(),
            io::ErrorKind::WriteZero
        );
    }
}
