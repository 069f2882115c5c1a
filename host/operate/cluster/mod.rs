//! Splits a job into shards, runs them on Slurm, and joins their results.

pub mod listing;
pub mod merge;
pub mod placement;
pub mod slurm;
