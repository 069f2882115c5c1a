//! Five questions about each task, whose answers say whether it can measure anything.

use std::sync::LazyLock;

use anyhow::Result;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::audit::oracle::{Suite, masked_verdict, unpinned};
use super::oracle::run_tree;
use crate::base::command::Command;
use crate::base::text::{head, name_of};
use crate::corpus::CaseId;
use crate::corpus::StratumId;
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::corpus::{Case, Corpus, States};
use crate::runner::{Cause, Outcome, Runtimes, Trial};

static TEST_FAILED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"FAIL|(?i-u:assert|tests? (completed|failed)|not.?implemented)|panick?(ed|:)")
        .unwrap()
});

/// The JSON and the TSV of `evalbox census`. An answer is null where the question could not be put.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Row {
    pub id: CaseId,
    pub stratum: Option<StratumId>,
    pub status: CensusStatus,
    /// Is the verdict the runner's own exit status?
    pub verdict: Option<Verdict>,
    /// Does the seed fail, and because of its stub?
    pub red: Option<Seed>,
    /// Can it be made to pass?
    pub green: Option<Green>,
    /// Does the whole suite run? These count markers in the source.
    pub tests_total: Option<usize>,
    pub tests_enabled: Option<usize>,
    /// Is the toolchain pinned?
    pub pin: Option<Pin>,
    /// The version that ran.
    pub toolchain: Option<String>,
    /// On the seed, where the runner says.
    pub passed: Option<usize>,
    pub failed: Option<usize>,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CensusStatus {
    #[default]
    Broken,
    /// This machine cannot tell.
    MissingToolchain,
    NoFix,
    Sound,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    ExitStatus,
    Piped,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Seed {
    Red,
    NotRed,
    WrongReason,
    /// It fails, with nothing to show that a test was the cause.
    Unknown,
    MissingToolchain,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Green {
    Proven,
    NoFix,
    DoesNotHold,
    MissingToolchain,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pin {
    Pinned,
    /// The tree pins one, and the command does not keep to it.
    Unpinned,
    /// Whatever the machine has.
    Ambient,
}

/// An error is evalbox's own. The task's faults are in its row.
pub fn survey(runtimes: &Runtimes, corpus: &Corpus, id: &CaseId) -> Result<Row> {
    let mut row = Row {
        id: id.to_owned(),
        ..Row::default()
    };
    let loaded = corpus.load(id).and_then(|case| {
        row.stratum = Some(case.expect.stratum.clone());
        Ok((case.states()?, case))
    });
    let faults = match &loaded {
        Ok((states, case)) => match &case.expect.oracle {
            Some(spec) => answer(runtimes, case, states, spec, &mut row)?,
            None => vec![(CensusStatus::Broken, "it has no oracle".into())],
        },
        Err(problem) => vec![(CensusStatus::Broken, problem.to_string())],
    };
    row.status = faults
        .iter()
        .map(|(status, _)| *status)
        .min()
        .unwrap_or(CensusStatus::Sound);
    let reasons = faults
        .iter()
        .filter(|(status, _)| *status == row.status)
        .map(|(_, why)| why.split_whitespace().collect::<Vec<_>>().join(" "));
    row.reason = head(&reasons.collect::<Vec<_>>().join("; "), 1000);
    Ok(row)
}

fn answer(
    runtimes: &Runtimes,
    case: &Case,
    states: &States,
    spec: &OracleSpec,
    row: &mut Row,
) -> Result<Vec<(CensusStatus, String)>> {
    let mut faults = Vec::new();
    let tree = states
        .candidate
        .overlaid(&case.overlay)
        .unwrap_or(states.candidate.clone());
    let masked = spec.command.as_ref().and_then(masked_verdict);
    row.verdict = Some(if masked.is_some() {
        Verdict::Piped
    } else {
        Verdict::ExitStatus
    });
    faults.extend(masked.as_ref().map(|(_, by)| {
        (
            CensusStatus::Broken,
            format!("the verdict is that of `{by}`"),
        )
    }));
    let suite = Suite::of(spec, &tree);
    (row.tests_total, row.tests_enabled) = (
        Some(suite.total),
        Some(suite.total.saturating_sub(suite.disabled)),
    );
    faults.extend((suite.disabled > spec.allow_skipped).then(|| {
        (
            CensusStatus::Broken,
            format!("{} of its tests are disabled", suite.disabled),
        )
    }));
    let loose = unpinned(spec, &tree).filter(|(.., is_sure)| *is_sure);
    row.pin = Some(match loose {
        Some(_) => Pin::Unpinned,
        None if spec.runtime != Runtime::Process && spec.build.is_none() => Pin::Pinned,
        None if tree.paths().any(|path| {
            path.ends_with("gradle-wrapper.properties") || path.starts_with("rust-toolchain")
        }) =>
        {
            Pin::Pinned
        }
        None => Pin::Ambient,
    });
    faults.extend(loose.map(|(_, why, _)| (CensusStatus::Broken, why)));

    // The runner is asked, and not what follows it, so that a suite that partly passes is red.
    let command = masked
        .map(|(runner, _)| Command::Line(runner.to_owned()))
        .or(spec.command.clone());
    let spec = OracleSpec {
        command,
        ..spec.clone()
    };
    let seed = run_tree(runtimes, case, states, &spec, &states.candidate)?;
    let fixed = states
        .fixed
        .as_ref()
        .map(|fix| run_tree(runtimes, case, states, &spec, &fix.tree))
        .transpose()?;
    let (red, fault) = red(&seed, fixed.as_ref().is_some_and(Trial::holds));
    let totals =
        (seed.fault.is_none() && (!seed.bare || seed.tally.is_some())).then(|| seed.totals());
    (row.red, row.passed, row.failed) = (
        Some(red),
        totals.map(|totals| totals.passed),
        totals.map(|totals| totals.failed),
    );
    row.toolchain = seed.toolchain;
    faults.extend(fault);
    let (green, fault) = match fixed {
        None => (
            Green::NoFix,
            Some((
                CensusStatus::NoFix,
                "no reference shows that it can be solved".into(),
            )),
        ),
        Some(trial) if trial.holds() => (Green::Proven, None),
        Some(trial) if trial.cause() == Some(Cause::MissingToolchain) => (
            Green::MissingToolchain,
            (red != Seed::MissingToolchain)
                .then(|| (CensusStatus::MissingToolchain, trial.complaint())),
        ),
        Some(trial) => (
            Green::DoesNotHold,
            Some((
                CensusStatus::Broken,
                format!("the reference does not pass: {}", trial.complaint()),
            )),
        ),
    };
    row.green = Some(green);
    faults.extend(fault);
    Ok(faults)
}

fn red(seed: &Trial, can_pass: bool) -> (Seed, Option<(CensusStatus, String)>) {
    let broken = |red, why| (red, Some((CensusStatus::Broken, why)));
    match (seed.outcome(), seed.cause()) {
        (Outcome::Fails, _)
            if seed.bare
                && !can_pass
                && seed.tally.is_none_or(|tally| tally.failed == 0)
                && !TEST_FAILED.is_match(&seed.output) =>
        {
            broken(
                Seed::Unknown,
                format!("nothing shows that a test failed: {}", seed.complaint()),
            )
        }
        // Tests that cannot be built against the stub fail because of it.
        (Outcome::Fails, _) | (_, Some(Cause::Load)) => (Seed::Red, None),
        (_, None) => broken(Seed::NotRed, "the seed passes".into()),
        (_, Some(Cause::Empty)) if seed.exit == Some(0) => {
            broken(Seed::NotRed, "the seed passes, as no test runs".into())
        }
        (_, Some(Cause::MissingToolchain)) => (
            Seed::MissingToolchain,
            Some((CensusStatus::MissingToolchain, seed.complaint())),
        ),
        (_, Some(cause)) => broken(
            Seed::WrongReason,
            format!("{}: {}", name_of(&cause), seed.complaint()),
        ),
    }
}
