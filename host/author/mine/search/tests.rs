use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

/// A generated history. Position 0 is its newest commit.
struct Generated {
    line: Line,
    /// The state of each commit, were it not broken.
    truth: Vec<State>,
    broken: Vec<bool>,
}

impl Generated {
    /// The defect is planted at a random commit, and may be reverted and brought back later. Some
    /// stretches are broken, and the hints are as often wrong as right.
    fn new(seed: u64, length: usize, stretches: usize) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let planted = random.random_range(0..length - 1);
        let before = [State::Passes, State::Absent][random.random_range(0..2)];
        let mut truth = vec![before; length];
        truth[..=planted].fill(State::Defective);
        if planted > 2 && random.random_bool(0.3) {
            let reverted = random.random_range(1..planted);
            truth[random.random_range(1..=reverted)..=reverted].fill(State::Passes);
        }
        let mut broken = vec![false; length];
        for _ in 0..stretches {
            let start = random.random_range(1..length);
            broken[start..length.min(start + random.random_range(1..6))].fill(true);
        }
        let mut some = |count: usize| {
            let mut positions: Vec<_> =
                (0..count).map(|_| random.random_range(0..length)).collect();
            positions.extend(random.random_bool(0.5).then_some(planted));
            positions
        };
        let suspects = some(2);
        let mut likely = some(length / 8);
        likely.sort_unstable();
        likely.dedup();
        let line = Line {
            length,
            suspects,
            likely,
        };
        Self {
            line,
            truth,
            broken,
        }
    }

    /// What the search finds, and how many probes it takes.
    fn search(&self) -> (Found, usize) {
        let mut probes = 0;
        let found = search(&self.line, |position| {
            probes += 1;
            Ok(match self.broken[position] {
                true => State::Broken,
                false => self.truth[position],
            })
        });
        (found.unwrap(), probes)
    }
}

#[test]
fn no_wrong_commit_is_named_and_few_searches_give_up() {
    let mut named = 0;
    for seed in 0..3000 {
        let history = Generated::new(seed, 2 + seed as usize % 300, seed as usize % 4);
        match history.search().0 {
            Found::Change { position, before } => {
                assert_eq!(history.truth[position], State::Defective, "{seed}");
                assert_eq!(history.truth[position + 1], before, "{seed}");
                assert_ne!(before, State::Defective, "{seed}");
                assert!(!history.broken[position] && !history.broken[position + 1]);
                named += 1;
            }
            Found::Hidden { .. } => assert!(history.broken.contains(&true), "{seed}"),
            Found::NeverPassed => panic!("{seed}: the oldest commit has no defect"),
        }
    }
    assert!(named > 2700, "{named}");
}

#[test]
fn the_number_of_probes_grows_with_the_logarithm_of_the_length() {
    for power in [4, 8, 12, 16] {
        let probes = (0..40).map(|seed| Generated::new(seed, 1 << power, 2).search().1);
        let most = probes.max().unwrap();
        assert!(most <= 3 * power + 8, "{most} probes for 2^{power} commits");
    }
}

/// Searches states that are written as letters, the newest first.
fn search_letters(letters: &str, suspects: &[usize]) -> (Found, usize) {
    let state = |letter| match letter {
        'D' => State::Defective,
        'P' => State::Passes,
        _ => State::Absent,
    };
    let history = Generated {
        line: Line {
            length: letters.len(),
            suspects: suspects.to_vec(),
            likely: Vec::new(),
        },
        truth: letters.chars().map(state).collect(),
        broken: letters.chars().map(|letter| letter == 'x').collect(),
    };
    history.search()
}

#[test]
fn broken_commits_are_stepped_over_unless_they_hide_the_change() {
    let regression = |position| Found::Change {
        position,
        before: State::Passes,
    };
    for (letters, expected) in [
        ("DxxxDDPP", regression(5)),
        ("DDPxxxxx", regression(1)),
        ("DDxPPPPP", Found::Hidden { oldest: 1 }),
        ("DDDxxxxx", Found::Hidden { oldest: 2 }),
        ("DDDDDDDD", Found::NeverPassed),
        ("D", Found::NeverPassed),
        // Another bug hid the defect for two commits.
        ("DAADDDPP", regression(5)),
    ] {
        assert_eq!(search_letters(letters, &[]).0, expected, "{letters}");
    }
}

#[test]
fn a_right_suspect_takes_two_probes_and_a_wrong_one_is_passed_over() {
    let letters = "DDDDDDDDDDDDPPPPPPPP";
    let (found, probes) = search_letters(letters, &[11]);
    assert_eq!(probes, 2);
    for wrong in [3, 15, 19] {
        assert_eq!(search_letters(letters, &[wrong]).0, found);
    }
}
