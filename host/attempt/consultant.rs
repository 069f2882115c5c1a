//! A model that is asked questions apart from a run's attempts, under a ceiling of its own.

use std::sync::{Condvar, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::payload::Payload;
use super::{Allowance, Executor, call};
use crate::base::config::Config;
use crate::base::money::Usd;
use crate::ledger::{Appender, Consultation, Failure, RunDir};
use crate::sandbox::{Enforcer, Resources, Sandbox, Secrets, interrupted};

pub struct Terms {
    /// Its name in `evalbox.toml`.
    pub executor: String,
    pub max_cost: Usd,
    /// Reserved before each call.
    pub max_call_cost: Usd,
    pub timeout: Duration,
    pub enforcer: Option<Enforcer>,
}

pub struct Consultant<'a> {
    /// The executor's name, and its model's.
    pub name: String,
    terms: Terms,
    executor: Executor,
    sandbox: Sandbox,
    run: Option<&'a RunDir>,
    books: Mutex<Books>,
    settled: Condvar,
}

struct Books {
    journal: Option<Appender>,
    /// Charged, and reserved for the calls under way.
    committed: Usd,
    under_way: usize,
    has_overrun: bool,
}

impl<'a> Consultant<'a> {
    /// Calls are journalled in `run`, and those that it already holds count against the ceiling.
    pub fn new(
        terms: Terms,
        config: &Config,
        secrets: &Secrets,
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
        let books = Books {
            committed: run.map(RunDir::consulted).transpose()?.unwrap_or_default(),
            journal: run
                .map(|run| run.append_to(run.consultations_path()))
                .transpose()?,
            under_way: 0,
            has_overrun: false,
        };
        Ok(Self {
            name: match &spec.model {
                Some(model) => format!("{} ({model})", terms.executor),
                None => terms.executor.clone(),
            },
            terms,
            executor,
            sandbox,
            run,
            books: Mutex::new(books),
            settled: Condvar::new(),
        })
    }

    pub fn charged(&self) -> Usd {
        self.books.lock().unwrap().committed
    }

    /// Nothing if the ceiling leaves no room to ask.
    pub fn ask(&self, payload: &Payload) -> Result<Option<Result<String, Failure>>> {
        let reserved_usd = self.terms.max_call_cost;
        if !self.reserve()? {
            return Ok(None);
        }
        let allowance = Allowance {
            timeout: self.terms.timeout,
            reservation: Some(reserved_usd),
        };
        let called = call::<String>(&self.sandbox, &self.executor, payload, allowance);
        let mut books = self.books.lock().unwrap();
        books.under_way -= 1;
        self.settled.notify_all();
        let called = called?;
        books.committed = books.committed.saturating_sub(reserved_usd) + called.spend.charged_usd;
        books.has_overrun |= called.spend.charged_usd > reserved_usd;
        if let Some((run, journal)) = self.run.zip(books.journal.as_mut()) {
            journal.commit(&Consultation::Answered {
                reserved_usd,
                stdout: run.store(&called.stdout)?,
                spend: called.spend,
            })?;
        }
        Ok(Some(called.result))
    }

    fn reserve(&self) -> Result<bool> {
        let reserved_usd = self.terms.max_call_cost;
        let fits = |books: &Books| books.committed + reserved_usd <= self.terms.max_cost;
        // A call under way may yet give back some of its reservation.
        let waits = |books: &mut Books| !fits(books) && books.under_way > 0;
        let mut books = self
            .settled
            .wait_while(self.books.lock().unwrap(), waits)
            .unwrap();
        if !fits(&books) || books.has_overrun || interrupted() {
            return Ok(false);
        }
        if let Some(journal) = &mut books.journal {
            let by = self.name.clone();
            journal.commit(&Consultation::Asked { by, reserved_usd })?;
        }
        books.committed += reserved_usd;
        books.under_way += 1;
        Ok(true)
    }
}
