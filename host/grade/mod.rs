//! Grading answers against their cases, through components of the `grader` world.

pub mod account;
pub mod calibrate;
mod citation;
mod component;
pub mod outside;
mod rubric;

pub use self::component::{BUILT_IN, Grader, Graders};
pub use self::rubric::Rubric;
