//! Decides whether a case is valid, and whether a stratum may be scored.

pub mod audit;
pub mod batch;
pub mod census;
pub mod doctor;
pub mod file_kinds;
pub mod gate;
pub mod oracle;
pub mod prepare;
pub mod syntax;
