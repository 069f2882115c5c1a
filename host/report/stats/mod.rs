//! Statistics: rates with their intervals, paired differences, and power.

pub mod paired;
pub mod power;

use serde::Serialize;
use statrs::distribution::{Beta, ContinuousCDF};

/// The probability in each tail of a 95% interval.
const TAIL: f64 = 0.025;

/// Successes, of so many observations.
#[derive(
    Debug, Clone, Copy, Default, derive_more::Add, derive_more::AddAssign, derive_more::Sum,
)]
/// A number of hits, out of a number of observations.
pub struct Count {
    pub hits: u64,
    pub total: u64,
}

impl Count {
    /// Counts the observations, and those that are true.
    pub fn from_hits(observations: impl IntoIterator<Item = bool>) -> Self {
        let one = |hit: bool| Self {
            hits: hit.into(),
            total: 1,
        };
        observations.into_iter().map(one).sum()
    }

    /// The share of observations that are hits, or `None` if there are no observations.
    pub fn share(self) -> Option<f64> {
        (self.total > 0).then(|| self.hits as f64 / self.total as f64)
    }
}

/// A proportion with its 95% interval. With no observations, `value`, `low` and `high` are `None`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Rate {
    pub numerator: u64,
    pub denominator: u64,
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Rate {
    /// Pools the clusters' counts. The interval is Clopper-Pearson's, on Kish's effective number of
    /// clusters. A cluster is taken to say no more than one observation, so repeats never narrow
    /// it.
    pub fn from_clusters(clusters: impl IntoIterator<Item = Count>) -> Self {
        let mut pooled = Count::default();
        let mut squared_sizes = 0.0;
        for cluster in clusters {
            pooled += cluster;
            squared_sizes += (cluster.total as f64).powi(2);
        }
        let value = pooled.share();
        let interval = value
            .map(|share| clopper_pearson(share, (pooled.total as f64).powi(2) / squared_sizes));
        Self {
            numerator: pooled.hits,
            denominator: pooled.total,
            value,
            low: interval.map(|(low, _)| low),
            high: interval.map(|(_, high)| high),
        }
    }
}

/// A mean of probabilities, with the interval that a [`Rate`] over the same clusters would have.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Share {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Share {
    /// There must be at least one probability.
    pub fn from_clusters(clusters: impl Iterator<Item = Vec<f64>>) -> Self {
        let mut sum = 0.0;
        let mut total = 0.0;
        let mut squared_sizes = 0.0;
        for probabilities in clusters {
            let size = probabilities.len() as f64;
            sum += probabilities.iter().sum::<f64>();
            total += size;
            squared_sizes += size * size;
        }
        let value = sum / total;
        let (low, high) = clopper_pearson(value, total * total / squared_sizes);
        Self { value, low, high }
    }
}

/// Returns the ends of the 95% interval. `trials` need not be a whole number.
fn clopper_pearson(share: f64, trials: f64) -> (f64, f64) {
    let hits = share * trials;
    let misses = (1.0 - share) * trials;
    // With no hits or no misses there is no beta distribution, and that end is 0 or 1.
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
        Rate::from_clusters((0..cases).map(|case| Count {
            hits: if case < hits { repeats } else { 0 },
            total: repeats,
        }))
    }

    #[test]
    fn none_of_ten_is_not_certainly_none() {
        assert!(rate(0, 10, 1).high > Some(0.3));
    }

    #[test]
    fn identical_repeats_add_no_certainty() {
        let once = rate(3, 10, 1);
        let often = rate(3, 10, 5);
        assert_eq!((once.low, once.high), (often.low, often.high));
        assert_eq!((often.numerator, often.denominator), (15, 50));
    }

    #[test]
    fn a_rate_over_nothing_is_null() {
        let rate = rate(0, 0, 1);
        assert_eq!((rate.value, rate.low, rate.high), (None, None, None));
    }
}
