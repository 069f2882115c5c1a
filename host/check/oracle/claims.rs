//! Validation claims: what the case tells the reviewer about a command must be what running it gives.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::reason::{Code, Reason};
use super::report::CaseReport;
use crate::base::command::Command;
use crate::corpus::Case;
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::corpus::public::{Claim, ClaimStatus};
use crate::corpus::tree::Tree;
use crate::isolate::wasm::CheckStatus;
use crate::runner::trial::{Cause, Trial};
use crate::runner::{Job, Runtimes};

static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(\d+) (?:tests? |checks? )?(passed|failed|skipped|xfailed)\b").unwrap()
});

/// Runs each claim on the candidate as the reviewer sees it: without the oracle's files.
pub fn check(
    runtimes: &Runtimes,
    case: &Case,
    candidate: &Tree,
    report: &mut CaseReport,
) -> Result<()> {
    let run = |spec: &OracleSpec| {
        runtimes.run(&Job {
            spec,
            tree: candidate.clone(),
            guest: None,
            changed: &BTreeSet::new(),
            seed: 0,
        })
    };
    for claim in case
        .brief
        .validation
        .iter()
        .filter(|claim| claim.status != ClaimStatus::Unavailable)
    {
        let native = native(case, claim);
        let in_wasm = in_wasm(case, &native).map(|spec| run(&spec)).transpose()?;
        let trial = match in_wasm.filter(|trial| trial.cause() != Some(Cause::Unsupported)) {
            Some(trial) => trial,
            None => run(&native)?,
        };
        report
            .reasons
            .extend(judge(claim, &trial, &mut report.warnings));
    }
    Ok(())
}

/// The claim's command, with the oracle's toolchain, packages and limits.
fn native(case: &Case, claim: &Claim) -> OracleSpec {
    let oracle = case.expect.oracle.clone().unwrap_or_default();
    // Our pytest is a package, with no program of its own.
    let ours = claim.command.starts_with("pytest") && oracle.toolchain.is_none();
    let line = format!("{}{}", if ours { "python3 -m " } else { "" }, claim.command);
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

/// A plain call of pytest or `node --test` needs no toolchain, and its result can be cached.
fn in_wasm(case: &Case, native: &OracleSpec) -> Option<OracleSpec> {
    let words = native.command.as_ref()?.words();
    let words = words
        .iter()
        .map(String::as_str)
        .filter(|word| !["-q", "-v", "--quiet"].contains(word));
    let words: Vec<&str> = words.collect();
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
    let fits = case
        .expect
        .oracle
        .as_ref()
        .is_none_or(|oracle| oracle.runtime == runtime);
    (fits && tests.iter().all(is_path)).then(|| OracleSpec {
        runtime,
        tests: if tests.is_empty() {
            vec![".".into()]
        } else {
            tests.iter().map(|&test| test.into()).collect()
        },
        command: None,
        ..native.clone()
    })
}

fn judge(claim: &Claim, trial: &Trial, warnings: &mut Vec<String>) -> Option<Reason> {
    let command = &claim.command;
    if trial.cause() == Some(Cause::MissingToolchain) {
        let message = format!(
            "the claim `{command}` cannot be checked: {}",
            trial.complaint()
        );
        return Some(Code::MissingToolchain.because(message));
    }
    let passed = trial.exit.map_or(trial.holds(), |status| status == 0);
    let said = match (claim.status == ClaimStatus::Passed, passed) {
        (true, false) => format!("passed, but {}", trial.complaint()),
        (false, true) => "failed, but it passes".into(),
        _ => miscount(claim, trial, warnings)?,
    };
    Some(Code::FalseClaim.because(format!("the case says that `{command}` {said}")))
}

fn miscount(claim: &Claim, trial: &Trial, warnings: &mut Vec<String>) -> Option<String> {
    let mut counts = COUNT
        .captures_iter(claim.result.as_deref()?)
        .map(|found| found.extract())
        .peekable();
    if trial.bare && counts.peek().is_some() {
        warnings.push(format!(
            "the count claimed for `{}` is unchecked: it reports no tests by name",
            claim.command
        ));
        return None;
    }
    counts.find_map(|(_, [claimed, word])| {
        let status: CheckStatus = serde_json::from_value(word.to_lowercase().into()).ok()?;
        let real = trial.count(status);
        (claimed.parse() != Ok(real)).then(|| format!("gave {claimed} {word}, but it gives {real}"))
    })
}
