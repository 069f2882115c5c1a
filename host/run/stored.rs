//! Records an answer that was made elsewhere as the result of a try.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::answers::{StoredAnswer, StoredAnswers};
use super::work::store_work;
use crate::base::error::InputError;
use crate::base::text::head;
use crate::corpus::Case;
use crate::corpus::patch::Patch;
use crate::corpus::public::Kind;
use crate::executor::protocol::answer::Reply;
use crate::executor::task::{AgentOutput, Secrets};
use crate::ledger::{
    AttemptId, AttemptState, AttemptStatus, Ended, ExecutorFailure, Record, RunDir, Verification,
};
use crate::runner::Runtimes;

/// Fails if an answer that the run has graded is not the one that is given now.
pub fn check_unchanged(run: &RunDir, answers: &StoredAnswers) -> Result<(), InputError> {
    let mut changed = None;
    run.history(Verification::ParseOnly, |record| {
        if let Record::Ended(ended) = record
            && ended.status == AttemptStatus::Completed
            && answers.get(&ended.attempt).map(StoredAnswer::digest) != Some(ended.stdout)
        {
            changed.get_or_insert(ended.attempt.case.clone());
        }
    })?;
    let Some(case) = changed else { return Ok(()) };
    let message = format!("the answer to `{case}` is not the one that this run has graded");
    Err(InputError::in_file(&run.path, message).hint("undo the change, or start a new run"))
}

/// Whether an attempt that had no usable answer now has another.
pub fn has_new_answer(answers: &StoredAnswers, attempt: &AttemptId, state: &AttemptState) -> bool {
    match (state.result(), answers.get(attempt)) {
        (Some(AttemptStatus::Completed), _) | (_, None) => false,
        (Some(AttemptStatus::Missing), Some(_)) => true,
        (_, Some(answer)) => answer.digest() != state.answer,
    }
}

/// Stores an answer, fills in `ended`, and returns why it cannot be graded if it cannot.
pub fn record(
    run: &RunDir,
    runtimes: &Runtimes,
    case: &Case,
    answer: &StoredAnswer,
    ended: &mut Ended,
) -> Result<Option<ExecutorFailure>> {
    ended.stdout = run.store(&answer.bytes)?;
    let failure = match case.brief.kind {
        Kind::Review => read_review(answer, ended),
        Kind::Task => apply_diff(run, runtimes, case, answer, ended)?,
    };
    // Reports are shared, so they name the file and not its place on this machine.
    let file = answer.file.file_name().unwrap_or_default().display();
    Ok(failure.map(|failure| {
        let detail = format!("{file}:{}: {}", answer.line, failure.detail);
        ExecutorFailure::new(failure.status, detail)
    }))
}

fn read_review(answer: &StoredAnswer, ended: &mut Ended) -> Option<ExecutorFailure> {
    let reply = Reply::read(&answer.bytes);
    ended.spend.tokens = reply.usage.tokens;
    ended.spend.cost_usd = reply.usage.cost_usd;
    match reply.answer {
        Ok(review) => {
            ended.verdict = Some(review.verdict);
            ended.repairs = review.repairs;
            None
        }
        Err(failure) => Some(reply.error.unwrap_or(failure)),
    }
}

/// Applies a task's diff to its seed, and stores the changes that count. A blank diff is no work.
/// A task with official rules takes any diff that its benchmark would.
fn apply_diff(
    run: &RunDir,
    runtimes: &Runtimes,
    case: &Case,
    answer: &StoredAnswer,
    ended: &mut Ended,
) -> Result<Option<ExecutorFailure>> {
    let states = case.states()?;
    let mut tree = states.candidate.clone();
    if !answer.bytes.trim_ascii().is_empty() {
        let mut diff = answer.bytes.clone();
        // A script that captures a diff often strips its last line end.
        if !diff.ends_with(b"\n") {
            diff.push(b'\n');
        }
        let patch = Patch::parse(diff.clone().into(), Path::new("diff"));
        let mut applied = patch.and_then(|patch| patch.apply(&tree));
        if applied.is_err() && case.expect.has_official_rules() {
            applied = match runtimes.apply_leniently(&tree, &diff)? {
                Some(changed) => Ok(changed),
                None => applied
                    .map_err(|error| error.hint("neither `git apply` nor `patch` accepts it")),
            };
        }
        tree = match applied {
            Ok(changed) => changed,
            Err(error) => {
                let detail = head(&error.to_string(), 500);
                return Ok(Some(ExecutorFailure::new(AttemptStatus::Malformed, detail)));
            }
        };
    }
    let output = AgentOutput {
        tree,
        left_out: BTreeMap::new(),
        transcript: Vec::new(),
    };
    let stored = store_work(run, case, &states, output, &Secrets::default())?;
    ended.work = stored.as_ref().ok().copied();
    Ok(stored.err())
}
