//! A clean case needs evidence that it is clean. That nobody objected to the change is not evidence.

use std::sync::LazyLock;

use regex::Regex;

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};
use crate::corpus::private::Adjudication;
use crate::corpus::review::Verdict;

pub const RULE: Rule = Rule {
    code: Code("no-evidence"),
    level: RuleLevel::ErrorIfScored,
    hint: "add an oracle, a person's ruling, or `provenance.evidence`",
    check: Check::EveryCase(check),
};

/// Words that say that nobody objected.
static SILENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i)\b(no(body| ?one|ne)( \w+){0,3} (comment|object|complain|flag|rais|report)\w*",
        r"|(no|zero|without( any)?|absence of)( \w+){0,2} (comments?|objections?|complaints?|feedback)|uncommented)\b",
    ))
    .unwrap()
});
/// Words that suggest that something was done to check the change.
static POSITIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(test|oracle|prov(e|en|ed|es)\b|verif|confirm|because|declin|adjudicat|rul(ed|ing)\b)").unwrap()
});

fn check(subject: &Subject) -> Vec<Finding> {
    let expect = &subject.case.expect;
    let has_oracle = expect.oracle.is_some() && subject.case.base.is_some();
    let has_ruling = expect.adjudications.iter().any(is_evidence);
    if expect.verdict != Some(Verdict::Clean) || has_oracle || has_ruling {
        return Vec::new();
    }
    match expect.provenance("evidence") {
        None => vec![RULE.at(
            subject.in_expect("clean"),
            "nothing shows that it is clean: it has no oracle, ruling or `provenance.evidence`",
        )],
        Some(text) if cites_only_silence(text) => vec![RULE.at(
            subject.in_expect("evidence"),
            "that nobody commented is no evidence that it is clean",
        )],
        Some(_) => Vec::new(),
    }
}

/// Whether a ruling is a person's, and rests on more than silence.
fn is_evidence(ruling: &Adjudication) -> bool {
    let is_by_person = !matches!(ruling.kind.to_lowercase().as_str(), "model" | "oracle");
    is_by_person && !ruling.notes.as_deref().is_some_and(cites_only_silence)
}

fn cites_only_silence(text: &str) -> bool {
    SILENCE.is_match(text) && !POSITIVE.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::cites_only_silence;

    #[test]
    fn silence_is_told_from_evidence() {
        for (text, expected) in [
            ("Nobody has commented on it.", true),
            ("Merged without any review comments.", true),
            ("No comments, and a later test covers it.", false),
            ("Checked against the ticket.", false),
        ] {
            assert_eq!(cites_only_silence(text), expected, "{text}");
        }
    }
}
