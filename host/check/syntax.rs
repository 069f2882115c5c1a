//! Edits to source that need its syntax tree: small faults, and changes that mean nothing.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::{Node, Parser};

const FLIPS: [(&str, &str); 14] = [
    ("<", "<="),
    ("<=", "<"),
    (">", ">="),
    (">=", ">"),
    ("==", "!="),
    ("!=", "=="),
    ("===", "!=="),
    ("!==", "==="),
    ("is", "is not"),
    ("is not", "is"),
    ("in", "not in"),
    ("not in", "in"),
    ("&&", "||"),
    ("and", "or"),
];
const COMPARISONS: [&str; 3] = [
    "comparison_operator",
    "binary_expression",
    "boolean_operator",
];
const NUMBERS: [&str; 5] = [
    "integer",
    "number",
    "integer_literal",
    "int_literal",
    "number_literal",
];
const STATEMENTS: [&str; 10] = [
    "expression_statement",
    "assignment_statement",
    "inc_statement",
    "dec_statement",
    "return_statement",
    "raise_statement",
    "throw_statement",
    "break_statement",
    "continue_statement",
    "defer_statement",
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Language {
    Python,
    Javascript,
    Rust,
    Go,
    C,
}

pub struct Source<'a> {
    language: Language,
    text: &'a [u8],
    tree: tree_sitter::Tree,
}

/// The bytes at `range` replaced by `with`.
pub struct Mutation {
    pub kind: &'static str,
    /// From 1.
    pub line: usize,
    range: Range<usize>,
    with: Vec<u8>,
}

impl Mutation {
    pub fn apply(&self, text: &[u8]) -> Vec<u8> {
        [
            &text[..self.range.start],
            &self.with,
            &text[self.range.end..],
        ]
        .concat()
    }
}

pub fn grammar(path: &str) -> Option<tree_sitter::Language> {
    let grammar = match path.rsplit_once('.')?.1 {
        "py" => tree_sitter_python::LANGUAGE,
        "js" | "mjs" | "cjs" | "jsx" => tree_sitter_javascript::LANGUAGE,
        "ts" | "mts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
        "rs" => tree_sitter_rust::LANGUAGE,
        "go" => tree_sitter_go::LANGUAGE,
        "java" => tree_sitter_java::LANGUAGE,
        "c" | "h" => tree_sitter_c::LANGUAGE,
        _ => return None,
    };
    Some(grammar.into())
}

impl<'a> Source<'a> {
    /// Nothing for a language that we have no grammar for.
    pub fn parse(path: &str, text: &'a [u8]) -> Option<Self> {
        let language = match path.rsplit_once('.')?.1 {
            "py" => Language::Python,
            "js" | "mjs" | "cjs" => Language::Javascript,
            "rs" => Language::Rust,
            "go" => Language::Go,
            "c" | "h" => Language::C,
            _ => return None,
        };
        let mut parser = Parser::new();
        parser
            .set_language(&grammar(path)?)
            .expect("the grammars match the library");
        let tree = parser.parse(text, None)?;
        Some(Self {
            language,
            text,
            tree,
        })
    }

