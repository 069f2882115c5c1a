//! A report as a document for people.

use super::document::{Block, Document, interval, percent, words};
use super::stats::{Rate, Share};
use super::stratum::StratumReport;
use super::usage::{Attempts, Usage};
use super::{Metric, Report};
use crate::base::text::{count, name_of, some_of};
use crate::corpus::StratumId;
use crate::corpus::review::Verdict;

const VERDICTS: [Verdict; 3] = [Verdict::ChangesRequired, Verdict::Clean, Verdict::Blocked];

impl Report {
    pub fn document(&self, by_case: bool) -> Document {
        let mut document = self.opening();
        for (id, stratum) in &self.strata {
            document.add(Block::Heading(stratum.title(id)));
            stratum.add_rates(&self.metrics, &mut document);
            stratum.add_counts(&mut document);
            if by_case {
                stratum.add_cases(&mut document);
            }
        }
        document.limitations(&self.limitations);
        document
    }

    pub(super) fn opening(&self) -> Document {
        let mut document = Document(vec![Block::Title(format!(
            "{}, in {}",
            self.executor,
            self.sandbox.name()
        ))]);
        let ceiling = self
            .ceiling
            .run_usd
            .map(|most| format!(" of {most} ({})", name_of(&self.ceiling.kind)));
        document.line(format!(
            "{}; charged {}{}",
            attempts(&self.attempts),
            self.usage.charged_usd,
            ceiling.unwrap_or_default()
        ));
        if let Some(stopped) = &self.stopped {
            document.line(format!("stopped: {}", name_of(&stopped.reason)));
            document.add(Block::Quoted(stopped.detail.clone()));
        }
        document.line(self.to_finish.as_ref().map(|left| {
            let estimate = left
                .estimate_usd
                .map(|cost| format!("; finishing would cost about {}", cost.up_to_cents()));
            let reserved = left
                .reserved_usd
                .map(|cost| format!("; their reservations come to {cost}"));
            format!(
                "incomplete: {} left{}{}",
                count(left.attempts as usize, "attempt"),
                estimate.unwrap_or_default(),
                reserved.unwrap_or_default()
            )
        }));
        if !self.refused_hosts.is_empty() {
            document.add(Block::Quoted(format!(
                "refused hosts: {}",
                some_of(&self.refused_hosts)
            )));
        }
        document
    }
}

fn attempts(attempts: &Attempts) -> String {
    let failed: String = attempts
        .failed
        .iter()
        .map(|(status, number)| format!(", {number} {}", name_of(status)))
        .collect();
    let kinds: Vec<_> = attempts
        .failed_by_kind
        .iter()
        .map(|(kind, number)| format!("{number} {}", name_of(kind)))
        .collect();
    let kinds = if kinds.is_empty() {
        String::new()
    } else {
        format!(" ({})", kinds.join(", "))
    };
    format!(
        "{} of {} completed{failed}{kinds}",
        attempts.completed,
        count(attempts.planned as usize, "attempt")
    )
}

fn usage(usage: &Usage) -> String {
    let cold = usage
        .cold_cost_usd
        .filter(|cold| Some(*cold) != usage.cost_usd)
        .map(|cold| format!(", or {cold} with no cache"));
    let cost = usage.cost_usd.map_or("unknown".into(), |cost| {
        format!("{cost}{}", cold.unwrap_or_default())
    });
    let tokens = usage.tokens;
    let tokens = [
        (tokens.input_tokens, "in"),
        (tokens.cache_read_tokens, "from the cache"),
        (tokens.cache_write_tokens, "to the cache"),
        (tokens.output_tokens, "out"),
    ];
    let tokens: Vec<_> = tokens
        .into_iter()
        .filter_map(|(number, what)| Some(format!("{} {what}", number?)))
        .collect();
    let tokens = (!tokens.is_empty()).then(|| format!("; tokens: {}", tokens.join(", ")));
    let latency = usage.latency_seconds.as_ref().map(|time| {
        format!(
            "; latency: median {:.1} s, 95% within {:.1} s",
            time.median, time.p95
        )
    });
    format!(
        "cost: {cost}{}{}",
        tokens.unwrap_or_default(),
        latency.unwrap_or_default()
    )
}

/// One rate, with what is shown beside it.
#[derive(serde::Serialize)]
pub(super) struct Row {
    pub name: String,
    pub rate: Rate,
    /// The other end of its range.
    pub upper: Option<Rate>,
    pub worst: Option<f64>,
    /// The best value that a control gets.
    pub floor: Option<f64>,
}

impl StratumReport {
    pub(super) fn title(&self, id: &StratumId) -> String {
        format!(
            "{id} ({}): {} in {}",
            name_of(&self.ground_truth),
            count(self.cases, "case"),
            count(self.clusters, "cluster")
        )
    }

    /// `metrics` are those that the lock names.
    pub(super) fn rows(&self, metrics: &[String]) -> Vec<Row> {
        let named = self
            .figures
            .rates
            .iter()
            .filter(|(metric, _)| metrics.contains(&name_of(metric)));
        let named = named.map(|(metric, rate)| {
            // Each control is perfect at some error rate by never risking it, so only these have a floor.
            let floors = self
                .floor
                .values()
                .filter_map(|control| control.rates.get(metric)?.value)
                .filter(|_| metric.higher_is_better());
            Row {
                name: words(metric),
                rate: *rate,
                upper: Some(self.figures.recall_upper)
                    .filter(|upper| *metric == Metric::Recall && upper != rate),
                worst: self.worst_case.get(metric).and_then(|worst| worst.value),
                floor: floors.reduce(f64::max),
            }
        });
        let judged = self.model_labelled.iter().map(|judged| {
            (
                "recall, model-labelled",
                judged.figures.rates[&Metric::Recall],
            )
        });
        let others = [
            ("precision", self.precision),
            ("severity accuracy", self.severity.accuracy),
            ("duplicate noise", self.duplicate_noise),
            ("fabricated citations", self.fabrication),
        ];
        let others = judged.chain(others).map(|(name, rate)| Row {
            name: name.into(),
            rate,
            upper: None,
            worst: None,
            floor: None,
        });
        named
            .chain(others)
            .filter(|row| row.rate.value.or(row.worst).is_some())
            .collect()
    }

