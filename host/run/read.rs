//! Reads a run directory into the data that reports and comparisons are made from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::error::InputError;
use crate::base::text::{head, name_of};
use crate::corpus::CaseId;
use crate::ledger::{
    AttemptGrades, AttemptStatus, Grades, Record, RulingRecord, RunDir, Verification, Work,
};
use crate::report::compare::{CompareOptions, Comparison, MAX_RANKED_RUNS, Ranking, compare, rank};
use crate::report::detail::{Details, GradedAnswer, answer_key};
use crate::report::{Evidence, Report};
use crate::score::review::ruled::ReviewRulings;
use crate::score::stored::{stored_answer, stored_grading, stored_rulings};

/// At most this much of an agent's diff is shown.
const MAX_DIFF_BYTES: usize = 256 << 10;

/// The report of a run under its latest grading.
pub fn report(run: &RunDir) -> Result<Report, InputError> {
    Ok(Report::of(&evidence(run, None)?))
}

/// Compares the run in `b` against the run in `a`. A damaged run is refused.
pub fn comparison(a: &Path, b: &Path, terms: &CompareOptions) -> Result<Comparison> {
    let run_a = RunDir::open(a)?;
    let run_b = RunDir::open(b)?;
    let a = evidence(&run_a, None)?;
    let b = evidence(&run_b, None)?;
    if let Some(damage) = a.grades_error.as_ref().or(b.grades_error.as_ref()) {
        return Err(InputError::new(damage).into());
    }
    Ok(compare(&a, &b, terms)?)
}

/// Ranks the runs in `paths`, each named by its path. A damaged run is refused.
pub fn ranking(paths: &[PathBuf], terms: &CompareOptions) -> Result<Ranking, InputError> {
    if paths.len() > MAX_RANKED_RUNS {
        return Err(InputError::new(format!(
            "more than the limit of {MAX_RANKED_RUNS} runs"
        )));
    }
    let mut seen = BTreeSet::new();
    let mut runs = Vec::new();
    for path in paths {
        runs.push(RunDir::open(path)?);
        if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
            return Err(InputError::in_file(path, "is given twice"));
        }
    }
    let all: Vec<_> = runs
        .iter()
        .map(|run| evidence(run, None))
        .collect::<Result<_, _>>()?;
    if let Some(damage) = all.iter().find_map(|run| run.grades_error.as_ref()) {
        return Err(InputError::new(damage));
    }
    // `components` drops a trailing slash.
    let name = |path: &PathBuf| path.components().as_path().display().to_string();
    let names: Vec<_> = paths.iter().map(name).collect();
    rank(
        &Vec::from_iter(names.iter().map(String::as_str).zip(&all)),
        terms,
    )
}

/// Reads all that a run's figures come from.
///
/// `grading_prefix` chooses an earlier grading by the start of its digest.
pub fn evidence<'a>(
    run: &'a RunDir,
    grading_prefix: Option<&str>,
) -> Result<Evidence<'a>, InputError> {
    let read_scores = || {
        let grading = stored_grading(run, grading_prefix)?;
        let rulings = stored_rulings(run, grading.as_ref().map(|(_, grading)| grading))?;
        Ok::<_, InputError>((grading, rulings, run.judge_charges()?, run.measures()?))
    };
    // Every seal depends on the lock, so a run whose lock was edited has no valid grades. Its
    // ledger can still be reported.
    let (scores, damage) = match read_scores() {
        Ok(scores) => (scores, None),
        Err(error) if grading_prefix.is_none() => (Default::default(), Some(error.to_string())),
        Err(error) => return Err(error),
    };
    let (grading, rulings, judge_cost, measurements) = scores;
    let mut evidence = Evidence::new(&run.lock, run.shard(), grading);
    let history = run.history(Verification::ParseOnly, |record| {
        evidence.add_record(record)
    })?;
    if let Some(digest) = evidence.grading_entry.as_ref().map(|entry| entry.grading) {
        run.each_grade(digest, Verification::ParseOnly, |graded| {
            if history.confirm(&graded).is_ok() {
                evidence.add_grade(&graded, &rulings);
            }
        })?;
        let gradings = run.gradings()?;
        evidence.is_regraded = gradings
            .first()
            .is_some_and(|first| first.grading != digest);
    }
    evidence.judge_charges_usd = judge_cost;
    evidence.grades_error = damage;
    evidence.add_history(history);
    for measurement in measurements {
        evidence.add_measurement(measurement);
    }
    Ok(evidence)
}

