//! Write evalbox oracles, graders and measures in Rust.
//!
//! Build a `cdylib` for `wasm32-unknown-unknown`. evalbox takes the `.wasm`
//! file as it is, and makes the component itself.

pub mod grader;
pub mod measure;
pub mod oracle;
