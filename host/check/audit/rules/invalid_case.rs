//! Every file of a case must be readable.
//!
//! The check here reads the probes, which are not loaded with the case. The audit itself reports a
//! case that does not load under this rule, and the `leak` rule does the same for a grader.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};

pub const RULE: Rule = Rule {
    code: Code("invalid-case"),
    level: RuleLevel::Error,
    hint: "correct the file; docs/cases.md describes the files of a case",
    check: Check::EveryCase(check),
};

fn check(subject: &Subject) -> Vec<Finding> {
    match subject
        .context
        .corpus
        .probes(subject.id, &subject.case.expect)
    {
        Ok(_) => Vec::new(),
        Err(error) => vec![RULE.for_error(error)],
    }
}