/// Reads the answers and the reasons for the grades of `cases`, or of all cases if it is empty.
pub fn details(run: &RunDir, evidence: &Evidence, cases: &[CaseId]) -> Result<Details, InputError> {
    if let Some(unknown) = cases.iter().find(|id| !run.lock.cases.contains_key(*id)) {
        return Err(InputError::unknown("case", unknown, run.lock.cases.keys()));
    }
    let mut details = Details::default();
    for case in evidence.cases.values() {
        if (cases.is_empty() || cases.contains(case.id))
            && let Some(grading) = &case.grading
        {
            details
                .snapshots
                .insert(case.id.to_owned(), run.read_json(grading.snapshot)?);
        }
    }
    let history = run.history(Verification::ParseOnly, |record| {
        let Record::Ended(ended) = record else { return };
        if ended.status == AttemptStatus::Completed {
            details.errors.remove(&ended.attempt);
        } else {
            details
                .errors
                .insert(ended.attempt.clone(), ended.detail.clone());
        }
    })?;
    let Some(entry) = &evidence.grading_entry else {
        return Ok(details);
    };
    let rulings = stored_rulings(run, Some(&run.read_json(entry.grading)?))?;
    run.grades(entry.grading, Verification::ParseOnly, |graded| {
        let id = &graded.attempt.case;
        if history.confirm(&graded).is_err() || !details.snapshots.contains_key(id) {
            return Ok::<_, InputError>(());
        }
        match &graded.error {
            Some(why) => details.errors.insert(graded.attempt.clone(), why.clone()),
            None => details.errors.remove(&graded.attempt),
        };
        // An answer that could not be graded at first is shown with its later grade.
        let key = answer_key(id, graded.answer);
        let shown = details.answers.get(&key);
        if shown.is_none_or(|shown| shown.grades == Grades::default() && graded.error.is_none()) {
            let grades = if graded.grades.is_valid_for(evidence.cases[id].causes()) {
                apply_rulings(
                    &graded.grades,
                    rulings.on(&graded).with_models(run.lock.judge.is_some()),
                )
            } else {
                Grades::default()
            };
            details
                .answers
                .insert(key, read_answer(run, &graded, grades)?);
        }
        Ok(())
    })?;
    Ok(details)
}

/// Reads a review's findings or an agent's work, to be shown with `grades`.
fn read_answer(
    run: &RunDir,
    graded: &AttemptGrades,
    grades: Grades,
) -> Result<GradedAnswer, InputError> {
    let mut answer = GradedAnswer {
        findings: Vec::new(),
        work: None,
        diff: String::new(),
        grades,
    };
    if run.lock.cases[&graded.attempt.case].expected.is_review() {
        answer.findings = stored_answer(run, graded.answer)?.findings;
    } else {
        let work: Work = run.read_json(graded.answer)?;
        answer.diff = head(&run.text(work.diff)?, MAX_DIFF_BYTES);
        answer.work = Some(work);
    }
    Ok(answer)
}

/// Applies the rulings that count in the run's main figures. Every ruling, a judge's too, is added to
/// the reasons.
fn apply_rulings(grades: &Grades, review: ReviewRulings) -> Grades {
    let mut result = review.apply(grades);
    let describe = |subject: String, record: &RulingRecord| {
        let reason = record.reason.as_ref().map(|reason| format!(" {reason}"));
        format!(
            " {subject} was ruled `{}` by {} ({}).{}",
            name_of(&record.ruling),
            record.by,
            name_of(&record.kind),
            reason.unwrap_or_default()
        )
    };
    for referral in &grades.referrals {
        if let Some(record) = review.rulings.any(referral.id) {
            let subject = format!("Finding {}", referral.finding + 1);
            result.root_causes[referral.root_cause as usize].reason += &describe(subject, record);
        }
    }
    for (index, cause) in result.root_causes.iter_mut().enumerate() {
        if let Some(record) = review.with_models(true).on_cause(index) {
            cause.reason += &describe("The review".into(), record);
        }
    }
    result
}
