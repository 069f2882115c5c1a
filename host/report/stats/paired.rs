//! The difference between two rates that were measured on the same clusters.

use rand::{Rng, SeedableRng};
use serde::Serialize;
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal};

use super::TAIL;

/// Up to this many differences, every way to flip their signs is tried.
const MAX_ENUMERATED: usize = 16;
/// With more differences, this many ways are drawn at random.
const DRAWS: u32 = 20_000;
/// Among many comparisons, this many are drawn for each, so that a p-value can be ten times smaller
/// than any corrected level.
const DRAWS_PER_COMPARISON: usize = 200;
/// Among many comparisons, drawing stops after this many ways that are as extreme as the data.
const ENOUGH_EXTREMES: u32 = 200;
/// Numbers that differ by less than this are equal but for rounding.
const EPSILON: f64 = 1e-9;

/// A mean difference with its 95% interval, and the two-sided p-value for no difference.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Difference {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    pub p: f64,
}

impl Difference {
    /// Takes each cluster's difference, from -1 to 1. There must be at least one.
    ///
    /// The interval is Bonett and Price's: a normal interval, after adding one cluster at -1 and
    /// one at 1. So its width is not zero even if all clusters agree.
    pub fn from_clusters(differences: &[f64]) -> Self {
        Self::with_tail(differences, TAIL, sign_flip(differences))
    }

    /// The difference as one of several. By Bonferroni's method, all their intervals together hold
    /// 95% of the time. The p-value is not corrected, but is fine enough to be.
    pub fn among(differences: &[f64], comparisons: usize) -> Self {
        let draws = u32::try_from(comparisons * DRAWS_PER_COMPARISON).unwrap_or(u32::MAX - 1);
        let p = sign_flip_sequentially(differences, draws.max(DRAWS));
        Self::with_tail(differences, TAIL / comparisons as f64, p)
    }

    fn with_tail(differences: &[f64], tail: f64, p: f64) -> Self {
        let value = differences.iter().sum::<f64>() / differences.len() as f64;
        let padded = || differences.iter().chain(&[-1.0, 1.0]);
        let count = differences.len() as f64 + 2.0;
        let centre = padded().sum::<f64>() / count;
        let variance = padded().map(|each| (each - centre).powi(2)).sum::<f64>() / count;
        let half_width = Normal::standard().inverse_cdf(1.0 - tail) * (variance / count).sqrt();
        Self {
            value,
            low: (centre - half_width).clamp(-1.0, value),
            high: (centre + half_width).clamp(value, 1.0),
            p,
        }
    }
}

/// The p-value of the sign-flip test: how often the sum would be as far from zero if each
/// difference were equally likely to have the other sign.
pub fn sign_flip(differences: &[f64]) -> f64 {
    sign_flip_with_draws(differences, DRAWS)
}

/// The test is valid for any number of draws. More of them only make the p-value finer.
pub(super) fn sign_flip_with_draws(differences: &[f64], draws: u32) -> f64 {
    let flips = SignFlips::new(differences);
    flips.exact_p().unwrap_or_else(|| {
        // The observed signs count as one more draw, which keeps the test valid.
        (flips.extreme_draws(draws).count() as f64 + 1.0) / f64::from(draws + 1)
    })
}

/// The same test, with all its `draws` made only if the p-value is neither large nor tiny.
fn sign_flip_sequentially(differences: &[f64], draws: u32) -> f64 {
    let flips = SignFlips::new(differences);
    if let Some(p) = flips.exact_p() {
        return p;
    }
    // Hoeffding's inequality bounds the exact p-value from above.
    let squares: f64 = flips.nonzero.iter().map(|each| each * each).sum();
    let at_most = 2.0 * (-flips.observed.powi(2) / (2.0 * squares)).exp();
    if at_most * f64::from(draws) <= 1.0 {
        return at_most;
    }
    // This way of stopping early is Besag and Clifford's.
    let extremes = flips.extreme_draws(draws).take(ENOUGH_EXTREMES as usize);
    match (1..).zip(extremes).last().unwrap_or_default() {
        (ENOUGH_EXTREMES, draw) => f64::from(ENOUGH_EXTREMES) / f64::from(draw),
        (count, _) => f64::from(count + 1) / f64::from(draws + 1),
    }
}

