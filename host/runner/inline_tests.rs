//! Rust keeps unit tests in the source file that they test, which an agent must be free to edit.
//!
//! So the oracle holds the tests of `NAME.rs` apart, as `NAME.rs.tests`. Before the tests run, they
//! take the place of whatever tests the file then has.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::{Node, Parser};

use crate::corpus::tree::{Entry, Tree};

/// Added to the name of a source file.
pub const SUFFIX: &str = ".tests";

/// The source file whose tests this file holds, if it is such a file.
pub fn source_of(path: &str) -> Option<&str> {
    path.strip_suffix(SUFFIX)
        .filter(|source| source.ends_with(".rs"))
}

/// The tests at the top level of a source file, with whatever else is compiled only for them.
pub fn tests_in(source: &str) -> String {
    test_ranges(source)
        .into_iter()
        .map(|range| &source[range])
        .collect()
}

/// The source file with `tests` in the place of its own. What both have stays where it is, and the
/// rest goes last among the tests, after any macro that it may use.
pub fn with_tests(source: &str, tests: &str) -> String {
    fn items(text: &str) -> Vec<(&str, Range<usize>)> {
        let ranges = test_ranges(text).into_iter();
        Vec::from_iter(ranges.map(|range| (text[range.clone()].trim(), range)))
    }
    let (own, given) = (items(source), items(tests));
    let [in_own, in_given] =
        [&own, &given].map(|items| BTreeSet::from_iter(items.iter().map(|it| it.0)));
    let shared = &in_own & &in_given;
    let mut rest = tests.to_owned();
    for (_, range) in given
        .iter()
        .rev()
        .filter(|(item, _)| shared.contains(*item))
    {
        rest.replace_range(range.clone(), "");
    }
    let mut text = source.to_owned();
    let end = own
        .last()
        .map_or(source.trim_end().len(), |(_, last)| last.end);
    text.insert_str(end, &rest);
    for (_, range) in own.iter().rev().filter(|(item, _)| !shared.contains(*item)) {
        text.replace_range(range.clone(), "");
    }
    text
}

/// Puts each file of tests into its source file.
pub fn put_back(mut tree: Tree) -> Tree {
    let paths = Vec::from_iter(
        tree.paths()
            .filter(|path| source_of(path).is_some())
            .cloned(),
    );
    for path in paths {
        let tests = tree.remove(&path);
        let source = source_of(&path).expect("it was chosen for that");
        let text = tree.get(source).and_then(Entry::text);
        if let Some((text, tests)) = text.zip(tests.as_ref().and_then(Entry::text)) {
            let merged = Entry::file(with_tests(text, &format!("\n{tests}\n")));
            // If it does not fit, the source is removed, and the tests then cannot pass.
            tree.remove(source);
            let _ = tree.insert_at(source, merged);
        }
    }
    tree
}

/// Each range starts where the item before it ends, and so holds the test's attributes and comments.
fn test_ranges(source: &str) -> Vec<Range<usize>> {
    let mut parser = Parser::new();
    let language = tree_sitter_rust::LANGUAGE.into();
    parser.set_language(&language).expect("the grammar fits");
    let Some(syntax) = parser.parse(source, None) else {
        return Vec::new();
    };
    let mut ranges = Vec::new();
    let mut start = 0;
    let mut is_marked = false;
    for node in syntax.root_node().children(&mut syntax.walk()) {
        match node.kind() {
            "attribute_item" => is_marked |= marks_test(&source[node.byte_range()]),
            "line_comment" | "block_comment" if node.child_by_field_name("inner").is_none() => {}
            _ => {
                let end = source[..node.end_byte()].trim_end().len();
                if is_marked && !names_other_file(node) {
                    ranges.push(start..end);
                }
                (start, is_marked) = (end, false);
            }
        }
    }
    ranges
}

fn marks_test(attribute: &str) -> bool {
    let attribute = attribute.replace(char::is_whitespace, "");
    ["#[test]", "#[cfg(test)]"].contains(&attribute.as_str())
        || attribute.starts_with("#[cfg(all(test,")
        || attribute.contains("::test]")
        || attribute.contains("::test(")
}

fn names_other_file(node: Node) -> bool {
    node.kind() == "mod_item" && node.child_by_field_name("body").is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "//! A crate.\n#[cfg(test)]\nmod helpers;\nfn f() {}";
    const OLD: &str = "\n\n/// Tests.\n#[cfg(test)]\nmod tests { const S: &str = \"}\"; }";
    const NEW: &str = "\n\n#[test]\n#[ignore]\nfn g() {}";

    #[test]
    fn tests_are_taken_out_and_put_in_and_the_code_stays() {
        let source = format!("{CODE}{OLD}\n");
        assert_eq!(tests_in(&source), OLD);
        assert_eq!(with_tests(&source, NEW), format!("{CODE}{NEW}\n"));
        assert_eq!(with_tests(&source, ""), format!("{CODE}\n"));
        assert_eq!(with_tests(&format!("{CODE}\n"), OLD), source);
    }

    #[test]
    fn an_import_for_tests_goes_with_them_and_other_tests_stay_in_place() {
        let (import, last) = ("\n#[cfg(test)]\nuse a::b;", "\n#[test]\nfn h() {}");
        let old = format!("use c;{NEW}\nfn f() {{}}{OLD}\n");
        let new = format!("use c;{import}{NEW}\nfn f() {{}}{OLD}{last}\n");
        assert_eq!(tests_in(&new), format!("{import}{NEW}{OLD}{last}"));
        assert_eq!(with_tests(&new, &tests_in(&old)), old);
        assert_eq!(
            with_tests(&old, &tests_in(&new)),
            format!("use c;{NEW}\nfn f() {{}}{OLD}{import}{last}\n")
        );
    }

    #[test]
    fn the_oracles_tests_replace_an_agents() {
        let source = format!("{CODE}{OLD}");
        let tree = put_back(Tree::of(&[
            ("a.rs", &source),
            ("a.rs.tests", NEW),
            ("gone.rs.tests", NEW),
        ]));
        assert_eq!(tree, Tree::of(&[("a.rs", &format!("{CODE}\n{NEW}\n"))]));
    }
}
