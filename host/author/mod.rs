//! Makes and changes cases.

mod folder;
mod git;
pub mod import;
mod infer_oracle;
mod manifest;
mod merge;
pub mod new;
pub mod plant;
mod replace;
mod ruling;
pub mod scaffold;
pub mod states;
mod support;
pub mod written;

pub use self::ruling::add_adjudication;
