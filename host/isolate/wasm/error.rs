//! Why a guest could not be loaded, or a call to it gave no result.

use std::fmt;
use std::path::Path;

use crate::base::error::InputError;

/// Why a guest is not what its world requires.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadGuest(pub String);

/// Why a guest could not be loaded.
///
/// It does not implement `std::error::Error`, so that `?` cannot merge the two kinds.
#[derive(Debug)]
pub enum LoadError {
    /// Whoever supplied the guest is the cause.
    BadGuest(BadGuest),
    /// evalbox or the machine is the cause.
    Host(anyhow::Error),
}

impl LoadError {
    pub(super) fn bad_guest(reason: impl Into<String>) -> Self {
        Self::BadGuest(BadGuest(reason.into()))
    }

    pub(super) fn bad_guest_because(reason: &str, cause: impl fmt::Display) -> Self {
        Self::bad_guest(format!("{reason}: {cause:#}"))
    }

    /// For a guest of evalbox's own, where both kinds are evalbox's failure.
    pub fn into_anyhow(self) -> anyhow::Error {
        match self {
            Self::BadGuest(reason) => reason.into(),
            Self::Host(error) => error,
        }
    }
}

impl From<anyhow::Error> for LoadError {
    fn from(error: anyhow::Error) -> Self {
        Self::Host(error)
    }
}

impl BadGuest {
    /// For `map_err`: reports a bad guest as bad input in the file at `path`.
    /// A failure of the host stays as it is.
    pub fn in_file(path: &Path) -> impl Fn(LoadError) -> anyhow::Error {
        move |error| match error {
            LoadError::BadGuest(reason) => InputError::in_file(path, reason).into(),
            LoadError::Host(error) => error,
        }
    }
}

/// Why a call to a grader or a measure gave no result.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the {world} {description}")]
    Limit {
        world: &'static str,
        description: String,
    },
    #[error("the {world} trapped: {cause}")]
    Trapped { world: &'static str, cause: String },
    /// The guest returned this error itself.
    #[error("{0}")]
    Returned(String),
}
