//! How likely the exact sign test is to find a difference between two executors.

use statrs::distribution::{Binomial, Discrete, DiscreteCDF};

use super::paired::sign_test;

/// The largest number of cases that is considered.
pub const MAX_CASES: u64 = 100_000;

/// The assumptions behind a calculation of power.
#[derive(Debug, Clone, Copy)]
pub struct Design {
    /// The share of cases on which the two differ.
    pub discordant: f64,
    /// The share of those that the better one wins.
    pub win: f64,
    /// The significance level.
    pub alpha: f64,
}

/// Finds the first number of `range` for which `holds` is true, or else the end of the range.
/// It must be true for all larger numbers too.
fn first_where(range: std::ops::Range<u64>, holds: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    low
}

fn binomial(probability: f64, trials: u64) -> Binomial {
    Binomial::new(probability, trials).expect("it is a probability")
}

impl Design {
    /// The difference between the two rates.
    pub fn effect(self) -> f64 {
        self.discordant * (2.0 * self.win - 1.0)
    }

    /// The probability that the test finds the difference with this many cases.
    pub fn power(self, cases: u64) -> f64 {
        let distribution = binomial(self.discordant, cases);
        (0..=cases)
            .map(|discordant| (discordant, distribution.pmf(discordant)))
            .filter(|(_, probability)| *probability > 1e-12)
            .map(|(discordant, probability)| probability * self.power_given(discordant))
            .sum()
    }

    /// The probability that the test is significant if exactly `discordant` cases differ.
    fn power_given(self, discordant: u64) -> f64 {
        let too_many_losses = first_where(0..discordant / 2 + 1, |losses| {
            sign_test(losses, discordant) > self.alpha
        });
        let Some(max_losses) = too_many_losses.checked_sub(1) else {
            return 0.0;
        };
        binomial(1.0 - self.win, discordant).cdf(max_losses)
            + binomial(self.win, discordant).cdf(max_losses)
    }

    /// The number of cases that gives this power, or `None` if it is over [`MAX_CASES`].
    pub fn cases_needed(self, power: f64) -> Option<u64> {
        let is_enough = |cases| self.power(cases) >= power;
        let upper_bound = (0..)
            .map(|step| 1 << step)
            .take_while(|cases| *cases < MAX_CASES)
            .chain([MAX_CASES])
            .find(|cases| is_enough(*cases))?;
        Some(first_where(upper_bound / 2..upper_bound, is_enough))
    }

    /// The smallest effect that is found with this power, keeping the share of discordant cases.
    /// Returns `None` if even winning all of them is not enough.
    pub fn smallest_effect(self, cases: u64, power: f64) -> Option<f64> {
        const STEPS: u64 = 2000;
        let at = |step| Self {
            win: 0.5 + 0.5 * step as f64 / STEPS as f64,
            ..self
        };
        let step = first_where(1..STEPS + 1, |step| at(step).power(cases) >= power);
        (step <= STEPS).then(|| at(step).effect())
    }
}
