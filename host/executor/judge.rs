//! A model that is asked questions apart from a run's attempts, under a ceiling of its own.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;

use super::protocol::payload::Payload;
use super::{CallLimits, Executor, call};
use crate::base::budget::{Account, Budget};
use crate::base::money::Usd;
use crate::isolate::config::Config;
use crate::isolate::sandbox::{Enforcer, HiddenPaths, Resources, Sandbox, interrupted};
use crate::ledger::{Appender, ExecutorFailure, JudgeCall, RunDir};

pub struct JudgeSettings {
    /// Its name in `evalbox.toml`.
    pub executor: String,
    pub max_cost: Usd,
    /// Reserved before each call.
    pub max_call_cost: Usd,
    pub timeout: Duration,
    pub enforcer: Option<Enforcer>,
}

pub struct Judge<'a> {
    /// The executor's name, and its model's.
    pub name: String,
    terms: JudgeSettings,
    executor: Executor,
    sandbox: Sandbox,
    run: Option<&'a RunDir>,
    journal: Option<Mutex<Appender>>,
    budget: Budget,
}

impl<'a> Judge<'a> {
    /// Calls are journalled in `run`, and those that it already holds count against the ceiling.
    pub fn new(
        terms: JudgeSettings,
        config: &Config,
        secrets: &HiddenPaths,
        run: Option<&'a RunDir>,
    ) -> Result<Self> {
        let spec = config.speaker(&terms.executor)?;
        config.must_price(spec)?;
        let mut executor = Executor::new(
            spec.clone(),
            &config.dir,
            Resources::default(),
            &config.prices,
        )?;
        let sandbox = Sandbox::select(terms.enforcer, &executor.policy, secrets)?;
        executor.connect(&config.prices)?;
        let budget = Budget::new(Account {
            ceiling: Some(terms.max_cost),
            committed: run.map(RunDir::consulted).transpose()?.unwrap_or_default(),
        });
        let journal = run.map(|run| run.append_to(run.consultations_path()));
        Ok(Self {
            name: match &spec.model {
                Some(model) => format!("{} ({model})", terms.executor),
                None => terms.executor.clone(),
            },
            terms,
            executor,
            sandbox,
            run,
            journal: journal.transpose()?.map(Mutex::new),
            budget,
        })
    }

    pub fn charged(&self) -> Usd {
        self.budget.committed()
    }

    /// Nothing if the ceiling leaves no room to ask.
    pub fn ask(&self, payload: &Payload) -> Result<Option<Result<String, ExecutorFailure>>> {
        let reserved_usd = self.terms.max_call_cost;
        let Ok(reservation) = self.budget.reserve(reserved_usd) else {
            return Ok(None);
        };
        if interrupted() {
            reservation.settle(Usd::ZERO);
            return Ok(None);
        }
        if let Some(journal) = &self.journal {
            let by = self.name.clone();
            journal
                .lock()
                .unwrap()
                .commit(&JudgeCall::Asked { by, reserved_usd })?;
        }
        let limits = CallLimits {
            timeout: self.terms.timeout,
            reservation: Some(reserved_usd),
        };
        let called = call::<String>(&self.sandbox, &self.executor, payload, limits)?;
        let charged = called.spend.charged_usd;
        if charged > reserved_usd {
            self.budget.close();
        }
        if let Some((run, journal)) = self.run.zip(self.journal.as_ref()) {
            let stdout = run.store(&called.stdout)?;
            journal.lock().unwrap().commit(&JudgeCall::Answered {
                reserved_usd,
                stdout,
                spend: called.spend,
            })?;
        }
        reservation.settle(charged);
        Ok(Some(called.result))
    }
}
