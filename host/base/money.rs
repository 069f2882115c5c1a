//! Money, counted in integers, and the price of tokens.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const NANOS: f64 = 1e9;
/// Up to this amount, a JSON number holds every billionth of a dollar exactly.
const MAX_DOLLARS: f64 = 1e6;

/// Billionths of a US dollar. In files it is a number of dollars.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Usd(u64);

impl Usd {
    pub const ZERO: Self = Self(0);
    const MAX: Self = Self((MAX_DOLLARS * NANOS) as u64);

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// `self × by ÷ over`, rounded up.
    pub fn scaled(self, by: u64, over: u64) -> Self {
        let nanos = (u128::from(self.0) * u128::from(by)).div_ceil(over.max(1).into());
        Self(nanos.min(Self::MAX.0.into()) as u64)
    }

    pub fn up_to_cents(self) -> Self {
        Self(self.0.next_multiple_of(10_000_000))
    }
}

impl std::ops::Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0).min(Self::MAX)
    }
}

impl std::ops::AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl std::iter::Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, |sum, amount| sum + amount)
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AmountError {
    #[error("an amount must be from 0 to {MAX_DOLLARS} dollars")]
    OutOfRange,
    #[error("`{0}` is not an amount of dollars, such as 2.50")]
    NotANumber(String),
}

impl TryFrom<f64> for Usd {
    type Error = AmountError;

    fn try_from(dollars: f64) -> Result<Self, AmountError> {
        if !(0.0..=MAX_DOLLARS).contains(&dollars) {
            return Err(AmountError::OutOfRange);
        }
        Ok(Self((dollars * NANOS).round() as u64))
    }
}

impl From<Usd> for f64 {
    fn from(amount: Usd) -> Self {
        amount.0 as Self / NANOS
    }
}

impl FromStr for Usd {
    type Err = AmountError;

    fn from_str(text: &str) -> Result<Self, AmountError> {
        let dollars: Result<f64, _> = text.trim().trim_start_matches('$').parse();
        dollars
            .map_err(|_| AmountError::NotANumber(text.to_owned()))?
            .try_into()
    }
}

impl fmt::Display for Usd {
    /// Shows as many decimals as the amount has, and at least two.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = format!("{:09}", self.0 % 1_000_000_000);
        write!(
            f,
            "${}.{:0<2}",
            self.0 / 1_000_000_000,
            fraction.trim_end_matches('0')
        )
    }
}

/// Counts of tokens. A count that is `None` is unknown, which is not the same as zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// Input tokens that were neither read from a prompt cache nor written to one.
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
}

/// Adds two optional amounts. The result is `None` only if both are.
pub fn add_known<T>(a: Option<T>, b: Option<T>, add: fn(T, T) -> T) -> Option<T> {
    a.into_iter().chain(b).reduce(add)
}

impl Tokens {
    pub fn plus(self, other: Self) -> Self {
        let add = |a, b| add_known(a, b, u64::saturating_add);
        Self {
            input_tokens: add(self.input_tokens, other.input_tokens),
            output_tokens: add(self.output_tokens, other.output_tokens),
            cache_read_tokens: add(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens: add(self.cache_write_tokens, other.cache_write_tokens),
        }
    }

    /// The counts that there would have been if nothing had been found in a prompt cache.
    pub fn cold(self) -> Self {
        Self {
            input_tokens: add_known(
                self.input_tokens,
                self.cache_read_tokens,
                u64::saturating_add,
            ),
            cache_read_tokens: None,
            ..self
        }
    }
}

/// Dollars for a million tokens. The cache's prices default to that of input.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Usd,
    pub output: Usd,
    pub cache_read: Option<Usd>,
    pub cache_write: Option<Usd>,
    /// A write to a cache that is kept for an hour or more. It defaults to twice the price of input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_long: Option<Usd>,
}

impl Price {
    /// The cost of these tokens, or `None` unless both input and output were counted.
    pub fn of(&self, tokens: Tokens) -> Option<Usd> {
        let parts = [
            (self.input, tokens.input_tokens?),
            (self.output, tokens.output_tokens?),
            (
                self.cache_read.unwrap_or(self.input),
                tokens.cache_read_tokens.unwrap_or(0),
            ),
            (
                self.cache_write.unwrap_or(self.input),
                tokens.cache_write_tokens.unwrap_or(0),
            ),
        ];
        Some(
            parts
                .into_iter()
                .map(|(price, count)| price.scaled(count, 1_000_000))
                .sum(),
        )
    }

    /// These prices, if every write to the cache has the longer lifetime.
    pub fn with_long_cache(self) -> Self {
        let default = Some(self.input.scaled(2, 1)).max(self.cache_write);
        Self {
            cache_write: self.cache_write_long.or(default),
            ..self
        }
    }

    /// The cost of these tokens, if `long_writes` of the cache writes have the longer lifetime.
    pub fn of_with_long_writes(&self, tokens: Tokens, long_writes: u64) -> Option<Usd> {
        let short_writes = tokens
            .cache_write_tokens
            .map(|all| all.saturating_sub(long_writes));
        let rest = self.of(Tokens {
            cache_write_tokens: short_writes,
            ..tokens
        })?;
        Some(
            rest + self
                .with_long_cache()
                .cache_write?
                .scaled(long_writes, 1_000_000),
        )
    }

    pub fn times(self, multiple: u64) -> Self {
        let raise = |price: Usd| price.scaled(multiple, 1);
        Self {
            input: raise(self.input),
            output: raise(self.output),
            cache_read: self.cache_read.map(raise),
            cache_write: self.cache_write.map(raise),
            cache_write_long: self.cache_write_long.map(raise),
        }
    }

    /// The most that so many tokens can cost, however the cache treats them.
    pub fn bound(&self, input: u64, output: u64) -> Usd {
        let input_price = self
            .cache_write
            .max(self.cache_read)
            .unwrap_or_default()
            .max(self.input);
        input_price.scaled(input, 1_000_000) + self.output.scaled(output, 1_000_000)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_dimes_are_exactly_a_dollar() {
        let dime: Usd = "0.1".parse().unwrap();
        assert_eq!((0..10).map(|_| dime).sum::<Usd>(), "$1".parse().unwrap());
        assert_eq!(dime.to_string(), "$0.10");
        assert_eq!(dime.scaled(1, 3).to_string(), "$0.033333334");
    }

    #[test]
    fn only_real_amounts_parse() {
        for bad in ["-1", "NaN", "inf", "1,50", "1e9", ""] {
            assert!(bad.parse::<Usd>().is_err(), "{bad}");
        }
    }
}
