//! Reads the answers, grades and output of a run's attempts, to show them in full.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::error::InputError;
use crate::base::text::{head, without_terminal_codes};
use crate::corpus::CaseId;
use crate::ledger::{
    AttemptGrades, AttemptStatus, CaseSnapshot, Grades, History, Record, RunDir, Verification, Work,
};
use crate::report::Evidence;
use crate::report::detail::{Details, GradedAnswer, Output, Try, answer_key, diff_paths};
use crate::score::review::citation::Sources;
use crate::score::stored::{stored_answer, stored_rulings};

/// At most this much of an agent's diff is shown.
const MAX_DIFF_BYTES: usize = 256 << 10;
/// The least and the most that is shown of one long stdout or stderr.
const MIN_OUTPUT_BYTES: usize = 512;
const MAX_OUTPUT_BYTES: usize = 32 << 10;
/// The tries that completed share this much, and so do those that failed.
const OUTPUT_BUDGET_BYTES: usize = 4 << 20;

/// The cases with these ids, or all that `evidence` has if there are none.
pub fn choose_cases(evidence: &Evidence, ids: &[CaseId]) -> Result<Vec<CaseId>, InputError> {
    let known = &evidence.lock.cases;
    if let Some(unknown) = ids.iter().find(|id| !known.contains_key(*id)) {
        return Err(InputError::unknown("case", unknown, known.keys()));
    }
    let all = evidence.cases.values().map(|case| case.id);
    let chosen = all.filter(|id| ids.is_empty() || ids.contains(id));
    Ok(chosen.cloned().collect())
}

/// Reads all that is shown of the attempts at `cases`.
pub fn read(run: &RunDir, evidence: &Evidence, cases: &[CaseId]) -> Result<Details, InputError> {
    let mut details = read_without_outputs(run, evidence, cases)?;
    add_outputs(&mut details, run);
    Ok(details)
}

/// Like [`read`], without what the executor wrote.
pub fn read_without_outputs(
    run: &RunDir,
    evidence: &Evidence,
    cases: &[CaseId],
) -> Result<Details, InputError> {
    let mut details = Details::default();
    for id in cases {
        let snapshot = match &evidence.cases[id].grading {
            Some(grading) => run.read_json(grading.snapshot)?,
            None => CaseSnapshot::default(),
        };
        details.snapshots.insert(id.clone(), snapshot);
    }
    let history = add_tries(&mut details, run)?;
    let Some(entry) = &evidence.grading_entry else {
        return Ok(details);
    };
    if let Some(digest) = entry.descriptions {
        details.descriptions = run.read_json(digest)?;
        let Details {
            descriptions,
            snapshots,
            ..
        } = &mut details;
        descriptions.retain(|id, _| snapshots.contains_key(id));
    }
    for measurement in run.measures()? {
        let attempt = measurement.attempt.clone();
        details
            .measurements
            .entry(attempt)
            .or_default()
            .push(measurement);
    }
    add_answers(&mut details, run, evidence, &history)?;
    Ok(details)
}

fn add_tries<'a>(details: &mut Details, run: &'a RunDir) -> Result<History<'a>, InputError> {
    run.history(Verification::ParseOnly, |record| {
        let Record::Ended(ended) = record else { return };
        if !details.snapshots.contains_key(&ended.attempt.case) {
            return;
        }
        // `verify` reports a transcript that cannot be read.
        let transcript = ended
            .transcript
            .and_then(|digest| run.read_json(digest).ok());
        let each = Try::new(ended, transcript.unwrap_or_default());
        let attempt = ended.attempt.clone();
        match ended.status {
            AttemptStatus::Completed => details.errors.remove(&attempt),
            _ => details.errors.insert(attempt.clone(), each.detail.clone()),
        };
        details.tries.entry(attempt).or_default().push(each);
    })
}

/// Adds what each try wrote. The more outputs there are, the less is kept of each long one.
fn add_outputs(details: &mut Details, run: &RunDir) {
    for have_completed in [true, false] {
        let tries = details.tries.values().flatten();
        let digests: BTreeSet<_> = tries
            .filter(|each| (each.status == AttemptStatus::Completed) == have_completed)
            .flat_map(|each| each.stdout.into_iter().chain(each.stderr))
            .collect();
        let share = OUTPUT_BUDGET_BYTES / digests.len().max(1);
        let limit = share.clamp(MIN_OUTPUT_BYTES, MAX_OUTPUT_BYTES);
        for digest in digests {
            let lost = |_| format!("[output/{digest} is lost or damaged]");
            let text = run.text(Some(digest)).unwrap_or_else(lost);
            details.outputs.insert(digest, Output::new(&text, limit));
        }
    }
}

fn add_answers(
    details: &mut Details,
    run: &RunDir,
    evidence: &Evidence,
    history: &History,
) -> Result<(), InputError> {
    let Some(entry) = &evidence.grading_entry else {
        return Ok(());
    };
    let rulings = stored_rulings(run, Some(&run.read_json(entry.grading)?))?;
    let mut sources = BTreeMap::new();
    for (id, snapshot) in &details.snapshots {
        let paths = diff_paths(&snapshot.diff).into_values().collect();
        sources.insert(id, Sources::of_paths(paths));
    }
    let read_answer = |graded: &AttemptGrades| {
        let case = &evidence.cases[&graded.attempt.case];
        let grades = match graded.grades.is_valid_for(case.causes()) {
            true => graded.grades.clone(),
            false => Grades::default(),
        };
        if case.locked.expected.is_task() {
            let work: Work = run.read_json(graded.answer)?;
            let diff = head(&run.text(work.diff)?, MAX_DIFF_BYTES);
            return Ok(GradedAnswer::of_work(work, diff, grades));
        }
        Ok::<_, InputError>(GradedAnswer::of_review(
            stored_answer(run, graded.answer)?.findings,
            &grades,
            rulings.on(graded).with_models(run.lock.judge.is_some()),
            &sources[case.id],
            case.grading.iter().any(|grading| grading.open_ended),
        ))
    };
    run.grades(entry.grading, Verification::ParseOnly, |graded| {
        let attempt = graded.attempt.clone();
        if history.confirm(&graded).is_err() || !sources.contains_key(&attempt.case) {
            return Ok::<_, InputError>(());
        }
        let key = answer_key(&attempt.case, graded.answer);
        match &graded.error {
            Some(why) => details.errors.insert(attempt, without_terminal_codes(why)),
            None => details.errors.remove(&attempt),
        };
        // An answer that could not be graded at first is shown with its later grade.
        let shown = details.answers.get(&key);
        if shown.is_none_or(|shown| shown.grades == Grades::default() && graded.error.is_none()) {
            details.answers.insert(key, read_answer(&graded)?);
        }
        Ok(())
    })
}
