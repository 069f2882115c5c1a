//! Reports lanes that have missed a scheduled run, and shows the health of all lanes.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;

use super::tracker::{MISSED_RUN, Tracker};
use crate::operate::watch::health::{self, Health};
use crate::report::document::escape_markdown;

/// The start of the marker that holds the time of a reminder.
const REMINDED: &str = "<!-- benchmark-reminded:";
const REMINDER_SECONDS: i64 = 24 * 3600;

/// Opens an issue for an overdue lane, adds a reminder each day, and closes it once the lane is on
/// time again.
pub(super) fn update_missed_run(
    tracker: &mut Tracker,
    name: &str,
    lane: &Health,
    now: Timestamp,
) -> Result<()> {
    let Some(gap_from) = lane.gap_from else {
        return Ok(());
    };
    let since = gap_from.strftime("%Y-%m-%d %H:%M UTC");
    let marker = format!("{REMINDED}{} -->", now.as_second());
    let text = format!(
        "The lane {} has had no scheduled run since {since}.",
        escape_markdown(name)
    );
    match tracker.find_open(MISSED_RUN, name) {
        None if lane.overdue => {
            let title = format!("Missed run: {name}");
            tracker.open(MISSED_RUN, name, &title, &format!("{marker}\n{text}"))?;
        }
        None => {}
        Some(issue) if lane.overdue => {
            let lines = tracker.own_lines(issue)?;
            let last = lines.iter().filter_map(|line| reminder_time(line)).max();
            if last.is_none_or(|last| now.as_second() - last >= REMINDER_SECONDS) {
                tracker.comment_once(issue, &marker, &text)?;
            }
        }
        Some(issue) => {
            tracker.close(issue, &format!("The lane is on time again, as of {since}."))?
        }
    }
    Ok(())
}

/// Reads the Unix time from a reminder's marker.
fn reminder_time(line: &str) -> Option<i64> {
    line.strip_prefix(REMINDED)?
        .strip_suffix(" -->")?
        .parse()
        .ok()
}

/// Shows the lanes and the open issues in a comment on the issue `number`.
pub(super) fn update_health_comment(
    tracker: &mut Tracker,
    number: u64,
    lanes: &BTreeMap<String, Health>,
    now: Timestamp,
) -> Result<()> {
    let open: Vec<_> = tracker
        .issues
        .iter()
        .filter(|issue| issue.is_open())
        .map(|issue| format!("#{}", issue.post.number))
        .collect();
    let open = if open.is_empty() {
        "none".to_owned()
    } else {
        open.join(" ")
    };
    let table = health::document(lanes).markdown();
    // With only the hour in it, an unchanged comment is rewritten at most once an hour.
    let hour = now.strftime("%Y-%m-%d %H:00 UTC");
    tracker.set_health_comment(
        number,
        &format!("{table}\nOpen issues: {open}\n\nLast sweep: {hour}"),
    )
}
