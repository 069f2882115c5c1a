//! Finds the price of a model, by its name or its alias, at a service tier.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use crate::base::money::Price;

/// What a dearer tier is taken to cost if it has no price of its own, as a multiple of the
/// model's price.
const TIER_MULTIPLES: [(&str, u64); 3] = [("priority", 2), ("fast", 6), ("ultrafast", 6)];
/// Claude Code takes this after a model's name, and does not send it.
const LONG_CONTEXT: &str = "[1m]";

/// The user's prices, and what a run has learnt of its provider.
pub struct Prices {
    table: BTreeMap<String, Price>,
    /// The executor's `model`.
    own_model: Option<String>,
    /// The one model that each alias stands for.
    aliases: Mutex<BTreeMap<String, String>>,
    /// The tiers that the provider has used without being asked to.
    default_tiers: Mutex<BTreeSet<String>>,
}

#[derive(Debug, Clone, Copy)]
pub struct TierPrice {
    pub price: Price,
    /// Whether the price comes from [`TIER_MULTIPLES`] and not from the user.
    pub is_assumed: bool,
}

impl Prices {
    pub fn new(table: BTreeMap<String, Price>, own_model: Option<String>) -> Self {
        Self {
            table,
            own_model,
            aliases: Mutex::default(),
            default_tiers: Mutex::default(),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.table.contains_key(name)
    }

    /// The name under which a requested model is priced.
    ///
    /// An alias such as `sonnet` prices only the first model of its family that is asked for,
    /// because another version may be dearer.
    pub fn name_for(&self, model: &str) -> Option<String> {
        let alias = family(model).filter(|family| {
            let mut aliases = self.aliases.lock().unwrap();
            let is_priced = self.has(family) || self.has(&format!("{family}{LONG_CONTEXT}"));
            is_priced && aliases.entry(family.to_string()).or_insert(model.into()) == model
        });
        let names = [Some(model), alias].into_iter().flatten();
        let mut names = names.map(|name| {
            let long = format!("{name}{LONG_CONTEXT}");
            if self.own_model.as_ref() == Some(&long) {
                long
            } else {
                name.to_owned()
            }
        });
        names.find(|name| self.has(name))
    }

    /// The price under `name@tier`, or else the one under `name`, raised if the tier is dearer.
    pub fn at(&self, name: &str, tier: Option<&str>) -> Option<TierPrice> {
        if let Some(price) = tier.and_then(|tier| self.table.get(&format!("{name}@{tier}"))) {
            return Some(TierPrice {
                price: *price,
                is_assumed: false,
            });
        }
        let multiple = TIER_MULTIPLES
            .iter()
            .find(|(dearer, _)| tier == Some(dearer));
        Some(TierPrice {
            price: self
                .table
                .get(name)?
                .times(multiple.map_or(1, |(_, by)| *by)),
            is_assumed: multiple.is_some(),
        })
    }

    /// Every price at which a request that asks for `tier` may be billed. If it leaves the tier to
    /// the provider, that includes each tier which has a price.
    pub fn possible(&self, name: &str, tier: Option<&str>) -> Vec<Price> {
        let seen = self.default_tiers.lock().unwrap();
        let priced = self.table.keys().filter(|_| tier.is_none());
        let priced = priced.filter_map(|key| key.strip_prefix(name)?.strip_prefix('@'));
        let tiers = seen.iter().map(String::as_str).chain(priced).map(Some);
        let tiers = tiers.chain([tier, None]);
        tiers
            .filter_map(|tier| Some(self.at(name, tier)?.price))
            .collect()
    }

    /// Notes that the provider chose this tier itself, and so may again.
    pub fn note_default_tier(&self, tier: &str) {
        if TIER_MULTIPLES.iter().any(|(dearer, _)| tier == *dearer) {
            self.default_tiers.lock().unwrap().insert(tier.to_owned());
        }
    }
}

/// `sonnet`, for an id such as `claude-sonnet-5-6` or `claude-3-7-sonnet-20250219`.
fn family(model: &str) -> Option<&str> {
    let parts = model.strip_prefix("claude-")?.split('-');
    let mut words = parts.filter(|part| part.parse::<u64>().is_err());
    words.next().filter(|_| words.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each name with its price of input.
    fn prices(table: &[(&str, u32)], own_model: &str) -> Prices {
        let price = |input| toml::from_str(&format!("input = {input}\noutput = 0")).unwrap();
        let table = table
            .iter()
            .map(|(name, input)| (name.to_string(), price(input)));
        Prices::new(table.collect(), Some(own_model.into()))
    }

    #[test]
    fn an_alias_prices_one_model_of_its_family() {
        let prices = prices(&[("sonnet", 3), ("claude-sonnet-4", 9)], "sonnet");
        let table = [
            ("claude-opus-5", None),
            ("claude-sonnet-5-pro", None),
            ("claude-sonnet-5-6", Some("sonnet")),
            ("claude-sonnet-5-5", None),
            ("claude-sonnet-4", Some("claude-sonnet-4")),
            ("claude-sonnet-5-6", Some("sonnet")),
        ];
        for (model, name) in table {
            assert_eq!(prices.name_for(model).as_deref(), name, "{model}");
        }
    }

    #[test]
    fn the_long_context_suffix_is_part_of_the_name() {
        for own in ["opus[1m]", "claude-opus-5[1m]"] {
            let prices = prices(&[(own, 9), ("opus", 5)], own);
            assert_eq!(prices.name_for("claude-opus-5").unwrap(), own);
        }
    }

    #[test]
    fn a_request_is_bounded_at_each_tier_that_it_may_get() {
        let prices = prices(&[("a", 1), ("b", 1), ("b@priority", 3)], "a");
        let dearest = |name, tier| {
            let inputs = prices
                .possible(name, tier)
                .into_iter()
                .map(|price| price.input);
            f64::from(inputs.max().unwrap())
        };
        assert_eq!(
            [dearest("a", None), dearest("a", Some("priority"))],
            [1.0, 2.0]
        );
        assert_eq!(
            [dearest("b", None), dearest("b", Some("default"))],
            [3.0, 1.0]
        );
        prices.note_default_tier("priority");
        assert_eq!(dearest("a", None), 2.0);
    }
}
