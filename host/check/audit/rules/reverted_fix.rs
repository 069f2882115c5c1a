//! A fix that only undoes the change gives the answer away, as the diff then shows the right code.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};
use crate::corpus::FIX;

pub const RULE: Rule = Rule {
    code: Code("reverted-fix"),
    level: RuleLevel::Warning,
    hint: "put the defect in code that the change adds, so that the fix is not in the diff",
    check: Check::PatchedCase(check),
};

fn check(subject: &Subject) -> Vec<Finding> {
    let states = &subject.states;
    let (Some(base), Some(fix)) = (&subject.case.base, &states.fixed) else {
        return Vec::new();
    };
    if states.change.is_none() || fix.tree != *base {
        return Vec::new();
    }
    let message =
        "the fix merely undoes the change, so the diff's removed lines show the right code";
    vec![RULE.at(subject.file(FIX), message)]
}
