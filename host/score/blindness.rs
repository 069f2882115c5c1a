//! Finds formulations that were copied from the answers that they are to grade.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::cases::LoadedCases;
use super::stored::stored_answer;
use crate::base::text::head;
use crate::corpus::CaseId;
use crate::corpus::private::{Expectation, NonFinding, RootCause};
use crate::isolate::graders::Graders;
use crate::ledger::{AttemptStatus, CaseSnapshot, Grading, RunDir, Verification};

/// Texts are compared by their phrases of this many terms.
const PHRASE_LENGTH: usize = 4;
/// A text counts as copied if this share of its phrases is, so that a small edit does not hide it.
const MIN_COPIED_SHARE: f64 = 0.5;

/// A formulation that was copied from one of a run's answers.
#[derive(Debug, Serialize)]
pub struct Borrowed {
    pub case: CaseId,
    pub formulation: String,
    /// The attempt whose answer has it.
    pub repeat: u32,
    /// Whether the case is in a scored stratum.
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

/// Compares each formulation that was added since the run began with the run's answers to its case.
/// Older formulations cannot have come from the run.
pub fn find_borrowed(
    run: &RunDir,
    loaded: &LoadedCases,
    graders: &Graders,
) -> Result<Vec<Borrowed>> {
    let Some(first) = run.gradings()?.into_iter().next() else {
        return Ok(Vec::new());
    };
    let first: Grading = run.read_json(first.grading)?;
    let mut found = Vec::new();
    // The ledger is read only if some case has a new formulation.
    let mut history = None;
    for (id, case) in &first.cases {
        if case.expected.is_task() || !loaded.cases.contains_key(id) {
            continue;
        }
        let snapshot: CaseSnapshot = run.read_json(case.snapshot)?;
        let expect = loaded.corpus.summary(id)?.expect;
        let added = added_formulations(&snapshot, &expect);
        if added.is_empty() {
            continue;
        }
        tracing::debug!(case = ?id, added = added.len(), "comparing new formulations with answers");
        let history = match &history {
            Some(history) => history,
            None => history.insert(run.history(Verification::ParseOnly, |_| {})?),
        };
        let grader = graders.for_case(&loaded.corpus, id, &expect)?;
        let mut unmatched: Vec<_> = added.iter().zip(grader.normalise(&added)?).collect();
        for (repeat, slot) in (1..).zip(history.of_case(id)) {
            if unmatched.is_empty() {
                break;
            }
            let (Some(AttemptStatus::Completed), Some(stdout)) = (slot.result(), slot.answer)
            else {
                continue;
            };
            let findings = stored_answer(run, stdout)?.findings;
            let texts: Vec<_> = findings
                .iter()
                .flat_map(|finding| [finding.title.as_str(), &finding.detail])
                .collect();
            let answer_terms = grader.normalise(&texts)?;
            for (text, _) in unmatched.extract_if(.., |(_, terms)| is_copied(terms, &answer_terms))
            {
                found.push(Borrowed {
                    case: id.clone(),
                    formulation: text.to_string(),
                    repeat,
                    scored: run.lock.strata[&expect.stratum].scored,
                });
            }
        }
    }
    Ok(found)
}

/// The formulations that a case has now, and did not have in `snapshot`.
fn added_formulations<'a>(snapshot: &CaseSnapshot, now: &'a Expectation) -> Vec<&'a str> {
    let known: BTreeSet<_> = formulations(&snapshot.root_causes, &snapshot.non_findings).collect();
    formulations(&now.root_causes, &now.non_findings)
        .filter(|text| !known.contains(text))
        .collect()
}

fn formulations<'a>(
    causes: &'a [RootCause],
    non_findings: &'a [NonFinding],
) -> impl Iterator<Item = &'a str> {
    let of_causes = causes.iter().flat_map(RootCause::wordings);
    let of_non_findings = non_findings.iter().flat_map(|other| &other.formulations);
    of_causes.chain(of_non_findings).map(String::as_str)
}

/// Whether most of the formulation is in the answer, or all of one of the answer's texts is in the
/// formulation. Each text is given as its normalised terms.
fn is_copied(formulation: &[String], answer: &[Vec<String>]) -> bool {
    let length = formulation.len().clamp(1, PHRASE_LENGTH);
    let answer_phrases: BTreeSet<_> = answer
        .iter()
        .flat_map(|text| text.windows(length))
        .collect();
    let phrases: BTreeSet<_> = formulation.windows(length).collect();
    let shared = phrases.intersection(&answer_phrases).count();
    let is_mostly_copied = shared as f64 >= MIN_COPIED_SHARE * phrases.len() as f64;
    let is_included_whole = |text: &Vec<String>| {
        text.len() > PHRASE_LENGTH && text.windows(length).all(|phrase| phrases.contains(phrase))
    };
    shared > 0 && (is_mostly_copied || answer.iter().any(is_included_whole))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_found_despite_small_edits_and_padding() {
        let terms = |text: &str| {
            text.split_whitespace()
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let table = [
            ("a b c d e f", true),
            ("a b c d e x", true),
            ("q r s t u v w a b c d e f", true),
            ("b c", true),
            ("a b c d w x y z", false),
            ("f e d c b a", false),
            ("", false),
        ];
        for (formulation, expected) in table {
            let copied = is_copied(&terms(formulation), &[terms("a b c d e f")]);
            assert_eq!(copied, expected, "{formulation}");
        }
    }
}
