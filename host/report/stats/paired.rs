//! The difference between two rates that were measured on the same clusters.

use rand::{Rng, SeedableRng};
use serde::Serialize;
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal};

use super::TAIL;

/// Up to this many differences, every way to flip their signs is tried.
const MAX_ENUMERATED: usize = 16;
/// With more differences, this many ways are drawn at random.
const DRAWS: u32 = 20_000;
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
        let value = differences.iter().sum::<f64>() / differences.len() as f64;
        let padded = || differences.iter().chain(&[-1.0, 1.0]);
        let count = differences.len() as f64 + 2.0;
        let centre = padded().sum::<f64>() / count;
        let variance = padded().map(|each| (each - centre).powi(2)).sum::<f64>() / count;
        let half_width = Normal::standard().inverse_cdf(1.0 - TAIL) * (variance / count).sqrt();
        Self {
            value,
            low: (centre - half_width).clamp(-1.0, value),
            high: (centre + half_width).clamp(value, 1.0),
            p: sign_flip(differences),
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
    let mut nonzero = differences.to_vec();
    nonzero.retain(|each| each.abs() > EPSILON);
    let has_first_size = |each: &f64| (each.abs() - nonzero[0].abs()).abs() < EPSILON;
    if nonzero.iter().all(has_first_size) {
        let wins = nonzero.iter().filter(|each| **each > 0.0).count();
        return sign_test(wins as u64, nonzero.len() as u64);
    }
    let observed = nonzero.iter().sum::<f64>().abs() - EPSILON;
    if nonzero.len() <= MAX_ENUMERATED {
        let ways = 1u64 << nonzero.len();
        let as_extreme = (0..ways).filter(|signs| flipped_sum(&nonzero, *signs).abs() >= observed);
        return as_extreme.count() as f64 / ways as f64;
    }
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let as_extreme = (0..draws).filter(|_| {
        let sums = nonzero
            .chunks(64)
            .map(|chunk| flipped_sum(chunk, random.next_u64()));
        sums.sum::<f64>().abs() >= observed
    });
    // The observed signs count as one more draw, which keeps the test valid.
    (as_extreme.count() as f64 + 1.0) / f64::from(draws + 1)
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
