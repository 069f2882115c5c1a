//! Reading a run directory into what reports are made from.

use std::collections::btree_map::Entry;

use super::stored_answer;
use crate::base::problem::Problem;
use crate::base::text::{head, name_of};
use crate::grade::account::settled;
use crate::ledger::{
    Checks, Graded, Grades, Grading, Record, Regraded, Ruler, Rulings, RunDir, Status, Work,
};
use crate::report::detail::{Details, Explained, answer_key};
use crate::report::estimate::Pilot;
use crate::report::{Evidence, Report};

/// Of an agent's diff, this much is shown.
const MAX_DIFF_BYTES: usize = 256 << 10;

/// The grading whose digest starts with `chosen`, or else the latest. A run that never began has none.
pub fn grading(run: &RunDir, chosen: Option<&str>) -> Result<Option<(Regraded, Grading)>, Problem> {
    let all = run.gradings()?;
    let names = || all.iter().map(|entry| entry.grading.to_string());
    let found = names()
        .zip(&all)
        .rfind(|(name, _)| name.starts_with(chosen.unwrap_or_default()));
    if let Some(chosen) = chosen.filter(|_| found.is_none()) {
        let known: Vec<_> = names().map(|name| name[..12].to_owned()).collect();
        return Err(
            Problem::in_file(&run.path, format!("no grading `{chosen}`"))
                .hint(format!("it has: {}", known.join(", "))),
        );
    }
    let Some((_, entry)) = found else {
        return Ok(None);
    };
    let grading: Grading = run.document(entry.grading)?;
    if !grading.cases.keys().eq(run.lock.cases.keys()) {
        return Err(Problem::in_file(
            run.gradings_path(),
            "the grading is of other cases than the lock's",
        ));
    }
    Ok(Some((entry.clone(), grading)))
}

pub fn evidence<'a>(run: &'a RunDir, chosen: Option<&str>) -> Result<Evidence<'a>, Problem> {
    // Seals start from the lock, so an edited one leaves no grades. The ledger can still be reported.
    let (grading, damage) = match grading(run, chosen)
        .and_then(|grading| Ok((grading, run.rulings()?, run.consulted()?, run.measures()?)))
    {
        Err(problem) if chosen.is_none() => (Default::default(), Some(problem.to_string())),
        read => (read?, None),
    };
    let (grading, rulings, consulted, measures) = grading;
    let mut evidence = Evidence::new(&run.lock, run.shard(), grading);
    let history = run.history(Checks::Form, |record| evidence.add_record(record))?;
    if let Some(digest) = evidence.graded.as_ref().map(|entry| entry.grading) {
        run.grades(digest, Checks::Form, |graded| {
            if history.confirm(&graded).is_ok() {
                evidence.add_grade(&graded, &rulings);
            }
            Ok(())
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
pub fn details(run: &RunDir, evidence: &Evidence, cases: &[String]) -> Result<Details, Problem> {
    if let Some(unknown) = cases.iter().find(|id| !run.lock.cases.contains_key(*id)) {
        return Err(Problem::unknown(
            "case",
            unknown,
            run.lock.cases.keys().map(String::as_str),
        ));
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
    let history = run.history(Checks::Form, |record| match record {
        Record::Ended(ended) if ended.status == Status::Completed => {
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
    run.grades(entry.grading, Checks::Form, |graded| {
        let (id, key) = (
            &graded.attempt.case,
            answer_key(&graded.attempt.case, graded.stdout),
        );
        if history.confirm(&graded).is_err() || !details.sheets.contains_key(id) {
            return Ok(());
        }
        details.troubles.extend(
            graded
                .error
                .clone()
                .map(|why| (graded.attempt.clone(), why)),
        );
        if let Entry::Vacant(entry) = details.answers.entry(key) {
            let fits = graded.grades.fit(evidence.cases[id.as_str()].causes());
            let grades = if fits {
                explained(&graded.grades, &rulings)
            } else {
                Grades::default()
            };
            entry.insert(answer(run, &graded, grades).map_err(|problem| problem.to_string())?);
        }
        Ok(())
    })?;
    Ok(details)
}

fn answer(run: &RunDir, graded: &Graded, grades: Grades) -> Result<Explained, Problem> {
    let mut explained = Explained {
        findings: Vec::new(),
        work: None,
        diff: String::new(),
        grades,
    };
    if run.lock.cases[&graded.attempt.case].verdict.is_some() {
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
            .get(referral.id, Ruler::Person)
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

pub fn report(run: &RunDir) -> Result<Report, Problem> {
    Ok(Report::of(&evidence(run, None)?))
}

pub fn pilot(run: &RunDir) -> Result<Pilot, Problem> {
    let mut pilot = Pilot::default();
    run.history(Checks::Form, |record| pilot.add(&run.lock, record))?;
    Ok(pilot)
}
