//! Scheduled runs. Each is compared with its lane's baseline, and leaves a sealed record.

mod confirm;
pub mod drift;
mod github;
pub mod health;
pub mod publish;
pub mod record;
pub mod store;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tracing::info;

use self::drift::{Observations, Observed};
use self::record::{Baseline, Record, Trigger};
use self::store::Store;
use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::text::{list_first_few, name_of};
use crate::corpus::CaseId;
use crate::isolate::graders::BuiltIn;
use crate::isolate::sandbox::interrupted;
use crate::ledger::RunDir;
use crate::report::Evidence;
use crate::report::compare::{CompareOptions, compare};
use crate::run::{Launcher, RunRequest, read};

/// One run of a lane.
pub struct Watch<'a> {
    pub store: &'a Store,
    pub lane: &'a str,
    pub trigger: Trigger,
    /// The commit under test, in hex.
    pub revision: Option<&'a str>,
    pub launcher: &'a Launcher<'a>,
}

/// Why a run leaves no record.
#[derive(Debug, thiserror::Error)]
pub enum IncompleteRun {
    #[error("{} has no graded attempt at {}, so no record was sealed", run.display(), list_first_few(ungraded))]
    Ungraded { run: PathBuf, ungraded: Vec<CaseId> },
    #[error("evalbox was told to stop, so no record was sealed")]
    Interrupted,
}

impl Watch<'_> {
    /// Carries out the run, confirms any drift from the baseline, and seals the record.
    pub fn run(&self, request: RunRequest) -> Result<Result<Record, IncompleteRun>> {
        self.store.lane(self.lane)?;
        let _lane_lock = self.store.lock_job(self.lane)?;
        let baseline = self.store.baseline(self.lane)?;
        let (run_id, started_at) = self.new_run_id()?;
        info!(lane = ?self.lane, ?run_id, "running the lane");
        let grader = baseline
            .as_ref()
            .map_or(BuiltIn::current().digest, Record::built_in_grader);
        let run = self.carry_out(request.clone(), &run_id, grader)?;
        let evidence = read::evidence(&run, None)?;
        let (cases, mut ungraded) = Observed::from_run(&evidence);
        ungraded.extend(run.lock.unreadable_cases.iter().cloned());
        if !ungraded.is_empty() {
            let run = run.path.clone();
            return Ok(Err(IncompleteRun::Ungraded { run, ungraded }));
        }
        let mut record = self.new_record(run_id, started_at, &evidence, cases, grader)?;
        let mut confirmed = Ok(());
        if let Some(baseline) = baseline {
            info!(baseline = ?baseline.run_id, "comparing with the baseline");
            record.baseline = Some(self.describe_baseline(&baseline, &record, &evidence));
            confirmed = self.confirm_drift(&mut record, &baseline.cases, request, &run);
        }
        // Attempts or reruns may be missing, and a record would pass that off as a result.
        if interrupted() {
            return Ok(Err(IncompleteRun::Interrupted));
        }
        confirmed?;
        record.finished_at = Timestamp::now();
        self.store.seal(&mut record)?;
        Ok(Ok(record))
    }

    /// Carries out a request in the store's run directory called `name`, with this built-in grader.
    fn carry_out(&self, request: RunRequest, name: &str, grader: Digest) -> Result<RunDir> {
        let mut plan = self.launcher.prepare(request, None, &[&self.store.path])?;
        plan.keep_built_in_grader(grader);
        let outcome = self
            .launcher
            .carry_out(&plan, &self.store.run_path(name), None)?;
        Ok(outcome.run)
    }

    /// Makes an id that no run of the lane has had, and also returns the time that is in it.
    fn new_run_id(&self) -> Result<(String, Timestamp), InputError> {
        let suffix = match self.revision {
            None => String::new(),
            Some(revision) if revision.chars().all(|c| c.is_ascii_hexdigit()) => {
                format!("-{revision:.12}")
            }
            Some(_) => return Err(InputError::new("--revision must be a commit's id, in hex")),
        };
        // Records are ordered by their names, so no two may start in the same second.
        loop {
            let now = Timestamp::now();
            let stem = format!("{}-{}", self.lane, now.strftime("%Y%m%dT%H%M%SZ"));
            if !self.store.has_run(&stem) {
                return Ok((stem + &suffix, now));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// The record of a run before it is compared with the baseline or sealed.
    fn new_record(
        &self,
        run_id: String,
        started_at: Timestamp,
        evidence: &Evidence,
        cases: Observations,
        grader: Digest,
    ) -> Result<Record, InputError> {
        let previous = self.store.records(self.lane)?.pop().and_then(Result::ok);
        let executor = &evidence.lock.executor;
        Ok(Record {
            format: FORMAT,
            run_id,
            lane: self.lane.to_owned(),
            trigger: self.trigger,
            revision: self.revision.map(str::to_owned),
            started_at,
            finished_at: started_at,
            previous_sha256: previous.map(|record| record.content_sha256),
            lock: Digest::of_json(evidence.lock),
            executor: executor.label(),
            runtime: Digest::of_json(&(&executor.settings.model, &executor.version)),
            grader: Some(grader),
            charged_usd: evidence.all().used().charged.to_string(),
            cases,
            baseline: None,
            drift: Vec::new(),
            systemic: false,
            content_sha256: String::new(),
        })
    }

    /// Says which record the baseline is, and what has changed since it.
    fn describe_baseline(
        &self,
        baseline: &Record,
        record: &Record,
        evidence: &Evidence,
    ) -> Baseline {
        let changed = record
            .cases
            .iter()
            .filter(|(id, case)| !case.is_same_case(baseline.cases.get(*id)));
        Baseline {
            run_id: baseline.run_id.clone(),
            record_sha256: baseline.content_sha256.clone(),
            incomparable_case_ids: changed.map(|(id, _)| id.clone()).collect(),
            runtime_changed: baseline.runtime != record.runtime,
            comparison: self.compare_runs(&baseline.run_id, evidence),
        }
    }

    /// The result that `evalbox compare` gives, or `None` if the baseline's run directory is gone
    /// or cannot be compared.
    fn compare_runs(&self, baseline_id: &str, evidence: &Evidence) -> Option<String> {
        let run = RunDir::open(&self.store.run_path(baseline_id)).ok()?;
        let baseline = read::evidence(&run, None).ok()?;
        let comparison = compare(&baseline, evidence, &CompareOptions::default()).ok()?;
        Some(name_of(&comparison.result))
    }
}
