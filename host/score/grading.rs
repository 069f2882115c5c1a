//! Keeping a run's grades in step with its answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use anyhow::Result;

use super::cases::LoadedCases;
use super::review::account::Findings;
use super::review::calibrate::calibrate;
use super::review::{CaseGrader, calibrate};
use super::stored::{stored_answer, stored_work};
use super::task::PassCriteria;
use crate::base::digest::Digest;
use crate::base::parallel::{Memo, in_order, try_map};
use crate::base::text::head;
use crate::corpus::Case;
use crate::corpus::CaseId;
use crate::corpus::review::Expected;
use crate::executor::adapters::controls;
use crate::executor::protocol::payload::{Payload, Request};
use crate::isolate::graders::Graders;
use crate::ledger::{
    Appender, AttemptGrades, AttemptId, AttemptStatus, CaseGrading, CaseSnapshot, ControlScore,
    CountedCause, Grades, Grading, GradingEntry, History, RunDir, Verification,
};
use crate::runner::Runtimes;

/// A review case is read once for this many of its answers.
const BATCH: usize = 128;
/// Of a diff, a sheet keeps this much.
const MAX_SHEET_DIFF_BYTES: usize = 1 << 20;

/// The file of one grading's grades.
pub struct Gradebook<'a> {
    run: &'a RunDir,
    pub digest: Digest,
    file: Mutex<Appender>,
    graded: BTreeSet<AttemptId>,
}

/// All that grades the answers to a run's cases: graders for reviews, and oracles for tasks.
pub struct Scorers<'a> {
    pub material: &'a LoadedCases,
    pub graders: &'a Graders,
    pub runtimes: &'a Runtimes,
    bars: Memo<CaseId, Result<PassCriteria, String>>,
}

/// One case, ready to grade answers.
pub enum CaseScorer {
    Review(Box<CaseGrader>),
    /// The error says why the task cannot be judged here.
    Task(Result<PassCriteria, String>),
}

impl<'a> Scorers<'a> {
    pub fn new(material: &'a LoadedCases, graders: &'a Graders, runtimes: &'a Runtimes) -> Self {
        Self {
            material,
            graders,
            runtimes,
            bars: Memo::default(),
        }
    }

    pub fn load(&self, id: &CaseId) -> Result<(Payload, Case, CaseScorer)> {
        if self.material.cases[id].expected.is_review() {
            let (payload, case, rubric) = self.material.rubric(id, self.graders)?;
            return Ok((payload, case, CaseScorer::Review(rubric.into())));
        }
        let (payload, case) = self.material.load(id)?;
        let bar = self
            .bars
            .get(id.to_owned(), || PassCriteria::of(self.runtimes, &case))?;
        Ok((payload, case, CaseScorer::Task(bar)))
    }

    /// Grades a stored answer. A grader's failure is in the record's `error`.
    pub fn grade(
        &self,
        run: &RunDir,
        case: &Case,
        marker: &CaseScorer,
        attempt: &AttemptId,
        stdout: Digest,
    ) -> Result<AttemptGrades> {
        let grades = match marker {
            CaseScorer::Review(rubric) => rubric.grade(&stored_answer(run, stdout)?.findings),
            CaseScorer::Task(Err(why)) => Err(head(why, 500)),
            CaseScorer::Task(Ok(bar)) => {
                let (work, tree) = stored_work(run, stdout, case)?;
                Ok(Grades {
                    solution: Some(bar.judge(self.runtimes, case, &tree, work.left_out.len())?),
                    ..Grades::default()
                })
            }
        };
        Ok(AttemptGrades {
            attempt: attempt.clone(),
            stdout,
            error: grades.as_ref().err().cloned(),
            grades: grades.unwrap_or_default(),
        })
    }
}

/// How each case is graded. This stores their sheets in the run.
pub fn grading(
    run: &RunDir,
    Scorers {
        material, graders, ..
    }: &Scorers,
    jobs: usize,
) -> Result<Grading> {
    let ids: Vec<_> = material.cases.keys().collect();
    let schemes = try_map(&ids, jobs, |&id| {
        if material.cases[id].expected.is_task() {
            return Ok((id.clone(), task_scheme(run, material, id)?));
        }
        let (payload, case, rubric) = material.rubric(id, graders)?;
        // Probes that cannot be read are for `grader calibrate` to report. They prove nothing here.
        let probes = material.corpus.probes(id, &case.expect).unwrap_or_default();
        let counted = case.expect.root_causes.iter().map(|cause| CountedCause {
            id: cause.id.clone(),
            severities: cause.severity.to_vec(),
            optional: cause.optional,
            any_of: cause.any_of.clone(),
        });
        let scheme = CaseGrading {
            grader: rubric.grader.digest,
            built: Digest::of(rubric.build()?),
            expected: case.expect.expected(),
            root_causes: counted.collect(),
            open_ended: case.expect.open_ended,
            calibrated: calibrate(&rubric, &case.expect, probes).status
                == calibrate::CalibrationStatus::Calibrated,
            floor: floor(&rubric, &payload.request, case.expect.open_ended),
            sheet: run.store_json(&CaseSnapshot {
                goal: payload.request.goal,
                diff: head(&payload.request.diff, MAX_SHEET_DIFF_BYTES),
                root_causes: case.expect.root_causes,
                non_findings: case.expect.non_findings,
            })?,
        };
        anyhow::Ok((id.clone(), scheme))
    })?;
    Ok(Grading {
        cases: schemes.into_iter().collect(),
    })
}

