//! Looks for signs that a defect shows only with something that came after its change.

use std::sync::LazyLock;

use regex::Regex;

use super::code::STRING;
use super::fairness::MANIFESTS;
use super::location::source_edits;
use crate::check::file_kinds::is_source;
use crate::corpus::path::{extension, file_name};
use crate::corpus::tree::Tree;

/// The files in which a project says which versions it supports and tests.
const SETTINGS_EXTENSIONS: [&str; 5] = ["yml", "yaml", "toml", "ini", "cfg"];

static LANGUAGE_VERSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:go|c?python|pypy|node(?:\.?js)?|rust) ?v?(\d+(?:\.\d+)?)\b").unwrap()
});

fn any_file_has(tree: &Tree, is_wanted: impl Fn(&str) -> bool, text: &str) -> bool {
    let mut files = tree.iter().filter(|(path, _)| is_wanted(path));
    files.any(|(_, file)| file.has_text(|all| all.contains(text)))
}

/// A version of the language that the fix's title names, and that the project did not know at the
/// change. `said` is the change's message.
pub fn later_language<'a>(title: &'a str, said: &str, candidate: &Tree) -> Option<&'a str> {
    let is_settings = |path: &str| {
        SETTINGS_EXTENSIONS.contains(&extension(path)) || MANIFESTS.contains(&file_name(path))
    };
    let is_known =
        |version| said.contains(version) || any_file_has(candidate, is_settings, version);
    let mut named = LANGUAGE_VERSION.captures_iter(title).map(|it| it.extract());
    let (name, _) = named.find(|(_, [version])| !is_known(*version))?;
    Some(name)
}

/// A string that the fix and its `tests` both use, and that the source came to have only after the
/// change. `fixed` is the candidate with the fix, and `later` is the tree that the fix was made for.
pub fn later_string<'a>(
    candidate: &Tree,
    fixed: &'a Tree,
    later: &Tree,
    tests: &Tree,
) -> Option<&'a str> {
    let edits = source_edits(candidate, fixed);
    let lines = edits.iter().flat_map(|edit| edit.added(fixed));
    let mut strings = lines.flat_map(|line| STRING.find_iter(line).map(|it| it.as_str()));
    strings.find(|quoted| {
        let text = &quoted[1..quoted.len() - 1];
        any_file_has(tests, |_| true, text)
            && !any_file_has(candidate, is_source, text)
            && any_file_has(later, is_source, quoted)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_later_unless_the_change_or_its_settings_name_it() {
        let tree = Tree::of(&[(".travis.yml", "go: [1.14]\n"), ("a.go", "x := 1.17\n")]);
        for (title, said, expected) in [
            ("Fix a panic under Go 1.17+", "", Some("Go 1.17")),
            ("Fix a panic under Go 1.17+", "Use 1.17's API", None),
            ("Fix a panic under go1.14", "", None),
            ("Fix sizes that go above 17", "", None),
        ] {
            assert_eq!(later_language(title, said, &tree), expected, "{title}");
        }
    }

    #[test]
    fn a_string_is_later_if_it_came_between_the_change_and_the_fix() {
        let is_later = |at_change: &str, before_fix: &str, test: &str| {
            let state = |own: &str, other: &str| Tree::of(&[("a.py", own), ("b.py", other)]);
            let fixed = state("f(text.strip('~~'))\n", at_change);
            let [candidate, later] = [at_change, before_fix].map(|it| state("f(text)\n", it));
            let tests = Tree::of(&[("test_a.py", test)]);
            later_string(&candidate, &fixed, &later, &tests).is_some()
        };
        let (mark, test) = ("MARK = '~~'\n", "show('~~a')\n");
        assert!(is_later("", mark, test));
        assert!(!is_later(mark, mark, test));
        assert!(!is_later("", "", test));
        assert!(!is_later("", mark, "show('a')\n"));
    }
}
