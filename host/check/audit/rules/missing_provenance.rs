//! A case must say where it came from.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};

pub const RULE: Rule = Rule {
    code: Code("missing-provenance"),
    level: RuleLevel::ErrorIfScored,
    hint: "add `origin` or `source` to the `[provenance]` table",
    check: Check::EveryCase(check),
};

fn check(subject: &Subject) -> Vec<Finding> {
    let expect = &subject.case.expect;
    if expect.provenance("origin").is_some() || expect.provenance("source").is_some() {
        return Vec::new();
    }
    let message = "nothing says where the case came from: give `provenance.origin` or `source`";
    vec![RULE.at(subject.in_expect("[provenance"), message)]
}
