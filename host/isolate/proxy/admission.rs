//! Decides whether a request may go to the provider, and prices it before and after.

use std::sync::atomic::Ordering;

use hyper::header::HeaderValue;
use hyper::{HeaderMap, StatusCode};
use serde_json::Value;

use super::allowlist::Inventory;
use super::bound::{BadLimit, Bound, Endpoint};
use super::error::ProviderError;
use super::journal::KeptReply;
use super::message::{Response, api_error};
use super::meter::{Bill, Charge, Meter, NoRoom, RequestNumber};
use super::reply::{ReplyReader, Used};
use super::upstream::Upstream;
use super::{json, usage};
use crate::base::budget::Reservation;
use crate::base::money::{Price, Usd};
use crate::base::text::head;

/// Why a request is refused under a cost ceiling.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the body is not a JSON object")]
    NotJson,
    #[error("{0}, so the request is refused under a ceiling")]
    RepeatedKey(serde_json::Error),
    #[error("{0} under a ceiling")]
    BadLimit(#[from] BadLimit),
    #[error("the model `{0}` has no price, so it is refused under a ceiling")]
    NoPrice(String),
    #[error(
        "the cost of `{}` has no bound, so it is refused under a ceiling; to permit it, set \
         allow_unbounded = ['{}'] for this executor", .0.join("`, `"), .0.join("', '")
    )]
    Unbounded(Vec<String>),
    #[error("this request could cost {bound}, and the attempt has {left} left")]
    TooExpensive { bound: Usd, left: Usd },
    #[error("replies that the provider broke off have used up the attempt's reservation")]
    LostToOutages,
    #[error("the provider billed a request for more than its worst case, so no more are sent")]
    PassedBound,
}

impl Refusal {
    /// Tells the meter whose fault the refusal is, and returns the client's response.
    pub fn report(&self, meter: &Meter) -> Response {
        tracing::debug!("the gateway refused a request to stay under the cost ceiling");
        let (status, error) = match self {
            Self::NotJson => (StatusCode::BAD_REQUEST, ProviderError::InvalidRequest),
            Self::LostToOutages | Self::PassedBound => {
                (StatusCode::SERVICE_UNAVAILABLE, ProviderError::Unavailable)
            }
            // A client that falls back to another model does so because of the error before.
            Self::NoPrice(_) => (
                StatusCode::PAYMENT_REQUIRED,
                meter.last_error().unwrap_or(ProviderError::Budget),
            ),
            _ => (StatusCode::PAYMENT_REQUIRED, ProviderError::Budget),
        };
        meter.set_last_error(error);
        let mut response = api_error(status, self);
        response
            .headers_mut()
            .insert("x-should-retry", HeaderValue::from_static("false"));
        response
    }
}

/// A request whose worst case is reserved.
pub struct Admitted<'a> {
    upstream: &'a Upstream,
    meter: &'a Meter,
    reservation: Reservation<'a>,
    pub endpoint: Endpoint,
    /// `Null` if the body is not JSON, which is admitted only with no ceiling.
    pub request: Value,
    pub bound: Bound,
    /// The name under which the model is priced.
    price_name: Option<String>,
    /// Every price at which the request may be billed.
    prices: Vec<Price>,
    /// Whether a bill over the reservation means that the provider broke its limits.
    is_bounded: bool,
    pub number: RequestNumber,
}

