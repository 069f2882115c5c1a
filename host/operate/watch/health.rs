//! Checks each lane: whether its records are intact, and whether a scheduled run is overdue.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::record::{Record, Trigger};
use super::store::{Lane, Store};
use crate::base::error::InputError;
use crate::report::document::{Block, Document};

/// The state of one lane.
#[derive(Debug, Serialize)]
pub struct Health {
    /// The run id of its baseline.
    pub baseline: Option<String>,
    /// The run id of its latest intact record.
    pub latest: Option<String>,
    /// How many drifts that record confirms.
    pub confirmed_drifts: usize,
    /// How many intact records have not been published.
    pub unpublished: usize,
    /// The end of the last scheduled run, or `expected_from` if that is later. With neither, the
    /// lane is not watched yet.
    pub gap_from: Option<Timestamp>,
    pub overdue: bool,
    /// What is wrong with its records.
    #[serde(rename = "faults")]
    pub errors: Vec<String>,
    /// Its intact records, oldest first.
    #[serde(skip)]
    pub records: Vec<Record>,
}

impl Health {
    fn check(store: &Store, name: &str, lane: &Lane, now: Timestamp) -> Result<Self, InputError> {
        let mut records = Vec::new();
        let mut errors = Vec::new();
        for record in store.records(name)? {
            match record {
                Ok(record) => records.push(record),
                Err(error) => errors.push(error.to_string()),
            }
        }
        let baseline = store.baseline(name).unwrap_or_else(|error| {
            errors.push(error.to_string());
            None
        });
        errors.dedup();

        let last_scheduled = records
            .iter()
            .rfind(|record| record.trigger == Trigger::Scheduled);
        let gap_from = last_scheduled
            .map(|record| record.finished_at)
            .max(lane.expected_from);
        let max_gap_seconds = i64::from(lane.max_gap_hours) * 3600;
        let latest = records.last();
        Ok(Self {
            baseline: baseline.map(|record| record.run_id),
            latest: latest.map(|record| record.run_id.clone()),
            confirmed_drifts: latest.map_or(0, |record| record.confirmed().count()),
            unpublished: records
                .iter()
                .filter(|record| !store.is_published(record))
                .count(),
            gap_from,
            overdue: gap_from
                .is_some_and(|from| now.as_second() - from.as_second() > max_gap_seconds),
            errors,
            records,
        })
    }

    fn schedule(&self) -> &'static str {
        match self.gap_from {
            None => "not watched",
            Some(_) if self.overdue => "overdue",
            Some(_) => "on time",
        }
    }
}

/// Checks every lane of a store, and returns the results by the lane's name.
pub fn health(store: &Store, now: Timestamp) -> Result<BTreeMap<String, Health>, InputError> {
    let mut lanes = BTreeMap::new();
    for (name, lane) in &store.settings.lanes {
        lanes.insert(name.clone(), Health::check(store, name, lane, now)?);
    }
    Ok(lanes)
}

/// Lays the lanes out as a table, followed by what is wrong with their records.
pub fn document(lanes: &BTreeMap<String, Health>) -> Document {
    let rows = lanes.iter().map(|(name, lane)| {
        [
            name.clone(),
            lane.schedule().into(),
            lane.latest.clone().unwrap_or("-".into()),
            lane.baseline.clone().unwrap_or("-".into()),
            lane.confirmed_drifts.to_string(),
            lane.unpublished.to_string(),
            lane.errors.len().to_string(),
        ]
    });
    let mut document = Document::default();
    document.table(
        [
            "lane",
            "schedule",
            "latest",
            "baseline",
            "drifts",
            "unpublished",
            "faults",
        ],
        rows,
    );
    for error in lanes.values().flat_map(|lane| &lane.errors) {
        document.add(Block::Quoted(error.clone()));
    }
    document
}
