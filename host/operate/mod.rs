//! Runs on a schedule or on a cluster, and chooses the cases for them.

pub mod cluster;
pub mod select;
pub mod watch;
