//! Chooses the rates that are shown for a stratum, and the figures beside each.

use super::Metric;
use super::document::{percent, range, words};
use super::stats::Rate;
use super::stratum::StratumReport;
use crate::base::text::name_of;
use crate::ledger::Better;

/// One rate, with the figures that are shown beside it.
pub(super) struct RateRow {
    pub name: String,
    pub meaning: &'static str,
    pub better: Better,
    /// Whether the stratum's main rate should not be read without this one.
    pub is_essential: bool,
    pub rate: Rate,
    /// The upper end of its range. It is `rate` itself unless referrals are open.
    pub upper: Rate,
    pub worst: Option<f64>,
    /// The best value that any control gets.
    pub floor: Option<f64>,
}

impl RateRow {
    pub const HEADING: [&str; 7] = [
        "rate",
        "count",
        "value",
        "95% interval",
        "worst case",
        "best control",
        "better",
    ];

    fn new(name: &str, meaning: &'static str, better: Better, rate: Rate) -> Self {
        Self {
            name: name.into(),
            meaning,
            better,
            is_essential: false,
            rate,
            upper: rate,
            worst: None,
            floor: None,
        }
    }

    pub fn count(&self) -> String {
        match self.rate.denominator {
            0 => "no result".into(),
            total => format!("{} of {total}", self.rate.numerator),
        }
    }

    pub fn cells(&self) -> [String; 7] {
        [
            self.name.clone(),
            self.count(),
            range([self.rate.value, self.upper.value]),
            range([self.rate.low, self.upper.high]),
            percent(self.worst),
            percent(self.floor),
            name_of(&self.better),
        ]
    }
}

impl StratumReport {
    /// Returns the rates that have a value, the main one first. Of the metrics, only those in
    /// `metrics` are included.
    pub(super) fn rate_rows(&self, metrics: &[String]) -> Vec<RateRow> {
        use Better::{Higher, Lower};
        let mut rows = Vec::new();
        for (metric, rate) in &self.figures.rates {
            if metrics.contains(&name_of(metric)) {
                rows.push(self.metric_row(*metric, *rate));
            }
        }
        if let Some(official) = &self.official {
            let name = "solved, by the official rules";
            let meaning = Metric::SolvedOfficial.meaning();
            rows.push(RateRow {
                is_essential: true,
                ..RateRow::new(name, meaning, Higher, official.solved_official)
            });
        }
        if self.is_judged {
            let meaning = "Recall by the grader alone, before the judge's rulings.";
            let row = |rate| RateRow::new("recall, first pass", meaning, Higher, rate);
            rows.extend(self.first_pass.iter().map(|first| row(first.recall)));
        } else if let Some(labelled) = &self.model_labelled {
            let meaning = "Recall if the judge's rulings are accepted.";
            let recall = labelled.figures.rates[&Metric::Recall];
            rows.push(RateRow::new(
                "recall, model-labelled",
                meaning,
                Higher,
                recall,
            ));
        }
        rows.extend([
            RateRow::new(
                "precision",
                "Matched findings, out of those and the false positives.",
                Higher,
                self.precision,
            ),
            RateRow::new(
                "severity accuracy",
                "Matched findings that have the expected severity.",
                Higher,
                self.severity.accuracy,
            ),
            RateRow::new(
                "duplicate noise",
                "Findings that repeat another.",
                Lower,
                self.duplicate_noise,
            ),
            RateRow::new(
                "fabricated citations",
                "Cited files, lines and quotes that do not exist.",
                Lower,
                self.fabrication,
            ),
        ]);
        rows.retain(|row| row.rate.value.is_some() || row.worst.is_some());
        rows
    }

    fn metric_row(&self, metric: Metric, rate: Rate) -> RateRow {
        let controls = self
            .floor
            .values()
            .filter_map(|control| control.rates.get(&metric)?.value);
        RateRow {
            name: match metric {
                Metric::Recall | Metric::FalsePositive if self.is_judged => {
                    format!("{}, model-labelled", words(&metric))
                }
                _ => words(&metric),
            },
            meaning: metric.meaning(),
            better: match metric.higher_is_better() {
                true => Better::Higher,
                false => Better::Lower,
            },
            is_essential: metric == Metric::FalseAlarm,
            rate,
            upper: match metric {
                Metric::Recall => self.figures.recall_upper,
                _ => rate,
            },
            worst: self.worst_case.get(&metric).and_then(|worst| worst.value),
            // Error rates have no floor: some control is perfect at each by never risking it.
            floor: controls
                .reduce(f64::max)
                .filter(|_| metric.higher_is_better()),
        }
    }
}
