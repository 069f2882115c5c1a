//! Checks the grader's rulings in one or more runs, by the rulings of a person or a model.

mod file;
pub mod judge;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::review::ruled::CauseKeys;
use super::review::scope::{self, Choice, FirstRuling};
use super::stored::{cause_keys, stored_answer, stored_grading};
use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::corpus::StratumId;
use crate::corpus::review::{Finding, Grade};
use crate::ledger::{
    Appender, AttemptGrades, CaseGrading, CaseSnapshot, Ruling, RulingRecord, RulingSource,
    Rulings, RunDir, Scope, Verification,
};

/// The questions about some runs' grades. Each distinct one is asked once, and its ruling is stored
/// in every run that has it.
pub struct QuestionQueue {
    pub runs: Vec<RunDir>,
    /// Every question that could be asked, by id. A ruling on any of them is accepted.
    questions: BTreeMap<Digest, QueuedQuestion>,
    /// The questions in the scope, least sure first. Their order reveals nothing of their runs.
    in_scope: Vec<Digest>,
    rulings: Rulings,
    /// How many rulings were copied from one run into another that lacked them.
    pub reused: usize,
}

struct QueuedQuestion {
    /// The indices of the runs that have it. Its texts are read from the first.
    runs: Vec<usize>,
    /// The digest of the stored [`CaseSnapshot`].
    snapshot: Digest,
    /// The digest of the stored answer.
    stdout: Digest,
    root_cause: u32,
    /// The index of the finding that was referred, or that the grader found closest.
    finding: u32,
    finding_count: usize,
    doubt: f64,
    subject: Subject,
}

/// What a question is about.
enum Subject {
    /// One finding.
    Referral {
        /// The id of the question about the whole review, for each review that has the finding.
        reviews: Vec<Digest>,
        /// Whether the root cause is referred too, and not matched by another finding.
        is_cause_open: bool,
    },
    /// A whole review. If the root cause is referred, this has the ids of the referrals that would
    /// settle it.
    Review { referrals: Vec<Digest> },
}

/// The grader's rulings in one stratum of one run, each with the ids of the questions that check it.
type StratumRulings = Vec<(FirstRuling, Vec<Digest>)>;

/// All that is shown of a question. It does not reveal the reviewer, the run, or the grader's score.
#[derive(Debug, Serialize)]
pub struct Question {
    pub format: u32,
    pub id: Digest,
    /// Always null. It is the key that a person fills in when this is a line of a file.
    pub ruling: Option<Ruling>,
    pub goal: String,
    pub formulations: Vec<String>,
    pub surface: Option<String>,
    /// The finding that was referred, or that looks closest to the root cause.
    pub finding: NumberedFinding,
    pub review: Vec<NumberedFinding>,
    /// Whether the ruling is on any finding of `review`, and not on `finding` alone.
    pub whole_review: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct NumberedFinding {
    /// Its place in its review, counted from 1.
    pub number: u32,
    #[serde(flatten)]
    pub finding: Finding,
}

/// Reads `match` or `no-match`, in any letter case and with a space or `_` for the hyphen.
fn parse_ruling(word: &str) -> Option<Ruling> {
    match word.trim().to_lowercase().replace(['_', ' '], "-").as_str() {
        "match" => Some(Ruling::Match),
        "no-match" => Some(Ruling::NoMatch),
        _ => None,
    }
}

impl QuestionQueue {
    /// Opens the runs for writing, and gives each the others' rulings on its questions.
    pub fn open(paths: &[PathBuf], scope: Scope) -> Result<Self> {
        let runs = paths.iter().map(|path| RunDir::reopen(path));
        Self::new(runs.collect::<Result<_>>()?, scope)
    }

    /// Like [`Self::open`], for runs that are open for writing.
    pub fn new(runs: Vec<RunDir>, scope: Scope) -> Result<Self> {
        let mut queue = Self {
            runs: Vec::new(),
            questions: BTreeMap::new(),
            in_scope: Vec::new(),
            rulings: Rulings::default(),
            reused: 0,
        };
        let mut strata = Vec::new();
        for run in runs {
            strata.extend(queue.add_run(run)?.into_values());
        }
        queue.in_scope = queue.choose(scope, &strata);
        queue.share_rulings()?;
        tracing::info!(
            questions = queue.total(),
            reused = queue.reused,
            "read the grades"
        );
        Ok(queue)
    }

