//! Reading a run directory into what reports are made from.

use crate::base::problem::Problem;
use crate::ledger::{Checks, Grading, Regraded, RunDir};
use crate::report::estimate::Pilot;
use crate::report::{Evidence, Report};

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
        .and_then(|grading| Ok((grading, run.rulings()?, run.consulted()?)))
    {
        Err(problem) if chosen.is_none() => (Default::default(), Some(problem.to_string())),
        read => (read?, None),
    };
    let (grading, rulings, consulted) = grading;
    let mut evidence = Evidence::new(&run.lock, grading);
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
    Ok(evidence)
}

pub fn report(run: &RunDir) -> Result<Report, Problem> {
    Ok(Report::of(&evidence(run, None)?))
}

pub fn pilot(run: &RunDir) -> Result<Pilot, Problem> {
    let mut pilot = Pilot::default();
    run.history(Checks::Form, |record| pilot.add(&run.lock, record))?;
    Ok(pilot)
}
