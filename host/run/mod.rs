//! Plans a run, carries it out, and reads it back.

pub mod answers;
pub mod details;
pub mod estimate;
mod execute;
pub mod export;
mod judge;
mod launcher;
pub mod measure;
mod new_lock;
mod plan;
pub mod power;
pub mod read;
mod replies;
mod request;
mod scheduler;
mod setup;
mod source;
mod stored;
pub mod verify;
mod work;

pub use self::execute::{Event, RunOptions};
pub use self::launcher::{Launcher, LockFile, RunOutcome};
pub use self::plan::Plan;
pub use self::request::{ExecutorChoice, JudgeRequest, RunRequest};
