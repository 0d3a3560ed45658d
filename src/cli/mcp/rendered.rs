//! The session that was read last, as text, so that its further pages cost no parsing.

use std::sync::{Arc, Mutex, PoisonError};

use chatport::catalog::{Original, Source};
use chatport::clients::Entry;
use chatport::export::Format;
use chatport::passes::History;
use chatport::port::{self, Options, Output, Target};
use chatport::{Environment, Result};

#[derive(Default)]
pub struct Rendered(Mutex<Option<(Key, Arc<str>)>>);

/// All that the text depends on.
#[derive(PartialEq)]
struct Key {
    entry: Entry,
    fingerprint: String,
    history: History,
    reasoning: bool,
}

impl Rendered {
    /// A session as tagged text, with credentials removed.
    pub fn text(
        &self,
        environment: &Environment,
        source: &Source,
        entry: &Entry,
        history: History,
        reasoning: bool,
    ) -> Result<Arc<str>> {
        let key = Key {
            entry: entry.clone(),
            fingerprint: source.fingerprint(entry)?,
            history,
            reasoning,
        };
        // Pages that are asked for at once wait for the one rendering.
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let text = match last.take().filter(|(known, _)| *known == key) {
            Some((_, text)) => text,
            None => {
                let options = Options {
                    history,
                    redact: Some(true),
                    reasoning,
                    ..Options::default()
                };
                let target = Target::Export {
                    format: Format::Claude,
                    output: Output::Stream,
                };
                let mut text = Vec::new();
                port::port(
                    environment,
                    Original::Stored(source, entry.clone()),
                    &target,
                    &options,
                    &mut text,
                )?;
                String::from_utf8_lossy(&text).into()
            }
        };
        *last = Some((key, Arc::clone(&text)));
        Ok(text)
    }
}
