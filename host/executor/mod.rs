//! Calls an executor in the sandbox and within a budget: to review a change, to do a task, or to
//! answer a question.

pub mod adapters;
mod blame;
mod call;
pub mod config;
pub mod judge;
pub mod protocol;
mod setup;
pub mod task;

pub use self::call::{CallLimits, CallResult, call, call_on_standby, journalled_spend};
pub use self::setup::Executor;
