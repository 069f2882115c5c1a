//! Are a run's records the ones that were written, under its lock?

use std::collections::BTreeSet;

use serde::Serialize;

use crate::base::error::InputError;
use crate::ledger::lock::{CeilingKind, Lock};
use crate::ledger::{
    AttemptStatus, Grading, GradingEntry, History, Record, RunDir, Verification, Work,
};
use crate::score::stored::stored_answer;

#[derive(Debug, Serialize)]
pub struct Violation {
    pub code: &'static str,
    pub message: String,
}

/// `frozen` is the lock that the run should have obeyed, if the user has one.
pub fn verify(run: &RunDir, frozen: Option<&Lock>) -> Vec<Violation> {
    let mut faults = Vec::new();
    let mut fault = |code, message: &dyn ToString| {
        faults.push(Violation {
            code,
            message: message.to_string(),
        })
    };
    for field in frozen
        .iter()
        .flat_map(|frozen| frozen.differences(&run.lock))
    {
        fault("lock", &field);
    }
    let (mut replay, mut checked) = (History::new(&run.lock), BTreeSet::new());
    let history = run.history(Verification::Seals, |record| {
        replay
            .apply(record)
            .expect("it has just been applied to the same history");
        if let Some(message) = breaks_ceiling(run, &replay, record, frozen.is_some()) {
            fault("ceiling", &message);
        }
        let Record::Ended(ended) = record else { return };
        let outputs = ended
            .stdout
            .into_iter()
            .chain(ended.stderr)
            .chain(ended.work)
            .chain(
                ended
                    .work
                    .and_then(|work| run.document::<Work>(work).ok()?.diff),
            )
            .filter(|digest| checked.insert(*digest));
        let mut problems: Vec<InputError> = outputs
            .filter_map(|digest| run.output(digest).err())
            .collect();
        let answer = ended
            .stdout
            .filter(|_| ended.status == AttemptStatus::Completed && ended.work.is_none())
            .and_then(|digest| stored_answer(run, digest).ok());
        if answer.is_some_and(|answer| Some(answer.verdict) != ended.verdict) {
            problems.push(InputError::new(format!(
                "the verdict recorded for `{}` is not its answer's",
                ended.attempt.case
            )));
        }
        problems.iter().for_each(|problem| fault("output", problem));
    });
    let history = match history {
        Ok(history) => history,
        Err(problem) => {
            fault("ledger", &problem);
            return faults;
        }
    };
    let graded = run.gradings().and_then(|gradings| {
        gradings
            .iter()
            .try_for_each(|GradingEntry { grading, .. }| {
                let Grading { cases } = run.document(*grading)?;
                cases
                    .values()
                    .try_for_each(|scheme| run.output(scheme.sheet).map(drop))?;
                run.grades(*grading, Verification::Seals, |graded| {
                    history.confirm(&graded)
                })
            })
    });
    if let Err(problem) = graded {
        fault("grades", &problem);
    }
    if let Err(problem) = run.rulings().and(run.consulted()) {
        fault("rulings", &problem);
    }
    if let Err(problem) = run.measures() {
        fault("measures", &problem);
    }
    faults
}

/// `history` includes `record`.
fn breaks_ceiling(
    run: &RunDir,
    history: &History,
    record: &Record,
    is_frozen: bool,
) -> Option<String> {
    let ceiling = &history.ceiling;
    match record {
        Record::Started(started) => {
            let stratum = &run.lock.cases[&started.attempt.case].stratum;
            let passes = |stratum, limit: Option<_>| {
                limit.is_some_and(|limit| history.committed(stratum) > limit)
            };
            let passed = passes(None, ceiling.run_usd)
                || passes(Some(stratum), ceiling.strata_usd.get(stratum).copied());
            passed.then(|| {
                format!(
                    "a try at `{}` started with no room under the ceiling",
                    started.attempt.case
                )
            })
        }
        Record::Ended(ended) => {
            let overran = ceiling.kind == CeilingKind::Hard
                && Some(ended.spend.charged_usd) > ceiling.attempt_usd;
            overran.then(|| format!("a try at `{}` cost more than the hard ceiling allows: the provider billed past a request's limit", ended.attempt.case))
        }
        Record::CeilingAmended { .. } => {
            is_frozen.then(|| "the ceiling was amended after the freeze".into())
        }
        Record::Stopped { .. } => None,
    }
}
