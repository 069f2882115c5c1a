//! Each file that a change or a fix writes must still parse.
//!
//! A grammar may lag behind its language, so a file counts as broken only if it parsed before.

mod hunks;
mod parse;

use self::parse::syntax_error;
use super::{Check, Code, Finding, Rule, RuleLevel, Subject};
use crate::base::text::line_at;
use crate::corpus::oracle_spec::FailsBy;
use crate::corpus::patch::Patch;
use crate::corpus::tree::Tree;
use crate::corpus::{CHANGE, FIX};

pub const RULE: Rule = Rule {
    code: Code("syntax"),
    level: RuleLevel::Error,
    hint: "fix the diff; if the syntax error is the defect, set `fails_by = \"load\"`",
    check: Check::PatchedCase(check),
};

fn check(subject: &Subject) -> Vec<Finding> {
    let Subject { case, states, .. } = subject;
    let mut findings = Vec::new();
    let mut report = |diff: &str, errors: Vec<(usize, String)>| {
        for (line, message) in errors {
            findings.push(RULE.at(subject.file(diff).line(line), message));
        }
    };
    // A case may declare that failing to load is the very defect.
    let fails_by = case.expect.oracle.as_ref().and_then(|spec| spec.fails_by);
    if let Some(change) = &states.change
        && fails_by != Some(FailsBy::Load)
    {
        let errors = match &case.base {
            Some(base) => broken_files(change, base, &states.candidate),
            None => change.files.iter().filter_map(hunks::broken_file).collect(),
        };
        report(CHANGE, errors);
    }
    if let Some(fix) = &states.fixed {
        report(FIX, broken_files(&fix.patch, &states.candidate, &fix.tree));
    }
    findings
}

/// For each file that the patch stops from parsing: its line in the diff, and a message.
fn broken_files(patch: &Patch, before: &Tree, after: &Tree) -> Vec<(usize, String)> {
    let broken = patch.files.iter().filter_map(|file| {
        let path = file.new.as_ref()?;
        let text = after.get(path)?.text()?;
        let error = syntax_error(path, text)?;
        let old_text = file.old.as_ref().and_then(|old| before.get(old)?.text());
        if old_text.is_some_and(|old_text| syntax_error(path, old_text).is_some()) {
            return None;
        }
        let line = line_at(text.as_bytes(), error.offset);
        let message = format!("{path} does not parse at line {line}: {}", error.message);
        Some((file.line, message))
    });
    broken.collect()
}
