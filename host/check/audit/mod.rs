//! The audit: what is wrong with a corpus, as far as reading it shows. No oracle and no code from a
//! tree is run.
//!
//! This file reads each case once and shows it to every rule. The rules are in `rules/`.

mod finding;
mod rule;
mod rules;
mod subject;
mod test_command;
mod test_markers;
mod waivers;

use std::path::Path;

use anyhow::Result;

pub use self::finding::{Code, Finding, Level};
use self::rule::{Checker, RuleLevel};
pub(super) use self::rules::piped_verdict::masked_verdict;
pub(super) use self::rules::unpinned_toolchain::unpinned_gradle;
use self::rules::{RULES, invalid_case};
use self::subject::{Context, Subject};
pub(super) use self::test_markers::TestCounts;
use crate::base::parallel::try_map;
use crate::corpus::{CaseId, Corpus};

impl Code {
    /// The code for a file that cannot be read, which is bad input and not just a flaw.
    pub const INVALID_CASE: Self = invalid_case::RULE.code;

    /// What to do about a finding with this code.
    pub fn hint(self) -> &'static str {
        RULES[self.position()].hint
    }

    /// The place of this code's rule in the list of rules.
    fn position(self) -> usize {
        let position = RULES.iter().position(|rule| rule.code == self);
        position.expect("every code belongs to a listed rule")
    }
}

/// The settings of an audit.
pub struct Audit<'a> {
    pub corpus: &'a Corpus,
    /// The folder of skills to use in place of the corpus's own.
    pub skill_root: Option<&'a Path>,
    /// Whether to hold every stratum to what a scored one must meet.
    pub as_scored: bool,
    pub jobs: usize,
}

impl Audit<'_> {
    /// The findings about these cases, and then those about their strata. A case's findings are in
    /// the order of the rules.
    pub fn run(&self, ids: &[CaseId]) -> Result<Vec<Finding>> {
        tracing::info!(cases = ids.len(), rules = RULES.len(), "auditing");
        waivers::validate(self.corpus)?;
        let context = Context::new(self.corpus, self.skill_root, self.as_scored)?;
        let checkers: Vec<_> = RULES.iter().map(|rule| rule.check.start()).collect();
        let by_case = try_map(ids, self.jobs, |id| audit_case(&context, &checkers, id))?;
        let mut findings = by_case.concat();
        for checker in checkers {
            findings.extend(checker.finish(&context));
        }
        for finding in &mut findings {
            let rule = &RULES[finding.code.position()];
            let stratum = finding.stratum.as_ref();
            if rule.level == RuleLevel::ErrorIfScored
                && !stratum.is_some_and(|id| context.is_scored(id))
            {
                finding.level = Level::Warning;
            }
            waivers::apply(self.corpus, finding);
            tracing::debug!(
                file = ?finding.file,
                code = finding.code.0,
                hint = finding.code.hint(),
                "found a problem"
            );
        }
        findings.sort_by_cached_key(|finding| {
            let case = finding.case.clone();
            (case.is_none(), case, finding.code.position())
        });
        Ok(findings)
    }
}

fn audit_case(
    context: &Context,
    checkers: &[Box<dyn Checker>],
    id: &CaseId,
) -> Result<Vec<Finding>> {
    tracing::debug!(case = ?id, "auditing the case");
    let mut findings = Vec::new();
    let stratum = match context.corpus.load(id) {
        Ok(case) => {
            let subject = Subject::new(context, id, &case);
            for checker in checkers {
                findings.extend(checker.check_case(&subject)?);
            }
            Some(case.expect.stratum.clone())
        }
        Err(error) => {
            findings.push(invalid_case::RULE.for_error(error));
            let summary = context.corpus.summary(id).ok();
            summary.map(|summary| summary.expect.stratum)
        }
    };
    for finding in &mut findings {
        finding.case = Some(id.clone());
        finding.stratum = stratum.clone();
    }
    Ok(findings)
}