impl<'a> Admitted<'a> {
    /// Reserves the request's worst case. With no ceiling, nothing is refused.
    pub fn new(
        upstream: &'a Upstream,
        meter: &'a Meter,
        endpoint: Endpoint,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Self, Refusal> {
        let request: Value = serde_json::from_slice(body).unwrap_or_default();
        let model = request["model"].as_str().unwrap_or_default();
        let price_name = upstream.prices.name_for(model);
        let inventory = Inventory::of(endpoint, headers, &request);
        let bound = Bound::of(endpoint, &request, &inventory, upstream.max_tokens);
        let has_ceiling = meter.allowance.is_some();
        let bound = if has_ceiling {
            if !request.is_object() {
                return Err(Refusal::NotJson);
            }
            json::check_unique_keys(body).map_err(Refusal::RepeatedKey)?;
            if price_name.is_none() {
                return Err(Refusal::NoPrice(head(model, 200)));
            }
            let refused = inventory.refused(&upstream.allow_unbounded);
            if !refused.is_empty() {
                return Err(Refusal::Unbounded(refused));
            }
            bound?
        } else {
            bound.unwrap_or_default()
        };
        let tier = usage::tier(upstream.api, &request);
        let prices = price_name
            .iter()
            .flat_map(|name| upstream.prices.possible(name, tier));
        let mut prices: Vec<Price> = prices.collect();
        if inventory.has_long_cache() {
            prices.extend(prices.clone().into_iter().map(Price::with_long_cache));
        }
        let worst_case = dearest(&prices, bound.input, bound.output);
        Ok(Self {
            reservation: reserve(upstream, meter, worst_case, model)?,
            number: meter.note_sent(),
            is_bounded: has_ceiling && inventory.unbounded.is_empty(),
            upstream,
            meter,
            endpoint,
            request,
            bound,
            price_name,
            prices,
        })
    }

    /// Settles a request that never left.
    pub fn settle_unsent(self) {
        let bill = Bill {
            error: Some(ProviderError::Unavailable),
            ..Bill::default()
        };
        self.meter.settle(self.number, self.reservation, bill);
    }

    /// Charges what `reply` has shown. One that ended early is an outage, unless the client hung up.
    ///
    /// `kept` goes in the journal if the reply is whole and has no error.
    pub fn settle(self, reply: &ReplyReader, client_hung_up: bool, kept: Option<KeptReply>) {
        let was_cut_short = !reply.is_over() && !client_hung_up;
        let answered_model = reply
            .model
            .as_ref()
            .map(|model| self.upstream.redact(model.as_bytes()));
        let mut bill = Bill {
            error: reply
                .error
                .or(was_cut_short.then_some(ProviderError::Unavailable)),
            retry_after: reply.wait,
            reply: kept.filter(|_| reply.is_over() && reply.error.is_none()),
            charge: Charge {
                asked_model: self.request["model"].as_str().map(|model| head(model, 200)),
                model: answered_model.map(|model| String::from_utf8_lossy(&model).into()),
                ..self.price(reply)
            },
        };
        if let Some(tier) = &reply.tier
            && usage::tier(self.upstream.api, &self.request) != Some(tier)
        {
            self.upstream.prices.note_default_tier(tier);
        }
        if self.is_bounded && bill.charge.amount > self.reservation.amount() {
            tracing::debug!(charged = %bill.charge.amount, "the provider billed past a request's worst case");
            self.upstream.passed_bound.store(true, Ordering::SeqCst);
            bill.charge.passed_bound = true;
        }
        self.meter.settle(self.number, self.reservation, bill);
    }

    fn price(&self, reply: &ReplyReader) -> Charge {
        let prices = &self.upstream.prices;
        // Another model may have answered, which has a price of its own.
        let name = reply
            .model
            .as_ref()
            .filter(|model| prices.has(model) && self.request["model"] != **model);
        let name = name.or(self.price_name.as_ref());
        let tier = reply
            .tier
            .as_deref()
            .or(usage::tier(self.upstream.api, &self.request));
        let rate = name.and_then(|name| prices.at(name, tier));
        let cost = |tokens| {
            let cost = rate.and_then(|rate| {
                rate.price
                    .of_with_long_writes(tokens, reply.long_cache_writes())
            });
            cost.unwrap_or_default()
        };
        let at_most = |amount| Charge {
            amount,
            is_uncertain: true,
            ..Charge::default()
        };
        match reply.used(self.bound) {
            Used::Nothing => Charge::default(),
            Used::Counted(tokens) => Charge {
                tokens: Some(tokens),
                amount: cost(tokens),
                cold_cost: cost(tokens.cold()),
                is_uncertain: rate.is_none_or(|rate| rate.is_assumed),
                ..Charge::default()
            },
            Used::PartlyCounted(tokens) => at_most(cost(tokens)),
            Used::AtMost { input, output } => {
                let reported = rate.map_or(Usd::ZERO, |rate| rate.price.bound(input, output));
                at_most(dearest(&self.prices, input, output).max(reported))
            }
        }
    }
}

fn dearest(prices: &[Price], input: u64, output: u64) -> Usd {
    let costs = prices.iter().map(|price| price.bound(input, output));
    costs.max().unwrap_or_default()
}

fn reserve<'a>(
    upstream: &Upstream,
    meter: &'a Meter,
    bound: Usd,
    model: &str,
) -> Result<Reservation<'a>, Refusal> {
    let reserved = meter.reserve(bound, model);
    // This is checked last, because the reservation may have waited for the request that passed.
    if upstream.passed_bound.load(Ordering::SeqCst) {
        if let Ok(reservation) = reserved {
            reservation.settle(Usd::ZERO);
        }
        meter.note_passed_bound();
        return Err(Refusal::PassedBound);
    }
    reserved.map_err(|no_room| match no_room {
        NoRoom::Spent { left } => Refusal::TooExpensive { bound, left },
        NoRoom::LostToOutages => Refusal::LostToOutages,
    })
}
