//! One sandboxed, budgeted call of an executor.

pub mod adapters;
pub mod judge;
pub mod protocol;
mod setup;
pub mod task;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use self::protocol::answer::{Answer, Reply};
use self::protocol::payload::{Payload, REQUEST};
pub use self::setup::Executor;
use crate::base::MIB;
use crate::base::money::{Price, Usd};
use crate::base::text::{head, redact, tail};
use crate::isolate::proxy::{Gateway, Metered, ProviderError};
use crate::isolate::sandbox::{End, Finished, Launch, Policy, Sandbox, Workspace};
use crate::ledger::{AttemptStatus, ExecutorFailure, FailureKind, Spend};

pub const MAX_STDOUT_BYTES: usize = 4 * MIB as usize;

/// What one call may use.
#[derive(Debug, Clone, Copy)]
pub struct CallLimits {
    pub timeout: Duration,
    pub reservation: Option<Usd>,
}

/// What came of one call, with every secret taken out.
pub struct CallResult<T> {
    pub result: Result<T, ExecutorFailure>,
    pub spend: Spend,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub duration: Duration,
    pub refused_hosts: Vec<String>,
}

/// What a call is expected to give.
pub trait Expected: Sized {
    /// The part of stdout that may hold a reply's `usage` or `error`.
    fn envelope(stdout: &[u8]) -> &[u8];
    fn read(reply: Result<Answer, ExecutorFailure>, stdout: &[u8])
    -> Result<Self, ExecutorFailure>;
}

impl Expected for Answer {
    fn envelope(stdout: &[u8]) -> &[u8] {
        stdout
    }

    fn read(reply: Result<Answer, ExecutorFailure>, _: &[u8]) -> Result<Self, ExecutorFailure> {
        reply
    }
}