/// The ways to flip the signs of some differences.
struct SignFlips {
    nonzero: Vec<f64>,
    /// A sum that is at least this far from zero is as extreme as the data's.
    observed: f64,
}

impl SignFlips {
    fn new(differences: &[f64]) -> Self {
        let mut nonzero = differences.to_vec();
        nonzero.retain(|each| each.abs() > EPSILON);
        let observed = nonzero.iter().sum::<f64>().abs() - EPSILON;
        Self { nonzero, observed }
    }

    /// The p-value, if the differences are few or all of one size.
    fn exact_p(&self) -> Option<f64> {
        let Self { nonzero, observed } = self;
        let has_first_size = |each: &f64| (each.abs() - nonzero[0].abs()).abs() < EPSILON;
        if nonzero.iter().all(has_first_size) {
            let wins = nonzero.iter().filter(|each| **each > 0.0).count();
            return Some(sign_test(wins as u64, nonzero.len() as u64));
        }
        if nonzero.len() > MAX_ENUMERATED {
            return None;
        }
        let ways = 1u64 << nonzero.len();
        let as_extreme = (0..ways).filter(|signs| flipped_sum(nonzero, *signs).abs() >= *observed);
        Some(as_extreme.count() as f64 / ways as f64)
    }

    /// Draws ways at random, and gives the numbers, from 1, of those as extreme as the data.
    fn extreme_draws(&self, draws: u32) -> impl Iterator<Item = u32> {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        (1..=draws).filter(move |_| {
            let chunks = self.nonzero.chunks(64);
            let sums = chunks.map(|chunk| flipped_sum(chunk, random.next_u64()));
            sums.sum::<f64>().abs() >= self.observed
        })
    }
}

/// Sums up to 64 values, negating each one whose bit is set in `signs`.
fn flipped_sum(values: &[f64], signs: u64) -> f64 {
    let signed = |(bit, value): (usize, &f64)| {
        if signs >> bit & 1 == 1 {
            -value
        } else {
            *value
        }
    };
    values.iter().enumerate().map(signed).sum()
}

/// The exact two-sided p-value for a fair coin giving `wins` in `trials`.
pub fn sign_test(wins: u64, trials: u64) -> f64 {
    let fair = Binomial::new(0.5, trials).expect("a half is a probability");
    (2.0 * fair.cdf(wins.min(trials - wins))).min(1.0)
}

/// Applies Holm's adjustment, which bounds the chance of any false finding among several tests.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<_> = (0..p_values.len()).collect();
    order.sort_by(|a, b| p_values[*a].total_cmp(&p_values[*b]));
    let mut adjusted = p_values.to_vec();
    let mut largest = 0.0_f64;
    for (rank, index) in order.into_iter().enumerate() {
        largest = largest.max(p_values[index] * (p_values.len() - rank) as f64);
        adjusted[index] = largest.min(1.0);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Forty differences of two sizes, of which the first `losses` are negative.
    fn differences(losses: usize) -> Vec<f64> {
        let size = |index: usize| [1.0, 0.5][index % 2];
        (0..40)
            .map(|index| {
                if index < losses {
                    -size(index)
                } else {
                    size(index)
                }
            })
            .collect()
    }

    #[test]
    fn stopping_early_gives_about_the_same_p_value() {
        for losses in [20, 16, 13, 10] {
            let [full, early] = [sign_flip_with_draws, sign_flip_sequentially]
                .map(|test| test(&differences(losses), DRAWS));
            assert!((0.75..1.33).contains(&(early / full)), "{early} {full}");
        }
    }

    #[test]
    fn a_clear_difference_survives_the_correction_for_thousands_of_comparisons() {
        let difference = Difference::among(&differences(0), 4950);
        assert!(
            difference.p * 4950.0 < 0.05 && difference.low > 0.0,
            "{difference:?}"
        );
    }
}
