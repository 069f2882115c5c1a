//! A case must say by what right it is kept, unless it is synthetic and has no source.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};

pub const RULE: Rule = Rule {
    code: Code("missing-retention"),
    level: RuleLevel::ErrorIfScored,
    hint: "add `retention_authority` or `license` to the `[provenance]` table",
    check: Check::EveryCase(check),
};

fn check(subject: &Subject) -> Vec<Finding> {
    let expect = &subject.case.expect;
    let has = |key| expect.provenance(key).is_some();
    let origin = expect.provenance("origin").unwrap_or_default();
    let is_invented = origin.eq_ignore_ascii_case("synthetic") && !has("source");
    if is_invented || has("retention_authority") || has("license") {
        return Vec::new();
    }
    let message = "nothing says by what right it is kept: \
        give `provenance.retention_authority` or `license`";
    vec![RULE.at(subject.in_expect("[provenance"), message)]
}
