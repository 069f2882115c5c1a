//! Grades a run's answers, and keeps its file of grades in step with them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::cases::LoadedCases;
use super::review::CaseGrader;
use super::review::account::FindingCounts;
use super::review::calibrate::{CalibrationStatus, calibrate};
use super::stored::{exact_tree, stored_answer, stored_grading, stored_work, with_stored_diff};
use super::task::{Interrupted, PassCriteria, WorkTrees};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::parallel::{Memo, in_order, try_map};
use crate::base::text::head;
use crate::corpus::review::Expected;
use crate::corpus::{Case, CaseId};
use crate::executor::adapters::controls;
use crate::executor::protocol::payload::{Payload, Request};
use crate::isolate::graders::Graders;
use crate::ledger::{
    Appender, AttemptGrades, AttemptId, AttemptStatus, CaseGrading, CaseSnapshot, ControlScore,
    CountedCause, Descriptions, Grades, Grading, GradingEntry, History, HistoryError, RunDir,
    Solution, Verification, write_durably,
};
use crate::runner::Runtimes;

/// A review case is read once for this many of its answers.
const REVIEW_BATCH: usize = 128;
const MAX_ERROR_BYTES: usize = 1000;
/// A case's snapshot keeps this much of its diff.
const MAX_SNAPSHOT_DIFF_BYTES: usize = 1 << 20;

/// All that grades the answers to a run's cases: graders for reviews, and oracles for tasks.
pub struct Scorers<'a> {
    loaded: &'a LoadedCases,
    graders: &'a Graders,
    runtimes: &'a Runtimes,
    /// Working out a task's criteria runs its oracle, so that is done only once.
    pass_criteria: Memo<CaseId, Result<PassCriteria, String>>,
}

/// What grades the answers to one case.
pub enum CaseScorer {
    Review(Box<CaseGrader>),
    /// The error says why the task cannot be judged on this machine.
    Task(Result<Box<PassCriteria>, String>),
}

impl<'a> Scorers<'a> {
    pub fn new(loaded: &'a LoadedCases, graders: &'a Graders, runtimes: &'a Runtimes) -> Self {
        Self {
            loaded,
            graders,
            runtimes,
            pass_criteria: Memo::default(),
        }
    }

    /// Reads a case, and prepares its scorer.
    pub fn load(&self, id: &CaseId) -> Result<(Payload, Case, CaseScorer)> {
        if self.loaded.cases[id].expected.is_review() {
            let (payload, case, grader) = self.loaded.load_with_grader(id, self.graders)?;
            return Ok((payload, case, CaseScorer::Review(grader.into())));
        }
        let (payload, case) = self.loaded.load(id)?;
        let criteria = self
            .pass_criteria
            .get(id.to_owned(), || PassCriteria::of(self.runtimes, &case))?;
        Ok((payload, case, CaseScorer::Task(criteria.map(Box::new))))
    }

    /// Grades the stored review or work with the digest `answer`. If the grader fails, the record
    /// says so in its `error`.
    pub fn grade(
        &self,
        run: &RunDir,
        case: &Case,
        scorer: &CaseScorer,
        attempt: &AttemptId,
        answer: Digest,
    ) -> Result<AttemptGrades> {
        tracing::debug!(case = ?attempt.case, repeat = attempt.repeat, "grading an answer");
        let mut graded = AttemptGrades {
            attempt: attempt.clone(),
            answer,
            grades: Grades::default(),
            error: None,
        };
        match scorer {
            CaseScorer::Review(grader) => match grader.grade(&stored_answer(run, answer)?.findings)
            {
                Ok(grades) => graded.grades = grades,
                Err(error) => graded.error = Some(error.to_string()),
            },
            CaseScorer::Task(Ok(criteria)) => match self.judge(run, case, criteria, answer)? {
                Ok(solution) => graded.grades.solution = Some(solution),
                Err(why) => graded.error = Some(head(&why, MAX_ERROR_BYTES)),
            },
            CaseScorer::Task(Err(why)) => graded.error = Some(head(why, 500)),
        }
        Ok(graded)
    }

