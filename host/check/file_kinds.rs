//! Tells a project's source from its tests and its other files, by their paths.

use crate::corpus::path::{extension, file_name, parents};
use crate::runner::test_files::looks_like_test;

const SOURCE_EXTENSIONS: [&str; 11] = [
    "py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "rs", "go",
];
/// Folders whose code is not the product.
const OTHER_FOLDERS: [&str; 11] = [
    "doc",
    "docs",
    "example",
    "examples",
    "_examples",
    "bench",
    "benches",
    "benchmarks",
    "vendor",
    "node_modules",
    ".github",
];
const PROSE_EXTENSIONS: [&str; 5] = ["md", "mdx", "rst", "adoc", "markdown"];
const CHANGELOGS: [&str; 5] = ["changes", "changelog", "history", "news", "releases"];
const ENTRY_EXTENSIONS: [&str; 7] = ["md", "rst", "txt", "bugfix", "fix", "feature", "misc"];

pub fn is_code(path: &str) -> bool {
    SOURCE_EXTENSIONS.contains(&extension(path))
}

fn is_aside(path: &str) -> bool {
    parents(path).any(|folder| OTHER_FOLDERS.contains(&file_name(folder)))
}

/// Whether a file is a test, or a helper or data of the tests.
pub fn is_test(path: &str) -> bool {
    (is_surely_test(path) || path.ends_with("_test.py")) && !is_aside(path)
}

fn is_surely_test(path: &str) -> bool {
    looks_like_test(path, &[]) || path.ends_with("_test.go") || file_name(path) == "conftest.py"
}

/// Whether a file is the product's own code. One such as `t_test.py` may be that or a test.
pub fn is_source(path: &str) -> bool {
    is_code(path) && !is_surely_test(path) && !is_aside(path)
}

/// Whether a file is plain text or markup, and its name starts with one of these words.
fn is_text_named(path: &str, words: &[&str]) -> bool {
    let name = file_name(path).to_lowercase();
    let extension = extension(&name);
    (PROSE_EXTENSIONS.contains(&extension) || ["", "txt"].contains(&extension))
        && words.contains(&name.split(['.', '-', '_']).next().unwrap_or(&name))
}

/// Whether a file is a changelog, or one of the entries that some projects keep in a folder.
pub fn is_changelog(path: &str) -> bool {
    let holds_entries = |folder: &str| {
        let name = file_name(folder).trim_start_matches('.').to_lowercase();
        ["change", "news", "release"]
            .iter()
            .any(|start| name.starts_with(start))
    };
    let is_entry = ENTRY_EXTENSIONS.contains(&extension(path)) && parents(path).any(holds_entries);
    is_entry || is_text_named(path, &CHANGELOGS)
}

/// Whether a file is only for people to read, and so holds no defect that a test could show.
pub fn is_prose(path: &str) -> bool {
    PROSE_EXTENSIONS.contains(&extension(path).to_lowercase().as_str())
        || is_changelog(path)
        || is_text_named(path, &["readme"])
}

/// Whether a line of code says something, unlike a comment, a blank line or a lone bracket.
pub fn is_statement(line: &str) -> bool {
    let line = line.trim();
    let is_comment = ["#", "//", "/*", "* ", "\"\"\""]
        .iter()
        .any(|mark| line.starts_with(mark));
    !is_comment && line.chars().any(char::is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changelog_may_be_a_folder_of_entries() {
        for (path, expected) in [
            ("news/508.bugfix.md", true),
            (".changeset/red-cats.md", true),
            ("docs/changelog.d/12.bugfix", true),
            ("news/views.py", false),
            ("docs/usage.md", false),
        ] {
            assert_eq!(is_changelog(path), expected, "{path}");
        }
    }

    #[test]
    fn each_file_is_source_or_a_test_or_neither() {
        for (path, source, test) in [
            ("src/history.py", true, false),
            ("t_test.py", true, true),
            ("mux_test.go", false, true),
            ("test/fixtures/a.json", false, true),
            ("data/history.json", false, false),
            ("docs/conf.py", false, false),
            ("examples/a/test/a.js", false, false),
            ("CHANGES.rst", false, false),
        ] {
            assert_eq!((is_source(path), is_test(path)), (source, test), "{path}");
            assert_eq!(is_prose(path), path == "CHANGES.rst");
        }
    }
}
