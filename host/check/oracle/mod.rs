//! Decides whether a case is valid, by running its oracle on each of its states.
//!
//! [`decide`] makes the one [`Decision`] that `oracle check`, the census and the gate show. At its
//! centre is the [`Proof`], which says what the oracle's trials prove. Task scoring needs only
//! that part, and gets it from a [`CaseOracle`].

mod against_native;
mod case_oracle;
pub mod check_ids;
mod choose_lists;
mod claims;
mod decision;
mod files;
mod introduced;
mod kept_trials;
mod layout;
mod mutants;
mod native_ids;
mod proof;
mod reason;
mod repeats;
mod report;
mod screen;
mod strength;
mod support_edits;
mod test_lists;
mod varying_ids;

pub use self::against_native::{Agreement, StateAgreement, compare_with_native};
pub use self::case_oracle::{CaseOracle, run_state};
pub use self::choose_lists::{LeftOut, NoLists, TestLists, choose_lists};
pub use self::decision::{Decision, Depth, decide};
pub use self::files::{OracleFiles, Role};
pub use self::native_ids::with_native_ids;
pub use self::proof::{CandidateResult, Proof, ReferenceResult, Unjudgeable};
pub use self::reason::Code;
pub use self::report::{CaseReport, CaseStatus, StateReport, check};
pub use self::screen::screen;
pub use self::strength::Strength;
pub use self::test_lists::TestResult;
