//! Rates, paired differences and power. Nothing here does I/O.

pub mod paired;
pub mod power;

use serde::Serialize;
use statrs::distribution::{Beta, ContinuousCDF};

const TAIL: f64 = 0.025;

/// Successes, of so many observations.
#[derive(
    Debug, Clone, Copy, Default, derive_more::Add, derive_more::AddAssign, derive_more::Sum,
)]
pub struct Count {
    pub hits: u64,
    pub of: u64,
}

impl Count {
    pub fn share(self) -> Option<f64> {
        (self.of > 0).then(|| self.hits as f64 / self.of as f64)
    }

    pub fn of(observations: impl IntoIterator<Item = bool>) -> Self {
        observations
            .into_iter()
            .map(|hit| Self {
                hits: hit.into(),
                of: 1,
            })
            .sum()
    }
}

/// With a 95% interval. Over nothing, the last three are null.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Rate {
    pub numerator: u64,
    pub denominator: u64,
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Rate {
    /// Observations within a cluster are taken to say no more than one does, so repeats never
    /// narrow the interval. It is Clopper-Pearson's, on Kish's effective number of clusters.
    pub fn of_clusters(clusters: impl IntoIterator<Item = Count>) -> Self {
        let (mut hits, mut all, mut squares) = (0, 0, 0.0);
        for cluster in clusters {
            (hits, all) = (hits + cluster.hits, all + cluster.of);
            squares += (cluster.of as f64).powi(2);
        }
        let value = (all > 0).then(|| hits as f64 / all as f64);
        let interval = value.map(|share| clopper_pearson(share, (all as f64).powi(2) / squares));
        Self {
            numerator: hits,
            denominator: all,
            value,
            low: interval.map(|(low, _)| low),
            high: interval.map(|(_, high)| high),
        }
    }
}

/// A mean of chances, with the interval that a [`Rate`] of so many clusters would have.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Share {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Share {
    /// There is at least one chance.
    pub fn of_clusters(clusters: impl Iterator<Item = Vec<f64>>) -> Self {
        let (sum, all, squares) = clusters.fold((0.0, 0.0, 0.0), |(sum, all, squares), chances| {
            let size = chances.len() as f64;
            (
                sum + chances.iter().sum::<f64>(),
                all + size,
                squares + size * size,
            )
        });
        let (low, high) = clopper_pearson(sum / all, all * all / squares);
        Self {
            value: sum / all,
            low,
            high,
        }
    }
}

fn clopper_pearson(share: f64, trials: f64) -> (f64, f64) {
    let (hits, misses) = (share * trials, (1.0 - share) * trials);
    // A shape of zero, which has no distribution, puts that end of the interval at the edge.
    let quantile = |a, b, at| Beta::new(a, b).ok().map(|beta| beta.inverse_cdf(at));
    let low = quantile(hits, misses + 1.0, TAIL).unwrap_or(0.0);
    let high = quantile(hits + 1.0, misses, 1.0 - TAIL).unwrap_or(1.0);
    (low.min(share), high.max(share))
}

#[cfg(test)]
mod reference;
#[cfg(test)]
mod simulation;

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(hits: u64, cases: u64, repeats: u64) -> Rate {
        Rate::of_clusters((0..cases).map(|case| Count {
            hits: if case < hits { repeats } else { 0 },
            of: repeats,
        }))
    }

    #[test]
    fn none_of_ten_is_not_certainly_none() {
        assert!(rate(0, 10, 1).high > Some(0.3));
    }

    #[test]
    fn identical_repeats_add_no_certainty() {
        let (once, often) = (rate(3, 10, 1), rate(3, 10, 5));
        assert_eq!((once.low, once.high), (often.low, often.high));
        assert_eq!((often.numerator, often.denominator), (15, 50));
    }

    #[test]
    fn a_rate_over_nothing_is_null() {
        let rate = rate(0, 0, 1);
        assert_eq!((rate.value, rate.low, rate.high), (None, None, None));
    }
}
