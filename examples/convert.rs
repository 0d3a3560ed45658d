//! Prints the example Codex session as Markdown: `cargo run --example convert`.

use std::path::Path;

use chatport::export::Format;
use chatport::port::{self, Options, Original, Output, Source, Target};
use chatport::{Environment, clients};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The library reads no variables: stores are found under the home that it is given.
    let environment = Environment::with_home(env!("CARGO_MANIFEST_DIR"));
    let codex = Source::new(
        clients::named("codex").ok_or("no such client")?,
        &environment,
        None,
    );
    let log = environment.resolve(Path::new("examples/codex-session.jsonl"));
    let entry = codex
        .store
        .entry_at(&log)?
        .ok_or("this is no Codex session")?;

    // `Target::Client` would write a session that the client resumes.
    let target = Target::Export {
        format: Format::Markdown,
        output: Output::Stream,
    };
    let original = Original::Stored(&codex, entry);
    let outcome = port::port(
        &environment,
        original,
        &target,
        &Options::default(),
        &mut std::io::stdout(),
    )?;
    for (note, count) in outcome
        .sessions
        .iter()
        .flat_map(|report| report.notes.iter())
    {
        eprintln!("{}: {count}", note.describe());
    }
    Ok(())
}