    fn add_run(&mut self, run: RunDir) -> Result<BTreeMap<StratumId, StratumRulings>, InputError> {
        for record in run.rulings()?.iter() {
            self.rulings.add(record.clone());
        }
        let mut strata: BTreeMap<_, StratumRulings> = BTreeMap::new();
        if let Some((entry, grading)) = stored_grading(&run, None)? {
            let keys = cause_keys(&run, &grading)?;
            run.each_grade(entry.grading, Verification::Seals, |graded| {
                let id = &graded.attempt.case;
                let case = grading.cases.get(id);
                let case = case.filter(|case| graded.grades.is_valid_for(&case.root_causes));
                let Some((case, keys)) = case.zip(keys.get(id)) else {
                    return;
                };
                self.add_review(&graded, case, keys);
                let stratum = strata
                    .entry(run.lock.cases[id].stratum.clone())
                    .or_default();
                for (ruling, members) in scope::first_rulings(&graded, &case.root_causes) {
                    let question = |cause| keys.question(cause, graded.answer);
                    stratum.push((ruling, members.into_iter().filter_map(question).collect()));
                }
            })?;
        }
        self.runs.push(run);
        Ok(strata)
    }

    /// Adds a question for each referral and each root cause in a review of the run being added.
    fn add_review(&mut self, graded: &AttemptGrades, case: &CaseGrading, keys: &CauseKeys) {
        let grades = &graded.grades;
        if grades.findings.is_empty() {
            return;
        }
        let run = self.runs.len();
        for (index, cause) in grades.root_causes.iter().enumerate() {
            let whole = keys.question(index, graded.answer);
            let mut add = |id, finding, subject| {
                let queued = self.questions.entry(id).or_insert(QueuedQuestion {
                    runs: Vec::new(),
                    snapshot: case.snapshot,
                    stdout: graded.answer,
                    root_cause: index as u32,
                    finding,
                    finding_count: grades.findings.len(),
                    doubt: scope::doubt(cause),
                    subject,
                });
                if queued.runs.last() != Some(&run) {
                    queued.runs.push(run);
                }
                if let Subject::Referral { reviews, .. } = &mut queued.subject {
                    reviews.extend(whole.filter(|id| reviews.last() != Some(id)));
                }
            };
            let is_referred = cause.grade == Grade::Referred;
            let mut referrals = Vec::new();
            for referral in grades
                .referrals
                .iter()
                .filter(|it| it.root_cause as usize == index)
            {
                let subject = Subject::Referral {
                    reviews: Vec::new(),
                    is_cause_open: is_referred,
                };
                add(referral.id, referral.finding, subject);
                referrals.extend(is_referred.then_some(referral.id));
            }
            if let Some(id) = whole {
                add(
                    id,
                    cause.finding.unwrap_or(0),
                    Subject::Review { referrals },
                );
            }
        }
    }

    /// The ids of the questions in `scope`: the least sure first, and a random sample last.
    fn choose(&self, scope: Scope, strata: &[StratumRulings]) -> Vec<Digest> {
        let mut chosen = BTreeMap::new();
        if scope == Scope::Referred {
            let questions = self.questions.iter();
            let referrals =
                questions.filter(|(_, it)| matches!(it.subject, Subject::Referral { .. }));
            chosen.extend(referrals.map(|(id, _)| (*id, Choice::Direct)));
        } else {
            let required = strata.iter().flatten().filter(|(it, _)| !it.optional);
            let scope = scope::for_size(scope, required.count());
            for stratum in strata {
                let choices = scope::choose(scope, stratum.iter().map(|(ruling, _)| ruling));
                for (ruling, ids) in stratum {
                    let choice = choices.get(&ruling.key);
                    chosen.extend(ids.iter().filter_map(|id| Some((*id, *choice?))));
                }
            }
        }
        let doubt = |id: &Digest| match chosen[id] {
            Choice::Direct => self.questions[id].doubt,
            Choice::Sampled => -1.0,
        };
        let mut ids: Vec<_> = chosen.keys().copied().collect();
        ids.sort_by(|a, b| doubt(b).total_cmp(&doubt(a)));
        ids
    }

