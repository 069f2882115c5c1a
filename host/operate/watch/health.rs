//! How each lane stands: are its records intact, and is a scheduled run overdue?

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::record::{Record, Trigger};
use super::store::Store;
use crate::base::error::InputError;
use crate::report::document::{Block, Document};

#[derive(Debug, Serialize)]
pub struct Health {
    pub baseline: Option<String>,
    pub latest: Option<String>,
    /// In the latest record.
    pub confirmed_drifts: usize,
    pub unpublished: usize,
    /// The later of the last scheduled run's end and `expected_from`. With neither, the lane is not yet watched.
    pub gap_from: Option<Timestamp>,
    pub overdue: bool,
    /// What is wrong with its records.
    pub faults: Vec<String>,
    /// The intact ones, oldest first.
    #[serde(skip)]
    pub records: Vec<Record>,
}

/// By lane.
pub fn health(store: &Store, now: Timestamp) -> Result<BTreeMap<String, Health>, InputError> {
    let mut all = BTreeMap::new();
    for (name, lane) in &store.settings.lanes {
        let (mut records, mut faults) = (Vec::new(), Vec::new());
        for record in store.records(name)? {
            record
                .map(|record| records.push(record))
                .unwrap_or_else(|problem| faults.push(problem.to_string()));
        }
        let baseline = store.baseline(name).unwrap_or_else(|problem| {
            faults.push(problem.to_string());
            None
        });
        faults.dedup();
        let scheduled = records
            .iter()
            .rfind(|record| record.trigger == Trigger::Scheduled);
        let gap_from = scheduled
            .map(|record| record.finished_at)
            .max(lane.expected_from);
        all.insert(
            name.clone(),
            Health {
                baseline: baseline.map(|record| record.run_id),
                latest: records.last().map(|record| record.run_id.clone()),
                confirmed_drifts: records
                    .last()
                    .map_or(0, |record| record.confirmed().count()),
                unpublished: records
                    .iter()
                    .filter(|record| !store.is_published(record))
                    .count(),
                overdue: gap_from.is_some_and(|from| {
                    now.as_second() - from.as_second() > i64::from(lane.max_gap_hours) * 3600
                }),
                gap_from,
                faults,
                records,
            },
        );
    }
    Ok(all)
}

pub fn document(lanes: &BTreeMap<String, Health>) -> Document {
    let rows = lanes.iter().map(|(name, lane)| {
        let schedule = if lane.overdue {
            "overdue"
        } else {
            lane.gap_from.map_or("not watched", |_| "on time")
        };
        let [latest, baseline] =
            [&lane.latest, &lane.baseline].map(|id| id.clone().unwrap_or("-".into()));
        [
            name.clone(),
            schedule.into(),
            latest,
            baseline,
            lane.confirmed_drifts.to_string(),
            lane.unpublished.to_string(),
            lane.faults.len().to_string(),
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
    document.0.extend(
        lanes
            .values()
            .flat_map(|lane| &lane.faults)
            .cloned()
            .map(Block::Quoted),
    );
    document
}
