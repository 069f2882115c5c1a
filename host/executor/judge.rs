//! Asks a model questions apart from a run's attempts, under a cost ceiling of its own.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::call::{CallLimits, call};
use super::config::{require_price, text_executor};
use super::protocol::answer::Scan;
use super::protocol::payload::Payload;
use super::setup::Executor;
use crate::base::budget::{Account, Budget, Refusal};
use crate::base::digest::Digest;
use crate::base::money::Usd;
use crate::base::text::{head, name_of};
use crate::isolate::config::Config;
use crate::isolate::sandbox::{Enforcer, HiddenPaths, Resources, Sandbox, interrupted};
use crate::ledger::{Appender, ExecutorFailure, JudgeCall, RunDir};

/// A ticket is this many hex digits of a digest.
const TICKET_LENGTH: usize = 16;

/// Something to ask a judge. The model is shown the instructions, and then the question as JSON.
pub trait Question: Serialize {
    type Reply;

    fn instructions(&self) -> String;

    /// A digest of the untrusted text in the question.
    ///
    /// The ticket is made from the digest and added to the question, and the model must copy it. No
    /// text can hold its own digest, so a reply that the model only quotes from it is ignored.
    fn ticket_digest(&self) -> Digest;

    /// Whether the untrusted text might hold something that could pass for a reply. If it cannot, a
    /// reply with no ticket is accepted when none bears one.
    fn may_quote_a_reply(&self) -> bool {
        true
    }

    /// Picks the reply among the JSON objects that the model wrote, in order, that bear the ticket.
    /// Returns `None` if there is none, or if they disagree.
    fn pick_reply(&self, objects: Vec<Value>) -> Option<Self::Reply>;
}

/// Why a judge gave no reply to a question.
#[derive(Debug, thiserror::Error)]
pub enum JudgeError {
    #[error(transparent)]
    NotAsked(#[from] NotAsked),
    #[error("{}: {}", name_of(&.0.status), .0.detail)]
    ExecutorFailed(ExecutorFailure),
    /// `text` is all that the model wrote.
    #[error("no one reply that bears the ticket: {}", head(.text.trim(), 200))]
    NoSingleReply { text: String },
}

/// Why a question was not put to the model.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum NotAsked {
    #[error("the ceiling left no room to ask")]
    NoRoom,
    #[error("an earlier call cost more than --max-attempt-cost, so no more were made")]
    Overrun,
    #[error("evalbox was told to stop")]
    Interrupted,
}

/// Which executor judges, and what it may use.
pub struct JudgeSettings {
    /// The executor's name in `evalbox.toml`.
    pub executor: String,
    /// The ceiling on all its calls.
    pub max_cost: Usd,
    /// The amount that is reserved before each call.
    pub max_call_cost: Usd,
    pub timeout: Duration,
    pub enforcer: Option<Enforcer>,
}

/// An executor that is ready to be asked questions, from any number of threads.
pub struct Judge<'a> {
    /// The executor's name, followed by its model's.
    pub name: String,
    settings: JudgeSettings,
    executor: Executor,
    sandbox: Sandbox,
    journal: Option<Journal<'a>>,
    budget: Budget,
}

/// Where the calls are recorded.
struct Journal<'a> {
    run: &'a RunDir,
    file: Mutex<Appender>,
}

impl Journal<'_> {
    fn commit(&self, record: &JudgeCall) -> Result<()> {
        self.file.lock().unwrap().commit(record)
    }
}

impl<'a> Judge<'a> {
    /// If there is a `run`, calls are recorded in it, and its earlier ones count against the ceiling.
    pub fn new(
        settings: JudgeSettings,
        config: &Config,
        hidden: &HiddenPaths,
        run: Option<&'a RunDir>,
    ) -> Result<Self> {
        let spec = text_executor(config, &settings.executor)?;
        require_price(config, spec)?;
        let resources = Resources::default();
        let mut executor = Executor::new(spec.clone(), &config.dir, resources, &config.prices)?;
        let sandbox = Sandbox::select(settings.enforcer, &executor.policy, hidden)?;
        executor.connect(&config.prices)?;
        let mut account = Account {
            ceiling: Some(settings.max_cost),
            committed: Usd::ZERO,
        };
        let mut journal = None;
        if let Some(run) = run {
            account.committed = run.judge_charges()?;
            let file = Mutex::new(run.append_to(run.judge_calls_path())?);
            journal = Some(Journal { run, file });
        }
        let name = match &spec.model {
            Some(model) => format!("{} ({model})", settings.executor),
            None => settings.executor.clone(),
        };
        tracing::info!(?name, already_charged = %account.committed, "the judge is ready");
        Ok(Self {
            name,
            settings,
            executor,
            sandbox,
            journal,
            budget: Budget::new(account),
        })
    }

    /// What counts against the ceiling so far, including the run's earlier calls.
    pub fn charged(&self) -> Usd {
        self.budget.committed()
    }

