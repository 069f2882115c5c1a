//! Write evalbox oracles and graders in Rust.
//!
//! Build a `cdylib` for `wasm32-unknown-unknown`. evalbox takes the `.wasm`
//! file as it is, and makes the component itself.

pub mod grader;
pub mod oracle;
