//! The `[[waivers]]` of `corpus.toml`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::CaseId;

/// Accepts what one rule of the audit finds. Reports of runs show it, with its reason.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    /// The rule's code, such as `secret`.
    pub rule: String,
    /// Why its findings do no harm.
    pub reason: String,
    /// The cases that it covers. With none, it covers all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub cases: Vec<CaseId>,
}

impl Waiver {
    /// `case` is `None` for a finding about a whole stratum.
    pub fn covers(&self, rule: &str, case: Option<&CaseId>) -> bool {
        self.rule == rule
            && (self.cases.is_empty() || case.is_some_and(|id| self.cases.contains(id)))
    }
}
