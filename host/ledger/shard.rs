//! One of the parts into which a job is split.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Slurm's default bound on an array.
pub const MAX_SHARDS: u32 = 1000;

/// Part `index` of `of`, written `I/N`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    /// Counted from 1.
    pub index: u32,
    pub of: u32,
}

impl Shard {
    /// The shard that gets the item at this position. Shards take the items in turn.
    pub fn of_item(position: usize, of: u32) -> Self {
        Self {
            index: (position % of as usize) as u32 + 1,
            of,
        }
    }

    pub fn part<T>(self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        items
            .into_iter()
            .skip(self.index as usize - 1)
            .step_by(self.of as usize)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected I/N, with I from 1 to N and N at most {MAX_SHARDS}")]
pub struct ShardError;

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let shard = text.split_once('/').and_then(|(index, of)| {
            Some(Self {
                index: index.parse().ok()?,
                of: of.parse().ok()?,
            })
        });
        let shard =
            shard.filter(|shard| (1..=shard.of).contains(&shard.index) && shard.of <= MAX_SHARDS);
        shard.ok_or(ShardError)
    }
}

impl TryFrom<String> for Shard {
    type Error = ShardError;

    fn try_from(text: String) -> Result<Self, ShardError> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.of)
    }
}
