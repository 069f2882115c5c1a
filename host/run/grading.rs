//! Keeping a run's grades in step with its answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use anyhow::Result;

use super::material::Material;
use crate::adapters::controls;
use crate::attempt::answer::{Answer, Reply};
use crate::attempt::payload::{Payload, Request};
use crate::base::digest::Digest;
use crate::base::parallel::{Memo, in_order, try_map};
use crate::base::problem::Problem;
use crate::base::text::head;
use crate::base::tree::Tree;
use crate::corpus::Case;
use crate::corpus::patch::Patch;
use crate::grade::account::Findings;
use crate::grade::calibrate::{self, calibrate};
use crate::grade::{Graders, Rubric};
use crate::ledger::{
    Appender, AttemptId, Checks, Counted, Floor, Graded, Grades, Grading, History, Regraded,
    RunDir, Scheme, Sheet, Status, Work,
};
use crate::oracle::Runtimes;
use crate::solve::Bar;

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
pub struct Markers<'a> {
    pub material: &'a Material,
    pub graders: &'a Graders,
    pub runtimes: &'a Runtimes,
    bars: Memo<String, Result<Bar, String>>,
}

/// One case, ready to grade answers.
pub enum Marker {
    Review(Box<Rubric>),
    /// The error says why the task cannot be judged here.
    Task(Result<Bar, String>),
}

impl<'a> Markers<'a> {
    pub fn new(material: &'a Material, graders: &'a Graders, runtimes: &'a Runtimes) -> Self {
        Self {
            material,
            graders,
            runtimes,
            bars: Memo::default(),
        }
    }

    pub fn load(&self, id: &str) -> Result<(Payload, Case, Marker)> {
        if self.material.cases[id].verdict.is_some() {
            let (payload, case, rubric) = self.material.rubric(id, self.graders)?;
            return Ok((payload, case, Marker::Review(rubric.into())));
        }
        let (payload, case) = self.material.load(id)?;
        let bar = self
            .bars
            .get(id.to_owned(), || Bar::of(self.runtimes, &case))?;
        Ok((payload, case, Marker::Task(bar)))
    }

    /// Grades a stored answer. A grader's failure is in the record's `error`.
    pub fn grade(
        &self,
        run: &RunDir,
        case: &Case,
        marker: &Marker,
        attempt: &AttemptId,
        stdout: Digest,
    ) -> Result<Graded> {
        let grades = match marker {
            Marker::Review(rubric) => rubric.grade(&stored_answer(run, stdout)?.findings),
            Marker::Task(Err(why)) => Err(head(why, 500)),
            Marker::Task(Ok(bar)) => {
                let (work, tree) = stored_work(run, stdout, case)?;
                Ok(Grades {
                    solution: Some(bar.judge(self.runtimes, case, &tree, work.left_out.len())?),
                    ..Grades::default()
                })
            }
        };
        Ok(Graded {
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
    Markers {
        material, graders, ..
    }: &Markers,
    jobs: usize,
) -> Result<Grading> {
    let ids: Vec<_> = material.cases.keys().collect();
    let schemes = try_map(&ids, jobs, |&id| {
        if material.cases[id].verdict.is_none() {
            return Ok((id.clone(), task_scheme(run, material, id)?));
        }
        let (payload, case, rubric) = material.rubric(id, graders)?;
        // Probes that cannot be read are for `grader calibrate` to report. They prove nothing here.
        let probes = material.corpus.probes(id, &case.expect).unwrap_or_default();
        let counted = case.expect.root_causes.iter().map(|cause| Counted {
            id: cause.id.clone(),
            severities: cause.severity.to_vec(),
            optional: cause.optional,
            any_of: cause.any_of.clone(),
        });
        let scheme = Scheme {
            grader: rubric.grader.digest,
            built: Digest::of(rubric.build()?),
            verdict: case.expect.verdict,
            root_causes: counted.collect(),
            open_ended: case.expect.open_ended,
            calibrated: calibrate(&rubric, &case.expect, probes).status
                == calibrate::Status::Calibrated,
            floor: floor(&rubric, &payload.request, case.expect.open_ended),
            sheet: run.store_json(&Sheet {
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

fn task_scheme(run: &RunDir, material: &Material, id: &str) -> Result<Scheme> {
    let sheet = Sheet {
        goal: material.load(id)?.0.request.goal,
        diff: String::new(),
        root_causes: Vec::new(),
        non_findings: Vec::new(),
    };
    Ok(Scheme {
        grader: Digest::of("oracle"),
        built: material.cases[id].expectation,
        sheet: run.store_json(&sheet)?,
        verdict: None,
        root_causes: Vec::new(),
        open_ended: false,
        calibrated: true,
        floor: BTreeMap::new(),
    })
}

/// The controls need no sandbox, being our own pure functions of the request.
fn floor(rubric: &Rubric, request: &Request, open_ended: bool) -> BTreeMap<String, Floor> {
    let answers = [
        ("silent", Ok(controls::silent())),
        ("parrot", Ok(controls::parrot(request))),
        ("shotgun", controls::shotgun(request)),
    ];
    let floors = answers.into_iter().filter_map(|(name, answer)| {
        let answer = answer.ok()?;
        let grades = rubric.grade(&answer.findings).ok()?;
        let floor = Floor {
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
        let read = run.grades(digest, Checks::Seals, |grade| {
            // A grade whose answer was lost with a torn record spoils the file, which is made anew.
            history.confirm(&grade)?;
            graded.insert(grade.attempt);
            Ok(())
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
    pub fn catch_up(&self, history: &History, markers: &Markers, jobs: usize) -> Result<()> {
        let material = markers.material;
        let mut due: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for (attempt, _, slot) in history.slots() {
            let is_due = slot.result() == Some(Status::Completed)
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
                answers.chunks(if material.cases[&answers[0].0.case].verdict.is_some() {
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

    pub fn add(&self, graded: &Graded) -> Result<()> {
        match self.graded.contains(&graded.attempt) {
            true => Ok(()),
            false => self.file.lock().unwrap().append(graded),
        }
    }

    /// Makes this the grading that is reported.
    pub fn adopt(&self, unblinded: BTreeSet<String>) -> Result<()> {
        let last = self.run.gradings()?.pop();
        if last.is_some_and(|last| (last.grading, &last.unblinded) == (self.digest, &unblinded)) {
            return Ok(());
        }
        self.run
            .append_to(self.run.gradings_path())?
            .commit(&Regraded {
                grading: self.digest,
                at: jiff::Timestamp::now(),
                unblinded,
            })
    }
}

/// An agent's work, and the tree that its diff gives.
pub fn stored_work(run: &RunDir, digest: Digest, case: &Case) -> Result<(Work, Tree), Problem> {
    let (work, seed): (Work, _) = (run.document(digest)?, case.base.clone().unwrap_or_default());
    let tree = work
        .diff
        .map(|diff| Patch::parse(run.output(diff)?.into(), &run.output_path(diff))?.apply(&seed));
    Ok((work, tree.transpose()?.unwrap_or(seed)))
}

pub fn stored_answer(run: &RunDir, stdout: Digest) -> Result<Answer, Problem> {
    let answer = Reply::read(&run.output(stdout)?).answer;
    answer.map_err(|failure| Problem::in_file(run.output_path(stdout), failure.detail))
}
