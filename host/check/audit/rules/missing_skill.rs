//! A stratum's skill is part of its payloads, so the audit says when it could not search one.

use std::collections::BTreeSet;
use std::sync::Mutex;

use anyhow::Result;

use super::{Check, Checker, Code, Context, Finding, Rule, RuleLevel, Subject};
use crate::corpus::StratumId;

pub const RULE: Rule = Rule {
    code: Code("missing-skill"),
    level: RuleLevel::Warning,
    hint: "give `--skill-root`, or correct `skill` in corpus.toml",
    check: Check::Stateful(|| Box::<AuditedStrata>::default()),
};

/// The strata of the cases seen so far. The skills of other strata do not matter to this audit.
#[derive(Default)]
struct AuditedStrata(Mutex<BTreeSet<StratumId>>);

impl Checker for AuditedStrata {
    fn check_case(&self, subject: &Subject) -> Result<Vec<Finding>> {
        let stratum = subject.case.expect.stratum.clone();
        self.0.lock().unwrap().insert(stratum);
        Ok(Vec::new())
    }

    fn finish(self: Box<Self>, context: &Context) -> Vec<Finding> {
        let mut findings = Vec::new();
        for stratum in self.0.into_inner().unwrap() {
            if let Some(mut error) = context.skill_errors.get(&stratum).cloned() {
                error.message += ", so it was not searched for leaks";
                findings.push(Finding {
                    stratum: Some(stratum),
                    ..RULE.for_error(error)
                });
            }
        }
        findings
    }
}
