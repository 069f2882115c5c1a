//! Jobs that are split into shards: running them on Slurm, and joining what they give.

pub mod listing;
pub mod merge;
pub mod slurm;
