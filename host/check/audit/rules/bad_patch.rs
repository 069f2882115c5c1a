//! A case's diffs must be well formed, and must apply.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};

pub const RULE: Rule = Rule {
    code: Code("bad-patch"),
    level: RuleLevel::Error,
    hint: "make the diff again with `git diff --binary`",
    check: Check::EveryCase(check),
};

fn check(subject: &Subject) -> Vec<Finding> {
    match &subject.patch_error {
        Some(error) => vec![RULE.for_error(error.clone())],
        None => Vec::new(),
    }
}
