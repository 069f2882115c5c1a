//! What one attempt has spent on a model, and what it may still spend.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use crate::base::budget::{Account, Budget, Refusal, Reservation};
use crate::base::money::{Price, Tokens, Usd};

/// A program may exit on the last bytes of a reply, just before that request is settled.
const SETTLE_GRACE: Duration = Duration::from_secs(2);

/// Why the last request did not get a reply.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProviderError {
    RateLimit(Option<Duration>),
    Unavailable,
    Auth,
    Quota,
    /// We refused it, to hold the ceiling.
    Budget,
}

#[derive(Debug, Clone, Default)]
pub struct Metered {
    pub tokens: Tokens,
    /// The price of the replies that were counted.
    pub cost: Usd,
    /// The same, had none hit a prompt cache.
    pub cold_cost: Usd,
    /// `cost`, plus the worst case of each request whose reply was not counted.
    pub charged: Usd,
    pub largest_bound: Option<Usd>,
    /// Some request's real cost is not known.
    pub is_uncertain: bool,
    pub models: BTreeSet<String>,
    pub trouble: Option<ProviderError>,
}

/// How a request that was let through ended.
pub enum Bill {
    /// The provider refused it, or it was never sent.
    Nothing,
    Counted(Tokens),
    Unknown,
}

pub struct Meter {
    /// The attempt's reservation, if the run has a ceiling.
    pub allowance: Option<Usd>,
    budget: Budget,
    metered: Mutex<Metered>,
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
        }
    }

    /// Reserves the most that a request can cost. The error is the amount that is left.
    pub fn reserve(&self, bound: Usd, model: &str) -> Result<Reservation<'_>, Usd> {
        let reservation = self
            .budget
            .reserve(bound)
            .map_err(|refusal| match refusal {
                Refusal::Closed => Usd::ZERO,
                Refusal::NoRoom { left, .. } => left,
            })?;
        let mut metered = self.metered.lock().unwrap();
        metered.largest_bound = metered.largest_bound.max(Some(bound));
        if metered.models.len() < 16 {
            metered.models.insert(crate::base::text::head(model, 200));
        }
        Ok(reservation)
    }

    pub fn settle(&self, reservation: Reservation, price: Option<&Price>, bill: Bill) {
        let mut metered = self.metered.lock().unwrap();
        let charged = match bill {
            Bill::Nothing => Usd::ZERO,
            Bill::Unknown => {
                metered.is_uncertain = true;
                reservation.amount()
            }
            Bill::Counted(tokens) => {
                let cost = |tokens| price.and_then(|price| price.of(tokens)).unwrap_or_default();
                metered.tokens = metered.tokens.plus(tokens);
                metered.cost += cost(tokens);
                metered.cold_cost += cost(tokens.cold());
                metered.is_uncertain |= price.is_none();
                cost(tokens)
            }
        };
        reservation.settle(charged);
    }

    pub fn note(&self, trouble: Option<ProviderError>) {
        self.metered.lock().unwrap().trouble = trouble;
    }

    /// Lets no more requests through. One that is still under way is charged its worst case.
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
