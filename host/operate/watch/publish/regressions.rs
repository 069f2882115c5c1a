//! Opens an issue for each confirmed drift, and closes it when the drift is gone.

use std::collections::BTreeMap;

use anyhow::Result;

use super::tracker::{REGRESSION, Tracker};
use crate::base::text::name_of;
use crate::operate::watch::drift::{Drift, DriftType};
use crate::operate::watch::record::{DriftStatus, Record, Sighting};
use crate::report::document::escape_markdown;

/// People add this label to an issue to keep it from being closed.
const KEEP_OPEN: &str = "keep-open";
const MAX_ISSUES_PER_RUN: usize = 5;

/// For each drift that a record confirms, comments on its open issue or opens a new one.
pub(super) fn report(tracker: &mut Tracker, record: &Record) -> Result<()> {
    let mut new_issues = 0;
    for sighting in record.confirmed() {
        let key = &sighting.fingerprint;
        let marker = format!("<!-- benchmark-applied:{}:{key} -->", record.run_id);
        let mut text = describe(record, sighting);
        let issues = || {
            tracker
                .issues
                .iter()
                .filter(|issue| issue.is_about(REGRESSION, key))
        };
        // An earlier try at publishing this record may have opened it, and then been stopped.
        let already_opened = issues()
            .flat_map(|issue| &issue.post.body)
            .any(|body| body.contains(&marker));
        let last_number = issues().next_back().map(|issue| issue.post.number);

        if !already_opened && let Some(open) = tracker.find_open(REGRESSION, key) {
            tracker.comment_once(open, &marker, &text)?;
            continue;
        }
        if is_explained_by_a_miss(&sighting.drift, record) {
            continue;
        }
        new_issues += 1;
        if already_opened {
            continue;
        }
        let title = title(&sighting.drift);
        if new_issues > MAX_ISSUES_PER_RUN {
            tracker.defer(&title);
            continue;
        }
        if let Some(number) = last_number {
            text += &format!("\n\nIt was seen before, in #{number}.");
        }
        tracker.open(REGRESSION, key, &title, &format!("{marker}\n{text}"))?;
    }
    Ok(())
}

/// One regression gets one issue, and a missed finding says more than the flip that it caused.
fn is_explained_by_a_miss(drift: &Drift, record: &Record) -> bool {
    drift.drift_type == DriftType::DecisionFlip
        && record.confirmed().any(|other| {
            other.drift.case_id == drift.case_id
                && other.drift.drift_type == DriftType::MissedRequiredFinding
        })
}

fn title(drift: &Drift) -> String {
    let title = format!(
        "Regression in {}: {} {}",
        drift.case_id,
        name_of(&drift.drift_type),
        drift.expected_finding_key
    );
    title.trim_end_matches(" -").to_owned()
}

/// Describes a drift in Markdown. The text holds none of the executor's words.
fn describe(record: &Record, sighting: &Sighting) -> String {
    let baseline = record
        .baseline
        .as_ref()
        .expect("a record with drift has a baseline");
    let mut what = name_of(&sighting.drift.drift_type);
    if let Some(key) = sighting.drift.key() {
        what += &format!(" of {key}");
    }
    let mut text = format!(
        "In {}, the case {} shows {what} against {}: in {} of {} observations.",
        record.run_id,
        sighting.drift.case_id,
        baseline.run_id,
        sighting.seen,
        sighting.observations
    );
    if baseline.runtime_changed {
        text += " The executor's model or version has changed since.";
    }
    if record.systemic {
        text += " More cases drifted than were rerun.";
    }
    escape_markdown(&text)
}

/// Closes each issue whose case was compared in some lane's `latest` record, and whose drift is in
/// none of those. A drift that the reruns could not test is not taken to be gone.
pub(super) fn close_recovered(
    tracker: &mut Tracker,
    all: &[&Record],
    latest: &[&Record],
) -> Result<()> {
    let case_by_fingerprint: BTreeMap<_, _> = all
        .iter()
        .flat_map(|record| &record.drift)
        .map(|sighting| (&sighting.fingerprint, &sighting.drift.case_id))
        .collect();
    for index in 0..tracker.issues.len() {
        let issue = &tracker.issues[index];
        let keep_open = issue
            .post
            .labels
            .iter()
            .any(|label| label.name == KEEP_OPEN);
        if issue.label != REGRESSION || !issue.is_open() || keep_open {
            continue;
        }
        let Some(case) = case_by_fingerprint.get(&issue.key) else {
            continue;
        };
        let covering: Vec<_> = latest.iter().filter(|record| record.covers(case)).collect();
        let persists = covering
            .iter()
            .flat_map(|record| &record.drift)
            .any(|sighting| {
                sighting.fingerprint == issue.key && sighting.standing != DriftStatus::NotReproduced
            });
        if !persists && let Some(record) = covering.first() {
            let run = escape_markdown(&record.run_id);
            tracker.close(
                index,
                &format!("{run} no longer shows this against its baseline."),
            )?;
        }
    }
    Ok(())
}
