//! Estimates what a run would cost, from a smaller pilot run.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::FORMAT;
use crate::base::money::Usd;
use crate::corpus::StratumId;
use crate::ledger::lock::Lock;
use crate::ledger::{AttemptStatus, Record};

/// The expected cost of a run, and suggested ceilings. This is the JSON of `evalbox plan`.
#[derive(Debug, Serialize)]
pub struct Estimate {
    pub format: u32,
    pub runs: u32,
    /// `None` if any stratum has no estimate.
    pub estimate_usd: Option<Usd>,
    pub max_cost_usd: Option<Usd>,
    pub max_attempt_cost_usd: Option<Usd>,
    pub strata: BTreeMap<StratumId, StratumEstimate>,
}

/// The expected cost of one stratum.
#[derive(Debug, Serialize)]
pub struct StratumEstimate {
    pub attempts: u64,
    /// How many of the pilot's tries completed with a known cost without a prompt cache.
    pub pilot_attempts: u64,
    /// `None` if there are no such tries. One stratum is never priced from another.
    pub mean_usd: Option<Usd>,
    pub estimate_usd: Option<Usd>,
    pub max_cost_usd: Option<Usd>,
}

/// The costs seen in a pilot run.
#[derive(Default)]
pub struct Pilot {
    strata: BTreeMap<StratumId, PilotCost>,
    /// The most that any try needed to have reserved.
    largest_reservation: Option<Usd>,
}

#[derive(Default)]
struct PilotCost {
    tries: u64,
    total: Usd,
}

/// Adds half as much again, for cases that cost more than the pilot's did.
fn with_margin(amount: Usd) -> Usd {
    amount.scaled(3, 2).up_to_cents()
}

impl Pilot {
    /// Counts a completed try. A failed one often costs nothing, and would make the run look cheap.
    /// So would one whose replies an interrupted try had paid for.
    pub fn add(&mut self, lock: &Lock, record: &Record) {
        if let Record::Ended(ended) = record
            && ended.status == AttemptStatus::Completed
            && ended.spend.replayed_replies == 0
            && let Some(cost) = ended.spend.cold_cost_usd
        {
            let stratum = &lock.cases[&ended.attempt.case].stratum;
            let seen = self.strata.entry(stratum.clone()).or_default();
            seen.tries += 1;
            seen.total += cost;
            // Under a hard ceiling, the reservation must also cover one request's worst-case price.
            let reservation = cost + ended.spend.largest_bound_usd.unwrap_or_default();
            self.largest_reservation = self.largest_reservation.max(Some(reservation));
        }
    }

    /// Estimates `runs` attempts at each case. `cases` gives the number of cases in each stratum.
    pub fn estimate(&self, cases: &BTreeMap<StratumId, u64>, runs: u32) -> Estimate {
        let reservation = self.largest_reservation.map(with_margin);
        let mut strata = BTreeMap::new();
        for (id, cases) in cases {
            let attempts = cases * u64::from(runs);
            let seen = self.strata.get(id);
            let estimate = seen.map(|seen| seen.total.scaled(attempts, seen.tries));
            let stratum = StratumEstimate {
                attempts,
                pilot_attempts: seen.map_or(0, |seen| seen.tries),
                mean_usd: seen.map(|seen| seen.total.scaled(1, seen.tries)),
                estimate_usd: estimate,
                // The last attempt starts only if a whole reservation still fits.
                max_cost_usd: estimate
                    .zip(reservation)
                    .map(|(estimate, reservation)| with_margin(estimate) + reservation),
            };
            strata.insert(id.clone(), stratum);
        }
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
