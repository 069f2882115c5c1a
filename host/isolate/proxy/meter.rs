//! Counts what one attempt has spent on a model, and what it may still spend.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::error::ProviderError;
use super::journal::{Journal, KeptReply};
use crate::base::budget::{Account, Budget, Refusal, Reservation};
use crate::base::money::{Tokens, Usd};
use crate::base::stopwatch::Stopwatch;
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
    /// How many requests may have been billed, and ended before their replies gave final counts.
    pub uncounted_requests: u64,
    /// How many requests were answered from the journal. An earlier try was charged for those.
    pub replayed_replies: u64,
    /// For how long the provider had sent nothing on a request that was still open at the end.
    /// A request does not count if one that was sent after it has succeeded.
    pub silence: Duration,
}

impl Metered {
    /// Adds all that one request used, except to `charged`.
    pub(super) fn add(&mut self, charge: &Charge) {
        match charge.tokens {
            Some(tokens) => {
                self.tokens = self.tokens.plus(tokens);
                self.cost += charge.amount;
                self.cold_cost += charge.cold_cost;
            }
            None => self.uncounted_requests += u64::from(charge.is_uncertain),
        }
        if let Some(model) = &charge.model {
            note_model(&mut self.answered_models, model);
        }
        if let Some(model) = &charge.asked_model {
            note_model(&mut self.models, model);
        }
        self.is_uncertain |= charge.is_uncertain;
        self.passed_bound |= charge.passed_bound;
    }

    /// Adds requests that were sent, and of which nothing more is known.
    pub(super) fn add_unsettled(&mut self, requests: u64) {
        self.uncounted_requests += requests;
        self.is_uncertain |= requests > 0;
    }
}

/// What one request used and cost. A journal stores it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Charge {
    /// The reply's final counts, if it gave any.
    pub tokens: Option<Tokens>,
    pub amount: Usd,
    /// What `amount` would be if the request had not hit a prompt cache.
    pub cold_cost: Usd,
    /// Whether `amount` is only a bound or an estimate.
    pub is_uncertain: bool,
    pub asked_model: Option<String>,
    /// The model that answered.
    pub model: Option<String>,
    /// Whether, under a ceiling, `amount` is more than the request's worst case.
    pub passed_bound: bool,
}

/// How a request that was admitted has ended.
#[derive(Debug, Default)]
pub struct Bill {
    pub charge: Charge,
    pub error: Option<ProviderError>,
    pub retry_after: Option<Duration>,
    /// The reply, if a later try may be given it.
    pub reply: Option<KeptReply>,
}

/// Tells an attempt's requests apart, and orders them by when they were sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequestNumber(u64);

/// The requests that have been sent.
#[derive(Default)]
struct Requests {
    sent: u64,
    /// Those that are not settled, each with the time for which it has waited for the provider.
    open: BTreeMap<RequestNumber, Option<Stopwatch>>,
    /// How many had been sent when a reply last failed.
    sent_before_failure: u64,
    latest_success: Option<RequestNumber>,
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
    /// What earlier tries paid for the replies that were given again.
    replayed: Mutex<Usd>,
    requests: Mutex<Requests>,
    pub journal: Option<Arc<Journal>>,
}

