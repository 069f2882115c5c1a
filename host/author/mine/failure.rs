//! Tells whether a check fails in the same way at two commits.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::head;

/// A line of a stack trace, or of a runner's own output.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"^\s*(at |File "|❯ |\d+: |goroutine |created by |=== |note: |/\S+:\d+|\S+\(.*\)$)"#,
    )
    .unwrap()
});
/// What differs between commits or runs, though the failure is the same.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"0x[0-9a-fA-F]+|[\w./-]+\.\w+:\d+(:\d+)?:?|\([\d.]+m?s\)|/tmp\S*",
        r"|(127\.0\.0\.1|localhost):\d+|thread '[^']*'( \(\d+\))?",
    ))
    .unwrap()
});
/// What runtimes say when a test asks for something that the code does not have.
static LACKS_FEATURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"ImportError|ModuleNotFoundError|module '[^']*' has no attribute|unexpected keyword argument",
        r"|is not a (function|constructor)|Cannot find module|does not provide an export",
    ))
    .unwrap()
});

/// What a failed check says, without its stack, line numbers, addresses and times.
pub fn symptom(message: &str) -> String {
    head(&said_lines(message).join(" "), 600)
}

/// The line of a failure that says most, with the values that follow it, but with no diff of them.
pub fn headline(message: &str) -> String {
    let is_filler = |line: &String| {
        line == "panicked at" || line == "Error Trace:" || line.starts_with("--- FAIL")
    };
    let mut lines = said_lines(message).into_iter().filter(|it| !is_filler(it));
    let mut text = lines.next().unwrap_or_default();
    for line in lines {
        if !text.ends_with(':') && !line.starts_with("left:") && !line.starts_with("right:") {
            break;
        }
        text = format!("{text} {line}");
    }
    text.trim_start_matches("AssertionError: ").to_owned()
}

fn said_lines(message: &str) -> Vec<String> {
    // pytest quotes source code, and marks the lines of the error itself.
    let marked = message.lines().filter_map(|line| line.strip_prefix("E  "));
    let mut lines: Vec<&str> = marked.map(str::trim).collect();
    lines.retain(|line| !line.starts_with("+ "));
    if lines.is_empty() {
        let is_said = |line: &&str| !FRAME.is_match(line) || line.contains(": ");
        lines = message.lines().filter(is_said).collect();
        lines.retain(|line| !line.trim_start().starts_with("at ") && !line.starts_with("note: "));
    }
    let lines = lines.iter().map(|line| INCIDENTAL.replace_all(line, ""));
    let lines = lines.map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    lines.filter(|line| !line.is_empty()).take(6).collect()
}

/// Whether tests do not load because something that they import is not there.
pub fn lacks_module(output: &str) -> bool {
    let signs = [
        "Cannot find module",
        "Cannot find package",
        "No module named",
        "no required module provides package",
    ];
    signs.iter().any(|sign| output.contains(sign))
}

/// Whether a check fails because it uses a name that does not exist yet.
pub fn lacks_feature(message: &str) -> bool {
    LACKS_FEATURE.is_match(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_times_and_stacks_are_no_part_of_a_symptom() {
        for (message, expected) in [
            (
                "def test():\n>  assert cap(500) == 100\nE   assert 500 == 100\nE    +  where 500 = <f at 0x7f>\n\na.py:3: X",
                "assert 500 == 100",
            ),
            (
                "AssertionError: 5941 !== 6000\n    at done (lib/route.js:12:3)",
                "AssertionError: 5941 !== 6000",
            ),
            (
                "=== RUN TestA\n    a_test.go:40: got \"/hi\"\n--- FAIL: TestA (0.01s)",
                "got \"/hi\" --- FAIL: TestA",
            ),
            (
                "thread 'a' (7) panicked at src/a.rs:9:5:\nshift overflow\nnote: run with",
                "panicked at shift overflow",
            ),
        ] {
            assert_eq!(symptom(message), expected);
        }
    }

    #[test]
    fn a_headline_has_the_values_and_no_diff() {
        let python = "E   AssertionError: assert 'a' == 'b'\nE     - b\nE     ? ^";
        assert_eq!(headline(python), "assert 'a' == 'b'");
        let rust = "thread 'a' panicked at a.rs:9:5:\nassertion failed\n  left: 0\n right: 1";
        assert_eq!(headline(rust), "assertion failed left: 0 right: 1");
    }
}
