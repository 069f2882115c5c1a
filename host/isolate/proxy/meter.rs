//! Counts what one attempt has spent on a model, and what it may still spend.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use super::error::ProviderError;
use crate::base::budget::{Account, Budget, Refusal, Reservation};
use crate::base::money::{Price, Tokens, Usd};

/// How long to wait for open requests at the end. A program may exit on the last bytes of a reply,
/// just before that request is settled.
const SETTLE_GRACE: Duration = Duration::from_secs(2);

/// What an attempt's requests used and cost.
#[derive(Debug, Clone, Default)]
pub struct Metered {
    pub tokens: Tokens,
    /// The price of the replies that were counted.
    pub cost: Usd,
    /// What `cost` would be if no request had hit a prompt cache.
    pub cold_cost: Usd,
    /// `cost`, plus the worst case of each request whose reply was not counted.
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
    /// The error of the last request, if it had one.
    pub trouble: Option<ProviderError>,
}

/// What to charge for a request that was admitted.
pub enum Bill {
    /// The provider refused it, or it was never sent.
    Nothing,
    /// The reply gave these token counts.
    Counted(Tokens),
    /// It may have been billed, but no counts came back. Its worst case is charged.
    Unknown,
}

/// The spending of one attempt. Requests reserve their worst case, and then settle.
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

    /// Replaces a reservation with what the request cost.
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

    pub fn set_last_error(&self, error: Option<ProviderError>) {
        self.metered.lock().unwrap().trouble = error;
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
