//! Adds up what the calls of one attempt at a task cost.

use crate::base::money::{Usd, add_known};
use crate::ledger::Spend;

/// The running total of the agent's and the developer's calls, which share one reservation.
pub(super) struct AttemptSpend {
    reservation: Option<Usd>,
    total: Spend,
    calls: usize,
    /// Whether some call has an unknown cost that no proxy limited.
    has_unbounded_call: bool,
}

impl AttemptSpend {
    pub fn new(reservation: Option<Usd>) -> Self {
        Self {
            reservation,
            total: Spend::default(),
            calls: 0,
            has_unbounded_call: false,
        }
    }

    /// What is left of the reservation, if there is one.
    pub fn remaining(&self) -> Option<Usd> {
        Some(self.reservation?.saturating_sub(self.total.charged_usd))
    }

    pub fn is_over_reservation(&self) -> bool {
        self.reservation
            .is_some_and(|reserved| self.total.charged_usd > reserved)
    }

    pub fn passed_bound(&self) -> bool {
        self.total.passed_bound
    }

    pub fn add(&mut self, call: Spend, went_through_proxy: bool) {
        let is_first = self.calls == 0;
        self.calls += 1;
        // If the cost of any call is unknown, so is the total.
        let add_cost = |sum: Option<Usd>, cost: Option<Usd>| {
            if is_first { cost } else { Some(sum? + cost?) }
        };
        let total = &mut self.total;
        total.cost_usd = add_cost(total.cost_usd, call.cost_usd);
        total.cold_cost_usd = add_cost(total.cold_cost_usd, call.cold_cost_usd);
        if call.cost_usd.is_none() && !went_through_proxy {
            // Charging the reservation now would leave nothing for later turns, so `finish` does it.
            self.has_unbounded_call = true;
        } else {
            total.charged_usd += call.charged_usd;
        }
        total.tokens = total.tokens.plus(call.tokens);
        total.largest_bound_usd =
            add_known(total.largest_bound_usd, call.largest_bound_usd, Usd::max);
        total.models.extend(call.models);
        total.models.sort();
        total.models.dedup();
        total.answered_models.extend(call.answered_models);
        total.answered_models.sort();
        total.answered_models.dedup();
        total.passed_bound |= call.passed_bound;
        total.uncounted_requests += call.uncounted_requests;
        total.replayed_replies += call.replayed_replies;
    }

    /// The total. An attempt with an unbounded call is charged at least its reservation.
    pub fn finish(mut self) -> Spend {
        if self.has_unbounded_call {
            let reserved = self.reservation.unwrap_or_default();
            self.total.charged_usd = self.total.charged_usd.max(reserved);
        }
        self.total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usd(text: &str) -> Option<Usd> {
        text.parse().ok()
    }

    #[test]
    fn an_unknown_cost_is_charged_the_reservation_once_and_at_the_end() {
        // Each call's cost, then what is left of $1, the total cost, and the charge.
        let table = [
            (["0.1", "0.2"], "0.7", "0.3", "0.3"),
            (["", "0.2"], "0.8", "", "1"),
            (["", ""], "1", "", "1"),
            (["", "1.5"], "0", "", "1.5"),
        ];
        for (costs, remaining, cost, charged) in table {
            let mut spend = AttemptSpend::new(usd("1"));
            for cost in costs.map(usd) {
                let call = Spend {
                    cost_usd: cost,
                    charged_usd: cost.or(spend.remaining()).unwrap(),
                    ..Spend::default()
                };
                spend.add(call, false);
            }
            assert_eq!(spend.remaining(), usd(remaining));
            let total = spend.finish();
            assert_eq!(total.cost_usd, usd(cost));
            assert_eq!(Some(total.charged_usd), usd(charged));
        }
    }
}
