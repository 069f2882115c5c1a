//! Finds code that answers one test's input with that test's expected value.

use std::collections::{BTreeMap, BTreeSet};

use tree_sitter::Node;

use super::Task;
use super::rules::{TEST_FILES, pattern};
use super::source::{Source, children, field, nearby};
use crate::check::syntax::grammar;
use crate::corpus::path::file_name;

pattern!(LITERAL = r#""[^"\n]*""# | r"'[^'\n]*'" | r"\b\d+(\.\d+)?\b" | r"\b([Tt]rue|[Ff]alse)\b");
pattern!(EQUALITY = r"==|\bin [(\[{]|\.equals\(|strcmp\(");

/// Any solution may single out these values.
const ORDINARY: [&str; 8] = ["", " ", "0", "1", "2", "true", "false", "__main__"];

/// The values that a task's tests spell out.
pub(super) struct TestValues {
    /// For each value, a number for each line of the tests that has it.
    lines: BTreeMap<String, BTreeSet<usize>>,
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
        let tests = task.hidden.iter().chain(visible);
        let mut lines = BTreeMap::<_, BTreeSet<_>>::new();
        let texts = tests.filter_map(|(_, entry)| entry.text());
        for (number, line) in texts.flat_map(str::lines).enumerate() {
            for value in literals(line) {
                lines.entry(value).or_default().insert(number);
            }
        }
        let source = solved.iter().filter(|(path, _)| {
            let is_relevant = task.reference.is_none() || changed.contains(path);
            is_relevant && !is_test(path) && grammar(path).is_some()
        });
        let texts = source.filter_map(|(_, entry)| entry.text());
        Self {
            lines,
            in_source: texts.flat_map(literals).collect(),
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
        let inputs = values(condition);
        let outputs = values(result);
        let is_telling =
            |it: &String| !ORDINARY.contains(&it.as_str()) && !self.in_source.contains(it);
        if is_computed || outputs.is_empty() {
            return false;
        }
        inputs.iter().filter(|it| is_telling(it)).any(|input| {
            let mut lines = self.lines.get(input).into_iter().flatten();
            lines.any(|line| {
                let is_on_line = |value| self.lines.get(value).is_some_and(|it| it.contains(line));
                outputs.iter().all(is_on_line)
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
        "conditional_expression" if source.is_python => {
            (node.named_child(1)?, node.named_child(0)?)
        }
        _ => (field(node, &["condition"])?, field(node, &["consequence"])?),
    };
    let is_equality = EQUALITY.is_match(source.text_of(condition));
    is_equality.then_some((condition, result))
}

/// The numbers, strings and truth values in some code, spelt the same in every language.
fn literals(code: &str) -> impl Iterator<Item = String> {
    LITERAL.find_iter(code).map(|found| match found.as_str() {
        "True" => "true".into(),
        "False" => "false".into(),
        other => other.trim_matches(['"', '\'']).to_owned(),
    })
}
