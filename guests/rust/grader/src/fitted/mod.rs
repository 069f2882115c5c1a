//! The numbers that `scripts/grader` fits.

pub mod model;
pub mod remark;
pub mod tone;
