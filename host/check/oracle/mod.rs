//! Is a case sound? Runs its oracle on each state, and says what that proves.

mod claims;
mod layout;
mod mutants;
mod proof;
mod reason;
mod report;
mod strength;
mod subject;

use std::collections::BTreeMap;

use anyhow::Result;

use self::proof::{BASE, CANDIDATE, Proof};
pub use self::reason::{Code, Reason};
pub use self::report::{CaseReport, CaseStatus, StateReport};
pub use self::strength::Strength;
use self::subject::CaseOracle;
use crate::base::error::InputError;
use crate::base::parallel::try_map;
use crate::base::text::some_of;
use crate::corpus::CaseId;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::tree::Tree;
use crate::corpus::{Case, Corpus, States};
use crate::runner::Runtimes;
use crate::runner::trial::{Cause, Outcome, Trial};

/// How hard to look.
#[derive(Debug, Clone, Copy, Default)]
pub struct Depth {
    pub strength: bool,
    /// How many times each state runs.
    pub repeat: u64,
}

/// An error is evalbox's own or the user's configuration's. The case's faults are in the report.
pub fn check(
    runtimes: &Runtimes,
    corpus: &Corpus,
    id: &CaseId,
    depth: Depth,
) -> Result<CaseReport> {
    let mut report = CaseReport {
        id: id.to_owned(),
        status: CaseStatus::NoOracle,
        reasons: Vec::new(),
        warnings: Vec::new(),
        states: BTreeMap::new(),
        strength: None,
        is_bare: false,
    };
    match corpus.load(id) {
        Ok(case) => examine(runtimes, &case, depth, &mut report)?,
        Err(problem) => report.reasons.push(Code::InvalidCase.of_problem(problem)),
    }
    report.reasons.sort_by_key(|reason| reason.code);
    if !report.reasons.is_empty() {
        report.status = CaseStatus::Broken;
    }
    Ok(report)
}

fn examine(runtimes: &Runtimes, case: &Case, depth: Depth, report: &mut CaseReport) -> Result<()> {
    let states = match case.states() {
        Ok(states) => states,
        Err(problem) => {
            report.reasons.push(Code::BadPatch.of_problem(problem));
            return Ok(());
        }
    };
    if case.base.is_none() {
        let unused = case.expect.oracle.is_some() || !case.brief.validation.is_empty();
        let warning = "it has no base/, so no oracle or validation claim can run";
        report.warnings.extend(unused.then(|| warning.to_owned()));
        return Ok(());
    }
    if let Some(subject) = CaseOracle::new(runtimes, case, &states) {
        report.status = CaseStatus::Sound;
        report.reasons = layout::reasons(case, subject.spec, &states);
        // With those faults the oracle would judge other bytes than the case shows.
        if report.reasons.is_empty() {
            prove(&subject, depth, report)?;
        }
    }
    if !report
        .reasons
        .iter()
        .any(|reason| reason.code == Code::MissingToolchain)
    {
        claims::check(runtimes, case, &states.candidate, report)?;
    }
    Ok(())
}

