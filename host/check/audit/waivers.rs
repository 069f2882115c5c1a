//! Applies the `[[waivers]]` of a corpus to the audit's findings.

use super::finding::{Finding, Level};
use super::rules::{RULES, bad_patch, invalid_case};
use crate::base::error::InputError;
use crate::corpus::{Corpus, MANIFEST};

/// Refuses a waiver that names no rule, or one whose findings leave nothing to run.
pub fn validate(corpus: &Corpus) -> Result<(), InputError> {
    let fixed = [invalid_case::RULE.code, bad_patch::RULE.code];
    let codes = || RULES.iter().map(|rule| rule.code.0);
    for waiver in &corpus.manifest.waivers {
        let rule = waiver.rule.as_str();
        let error = if fixed.iter().any(|code| code.0 == rule) {
            InputError::new(format!("`{rule}` cannot be waived"))
        } else if !codes().any(|code| code == rule) {
            InputError::unknown("rule of the audit", rule, codes())
        } else {
            continue;
        };
        return Err(error.file(corpus.path.join(MANIFEST)));
    }
    Ok(())
}

/// Lowers a finding that is waived to a warning, and gives it the reason.
pub fn apply(corpus: &Corpus, finding: &mut Finding) {
    if let Some(waiver) = corpus
        .manifest
        .waiver(finding.code.0, finding.case.as_ref())
    {
        finding.level = Level::Warning;
        finding.waived = Some(waiver.reason.clone());
    }
}
