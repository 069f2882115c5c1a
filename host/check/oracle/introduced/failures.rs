//! The checks that show a defect, and how they fare in a trial of another tree.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::list_first_few;
use crate::check::oracle::proof::{Proof, names_check};
use crate::check::oracle::test_lists::{TestResult, TestResults};
use crate::runner::trial::Trial;

/// The parts of a failure's message that say where or when it happened, and not what happened.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r#"(?m)^\s*(at |File "|goroutine |\d+: ).*$"#,
        r"|[\w./\\@-]+\.[a-zA-Z]+:\d+(:\d+)?|\bline \d+|\b0x[0-9a-fA-F]+|/tmp/\S+",
        r"|\b\d+(\.\d+)? ?[mµn]?s\b|' \(\d+\) panicked",
    ))
    .unwrap()
});

/// The checks that fail on the candidate because of one defect.
pub struct Defect<'a> {
    candidate: &'a Trial,
    ids: Vec<&'a str>,
}

impl<'a> Defect<'a> {
    /// The defect of each required root cause, with its id, if each names its checks. Otherwise all
    /// the failing checks are taken for one defect.
    pub fn all_of(proof: &'a Proof) -> Vec<(Option<&'a str>, Self)> {
        let candidate = proof.candidate();
        let all = failing_ids(proof);
        let required = proof.root_causes.iter().filter(|cause| !cause.optional);
        let own = required.map(|cause| {
            let whole: HashSet<&str> = cause.checks.iter().map(String::as_str).collect();
            let mut ids = all.clone();
            ids.retain(|id| whole.contains(id) || whole.iter().any(|name| names_check(name, id)));
            (Some(cause.id.as_str()), Self { candidate, ids })
        });
        let own: Vec<_> = own.collect();
        if own.is_empty() || own.iter().any(|(_, defect)| defect.ids.is_empty()) {
            let ids = all;
            return vec![(None, Self { candidate, ids })];
        }
        own
    }

    /// The checks that pass in `trial`. If the candidate gave an error, some of them may only have
    /// been stopped by it, so they count only if all pass.
    pub fn passing_in(&self, trial: &Trial) -> Vec<&'a str> {
        let results = TestResults::of(trial);
        // An id may hold a line number or an address, which differs between the trees.
        let all_pass = trial.holds() && trial.checks.len() == self.candidate.checks.len();
        let mut passing = self.ids.clone();
        passing.retain(|id| match results.check(id) {
            Some(check) => TestResult::of(check) == TestResult::Passed,
            None => all_pass,
        });
        if self.candidate.error.is_some() && passing.len() < self.ids.len() {
            passing.clear();
        }
        passing
    }

    pub fn is_cured_in(&self, trial: &Trial) -> bool {
        self.passing_in(trial).len() == self.ids.len()
    }

    /// Says what fails in `trial` as it does on the candidate, if at least half of the checks do,
    /// and they outnumber the `passing` ones. An older defect may spare a few checks by chance.
    pub fn failing_alike_in(&self, trial: &Trial, passing: usize) -> Option<String> {
        if let Some((own, other)) = self.candidate.error.as_ref().zip(trial.error.as_ref())
            && passing == 0
            && own.cause == other.cause
            && essence(&own.message) == essence(&other.message)
        {
            return Some("the oracle ends".into());
        }
        let (own, other) = (TestResults::of(self.candidate), TestResults::of(trial));
        let failure = |results: &TestResults, id: &str| {
            let check = results.check(id)?;
            (TestResult::of(check) == TestResult::Failed).then(|| essence(&check.message))
        };
        let failures = self.ids.iter();
        let mut failures: Vec<_> = failures
            .filter_map(|id| Some((*id, failure(&own, id)?)))
            .collect();
        // A test that fails only through its subtests has no message of its own.
        if failures.iter().any(|(_, message)| !message.is_empty()) {
            failures.retain(|(_, message)| !message.is_empty());
        }
        let total = failures.len();
        failures.retain(|(id, message)| failure(&other, id).as_ref() == Some(message));
        (failures.len() > passing && failures.len() * 2 >= total).then(|| {
            let names = list_first_few(failures.iter().map(|(id, _)| id));
            format!("{names} failed")
        })
    }
}

/// The checks that the fix cures. Those that are merely absent count only if none is seen to fail.
fn failing_ids(proof: &Proof) -> Vec<&str> {
    let candidate = proof.candidate();
    let results = TestResults::of(candidate);
    let mut ids: BTreeSet<&str> = proof.fail_to_pass.iter().map(String::as_str).collect();
    if ids.is_empty() {
        let source = proof.reference().filter(|_| candidate.error.is_some());
        let checks = source.unwrap_or(candidate).checks.iter();
        let ran = checks.filter(|check| TestResult::of(check).ran());
        ids.extend(ran.map(|check| check.name.as_str()));
    }
    ids.retain(|id| results.get(id) != TestResult::Passed);
    let has_failed = |id: &&str| results.get(id) == TestResult::Failed;
    if candidate.error.is_none() && ids.iter().any(has_failed) {
        ids.retain(has_failed);
    }
    ids.into_iter().collect()
}

/// A message without the places, addresses and times in it.
fn essence(message: &str) -> String {
    // The last line of a message that was cut short ends at an arbitrary point.
    let whole = message
        .strip_suffix('…')
        .and_then(|cut| cut.rsplit_once('\n'));
    let text = INCIDENTAL.replace_all(whole.map_or(message, |(whole, _)| whole), "");
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[cfg(test)]
mod tests {
    use super::essence;

    #[test]
    fn a_failure_is_the_same_wherever_and_whenever_it_happens() {
        for (a, b, is_same) in [
            ("old.py:3: KeyError: 1", "pkg/new.py:40: KeyError: 1", true),
            ("Error: x\n    at f (/a.js:1:2)", "Error: x\n    at g", true),
            ("<A at 0x7f01> in 0.52s", "<A at 0x11aa> in 3ms", true),
            ("assert 500 == 100", "assert 499 == 100", false),
            ("a.py:3: KeyError: 1", "a.py:3: TypeError: 1", false),
        ] {
            assert_eq!(essence(a) == essence(b), is_same, "{a}");
        }
    }
}
