//! Was a formulation taken from the answers that it is to grade?

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::cases::LoadedCases;
use super::stored::stored_answer;
use crate::base::text::head;
use crate::corpus::CaseId;
use crate::corpus::private::{NonFinding, RootCause};
use crate::isolate::graders::Graders;
use crate::ledger::{AttemptStatus, CaseSnapshot, Grading, RunDir, Verification};

/// Texts are compared by their runs of this many terms.
const RUN: usize = 4;
/// A text is taken from another when this share of its runs is there, so a small edit does not hide it.
const TAKEN_FROM: f64 = 0.5;

#[derive(Debug, Serialize)]
pub struct Borrowed {
    pub case: CaseId,
    pub formulation: String,
    /// The attempt whose answer has it.
    pub repeat: u32,
    pub scored: bool,
}

impl std::fmt::Display for Borrowed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "{}: \"{}\" is text from attempt {}",
            self.case,
            head(&self.formulation, 120),
            self.repeat
        )
    }
}

fn wordings<'a>(
    causes: &'a [RootCause],
    others: &'a [NonFinding],
) -> impl Iterator<Item = &'a String> {
    causes
        .iter()
        .flat_map(RootCause::wordings)
        .chain(others.iter().flat_map(|other| &other.formulations))
}

/// Only formulations written since the run began can have come from it.
pub fn borrowed(run: &RunDir, material: &LoadedCases, graders: &Graders) -> Result<Vec<Borrowed>> {
    let Some(first) = run.gradings()?.into_iter().next() else {
        return Ok(Vec::new());
    };
    let first: Grading = run.document(first.grading)?;
    let (mut found, mut history) = (Vec::new(), None);
    for (id, scheme) in first
        .cases
        .iter()
        .filter(|(id, scheme)| scheme.expected.is_review() && material.cases.contains_key(*id))
    {
        let (sheet, expect): (CaseSnapshot, _) = (
            run.document(scheme.sheet)?,
            material.corpus.summary(id)?.expect,
        );
        let known: BTreeSet<_> = wordings(&sheet.root_causes, &sheet.non_findings).collect();
        let added = wordings(&expect.root_causes, &expect.non_findings)
            .filter(|text| !known.contains(text));
        let added: Vec<_> = added.map(String::as_str).collect();
        if added.is_empty() {
            continue;
        }
        let history = match &history {
            Some(history) => history,
            None => history.insert(run.history(Verification::Form, |_| {})?),
        };
        let grader = graders.of_case(&material.corpus, id, &expect)?;
        let mut added: Vec<_> = added.iter().zip(grader.normalise(&added)?).collect();
        for (repeat, slot) in (1..).zip(history.of_case(id)) {
            let Some(stdout) = slot
                .stdout
                .filter(|_| slot.result() == Some(AttemptStatus::Completed) && !added.is_empty())
            else {
                continue;
            };
            let findings = stored_answer(run, stdout)?.findings;
            let texts: Vec<_> = findings
                .iter()
                .flat_map(|finding| [finding.title.as_str(), &finding.detail])
                .collect();
            let said = grader.normalise(&texts)?;
            let taken = added.extract_if(.., |(_, terms)| is_taken(terms, &said));
            found.extend(taken.map(|(text, _)| Borrowed {
                case: id.clone(),
                formulation: text.to_string(),
                repeat,
                scored: run.lock.strata[&expect.stratum].scored,
            }));
        }
    }
    Ok(found)
}

/// Whether the formulation is mostly what was said, or holds one of the things said whole.
fn is_taken(formulation: &[String], said: &[Vec<String>]) -> bool {
    let length = RUN.min(formulation.len()).max(1);
    let heard: BTreeSet<_> = said.iter().flat_map(|text| text.windows(length)).collect();
    let runs: BTreeSet<_> = formulation.windows(length).collect();
    let holds =
        |text: &Vec<String>| text.len() > RUN && text.windows(length).all(|run| runs.contains(run));
    let shared = runs.intersection(&heard).count();
    shared > 0 && (shared as f64 >= TAKEN_FROM * runs.len() as f64 || said.iter().any(holds))
}
