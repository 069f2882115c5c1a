//! Keeps the latest native trials of one command in memory, so that a step which needs a run that
//! an earlier step has made does not repeat it. A job with another seed is another run.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Mutex;

use super::{Job, RunResult};
use crate::base::digest::Digest;
use crate::corpus::TreePath;
use crate::corpus::limits::Limits;
use crate::runner::trial::{Cause, Trial};

/// How many trials are kept for each oracle that may run at once.
const TRIALS_PER_JOB: usize = 100;
/// A later job may ask about other files, so in a tree with no more files than this all are watched.
const MAX_WATCHED: usize = 1500;

pub struct RecentTrials {
    capacity: usize,
    kept: Mutex<VecDeque<Kept>>,
}

struct Kept {
    key: Digest,
    watched: BTreeSet<TreePath>,
    seconds_allowed: u64,
    trial: Trial,
}

impl Kept {
    /// Whether the job would have watched no other file, and ended in the same way.
    fn answers(&self, job: &Job) -> bool {
        let allowed = job.spec.limits.seconds;
        let is_known =
            |path: &TreePath| self.watched.contains(path) || job.tree.get(path).is_none();
        job.changed.iter().all(is_known)
            && match self.trial.cause() {
                Some(Cause::Time) => allowed <= self.seconds_allowed,
                _ => self.trial.seconds < allowed,
            }
    }

    fn trial_for(&self, job: &Job) -> Trial {
        let mut trial = self.trial.clone();
        trial
            .opened
            .retain(|path| job.changed.contains(path.as_str()));
        trial
    }
}

impl RecentTrials {
    pub fn new(jobs: usize) -> Self {
        Self {
            capacity: jobs * TRIALS_PER_JOB,
            kept: Mutex::default(),
        }
    }

    pub fn get_or_run(
        &self,
        job: &Job,
        run: impl FnOnce(&Job) -> RunResult<Trial>,
    ) -> RunResult<Trial> {
        let key = key_of(job);
        let answers = |kept: &&Kept| kept.key == key && kept.answers(job);
        if let Some(kept) = self.kept.lock().unwrap().iter().find(answers) {
            return Ok(Trial {
                cached: true,
                ..kept.trial_for(job)
            });
        }
        let mut watched = job.changed.clone();
        if job.tree.paths().nth(MAX_WATCHED).is_none() {
            watched.extend(job.tree.paths().cloned());
        }
        let trial = run(&Job {
            tree: job.tree.clone(),
            changed: &watched,
            ..*job
        })?;
        let new = Kept {
            key,
            watched,
            seconds_allowed: job.spec.limits.seconds,
            trial,
        };
        let trial = new.trial_for(job);
        let mut kept = self.kept.lock().unwrap();
        kept.truncate(self.capacity);
        kept.push_front(new);
        Ok(trial)
    }
}

/// Leaves out the time limit, and what only says how a trial is judged.
fn key_of(job: &Job) -> Digest {
    let mut spec = job.spec.clone();
    spec.limits.seconds = Limits::default().seconds;
    spec.fail_to_pass.clear();
    spec.pass_to_pass.clear();
    spec.support.clear();
    spec.fails_by = None;
    let environment = job.environment.map(|environment| environment.digest());
    Digest::of_json(&(spec, environment, job.tree.digest(), job.seed))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::oracle_spec::OracleSpec;
    use crate::corpus::tree::Tree;

    #[test]
    fn a_trial_stands_only_for_the_same_run() {
        let recent = RecentTrials::new(1);
        let ask = |text: &str, seed: u64, seconds: u64, changed: &[&str]| {
            let mut spec = OracleSpec::default();
            spec.limits.seconds = seconds;
            let job = Job {
                spec: &spec,
                environment: None,
                tree: Tree::of(&[("a", text), ("b", "")]),
                guest: None,
                changed: &changed
                    .iter()
                    .flat_map(|path| TreePath::new(*path))
                    .collect(),
                seed,
                use_cache: true,
            };
            let run = |job: &Job| {
                Ok(Trial {
                    seconds: 5,
                    opened: job.changed.iter().map(ToString::to_string).collect(),
                    ..Trial::default()
                })
            };
            let trial = recent.get_or_run(&job, run).ok().unwrap();
            assert_eq!(Vec::from_iter(&trial.opened), changed);
            trial.cached
        };
        assert!(!ask("1", 0, 60, &[]));
        assert!(ask("1", 0, 30, &["b"]));
        assert!(!ask("2", 0, 60, &[]));
        assert!(!ask("1", 1, 60, &[]));
        assert!(!ask("1", 0, 5, &[]));
    }
}
