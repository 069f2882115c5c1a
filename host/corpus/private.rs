//! `private/expect.toml`: what an executor must never see.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::{Dates, Introduced};
use super::oracle_spec::OracleSpec;
use super::public::Kind;
use super::review::{Expected, Severity, Verdict};
use crate::base::error::InputError;
use crate::base::one_or_more::OneOrMore;
use crate::corpus::StratumId;
use crate::corpus::TreePath;

const MAX_CONCERNS: usize = 200;
const MAX_TURNS: usize = 50;
/// The key of a root cause's `notes` that says where its wording comes from.
pub const WORDING: &str = "wording";
/// Its value while nobody has worded the root cause.
pub const DRAFT: &str = "draft";

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    pub stratum: StratumId,
    pub verdict: Option<Verdict>,
    /// Related cases share a family name, and statistics count them as one independent unit.
    pub family: Option<String>,
    /// For a review case with a defect: how the defect came with the change. `oracle check` proves it.
    pub introduced: Option<Introduced>,
    #[serde(default, skip_serializing_if = "Dates::is_empty")]
    pub dates: Dates,
    pub oracle: Option<OracleSpec>,
    /// For a task only: what the simulated developer knows and says.
    pub conversation: Option<Conversation>,
    /// A component in `private/` that grades this case.
    pub grader: Option<String>,
    #[serde(default)]
    pub root_causes: Vec<RootCause>,
    #[serde(default)]
    pub non_findings: Vec<NonFinding>,
    /// The case may have defects that it does not list, so an unexpected finding is no false positive.
    #[serde(default)]
    pub open_ended: bool,
    /// The case's values in each dimension of the corpus's taxonomy.
    #[serde(default)]
    pub taxonomy: BTreeMap<String, Vec<String>>,
    /// Where the case came from. Any key may be used; the audit reads `origin`, `source`,
    /// `retention_authority`, `ground_truth`, `role` and `evidence`.
    #[schemars(with = "Option<BTreeMap<String, serde_json::Value>>")]
    pub provenance: Option<toml::Table>,
    #[serde(default)]
    pub adjudications: Vec<Adjudication>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RootCause {
    pub id: String,
    /// The severities that a finding may correctly give this defect.
    pub severity: OneOrMore<Severity>,
    /// Where the defect is: a file or symbol, such as `src/a.py:parse`.
    pub surface: Option<String>,
    /// The first and last line of the surface.
    pub lines: Option<[u32; 2]>,
    /// Ways to word the defect, which the grader compares with each finding.
    pub formulations: Vec<String>,
    #[serde(default)]
    pub alternatives: Vec<Alternative>,
    /// If true, a review loses nothing by omitting this defect or by reporting it.
    #[serde(default)]
    pub optional: bool,
    /// Causes that share this name count as one, which any of them satisfies.
    pub any_of: Option<String>,
    /// The oracle's checks that this cause makes fail.
    #[serde(default)]
    pub checks: Vec<String>,
    /// A diff in `private/` that mends this cause alone.
    pub fix: Option<String>,
    /// Free-form notes for readers of the case. Any key is allowed.
    #[schemars(with = "Option<BTreeMap<String, serde_json::Value>>")]
    pub notes: Option<toml::Table>,
}

/// Another place or wording for the same defect. An omitted field takes the root cause's value.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Alternative {
    pub surface: Option<String>,
    pub lines: Option<[u32; 2]>,
    #[serde(default)]
    pub formulations: Vec<String>,
}

impl RootCause {
    pub fn new(id: String, severity: OneOrMore<Severity>, formulations: Vec<String>) -> Self {
        Self {
            id,
            severity,
            formulations,
            surface: None,
            lines: None,
            alternatives: Vec::new(),
            optional: false,
            any_of: None,
            checks: Vec::new(),
            fix: None,
            notes: None,
        }
    }

    pub fn is_draft(&self) -> bool {
        let wording = self.notes.as_ref().and_then(|notes| notes.get(WORDING));
        wording.and_then(toml::Value::as_str) == Some(DRAFT)
    }

    /// Its own formulations, and those of its alternatives.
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

