//! Scheduled runs: each is held against its lane's pinned baseline, and leaves a sealed record.

pub mod drift;
mod github;
pub mod health;
pub mod publish;
pub mod record;
pub mod store;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use self::drift::{Drift, Observations, Observed, drifts};
use self::record::{Baseline, Record, Sighting, Standing, Trigger};
use self::store::{Confirmation, Store};
use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::text::some_of;
use crate::corpus::Selection;
use crate::ledger::RunDir;
use crate::report::compare::{Terms, compare};
use crate::run::{RunRequest, read};

pub struct Watch<'a> {
    pub store: &'a Store,
    pub lane: &'a str,
    pub trigger: Trigger,
    /// Of what is under test, in hex.
    pub revision: Option<&'a str>,
    /// Carries out a request in a new run directory.
    pub run: &'a dyn Fn(RunRequest, &Path) -> Result<RunDir>,
}

impl Watch<'_> {
    /// The inner error says why the run is not one that can be sealed.
    pub fn watch(&self, request: RunRequest) -> Result<Result<Record, String>> {
        self.store.lane(self.lane)?;
        let _alone = self.store.claim(self.lane)?;
        let baseline = self.store.baseline(self.lane)?;
        let (run_id, started_at) = self.name()?;
        let run = (self.run)(request.clone(), &self.store.run_path(&run_id))?;
        let evidence = read::evidence(&run, None)?;
        let (cases, mut lacking) = Observed::of_run(&evidence);
        lacking.extend(run.lock.unreadable_cases.iter().cloned());
        if !lacking.is_empty() {
            return Ok(Err(format!(
                "{} has no graded attempt at {}, so no record was sealed",
                run.path.display(),
                some_of(lacking)
            )));
        }
        let mut record = Record {
            format: FORMAT,
            run_id,
            lane: self.lane.to_owned(),
            trigger: self.trigger,
            revision: self.revision.map(str::to_owned),
            started_at,
            finished_at: started_at,
            previous_sha256: self
                .store
                .records(self.lane)?
                .pop()
                .and_then(Result::ok)
                .map(|record| record.content_sha256),
            lock: Digest::of_json(&run.lock),
            executor: run.lock.executor.label(),
            runtime: Digest::of_json(&(
                &run.lock.executor.settings.model,
                &run.lock.executor.version,
            )),
            charged_usd: evidence.all().used().charged.to_string(),
            cases,
            baseline: None,
            drift: Vec::new(),
            systemic: false,
            content_sha256: String::new(),
        };
        if let Some(baseline) = baseline {
            let earlier = RunDir::open(&self.store.run_path(&baseline.run_id)).ok();
            let comparison = earlier.as_ref().and_then(|earlier| {
                compare(
                    &read::evidence(earlier, None).ok()?,
                    &evidence,
                    &Terms::default(),
                )
                .ok()
            });
            record.baseline = Some(Baseline {
                incomparable_case_ids: record
                    .cases
                    .iter()
                    .filter(|(id, case)| !case.is_like(baseline.cases.get(*id)))
                    .map(|(id, _)| id.clone())
                    .collect(),
                runtime_changed: baseline.runtime != record.runtime,
                comparison: comparison
                    .map(|comparison| crate::base::text::name_of(&comparison.result)),
                run_id: baseline.run_id,
                record_sha256: baseline.content_sha256,
            });
            self.confirm(&mut record, &baseline.cases, request, &run)?;
        }
        record.finished_at = Timestamp::now();
        self.store.seal(&mut record)?;
        Ok(Ok(record))
    }

    /// An id that no run of the lane has had, and the time in it.
    fn name(&self) -> Result<(String, Timestamp), InputError> {
        if self
            .revision
            .is_some_and(|revision| !revision.chars().all(|c| c.is_ascii_hexdigit()))
        {
            return Err(InputError::new("--revision must be a commit's id, in hex"));
        }
        // Records are ordered by their names, so no two may start in one second.
        let stem = |now: Timestamp| format!("{}-{}", self.lane, now.strftime("%Y%m%dT%H%M%SZ"));
        let mut now = Timestamp::now();
        while self.store.has_run(&stem(now)) {
            std::thread::sleep(std::time::Duration::from_millis(100));
            now = Timestamp::now();
        }
        Ok((
            stem(now)
                + &self
                    .revision
                    .map(|revision| format!("-{revision:.12}"))
                    .unwrap_or_default(),
            now,
        ))
    }

    /// Runs the drifting cases again, out of what is left of the ceilings, until each drift is confirmed or cannot be.
    fn confirm(
        &self,
        record: &mut Record,
        baseline: &Observations,
        mut request: RunRequest,
        first: &RunDir,
    ) -> Result<()> {
        let Confirmation {
            reruns,
            threshold,
            max_cases,
        } = self.store.settings.confirmation;
        let first_seen = drifts(baseline, &record.cases);
        let drifting: BTreeSet<_> = first_seen
            .iter()
            .map(|drift| drift.case_id.clone())
            .collect();
        let rerun: BTreeSet<_> = drifting.iter().take(max_cases).collect();
        record.systemic = drifting.len() > max_cases;
        // For each drift: how often it was seen, and how often its case was observed.
        let mut counts: BTreeMap<&Drift, (u32, u32)> =
            first_seen.iter().map(|drift| (drift, (1, 1))).collect();
        let mut charged = spend(&mut request, first)?;
        for round in 1..=reruns {
            let is_open = |seen: u32| seen < threshold && seen + (reruns - round + 1) >= threshold;
            let open = counts
                .iter()
                .filter(|(drift, (seen, _))| is_open(*seen) && rerun.contains(&drift.case_id));
            let cases = Vec::from_iter(
                open.map(|(drift, _)| drift.case_id.clone())
                    .collect::<BTreeSet<_>>(),
            );
            if cases.is_empty() || crate::isolate::sandbox::interrupted() {
                break;
            }
            let again = RunRequest {
                selection: Selection {
                    cases,
                    ..Selection::default()
                },
                ..request.clone()
            };
            let run = (self.run)(
                again,
                &self
                    .store
                    .run_path(&format!("{}.rerun-{round}", record.run_id)),
            )?;
            charged += spend(&mut request, &run)?;
            let (observed, _) = Observed::of_run(&read::evidence(&run, None)?);
            let seen_again = drifts(baseline, &observed);
            for (drift, (seen, of)) in counts
                .iter_mut()
                .filter(|(drift, _)| observed.contains_key(&drift.case_id))
            {
                (*seen, *of) = (*seen + u32::from(seen_again.contains(drift)), *of + 1);
            }
        }
        record.charged_usd = charged.to_string();
        let sightings = counts
            .into_iter()
            .map(|(drift, (seen, observations))| Sighting {
                fingerprint: drift.fingerprint(),
                standing: match () {
                    () if seen >= threshold => Standing::Confirmed,
                    () if !rerun.contains(&drift.case_id) => Standing::SystemicCap,
                    // Had the reruns that gave no result seen it, it would be confirmed.
                    () if seen + (reruns + 1 - observations) >= threshold => {
                        Standing::UnconfirmedTimeout
                    }
                    () => Standing::NotReproduced,
                },
                drift: drift.clone(),
                seen,
                observations,
            });
        record.drift = sightings.collect();
        Ok(())
    }
}

/// Takes what `run` was charged off the request's ceilings, and returns it.
fn spend(request: &mut RunRequest, run: &RunDir) -> Result<crate::base::money::Usd, InputError> {
    let history = run.history(crate::ledger::Verification::Form, |_| {})?;
    let ceiling = &mut request.ceiling;
    ceiling.run_usd = ceiling
        .run_usd
        .map(|left| left.saturating_sub(history.committed(None)));
    ceiling
        .strata_usd
        .iter_mut()
        .for_each(|(id, left)| *left = left.saturating_sub(history.committed(Some(id))));
    Ok(history.committed(None))
}
