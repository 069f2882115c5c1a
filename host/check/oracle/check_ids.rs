//! Takes check ids apart, so that they can be compared although parts of them vary.

use std::sync::LazyLock;

use regex::Regex;

/// A test's parameters, or a word with a digit in it.
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\[.*\]|[[:alnum:]]*[0-9][[:alnum:]]*").unwrap());
static LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\(line \d+\)").unwrap());
/// An id without the values in it. The checks of one test function share it.
pub fn family(id: &str) -> String {
    VALUE.replace_all(id, "#").into_owned()
}

/// An id without the line number that a documentation test has.
pub fn without_line(id: &str) -> String {
    LINE.replace_all(id, "(line)").into_owned()
}

/// The last part of an id, without its parameters: what the test's source calls it.
pub fn test_name(id: &str) -> &str {
    let id = id.split('[').next().unwrap_or(id);
    let last = id.rsplit("::").next().unwrap_or(id);
    last.rsplit(" > ").next().unwrap_or(last)
}

/// The decorators and the body of the test of this name, if `text` defines it.
pub fn definition(text: &str, name: &str) -> Option<(String, String)> {
    if !text.contains(name) {
        return None;
    }
    let name = regex::escape(name);
    let defines = Regex::new(&format!(
        r#"\b(def|fn|func|void) {name}\(|\(["'`]{name}["'`]"#
    ))
    .ok()?;
    let lines: Vec<&str> = text.lines().collect();
    let at = lines.iter().position(|line| defines.is_match(line))?;
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_deeper = |line: &str| indent(line) > indent(lines[at]);
    let mut start = at;
    for (index, line) in lines[..at].iter().enumerate().rev() {
        let trimmed = line.trim_start();
        if !is_deeper(line) && (trimmed.starts_with('@') || trimmed.starts_with("#[")) {
            start = index;
        } else if !is_deeper(line) && !trimmed.starts_with([')', ']']) {
            break;
        }
    }
    let body = lines[at + 1..].iter();
    let length = body
        .take_while(|line| line.is_empty() || is_deeper(line))
        .count();
    Some((
        lines[start..at].join("\n"),
        lines[at..=at + length].join("\n"),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_leaves_out_values_but_not_names() {
        for (a, b, same) in [
            (
                "t.py::test_a[<f at 0x7f01>]",
                "t.py::test_a[<f at 0x11>]",
                true,
            ),
            ("a.rs - f (line 3)", "a.rs - f (line 14)", true),
            ("TestA/id_9f3c", "TestA/id_77ab", true),
            ("t.py::test_a[1]", "t.py::test_b[1]", false),
        ] {
            assert_eq!(family(a) == family(b), same, "{a}");
        }
    }
}
