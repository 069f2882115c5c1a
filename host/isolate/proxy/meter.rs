//! Counts what one attempt has spent on a model, and what it may still spend.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::error::ProviderError;
use crate::base::budget::{Account, Budget, Refusal, Reservation};
use crate::base::money::{Tokens, Usd};
use crate::base::text::head;

/// How long to wait for open requests at the end. A program may exit on the last bytes of a reply,
/// just before that request is settled.
const SETTLE_GRACE: Duration = Duration::from_secs(2);
const MAX_MODEL_NAMES: usize = 16;

/// What an attempt's requests used and cost.
#[derive(Debug, Clone, Default)]
pub struct Metered {
    pub tokens: Tokens,
    /// The price of the replies that were counted.
    pub cost: Usd,
    /// What `cost` would be if no request had hit a prompt cache.
    pub cold_cost: Usd,
    /// `cost`, plus the most that each request can have cost whose reply was not counted.
    pub charged: Usd,
    /// The largest worst-case price of any one request.
    pub largest_bound: Option<Usd>,
    /// Whether the real cost of some request is not known.
    pub is_uncertain: bool,
    /// The models that the requests asked for.
    pub models: BTreeSet<String>,
    /// The models that answered, as the replies name them.
    pub answered_models: BTreeSet<String>,
    /// Whether, under a ceiling, the provider billed a request for more than its worst case. The
    /// gateway then lets nothing more through, and the run must stop.
    pub passed_bound: bool,
    /// The last error, unless a request that was sent after it has succeeded.
    pub last_error: Option<ProviderError>,
    /// How long the last reply that failed asked the client to wait.
    pub retry_after: Option<Duration>,
}

/// What to charge for a request that was admitted.
#[derive(Debug, Default)]
pub struct Bill {
    /// The reply's final counts, if it gave any.
    pub tokens: Option<Tokens>,
    pub charged: Usd,
    /// What `charged` would be if the request had not hit a prompt cache.
    pub cold_cost: Usd,
    /// Whether `charged` is only a bound or an estimate.
    pub is_uncertain: bool,
    pub answered_model: Option<String>,
    pub error: Option<ProviderError>,
    pub retry_after: Option<Duration>,
    /// When the request was admitted.
    pub sent_at: Option<Instant>,
}

/// Why a request does not fit in the attempt's reservation.
#[derive(Debug, PartialEq)]
pub enum NoRoom {
    Spent {
        left: Usd,
    },
    /// It would have fitted, but for what the provider's failures were charged.
    LostToOutages,
}

/// The spending of one attempt. Requests reserve their worst case, and then settle.
pub struct Meter {
    /// The attempt's reservation, if the run has a ceiling.
    pub allowance: Option<Usd>,
    budget: Budget,
    metered: Mutex<Metered>,
    /// What was charged for replies that failed through the provider's fault.
    lost_to_outages: Mutex<Usd>,
    /// When a reply last failed.
    failed_at: Mutex<Option<Instant>>,
}

impl Meter {
    pub fn new(allowance: Option<Usd>) -> Self {
        Self {
            allowance,
            budget: Budget::new(Account {
                ceiling: allowance,
                committed: Usd::ZERO,
            }),
            metered: Mutex::default(),
            lost_to_outages: Mutex::default(),
            failed_at: Mutex::default(),
        }
    }

