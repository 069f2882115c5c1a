//! evalbox checks evaluation cases, and measures reviewers on them. See `docs/architecture.md`.

mod adapters;
mod adjudicate;
mod attempt;
mod audit;
mod author;
mod base;
mod census;
mod cli;
mod cluster;
mod corpus;
mod gate;
mod grade;
mod import;
mod judge;
mod ledger;
mod oracle;
mod proxy;
mod report;
mod run;
mod sandbox;
mod select;
mod solve;
mod stats;
mod wasm;
mod watch;

fn main() -> std::process::ExitCode {
    cli::main()
}
