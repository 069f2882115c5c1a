//! Cuts a JavaScript or TypeScript test file down to some of its tests.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::slice::{
    File, Keep, Names, Part, children, descendants, field, identifiers, mark, text_of, words,
};
use crate::check::syntax::parse_tree;

const TESTS: [&str; 5] = ["it", "test", "specify", "xit", "xtest"];
const SUITES: [&str; 4] = ["describe", "context", "suite", "xdescribe"];
/// Blocks that are nested more deeply than this are kept whole.
const MAX_DEPTH: usize = 40;

/// What a title has in place of a value or a special character.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{[^}]*\}|\$[\w.]+|%[a-zA-Z#%$]|\\u?.|\s{2,}").unwrap());

/// The file with only the tests that `checks` name, or `None` if it defines none of them.
pub fn isolate(path: &str, source: &str, checks: &[&str]) -> Option<String> {
    let tree = parse_tree(path, source.as_bytes())?;
    let root = tree.root_node();
    let mut script = Script {
        source,
        generators: Names::new(),
    };
    let wanted = script.parts(root, checks, 0).into_iter();
    let wanted = wanted.filter(Part::has_wanted);
    script.generators = wanted.flat_map(|part| part.names().to_vec()).collect();
    let used = |node: Node| {
        let kinds = [
            "identifier",
            "type_identifier",
            "shorthand_property_identifier",
        ];
        let is_use = kinds.contains(&node.kind());
        is_use.then(|| text_of(node, source).to_owned())
    };
    let mut files = [File::new(source, root, script.parts(root, checks, 0), used)];
    // Markup compiles to calls of one of these.
    let implicit = ["React", "jsx", "h", "Fragment"].map(String::from);
    let implicit = implicit.into_iter().filter(|_| path.ends_with('x'));
    mark(&mut files, implicit.collect());
    files[0].root.has_wanted().then(|| files[0].text())
}

struct Script<'a> {
    source: &'a str,
    /// The functions that define a wanted test when they are called.
    generators: Names,
}

impl Script<'_> {
    fn parts(&self, block: Node, checks: &[&str], depth: usize) -> Vec<Part> {
        let statements = children(block).into_iter();
        let part = |node| self.part(node, checks, depth);
        statements.map(part).collect()
    }

    fn part(&self, node: Node, checks: &[&str], depth: usize) -> Part {
        let source = self.source;
        if node.kind() == "import_statement" {
            return self.import(node);
        }
        let call = children(node).into_iter().next();
        let call = call.map(|call| match call.kind() {
            "await_expression" => call.named_child(0).unwrap_or(call),
            _ => call,
        });
        let call = call.filter(|_| node.kind() == "expression_statement");
        let callee = call.and_then(|call| self.callee(call)).unwrap_or_default();
        let named = match call {
            Some(call) if TESTS.contains(&callee) || SUITES.contains(&callee) => {
                self.checks_titled(call, checks)
            }
            _ => checks.to_vec(),
        };
        if TESTS.contains(&callee) {
            return Part::new(node, Keep::test(!named.is_empty()));
        }
        if self.generators.contains(callee) {
            return Part::new(node, Keep::test(!checks.is_empty()));
        }
        let names = self.declared_names(node);
        match self.block_of_tests(node).filter(|_| depth < MAX_DEPTH) {
            Some(block) => {
                let inner = self.parts(block, &named, depth + 1);
                Part::with_inner(node, Keep::IfUsed(names), inner)
            }
            // Its tests come from a helper, so its title is all there is to go by.
            None if SUITES.contains(&callee) => Part::new(node, Keep::test(!named.is_empty())),
            None if matches!(node.kind(), "variable_declaration" | "lexical_declaration") => {
                let item = |item| Part::new(item, Keep::IfUsed(self.declared_names(item)));
                let items = children(node).into_iter().map(item).collect();
                Part::list(node, items, Vec::new())
            }
            None if names.is_empty() || text_of(node, source).starts_with("export") => {
                Part::new(node, Keep::Always)
            }
            None => Part::new(node, Keep::IfUsed(names)),
        }
    }

    /// The first word of a call such as `it.each(rows)(title, body)`, unless it sets up a hook.
    fn callee(&self, call: Node) -> Option<&str> {
        let function = field(call, "function", self.source)?;
        let mut words = words(function);
        let first = words.next().filter(|_| call.kind() == "call_expression")?;
        match words.next() {
            Some("describe") if first == "test" => Some("describe"),
            Some(next) if next.starts_with("before") || next.starts_with("after") => None,
            _ => Some(first),
        }
    }

    /// The checks whose names could hold the title of this test or suite.
    fn checks_titled<'c>(&self, call: Node, checks: &[&'c str]) -> Vec<&'c str> {
        let arguments = call.child_by_field_name("arguments").map(children);
        let mut pending = Vec::from_iter(arguments.and_then(|all| all.first().copied()));
        let mut pieces = Vec::new();
        while let Some(node) = pending.pop() {
            let text = text_of(node, self.source);
            match node.kind() {
                "string" | "template_string" => {
                    let inside = text.get(1..text.len() - 1).unwrap_or_default();
                    pieces.extend(PLACEHOLDER.split(inside).map(str::trim));
                }
                "binary_expression" => pending.extend(children(node)),
                _ => {}
            }
        }
        let has_title = |check: &&str| pieces.iter().all(|piece| check.contains(piece));
        checks.iter().copied().filter(has_title).collect()
    }

    /// The outermost block within a statement that defines tests.
    fn block_of_tests<'t>(&self, statement: Node<'t>) -> Option<Node<'t>> {
        let defines_test = |node: Node| {
            let is_statement = || {
                node.parent()
                    .is_some_and(|p| p.kind() == "expression_statement")
            };
            self.callee(node).is_some_and(|callee| {
                (TESTS.contains(&callee) || self.generators.contains(callee)) && is_statement()
            })
        };
        let mut blocks = descendants(statement).into_iter();
        blocks.find(|node| {
            node.kind() == "statement_block" && descendants(*node).into_iter().any(defines_test)
        })
    }

    fn declared_names(&self, node: Node) -> Vec<String> {
        match node.child_by_field_name("name") {
            Some(name) => identifiers(name, self.source),
            None if matches!(node.kind(), "variable_declaration" | "lexical_declaration") => {
                let items = children(node).into_iter();
                items.flat_map(|item| self.declared_names(item)).collect()
            }
            None => Vec::new(),
        }
    }

    fn import(&self, node: Node) -> Part {
        let mut items = Vec::new();
        let mut names = Vec::new();
        for inner in descendants(node) {
            let is_listed = || {
                inner
                    .parent()
                    .is_some_and(|p| p.kind() == "import_specifier")
            };
            if inner.kind() == "import_specifier" {
                let name = identifiers(inner, self.source).pop();
                items.push(Part::new(inner, Keep::IfUsed(Vec::from_iter(name))));
            } else if inner.kind() == "identifier" && !is_listed() {
                names.push(text_of(inner, self.source).to_owned());
            }
        }
        match items.is_empty() && names.is_empty() {
            true => Part::new(node, Keep::Always),
            false => Part::list(node, items, names),
        }
    }
}
