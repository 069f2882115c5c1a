//! The rules of the audit.

use super::finding::{Code, Finding};
use super::rule::{Check, Checker, Location, Rule, RuleLevel};
use super::subject::{Context, Subject};

/// Declares each rule's module, and lists the rules in `RULES`.
///
/// `cargo fmt` does not look inside macros, so these modules are formatted by naming them:
/// `rustfmt --edition 2024 host/check/audit/rules/*.rs host/check/audit/rules/*/mod.rs`.
macro_rules! rules {
    ($($name:ident,)*) => {
        $(pub mod $name;)*

        /// Every rule, in the order in which a case's findings are listed.
        pub const RULES: &[Rule] = &[$($name::RULE,)*];
    };
}

// To add a rule, write `NAME.rs` with a `pub const RULE: Rule`, and add `NAME,` to this list. Then
// describe it in `docs/audit.md`, and test it in `tests/audit.rs`.
rules! {
    invalid_case,
    bad_patch,
    syntax,
    leak,
    reverted_fix,
    shape_leak,
    piped_verdict,
    disabled_tests,
    editable_tests,
    unpinned_toolchain,
    missing_provenance,
    missing_retention,
    mixed_ground_truth,
    no_evidence,
    secret,
    shared_source,
    pilot_in_scored,
    bad_surface,
    no_root_cause,
    missing_skill,
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::RULES;

    #[test]
    fn no_two_rules_share_a_code() {
        let codes: BTreeSet<_> = RULES.iter().map(|rule| rule.code.0).collect();
        assert_eq!(codes.len(), RULES.len());
    }
}
