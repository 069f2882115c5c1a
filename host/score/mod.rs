//! Turns answers into grades.

pub mod adjudicate;
pub mod blindness;
pub mod cases;
pub mod grader_tools;
pub mod grading;
pub mod measure;
pub mod regrade;
pub mod review;
pub mod rubric;
pub mod stored;
pub mod task;
