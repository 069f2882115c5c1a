//! Recognises tests and their settings by the conventions of test runners.

use crate::corpus::path::{file_name, parents};
use crate::corpus::tree::Tree;

const TEST_DIRS: [&str; 5] = ["test", "tests", "testdata", "__tests__", "spec"];
pub const PYTEST_FILES: [&str; 5] = [
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
];

/// Goes by the conventions of test runners. `trees` are where the file may be.
pub fn looks_like_test(path: &str, trees: &[&Tree]) -> bool {
    let name = file_name(path).to_lowercase();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    // Code can have such a name too, as `t_test.py` does.
    let asserts = || {
        let files = trees.iter().filter_map(|tree| tree.get(path));
        files
            .map(|file| String::from_utf8_lossy(file.bytes()))
            .any(|text| {
                ["assert", "def test", "testing", "expect(", "test("]
                    .iter()
                    .any(|sign| text.contains(sign))
            })
    };
    stem.starts_with("test_")
        || ["test", "tests"].contains(&stem)
        || [".test", ".spec"].iter().any(|end| stem.ends_with(end))
        || parents(path).any(|dir| TEST_DIRS.contains(&file_name(dir)))
        || (["_test", "_tests", "-test"]
            .iter()
            .any(|end| stem.ends_with(end))
            && asserts())
}

/// The lines of an INI or TOML file that lie under a heading with `pytest` in it.
pub fn pytest_sections(file: &[u8]) -> Vec<String> {
    let mut inside = false;
    let text = String::from_utf8_lossy(file);
    let lines = text.lines().filter(|line| {
        if line.starts_with('[') {
            inside = line.contains("pytest");
        }
        inside && !line.trim().is_empty()
    });
    lines.map(str::to_owned).collect()
}
