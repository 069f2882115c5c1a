//! The figures of one stratum. Strata are never pooled.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Attempts;
use crate::base::money::Usd;
use crate::base::review::Verdict;
use crate::corpus::GroundTruth;
use crate::ledger::lock::{LockedCase, LockedStratum};
use crate::ledger::{Disposition, Grade, Graded, Slot, Status};
use crate::stats::{Count, Rate};

/// The rates that a lock may name.
pub const METRICS: [&str; 4] = ["recall", "false_clean", "false_alarm", "false_positive"];

#[derive(Debug, Serialize)]
pub struct StratumReport {
    pub ground_truth: GroundTruth,
    pub scored: bool,
    pub cases: usize,
    /// Families, and cases of none: the units that the intervals rest on.
    pub clusters: usize,
    pub attempts: Attempts,
    pub charged_usd: Usd,
    pub matched: u64,
    pub missed: u64,
    pub referred: u64,
    pub recall: Rate,
    pub false_clean: Rate,
    pub false_alarm: Rate,
    pub false_positive: Rate,
    /// Of task cases.
    pub solved: Rate,
}

impl StratumReport {
    /// In the order of [`METRICS`].
    pub fn rates(&self) -> [Rate; 4] {
        [
            self.recall,
            self.false_clean,
            self.false_alarm,
            self.false_positive,
        ]
    }
}

#[derive(Default)]
struct Cluster {
    recall: Count,
    false_clean: Count,
    false_alarm: Count,
    false_positive: Count,
}

#[derive(Default)]
pub(super) struct Tally<'a> {
    cases: usize,
    attempts: Attempts,
    referred: u64,
    /// By whether it is a family, and its name.
    clusters: BTreeMap<(bool, &'a str), Cluster>,
}

impl<'a> Tally<'a> {
    fn cluster(&mut self, id: &'a str, case: &'a LockedCase) -> &mut Cluster {
        let key = (case.family.is_some(), case.family.as_deref().unwrap_or(id));
        self.clusters.entry(key).or_default()
    }

    pub fn add_case(&mut self, id: &'a str, case: &'a LockedCase, slots: &[Slot]) {
        self.cases += 1;
        self.cluster(id, case);
        for slot in slots {
            self.attempts.planned += 1;
            self.attempts.tries += u64::from(slot.tries);
            match slot.open.map(|_| Status::Interrupted).or(slot.status) {
                Some(Status::Completed) => self.add_answer(id, case, slot.verdict),
                Some(failure) => *self.attempts.failed.entry(failure).or_default() += 1,
                None => {}
            }
        }
    }

    fn add_answer(&mut self, id: &'a str, case: &'a LockedCase, given: Option<Verdict>) {
        self.attempts.completed += 1;
        self.attempts.ungraded += 1;
        let cluster = self.cluster(id, case);
        match case.verdict {
            Some(Verdict::ChangesRequired) => {
                cluster.false_clean.add(given == Some(Verdict::Clean))
            }
            Some(Verdict::Clean) => cluster
                .false_alarm
                .add(given == Some(Verdict::ChangesRequired)),
            Some(Verdict::Blocked) | None => {}
        }
    }

    pub fn add_grade(&mut self, id: &'a str, case: &'a LockedCase, graded: &Graded) {
        self.attempts.ungraded -= 1;
        for cause in &graded.root_causes {
            self.referred += u64::from(cause.grade == Grade::Referred);
            self.cluster(id, case)
                .recall
                .add(cause.grade == Grade::Matched);
        }
        let mut gating = graded
            .findings
            .iter()
            .filter(|finding| finding.severity.is_gating());
        let is_false = gating.any(|finding| {
            matches!(
                finding.disposition,
                Disposition::Unexpected | Disposition::Accepted
            )
        });
        self.cluster(id, case).false_positive.add(is_false);
    }

    pub fn finish(self, stratum: &LockedStratum, charged_usd: Usd) -> StratumReport {
        let rate =
            |pick: fn(&Cluster) -> Count| Rate::of_clusters(self.clusters.values().map(pick));
        let recall = rate(|cluster| cluster.recall);
        StratumReport {
            ground_truth: stratum.ground_truth,
            scored: stratum.scored,
            cases: self.cases,
            clusters: self.clusters.len(),
            charged_usd,
            matched: recall.numerator,
            missed: recall.denominator - recall.numerator - self.referred,
            referred: self.referred,
            recall,
            false_clean: rate(|cluster| cluster.false_clean),
            false_alarm: rate(|cluster| cluster.false_alarm),
            false_positive: rate(|cluster| cluster.false_positive),
            solved: Rate::of_clusters([]),
            attempts: self.attempts,
        }
    }
}
