//! A case that was used to shape the grader or the prompt must not be in a scored stratum.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};

pub const RULE: Rule = Rule {
    code: Code("pilot-in-scored"),
    level: RuleLevel::Error,
    hint: "move the case to a stratum that is not scored",
    check: Check::EveryCase(check),
};

fn check(subject: &Subject) -> Vec<Finding> {
    let expect = &subject.case.expect;
    let role = expect.provenance("role").unwrap_or_default().to_lowercase();
    let is_pilot = matches!(role.as_str(), "pilot" | "calibration");
    if !is_pilot || !subject.context.is_scored(&expect.stratum) {
        return Vec::new();
    }
    let message =
        format!("a {role} case has shaped the grader or the prompt, so it cannot be scored");
    vec![RULE.at(subject.in_expect("role"), message)]
}
