//! The checks that a solution need not pass, in a task that has no reference to show them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::{count, list_first_few};
use crate::check::oracle::OracleFiles;
use crate::check::oracle::check_ids::{definition, test_name};
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::path::{file_name, is_within};
use crate::isolate::wasm::CheckStatus;
use crate::runner::Trial;

/// How a test's own source says that it may not run, or may fail.
static MARK: LazyLock<Regex> = LazyLock::new(|| {
    let calls = r"[.@](skip(if|If|Unless|Test)?|xfail|todo|Skipf?|importorskip|expectedFailure)\b";
    Regex::new(&format!(r"{calls}|\b(skip|todo):|#\[ignore")).unwrap()
});
/// How a runner that gives only totals counts the tests that did not run and pass.
static NOT_RUN: LazyLock<Regex> = LazyLock::new(|| {
    let before = r"(\d+) (?:skipped|xfailed|pending|ignored)";
    Regex::new(&format!(r"(?:skipped|expected failures)=(\d+)|{before}")).unwrap()
});
/// A pytest function with no decorator, which nothing but the runner's settings can deselect.
static PLAIN_TEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^def (test_\w+)\(").unwrap());

/// A check may be skipped only if the tests say so, it was on the seed, or `allow_skipped` covers it.
#[derive(Debug, Clone)]
pub struct ExcusedChecks {
    not_run_on_seed: BTreeSet<String>,
    /// How many more may be, for a runner that names its checks and for one that does not.
    allowed: usize,
    allowed_in_totals: usize,
    test_texts: Vec<String>,
    /// The tests that must be reported, where the seed does not load and so reports none.
    defined: BTreeSet<String>,
}

impl ExcusedChecks {
    pub fn of(spec: &OracleSpec, seed: &Trial, files: &OracleFiles) -> Self {
        let tests: Vec<(&str, &str)> = files.test_texts().collect();
        let mut defined = BTreeSet::new();
        if seed.cause().is_some() && spec.command.is_none() {
            let is_run = |path: &str| {
                file_name(path).starts_with("test_")
                    && spec.tests.iter().any(|listed| is_within(path, listed))
            };
            let run = tests.iter().filter(|(path, _)| is_run(path));
            defined.extend(run.flat_map(|(_, text)| plain_tests(text)));
        }
        let marks = tests.iter().map(|(_, text)| MARK.find_iter(text).count());
        Self {
            not_run_on_seed: not_run(seed).map(str::to_owned).collect(),
            allowed: spec.allow_skipped,
            allowed_in_totals: match seed.cause() {
                None => not_run_in_totals(seed).max(spec.allow_skipped),
                Some(_) => marks.sum::<usize>().max(spec.allow_skipped),
            },
            test_texts: tests.iter().map(|(_, text)| text.to_string()).collect(),
            defined,
        }
    }

    /// Describes the checks that a trial which holds did not run, and had to.
    pub fn unmet_by(&self, trial: &Trial) -> Option<String> {
        if trial.is_exit_status_only {
            let skipped = not_run_in_totals(trial);
            return (skipped > self.allowed_in_totals)
                .then(|| format!("{} did not run and pass", count(skipped, "test")));
        }
        let (excused, mut missing): (Vec<&str>, Vec<&str>) =
            not_run(trial).partition(|id| self.not_run_on_seed.contains(*id) || self.is_marked(id));
        if excused.len() + missing.len() <= self.allowed {
            missing.clear();
        }
        let is_reported = |name: &str| trial.checks.iter().any(|check| check.name.contains(name));
        missing.extend(
            self.defined
                .iter()
                .map(String::as_str)
                .filter(|name| !is_reported(name)),
        );
        (!missing.is_empty()).then(|| {
            format!(
                "these tests did not run and pass: {}",
                list_first_few(missing)
            )
        })
    }

    fn is_marked(&self, id: &str) -> bool {
        let name = test_name(id);
        let names = [name, name.rsplit('.').next().unwrap_or(name)];
        self.test_texts.iter().any(|text| {
            let mut found = names.iter().filter_map(|name| definition(text, name));
            found.any(|(decorators, body)| MARK.is_match(&decorators) || MARK.is_match(&body))
        })
    }
}

/// In a trial that holds, every check that did not pass was skipped or excused in some way.
fn not_run(trial: &Trial) -> impl Iterator<Item = &str> {
    let checks = trial.checks.iter();
    checks
        .filter(|check| check.status != CheckStatus::Passed && !check.status.is_unsuccessful())
        .map(|check| check.name.as_str())
}

fn not_run_in_totals(trial: &Trial) -> usize {
    let output = String::from_utf8_lossy(&trial.output);
    let counts = NOT_RUN.captures_iter(&output);
    counts
        .filter_map(|found| {
            found
                .get(1)
                .or(found.get(2))?
                .as_str()
                .parse::<usize>()
                .ok()
        })
        .fold(0, usize::saturating_add)
}

fn plain_tests(text: &str) -> Vec<String> {
    // A module's own marks may deselect all of it, and a string may hold what looks like a test.
    if text.contains("pytestmark") || text.contains("pytester") {
        return Vec::new();
    }
    let is_plain =
        |name: &String| definition(text, name).is_some_and(|(above, _)| above.is_empty());
    let names = PLAIN_TEST
        .captures_iter(text)
        .map(|found| found[1].to_owned());
    names.filter(is_plain).collect()
}
