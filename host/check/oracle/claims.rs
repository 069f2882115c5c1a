//! Checks validation claims: what a case tells the reviewer about a command must be what running
//! that command gives.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::reason::{Code, Reason};
use crate::base::command::Command;
use crate::corpus::Case;
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::corpus::public::{Claim, ClaimStatus};
use crate::corpus::tree::Tree;
use crate::isolate::wasm::CheckStatus;
use crate::runner::trial::{Cause, Trial};
use crate::runner::{Job, Runtimes};

/// A count in a claim's `result`, such as `9 passed`.
static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(\d+) (?:tests? |checks? )?(passed|failed|skipped|xfailed|xpassed)\b")
        .unwrap()
});

/// What is wrong with a case's claims, and what could not be checked.
#[derive(Default)]
pub struct ClaimResults {
    pub reasons: Vec<Reason>,
    pub warnings: Vec<String>,
}

/// Runs each claim on the candidate as the reviewer sees it, without the oracle's files.
pub fn check(runtimes: &Runtimes, case: &Case, candidate: &Tree) -> Result<ClaimResults> {
    let mut results = ClaimResults::default();
    for (index, claim) in case.brief.validation.iter().enumerate() {
        if claim.status != ClaimStatus::Unavailable {
            tracing::debug!(case = ?case.path, number = index + 1, "running a validation claim");
            let trial = run_claim(runtimes, case, claim, candidate)?;
            results.compare(claim, &trial);
        }
    }
    Ok(results)
}

/// Runs a claim's command in WebAssembly if that can run it, and natively otherwise.
fn run_claim(runtimes: &Runtimes, case: &Case, claim: &Claim, candidate: &Tree) -> Result<Trial> {
    let run = |spec: &OracleSpec| {
        runtimes.run(&Job {
            spec,
            environment: case.environment.as_ref(),
            tree: candidate.clone(),
            guest: None,
            changed: &BTreeSet::new(),
            seed: 0,
            use_cache: true,
        })
    };
    let native = native_spec(case, claim);
    if let Some(spec) = wasm_spec(case, &native) {
        let trial = run(&spec)?;
        if trial.cause() != Some(Cause::Unsupported) {
            return Ok(trial);
        }
    }
    run(&native)
}

/// The claim's command, with the oracle's toolchain, packages and limits.
fn native_spec(case: &Case, claim: &Claim) -> OracleSpec {
    let oracle = case.expect.oracle.clone().unwrap_or_default();
    // The pytest that evalbox supplies is a package, with no program of its own.
    let line = if claim.command.starts_with("pytest") && oracle.toolchain.is_none() {
        format!("python3 -m {}", claim.command)
    } else {
        claim.command.clone()
    };
    OracleSpec {
        runtime: Runtime::Process,
        command: Some(Command::Line(line)),
        paths: oracle.paths,
        requirements: oracle.requirements,
        toolchain: oracle.toolchain,
        limits: oracle.limits,
        ..OracleSpec::default()
    }
}

/// The same tests for a WebAssembly runtime, if the command is a plain call of pytest or
/// `node --test`. There they need no toolchain, and their result can be cached.
fn wasm_spec(case: &Case, native: &OracleSpec) -> Option<OracleSpec> {
    let words = native.command.as_ref()?.words();
    let words: Vec<&str> = words
        .iter()
        .map(String::as_str)
        .filter(|word| !["-q", "-v", "--quiet"].contains(word))
        .collect();
    let (runtime, tests) = match words.as_slice() {
        ["python" | "python3", "-m", "pytest", tests @ ..] | ["pytest", tests @ ..] => {
            (Runtime::Python, tests)
        }
        ["node", "--test", tests @ ..] => (Runtime::Javascript, tests),
        _ => return None,
    };
    let is_path = |word: &&str| {
        !word.starts_with('-') && !word.contains(['*', '$', '|', '&', ';', '<', '>', '`'])
    };
    let oracle = case.expect.oracle.as_ref();
    if oracle.is_some_and(|oracle| oracle.runtime != runtime) || !tests.iter().all(is_path) {
        return None;
    }
    let tests = if tests.is_empty() { &["."] } else { tests };
    Some(OracleSpec {
        runtime,
        tests: tests.iter().map(|&test| test.into()).collect(),
        command: None,
        ..native.clone()
    })
}

impl ClaimResults {
    /// Compares a claim with the trial of its command.
    fn compare(&mut self, claim: &Claim, trial: &Trial) {
        let command = &claim.command;
        if trial.cause() == Some(Cause::MissingToolchain) {
            let complaint = trial.explanation();
            let message = format!("the claim `{command}` cannot be checked: {complaint}");
            self.reasons.push(Code::MissingToolchain.because(message));
            return;
        }
        let result = claim.result.as_deref().unwrap_or_default();
        let passed = trial.exit.map_or(trial.holds(), |status| status == 0);
        let falsehood = match (claim.status == ClaimStatus::Passed, passed) {
            (true, false) => Some(format!("passed, but {}", trial.explanation())),
            (false, true) => Some("failed, but it passes".into()),
            _ if trial.is_exit_status_only && COUNT.is_match(result) => {
                self.warnings.push(format!(
                    "the count claimed for `{command}` is unchecked: it reports no tests by name"
                ));
                None
            }
            _ => wrong_count(result, trial),
        };
        if let Some(falsehood) = falsehood {
            let message = format!("the case says that `{command}` {falsehood}");
            self.reasons.push(Code::FalseClaim.because(message));
        }
    }
}

/// Describes the first count in a claim's `result` that the trial contradicts.
fn wrong_count(result: &str, trial: &Trial) -> Option<String> {
    COUNT.captures_iter(result).find_map(|found| {
        let (_, [claimed, word]) = found.extract();
        let status: CheckStatus = serde_json::from_value(word.to_lowercase().into()).ok()?;
        let real = trial.count_as_printed(status);
        // pytest counts subtests that were skipped or expected to fail only with `-q` or `-v`.
        let with_subtests = match status {
            CheckStatus::Skipped | CheckStatus::Xfailed => real + trial.count_subtests(status),
            _ => real,
        };
        let is_true = claimed
            .parse()
            .is_ok_and(|n: usize| n == real || n == with_subtests);
        (!is_true).then(|| format!("gave {claimed} {word}, but it gives {real}"))
    })
}
