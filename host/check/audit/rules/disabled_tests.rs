//! No more of an oracle's tests may be switched off than `allow_skipped` permits.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};
use crate::base::text::count;
use crate::check::audit::test_markers::TestCounts;

pub const RULE: Rule = Rule {
    code: Code("disabled-tests"),
    level: RuleLevel::Error,
    hint: "switch the tests on, or raise `allow_skipped` if they do not bear on the case",
    check: Check::PatchedCase(check),
};

fn check(subject: &Subject) -> Vec<Finding> {
    let Some((spec, tree)) = subject.oracle() else {
        return Vec::new();
    };
    let tests = TestCounts::new(spec, tree);
    let disabled = tests.disabled;
    match tests.first_disabled {
        Some((path, line)) if disabled > spec.allow_skipped => {
            let total = count(tests.total.max(disabled), "test");
            let message = format!("{disabled} of {total} never run, and the runner still passes");
            vec![RULE.at(subject.in_oracle_tree(&path, Some(line)), message)]
        }
        _ => Vec::new(),
    }
}
