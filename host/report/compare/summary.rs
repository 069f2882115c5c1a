//! A comparison as a document for people.

use super::{Comparison, End};
use crate::base::text::name_of;
use crate::report::document::{Block, Document, percent, words};

fn points(difference: f64) -> String {
    format!("{:+.0}", (difference * 100.0).round() + 0.0)
}

fn row(name: String, end: &End) -> [String; 7] {
    let difference = end.difference;
    let p = end.adjusted_p.unwrap_or(difference.p);
    [
        name,
        end.clusters.to_string(),
        percent(Some(end.a)),
        percent(Some(end.b)),
        points(difference.value),
        format!("{} to {}", points(difference.low), points(difference.high)),
        if p < 0.001 {
            "<0.001".into()
        } else {
            format!("{p:.3}")
        },
    ]
}

fn range([low, high]: [Option<f64>; 2]) -> String {
    if low == high || high.is_none() {
        percent(low)
    } else {
        format!("{} to {}", percent(low), percent(high))
    }
}

impl Comparison {
    pub fn document(&self) -> Document {
        let mut document = Document(vec![Block::Title(format!(
            "B against A: {}",
            name_of(&self.result)
        ))]);
        let under_test = if self.under_test.is_empty() {
            "nothing".into()
        } else {
            self.under_test.join(", ")
        };
        document.add(Block::List(vec![
            format!("A: {}", self.a),
            format!("B: {}", self.b),
            format!("what differs: {under_test}"),
        ]));
        for (id, stratum) in &self.strata {
            let metric = words(&stratum.metric);
            document.add(Block::Heading(format!(
                "{id}: {}",
                name_of(&stratum.result)
            )));
            document.line(stratum.reason.clone());
            let ends = [
                ("low end", &stratum.low_end),
                ("high end", &stratum.high_end),
            ];
            let ends = ends
                .into_iter()
                .filter_map(|(name, end)| Some(row(format!("{metric}, {name}"), end.as_ref()?)));
            let others = stratum
                .others
                .iter()
                .map(|(metric, end)| row(words(metric), end));
            document.table(
                ["rate", "clusters", "A", "B", "points", "95% interval", "p"],
                ends.chain(others),
            );
            let shifts = stratum.measures.iter().map(|(name, shift)| {
                [
                    name.clone(),
                    format!("{:.2}", shift.a),
                    format!("{:.2}", shift.b),
                    name_of(&shift.better),
                    format!("{:.3}", shift.p),
                ]
            });
            document.table(["measure", "A", "B", "better", "p"], shifts);
            document.table(
                ["case that moved", "A", "B"],
                stratum
                    .discordant
                    .iter()
                    .map(|moved| [moved.case.to_string(), range(moved.a), range(moved.b)]),
            );
            let alone = [("A", &stratum.only_a), ("B", &stratum.only_b)]
                .into_iter()
                .flat_map(|(run, causes)| {
                    causes.iter().map(move |cause| [cause.clone(), run.into()])
                });
            document.table(["root cause", "found only by"], alone);
        }
        document.limitations(&self.limitations);
        document
    }
}
