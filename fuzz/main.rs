//! Runs the fuzz target that `FUZZ_TARGET` names under libFuzzer. `scripts/fuzz.sh` starts it.

#![no_main]

use std::sync::LazyLock;

use evalbox::fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let chosen = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET names a target");
    let found = TARGETS.iter().find(|(name, _)| *name == chosen);
    found.expect("host/fuzz.rs lists the target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
