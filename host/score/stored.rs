//! Reads answers and gradings back from a run directory.

use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::corpus::Case;
use crate::corpus::patch::Patch;
use crate::corpus::tree::Tree;
use crate::executor::protocol::answer::{Answer, Reply};
use crate::ledger::{Grading, GradingEntry, RunDir, Work};

/// The grading whose digest starts with `chosen`, or else the latest. A run that never began has none.
pub fn stored_grading(
    run: &RunDir,
    chosen: Option<&str>,
) -> Result<Option<(GradingEntry, Grading)>, InputError> {
    let all = run.gradings()?;
    let names = || all.iter().map(|entry| entry.grading.to_string());
    let found = names()
        .zip(&all)
        .rfind(|(name, _)| name.starts_with(chosen.unwrap_or_default()));
    if let Some(chosen) = chosen.filter(|_| found.is_none()) {
        let known: Vec<_> = names().map(|name| name[..12].to_owned()).collect();
        return Err(
            InputError::in_file(&run.path, format!("no grading `{chosen}`"))
                .hint(format!("it has: {}", known.join(", "))),
        );
    }
    let Some((_, entry)) = found else {
        return Ok(None);
    };
    let grading: Grading = run.document(entry.grading)?;
    if !grading.cases.keys().eq(run.lock.cases.keys()) {
        return Err(InputError::in_file(
            run.gradings_path(),
            "the grading is of other cases than the lock's",
        ));
    }
    Ok(Some((entry.clone(), grading)))
}

/// An agent's work, and the tree that its diff gives.
pub fn stored_work(run: &RunDir, digest: Digest, case: &Case) -> Result<(Work, Tree), InputError> {
    let (work, seed): (Work, _) = (run.document(digest)?, case.base.clone().unwrap_or_default());
    let tree = work
        .diff
        .map(|diff| Patch::parse(run.output(diff)?.into(), &run.output_path(diff))?.apply(&seed));
    Ok((work, tree.transpose()?.unwrap_or(seed)))
}

pub fn stored_answer(run: &RunDir, stdout: Digest) -> Result<Answer, InputError> {
    let answer = Reply::read(&run.output(stdout)?).answer;
    answer.map_err(|failure| InputError::in_file(run.output_path(stdout), failure.detail))
}
