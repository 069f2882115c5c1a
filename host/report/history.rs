//! What a report says of where its cases came from, and the choice of cases by their dates.

use std::collections::BTreeMap;

use serde::Serialize;

use super::limitations::Limitations;
use super::stratum::StratumReport;
use super::{CaseEvidence, Evidence};
use crate::base::error::InputError;
use crate::base::text::{count, list_first_few, one_line};
use crate::corpus::history::{Date, Introduced};
use crate::corpus::review::{Expected, Verdict};
use crate::corpus::{GroundTruth, StratumId};
use crate::ledger::lock::Lock;

/// The date that a report is limited by, and how many cases that leaves out.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct NewerThan {
    pub date: Date,
    pub older_cases: usize,
    pub undated_cases: usize,
}

impl Evidence<'_> {
    /// Keeps only the cases whose change and fix both came after `date`. It fails if there is none.
    pub fn keep_newer_than(&mut self, date: Date) -> Result<(), InputError> {
        let day = |case: &CaseEvidence| case.locked.dates.earliest();
        let total = self.cases.len();
        let undated_cases = self.cases.values().filter(|c| day(c).is_none()).count();
        let newest = self.cases.values().filter_map(day).max();
        self.cases.retain(|_, case| day(case) > Some(date));
        if self.cases.is_empty() {
            let error = InputError::new(format!("no case of the run is newer than {date}"));
            return Err(error.hint(newest.map_or_else(
                || "its cases had no `[dates]` in expect.toml when it was made".into(),
                |newest| format!("the newest is of {newest}"),
            )));
        }
        self.newer_than = Some(NewerThan {
            date,
            older_cases: total - undated_cases - self.cases.len(),
            undated_cases,
        });
        Ok(())
    }
}

/// Gives each case whose defect was found to be older the kind `no`.
pub(super) fn mark_older_defects(strata: &mut BTreeMap<StratumId, StratumReport>, lock: &Lock) {
    for (id, case) in strata.values_mut().flat_map(|stratum| &mut stratum.by_case) {
        if lock.origin.older_defects.contains(id) {
            case.introduced = Some(Introduced::No);
        }
    }
}

pub(super) fn add_limitations(list: &mut Limitations, evidence: &Evidence) {
    let lock = evidence.lock;
    if let Some(limit) = &evidence.newer_than {
        list.add(
            "newer-than",
            format!(
                "Only cases newer than {} are counted, which leaves out {} and {} with no date.",
                limit.date,
                count(limit.older_cases, "older case"),
                limit.undated_cases
            ),
        );
    }
    let cases_where = |applies: &dyn Fn(&CaseEvidence) -> bool| {
        let cases = evidence.cases.values();
        Vec::from_iter(cases.filter(|case| applies(case)).map(|case| case.id))
    };
    list.add_names(
        "not-introduced",
        "These cases' defects may be older than their changes, which would be unfair to a reviewer",
        cases_where(&|case| lock.origin.older_defects.contains(case.id)),
    );
    list.add_names(
        "unmet-goal",
        "Only their authors say that these cases' changes were meant to fix their defects",
        cases_where(&|case| case.locked.introduced == Some(Introduced::UnmetGoal)),
    );
    let is_mined = |case: &CaseEvidence| {
        lock.strata[&case.locked.stratum].ground_truth == GroundTruth::RepositoryHistory
    };
    list.add_names(
        "no-known-defect",
        "These changes from history are clean only in that no defect in them is known, so an alarm \
         may be true",
        cases_where(&|case| is_mined(case) && case.expected() == Expected::Review(Verdict::Clean)),
    );
    list.add_names(
        "open-ended",
        "These changes from history may have defects that no fix has shown, so other findings on \
         them are not counted as false",
        cases_where(&|case| is_mined(case) && case.grading.iter().any(|g| g.open_ended)),
    );
    for waiver in &lock.origin.waivers {
        let covered = cases_where(&|case| waiver.covers(&waiver.rule, Some(case.id)));
        let whom = match (waiver.cases.is_empty(), covered.is_empty()) {
            (_, true) => continue,
            (true, _) => "all cases".into(),
            (false, _) => list_first_few(&covered),
        };
        let (rule, reason) = (one_line(&waiver.rule), one_line(waiver.reason.trim()));
        let message = format!("The audit's rule {rule} is waived for {whom}: {reason}");
        if waiver.cases.is_empty() {
            list.add("waived", message);
        } else {
            let lead = format!("The audit's rule {rule} is waived ({reason}) for");
            let names = covered.iter().map(|id| id.to_string()).collect();
            list.add_worded("waived", message, &lead, names);
        }
    }
}