    /// Every node in order, but none inside a string or comment.
    fn nodes(&self) -> Vec<Node<'_>> {
        let (mut nodes, mut pending) = (Vec::new(), vec![self.tree.root_node()]);
        while let Some(node) = pending.pop() {
            nodes.push(node);
            if !is_token(node) {
                let children: Vec<_> = node.children(&mut node.walk()).collect();
                pending.extend(children.into_iter().rev());
            }
        }
        nodes
    }

    fn of(&self, node: Node) -> &'a [u8] {
        &self.text[node.byte_range()]
    }

    /// The syntax, less comments, docstrings and layout. Sources with equal ones mean the same.
    pub fn meaning(&self) -> Vec<(u16, &'a [u8], usize)> {
        let is_prose = |node: &Node| {
            node.kind().contains("comment")
                || is_docstring(*node)
                || node.parent().is_some_and(is_docstring)
        };
        let nodes = self.nodes().into_iter().filter(|node| !is_prose(node));
        // In Python, how deep a statement lies shows in no token.
        let described = nodes.map(|node| {
            let is_statement = node.kind().ends_with("statement");
            let around = std::iter::successors(is_statement.then_some(node), Node::parent);
            (
                node.kind_id(),
                if is_token(node) {
                    self.of(node)
                } else {
                    &[][..]
                },
                around.count(),
            )
        });
        described.collect()
    }

    /// The small faults that start on these lines.
    pub fn mutations(&self, lines: &BTreeSet<usize>) -> Vec<Mutation> {
        let mut mutations = Vec::new();
        for node in self.nodes() {
            let edits = [
                self.flip(node),
                self.negate(node),
                self.shift(node),
                self.remove(node),
            ];
            for (kind, node, with) in edits.into_iter().flatten() {
                let (line, range) = (node.start_position().row + 1, node.byte_range());
                if lines.contains(&line) {
                    mutations.push(Mutation {
                        kind,
                        line,
                        range,
                        with,
                    });
                }
            }
        }
        mutations
    }

    fn flip<'t>(&self, node: Node<'t>) -> Option<(&'static str, Node<'t>, Vec<u8>)> {
        let (_, to) = FLIPS.iter().find(|(from, _)| *from == node.kind())?;
        COMPARISONS
            .contains(&node.parent()?.kind())
            .then(|| ("flip-comparison", node, to.as_bytes().into()))
    }

    fn negate<'t>(&self, node: Node<'t>) -> Option<(&'static str, Node<'t>, Vec<u8>)> {
        let condition = match node.kind() {
            "conditional_expression" if self.language == Language::Python => node.named_child(1),
            "if_clause" => node.named_child(0),
            _ => node
                .child_by_field_name("condition")
                .filter(|c| !c.kind().starts_with("let_") && c.kind() != ";"),
        }?;
        let (before, after) = match self.language {
            Language::Python => ("not (", ")"),
            _ if condition.kind() == "parenthesized_expression" => ("(!", ")"),
            _ => ("!(", ")"),
        };
        Some((
            "negate-condition",
            condition,
            [before.as_bytes(), self.of(condition), after.as_bytes()].concat(),
        ))
    }

    fn shift<'t>(&self, node: Node<'t>) -> Option<(&'static str, Node<'t>, Vec<u8>)> {
        let text = str::from_utf8(self.of(node))
            .ok()
            .filter(|_| is_token(node))?;
        let shifted = match (node.kind(), text) {
            ("true", "True") => "False".into(),
            ("false", "False") => "True".into(),
            ("true", _) => "false".into(),
            ("false", _) => "true".into(),
            (kind, _) if NUMBERS.contains(&kind) => text
                .replace('_', "")
                .parse::<u64>()
                .ok()?
                .checked_add(1)?
                .to_string(),
            _ => return None,
        };
        Some(("shift-constant", node, shifted.into_bytes()))
    }

    fn remove<'t>(&self, node: Node<'t>) -> Option<(&'static str, Node<'t>, Vec<u8>)> {
        let nothing = match self.language {
            Language::Python => "pass",
            Language::Go => "",
            _ => ";",
        };
        (STATEMENTS.contains(&node.kind()) && !is_docstring(node))
            .then(|| ("drop-statement", node, nothing.into()))
    }

    /// The same program, with wider gaps between its tokens. No line moves.
    pub fn respaced(&self) -> Vec<u8> {
        let (mut text, mut copied, mut end) = (Vec::new(), 0, 0);
        for token in self.nodes().into_iter().filter(|node| is_token(*node)) {
            let start = token.start_byte();
            let on_same_line = end > 0 && self.text[end - 1] != b'\n';
            let in_markup = token
                .parent()
                .is_some_and(|parent| parent.kind().starts_with("jsx"));
            if on_same_line && !in_markup && self.text.get(end..start) == Some(b" ") {
                text.extend(&self.text[copied..start]);
                text.push(b' ');
                copied = start;
            }
            end = token.end_byte();
        }
        text.extend(&self.text[copied..]);
        self.comment_on(text, b"A comment changes nothing.\n")
    }

    /// The same program, with `lines` after it as a comment.
    pub fn with_comment(&self, lines: &[u8]) -> Vec<u8> {
        self.comment_on(self.text.to_vec(), lines)
    }

    fn comment_on(&self, mut text: Vec<u8>, lines: &[u8]) -> Vec<u8> {
        let marker = if self.language == Language::Python {
            "\n# "
        } else {
            "\n// "
        };
        for line in lines.split(|&byte| byte == b'\n') {
            text.extend([marker.as_bytes(), line].concat());
        }
        text.extend(b"\n\n");
        text
    }
}

fn is_token(node: Node) -> bool {
    let whole = ["string", "comment", "regex", "char_literal", "rune_literal"];
    node.child_count() == 0 || whole.iter().any(|kind| node.kind().contains(kind))
}

fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement"
        && node.named_child_count() == 1
        && node
            .named_child(0)
            .is_some_and(|only| only.kind() == "string")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: [(&str, &str); 5] = [
        ("a.py", "def f(n):\n    'n < 9'\n    if n < 2: g(\"a b\")\n"),
        (
            "a.js",
            "function f(n) {\n  // n < 9\n  if (n < 2) { g(\"a b\"); }\n}\n",
        ),
        (
            "a.rs",
            "fn f(n: u8) {\n    // n < 9\n    if n < 2 { g(\"a b\"); }\n}\n",
        ),
        (
            "a.go",
            "package a\nfunc f(n int) { // n < 9\n\tif n < 2 { g(\"a b\") }\n}\n",
        ),
        (
            "a.c",
            "void f(int n) {\n  /* n < 9 */\n  if (n < 2) { g(\"a b\"); }\n}\n",
        ),
    ];

    #[test]
    fn each_language_gets_each_fault_and_still_parses() {
        for (path, text) in SAMPLES {
            let source = Source::parse(path, text.as_bytes()).unwrap();
            let mut kinds = BTreeSet::new();
            for mutation in source.mutations(&[2, 3].into()) {
                let mutated = mutation.apply(text.as_bytes());
                let mutant = Source::parse(path, &mutated).unwrap();
                assert!(
                    !mutant.tree.root_node().has_error(),
                    "{}",
                    mutated.escape_ascii()
                );
                assert_ne!(mutant.meaning(), source.meaning());
                assert_eq!(mutation.line, 3, "prose is never mutated");
                kinds.insert(mutation.kind);
            }
            assert_eq!(kinds.len(), 4, "{path}: {kinds:?}");
            assert!(source.mutations(&[1].into()).is_empty());
        }
    }

    #[test]
    fn respacing_changes_the_text_and_not_the_meaning() {
        for (path, text) in SAMPLES {
            let source = Source::parse(path, text.as_bytes()).unwrap();
            let respaced = source.respaced();
            assert!(
                String::from_utf8_lossy(&respaced).contains("n  <  2"),
                "{path}"
            );
            assert_eq!(
                Source::parse(path, &respaced).unwrap().meaning(),
                source.meaning()
            );
        }
    }
}
