//! Reads what an executor says that a call used. An odd `usage` never costs the answer.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::words::Fields;
use crate::base::money::{Tokens, Usd};
use crate::ledger::{Repair, Repairs};

/// What an executor says that a call used.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    #[serde(flatten)]
    pub tokens: Tokens,
    pub cost_usd: Option<Usd>,
}

impl Usage {
    /// What cannot be read is unknown. So is every count if one is, since the rest would give too
    /// low a price.
    pub(super) fn read(value: &Value, repairs: &mut Repairs) -> Self {
        if let Ok(usage) = Option::<Self>::deserialize(value) {
            return usage.unwrap_or_default();
        }
        repairs.note(Repair::Usage);
        let Some(mut fields) = value.as_object().map(Fields::new) else {
            return Self::default();
        };
        let mut take = |name| fields.take(name, &mut Repairs::default(), Some);
        let cost_usd = take("costusd").and_then(|cost| digits_of(cost).parse().ok());
        let mut are_all_read = true;
        let mut count = |name| {
            let number = digits_of(take(name)?).parse::<f64>().ok();
            let number = number.filter(|number| *number >= 0.0 && number.is_finite());
            are_all_read &= number.is_some();
            number.map(|number| number.ceil() as u64)
        };
        let tokens = Tokens {
            input_tokens: count("inputtokens"),
            output_tokens: count("outputtokens"),
            cache_read_tokens: count("cachereadtokens"),
            cache_write_tokens: count("cachewritetokens"),
        };
        Self {
            tokens: if are_all_read {
                tokens
            } else {
                Tokens::default()
            },
            cost_usd,
        }
    }
}

/// The text of a number, whether or not it was written in quotes.
fn digits_of(value: &Value) -> String {
    value.to_string().trim_matches('"').to_owned()
}
