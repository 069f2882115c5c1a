//! How a run's cases and ceilings are shared among its shards. All shards have the same lock.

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
    /// Which shard this directory holds, or `None` once the shards have been merged.
    pub shard: Option<Shard>,
}

impl Lock {
    /// The cases in the order in which shards take turns at them. Sorting by stratum spreads each
    /// stratum evenly.
    fn cases_in_order(&self) -> Vec<(&StratumId, &CaseId)> {
        let mut cases: Vec<_> = self
            .cases
            .iter()
            .map(|(id, case)| (&case.stratum, id))
            .collect();
        cases.sort_unstable();
        cases
    }

    /// The cases of one shard, or with `None` all cases.
    pub fn cases_of(&self, shard: Option<Shard>) -> BTreeSet<&CaseId> {
        shard
            .unwrap_or(Shard { index: 1, of: 1 })
            .part(self.cases_in_order())
            .map(|(_, id)| id)
            .collect()
    }

    /// A shard's part of a ceiling. Each amount is divided by the number of cases, and the parts
    /// add up exactly.
    pub fn share_of(&self, ceiling: &Ceiling, shard: Option<Shard>) -> Ceiling {
        let Some(shard) = shard else {
            return ceiling.clone();
        };
        let cases = self.cases_in_order();
        let share = |amount: Usd, stratum: Option<&StratumId>| {
            let shards = cases
                .iter()
                .enumerate()
                .filter(|(_, (own, _))| stratum.is_none_or(|stratum| stratum == *own));
            let shards: Vec<_> = shards
                .map(|(position, _)| Shard::of_item(position, shard.of).index)
                .collect();
            let through = |last: u32| {
                amount.scaled(
                    shards.iter().filter(|index| **index <= last).count() as u64,
                    shards.len() as u64,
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
