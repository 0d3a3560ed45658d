//! Random hops, prompts, rewinds and undos over all clients. No turn is ever lost or doubled.

use std::collections::{HashMap, HashSet};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;
use crate::home::writable;

#[derive(Clone, Debug)]
enum Move {
    /// From the session that was last worked on, or from any.
    Hop(Option<Index>, Index),
    Prompt(Option<Index>),
    Rewind(Option<Index>),
    Undo,
}

fn any_move() -> impl Strategy<Value = Move> {
    let session = || proptest::option::weighted(0.25, any::<Index>());
    prop_oneof![
        5 => (session(), any::<Index>()).prop_map(|(from, to)| Move::Hop(from, to)),
        5 => session().prop_map(Move::Prompt),
        1 => session().prop_map(Move::Rewind),
        1 => Just(Move::Undo),
    ]
}

fn run(clients: &[&'static Client], moves: Vec<Move>) {
    let home = Home::new();
    let mut current = home.begin(clients[0]);
    let mut places = vec![current.clone()];
    // What the user typed in each session, and has not taken back there.
    let mut typed = HashMap::from([(current.clone(), vec![1])]);
    let mut rewound = HashSet::new();
    for (number, next) in (2..).zip(moves) {
        let before: HashMap<Place, Vec<usize>> = places
            .iter()
            .map(|place| (place.clone(), home.turns(place)))
            .collect();
        let pick =
            |chosen: Option<Index>| chosen.map_or(&current, |index| index.get(&places)).clone();
        match next {
            Move::Prompt(place) => {
                current = pick(place);
                if home.add(&current, numbered(number), Vec::new()) {
                    typed.entry(current.clone()).or_default().push(number);
                }
            }
            Move::Rewind(place) => {
                current = pick(place);
                if home.rewind(&current) {
                    let last = before[&current].last().copied();
                    typed
                        .entry(current.clone())
                        .or_default()
                        .retain(|turn| Some(*turn) != last);
                    rewound.insert(current.clone());
                }
            }
            Move::Hop(from, to) => {
                let from = pick(from);
                let others =
                    Vec::from_iter(clients.iter().copied().filter(|client| *client != from.0));
                let (place, report) = home.hop(&from, others[to.index(others.len())]);
                let turns = home.turns(&place);
                match report.status {
                    Status::Unchanged => assert!(
                        turns.starts_with(&before[&from]) || rewound.contains(&place),
                        "{turns:?}"
                    ),
                    _ => assert_eq!(turns, before[&from]),
                }
                for (other, turns) in before.iter().filter(|(other, _)| **other != place) {
                    assert_eq!(home.turns(other), *turns);
                }
                places.extend((!before.contains_key(&place)).then(|| place.clone()));
                current = place;
            }
            Move::Undo => {
                home.0.run(&["undo", "--force"]);
                places.retain(|Place(client, id)| {
                    home.source(client).store.find(id).unwrap().is_some()
                });
                current = places
                    .iter()
                    .find(|place| **place == current)
                    .unwrap_or(&places[0])
                    .clone();
            }
        }
        for (place, own) in typed.iter().filter(|(_, own)| !own.is_empty()) {
            let turns = home.turns(place);
            assert!(
                own.iter().all(|turn| turns.contains(turn)),
                "{place:?} has lost a turn of {own:?}: {turns:?}"
            );
        }
        for place in &places {
            let turns = home.turns(place);
            assert!(turns.is_sorted_by(|a, b| a < b), "{place:?}: {turns:?}");
        }
    }
    let shown = Vec::from_iter(home.shown().iter().map(|place| home.turns(place)));
    for own in typed.values().flatten() {
        assert!(
            shown.iter().any(|turns| turns.contains(own)),
            "no list shows turn {own}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        max_shrink_iters: 60,
        cases: std::env::var("PROPTEST_CASES").map_or(16, |cases| cases.parse().unwrap()),
        ..ProptestConfig::default()
    })]

    /// A few clients at a time, so that the conversation often comes back.
    #[test]
    fn no_turn_is_lost_or_doubled(
        clients in proptest::sample::subsequence(Vec::from_iter(writable()), 2..5).prop_shuffle(),
        moves in proptest::collection::vec(any_move(), 10..24),
    ) {
        run(&clients, moves);
    }
}
