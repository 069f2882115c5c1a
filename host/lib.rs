//! The code of the `evalbox` command. `docs/architecture.md` describes its layout.
//!
//! This library exists for evalbox's own tests and fuzz targets. It is not a public API yet:
//! anything in it may change in any release.

#![doc(hidden)]

mod author;
mod base;
mod check;
mod cli;
mod corpus;
mod executor;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod isolate;
mod ledger;
mod operate;
mod report;
mod run;
mod runner;
mod score;

pub use self::cli::{check_arguments, main};