fn task_scheme(run: &RunDir, material: &LoadedCases, id: &CaseId) -> Result<CaseGrading> {
    let sheet = CaseSnapshot {
        goal: material.load(id)?.0.request.goal,
        diff: String::new(),
        root_causes: Vec::new(),
        non_findings: Vec::new(),
    };
    Ok(CaseGrading {
        grader: Digest::of("oracle"),
        built: material.cases[id].expectation,
        sheet: run.store_json(&sheet)?,
        expected: Expected::Task,
        root_causes: Vec::new(),
        open_ended: false,
        calibrated: true,
        floor: BTreeMap::new(),
    })
}

/// The controls need no sandbox, being our own pure functions of the request.
fn floor(
    rubric: &CaseGrader,
    request: &Request,
    open_ended: bool,
) -> BTreeMap<String, ControlScore> {
    let answers = [
        ("silent", Ok(controls::silent())),
        ("parrot", Ok(controls::parrot(request))),
        ("shotgun", controls::shotgun(request)),
    ];
    let floors = answers.into_iter().filter_map(|(name, answer)| {
        let answer = answer.ok()?;
        let grades = rubric.grade(&answer.findings).ok()?;
        let floor = ControlScore {
            verdict: answer.verdict,
            grades: grades.root_causes.iter().map(|cause| cause.grade).collect(),
            false_positive: Findings::of(&grades, open_ended).false_positives() > 0,
        };
        Some((name.to_owned(), floor))
    });
    floors.collect()
}

impl<'a> Gradebook<'a> {
    pub fn open(run: &'a RunDir, history: &History, grading: &Grading) -> Result<Self> {
        let digest = run.store_json(grading)?;
        let mut graded = BTreeSet::new();
        let read = run.grades(digest, Verification::Seals, |grade| {
            // A grade whose answer was lost with a torn record spoils the file, which is made anew.
            history.confirm(&grade)?;
            graded.insert(grade.attempt);
            Ok::<_, crate::ledger::HistoryError>(())
        });
        if read.is_err() {
            std::fs::remove_file(run.grades_path(digest))?;
            graded.clear();
        }
        let file = Mutex::new(run.append_to(run.grades_path(digest))?);
        Ok(Self {
            run,
            digest,
            file,
            graded,
        })
    }

    /// Grades the answers to the cases of `markers` that lack one. Grades are not synced as answers are.
    pub fn catch_up(&self, history: &History, markers: &Scorers, jobs: usize) -> Result<()> {
        let material = markers.material;
        let mut due: BTreeMap<CaseId, Vec<_>> = BTreeMap::new();
        for (attempt, _, slot) in history.slots() {
            let is_due = slot.result() == Some(AttemptStatus::Completed)
                && material.cases.contains_key(&attempt.case)
                && !self.graded.contains(&attempt);
            if let Some(stdout) = slot.stdout.filter(|_| is_due) {
                due.entry(attempt.case.clone())
                    .or_default()
                    .push((attempt, stdout));
            }
        }
        let batches: Vec<_> = due
            .values()
            .flat_map(|answers| {
                answers.chunks(if material.cases[&answers[0].0.case].expected.is_review() {
                    BATCH
                } else {
                    1
                })
            })
            .collect();
        let grade_all = |batch: &&[(AttemptId, Digest)]| {
            let (_, case, marker) = markers.load(&batch[0].0.case)?;
            let grades = batch
                .iter()
                .map(|(attempt, stdout)| markers.grade(self.run, &case, &marker, attempt, *stdout));
            grades.collect::<Result<Vec<_>>>()
        };
        in_order(&batches, jobs, grade_all, |grades| {
            grades?.iter().try_for_each(|graded| self.add(graded))
        })
    }

    pub fn add(&self, graded: &AttemptGrades) -> Result<()> {
        match self.graded.contains(&graded.attempt) {
            true => Ok(()),
            false => self.file.lock().unwrap().append(graded),
        }
    }

    /// Makes this the grading that is reported.
    pub fn adopt(&self, unblinded: BTreeSet<CaseId>) -> Result<()> {
        let last = self.run.gradings()?.pop();
        if last.is_some_and(|last| (last.grading, &last.unblinded) == (self.digest, &unblinded)) {
            return Ok(());
        }
        self.run
            .append_to(self.run.gradings_path())?
            .commit(&GradingEntry {
                grading: self.digest,
                at: jiff::Timestamp::now(),
                unblinded,
            })
    }
}
