//! Adapters turn a request into a tool's input, and the tool's output into an answer. They run
//! inside the sandbox, as a hidden subcommand of this binary.

mod adapter;
mod http;
mod prompt;
mod subcommand;
mod tool;

pub use self::adapter::Adapter;
pub(super) use self::adapter::{AdapterSettings, Program, Run};

pub use self::subcommand::{SUBCOMMAND, run_subcommand};

/// Declares each named module, and puts its adapters in `ALL`.
macro_rules! adapters {
    ($($module:ident: $($adapter:ident),+;)*) => {
        $(pub mod $module;)*
        const ALL: &[&Adapter] = &[$($(&$module::$adapter,)+)*];
    };
}

// Every adapter, in the order in which messages list them. To add one, write `NAME.rs` with a
// `pub const ADAPTER: Adapter`, and add `NAME: ADAPTER;` to this list. Users then choose it by its
// `name` in evalbox.toml. The few that `--adapter` also offers are listed in cli/flags/run.rs.
adapters! {
    command: ADAPTER;
    claude: ADAPTER;
    codex: ADAPTER;
    anthropic: ADAPTER;
    openai: ADAPTER;
    sarif: ADAPTER;
    compris: ADAPTER;
    controls: SILENT, PARROT, SHOTGUN, REFERENCE;
}
