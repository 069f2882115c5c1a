//! `private/expect.toml`: what an executor must never see.

use serde::{Deserialize, Serialize};

use super::oracle_spec::OracleSpec;
use super::public::Kind;
use crate::base::problem::Problem;
use crate::base::review::{Severity, Verdict};
use crate::base::tree::check_path;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    pub stratum: String,
    pub verdict: Option<Verdict>,
    pub family: Option<String>,
    pub oracle: Option<OracleSpec>,
    #[serde(default)]
    pub root_causes: Vec<RootCause>,
    #[serde(default)]
    pub non_findings: Vec<NonFinding>,
    /// Where the case came from, in the author's own keys.
    pub provenance: Option<toml::Table>,
    #[serde(default)]
    pub adjudications: Vec<Adjudication>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RootCause {
    pub id: String,
    pub severity: Severity,
    pub surface: Option<String>,
    pub formulations: Vec<String>,
    /// The oracle's checks that this cause makes fail.
    #[serde(default)]
    pub checks: Vec<String>,
    /// A diff in `private/` that mends this cause alone.
    pub fix: Option<String>,
}

/// A concern that a reviewer may fairly raise, though it is no defect.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NonFinding {
    pub id: String,
    pub formulations: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adjudication {
    pub by: String,
    pub kind: String,
    pub notes: Option<String>,
}

/// A rule that a file breaks, and the text by which to find the place.
pub type Breach = (Problem, String);

pub fn breach<T>(needle: &str, message: impl std::fmt::Display) -> Result<T, Breach> {
    Err((Problem::new(message), needle.to_owned()))
}

impl Expectation {
    /// The rules that the types alone do not hold.
    pub fn validate(&self, kind: Kind) -> Result<(), Breach> {
        match (kind, self.verdict) {
            (Kind::Review, None) => return breach("stratum", "a review case needs a `verdict`"),
            (Kind::Task, Some(_)) => return breach("verdict", "a task has no `verdict`"),
            (_, Some(Verdict::Clean | Verdict::Blocked)) if !self.root_causes.is_empty() => {
                let message = "only a `changes_required` case has root causes";
                return breach("root_causes", message);
            }
            (_, Some(Verdict::Blocked)) if self.oracle.is_some() => {
                return breach("[oracle", "a `blocked` case has no oracle");
            }
            _ => {}
        }
        let causes = self.root_causes.iter().map(|c| (&c.id, &c.formulations));
        let others = self.non_findings.iter().map(|n| (&n.id, &n.formulations));
        let mut seen = std::collections::BTreeSet::new();
        for (id, formulations) in causes.chain(others) {
            let quoted = format!("\"{id}\"");
            if !seen.insert(id) {
                return breach(&quoted, format!("the id `{id}` is used twice"));
            }
            if formulations.is_empty() || formulations.iter().any(|f| f.trim().is_empty()) {
                let message = format!("`{id}` needs `formulations`, and none may be blank");
                return breach(&quoted, message);
            }
        }
        for cause in &self.root_causes {
            let Some(fix) = &cause.fix else { continue };
            check_path(fix).or_else(|message| breach(fix, message))?;
            if cause.checks.is_empty() {
                let message = format!("`{}` has a `fix`, so it must name its `checks`", cause.id);
                return breach(fix, message);
            }
        }
        self.oracle.as_ref().map_or(Ok(()), OracleSpec::validate)
    }
}