fn prove(subject: &CaseOracle, depth: Depth, report: &mut CaseReport) -> Result<()> {
    let trials = subject.run_states(0)?;
    let proof = Proof {
        spec: subject.spec,
        is_clean: subject.is_clean(),
        causes: &subject.case.expect.root_causes,
        changed: &subject.changed,
        trials: &trials,
    };
    report.reasons = proof.reasons();
    for (state, trial) in &trials {
        let mut shown = StateReport::from(trial);
        if state == CANDIDATE
            && !subject.is_clean()
            && proof::fails_as_declared(subject.spec, trial)
        {
            shown.outcome = Outcome::Fails;
        }
        report.states.insert(state.clone(), shown);
    }
    report.is_bare = trials.values().any(|trial| trial.bare);
    if report.is_bare {
        report.warnings.push(
            "its only check is an exit status, which cannot show what ran, or tell a failed test from \
             a broken command: have it write JUnit XML, TAP, libtest or `go test -v` output"
                .into(),
        );
    }
    if report
        .reasons
        .iter()
        .any(|reason| reason.code <= Code::Unsupported)
    {
        return Ok(());
    }
    if !report
        .reasons
        .iter()
        .any(|reason| reason.code == Code::NotExercised)
    {
        report.reasons.extend(subject.supplied_twice()?);
    }
    if report.reasons.is_empty() && subject.is_clean() && !shows_failure(&trials[BASE]) {
        report
            .reasons
            .extend(strength::cannot_fail(subject, &trials)?);
    }
    if report.reasons.is_empty() && depth.strength {
        report.strength = Some(strength::measure(subject, &trials)?);
        report
            .reasons
            .extend(strength::reads_text(subject, &trials)?);
    }
    report
        .reasons
        .extend(unstable(subject, &trials, depth.repeat)?);
    Ok(())
}

/// Whether the oracle's not holding is due to the tree, and not to us.
fn shows_failure(trial: &Trial) -> bool {
    let ours = [
        Cause::Unsupported,
        Cause::MissingToolchain,
        Cause::Time,
        Cause::Denied,
    ];
    !trial.holds() && !trial.cause().is_some_and(|cause| ours.contains(&cause))
}

fn unstable(
    subject: &CaseOracle,
    first: &BTreeMap<String, Trial>,
    repeat: u64,
) -> Result<Option<Reason>> {
    let seeds: Vec<u64> = (1..repeat).collect();
    let differences = try_map(&seeds, subject.jobs(), |&seed| {
        let again = subject.run_states(seed)?;
        anyhow::Ok(again.iter().find_map(|(state, trial)| {
            let difference = difference(&first[state], trial)?;
            Some(format!(
                "on the {state} state, run {} differs from the first in {difference}",
                seed + 1
            ))
        }))
    })?;
    Ok(differences
        .into_iter()
        .flatten()
        .next()
        .map(|message| Code::Unstable.because(message)))
}

fn difference(first: &Trial, again: &Trial) -> Option<String> {
    let results = |trial: &Trial| -> std::collections::BTreeSet<_> {
        trial
            .checks
            .iter()
            .map(|check| (check.name.clone(), check.status as u8))
            .collect()
    };
    let (before, after) = (results(first), results(again));
    let mut names: Vec<_> = before
        .symmetric_difference(&after)
        .map(|(name, _)| name)
        .collect();
    names.dedup();
    if first.cause() != again.cause() {
        Some(format!("how it ended: {}", again.complaint()))
    } else {
        (!names.is_empty()).then(|| some_of(names))
    }
}

/// Runs an oracle on any tree, with the case's overlay on it.
pub fn run_tree(
    runtimes: &Runtimes,
    case: &Case,
    states: &States,
    spec: &OracleSpec,
    tree: &Tree,
) -> Result<Trial> {
    let subject = CaseOracle::new(runtimes, case, states);
    subject
        .ok_or_else(|| InputError::in_file(&case.path, "the case has no oracle"))?
        .run(spec, tree, 0)
}

/// Runs a case's oracle on the state of this name, for its output.
pub fn run_state(runtimes: &Runtimes, case: &Case, state: &str, seed: u64) -> Result<Trial> {
    let states = case.states()?;
    let subject = CaseOracle::new(runtimes, case, &states).filter(|_| case.base.is_some());
    let subject =
        subject.ok_or_else(|| InputError::in_file(&case.path, "the case has no oracle"))?;
    let mut trees = subject.trees();
    trees.extend(case.base.as_ref().map(|base| (BASE.to_owned(), base)));
    let Some(tree) = trees.get(state) else {
        let known = trees
            .keys()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(", ");
        let problem = InputError::in_file(&case.path, format!("the case has no state `{state}`"));
        return Err(problem.hint(format!("it has: {known}")).into());
    };
    subject.run(subject.spec, tree, seed)
}
