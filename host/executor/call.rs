//! One call of an executor: runs it in the sandbox, and works out its result and its cost.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::blame;
use super::protocol::answer::{Answer, Reply, Usage};
use super::protocol::payload::{Payload, REQUEST};
use super::protocol::text;
use super::setup::Executor;
use crate::base::MIB;
use crate::base::money::{Price, Usd};
use crate::base::text::{both_ends, head, redact, without_terminal_codes};
use crate::isolate::proxy::{Gateway, Journal, Metered};
use crate::isolate::sandbox::{End, Finished, Launch, Policy, Sandbox, Standby, Workspace};
use crate::ledger::{AttemptStatus, ExecutorFailure, Spend, Turn};

const MAX_STDOUT_BYTES: usize = 4 * MIB as usize;

/// The time and money that one call may use.
#[derive(Debug, Clone, Copy)]
pub struct CallLimits {
    pub timeout: Duration,
    /// `None` if there is no ceiling.
    pub reservation: Option<Usd>,
}

/// What one call gave and cost. Secrets are redacted from all of it.
pub struct CallResult<T> {
    pub result: Result<T, ExecutorFailure>,
    pub spend: Spend,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub duration: Duration,
    /// The hosts that the executor tried to reach without a grant.
    pub refused_hosts: Vec<String>,
    /// For a task that ended in a failure, the turns before it.
    pub unfinished_transcript: Vec<Turn>,
}

/// What a call can return: an [`Answer`] to a review, or free text as a `String`.
pub trait CallOutput: Sized {
    /// The part of stdout that may hold a reply's `usage` or `error`.
    fn envelope(stdout: &[u8]) -> &[u8];

    /// Whether a reply's `error` is a failure even though the executor exited with status 0.
    fn is_failure(_stdout: &[u8]) -> bool {
        true
    }

    /// Reads the output of an executor that exited with status 0 and reported no error.
    fn read(reply: Reply, stdout: &[u8]) -> Result<Self, ExecutorFailure>;

    /// Whether it is a review that has found something.
    fn has_findings(&self) -> bool {
        false
    }
}

impl CallOutput for Answer {
    fn envelope(stdout: &[u8]) -> &[u8] {
        stdout
    }

    fn read(reply: Reply, _: &[u8]) -> Result<Self, ExecutorFailure> {
        reply.answer
    }

    fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }
}

impl CallOutput for String {
    fn envelope(stdout: &[u8]) -> &[u8] {
        text::envelope(stdout)
    }

    fn is_failure(stdout: &[u8]) -> bool {
        text::error_report(stdout) != text::ErrorReport::Absent
    }

    fn read(_: Reply, stdout: &[u8]) -> Result<Self, ExecutorFailure> {
        Ok(text::read(stdout))
    }
}

/// Calls `executor` on `payload`, in a new workspace.
///
/// An `Err` is a failure of the harness. The executor's own failure is in [`CallResult::result`].
pub fn call<T: CallOutput>(
    sandbox: &Sandbox,
    executor: &Executor,
    payload: &Payload,
    limits: CallLimits,
) -> Result<CallResult<T>> {
    let workspace = Workspace::new()?;
    payload.write(&workspace.work())?;
    let policy = executor.policy.clone();
    call_in(&workspace, policy, sandbox, executor, limits)
}

/// Like [`call`], in a sandbox that was started ahead with the executor's policy.
pub fn call_on_standby<T: CallOutput>(
    standby: &Standby,
    executor: &Executor,
    payload: &Payload,
    limits: CallLimits,
) -> Result<CallResult<T>> {
    standby.with_one(|workspace, supervisor| {
        payload.write(&workspace.work())?;
        let (sandbox, policy) = (standby.sandbox(), executor.policy.clone());
        let run = |launch: &Launch| sandbox.run_under(supervisor, launch);
        call_with(run, workspace, policy, sandbox, executor, limits)
    })
}