    fn add_rates(&self, metrics: &[String], document: &mut Document) {
        let rows = self.rows(metrics).into_iter().map(
            |Row {
                 name,
                 rate,
                 upper,
                 worst,
                 floor,
             }| {
                let value = upper.map_or(percent(rate.value), |upper| {
                    format!("{} to {}", percent(rate.value), percent(upper.value))
                });
                let widest = Rate {
                    high: upper.unwrap_or(rate).high,
                    ..rate
                };
                [
                    name,
                    format!("{} of {}", rate.numerator, rate.denominator),
                    value,
                    interval(widest),
                    percent(worst),
                    percent(floor),
                ]
            },
        );
        document.table(
            [
                "rate",
                "count",
                "value",
                "95% interval",
                "worst case",
                "best control",
            ],
            rows,
        );
    }

    pub(super) fn add_counts(&self, document: &mut Document) {
        let given = VERDICTS.iter().filter_map(|expected| {
            let row = self.verdicts.get(expected)?;
            let [changes, clean, blocked] =
                VERDICTS.map(|given| row.get(&given).unwrap_or(&0).to_string());
            Some([words(expected), changes, clean, blocked])
        });
        document.table(
            ["expected \\ given", "changes required", "clean", "blocked"],
            given,
        );
        let share = |share: Share| {
            format!(
                "{} ({} to {})",
                percent(Some(share.value)),
                percent(Some(share.low)),
                percent(Some(share.high))
            )
        };
        document.table(
            ["k", "tasks", "pass@k", "pass^k"],
            self.pass.iter().map(|pass| {
                [
                    pass.k.to_string(),
                    pass.tasks.to_string(),
                    share(pass.any),
                    share(pass.all),
                ]
            }),
        );
        let measures = self.measures.iter().map(|(name, measure)| {
            [
                name.clone(),
                format!("{:.2}", measure.mean),
                format!("{} to {}", measure.min, measure.max),
                name_of(&measure.better),
            ]
        });
        document.table(["measure", "mean", "range", "better"], measures);
        let (figures, findings, stability) = (&self.figures, &self.findings, &self.stability);
        let sometimes = self.by_case.iter().flat_map(|(id, case)| {
            case.found_sometimes
                .iter()
                .map(move |cause| format!("{id}/{cause}"))
        });
        let lines = [
            (figures.matched + figures.missed + figures.referred > 0).then(|| {
                format!(
                    "root causes: {} matched, {} missed, {} referred",
                    figures.matched, figures.missed, figures.referred
                )
            }),
            Some(some_of(sometimes))
                .filter(|names| !names.is_empty())
                .map(|names| format!("found only sometimes: {names}")),
            (findings.total > 0).then(|| {
                format!(
                    "findings: {} matched, {} duplicate, {} accepted, {} referred, {} unexpected",
                    findings.matched,
                    findings.duplicate,
                    findings.accepted,
                    findings.referred,
                    findings.unexpected
                )
            }),
            (findings.false_positives() > 0).then(|| {
                format!(
                    "false positives: {} unexpected, {} that the case rejects",
                    findings.false_positive_unexpected, findings.false_positive_rejected
                )
            }),
            (self.severity.over + self.severity.under > 0).then(|| {
                format!(
                    "severity: {} too grave, {} too light",
                    self.severity.over, self.severity.under
                )
            }),
            (stability.cases > 0).then(|| {
                format!(
                    "stability across repeats: verdict {}, root causes {}",
                    percent(stability.verdict),
                    percent(stability.findings)
                )
            }),
            (!self.attempts.failed.is_empty()).then(|| attempts(&self.attempts)),
            (self.with_changes_left_out > 0).then(|| {
                format!(
                    "changes were left out of {}",
                    count(self.with_changes_left_out, "attempt")
                )
            }),
            Some(usage(&self.usage)),
        ];
        document.add(Block::List(lines.into_iter().flatten().collect()));
    }

    pub(super) fn add_cases(&self, document: &mut Document) {
        let rows = self.by_case.iter().map(|(id, case)| {
            let right = case
                .expected
                .map(|expected| case.verdicts.get(&expected).copied().unwrap_or(0));
            let causes = case.matched + case.missed + case.referred;
            [
                id.to_string(),
                case.expected.as_ref().map_or("solved".into(), words),
                format!(
                    "{} of {}",
                    right.or(case.solved).unwrap_or(0),
                    case.attempts.completed
                ),
                if causes == 0 {
                    "-".into()
                } else {
                    format!("{} of {causes}", case.matched)
                },
                case.referred.to_string(),
                case.findings.false_positives().to_string(),
                case.attempts.failed.values().sum::<u64>().to_string(),
            ]
        });
        document.table(
            [
                "case",
                "expected",
                "right",
                "matched",
                "referred",
                "false positives",
                "failed",
            ],
            rows,
        );
    }
}
