//! Runs a test suite on a tree, and reads its results.
//!
//! [`Runtimes::run`] takes a [`Job`], which is an oracle and a tree, and returns a [`Trial`].

pub mod inline_tests;
pub mod results;
mod runtimes;
pub mod samples;
pub mod test_files;
pub mod trial;

pub use self::runtimes::{Allowance, FileMutant, RUN_MUTANTS, run_mutant_batch};
pub use self::runtimes::{Job, Runtimes, Settings, SetupFailure, environment, find_program, pip};
pub use self::trial::{Cause, Outcome, Trial};
