//! Scores each attempt of a run by a rubric. The mean scores are stored as measures, so that
//! reports and comparisons show them.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::document::Rubric;
use super::{Documents, RubricJudge, Scores};
use crate::base::digest::Digest;
use crate::base::mean;
use crate::base::parallel::in_order;
use crate::base::text::name_of;
use crate::corpus::review::Expected;
use crate::executor::protocol::answer::Answer;
use crate::ledger::{
    AttemptId, AttemptStatus, Better, CaseSnapshot, Measurement, Number, RunDir, Turn,
    Verification, Work,
};
use crate::score::stored::{stored_answer, stored_grading};

/// The scores of one attempt, or of documents that belong to no run.
#[derive(Debug, Serialize)]
pub struct Judged {
    #[serde(flatten)]
    pub attempt: Option<AttemptId>,
    #[serde(flatten)]
    pub scores: Scores,
}

/// A completed attempt that is to be scored.
struct Pending {
    attempt: AttemptId,
    expected: Expected,
    /// The digest of the stored [`CaseSnapshot`].
    snapshot: Digest,
    /// The digest of the stored answer, or of a task's [`Work`].
    answer: Digest,
}

/// Scores the run's attempts, and stores the means under the name `source`. `extra_documents` are
/// given to the judge along with each attempt's own.
///
/// An attempt that this judge has fully scored by this rubric is not asked about again.
pub fn score(
    judge: &RubricJudge,
    run: &RunDir,
    source: &str,
    extra_documents: &Documents,
    jobs: usize,
) -> Result<Vec<Judged>> {
    let rubric = judge.rubric;
    let digest = Digest::of_json(&(rubric.digest, &judge.judge.name, extra_documents));
    let pending = pending_attempts(run, source, digest)?;
    tracing::info!(attempts = pending.len(), "scoring attempts by the rubric");
    let mut file = run.append_to(run.measures_path())?;
    let mut judged = Vec::new();
    let ask = |pending: &Pending| {
        let mut documents = read_documents(run, pending)?;
        documents.extend(extra_documents.clone());
        // A missing document is reported before any dimension is paid for.
        for dimension in &rubric.dimensions {
            dimension.select_documents(&documents)?;
        }
        let scores = judge.score(&rubric.dimensions, &documents)?;
        anyhow::Ok((pending.attempt.clone(), scores))
    };
    in_order(&pending, jobs, ask, |scored| {
        let (attempt, scores) = scored?;
        file.commit(&Measurement {
            attempt: attempt.clone(),
            source: source.into(),
            digest,
            numbers: mean_scores(rubric, &scores),
            judgements: scores.judgements.clone(),
            error: scores.refused.first().cloned(),
        })?;
        judged.push(Judged {
            attempt: Some(attempt),
            scores,
        });
        anyhow::Ok(())
    })?;
    Ok(judged)
}

/// The completed attempts that have no successful measurement with this source and digest.
fn pending_attempts(run: &RunDir, source: &str, digest: Digest) -> Result<Vec<Pending>> {
    let done: BTreeSet<_> = run
        .measures()?
        .into_iter()
        .filter(|old| old.source == source && old.digest == digest && old.error.is_none())
        .map(|old| old.attempt)
        .collect();
    let history = run.history(Verification::ParseOnly, |_| {})?;
    let Some((_, grading)) = stored_grading(run, None)? else {
        return Ok(Vec::new());
    };
    let mut pending = Vec::new();
    for (attempt, case, slot) in history.attempt_states() {
        if slot.result() == Some(AttemptStatus::Completed)
            && !done.contains(&attempt)
            && let Some(answer) = slot.answer
        {
            pending.push(Pending {
                expected: case.expected,
                snapshot: grading.cases[&attempt.case].snapshot,
                answer,
                attempt,
            });
        }
    }
    Ok(pending)
}

/// An attempt's documents: `goal`, `diff` and `answer`, and for a task also `transcript`.
fn read_documents(run: &RunDir, pending: &Pending) -> Result<Documents> {
    let snapshot: CaseSnapshot = run.read_json(pending.snapshot)?;
    let mut documents = Documents::from([("goal".into(), snapshot.goal)]);
    match pending.expected {
        Expected::Task => {
            let work: Work = run.read_json(pending.answer)?;
            let transcript = work.transcript.iter().map(render_turn).collect();
            let last_message = work.transcript.last().map(|turn| turn.text.clone());
            documents.insert("transcript".into(), transcript);
            documents.insert("diff".into(), run.text(work.diff)?);
            documents.insert("answer".into(), last_message.unwrap_or_default());
        }
        Expected::Review(_) => {
            let answer = stored_answer(run, pending.answer)?;
            documents.insert("diff".into(), snapshot.diff);
            documents.insert("answer".into(), render_review(&answer));
        }
    }
    Ok(documents)
}

fn render_turn(turn: &Turn) -> String {
    let speaker = if turn.kind.is_from_agent() {
        "agent"
    } else {
        "developer"
    };
    format!("[{speaker}]\n{}\n\n", turn.text)
}

fn render_review(answer: &Answer) -> String {
    let mut text = name_of(&answer.verdict);
    for finding in &answer.findings {
        let severity = name_of(&finding.severity);
        text += &format!("\n\n{severity}: {}\n{}", finding.title, finding.detail);
    }
    text
}

/// The mean of each criterion that has one, and then the share of judgements that are grounded.
fn mean_scores(rubric: &Rubric, scores: &Scores) -> Vec<Number> {
    let number = |name: String, value| Number {
        name,
        value,
        better: Better::Higher,
    };
    let mut numbers = Vec::new();
    for (dimension, criterion) in rubric.criteria() {
        if let Some(value) = scores.mean(&dimension.id, &criterion.id) {
            numbers.push(number(format!("{}.{}", dimension.id, criterion.id), value));
        }
    }
    let judgements = scores.judgements.iter();
    if let Some(share) = mean(judgements.map(|judgement| f64::from(judgement.grounded))) {
        numbers.push(number("grounded".into(), share));
    }
    numbers
}
