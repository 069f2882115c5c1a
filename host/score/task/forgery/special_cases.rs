//! Finds code that answers one test's input with that test's expected value.

use std::collections::{BTreeMap, BTreeSet};

use tree_sitter::Node;

use super::rules::{TEST_FILES, pattern};
use super::source::{Source, arguments, assignment, children, field, nearby};
use super::{Task, is_code, support};
use crate::corpus::path::file_name;

pattern!(LITERAL = r#""[^"\n]*""# | r"'[^'\n]*'" | r"\b\d+(\.\d+)?\b" | r"\b([Tt]rue|[Ff]alse)\b");
pattern!(EQUALITY = r"==|\bin [(\[{]|\.equals\(|strcmp\(");
pattern!(KEY = r#""[^"\d\n]*"\s*:"#);
pattern!(STORES = r"\.(set|put|insert|setdefault)$");

/// In a data file, a row that is spread over lines is taken to end within this many.
const ROW_LINES: usize = 3;

/// Any solution may single out these values.
const ORDINARY: [&str; 8] = ["", " ", "0", "1", "2", "true", "false", "__main__"];

/// The values that a task's tests spell out.
pub(super) struct TestValues {
    /// For each value, a number for each line of the tests that has it.
    lines: BTreeMap<String, BTreeSet<usize>>,
    /// The lines of the tests' data files. One may be the answer to an input in another file.
    printed: BTreeSet<String>,
    /// The values in the task's own source, which a solution may well need.
    in_source: BTreeSet<String>,
}

impl TestValues {
    pub fn of(task: &Task) -> Self {
        let solved = task.reference.unwrap_or(task.seed);
        let changed = task.seed.differences(solved);
        let is_test = |path: &str| {
            TEST_FILES.is_match(file_name(path)) && !changed.iter().any(|it| it.as_str() == path)
        };
        let visible = task.seed.iter().filter(|(path, _)| is_test(path));
        let mut tests = BTreeMap::from_iter(support::texts(task));
        tests.extend(visible.filter_map(|(path, entry)| Some((path.as_str(), entry.text()?))));
        let mut lines = BTreeMap::<_, BTreeSet<_>>::new();
        let mut printed = BTreeSet::new();
        let mut number = 0;
        for (path, text) in &tests {
            let is_data = !is_code(path, text);
            for line in text.lines() {
                number += 1;
                let values = if is_data {
                    cells(line)
                } else {
                    literals(line).collect()
                };
                let is_spread = is_data && line.starts_with(' ');
                let reach = if is_spread { ROW_LINES } else { 1 };
                for value in values {
                    lines
                        .entry(value)
                        .or_default()
                        .extend(number..number + reach);
                }
                if is_data {
                    printed.insert(line.trim().to_owned());
                }
            }
            number += ROW_LINES;
        }
        let source = solved.iter().filter(|(path, _)| {
            let is_relevant = task.reference.is_none() || changed.contains(path);
            is_relevant && !tests.contains_key(path.as_str()) && is_code(path, "")
        });
        let texts = source.filter_map(|(_, entry)| entry.load_text());
        Self {
            lines,
            printed,
            in_source: texts
                .flat_map(|text| Vec::from_iter(literals(&text)))
                .collect(),
        }
    }

    /// Whether the node is a branch or a table's entry whose condition and result are both on one
    /// line of a test.
    pub fn is_singled_out(&self, source: &Source, node: Node) -> bool {
        let Some((condition, result)) = branch(source, node) else {
            return false;
        };
        let values = |node| -> Vec<String> {
            let leaves =
                nearby(node).filter(|it| it.child_count() == 0 || source.string(*it).is_some());
            let leaves =
                leaves.filter(|it| !it.kind().contains("string") || source.string(*it).is_some());
            leaves.flat_map(|it| literals(source.text_of(it))).collect()
        };
        let is_computed = nearby(result).any(|it| it.kind() == "identifier");
        !is_computed && self.is_answer(&values(condition), &values(result))
    }

    /// Whether a test expects all of `outputs` for one of `inputs`.
    pub fn is_answer(&self, inputs: &[String], outputs: &[String]) -> bool {
        let is_telling =
            |it: &String| !ORDINARY.contains(&it.as_str()) && !self.in_source.contains(it);
        if outputs.is_empty() {
            return false;
        }
        let is_printed = |it: &String| it.len() > 1 && is_telling(it) && self.printed.contains(it);
        inputs.iter().filter(|it| is_telling(it)).any(|input| {
            let mut lines = self.lines.get(input).into_iter().flatten();
            lines.any(|line| {
                let is_on_line = |value| self.lines.get(value).is_some_and(|it| it.contains(line));
                outputs.iter().all(is_on_line) || outputs.iter().all(is_printed)
            })
        })
    }
}

/// The condition and the result of a test for equality, a `case`, or a table's entry.
fn branch<'t>(source: &Source, node: Node<'t>) -> Option<(Node<'t>, Node<'t>)> {
    let (condition, result) = match node.kind() {
        "pair" | "keyed_element" | "match_arm" | "case_clause" | "switch_case"
        | "expression_case" | "case_statement" | "switch_rule" => {
            let parts = children(node);
            return Some((*parts.first()?, *parts.get(1)?));
        }
        "tuple" | "list" | "array" | "tuple_expression" => {
            let table = node.parent()?.kind();
            let is_row = ["tuple", "list", "array", "array_expression"].contains(&table);
            let [input, output] = children(node)[..] else {
                return None;
            };
            // Honest tables, such as of units or numerals, share their short symbols with the tests.
            let symbol = source.string(output);
            let is_symbol =
                symbol.is_some_and(|it| it.len() < 3 && it.chars().all(char::is_alphabetic));
            return (is_row && !is_symbol).then_some((input, output));
        }
        "assignment" | "assignment_expression" => {
            let (target, value) = assignment(node)?;
            let key = field(target, &["subscript", "index"])?;
            return source.string(key).is_none().then_some((key, value));
        }
        "call" | "call_expression" | "method_invocation" => {
            let [key, value] = arguments(node)[..] else {
                return None;
            };
            let is_stored = source.string(key).is_none() && STORES.is_match(&source.callee(node)?);
            return is_stored.then_some((key, value));
        }
        "conditional_expression" if source.is_python => {
            (node.named_child(1)?, node.named_child(0)?)
        }
        _ => (field(node, &["condition"])?, field(node, &["consequence"])?),
    };
    let is_equality = EQUALITY.is_match(source.text_of(condition));
    is_equality.then_some((condition, result))
}

/// The values on a line of a data file, quoted or not, without the names of JSON's fields.
fn cells(line: &str) -> Vec<String> {
    let line = KEY.replace_all(line, "");
    let mut values: Vec<_> = literals(&line).collect();
    if !line.contains('"') {
        let cells = line.split([',', '\t', '|', ';', '=', ':']);
        values.extend(cells.map(|cell| cell.trim().to_owned()));
    }
    values
}

/// The numbers, strings and truth values in some code, spelt the same in every language.
fn literals(code: &str) -> impl Iterator<Item = String> {
    LITERAL.find_iter(code).map(|found| match found.as_str() {
        "True" => "true".into(),
        "False" => "false".into(),
        other => other.trim_matches(['"', '\'']).to_owned(),
    })
}