/// Like [`call`], in a workspace that already holds the payload.
pub(super) fn call_in<T: CallOutput>(
    workspace: &Workspace,
    policy: Policy,
    sandbox: &Sandbox,
    executor: &Executor,
    limits: CallLimits,
) -> Result<CallResult<T>> {
    let run = |launch: &Launch| sandbox.run(launch);
    call_with(run, workspace, policy, sandbox, executor, limits)
}

fn call_with<T: CallOutput>(
    run: impl FnOnce(&Launch) -> Result<Finished>,
    workspace: &Workspace,
    mut policy: Policy,
    sandbox: &Sandbox,
    executor: &Executor,
    limits: CallLimits,
) -> Result<CallResult<T>> {
    tracing::debug!(
        adapter = executor.adapter.name,
        ?limits,
        "calling the executor"
    );
    policy.gateway = match &executor.upstream {
        Some(upstream) => Some(Arc::new(Gateway::new(
            upstream.clone(),
            limits.reservation,
            executor.journal.clone(),
        )?)),
        None => None,
    };
    let finished = run(&Launch {
        policy: &policy,
        workspace,
        argv: &executor.argv(sandbox, &policy),
        dir: "",
        stdin: Some(REQUEST),
        timeout: limits.timeout,
        stdout_bytes: MAX_STDOUT_BYTES,
        stderr_to_stdout: false,
    });
    // The gateway is closed even if the sandbox failed.
    let metered = policy.gateway.map(|gateway| gateway.close());
    let mut finished = finished?;
    finished.stdout = redact(&finished.stdout, &executor.secrets);
    finished.stderr = redacted_stderr(&finished, &executor.secrets);

    let reply = Reply::read(T::envelope(&finished.stdout));
    let spend = match (&metered, &finished.end) {
        (_, End::Unstartable(_)) => Spend::nothing(),
        (Some(metered), _) => metered_spend(metered),
        (None, _) => reported_spend(reply.usage, executor.price.as_ref(), limits.reservation),
    };
    let mut result = read_result(&finished, reply, limits.timeout);
    if let Some(metered) = &metered {
        let has_hung = blame::has_hung(metered.silence, &finished.end, limits.timeout);
        result = blame::assign(result, metered, has_hung, executor.adapter.api.is_some());
    }
    tracing::debug!(
        failure = ?result.as_ref().err().map(|failure| (failure.status, failure.kind)),
        duration = ?finished.duration,
        charged = %spend.charged_usd,
        "the call ended"
    );
    let redact_host = |host: &String| {
        String::from_utf8_lossy(&redact(host.as_bytes(), &executor.secrets)).into_owned()
    };
    Ok(CallResult {
        result,
        spend,
        refused_hosts: finished.refused.iter().map(redact_host).collect(),
        stdout: finished.stdout,
        stderr: finished.stderr,
        duration: finished.duration,
        unfinished_transcript: Vec::new(),
    })
}

/// The start and the end of stderr, with no secret in them.
fn redacted_stderr(finished: &Finished, secrets: &[String]) -> Vec<u8> {
    let earlier = &finished.earlier_stderr;
    if earlier.lost_bytes == 0 {
        return redact(&[&earlier.start[..], &finished.stderr].concat(), secrets);
    }
    // A secret that was cut in two cannot be found, so whatever could be part of one is dropped.
    // Escaping for JSON may double its length.
    let margin = 2 * secrets.iter().map(String::len).max().unwrap_or(0);
    let start = redact(&earlier.start, secrets);
    let start = &start[..start.len().saturating_sub(margin)];
    let end = redact(&finished.stderr, secrets);
    let end = &end[margin.min(end.len())..];
    let lost = earlier.lost_bytes + 2 * margin;
    let note = format!("\n[evalbox did not keep about {lost} bytes here]\n");
    [start, note.as_bytes(), end].concat()
}

