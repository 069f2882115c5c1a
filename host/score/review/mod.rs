//! Grading answers against their cases, through components of the `grader` world.

pub mod account;
pub mod calibrate;
mod case_grader;
mod citation;
pub mod outside;

pub use self::case_grader::CaseGrader;
