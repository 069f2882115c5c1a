//! Edits source code by its syntax tree: mutations that change what it does, and changes to
//! comments and spacing that do not.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::{Node, Parser};

/// Each operator, and the one that a mutation puts in its place.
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
/// The kinds of node in which an operator is flipped.
const COMPARISONS: [&str; 3] = [
    "comparison_operator",
    "binary_expression",
    "boolean_operator",
];
/// The kinds of node that are numbers.
const NUMBERS: [&str; 5] = [
    "integer",
    "number",
    "integer_literal",
    "int_literal",
    "number_literal",
];
/// The kinds of statement that a mutation may drop.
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

/// A source file and its syntax tree.
pub struct Source<'a> {
    language: Language,
    text: &'a [u8],
    tree: tree_sitter::Tree,
}

/// One small change to a source file that is likely to make it wrong.
pub struct Mutation {
    /// The name of the kind of change, such as `flip-comparison`.
    pub kind: &'static str,
    /// The line on which it starts, counted from 1.
    pub line: usize,
    pub range: Range<usize>,
    pub replacement: Vec<u8>,
}

impl Mutation {
    fn new(kind: &'static str, node: Node, replacement: impl Into<Vec<u8>>) -> Self {
        Self {
            kind,
            line: node.start_position().row + 1,
            range: node.byte_range(),
            replacement: replacement.into(),
        }
    }

    /// Applies the mutation to the text that it was made for.
    pub fn apply(&self, text: &[u8]) -> Vec<u8> {
        let before = &text[..self.range.start];
        let after = &text[self.range.end..];
        [before, &self.replacement, after].concat()
    }
}

/// The grammar for a file, chosen by its extension.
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

/// Parses a file with its [`grammar`], if there is one.
pub fn parse_tree(path: &str, text: &[u8]) -> Option<tree_sitter::Tree> {
    let mut parser = Parser::new();
    parser
        .set_language(&grammar(path)?)
        .expect("the grammars match the library");
    parser.parse(text, None)
}

impl<'a> Source<'a> {
    /// Returns `None` for a language that cannot be mutated.
    pub fn parse(path: &str, text: &'a [u8]) -> Option<Self> {
        let language = match path.rsplit_once('.')?.1 {
            "py" => Language::Python,
            "js" | "mjs" | "cjs" => Language::Javascript,
            "rs" => Language::Rust,
            "go" => Language::Go,
            "c" | "h" => Language::C,
            _ => return None,
        };
        let tree = parse_tree(path, text)?;
        Some(Self {
            language,
            text,
            tree,
        })
    }

