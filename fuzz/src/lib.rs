//! What the targets share with each other and with the test suite.

#[path = "../../tests/suite/archive/example.rs"]
pub mod example;
#[path = "../../tests/suite/home.rs"]
pub mod home;
#[path = "../../tests/suite/damage/mutate.rs"]
pub mod mutate;
#[path = "../../tests/suite/sandbox.rs"]
pub mod sandbox;
#[path = "../../tests/suite/damage/specimen.rs"]
pub mod specimen;

use chatport::clients::CLIENTS;
use chatport::ucf::Session;

/// Ports a session to a client that depends on the input, so that every writer gets its turn.
pub fn assert_portable(session: &Session, input: &[u8]) {
    specimen::assert_portable(session, CLIENTS[input.len() % CLIENTS.len()]);
}

/// Mostly a change that keeps the JSON whole, and else one of libFuzzer's own.
pub fn mutate(buffer: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    if seed.is_multiple_of(4) {
        return libfuzzer_sys::fuzzer_mutate(buffer, size, most);
    }
    let changed = mutate::mutated(&buffer[..size], seed.into());
    let size = changed.len().min(most);
    buffer[..size].copy_from_slice(&changed[..size]);
    size
}

/// Puts sound inputs into a target's corpus, where `cargo fuzz run` looks.
pub fn sow(target: &str, inputs: impl IntoIterator<Item = Vec<u8>>) {
    let corpus = sandbox::fixture("../fuzz/corpus").join(target);
    std::fs::create_dir_all(&corpus).unwrap();
    for (number, input) in inputs.into_iter().enumerate() {
        std::fs::write(corpus.join(format!("sound-{number}")), input).unwrap();
    }
}
