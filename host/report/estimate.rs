//! What a run would cost, going by a pilot. These types are the JSON of `evalbox plan`.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::FORMAT;
use crate::base::money::Usd;
use crate::corpus::StratumId;
use crate::ledger::lock::Lock;
use crate::ledger::{AttemptStatus, Record};

/// Half as much again as the estimate, for cases that cost more than the pilot's did.
const MARGIN: (u64, u64) = (3, 2);

#[derive(Debug, Serialize)]
pub struct Estimate {
    pub format: u32,
    pub runs: u32,
    /// Null if any stratum's is.
    pub estimate_usd: Option<Usd>,
    pub max_cost_usd: Option<Usd>,
    pub max_attempt_cost_usd: Option<Usd>,
    pub strata: BTreeMap<StratumId, StratumEstimate>,
}

#[derive(Debug, Serialize)]
pub struct StratumEstimate {
    pub attempts: u64,
    /// Completed tries of the pilot whose cost without a prompt cache is known.
    pub pilot_attempts: u64,
    /// Null when there is none of those: strata are never priced by each other.
    pub mean_usd: Option<Usd>,
    pub estimate_usd: Option<Usd>,
    pub max_cost_usd: Option<Usd>,
}

#[derive(Default)]
pub struct Pilot {
    /// By stratum: how many tries, and their cost.
    strata: BTreeMap<StratumId, (u64, Usd)>,
    dearest: Option<Usd>,
}

impl Pilot {
    /// A failed try often costs nothing, and would make the run look cheap.
    pub fn add(&mut self, lock: &Lock, record: &Record) {
        let Record::Ended(ended) = record else { return };
        if let Some(cost) = ended
            .spend
            .cold_cost_usd
            .filter(|_| ended.status == AttemptStatus::Completed)
        {
            let (tries, sum) = self
                .strata
                .entry(lock.cases[&ended.attempt.case].stratum.clone())
                .or_default();
            (*tries, *sum) = (*tries + 1, *sum + cost);
            // Under a hard ceiling the reservation must also hold a request's worst case.
            self.dearest = self.dearest.max(Some(
                cost + ended.spend.largest_bound_usd.unwrap_or_default(),
            ));
        }
    }

    /// `cases` is how many each stratum has.
    pub fn estimate(&self, cases: &BTreeMap<StratumId, u64>, runs: u32) -> Estimate {
        let padded = |amount: Usd| amount.scaled(MARGIN.0, MARGIN.1).up_to_cents();
        let reservation = self.dearest.map(padded);
        let stratum = |(id, cases): (&StratumId, &u64)| {
            let (attempts, pilot) = (cases * u64::from(runs), self.strata.get(id));
            let estimate = pilot.map(|(tries, sum)| sum.scaled(attempts, *tries));
            let stratum = StratumEstimate {
                attempts,
                pilot_attempts: pilot.map_or(0, |(tries, _)| *tries),
                mean_usd: pilot.map(|(tries, sum)| sum.scaled(1, *tries)),
                estimate_usd: estimate,
                // The last attempt starts only if a whole reservation still fits.
                max_cost_usd: estimate
                    .zip(reservation)
                    .map(|(estimate, last)| padded(estimate) + last),
            };
            (id.clone(), stratum)
        };
        let strata: BTreeMap<_, _> = cases.iter().map(stratum).collect();
        Estimate {
            format: FORMAT,
            runs,
            estimate_usd: strata.values().map(|stratum| stratum.estimate_usd).sum(),
            max_cost_usd: strata.values().map(|stratum| stratum.max_cost_usd).sum(),
            max_attempt_cost_usd: reservation,
            strata,
        }
    }
}
