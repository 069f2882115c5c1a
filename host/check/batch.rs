//! Applies a check to many cases or strata of a corpus.

use anyhow::Result;

use super::census::{Row, survey};
use super::oracle;
use super::oracle::{CaseReport, Depth};
use crate::base::error::InputError;
use crate::base::parallel::{in_order, try_map};
use crate::corpus::public::Kind;
use crate::corpus::review::Verdict;
use crate::corpus::{CaseId, Corpus, Selection, StratumId};
use crate::runner::Runtimes;

/// Checks the oracle of each case, several at a time, and hands over the reports in order.
pub fn check_oracles(
    runtimes: &Runtimes,
    corpus: &Corpus,
    ids: &[CaseId],
    depth: Depth,
    mut on_report: impl FnMut(CaseReport) -> Result<()>,
) -> Result<()> {
    let check = |id: &CaseId| oracle::check(runtimes, corpus, id, depth);
    in_order(ids, runtimes.settings.jobs, check, |report| {
        on_report(report?)
    })
}

/// The selected tasks, or if reviews are asked for, those with a defect. Cases that cannot be read are included, so that the census reports them.
pub fn select_tasks(corpus: &Corpus, selection: &Selection) -> Result<Vec<CaseId>, InputError> {
    let wanted = match selection.kind {
        Some(Kind::Review) => Some(Verdict::ChangesRequired),
        Some(Kind::Task) | None => None,
    };
    let is_other = |id: &CaseId| {
        corpus
            .summary(id)
            .is_ok_and(|case| case.expect.verdict != wanted)
    };
    let mut ids = corpus.select(selection)?;
    ids.retain(|id| !is_other(id));
    if ids.is_empty() && wanted.is_some() {
        return Err(InputError::in_file(
            &corpus.path,
            "no review case has a defect",
        ));
    }
    if ids.is_empty() {
        let error = InputError::in_file(&corpus.path, "no tasks");
        return Err(error.hint("`evalbox oracle check` checks review cases"));
    }
    Ok(ids)
}

/// Takes the census of each task, several at a time, and calls `on_done` after each.
pub fn survey_tasks(
    runtimes: &Runtimes,
    corpus: &Corpus,
    ids: &[CaseId],
    on_done: impl Fn() + Sync,
) -> Result<Vec<Row>> {
    try_map(ids, runtimes.settings.jobs, |id| {
        let row = survey(runtimes, corpus, id)?;
        on_done();
        Ok(row)
    })
}

/// The corpus's strata that are in `wanted`, or all of them if it is empty.
pub fn select_strata<'a>(
    corpus: &'a Corpus,
    wanted: &[StratumId],
) -> Result<Vec<&'a StratumId>, InputError> {
    let declared = &corpus.manifest.strata;
    if let Some(unknown) = wanted.iter().find(|id| !declared.contains_key(*id)) {
        return Err(InputError::unknown("stratum", unknown, declared.keys()));
    }
    let is_wanted = |id: &&StratumId| wanted.is_empty() || wanted.contains(id);
    Ok(declared.keys().filter(is_wanted).collect())
}
