//! Runs a test suite on a tree, and reads its results.

pub mod results;
mod runtimes;
pub mod samples;
pub mod test_files;
pub mod trial;

pub use self::runtimes::{Job, Runtimes, Settings};
pub use self::trial::{Cause, Outcome, Trial};