    /// Judges stored work as the agent left it, and keeps its secrets out of the result. The inner
    /// error says why the attempt stays ungraded.
    fn judge(
        &self,
        run: &RunDir,
        case: &Case,
        criteria: &PassCriteria,
        answer: Digest,
    ) -> Result<Result<Solution, String>> {
        let (work, tree) = stored_work(run, answer, case)?;
        let counted = exact_tree(work.masking.as_ref(), tree, case);
        let whole = match &work.whole {
            Some(whole) => {
                let tree = with_stored_diff(run, whole.diff, case)?;
                exact_tree(whole.masking.as_ref(), tree, case).map(Some)
            }
            None => Ok(None),
        };
        let ((counted, secrets), whole) = match counted.and_then(|it| Ok((it, whole?))) {
            Ok(exact) => exact,
            Err(error) => return Ok(Err(error.to_string())),
        };
        // The whole work has every secret that a part of it has.
        let (whole, secrets) = whole.unwrap_or((counted.clone(), secrets));
        let trees = WorkTrees {
            counted: &counted,
            whole: &whole,
            left_out: work.left_out.len(),
        };
        let why = match criteria.judge(self.runtimes, case, &trees) {
            Ok(Ok(mut solution)) => {
                solution.reason = secrets.redact_pieces(&solution.reason);
                if let Some(official) = &mut solution.official {
                    official.reason = secrets.redact_pieces(&official.reason);
                    for name in &mut official.failed {
                        *name = secrets.redact_pieces(name);
                    }
                }
                for check in solution.checks.iter_mut().flat_map(|it| &mut it.results) {
                    check.name = secrets.redact_pieces(&check.name);
                    check.message = secrets.redact_pieces(&check.message);
                }
                for flag in &mut solution.flags {
                    flag.file = secrets.redact(&flag.file);
                }
                return Ok(Ok(solution));
            }
            Ok(Err(failure)) => failure.to_string(),
            Err(error) if error.is::<Interrupted>() || error.is::<InputError>() => {
                return Err(error);
            }
            Err(error) => format!("the oracle could not be run: {error:#}"),
        };
        Ok(Err(secrets.redact_pieces(&why)))
    }
}

/// Describes how each case is graded, and stores a snapshot of each in the run.
pub fn grading(run: &RunDir, scorers: &Scorers, jobs: usize) -> Result<Grading> {
    let cases: Vec<_> = scorers.loaded.cases.iter().collect();
    tracing::info!(cases = cases.len(), "preparing the graders");
    let gradings = try_map(&cases, jobs, |&(id, case)| {
        let grading = match case.expected {
            Expected::Review(_) => review_grading(run, scorers, id)?,
            Expected::Task => task_grading(run, scorers.loaded, id)?,
        };
        anyhow::Ok((id.clone(), grading))
    })?;
    let mut cases = BTreeMap::from_iter(gradings);
    // A run that goes on keeps the grades that `regrade` gave its tasks.
    if let Ok(Some((_, latest))) = stored_grading(run, None) {
        for (id, case) in &mut cases {
            case.rejudged = latest.cases.get(id).and_then(|old| old.rejudged);
        }
    }
    Ok(Grading { cases })
}

fn review_grading(run: &RunDir, scorers: &Scorers, id: &CaseId) -> Result<CaseGrading> {
    let (payload, case, grader) = scorers.loaded.load_with_grader(id, scorers.graders)?;
    let expect = case.expect;
    // Unreadable probes leave the case uncalibrated. `evalbox grader calibrate` reports why.
    let probes = scorers
        .loaded
        .corpus
        .probes(id, &expect)
        .unwrap_or_default();
    let root_causes = expect.root_causes.iter().map(|cause| CountedCause {
        id: cause.id.clone(),
        severities: cause.severity.to_vec(),
        optional: cause.optional,
        any_of: cause.any_of.clone(),
    });
    Ok(CaseGrading {
        grader: grader.grader.digest,
        scorer_digest: Digest::of(grader.build()?),
        expected: expect.expected(),
        root_causes: root_causes.collect(),
        open_ended: expect.open_ended,
        rejudged: None,
        calibrated: calibrate(&grader, &expect, probes).status == CalibrationStatus::Calibrated,
        control_scores: control_scores(&grader, &payload.request, expect.open_ended),
        snapshot: run.store_json(&CaseSnapshot {
            goal: payload.request.goal,
            diff: head(&payload.request.diff, MAX_SNAPSHOT_DIFF_BYTES),
            root_causes: expect.root_causes,
            non_findings: expect.non_findings,
            ..CaseSnapshot::default()
        })?,
    })
}