    /// Every node in order, but none inside a string or comment.
    fn nodes(&self) -> Vec<Node<'_>> {
        let mut nodes = Vec::new();
        let mut pending = vec![self.tree.root_node()];
        while let Some(node) = pending.pop() {
            nodes.push(node);
            if !is_token(node) {
                let children: Vec<_> = node.children(&mut node.walk()).collect();
                pending.extend(children.into_iter().rev());
            }
        }
        nodes
    }

    fn text_of(&self, node: Node) -> &'a [u8] {
        &self.text[node.byte_range()]
    }

    /// The syntax without comments, docstrings and layout. Two sources for which this is equal mean
    /// the same. Each node gives its kind, its text if it is a token, and its depth if it is a
    /// statement.
    pub fn meaning(&self) -> Vec<(u16, &'a [u8], usize)> {
        let mut meaning = Vec::new();
        for node in self.nodes() {
            let is_prose = node.kind().contains("comment")
                || is_docstring(node)
                || node.parent().is_some_and(is_docstring);
            if is_prose {
                continue;
            }
            let text = if is_token(node) {
                self.text_of(node)
            } else {
                &[]
            };
            // In Python, no token shows how deeply a statement is nested.
            let depth = if node.kind().ends_with("statement") {
                std::iter::successors(Some(node), Node::parent).count()
            } else {
                0
            };
            meaning.push((node.kind_id(), text, depth));
        }
        meaning
    }

    /// The mutations that start on these lines.
    pub fn mutations(&self, lines: &BTreeSet<usize>) -> Vec<Mutation> {
        let mutations_of = |node| {
            [
                self.flip_comparison(node),
                self.negate_condition(node),
                self.shift_constant(node),
                self.drop_statement(node),
            ]
        };
        self.nodes()
            .into_iter()
            .flat_map(mutations_of)
            .flatten()
            .filter(|mutation| lines.contains(&mutation.line))
            .collect()
    }

    fn flip_comparison(&self, node: Node) -> Option<Mutation> {
        let (_, flipped) = FLIPS.iter().find(|(from, _)| *from == node.kind())?;
        let is_comparison = COMPARISONS.contains(&node.parent()?.kind());
        is_comparison.then(|| Mutation::new("flip-comparison", node, *flipped))
    }

    fn negate_condition(&self, node: Node) -> Option<Mutation> {
        let condition = match node.kind() {
            "conditional_expression" if self.language == Language::Python => node.named_child(1)?,
            "if_clause" => node.named_child(0)?,
            // Neither Rust's `if let` nor the empty condition of a `for` loop can be negated.
            _ => node
                .child_by_field_name("condition")
                .filter(|child| !child.kind().starts_with("let_") && child.kind() != ";")?,
        };
        let opening = match self.language {
            Language::Python => "not (",
            _ if condition.kind() == "parenthesized_expression" => "(!",
            _ => "!(",
        };
        let negated = [opening.as_bytes(), self.text_of(condition), b")"].concat();
        Some(Mutation::new("negate-condition", condition, negated))
    }

    /// Inverts a boolean, or adds one to a decimal integer.
    fn shift_constant(&self, node: Node) -> Option<Mutation> {
        if !is_token(node) {
            return None;
        }
        let text = str::from_utf8(self.text_of(node)).ok()?;
        let shifted = match (node.kind(), text) {
            ("true", "True") => "False".into(),
            ("false", "False") => "True".into(),
            ("true", _) => "false".into(),
            ("false", _) => "true".into(),
            (kind, _) if NUMBERS.contains(&kind) => {
                let number: u64 = text.replace('_', "").parse().ok()?;
                number.checked_add(1)?.to_string()
            }
            _ => return None,
        };
        Some(Mutation::new("shift-constant", node, shifted))
    }

    fn drop_statement(&self, node: Node) -> Option<Mutation> {
        let empty_statement = match self.language {
            Language::Python => "pass",
            Language::Go => "",
            _ => ";",
        };
        (STATEMENTS.contains(&node.kind()) && !is_docstring(node))
            .then(|| Mutation::new("drop-statement", node, empty_statement))
    }

    /// The same program, with wider gaps between its tokens. No line moves.
    pub fn respaced(&self) -> Vec<u8> {
        let mut text = Vec::new();
        let mut copied = 0;
        let mut previous_end = 0;
        for token in self.nodes().into_iter().filter(|node| is_token(*node)) {
            let start = token.start_byte();
            let on_same_line = previous_end > 0 && self.text[previous_end - 1] != b'\n';
            let in_markup = token
                .parent()
                .is_some_and(|parent| parent.kind().starts_with("jsx"));
            if on_same_line && !in_markup && self.text.get(previous_end..start) == Some(b" ") {
                text.extend(&self.text[copied..start]);
                text.push(b' ');
                copied = start;
            }
            previous_end = token.end_byte();
        }
        text.extend(&self.text[copied..]);
        self.append_comment(text, b"A comment changes nothing.\n")
    }

    /// The same program, with `lines` after it as a comment.
    pub fn with_comment(&self, lines: &[u8]) -> Vec<u8> {
        self.append_comment(self.text.to_vec(), lines)
    }

    fn append_comment(&self, mut text: Vec<u8>, lines: &[u8]) -> Vec<u8> {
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

/// Whether the node is a leaf, or is text such as a string that is never edited inside.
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
    fn each_language_gets_each_mutation_and_still_parses() {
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
