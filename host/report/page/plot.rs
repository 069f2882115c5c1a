//! One line of a plot: where its marks go, and its figures in words.

use serde::Serialize;

use crate::ledger::Better;
use crate::report::compare::{Place, RateChange, p_value, points};
use crate::report::document::{percent, range};
use crate::report::rate_rows::RateRow;

/// Each position is from 0, at the left end of the axis, to 1.
#[derive(Default, Serialize)]
pub struct PlotLine {
    name: String,
    /// What the line is of, in a sentence.
    meaning: String,
    is_lower_better: bool,
    /// Whether the summary gives it beside the main rate.
    is_essential: bool,
    /// The value in words, or `None` if there is none.
    text: Option<String>,
    /// The figures beside the value.
    notes: Vec<String>,
    /// The two ends of the value, which differ if it is a range.
    value: Option<[f64; 2]>,
    interval: Option<[f64; 2]>,
    worst: Option<Mark>,
    floor: Option<Mark>,
}

#[derive(Serialize)]
struct Mark {
    at: f64,
    text: String,
}

impl PlotLine {
    pub fn of_rate(row: &RateRow) -> Self {
        let value = row.rate.value.zip(row.upper.value).map(<[f64; 2]>::from);
        let interval = row.rate.low.zip(row.upper.high).map(<[f64; 2]>::from);
        let mark = |name: &str, share: Option<f64>| {
            share.map(|at| Mark {
                at,
                text: format!("{name} {}", percent(share)),
            })
        };
        let notes = interval.map(|ends| vec![row.count(), describe_interval(ends)]);
        Self {
            name: row.name.clone(),
            meaning: row.meaning.into(),
            is_lower_better: row.better == Better::Lower,
            is_essential: row.is_essential,
            text: value.map(|ends| range(ends.map(Some))),
            notes: notes.unwrap_or_default(),
            value,
            interval,
            worst: mark("worst case", row.worst),
            floor: mark("best control", row.floor),
        }
    }

    /// One run's rate in a comparison. `meaning` says which run it is.
    pub fn of_place(name: String, meaning: String, place: &Place) -> Self {
        Self {
            name,
            meaning,
            text: Some(range(place.range().map(Some))),
            notes: vec![describe_interval(place.interval)],
            value: Some(place.range()),
            interval: Some(place.interval),
            ..Self::default()
        }
    }

    /// The difference between two runs at both ends of their range, on an axis from -100 to +100
    /// points.
    pub fn of_difference(name: String, meaning: String, ends: [&RateChange; 2]) -> Self {
        let [one, other] = ends.map(|end| end.difference);
        let value = [one.value.min(other.value), one.value.max(other.value)];
        let interval = [one.low.min(other.low), one.high.max(other.high)];
        let describe = |ends: [String; 2]| match ends[0] == ends[1] {
            true => ends[0].clone(),
            false => ends.join(" to "),
        };
        let position = |difference: f64| (difference + 1.0) / 2.0;
        let p = ends.map(RateChange::p);
        let p = [p[0].min(p[1]), p[0].max(p[1])];
        Self {
            name,
            meaning,
            text: Some(format!("{} points", describe(value.map(points)))),
            notes: vec![
                format!("95% interval {}", describe(interval.map(points))),
                format!("p {}", describe(p.map(p_value))),
            ],
            value: Some(value.map(position)),
            interval: Some(interval.map(position)),
            ..Self::default()
        }
    }

    pub fn with_note(mut self, note: String) -> Self {
        self.notes.push(note);
        self
    }
}

fn describe_interval(ends: [f64; 2]) -> String {
    format!("95% interval {}", range(ends.map(Some)))
}