fn task_grading(run: &RunDir, loaded: &LoadedCases, id: &CaseId) -> Result<CaseGrading> {
    let (payload, case) = loaded.load(id)?;
    let has_official_rules = case.expect.has_official_rules();
    let listing = case.expect.oracle.filter(|_| has_official_rules);
    let listing = listing.unwrap_or_default();
    let snapshot = CaseSnapshot {
        goal: payload.request.goal,
        fail_to_pass: listing.fail_to_pass,
        pass_to_pass: listing.pass_to_pass,
        ..CaseSnapshot::default()
    };
    Ok(CaseGrading {
        grader: Digest::of("oracle"),
        scorer_digest: loaded.cases[id].expectation,
        snapshot: run.store_json(&snapshot)?,
        expected: Expected::Task,
        root_causes: Vec::new(),
        open_ended: false,
        calibrated: true,
        control_scores: BTreeMap::new(),
        rejudged: None,
    })
}

/// What each control scores on a case. They are pure functions of the request, so they need no
/// sandbox. A control that fails, or that the grader fails on, is left out.
fn control_scores(
    grader: &CaseGrader,
    request: &Request,
    open_ended: bool,
) -> BTreeMap<String, ControlScore> {
    let answers = [
        (controls::SILENT.name, Ok(controls::silent())),
        (controls::PARROT.name, Ok(controls::parrot(request))),
        (controls::SHOTGUN.name, controls::shotgun(request)),
    ];
    let mut scores = BTreeMap::new();
    for (name, answer) in answers {
        if let Ok(answer) = answer
            && let Ok(grades) = grader.grade(&answer.findings)
        {
            let score = ControlScore {
                verdict: answer.verdict,
                grades: grades.root_causes.iter().map(|cause| cause.grade).collect(),
                false_positive: FindingCounts::of(&grades, open_ended).false_positives() > 0,
            };
            scores.insert(name.to_owned(), score);
        }
    }
    scores
}

/// The file that holds the grades of one grading.
pub struct Gradebook<'a> {
    run: &'a RunDir,
    /// The digest of the stored [`Grading`].
    pub digest: Digest,
    file: Mutex<Appender>,
    /// The attempts that had a grade when the file was opened.
    already_graded: BTreeSet<AttemptId>,
    /// The latest reason that the file then gave for each attempt's lack of a grade.
    known_errors: BTreeMap<AttemptId, String>,
}

