//! Whole jobs on a run: planning it, carrying it out, and reading it back.

mod execute;
mod plan;
pub mod read;
mod request;
mod scheduler;
pub mod verify;

pub use self::execute::{Event, RunOptions, execute};
pub use self::plan::Plan;
pub use self::request::{ExecutorChoice, RunRequest};
