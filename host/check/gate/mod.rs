//! The gate: what a stratum must have before its results count as scores.

pub mod leaks;
mod parties;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use self::parties::OracleEvidence;
pub use self::parties::Reviewer;
use super::audit::{Audit, Finding, Level};
use super::oracle::{Decision, Depth, Proof, decide};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::parallel::try_map;
use crate::base::text::{count, name_of};
use crate::corpus::{Case, CaseId, Class, Corpus, GroundTruth, Selection, Stratum, StratumId};
use crate::runner::Runtimes;

/// How many unmet requirements the error for a refused stratum lists.
const MAX_SHOWN: usize = 10;

/// Whether one stratum may be scored. This is the JSON of `evalbox status`.
#[derive(Debug, Serialize)]
pub struct Standing {
    /// Whether `corpus.toml` declares it to be scored.
    pub scored: bool,
    /// Whether it meets every requirement.
    pub scorable: bool,
    pub ground_truth: GroundTruth,
    /// How many cases it has of each class.
    pub classes: BTreeMap<Class, usize>,
    /// For each case, the digest that a ruling on it must cite.
    pub digests: BTreeMap<CaseId, Digest>,
    /// The requirements that it does not meet.
    pub lacks: Vec<Requirement>,
}

/// A requirement that a case or a stratum does not meet.
#[derive(Debug, Serialize)]
pub struct Requirement {
    /// `None` if it concerns the whole stratum.
    pub case: Option<CaseId>,
    pub code: Code,
    pub message: String,
}

/// The kinds of requirement, in the order in which they are listed. `docs/audit.md` explains each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    Audit,
    Oracle,
    Disagreement,
    Owner,
    Adjudications,
    Minimum,
}

/// Holds the strata of a corpus to the requirements for scoring.
pub struct Gate<'a> {
    pub corpus: &'a Corpus,
    /// The folder of skills to use in place of the corpus's own.
    pub skill_root: Option<&'a Path>,
    pub runtimes: &'a Runtimes,
    pub reviewer: Reviewer,
}

/// One case's part in the standing of its stratum.
struct CaseStanding {
    id: CaseId,
    class: Class,
    digest: Digest,
    unmet: Vec<(Code, String)>,
}

