//! Reads answers and gradings back from a run directory.

use std::collections::BTreeMap;

use super::review::ruled::{CauseKeys, RunRulings};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::corpus::patch::Patch;
use crate::corpus::tree::Tree;
use crate::corpus::{Case, CaseId};
use crate::executor::protocol::answer::Answer;
use crate::executor::task::{RestoreError, Secrets};
use crate::ledger::{Grading, GradingEntry, Masking, RunDir, Work};

/// The latest grading whose digest starts with `prefix`, or the latest of all if there is no prefix.
/// Returns `None` for a run that never began.
pub fn stored_grading(
    run: &RunDir,
    prefix: Option<&str>,
) -> Result<Option<(GradingEntry, Grading)>, InputError> {
    let entries = run.gradings()?;
    let entry = match prefix {
        Some(prefix) => Some(find_grading(run, &entries, prefix)?),
        None => entries.last(),
    };
    let Some(entry) = entry else {
        return Ok(None);
    };
    let grading: Grading = run.read_json(entry.grading)?;
    if !grading.cases.keys().eq(run.lock.cases.keys()) {
        let message = "the grading is of other cases than the lock's";
        return Err(InputError::in_file(run.gradings_path(), message));
    }
    Ok(Some((entry.clone(), grading)))
}

fn find_grading<'a>(
    run: &RunDir,
    entries: &'a [GradingEntry],
    prefix: &str,
) -> Result<&'a GradingEntry, InputError> {
    let name = |entry: &GradingEntry| entry.grading.to_string();
    let found = entries
        .iter()
        .rfind(|entry| name(entry).starts_with(prefix));
    found.ok_or_else(|| {
        let known: Vec<_> = entries
            .iter()
            .map(|entry| name(entry)[..12].to_owned())
            .collect();
        InputError::in_file(&run.path, format!("no grading `{prefix}`"))
            .hint(format!("it has: {}", known.join(", ")))
    })
}

/// The keys of the root causes of each case that has some, by which rulings on them are found.
pub fn cause_keys(
    run: &RunDir,
    grading: &Grading,
) -> Result<BTreeMap<CaseId, CauseKeys>, InputError> {
    let mut keys = BTreeMap::new();
    for (id, case) in grading
        .cases
        .iter()
        .filter(|(_, case)| !case.root_causes.is_empty())
    {
        let snapshot = run.read_json(case.snapshot)?;
        keys.insert(
            id.clone(),
            CauseKeys::new(&snapshot, run.lock.cases[id].payload),
        );
    }
    Ok(keys)
}

/// A run's rulings, ready to be applied to the grades of `grading`.
pub fn stored_rulings(run: &RunDir, grading: Option<&Grading>) -> Result<RunRulings, InputError> {
    let rulings = run.rulings()?;
    let keys = match grading {
        Some(grading) if !rulings.is_empty() => cause_keys(run, grading)?,
        _ => BTreeMap::new(),
    };
    Ok(RunRulings { rulings, keys })
}

/// An agent's work, and the case's tree with the agent's diff applied. The tree has placeholders in
/// place of secrets.
pub fn stored_work(run: &RunDir, digest: Digest, case: &Case) -> Result<(Work, Tree), InputError> {
    let work: Work = run.read_json(digest)?;
    let tree = with_stored_diff(run, work.diff, case)?;
    Ok((work, tree))
}

/// The case's tree with the stored diff that has this digest, if there is one.
pub fn with_stored_diff(
    run: &RunDir,
    diff: Option<Digest>,
    case: &Case,
) -> Result<Tree, InputError> {
    let seed = case.base.clone().unwrap_or_default();
    let Some(diff) = diff else { return Ok(seed) };
    Patch::parse(run.output(diff)?.into(), &run.output_path(diff))?.apply(&seed)
}

/// Puts the secrets back into the tree that [`stored_work`] gave, from evalbox's environment.
pub fn exact_tree(
    masking: Option<&Masking>,
    tree: Tree,
    case: &Case,
) -> Result<(Tree, Secrets), RestoreError> {
    let Some(masking) = masking else {
        return Ok((tree, Secrets::default()));
    };
    let seed = case.base.clone().unwrap_or_default();
    Secrets::restore(&seed, &tree, masking, |name| std::env::var(name).ok())
}

/// The review in the stored output with this digest.
pub fn stored_answer(run: &RunDir, stdout: Digest) -> Result<Answer, InputError> {
    let answer = Answer::from_stored(&run.output(stdout)?);
    answer.map_err(|failure| InputError::in_file(run.output_path(stdout), failure.detail))
}