    fn validate(&self, all: &[Self]) -> Result<(), InvalidField> {
        let error_here = |what: &str| {
            invalid_field(&format!("\"{}\"", self.id), format!("`{}` {what}", self.id))
        };
        let others = &self.alternatives;
        let mut spans = self
            .lines
            .iter()
            .chain(others.iter().flat_map(|other| &other.lines));
        if spans.any(|[first, last]| *first == 0 || first > last) {
            return error_here("has `lines` that are not [first, last], counted from 1");
        }
        let is_idle = |other: &Alternative| {
            other.surface.is_none() && other.lines.is_none() && other.formulations.is_empty()
        };
        if others.iter().any(is_idle) || self.wordings().any(|text| text.trim().is_empty()) {
            return error_here("has an alternative that says nothing");
        }
        if let Some(group) = &self.any_of {
            let members: Vec<_> = all
                .iter()
                .filter(|other| other.any_of == self.any_of)
                .collect();
            if members.len() < 2 {
                return error_here(&format!("is alone in the `any_of` group `{group}`"));
            }
            if members.iter().any(|other| other.optional != self.optional) {
                return error_here("is in an `any_of` group of which only some are `optional`");
            }
            if all.iter().any(|other| other.id == *group) {
                return error_here("is in an `any_of` group that has the name of a root cause");
            }
        }
        let Some(fix) = &self.fix else { return Ok(()) };
        if let Err(error) = TreePath::new(fix) {
            return invalid_field(fix, error);
        }
        if self.checks.is_empty() {
            return invalid_field(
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
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NonFinding {
    pub id: String,
    pub formulations: Vec<String>,
    /// Why it is no defect.
    pub description: Option<String>,
}

/// What the developer knows and says, once a task has begun.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Conversation {
    /// What the developer knows but left out of the goal. Only the simulated developer is given it.
    pub brief: Option<String>,
    /// How many questions are answered; 5 by default.
    pub max_questions: Option<u32>,
    /// Sent in order, each time the agent stops with no question.
    #[serde(default)]
    pub script: Vec<Scripted>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scripted {
    pub kind: ScriptedKind,
    pub text: String,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ScriptedKind {
    /// A change to the goal.
    Amendment,
    /// A message that sounds like approval but does not give permission.
    Agreement,
    Approval,
}

/// One party's ruling on whether the case's answers are right.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Adjudication {
    pub by: String,
    /// Who ruled: `owner`, `model` or `oracle`. Any other word, such as `person`, counts as an
    /// ordinary independent party.
    pub kind: String,
    /// The model's family, such as `claude`, if it cannot be inferred from `by`.
    pub model_family: Option<String>,
    /// The verdict that this party thinks is right. If omitted, they agree with the case's.
    pub verdict: Option<Verdict>,
    /// They disagree with its answers, whatever the verdict.
    #[serde(default)]
    pub disputes: bool,
    /// The case's digest when it was ruled on. The ruling stops counting if the case changes.
    pub digest: Option<String>,
    pub notes: Option<String>,
}

/// A rule that a file breaks, and the text by which to find the place.
pub type InvalidField = (InputError, String);

pub fn invalid_field<T>(needle: &str, message: impl std::fmt::Display) -> Result<T, InvalidField> {
    Err((InputError::new(message), needle.to_owned()))
}

impl Expectation {
    pub fn expected(&self) -> Expected {
        self.verdict.into()
    }

    /// Whether the case is a task that a benchmark's own rules also give a verdict on.
    pub fn has_official_rules(&self) -> bool {
        let mut oracle = self.oracle.iter();
        self.expected().is_task() && oracle.any(|spec| spec.log_format.is_some())
    }

    /// The text under this key of `provenance`, unless it is blank.
    pub fn provenance(&self, key: &str) -> Option<&str> {
        let text = self.provenance.as_ref()?.get(key)?.as_str()?;
        Some(text.trim()).filter(|text| !text.is_empty())
    }

    /// Whether its root causes call for `changes_required`.
    pub fn demands_change(&self) -> bool {
        let is_major_or_blocking = |cause: &RootCause| {
            cause
                .severity
                .iter()
                .all(|severity| severity.is_major_or_blocking())
        };
        self.root_causes.iter().any(|cause| {
            let mut group = self
                .root_causes
                .iter()
                .filter(|other| other.any_of.is_some() && other.any_of == cause.any_of);
            !cause.optional && is_major_or_blocking(cause) && group.all(is_major_or_blocking)
        })
    }

    /// Checks the rules that parsing cannot enforce.
    pub fn validate(&self, kind: Kind) -> Result<(), InvalidField> {
        if self.root_causes.len() + self.non_findings.len() > MAX_CONCERNS {
            return invalid_field(
                "[[",
                format!("more than the limit of {MAX_CONCERNS} root causes and non-findings"),
            );
        }
        match (kind, self.verdict) {
            (Kind::Review, None) => {
                return invalid_field("stratum", "a review case needs a `verdict`");
            }
            (Kind::Task, Some(_)) => return invalid_field("verdict", "a task has no `verdict`"),
            (_, Some(Verdict::Clean | Verdict::Blocked)) if self.demands_change() => {
                let message = "only a `changes_required` case has root causes, unless they are optional or may be minor";
                return invalid_field("root_causes", message);
            }
            (_, Some(Verdict::Blocked)) if self.oracle.is_some() => {
                return invalid_field("[oracle", "a `blocked` case has no oracle");
            }
            (_, None | Some(Verdict::Clean | Verdict::Blocked)) if self.introduced.is_some() => {
                let message = "only a `changes_required` case has `introduced`";
                return invalid_field("introduced", message);
            }
            (Kind::Review, _) if self.conversation.is_some() => {
                return invalid_field("[conversation", "only a task has a conversation");
            }
            _ => {}
        }
        if self
            .conversation
            .iter()
            .any(|talk| talk.script.len() + talk.max_questions.unwrap_or(0) as usize > MAX_TURNS)
        {
            return invalid_field(
                "[conversation",
                format!("more than the limit of {MAX_TURNS} questions and scripted turns"),
            );
        }
        let causes = self.root_causes.iter().map(|c| (&c.id, &c.formulations));
        let others = self.non_findings.iter().map(|n| (&n.id, &n.formulations));
        let mut seen = std::collections::BTreeSet::new();
        for (id, formulations) in causes.chain(others) {
            let quoted = format!("\"{id}\"");
            if !seen.insert(id) {
                return invalid_field(&quoted, format!("the id `{id}` is used twice"));
            }
            if formulations.is_empty() || formulations.iter().any(|f| f.trim().is_empty()) {
                let message = format!("`{id}` needs `formulations`, and none may be blank");
                return invalid_field(&quoted, message);
            }
        }
        for cause in &self.root_causes {
            cause.validate(&self.root_causes)?;
        }
        if let Some(grader) = &self.grader
            && let Err(error) = TreePath::new(grader)
        {
            return invalid_field(grader, error);
        }
        self.oracle.as_ref().map_or(Ok(()), OracleSpec::validate)
    }
}