impl Expected for String {
    /// Free text may quote any JSON, so only an object that is all of it, or its last line, counts.
    fn envelope(stdout: &[u8]) -> &[u8] {
        let last = stdout
            .trim_ascii()
            .rsplit(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default();
        [stdout, last]
            .into_iter()
            .find(|part| serde_json::from_slice::<serde_json::Map<_, _>>(part).is_ok())
            .unwrap_or_default()
    }

    fn read(_: Result<Answer, ExecutorFailure>, stdout: &[u8]) -> Result<Self, ExecutorFailure> {
        Ok(protocol::answer::said(Self::envelope(stdout), stdout))
    }
}

/// An error is the harness's own, and never the executor's.
pub fn call<T: Expected>(
    sandbox: &Sandbox,
    executor: &Executor,
    payload: &Payload,
    allowance: CallLimits,
) -> Result<CallResult<T>> {
    let workspace = Workspace::new()?;
    payload.write(&workspace.work())?;
    call_in(
        &workspace,
        executor.policy.clone(),
        sandbox,
        executor,
        allowance,
    )
}

/// The workspace has its payload.
fn call_in<T: Expected>(
    workspace: &Workspace,
    mut policy: Policy,
    sandbox: &Sandbox,
    executor: &Executor,
    allowance: CallLimits,
) -> Result<CallResult<T>> {
    let gateway = executor
        .upstream
        .clone()
        .map(|upstream| Gateway::new(upstream, allowance.reservation));
    policy.gateway = gateway.transpose()?.map(Arc::new);
    let finished = sandbox.run(&Launch {
        policy: &policy,
        workspace,
        argv: &executor.argv(sandbox),
        dir: "",
        stdin: Some(REQUEST),
        timeout: allowance.timeout,
        stdout_bytes: MAX_STDOUT_BYTES,
        stderr_to_stdout: false,
    });
    let metered = policy.gateway.map(|gateway| gateway.close());
    let mut finished = finished?;
    for output in [&mut finished.stdout, &mut finished.stderr] {
        *output = redact(output, &executor.secrets);
    }
    let reply = Reply::read(T::envelope(&finished.stdout));
    let trouble = metered.as_ref().and_then(|metered| metered.trouble);
    let spend = match (metered, &finished.end) {
        (_, End::Unstartable(_)) => Spend::nothing(),
        (Some(metered), _) => metered_spend(metered),
        (None, _) => reported_spend(&reply, executor.price.as_ref(), allowance.reservation),
    };
    let result =
        outcome(&finished, reply, allowance.timeout).map_err(|failure| blame(failure, trouble));
    let hosts = finished
        .refused
        .iter()
        .map(|host| redact(host.as_bytes(), &executor.secrets));
    Ok(CallResult {
        result,
        spend,
        refused_hosts: hosts
            .map(|host| String::from_utf8_lossy(&host).into())
            .collect(),
        stdout: finished.stdout,
        stderr: finished.stderr,
        duration: finished.duration,
    })
}

fn outcome<T: Expected>(
    finished: &Finished,
    reply: Reply,
    timeout: Duration,
) -> Result<T, ExecutorFailure> {
    let crashed = |what: String| match tail(&String::from_utf8_lossy(&finished.stderr), 500) {
        said if said.is_empty() => ExecutorFailure::new(AttemptStatus::Crashed, what),
        said => ExecutorFailure::new(AttemptStatus::Crashed, format!("{what}: {said}")),
    };
    Err(match (&finished.end, reply.error) {
        (End::Exited(_), Some(error)) => error,
        (End::Exited(0), None) => return T::read(reply.answer, &finished.stdout),
        (End::Exited(status), None) => crashed(format!("exit status {status}")),
        (End::Signalled(signal), _) => crashed(format!("killed by signal {signal}")),
        (End::Exceeded(what), _) => {
            ExecutorFailure::new(AttemptStatus::Crashed, format!("killed for using {what}"))
        }
        (End::Unstartable(why), _) => {
            let hint = "a program outside the system's paths needs --expose";
            ExecutorFailure::new(
                AttemptStatus::Spawn,
                format!(
                    "it cannot be started in the sandbox: {}; {hint}",
                    head(why, 300)
                ),
            )
        }
        (End::TimedOut, _) => ExecutorFailure::new(
            AttemptStatus::Timeout,
            format!("no answer in {} s", timeout.as_secs_f64()),
        ),
        (End::OutputLimit, _) => {
            ExecutorFailure::new(AttemptStatus::OutputLimit, "more than 4 MiB on stdout")
        }
        (End::Interrupted, _) => {
            ExecutorFailure::new(AttemptStatus::Interrupted, "evalbox was told to stop")
        }
    })
}

/// What our proxy saw of the last request outranks what the executor says of it.
fn blame(mut failure: ExecutorFailure, trouble: Option<ProviderError>) -> ExecutorFailure {
    if let Some(trouble) = trouble.filter(|_| {
        matches!(
            failure.status,
            AttemptStatus::Crashed | AttemptStatus::Timeout
        )
    }) {
        failure.kind = Some(trouble.into());
        if let ProviderError::RateLimit(wait) = trouble {
            failure.retry_after_seconds = wait.map(|wait| wait.as_secs_f64());
        }
    }
    failure
}

impl From<ProviderError> for FailureKind {
    fn from(trouble: ProviderError) -> Self {
        match trouble {
            ProviderError::RateLimit(_) => Self::RateLimit,
            ProviderError::Unavailable => Self::Unavailable,
            ProviderError::Auth => Self::Auth,
            ProviderError::Quota => Self::Quota,
            ProviderError::Budget => Self::Budget,
        }
    }
}

fn metered_spend(metered: Metered) -> Spend {
    let known = |cost| (!metered.is_uncertain).then_some(cost);
    Spend {
        tokens: metered.tokens,
        cost_usd: known(metered.cost),
        cold_cost_usd: known(metered.cold_cost),
        charged_usd: metered.charged,
        largest_bound_usd: metered.largest_bound,
        models: metered.models.into_iter().collect(),
    }
}

fn reported_spend(reply: &Reply, price: Option<&Price>, reservation: Option<Usd>) -> Spend {
    let tokens = reply.usage.tokens;
    let priced = |tokens| price.and_then(|price| price.of(tokens));
    let cost = reply.usage.cost_usd.or(priced(tokens));
    let hit_cache = tokens.cache_read_tokens.is_some_and(|count| count > 0);
    Spend {
        tokens,
        cost_usd: cost,
        cold_cost_usd: if hit_cache {
            priced(tokens.cold())
        } else {
            cost
        },
        charged_usd: cost.or(reservation).unwrap_or_default(),
        ..Spend::default()
    }
}
