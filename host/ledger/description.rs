//! What a run keeps of each case only so that people can read it. No grade depends on it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::text::head;
use crate::corpus::public::Claim;
use crate::corpus::{CaseId, CaseSummary};

const MAX_TEXT_BYTES: usize = 16 << 10;
/// The keys of a case's `provenance` that are kept.
const PROVENANCE_KEYS: [&str; 4] = ["origin", "source", "fix", "fix_diff"];

pub type Descriptions = BTreeMap<CaseId, CaseDescription>;

/// What the executor was told besides the goal and the diff, and where the case came from.
///
/// It is not part of the case's snapshot, since two runs are compared only on equal snapshots.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseDescription {
    pub acceptance_criteria: Vec<String>,
    pub validation: Vec<Claim>,
    pub context: String,
    pub provenance: BTreeMap<String, String>,
}

impl From<CaseSummary> for CaseDescription {
    fn from(CaseSummary { brief, expect }: CaseSummary) -> Self {
        let entry = |key: &str| Some((key.into(), head(expect.provenance(key)?, MAX_TEXT_BYTES)));
        Self {
            acceptance_criteria: brief.acceptance_criteria,
            validation: brief.validation,
            context: head(&brief.context.unwrap_or_default(), MAX_TEXT_BYTES),
            provenance: PROVENANCE_KEYS.into_iter().filter_map(entry).collect(),
        }
    }
}
