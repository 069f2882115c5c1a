//! Stores an agent's work in the run directory, with no secret in it.

use anyhow::Result;

use crate::base::digest::Digest;
use crate::corpus::tree::Tree;
use crate::corpus::{Case, States, TreePath, patch};
use crate::executor::task::{AgentOutput, Secrets};
use crate::ledger::{AttemptStatus, ExecutorFailure, RunDir, WholeWork, Work};
use crate::score::task::keep_counted_changes;

/// Stores the changes that count and the list of those that do not. Returns the digest of the
/// stored [`Work`].
pub(super) fn store_work(
    run: &RunDir,
    case: &Case,
    states: &States,
    output: AgentOutput,
    secrets: &Secrets,
) -> Result<Result<Digest, ExecutorFailure>> {
    let (tree, mut left_out) = keep_counted_changes(case, states, &output.tree);
    left_out.extend(output.left_out);
    let is_kept_whole = case.expect.has_official_rules() && tree != output.tree;
    let whole = is_kept_whole.then(|| secrets.mask(&states.candidate, output.tree));
    let masked = secrets.mask(&states.candidate, tree);
    let ((tree, masking), whole) = match masked.and_then(|it| Ok((it, whole.transpose()?))) {
        Ok(masked) => masked,
        Err(error) => {
            let detail = format!("its work cannot be stored without its secrets: {error}");
            let failure = ExecutorFailure::new(AttemptStatus::Malformed, secrets.redact(&detail));
            return Ok(Err(failure));
        }
    };
    let store_diff = |tree: &Tree| run.store(&patch::between(&states.candidate, tree));
    let store_whole = |(tree, masking)| {
        let diff = store_diff(&tree)?;
        anyhow::Ok(WholeWork { diff, masking })
    };
    let redacted = |path: &TreePath| TreePath::new(secrets.redact(path)).ok();
    let mut transcript = output.transcript;
    for turn in &mut transcript {
        turn.changed = turn.changed.iter().filter_map(redacted).collect();
    }
    let left_out = left_out.iter();
    let work = Work {
        diff: store_diff(&tree)?,
        whole: whole.map(store_whole).transpose()?,
        left_out: left_out
            .filter_map(|(path, why)| Some((redacted(path)?, *why)))
            .collect(),
        transcript,
        masking,
    };
    Ok(Ok(run.store_json(&work)?))
}
