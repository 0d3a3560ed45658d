//! Every client's reader, through to a writer. The first byte picks a store, and the rest replaces its records.
#![no_main]

use chatport_fuzz::specimen::Specimen;
use chatport_fuzz::{assert_portable, mutate, sow};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

thread_local! {
    static SPECIMENS: Vec<Specimen> = Specimen::all();
}

fuzz_target!(
    init: SPECIMENS.with(|all| sow("stores", (0..).zip(all).map(|(first, one)| [vec![first], one.contents()].concat()))),
    |input: &[u8]| {
        let Some((first, contents)) = input.split_first() else { return };
        SPECIMENS.with(|all| {
            let specimen = &all[usize::from(*first) % all.len()];
            specimen.fill(contents);
            specimen.sessions().iter().for_each(|(session, _)| assert_portable(session, input));
        });
    }
);

fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate(buffer, size, most, seed)
});