    /// Stores in each run the rulings on its questions that only other runs have.
    fn share_rulings(&mut self) -> Result<()> {
        for (index, run) in self.runs.iter().enumerate() {
            let stored = run.rulings()?;
            let lacks = |record: &&RulingRecord| {
                let queued = self.questions.get(&record.id);
                let applies = queued.is_some_and(|queued| queued.runs.contains(&index));
                applies && stored.get(record.id, record.kind) != Some(record)
            };
            let lacking: Vec<_> = self.rulings.iter().filter(lacks).collect();
            if !lacking.is_empty() {
                let mut file = run.append_to(run.rulings_path())?;
                lacking.iter().try_for_each(|record| file.commit(record))?;
            }
            self.reused += lacking.len();
        }
        Ok(())
    }

    /// The number of distinct questions in the scope, settled or not.
    pub fn total(&self) -> usize {
        self.in_scope.len()
    }

    /// The ids of the questions in the scope that `source` has yet to rule on. A person's ruling
    /// settles one for a model too, but a model's does not settle one for a person.
    pub fn open_to(&self, source: RulingSource) -> Vec<Digest> {
        let is_ruled = |id: &Digest| self.rulings.any(*id).is_some_and(|it| it.kind <= source);
        let is_open = |id: &Digest| {
            let (Subject::Referral {
                reviews: others, ..
            }
            | Subject::Review { referrals: others }) = &self.questions[id].subject;
            let is_settled = !others.is_empty() && others.iter().all(is_ruled);
            !is_ruled(id) && !is_settled
        };
        self.in_scope.iter().copied().filter(is_open).collect()
    }

    /// Reads the texts of the question with this id.
    pub fn question(&self, id: Digest) -> Result<Question, InputError> {
        let queued = &self.questions[&id];
        let run = &self.runs[queued.runs[0]];
        let snapshot: CaseSnapshot = run.read_json(queued.snapshot)?;
        let findings = (1..).zip(stored_answer(run, queued.stdout)?.findings);
        let review: Vec<_> = findings
            .map(|(number, finding)| NumberedFinding { number, finding })
            .collect();
        let cause = snapshot.root_causes.get(queued.root_cause as usize);
        let (Some(cause), Some(finding)) = (cause, review.get(queued.finding as usize)) else {
            let message = "a grade refers to what its answer or case lacks";
            return Err(InputError::in_file(&run.path, message));
        };
        Ok(Question {
            format: FORMAT,
            id,
            ruling: None,
            formulations: cause.wordings().cloned().collect(),
            surface: cause.surface.clone(),
            goal: snapshot.goal,
            finding: finding.clone(),
            review,
            whole_review: matches!(queued.subject, Subject::Review { .. }),
        })
    }

    /// Stores the rulings that are new, and returns how many those were. Each is on disk before
    /// this returns.
    pub fn rule(&mut self, rulings: impl IntoIterator<Item = RulingRecord>) -> Result<usize> {
        let mut files = self.open_ruling_files()?;
        let mut stored = 0;
        for record in rulings {
            let earlier = self.rulings.get(record.id, record.kind);
            let is_repeat = earlier.is_some_and(|earlier| {
                (earlier.ruling, &earlier.by, &earlier.findings)
                    == (record.ruling, &record.by, &record.findings)
            });
            if !is_repeat {
                self.store(&mut files, &record)?;
                self.rulings.add(record);
                stored += 1;
            }
        }
        Ok(stored)
    }

    /// Opens each run's file of rulings, in the order of `runs`.
    fn open_ruling_files(&self) -> Result<Vec<Appender>> {
        let open = |run: &RunDir| run.append_to(run.rulings_path());
        self.runs.iter().map(open).collect()
    }

    /// Writes a ruling to the file of each run that has its question.
    fn store(&self, files: &mut [Appender], record: &RulingRecord) -> Result<()> {
        for &run in &self.questions[&record.id].runs {
            files[run].commit(record)?;
        }
        Ok(())
    }
}
