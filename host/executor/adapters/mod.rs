//! Adapters turn a request into a tool's input, and the tool's output into an answer. They run
//! inside the sandbox, as a hidden subcommand of this binary.
//!
//! To add one, write a module that defines an [`Adapter`], and add that to [`ALL`].

mod adapter;
mod anthropic;
mod claude;
mod codex;
pub mod command;
pub mod compris;
pub mod controls;
mod http;
mod openai;
mod prompt;
pub mod sarif;
mod subcommand;
mod tool;

pub use self::adapter::Adapter;
pub(super) use self::adapter::{AdapterSettings, Program, Run};
pub use self::compris::{contract_files, read_finding as compris_finding};
pub use self::subcommand::{ADAPTER, answer};

/// Every adapter, in the order in which messages list them.
const ALL: &[&Adapter] = &[
    &command::ADAPTER,
    &claude::ADAPTER,
    &codex::ADAPTER,
    &anthropic::ADAPTER,
    &openai::ADAPTER,
    &sarif::ADAPTER,
    &compris::ADAPTER,
    &controls::SILENT,
    &controls::PARROT,
    &controls::SHOTGUN,
    &controls::REFERENCE,
];
