//! What the audit reports. These types are the JSON of `evalbox audit`.

use std::path::PathBuf;

use serde::Serialize;

use crate::base::digest::Digest;
use crate::corpus::{CaseId, StratumId};

/// The name of a rule, such as `bad-patch`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Code(pub(super) &'static str);

/// How serious a finding is. Only an error fails the audit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
}

/// One place where a corpus breaks a rule.
#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    /// `None` if it concerns a whole stratum.
    pub case: Option<CaseId>,
    /// `None` if the case is too broken to tell its stratum.
    pub stratum: Option<StratumId>,
    pub code: Code,
    pub level: Level,
    pub file: PathBuf,
    pub line: Option<usize>,
    pub message: String,
    /// The reason of the corpus's waiver, which has made it a warning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waived: Option<String>,
    /// For a leak into a payload, the digest of that payload.
    #[serde(skip)]
    pub payload: Option<Digest>,
}

impl Finding {
    /// Lowers the finding to a warning, unless the rule is certain of it.
    pub(super) fn warning_unless(mut self, is_certain: bool) -> Self {
        if !is_certain {
            self.level = Level::Warning;
        }
        self
    }
}