impl Meter {
    pub fn new(allowance: Option<Usd>, journal: Option<Arc<Journal>>) -> Self {
        Self {
            allowance,
            budget: Budget::new(Account {
                ceiling: allowance,
                committed: Usd::ZERO,
            }),
            metered: Mutex::default(),
            lost_to_outages: Mutex::default(),
            replayed: Mutex::default(),
            requests: Mutex::default(),
            journal,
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

    /// Notes that a request whose worst case is reserved is about to leave.
    pub fn note_sent(&self) -> RequestNumber {
        if let Some(journal) = &self.journal {
            journal.note_sent();
        }
        let mut requests = self.requests.lock().unwrap();
        requests.sent += 1;
        let request = RequestNumber(requests.sent);
        requests.open.insert(request, Some(Stopwatch::start()));
        request
    }

    /// Notes that a request begins to wait for more from the provider, or has stopped waiting.
    pub fn set_waiting(&self, request: RequestNumber, is_waiting: bool) {
        if let Some(waiting) = self.requests.lock().unwrap().open.get_mut(&request) {
            *waiting = is_waiting.then(Stopwatch::start);
        }
    }

    /// Replaces a reservation with what the request cost.
    pub fn settle(&self, request: RequestNumber, reservation: Reservation, bill: Bill) {
        if let Some(journal) = &self.journal {
            journal.note_settled(&bill.charge, bill.reply);
        }
        let mut metered = self.metered.lock().unwrap();
        metered.add(&bill.charge);
        if let Some(ProviderError::Unavailable | ProviderError::RateLimit(_)) = bill.error {
            *self.lost_to_outages.lock().unwrap() += bill.charge.amount;
        }
        let mut requests = self.requests.lock().unwrap();
        requests.open.remove(&request);
        if bill.error.is_some() {
            requests.sent_before_failure = requests.sent;
            metered.last_error = bill.error;
            metered.retry_after = bill.retry_after;
        } else {
            requests.latest_success = requests.latest_success.max(Some(request));
            // A request that was already under way cannot have been a retry of the one that failed.
            if request.0 > requests.sent_before_failure {
                metered.last_error = None;
            }
        }
        reservation.settle(bill.charge.amount);
    }

    /// Notes that a request was answered from the journal. It takes its room in the reservation, so
    /// that an attempt gains no more to spend by being interrupted.
    pub fn note_replayed(&self, charge: &Charge) {
        if let Ok(reservation) = self.budget.reserve(charge.amount) {
            *self.replayed.lock().unwrap() += charge.amount;
            reservation.settle(charge.amount);
        }
        let mut metered = self.metered.lock().unwrap();
        metered.replayed_replies += 1;
        metered.last_error = None;
        if let Some(model) = &charge.model {
            note_model(&mut metered.answered_models, model);
        }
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
        let silence = self.silence();
        let is_settled = self.budget.wait_until_settled(SETTLE_GRACE);
        let so_far = self.metered.lock().unwrap();
        let replayed = *self.replayed.lock().unwrap();
        let mut metered = Metered {
            charged: self.budget.committed().saturating_sub(replayed),
            is_uncertain: so_far.is_uncertain || !is_settled,
            silence,
            ..so_far.clone()
        };
        metered.add_unsettled(self.requests.lock().unwrap().open.len() as u64);
        metered
    }

    /// See [`Metered::silence`].
    fn silence(&self) -> Duration {
        let requests = self.requests.lock().unwrap();
        let open = requests.open.iter();
        open.filter(|(request, _)| Some(**request) > requests.latest_success)
            .filter_map(|(_, waiting)| waiting.map(Stopwatch::elapsed))
            .max()
            .unwrap_or_default()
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
        let meter = Meter::new(None, None);
        let settle = |error, request| {
            let bill = Bill {
                error,
                ..Bill::default()
            };
            meter.settle(request, meter.reserve(Usd::ZERO, "m").unwrap(), bill);
            meter.last_error()
        };
        let [first, second] = [(); 2].map(|()| meter.note_sent());
        let outage = Some(ProviderError::Unavailable);
        assert_eq!(settle(outage, first), outage);
        assert_eq!(settle(None, second), outage);
        assert_eq!(settle(None, meter.note_sent()), None);
    }

    #[test]
    fn silence_counts_while_the_provider_is_awaited_and_no_later_request_has_succeeded() {
        let meter = Meter::new(None, None);
        let hung = meter.note_sent();
        std::thread::sleep(Duration::from_millis(2));
        assert!(!meter.silence().is_zero());
        meter.set_waiting(hung, false);
        assert!(meter.silence().is_zero());
        meter.set_waiting(hung, true);
        let reservation = meter.reserve(Usd::ZERO, "m").unwrap();
        meter.settle(meter.note_sent(), reservation, Bill::default());
        assert!(meter.silence().is_zero());
    }

    #[test]
    fn a_reply_given_again_takes_its_room_and_is_not_charged() {
        let usd = |text: &str| text.parse::<Usd>().unwrap();
        let meter = Meter::new(Some(usd("1")), None);
        meter.note_replayed(&Charge {
            amount: usd("0.6"),
            ..Charge::default()
        });
        assert!(meter.reserve(usd("0.6"), "m").is_err());
        assert_eq!(meter.close().charged, Usd::ZERO);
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
            let meter = Meter::new(Some(usd("1")), None);
            let bill = Bill {
                charge: Charge {
                    amount: usd("0.6"),
                    ..Charge::default()
                },
                error,
                ..Bill::default()
            };
            let reservation = meter.reserve(usd("0.6"), "m").unwrap();
            meter.settle(meter.note_sent(), reservation, bill);
            assert_eq!(meter.reserve(usd(bound), "m").err(), refusal);
        }
    }
}
