//! Fuzz targets for the parsers that evalbox has of its own.
//!
//! Each takes any bytes, and panics if the parser panics or breaks one of its promises.

use std::path::Path;

use crate::corpus::patch::{self, Patch};
use crate::corpus::tree::{Entry, Tree};
use crate::executor::protocol::answer::{Answer, MAX_FINDINGS, Reply};
use crate::isolate::wasm::{CheckStatus, vfs_fuzz};
use crate::runner::results;

pub type Target = fn(&[u8]);

/// Each target's name is also its folder in `fuzz/inputs/`.
pub const TARGETS: [(&str, Target); 4] = [
    ("diff", diff),
    ("answer", answer),
    ("test-output", test_output),
    ("vfs", vfs_fuzz::run_script),
];

/// Any tree that a diff gives, and any file content, can be written as a diff and read back.
fn diff(input: &[u8]) {
    let before = Tree::of(&[("f", "one\ntwo\nthree\n"), ("dir/g", "no newline")]);
    if let Ok(patch) = Patch::parse(input.to_vec().into(), Path::new("input")) {
        for file in &patch.files {
            assert_eq!(file.edits().len(), file.hunks.len());
        }
        if let Ok(after) = patch.apply(&before) {
            assert_round_trip(&before, &after);
        }
    }
    let (old, new) = input.split_at(input.len() / 2);
    let [old, new] = [old, new].map(|content| {
        let mut tree = Tree::default();
        tree.insert_at("f", Entry::file(content.to_vec())).unwrap();
        tree
    });
    assert_round_trip(&old, &new);
}

fn assert_round_trip(old: &Tree, new: &Tree) {
    if old != new {
        let written = Patch::parse(patch::between(old, new).into(), Path::new("written"));
        assert_eq!(written.unwrap().apply(old).unwrap(), *new);
    }
}

/// An answer that was accepted is within the limits, and reads the same once it is written out.
fn answer(input: &[u8]) {
    let Ok(answer) = Reply::read(input).answer else {
        return;
    };
    assert!(answer.findings.len() <= MAX_FINDINGS);
    assert!(Answer::from_stored(input).is_ok());
    let written = serde_json::to_string(&answer).unwrap();
    let again = Reply::read(written.as_bytes()).answer.unwrap();
    assert_eq!(serde_json::to_string(&again).unwrap(), written);
}

/// No output can make a command that failed count as holding, or hold with no test passed.
fn test_output(input: &[u8]) {
    let output = String::from_utf8_lossy(input);
    let files = [("results.xml".to_owned(), input.to_vec())];
    for status in [0, 1] {
        let printed = results::of_output(&output, status, "check");
        for trial in [printed, results::of_files(&files, "", status)] {
            let trial = trial.with_inferred_error();
            if trial.holds() {
                let totals = trial.totals();
                assert_eq!(status, 0);
                assert!(totals.passed > 0 && totals.failed == 0);
                assert_eq!(trial.count(CheckStatus::NotRun), 0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The inputs are the fuzzer's starting points, and every input that once made a target fail.
    #[test]
    fn every_kept_input_passes_its_target() {
        let inputs = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs");
        for (name, target) in TARGETS {
            let files: Vec<_> = inputs.join(name).read_dir().unwrap().collect();
            assert!(!files.is_empty(), "{name} has no inputs");
            for file in files {
                let path = file.unwrap().path();
                let input = std::fs::read(&path).unwrap();
                let result = std::panic::catch_unwind(|| target(&input));
                assert!(result.is_ok(), "{} fails", path.display());
            }
        }
    }
}
