//! `evalbox report`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Exit;
use super::terminal::{self, BOLD, WARN, hanging, one_line, styled};
use crate::base::text::{count, name_of, some_of};
use crate::ledger::RunDir;
use crate::report::{Attempts, METRICS, Report, StratumReport};
use crate::stats::Rate;

#[derive(Args)]
pub(super) struct Arguments {
    /// The run's directory
    run: PathBuf,
    /// An earlier grading, by the start of its digest [default: the latest]
    #[arg(long, value_name = "DIGEST")]
    grading: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    print(
        &Report::of(&crate::run::read::evidence(
            &RunDir::open(&arguments.run)?,
            arguments.grading.as_deref(),
        )?),
        arguments.json,
    )?;
    Ok(Exit::Well)
}

pub(super) fn print(report: &Report, json: bool) -> io::Result<()> {
    if json {
        return terminal::json(report);
    }
    let mut out = terminal::out();
    writeln!(
        out,
        "{}, in {}",
        styled(BOLD, one_line(&report.executor)),
        report.sandbox.name()
    )?;
    writeln!(out, "{}", attempts(&report.attempts))?;
    let cost = report
        .cost_usd
        .map_or("unknown".into(), |cost| cost.to_string());
    let ceiling = report
        .ceiling
        .run_usd
        .map(|most| format!(" of {most} ({})", name_of(&report.ceiling.kind)));
    writeln!(
        out,
        "cost {cost}; charged {}{}",
        report.charged_usd,
        ceiling.unwrap_or_default()
    )?;
    if let Some(stopped) = &report.stopped {
        writeln!(
            out,
            "{}: {}",
            styled(WARN, "stopped"),
            hanging(&stopped.detail, 2)
        )?;
    }
    if let Some(left) = &report.to_finish {
        let estimate = left
            .estimate_usd
            .map(|cost| format!("; finishing would cost about {}", cost.up_to_cents()));
        let reserved = left
            .reserved_usd
            .map(|cost| format!("; their reservations come to {cost}"));
        let (label, attempts) = (
            styled(WARN, "incomplete"),
            count(left.attempts as usize, "attempt"),
        );
        writeln!(
            out,
            "{label}: {attempts} left{}{}",
            estimate.unwrap_or_default(),
            reserved.unwrap_or_default()
        )?;
    }
    if !report.refused_hosts.is_empty() {
        writeln!(
            out,
            "refused hosts: {}",
            one_line(&some_of(&report.refused_hosts))
        )?;
    }
    for (id, stratum) in &report.strata {
        writeln!(out, "\n{}", self::stratum(id, stratum, &report.metrics))?;
    }
    if !report.limitations.is_empty() {
        writeln!(out, "\n{}", styled(BOLD, "limitations"))?;
    }
    report
        .limitations
        .iter()
        .try_for_each(|text| writeln!(out, "- {}", one_line(text)))
}

fn attempts(attempts: &Attempts) -> String {
    let failed = attempts
        .failed
        .iter()
        .map(|(status, number)| format!(", {number} {}", name_of(status)));
    let planned = count(attempts.planned as usize, "attempt");
    format!(
        "{} of {planned} completed{}",
        attempts.completed,
        failed.collect::<String>()
    )
}

fn stratum(id: &str, stratum: &StratumReport, metrics: &[String]) -> String {
    let (matched, missed, referred) = (
        stratum.found.matched,
        stratum.found.missed,
        stratum.found.referred,
    );
    let (cases, clusters) = (
        count(stratum.cases, "case"),
        count(stratum.clusters, "cluster"),
    );
    let title = format!(
        "{} ({}): {cases} in {clusters}",
        styled(BOLD, one_line(id)),
        name_of(&stratum.ground_truth)
    );
    let rates = METRICS
        .into_iter()
        .zip(stratum.rates())
        .filter(|(name, _)| metrics.iter().any(|wanted| wanted == name));
    let judged = stratum
        .model_labelled
        .iter()
        .map(|judged| ("recall, model-labelled", judged.found.recall));
    let more = [
        ("precision", stratum.precision),
        ("severity accuracy", stratum.severity.accuracy),
        ("duplicate noise", stratum.duplicate_noise),
        ("fabricated citations", stratum.fabrication),
    ]
    .into_iter()
    .chain(judged);
    let table = terminal::table(
        ["rate", "count", "value", "95% interval"],
        rates
            .chain(more.into_iter().filter(|(_, rate)| rate.denominator > 0))
            .map(|(name, rate)| row(name, rate)),
    );
    format!(
        "{title}\n root causes: {matched} matched, {missed} missed, {referred} referred\n{table}"
    )
}

fn row(name: &str, rate: Rate) -> [String; 4] {
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let interval = rate
        .low
        .zip(rate.high)
        .map(|(low, high)| format!("{} to {}", percent(low), percent(high)));
    [
        name.replace('_', " "),
        format!("{} of {}", rate.numerator, rate.denominator),
        rate.value.map_or("-".into(), percent),
        interval.unwrap_or("-".into()),
    ]
}
