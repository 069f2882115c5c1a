//! Confines untrusted code: WebAssembly guests, native processes and their network access.

pub mod config;
pub mod graders;
pub mod proxy;
pub mod sandbox;
pub mod wasm;
