//! Lays a ranking out as a document for people.

use super::difference::RateChange;
use super::ranking::{Place, RankedPair, Ranking, StratumRanking};
use super::summary::{p_value, points};
use crate::base::text::count;
use crate::report::document::{Block, Document, Lists, percent, range, words};

impl Ranking {
    pub fn document(&self) -> Document {
        let mut document = self.opening();
        for (id, stratum) in &self.strata {
            document.add(Block::Heading(format!("{id}: {}", stratum.basis())));
            stratum.add_tables(&mut document);
        }
        document.add_limitations(&self.limitations, Lists::FirstFew);
        document
    }

    /// The title, and the lines about the runs as a whole.
    pub fn opening(&self) -> Document {
        let mut document = Document::default();
        document.add(Block::Title(format!(
            "A ranking of {}",
            count(self.runs.len(), "run")
        )));
        let runs = self.runs.iter();
        let mut lines: Vec<_> = runs
            .map(|(name, executor)| format!("{name}: {executor}"))
            .collect();
        let under_test = Vec::from_iter(self.under_test.iter().map(String::as_str));
        lines.push(match &under_test[..] {
            [] => "what differs: nothing".into(),
            names => format!("what differs: {}", names.join(", ")),
        });
        let comparisons = count(self.comparisons, "comparison");
        lines.push(format!(
            "intervals and p-values are corrected for {comparisons}"
        ));
        document.add(Block::List(lines));
        document
    }
}

impl StratumRanking {
    /// Says what the order rests on.
    pub fn basis(&self) -> String {
        let clusters = count(self.clusters, "cluster");
        format!("by {}, on {clusters}", words(&self.metric))
    }

    pub fn add_tables(&self, document: &mut Document) {
        if self.ranking.is_empty() {
            let metric = words(&self.metric);
            document.line(format!("no case has a rate of {metric} in every run"));
        } else {
            document.add(places(self));
            add_neighbours(document, self);
        }
    }
}

impl Place {
    /// The ends of the rate's range, the smaller first.
    pub fn range(&self) -> [f64; 2] {
        [
            self.low_end.min(self.high_end),
            self.low_end.max(self.high_end),
        ]
    }

    pub fn describe_possible_ranks(&self) -> String {
        match self.possible_ranks {
            [best, worst] if best == worst => best.to_string(),
            [best, worst] => format!("{best} to {worst}"),
        }
    }
}

fn places(stratum: &StratumRanking) -> Block {
    let mut heading = vec![
        "rank".into(),
        "run".into(),
        words(&stratum.metric),
        "95% interval".into(),
        "possible ranks".into(),
    ];
    heading.extend(stratum.ranking[0].others.keys().map(words));
    let row = |place: &Place| {
        let mut cells = vec![
            place.rank.to_string(),
            place.run.clone(),
            range(place.range().map(Some)),
            range(place.interval.map(Some)),
            place.describe_possible_ranks(),
        ];
        cells.extend(place.others.values().map(|rate| percent(Some(*rate))));
        cells
    };
    Block::Table(
        std::iter::once(heading)
            .chain(stratum.ranking.iter().map(row))
            .collect(),
    )
}

fn add_neighbours(document: &mut Document, stratum: &StratumRanking) {
    let neighbours = || stratum.pairs.iter().filter(|pair| pair.neighbours);
    document.table(
        [
            "run",
            "against",
            "end",
            "points",
            "95% interval",
            "p",
            "told apart",
        ],
        neighbours().flat_map(pair_rows),
    );
    let untold = neighbours().filter(|pair| !pair.told_apart);
    let mut lines: Vec<_> = untold
        .map(|pair| {
            format!(
                "{} and {} cannot be told apart: {}",
                pair.b, pair.a, pair.reason
            )
        })
        .collect();
    let apart = stratum.pairs.iter().filter(|pair| pair.told_apart).count();
    lines.push(format!(
        "pairs that can be told apart: {apart} of {}",
        stratum.pairs.len()
    ));
    document.add(Block::List(lines));
}

/// A row for each end of the range, or one row if both are the same.
fn pair_rows(pair: &RankedPair) -> Vec<[String; 7]> {
    let row = |end: &str, change: &RateChange| {
        let difference = change.difference;
        [
            pair.b.clone(),
            pair.a.clone(),
            end.to_owned(),
            points(difference.value),
            format!("{} to {}", points(difference.low), points(difference.high)),
            p_value(change.p()),
            if pair.told_apart { "yes" } else { "no" }.to_owned(),
        ]
    };
    let both = row("both", &pair.low_end);
    if both == row("both", &pair.high_end) {
        return vec![both];
    }
    vec![row("low", &pair.low_end), row("high", &pair.high_end)]
}
