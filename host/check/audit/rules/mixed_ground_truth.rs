//! A case's ground truth must be of the kind that its stratum declares.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};
use crate::base::text::name_of;
use crate::corpus::GroundTruth;
use crate::corpus::private::Expectation;

pub const RULE: Rule = Rule {
    code: Code("mixed-ground-truth"),
    level: RuleLevel::ErrorIfScored,
    hint: "move the case to a stratum with its kind of ground truth",
    check: Check::EveryCase(check),
};

fn check(subject: &Subject) -> Vec<Finding> {
    let expect = &subject.case.expect;
    let declared = subject.context.corpus.manifest.strata[&expect.stratum].ground_truth;
    match stated_ground_truth(expect) {
        Some((key, stated)) if stated != declared => {
            let message = format!(
                "its ground truth is {}, in a stratum of {}",
                name_of(&stated),
                name_of(&declared)
            );
            vec![RULE.at(subject.in_expect(key), message)]
        }
        _ => Vec::new(),
    }
}

/// The first key of `provenance` that names a kind of ground truth, and that kind.
fn stated_ground_truth(expect: &Expectation) -> Option<(&'static str, GroundTruth)> {
    ["ground_truth", "origin"].into_iter().find_map(|key| {
        let word = expect.provenance(key)?.to_lowercase().replace('_', "-");
        Some((key, toml::Value::from(word).try_into().ok()?))
    })
}
