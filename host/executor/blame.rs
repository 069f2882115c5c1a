//! Decides whether a call failed through the executor's fault or its model provider's.
//!
//! The rule is the same for every adapter, and rests on what the proxy saw. If the provider failed
//! a request and the executor never recovered, the call is the provider's failure, however the
//! executor then ended.

use std::time::Duration;

use super::call::CallOutput;
use crate::base::text::name_of;
use crate::isolate::proxy::{Metered, ProviderError};
use crate::isolate::sandbox::End;
use crate::ledger::{AttemptStatus, ExecutorFailure, FailureKind};

/// A provider that has been silent for this long when the executor's time runs out has hung.
const HUNG_AT_TIMEOUT: Duration = Duration::from_secs(300);
/// An executor that exits after waiting this long for a silent provider has given up on it.
const HUNG_AT_EXIT: Duration = Duration::from_secs(30);

impl FailureKind {
    /// The kind of failure that an error causes. An invalid request is a plain crash, and has none.
    pub(super) fn of(error: ProviderError) -> Option<Self> {
        Some(match error {
            ProviderError::RateLimit(_) => Self::RateLimit,
            ProviderError::Unavailable => Self::Unavailable,
            ProviderError::Auth => Self::Auth,
            ProviderError::Quota => Self::Quota,
            ProviderError::Refused => Self::Refused,
            ProviderError::Budget => Self::Budget,
            ProviderError::InvalidRequest => return None,
        })
    }
}

/// Whether a call ended because its provider hung, given [`Metered::silence`].
///
/// A model that thinks for long and sends nothing looks the same, so only a long silence counts, or
/// one that took half of the executor's time.
pub(super) fn has_hung(silence: Duration, end: &End, timeout: Duration) -> bool {
    let long = match end {
        End::TimedOut => HUNG_AT_TIMEOUT,
        End::Exited(_) => HUNG_AT_EXIT,
        _ => return false,
    };
    silence > long.min(timeout / 2)
}

/// Corrects a call's result by what the proxy saw, which is trusted over what the executor says.
///
/// `reports_errors` is true of an adapter that never passes a failed request off as an answer.
pub(super) fn assign<T: CallOutput>(
    result: Result<T, ExecutorFailure>,
    metered: &Metered,
    has_hung: bool,
    reports_errors: bool,
) -> Result<T, ExecutorFailure> {
    // A retry that hangs does not hide an error of the provider's that says more.
    let is_providers_error =
        |error: &ProviderError| FailureKind::of(*error).is_some_and(FailureKind::is_providers);
    let error = match metered.last_error.filter(is_providers_error) {
        None if has_hung => Some(ProviderError::Unavailable),
        _ => metered.last_error,
    };
    let Some(error) = error else {
        return result;
    };
    let kind = match FailureKind::of(error) {
        Some(FailureKind::Budget | FailureKind::Unavailable) if metered.passed_bound => {
            Some(FailureKind::Overbilled)
        }
        kind => kind,
    };
    let is_providers = kind.is_some_and(FailureKind::is_providers);
    // A script may swallow the error, and print an answer that it has for that case.
    let has_model_output = metered.tokens.output_tokens > Some(0) || metered.replayed_replies > 0;
    let is_real = |output: &T| reports_errors || (has_model_output && output.has_findings());
    let mut failure = match result {
        Ok(output) if !is_providers || is_real(&output) => return Ok(output),
        Ok(_) => ExecutorFailure::new(AttemptStatus::Completed, "its answer was set aside"),
        Err(failure) => failure,
    };
    match failure.status {
        AttemptStatus::CouldNotStart | AttemptStatus::Interrupted => return Err(failure),
        AttemptStatus::Crashed | AttemptStatus::Timeout => {}
        _ if is_providers => {
            failure.status = AttemptStatus::Crashed;
            failure.detail = format!(
                "the provider failed its last request ({}), and then: {}",
                name_of(&kind),
                failure.detail
            );
        }
        _ => return Err(failure),
    }
    failure.kind = kind;
    if has_hung {
        failure.detail = format!(
            "the provider sent nothing for {:.0} s (a model that is only slow needs a longer \
             --timeout), and then: {}",
            metered.silence.as_secs_f64(),
            failure.detail
        );
    }
    if let Some(wait) = metered.retry_after {
        failure.retry_after_seconds = Some(wait.as_secs_f64());
    }
    Err(failure)
}

#[cfg(test)]
mod tests {
    use AttemptStatus::*;

    use super::*;
    use crate::executor::protocol::answer::Reply;

    const CLEAN: &str = r#"{"verdict": "clean"}"#;
    const FOUND: &str =
        r#"{"verdict": "changes_required", "findings": [{"title": "a", "severity": "major"}]}"#;

    fn after(error: ProviderError) -> Metered {
        Metered {
            last_error: Some(error),
            ..Metered::default()
        }
    }

    fn blame(status: AttemptStatus, metered: &Metered) -> ExecutorFailure {
        assign::<String>(Err(ExecutorFailure::new(status, "")), metered, false, false).unwrap_err()
    }

    #[test]
    fn a_providers_failure_explains_any_ending_but_the_harnesss() {
        let mut limited = after(ProviderError::RateLimit(None));
        limited.retry_after = Some(Duration::from_secs(2));
        for status in [Crashed, Timeout, Malformed, Protocol, OutputLimit] {
            let failure = blame(status, &limited);
            assert_eq!(failure.kind, Some(FailureKind::RateLimit));
            assert_eq!(failure.retry_after_seconds, Some(2.0));
        }
        assert_eq!(blame(Interrupted, &limited).kind, None);
    }

    #[test]
    fn only_a_long_silence_is_a_hang() {
        for (silence, end, timeout, expected) in [
            (6, End::TimedOut, 10, true),
            (4, End::TimedOut, 10, false),
            (301, End::TimedOut, 3600, true),
            (60, End::TimedOut, 900, false),
            (60, End::Exited(1), 900, true),
            (1, End::Exited(1), 900, false),
            (600, End::OutputLimit, 900, false),
        ] {
            let [silence, timeout] = [silence, timeout].map(Duration::from_secs);
            assert_eq!(
                has_hung(silence, &end, timeout),
                expected,
                "{silence:?} {end:?}"
            );
        }
    }

    #[test]
    fn an_invalid_request_and_a_used_up_reservation_are_the_executors() {
        let invalid = after(ProviderError::InvalidRequest);
        assert_eq!(blame(Crashed, &invalid).kind, None);
        assert_eq!(blame(Malformed, &invalid).status, Malformed);
        let mut spent = after(ProviderError::Budget);
        assert_eq!(blame(Crashed, &spent).kind, Some(FailureKind::Budget));
        spent.passed_bound = true;
        assert_eq!(blame(Crashed, &spent).kind, Some(FailureKind::Overbilled));
    }

    #[test]
    fn an_answer_after_a_failed_request_stands_only_if_a_model_can_have_given_it() {
        for (text, output_tokens, reports_errors, stands) in [
            (CLEAN, None, false, false),
            (FOUND, None, false, false),
            (CLEAN, Some(9), false, false),
            (FOUND, Some(9), false, true),
            (CLEAN, Some(9), true, true),
        ] {
            let mut metered = after(ProviderError::Unavailable);
            metered.tokens.output_tokens = output_tokens;
            let answer = Reply::read(text.as_bytes()).answer;
            let result = assign(answer, &metered, false, reports_errors);
            assert_eq!(result.is_ok(), stands, "{text} {output_tokens:?}");
        }
    }
}
