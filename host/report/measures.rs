//! Summarises the numbers that measures and rubrics gave to attempts.

use std::collections::BTreeMap;

use serde::Serialize;

use super::evidence::{CaseEvidence, Cases};
use crate::base::mean;
use crate::ledger::Better;

/// A summary of one measure over some cases.
#[derive(Debug, Serialize)]
pub struct Measure {
    pub better: Better,
    /// How many attempts have a value for it.
    pub attempts: usize,
    /// The mean of the cases' means.
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

/// The values of one measure, and which direction is better.
pub(super) struct Series<T> {
    pub better: Better,
    pub values: Vec<T>,
}

impl<T> Series<T> {
    pub fn new(better: Better) -> Self {
        Self {
            better,
            values: Vec::new(),
        }
    }
}

/// Groups the numbers of a case's attempts by the measure's name.
pub(super) fn series_by_name<'a>(case: &'a CaseEvidence) -> BTreeMap<&'a str, Series<f64>> {
    let mut by_name = BTreeMap::new();
    for number in case.attempts.iter().flat_map(|attempt| &attempt.numbers) {
        let series = by_name
            .entry(number.name.as_str())
            .or_insert(Series::new(number.better));
        series.values.push(number.value);
    }
    by_name
}

/// Summarises each measure that any of the cases has.
pub(super) fn measures(cases: &Cases) -> BTreeMap<String, Measure> {
    let mut by_name = BTreeMap::new();
    for (name, of_case) in cases.0.iter().flat_map(|case| series_by_name(case)) {
        let series = by_name.entry(name).or_insert(Series::new(of_case.better));
        series.values.push(of_case.values);
    }
    by_name
        .into_iter()
        .filter_map(|(name, series)| Some((name.to_owned(), summarise(&series)?)))
        .collect()
}

/// Takes a list of values for each case.
fn summarise(series: &Series<Vec<f64>>) -> Option<Measure> {
    let values = || series.values.iter().flatten().copied();
    let case_means = series
        .values
        .iter()
        .filter_map(|case| mean(case.iter().copied()));
    Some(Measure {
        better: series.better,
        attempts: values().count(),
        mean: mean(case_means)?,
        min: values().reduce(f64::min)?,
        max: values().reduce(f64::max)?,
    })
}
