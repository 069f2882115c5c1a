//! `private/expect.toml`: what an executor must never see.

use serde::{Deserialize, Serialize};

use super::oracle_spec::OracleSpec;
use super::public::Kind;
use crate::base::one_or_more::OneOrMore;
use crate::base::problem::Problem;
use crate::base::review::{Severity, Verdict};
use crate::base::tree::check_path;

const MAX_CONCERNS: usize = 200;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    pub stratum: String,
    pub verdict: Option<Verdict>,
    pub family: Option<String>,
    pub oracle: Option<OracleSpec>,
    /// A component in `private/` that grades this case.
    pub grader: Option<String>,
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
    /// Those that a finding may rightly give it.
    pub severity: OneOrMore<Severity>,
    pub surface: Option<String>,
    /// The first and last line of the surface.
    pub lines: Option<[u32; 2]>,
    pub formulations: Vec<String>,
    #[serde(default)]
    pub alternatives: Vec<Alternative>,
    /// It is no miss when absent, and no false positive when found.
    #[serde(default)]
    pub optional: bool,
    /// Causes that share this name count as one, which any of them satisfies.
    pub any_of: Option<String>,
    /// The oracle's checks that this cause makes fail.
    #[serde(default)]
    pub checks: Vec<String>,
    /// A diff in `private/` that mends this cause alone.
    pub fix: Option<String>,
}

/// Another way to see the same defect. What it leaves out is the root cause's own.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alternative {
    pub surface: Option<String>,
    pub lines: Option<[u32; 2]>,
    #[serde(default)]
    pub formulations: Vec<String>,
}

impl RootCause {
    /// Its own formulations, and its alternatives'.
    pub fn wordings(&self) -> impl Iterator<Item = &String> {
        let others = self
            .alternatives
            .iter()
            .flat_map(|other| &other.formulations);
        self.formulations.iter().chain(others)
    }

    pub fn surfaces(&self) -> impl Iterator<Item = &String> {
        let others = self.alternatives.iter().flat_map(|other| &other.surface);
        self.surface.iter().chain(others)
    }

    fn validate(&self, all: &[Self]) -> Result<(), Breach> {
        let fault =
            |what: &str| breach(&format!("\"{}\"", self.id), format!("`{}` {what}", self.id));
        let others = &self.alternatives;
        let mut spans = self
            .lines
            .iter()
            .chain(others.iter().flat_map(|other| &other.lines));
        if spans.any(|[first, last]| *first == 0 || first > last) {
            return fault("has `lines` that are not [first, last], counted from 1");
        }
        let is_idle = |other: &Alternative| {
            other.surface.is_none() && other.lines.is_none() && other.formulations.is_empty()
        };
        if others.iter().any(is_idle) || self.wordings().any(|text| text.trim().is_empty()) {
            return fault("has an alternative that says nothing");
        }
        if let Some(group) = &self.any_of {
            let members: Vec<_> = all
                .iter()
                .filter(|other| other.any_of == self.any_of)
                .collect();
            if members.len() < 2 {
                return fault(&format!("is alone in the `any_of` group `{group}`"));
            }
            if members.iter().any(|other| other.optional != self.optional) {
                return fault("is in an `any_of` group of which only some are `optional`");
            }
            if all.iter().any(|other| other.id == *group) {
                return fault("is in an `any_of` group that has the name of a root cause");
            }
        }
        let Some(fix) = &self.fix else { return Ok(()) };
        check_path(fix).or_else(|message| breach(fix, message))?;
        if self.checks.is_empty() {
            return breach(
                fix,
                format!("`{}` has a `fix`, so it must name its `checks`", self.id),
            );
        }
        Ok(())
    }
}

/// The file or symbol of a surface such as `src/a.py:parse`.
pub fn surface_path(surface: &str) -> &str {
    surface
        .split([':', '#'])
        .next()
        .unwrap_or(surface)
        .trim()
        .trim_start_matches("./")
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
        let demands_change = |cause: &RootCause| {
            let mut group = self.root_causes.iter().filter(|other| {
                other.id == cause.id || (cause.any_of.is_some() && other.any_of == cause.any_of)
            });
            !cause.optional
                && group.all(|member| member.severity.iter().all(|severity| severity.is_gating()))
        };
        if self.root_causes.len() + self.non_findings.len() > MAX_CONCERNS {
            return breach(
                "[[",
                format!("more than the limit of {MAX_CONCERNS} root causes and non-findings"),
            );
        }
        match (kind, self.verdict) {
            (Kind::Review, None) => return breach("stratum", "a review case needs a `verdict`"),
            (Kind::Task, Some(_)) => return breach("verdict", "a task has no `verdict`"),
            (_, Some(Verdict::Clean | Verdict::Blocked))
                if self.root_causes.iter().any(demands_change) =>
            {
                let message = "only a `changes_required` case has root causes, unless they are optional or may be minor";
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
            cause.validate(&self.root_causes)?;
        }
        if let Some(grader) = &self.grader {
            check_path(grader).or_else(|message| breach(grader, message))?;
        }
        self.oracle.as_ref().map_or(Ok(()), OracleSpec::validate)
    }
}
