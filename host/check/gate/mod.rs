//! What a stratum must have before its results count as scores.

pub mod leaks;
mod parties;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

pub use self::parties::Reviewer;
use super::audit::{Audit, Finding, Level};
use super::oracle;
use super::oracle::Depth;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::parallel::try_map;
use crate::base::text::{count, name_of};
use crate::corpus::CaseId;
use crate::corpus::StratumId;
use crate::corpus::{Case, Class, Corpus, GroundTruth, Selection};
use crate::runner::Runtimes;

/// The JSON of `evalbox status`, for one stratum.
#[derive(Debug, Serialize)]
pub struct Standing {
    pub scored: bool,
    pub scorable: bool,
    pub ground_truth: GroundTruth,
    pub classes: BTreeMap<Class, usize>,
    /// By case, the digest that a ruling on it must cite.
    pub digests: BTreeMap<CaseId, Digest>,
    pub lacks: Vec<Requirement>,
}

#[derive(Debug, Serialize)]
pub struct Requirement {
    /// Null if it is the stratum's.
    pub case: Option<CaseId>,
    pub code: Code,
    pub message: String,
}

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

pub struct Gate<'a> {
    pub corpus: &'a Corpus,
    pub skill_root: Option<&'a Path>,
    pub runtimes: &'a Runtimes,
    pub reviewer: Reviewer,
}

impl Gate<'_> {
    /// A stratum is judged whole, whichever of its cases are to run.
    pub fn standings<'s>(
        &self,
        strata: impl IntoIterator<Item = &'s StratumId>,
    ) -> Result<BTreeMap<StratumId, Standing>> {
        let jobs = self.runtimes.settings.jobs;
        // Other strata are read too, since a case may share its source with one of theirs.
        let findings = Audit {
            corpus: self.corpus,
            skill_root: self.skill_root,
            as_scored: true,
            jobs,
        }
        .run(&self.corpus.ids)?;
        strata
            .into_iter()
            .map(|id| Ok((id.clone(), self.standing(id, &findings)?)))
            .collect()
    }

    fn standing(&self, id: &StratumId, findings: &[Finding]) -> Result<Standing> {
        let declared = &self.corpus.manifest.strata[id];
        // A case too broken to tell its stratum may be this one's.
        let errors = findings.iter().filter(|finding| {
            finding.level == Level::Error && finding.stratum.as_ref().is_none_or(|own| own == id)
        });
        let lacks = errors.map(|finding| Requirement {
            case: finding.case.clone(),
            code: Code::Audit,
            message: format!("{}: {}", name_of(&finding.code), finding.message),
        });
        let mut standing = Standing {
            scored: declared.scored,
            scorable: false,
            ground_truth: declared.ground_truth,
            classes: BTreeMap::new(),
            digests: BTreeMap::new(),
            lacks: lacks.collect(),
        };
        let ids = self
            .corpus
            .select(&Selection {
                strata: vec![id.to_owned()],
                ..Selection::default()
            })
            .unwrap_or_default();
        let examine = |id: &CaseId| {
            let Ok((digest, case)) = self
                .corpus
                .load(id)
                .and_then(|case| Ok((case.digest()?, case)))
            else {
                return Ok(None);
            };
            anyhow::Ok(Some((
                id.clone(),
                case.class(),
                digest,
                self.lacks(id, &case, digest)?,
            )))
        };
        for (id, class, digest, lacks) in try_map(&ids, self.runtimes.settings.jobs, examine)?
            .into_iter()
            .flatten()
        {
            *standing.classes.entry(class).or_default() += 1;
            standing
                .lacks
                .extend(lacks.into_iter().map(|(code, message)| Requirement {
                    case: Some(id.clone()),
                    code,
                    message,
                }));
            standing.digests.insert(id, digest);
        }
        let short = declared.minima.iter().filter_map(|(class, least)| {
            let has = standing.classes.get(class).copied().unwrap_or(0);
            (has < *least).then(|| {
                format!(
                    "it has {} of the class {}, and its minimum is {least}",
                    count(has, "case"),
                    name_of(class)
                )
            })
        });
        let short: Vec<_> = short
            .chain(ids.is_empty().then(|| "it has no case".into()))
            .collect();
        standing
            .lacks
            .extend(short.into_iter().map(|message| Requirement {
                case: None,
                code: Code::Minimum,
                message,
            }));
        standing
            .lacks
            .sort_by(|a, b| (&a.case, a.code).cmp(&(&b.case, b.code)));
        standing.scorable = standing.lacks.is_empty();
        Ok(standing)
    }

    fn lacks(&self, id: &CaseId, case: &Case, digest: Digest) -> Result<Vec<(Code, String)>> {
        let is_executable = case.expect.oracle.is_some() && case.base.is_some();
        let report = oracle::check(self.runtimes, self.corpus, id, Depth::default())?;
        let broken = report.reasons.first().map(|reason| {
            (
                Code::Oracle,
                format!("{}: {}", name_of(&reason.code), reason.message),
            )
        });
        let is_named = !report.is_bare
            && case
                .expect
                .root_causes
                .iter()
                .all(|cause| cause.optional || !cause.checks.is_empty());
        let oracle = match (is_executable, &broken, is_named) {
            (false, ..) => parties::Oracle::None,
            (_, Some(_), _) => parties::Oracle::Discounted("its oracle is not sound"),
            (_, None, false) => parties::Oracle::Discounted("its oracle's checks are not named"),
            (_, None, true) => parties::Oracle::Counts,
        };
        Ok(broken
            .into_iter()
            .chain(parties::lacks(&case.expect, digest, oracle, &self.reviewer))
            .collect())
    }

    /// Refuses unless each of these strata may be scored.
    pub fn admit<'s>(&self, strata: impl IntoIterator<Item = &'s StratumId>) -> Result<()> {
        const SHOWN: usize = 10;
        let Some((id, standing)) = self
            .standings(strata)?
            .into_iter()
            .find(|(_, standing)| !standing.scorable)
        else {
            return Ok(());
        };
        let lines = standing.lacks.iter().take(SHOWN).map(|lack| {
            format!(
                "\n{}: {}",
                lack.case.as_deref().unwrap_or(&id),
                lack.message
            )
        });
        let problem = InputError::in_file(
            &self.corpus.path,
            format!(
                "the stratum `{id}` is scored, but may not be{}",
                lines.collect::<String>()
            ),
        );
        Err(problem.hint("`evalbox status` shows all that it lacks; with `scored = false` it can be run as it is").into())
    }
}
