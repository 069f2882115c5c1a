//! A case that requires changes must have a root cause that is not optional.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};
use crate::corpus::review::Verdict;

pub const RULE: Rule = Rule {
    code: Code("no-root-cause"),
    level: RuleLevel::Error,
    hint: "add a root cause, or remove `optional` from one",
    check: Check::PatchedCase(check),
};

fn check(subject: &Subject) -> Vec<Finding> {
    let expect = &subject.case.expect;
    let has_required_cause = expect.root_causes.iter().any(|cause| !cause.optional);
    if expect.verdict != Some(Verdict::ChangesRequired) || has_required_cause {
        return Vec::new();
    }
    let message = "changes are required, but no root cause is, so any objection passes";
    vec![RULE.at(subject.in_expect("changes_required"), message)]
}
