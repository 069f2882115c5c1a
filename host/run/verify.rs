//! Checks that a run's records are the ones that were written, and that the run obeyed its lock.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use tracing::info;

use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::check::gate::leaks;
use crate::corpus::Corpus;
use crate::ledger::lock::{CeilingKind, Lock};
use crate::ledger::{AttemptStatus, Ended, Grading, History, Record, RunDir, Verification, Work};
use crate::score::stored::stored_answer;

/// The JSON of `evalbox verify`.
#[derive(Debug, Serialize)]
pub struct Validity {
    pub valid: bool,
    /// False if the corpus could not be found.
    pub leaks_checked: bool,
    #[serde(rename = "problems")]
    pub violations: Vec<Violation>,
}

/// One reason why a run is not valid.
#[derive(Debug, Serialize)]
pub struct Violation {
    pub code: ViolationCode,
    pub message: String,
}

/// The part of the run that a violation is in.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ViolationCode {
    Lock,
    Ceiling,
    Output,
    Ledger,
    Grades,
    Rulings,
    Measures,
    Leak,
}

impl ViolationCode {
    fn with(self, message: impl Display) -> Violation {
        Violation {
            code: self,
            message: message.to_string(),
        }
    }
}

/// Checks a run's records, and searches its corpus for answers that leaked into its payloads.
///
/// `frozen` is the file of a lock that the run should have obeyed. `corpus` is needed only if it has
/// moved.
pub fn verify(
    run_dir: &Path,
    frozen: Option<&Path>,
    corpus: Option<&Path>,
    jobs: usize,
) -> Result<Validity> {
    let frozen = frozen.map(Lock::read).transpose()?;
    let run = RunDir::open(run_dir)?;
    let mut violations = check_records(&run, frozen.as_ref().map(|(lock, _)| lock));
    let original = run.lock.origin.corpus.as_path();
    let corpus = corpus.or(original.exists().then_some(original));
    if let Some(path) = corpus {
        info!(corpus = ?path, "searching for leaks");
        for leak in leaks::in_run(&Corpus::open(path)?, &run.lock, jobs)? {
            violations.push(ViolationCode::Leak.with(leak));
        }
    }
    Ok(Validity {
        valid: violations.is_empty(),
        leaks_checked: corpus.is_some(),
        violations,
    })
}

/// Checks every record of a run against its seal, its lock, and the `frozen` lock if there is one.
pub fn check_records(run: &RunDir, frozen: Option<&Lock>) -> Vec<Violation> {
    info!(run = ?run.path, "checking the run's records");
    let mut violations = Vec::new();
    if let Some(frozen) = frozen {
        for difference in frozen.differences(&run.lock) {
            violations.push(ViolationCode::Lock.with(difference));
        }
    }
    let mut replay = History::new(&run.lock);
    let mut checked_outputs = BTreeSet::new();
    let history = run.history(Verification::Seals, |record| {
        replay
            .apply(record)
            .expect("it has just been applied to the same history");
        if let Some(message) = ceiling_violation(run, &replay, record, frozen.is_some()) {
            violations.push(ViolationCode::Ceiling.with(message));
        }
        if let Record::Ended(ended) = record {
            violations.extend(check_outputs(run, ended, &mut checked_outputs));
        }
    });
    let history = match history {
        Ok(history) => history,
        Err(error) => {
            violations.push(ViolationCode::Ledger.with(error));
            return violations;
        }
    };
    if let Err(error) = check_grades(run, &history) {
        violations.push(ViolationCode::Grades.with(error));
    }
    if let Err(error) = run.rulings().and(run.judge_charges()) {
        violations.push(ViolationCode::Rulings.with(error));
    }
    if let Err(error) = run.measures() {
        violations.push(ViolationCode::Measures.with(error));
    }
    violations
}

/// Checks the stored outputs of a try, apart from those in `checked`, and its recorded verdict.
fn check_outputs(run: &RunDir, ended: &Ended, checked: &mut BTreeSet<Digest>) -> Vec<Violation> {
    let mut violations = Vec::new();
    let diff = ended
        .work
        .and_then(|work| run.read_json::<Work>(work).ok()?.diff);
    for digest in [
        ended.stdout,
        ended.stderr,
        ended.work,
        ended.transcript,
        diff,
    ]
    .into_iter()
    .flatten()
    {
        if checked.insert(digest)
            && let Err(error) = run.output(digest)
        {
            violations.push(ViolationCode::Output.with(error));
        }
    }
    let is_completed_review = ended.status == AttemptStatus::Completed && ended.work.is_none();
    if is_completed_review
        && let Some(stdout) = ended.stdout
        && let Ok(answer) = stored_answer(run, stdout)
        && ended.verdict != Some(answer.verdict)
    {
        let case = &ended.attempt.case;
        let message = format!("the verdict recorded for `{case}` is not its answer's");
        violations.push(ViolationCode::Output.with(message));
    }
    violations
}

/// Checks that every grading is intact, and that its grades are for answers in the ledger.
fn check_grades(run: &RunDir, history: &History) -> Result<(), InputError> {
    for entry in run.gradings()? {
        let grading: Grading = run.read_json(entry.grading)?;
        let snapshots = grading.cases.values().map(|case| case.snapshot);
        for digest in snapshots.chain(entry.descriptions) {
            run.output(digest)?;
        }
        run.grades(entry.grading, Verification::Seals, |graded| {
            history.confirm(&graded)
        })?;
    }
    Ok(())
}

/// Says how `record` breaks the ceiling, if it does. `history` already includes `record`.
fn ceiling_violation(
    run: &RunDir,
    history: &History,
    record: &Record,
    is_frozen: bool,
) -> Option<String> {
    let ceiling = &history.ceiling;
    match record {
        Record::Started(started) => {
            let case = &started.attempt.case;
            let stratum = &run.lock.cases[case].stratum;
            let exceeds = |stratum, limit: Option<_>| {
                limit.is_some_and(|limit| history.committed(stratum) > limit)
            };
            let is_over = exceeds(None, ceiling.run_usd)
                || exceeds(Some(stratum), ceiling.strata_usd.get(stratum).copied());
            is_over.then(|| format!("a try at `{case}` started with no room under the ceiling"))
        }
        Record::Ended(ended) => {
            let case = &ended.attempt.case;
            let overran = ceiling.kind == CeilingKind::Hard
                && (ended.spend.passed_bound
                    || Some(ended.spend.charged_usd) > ceiling.attempt_usd);
            overran.then(|| {
                format!(
                    "a try at `{case}` cost more than the hard ceiling allows: \
                     the provider billed past a request's limit"
                )
            })
        }
        Record::CeilingAmended { .. } => {
            is_frozen.then(|| "the ceiling was amended after the freeze".into())
        }
        Record::Stopped { .. } | Record::AnswersRead { .. } => None,
    }
}
