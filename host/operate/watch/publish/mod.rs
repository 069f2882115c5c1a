//! Brings GitHub's issues into line with the records. It starts no executor, and reads no model's
//! key.
//!
//! Everything that is written carries a marker, an HTML comment, so that it is not written twice.
//! A marker counts only if the publisher's own login wrote it.

mod regressions;
mod schedule;
mod tracker;

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;

pub use self::tracker::Action;
use self::tracker::Tracker;
use super::health::{Health, health};
use super::store::Store;

/// Opens, updates and closes issues. Returns what was done, or in a dry run what would be.
pub fn publish(
    store: &Store,
    lanes: &BTreeMap<String, Health>,
    now: Timestamp,
    dry_run: bool,
) -> Result<Vec<Action>> {
    let _lock = store.lock_job("publish")?;
    let mut tracker = Tracker::load(store, dry_run)?;
    let mut records: Vec<_> = lanes.values().flat_map(|lane| &lane.records).collect();
    records.sort_by_key(|record| record.started_at);
    for record in records.iter().filter(|record| !store.is_published(record)) {
        tracing::info!(run = ?record.run_id, dry_run, "publishing a record");
        regressions::report(&mut tracker, record)?;
        if !dry_run {
            store.mark_published(record, &tracker.login)?;
        }
    }
    tracker.close_duplicates()?;
    // A damaged record may be the one that confirms a drift.
    if lanes.values().all(|lane| lane.errors.is_empty()) {
        let latest: Vec<_> = lanes
            .values()
            .filter_map(|lane| lane.records.last())
            .collect();
        regressions::close_recovered(&mut tracker, &records, &latest)?;
    } else {
        tracing::info!("a record is damaged, so no issue is closed as recovered");
    }
    for (name, lane) in lanes {
        schedule::update_missed_run(&mut tracker, name, lane, now)?;
    }
    if let Some(number) = store.settings.health_issue {
        // The lanes are checked again, because records have been published since.
        schedule::update_health_comment(&mut tracker, number, &health(store, now)?, now)?;
    }
    Ok(tracker.actions)
}