impl<'a> Gradebook<'a> {
    /// Stores `grading` in the run, and opens its file of grades.
    ///
    /// The file is damaged if a record does not parse, does not match its seal, or grades an answer
    /// that the ledger does not have, as happens when a crash cuts off the ledger's last record. It is
    /// then set aside, and the grades before the damage start a new one.
    pub fn open(run: &'a RunDir, history: &History, grading: &Grading) -> Result<Self> {
        let digest = run.store_json(grading)?;
        let path = run.grades_path(digest);
        require_readable(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut already_graded = BTreeSet::new();
        let mut known_errors = BTreeMap::new();
        let mut intact_records = 0;
        let read = run.grades(digest, Verification::Seals, |graded| {
            history.confirm(&graded)?;
            intact_records += 1;
            if let Some(error) = graded.error {
                known_errors.insert(graded.attempt, error);
            } else {
                already_graded.insert(graded.attempt);
            }
            Ok::<_, HistoryError>(())
        });
        if let Err(error) = read {
            let kept = set_aside(&path, intact_records)
                .with_context(|| format!("cannot set aside {}", path.display()))?;
            tracing::warn!(error = ?error.to_string(), ?kept, "set aside a damaged file of grades");
        }
        Ok(Self {
            run,
            digest,
            file: Mutex::new(run.append_to(path)?),
            already_graded,
            known_errors,
        })
    }

    /// Grades each completed attempt at the scorers' cases that has no grade yet. Grades are not
    /// synced to disk as answers are, so a crash may have lost some.
    pub fn catch_up(&self, history: &History, scorers: &Scorers, jobs: usize) -> Result<()> {
        let cases = &scorers.loaded.cases;
        let mut ungraded: BTreeMap<CaseId, Vec<(AttemptId, Digest)>> = BTreeMap::new();
        for (attempt, _, slot) in history.attempt_states() {
            if slot.result() == Some(AttemptStatus::Completed)
                && cases.contains_key(&attempt.case)
                && !self.already_graded.contains(&attempt)
                && let Some(answer) = slot.answer
            {
                let answers = ungraded.entry(attempt.case.clone()).or_default();
                answers.push((attempt, answer));
            }
        }
        tracing::info!(
            cases = ungraded.len(),
            "grading the answers that have no grade"
        );
        let mut batches = Vec::new();
        for (id, answers) in &ungraded {
            let size = if cases[id].expected.is_review() {
                REVIEW_BATCH
            } else {
                1
            };
            batches.extend(answers.chunks(size).map(|batch| (id, batch)));
        }
        let grade_batch = |(id, batch): &(&CaseId, &[(AttemptId, Digest)])| {
            let (_, case, scorer) = scorers.load(id)?;
            batch
                .iter()
                .map(|(attempt, answer)| scorers.grade(self.run, &case, &scorer, attempt, *answer))
                .collect::<Result<Vec<_>>>()
        };
        in_order(&batches, jobs, grade_batch, |grades| {
            for graded in grades? {
                self.add(&graded)?;
            }
            Ok(())
        })
    }

    /// Appends a grade, unless its attempt had one when the file was opened. A record of an error is
    /// no grade, and is appended unless it says nothing new.
    pub fn add(&self, graded: &AttemptGrades) -> Result<()> {
        let known_error = self.known_errors.get(&graded.attempt);
        let is_repeated = known_error.is_some() && known_error == graded.error.as_ref();
        if self.already_graded.contains(&graded.attempt) || is_repeated {
            return Ok(());
        }
        self.file.lock().unwrap().append(graded)
    }

    /// Makes this the grading that is reported. `unblinded` lists the cases whose formulations hold
    /// text from the run's own answers.
    pub fn adopt(&self, unblinded: BTreeSet<CaseId>, loaded: &LoadedCases) -> Result<()> {
        let current = self.run.gradings()?.pop();
        let earlier = current.as_ref().and_then(|entry| entry.descriptions);
        let descriptions = Some(store_descriptions(self.run, loaded, earlier)?);
        if current.is_some_and(|entry| {
            entry.grading == self.digest
                && entry.cases_with_copied_formulations == unblinded
                && entry.descriptions == descriptions
        }) {
            return Ok(());
        }
        let mut file = self.run.append_to(self.run.gradings_path())?;
        file.commit(&GradingEntry {
            grading: self.digest,
            at: jiff::Timestamp::now(),
            cases_with_copied_formulations: unblinded,
            descriptions,
        })
    }
}

/// Stores a description of each case. One that cannot be read now keeps its `earlier` description.
fn store_descriptions(
    run: &RunDir,
    loaded: &LoadedCases,
    earlier: Option<Digest>,
) -> Result<Digest> {
    let earlier = earlier.and_then(|digest| run.read_json(digest).ok());
    let mut descriptions: Descriptions = earlier.unwrap_or_default();
    for id in loaded.cases.keys() {
        if let Ok(summary) = loaded.corpus.summary(id) {
            descriptions.insert(id.clone(), summary.into());
        }
    }
    run.store_json(&descriptions)
}

/// Reads a file to its end, so that a failure to read it is not taken for damage. It may be missing.
fn require_readable(path: &Path) -> io::Result<()> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        file => io::copy(&mut file?, &mut io::sink()).map(drop),
    }
}

/// Keeps a copy of a file of records under a new name, which is returned, and then cuts the file off
/// after its first `records`.
fn set_aside(path: &Path, records: usize) -> io::Result<PathBuf> {
    let bytes = fs::read(path)?;
    let kept = path.with_extension(format!("{:.12}.damaged", Digest::of(&bytes).to_string()));
    write_durably(&kept, &bytes)?;
    let lines = bytes.split_inclusive(|byte| *byte == b'\n');
    let intact = lines
        .filter(|line| !line.trim_ascii().is_empty())
        .take(records);
    write_durably(path, &intact.collect::<Vec<_>>().concat())?;
    Ok(kept)
}