    /// Asks one question. The outer error is a failure of the harness.
    pub fn ask<Q: Question>(&self, question: &Q) -> Result<Result<Q::Reply, JudgeError>> {
        let text = self.call_within_budget(&payload(question))?;
        Ok(text.and_then(|text| read_reply(question, text)))
    }

    fn call_within_budget(&self, payload: &Payload) -> Result<Result<String, JudgeError>> {
        let reserved_usd = self.settings.max_call_cost;
        let reservation = match self.budget.reserve(reserved_usd) {
            Ok(reservation) if interrupted() => {
                reservation.settle(Usd::ZERO);
                return Ok(Err(NotAsked::Interrupted.into()));
            }
            Ok(reservation) => reservation,
            Err(refusal) => {
                let why = match refusal {
                    _ if interrupted() => NotAsked::Interrupted,
                    Refusal::Closed => NotAsked::Overrun,
                    Refusal::NoRoom { .. } => NotAsked::NoRoom,
                };
                tracing::debug!(%why, "the judge is not asked");
                return Ok(Err(why.into()));
            }
        };
        if let Some(journal) = &self.journal {
            let by = self.name.clone();
            journal.commit(&JudgeCall::Asked { by, reserved_usd })?;
        }
        let limits = CallLimits {
            timeout: self.settings.timeout,
            reservation: Some(reserved_usd),
        };
        let called = call::<String>(&self.sandbox, &self.executor, payload, limits)?;
        let charged = called.spend.charged_usd;
        if charged > reserved_usd || called.spend.passed_bound {
            tracing::info!(%charged, "a call cost more than was reserved, so the judge stops");
            self.budget.close();
        }
        if let Some(journal) = &self.journal {
            journal.commit(&JudgeCall::Answered {
                reserved_usd,
                stdout: journal.run.store(&called.stdout)?,
                spend: called.spend,
            })?;
        }
        reservation.settle(charged);
        Ok(called.result.map_err(JudgeError::ExecutorFailed))
    }
}

fn ticket(question: &impl Question) -> String {
    question.ticket_digest().to_string()[..TICKET_LENGTH].to_owned()
}

fn payload(question: &impl Question) -> Payload {
    #[derive(Serialize)]
    struct WithTicket<'a, Q> {
        ticket: String,
        #[serde(flatten)]
        question: &'a Q,
    }
    let ticket = ticket(question);
    Payload::question(&question.instructions(), &WithTicket { ticket, question })
}

fn read_reply<Q: Question>(question: &Q, text: String) -> Result<Q::Reply, JudgeError> {
    let ticket = ticket(question);
    let (mut objects, others): (Vec<_>, Vec<_>) = Scan::of(&text)
        .into_objects()
        .partition(|object| object["ticket"] == ticket);
    if objects.is_empty() && !question.may_quote_a_reply() {
        objects = others;
    }
    let reply = question.pick_reply(objects);
    reply.ok_or(JudgeError::NoSingleReply { text })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its reply is the number of objects that it was offered.
    #[derive(Serialize)]
    struct Count {
        with_ticket: bool,
        about: &'static str,
    }

    impl Question for Count {
        type Reply = usize;

        fn instructions(&self) -> String {
            "Count.".into()
        }

        fn ticket_digest(&self) -> Digest {
            Digest::of(self.about)
        }

        fn may_quote_a_reply(&self) -> bool {
            self.with_ticket
        }

        fn pick_reply(&self, objects: Vec<Value>) -> Option<usize> {
            (!objects.is_empty()).then_some(objects.len())
        }
    }

    fn count(with_ticket: bool) -> Count {
        Count {
            with_ticket,
            about: "x",
        }
    }

    #[test]
    fn a_question_is_sent_with_sorted_keys_and_its_ticket() {
        let ticket = &Digest::of("x").to_string()[..16];
        assert_eq!(
            payload(&count(true)).request.goal,
            format!(
                "{{\n  \"about\": \"x\",\n  \"ticket\": \"{ticket}\",\n  \"with_ticket\": true\n}}"
            )
        );
    }

    #[test]
    fn only_an_object_with_the_ticket_can_be_the_reply() {
        let ticket = ticket(&count(true));
        let text = format!(r#"{{"ticket": "other"}} {{}} and {{"ticket": "{ticket}"}}"#);
        assert_eq!(read_reply(&count(true), text.clone()).unwrap(), 1);
        assert_eq!(read_reply(&count(false), text.clone()).unwrap(), 1);
        assert_eq!(read_reply(&count(false), "{} {}".into()).unwrap(), 2);
        assert!(read_reply(&count(true), format!("{text}</think>No.")).is_err());
        let sloppy = format!("<think>{text}</think>{{'ticket': '{ticket}',}}");
        assert_eq!(read_reply(&count(true), sloppy).unwrap(), 1);
        let error = read_reply(&count(true), " {} ".into()).unwrap_err();
        assert_eq!(error.to_string(), "no one reply that bears the ticket: {}");
    }
}
