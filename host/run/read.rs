//! Reading a run directory into what reports are made from.

use std::collections::btree_map::Entry;

use crate::base::error::InputError;
use crate::base::text::{head, name_of};
use crate::corpus::CaseId;
use crate::ledger::{
    AttemptGrades, AttemptStatus, Grades, Record, RulingSource, Rulings, RunDir, Verification, Work,
};
use crate::report::detail::{Details, Explained, answer_key};
use crate::report::estimate::Pilot;
use crate::report::{Evidence, Report};
use crate::score::review::account::settled;
use crate::score::stored::{stored_answer, stored_grading};

/// Of an agent's diff, this much is shown.
const MAX_DIFF_BYTES: usize = 256 << 10;

pub fn evidence<'a>(run: &'a RunDir, chosen: Option<&str>) -> Result<Evidence<'a>, InputError> {
    // Seals start from the lock, so an edited one leaves no grades. The ledger can still be reported.
    let (grading, damage) = match stored_grading(run, chosen)
        .and_then(|grading| Ok((grading, run.rulings()?, run.consulted()?, run.measures()?)))
    {
        Err(problem) if chosen.is_none() => (Default::default(), Some(problem.to_string())),
        read => (read?, None),
    };
    let (grading, rulings, consulted, measures) = grading;
    let mut evidence = Evidence::new(&run.lock, run.shard(), grading);
    let history = run.history(Verification::Form, |record| evidence.add_record(record))?;
    if let Some(digest) = evidence.graded.as_ref().map(|entry| entry.grading) {
        run.each_grade(digest, Verification::Form, |graded| {
            if history.confirm(&graded).is_ok() {
                evidence.add_grade(&graded, &rulings);
            }
        })?;
        evidence.is_regraded = run
            .gradings()?
            .first()
            .is_some_and(|first| first.grading != digest);
    }
    (evidence.consulted_usd, evidence.damage) = (consulted, damage);
    evidence.add_history(history);
    measures
        .into_iter()
        .for_each(|measured| evidence.add_measured(measured));
    Ok(evidence)
}

/// Of these cases, or with none named, of all.
pub fn details(run: &RunDir, evidence: &Evidence, cases: &[CaseId]) -> Result<Details, InputError> {
    if let Some(unknown) = cases.iter().find(|id| !run.lock.cases.contains_key(*id)) {
        return Err(InputError::unknown("case", unknown, run.lock.cases.keys()));
    }
    let mut details = Details::default();
    for case in evidence
        .cases
        .values()
        .filter(|case| cases.is_empty() || cases.iter().any(|id| id == case.id))
    {
        if let Some(scheme) = &case.scheme {
            details
                .sheets
                .insert(case.id.to_owned(), run.document(scheme.sheet)?);
        }
    }
    let history = run.history(Verification::Form, |record| match record {
        Record::Ended(ended) if ended.status == AttemptStatus::Completed => {
            drop(details.troubles.remove(&ended.attempt))
        }
        Record::Ended(ended) => drop(
            details
                .troubles
                .insert(ended.attempt.clone(), ended.detail.clone()),
        ),
        _ => {}
    })?;
    let Some(entry) = &evidence.graded else {
        return Ok(details);
    };
    let rulings = run.rulings()?;
    run.grades(entry.grading, Verification::Form, |graded| {
        let (id, key) = (
            &graded.attempt.case,
            answer_key(&graded.attempt.case, graded.stdout),
        );
        if history.confirm(&graded).is_err() || !details.sheets.contains_key(id) {
            return Ok::<_, InputError>(());
        }
        details.troubles.extend(
            graded
                .error
                .clone()
                .map(|why| (graded.attempt.clone(), why)),
        );
        if let Entry::Vacant(entry) = details.answers.entry(key) {
            let fits = graded.grades.fit(evidence.cases[id].causes());
            let grades = if fits {
                explained(&graded.grades, &rulings)
            } else {
                Grades::default()
            };
            entry.insert(answer(run, &graded, grades)?);
        }
        Ok(())
    })?;
    Ok(details)
}

fn answer(run: &RunDir, graded: &AttemptGrades, grades: Grades) -> Result<Explained, InputError> {
    let mut explained = Explained {
        findings: Vec::new(),
        work: None,
        diff: String::new(),
        grades,
    };
    if run.lock.cases[&graded.attempt.case].expected.is_review() {
        explained.findings = stored_answer(run, graded.stdout)?.findings;
    } else {
        let work: Work = run.document(graded.stdout)?;
        (explained.diff, explained.work) =
            (head(&run.text(work.diff)?, MAX_DIFF_BYTES), Some(work));
    }
    Ok(explained)
}

/// The grades as people's rulings leave them, with every ruling told in the reasons.
fn explained(grades: &Grades, rulings: &Rulings) -> Grades {
    let mut explained = settled(grades, |referral| {
        rulings
            .get(referral.id, RulingSource::Person)
            .map(|ruled| ruled.ruling)
    });
    for (referral, ruled) in grades
        .referrals
        .iter()
        .filter_map(|referral| Some((referral, rulings.any(referral.id)?)))
    {
        let told = format!(
            " Finding {} was ruled `{}` by {} ({}).",
            referral.finding + 1,
            name_of(&ruled.ruling),
            ruled.by,
            name_of(&ruled.kind)
        );
        explained.root_causes[referral.root_cause as usize].reason += &told;
    }
    explained
}

pub fn report(run: &RunDir) -> Result<Report, InputError> {
    Ok(Report::of(&evidence(run, None)?))
}

pub fn pilot(run: &RunDir) -> Result<Pilot, InputError> {
    let mut pilot = Pilot::default();
    run.history(Verification::Form, |record| pilot.add(&run.lock, record))?;
    Ok(pilot)
}