impl Gate<'_> {
    /// Fails unless each of these strata may be scored.
    pub fn admit<'s>(&self, strata: impl IntoIterator<Item = &'s StratumId>) -> Result<()> {
        for (id, standing) in self.standings(strata)? {
            if standing.scorable {
                continue;
            }
            let mut message = format!("the stratum `{id}` is scored, but may not be");
            for unmet in standing.lacks.iter().take(MAX_SHOWN) {
                let whose = unmet.case.as_deref().unwrap_or(&id);
                message += &format!("\n{whose}: {}", unmet.message);
            }
            let hint = "`evalbox status` shows all that it lacks; \
                with `scored = false` it can be run as it is";
            let error = InputError::in_file(&self.corpus.path, message);
            return Err(error.hint(hint).into());
        }
        Ok(())
    }

    /// The standing of each of these strata. All of a stratum's cases count, whichever are to run.
    pub fn standings<'s>(
        &self,
        strata: impl IntoIterator<Item = &'s StratumId>,
    ) -> Result<BTreeMap<StratumId, Standing>> {
        let audit = Audit {
            corpus: self.corpus,
            skill_root: self.skill_root,
            as_scored: true,
            jobs: self.runtimes.settings.jobs,
        };
        // Other strata are audited too, since a case may share its source with one of theirs.
        let findings = audit.run(&self.corpus.ids)?;
        let mut standings = BTreeMap::new();
        for id in strata {
            standings.insert(id.clone(), self.standing(id, &findings)?);
        }
        Ok(standings)
    }

    fn standing(&self, id: &StratumId, findings: &[Finding]) -> Result<Standing> {
        tracing::info!(stratum = ?id, "checking whether the stratum may be scored");
        let stratum = &self.corpus.manifest.strata[id];
        let selection = Selection {
            strata: vec![id.clone()],
            ..Selection::default()
        };
        let ids = self.corpus.select(&selection).unwrap_or_default();
        let cases = try_map(&ids, self.runtimes.settings.jobs, |id| {
            self.case_standing(id)
        })?;

        let mut unmet = audit_errors(id, findings);
        let mut classes = BTreeMap::new();
        let mut digests = BTreeMap::new();
        for case in cases.into_iter().flatten() {
            *classes.entry(case.class).or_default() += 1;
            digests.insert(case.id.clone(), case.digest);
            unmet.extend(case.unmet.into_iter().map(|(code, message)| Requirement {
                case: Some(case.id.clone()),
                code,
                message,
            }));
        }
        let mut shortfalls = unmet_minima(stratum, &classes);
        if ids.is_empty() {
            shortfalls.push("it has no case".into());
        }
        unmet.extend(shortfalls.into_iter().map(|message| Requirement {
            case: None,
            code: Code::Minimum,
            message,
        }));
        unmet.sort_by(|a, b| (&a.case, a.code).cmp(&(&b.case, b.code)));
        Ok(Standing {
            scored: stratum.scored,
            scorable: unmet.is_empty(),
            ground_truth: stratum.ground_truth,
            classes,
            digests,
            lacks: unmet,
        })
    }

    /// Returns `None` for a case that cannot be read, which the audit has already reported.
    fn case_standing(&self, id: &CaseId) -> Result<Option<CaseStanding>> {
        let Ok(case) = self.corpus.load(id) else {
            return Ok(None);
        };
        let Ok(digest) = case.digest() else {
            return Ok(None);
        };
        let decision = decide(self.runtimes, &case, Depth::default())?;
        let evidence = oracle_evidence(&case, &decision);
        let mut unmet = parties::unmet_requirements(&case.expect, digest, evidence, &self.reviewer);
        if let Some(reason) = decision.reasons.first() {
            unmet.push((Code::Oracle, reason.summary()));
        }
        Ok(Some(CaseStanding {
            id: id.clone(),
            class: case.class(),
            digest,
            unmet,
        }))
    }
}

/// Whether the case's oracle counts as one of its adjudications.
fn oracle_evidence(case: &Case, decision: &Decision) -> OracleEvidence {
    let proof = decision.proof.as_ref();
    let mut causes = case.expect.root_causes.iter();
    let names_its_checks = !proof.is_some_and(Proof::has_only_exit_status)
        && causes.all(|cause| cause.optional || !cause.checks.is_empty());
    if !decision.has_oracle {
        OracleEvidence::NoOracle
    } else if !decision.reasons.is_empty() {
        OracleEvidence::Discounted("its oracle is not sound")
    } else if !names_its_checks {
        OracleEvidence::Discounted("its oracle's tests are not named")
    } else {
        OracleEvidence::Counts
    }
}

/// The audit's errors in a stratum. A case too broken to tell its stratum counts against all.
fn audit_errors(stratum: &StratumId, findings: &[Finding]) -> Vec<Requirement> {
    findings
        .iter()
        .filter(|finding| finding.level == Level::Error)
        .filter(|finding| finding.stratum.as_ref().is_none_or(|own| own == stratum))
        .map(|finding| Requirement {
            case: finding.case.clone(),
            code: Code::Audit,
            message: format!("{}: {}", name_of(&finding.code), finding.message),
        })
        .collect()
}

/// A message for each class of which the stratum has fewer cases than its `minima` ask for.
fn unmet_minima(stratum: &Stratum, classes: &BTreeMap<Class, usize>) -> Vec<String> {
    let mut messages = Vec::new();
    for (class, &minimum) in &stratum.minima {
        let actual = classes.get(class).copied().unwrap_or(0);
        if actual < minimum {
            messages.push(format!(
                "it has {} of the class {}, and its minimum is {minimum}",
                count(actual, "case"),
                name_of(class)
            ));
        }
    }
    messages
}
