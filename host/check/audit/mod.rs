//! What is wrong with a corpus, as far as reading it shows. No oracle and no code from a tree runs.

mod answers;
mod leak;
pub mod oracle;
mod provenance;
mod secrets;
mod shape;
mod syntax;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use self::leak::Leaks;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::parallel::try_map;
use crate::corpus::CaseId;
use crate::corpus::StratumId;
use crate::corpus::public::Instructions;
use crate::corpus::skill::Skill;
use crate::corpus::{CHANGE, Case, Corpus, EXPECT, MANIFEST, States};
use crate::executor::protocol::payload::Payload;
use crate::isolate::graders::Graders;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    InvalidCase,
    BadPatch,
    Syntax,
    Leak,
    RevertedFix,
    ShapeLeak,
    PipedVerdict,
    DisabledTests,
    EditableTests,
    UnpinnedToolchain,
    MissingProvenance,
    MissingRetention,
    MixedGroundTruth,
    NoEvidence,
    Secret,
    SharedSource,
    PilotInScored,
    BadSurface,
    NoRootCause,
    MissingSkill,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    /// Null if it is the stratum's.
    pub case: Option<CaseId>,
    /// Null if the case is too broken to tell.
    pub stratum: Option<StratumId>,
    pub code: Code,
    pub level: Level,
    pub file: PathBuf,
    pub line: Option<usize>,
    pub message: String,
    /// Of a leak: the digest of the payload that has it.
    #[serde(skip)]
    pub payload: Option<Digest>,
}

impl Code {
    /// `file` is a path within the case.
    fn at(
        self,
        file: impl Into<PathBuf>,
        line: Option<usize>,
        message: impl Into<String>,
    ) -> Finding {
        let is_doubt = matches!(
            self,
            Self::RevertedFix | Self::ShapeLeak | Self::MissingSkill
        );
        Finding {
            case: None,
            stratum: None,
            code: self,
            level: if is_doubt {
                Level::Warning
            } else {
                Level::Error
            },
            file: file.into(),
            line,
            message: message.into(),
            payload: None,
        }
    }

    fn of_problem(self, problem: InputError) -> Finding {
        let hint = problem
            .hint
            .map(|hint| format!(" ({hint})"))
            .unwrap_or_default();
        self.at(
            problem.file.unwrap_or_default(),
            problem.line,
            problem.message + &hint,
        )
    }

    /// It is about the case's papers, which only a scored stratum must have in order.
    fn waits_for_scoring(self) -> bool {
        matches!(
            self,
            Self::MissingProvenance
                | Self::MissingRetention
                | Self::NoEvidence
                | Self::SharedSource
                | Self::MixedGroundTruth
        )
    }
}

impl Finding {
    fn warning(self) -> Self {
        Self {
            level: Level::Warning,
            ..self
        }
    }
}

pub struct Subject<'a> {
    pub id: &'a CaseId,
    pub case: &'a Case,
    pub states: &'a States,
}

impl Subject<'_> {
    /// Where a file of the candidate is kept. The line stands only if the change leaves the file alone.
    fn place(&self, path: &str, line: Option<usize>) -> (String, Option<usize>) {
        match self
            .states
            .change
            .as_ref()
            .is_some_and(|change| change.written().any(|written| written == path))
        {
            true => (CHANGE.into(), None),
            false => (format!("base/{path}"), line),
        }
    }

    /// A finding at the last line of `expect.toml` that holds `needle`.
    fn in_expect(&self, code: Code, needle: &str, message: impl Into<String>) -> Finding {
        code.at(EXPECT, self.case.line_of(needle), message)
    }
}

pub struct Audit<'a> {
    pub corpus: &'a Corpus,
    pub skill_root: Option<&'a Path>,
    /// Holds every stratum to what a scored one must meet.
    pub as_scored: bool,
    pub jobs: usize,
}

/// What the rules over many cases need of each.
struct Seen {
    lineage: provenance::Lineage,
    shape: Option<shape::Shape>,
}

struct Reader<'a> {
    audit: &'a Audit<'a>,
    framing: Instructions,
    skills: BTreeMap<&'a StratumId, Skill>,
    graders: Graders,
    leaks: Leaks,
}

