//! Grades reviews against their cases, with components of the `grader` world.

pub mod account;
pub mod calibrate;
mod case_grader;
pub mod citation;
mod cited_path;
mod convert;
pub mod outside;
pub mod ruled;
pub mod scope;

pub use self::case_grader::{CaseGrader, GraderFailure};