    /// Reserves the most that a request can cost. This may wait for other requests to be settled.
    pub fn reserve(&self, bound: Usd, model: &str) -> Result<Reservation<'_>, NoRoom> {
        let reservation = self
            .budget
            .reserve(bound)
            .map_err(|refusal| match refusal {
                Refusal::Closed => NoRoom::Spent { left: Usd::ZERO },
                Refusal::NoRoom { left, .. }
                    if bound <= left + *self.lost_to_outages.lock().unwrap() =>
                {
                    NoRoom::LostToOutages
                }
                Refusal::NoRoom { left, .. } => NoRoom::Spent { left },
            })?;
        let mut metered = self.metered.lock().unwrap();
        metered.largest_bound = metered.largest_bound.max(Some(bound));
        note_model(&mut metered.models, model);
        Ok(reservation)
    }

    /// Replaces a reservation with what the request cost.
    pub fn settle(&self, reservation: Reservation, bill: Bill) {
        let mut metered = self.metered.lock().unwrap();
        if let Some(tokens) = bill.tokens {
            metered.tokens = metered.tokens.plus(tokens);
            metered.cost += bill.charged;
            metered.cold_cost += bill.cold_cost;
        }
        if let Some(model) = &bill.answered_model {
            note_model(&mut metered.answered_models, model);
        }
        if let Some(ProviderError::Unavailable | ProviderError::RateLimit(_)) = bill.error {
            *self.lost_to_outages.lock().unwrap() += bill.charged;
        }
        metered.is_uncertain |= bill.is_uncertain;
        let mut failed_at = self.failed_at.lock().unwrap();
        if bill.error.is_some() {
            *failed_at = Some(Instant::now());
            metered.last_error = bill.error;
            metered.retry_after = bill.retry_after;
        } else if bill.sent_at >= *failed_at {
            // A request that was already under way cannot have been a retry of the one that failed.
            metered.last_error = None;
        }
        reservation.settle(bill.charged);
    }

    pub fn last_error(&self) -> Option<ProviderError> {
        self.metered.lock().unwrap().last_error
    }

    pub fn set_last_error(&self, error: ProviderError) {
        self.metered.lock().unwrap().last_error = Some(error);
    }

    pub fn note_passed_bound(&self) {
        self.metered.lock().unwrap().passed_bound = true;
    }

    /// Admits no more requests. One that is still under way is charged its worst case.
    pub fn close(&self) -> Metered {
        self.budget.close();
        let is_settled = self.budget.wait_until_settled(SETTLE_GRACE);
        let metered = self.metered.lock().unwrap();
        Metered {
            charged: self.budget.committed(),
            is_uncertain: metered.is_uncertain || !is_settled,
            ..metered.clone()
        }
    }
}

fn note_model(names: &mut BTreeSet<String>, model: &str) {
    if names.len() < MAX_MODEL_NAMES {
        names.insert(head(model, 200));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_later_request_recovers_from_an_error() {
        let meter = Meter::new(None);
        let settle = |error, sent_at| {
            let bill = Bill {
                error,
                sent_at: Some(sent_at),
                ..Bill::default()
            };
            meter.settle(meter.reserve(Usd::ZERO, "m").unwrap(), bill);
            meter.last_error()
        };
        let earlier = Instant::now() - Duration::from_millis(1);
        let outage = Some(ProviderError::Unavailable);
        assert_eq!(settle(outage, earlier), outage);
        assert_eq!(settle(None, earlier), outage);
        assert_eq!(settle(None, Instant::now()), None);
    }

    #[test]
    fn a_lack_of_room_is_the_providers_fault_only_if_its_failures_caused_it() {
        let usd = |text: &str| text.parse::<Usd>().unwrap();
        let spent = || Some(NoRoom::Spent { left: usd("0.4") });
        // The error of a request that was charged $0.60 of $1, and the next request's bound.
        let table = [
            (Some(ProviderError::Unavailable), "0.4", None),
            (
                Some(ProviderError::Unavailable),
                "0.6",
                Some(NoRoom::LostToOutages),
            ),
            (Some(ProviderError::Unavailable), "1.1", spent()),
            (Some(ProviderError::InvalidRequest), "0.6", spent()),
            (None, "0.6", spent()),
        ];
        for (error, bound, refusal) in table {
            let meter = Meter::new(Some(usd("1")));
            let bill = Bill {
                charged: usd("0.6"),
                error,
                ..Bill::default()
            };
            meter.settle(meter.reserve(usd("0.6"), "m").unwrap(), bill);
            assert_eq!(meter.reserve(usd(bound), "m").err(), refusal);
        }
    }
}
