//! How likely the exact sign test is to find a difference between two executors.

use statrs::distribution::{Binomial, Discrete, DiscreteCDF};

use super::paired::sign_test;

pub const MAX_CASES: u64 = 100_000;

#[derive(Debug, Clone, Copy)]
pub struct Design {
    /// The share of cases on which the two differ.
    pub discordant: f64,
    /// The share of those that the better one wins.
    pub win: f64,
    pub alpha: f64,
}

/// The least of `range` that is `enough`, given that all above it are too.
fn least(range: std::ops::Range<u64>, enough: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if enough(middle) {
            (low, middle)
        } else {
            (middle + 1, high)
        };
    }
    low
}

impl Design {
    /// The difference between the two rates.
    pub fn effect(self) -> f64 {
        self.discordant * (2.0 * self.win - 1.0)
    }

    pub fn power(self, cases: u64) -> f64 {
        let binomial = |share, trials| Binomial::new(share, trials).expect("it is a probability");
        let rejects = |moved: u64| match least(0..moved / 2 + 1, |losses| {
            sign_test(losses, moved) > self.alpha
        }) {
            0 => 0.0,
            too_many => {
                binomial(1.0 - self.win, moved).cdf(too_many - 1)
                    + binomial(self.win, moved).cdf(too_many - 1)
            }
        };
        let moving = binomial(self.discordant, cases);
        let likely = (0..=cases)
            .map(|moved| (moved, moving.pmf(moved)))
            .filter(|(_, chance)| *chance > 1e-12);
        likely.map(|(moved, chance)| chance * rejects(moved)).sum()
    }

    /// Nothing if it is over [`MAX_CASES`].
    pub fn cases_needed(self, power: f64) -> Option<u64> {
        let is_enough = |cases| self.power(cases) >= power;
        let most = (0..)
            .map(|step| 1 << step)
            .take_while(|cases| *cases < MAX_CASES)
            .chain([MAX_CASES])
            .find(|cases| is_enough(*cases))?;
        Some(least(most / 2..most, is_enough))
    }

    /// With this share of cases discordant. Nothing if even winning them all is too little.
    pub fn smallest_effect(self, cases: u64, power: f64) -> Option<f64> {
        const STEPS: u64 = 2000;
        let at = |step| Self {
            win: 0.5 + 0.5 * step as f64 / STEPS as f64,
            ..self
        };
        let step = least(1..STEPS + 1, |step| at(step).power(cases) >= power);
        (step <= STEPS).then(|| at(step).effect())
    }
}
