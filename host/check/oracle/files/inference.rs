//! Infers the test support of a case that declares none, from which files use which.
//!
//! A name only raises a suspicion. A file that the project's own code uses is source, and so is a
//! file that is all that the tests could be testing.

use std::sync::LazyLock;

use regex::Regex;

use super::references::{References, is_code, load_text, module};
use super::{OracleFiles, Role};
use crate::corpus::path::{extension, file_name, is_within, parents};
use crate::runner::test_files::is_test_file;

/// Folders of these names are for tests.
const TEST_FOLDERS: [&str; 8] = [
    "tests",
    "_test",
    "testdata",
    "test_data",
    "test-data",
    "__tests__",
    "__snapshots__",
    "__fixtures__",
];
/// Folders of these names are for tests only if they hold some.
const AMBIGUOUS_FOLDERS: [&str; 6] = ["test", "spec", "specs", "testing", "t", "e2e"];

static EXPECTED_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(^|[/_.-])(golden|expected|want|fixture|snap|snapshot)s?($|[/_.-])").unwrap()
});
static HELPER_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)helper|harness|support|mock|fake|testutil|testlib|assert").unwrap()
});
static IMPORTS_FRAMEWORK: LazyLock<Regex> = LazyLock::new(|| {
    let python = r"^\s*(import|from) (pytest|unittest)\b";
    let others = r#"["'](node:test|vitest|chai|@jest/globals|ava)["']|^\s*(import )?"testing"$"#;
    Regex::new(&format!("(?m){python}|{others}")).unwrap()
});
static ASSERTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(^|:)\s*assert\b|\bassert\w*[(.!]|AssertionError").unwrap());
static GIVES_VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(return|yield) +[^\s;]|\bclass |\bprint|->").unwrap());

impl OracleFiles<'_> {
    /// The role of a file that the oracle does not name.
    pub(super) fn infer(&self, path: &str) -> Role {
        if self.scripts.makefiles.contains(path) {
            return Role::Unsure;
        }
        if self.editable.contains(path) || self.is_used_by_source(path) {
            return Role::Source;
        }
        let is_used = self.is_used_by_tests(path);
        let is_for_tests = self.is_in_folder_named_for_tests(path);
        let is_tested = || self.has_namesake_test(path) || self.is_only_subject(path);
        if is_used && !is_for_tests && is_tested() {
            return Role::Source;
        }
        if self.is_in_test_folder(path) || is_test_file(path, &self.tree) {
            return Role::Support;
        }
        if !is_used {
            return Role::Source;
        }
        if EXPECTED_NAME.is_match(path) || self.only_checks(path) {
            Role::Support
        } else if self.changed.contains(path) {
            Role::Source
        } else if !is_code(path, &self.tree) || HELPER_NAME.is_match(path) || self.is_apart(path) {
            Role::Unsure
        } else {
            Role::Source
        }
    }

    /// Whether a file that uses others does so for the tests.
    fn is_test_side(&self, path: &str) -> bool {
        if let Some(known) = self.test_side.borrow().get(path) {
            return *known;
        }
        let found = path == References::COMMANDS
            || self.is_named(path)
            || file_name(path) == "conftest.py"
            || is_test_file(path, &self.tree)
            || self.is_in_test_folder(path)
            || self.only_checks(path);
        self.test_side.borrow_mut().insert(path.into(), found);
        found
    }

    pub(super) fn users(&self, path: &str) -> impl Iterator<Item = &str> {
        let users = self.references().users(path, is_code(path, &self.tree));
        users.into_iter()
    }

    pub(super) fn is_used_by_source(&self, path: &str) -> bool {
        // Source that names a folder of tests, as a `setup.py` may, does not use all that is in it.
        let is_exact = is_code(path, &self.tree) || self.is_in_test_folder(path);
        let users = self.references().users(path, is_exact);
        users.iter().any(|user| !self.is_test_side(user))
    }

    pub(super) fn is_used_by_tests(&self, path: &str) -> bool {
        self.users(path).any(|user| self.is_test_side(user))
    }

    /// Whether the file's text shows that it is there to check other code.
    pub(super) fn only_checks(&self, path: &str) -> bool {
        let text = &load_text(&self.tree, path);
        let is_helper = || HELPER_NAME.is_match(file_name(path)) || !GIVES_VALUE.is_match(text);
        is_code(path, &self.tree)
            && (IMPORTS_FRAMEWORK.is_match(text) || (ASSERTS.is_match(text) && is_helper()))
    }

    /// Inside a package, even a folder called `tests` may hold source, if it holds no test.
    fn is_in_folder_named_for_tests(&self, path: &str) -> bool {
        let mut named = parents(path).filter(|dir| TEST_FOLDERS.contains(&file_name(dir)));
        named.any(|dir| {
            !dir.ends_with("/tests")
                || !is_code(path, &self.tree)
                || self.folders_with_tests().contains(dir)
        })
    }

    fn is_in_test_folder(&self, path: &str) -> bool {
        self.is_in_folder_named_for_tests(path)
            || parents(path).any(|dir| {
                let name = file_name(dir);
                (AMBIGUOUS_FOLDERS.contains(&name) && self.folders_with_tests().contains(dir))
                    || self.listed_folders().iter().any(|listed| listed == dir)
            })
    }

    /// Whether the tests could be testing nothing but this file, or the files beside it.
    fn is_only_subject(&self, path: &str) -> bool {
        let is_other_source =
            |other: &str| other != path && is_code(other, &self.tree) && !self.is_test_side(other);
        // Compiled languages reach their code without naming its files.
        let is_reached = |other: &str| {
            !is_scripting(other) || self.changed.contains(other) || self.is_used_by_tests(other)
        };
        let mut others = self.tree.paths();
        if others.any(|other| is_other_source(other) && is_reached(other)) {
            return false;
        }
        // The tests may also run source in a way that cannot be read, or source yet to be written.
        let is_helper = HELPER_NAME.is_match(file_name(path));
        let is_suspect = EXPECTED_NAME.is_match(path)
            || (self.is_in_test_folder(path) && (is_helper || !is_code(path, &self.tree)))
            || (is_helper && self.only_checks(path));
        !is_suspect
    }

    /// Whether a test is named after the file, as `test_helpers.py` is after `helpers.py`.
    fn has_namesake_test(&self, path: &str) -> bool {
        let (_, name) = module(path);
        let names = [
            format!("test_{name}."),
            format!("{name}_test."),
            format!("{name}.test."),
        ];
        is_code(path, &self.tree)
            && self
                .users(path)
                .any(|user| names.iter().any(|name| file_name(user).starts_with(name)))
    }

    /// Whether the code under test is known, and this module has no link to any source.
    fn is_apart(&self, path: &str) -> bool {
        let known = if self.changed.is_empty() {
            &self.fixed
        } else {
            &self.changed
        };
        let uses_source = || {
            let mut code = self.tree.paths().filter(|other| is_code(other, &self.tree));
            code.any(|other| self.users(other).any(|user| user == path))
        };
        is_scripting(path) && !known.is_empty() && !known.contains(path) && !uses_source()
    }

    /// Whether the tests in a folder use code outside it, so that it need not hold their subject.
    pub(super) fn tests_code_elsewhere(&self, dir: &str) -> bool {
        let mut outside = self.tree.paths().filter(|path| !is_within(path, dir));
        let holds_subject = |path: &String| is_within(path, dir);
        let all_changed_within = !self.changed.is_empty() && self.changed.iter().all(holds_subject);
        !all_changed_within
            && !self.editable.iter().any(holds_subject)
            && outside.any(|path| {
                is_code(path, &self.tree)
                    && self
                        .users(path)
                        .any(|user| is_within(user, dir) && is_test_file(user, &self.tree))
            })
    }
}

/// Whether the file is in a language where code must name each file that it uses.
fn is_scripting(path: &str) -> bool {
    ["py", "js", "mjs", "cjs", "ts", "sh"].contains(&extension(path))
}
