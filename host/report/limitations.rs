//! What a run's evidence cannot show, worked out from that evidence.

use serde::Serialize;

use super::{Evidence, Report};
use crate::base::text::{count, some_of};
use crate::corpus::GroundTruth;
use crate::ledger::lock::LockedStratum;

/// With fewer, an interval around a half is wider than 18 points each way.
const FEW_CLUSTERS: usize = 30;

#[derive(Debug, Clone, Serialize)]
pub struct Limitation {
    pub code: &'static str,
    pub message: String,
}

/// Those that apply.
pub(super) fn applying(
    all: impl IntoIterator<Item = (&'static str, Option<String>)>,
) -> Vec<Limitation> {
    all.into_iter()
        .filter_map(|(code, message)| {
            Some(Limitation {
                code,
                message: message?,
            })
        })
        .collect()
}

/// `text`, and then these names, if there are any.
pub(super) fn naming<S: AsRef<str>>(
    text: &str,
    names: impl IntoIterator<Item = S>,
) -> Option<String> {
    Some(some_of(names))
        .filter(|names| !names.is_empty())
        .map(|names| format!("{text}: {names}."))
}

pub(super) fn of(report: &Report, evidence: &Evidence) -> Vec<Limitation> {
    let (lock, attempts) = (evidence.lock, &report.attempts);
    let counting = |number: u64, noun, text: &str| {
        (number > 0).then(|| text.replace("{}", &count(number as usize, noun)))
    };
    let strata = |text, applies: fn(&LockedStratum) -> bool| {
        naming(
            text,
            lock.strata
                .iter()
                .filter(|(_, stratum)| applies(stratum))
                .map(|(id, _)| id),
        )
    };
    let few = report
        .strata
        .iter()
        .filter(|(_, stratum)| stratum.clusters < FEW_CLUSTERS)
        .map(|(id, stratum)| format!("{id} ({})", stratum.clusters));
    let related = report
        .strata
        .iter()
        .filter(|(_, stratum)| stratum.clusters < stratum.cases);
    let related = related.map(|(id, stratum)| {
        format!(
            "{id} ({} in {})",
            count(stratum.cases, "case"),
            count(stratum.clusters, "cluster")
        )
    });
    let untried = evidence.cases.values().filter(|case| {
        !case.causes().is_empty() && case.scheme.iter().all(|scheme| !scheme.calibrated)
    });
    let referred = report
        .strata
        .values()
        .map(|stratum| stratum.figures.referred)
        .sum();
    let unpriced = report.usage.cost_usd.map_or(0, |_| {
        attempts.tries - evidence.all().used().tries_of_known_cost
    });
    applying([
        (
            "incomplete",
            report
                .to_finish
                .as_ref()
                .map(|_| "The run is incomplete, so its figures are not those of its lock.".into()),
        ),
        (
            "shard",
            evidence.shard.map(|shard| {
                format!("This is only shard {shard} of the run; `evalbox merge` joins them.")
            }),
        ),
        (
            "unreadable-cases",
            naming(
                "Cases that could not be read were left out",
                &lock.unreadable_cases,
            ),
        ),
        (
            "damaged",
            evidence
                .damage
                .as_ref()
                .map(|why| format!("Its grades could not be read: {why}")),
        ),
        (
            "not-blind",
            (!report.blind).then(|| {
                "The run is no longer blind: formulations were taken from its own answers.".into()
            }),
        ),
        (
            "regraded",
            evidence
                .is_regraded
                .then(|| "It was regraded after its answers were known.".into()),
        ),
        (
            "failures",
            counting(
                attempts.failed.values().sum(),
                "failed attempt",
                "The rates leave out {}, which may have been the hard ones; see the worst case.",
            ),
        ),
        (
            "ungraded",
            counting(
                attempts.ungraded,
                "ungraded attempt",
                "The rates leave out {}.",
            ),
        ),
        (
            "open-referrals",
            counting(
                referred,
                "open referral",
                "Recall is a range, because of {}; `evalbox adjudicate` narrows it.",
            ),
        ),
        (
            "already-solved",
            naming(
                "These tasks pass with no work done",
                evidence
                    .cases
                    .values()
                    .filter(|case| {
                        case.attempts
                            .iter()
                            .flat_map(|attempt| &attempt.solution)
                            .any(|solution| solution.seed_holds)
                    })
                    .map(|case| case.id),
            ),
        ),
        (
            "no-developer",
            naming(
                "No simulated developer was there to be asked about these tasks' briefs",
                lock.cases
                    .iter()
                    .filter(|(_, case)| case.has_brief && lock.developer.is_none())
                    .map(|(id, _)| id),
            ),
        ),
        (
            "few-cases",
            naming(
                "These strata have few independent cases, so only a large effect can show",
                few,
            ),
        ),
        (
            "correlated-cases",
            naming("Cases of one family count as one", related),
        ),
        (
            "uncalibrated",
            naming(
                "The formulations of these cases have not passed a full set of probes, so a miss may be the grader's",
                untried.map(|case| case.id),
            ),
        ),
        (
            "synthetic",
            strata(
                "The ground truth of these strata is synthetic, and may not resemble real changes",
                |stratum| stratum.ground_truth == GroundTruth::Synthetic,
            ),
        ),
        (
            "model-labelled",
            strata(
                "The ground truth of these strata is model-labelled",
                |stratum| stratum.ground_truth == GroundTruth::ModelLabelled,
            ),
        ),
        (
            "public-cases",
            strata(
                "These strata are public, so a model may have seen them",
                |stratum| stratum.public,
            ),
        ),
        (
            "unscored",
            strata(
                "These strata are not scored, so they have not passed the gate",
                |stratum| !stratum.scored,
            ),
        ),
        (
            "strata-not-run",
            naming(
                "It says nothing of these strata, which were not run",
                &lock.origin.strata_not_run,
            ),
        ),
        (
            "unknown-cost",
            counting(unpriced, "call", "The known cost leaves out {}."),
        ),
        (
            "weak-sandbox",
            (!lock.sandbox.gaps.is_empty())
                .then(|| format!("The sandbox had gaps: {}.", lock.sandbox.gaps.join("; "))),
        ),
    ])
}
