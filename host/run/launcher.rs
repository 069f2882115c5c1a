//! The steps from a request to a finished run, which `run`, `freeze` and `watch` share.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::info;

use super::execute::{Event, RunOptions, execute};
use super::judge::judge;
use super::plan::Plan;
use super::request::RunRequest;
use crate::base::error::InputError;
use crate::base::text::name_of;
use crate::check::oracle::screen;
use crate::isolate::sandbox;
use crate::ledger::lock::Lock;
use crate::ledger::shard::Shard;
use crate::ledger::{RunDir, write_durably};
use crate::runner::Runtimes;
use crate::score::measure::measure;

/// Plans runs and carries them out on this machine.
pub struct Launcher<'a> {
    /// Makes the oracles' runtimes for the corpus at a path.
    pub make_runtimes: &'a dyn Fn(&Path) -> Result<Runtimes>,
    pub options: RunOptions,
    pub on_event: &'a (dyn Fn(Event) + Sync),
}

/// A lock that a run must match, and the file that it was read from.
pub struct LockFile {
    pub lock: Lock,
    pub path: PathBuf,
}

impl LockFile {
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let (lock, _) = Lock::read(path)?;
        Ok(Self {
            lock,
            path: path.to_owned(),
        })
    }
}

/// A run that has been worked on, and what went wrong that its report does not show.
pub struct RunOutcome {
    pub run: RunDir,
    /// Some selected cases or stored answers could not be read. The others were still run.
    pub has_bad_input: bool,
    /// A measure failed, the judge left questions open, or a shard gave no result.
    pub has_failed_steps: bool,
}

impl Launcher<'_> {
    /// Plans a run, checks it against the `frozen` lock, and reads its API keys. Nothing is spent.
    ///
    /// `outputs` are the paths where the run is kept, which are hidden from the executor.
    pub fn prepare(
        &self,
        request: RunRequest,
        frozen: Option<&LockFile>,
        outputs: &[&Path],
    ) -> Result<Plan> {
        let mut hidden = outputs.to_vec();
        if let Some(frozen) = frozen {
            hidden.push(&frozen.path);
        }
        let mut plan = self.plan(request, &hidden)?;
        if let Some(begun) = outputs.iter().find_map(|path| RunDir::open(path).ok()) {
            plan.keep_request_of(&begun.lock);
            if frozen.is_none() {
                plan.allow_more_answers(&begun.lock);
            }
        }
        if let Some(frozen) = frozen {
            plan.keep_request_of(&frozen.lock);
            plan.check_matches(&frozen.lock, &frozen.path)?;
        }
        plan.read_api_keys()?;
        Ok(plan)
    }

    /// Starts or resumes the run, or one shard of it, in `out`. Then applies the strata's measures,
    /// and asks the judge.
    pub fn carry_out(&self, plan: &Plan, out: &Path, shard: Option<Shard>) -> Result<RunOutcome> {
        sandbox::interrupt_on_signals()?;
        let run = execute(plan, out, shard, &self.options, self.on_event)?;
        (self.on_event)(Event::AttemptsFinished);
        let measures = measure(&run, &plan.cases, &[], self.options.jobs)?;
        info!(new = measures.measured, "applied the strata's measures");
        (self.on_event)(Event::Measured {
            failures: &measures.failures,
        });
        self.judge(
            plan,
            RunOutcome {
                run,
                has_bad_input: plan.has_bad_input(),
                has_failed_steps: !measures.failures.is_empty(),
            },
        )
    }

    /// Has the lock's judge, if it names one, check the grades of a run whose attempts are over.
    pub fn judge(&self, plan: &Plan, outcome: RunOutcome) -> Result<RunOutcome> {
        let (run, is_judged) = judge(outcome.run, plan, self.options.jobs, self.on_event)?;
        Ok(RunOutcome {
            run,
            has_failed_steps: outcome.has_failed_steps || !is_judged,
            ..outcome
        })
    }

    /// Writes the lock of a run to the new file `out`, without starting the run.
    pub fn freeze(&self, request: RunRequest, out: &Path) -> Result<Lock> {
        if out.exists() {
            let error = InputError::in_file(out, "exists, and a lock is never written over");
            return Err(error.hint("give --out another name").into());
        }
        let plan = self.plan(request, &[out])?;
        if plan.has_unreadable_cases() {
            return Err(
                InputError::new("nothing was frozen, as not every case can be read").into(),
            );
        }
        write_durably(out, &plan.lock.to_bytes())
            .with_context(|| format!("cannot write {}", out.display()))?;
        Ok(plan.lock)
    }

    fn plan(&self, request: RunRequest, hidden: &[&Path]) -> Result<Plan> {
        let runtimes = (self.make_runtimes)(&sandbox::real_path(&request.corpus))?;
        let mut plan = Plan::new(request, runtimes, hidden)?;
        note_flaws(&mut plan);
        (self.on_event)(Event::Planned(&plan));
        Ok(plan)
    }
}

/// Records in the lock what a quick look shows of the cases, and the corpus's waivers. The cases of
/// a scored stratum have passed the full check already.
fn note_flaws(plan: &mut Plan) {
    let (lock, corpus) = (&mut plan.lock, &plan.cases.corpus);
    lock.origin.waivers.clone_from(&corpus.manifest.waivers);
    for (id, found) in screen(&plan.runtimes, corpus, &Vec::from_iter(lock.cases.keys())) {
        let is_scored = lock.strata[&lock.cases[&id].stratum].scored;
        if let Some(reason) = found.reasons.first().filter(|_| !is_scored) {
            let code = name_of(&reason.code);
            lock.origin.broken_cases.insert(id.clone(), code);
        }
        if found.is_older {
            lock.origin.older_defects.insert(id);
        }
    }
}
