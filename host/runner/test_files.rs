//! Recognises tests and their settings by the conventions of test runners.

use std::sync::LazyLock;

use regex::Regex;

use crate::corpus::path::{file_name, parents};
use crate::corpus::tree::Tree;

const TEST_DIRS: [&str; 5] = ["test", "tests", "testdata", "__tests__", "spec"];
/// Files that only configure pytest.
pub const PYTEST_FILES: [&str; 5] = [
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
];

/// Guesses from its path whether a file is a test or belongs to one.
///
/// Where the name is ambiguous, the file's text decides. `trees` are searched for it.
pub fn looks_like_test(path: &str, trees: &[&Tree]) -> bool {
    let name = file_name(path).to_lowercase();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| stem.ends_with(ending));
    stem.starts_with("test_")
        || ["test", "tests"].contains(&stem)
        || ends_with_any(&[".test", ".spec"])
        || parents(path).any(|dir| TEST_DIRS.contains(&file_name(dir)))
        // Ordinary code can have such a name too, as `t_test.py` does.
        || (ends_with_any(&["_test", "_tests", "-test"]) && contains_test_code(path, trees))
}

/// Whether a file is named as runners expect a test to be, and defines one. The runners of
/// JavaScript also take any name in their folder, as in `test/router.js`.
pub fn is_test_file(path: &str, tree: &Tree) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(test_.*|test-.*|tests?|.*[._-](tests?|spec)|.*Tests?)\.\w+$").unwrap()
    });
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        let calls = r"\b(test|it|describe)(\.\w+)?\(\s*[\x22'`]|node:test|^\s*assert\w*[(.]";
        let functions = r"\bdef (test|pytest_)|TestCase|^import pytest|^assert |#\[test\]|@Test";
        Regex::new(&format!("(?m){calls}|{functions}")).unwrap()
    });
    let defines_test = || {
        let file = tree.get(path);
        file.is_some_and(|file| file.has_text(|text| DEFINITION.is_match(text)))
    };
    static IN_SCRIPT_FOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|/)(tests?|__tests__|spec)/.*\.[cm]?[jt]sx?$").unwrap());
    static SCRIPT_DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^\s*(await )?(test|it|describe|suite|tape?)(\.\w+)?\(\s*[\x22\x27`]")
            .unwrap()
    });
    let is_script_test = || {
        let file = tree.get(path).filter(|_| IN_SCRIPT_FOLDER.is_match(path));
        file.is_some_and(|file| file.has_text(|text| SCRIPT_DEFINITION.is_match(text)))
    };
    is_built_only_for_tests(path, tree)
        || (NAME.is_match(file_name(path)) && defines_test())
        || is_script_test()
}

/// Whether a file of Go or Rust holds nothing but tests, so that no source can depend on it.
pub fn is_built_only_for_tests(path: &str, tree: &Tree) -> bool {
    static MODULE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|/)(tests?/.*|(\w+_)?tests?|test_\w+)\.rs$").unwrap());
    static TEST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^( *)#\[(\w+::)*test[\](]").unwrap());
    // In source, tests are indented within a module of their own.
    let holds_tests = |text: &str| {
        let is_source = parents(path).any(|dir| file_name(dir) == "src");
        TEST.captures_iter(text)
            .any(|found| !is_source || found[1].is_empty())
    };
    let file = || {
        tree.get(path)
            .filter(|_| path.ends_with(".rs") && MODULE.is_match(path))
    };
    path.ends_with("_test.go") || file().is_some_and(|file| file.has_text(holds_tests))
}

fn contains_test_code(path: &str, trees: &[&Tree]) -> bool {
    const SIGNS: [&str; 5] = ["assert", "def test", "testing", "expect(", "test("];
    trees.iter().filter_map(|tree| tree.get(path)).any(|file| {
        let bytes = file.load();
        let text = String::from_utf8_lossy(&bytes);
        SIGNS.iter().any(|sign| text.contains(sign))
    })
}

/// Whether some code or manifest has a string that is this name, or a path that starts with it.
pub fn names_package(text: &str, name: &str) -> bool {
    let quotes = ['"', '\'', '`'];
    text.match_indices(name).any(|(start, _)| {
        let after = &text[start + name.len()..];
        text[..start].ends_with(quotes) && (after.starts_with(quotes) || after.starts_with('/'))
    })
}

/// The lines of an INI or TOML file that lie under a heading with `pytest` in it.
pub fn pytest_sections(file: &[u8]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut in_section = false;
    for line in String::from_utf8_lossy(file).lines() {
        if line.starts_with('[') {
            in_section = line.contains("pytest");
        }
        if in_section && !line.trim().is_empty() {
            lines.push(line.to_owned());
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_known_by_its_path_or_else_by_its_text() {
        let tree = Tree::of(&[("t_test.py", "def t(): pass"), ("a_test.py", "assert a")]);
        for (path, expected) in [
            ("test_a.py", true),
            ("src/a.spec.ts", true),
            ("pkg/testdata/input.txt", true),
            ("a_test.py", true),
            ("t_test.py", false),
            ("latest/contest.py", false),
        ] {
            assert_eq!(looks_like_test(path, &[&tree]), expected, "{path}");
        }
    }

    #[test]
    fn a_script_in_a_runners_folder_is_a_test_if_it_defines_one() {
        let suite = "describe(\"res\", function () {})";
        let tree = Tree::of(&[
            ("test/res.send.js", suite),
            ("test/format.js", "exports.ok = (text) => /a/.test(\"a\")"),
            ("lib/res.js", suite),
        ]);
        let tests = tree.paths().filter(|path| is_test_file(path, &tree));
        assert_eq!(
            Vec::from_iter(tests.map(|path| path.as_str())),
            ["test/res.send.js"]
        );
    }

    #[test]
    fn a_rust_file_that_holds_only_tests_is_told_from_source_with_tests() {
        let (bare, within) = (
            "#[test]\nfn a() {}",
            "mod tests {\n    #[test]\n    fn a() {}\n}",
        );
        for (path, text, expected) in [
            ("url/tests/unit.rs", within, true),
            ("src/parser/tests.rs", bare, true),
            ("src/tests/parser.rs", bare, true),
            ("src/t_test.rs", within, false),
            ("src/parser.rs", bare, false),
        ] {
            let tree = Tree::of(&[(path, text)]);
            assert_eq!(is_built_only_for_tests(path, &tree), expected, "{path}");
        }
    }

    #[test]
    fn only_the_sections_of_pytest_are_kept() {
        let file = b"[project]\na = 1\n[tool.pytest]\nb = 2\n\n[tool.ruff]\nc = 3\n";
        assert_eq!(pytest_sections(file), ["[tool.pytest]", "b = 2"]);
    }
}
