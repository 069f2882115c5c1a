//! The difference between two rates that were measured on the same clusters.

use rand::{Rng, SeedableRng};
use serde::Serialize;
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal};

use super::TAIL;

/// Up to this many differences, every way to flip their signs is tried.
const MAX_ENUMERATED: usize = 16;
const DRAWS: u32 = 20_000;
/// Sums that differ by less are the same but for rounding.
const TINY: f64 = 1e-9;

/// With a 95% interval, and the two-sided p-value of there being none.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Difference {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    pub p: f64,
}

impl Difference {
    /// Each is one cluster's, from -1 to 1. There is at least one.
    ///
    /// The interval is Bonett and Price's: a normal one, after adding a cluster that went wholly
    /// each way. So clusters that all agree do not give it a width of zero.
    pub fn of(differences: &[f64]) -> Self {
        let value = differences.iter().sum::<f64>() / differences.len() as f64;
        let (padded, count) = (
            || differences.iter().chain(&[-1.0, 1.0]),
            differences.len() as f64 + 2.0,
        );
        let centre = padded().sum::<f64>() / count;
        let variance = padded().map(|each| (each - centre).powi(2)).sum::<f64>() / count;
        let reach = Normal::standard().inverse_cdf(1.0 - TAIL) * (variance / count).sqrt();
        Self {
            value,
            low: (centre - reach).clamp(-1.0, value),
            high: (centre + reach).clamp(value, 1.0),
            p: sign_flip(differences),
        }
    }
}

/// How often the sum would be as far from zero, were each difference as likely to go the other way.
pub fn sign_flip(differences: &[f64]) -> f64 {
    let moved: Vec<f64> = differences
        .iter()
        .copied()
        .filter(|each| each.abs() > TINY)
        .collect();
    if moved
        .iter()
        .all(|each| (each.abs() - moved[0].abs()).abs() < TINY)
    {
        return sign_test(
            moved.iter().filter(|each| **each > 0.0).count() as u64,
            moved.len() as u64,
        );
    }
    let seen = moved.iter().sum::<f64>().abs() - TINY;
    let flipped = |some: &[f64], signs: u64| {
        (0..)
            .zip(some)
            .map(|(bit, each)| if signs >> bit & 1 == 1 { -each } else { *each })
            .sum::<f64>()
    };
    if moved.len() <= MAX_ENUMERATED {
        let ways = 1u64 << moved.len();
        return (0..ways)
            .filter(|signs| flipped(&moved, *signs).abs() >= seen)
            .count() as f64
            / ways as f64;
    }
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let as_far = (0..DRAWS).filter(|_| {
        moved
            .chunks(64)
            .map(|some| flipped(some, random.next_u64()))
            .sum::<f64>()
            .abs()
            >= seen
    });
    // What was seen counts as a draw, which keeps the test valid.
    (as_far.count() as f64 + 1.0) / f64::from(DRAWS + 1)
}

/// The exact two-sided test of `wins` in `trials` being a fair coin's.
pub fn sign_test(wins: u64, trials: u64) -> f64 {
    let fair = Binomial::new(0.5, trials).expect("a half is a probability");
    (2.0 * fair.cdf(wins.min(trials - wins))).min(1.0)
}

/// Holm's adjustment, so that the chance of any false finding among these is that of one.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<_> = (0..p_values.len()).collect();
    order.sort_by(|a, b| p_values[*a].total_cmp(&p_values[*b]));
    let (mut adjusted, mut most) = (p_values.to_vec(), 0.0_f64);
    for (rank, index) in order.into_iter().enumerate() {
        most = most.max(p_values[index] * (p_values.len() - rank) as f64);
        adjusted[index] = most.min(1.0);
    }
    adjusted
}
