//! The numbers that `scripts/grader` fits.

pub mod overlap;
pub mod raw;
pub mod remark;
pub mod tone;
