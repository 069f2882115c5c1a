//! Checks the coverage of intervals, and the test's error rates, on simulated runs of known truth.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::paired::{Difference, sign_flip_with_draws};
use super::{Count, Rate, clopper_pearson};

const TRIALS: usize = 1500;
const REPEATS: u64 = 5;
/// Fewer draws than a comparison makes, so that thousands of comparisons take seconds.
const DRAWS: u32 = 999;

/// Draws the probability that a case's attempts hit. With probability `correlation` it is 0 or 1.
fn hit_probability(random: &mut ChaCha8Rng, truth: f64, correlation: f64) -> f64 {
    if random.random_bool(correlation) {
        f64::from(random.random_bool(truth))
    } else {
        truth
    }
}

fn attempts(random: &mut ChaCha8Rng, chance: f64) -> Count {
    Count::from_hits((0..REPEATS).map(|_| random.random_bool(chance)))
}

/// Each combination of a number of cases, a true rate, and a correlation between repeats.
fn settings() -> impl Iterator<Item = (usize, f64, f64)> {
    let truths = |cases| [0.1, 0.3, 0.5, 0.7, 0.9].map(|truth| (cases, truth));
    [8, 25, 100]
        .into_iter()
        .flat_map(truths)
        .flat_map(|(cases, truth)| [0.3, 0.7, 1.0].map(|correlation| (cases, truth, correlation)))
}

#[test]
fn intervals_cover_the_truth_and_are_no_wider_than_they_must_be() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for (cases, truth, correlation) in settings() {
        let mut covered = 0;
        let mut width = 0.0;
        let mut plain_width = 0.0;
        for _ in 0..TRIALS {
            let rate = Rate::from_clusters((0..cases).map(|_| {
                let chance = hit_probability(&mut random, truth, correlation);
                attempts(&mut random, chance)
            }));
            let (low, high) = (rate.low.unwrap(), rate.high.unwrap());
            // The interval as it would be if each cluster were one observation.
            let plain = clopper_pearson(
                (rate.value.unwrap() * cases as f64).round() / cases as f64,
                cases as f64,
            );
            covered += usize::from((low..=high).contains(&truth));
            width += high - low;
            plain_width += plain.1 - plain.0;
        }
        let coverage = covered as f64 / TRIALS as f64;
        let ratio = width / plain_width;
        assert!(
            coverage >= 0.93 && ratio <= 1.1,
            "{cases} {truth} {correlation}: {coverage} {ratio}"
        );
    }
}

#[test]
fn a_reviewer_seldom_differs_from_itself() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for (cases, truth) in [(8, 0.5), (25, 0.3), (25, 0.5), (100, 0.1), (100, 0.5)] {
        let differs = (0..TRIALS).filter(|_| {
            let differences = (0..cases).map(|_| {
                let chance = hit_probability(&mut random, truth, 0.5);
                attempts(&mut random, chance).share().unwrap()
                    - attempts(&mut random, chance).share().unwrap()
            });
            sign_flip_with_draws(&differences.collect::<Vec<_>>(), DRAWS) <= 0.05
        });
        let share = differs.count() as f64 / TRIALS as f64;
        assert!(share <= 0.06, "{cases} {truth}: {share}");
    }
}

#[test]
fn a_real_effect_is_found_and_its_interval_covers_it() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let mut found = 0;
    let mut covered = 0;
    for _ in 0..TRIALS {
        let differences = (0..230).map(|_| {
            f64::from(random.random_bool(0.375)) * if random.random_bool(0.7) { 1.0 } else { -1.0 }
        });
        let difference = Difference::from_clusters(&differences.collect::<Vec<_>>());
        found += usize::from(difference.p <= 0.05 && difference.value > 0.0);
        covered += usize::from((difference.low..=difference.high).contains(&0.15));
    }
    let [found, covered] = [found, covered].map(|count| count as f64 / TRIALS as f64);
    assert!(found >= 0.9 && covered >= 0.93, "{found} {covered}");
}
