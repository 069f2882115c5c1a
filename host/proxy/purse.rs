//! What one attempt has spent on a model, and what it may still spend.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use crate::base::money::{Price, Tokens, Usd};

const LAST_WORD: Duration = Duration::from_secs(2);

/// Why the last request did not get a reply.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trouble {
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
    /// The worst cases of requests that are under way, or whose replies were not counted.
    pub bounds: Usd,
    pub largest_bound: Option<Usd>,
    /// Some request's real cost is not known.
    pub is_uncertain: bool,
    pub models: BTreeSet<String>,
    pub trouble: Option<Trouble>,
}

#[derive(Default)]
struct Account {
    metered: Metered,
    under_way: usize,
    closed: bool,
}

pub struct Purse {
    pub allowance: Option<Usd>,
    account: Mutex<Account>,
    settled: Condvar,
}

/// How a request that was let through ended.
pub enum Bill {
    /// The provider refused it, or it was never sent.
    Nothing,
    Counted(Tokens),
    Unknown,
}

impl Purse {
    pub fn new(allowance: Option<Usd>) -> Self {
        Self {
            allowance,
            account: Mutex::default(),
            settled: Condvar::new(),
        }
    }

    /// Holds `bound` for a request, waiting while others hold what it needs. The error is what is left.
    pub fn hold(&self, bound: Usd, model: &str) -> Result<(), Usd> {
        let left = |account: &Account| {
            let used = account.metered.cost + account.metered.bounds;
            self.allowance
                .map(|allowance| allowance.saturating_sub(used))
                .filter(|left| *left < bound)
        };
        let must_wait = |account: &mut Account| {
            left(account).is_some() && account.under_way > 0 && !account.closed
        };
        let mut account = self
            .settled
            .wait_while(self.account.lock().unwrap(), must_wait)
            .unwrap();
        if let Some(left) = left(&account).or(account.closed.then_some(Usd::ZERO)) {
            return Err(left);
        }
        account.under_way += 1;
        account.metered.bounds += bound;
        account.metered.largest_bound = account.metered.largest_bound.max(Some(bound));
        if account.metered.models.len() < 16 {
            account
                .metered
                .models
                .insert(crate::base::text::head(model, 200));
        }
        Ok(())
    }

    pub fn settle(&self, bound: Usd, price: Option<&Price>, bill: Bill) {
        let mut account = self.account.lock().unwrap();
        account.under_way -= 1;
        let metered = &mut account.metered;
        if !matches!(bill, Bill::Unknown) {
            metered.bounds = metered.bounds.saturating_sub(bound);
        }
        match bill {
            Bill::Nothing => {}
            Bill::Unknown => metered.is_uncertain = true,
            Bill::Counted(tokens) => {
                let cost = |tokens| price.and_then(|price| price.of(tokens)).unwrap_or_default();
                metered.tokens = metered.tokens.plus(tokens);
                metered.cost += cost(tokens);
                metered.cold_cost += cost(tokens.cold());
                metered.is_uncertain |= price.is_none();
            }
        }
        self.settled.notify_all();
    }

    pub fn note(&self, trouble: Option<Trouble>) {
        self.account.lock().unwrap().metered.trouble = trouble;
    }

    /// Lets nothing more through. A program may exit on a reply's last word, just before that
    /// is settled, so there is a short wait. A request still under way stays charged at its bound.
    pub fn close(&self) -> Metered {
        let mut account = self.account.lock().unwrap();
        account.closed = true;
        self.settled.notify_all();
        let waited = self
            .settled
            .wait_timeout_while(account, LAST_WORD, |account| account.under_way > 0);
        let (mut account, _) = waited.unwrap();
        account.metered.is_uncertain |= account.under_way > 0;
        account.metered.clone()
    }
}
