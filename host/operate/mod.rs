//! Carries out runs on a schedule or on a cluster, and chooses which cases to run for a change.

pub mod cluster;
pub mod select;
pub mod watch;
