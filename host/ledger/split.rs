//! How a run's cases and ceilings are shared among its shards. All shards have the one lock.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::lock::{Ceiling, Lock};
use super::shard::Shard;
use crate::base::money::Usd;
use crate::corpus::CaseId;
use crate::corpus::StratumId;

/// `shards.json`, which a run that was never split lacks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub format: u32,
    pub of: u32,
    /// Absent once shards have been merged.
    pub shard: Option<Shard>,
}

impl Lock {
    /// Each case with its stratum, in the order in which they are dealt, which spreads each stratum evenly.
    fn deck(&self) -> Vec<(&StratumId, &CaseId)> {
        let mut deck: Vec<_> = self
            .cases
            .iter()
            .map(|(id, case)| (&case.stratum, id))
            .collect();
        deck.sort_unstable();
        deck
    }

    /// With no shard, all of them.
    pub fn cases_of(&self, shard: Option<Shard>) -> BTreeSet<&CaseId> {
        shard
            .unwrap_or(Shard { index: 1, of: 1 })
            .part(self.deck())
            .map(|(_, id)| id)
            .collect()
    }

    /// Each amount is shared by the number of cases that it covers, and the shares add up to it exactly.
    pub fn share_of(&self, ceiling: &Ceiling, shard: Option<Shard>) -> Ceiling {
        let Some(shard) = shard else {
            return ceiling.clone();
        };
        let deck = self.deck();
        let share = |amount: Usd, stratum: Option<&StratumId>| {
            let holders = deck
                .iter()
                .enumerate()
                .filter(|(_, (own, _))| stratum.is_none_or(|stratum| stratum == *own));
            let holders: Vec<_> = holders
                .map(|(position, _)| Shard::of_item(position, shard.of).index)
                .collect();
            let through = |last: u32| {
                amount.scaled(
                    holders.iter().filter(|index| **index <= last).count() as u64,
                    holders.len() as u64,
                )
            };
            through(shard.index).saturating_sub(through(shard.index - 1))
        };
        Ceiling {
            run_usd: ceiling.run_usd.map(|amount| share(amount, None)),
            strata_usd: ceiling
                .strata_usd
                .iter()
                .map(|(id, amount)| (id.clone(), share(*amount, Some(id))))
                .collect(),
            ..ceiling.clone()
        }
    }
}
