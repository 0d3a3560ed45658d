//! The manifests and rows of an archive, through to a restore.
#![no_main]

use chatport_fuzz::example::{self, SEEDS};
use chatport_fuzz::{mutate, sow};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(
    init: sow("archive", SEEDS.iter().cloned()),
    |input: &[u8]| example::assert_harmless(input)
);

fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate(buffer, size, most, seed)
});
