//! Lays a comparison out as a document for people.

use super::Comparison;
use super::difference::RateChange;
use super::stratum::StratumComparison;
use crate::base::text::name_of;
use crate::report::document::{Block, Document, Lists, percent, range, words};

impl Comparison {
    pub fn document(&self) -> Document {
        let mut document = self.opening();
        for (id, stratum) in &self.strata {
            document.add(Block::Heading(format!(
                "{id}: {}",
                name_of(&stratum.result)
            )));
            document.line(stratum.reason.clone());
            stratum.add_tables(&mut document);
        }
        document.add_limitations(&self.limitations, Lists::FirstFew);
        document
    }

    /// The title, and the lines about the runs as a whole.
    pub fn opening(&self) -> Document {
        let title = format!("B against A: {}", name_of(&self.result));
        let under_test = if self.under_test.is_empty() {
            "nothing".into()
        } else {
            self.under_test.join(", ")
        };
        Document(vec![
            Block::Title(title),
            Block::List(vec![
                format!("A: {}", self.a),
                format!("B: {}", self.b),
                format!("what differs: {under_test}"),
            ]),
        ])
    }
}

impl StratumComparison {
    pub fn add_tables(&self, document: &mut Document) {
        let mut rates = Vec::new();
        for (end, change) in [("low end", &self.low_end), ("high end", &self.high_end)] {
            if let Some(change) = change {
                rates.push(rate_cells(
                    format!("{}, {end}", words(&self.metric)),
                    change,
                ));
            }
        }
        for (metric, change) in &self.others {
            rates.push(rate_cells(words(metric), change));
        }
        document.table(
            ["rate", "clusters", "A", "B", "points", "95% interval", "p"],
            rates,
        );

        let measures = self.measures.iter().map(|(name, change)| {
            [
                name.clone(),
                format!("{:.2}", change.a),
                format!("{:.2}", change.b),
                name_of(&change.better),
                format!("{:.3}", change.p),
            ]
        });
        document.table(["measure", "A", "B", "better", "p"], measures);

        let cases = self
            .discordant
            .iter()
            .map(|each| [each.case.to_string(), range(each.a), range(each.b)]);
        document.table(["case that moved", "A", "B"], cases);

        let only_a = self.only_a.iter().map(|cause| [cause.clone(), "A".into()]);
        let only_b = self.only_b.iter().map(|cause| [cause.clone(), "B".into()]);
        document.table(["root cause", "found only by"], only_a.chain(only_b));
    }
}

fn rate_cells(name: String, change: &RateChange) -> [String; 7] {
    let difference = change.difference;
    [
        name,
        change.clusters.to_string(),
        percent(Some(change.a)),
        percent(Some(change.b)),
        points(difference.value),
        format!("{} to {}", points(difference.low), points(difference.high)),
        p_value(change.p()),
    ]
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 {
        "<0.001".into()
    } else {
        format!("{p:.3}")
    }
}

/// Formats a difference of shares as signed percentage points.
pub fn points(difference: f64) -> String {
    // Adding zero turns -0 into +0.
    format!("{:+.0}", (difference * 100.0).round() + 0.0)
}
