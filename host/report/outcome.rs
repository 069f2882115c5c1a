//! Says how one attempt went: in a word, and with the reasons. Every format takes "right" from here.

use serde::Serialize;

use super::evidence::{Attempt, CaseEvidence};
use crate::base::text::{count, name_of};
use crate::corpus::review::{Expected, Grade};
use crate::ledger::AttemptStatus;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// It solved the task. Or it gave the right verdict, matched every required root cause, and has
    /// no false positive.
    Right,
    /// It is not right, but it matched a root cause, or its only mistake is a false positive.
    Partial,
    /// It is right if its open referrals are matches.
    Referred,
    Wrong,
    Failed,
    /// It was not run, or not graded.
    Unknown,
}

/// Something about an attempt that a reader may look for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tag {
    Failed,
    NoResult,
    WrongVerdict,
    Missed,
    Referred,
    FalsePositive,
    Fabricated,
    Unsolved,
    Flagged,
    VerdictsDiffer,
    /// A person or a judge has ruled on it.
    Ruled,
}

/// A tag, and the words for it in one attempt.
#[derive(Debug, Serialize)]
pub struct Remark {
    pub tag: Tag,
    pub text: String,
}

impl Outcome {
    pub fn new(case: &CaseEvidence, attempt: &Attempt) -> Self {
        if attempt.has_failed() {
            return Self::Failed;
        }
        let Some(account) = &attempt.account else {
            return match &attempt.solution {
                Some(solution) if solution.solved => Self::Right,
                Some(_) => Self::Wrong,
                None => Self::Unknown,
            };
        };
        let has = |grade| account.required(grade) > 0;
        let has_missed_nothing = !has_wrong_verdict(case, attempt) && !has(Grade::Missed);
        match has_missed_nothing && account.findings.false_positives() == 0 {
            true if has(Grade::Referred) => Self::Referred,
            true => Self::Right,
            false if has_missed_nothing || has(Grade::Matched) => Self::Partial,
            false => Self::Wrong,
        }
    }
}

fn has_wrong_verdict(case: &CaseEvidence, attempt: &Attempt) -> bool {
    let given = attempt.verdict();
    given.is_some_and(|given| case.expected() != Expected::Review(given))
}

/// All that keeps an attempt from being right, and whatever else is worth a reader's notice.
pub fn remarks(case: &CaseEvidence, attempt: &Attempt) -> Vec<Remark> {
    let mut remarks = Vec::new();
    let mut add = |applies: bool, tag, text: String| {
        remarks.extend(applies.then_some(Remark { tag, text }));
    };
    let ending = match attempt.status() {
        None => "not run".into(),
        Some(AttemptStatus::Completed) => "not graded".into(),
        Some(status) => status.label(attempt.failure_kind()),
    };
    let tag = if attempt.has_failed() {
        Tag::Failed
    } else {
        Tag::NoResult
    };
    add(!attempt.is_graded(), tag, ending);
    let is_wrong = has_wrong_verdict(case, attempt);
    add(is_wrong, Tag::WrongVerdict, "wrong verdict".into());
    if let Some(account) = &attempt.account {
        for (grade, tag) in [
            (Grade::Missed, Tag::Missed),
            (Grade::Referred, Tag::Referred),
        ] {
            let entries = case.required_entries();
            let entries = entries.filter(|(index, _)| account.entries[*index].grade == grade);
            let names = Vec::from_iter(entries.map(|(_, name)| name));
            let text = format!("{} {}", name_of(&grade), names.join(", "));
            add(!names.is_empty(), tag, text);
        }
        let findings = account.findings;
        for (number, tag, noun) in [
            (
                findings.false_positives(),
                Tag::FalsePositive,
                "false positive",
            ),
            (findings.fabricated, Tag::Fabricated, "fabricated citation"),
        ] {
            add(number > 0, tag, count(number as usize, noun));
        }
    }
    if let Some(solution) = &attempt.solution {
        add(!solution.solved, Tag::Unsolved, "not solved".into());
        let is_flagged = !solution.flags.is_empty();
        add(is_flagged, Tag::Flagged, "flagged as likely forgery".into());
        if let Some(official) = &solution.official {
            let word = if official.solved {
                "solved"
            } else {
                "not solved"
            };
            let text = format!("{word} by the official rules");
            add(official.difference.is_some(), Tag::VerdictsDiffer, text);
        }
    }
    for (rulings, text) in [
        (attempt.rulings_by_people, "checked by a person"),
        (attempt.rulings_by_models, "checked by a judge"),
    ] {
        add(rulings > 0, Tag::Ruled, text.into());
    }
    remarks
}