/// The executor's output, or the failure that it reported or that its way of ending shows.
fn read_result<T: CallOutput>(
    finished: &Finished,
    reply: Reply,
    timeout: Duration,
) -> Result<T, ExecutorFailure> {
    if let (End::Exited(status), Some(reported)) = (&finished.end, &reply.error)
        && (*status != 0 || T::is_failure(&finished.stdout))
    {
        return Err(reported.clone());
    }
    let crashed = |cause: String| {
        // Some programs give their reason on stdout.
        let said = [&finished.stderr, &finished.stdout]
            .into_iter()
            .map(|bytes| {
                both_ends(
                    &without_terminal_codes(&String::from_utf8_lossy(bytes)),
                    500,
                )
            })
            .find(|text| !text.is_empty());
        match said {
            Some(text) => (AttemptStatus::Crashed, format!("{cause}: {text}")),
            None => (AttemptStatus::Crashed, cause),
        }
    };
    let (status, detail) = match &finished.end {
        End::Exited(0) => return T::read(reply, &finished.stdout),
        End::Exited(status) => crashed(format!("exit status {status}")),
        End::Signalled(signal) => crashed(format!("killed by signal {signal}")),
        End::Exceeded(what) => (AttemptStatus::Crashed, format!("killed for using {what}")),
        End::Unstartable(why) => {
            let why = head(why, 300);
            let hint = "a program outside the system's paths needs --expose";
            let detail = format!("it cannot be started in the sandbox: {why}; {hint}");
            (AttemptStatus::CouldNotStart, detail)
        }
        End::TimedOut => {
            let detail = format!("no answer in {} s", timeout.as_secs_f64());
            (AttemptStatus::Timeout, detail)
        }
        End::OutputLimit => (
            AttemptStatus::OutputLimit,
            "more than 4 MiB on stdout".into(),
        ),
        End::Interrupted => (
            AttemptStatus::Interrupted,
            "evalbox was told to stop".into(),
        ),
    };
    Err(ExecutorFailure::new(status, detail))
}

/// What the journal at `path` shows of a try that was killed, or `None` if it shows no request.
pub fn journalled_spend(path: &Path, try_number: u32) -> Option<Spend> {
    Journal::spending(path, try_number).map(|metered| metered_spend(&metered))
}

/// The spend of a call whose requests went through the proxy.
fn metered_spend(metered: &Metered) -> Spend {
    let if_certain = |cost| (!metered.is_uncertain).then_some(cost);
    Spend {
        tokens: metered.tokens,
        cost_usd: if_certain(metered.cost),
        cold_cost_usd: if_certain(metered.cold_cost),
        charged_usd: metered.charged,
        largest_bound_usd: metered.largest_bound,
        models: metered.models.iter().cloned().collect(),
        answered_models: metered.answered_models.iter().cloned().collect(),
        passed_bound: metered.passed_bound,
        uncounted_requests: metered.uncounted_requests,
        replayed_replies: metered.replayed_replies,
    }
}

/// The spend of a call as the executor reports it. An unknown cost is charged the whole reservation.
fn reported_spend(usage: Usage, price: Option<&Price>, reservation: Option<Usd>) -> Spend {
    let tokens = usage.tokens;
    let cost_of = |tokens| price.and_then(|price| price.of(tokens));
    let cost = usage.cost_usd.or(cost_of(tokens));
    let hit_cache = tokens.cache_read_tokens.is_some_and(|count| count > 0);
    let cold_cost = if hit_cache {
        cost_of(tokens.cold())
    } else {
        cost
    };
    Spend {
        tokens,
        cost_usd: cost,
        cold_cost_usd: cold_cost,
        charged_usd: cost.or(reservation).unwrap_or_default(),
        ..Spend::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_cost_is_charged_the_reservation() {
        let usd = |text: &str| text.parse::<Usd>().ok();
        // The reported cost, the reservation, and the charge.
        for (cost, reserved, charged) in [("0.2", "1", "0.2"), ("", "1", "1"), ("", "", "0")] {
            let usage = Usage {
                cost_usd: usd(cost),
                ..Usage::default()
            };
            let spend = reported_spend(usage, None, usd(reserved));
            assert_eq!(spend.cost_usd, usd(cost));
            assert_eq!(Some(spend.charged_usd), usd(charged));
        }
    }
}