impl Audit<'_> {
    /// The findings about these cases and their strata, in order.
    pub fn run(&self, ids: &[CaseId]) -> Result<Vec<Finding>> {
        let (mut skills, mut findings) = (BTreeMap::new(), Vec::new());
        for (id, stratum) in &self.corpus.manifest.strata {
            match self.corpus.skill(stratum, self.skill_root) {
                Ok(skill) => skills.extend(skill.map(|skill| (id, skill))),
                Err(mut problem) => {
                    problem.message += ", so it was not searched for leaks";
                    findings.push(Finding {
                        stratum: Some(id.clone()),
                        ..Code::MissingSkill.of_problem(problem)
                    });
                }
            }
        }
        let reader = Reader {
            audit: self,
            framing: self.corpus.framing()?,
            skills,
            graders: Graders::new(None)?,
            leaks: Leaks::default(),
        };
        let mut seen = Vec::new();
        for (found, case) in try_map(ids, self.jobs, |id| reader.case(id))? {
            findings.extend(found);
            seen.extend(case);
        }
        let lineages: Vec<_> = seen.iter().map(|case| &case.lineage).collect();
        findings.extend(provenance::shared_sources(&lineages, &self.corpus.path));
        findings.retain(|finding| {
            finding.case.is_some()
                || lineages
                    .iter()
                    .any(|case| Some(&case.stratum) == finding.stratum.as_ref())
        });
        for stratum in self.corpus.manifest.strata.keys() {
            let shapes = seen
                .iter()
                .filter(|case| case.lineage.stratum == *stratum)
                .flat_map(|case| &case.shape);
            findings.extend(
                shape::separators(&shapes.collect::<Vec<_>>())
                    .into_iter()
                    .map(|message| Finding {
                        stratum: Some(stratum.clone()),
                        ..Code::ShapeLeak.at(
                            self.corpus.path.join(MANIFEST),
                            None,
                            format!("in `{stratum}`, {message}"),
                        )
                    }),
            );
        }
        for finding in findings
            .iter_mut()
            .filter(|finding| finding.code.waits_for_scoring())
        {
            if !finding
                .stratum
                .as_ref()
                .is_some_and(|id| self.is_scored(id))
            {
                finding.level = Level::Warning;
            }
        }
        findings.sort_by(|a, b| {
            (a.case.is_none(), &a.case, a.code).cmp(&(b.case.is_none(), &b.case, b.code))
        });
        Ok(findings)
    }

    fn is_scored(&self, stratum: &StratumId) -> bool {
        self.as_scored || self.corpus.manifest.strata[stratum].scored
    }
}

impl Reader<'_> {
    fn case(&self, id: &CaseId) -> Result<(Vec<Finding>, Option<Seen>)> {
        let corpus = self.audit.corpus;
        let (mut findings, stratum, seen) = match corpus.load(id) {
            Ok(case) => {
                let (findings, seen) = self.examine(id, &case)?;
                (findings, Some(case.expect.stratum), Some(seen))
            }
            Err(problem) => (
                vec![Code::InvalidCase.of_problem(problem)],
                corpus.summary(id).ok().map(|case| case.expect.stratum),
                None,
            ),
        };
        for finding in &mut findings {
            (finding.case, finding.stratum) = (Some(id.to_owned()), stratum.clone());
        }
        Ok((findings, seen))
    }

    fn examine(&self, id: &CaseId, case: &Case) -> Result<(Vec<Finding>, Seen)> {
        let (corpus, stratum) = (self.audit.corpus, &case.expect.stratum);
        let mut seen = Seen {
            lineage: provenance::Lineage::of(id, case),
            shape: None,
        };
        let mut found = provenance::check(
            case,
            &corpus.manifest.strata[stratum],
            self.audit.is_scored(stratum),
        );
        // These name their files in full, where the rules name them within the case.
        let mut problems = Vec::from_iter(
            corpus
                .probes(id, &case.expect)
                .err()
                .map(|problem| Code::InvalidCase.of_problem(problem)),
        );
        // A bad diff hides no leak: the case is then read as if the diff were only text.
        let (states, public) = case
            .states()
            .and_then(|states| Ok((states, case.public()?)))
            .unwrap_or_else(|problem| {
                problems.push(Code::BadPatch.of_problem(problem));
                case.unpatched()
            });
        let (subject, digest) = (
            Subject {
                id,
                case,
                states: &states,
            },
            public.digest(),
        );
        let payload = Payload::new(public, &self.framing, self.skills.get(stratum));
        let grader = || self.graders.of_case(corpus, id, &case.expect);
        match self
            .leaks
            .find(&subject, &payload, grader)
            .map_err(anyhow::Error::downcast)
        {
            Ok(leaks) => found.extend(leaks.into_iter().map(|leak| Finding {
                payload: Some(digest),
                ..leak
            })),
            Err(problem) => problems.push(Code::InvalidCase.of_problem(problem?)),
        }
        found.extend(
            case.history
                .iter()
                .map(|path| leak::history(&subject, path)),
        );
        found.extend(secrets::check(&subject, &payload));
        if problems
            .iter()
            .all(|problem| problem.code != Code::BadPatch)
        {
            found.extend(
                [
                    syntax::check(&subject),
                    oracle::check(&subject),
                    answers::check(&subject, &payload),
                ]
                .concat(),
            );
            seen.shape = shape::Shape::of(&subject);
        }
        problems.extend(found.into_iter().map(|finding| Finding {
            file: case.path.join(&finding.file),
            ..finding
        }));
        Ok((problems, seen))
    }
}
