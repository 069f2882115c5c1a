//! The two kinds of reason for which a runtime stops early.

use std::io;

use crate::base::error::InputError;
use crate::isolate::wasm::LoadError;
use crate::runner::trial::{Cause, OracleError};

/// Why a runtime could not run an oracle to its end.
///
/// It does not implement `std::error::Error`, so that `?` cannot merge the two kinds.
#[derive(Debug)]
pub enum RunError {
    /// The case or its toolchain is the cause. This becomes the trial's result.
    Oracle(OracleError),
    /// evalbox, the machine or the user's settings are the cause. This says nothing about the case.
    Harness(anyhow::Error),
}

pub type RunResult<T> = Result<T, RunError>;

/// Takes the two kinds apart: the outer error is the harness's.
pub fn split<T>(result: RunResult<T>) -> anyhow::Result<Result<T, OracleError>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(RunError::Oracle(error)) => Ok(Err(error)),
        Err(RunError::Harness(error)) => Err(error),
    }
}

impl RunError {
    pub fn harness(error: impl Into<anyhow::Error>) -> Self {
        Self::Harness(error.into())
    }

    /// For a caller that has no trial in which to record an oracle's error.
    pub fn into_anyhow(self) -> anyhow::Error {
        match self {
            Self::Oracle(error) => anyhow::Error::msg(error),
            Self::Harness(error) => error,
        }
    }
}

impl From<OracleError> for RunError {
    fn from(error: OracleError) -> Self {
        Self::Oracle(error)
    }
}

impl From<LoadError> for RunError {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::BadGuest(reason) => {
                OracleError::new(Cause::Load, format!("the guest cannot run: {reason}")).into()
            }
            LoadError::Host(error) => Self::Harness(error),
        }
    }
}

impl From<anyhow::Error> for RunError {
    fn from(error: anyhow::Error) -> Self {
        Self::Harness(error)
    }
}

impl From<io::Error> for RunError {
    fn from(error: io::Error) -> Self {
        Self::harness(error)
    }
}

impl From<InputError> for RunError {
    fn from(error: InputError) -> Self {
        Self::harness(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isolate::wasm::BadGuest;

    #[test]
    fn only_a_bad_guest_is_charged_to_the_oracle() {
        let bad_guest = RunError::from(LoadError::BadGuest(BadGuest("it is empty".into())));
        let expected = OracleError::new(Cause::Load, "the guest cannot run: it is empty");
        assert!(matches!(bad_guest, RunError::Oracle(error) if error == expected));
        let full_disk = RunError::from(LoadError::Host(anyhow::anyhow!("the disk is full")));
        assert!(matches!(full_disk, RunError::Harness(_)));
    }

    #[test]
    fn bad_input_keeps_the_type_that_decides_the_exit_status() {
        let error = RunError::from(InputError::new("a bad grant"));
        assert!(error.into_anyhow().is::<InputError>());
    }
}
