//! Judging each attempt of a run. The mean scores are stored as measures, so reports and comparisons show them.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::{Documents, RubricJudge, Scores};
use crate::base::digest::Digest;
use crate::base::parallel::in_order;
use crate::base::text::name_of;
use crate::ledger::{
    AttemptId, AttemptStatus, Better, CaseSnapshot, Measurement, Number, RunDir, Verification, Work,
};
use crate::score::stored::stored_answer;

#[derive(Debug, Serialize)]
pub struct Judged {
    /// Absent for documents that belong to no run.
    #[serde(flatten)]
    pub attempt: Option<AttemptId>,
    #[serde(flatten)]
    pub scores: Scores,
}

/// `goal`, `diff` and `answer`; and for a task, `transcript`.
fn documents(run: &RunDir, sheet: Digest, answer: Digest, is_task: bool) -> Result<Documents> {
    let CaseSnapshot { goal, diff, .. } = run.document(sheet)?;
    let mut documents = Documents::from([("goal".into(), goal), ("diff".into(), diff)]);
    let said = if is_task {
        let work: Work = run.document(answer)?;
        let turns = work.transcript.iter().map(|turn| {
            format!(
                "[{}]\n{}\n\n",
                if turn.kind.is_agents() {
                    "agent"
                } else {
                    "developer"
                },
                turn.text
            )
        });
        documents.extend([
            ("transcript".into(), turns.collect()),
            ("diff".into(), run.text(work.diff)?),
        ]);
        work.transcript
            .last()
            .map(|turn| turn.text.clone())
            .unwrap_or_default()
    } else {
        let answer = stored_answer(run, answer)?;
        let findings = answer.findings.iter().map(|finding| {
            format!(
                "\n\n{}: {}\n{}",
                name_of(&finding.severity),
                finding.title,
                finding.detail
            )
        });
        name_of(&answer.verdict) + &findings.collect::<String>()
    };
    documents.insert("answer".into(), said);
    Ok(documents)
}

/// An attempt that this judge has scored whole by this rubric is not asked about again.
pub fn score(
    judge: &RubricJudge,
    run: &RunDir,
    source: &str,
    others: &Documents,
    jobs: usize,
) -> Result<Vec<Judged>> {
    let digest = Digest::of_json(&(judge.rubric.digest, &judge.consultant.name, others));
    let done: BTreeSet<_> = run
        .measures()?
        .into_iter()
        .filter(|old| old.source == source && old.digest == digest && old.error.is_none())
        .map(|old| old.attempt)
        .collect();
    let (history, grading) = (
        run.history(Verification::Form, |_| {})?,
        crate::score::stored::stored_grading(run, None)?,
    );
    let due = history.slots().filter(|(attempt, _, slot)| {
        slot.result() == Some(AttemptStatus::Completed) && !done.contains(attempt)
    });
    let due: Vec<_> = due
        .filter_map(|(attempt, case, slot)| {
            Some((
                grading.as_ref()?.1.cases[&attempt.case].sheet,
                slot.stdout?,
                case.expected.is_task(),
                attempt,
            ))
        })
        .collect();
    let (mut file, mut all) = (run.append_to(run.measures_path())?, Vec::new());
    let ask = |(sheet, answer, is_task, attempt): &(Digest, Digest, bool, AttemptId)| {
        let mut documents = documents(run, *sheet, *answer, *is_task)?;
        documents.extend(others.clone());
        judge
            .rubric
            .dimensions
            .iter()
            .try_for_each(|dimension| dimension.given(&documents).map(drop))?;
        anyhow::Ok((
            attempt.clone(),
            judge.score(&judge.rubric.dimensions, &documents)?,
        ))
    };
    in_order(&due, jobs, ask, |scored| {
        let (attempt, scores) = scored?;
        let criteria = judge.rubric.dimensions.iter().flat_map(|dimension| {
            dimension
                .criteria
                .iter()
                .map(move |(id, _)| (&dimension.id, id))
        });
        let means = criteria
            .map(|(dimension, id)| (format!("{dimension}.{id}"), scores.mean(dimension, id)));
        let grounded = crate::base::mean(
            scores
                .judgements
                .iter()
                .map(|judged| f64::from(judged.grounded)),
        );
        let numbers = means
            .chain([("grounded".into(), grounded)])
            .filter_map(|(name, value)| {
                Some(Number {
                    name,
                    value: value?,
                    better: Better::Higher,
                })
            });
        file.commit(&Measurement {
            attempt: attempt.clone(),
            source: source.into(),
            digest,
            numbers: numbers.collect(),
            error: scores.refused.first().cloned(),
        })?;
        all.push(Judged {
            attempt: Some(attempt),
            scores,
        });
        anyhow::Ok(())
    })?;
    Ok(all)
}
