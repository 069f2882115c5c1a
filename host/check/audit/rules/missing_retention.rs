//! A case must say by what right it is kept, unless it is synthetic and has no source, or is a
//! project's history and holds its licence.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};

pub const RULE: Rule = Rule {
    code: Code("missing-retention"),
    level: RuleLevel::ErrorIfScored,
    hint: "add `retention_authority` or `license` to the `[provenance]` table",
    check: Check::EveryCase(check),
};

/// Whether a file is the licence of the whole tree, such as `LICENSE-MIT` or `LICENSES/MIT.txt`.
fn is_licence(path: &str) -> bool {
    let first_word = path.split(['.', '-', '_', '/']).next().unwrap_or(path);
    let is_at_top = !path.contains('/') || path.starts_with("LICENSES/");
    let names = ["license", "licence", "licenses", "copying", "unlicense"];
    let is_code = crate::check::syntax::grammar(path).is_some();
    is_at_top
        && !is_code
        && names
            .iter()
            .any(|name| first_word.eq_ignore_ascii_case(name))
}

fn check(subject: &Subject) -> Vec<Finding> {
    let expect = &subject.case.expect;
    let has = |key| expect.provenance(key).is_some();
    let origin = expect.provenance("origin").unwrap_or_default();
    let is_invented = origin.eq_ignore_ascii_case("synthetic") && !has("source");
    let mut paths = subject.states.candidate.paths();
    let is_licensed = subject.is_from_history() && paths.any(|path| is_licence(path));
    if is_invented || is_licensed || has("retention_authority") || has("license") {
        return Vec::new();
    }
    let message = "nothing says by what right it is kept: \
        give `provenance.retention_authority` or `license`";
    vec![RULE.at(subject.in_expect("[provenance"), message)]
}
