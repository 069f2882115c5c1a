//! Writes a run's work and verdicts in SWE-bench's formats, to be submitted or compared.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::base::error::InputError;
use crate::corpus::CaseId;
use crate::ledger::{AttemptStatus, CaseSnapshot, OfficialVerdict, RunDir, Work};
use crate::report::{Attempt, CaseEvidence, Evidence};

/// One repeat of a run's tasks.
pub struct Export<'a> {
    run: &'a RunDir,
    attempts: Vec<(&'a CaseEvidence<'a>, &'a Attempt)>,
}

#[derive(Serialize)]
pub struct Prediction<'a> {
    instance_id: &'a CaseId,
    model_name_or_path: String,
    model_patch: String,
}

/// The groups into which the official report of a run sorts its instances.
#[derive(Clone, Copy, PartialEq)]
enum Group {
    /// It has no prediction.
    Incomplete,
    EmptyPatch,
    /// The patch does not apply, the tests do not end, or the task cannot be judged here.
    Error,
    Resolved,
    Unresolved,
}

fn verdict_of(attempt: &Attempt) -> Option<&OfficialVerdict> {
    attempt.solution.as_ref()?.official.as_ref()
}

impl<'a> Export<'a> {
    /// `repeat` counts from 1.
    pub fn new(run: &'a RunDir, evidence: &'a Evidence, repeat: u32) -> Result<Self, InputError> {
        let runs = run.lock.runs;
        if !(1..=runs).contains(&repeat) {
            let message = format!("--repeat must be from 1 to {runs}");
            return Err(InputError::in_file(&run.path, message));
        }
        let tasks = evidence.cases.values();
        let tasks = tasks.filter(|case| case.locked.has_official_rules);
        let attempts = Vec::from_iter(tasks.map(|it| (it, &it.attempts[repeat as usize - 1])));
        if attempts.is_empty() {
            return Err(InputError::in_file(
                &run.path,
                "it has no task from SWE-bench",
            ));
        }
        Ok(Self { run, attempts })
    }

    /// The patch of an attempt that has a result. An agent that failed has left an empty one.
    fn patch(&self, attempt: &Attempt) -> Result<Option<String>, InputError> {
        let answer = attempt.state.answer;
        Ok(Some(match attempt.state.result().zip(answer) {
            _ if matches!(attempt.state.result(), None | Some(AttemptStatus::Missing)) => {
                return Ok(None);
            }
            Some((AttemptStatus::Completed, work)) => {
                let work: Work = self.run.read_json(work)?;
                self.run.text(work.whole.map_or(work.diff, |it| it.diff))?
            }
            Some(_) if self.run.lock.answers.is_some() => self.run.text(answer)?,
            _ => String::new(),
        }))
    }

    /// All of the agent's changes are in a prediction, as the benchmark counts them all.
    pub fn predictions(&self) -> impl Iterator<Item = Result<Prediction<'_>, InputError>> {
        self.attempts.iter().filter_map(|(case, attempt)| {
            let prediction = |model_patch| Prediction {
                instance_id: case.id,
                model_name_or_path: self.run.lock.executor.label(),
                model_patch,
            };
            Some(self.patch(attempt).transpose()?.map(prediction))
        })
    }

    fn group(&self, attempt: &Attempt) -> Result<Group, InputError> {
        Ok(match (self.patch(attempt)?, verdict_of(attempt)) {
            (None, _) => Group::Incomplete,
            (Some(patch), _) if patch.is_empty() => Group::EmptyPatch,
            (_, Some(verdict)) if verdict.solved => Group::Resolved,
            (_, Some(verdict)) if verdict.has_log => Group::Unresolved,
            _ => Group::Error,
        })
    }

    /// The harness's report of a whole run, in version 2 of its schema.
    pub fn run_report(&self) -> Result<Value, InputError> {
        use Group::*;
        let mut groups = Vec::new();
        for (case, attempt) in &self.attempts {
            groups.push((case.id, self.group(attempt)?));
        }
        let mut report = json!({"schema_version": 2, "total_instances": groups.len()});
        for (name, wanted) in [
            ("submitted", &[EmptyPatch, Error, Resolved, Unresolved][..]),
            ("completed", &[Resolved, Unresolved]),
            ("resolved", &[Resolved]),
            ("unresolved", &[Unresolved]),
            ("empty_patch", &[EmptyPatch]),
            ("error", &[Error]),
            ("incomplete", &[Incomplete]),
        ] {
            let ids = groups.iter().filter(|(_, group)| wanted.contains(group));
            let ids = Vec::from_iter(ids.map(|(id, _)| id));
            if name != "incomplete" {
                report[format!("{name}_instances")] = ids.len().into();
            }
            report[format!("{name}_ids")] = json!(ids);
        }
        Ok(report)
    }

    /// What the harness's `report.json` has for each instance whose tests ran, by its id.
    pub fn instance_reports(&self) -> Result<BTreeMap<&CaseId, Value>, InputError> {
        let mut reports = BTreeMap::new();
        for (case, attempt) in &self.attempts {
            let verdict = verdict_of(attempt).filter(|verdict| !verdict.is_empty);
            let Some((verdict, grading)) = verdict.zip(case.grading.as_ref()) else {
                continue;
            };
            let mut report = json!({
                "patch_is_None": false,
                "patch_exists": true,
                "patch_successfully_applied": verdict.has_log,
                "resolved": verdict.solved,
            });
            let snapshot: CaseSnapshot = self.run.read_json(grading.snapshot)?;
            let results = |names: &[String]| {
                let (failure, success): (Vec<_>, Vec<_>) =
                    names.iter().partition(|name| verdict.failed.contains(name));
                json!({"success": success, "failure": failure})
            };
            if verdict.has_log {
                report["tests_status"] = json!({
                    "FAIL_TO_PASS": results(&snapshot.fail_to_pass),
                    "PASS_TO_PASS": results(&snapshot.pass_to_pass),
                    "FAIL_TO_FAIL": results(&[]),
                    "PASS_TO_FAIL": results(&[]),
                });
            }
            reports.insert(case.id, report);
        }
        Ok(reports)
    }
}
