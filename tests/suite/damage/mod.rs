//! What every reader and writer does with input that is damaged, hostile, or saved by another program.

mod hostile;
mod limits;
pub mod mutate;
mod saved;
mod specimen;

use std::panic::{AssertUnwindSafe, catch_unwind};

use chatport::clients::CLIENTS;

use self::mutate::mutated;
use self::specimen::{Specimen, assert_portable};

/// A short, seeded run of what `fuzz/` does at length.
#[test]
fn whatever_is_read_from_a_damaged_store_can_be_ported() {
    let rounds = std::env::var("PROPTEST_CASES").map_or(4, |cases| cases.parse().unwrap());
    let mut faults = Vec::new();
    for (number, specimen) in Specimen::all().iter().enumerate() {
        let sound = specimen.contents();
        for round in 0..rounds {
            let seeds = (0..8).map(|change| (8 * round + change) as u64);
            specimen.fill(&seeds.fold(sound.clone(), |contents, seed| mutated(&contents, seed)));
            let target = CLIENTS[(number + round) % CLIENTS.len()];
            let port = || {
                specimen
                    .sessions()
                    .iter()
                    .for_each(|(session, _)| assert_portable(session, target))
            };
            faults.extend(
                catch_unwind(AssertUnwindSafe(port))
                    .err()
                    .map(|_| (specimen.client.name, number, round)),
            );
        }
    }
    assert_eq!(faults, []);
}
