//! The tests that need large tools. `scripts/test.sh --all` installs those, and runs these tests.
//!
//! Without `--all`, that script lists each file of this folder as left out, and describes it by its
//! first line.

mod agents;
mod browser;
mod environments;
mod images;
mod javascript_runners;
mod maven;
mod outside_tools;
mod runners;
mod same_requests;
mod slurm;
#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "the light tier uses the rest")]
mod support;
mod swe_bench;
mod toolchains;

use std::path::PathBuf;

/// The path of something that `scripts/setup.sh --all` installs.
fn tool(path: &str) -> PathBuf {
    let usual = || dirs::cache_dir().unwrap().join("evalbox-tools");
    let path = std::env::var_os("EVALBOX_TOOLS")
        .map_or_else(usual, PathBuf::from)
        .join(path);
    assert!(
        path.exists(),
        "{} is missing: run scripts/setup.sh --all",
        path.display()
    );
    path
}
