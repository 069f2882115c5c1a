//! Makes and changes cases.

mod carry_fix;
pub mod choose;
pub mod demo;
pub mod doctor;
mod folder;
mod git;
pub mod import;
mod infer_oracle;
mod manifest;
mod merge;
mod message;
pub mod mine;
pub mod new;
pub mod plant;
pub mod project;
pub mod prove;
mod replace;
mod ruling;
pub mod runtime_choice;
pub mod scaffold;
pub mod states;
mod support;
mod versions;
pub mod written;

pub use self::ruling::add_adjudication;
